import { explainFailure, isAwsError } from "../../aws/errors.ts";
import type { Problem } from "../../changes/problem.ts";
import { minutes, seconds, sleep } from "../../common/clock.ts";
import { messageOf } from "../../common/errors.ts";
import { instanceIdOf, isActive } from "../groups/index.ts";
import { readMessage, type Warning } from "./decide/messages.ts";
import { noticeOf } from "./decide/notice.ts";
import { type Crew, membershipOf } from "./deps.ts";
import { endHold, isHeld } from "./hooks.ts";
import type { Delivery, Queue } from "./queue.ts";
import { countOutcome, recordNotice } from "./record.ts";

/** Only `early` leaves the message in the queue. */
type Outcome = "accepted" | "repeated" | "late" | "foreign" | "ignored" | "malformed" | "early";

/** How long a hook's message may be ahead of what Auto Scaling lists. */
const listingLagMs = minutes(2);
const retryMs = seconds(5);

/** Moves warnings from the queue onto their Nodes. A message is deleted only once it is there, so a crash loses none. */
export class Inbox {
  readonly #crew: Crew;
  readonly #queue: Queue;

  constructor(crew: Crew, queue: Queue) {
    this.#crew = crew;
    this.#queue = queue;
  }

  async run(): Promise<void> {
    const { context, term } = this.#crew;
    while (!term.signal.aborted) {
      const failures = await this.#takeBatch().catch((error: unknown) => [error]);
      if (term.signal.aborted) return;
      term.reporter.report(
        "interruption-queue",
        failures.slice(0, 1).map((error) => this.#problemOf(error)),
      );
      if (failures.length > 0) await sleep(context.clock, seconds(1), term.signal);
    }
  }

  /** @returns the failures of single messages, which come back by themselves */
  async #takeBatch(): Promise<unknown[]> {
    const { context, term } = this.#crew;
    const deliveries = await this.#queue.receive(term.signal).catch(async (error: unknown) => {
      if (!term.signal.aborted) term.reporter.report("interruption-queue", [this.#problemOf(error)]);
      await sleep(context.clock, retryMs, term.signal);
      throw error;
    });
    const results = await Promise.allSettled(deliveries.map((delivery) => this.#take(delivery)));
    return results.flatMap((result) => (result.status === "rejected" ? [result.reason] : []));
  }

  async #take(delivery: Delivery): Promise<void> {
    const { clock, log } = this.#crew.context;
    const content = readMessage(delivery.body, delivery.sentAt ?? clock.now());
    const outcomes: Outcome[] = [];
    for (const warning of "fault" in content ? [] : content.warnings) outcomes.push(await this.#heed(warning));
    if (outcomes.includes("early")) return;
    await this.#queue.delete(delivery);
    if ("fault" in content)
      log.warn({ message: delivery.id }, `A message in the queue was dropped, as ${content.fault}.`);
    if (outcomes.length === 0) outcomes.push("fault" in content ? "malformed" : "ignored");
    log.debug({ message: delivery.id, outcomes }, "took a message from the interruption queue");
    for (const outcome of outcomes) countOutcome(this.#crew, outcome);
  }

  async #heed(warning: Warning): Promise<Outcome> {
    const { context, options, nodes, statusRef } = this.#crew;
    const notice = noticeOf(warning, context.clock.now(), options("max-lifecycle-hook-time"));
    if (notice === undefined) return "late";
    const { instanceId } = warning;
    const node = nodes.values().find(({ providerId }) => instanceIdOf(providerId) === instanceId);
    // The cache may be all that lacks it.
    if (!node && !nodes.fresh) throw new Error("Nodes cannot be read from Kubernetes");
    if (warning.kind !== "termination")
      return node && (await this.#isOurs(instanceId)) ? recordNotice(this.#crew, node, notice) : "foreign";

    const group = await this.#crew.groups.read(warning.group);
    if (group === undefined) return "foreign";
    const instance = group.instances.find(({ id }) => id === instanceId);
    if (!isHeld(instance)) {
      return instance && isActive(instance) && context.clock.now() - warning.at < listingLagMs ? "early" : "late";
    }
    if (node) return recordNotice(this.#crew, node, notice);
    await endHold(this.#crew, { ...warning, subject: statusRef }, "it has no node to drain");
    return "accepted";
  }

  async #isOurs(instanceId: string): Promise<boolean> {
    const { groups } = this.#crew;
    if (membershipOf(groups.inventory.groups, instanceId)) return true;
    const inventory = await groups.refresh({ maxAgeMs: seconds(1) });
    if (inventory.stale !== undefined) throw new Error(inventory.stale);
    return membershipOf(inventory.groups, instanceId) !== undefined;
  }

  #problemOf(error: unknown): Problem {
    const { evidence, remedy } = isAwsError(error)
      ? explainFailure(error)
      : { evidence: `${messageOf(error).replace(/\.$/, "")}.`, remedy: "Ballast keeps trying." };
    const isMissing = isAwsError(error) && /QueueDoesNotExist|NonExistentQueue/.test(error.code);
    return {
      code: "InterruptionsUnread",
      subject: this.#crew.statusRef,
      evidence: `Interruptions may go unnoticed: ${evidence}`,
      remedy: isMissing ? "Create the queue in the cluster's region, or correct --interruption-queue." : remedy,
    };
  }
}
