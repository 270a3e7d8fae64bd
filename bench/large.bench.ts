// Both controllers in a large cluster: a start, the work that follows it, and five idle minutes.
import { setTimeout as pause } from "node:timers/promises";
import { waitFor } from "../sandbox/host/wait.ts";
import type { Sandbox } from "../sandbox/index.ts";
import { integer } from "../src/settings/parsers.ts";
import { type Benchmark, type Measurement, shareOf } from "./support/benchmark.ts";
import { discoveryFlag, podsPerNode } from "./support/large-cluster.ts";
import { allRead, type Program, startBallast, usageOfProgram, withPrograms } from "./support/programs.ts";
import { areQueuesIdle, sumOf } from "./support/queues.ts";
import { exposedEvery, replicas, withServedCluster } from "./support/served-cluster.ts";
import { stallFlag, stallRow, watchStalls } from "./support/stalls.ts";
import { startUpstreamCa } from "./support/upstream-ca.ts";
import { leaveCheckpoints, startUpstreamLbc } from "./support/upstream-lbc.ts";

/** The default interval of the drift check, so that the idle time holds one whole check. */
const idleSeconds = 300;

interface Figures {
  readonly peakMiB: number;
  readonly startSeconds: number;
  readonly startCpuSeconds: number;
  readonly idleCores: number;
  readonly idleCalls: number;
  readonly stallMs: number;
  readonly writes: number;
}

/** The first program serves load balancers, and the last scales. */
async function measure(
  sandbox: Sandbox,
  starts: readonly (() => Promise<Program>)[],
  idleMs: number,
  signal: AbortSignal,
): Promise<Figures> {
  const [startedAt, writesBefore] = [performance.now(), sandbox.aws.writes().length];
  const reading = allRead(sandbox, signal);
  reading.catch(() => {});
  return withPrograms(starts, async (...programs) => {
    const [balancer, scaler = balancer] = programs;
    if (!balancer || !scaler) throw new Error("No program was started.");
    const total = (figure: "peakRssMiB" | "cpuSeconds"): number =>
      programs.reduce((sum, program) => sum + usageOfProgram(program)[figure], 0);
    const { metrics, longestStallMs } = watchStalls(balancer);
    const hasPassed = async (): Promise<boolean> => {
      const text = await (scaler === balancer ? metrics() : scaler.metrics());
      return sumOf(text, "cluster_autoscaler_function_duration_seconds_count", 'function="main"') > 0;
    };
    await Promise.all([reading, waitFor("the autoscaler's first pass", hasPassed, { signal, intervalMs: 500 })]);
    // Silence cannot be waited for, since the drift check keeps reading.
    await waitFor("its queues to empty", async () => areQueuesIdle(await metrics()), { signal, intervalMs: 500 });
    const start = { startSeconds: (performance.now() - startedAt) / 1000, startCpuSeconds: total("cpuSeconds") };
    let idleCalls = 0;
    const unsubscribe = sandbox.aws.onCall(() => idleCalls++);
    await pause(idleMs, undefined, { signal }).finally(unsubscribe);
    const idleCores = (total("cpuSeconds") - start.startCpuSeconds) / (idleMs / 1000);
    const stallMs = await longestStallMs();
    const writes = sandbox.aws.writes().length - writesBefore;
    return { ...start, idleCores, idleCalls, writes, peakMiB: total("peakRssMiB"), stallMs };
  });
}

/** BENCH_NODES sets the size, and BENCH_IDLE_SECONDS the idle time. */
export const run: Benchmark = async (context) => {
  const { quick, peers, signal, progress } = context;
  const size = integer(20, 1500).parse(process.env.BENCH_NODES ?? (quick ? "40" : "1000"));
  const idleMs = 1000 * integer(1).parse(process.env.BENCH_IDLE_SECONDS ?? `${quick ? 5 : idleSeconds}`);
  const ballast = (sandbox: Sandbox, forMs: number, ...flags: string[]): Promise<Figures> =>
    measure(sandbox, [() => startBallast(sandbox, [discoveryFlag, ...flags])], forMs, signal);
  const least = await withServedCluster(2, context, (sandbox) => ballast(sandbox, 1000));
  const tenth = await withServedCluster(Math.ceil(size / 20) * 2, context, (sandbox) => ballast(sandbox, 1000));
  let stallMs = 0;
  const [ours, theirs] = await withServedCluster(size, context, async (sandbox): Promise<[Figures, Figures?]> => {
    progress("looking for stalls, in a start and a quick drift check");
    // Any shorter, and the rate limit would keep one check from ending before the next.
    const driftCheckMs = size * 30;
    ({ stallMs } = await ballast(sandbox, driftCheckMs, stallFlag, `--drift-interval=${driftCheckMs}ms`));
    progress("measuring Ballast");
    const own = await ballast(sandbox, idleMs);
    const { lbc, ca } = peers;
    if (!lbc || !ca) return [own];
    progress("measuring upstream");
    await leaveCheckpoints(sandbox, lbc, signal);
    const starts = [
      () => startUpstreamLbc(sandbox, lbc, { flags: ["--enable-leader-election"], signal }),
      () => startUpstreamCa(sandbox, ca, [discoveryFlag, "--leader-elect"], signal),
    ];
    return [own, await measure(sandbox, starts, idleMs, signal)];
  });

  const [nodes, pods, exposed] = [1, podsPerNode, podsPerNode / replicas / exposedEvery].map((perNode) =>
    Math.ceil(size * perNode).toLocaleString("en-US"),
  );
  const row = (figure: keyof Figures, measure: string, unit: string, scale = 1): Measurement => ({
    measure,
    unit,
    value: ours[figure] * scale,
    peer: theirs && theirs[figure] * scale,
  });
  // What a start costs at any size would hide a steep growth, so it is taken off both sides.
  const growth = (figure: keyof Figures, what: string, fixed = least[figure]): Measurement => ({
    measure: `Ten times the objects: ${what} (${[least, tenth, ours].map((one) => one[figure].toFixed(1)).join(", ")})`,
    value: (ours[figure] - fixed) / (tenth[figure] - fixed),
    unit: "times",
    target: { atMost: 12 },
  });
  return [
    shareOf(row("peakMiB", `Peak memory, ${nodes} nodes, ${pods} pods, ${exposed} Ingresses`, "MiB"), 3),
    shareOf(row("idleCores", "Idle CPU", "millicores", 1000), 2),
    row("idleCalls", `AWS calls in ${idleMs / 1000} idle seconds`, "calls"),
    row("startSeconds", "Start until stable", "s"),
    row("startCpuSeconds", "CPU time for that", "s"),
    { ...row("writes", "AWS writes", "calls"), target: { atMost: 0 } },
    stallRow(stallMs),
    // A small start fits in the burst of the rate limit and a large one waits, so this has no fixed part to speak of.
    growth("startSeconds", "time until stable", 0),
    growth("startCpuSeconds", "CPU time for that"),
    growth("peakMiB", "peak memory"),
  ];
};
