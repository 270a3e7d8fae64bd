import { describeLoss, describeViolation } from "../sandbox/oracle/index.ts";
import { ballast, type Contender } from "../sandbox/oracle/sequence/contender.ts";
import { generate } from "../sandbox/oracle/sequence/operations.ts";
import { type Result, runSequence } from "../sandbox/oracle/sequence/run.ts";
import { groupBy } from "../src/common/collections.ts";
import { integer } from "../src/settings/parsers.ts";
import type { BenchContext, Benchmark, Measurement } from "./support/benchmark.ts";
import { upstream } from "./support/upstream-contender.ts";

const lossesShown = 25;

function report({ losses, violations, stalls, routed }: Result, progress: BenchContext["progress"]): void {
  for (const loss of losses.slice(0, lossesShown)) progress(`${describeLoss(loss)} (during ${loss.during})`);
  for (const one of violations.slice(0, lossesShown)) progress(`${describeViolation(one)} (during ${one.during})`);
  const kinds = [...groupBy(losses, ({ kind }) => kind)].map(([kind, some]) => `, ${some.length} ${kind}`);
  progress(`${routed} requests routed, ${stalls.length} operations stalled, ${losses.length} lost${kinds.join("")}`);
}

/** docs/contribute/traffic-checker.md describes the BENCH_ variables. */
export const run: Benchmark = async (context) => {
  const { quick, peers, signal } = context;
  const { env } = process;
  const seed = env.BENCH_SEED ?? "1";
  const length = integer(1, 100_000).parse(env.BENCH_OPERATIONS ?? (quick ? "30" : "1000"));
  const skip = integer(0, 100_000).parse(env.BENCH_SKIP ?? "0");
  const slowness = integer(1, 10).parse(env.BENCH_SLOWNESS ?? "1");
  const sequence = generate({ seed, length, skip, apps: quick ? 4 : 10 });
  const play = async (name: string, contender: Contender): Promise<Result> => {
    const progress = (message: string): void => context.progress(`${name}: ${message}`);
    const dir = env.BENCH_LOGS && `${env.BENCH_LOGS}/${name}`;
    const result = await runSequence(sequence, contender, { slowness, signal, dir, onProgress: progress });
    report(result, progress);
    return result;
  };
  const ours = await play("ballast", ballast);
  const theirs = peers.lbc || peers.ca ? await play("upstream", upstream(context)) : undefined;
  const row = (measure: string, unit: string, count: (result: Result) => number): Measurement => ({
    measure,
    value: count(ours),
    unit,
    target: { atMost: 0 },
    peer: theirs && count(theirs),
  });
  return [
    row(`Lost in ${length} operations, seed ${seed}`, "requests", ({ losses }) => losses.length),
    row(
      "Of those, on an interrupted instance",
      "requests",
      ({ losses }) => losses.filter((one) => one.isReclaim).length,
    ),
    row("Violations of the access invariant", "routes", ({ violations }) => violations.length),
    row("Operations that did not take effect in time", "operations", ({ stalls }) => stalls.length),
  ];
};
