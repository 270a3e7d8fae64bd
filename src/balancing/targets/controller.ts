import { isDeepStrictEqual } from "node:util";
import pLimit from "p-limit";
import { type Binding, describeGroup, isFinalized } from "../../api/binding.ts";
import { keyOf } from "../../api/ref.ts";
import { type Priority, type Requeue, type WorkContext, WorkQueue } from "../../kube/queue.ts";
import type { LeaderContext } from "../../runtime/controller.ts";
import { addressesAnnotation } from "../model/objects.ts";
import { Baselines } from "./baselines.ts";
import { BindingWriter } from "./binding-writer.ts";
import { groupKeyOf } from "./caches.ts";
import type { Slice, TargetNode, TargetPod } from "./decide/cluster.ts";
import { backendChange } from "./decide/symptoms.ts";
import type { TargetsDeps } from "./deps.ts";
import { unboundGateOf } from "./gate-states.ts";
import { GateWriter } from "./gate-writer.ts";
import type { LeaderDeps } from "./groups/deps.ts";
import { TargetGroupReconciler } from "./groups/reconciler.ts";
import { VpcRanges } from "./groups/vpc-ranges.ts";
import { Handover } from "./handover.ts";
import { HealthMonitor } from "./health/monitor.ts";
import { NodeRuleReconciler } from "./node-rules/index.ts";
import { resync } from "./resync.ts";

const retryWhileAwaitedMs = 5000;

/** What a binding's owner controls. Our own writes to the rest need no further reconcile. */
const intentOf = (binding: Binding | undefined): unknown =>
  binding && [binding.generation, binding.isDeleting, binding.annotations];

/** While leader, queues a reconcile of the target groups that each change in the caches concerns. */
export class BindingController {
  readonly #deps: LeaderDeps;
  readonly #groups = new Map<string, TargetGroupReconciler>();
  readonly #queue: WorkQueue;
  /** Keyed by the `namespace/name` of a binding that does not exist. */
  readonly #unboundGates: WorkQueue;

  constructor(deps: TargetsDeps, leader: LeaderContext) {
    const { clock, log, metrics, settings } = deps;
    const baselines = new Baselines(deps, leader);
    const ranges = new VpcRanges(deps);
    this.#deps = {
      ...deps,
      leader,
      baselines,
      handover: new Handover(deps, leader),
      bindings: new BindingWriter(deps, leader),
      gates: new GateWriter(deps, leader),
      rules: new NodeRuleReconciler(deps, leader, baselines, (binding) => this.#onRulesOutcome(binding)),
      monitor: new HealthMonitor(deps, leader, ranges, (binding) => this.#wake([binding], "normal")),
      ranges,
      routine: pLimit(2),
      polling: new Set(),
    };
    this.#queue = new WorkQueue({
      name: "targetGroupBinding",
      workers: settings.flag("targetgroupbinding-max-concurrent-reconciles"),
      backoff: { baseMs: 250, maxMs: settings.flag("targetgroupbinding-max-exponential-backoff-delay") },
      handle: (key, context) => this.#reconcile(key, context),
      onError: (key) => {
        if (this.#groups.get(key)?.isAwaited) this.#queue.addAfter(key, retryWhileAwaitedMs);
      },
      clock,
      log,
      metrics,
    });
    const handle = async (key: string): Promise<Requeue | undefined> => this.#evaluateUnbound(key);
    this.#unboundGates = new WorkQueue({ name: "unbound-gates", workers: 1, clock, log, metrics, handle });
  }

  async run(): Promise<void> {
    const { caches, leader, gates, rules, monitor, ranges, vpcId, baselines, handover } = this.#deps;
    await Promise.all([baselines.load(), handover.receive()]);
    const subscriptions = this.#subscribe();
    for (const binding of caches.bindings.values()) {
      const isSettled = binding.observedGeneration === binding.generation && binding.ready?.status !== "False";
      if (isSettled && !binding.isDeleting) this.#queue.add(groupKeyOf(binding), "background");
      else this.#wake([binding], "normal");
    }
    for (const pod of caches.podCache.values()) this.#wakeGates(pod, "normal");
    // So that the first registration does not wait for it. A failure is met again, and reported, there.
    if (caches.bindingsByTargetType.get("ip").length > 0) ranges.cidrsOf(vpcId, 0).catch(() => {});
    const hooks = {
      isAwake: (key: string): boolean => this.#groups.get(key)?.isAwake ?? false,
      audit: (key: string): Promise<void> => this.#audit(key),
      wake: (key: string): void => this.#wake(caches.bindingsByGroup.get(key), "background"),
    };
    try {
      const queues = [this.#queue, this.#unboundGates].map((queue) => queue.run(leader.signal));
      await Promise.all([...queues, gates.run(), rules.run(), monitor.run(), resync(this.#deps, hooks)]);
    } finally {
      for (const unsubscribe of subscriptions) unsubscribe();
    }
    await handover.leave(this.#groupsInOrder());
  }

  #groupsInOrder(): [key: string, digest: string][] {
    const { handover } = this.#deps;
    return [...this.#groups]
      .map(([key, group]) => ({
        key,
        readAt: group.readAt,
        place: handover.placeOf(key),
        digest: group.digestAtRest(),
      }))
      .sort((a, b) => (a.readAt === b.readAt ? a.place - b.place : a.readAt - b.readAt))
      .flatMap(({ key, digest }): [string, string][] => (digest === undefined ? [] : [[key, digest]]));
  }

  #subscribe(): (() => void)[] {
    const { caches, rules, health, monitor } = this.#deps;
    health.recheck = (arn): void => {
      for (const binding of caches.bindingsByGroup.get(arn)) monitor.recheck(binding);
      this.#wake(caches.bindingsByGroup.get(arn), "background");
    };
    const wakeService = (key: string): void => this.#wake(caches.bindingsByService.get(key), "urgent");
    // What was undecidable while a cache was behind can be decided now.
    const onRecovery = (state: string): void => {
      if (state !== "live") return;
      for (const key of this.#groups.keys()) this.#queue.add(key, "background");
      rules.review();
    };
    return [
      caches.bindings.onChange((now, before) => this.#onBinding(now, before)),
      caches.services.onChange((now, before, key) => {
        const [after, until] = [now, before].map((one) => [one?.spec, one?.annotations[addressesAnnotation]]);
        if (!isDeepStrictEqual(after, until)) wakeService(key);
      }),
      caches.slices.onChange((now, before) => this.#onSlice(now, before)),
      caches.podCache.onChange((now, before, key) => {
        this.#wakeSlices(caches.slicesByPod.get(key));
        const isSameWait =
          isDeepStrictEqual(now?.gates, before?.gates) &&
          isDeepStrictEqual(now?.waiting?.labels, before?.waiting?.labels);
        if (now && !isSameWait) this.#wakeGates(now, "normal");
      }),
      caches.nodeCache.onChange((now, before, name) => this.#onNode(name, now, before)),
      caches.foreignBindings?.onChange((now, before) => now?.generation === before?.generation || rules.review()),
      ...[caches.bindings, caches.services, caches.podCache, caches.foreignBindings].map((one) =>
        one?.onState(onRecovery),
      ),
    ].filter((unsubscribe) => unsubscribe !== undefined);
  }

  #groupOf(key: string): TargetGroupReconciler {
    const group = this.#groups.get(key) ?? new TargetGroupReconciler(key, this.#deps);
    this.#groups.set(key, group);
    return group;
  }

  #wake(bindings: readonly Binding[], priority: Priority): void {
    for (const key of bindings.map(groupKeyOf)) {
      this.#groupOf(key).isAwake = true;
      this.#queue.add(key, priority);
    }
  }

  /** Instance targets do not follow endpoints, but whether they can serve does. */
  #onSlice(now: Slice | undefined, before: Slice | undefined): void {
    this.#wakeSlices([now, before]);
    const { caches, monitor } = this.#deps;
    const bindings = caches.bindingsByService.get((now ?? before)?.service ?? "");
    const ofInstances = bindings.filter(({ spec }) => spec.targetType === "instance");
    const change = ofInstances.length > 0 ? backendChange(now, before, caches) : undefined;
    if (change === "program") for (const binding of ofInstances) monitor.recheck(binding);
    if (change) this.#wake(ofInstances, "background");
  }

  #wakeSlices(slices: readonly (Slice | undefined)[]): void {
    const bindings = slices.flatMap((slice) => (slice ? this.#deps.caches.bindingsByService.get(slice.service) : []));
    this.#wake(
      bindings.filter(({ spec }) => spec.targetType === "ip"),
      "urgent",
    );
  }

  #wakeGates({ namespace, waiting }: TargetPod, priority: Priority): void {
    for (const gate of waiting?.gates ?? []) {
      const key = keyOf({ namespace, name: gate.binding });
      const binding = this.#deps.caches.bindings.get(key);
      if (binding && !isFinalized(binding)) this.#wake([binding], priority);
      else this.#unboundGates.add(key);
    }
  }

  #onNode(name: string, now: TargetNode | undefined, before: TargetNode | undefined): void {
    const { caches } = this.#deps;
    // One node concerns every instance group at once, and must not put them all ahead of a terminating pod.
    this.#wake(caches.bindingsByTargetType.get("instance"), "normal");
    if (now?.ready !== before?.ready) this.#wakeSlices(caches.unreadySlicesByNode.get(name));
    const deregistered = [now, before].flatMap((node) => [...(node?.deregisteredPods?.keys() ?? [])]);
    this.#wakeSlices(deregistered.flatMap((pod) => caches.slicesByPod.get(pod)));
  }

  #onBinding(now: Binding | undefined, before: Binding | undefined): void {
    const { rules, bindings, gates, monitor, leader } = this.#deps;
    if (isDeepStrictEqual(intentOf(now), intentOf(before)) && now?.finalizers.length === before?.finalizers.length)
      return;
    if (before && (!now || isFinalized(now))) this.#unboundGates.add(keyOf(before));
    if (before && !now) {
      rules.forget(before);
      bindings.forget(before);
      gates.forget(before);
      monitor.remove(before);
    }
    // Upstream's CRD leaves this to a webhook.
    if (now && before?.spec.targetGroupARN && before.spec.targetGroupARN !== now.spec.targetGroupARN) {
      const message = `The binding no longer names ${describeGroup(before)}, whose targets stay as they are. Deregister them, or bind that group again.`;
      leader.reporter.warn(now, "TargetGroupChanged", message);
    }
    this.#wake(
      [before, now].filter((binding) => binding !== undefined),
      "normal",
    );
  }

  #onRulesOutcome(binding: Binding): void {
    const key = groupKeyOf(binding);
    const group = this.#groups.get(key);
    if (group?.isAwake) this.#queue.add(key, group.rulesDeadline === undefined ? "normal" : "urgent");
    else if (this.#deps.handover.digestOf(key)) this.#queue.add(key, "background");
  }

  async #audit(key: string): Promise<void> {
    if (this.#deps.caches.bindingsByGroup.get(key).length === 0) return;
    const group = this.#groupOf(key);
    await group.audit();
    group.isAwake = true;
    this.#queue.add(key, "background");
  }

  async #reconcile(key: string, { priority }: WorkContext): Promise<Requeue | undefined> {
    if (this.#deps.caches.bindingsByGroup.get(key).length > 0) return this.#groupOf(key).reconcile(priority);
    this.#groups.delete(key);
    this.#deps.polling.delete(key);
    await this.#deps.baselines.forget(key);
    return undefined;
  }

  /** Nothing announces that a binding is no longer desired, so this looks again for as long as a pod waits. */
  #evaluateUnbound(key: string): Requeue | undefined {
    const { caches, gates, expectedBindings } = this.#deps;
    const pods = caches.podsByWaitingGate.get(key);
    const binding = caches.binding(key);
    const [namespace = "", name = ""] = key.split("/");
    if (pods.length === 0 || (typeof binding === "object" && !isFinalized(binding))) return undefined;
    const isAwaited = binding === "unread" || expectedBindings(namespace).some((expected) => expected.name === name);
    for (const pod of pods) gates.set(pod, name, unboundGateOf(this.#deps, pod, name, isAwaited));
    return { againInMs: 1000 };
  }
}
