import { expect, test } from "vitest";
import { configMaps, pods } from "../../../src/api/resources.ts";
import { stockPolicy, templateTag, useScaling } from "../../support/scaling.ts";
import { eventually, type Space } from "../../support/world.ts";

const scaling = useScaling({ prepare: ({ aws }) => aws.iam.setPolicy("ballast", stockPolicy()) });
const { world } = scaling;
const gpu = "nvidia.com/gpu";

async function refusal(space: Space, app: string, reason: RegExp) {
  const name = await eventually(async () => (await space.list(pods, `app=${app}`))[0].metadata.name);
  await space.event(pods, name, new RegExp(`NotTriggerScaleUp.*${reason.source}`, "s"));
}

test.concurrent("an empty managed group is known by a label and a taint that only EKS has", async () => {
  const space = await world.namespace();
  const taints = [{ key: "batch", effect: "NO_SCHEDULE" } as const];
  await scaling.managedGroup("batch", { labels: { team: "batch" }, taints });
  const nodeSelector = { team: "batch", "beta.kubernetes.io/arch": "amd64" };
  await scaling.pods(space, "intolerant", { podSpec: { nodeSelector } });
  await refusal(space, "intolerant", /batch:NoSchedule/);
  const tolerations = [{ key: "batch", operator: "Exists" }];
  await scaling.pods(space, "job", { podSpec: { nodeSelector, tolerations } });
  await space.readyPods("job", 1);
  expect(scaling.launched("batch")).toHaveLength(1);
});

test.concurrent("a malformed tag raises a Warning, and its group still grows for what its disk can hold", async () => {
  const space = await world.namespace();
  await scaling.group("build", { diskGiB: 100, tags: { [`${templateTag}taint/build`]: "yes" } });
  await scaling.pods(space, "huge", { group: "build", requests: { "ephemeral-storage": "500Gi" } });
  await refusal(space, "huge", /ephemeral-storage/);
  await scaling.pods(space, "modest", { group: "build", requests: { cpu: "1500m", "ephemeral-storage": "10Gi" } });
  await space.readyPods("modest", 1);
  expect(scaling.launched("build")).toHaveLength(1);
  const warnings = (await world.events()).filter(({ reason }) => reason === "InvalidNodeGroupTag");
  expect(warnings).toMatchObject([{ type: "Warning", message: expect.stringContaining("taint/build") }]);
});

test.concurrent("a pod that would fit only the nominal memory gets the larger type", async () => {
  const space = await world.namespace();
  const tags = { [`${templateTag}label/group`]: "sizes" };
  await scaling.group("small", { type: "m5.large", tags });
  await scaling.group("large", { type: "m5.xlarge", tags });
  await scaling.pods(space, "cache", { group: "sizes", requests: { memory: "7.8Gi", cpu: "1" } });
  await space.readyPods("cache", 1);
  expect([scaling.launched("small").length, scaling.launched("large").length]).toEqual([0, 1]);
});

test.concurrent("a pod sized to fill a real node gets an empty group's first", async () => {
  const space = await world.namespace();
  await scaling.group("snug");
  await scaling.pods(space, "filler", { group: "snug", requests: { memory: "7050Mi" } });
  await space.readyPods("filler", 1);
  expect(scaling.launched("snug")).toHaveLength(1);
});

test.concurrent("a GPU that appears late buys one node", async () => {
  const space = await world.namespace();
  await scaling.group("gpu", { type: "g4dn.xlarge", node: { capacity: { [gpu]: "0" } } });
  await scaling.pods(space, "trainer", { group: "gpu", requests: { [gpu]: "1" } });
  const [node] = await scaling.nodes("gpu", 1);
  const mark = world.mark();
  const listings = () => mark.calls().filter(({ input }) => input.Filters && !input.AutoScalingGroupName);
  await eventually(() => expect(listings().length).toBeGreaterThan(4));
  await scaling.offer(node.metadata.name, { [gpu]: "1" });
  await space.readyPods("trainer", 1);
  expect(scaling.launched("gpu")).toHaveLength(1);
});

test("a node that came smaller than promised is remembered through an empty group and a restart", async () => {
  const space = await world.namespace();
  await scaling.group("stunted", { node: { allocatable: { memory: "3Gi" } } });
  await scaling.pods(space, "first", { group: "stunted", requests: { memory: "6Gi" } });
  await scaling.nodes("stunted", 1);
  await scaling.nodes("stunted", 0);
  await eventually(async () => {
    const [record] = await world.kube.list(configMaps, { labelSelector: "ballast/state=node-templates" });
    expect(record.data.value).toContain(`"memory":${3 * 2 ** 30}`);
  });
  await world.controller.restart();
  await scaling.pods(space, "second", { group: "stunted", requests: { memory: "5Gi" } });
  await refusal(space, "second", /stunted.*memory/);
  expect(scaling.launched("stunted")).toHaveLength(1);

  world.aws.autoScaling.editTemplate("stunted", { InstanceType: "r5.large" });
  world.aws.autoScaling.group("stunted").node = {};
  await space.readyPods("second", 1);
});
