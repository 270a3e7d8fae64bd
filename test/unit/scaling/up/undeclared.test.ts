import { AutoScaling } from "@aws-sdk/client-auto-scaling";
import { expect, test } from "vitest";
import { templateTag } from "../../../support/groups.ts";
import { rig } from "./rig.ts";

const podEni = "vpc.amazonaws.com/pod-eni";
const withoutTrunk = { capacity: { [podEni]: "0" } };
const secured = { cpu: "10m", requests: { [podEni]: "1" } };

/** Sends the tags of the printed command. */
async function tagAsTold(world, workload) {
  const [, tags] =
    /create-or-update-tags --tags '(.*?)'/.exec(world.told(workload)) ?? expect.fail(world.told(workload));
  const client = new AutoScaling(world.aws.clientConfig());
  await client.createOrUpdateTags({ Tags: JSON.parse(tags) }).finally(() => client.destroy());
}

function offer(world, resources) {
  for (const { metadata } of world.cluster.all("Node"))
    world.cluster.patch("Node", metadata, { status: { capacity: resources, allocatable: resources } });
}

test("the tag that is named for pod-eni gets few nodes, and no more while their trunk interfaces are late", async () => {
  const world = await rig();
  world.group("main", { zones: "a", node: withoutTrunk });
  world.deploy("db", 12, secured);
  await world.run("20s");
  expect(world.told("db")).toContain(`${templateTag}resources/${podEni}`);
  await tagAsTold(world, "db");
  await world.run("6m");
  expect([world.running("db"), world.launched("main").length]).toEqual([0, 2]);
  offer(world, { [podEni]: "9" });
  await world.run("1m");
  expect([world.running("db"), world.launched("main").length]).toEqual([12, 2]);
});

test("nodes that never get a trunk interface are not launched again, and the CNI's setting is named", async () => {
  const world = await rig();
  world.group("main", { zones: "a", node: withoutTrunk, tags: { [`${templateTag}resources/${podEni}`]: "9" } });
  world.deploy("db", 1, secured);
  await world.run("2h", 400_000);
  expect([world.launched("main").length, world.desired("main")]).toEqual([1, 0]);
  expect(world.told("db")).toContain("ENABLE_POD_ENI=true");
});

test.each([
  ["a burstable type", { type: "t3.large" }, secured, /t3.large can have no trunk interface/],
  ["nodes that show otherwise", { counts: [1] }, secured, /ENABLE_POD_ENI/],
  ["a type with no GPU", {}, { requests: { "nvidia.com/mig-1g.5gb": "1" } }, /Change what the pod/],
  ["a type that is too small", {}, { requests: { "example.com/a": "1", memory: "64Gi" } }, /Change what the pod/],
  ["a label that AWS sets", {}, { spec: { nodeSelector: { "eks.amazonaws.com/nodegroup": "x" } } }, /Change what/],
])("no tag is suggested for %s", async (_, group, pod, advice) => {
  const world = await rig();
  world.group("main", { zones: "a", ...group });
  world.deploy("job", 1, pod);
  await world.run("1m");
  expect(world.told("job")).toMatch(advice);
  expect(world.told("job")).not.toContain("create-or-update-tags");
});

test.each([
  [
    "other resources",
    { requests: { "hugepages-2Mi": "512Mi", "vpc.amazonaws.com/efa": "1" } },
    { capacity: { "hugepages-2Mi": "1Gi", "vpc.amazonaws.com/efa": "1" } },
  ],
  ["a label", { spec: { nodeSelector: { team: "batch" } } }, { labels: { team: "batch" } }],
])("one command declares %s", async (_, pod, node) => {
  const world = await rig();
  world.group("main", { zones: "a", node });
  world.deploy("job", 1, pod);
  await world.run("20s");
  await tagAsTold(world, "job");
  await world.run("2m");
  expect([world.running("job"), world.launched("main").length]).toEqual([1, 1]);
});

test("where a group suits the pod and is full, no other's tags are suggested", async () => {
  const world = await rig();
  world.group("full", { zones: "a", max: 0, tags: { [`${templateTag}resources/${podEni}`]: "9" } });
  world.group("other", { zones: "a" });
  world.deploy("db", 1, secured);
  await world.run("20s");
  expect(world.told("db")).toContain("Raise the maximum of full");
  expect(world.told("db")).not.toContain("create-or-update-tags");
});
