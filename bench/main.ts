import { readdirSync } from "node:fs";
import { availableParallelism, cpus, loadavg, release, totalmem, type } from "node:os";
import { asksForHelp, describeFlags } from "../src/cli/help.ts";
import { shutdownSignal } from "../src/cli/signals.ts";
import { UserError } from "../src/common/errors.ts";
import { version } from "../src/common/version.ts";
import { splitCommandLine, unknownName } from "../src/settings/command-line.ts";
import { flag, optionalFlag, readFlags } from "../src/settings/flags.ts";
import { boolean, listOf } from "../src/settings/parsers.ts";
import { type BenchContext, type Benchmark, type Measurement, meetsTarget } from "./support/benchmark.ts";
import { isLoopbackOnly, rerunOnLoopbackOnly } from "./support/loopback-only.ts";
import { existing } from "./support/paths.ts";
import { formatTable } from "./support/table.ts";

const suffix = ".bench.ts";

const program = existing("Name the controller's binary.");
const manifests = listOf(existing("Name a YAML file, or a folder of them."));

const flags = {
  lbc: optionalFlag(program, "An AWS Load Balancer Controller binary, to measure beside Ballast."),
  ca: optionalFlag(program, "A Cluster Autoscaler binary, to measure beside Ballast."),
  crds: optionalFlag(manifests, "For `gateways`: the CRDs of the Gateway API and of upstream, which upstream needs."),
  quick: flag(boolean, "false", "Run at a small size, only to see that the benchmarks work."),
};

function describeMachine(): string {
  const memory = `${(totalmem() / 2 ** 30).toFixed(1)} GiB`;
  return `Ballast ${version}, Node ${process.versions.node}, ${type()} ${release()} ${process.arch}
${availableParallelism()} cores of ${cpus()[0]?.model.trim()}, ${memory}, load ${loadavg()[0]?.toFixed(1)} at the start
`;
}

/** A benchmark that fails does not cost the others' results. */
async function runAll(names: readonly string[], shared: Omit<BenchContext, "progress">): Promise<number> {
  const machine = describeMachine();
  const measurements: Measurement[] = [];
  const unfinished = new Set(names);
  for (const name of names) {
    if (shared.signal.aborted) break;
    const progress = (message: string): void => console.error(`${name}: ${message}`);
    progress("starting");
    try {
      const { run }: { run: Benchmark } = await import(`./${name}${suffix}`);
      measurements.push(...(await run({ ...shared, progress })));
      unfinished.delete(name);
    } catch (error) {
      if (!shared.signal.aborted) console.error(`${name}: failed:`, error);
    }
  }
  process.stdout.write(`\n${formatTable(measurements)}\n${machine}`);
  if (shared.quick) console.log("Run with --quick: these figures say nothing about the targets.");
  if (unfinished.size > 0) {
    console.log(`Not finished: ${[...unfinished].join(", ")}`);
    return 1;
  }
  return !shared.quick && measurements.some((one) => meetsTarget(one) === false) ? 2 : 0;
}

async function main(args: string[]): Promise<number> {
  const known = readdirSync(import.meta.dirname)
    .filter((file) => file.endsWith(suffix))
    .map((file) => file.slice(0, -suffix.length))
    .sort();
  if (asksForHelp(args)) {
    console.log(`Usage: npm run bench -- [NAME]... [FLAG]...

Benchmarks: ${known.join(", ")}
Exits 0 when every target is met, 2 when one is missed, and 1 when a benchmark fails.
${describeFlags("Flags", flags)}`);
    return 0;
  }
  const { flags: given, positionals } = splitCommandLine(args, [flags]);
  const option = readFlags(flags, given);
  const unknown = positionals.find((name) => !known.includes(name));
  if (unknown !== undefined) throw unknownName("benchmark", unknown, known);
  const peers = { lbc: option("lbc"), ca: option("ca") };
  if ((peers.lbc || peers.ca) && !isLoopbackOnly()) return rerunOnLoopbackOnly();
  return runAll(positionals.length > 0 ? positionals : known, {
    peers,
    crds: option("crds") ?? [],
    quick: option("quick"),
    signal: shutdownSignal(),
  });
}

process.exitCode = await main(process.argv.slice(2)).catch((error: unknown) => {
  console.error(error instanceof UserError ? error.message : error);
  return 1;
});
