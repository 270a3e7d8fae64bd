import { expect } from "vitest";
import { formatNotice } from "../../../src/scaling/groups/decide/interruption-notice.ts";
import { eventually } from "../../support/eventually.ts";
import { templateTag } from "../../support/groups.ts";
import { remedy } from "../../support/remedies/index.ts";
import { rig } from "../scaling/up/rig.ts";
import { active, grant, permission, restart, scalingRemedy } from "./autoscaler.ts";

const hurried = ["--scale-down-unneeded-time=0", "--scale-down-delay-after-add=0"];
const shrinksTo = (world, size) => () => expect(world.desired("main")).toBe(size);
const terminate = "autoscaling:TerminateInstanceInAutoScalingGroup";

scalingRemedy("InvalidGroupOption", "write a duration", (world) => {
  const key = `${templateTag}autoscaling-options/scaledownunneededtime`;
  const { tags } = world.group("main", { zones: "a", counts: [1], tags: { [key]: "soon" } });
  const follow = ({ named }) => Object.assign(tags, { [key]: named[0] });
  return { says: /Write .*?\b(\d+s)\b/, follow, clears: "4m", works: shrinksTo(world, 0) };
});

scalingRemedy("InvalidGroupOption", "write a budget", (world) => {
  world.flags = hurried;
  const key = "ballast/disruption-budget";
  const { tags } = world.group("main", { zones: "a", counts: [1], tags: { [key]: "nodes=some" } });
  const follow = ({ named }) => Object.assign(tags, { [key]: `nodes=${named[0]}` });
  return { says: /allows no removal: .*Write .*?\b(\d+%)/, follow, clears: "4m", works: shrinksTo(world, 0) };
});

scalingRemedy("InvalidGroupOption", "spell the tag", (world) => {
  const { tags } = world.group("main", { zones: "a", counts: [1], tags: { "ballast/disruption-budgets": "nodes=0" } });
  const works = () =>
    expect(world.cluster.all("Node")[0].metadata.annotations["ballast/scale-down"]).toMatch(/allows no removal/);
  world.flags = ["--scale-down-unneeded-time=3m"];
  const follow = ({ named }) => delete Object.assign(tags, { [named[0]]: "nodes=0" })["ballast/disruption-budgets"];
  return { says: /Did you mean (\S+)\?/, follow, clears: "4m", works };
});

scalingRemedy("ScaleDownHeldByRebalancing", "suspend rebalancing", (world) => {
  world.flags = hurried;
  world.group("main", { zones: "ab", counts: [2, 2] });
  world.cluster.step(world.aws);
  const annotations = { "cluster-autoscaler.kubernetes.io/scale-down-disabled": "true" };
  for (const { privateDnsName: name } of world.launched("main").slice(2))
    world.cluster.patch("Node", { name }, { metadata: { annotations } });
  return { takes: "2m", says: /or suspend rebalancing: aws /, clears: "4m", works: shrinksTo(world, 2) };
});

scalingRemedy("ScaleDownFailed", "grant the action", (world) => {
  world.flags = hurried;
  world.stockRole({ minus: [terminate] });
  world.group("main", { zones: "a", counts: [1] });
  const follow = ({ named }) => grant(world, named, [terminate]);
  return { says: permission, follow, again: () => {}, clears: "8m", works: shrinksTo(world, 0) };
});

scalingRemedy("VolumeDetachTimedOut", "wait longer for a slow driver", (world) => {
  world.flags = [...hurried, "--max-volume-detach-time=10s"];
  const group = world.group("main", { zones: "a" });
  const removeSlowly = async () => {
    world.deploy("db");
    await world.run("60s");
    const { nodeName } = world.cluster.podsOf("db")[0].spec;
    const spec = { nodeName, attacher: "ebs.csi.aws.com", source: { persistentVolumeName: "data" } };
    const { metadata } = world.cluster.put({ kind: "VolumeAttachment", metadata: { name: "data" }, spec });
    world.deploy("db", 0);
    await world.run("3m");
    world.cluster.remove("VolumeAttachment", metadata);
  };
  const follow = ({ named }) => restart(world, `${named[0]}=10m`);
  const works = () => expect([group.desired, world.launched("main").length]).toEqual([0, 2]);
  return removeSlowly().then(() => ({ says: /or raise (--[\w-]+)/, follow, again: removeSlowly, works }));
});

/** An ALB in zones a and b, whose target group is bound to the Service `web`. */
function bind({ aws, cluster, network }, targetType) {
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

scalingRemedy("LoadBalancerZonesUnreadable", "add the statement", (world) => {
  bind(world, "ip");
  world.stockRole();
  world.group("in-b", { zones: "b", type: "m5.xlarge" });
  world.group("in-c", { zones: "c" });
  world.deploy("web");
  return {
    says: permission,
    async follow({ named }) {
      grant(world, named);
      await world.run("6m");
      world.deploy("web", 2);
    },
    works: () => expect(["in-b", "in-c"].map(world.desired)).toEqual([1, 1]),
  };
});

remedy("InterruptionsUnread", "create the queue", async () => {
  const world = await rig("--interruption-queue=notices");
  await world.handleInterruptions();
  const queues = [];
  return {
    // The queue is read beside the loop, so time passes with each look.
    printed: (code) => world.clock.advance(20_000).then(() => active(world, code)),
    says: /Create the queue/,
    follow() {
      queues.push(world.aws.sqs.addQueue("notices"));
      world.aws.sqs.send("notices", "{}");
    },
    works: () => expect(queues[0].messages).toEqual([]),
  };
});

remedy("InterruptionFailed", "grant the action", async () => {
  const world = await rig("--scale-down-enabled=false");
  const plus = ["ec2:DescribeSpotInstanceRequests", "ec2:DescribeInstanceStatus"];
  world.stockRole({ plus, minus: [terminate] });
  world.group("main", { zones: "a", counts: [1] });
  const [instance] = world.launched("main");
  await world.handleInterruptions();
  const notice = formatNotice({ kind: "maintenance", deadline: world.clock.now() + 86_400_000, hooks: [] });
  world.cluster.patch(
    "Node",
    { name: instance.privateDnsName },
    { metadata: { annotations: { "ballast/interruption": notice } } },
  );
  const isGone = () => expect(instance.state).not.toBe("running");
  return {
    printed: (code) => world.run("30s").then(() => world.said(code).at(-1)),
    says: permission,
    async follow({ named }) {
      world.stockRole({ plus: [...plus, named[0]], minus: named[0] === terminate ? [] : [terminate] });
      await eventually(() => world.run("1m").then(isGone));
      world.events.length = 0;
    },
    works: isGone,
  };
});

/** Removes an idle node that is an instance target. The test plays the load balancer controller. */
async function removeTarget(world, TargetGroupArn, takes) {
  world.deploy("job");
  await world.run("60s");
  const instance = world.launched("main").at(-1);
  const Targets = [{ Id: instance.id, Port: 80 }];
  world.aws.elb.addTargets({ TargetGroupArn, Targets });
  world.deploy("job", 0);
  await world.run("20s");
  const input = { TargetGroupArn, Targets };
  await world.aws.invoke({ service: "elasticloadbalancing", operation: "DeregisterTargets", input });
  await world.run(takes, 10_000);
}

function behindBalancer(world, ...flags) {
  world.flags = [...hurried, "--target-deregistration-margin=0", ...flags];
  world.group("main", { zones: "a" });
  world.group("home", { zones: "b", counts: [1], min: 1, max: 1, node: { allocatable: { cpu: "1" } } });
  const arn = bind(world, "instance");
  world.aws.elb.addTargets({ TargetGroupArn: arn, Targets: [{ Id: world.launched("home")[0].id, Port: 80 }] });
  return arn;
}

scalingRemedy("TargetDrainCutShort", "wait longer", async (world) => {
  const arn = behindBalancer(world, "--max-target-drain-time=1m");
  world.aws.timings.targetDrainMs = 120_000;
  const again = () => removeTarget(world, arn, "3m");
  await again();
  const follow = ({ named }) => restart(world, `${named[0]}=5m`);
  const works = () => expect([world.desired("main"), world.launched("main").length]).toEqual([0, 2]);
  return { says: /Raise (--[\w-]+)/, follow, again, works };
});

scalingRemedy("TargetHealthUnreadable", "add the statement", async (world) => {
  const arn = behindBalancer(world, "--assumed-target-drain-time=4m");
  world.stockRole();
  await removeTarget(world, arn, "1m");
  expect(world.desired("main")).toBe(1);
  return {
    says: permission,
    async follow({ named }) {
      grant(world, named);
      await world.run("6m");
      await removeTarget(world, arn, "1m");
    },
    clears: "10s",
    works: shrinksTo(world, 0),
  };
});
