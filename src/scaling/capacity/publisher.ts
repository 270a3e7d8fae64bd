import { capacityKinds } from "../../api/capacity.ts";
import { describeRef } from "../../api/ref.ts";
import { pods, podTemplates, refTo } from "../../api/resources.ts";
import { explainError } from "../../changes/failure.ts";
import type { Problem } from "../../changes/problem.ts";
import { mapLimited } from "../../common/concurrency.ts";
import type { Logger } from "../../common/log.ts";
import { isConflict, isNotFound } from "../../kube/client.ts";
import type { LeaderContext } from "../../runtime/controller.ts";
import type { Pod } from "../fit/index.ts";
import type { ScaleUpInput } from "../up/decide/input.ts";
import type { ScaleUpPlan } from "../up/decide/plan.ts";
import type { BufferConclusion } from "./decide/buffer-status.ts";
import { refOfObject } from "./decide/conclusion.ts";
import { type CapacityView, concludeCapacity, strandedProblems, waitingConsumers } from "./decide/view.ts";

interface PublisherDeps extends Pick<LeaderContext, "kube" | "reporter" | "dryRun" | "signal"> {
  readonly log: Logger;
  readonly paused: boolean;
  wake(): void;
}

interface Decision {
  readonly input: ScaleUpInput;
  readonly plan: ScaleUpPlan;
  readonly capacity: CapacityView;
}

/** In one loop iteration, so that a flood of requests does not hold up real pods. */
const mostWrites = 50;

const differs = ({ status, podTemplate, isObsolete }: BufferConclusion): boolean =>
  status !== undefined || podTemplate !== undefined || isObsolete === true;

/** Writes the status and the Events of buffers, requests and quotas, while leader. */
export class CapacityPublisher {
  readonly #deps: PublisherDeps;
  /** By the object's UID. */
  #failures = new Map<string | undefined, Problem>();
  /** The UIDs of the pods that have heard that their request is being served. */
  #told = new Set<string>();

  constructor(deps: PublisherDeps) {
    this.#deps = deps;
  }

  async publish({ input, plan, capacity }: Decision): Promise<void> {
    const { reporter, paused, dryRun } = this.#deps;
    // A request must not be called provisioned, or failed, by what may be out of date.
    if (input.stale !== undefined) return;
    const conclusions = concludeCapacity(capacity, plan, input.state.realNodes);
    const consumers = waitingConsumers(capacity, plan, input.state.pending);
    this.#tell([...consumers].flatMap(([pod, fault]) => (fault ? [] : [pod])));
    if (!paused && !dryRun) await this.#writeAll(conclusions.filter(differs));
    reporter.report("capacity", [
      ...capacity.input.unread,
      ...conclusions.flatMap(({ problems }) => problems),
      ...strandedProblems(consumers),
      ...this.#failures.values(),
    ]);
  }

  #tell(waiting: readonly Pod[]): void {
    for (const pod of waiting.filter(({ uid }) => !this.#told.has(uid))) {
      const message = `The pod consumes ProvisioningRequest ${pod.traits.consumes}, so nodes are added only for that.`;
      this.#deps.reporter.note(refTo(pods, pod), "WaitingForNode", message);
    }
    this.#told = new Set(waiting.map(({ uid }) => uid));
  }

  /** Those that failed last time go last, so that they hold up no other. */
  async #writeAll(due: readonly BufferConclusion[]): Promise<void> {
    const failureOf = ({ object }: BufferConclusion): Problem | undefined => this.#failures.get(object.metadata.uid);
    const inTurn = [...due.filter((one) => !failureOf(one)), ...due.filter(failureOf)];
    const failures = await mapLimited(inTurn.slice(0, mostWrites), (one) => this.#write(one));
    const postponed = inTurn.slice(mostWrites).map(failureOf);
    if (postponed.includes(undefined)) this.#deps.wake();
    this.#failures = new Map(
      [...failures, ...postponed].flatMap((one) => (one ? [[one.subject.uid, one] as const] : [])),
    );
  }

  async #write({ object, status, podTemplate, isObsolete }: BufferConclusion): Promise<Problem | undefined> {
    const { kube, log, signal } = this.#deps;
    const subject = refOfObject(object);
    const { uid, resourceVersion } = object.metadata;
    const resource = capacityKinds.find(
      ({ apiVersion, kind }) => apiVersion === subject.apiVersion && kind === subject.kind,
    );
    if (!resource || signal.aborted) return undefined;
    try {
      const isNew = podTemplate?.metadata.resourceVersion === undefined;
      const written =
        podTemplate &&
        (await (isNew ? kube.create(podTemplates, podTemplate) : kube.replace(podTemplates, podTemplate)));
      const fields = written ? { ...status, podTemplateGeneration: written.metadata.generation } : status;
      if (fields)
        await kube.patch(
          resource,
          subject,
          { metadata: { resourceVersion }, status: fields },
          { subresource: "status" },
        );
      if (isObsolete && (await kube.delete(resource, subject, { uid })))
        log.info({ subject: describeRef(subject) }, "deleted a ProvisioningRequest that ended 7 days ago");
      return undefined;
    } catch (error) {
      // The cache is behind, and the next plan sees the object as it is.
      if (isConflict(error) || isNotFound(error) || signal.aborted) return undefined;
      const { evidence, remedy } = explainError(error);
      return { code: "StatusNotWritten", subject, evidence: `It cannot be brought up to date: ${evidence}`, remedy };
    }
  }
}
