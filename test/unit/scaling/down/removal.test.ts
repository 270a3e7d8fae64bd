import { describe, expect, test } from "vitest";
import { boundClaim, inZones, mounting, pod } from "../../../support/manifests.ts";
import { rig, zone } from "../up/rig.ts";

const hurried = ["--scale-down-unneeded-time=0"];
const attachment = (nodeName, volume) => ({
  kind: "VolumeAttachment",
  metadata: { name: `csi-${volume}` },
  spec: { nodeName, attacher: "ebs.csi.aws.com", source: { persistentVolumeName: volume } },
});

/** A node of group `main` in zone a, and one with room in zone b that has to stay. */
async function scene(...flags) {
  const world = await rig(...hurried, ...flags);
  world.group("main", { zones: "a", counts: [1] });
  world.group("home", { zones: "b", counts: [1], min: 1, max: 1 });
  world.cluster.step(world.aws);
  const [node, home] = ["main", "home"].map((name) => world.launched(name)[0].privateDnsName);
  return { world, node, home };
}

describe("an attached volume", () => {
  test("keeps the instance until it is detached", async () => {
    const { world, node } = await scene();
    const { metadata } = world.cluster.put(attachment(node, "data"));
    await world.run("90s");
    expect(world.desired("main")).toBe(1);
    world.cluster.remove("VolumeAttachment", metadata);
    await world.run("10s");
    expect([world.desired("main"), world.said("VolumeDetachTimedOut")]).toEqual([0, []]);
  });

  test("does so only within a bound", async () => {
    const { world, node } = await scene();
    world.cluster.put(attachment(node, "data"));
    await world.run("140s");
    expect([world.desired("main"), world.said("VolumeDetachTimedOut")]).toEqual([0, [expect.stringContaining("data")]]);
  });

  test("of a DaemonSet's pod is not waited for", async () => {
    const { world, node } = await scene();
    world.cluster.put(...boundClaim("logs"), attachment(node, "logs"));
    world.cluster.put(pod("agent", { on: node, owner: "DaemonSet/agent", spec: mounting("logs") }));
    await world.run("20s");
    expect(world.desired("main")).toBe(0);
  });
});

test.each([
  ["anywhere", undefined, 0],
  [
    "only in its present zone",
    [{ matchLabelExpressions: [{ key: "topology.kubernetes.io/zone", values: [zone("a")] }] }],
    1,
  ],
])("a pod's ephemeral volume is made anew, by a class that works %s", async (_, allowedTopologies, desired) => {
  const { world, node } = await scene();
  const [claim, volume] = boundClaim("job-scratch", { spec: { nodeAffinity: inZones(zone("a")) } });
  claim.metadata.ownerReferences = [{ kind: "Pod", name: "job", uid: "uid-pod-job", controller: true }];
  claim.spec.storageClassName = "gp3";
  const settings = { provisioner: "ebs.csi.aws.com", volumeBindingMode: "WaitForFirstConsumer", allowedTopologies };
  world.cluster.put(claim, volume, { kind: "StorageClass", metadata: { name: "gp3" }, ...settings });
  world.deploy("job", 0);
  world.cluster.put(pod("job", { on: node, spec: { volumes: [{ name: "scratch", ephemeral: {} }] } }));
  await world.run("20s");
  expect(world.desired("main")).toBe(desired);
});

test("a removal whose pods lose their room before the eviction is given up", async () => {
  const { world, node, home } = await scene("--node-delete-delay-after-taint=30s");
  world.deploy("web", 0);
  world.cluster.put(pod("web", { on: node, cpu: "900m" }));
  await world.run("10s");
  world.cluster.put(pod("newcomer", { on: home, cpu: "1500m" }));
  await world.run("40s");
  expect(world.cluster.get("Pod", { namespace: "shop", name: "web" })?.spec.nodeName).toBe(node);
  expect(world.said("ScaleDownAbandoned")).toEqual(["It stays, as pod shop/web no longer has room elsewhere."]);
});
