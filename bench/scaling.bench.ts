// The autoscaler as a process, with a large cluster on a real API server.
import { setTimeout as pause } from "node:timers/promises";
import { eraseAll } from "../sandbox/cluster/storage.ts";
import { waitFor } from "../sandbox/host/wait.ts";
import type { Sandbox } from "../sandbox/index.ts";
import { integer } from "../src/settings/parsers.ts";
import { withAutoscaler } from "./support/autoscalers.ts";
import { type Benchmark, type Measurement, shareOf } from "./support/benchmark.ts";
import type { Constraint } from "./support/big-cluster.ts";
import * as large from "./support/large-cluster.ts";
import { usageOfProgram, withSandbox } from "./support/programs.ts";
import { sumOf } from "./support/queues.ts";
import { stallRow, watchStalls } from "./support/stalls.ts";

const { pendingPerNode, podsPerNode } = large;
const targetSize = 1000;
const speedUps = new Map<Constraint, number>([
  ["none", 5],
  ["anti-affinity", 20],
  ["zone spread", 20],
]);
const durations = "cluster_autoscaler_function_duration_seconds";

interface ScaleUp {
  readonly decisionMs: number;
  readonly stallMs: number;
  readonly peakMiB: number;
  readonly launched: number;
}

/** The first scale-up, of which AWS holds back the answer. */
interface HeldCall {
  readonly since: number;
  answer(): void;
}

/**
 * By the program's own clock, the loop iterations up to its first scale-up: finding unschedulable pods, and what to
 * launch. Ballast has timed both under `scaleUp` before it calls, and plans again once answered. Upstream's `scaleUp`
 * ends after the answer, so the time for which that was held is taken off.
 */
async function timeDecision(metrics: () => Promise<string>, call: HeldCall, signal: AbortSignal): Promise<number> {
  const msIn = (text: string): number | undefined =>
    sumOf(text, `${durations}_count`, '"scaleUp"') === 0
      ? undefined
      : 1000 *
        (sumOf(text, `${durations}_sum`, '"filterOutSchedulable"') + sumOf(text, `${durations}_sum`, '"scaleUp"'));
  const beforeAnswer = msIn(await metrics().finally(call.answer));
  const heldMs = performance.now() - call.since;
  return beforeAnswer ?? (await waitFor("the decision's time", () => metrics().then(msIn), { signal })) - heldMs;
}

/** From the start, through the scale-up for the pending pods, to `lingerMs` later. It leaves the account as it was. */
async function scaleUp(
  sandbox: Sandbox,
  peer: string | undefined,
  lingerMs: number,
  signal: AbortSignal,
): Promise<ScaleUp> {
  const { aws, cluster } = sandbox;
  const desired = (): number => [...aws.autoScaling.groups.values()].reduce((sum, group) => sum + group.desired, 0);
  const [account, before] = [aws.snapshot(), desired()];
  let held: HeldCall | undefined;
  const hold = (): Promise<void> =>
    new Promise((answer) => {
      held = { since: performance.now(), answer };
    });
  aws.faults.inject({ operation: ["SetDesiredCapacity", "LaunchInstances"], times: 1, effect: { after: hold } });
  const result = await withAutoscaler(sandbox, peer, signal, async (program) => {
    const { metrics, longestStallMs } = watchStalls(program);
    const call = await waitFor("the scale-up", () => held, { signal, timeoutMs: 900_000, intervalMs: 10 });
    const decisionMs = await timeDecision(metrics, call, signal);
    await pause(lingerMs, undefined, { signal });
    return {
      decisionMs,
      stallMs: await longestStallMs(),
      peakMiB: usageOfProgram(program).peakRssMiB,
      launched: desired() - before,
    };
  });
  aws.restore(account);
  for (const prefix of ["configmaps/kube-system/ballast", "events/"]) await eraseAll(cluster, prefix);
  return result;
}

/** BENCH_NODES sets the size of the cluster. */
export const run: Benchmark = ({ peers, quick, signal, progress }) => {
  const size = integer(3, 1500).parse(process.env.BENCH_NODES ?? `${quick ? 12 : targetSize}`);
  const options = { nodes: 0, webhook: false, scheduler: false, controllerManager: false, signal };
  const cluster = [size, size * (podsPerNode + pendingPerNode)].map((count) => count.toLocaleString("en-US"));
  const atMost = (bound: number): Measurement["target"] => (size === targetSize ? { atMost: bound } : undefined);
  return withSandbox(options, async (sandbox) => {
    progress(`storing ${size} nodes and their pods`);
    await large.addRunningPods(sandbox, await large.addLargeNodes(sandbox, size), size);
    const storePending = await large.addPendingWorkloads(sandbox, size);
    const rows: Measurement[] = [];
    let stallMs = 0;
    for (const [constraint, speedUp] of speedUps) {
      progress(`pending pods, constraint: ${constraint}`);
      await storePending(constraint);
      const isPlain = constraint === "none";
      const lingerMs = isPlain && !quick ? 45_000 : 3000;
      const ours = await scaleUp(sandbox, undefined, lingerMs, signal);
      const theirs = peers.ca === undefined ? undefined : await scaleUp(sandbox, peers.ca, lingerMs, signal);
      const row = (figure: keyof ScaleUp, measure: string, unit: string): Measurement => ({
        measure,
        unit,
        value: ours[figure],
        peer: theirs?.[figure],
      });
      rows.push(shareOf(row("decisionMs", `First decision after a start, constraint: ${constraint}`, "ms"), speedUp));
      stallMs = Math.max(stallMs, ours.stallMs);
      if (!isPlain) {
        rows.push(row("launched", "Nodes launched within 3 s of it", "nodes"));
        continue;
      }
      rows.push(
        {
          ...row("peakMiB", `Autoscaler's peak memory, ${cluster[0]} nodes and ${cluster[1]} pods`, "MiB"),
          target: atMost(200),
        },
        { ...row("launched", "Nodes launched for them, in total", "nodes"), target: atMost(466) },
      );
    }
    return [...rows, stallRow(stallMs)];
  });
};
