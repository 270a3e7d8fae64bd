import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import * as sdk from "@aws-sdk/client-sqs";
import type { TouchFinder } from "../iam/resources.ts";
import { refuse } from "../wire/errors.ts";
import type { Handlers, Service } from "../wire/service.ts";
import type { Fields } from "../wire/shape.ts";
import type { World } from "../world.ts";

interface Message {
  readonly id: string;
  readonly body: string;
  readonly sentAt: number;
  visibleFrom: number;
  receipts: number;
}

interface Queue {
  readonly name: string;
  readonly arn: string;
  /** Those not yet deleted, oldest first. */
  messages: Message[];
}

const longestWaitSeconds = 20;
const longestVisibilitySeconds = 43_200;
const lookEveryMs = 20;

const md5 = (text: string): string => createHash("md5").update(text).digest("hex");
const noSuchQueue = (): never => refuse("QueueDoesNotExist", "The specified queue does not exist.");

/** Standard queues. `addQueue` and `send` are for test set-up: they pass no API. */
export class Sqs {
  state = { queues: new Map<string, Queue>() };
  /** Queue URLs lead here, since clients may dial them. */
  endpoint = "";
  readonly world: World;

  constructor(world: World) {
    this.world = world;
    world.stores.set("sqs", this);
  }

  addQueue(name: string): Queue {
    const queue = { name, arn: this.arnOf(name), messages: [] };
    this.state.queues.set(name, queue);
    return queue;
  }

  queue(name: string): Queue {
    return this.state.queues.get(name) ?? noSuchQueue();
  }

  arnOf(name: string): string {
    return `arn:aws:sqs:${this.world.region}:${this.world.accountId}:${name}`;
  }

  urlOf(name: string): string {
    return `${this.endpoint}/${this.world.accountId}/${name}`;
  }

  /** Like AWS, it goes by the path alone. */
  at(url: unknown): Queue | undefined {
    const [, accountId, name = ""] = URL.parse(`${url}`)?.pathname.split("/") ?? [];
    return accountId === this.world.accountId ? this.state.queues.get(name) : undefined;
  }

  send(name: string, body: string): Message {
    const now = this.world.now();
    const message = { id: this.world.uuid("message"), body, sentAt: now, visibleFrom: now, receipts: 0 };
    this.queue(name).messages.push(message);
    return message;
  }

  visibleIn({ messages }: Queue): Message[] {
    return messages.filter(({ visibleFrom }) => visibleFrom <= this.world.now());
  }
}

/** In real time, whatever the simulation's clock does. A caller that has hung up still takes its messages. */
async function longPoll(sqs: Sqs, { QueueUrl, WaitTimeSeconds }: Fields): Promise<void> {
  const seconds = typeof WaitTimeSeconds === "number" && WaitTimeSeconds <= longestWaitSeconds ? WaitTimeSeconds : 0;
  for (const end = performance.now() + seconds * 1000; performance.now() < end; ) {
    const queue = sqs.at(QueueUrl);
    if (!queue || sqs.visibleIn(queue).length > 0) return;
    await sleep(lookEveryMs, undefined, { ref: false });
  }
}

export function sqsService(sqs: Sqs): Service {
  return {
    name: "sqs",
    protocol: "json-1.0",
    version: "AmazonSQS",
    sdk,
    invalidCode: "MissingParameter",
    linger: (operation, input) => (operation === "ReceiveMessage" ? longPoll(sqs, input) : undefined),
  };
}

export function sqsTouches(sqs: Sqs): TouchFinder {
  return (_operation, { QueueName, QueueUrl }) => [{ arn: sqs.arnOf(`${QueueName ?? QueueUrl}`.replace(/.*\//, "")) }];
}

function checkRange(parameter: string, value: number, least: number, most: number): void {
  if (value >= least && value <= most) return;
  const reason = `Must be between ${least} and ${most}, if provided.`;
  refuse("InvalidParameterValue", `Value ${value} for parameter ${parameter} is invalid. Reason: ${reason}`);
}

function view({ id, body, sentAt, receipts }: Message, asked: readonly string[]): sdk.Message {
  const attributes = Object.entries({ SentTimestamp: `${sentAt}`, ApproximateReceiveCount: `${receipts}` }).filter(
    ([name]) => asked.includes(name) || asked.includes("All"),
  );
  return {
    MessageId: id,
    ReceiptHandle: Buffer.from(`${id} ${receipts}`).toString("base64"),
    Body: body,
    MD5OfBody: md5(body),
    Attributes: attributes.length > 0 ? Object.fromEntries(attributes) : undefined,
  };
}

export function sqsOperations(sqs: Sqs): Handlers<sdk.SQS> {
  return {
    GetQueueUrl({ QueueName = "", QueueOwnerAWSAccountId = sqs.world.accountId }) {
      if (QueueOwnerAWSAccountId !== sqs.world.accountId) noSuchQueue();
      return { QueueUrl: sqs.urlOf(sqs.queue(QueueName).name) };
    },

    SendMessage({ QueueUrl, MessageBody }) {
      if (!MessageBody) refuse("MissingParameter", "The request must contain the parameter MessageBody.");
      const { id } = sqs.send((sqs.at(QueueUrl) ?? noSuchQueue()).name, MessageBody);
      return { MessageId: id, MD5OfMessageBody: md5(MessageBody) };
    },

    ReceiveMessage({ QueueUrl, MaxNumberOfMessages = 1, VisibilityTimeout = 30, WaitTimeSeconds = 0, ...input }) {
      checkRange("MaxNumberOfMessages", MaxNumberOfMessages, 1, 10);
      checkRange("VisibilityTimeout", VisibilityTimeout, 0, longestVisibilitySeconds);
      checkRange("WaitTimeSeconds", WaitTimeSeconds, 0, longestWaitSeconds);
      const taken = sqs.visibleIn(sqs.at(QueueUrl) ?? noSuchQueue()).slice(0, MaxNumberOfMessages);
      for (const message of taken) {
        message.visibleFrom = sqs.world.now() + VisibilityTimeout * 1000;
        message.receipts += 1;
      }
      const asked = input.MessageSystemAttributeNames ?? [];
      return { Messages: taken.length > 0 ? taken.map((message) => view(message, asked)) : undefined };
    },

    /** AWS accepts an outdated handle, but does not promise to delete by it. So this does not. */
    DeleteMessage({ QueueUrl, ReceiptHandle = "" }) {
      const queue = sqs.at(QueueUrl) ?? noSuchQueue();
      const [, id, receipt] = /^([\da-f-]{36}) (\d+)$/.exec(Buffer.from(ReceiptHandle, "base64").toString()) ?? [];
      if (!id) refuse("ReceiptHandleIsInvalid", `The input receipt handle "${ReceiptHandle}" is not valid.`, 404);
      queue.messages = queue.messages.filter((message) => message.id !== id || message.receipts !== Number(receipt));
      return {};
    },
  };
}
