import { CreateTagsCommand } from "@aws-sdk/client-ec2";
import { Registry } from "prom-client";
import { expect, test } from "vitest";
import type { AwsOptions } from "../../../src/aws/connect.ts";
import { WriteBlockedError } from "../../../src/aws/policy.ts";
import { rateLimits } from "../../../src/aws/rate-limit.ts";
import { Executor } from "../../../src/changes/executor.ts";
import { someChange } from "../../support/change.ts";
import { capturedLog } from "../../support/log.ts";
import { ManualClock } from "../../support/manual-clock.ts";
import { ec2Error, type Reply, stubEc2 } from "../aws/stub-ec2.ts";

const tagging = () => new CreateTagsCommand({ Resources: ["sg-1"], Tags: [] });

async function setUp(reply: () => Reply = () => [200, "<R/>"], options: Partial<AwsOptions> = {}) {
  const world = { isLeading: true, received: 0, journal: [] as (string | undefined)[] };
  const metrics = new Registry();
  const counted = () => {
    world.received++;
    return reply();
  };
  const aws = await stubEc2(counted, { metrics, ...options });
  const { log, lines } = capturedLog();
  const journal = { record: (_: unknown, failure?: string) => void world.journal.push(failure) };
  const executor = new Executor({ aws, log, metrics, journal, mayWrite: () => world.isLeading });
  const write = () => executor.apply(someChange(), ({ ec2 }) => ec2.send(tagging()));
  return { aws, executor, write, world, lines, metrics };
}

test("a write is logged once with its diff and cause, journalled and counted", async () => {
  const { write, world, lines, metrics } = await setUp();
  await write();
  const msg = "update security group web (tag team: red -> blue) because Ingress shop/web changed tags";
  expect(lines).toMatchObject([{ level: "info", msg, change: someChange() }]);
  expect(world.journal).toEqual([undefined]);
  const scraped = await metrics.metrics();
  expect(scraped).toContain('ballast_aws_writes_total{operation="CreateTags",cause="edit",result="done"} 1');
  expect(scraped).toContain(
    'aws_api_calls_total{service="EC2",operation="CreateTags",status_code="200",error_code=""} 1',
  );
});

test("a refused write is journalled with its failure", async () => {
  const { write, world } = await setUp(() => ec2Error(403, "UnauthorizedOperation"));
  await expect(write()).rejects.toMatchObject({ kind: "denied" });
  expect(world.journal).toEqual(["CreateTags failed with UnauthorizedOperation: no"]);
});

test("clients for reading cannot write", async () => {
  const { aws, world } = await setUp();
  await expect(aws.reads.ec2.send(tagging())).rejects.toThrow(WriteBlockedError);
  await expect(aws.backgroundReads.ec2.send(tagging())).rejects.toThrow(WriteBlockedError);
  expect(world.received).toBe(0);
});

test("a write that waited for the rate limit does not leave once the Lease is lost", async () => {
  const clock = new ManualClock();
  const { write, world } = await setUp(undefined, { clock, rateLimits: rateLimits.parse("EC2:.*=1:1") });
  await write();
  const outcome = write().catch((error) => error);
  await clock.advance(500);
  world.isLeading = false;
  await clock.advance(500);
  expect(await outcome).toBeInstanceOf(WriteBlockedError);
  expect(world).toMatchObject({ received: 1, journal: [undefined] });
});

test("a retry is fenced too, and the attempt that did leave is journalled", async () => {
  const loseLease = () => {
    world.isLeading = false;
    return ec2Error(500, "InternalError");
  };
  const { write, world } = await setUp(loseLease, { maxRetries: 3 });
  await expect(write()).rejects.toThrow("outcome is unknown");
  expect(world).toMatchObject({ received: 1, journal: [expect.stringContaining("outcome is unknown")] });
});

test("a preview is logged again only after it has differed", async () => {
  const { executor, lines } = await setUp();
  for (const changes of [[someChange()], [someChange()], [], [someChange()]]) executor.preview("stack", changes);
  expect(lines.map(({ msg }) => msg.slice(0, 12))).toEqual(["would update", "would update"]);
});
