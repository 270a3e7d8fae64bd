import { expect, test } from "vitest";
import { node, pod } from "../../../support/manifests.ts";
import { rig } from "../up/rig.ts";
import { busy, decide, prefix, timeAgo } from "./scenario.ts";

const key = "karpenter.sh/do-not-disrupt";
const values = [
  ["true", /do-not-disrupt$/],
  [" True ", /do-not-disrupt$/],
  ["1h", /do-not-disrupt until 2026-06-01T12:30:00Z$/],
  ["2 days", /with "2 days", which counts as true \(write true, false or a duration/],
  ["", /with "", which counts as true/],
  ["29m", undefined],
  ["false", undefined],
];

test.each(values)("%j on a pod that started 30 minutes ago", async (value, verdict) => {
  const annotations = { [key]: value, [`${prefix}safe-to-evict`]: "true" };
  const { why } = await decide([
    busy("home"),
    node("a"),
    pod("web", { on: "a", annotations, status: { startTime: timeAgo(30) } }),
  ]);
  expect(why.a).toEqual(verdict && expect.stringMatching(verdict));
});

test.each(values)("%j on a node that is 30 minutes old", async (value, verdict) => {
  const annotated = node("a", { annotations: { [key]: value } });
  annotated.metadata.creationTimestamp = timeAgo(30);
  expect((await decide([annotated])).why.a).toEqual(verdict && expect.stringMatching(verdict));
});

test.each([
  ["a DaemonSet's pod", { owner: "DaemonSet/agent" }, []],
  ["a pod that has yet to start", { annotations: { [key]: "1s" } }, []],
  ["a finished pod", { status: { phase: "Succeeded" } }, ["a"]],
  ["a terminating pod", { metadata: { deletionTimestamp: timeAgo(0) } }, ["a"]],
])("on %s", async (_, options, due) => {
  expect(
    (await decide([busy("home"), node("a"), pod("web", { on: "a", annotations: { [key]: "true" }, ...options })])).due,
  ).toEqual(due);
});

async function scene(options) {
  const world = await rig("--scale-down-unneeded-time=0");
  world.group("main", { zones: "a", counts: [1] });
  world.group("home", { zones: "b", counts: [1], min: 1, max: 1 });
  world.cluster.step(world.aws);
  const on = world.launched("main")[0].privateDnsName;
  world.deploy("web", 0);
  return { world, on, web: world.cluster.put(pod("web", { on, ...options })).metadata };
}

test("on an expendable pod", async () => {
  const { world, on } = await scene({ annotations: { [key]: "true" }, spec: { priority: -100 } });
  await world.run("20s");
  expect(world.cluster.get("Node", { name: on }).metadata.annotations["ballast/scale-down"]).toBe(
    `kept: pod shop/web is annotated ${key}`,
  );
});

test.each(["Pod", "Node"])("on a %s, while an eviction waits to be tried again", async (kind) => {
  const { world, on, web } = await scene();
  world.cluster.forbidden = /^web$/;
  await world.run("20s");
  world.cluster.patch(kind, kind === "Pod" ? web : { name: on }, { metadata: { annotations: { [key]: "true" } } });
  world.cluster.forbidden = undefined;
  await world.run("30s");
  expect([world.cluster.get("Pod", web)?.spec.nodeName, world.said("ScaleDownAbandoned")]).toEqual([
    on,
    [expect.stringContaining(key)],
  ]);
});
