import { createServer, type RequestListener } from "node:http";
import { text } from "node:stream/consumers";
import { Registry } from "prom-client";
import { onTestFinished } from "vitest";
import { type AwsOptions, connectAws } from "../../../src/aws/connect.ts";
import { systemClock } from "../../../src/common/clock.ts";
import { listenForTest } from "../../support/loopback.ts";

export type Reply = readonly [status: number, body: string];

export const ec2Error = (status: number, code: string, message = "no"): Reply => [
  status,
  `<Response><Errors><Error><Code>${code}</Code><Message>${message}</Message></Error></Errors></Response>`,
];

export const answering =
  (reply: (input: URLSearchParams) => Reply): RequestListener =>
  async (request, response) => {
    const [status, body] = reply(new URLSearchParams(await text(request)));
    response.writeHead(status, { "content-type": "text/xml" }).end(body);
  };

export async function connectForTest(options: Partial<AwsOptions> = {}) {
  const credentials = { accessKeyId: "test", secretAccessKey: "test" };
  const defaults = { clock: systemClock, metrics: new Registry(), region: "eu-west-1", maxRetries: 0, credentials };
  const aws = await connectAws({ ...defaults, ...options });
  onTestFinished(() => aws.close());
  return aws;
}

/** Clients whose EC2 is scripted, for answers that the simulation never gives. */
export async function stubEc2(reply: (input: URLSearchParams) => Reply, options: Partial<AwsOptions> = {}) {
  const port = await listenForTest(createServer(answering(reply)));
  return connectForTest({ endpoints: { EC2: `http://127.0.0.1:${port}` }, ...options });
}
