import { SQS } from "@aws-sdk/client-sqs";
import { expect, test } from "vitest";
import { fixture, refusal } from "./fixture.ts";

async function queueScene() {
  const { aws, clock } = await fixture();
  const queue = aws.sqs.addQueue("events");
  const sqs = new SQS({ ...aws.clientConfig(), useQueueUrlAsEndpoint: false });
  const { QueueUrl } = await sqs.getQueueUrl({ QueueName: "events" });
  const receive = async (more = {}) => (await sqs.receiveMessage({ QueueUrl, ...more })).Messages ?? [];
  return { aws, clock, queue, sqs, QueueUrl, receive };
}

test("a message comes back until it is deleted by its latest handle", async () => {
  const { clock, queue, sqs, QueueUrl, receive } = await queueScene();
  await sqs.sendMessage({ QueueUrl, MessageBody: "héllo" });
  const [first] = await receive({ VisibilityTimeout: 5 });
  expect(await receive()).toEqual([]);
  await clock.advance(5000);
  const [second] = await receive({ MessageSystemAttributeNames: ["ApproximateReceiveCount"] });
  expect(second).toMatchObject({ Body: "héllo", Attributes: { ApproximateReceiveCount: "2" } });
  await sqs.deleteMessage({ QueueUrl, ReceiptHandle: first.ReceiptHandle });
  expect(queue.messages).toHaveLength(1);
  await sqs.deleteMessage({ QueueUrl, ReceiptHandle: second.ReceiptHandle });
  expect(queue.messages).toEqual([]);
});

test("a long poll is answered by a message that is sent meanwhile", async () => {
  const { sqs, QueueUrl, receive } = await queueScene();
  const polled = receive({ WaitTimeSeconds: 20 });
  expect(await receive()).toEqual([]);
  await sqs.sendMessage({ QueueUrl, MessageBody: "late" });
  expect(await polled).toMatchObject([{ Body: "late" }]);
});

test("it refuses unknown queues, bad handles, values out of range and other queues' rights", async () => {
  const { aws, sqs, QueueUrl, receive } = await queueScene();
  expect(await refusal(sqs.getQueueUrl({ QueueName: "other" }))).toBe("QueueDoesNotExist");
  expect(await refusal(sqs.deleteMessage({ QueueUrl, ReceiptHandle: "x" }))).toBe("ReceiptHandleIsInvalid");
  expect(await refusal(receive({ WaitTimeSeconds: 21 }))).toBe("InvalidParameterValue");
  expect(await refusal(receive({ MaxNumberOfMessages: 11 }))).toBe("InvalidParameterValue");
  const allow = (name) => ({ Statement: [{ Effect: "Allow", Action: "sqs:*", Resource: aws.sqs.arnOf(name) }] });
  aws.iam.setPolicy("someone-else", allow("other"));
  expect(await refusal(receive())).toBe("AccessDeniedException");
  aws.iam.setPolicy("someone-else", allow("events"));
  expect(await refusal(receive())).toBe("accepted");
});
