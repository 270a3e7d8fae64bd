// Runs a cycle of stages undisturbed, then again and again with one fault in each stage, and compares the outcomes.
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { expect } from "vitest";
import { eventually } from "../support/world.ts";
import type { Cycle } from "./cycle.ts";
import { inject, kubeOperation } from "./inject.ts";
import type { Injection } from "./injection.ts";
import { type InjectionPoint, pointsOf, type Traffic } from "./points.ts";
import type { Stage } from "./stage.ts";

export interface Outcome {
  readonly point: InjectionPoint;
  /** The number of calls varies, so a run may never make the one in question. */
  readonly wasReached: boolean;
  readonly violation?: string;
  readonly ms: number;
}

interface Trace extends Traffic {
  readonly state: unknown;
  readonly made: number;
  readonly lost: number;
}

/** An undisturbed run. It holds for every sandbox of its cycle. */
export interface Baseline {
  readonly usual: ReadonlyMap<string, Trace>;
  readonly points: readonly InjectionPoint[];
}

/** In simulated time. */
const waitsByProfile = {
  // The longest wait that a fault may cause is for a termination that goes unanswered twice: a minute each time.
  fast: { patienceMs: 160_000, quietMs: 200, quietInBaselineMs: 800 },
  // Under the half hour for which a rejected edit is backed off, so that lag which is taken for a refusal shows.
  realistic: { patienceMs: 25 * 60_000, quietMs: 10_000, quietInBaselineMs: 40_000 },
};
const pollMs = 80;

async function settle(cycle: Cycle, stage: Stage, usual: Trace | undefined): Promise<void> {
  const { aws, timeScale } = cycle.rig.world;
  const { patienceMs, quietMs, quietInBaselineMs } = waitsByProfile[aws.profile];
  const check = async () => {
    await sleep(pollMs);
    const actual = usual && cycle.state();
    // This comes first because it asks no server.
    if (isDeepStrictEqual(actual, usual?.state)) return stage.isDone();
    throw Object.assign(new Error("AWS is not as after an undisturbed run"), { actual, expected: usual?.state });
  };
  await eventually(check, patienceMs / timeScale.speed);
  await cycle.rig.quiet((usual ? quietMs : quietInBaselineMs) / timeScale.speed);
}

async function runStage(cycle: Cycle, stage: Stage, usual?: Trace, point?: InjectionPoint) {
  const { rig } = cycle;
  const [mark, before] = [rig.world.mark(), cycle.resources()];
  const [kubeWrites, events] = [rig.kubeWrites().length, rig.relay.events.length];
  const [seen, breaches] = [new Set(before), [] as string[]];
  const stopWatching = rig.world.aws.onCall(({ write, operation }) => {
    // An instance comes some time after the write that asks for it, and is read before it is terminated.
    for (const id of cycle.resources()) seen.add(id);
    if (write && stage.holds?.() === false) breaches.push(operation);
  });
  try {
    let onActed = () => {};
    const acted = new Promise<void>((resolve) => {
      onActed = resolve;
    });
    const injection: Injection | undefined = point && (await inject({ rig, stage, point, acted }));
    await stage.act().finally(onActed);
    await settle(cycle, stage, usual);
    const wasReached = (await injection?.finish()) ?? false;
    // The fault may have struck at the very end, so what follows it is checked too.
    if (wasReached) await settle(cycle, stage, usual);

    const after = cycle.resources();
    for (const id of after) seen.add(id);
    const trace: Trace = {
      state: cycle.state(),
      made: seen.size - before.length,
      lost: seen.size - after.length,
      awsCalls: mark.calls(),
      kubeWrites: rig.kubeWrites().slice(kubeWrites).map(kubeOperation),
      watched: rig.relay.events.slice(events),
    };
    expect(rig.world.controller.isRunning, "the controller is running").toBe(true);
    expect(breaches, "writes after which the stage's rule did not hold").toEqual([]);
    if (usual) expect([trace.made, trace.lost], "resources made and removed").toEqual([usual.made, usual.lost]);
    if (usual) expect(trace.state, "AWS, once all was quiet").toEqual(usual.state);
    return { trace, wasReached };
  } finally {
    stopWatching();
  }
}

/** @param rounds the first round makes calls that no later one does, since the controller keeps what it has read */
export async function recordBaseline(cycle: Cycle, rounds = 2): Promise<Baseline> {
  const usual = new Map<string, Trace>();
  for (let round = 0; round < rounds; round++) {
    for (const stage of cycle.stages) usual.set(stage.name, (await runStage(cycle, stage)).trace);
  }
  const points = cycle.stages.flatMap((stage) => pointsOf(stage, usual.get(stage.name) as Trace));
  return { usual, points: points.filter((point) => cycle.tries?.(point) ?? true) };
}

export function describeFailure({ message, actual, expected }): string {
  if (actual === undefined && expected === undefined) return message;
  const isLong = Array.isArray(actual) && Array.isArray(expected) && expected.length > 5;
  const apart = (one, other) => (isLong ? one.filter((line) => !other.includes(line)) : one);
  return `${message}\n   got ${JSON.stringify(apart(actual, expected))}\n  want ${JSON.stringify(apart(expected, actual))}`;
}

/**
 * Takes points out of `left`, which several sandboxes may share, until there are none.
 * Ends at the first violation, since later stages would start from a wrong state.
 */
export async function* runWithFault(
  cycle: Cycle,
  { usual }: Baseline,
  left: InjectionPoint[],
): AsyncGenerator<Outcome> {
  while (left.length > 0) {
    for (const stage of cycle.stages) {
      const index = left.findIndex((point) => point.stage === stage.name);
      const [point] = index < 0 ? [] : left.splice(index, 1);
      const startedAt = performance.now();
      const running = runStage(cycle, stage, usual.get(stage.name), point);
      if (!point) {
        await running;
        continue;
      }
      const result = await running.then(
        ({ wasReached }) => ({ wasReached, violation: undefined }),
        (error) => ({ wasReached: true, violation: describeFailure(error) }),
      );
      yield { point, ...result, ms: performance.now() - startedAt };
      if (result.violation) return;
    }
  }
}
