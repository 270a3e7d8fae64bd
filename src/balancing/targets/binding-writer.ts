import {
  type Binding,
  bindingFinalizer,
  type RawBinding,
  servingCondition,
  targetGroupBindings,
  trimBinding,
} from "../../api/binding.ts";
import { keyOf } from "../../api/ref.ts";
import { customResourceDefinitions, qualifiedName } from "../../api/resources.ts";
import { labelValue } from "../../api/selector.ts";
import { formatTime } from "../../api/time.ts";
import { type Problem, problemMessage } from "../../changes/problem.ts";
import { filterRecord, isDefined } from "../../common/collections.ts";
import { sameValue } from "../../common/digest.ts";
import { hasStatus, isForbidden, KubeError, unlessNotFound } from "../../kube/errors.ts";
import { addFinalizer, removeFinalizer } from "../../kube/finalizers.ts";
import type { LeaderContext } from "../../runtime/controller.ts";
import { addressesAnnotation } from "../model/objects.ts";
import { refusalAnnotation, refusalMark } from "./decide/ownership.ts";
import type { TargetsDeps } from "./deps.ts";

/** Its owner's `ballast/reason` repeats a binding's message, and must have room for the command at its end. */
const longestCondition = 850;

const checkpointAnnotation = "elbv2.k8s.aws/checkpoint";

interface BindingStatus {
  readonly problems: readonly Problem[];
  /** Why its target group cannot serve. */
  readonly outage?: Problem;
  /** The binding's generation has been acted on in full. */
  readonly isApplied: boolean;
  /** Said when there is no problem. */
  readonly message?: string;
}

/** All writes to a TargetGroupBinding. Each is skipped when it would change nothing, and in a dry run. */
export class BindingWriter {
  readonly #deps: TargetsDeps;
  readonly #leader: LeaderContext;

  constructor(deps: TargetsDeps, leader: LeaderContext) {
    this.#deps = deps;
    this.#leader = leader;
  }

  /** Upstream reads only a complete spec, so defaults are stored for the day that it takes over again. */
  async storeDefaults(binding: Binding): Promise<Binding> {
    const stored = this.#deps.caches.bindings.get(keyOf(binding))?.spec;
    if (!stored || sameValue(stored, binding.spec)) return binding;
    const before = new Map(Object.entries(stored));
    const spec = filterRecord({ ...binding.spec }, (field, value) => typeof value === "string" && !before.get(field));
    const after = await this.#patch(binding, { spec });
    return after ? trimBinding(after) : binding;
  }

  /** False when the binding is gone, or is being deleted without it. */
  async holdFinalizer(binding: Binding): Promise<boolean> {
    if (this.#leader.dryRun || binding.finalizers.includes(bindingFinalizer)) return true;
    return addFinalizer(this.#leader.kube, targetGroupBindings, binding, bindingFinalizer);
  }

  async dropFinalizer(binding: Binding): Promise<void> {
    if (!this.#leader.dryRun) await removeFinalizer(this.#leader.kube, targetGroupBindings, binding, bindingFinalizer);
  }

  /** Upstream skips AWS while its checkpoint matches the endpoints, which says nothing once we have changed targets. */
  async blankCheckpoint(binding: Binding): Promise<void> {
    const { annotations } = this.#deps.caches.bindings.get(keyOf(binding)) ?? binding;
    if (!labelValue(annotations, checkpointAnnotation)) return;
    await this.#patch(binding, { metadata: { annotations: { [checkpointAnnotation]: "" } } });
  }

  /** Stores that another binding has the group, or that this one has it now. */
  async markRefused(binding: Binding, isRefused: boolean): Promise<void> {
    const mark = isRefused ? refusalMark(binding) : undefined;
    if (labelValue(binding.annotations, refusalAnnotation) === mark) return;
    await this.#patch(binding, { metadata: { annotations: { [refusalAnnotation]: mark ?? null } } });
  }

  /** Stores that the binding takes addresses that are not pods. */
  async allowAddresses(binding: Binding): Promise<Binding> {
    await this.#patch(binding, { metadata: { annotations: { [addressesAnnotation]: "true" } } });
    return { ...binding, annotations: { ...binding.annotations, [addressesAnnotation]: "true" } };
  }

  /** Deleting the CRD deletes every binding, which nobody means as a request to empty every target group. */
  async isDefinitionGoing(binding: Binding): Promise<boolean> {
    try {
      const name = qualifiedName(targetGroupBindings);
      const definition = await this.#leader.kube.get(customResourceDefinitions, { name });
      return definition === undefined || definition.metadata.deletionTimestamp !== undefined;
    } catch (error) {
      if (isForbidden(error)) return this.#refusesNewBindings(binding);
      throw error;
    }
  }

  /** Without the right to read the CRD, the server still says that it is terminating when it turns down a dry run. */
  async #refusesNewBindings({ namespace, name, spec }: Binding): Promise<boolean> {
    try {
      await this.#leader.kube.create(targetGroupBindings, { metadata: { namespace, name }, spec }, { dryRun: true });
      return false;
    } catch (error) {
      if (!(error instanceof KubeError) || hasStatus(error, 429)) throw error;
      return error.message.includes("custom resource definition is terminating");
    }
  }

  /** Raises the problems as Warnings, and shows the first in the Ready condition. */
  async publish(binding: Binding, { problems: others, outage, isApplied, message }: BindingStatus): Promise<void> {
    // An outage goes last, since the reason of Ready also says what a binding waits for.
    const problems = outage ? [...others, outage] : others;
    this.#leader.reporter.report(`binding ${binding.uid}`, problems);
    const { generation } = binding;
    const conditionOf = (type: string, before: Binding["ready"], problem: Problem | undefined): object => {
      const status = problem ? "False" : "True";
      return {
        type,
        status,
        reason: problem?.code ?? "Reconciled",
        message: problem ? problemMessage(problem, this.#deps.aws.region, longestCondition) : message,
        observedGeneration: generation,
        lastTransitionTime: before?.status === status ? before.lastTransitionTime : formatTime(this.#deps.clock.now()),
      };
    };
    const conditions = [
      conditionOf("Ready", binding.ready, problems[0]),
      ...(outage ? [conditionOf(servingCondition, binding.outage, outage)] : []),
    ];
    const observedGeneration = isApplied ? generation : binding.observedGeneration;
    const isSame = sameValue(conditions, [binding.ready, binding.outage].filter(isDefined));
    if (isSame && observedGeneration === binding.observedGeneration) return;
    await this.#patch(binding, { status: { observedGeneration, conditions } }, "status");
  }

  forget(binding: Binding): void {
    this.#leader.reporter.report(`binding ${binding.uid}`, []);
  }

  async #patch(
    binding: Binding,
    patch: { metadata?: object; spec?: object; status?: object },
    subresource?: string,
  ): Promise<RawBinding | undefined> {
    if (this.#leader.dryRun) return undefined;
    const body = { ...patch, metadata: { ...patch.metadata, uid: binding.uid } };
    const after = await unlessNotFound(this.#leader.kube.patch(targetGroupBindings, binding, body, { subresource }));
    // The next reconcile would otherwise see the old object, and write again.
    if (after) await this.#deps.caches.bindings.seen(after.metadata.resourceVersion, 500);
    return after;
  }
}
