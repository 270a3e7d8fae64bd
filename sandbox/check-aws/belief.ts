import { isDeepStrictEqual } from "node:util";
import type { Fixtures } from "./fixtures.ts";

interface Observation {
  readonly holds: boolean;
  /** What the account did. */
  readonly seen: string;
}

/** Something that the simulated AWS does, and that the real one may not. */
export interface Belief {
  readonly id: string;
  readonly claim: string;
  test(fixtures: Fixtures): Promise<Observation>;
}

/** The run lacks what a belief's test needs. */
export class NotTested extends Error {}

export function notTested(reason: string): never {
  throw new NotTested(reason);
}

export function same(seen: unknown, believed: unknown): Observation {
  return { holds: isDeepStrictEqual(seen, believed), seen: JSON.stringify(seen) ?? "nothing" };
}

/** Allows for polling. */
const slackSeconds = 10;

/** A timing holds as long as the simulation is no faster than the account. */
export function atMost(seconds: number, believedMs: number): Observation {
  const seen = Number.isFinite(seconds) ? `${seconds} s` : "longer than the test waits";
  return { holds: seconds <= believedMs / 1000 + slackSeconds, seen };
}
