// One term's work on stacks: what queues them, and the sweep that looks for drift.

import { setImmediate } from "node:timers/promises";
import type { Binding } from "../../api/binding.ts";
import { describeRef } from "../../api/ref.ts";
import { backoffDelay } from "../../common/backoff.ts";
import { minutes, seconds, sleep } from "../../common/clock.ts";
import { sameValue } from "../../common/digest.ts";
import { messageOf } from "../../common/errors.ts";
import { type Priority, WorkQueue } from "../../kube/queue.ts";
import type { LeaderContext } from "../../runtime/controller.ts";
import { finalizerOf, parseStackKey, type StackId, stackKey, stackOfLabels } from "../model/stack-id.ts";
import { inputsOf } from "./decide/cause.ts";
import type { StackMetrics } from "./metrics.ts";
import { Observer, type Surroundings } from "./observer.ts";
import { complaintOf } from "./problems-beside.ts";
import { Reconciler } from "./reconciler.ts";

interface Work {
  readonly observer: Observer;
  readonly reconciler: Reconciler;
  readonly signal: AbortSignal;
  add(key: string, priority?: Priority): void;
}

/** AWS lets few load balancers be made each minute, and no edit of an existing one should wait for that. */
function priorityOfNews({ around }: Observer, key: string): Priority {
  const stack = parseStackKey(key);
  const candidates = around.objects.candidates(stack);
  const isNew = candidates.length > 0 && !candidates.some(({ finalizers }) => finalizers.includes(finalizerOf(stack)));
  return isNew ? "bulk" : "normal";
}

/** What changed while no one led goes ahead of the stacks that only need looking at. */
function priorityAtStart(observer: Observer, key: string): Priority {
  const { around, memories } = observer;
  const stack = parseStackKey(key);
  const remembered = memories.get(key)?.inputs;
  const hasNews = around.objects.candidates(stack).some((object) => {
    const name = describeRef(object);
    const isEdited = remembered !== undefined && !sameValue(remembered[name], inputsOf([object])[name]);
    return isEdited || object.isDeleting || !object.finalizers.includes(finalizerOf(stack));
  });
  return hasNews ? priorityOfNews(observer, key) : "background";
}

function onBindingChange(work: Work, now: Binding | undefined, before: Binding | undefined): void {
  const lostGroup = now?.ready?.reason === "TargetGroupNotFound" && before?.ready?.reason !== "TargetGroupNotFound";
  // A Service that still serves in place of a mistyped one is named by its binding alone.
  const lostService = (binding: Binding): boolean => binding.ready?.reason === "BackendNotFound";
  const essentials = (binding: Binding | undefined): unknown =>
    binding && [binding.spec, binding.labels, binding.isDeleting, complaintOf(binding), lostService(binding)];
  if (!lostGroup && sameValue(essentials(now), essentials(before))) return;
  for (const binding of [now, before]) {
    const stack = binding && stackOfLabels(binding.labels);
    if (!stack) continue;
    if (lostGroup) work.reconciler.markReadDue(stackKey(stack));
    if (!now) work.reconciler.lostBindings.note(stack, binding);
    work.add(stackKey(stack));
  }
}

async function sweep({ observer, reconciler, signal, add }: Work, spreadMs: number): Promise<void> {
  const { clock, aws } = observer.around.context;
  await observer.inventory.refresh(aws.backgroundReads);
  observer.facts.clear();
  observer.backendGroup.forget();
  const keys = await observer.stackKeys(aws.backgroundReads);
  for (const key of keys) {
    if (signal.aborted) return;
    reconciler.markReadDue(key);
    add(key, "background");
    await sleep(clock, spreadMs / keys.length, signal);
  }
  await reconciler.tidyBackendGroup();
}

async function start(work: Work): Promise<void> {
  const { observer, reconciler, signal, add } = work;
  const { context, objects } = observer.around;
  const listing = observer.inventory.ready(context.aws.reads).catch(() => {});
  await observer.memories.ready().catch(() => {});
  const priorities = new Map<string, Priority>();
  for (const key of objects.stackKeys()) {
    priorities.set(key, priorityAtStart(observer, key));
    // Each digests all the objects of a stack, and together they would hold up admission and targets.
    await setImmediate();
  }
  // Queued even when those reads fail, so that each object is told why it is not served.
  for (const [key, priority] of priorities) add(key, priority);
  await listing;
  for (let failures = 1; !signal.aborted; failures++) {
    try {
      const wanted = new Set(objects.stackKeys());
      for (const key of await observer.stackKeys(context.aws.reads)) if (!wanted.has(key)) add(key, "background");
      return await reconciler.tidyBackendGroup();
    } catch (error) {
      context.log.warn({ error: messageOf(error) }, "cannot list the load balancers, and will try again");
      await sleep(context.clock, backoffDelay({ baseMs: seconds(1), maxMs: minutes(5) }, failures), signal);
    }
  }
}

async function keepWatch(work: Work): Promise<void> {
  const { context, settings } = work.observer.around;
  const { clock, log } = context;
  await start(work);
  const intervalMs = Math.min(
    settings.flag("drift-interval"),
    settings.flag("sync-period") || Number.POSITIVE_INFINITY,
  );
  if (intervalMs === 0) return;
  // Each round is spread over half the interval, so that no stack goes unread for longer than the whole.
  for (let dueAt = clock.now() + intervalMs / 2; ; dueAt = Math.max(dueAt + intervalMs, clock.now())) {
    await sleep(clock, dueAt - clock.now(), work.signal);
    if (work.signal.aborted) return;
    await sweep(work, intervalMs / 2).catch((error: unknown) => {
      if (!work.signal.aborted)
        log.warn({ error: messageOf(error) }, "the drift sweep failed, and will be tried again");
    });
  }
}

export async function leadStacks(around: Surroundings, term: LeaderContext, stackMetrics: StackMetrics): Promise<void> {
  const { context, settings, objects, bindings } = around;
  const { clock, log, metrics } = context;
  const add: Work["add"] = (key, priority) => queues[parseStackKey(key).source].add(key, priority);
  const observer = new Observer(around, term.kube, (key) => add(key));
  const reconciler = new Reconciler(observer, term, stackMetrics);
  const queueFor = (source: StackId["source"]): WorkQueue =>
    new WorkQueue({
      name: source,
      workers: settings.flag(`${source}-max-concurrent-reconciles`),
      clock,
      log,
      metrics,
      backoff: { baseMs: 500, maxMs: minutes(2) },
      async handle(key, { priority }): Promise<void> {
        const { againInMs, error, origins = [] } = await reconciler.reconcile(key, priority);
        for (const origin of origins) add(origin);
        if (againInMs !== undefined) queues[source].addAfter(key, againInMs, priority);
        if (error !== undefined) throw error;
      },
      // The reconciler has told the objects' owners.
      onError: () => {},
    });
  const queues = { ingress: queueFor("ingress"), service: queueFor("service") };
  const work: Work = { observer, reconciler, signal: term.signal, add };
  const subscriptions = [
    objects.onChange((key) => add(key, priorityOfNews(observer, key))),
    bindings.onChange((now, before) => onBindingChange(work, now, before)),
  ];
  try {
    await Promise.all([queues.ingress.run(term.signal), queues.service.run(term.signal), keepWatch(work)]);
  } finally {
    for (const unsubscribe of subscriptions) unsubscribe();
    observer.close();
  }
}
