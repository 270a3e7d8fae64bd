import { expect, test } from "vitest";
import { scalingRemedy } from "../../unit/remedies/autoscaler.ts";
import { budget } from "../../unit/scaling/down/scenario.ts";
import {
  editTemplate,
  evictions,
  expectAtRest,
  moves,
  outdatedGroup,
  scattered,
  status,
  until,
} from "../../unit/scaling/moves/world.ts";
import { noRebalancing, zone } from "../../unit/scaling/up/rig.ts";

/** Puts `web` behind a load balancer in zones a and b. No controller registers its targets. */
function expose({ aws, cluster, network }, targetType) {
  const { arn } = aws.elb.addTargetGroup({
    Name: "web",
    VpcId: network.vpc.id,
    Port: 80,
    Protocol: "HTTP",
    TargetType: targetType,
  });
  const Subnets = network.privateSubnets.slice(0, 2).map(({ id }) => id);
  const LoadBalancerArn = aws.elb.addLoadBalancer({ Name: "web", Scheme: "internal", Subnets }).arn;
  aws.elb.addListener({
    LoadBalancerArn,
    Port: 80,
    Protocol: "HTTP",
    DefaultActions: [{ Type: "forward", TargetGroupArn: arn }],
  });
  const metadata = { namespace: "shop", name: "web" };
  cluster.put(
    {
      kind: "TargetGroupBinding",
      metadata,
      spec: { targetGroupARN: arn, targetType, serviceRef: { name: "web", port: 80 } },
    },
    { kind: "Service", metadata, spec: { selector: { app: "web" } } },
  );
  return arn;
}

test("a move waits for its new node to be a healthy target, and is undone when it never is", async () => {
  const { world, old } = await outdatedGroup({ desired: 1 });
  world.deploy("web", 2, { cpu: "600m" });
  for (const { metadata } of world.cluster.podsOf("web")) world.cluster.remove("Pod", metadata);
  const TargetGroupArn = expose(world, "instance");
  world.aws.elb.addTargets({ TargetGroupArn, Targets: [{ Id: world.launched("main")[0].id }] });
  await world.run("5m");
  expect(status(world, old[0])).toMatch(/, but its replacement is not yet a healthy target of target group web$/);
  await until(world, () => world.desired("main") === 1, 12);
  await world.pass();
  expect(world.said("MoveAbandoned")[0]).toMatch(/did not become a healthy target of target group web/);
  expectAtRest(world, { main: 1 });
  expect(evictions(world)).toBe(0);
});

test("a replacement is sought in a zone that its pods' load balancer has", async () => {
  const { world } = await outdatedGroup({ zones: "ac", counts: [2, 0], zonePreference: [zone("c")], ...noRebalancing });
  world.stockRole({
    plus: ["elasticloadbalancing:DescribeTargetGroups", "elasticloadbalancing:DescribeLoadBalancers"],
  });
  expose(world, "ip");
  await until(world, () => moves(world)[0]?.stage === "draining", 10);
  expect([world.counts("main"), evictions(world)]).toEqual([[3, 0], 0]);
});

test("a move whose drain is refused again and again is given up", async () => {
  const { world, old } = await outdatedGroup({ desired: 1 });
  world.deploy("web", 2, { cpu: "600m" });
  for (const { metadata } of world.cluster.podsOf("web")) world.cluster.remove("Pod", metadata);
  const TargetGroupArn = expose(world, "instance");
  const nodeSelector = { matchLabels: { "kubernetes.io/hostname": old[0] } };
  world.cluster.patch("TargetGroupBinding", { namespace: "shop", name: "web" }, { spec: { nodeSelector } });
  world.aws.elb.addTargets({ TargetGroupArn, Targets: [{ Id: world.launched("main")[0].id }] });
  await world.run("24m");
  expect(world.said("MoveAbandoned")[0]).toMatch(/it waited too long: it is the last healthy target/);
  expectAtRest(world, { main: 1 });
});

test("a move's next nodes stay cordoned while its drain uses up a PodDisruptionBudget", async () => {
  const { world } = await scattered("--node-delete-delay-after-taint=2m");
  const cordoned = () => world.cluster.all("Node").filter(({ spec }) => spec.unschedulable).length;
  await until(world, () => cordoned() === 3);
  world.cluster.put(budget("web", 0));
  await world.run("40s");
  expect([cordoned(), world.said("ClusterAutoscalerCleanup")]).toEqual([3, []]);
});

scalingRemedy(
  "RetirementBlocked",
  "run another pod of the Service",
  (world) => {
    world.group("main", { zones: "a", desired: 1 });
    world.deploy("web");
    expose(world, "ip");
    editTemplate(world);
    return {
      takes: "2m",
      says: /is the only Ready pod behind .* Run another of its pods on another node/,
      follow: () => world.deploy("web", 2),
      works: () => expect(world.said("MoveStarted")).not.toEqual([]),
    };
  },
  ["--replace-outdated"],
);
