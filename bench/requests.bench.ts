import { describeLoss, describeViolation } from "../sandbox/checker/index.ts";
import { ballast, type ControllerSetup } from "../sandbox/checker/sequence/controllers.ts";
import { generate, type Sequence } from "../sandbox/checker/sequence/operations.ts";
import { realisticPace } from "../sandbox/checker/sequence/pace.ts";
import type { LossCause, Result } from "../sandbox/checker/sequence/result.ts";
import { runSequence } from "../sandbox/checker/sequence/run.ts";
import { groupBy } from "../src/common/collections.ts";
import { UserError } from "../src/common/errors.ts";
import { boolean, integer } from "../src/settings/parsers.ts";
import type { BenchContext, Benchmark, Measurement } from "./support/benchmark.ts";
import { documentedPrecautions, upstream } from "./support/upstream-controllers.ts";

const shownOfEachCause = 40;

function report({ losses, violations, stalls, routed }: Result, progress: BenchContext["progress"]): void {
  for (const [cause, all] of groupBy(losses, (loss) => loss.cause)) {
    for (const loss of all.slice(0, shownOfEachCause)) progress(`${describeLoss(loss)} (during ${loss.during})`);
    const kinds = [...groupBy(all, ({ kind }) => kind)].map(([kind, some]) => `${some.length} ${kind}`);
    progress(`${all.length} lost to ${cause}s: ${kinds.join(", ")}`);
  }
  for (const one of violations.slice(0, shownOfEachCause)) progress(`${describeViolation(one)} (during ${one.during})`);
  progress(
    `${routed} requests routed, ${losses.length} lost, ${violations.length} violations, ${stalls.length} stalls`,
  );
}

const lostTo =
  (cause: LossCause) =>
  ({ losses }: Result): number =>
    losses.filter((loss) => loss.cause === cause).length;

/** Spot's notice is shorter than an NLB's delays, so interruptions have no target. */
const rows = [
  { measure: "Lost to changes", unit: "requests", count: lostTo("change"), target: { atMost: 0 } },
  { measure: "Lost to mistaken edits", unit: "requests", count: lostTo("mistake"), target: { atMost: 0 } },
  { measure: "Lost to Spot interruptions", unit: "requests", count: lostTo("interruption") },
  {
    measure: "Access violations",
    unit: "routes",
    count: (one: Result) => one.violations.length,
    target: { atMost: 0 },
  },
  {
    measure: "Not in effect in time",
    unit: "operations",
    count: (one: Result) => one.stalls.length,
    target: { atMost: 0 },
  },
];

function sequenceFor({ quick, peers: { lbc } }: BenchContext): Sequence {
  const { env } = process;
  const seed = env.BENCH_SEED ?? "1";
  const length = integer(1, 100_000).parse(env.BENCH_OPERATIONS ?? (quick ? "30" : "1000"));
  const skip = integer(0, 100_000).parse(env.BENCH_SKIP ?? "0");
  const apps = integer(0, 20).parse(env.BENCH_APPS ?? (quick ? "4" : "10"));
  const routeApps = integer(apps > 0 ? 0 : 1, 20).parse(env.BENCH_ROUTE_APPS ?? (lbc ? "0" : quick ? "3" : "6"));
  if (lbc && routeApps > 0) throw new UserError("Some routes here are of Ballast's own class. Unset BENCH_ROUTE_APPS.");
  const moves = boolean.parse(env.BENCH_MOVES ?? `${!lbc}`);
  if (lbc && moves) throw new UserError("Upstream makes no moves. Unset BENCH_MOVES.");
  return generate({ seed, length, skip, apps, routeApps, moves });
}

/** docs/contribute/traffic-checker.md describes the BENCH_ variables. */
export const run: Benchmark = async (context) => {
  const { peers, signal } = context;
  const { env } = process;
  const pace = realisticPace(integer(1, 100).parse(env.BENCH_SPEED ?? "20"));
  const { lbc, ca } = peers;
  if (Boolean(lbc) !== Boolean(ca)) throw new UserError("Upstream needs both controllers here. Give --lbc and --ca.");
  const sequence = sequenceFor(context);
  const { length } = sequence.operations;
  const play = async (name: string, setup: ControllerSetup): Promise<Result> => {
    const progress = (message: string): void => context.progress(`${name}: ${message}`);
    const dir = env.BENCH_LOGS && `${env.BENCH_LOGS}/${name}`;
    const result = await runSequence(sequence, setup, { pace, signal, dir, onProgress: progress });
    report(result, progress);
    return result;
  };
  const ours = await play("ballast", ballast());
  const beside = (theirs?: Result, suffix = ""): Measurement[] =>
    rows.map(({ measure, count, ...row }) => ({
      ...row,
      measure: `${measure} in ${length} operations${suffix}`,
      value: count(ours),
      peer: theirs && count(theirs),
    }));
  if (!lbc || !ca) return beside();
  const tuned = upstream(lbc, ca, signal, documentedPrecautions);
  return [
    ...beside(await play("upstream", upstream(lbc, ca, signal))),
    ...beside(await play("upstream-tuned", tuned), ", upstream with gates and sleeps"),
  ];
};
