import { expect, test } from "vitest";
import { planScaleDown } from "../../../../src/scaling/down/decide/plan.ts";
import {
  attachLimit,
  boundClaim,
  hostKey,
  inZones,
  mounting,
  node,
  pod,
  required,
  spreadOver,
  termFor,
  zoneKey,
} from "../../../support/manifests.ts";
import { busy, circumstances, decide, minutesAgo, timeAgo } from "./scenario.ts";

const idle = (name, podOptions = {}, nodeOptions = {}) => [
  node(name, nodeOptions),
  pod(`on-${name}`, { on: name, cpu: "2", ...podOptions }),
];
const removal = { drains: true, disruptions: [] };

test("two nodes do not both count on the same free room, and the senior one gets it", async () => {
  const tight = [busy("home", 2), idle("x", {}, { pods: "1" }), idle("y", {}, { pods: "1" })];
  const { unneeded, why } = await decide(tight, { since: { y: minutesAgo(90) } });
  expect(unneeded).toEqual(["y"]);
  expect(why.x).toMatch(/^kept: pod shop\/on-x has nowhere else to go: the nodes that suit it lack cpu$/);
});

test("two nodes do not count on each other", async () => {
  const { unneeded, why } = await decide([idle("x"), idle("y")]);
  expect(unneeded).toEqual(["x"]);
  expect(why.y).toContain("no other ready node is staying");
});

test("an empty node is removed rather than taking a drained node's pods", async () => {
  expect((await decide([idle("x"), node("y")])).unneeded).toEqual(["y"]);
});

test.each([
  ["is being removed", node("other"), { removing: { other: removal } }],
  ["has an instance that is terminating", node("other"), { inactive: ["other"] }],
  ["is unready", node("other", { ready: false, labels: { group: "none" } }), {}],
  [
    "is in a group being rolled",
    node("other", { labels: { group: "old" } }),
    { groups: { old: { hold: "an update is under way" } } },
  ],
  [
    "another shard is removing",
    node("other", {
      labels: { group: "none" },
      spec: { taints: [{ key: "ToBeDeletedByClusterAutoscaler", effect: "NoSchedule" }] },
    }),
    {},
  ],
])("no pod is planned onto a node that %s", async (_name, other, options) => {
  const tolerant = { spec: { tolerations: [{ operator: "Exists" }] } };
  const { unneeded, why } = await decide([idle("x", tolerant), other], options);
  expect(unneeded).toEqual([]);
  expect(why.x).toContain("nowhere else to go");
});

test("a node outside the groups takes pods, and is never evaluated", async () => {
  const { due, why } = await decide([idle("x"), node("other", { labels: { group: "none" } })]);
  expect({ due, why }).toEqual({ due: ["x"], why: {} });
});

test("room is left for pending pods, and for those of a drain under way", async () => {
  const cluster = [busy("home", 2), idle("x", {}, { pods: "1" })];
  expect((await decide(cluster)).unneeded).toEqual(["x"]);
  expect((await decide([cluster, pod("pending", { cpu: "1" })])).unneeded).toEqual([]);
  expect((await decide([cluster, idle("y")], { removing: { y: removal } })).unneeded).toEqual([]);
  expect(
    (await decide([cluster, pod("gated", { cpu: "1", spec: { schedulingGates: [{ name: "g" }] } })])).unneeded,
  ).toEqual(["x"]);
});

test("an empty node stays for a pending pod that fits only there", async () => {
  expect((await decide([busy("home", 0), node("new"), pod("pending")])).why.new).toContain(
    "pod shop/pending has nowhere else",
  );
});

test("a terminating pod needs room only if its successor is yet to be made", async () => {
  const ending = (owner) => [busy("home", 0), idle("x", { owner, metadata: { deletionTimestamp: timeAgo(-1) } })];
  expect((await decide(ending("ReplicaSet/web"))).unneeded).toEqual(["x"]);
  expect((await decide(ending("StatefulSet/db"))).unneeded).toEqual([]);
});

test("the last node of a zone stays for a volume there", async () => {
  const data = boundClaim("data", { spec: { nodeAffinity: inZones("b") } });
  const { why } = await decide([busy("home"), idle("x", { spec: mounting("data") }, { zone: "b" }), data]);
  expect(why.x).toContain(`volume data of claim shop/data needs a node with ${zoneKey}=b`);
});

test("the last node of a zone stays when its pod could not be spread while the node drains", async () => {
  const web = { labels: { app: "web" }, spec: spreadOver("web", zoneKey) };
  const { why } = await decide([busy("home"), pod("peer", { on: "home", ...web }), idle("x", web, { zone: "b" })]);
  expect(why.x).toContain("would exceed its maximum skew");
});

test("moved pods repel one another", async () => {
  const web = { labels: { app: "web" }, spec: required("podAntiAffinity", [termFor("web", hostKey)]) };
  expect((await decide([busy("home"), idle("x", web), idle("y", web)])).unneeded).toEqual(["x"]);
});

test("no plan exceeds an attach limit, and an exclusive volume moves with its pod", async () => {
  const withVolume = (name) => [
    idle(name, { spec: mounting(name) }),
    attachLimit(name, 1),
    boundClaim(name, { accessModes: ["ReadWriteOncePod"] }),
  ];
  const { unneeded, why } = await decide([busy("home"), attachLimit("home", 1), withVolume("x"), withVolume("y")]);
  expect(unneeded).toEqual(["x"]);
  expect(why.y).toContain("can attach only 1 volumes");
});

test("nodes that there was no time to evaluate stay", async () => {
  expect((await decide([node("x")], { isOverdue: () => true })).why.x).toContain("--scale-down-simulation-timeout");
});

test("a plan offers to pause at every pod that it moves, and packs the cluster tight", async () => {
  const names = Array.from({ length: 40 }, (_, index) => `n${index}`);
  const pods = names.flatMap((on) =>
    Array.from({ length: 10 }, (_, index) => pod(`${on}-${index}`, { on, owner: "ReplicaSet/web" })),
  );
  const given = circumstances([names.map((name) => node(name)), pods]);
  await given.state.whatIf(() => {
    const work = planScaleDown(given);
    let pauses = 0;
    let step = work.next();
    for (; !step.done; step = work.next()) pauses += 1;
    expect(pauses).toBeGreaterThan(300);
    expect(step.value.kept).toHaveLength(10);
  });
});
