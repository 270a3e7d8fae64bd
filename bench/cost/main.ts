import { mkdirSync } from "node:fs";
import { asksForHelp, describeFlags } from "../../src/cli/help.ts";
import { shutdownSignal } from "../../src/cli/signals.ts";
import { UserError } from "../../src/common/errors.ts";
import { splitCommandLine, unknownName } from "../../src/settings/command-line.ts";
import { flag, type GivenFlags, optionalFlag, readFlags } from "../../src/settings/flags.ts";
import { boolean, choice, decimal, integer, listOf } from "../../src/settings/parsers.ts";
import { isLoopbackOnly, rerunOnLoopbackOnly } from "../support/loopback-only.ts";
import { existing, typedPath } from "../support/paths.ts";
import { consolidateAfterSeconds } from "./cluster/karpenter.ts";
import type { ClusterOptions } from "./cluster/rig.ts";
import { live, steps } from "./cluster/runs.ts";
import { readInputs } from "./data-files.ts";
import { measuredHours, traceNames } from "./inputs.ts";
import { replay } from "./replay/run.ts";
import { type Result, readResults, runKinds, saveResult, tabulate } from "./results.ts";
import { seededInputs } from "./seeded-inputs.ts";
import { scoringStrategies, sideNames, sides } from "./sides.ts";

const program = existing("Name the program's binary.");
const hour = decimal(1, measuredHours.to);
const flags = {
  side: flag(choice(...sideNames), "ballast", "Which autoscaler runs, and on which types."),
  trace: flag(choice(...traceNames), "services", "The kind of demand."),
  data: optionalFlag(existing("Name the folder of the CSV files."), "Traces and prices. Without it they are made up."),
  day: flag(integer(1), "1", "The day of the trace, or the seed of a made-up one."),
  from: optionalFlag(hour, "The first hour that is measured: 2, or 10 for `live`."),
  to: optionalFlag(hour, "The hour at which that ends: 26, or two later for `live`."),
  steady: optionalFlag(boolean, "Then hold the demand for two hours, and measure the second. On for `replay`."),
  scoring: flag(choice(...scoringStrategies), "LeastAllocated", "How the scheduler scores nodes."),
  speed: flag(integer(1, 60), "20", "For `steps`: how many times faster every clock runs."),
  karpenter: optionalFlag(program, "A binary of Karpenter with its kwok provider."),
  crds: optionalFlag(
    listOf(existing("Name a folder of CRDs.")),
    "The folders of the CRDs of Karpenter and that provider.",
  ),
  ca: optionalFlag(program, "A Cluster Autoscaler binary."),
  results: optionalFlag(typedPath, "A folder that the result is saved in, and that `table` reads."),
  logs: optionalFlag(typedPath, "For `steps` and `live`: a folder that keeps the cluster's logs."),
  events: flag(boolean, "false", "For `replay`: print Ballast's Events, each with its hour."),
};

const usage = `Usage: npm run bench:cost -- replay|steps|live [FLAG]... [-- FLAG OF THE AUTOSCALER...]
       npm run bench:cost -- table --results=FOLDER
${describeFlags("Flags", flags)}`;

function refuse(message: string): never {
  throw new UserError(message);
}

function optionsOf(kind: Result["kind"], given: GivenFlags, further: string[]): Omit<ClusterOptions, "signal"> {
  const option = readFlags(flags, given);
  const [side, trace, data, day] = [sides[option("side")], option("trace"), option("data"), option("day")];
  const from = option("from") ?? (kind === "live" ? 10 : measuredHours.from);
  const to = option("to") ?? (kind === "live" ? Math.min(from + 2, measuredHours.to) : measuredHours.to);
  if (to <= from) refuse(`No time lies between hours ${from} and ${to}. Give a --to that is later than --from.`);
  if (kind === "replay" && side.program !== "ballast") refuse("Only Ballast can be replayed. Use steps or live.");
  const speed = kind === "steps" ? option("speed") : 1;
  if (consolidateAfterSeconds % speed !== 0)
    refuse(`--speed must divide ${consolidateAfterSeconds}, as 10, 20 and 30 do.`);
  const binaries = { ballast: process.execPath, karpenter: option("karpenter"), "cluster-autoscaler": option("ca") };
  const binary =
    binaries[side.program] ??
    refuse(`This side needs its binary. Give --${side.program === "karpenter" ? "karpenter" : "ca"}.`);
  const crds = option("crds") ?? (side.program === "karpenter" ? refuse("Karpenter needs its CRDs. Give --crds.") : []);
  return {
    ...(data === undefined ? seededInputs(trace, day) : readInputs(data, trace, day)),
    ...{ side, trace, from, to, speed, binary, crds, flags: further, scoring: option("scoring"), dir: option("logs") },
    holds: option("steady") ?? kind === "replay",
    progress: console.error,
  };
}

async function main(args: string[]): Promise<number> {
  if (args.length === 0 || asksForHelp(args)) {
    console.log(usage);
    return 0;
  }
  const { flags: given, positionals } = splitCommandLine(args, [flags]);
  const option = readFlags(flags, given);
  const [command = "", ...further] = positionals;
  const folder = option("results");
  if (folder !== undefined) mkdirSync(folder, { recursive: true });
  if (command === "table") {
    process.stdout.write(tabulate(readResults(folder ?? refuse("Name the folder of results with --results."))));
    return 0;
  }
  const kind = runKinds.find((each) => each === command);
  if (!kind) throw unknownName("command", command, [...runKinds, "table"]);
  const options = optionsOf(kind, given, further);
  if (options.side.program !== "ballast" && !isLoopbackOnly()) return rerunOnLoopbackOnly();
  if (options.dir !== undefined) mkdirSync(options.dir, { recursive: true });

  const began = performance.now();
  const onEvent = option("events") ? console.error : undefined;
  const outcome = await { replay, steps, live }[kind]({ ...options, onEvent, signal: shutdownSignal() });
  const { trace, from, to, scoring, speed } = options;
  const result: Result = {
    ...{ kind, side: option("side"), trace, isSeeded: option("data") === undefined, day: option("day") },
    ...{ from, to, scoring, speed, flags: further, realSeconds: Math.round((performance.now() - began) / 1000) },
    ...outcome,
  };
  if (folder !== undefined) saveResult(folder, result);
  console.log(
    `\n${tabulate([result])}\nThe bound is $${result.measured.bound.toFixed(2)}. The run took ${result.realSeconds} s.`,
  );
  return 0;
}

process.exitCode = await main(process.argv.slice(2)).catch((error: unknown) => {
  console.error(error instanceof UserError ? error.message : error);
  return 1;
});
