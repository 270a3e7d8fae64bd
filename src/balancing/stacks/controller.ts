// The leader's work on stacks: what queues them, and the periodic resync that finds drift.

import { setImmediate } from "node:timers/promises";
import { type Binding, serviceKeyOf } from "../../api/binding.ts";
import { describeRef, keyOf } from "../../api/ref.ts";
import { explainError } from "../../changes/failure.ts";
import type { Problem } from "../../changes/problem.ts";
import { backoffDelay } from "../../common/backoff.ts";
import { minutes, seconds, sleep } from "../../common/clock.ts";
import { sameValue } from "../../common/digest.ts";
import { messageOf } from "../../common/errors.ts";
import { type Priority, WorkQueue } from "../../kube/queue.ts";
import type { LeaderContext } from "../../runtime/controller.ts";
import type { Step } from "../diff/step.ts";
import { driftIntervalMs } from "../model/flags.ts";
import type { HealthSignals } from "../model/health-signals.ts";
import {
  finalizerOf,
  parseStackKey,
  type SourceName,
  sourceNames,
  stackKey,
  stackOfLabels,
} from "../model/stack-id.ts";
import type { ApplyDeps } from "./applier.ts";
import { deleteUnusedBackendGroup } from "./apply.ts";
import { reportDanglingReferences } from "./dangling-references.ts";
import { bindingOutage, bindingProblem, ownBindingOutage, passedOn } from "./decide/binding-problems.ts";
import { inputsOf } from "./decide/cause.ts";
import { type BalancingDeps, leaseRef } from "./deps.ts";
import { runUpkeep } from "./gateway-upkeep.ts";
import { HealthAnnotator, type HealthCaches } from "./health.ts";
import { StackMetrics } from "./metrics.ts";
import { ProgressReporter } from "./progress.ts";
import { StackReader } from "./reader.ts";
import { Reconciler } from "./reconciler.ts";
import { withLostBinding } from "./state.ts";
import { StatusWriter } from "./status.ts";
import { StepExecutor } from "./step-executor.ts";
import { reportUnclaimed } from "./unclaimed-reporter.ts";

interface Work extends ApplyDeps {
  add(key: string, priority?: Priority): void;
}

/** AWS lets few load balancers be made each minute, and no edit of an existing one should wait for that. */
function priorityOfChange({ deps }: StackReader, key: string): Priority {
  const stack = parseStackKey(key);
  const candidates = deps.objects.candidates(stack);
  const isNew = candidates.length > 0 && !candidates.some(({ finalizers }) => finalizers.includes(finalizerOf(stack)));
  return isNew ? "bulk" : "normal";
}

/** What changed while no one led goes ahead of the stacks that only need looking at. */
function priorityAtStart(reader: StackReader, key: string): Priority {
  const { deps, records } = reader;
  const stack = parseStackKey(key);
  const remembered = records.get(key)?.inputs;
  const hasChanged = deps.objects.candidates(stack).some((object) => {
    const name = describeRef(object);
    const isEdited = remembered !== undefined && !sameValue(remembered[name], inputsOf([object])[name]);
    return isEdited || object.isDeleting || !object.finalizers.includes(finalizerOf(stack));
  });
  return hasChanged ? priorityOfChange(reader, key) : "background";
}

function onBindingChange(work: Work, now: Binding | undefined, before: Binding | undefined): void {
  const lostGroup = now?.ready?.reason === "TargetGroupNotFound" && before?.ready?.reason !== "TargetGroupNotFound";
  // A Service that still serves in place of a mistyped one is named by its binding alone.
  const lostService = (binding: Binding): boolean => binding.ready?.reason === "BackendNotFound";
  const essentials = (binding: Binding | undefined): unknown =>
    binding && [
      binding.spec,
      binding.labels,
      binding.isDeleting,
      bindingProblem(binding),
      bindingOutage(binding),
      lostService(binding),
    ];
  if (!lostGroup && sameValue(essentials(now), essentials(before))) return;
  for (const binding of [now, before]) {
    const stack = binding && stackOfLabels(binding.labels);
    if (!stack) continue;
    const [{ states }, key] = [work.reader, stackKey(stack)];
    if (lostGroup) states.update(key, { isReadDue: true });
    if (!now) states.update(key, withLostBinding(states.get(key), binding));
    work.add(key);
  }
}

/** No stack speaks for a user's own binding, so its outage is shown on the Service that it names. */
function showOutageOnService(
  { objects }: BalancingDeps,
  status: StatusWriter,
  key: string,
  binding: Binding | undefined,
): void {
  const outage = binding && !stackOfLabels(binding.labels) && ownBindingOutage(binding);
  const service = binding && objects.caches.services.get(serviceKeyOf(binding));
  status.report(`binding ${key}`, outage && service ? [passedOn(service, outage)] : []);
}

/** The target groups whose health a step may change. */
function groupsAffectedBy({ write }: Step, bindings: readonly Binding[]): string[] {
  if (write.operation === "ModifyTargetGroup") return [write.input.arn];
  const affectsAll = write.operation === "SetSubnets" || write.operation === "SetSecurityGroups";
  return affectsAll ? bindings.flatMap(({ spec }) => spec.targetGroupARN ?? []) : [];
}

async function resync(work: Work, spreadMs: number): Promise<void> {
  const [{ reader, add }, { signal }] = [work, work.leader];
  const { clock, aws } = reader.deps.context;
  await reader.inventory.refresh(aws.backgroundReads);
  reader.certificates.doubt();
  reader.facts.clear();
  reader.backendGroup.forget();
  const keys = await reader.stackKeys(aws.backgroundReads);
  for (const key of keys) {
    if (signal.aborted) return;
    reader.states.update(key, { isReadDue: true });
    add(key, "background");
    await sleep(clock, spreadMs / keys.length, signal);
  }
  await deleteUnusedBackendGroup(work);
}

async function start(work: Work): Promise<void> {
  const [{ reader, add }, { signal }] = [work, work.leader];
  const { context, objects } = reader.deps;
  const listing = reader.inventory.ready(context.aws.reads).catch(() => {});
  await reader.records.ready().catch(() => {});
  const priorities = new Map<string, Priority>();
  for (const key of objects.stackKeys()) {
    priorities.set(key, priorityAtStart(reader, key));
    // Each digests all the objects of a stack, and together they would hold up admission and targets.
    await setImmediate();
  }
  // Queued even when those reads fail, so that each object gets an Event on why it is not served.
  for (const [key, priority] of priorities) add(key, priority);
  await listing;
  for (let failures = 1; !signal.aborted; failures++) {
    try {
      const desired = new Set(objects.stackKeys());
      for (const key of await reader.stackKeys(context.aws.reads)) if (!desired.has(key)) add(key, "background");
      return await deleteUnusedBackendGroup(work);
    } catch (error) {
      context.log.warn({ error: messageOf(error) }, "cannot list the load balancers, and will try again");
      await sleep(context.clock, backoffDelay({ baseMs: seconds(1), maxMs: minutes(5) }, failures), signal);
    }
  }
}

function driftCheckFailed(deps: BalancingDeps, error: unknown): Problem {
  const { evidence, remedy } = explainError(error);
  const lead = "The load balancers are not being checked for drift";
  return { code: "DriftCheckFailed", subject: leaseRef(deps), evidence: `${lead}: ${evidence}`, remedy };
}

async function resyncPeriodically(work: Work): Promise<void> {
  const { context, settings } = work.reader.deps;
  const { clock, log } = context;
  await start(work);
  const intervalMs = driftIntervalMs(settings);
  if (intervalMs === 0) return;
  let hasFailed = false;
  // Each round is spread over half the interval, so that no stack goes unread for longer than the whole.
  for (let dueAt = clock.now() + intervalMs / 2; ; dueAt = Math.max(dueAt + intervalMs, clock.now())) {
    await sleep(clock, dueAt - clock.now(), work.leader.signal);
    if (work.leader.signal.aborted) return;
    const failure = await resync(work, intervalMs / 2).catch((error: unknown) => error);
    if (work.leader.signal.aborted) return;
    if (failure) log.warn({ error: messageOf(failure) }, "the drift check failed, and will be tried again");
    // While nothing is edited, this is the only sign of credentials that no longer work.
    const problems = failure && hasFailed ? [driftCheckFailed(work.reader.deps, failure)] : [];
    work.leader.reporter.report("drift check", problems);
    hasFailed = Boolean(failure);
  }
}

async function runStackController(
  deps: BalancingDeps,
  leader: LeaderContext,
  stackMetrics: StackMetrics,
  { health, signals }: { readonly health: readonly HealthCaches[]; readonly signals: HealthSignals },
): Promise<void> {
  const { context, settings, objects, bindings } = deps;
  const { clock, log, metrics } = context;
  const add: Work["add"] = (key, priority) => queues.get(parseStackKey(key).source)?.add(key, priority);
  const reader = new StackReader(deps, leader.kube, (key) => add(key));
  const progress = new ProgressReporter(reader, leader, signals, (key) => {
    reader.states.update(key, { isReadDue: true });
    add(key);
  });
  const stepExecutor = new StepExecutor(reader, leader, (key, step, id) => {
    progress.afterWrite(key, step, id);
    for (const arn of groupsAffectedBy(step, deps.bindingsByStack.get(key))) signals.recheck(arn);
  });
  const work: Work = { reader, leader, stepExecutor, add };
  const annotators = health.map((caches) => new HealthAnnotator(deps, caches, leader).inherit(deps));
  const status = new StatusWriter(reader, leader, annotators);
  const reconciler = new Reconciler(work, status, stackMetrics);
  const queueFor = (source: SourceName): WorkQueue =>
    new WorkQueue({
      name: source,
      workers: settings.flag(`${source}-max-concurrent-reconciles`),
      clock,
      log,
      metrics,
      backoff: { baseMs: 500, maxMs: minutes(2) },
      async handle(key, { priority }): Promise<void> {
        const { againInMs, error, origins = [] } = await reconciler.reconcile(key, priority);
        progress.afterReconcile(key);
        for (const origin of origins) add(origin);
        if (againInMs !== undefined) queues.get(source)?.addAfter(key, againInMs, priority);
        if (error !== undefined) throw error;
      },
      // The reconciler has reported it on the objects.
      onError: () => {},
    });
  const queues = new Map(sourceNames.map((name) => [name, queueFor(name)]));
  const subscriptions = [
    objects.onChange((key) => add(key, priorityOfChange(reader, key))),
    bindings.onChange((now, before) => onBindingChange(work, now, before)),
    bindings.onChange((now, _before, key) => showOutageOnService(deps, status, key, now)),
  ];
  for (const binding of bindings.values()) showOutageOnService(deps, status, keyOf(binding), binding);
  const watchUnclaimed = (kind: string, cache: HealthCaches["objects"]): Promise<void> => {
    const shown = health.find((one) => one.objects === cache)?.shown;
    return reportUnclaimed(deps, { kind, cache, shown }, status, leader.signal);
  };
  try {
    await Promise.all([
      ...[...queues.values()].map((queue) => queue.run(leader.signal)),
      ...annotators.map((one) => one.run()),
      ...[...objects.caches.bySource].map(([source, cache]) => watchUnclaimed(source.resource.kind, cache)),
      reportDanglingReferences(deps, leader.reporter, leader.signal),
      progress.run(),
      runUpkeep(deps, leader),
      resyncPeriodically(work),
    ]);
  } finally {
    for (const unsubscribe of subscriptions) unsubscribe();
    reader.close();
  }
}

/** Declares its metrics. The result runs the controller while this replica leads. */
export function openStacks(
  deps: BalancingDeps,
  health: readonly HealthCaches[],
  signals: HealthSignals,
): (leader: LeaderContext) => Promise<void> {
  const metrics = new StackMetrics(deps.context.metrics, deps.bindings);
  return (leader) => runStackController(deps, leader, metrics, { health, signals });
}
