// npm run check:takeover
import { isLoopbackOnly, rerunOnLoopbackOnly } from "../../bench/support/loopback-only.ts";
import type { Sandbox } from "../../sandbox/index.ts";
import { asksForHelp, describeFlags } from "../../src/cli/help.ts";
import { UserError } from "../../src/common/errors.ts";
import { packagePath } from "../../src/common/package-path.ts";
import { countOf } from "../../src/common/text.ts";
import { splitCommandLine, unknownName } from "../../src/settings/command-line.ts";
import { flag, optionalFlag, readFlags } from "../../src/settings/flags.ts";
import { boolean } from "../../src/settings/parsers.ts";
import { existingPath, path } from "../support/path-flags.ts";
import {
  checkFromScratch,
  checkStartOn,
  checkTakeover,
  checkUpstreamStart,
  startBlankSandbox,
  tampered,
  withoutCheckpoints,
} from "./checks.ts";
import { type ControllerStarter, upstream } from "./controllers.ts";
import { type Check, classifyFindings } from "./differences.ts";
import { type Recording, writeFixture } from "./fixtures.ts";
import { checkLease } from "./lease.ts";
import type { Finding } from "./outcome.ts";
import { record } from "./record.ts";
import { batches, gatewayBatches } from "./scenarios/index.ts";
import { capture, restore } from "./state.ts";

const flags = {
  lbc: optionalFlag(existingPath, "The AWS Load Balancer Controller's binary. Required."),
  crds: optionalFlag(existingPath, "A file or folder with its CRDs. Otherwise Ballast's are installed."),
  "gateway-crds": optionalFlag(
    existingPath,
    "A file or folder with the Gateway API's CRDs. The Gateway batches need it.",
  ),
  "write-fixtures": flag(boolean, "false", "Store what upstream made in test/fixtures/takeover."),
  dir: optionalFlag(path, "A folder in which to keep every program's log."),
};

const titles: Record<Check, string> = {
  upstream: "upstream converges",
  restart: "upstream restarts on its own work",
  takeover: "Ballast takes over",
  scratch: "Ballast builds the same",
  "hand-back": "upstream takes over",
  lease: "each waits for the other's Lease, and then takes it",
};

/** Gives the number of failures. */
function report(check: Check, { scenarios }: Recording, findings: readonly Finding[], note = ""): number {
  const { unexpected, listed } = classifyFindings(check, scenarios, findings);
  console.log(`  ${unexpected.length === 0 ? "ok  " : "FAIL"}  ${titles[check]}${note}`);
  for (const { scenario, text } of listed) console.log(`        listed, ${scenario}: ${text}`);
  for (const { scenario, text } of unexpected) console.log(`${scenario}: ${text}`.replace(/^/gm, "        "));
  return unexpected.length;
}

async function compare(sandbox: Sandbox, recording: Recording, peer: ControllerStarter): Promise<number> {
  const startUpstream = async (check: Check): Promise<number> => {
    const { findings, passingWrites } = await checkUpstreamStart(sandbox, peer, recording.flags);
    const note = passingWrites > 0 ? `, with ${countOf(passingWrites, "write")} of node rules that cancel out` : "";
    return report(check, recording, findings, note);
  };
  await restore(sandbox, withoutCheckpoints(recording.upstream));
  return (
    (await startUpstream("restart")) +
    report("takeover", recording, await checkTakeover(sandbox, recording)) +
    report("scratch", recording, await checkFromScratch(sandbox, recording)) +
    (await startUpstream("hand-back"))
  );
}

async function finalChecks(sandbox: Sandbox, recording: Recording, peer: ControllerStarter): Promise<number> {
  console.log("finally");
  const lease = report("lease", recording, await checkLease(sandbox, recording, peer));
  const findings = await checkStartOn(sandbox, tampered(sandbox, recording.upstream), recording.flags);
  const noticed = findings.filter(({ text }) => text.startsWith("ModifyTargetGroup ")).length;
  console.log(
    `  ${noticed > 0 ? "ok  " : "FAIL"}  a tampered account fails the takeover, with ${countOf(noticed, "write")}`,
  );
  return lease + (noticed > 0 ? 0 : 1);
}

async function main(args: string[]): Promise<number> {
  const names = batches.map(({ name }) => name);
  if (asksForHelp(args)) {
    console.log(`Usage: npm run check:takeover -- --lbc=PATH [BATCH]... [FLAG]...

Batches: ${names.join(", ")}
Exits 0 when the two controllers agree, 2 when they do not, and 1 when the comparison could not be made.
${describeFlags("Flags", flags)}`);
    return 0;
  }
  const { flags: given, positionals } = splitCommandLine(args, [flags]);
  const option = readFlags(flags, given);
  const unknown = positionals.find((name) => !names.includes(name));
  if (unknown !== undefined) throw unknownName("batch", unknown, names);
  const [binary, gatewayCrds] = [option("lbc"), option("gateway-crds")];
  if (binary === undefined)
    throw new UserError("There is nothing to compare with. Name upstream's binary with --lbc=PATH.");
  const chosen = batches.filter(({ name }) => positionals.length === 0 || positionals.includes(name));
  if (gatewayCrds === undefined && chosen.some((batch) => gatewayBatches.includes(batch)))
    throw new UserError(
      "Upstream needs the Gateway API's own CRDs. Name them with --gateway-crds=PATH, or name other batches.",
    );
  if (!isLoopbackOnly()) return rerunOnLoopbackOnly();

  const peer = upstream(binary);
  const sandbox = await startBlankSandbox({
    webhook: true,
    dir: option("dir"),
    crds: [option("crds") ?? packagePath("charts", "ballast", "crds"), ...(gatewayCrds ? [gatewayCrds] : [])],
    gatewayApi: gatewayCrds === undefined,
  });
  try {
    const blank = await capture(sandbox);
    let failures = 0;
    for (const batch of chosen) {
      console.log(`${batch.name}: ${countOf(Object.keys(batch.scenarios).length, "scenario")}`);
      const { recording, findings } = await record(sandbox, blank, batch, peer);
      const unconverged = report("upstream", recording, findings);
      if (option("write-fixtures") && unconverged === 0) writeFixture(batch.name, recording);
      failures += unconverged + (await compare(sandbox, recording, peer));
      if (batch === chosen.at(-1)) failures += await finalChecks(sandbox, recording, peer);
    }
    console.log(failures === 0 ? "No difference but those listed." : `${countOf(failures, "finding")}.`);
    return failures === 0 ? 0 : 2;
  } finally {
    await sandbox.stop();
  }
}

process.exitCode = await main(process.argv.slice(2)).catch((error: unknown) => {
  console.error(error instanceof UserError ? error.message : error);
  return 1;
});
