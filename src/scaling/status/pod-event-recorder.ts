import { pods, refTo } from "../../api/resources.ts";
import type { Problem } from "../../changes/problem.ts";
import { minutes } from "../../common/clock.ts";
import type { Sliced } from "../../common/slices.ts";
import { Timers } from "../../common/timers.ts";
import type { LeaderDeps } from "../deps.ts";
import { annotationPrefix, type Pod } from "../fit/index.ts";
import type { StartTimes } from "../launches/decide/input.ts";
import type { PodOutcome } from "../up/decide/new-nodes.ts";
import type { ScaleUpPlan } from "../up/decide/plan.ts";
import { describeChoice } from "../up/decide/price-choice.ts";
import type { LaunchResult } from "../up/launcher.ts";

/** After this long, the scheduler evidently disagrees that a pod fits. */
const schedulerPatienceMs = minutes(2);

type RecorderDeps = Pick<LeaderDeps, "reporter" | "statusRef" | "paused">;

const scopeOf = (uid: string): string => `pending/${uid}`;

/** Gives each pending pod an Event on what is being done for it, or why nothing is. It says each thing once. */
export class PodEventRecorder {
  readonly #deps: RecorderDeps;
  #fitting: StartTimes = {};
  /** By UID: the pods that have heard that a node is coming, and those that have a Problem. */
  #expecting = new Set<string>();
  #withProblems = new Set<string>();

  constructor(deps: RecorderDeps) {
    this.#deps = deps;
  }

  *launched({ launch, request, units, maxSize }: LaunchResult, { unlike, priced }: ScaleUpPlan): Sliced<void> {
    const { group, from, method, zones, cause } = launch;
    const where = method === "launch" ? ` in ${zones[0]}` : "";
    const unbalanced = [...(unlike.get(group) ?? [])].slice(0, 5);
    const choices = priced.filter(({ nodes }) => request?.pods.length && nodes.some((each) => each.group === group));
    const prices = choices.slice(0, 1).map(describeChoice);
    this.#deps.reporter.note(
      this.#deps.statusRef,
      "ScaledUpGroup",
      [
        `Scale-up: group ${group} size set to ${from + units} instead of ${from} (max: ${maxSize})${where}, because ${cause}.`,
        ...prices,
        ...unbalanced.map(([other, difference]) => `Not balanced with ${other}: ${difference}.`),
      ].join(" "),
    );
    const triggered = `pod triggered scale-up: [{${group} ${from}->${from + units} (max: ${maxSize})}]${where}`;
    const message = [triggered, ...prices].join(". ");
    for (const holder of request?.holders ?? [])
      this.#deps.reporter.note(holder, "TriggeredScaleUp", message.replace("pod", "its pods"));
    for (const pod of request?.pods ?? []) {
      this.#expecting.add(pod.uid);
      this.#deps.reporter.note(refTo(pods, pod), "TriggeredScaleUp", message);
      yield;
    }
  }

  *outcomes({ outcomes, misannotated }: ScaleUpPlan, now: number): Sliced<void> {
    const fitting = new Timers(this.#fitting, now);
    const [expecting, withProblems] = [new Set<string>(), new Set<string>()];
    for (const [pod, outcome] of outcomes) {
      const subject = refTo(pods, pod);
      if (outcome.kind === "awaits" && !this.#expecting.has(pod.uid)) {
        this.#deps.reporter.note(
          subject,
          "WaitingForNode",
          `A node of group ${outcome.group} is being added, and has room.`,
        );
      }
      if (outcome.kind === "awaits" || this.#expecting.has(pod.uid)) expecting.add(pod.uid);
      const why = this.#whyNoNode(pod, outcome, fitting);
      const problems: Problem[] = why ? [{ code: "NotTriggerScaleUp", subject, ...why }] : [];
      const invalid = misannotated.get(pod);
      if (invalid) {
        const evidence = `The annotation ${annotationPrefix}pod-scale-up-delay is ignored: ${invalid.fault}.`;
        problems.push({ code: "InvalidAnnotation", subject, evidence, remedy: invalid.remedy });
      }
      if (problems.length === 0) continue;
      withProblems.add(pod.uid);
      this.#deps.reporter.report(scopeOf(pod.uid), problems);
      yield;
    }
    for (const uid of this.#withProblems) {
      if (!withProblems.has(uid)) this.#deps.reporter.report(scopeOf(uid), []);
      yield;
    }
    [this.#expecting, this.#withProblems] = [expecting, withProblems];
    this.#fitting = fitting.toKeep(true);
  }

  #whyNoNode(pod: Pod, outcome: PodOutcome, fitting: Timers): Pick<Problem, "evidence" | "remedy"> | undefined {
    if (outcome.kind === "refused") {
      const { evidence, remedy } = outcome.explanation;
      return { evidence, remedy };
    }
    if (outcome.kind === "launches" && this.#deps.paused) {
      const evidence = `Group ${outcome.group} would add a node in ${outcome.zone}, but Ballast is paused.`;
      return { evidence, remedy: "Restart it without --paused." };
    }
    if (outcome.kind !== "fits" || fitting.elapsedMs(pod.uid) < schedulerPatienceMs) return undefined;
    return {
      evidence: `The pod fits node ${outcome.node} by the default scheduler's filters, so no node is added.`,
      remedy: "Its FailedScheduling Event says what its scheduler objects to.",
    };
  }
}
