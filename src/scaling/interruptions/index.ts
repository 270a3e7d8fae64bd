import { UserError } from "../../common/errors.ts";
import { InterruptionController } from "./controller.ts";
import type { InterruptionDeps } from "./deps.ts";
import type { QueueName } from "./flags.ts";
import { Poller } from "./poller.ts";
import { QueueConsumer } from "./queue-consumer.ts";

/** @throws UserError */
export function checkQueueRegion(queue: QueueName | undefined, region: string): void {
  if (queue?.region === undefined || queue.region === region) return;
  throw new UserError(`--interruption-queue is in ${queue.region}, and the cluster in ${region}. Use a queue there.`);
}

async function readQueue(deps: InterruptionDeps, name: QueueName): Promise<void> {
  const { Queue } = await import("./queue.ts");
  await new QueueConsumer(deps, new Queue(deps.executor.unrecorded, name)).run();
}

/** Works for as long as this replica leads.  */
export async function handleInterruptions(deps: InterruptionDeps): Promise<void> {
  const name = deps.options("interruption-queue");
  await Promise.all([new InterruptionController(deps).run(), new Poller(deps).run(), name && readQueue(deps, name)]);
}
