import { describeGroup } from "../../api/binding.ts";
import { balancerTypeFor, deregistrationMarginSeconds } from "../../api/targets.ts";
import { minutes, seconds } from "../../common/clock.ts";
import { oldestReadingMs } from "../traffic/balancers.ts";
import { isInUse, progressOf, type TargetHealthResult } from "../traffic/decide/drain-blockers.ts";
import type { BoundTargetGroup } from "../traffic/decide/target-group-index.ts";
import { type DrainOptions, describeDuration } from "./decide/options.ts";
import type { DrainDeps } from "./deps.ts";
import { waitUntil } from "./waits.ts";

/** Just under the pause between two looks. */
export const freshMs = 900;
/** A target that is still registered, or unreadable, after this long is not going to leave. */
const stuckMs = minutes(10);
/** The same for a target that nobody is expected to deregister. */
const passOverMs = seconds(30);

/** Some targets in one group, which are being deregistered. */
export interface Leaving {
  readonly route: BoundTargetGroup;
  readonly ids: readonly string[];
  /** When their deregistration was asked for. */
  readonly since: number;
  /** False when the group cannot have had them. */
  readonly couldBeTarget: boolean;
  /** They may stay registered although nothing is wrong. */
  readonly mayStay: boolean;
}

export interface UndrainedTarget {
  readonly targetGroup: string;
  readonly progress: "draining" | "registered" | "unknown";
}

export type Waiting = Pick<DrainDeps, "clock" | "signal" | "policy">;

/** How long after its deregistration a target may still get new requests. */
export function marginMsOf({ binding }: BoundTargetGroup, policy: DrainOptions): number {
  return policy.marginMs ?? seconds(deregistrationMarginSeconds[balancerTypeFor(binding.spec.targetGroupProtocol)]);
}

export function stillInUse(target: string, { progress, targetGroup }: UndrainedTarget, policy: DrainOptions): Error {
  const waited = describeDuration(Math.min(stuckMs, policy.targetDrainMs));
  return new Error(
    progress === "unknown"
      ? `the targets of ${targetGroup} could not be read in ${waited}. Check the autoscaler's access to AWS`
      : `${target} was not deregistered from ${targetGroup} in ${waited}. Check that the load balancer controller runs, and that the group's TargetGroupBinding is Ready`,
  );
}

const keyOf = ({ route, ids }: Leaving): string => `${route.binding.spec.targetGroupARN} ${ids.join()}`;

/** Watches AWS until targets are deregistered, have drained, and get no new requests any more. */
export class TargetWaits {
  readonly #read: (route: BoundTargetGroup, maxAgeMs: number) => Promise<TargetHealthResult>;
  /** The targets that have been seen in their groups. */
  readonly #seen = new Set<string>();
  /** When the targets were first seen deregistered, or asked to be if they were gone by then. */
  readonly #leftAt = new Map<string, number>();

  constructor(read: (route: BoundTargetGroup, maxAgeMs: number) => Promise<TargetHealthResult>) {
    this.#read = read;
  }

  /** Gives the worst of what has not left, when time runs out. */
  async until(
    waiting: Waiting,
    all: readonly Leaving[],
    limitMs: number,
    onLook?: () => Promise<void>,
  ): Promise<UndrainedTarget | undefined> {
    const { clock } = waiting;
    const start = clock.now();
    const look = (leaving: Leaving): Promise<UndrainedTarget | undefined> => this.#look(waiting, leaving, start);
    // One group that is not done is reason enough to wait, so a look costs one call however many there are.
    const awaitEach = (ms: number, isDone: (undrained: UndrainedTarget | undefined) => boolean): Promise<boolean> => {
      const pending = [...all];
      return waitUntil(waiting, start + ms - clock.now(), async () => {
        for (let [first] = pending; first; [first] = pending) {
          await onLook?.();
          if (!isDone(await look(first))) return false;
          pending.shift();
        }
        return true;
      });
    };
    // The first round starts all the margins together.
    const areDeregistered = await awaitEach(
      Math.min(limitMs, stuckMs),
      (left) => !left || left.progress === "draining",
    );
    if (areDeregistered && (await awaitEach(limitMs, (left) => !left))) return undefined;
    const allUndrained = await Promise.all(all.map(look));
    return allUndrained.find((each) => each && each.progress !== "draining") ?? allUndrained.find(Boolean);
  }

  async #look({ clock, policy }: Waiting, leaving: Leaving, start: number): Promise<UndrainedTarget | undefined> {
    const { route, ids, since, couldBeTarget, mayStay } = leaving;
    const waitedMs = clock.now() - start;
    const reading = await this.#read(route, Math.min(oldestReadingMs, Math.max(freshMs, waitedMs / 5)));
    const isOver = !couldBeTarget || clock.now() - since >= policy.assumedDrainMs;
    const listed = progressOf(reading, ids, isOver ? "clear" : "draining");
    const isQuiet = !isInUse(reading) || clock.now() >= this.#quietFrom(leaving, listed, clock.now(), policy);
    if (listed === "clear" && isQuiet) return undefined;
    if (listed === "registered" && mayStay && waitedMs >= Math.min(passOverMs, policy.podTargetDrainMs ?? passOverMs))
      return undefined;
    return { targetGroup: describeGroup(route.binding), progress: listed === "clear" ? "draining" : listed };
  }

  /** AWS lists a target as gone once the deregistration delay is over, which may be before its nodes all know. */
  #quietFrom(
    leaving: Leaving,
    listed: UndrainedTarget["progress"] | "clear",
    now: number,
    policy: DrainOptions,
  ): number {
    const key = keyOf(leaving);
    if (listed !== "clear") this.#seen.add(key);
    if (listed === "registered") this.#leftAt.delete(key);
    else if (!this.#leftAt.has(key)) this.#leftAt.set(key, this.#seen.has(key) ? now : leaving.since);
    const matters = leaving.couldBeTarget || this.#seen.has(key);
    return matters ? (this.#leftAt.get(key) ?? now) + marginMsOf(leaving.route, policy) : now;
  }
}
