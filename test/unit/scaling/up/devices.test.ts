import { expect, test } from "vitest";
import { withinSizeLimit } from "../../../../src/scaling/groups/stored-templates.ts";
import { cel, claim, claiming, claimTemplate, driver, fromTemplate, request } from "../../../support/devices.ts";
import { templateTag } from "../../../support/groups.ts";
import { pod } from "../../../support/manifests.ts";
import { deployJob, gpuNodes, withGpus } from "./device-rig.ts";
import { rig } from "./rig.ts";

test("a group grows by the devices of its node, buys nothing more while drivers start, and shrinks", async () => {
  const world = withGpus(await rig(), { delayMs: 180_000 });
  await world.run("4m");
  deployJob(world, 6);
  await world.run("2m");
  expect([world.cluster.all("Node").length, world.running("job")]).toEqual([3, 2]);
  await world.run("3m");
  expect(world.running("job")).toBe(6);
  deployJob(world, 2);
  await world.run("25m");
  expect([world.launched("gpu").length, world.desired("gpu"), world.running("job")]).toEqual([3, 1, 2]);
  expect(world.events.filter(({ type }) => type === "Warning")).toEqual([]);
});

test("a group grows from zero after a restart and an edit, though its last driver went first", async () => {
  const world = withGpus(await rig("--scale-down-unneeded-time=20m"), { delayMs: 60_000 });
  await world.run("19m");
  const [instance] = world.launched("gpu");
  instance.node = { ...instance.node, devices: undefined };
  world.cluster.remove("ResourceSlice", world.cluster.all("ResourceSlice")[0].metadata);
  await world.run("8m");
  expect(world.desired("gpu")).toBe(0);
  await world.stop();
  world.aws.autoScaling.editTemplate("gpu", { UserData: "bmV3" });
  deployJob(world, 3);
  await world.run("5m");
  expect([world.launched("gpu").length, world.running("job")]).toEqual([3, 3]);
});

test("the devices that a DaemonSet claims are not counted on", async () => {
  const world = withGpus(await rig());
  const template = pod("agent", { spec: fromTemplate() });
  world.cluster.put({ kind: "DaemonSet", metadata: { namespace: "shop", name: "agent" }, spec: { template } });
  await world.run("10s");
  deployJob(world, 5);
  await world.run("10s");
  // The toy cluster runs no DaemonSet's pods, so the first node takes two.
  expect(world.desired("gpu")).toBe(4);
});

test("pods that share a claim get no node that they could not use", async () => {
  const world = withGpus(await rig());
  await world.run("15m");
  world.cluster.put(claim("c"));
  world.deploy("job", 5, { spec: claiming("c") });
  await world.run("10m");
  expect([world.launched("gpu").length, world.running("job")]).toEqual([2, 2]);
  expect(world.told("job")).toMatch(/ResourceClaim shop\/c stays allocated/);
});

test("a pod that selects one node's device gets no other node", async () => {
  const world = withGpus(await rig());
  await world.run("10s");
  const { uuid } = world.cluster.all("ResourceSlice")[0].spec.devices[0].attributes;
  const selectors = cel(`device.attributes["${driver}"].uuid == "${uuid.string}"`);
  world.cluster.put(claimTemplate("gpu", { requests: [request({ selectors })] }));
  deployJob(world, 2);
  await world.run("2m");
  expect([world.launched("gpu").length, world.running("job")]).toEqual([1, 1]);
});

test("nodes whose driver never starts are bought once", async () => {
  const world = withGpus(await rig());
  await world.run("15m");
  world.aws.autoScaling.group("gpu").node = { ...gpuNodes(), devices: undefined };
  deployJob(world, 2);
  await world.run("45m", 120_000);
  expect([world.launched("gpu").length, world.desired("gpu")]).toEqual([2, 0]);
  expect(world.told("job")).toMatch(/none matches/);
});

test("while the claims cannot be read, their pods keep their nodes and other pods get theirs", async () => {
  const world = withGpus(await rig(), { count: 4 }, { counts: [2] });
  deployJob(world, 2);
  await world.run("10s");
  world.cluster.setWatchState("ResourceClaim", "forbidden");
  await world.run("20m");
  expect(world.desired("gpu")).toBe(2);
  world.deploy("web", 3, { cpu: "3" });
  await world.run("2m");
  expect(world.running("web")).toBe(3);
  world.deploy("web", 0);
  world.cluster.setWatchState("ResourceClaim", "live");
  await world.run("30m");
  expect([world.desired("gpu"), world.running("job")]).toEqual([1, 2]);
});

test("a list of devices that is too long to store leaves the others stored", () => {
  const withDevices = (count) => ({
    types: {
      type: { devicePools: [{ driver, devices: Array(count).fill({ driver, attributes: {}, capacity: {} }) }] },
    },
  });
  const stored = withinSizeLimit([
    ["vast", withDevices(10_000)],
    ["small", withDevices(8)],
  ]);
  expect(stored).toEqual([
    ["vast", { types: { type: {} } }],
    ["small", withDevices(8)],
  ]);
});

test("the price expander mixes sizes by their devices", async () => {
  const world = withGpus(await rig("--expander=price"), { count: 1 });
  world.group("large", { type: "g4dn.12xlarge", zones: "a", counts: [1], node: gpuNodes({ count: 16 }) });
  world.group("plain", { zones: "a" });
  await world.run("10s");
  deployJob(world, 17 + 17);
  await world.run("10s");
  expect(["gpu", "large", "plain"].map(world.desired)).toEqual([2, 2, 0]);
});

test("a group of several types is tried once for devices that only some have shown", async () => {
  const world = withGpus(await rig(), { delayMs: 90_000 }, { types: ["g5.xlarge", "m5.xlarge"] });
  await world.run("2m");
  deployJob(world, 4);
  await world.run("4m");
  expect([world.launched("gpu").length, world.running("job")]).toEqual([2, 4]);
});

test("consolidation merges nodes as far as their devices allow, and buys none without them", async () => {
  const world = withGpus(
    await rig("--consolidate=eager", "--scale-down-utilization-threshold=0.1"),
    {},
    { counts: [3] },
  );
  world.group("plain", { zones: "a" });
  deployJob(world, 3);
  await world.run("30m");
  expect([world.launched("gpu").length, world.desired("gpu"), world.launched("plain").length]).toEqual([3, 2, 0]);
  expect(world.running("job")).toBe(3);
});

const gpuTag = { [`${templateTag}resources/nvidia.com/gpu`]: "1" };

test.each([
  ["a tag declares it", (world) => Object.assign(world.aws.autoScaling.group("gpu").tags, gpuTag)],
  ["the group is edited", (world) => world.aws.autoScaling.editTemplate("gpu", { UserData: "bmV3" })],
  ["a day has passed", (world) => world.clock.advance(24 * 3_600_000)],
])("an empty group whose nodes ran the driver is tried for the plugin's resource once %s", async (_, change) => {
  const world = withGpus(await rig());
  await world.run("20m");
  world.deploy("trainer", 1, { cpu: "100m", requests: { "nvidia.com/gpu": "1" } });
  await world.run("2m");
  expect([world.launched("gpu").length, world.desired("gpu")]).toEqual([1, 0]);
  world.aws.autoScaling.group("gpu").node = { capacity: { "nvidia.com/gpu": "1" } };
  await change(world);
  await world.run("4m");
  expect([world.launched("gpu").length, world.running("trainer")]).toEqual([2, 1]);
});

test("a declared resource that the driver's nodes never offer is a mismatch, and is bought once", async () => {
  const world = withGpus(await rig("--scale-down-enabled=false"), {}, { counts: [0], tags: gpuTag });
  world.deploy("trainer", 1, { cpu: "100m", requests: { "nvidia.com/gpu": "1" } });
  await world.run("40m", 120_000);
  expect(world.launched("gpu").length).toBe(1);
  expect(world.said("NodeGroupMismatch").join()).toContain("nvidia.com/gpu");
});
