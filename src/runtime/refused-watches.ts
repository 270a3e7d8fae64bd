import { leases, refTo } from "../api/resources.ts";
import type { Reporter } from "../changes/reporter.ts";
import { monotonicClock, seconds, sleep } from "../common/clock.ts";
import { type Controller, type ControllerContext, mostWaiting } from "./controller.ts";

/** An API server that is starting refuses everything for a moment. */
const checkMs = seconds(10);

/** A leader decides nothing from a cache that has stopped following the cluster, and so would otherwise say nothing. */
export async function reportRefusedWatches(
  controller: Controller,
  { watches }: ControllerContext,
  reporter: Reporter,
  signal: AbortSignal,
): Promise<void> {
  for (let before: readonly string[] = []; !signal.aborted; await sleep(monotonicClock, checkMs, signal)) {
    const remedy = watches
      .refusals()
      .filter((one) => before.includes(one))
      .join(" ");
    before = watches.refusals();
    const evidence = "Ballast leads, but has stopped following the cluster, so changes wait.";
    const subjects = remedy ? [refTo(leases, controller.lease), ...controller.waiting().slice(0, mostWaiting)] : [];
    reporter.report(
      "watches",
      subjects.map((subject) => ({ code: "WatchRefused", subject, evidence, remedy })),
    );
  }
}
