import { Executor } from "../changes/executor.ts";
import { Journal } from "../changes/journal.ts";
import { Reporter } from "../changes/reporter.ts";
import { aborted, childAbortController, endsWithin, monotonicClock, seconds, sleep } from "../common/clock.ts";
import { messageOf } from "../common/errors.ts";
import { sharedGauge } from "../common/metrics.ts";
import { EventRecorder, eventsToLog } from "../kube/events.ts";
import { type HeldLease, LeaderElector, leaseDefaults } from "../kube/lease.ts";
import type { Controller, ControllerContext } from "./controller.ts";
import { reportRefusedWatches } from "./refused-watches.ts";
import { standingBy } from "./standby.ts";

// With the release, these fit into a pod's default 30 seconds of grace.
const windDownMs = seconds(15);
const flushMs = seconds(5);

/** Leads whenever it may, once its caches are synced and until shutdown. It rejects only when the controller does. */
export async function runWithLeaderElection(controller: Controller, context: ControllerContext): Promise<void> {
  const { signal, log, watches } = context;
  const dryRun = context.options("dry-run");
  const help = "1 while this replica holds the Lease.";
  // It is set from the start, so that a replica whose caches never sync counts as not leading.
  const leading =
    dryRun || !controller.lease.enabled
      ? undefined
      : sharedGauge(context.metrics, "leader_election_master_status", help, ["name"]).labels(controller.lease.name);
  leading?.set(0);
  const unsynced = (): string | undefined => watches.problems().join(" ") || undefined;
  if (!(await standingBy(controller, context, unsynced, watches.synced(signal)))) return;
  await controller.ready?.();
  if (!leading) {
    // A dry run is meant to run beside the controller that would otherwise block it.
    if (!dryRun) await waitUntilUnblocked(controller, context);
    if (!signal.aborted) await runAsLeader(controller, context, withoutLease());
    return;
  }
  const kube = context.kube.dedicated();
  const elector = new LeaderElector({ ...controller.lease, kube, log, blocker: async () => controller.blocker?.() });
  try {
    for (;;) {
      leading.set(0);
      const lease = await standingBy(controller, context, () => elector.obstacle, elector.acquire(signal));
      if (!lease) return;
      leading.set(1);
      await runAsLeader(controller, context, lease);
    }
  } finally {
    kube.close();
  }
}

async function waitUntilUnblocked(controller: Controller, { log, signal }: ControllerContext): Promise<void> {
  for (let said: string | undefined; !signal.aborted; ) {
    const blocker = await controller.blocker?.().catch(messageOf);
    if (blocker === undefined) return;
    if (blocker !== said) log.warn(blocker);
    said = blocker;
    await sleep(monotonicClock, controller.lease.retryMs ?? leaseDefaults.retryMs, signal);
  }
}

function withoutLease(): HeldLease {
  const ending = childAbortController(new AbortController().signal);
  const abandon = (): void => ending.abort();
  return { signal: ending.signal, mayWrite: () => !ending.signal.aborted, abandon, release: async () => abandon() };
}

/** At shutdown the Lease is kept until the work in hand has ended and has been recorded. */
async function runAsLeader(controller: Controller, context: ControllerContext, lease: HeldLease): Promise<void> {
  const { aws, clock, log, metrics, namespace } = context;
  const dryRun = context.options("dry-run");
  const leading = childAbortController(context.signal);
  const { signal } = leading;
  const { predecessorAt, followsAnother } = lease;
  void aborted(lease.signal).then(() => leading.abort());
  const mayWrite = (): boolean => !dryRun && lease.mayWrite();
  const kube = context.kube.guarded(mayWrite);
  const journal = new Journal({ kube, namespace, owner: controller.lease.name }, { clock, log });
  const recorder = new EventRecorder({ kube, component: controller.eventSource, clock, log, metrics, signal });
  const events = dryRun ? eventsToLog(log) : recorder;
  const reporter = new Reporter({ events, region: aws.region, clock, log, metrics, signal });
  const executor = new Executor({ aws, log, metrics, mayWrite, journal });

  const work = (async (): Promise<void> => {
    if (!signal.aborted)
      await controller.lead({ signal, dryRun, predecessorAt, followsAnother, kube, executor, reporter });
    await aborted(signal);
  })();
  void reportRefusedWatches(controller, context, reporter, signal);
  try {
    await Promise.race([work, aborted(signal)]);
  } catch (error) {
    // The fence closes before the signal aborts, and whatever then fails is no fault of the controller's.
    if (lease.mayWrite() && !signal.aborted) throw error;
    log.debug({ err: error }, "leadership ended during a reconcile");
  } finally {
    leading.abort();
    const ended = await endsWithin(monotonicClock, windDownMs, work);
    await endsWithin(monotonicClock, flushMs, Promise.all([journal.close(), recorder.flush()]));
    if (ended) {
      await lease.release();
    } else {
      log.warn("work was still under way when leadership ended; it can write nothing more");
      lease.abandon();
    }
  }
}
