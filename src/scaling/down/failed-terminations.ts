import type { ObjectRef } from "../../api/ref.ts";
import type { Problem } from "../../changes/problem.ts";
import { minutes } from "../../common/clock.ts";
import type { ScaleDownPlan } from "./decide/plan.ts";

type Failure = Pick<Problem, "evidence" | "remedy">;

/** A reopened node takes pods again, so a group may well have nothing to remove between two attempts. */
const rememberedMs = minutes(30);

/** The groups whose last termination failed. The problem is the group's, since each attempt may be on another node. */
export class FailedTerminations {
  readonly #byGroup = new Map<string, Failure & { neededAt: number }>();

  fail(group: string, failure: Failure, now: number): void {
    this.#byGroup.set(group, { ...failure, neededAt: now });
  }

  succeed(group: string): void {
    this.#byGroup.delete(group);
  }

  /** Forgets the groups that have had no node to remove for a while. */
  update({ due, waiting, kept }: ScaleDownPlan, isRemoving: (node: string) => boolean, now: number): void {
    for (const [name, failure] of this.#byGroup) {
      const retried = kept.filter(({ node, reason }) => reason.code === "RecentlyUnremovable" || isRemoving(node.name));
      if ([...due, ...waiting, ...retried].some(({ group }) => group.name === name)) failure.neededAt = now;
      else if (now - failure.neededAt >= rememberedMs) this.#byGroup.delete(name);
    }
  }

  problems(subject: ObjectRef): Problem[] {
    return [...this.#byGroup].map(([name, { evidence, remedy }]) => ({
      code: "ScaleDownFailed",
      subject,
      about: { nodeGroups: [name] },
      evidence: `Group ${name} cannot shrink, so its nodes are drained and then reopened. ${evidence}`,
      remedy,
    }));
  }
}
