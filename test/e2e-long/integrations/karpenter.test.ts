// docs/integrations/karpenter.md, under real requests and AWS's delays. The tests run in order.
import { beforeAll, expect, test } from "vitest";
import { getThrough } from "../../../sandbox/dataplane/client.ts";
import { type DataPlane, startDataPlane } from "../../../sandbox/dataplane/index.ts";
import { targetGroupBindings } from "../../../src/api/binding.ts";
import { nodes, pods } from "../../../src/api/resources.ts";
import { seconds, sleep } from "../../../src/common/clock.ts";
import { ballast } from "../../support/command.ts";
import { eventually, type Space, useWorld } from "../../support/world.ts";
import { fileOf, forTheChart, install, valuesOf } from "./support.ts";

const world = useWorld({ ...forTheChart, aws: { profile: "realistic" }, speed: 10, nodes: 2 });
const pool = { "karpenter.sh/nodepool": "default" };
const patienceMs = 300_000;
const hostnames: Record<string, string> = {};
let plane: DataPlane;

async function addPoolNodes(count: number, taints = [{ key: "pool", effect: "NoSchedule" }]) {
  return world.addNodes(count, { node: { labels: pool, taints } });
}
const tolerations = [{ key: "pool", operator: "Exists" }];

const podsOn = (node: string) => world.kube.list(pods, { fieldSelector: `spec.nodeName=${node}` });

/** Karpenter's termination: taint and label, evict the DaemonSets' pods last, wait 5 s at least, terminate. */
async function removeAsKarpenter({ id, privateDnsName: name }) {
  const { spec } = await world.root.get(nodes, name);
  await world.root.patch(nodes, name, {
    metadata: { labels: { "node.kubernetes.io/exclude-from-external-load-balancers": "karpenter" } },
    spec: { taints: [...(spec.taints ?? []), { key: "karpenter.sh/disrupted", effect: "NoSchedule" }] },
  });
  const leastDrain = sleep(world.clock, seconds(5));
  const isDaemon = ({ metadata }) => metadata.ownerReferences?.[0]?.kind === "DaemonSet";
  const toleratesTaint = ({ spec }) =>
    spec.tolerations?.some(({ key, effect }) => effect !== "NoExecute" && (!key || key === "karpenter.sh/disrupted"));
  await eventually(async () => {
    const waiting = (await podsOn(name)).filter((pod) => !toleratesTaint(pod));
    const due = waiting.every(isDaemon) ? waiting : waiting.filter((pod) => !isDaemon(pod));
    for (const { metadata } of due) if (!metadata.deletionTimestamp) await world.kube.evict(metadata);
    expect(waiting).toHaveLength(0);
  }, patienceMs);
  await leastDrain;
  world.aws.ec2.terminateInstance(id);
}

/** The statuses of the requests that were sent during a change, and until every node of the ALB knew of it. */
async function statusesDuring(hostname: string, change: () => Promise<unknown>) {
  const statuses: number[] = [];
  let isDone = false;
  const changing = change()
    .then(() => sleep(world.clock, seconds(60)))
    .finally(() => (isDone = true));
  while (!isDone) {
    statuses.push((await getThrough(plane.proxy, hostname, hostname)).status);
    await sleep(world.clock, 100);
  }
  await changing;
  console.log(`${statuses.filter((status) => status !== 200).length} of ${statuses.length} requests failed`);
  return [...new Set(statuses)];
}

/** Waits until the ALB really uses this many healthy targets. */
async function untilServing(type: string, count: number) {
  await eventually(async () => {
    const [{ spec }] = await world.kube.list(targetGroupBindings, { namespace: type === "ip" ? "shop" : "by-node" });
    const health = world.aws.elb.targetsOf(spec.targetGroupARN);
    expect(health.map(({ state }) => state).filter((state) => !state.endsWith("draining"))).toEqual(
      Array(count).fill("healthy"),
    );
  }, patienceMs);
  await sleep(world.clock, seconds(60));
}

const findings = async () => (await ballast(world, ["doctor", "--check=bindings"])).stdout;
let shop: Space;

beforeAll(async () => {
  plane = await startDataPlane(world);
  await install(world);
  shop = await world.namespace({ name: "shop" });
  const byNode = await world.namespace({ name: "by-node" });
  await Promise.all([shop.service("web"), shop.ingress("web"), shop.apply(fileOf("karpenter", "budget.yaml"))]);
  await byNode.app("web", { serviceType: "NodePort" });
  await byNode.ingress("web", { annotations: { "target-type": "instance" } });
  [hostnames.ip, hostnames.instance] = await Promise.all([shop.hostname("web"), byNode.hostname("web")]);
  return () => plane.stop();
});

test("ip targets lose nothing, even with both pods on the node", { timeout: 600_000 }, async () => {
  const [old] = await addPoolNodes(1);
  await shop.deployment("web", { podSpec: { nodeSelector: pool, tolerations } });
  await untilServing("ip", 2);
  await addPoolNodes(1);
  expect(await statusesDuring(hostnames.ip, () => removeAsKarpenter(old))).toEqual([200]);
});

async function addDelayedNode(taints?) {
  const [node] = await addPoolNodes(1, taints);
  await eventually(async () =>
    expect(await podsOn(node.privateDnsName)).toMatchObject([{ status: { phase: "Running" } }]),
  );
  await untilServing("instance", 4);
  return node;
}

test("instance targets lose nothing to an empty node's removal, by default", { timeout: 600_000 }, async () => {
  const empty = await addDelayedNode([]);
  expect(await statusesDuring(hostnames.instance, () => removeAsKarpenter(empty))).toEqual([200]);
});

test("they lose requests where a taint keeps the delay off, and doctor warns", { timeout: 600_000 }, async () => {
  const [empty] = await addPoolNodes(1);
  await untilServing("instance", 4);
  await eventually(async () => expect(await findings()).toMatch(/WARN +TGB006/));
  expect(await statusesDuring(hostnames.instance, () => removeAsKarpenter(empty))).not.toEqual([200]);
});

test("with the guide's values they lose none there, and doctor is content", { timeout: 600_000 }, async () => {
  await install(world, valuesOf("karpenter"));
  const empty = await addDelayedNode();
  await eventually(async () => expect(await findings()).toMatch(/^ok /m));
  expect(await statusesDuring(hostnames.instance, () => removeAsKarpenter(empty))).toEqual([200]);
});
