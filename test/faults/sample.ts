import { expect } from "vitest";
import type { Cycle } from "./cycle.ts";
import { describePoint, type Fault, type InjectionPoint, shuffled } from "./points.ts";
import { recordBaseline, runWithFault } from "./suite.ts";

/** These wait out a Lease or a watch's deadline, or start an API server. */
const slow: readonly Fault[] = ["frozen-leader", "silent-watch", "api-restart"];

/** One round of the cycle, with a seeded fault in each stage that passes the test given for that stage. */
export async function trySample(
  cycle: Cycle,
  filters: Record<string, (point: InjectionPoint) => boolean>,
): Promise<void> {
  const baseline = await recordBaseline(cycle, 1);
  const quick = baseline.points.filter(({ nth, fault }) => nth === 1 && !slow.includes(fault));
  const points = Object.entries(filters).flatMap(([stage, isWanted]) =>
    shuffled(
      quick.filter((point) => point.stage === stage && isWanted(point)),
      1,
    ).slice(0, 1),
  );
  const outcomes = [];
  for await (const outcome of runWithFault(cycle, baseline, points)) outcomes.push(outcome);
  expect(
    outcomes.flatMap(({ point, violation }) => (violation ? `${describePoint(point)}: ${violation}` : [])),
  ).toEqual([]);
  expect(outcomes.filter(({ wasReached }) => wasReached)).toHaveLength(Object.keys(filters).length);
}
