import { UserError } from "../../common/errors.ts";
import { Evacuations } from "./controller.ts";
import type { Crew } from "./deps.ts";
import type { QueueName } from "./flags.ts";
import { Poller } from "./poller.ts";
import { Inbox } from "./queue-consumer.ts";

/** @throws UserError */
export function checkQueueRegion(queue: QueueName | undefined, region: string): void {
  if (queue?.region === undefined || queue.region === region) return;
  throw new UserError(`--interruption-queue is in ${queue.region}, and the cluster in ${region}. Use a queue there.`);
}

async function readQueue(crew: Crew, name: QueueName): Promise<void> {
  const { Queue } = await import("./queue.ts");
  // Taking a message changes nothing that the journal accounts for, but only the leader may do it.
  const clients = crew.context.aws.writers(() => !crew.term.signal.aborted);
  await new Inbox(crew, new Queue(clients, name)).run();
}

/** Works until the term ends.  */
export async function handleInterruptions(crew: Crew): Promise<void> {
  const name = crew.options("interruption-queue");
  await Promise.all([new Evacuations(crew).run(), new Poller(crew).run(), name && readQueue(crew, name)]);
}
