import { instanceIdOf } from "../../api/provider-id.ts";
import { isAwsError } from "../../aws/errors.ts";
import { explainError } from "../../changes/failure.ts";
import type { Problem } from "../../changes/problem.ts";
import { minutes, seconds, sleep } from "../../common/clock.ts";
import { isActive } from "../groups/index.ts";
import { type InterruptionEvent, readMessage } from "./decide/messages.ts";
import { noticeOf } from "./decide/notice.ts";
import { type InterruptionDeps, membershipOf } from "./deps.ts";
import { completeLifecycleAction, isHeld } from "./hooks.ts";
import type { Delivery, Queue } from "./queue.ts";
import { countOutcome, recordNotice } from "./record.ts";

/** Only `early` leaves the message in the queue. */
type Outcome = "accepted" | "repeated" | "late" | "foreign" | "ignored" | "malformed" | "early";

/** How long a hook's message may be ahead of what Auto Scaling lists. */
const listingLagMs = minutes(2);
const retryMs = seconds(5);

/** Moves warnings from the queue onto their Nodes. A message is deleted only once it is there, so a crash loses none. */
export class QueueConsumer {
  readonly #deps: InterruptionDeps;
  readonly #queue: Queue;

  constructor(deps: InterruptionDeps, queue: Queue) {
    this.#deps = deps;
    this.#queue = queue;
  }

  async run(): Promise<void> {
    const { signal, reporter, clock } = this.#deps;
    while (!signal.aborted) {
      const failures = await this.#takeBatch().catch((error: unknown) => [error]);
      if (signal.aborted) return;
      reporter.report(
        "interruption-queue",
        failures.slice(0, 1).map((error) => this.#problemOf(error)),
      );
      if (failures.length > 0) await sleep(clock, seconds(1), signal);
    }
  }

  /** @returns the failures of single messages, which come back by themselves */
  async #takeBatch(): Promise<unknown[]> {
    const { signal, reporter, clock } = this.#deps;
    const deliveries = await this.#queue.receive(signal).catch(async (error: unknown) => {
      if (!signal.aborted) reporter.report("interruption-queue", [this.#problemOf(error)]);
      await sleep(clock, retryMs, signal);
      throw error;
    });
    const results = await Promise.allSettled(deliveries.map((delivery) => this.#take(delivery)));
    return results.flatMap((result) => (result.status === "rejected" ? [result.reason] : []));
  }

  async #take(delivery: Delivery): Promise<void> {
    const { clock, log } = this.#deps;
    const content = readMessage(delivery.body, delivery.sentAt ?? clock.now());
    const outcomes: Outcome[] = [];
    for (const warning of "fault" in content ? [] : content.warnings) outcomes.push(await this.#heed(warning));
    if (outcomes.includes("early")) return;
    await this.#queue.delete(delivery);
    if ("fault" in content)
      log.warn({ message: delivery.id }, `A message in the queue was dropped, as ${content.fault}.`);
    if (outcomes.length === 0) outcomes.push("fault" in content ? "malformed" : "ignored");
    log.debug({ message: delivery.id, outcomes }, "took a message from the interruption queue");
    for (const outcome of outcomes) countOutcome(this.#deps, outcome);
  }

  async #heed(warning: InterruptionEvent): Promise<Outcome> {
    const { clock, options, nodes, statusRef } = this.#deps;
    const notice = noticeOf(warning, clock.now(), options("max-lifecycle-hook-time"));
    if (notice === undefined) return "late";
    const { instanceId } = warning;
    const node = nodes.values().find(({ providerId }) => instanceIdOf(providerId) === instanceId);
    // The cache may be all that lacks it.
    if (!node && !nodes.fresh) throw new Error("Nodes cannot be read from Kubernetes");
    if (warning.kind !== "termination")
      return node && (await this.#isOurs(instanceId)) ? recordNotice(this.#deps, node, notice) : "foreign";

    const group = await this.#deps.groups.read(warning.group);
    if (group === undefined) return "foreign";
    const instance = group.instances.find(({ id }) => id === instanceId);
    if (!isHeld(instance)) {
      return instance && isActive(instance) && clock.now() - warning.at < listingLagMs ? "early" : "late";
    }
    if (node) return recordNotice(this.#deps, node, notice);
    await completeLifecycleAction(this.#deps, { ...warning, subject: statusRef }, "it has no node to drain");
    return "accepted";
  }

  async #isOurs(instanceId: string): Promise<boolean> {
    const { groups } = this.#deps;
    if (membershipOf(groups.listing.groups, instanceId)) return true;
    const listing = await groups.refresh({ maxAgeMs: seconds(1) });
    if (listing.stale !== undefined) throw new Error(listing.stale);
    return membershipOf(listing.groups, instanceId) !== undefined;
  }

  #problemOf(error: unknown): Problem {
    const { evidence, remedy } = explainError(error);
    const isMissing = isAwsError(error) && /QueueDoesNotExist|NonExistentQueue/.test(error.code);
    return {
      code: "InterruptionsUnread",
      subject: this.#deps.statusRef,
      evidence: `Interruptions may go unnoticed: ${evidence}`,
      remedy: isMissing ? "Create the queue in the cluster's region, or correct --interruption-queue." : remedy,
    };
  }
}
