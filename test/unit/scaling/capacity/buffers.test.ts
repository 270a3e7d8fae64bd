import { expect, test } from "vitest";
import { KubeError } from "../../../../src/kube/errors.ts";
import { buffer, podTemplate } from "../../../support/capacity.ts";
import { rig } from "../up/rig.ts";
import { capacityRig, conditions, named, statusWrites } from "./world.ts";

const web = { apiGroup: "apps", kind: "Deployment", name: "web" };

function deployment(replicas: number) {
  const { template } = podTemplate("web", "500m");
  return { kind: "Deployment", metadata: { namespace: "shop", name: "web" }, spec: { replicas, template } };
}

test("a buffer gets nodes and keeps them, quietly and across a restart, until it is deleted", async () => {
  const world = await capacityRig();
  world.group("main", { zones: "a" });
  world.cluster.put(buffer("spare", { replicas: 2 }));
  await world.run("2m");
  expect(world.desired("main")).toBe(2);
  expect(named(world, "spare").status).toMatchObject({
    replicas: 2,
    podTemplateRef: { name: "capacitybuffer-spare-pod-template" },
  });
  expect(conditions(world, "spare")).toEqual([
    "ReadyForProvisioning=True AttributesSetSuccessfully",
    "LimitedByQuotas=False ResourceQuotasAllocated",
    "Provisioning=True FakePodsInjected",
  ]);
  expect(world.said("ScaledUpGroup")).toEqual([
    expect.stringContaining("because CapacityBuffer shop/spare lacks room"),
  ]);
  expect(world.events.map(({ subject }) => subject.kind).sort()).toEqual(["CapacityBuffer", "ConfigMap"]);

  const before = [statusWrites(world).length, world.writes().length, world.events.length];
  await world.stop();
  await world.run("2h", 300_000);
  expect([statusWrites(world).length, world.writes().length, world.events.length]).toEqual(before);
  expect(world.ledgerMap().data).not.toContain("demand");
  expect(world.cluster.all("Node")[0].metadata.annotations["ballast/scale-down"]).toContain(
    "CapacityBuffer shop/spare would lose room",
  );

  world.cluster.remove("CapacityBuffer", { namespace: "shop", name: "spare" });
  await world.run("15m");
  expect(world.desired("main")).toBe(0);
});

test("real pods take a buffer's room at once, and the last node under a maximum", async () => {
  const world = await capacityRig();
  world.group("main", { zones: "a", max: 3 });
  world.cluster.put(buffer("spare", { replicas: 1 }));
  await world.run("60s");
  world.deploy("web");
  await world.pass();
  expect([world.running("web"), world.desired("main")]).toEqual([1, 2]);
  await world.run("60s");
  world.deploy("web", 3);
  await world.run("2m");
  expect([world.running("web"), world.desired("main")]).toEqual([3, 3]);
  expect(world.said("ScaledUpGroup").at(-1)).toContain("because pod shop/web-");
  expect(world.events.findLast(({ reason }) => reason === "NotTriggerScaleUp")).toMatchObject({
    subject: { kind: "CapacityBuffer" },
    message: expect.stringContaining("Raise the maximum of main to 4"),
  });
});

test("no node is drained whose pods the scheduler would put into the buffer's room", async () => {
  const world = await capacityRig();
  world.group("main", { zones: "a", desired: 2 });
  world.deploy("web", 2, { cpu: "600m" });
  world.cluster.put(buffer("spare", { replicas: 1 }));
  await world.run("2h", 120_000);
  expect(world.launched("main")).toHaveLength(3);
  expect(world.desired("main")).toBe(3);
});

test("scale-down still removes what neither pods nor the buffer need", async () => {
  const world = await capacityRig();
  world.group("main", { zones: "a", desired: 5 });
  world.deploy("web", 5, { cpu: "300m" });
  world.cluster.put(podTemplate("chunk", "300m"), buffer("spare", { replicas: 5 }));
  await world.run("1h");
  expect([world.desired("main"), world.launched("main").length, world.running("web")]).toEqual([2, 5, 5]);
});

test("launches for a buffer end when their nodes never join", async () => {
  const world = await capacityRig("--max-node-provision-time=2m");
  world.group("main", { zones: "a", node: { neverJoins: true } });
  world.cluster.put(buffer("spare", { replicas: 1 }));
  await world.run("2h", 120_000);
  expect(world.launched("main").length).toBeLessThanOrEqual(4);
  expect(world.said("NotTriggerScaleUp").at(-1)).toContain("did not help");
});

test.each([
  [{ scalableRef: web, percentage: 25 }, 3],
  [{ scalableRef: web, percentage: 25, replicas: 5 }, 5],
  [{ scalableRef: web, percentage: 100, replicas: 1, limits: { cpu: 2 } }, 4],
  [{ limits: { cpu: "4600m", memory: "1Gi" } }, 3],
  [{ replicas: 0 }, 0],
])("%j makes %i pods", async (spec, count) => {
  const world = await capacityRig();
  world.cluster.put(deployment(10), buffer("spare", spec));
  await world.pass();
  expect(named(world, "spare").status.replicas).toBe(count);
});

test("a percentage follows its Deployment, and holds while that cannot be read after a restart", async () => {
  const world = await capacityRig();
  world.group("main", { zones: "a" });
  world.cluster.put(deployment(3), buffer("spare", { scalableRef: web, percentage: 100 }));
  await world.run("60s");
  world.cluster.put(deployment(6));
  await world.run("2m");
  expect(world.desired("main")).toBe(2);
  await world.stop();
  world.cluster.refuses = ({ kind }) => kind === "Deployment" && new KubeError(503, "", "unavailable");
  await world.run("30m");
  expect([world.desired("main"), named(world, "spare").status.replicas]).toEqual([2, 6]);
});

test("buffers share what a ResourceQuota has left, oldest first, where its scope covers them", async () => {
  const world = await capacityRig();
  const resourceQuota = (name, hard, spec = {}) => ({
    kind: "ResourceQuota",
    metadata: { namespace: "shop", name },
    spec,
    status: { hard: { "requests.cpu": hard }, used: { "requests.cpu": "1" } },
  });
  world.cluster.put(resourceQuota("team", "6"), resourceQuota("idle", "0", { scopes: ["BestEffort"] }));
  world.cluster.put(buffer("old", { replicas: 2 }));
  await world.run("10s");
  world.cluster.put(buffer("new", { replicas: 2 }));
  await world.pass();
  expect(["old", "new"].map((name) => named(world, name).status.replicas)).toEqual([2, 1]);
  expect(named(world, "new").status.conditions[1]).toMatchObject({
    status: "True",
    message: "It has 1 of its 2 pods, because of ResourceQuota team.",
  });
});

test("with injection alone, the status that another controller wrote decides", async () => {
  const world = await rig("--capacity-buffer-pod-injection-enabled");
  world.group("main", { zones: "a" });
  const status = { replicas: 2, podTemplateRef: { name: "theirs" } };
  world.cluster.put(podTemplate("theirs"), { ...buffer("spare", { replicas: 5 }), status });
  await world.run("20s");
  expect([world.desired("main"), conditions(world, "spare")]).toEqual([2, ["Provisioning=True FakePodsInjected"]]);
});

test("taking over a buffer that upstream serves writes nothing", async () => {
  const world = await capacityRig();
  world.group("main", { zones: "a", desired: 1 });
  const name = "capacitybuffer-spare-pod-template";
  const condition = (type, status, reason, message) => ({
    type,
    status,
    reason,
    message,
    lastTransitionTime: "2029-01-01T00:00:00Z",
  });
  const { metadata } = world.cluster.put({
    ...buffer("spare", { replicas: 1 }),
    status: {
      replicas: 1,
      podTemplateRef: { name },
      podTemplateGeneration: 1,
      provisioningStrategy: "buffer.x-k8s.io/active-capacity",
      conditions: [
        condition("ReadyForProvisioning", "True", "AttributesSetSuccessfully", "ready"),
        condition("LimitedByQuotas", "False", "ResourceQuotasAllocated", ""),
        condition("Provisioning", "True", "FakePodsInjected", ""),
      ],
    },
  });
  const ownerReferences = [{ uid: metadata.uid }];
  world.cluster.put({ ...podTemplate("chunk"), metadata: { namespace: "shop", name, generation: 1, ownerReferences } });
  await world.run("20m");
  expect([statusWrites(world), world.writes()]).toEqual([[], []]);
});
