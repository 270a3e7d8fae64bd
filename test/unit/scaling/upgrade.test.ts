// Against the autoscaler's records as release 6039a59 wrote them. RELEASED names a checkout of it, to record them again.
import { readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { expect, test } from "vitest";
import { deregistrationRequestsOf } from "../../../src/api/deregistration-requests.ts";
import { recordOf } from "../../../src/scaling/drain/decide/annotations.ts";
import { noticeOn } from "../../../src/scaling/groups/decide/interruption-notice.ts";
import { rig } from "./up/rig.ts";

const fixture = new URL("../../fixtures/6039a59/autoscaler.json", import.meta.url);
const readReleased = () => JSON.parse(readFileSync(fixture, "utf8"));
const selecting = (labels) => ({ spec: { nodeSelector: labels } });

/** An emptied group whose nodes had an undeclared label, one that backs off, and a launch whose node has yet to join. */
async function leaveState(start) {
  const world = await start("--max-node-startup-time=1m");
  const learnt = world.group("learnt", { zones: "a", counts: [1], node: { labels: { pool: "web" } } });
  world.group("main", { zones: "a", counts: [1] });
  world.group("short", { zones: "b" });
  await world.run("2m");
  learnt.desired = 0;
  await world.run("2m");
  const endShortage = world.aws.autoScaling.failLaunches();
  world.deploy("batch", 1, selecting({ group: "short" }));
  await world.run("30s");
  endShortage();
  world.deploy("api", 3, selecting({ group: "main" }));
  await world.run("5s");
  await world.stop();
  return world;
}

function recordsIn({ cluster }) {
  const maps = cluster.all("ConfigMap").filter(({ metadata }) => metadata.labels?.["ballast/state"]);
  return {
    maps: Object.fromEntries(maps.map(({ metadata, data }) => [metadata.name, data])),
    nodes: Object.fromEntries(cluster.all("Node").map(({ metadata }) => [metadata.name, metadata.annotations])),
  };
}

test.runIf(process.env.RELEASED)("records what the release stores", async () => {
  const load = (path) => import(resolve(process.env.RELEASED ?? "", "test/unit/scaling", path));
  const drain = new (await load("interruptions/rig.ts")).Rig();
  drain.addPod("web-1", "a");
  drain.addPod("web-2", "b");
  drain.targets = { "web-1": "healthy", "web-2": "healthy" };
  drain.warn("termination", 1800, { hooks: ["ballast"] });
  await drain.until(15);
  expect(drain.withdrawn).toEqual(["web-1"]);
  const records = recordsIn(await leaveState((await load("up/rig.ts")).rig));
  writeFileSync(fixture, `${JSON.stringify({ ...records, draining: drain.node.metadata.annotations }, null, 2)}\n`);
});

test("an upgrade writes nothing, and continues from the release's launch, back-off and templates", async () => {
  const { maps, nodes } = readReleased();
  const world = await leaveState(rig);
  const { cluster } = world;
  for (const [name, data] of Object.entries(maps)) {
    cluster.put({ ...cluster.get("ConfigMap", { namespace: "kube-system", name }), data });
  }
  for (const [name, annotations] of Object.entries(nodes)) {
    const node = cluster.get("Node", { name });
    cluster.put({ ...node, metadata: { ...node.metadata, annotations } });
  }
  const before = world.writes();
  await world.pass();
  expect(recordsIn(world)).toEqual({ maps, nodes });
  await world.run("1m");
  expect([world.writes(), world.running("api"), world.said("StateLost")]).toEqual([before, 3, []]);
  world.deploy("web", 1, selecting({ pool: "web" }));
  await world.run("1m");
  expect([world.running("web"), ...["learnt", "main", "short"].map(world.desired)]).toEqual([1, 1, 3, 0]);
});

test("the annotations of a drain that the release began are read whole", () => {
  const { draining } = readReleased();
  expect(recordOf(draining)).toEqual({ cordoned: true });
  expect(noticeOn(draining)).toEqual({ kind: "termination", deadline: 1_800_000, hooks: ["ballast"] });
  expect(deregistrationRequestsOf(draining)).toEqual(JSON.parse(draining["ballast/withdrawn-pods"]).pods);
  expect(deregistrationRequestsOf(draining)).toMatchObject([
    { name: "web-1", addresses: ["web-1"], services: ["web"] },
  ]);
});
