// What a pod is told when no node is added for it, or not the node that it needs.
import { discoveryTag, templateTag } from "../../support/groups.ts";
import { boundClaim, mounting } from "../../support/manifests.ts";
import { paste } from "../../support/remedies/index.ts";
import { noRebalancing } from "../scaling/up/rig.ts";
import { restart, runs, scalingRemedy } from "./autoscaler.ts";

const podEni = "vpc.amazonaws.com/pod-eni";

scalingRemedy("NotTriggerScaleUp", "create the claim", (world) => {
  world.group("main", { zones: "a" });
  world.deploy("db", 1, { spec: mounting("data") });
  return {
    says: /claim .*?(\w+) does not exist\. Fix the claim/,
    follow: ({ named }) => world.cluster.put(...boundClaim(named[0])),
    works: runs(world, "db"),
  };
});

scalingRemedy("NotTriggerScaleUp", "tag a group, where none was found", (world) => {
  const { tags } = world.group("main", { zones: "a" });
  delete tags[discoveryTag];
  world.deploy("web");
  const follow = () => Object.assign(tags, { [discoveryTag]: "true" });
  return { says: /No node group was found\. Check .* the groups' tags/, follow, works: runs(world, "web") };
});

scalingRemedy("NotTriggerScaleUp", "fix a group whose launches are suspended", (world) => {
  const group = world.group("main", { zones: "a", suspended: ["Launch"] });
  world.deploy("web");
  const follow = () => Object.assign(group, { suspended: [] });
  return { says: /Launch process is suspended\. Fix group main/, follow, works: runs(world, "web") };
});

scalingRemedy("NotTriggerScaleUp", "add a group of another type, during a shortage", (world) => {
  world.group("main", { zones: "a" });
  world.aws.autoScaling.failLaunches({ type: "m5.large" });
  world.deploy("web");
  const follow = () => world.group("other", { zones: "a", type: "m5.xlarge" });
  return { takes: "60s", says: /or add a group with other instance types/, follow, works: runs(world, "web") };
});

scalingRemedy("NotTriggerScaleUp", "raise a quota, and wait for the retry", (world) => {
  world.group("main", { zones: "a" });
  const follow = world.aws.autoScaling.failLaunches({ code: "VcpuLimitExceeded" });
  world.deploy("web");
  const says = /VcpuLimitExceeded.* Fix that cause, and wait for the retry/;
  return { takes: "60s", says, follow, clears: "7m", works: runs(world, "web") };
});

scalingRemedy("NotTriggerScaleUp", "give the zone a group of its own", (world) => {
  world.flags = ["--max-surplus-nodes=0"];
  world.group("main", { ...noRebalancing, launchConfiguration: true });
  world.pinned("db", "c");
  const follow = () => world.group("in-c", { zones: "c" });
  return { says: /Give the zone a group of its own/, follow, works: runs(world, "db") };
});

scalingRemedy("NotTriggerScaleUp", "raise a limit of the cluster", (world) => {
  world.flags = ["--cores-total=0:1"];
  world.group("main", { zones: "a" });
  world.deploy("web");
  const follow = ({ named }) => restart(world, `${named[0]}=0:2`);
  return { says: /Raise (--[\w-]+)\./, follow, works: runs(world, "web") };
});

scalingRemedy("NotTriggerScaleUp", "add a node by hand, which ends a halt", (world) => {
  world.flags = ["--scale-up-from-zero=false"];
  const group = world.group("main", { zones: "a" });
  world.deploy("web", 2);
  const follow = () => Object.assign(group, { desired: 1 });
  return {
    says: /Scaling is halted.* It resumes once that is fixed/,
    follow,
    clears: "5m",
    works: runs(world, "web", 2),
  };
});

scalingRemedy("NotTriggerScaleUp", "remove what the pod's scheduler objects to", (world) => {
  world.group("main", { zones: "a", counts: [1], min: 1 });
  world.cluster.schedules = false;
  world.deploy("web");
  const follow = () => Object.assign(world.cluster, { schedules: true });
  return { takes: "3m", says: /Its FailedScheduling Event says/, follow, clears: "10s", works: runs(world, "web") };
});

for (const [what, pod, node] of [
  ["a label", { spec: { nodeSelector: { team: "batch" } } }, { labels: { team: "batch" } }],
  ["a resource", { requests: { "example.com/dongle": "1" } }, { capacity: { "example.com/dongle": "1" } }],
]) {
  scalingRemedy("NotTriggerScaleUp", `declare ${what} of an empty group`, (world) => {
    world.group("-it's $(id)", { zones: "a", tags: { [`${templateTag}label/group`]: "main" }, node });
    world.deploy("job", 1, pod);
    return { says: /has no node to show .*: aws autoscaling create-or-update-tags/, works: runs(world, "job") };
  });
}

for (const [resource, says] of [
  [podEni, /Set ENABLE_POD_ENI=true on the VPC CNI/],
  ["example.com/dongle", /such as its device plugin, runs on the nodes of main/],
]) {
  scalingRemedy("NotTriggerScaleUp", `have the nodes offer ${resource}`, (world) => {
    world.group("main", { zones: "a", counts: [1] });
    world.deploy("job", 1, { requests: { [resource]: "1" } });
    const status = { capacity: { [resource]: "9" }, allocatable: { [resource]: "9" } };
    const follow = () => world.cluster.patch("Node", world.cluster.all("Node")[0].metadata, { status });
    return { says, follow, clears: "10s", works: runs(world, "job") };
  });
}

scalingRemedy("NotTriggerScaleUp", "use a type that can have a trunk interface", (world) => {
  world.group("main", { zones: "a", type: "t3.large" });
  world.deploy("job", 1, { requests: { [podEni]: "1" } });
  return {
    says: /Use a group of Linux nodes on Nitro instances outside the t family/,
    async follow() {
      world.group("nitro", { zones: "a", node: { capacity: { [podEni]: "9" } } });
      await world.run("2m");
      await paste(world, /aws autoscaling .*$/m.exec(world.told("job"))[0]);
    },
    works: runs(world, "job"),
  };
});

scalingRemedy("InvalidAnnotation", "write a pod's delay as a duration", (world) => {
  const delayed = (delay) => ({ annotations: { "cluster-autoscaler.kubernetes.io/pod-scale-up-delay": delay } });
  world.group("main", { zones: "a", max: 0 });
  world.deploy("web", 1, delayed("soon"));
  return {
    says: /Write .*?\b(\d+s)\b/,
    follow({ named }) {
      world.cluster.patch("Pod", world.cluster.podsOf("web")[0].metadata, { metadata: delayed(named[0]) });
      world.aws.autoScaling.group("main").max = 1;
    },
    clears: "4m",
    works: runs(world, "web"),
  };
});

scalingRemedy("ZoneNotServed", "add the zone of a pod's new node to the load balancer", (world) => {
  const { elb } = world.aws;
  const subnets = world.network.privateSubnets.map(({ id }) => id);
  const http = { Port: 80, Protocol: "HTTP" };
  const { arn } = elb.addTargetGroup({ Name: "web", VpcId: world.network.vpc.id, TargetType: "ip", ...http });
  const balancer = elb.addLoadBalancer({ Name: "web", Scheme: "internal", Subnets: subnets.slice(0, 2) });
  elb.addListener({
    LoadBalancerArn: balancer.arn,
    DefaultActions: [{ Type: "forward", TargetGroupArn: arn }],
    ...http,
  });
  const metadata = { namespace: "shop", name: "web" };
  const spec = { targetGroupARN: arn, targetType: "ip", serviceRef: { name: "web", port: 80 } };
  world.cluster.put(
    { kind: "TargetGroupBinding", metadata, spec },
    { kind: "Service", metadata, spec: { selector: { app: "web" } } },
  );
  world.group("main", { zones: "c" });
  world.deploy("web");
  return {
    says: /Add a subnet of (\S+) to the load balancer/,
    async follow({ named: [zone] }) {
      const added = world.network.privateSubnets.find((one) => one.zone === zone).id;
      const options = `--load-balancer-arn ${balancer.arn} --subnets ${subnets[0]} ${subnets[1]} ${added}`;
      await paste(world, `aws elbv2 set-subnets ${options} --region ${world.aws.region}`);
      await world.run("6m");
    },
    again: () => world.deploy("web", 2),
    works: runs(world, "web", 2),
  };
});
