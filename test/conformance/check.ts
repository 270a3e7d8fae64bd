// npm run check:conformance
import { join } from "node:path";
import { isLoopbackOnly, rerunOnLoopbackOnly } from "../../bench/support/loopback-only.ts";
import { withSandbox } from "../../bench/support/programs.ts";
import { findBinary } from "../../sandbox/binaries/index.ts";
import { startDataPlane } from "../../sandbox/dataplane/index.ts";
import { loopback } from "../../sandbox/host/ports.ts";
import { asksForHelp, describeFlags } from "../../src/cli/help.ts";
import { unique } from "../../src/common/collections.ts";
import { UserError } from "../../src/common/errors.ts";
import { shortened } from "../../src/common/text.ts";
import { splitCommandLine, unknownName } from "../../src/settings/command-line.ts";
import { flag, optionalFlag, readFlags } from "../../src/settings/flags.ts";
import { boolean, interval } from "../../src/settings/parsers.ts";
import { existingPath, path } from "../support/path-flags.ts";
import { imagesOf } from "./images.ts";
import { isSkipped, profileOf, scoreOf } from "./score.ts";
import { ballast, className, type Subject, upstream } from "./subjects.ts";
import { findSuite, type Run, runSuite, type Suite, type Test } from "./suite.ts";
import type { Result } from "./transcript.ts";

const flags = {
  lbc: optionalFlag(existingPath, "The AWS Load Balancer Controller's binary, to run in place of Ballast."),
  crds: optionalFlag(existingPath, "A file or folder with its CRDs. Required with --lbc."),
  "try-skipped": flag(boolean, "true", "Run the skipped tests too, and fail if one passes."),
  timeout: flag(interval, "5m", "Cuts each of the suite's timeouts to this."),
  "skipped-timeout": flag(interval, "5s", "The same, for the skipped tests."),
  dir: optionalFlag(path, "A folder in which to keep every program's log."),
};

const help = `Usage: npm run check:conformance -- [PROFILE | TEST]... [FLAG]...

Runs the Gateway API conformance suite against the sandbox. The first run needs Go.
Profiles: HTTP, TCP, UDP, TLS, GRPC. A test goes by its name in the suite, such as HTTPRouteWeight.
Exits 0 when every result is as expected, 2 when one is not, and 1 when the suite could not be run.
${describeFlags("Flags", flags)}`;

const linesShownOnFailure = 12;

function subjectOf(binary: string | undefined, crds: string | undefined): Subject {
  if (binary === undefined) return ballast;
  if (crds === undefined) throw new UserError("Upstream needs its own CRDs. Name their folder with --crds=PATH.");
  return upstream(binary, crds);
}

function named(tests: readonly Test[], words: readonly string[]): readonly Test[] {
  const namesOf = ({ name, parts }: Test): string[] => [name, ...parts.map(profileOf)];
  const known = unique(tests.flatMap(namesOf));
  const unknown = words.find((word) => !known.includes(word));
  if (unknown !== undefined) throw unknownName("profile or test", unknown, known);
  return words.length === 0 ? tests : tests.filter((test) => namesOf(test).some((name) => words.includes(name)));
}

function printResult(subject: Subject, { name, verdict, output }: Result): void {
  const hasFailed = verdict !== "passed";
  const isExpected = isSkipped(subject, name) ? verdict === "failed" : !hasFailed;
  console.log(`  ${isExpected ? (hasFailed ? "skip" : "ok  ") : "FAIL"}  ${name}`);
  if (isExpected) return;
  // The suite says the same at every try, but for the time.
  const lines = output.map((line) => line.replace(/\d{4}-\d\d-\d\dT\S+ |\(after [\d.]+.?s\)/g, "").trim());
  for (const line of unique(lines.filter((one) => one && !/: Deleting /.test(one))).slice(-linesShownOnFailure)) {
    console.log(`          ${shortened(line, 400)}`);
  }
}

function runInSandbox(
  suite: Suite,
  subject: Subject,
  dir: string | undefined,
  run: Pick<Run, "scored" | "skipped" | "waitMs" | "onResult">,
): Promise<string> {
  const options = { dir, crds: [subject.crds, suite.crds], images: imagesOf(suite.echo), aws: subject.aws };
  return withSandbox(options, async (sandbox) => {
    const plane = await startDataPlane(sandbox);
    let controller: Awaited<ReturnType<Subject["start"]>> | undefined;
    try {
      controller = await subject.start(sandbox);
      return await runSuite(suite, {
        ...run,
        className,
        features: subject.features,
        kubeconfig: sandbox.cluster.kubeconfig,
        nameServer: `${loopback}:${await plane.serveNames()}`,
        logFile: join(sandbox.cluster.dir, "logs", "suite.log"),
      });
    } finally {
      await controller?.stop();
      plane.stop();
    }
  });
}

async function main(args: string[]): Promise<number> {
  if (asksForHelp(args)) {
    console.log(help);
    return 0;
  }
  const { flags: given, positionals } = splitCommandLine(args, [flags]);
  const option = readFlags(flags, given);
  const subject = subjectOf(option("lbc"), option("crds"));
  const waitMs = { scored: option("timeout"), skipped: option("skipped-timeout") };
  const suite = await findSuite();
  const taken = suite.tests.filter(subject.takes);
  const chosen = named(taken, positionals);
  await findBinary("helm", { onProgress: console.error });
  if (!isLoopbackOnly()) return rerunOnLoopbackOnly();

  const names = chosen.map(({ name }) => name);
  const scored = names.filter((name) => !isSkipped(subject, name));
  const skipped = names.filter((name) => isSkipped(subject, name));
  const verdicts = new Map<string, Result["verdict"]>(
    option("try-skipped") ? [] : skipped.map((name) => [name, "failed"]),
  );
  const onResult = (result: Result): void => {
    verdicts.set(result.name, result.verdict);
    printResult(subject, result);
  };
  const run = { scored, skipped: option("try-skipped") ? skipped : [], waitMs, onResult };
  const lastOutput = await runInSandbox(suite, subject, option("dir"), run);
  if (verdicts.size < chosen.length) throw new UserError(`The suite ended early:\n${lastOutput}`);

  for (const [reason, tests] of Object.entries(subject.skips)) {
    const here = tests.filter((name) => skipped.includes(name));
    if (here.length > 0) console.log(`\nSkipped: ${reason}\n${here.map((name) => `  ${name}`).join("\n")}`);
  }
  const leftOut = taken.filter((test) => !chosen.includes(test));
  const { table, failures } = scoreOf(subject, { all: suite.tests, chosen, leftOut }, verdicts);
  console.log(["", ...table, "", "This result is partial, and against a simulated AWS.", ...failures].join("\n"));
  return failures.length === 0 ? 0 : 2;
}

process.exitCode = await main(process.argv.slice(2)).catch((error: unknown) => {
  console.error(error instanceof UserError ? error.message : error);
  return 1;
});
