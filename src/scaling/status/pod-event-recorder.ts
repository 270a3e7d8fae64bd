import type { ObjectRef } from "../../api/ref.ts";
import { pods, refTo } from "../../api/resources.ts";
import type { Problem } from "../../changes/problem.ts";
import type { Reporter } from "../../changes/reporter.ts";
import { minutes } from "../../common/clock.ts";
import type { Sliced } from "../../common/slices.ts";
import { annotationPrefix, type Pod } from "../fit/index.ts";
import type { PodOutcome, ScaleUpPlan } from "../up/decide/plan.ts";
import { Since } from "../up/decide/since.ts";
import type { LaunchResult } from "../up/launcher.ts";

/** After this long, the scheduler evidently disagrees that a pod fits. */
const schedulerPatienceMs = minutes(2);

const scopeOf = (uid: string): string => `pending/${uid}`;

/** Tells each pending pod what is being done for it, or why nothing is. It says each thing once. */
export class PodEventRecorder {
  readonly #reporter: Reporter;
  readonly #statusRef: ObjectRef;
  readonly #paused: boolean;
  readonly #fitting = new Since();
  /** By UID: the pods that have heard that a node is coming, and those that have a Problem. */
  #expecting = new Set<string>();
  #troubled = new Set<string>();

  constructor(reporter: Reporter, statusRef: ObjectRef, paused: boolean) {
    this.#reporter = reporter;
    this.#statusRef = statusRef;
    this.#paused = paused;
  }

  *launched({ launch, request, units, maxSize }: LaunchResult, unlike: ScaleUpPlan["unlike"]): Sliced<void> {
    const { group, from, method, zones, cause } = launch;
    const where = method === "launch" ? ` in ${zones[0]}` : "";
    const unbalanced = [...(unlike.get(group) ?? [])].slice(0, 5);
    this.#reporter.note(
      this.#statusRef,
      "ScaledUpGroup",
      [
        `Scale-up: group ${group} size set to ${from + units} instead of ${from} (max: ${maxSize})${where}, because ${cause}.`,
        ...unbalanced.map(([other, difference]) => `Not balanced with ${other}: ${difference}.`),
      ].join(" "),
    );
    const message = `pod triggered scale-up: [{${group} ${from}->${from + units} (max: ${maxSize})}]${where}`;
    for (const pod of request?.pods ?? []) {
      this.#expecting.add(pod.uid);
      this.#reporter.note(refTo(pods, pod), "TriggeredScaleUp", message);
      yield;
    }
  }

  *outcomes({ outcomes, misannotated }: ScaleUpPlan, now: number): Sliced<void> {
    const [expecting, troubled] = [new Set<string>(), new Set<string>()];
    for (const [pod, outcome] of outcomes) {
      const subject = refTo(pods, pod);
      if (outcome.kind === "awaits" && !this.#expecting.has(pod.uid)) {
        this.#reporter.note(subject, "WaitingForNode", `A node of group ${outcome.group} is on its way, and has room.`);
      }
      if (outcome.kind === "awaits" || this.#expecting.has(pod.uid)) expecting.add(pod.uid);
      const trouble = this.#troubleOf(pod, outcome, now);
      const problems: Problem[] = trouble ? [{ code: "NotTriggerScaleUp", subject, ...trouble }] : [];
      const invalid = misannotated.get(pod);
      if (invalid) {
        const evidence = `The annotation ${annotationPrefix}pod-scale-up-delay is ignored: ${invalid.fault}.`;
        problems.push({ code: "InvalidAnnotation", subject, evidence, remedy: invalid.remedy });
      }
      if (problems.length === 0) continue;
      troubled.add(pod.uid);
      this.#reporter.report(scopeOf(pod.uid), problems);
      yield;
    }
    for (const uid of this.#troubled) {
      if (!troubled.has(uid)) this.#reporter.report(scopeOf(uid), []);
      yield;
    }
    [this.#expecting, this.#troubled] = [expecting, troubled];
    this.#fitting.sweep();
  }

  #troubleOf(pod: Pod, outcome: PodOutcome, now: number): Pick<Problem, "evidence" | "remedy"> | undefined {
    if (outcome.kind === "refused") {
      const { evidence, remedy } = outcome.explanation;
      return { evidence, remedy };
    }
    if (outcome.kind === "buys" && this.#paused) {
      const evidence = `Group ${outcome.group} would add a node in ${outcome.zone}, but Ballast is paused.`;
      return { evidence, remedy: "Restart it without --paused." };
    }
    if (outcome.kind !== "fits" || now - this.#fitting.seen(pod.uid, now) < schedulerPatienceMs) return undefined;
    return {
      evidence: `The pod fits node ${outcome.node} by the default scheduler's filters, so no node is added.`,
      remedy: "Its FailedScheduling Event says what its scheduler objects to.",
    };
  }
}
