import { expect, test } from "vitest";
import { parse } from "yaml";
import { configMaps, leases } from "../../../src/api/resources.ts";
import { spreadOver, zoneKey } from "../../support/manifests.ts";
import { useScaling } from "../../support/scaling.ts";
import { eventually } from "../../support/world.ts";

const scaling = useScaling({ flags: ["--scale-down-enabled=false"] });
const { world } = scaling;

async function toldIn(namespace, reason) {
  return eventually(async () => {
    const events = await world.events();
    const event = events.find((each) => each.metadata.namespace === namespace && each.reason === reason);
    expect(event).toMatchObject({ source: { component: "cluster-autoscaler" }, involvedObject: { kind: "Pod" } });
    return event.message;
  });
}

test.concurrent("a pod with a zonal volume gets one node, in its zone", async () => {
  const space = await world.namespace();
  await scaling.managedGroup("pinned", { zonePreference: [scaling.zone("a"), scaling.zone("c")] });
  await scaling.volume(space, "data", "b");
  await scaling.pods(space, "metrics", { group: "pinned", claim: "data" });
  await space.readyPods("metrics", 1);
  expect(scaling.counts("pinned")).toEqual([0, 1, 0]);
  expect(await toldIn(space.name, "TriggeredScaleUp")).toBe(
    `pod triggered scale-up: [{pinned 0->1 (max: 10)}] in ${scaling.zone("b")}`,
  );
});

test.concurrent("a group that cannot name zones gets surplus nodes until the zone is reached", async () => {
  const space = await world.namespace();
  await scaling.group("old", { launchConfiguration: true, zonePreference: [scaling.zone("a"), scaling.zone("c")] });
  await scaling.volume(space, "data", "b");
  await scaling.pods(space, "metrics", { group: "old", claim: "data" });
  await space.readyPods("metrics", 1);
  expect(scaling.counts("old")).toEqual([1, 1, 1]);
});

test.concurrent("pods that spread over zones get all their zones from zero", async () => {
  const space = await world.namespace();
  await scaling.group("spread");
  const podSpec = spreadOver("web", zoneKey, { minDomains: 3 });
  await scaling.pods(space, "web", { group: "spread", replicas: 9, requests: { cpu: "600m" }, podSpec });
  await space.readyPods("web", 9);
  expect(scaling.counts("spread")).toEqual([1, 1, 1]);
});

test.concurrent("a pod that no group can serve gets an Event that says why", async () => {
  const space = await world.namespace();
  await scaling.group("full", { zones: "a", max: 0 });
  await scaling.pods(space, "web", { group: "full" });
  await eventually(async () => {
    const messages = (await world.events()).map(({ message }) => message);
    expect(messages).toContainEqual(expect.stringContaining("--auto-scaling-group-name=full --max-size 1"));
  });
  expect(await toldIn(space.name, "NotTriggerScaleUp")).toContain("No group can add a node for this pod.");
});

test("it holds the Cluster Autoscaler's Lease, and serves its status, health and metrics", async () => {
  const get = (resource, name) => world.kube.get(resource, { namespace: "kube-system", name });
  await eventually(async () => {
    expect((await get(leases, "cluster-autoscaler")).spec.holderIdentity).toBeTruthy();
    expect(parse((await get(configMaps, "cluster-autoscaler-status")).data.status).autoscalerStatus).toBe("Running");
  });
  const text = async (path) => (await world.controller.get("autoscaler", path)).body;
  expect(await text("/health-check")).toBe("OK");
  expect(await text("/metrics")).toContain("cluster_autoscaler_cluster_safe_to_autoscale 1");
});
