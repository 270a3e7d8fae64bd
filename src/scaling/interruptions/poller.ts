import { instanceIdOf } from "../../api/provider-id.ts";
import { isAwsError } from "../../aws/errors.ts";
import { explainError } from "../../changes/failure.ts";
import { minutes, sleep } from "../../common/clock.ts";
import { edit } from "../drain/node-writes.ts";
import type { Node } from "../fit/index.ts";
import { nodeRef } from "../fit/objects.ts";
import { formatNotice, interruptionAnnotation, noticeOn } from "../groups/decide/interruption-notice.ts";
import type { NodeGroup } from "../groups/index.ts";
import type { InterruptionEvent } from "./decide/messages.ts";
import { canWait, noticeOf } from "./decide/notice.ts";
import { type InterruptionDeps, membershipOf } from "./deps.ts";
import { type InterruptionEvents, readScheduledEvents, readSpotWarnings } from "./ec2-status.ts";
import { countOutcome, recordNotice } from "./record.ts";

/** Maintenance is announced days ahead. */
const intervalsPerMaintenanceRead = 30;
const deniedDelayMs = minutes(10);
const toleratedFailures = 2;

interface Source {
  readonly action: string;
  /** What goes unnoticed without it. */
  readonly what: string;
  readonly everyMs: number;
  readonly isNeeded: () => boolean;
  readonly read: () => Promise<InterruptionEvents>;
}

const isPostponable = ({ annotations }: Node): boolean => {
  const notice = noticeOn(annotations);
  return notice !== undefined && canWait(notice);
};

/** Asks EC2 for warnings where no queue brings them, and for changes to scheduled maintenance in any case. */
export class Poller {
  readonly #deps: InterruptionDeps;
  readonly #hasQueue: boolean;
  readonly #intervalMs: number;
  /** By Node and kind. A notice that someone has taken off is not put back. */
  readonly #recorded = new Map<string, Map<InterruptionEvent["kind"], string>>();

  constructor(deps: InterruptionDeps) {
    this.#deps = deps;
    this.#hasQueue = deps.options("interruption-queue") !== undefined;
    this.#intervalMs = deps.options("interruption-poll-interval");
  }

  async run(): Promise<void> {
    if (this.#intervalMs === 0) return;
    const { aws, clock, groups, nodes } = this.#deps;
    const has = (test: (group: NodeGroup) => boolean): boolean =>
      groups.listing.groups.some((group) => group.instances.length > 0 && test(group));
    await Promise.all([
      this.#poll({
        action: "ec2:DescribeSpotInstanceRequests",
        what: "Spot warnings",
        everyMs: this.#intervalMs,
        isNeeded: () => !this.#hasQueue && has(({ market }) => market !== "on-demand"),
        read: () => readSpotWarnings(aws.reads, clock.now()),
      }),
      this.#poll({
        action: "ec2:DescribeInstanceStatus",
        what: this.#hasQueue ? "Changes to scheduled maintenance" : "Scheduled maintenance events",
        everyMs: this.#intervalMs * intervalsPerMaintenanceRead,
        isNeeded: () => (this.#hasQueue ? nodes.values().some(isPostponable) : has(() => true)),
        read: () => readScheduledEvents(aws.reads),
      }),
    ]);
  }

  async #poll(source: Source): Promise<void> {
    const { clock, signal, reporter } = this.#deps;
    let failures = 0;
    for (let pauseMs = this.#intervalMs; ; ) {
      await sleep(clock, pauseMs, signal);
      if (signal.aborted) return;
      try {
        const isNeeded = source.isNeeded();
        if (isNeeded) await this.#takeAll(await source.read());
        [failures, pauseMs] = [0, isNeeded ? source.everyMs : this.#intervalMs];
        reporter.report(source.action, []);
      } catch (error) {
        if (!signal.aborted) pauseMs = this.#fail(source, error, ++failures);
      }
    }
  }

  /** @returns the pause before the next attempt */
  #fail({ action, what, everyMs }: Source, error: unknown, failures: number): number {
    const { log, reporter, statusRef: subject } = this.#deps;
    if (isAwsError(error) && error.kind === "denied") {
      if (failures === 1) log.warn({ action }, `The role lacks ${action}. ${what} go unnoticed.`);
      return deniedDelayMs;
    }
    if (failures > toleratedFailures) {
      const { evidence, remedy } = explainError(error);
      reporter.report(action, [
        { code: "InterruptionsUnread", subject, evidence: `${what} may go unnoticed: ${evidence}`, remedy },
      ]);
    }
    return Math.min(everyMs, this.#intervalMs * failures);
  }

  async #takeAll(warnings: InterruptionEvents): Promise<void> {
    const { nodes, groups } = this.#deps;
    for (const name of this.#recorded.keys()) if (!nodes.get(name)) this.#recorded.delete(name);
    const taken = (warnings.size > 0 ? nodes.values() : []).flatMap((node) => {
      const id = instanceIdOf(node.providerId) ?? "";
      return warnings.has(id) && membershipOf(groups.listing.groups, id) ? this.#take(node, warnings.get(id)) : [];
    });
    await Promise.all(taken);
  }

  async #take(node: Node, warning: InterruptionEvent | undefined): Promise<void> {
    if (warning?.kind !== "spot") await this.#reschedule(node, warning);
    const notice = warning && !this.#hasQueue && noticeOf(warning, this.#deps.clock.now(), 0);
    if (!warning || !notice) return;
    const recorded = this.#recorded.get(node.name) ?? new Map<InterruptionEvent["kind"], string>();
    const text = JSON.stringify(warning);
    if (recorded.get(warning.kind) === text) return;
    countOutcome(this.#deps, await recordNotice(this.#deps, node, notice));
    this.#recorded.set(node.name, recorded.set(warning.kind, text));
  }

  /** Moves the deadline of maintenance that is postponed, and lifts the notice of maintenance that is over. */
  async #reschedule(node: Node, warning: InterruptionEvent | undefined): Promise<void> {
    const { kube, reporter } = this.#deps;
    const known = noticeOn(node.annotations);
    const startsAt = warning?.kind === "maintenance" ? warning.startsAt : undefined;
    // The annotation keeps whole seconds.
    if (!known || !canWait(known) || (warning && (startsAt ?? 0) < known.deadline + 1000)) return;
    const text = startsAt === undefined ? null : formatNotice({ ...known, deadline: startsAt });
    const written = await edit(kube, node, ({ metadata }) =>
      metadata.annotations?.[interruptionAnnotation] === node.annotations[interruptionAnnotation]
        ? { annotations: { [interruptionAnnotation]: text } }
        : undefined,
    );
    if (!written || text !== null) return;
    reporter.note(nodeRef(node), "InterruptionLapsed", "Its maintenance is over or cancelled, so it stays in service.");
  }
}
