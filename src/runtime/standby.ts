// With no leader, nobody reports anything. So a replica that cannot lead says so itself.

import { keyOf } from "../api/ref.ts";
import { leases, refTo } from "../api/resources.ts";
import type { Problem } from "../changes/problem.ts";
import { Reporter } from "../changes/reporter.ts";
import { childAbortController, endsWithin, monotonicClock, seconds, sleep } from "../common/clock.ts";
import { messageOf } from "../common/errors.ts";
import { isForbidden } from "../kube/errors.ts";
import { EventRecorder } from "../kube/events.ts";
import { leaseDefaults } from "../kube/lease.ts";
import { describeVacancy, latestLease } from "../kube/lease-state.ts";
import { type Controller, type ControllerContext, mostWaiting, type StandbyAnnotator } from "./controller.ts";

const lastWriteMs = seconds(2);

interface Sighting {
  /** Changes with every renewal. */
  readonly form: string;
  readonly durationMs: number;
  readonly evidence: string;
  readonly subject: Problem["subject"];
}

/** Undefined while the API server does not answer, when no Event could be sent either. */
async function sight({ lease: wanted }: Controller, { kube, log }: ControllerContext): Promise<Sighting | undefined> {
  const unheld = {
    form: "",
    durationMs: wanted.durationMs ?? leaseDefaults.durationMs,
    subject: refTo(leases, wanted),
  };
  try {
    const lease = await latestLease(kube, wanted);
    const evidence = describeVacancy(wanted, lease);
    if (!lease) return { ...unheld, evidence };
    const durationMs = Math.max(unheld.durationMs, (lease.spec?.leaseDurationSeconds ?? 0) * 1000);
    return { form: `${lease.spec?.renewTime}`, durationMs, evidence, subject: refTo(leases, lease.metadata) };
  } catch (error) {
    log.debug({ error: messageOf(error) }, "the Lease could not be read");
    const evidence = `Ballast may not read Lease ${keyOf(wanted)}, so it cannot tell whether any controller leads.`;
    return isForbidden(error) ? { ...unheld, evidence } : undefined;
  }
}

async function reportVacancy(
  controller: Controller,
  context: ControllerContext,
  obstacle: () => string | undefined,
): Promise<void> {
  const { signal } = context;
  const events = new EventRecorder({ ...context, component: controller.eventSource });
  const reporter = new Reporter({ ...context, events, region: context.aws.region });
  // Other hosts' clocks do not decide expiry.
  let last: { form: string; since: number } | undefined;
  let annotator: StandbyAnnotator | undefined;
  for (;;) {
    await sleep(monotonicClock, controller.lease.retryMs ?? leaseDefaults.retryMs, signal);
    if (signal.aborted) break;
    const seen = obstacle() === undefined ? undefined : await sight(controller, context);
    if (seen?.form !== last?.form) last = seen && { form: seen.form, since: monotonicClock.now() };
    const why = obstacle();
    const isVacant = seen && last && why !== undefined && monotonicClock.now() - last.since >= seen.durationMs;
    const subjects = isVacant ? [seen.subject, ...controller.waiting().slice(0, mostWaiting)] : [];
    const details = { code: "NoLeader", evidence: seen?.evidence ?? "", remedy: why ?? "" } as const;
    const problems = subjects.map((subject) => ({ ...details, subject }));
    reporter.report("standby", problems);
    if (isVacant) annotator ??= controller.annotateStandby?.(signal);
    annotator?.update(problems);
  }
  await annotator?.ended;
}

/**
 * Reports for as long as `wait` takes. A standby beside a leader has no obstacle, and reads nothing more.
 * @param obstacle why this replica cannot lead, with the remedy
 */
export async function standingBy<T>(
  controller: Controller,
  context: ControllerContext,
  obstacle: () => string | undefined,
  wait: Promise<T>,
): Promise<T> {
  if (context.options("dry-run") || !controller.lease.enabled) return wait;
  const waiting = childAbortController(context.signal);
  const reporting = reportVacancy(controller, { ...context, signal: waiting.signal }, obstacle).catch(
    (error: unknown) => context.log.error({ err: error }, "a standby failed to report"),
  );
  // A leader clears only the annotations that it finds when it starts.
  return wait.finally(() => {
    waiting.abort();
    return endsWithin(monotonicClock, lastWriteMs, reporting);
  });
}
