import { Executor } from "../changes/executor.ts";
import { Journal } from "../changes/journal.ts";
import { Reporter } from "../changes/reporter.ts";
import { aborted, childAbortController, endsWithin, monotonicClock, seconds, sleep } from "../common/clock.ts";
import { messageOf } from "../common/errors.ts";
import { sharedGauge } from "../common/metrics.ts";
import { EventRecorder, eventsToLog } from "../kube/events.ts";
import { type HeldLease, LeaderElector, leaseDefaults } from "../kube/lease.ts";
import type { Controller, ControllerContext } from "./controller.ts";

// With the release, these fit into a pod's default 30 seconds of grace.
const windDownMs = seconds(15);
const flushMs = seconds(5);

/** Leads whenever it may, until shutdown. It rejects only when the half's own `lead` does. */
export async function runWithLeaderElection(half: Controller, context: ControllerContext): Promise<void> {
  const { signal, log } = context;
  const dryRun = context.options("dry-run");
  if (dryRun || !half.lease.enabled) {
    // A dry run is meant to stand beside the controller that a half would object to.
    if (!dryRun) await waitUntilUnblocked(half, context);
    if (!signal.aborted) await runAsLeader(half, context, withoutLease());
    return;
  }
  const kube = context.kube.dedicated();
  const election = new LeaderElector({ ...half.lease, kube, log, objection: async () => half.objection?.() });
  const help = "1 while this replica holds the Lease.";
  const leading = sharedGauge(context.metrics, "leader_election_master_status", help, ["name"]).labels(half.lease.name);
  try {
    for (;;) {
      leading.set(0);
      const tenure = await election.campaign(signal);
      if (!tenure) return;
      leading.set(1);
      await runAsLeader(half, context, tenure);
    }
  } finally {
    kube.close();
  }
}

async function waitUntilUnblocked(half: Controller, { log, signal }: ControllerContext): Promise<void> {
  for (let said: string | undefined; !signal.aborted; ) {
    const objection = await half.objection?.().catch(messageOf);
    if (objection === undefined) return;
    if (objection !== said) log.warn(objection);
    said = objection;
    await sleep(monotonicClock, half.lease.retryMs ?? leaseDefaults.retryMs, signal);
  }
}

function withoutLease(): HeldLease {
  const ending = childAbortController(new AbortController().signal);
  const abandon = (): void => ending.abort();
  return { signal: ending.signal, mayWrite: () => !ending.signal.aborted, abandon, release: async () => abandon() };
}

/** At shutdown the Lease is kept until the work in hand has ended and has been recorded. */
async function runAsLeader(half: Controller, context: ControllerContext, tenure: HeldLease): Promise<void> {
  const { aws, clock, log, metrics, namespace } = context;
  const dryRun = context.options("dry-run");
  const term = childAbortController(context.signal);
  const { signal } = term;
  const { predecessorAt, followsAnother } = tenure;
  void aborted(tenure.signal).then(() => term.abort());
  const mayWrite = (): boolean => !dryRun && tenure.mayWrite();
  const kube = context.kube.guarded(mayWrite);
  const journal = new Journal({ kube, namespace, owner: half.lease.name }, { clock, log });
  const recorder = new EventRecorder({ kube, component: half.eventSource, clock, log, metrics, signal });
  const reporter = new Reporter({ events: dryRun ? eventsToLog(log) : recorder, clock, log, metrics, signal });
  const executor = new Executor({ aws, log, metrics, mayWrite, journal });

  const work = (async (): Promise<void> => {
    if (!signal.aborted) await half.lead({ signal, dryRun, predecessorAt, followsAnother, kube, executor, reporter });
    await aborted(signal);
  })();
  try {
    await Promise.race([work, aborted(signal)]);
  } catch (error) {
    // The fence closes before the signal aborts, and whatever then fails is no fault of the half's.
    if (tenure.mayWrite() && !signal.aborted) throw error;
    log.debug({ err: error }, "the term ended in mid-work");
  } finally {
    term.abort();
    const ended = await endsWithin(monotonicClock, windDownMs, work);
    await endsWithin(monotonicClock, flushMs, Promise.all([journal.close(), recorder.flush()]));
    if (ended) {
      await tenure.release();
    } else {
      log.warn("work was still under way when the term ended; it can write nothing more");
      tenure.abandon();
    }
  }
}
