import { expect, onTestFinished } from "vitest";
import { autoscalerController } from "../../../src/scaling/controller.ts";
import { discoveryTag, templateTag } from "../../support/groups.ts";
import { paste, pasteAll, remedy } from "../../support/remedies/index.ts";
import { noRebalancing, priorities, rig, zone } from "../scaling/up/rig.ts";
import { active, grant, permission, restart, runs, scalingRemedy } from "./autoscaler.ts";

const hostile = "-it's $(id)";
const waitOut = () => {};

for (const [kind, add] of [
  ["a group with a name that needs quotes", (world) => world.group(hostile, { zones: "a", max: 1 })],
  ["an EKS node group", (world) => world.managedGroup("main", { zones: "a", max: 1 })],
]) {
  scalingRemedy("NotTriggerScaleUp", `raise the maximum of ${kind}, far enough for every pod`, (world) => {
    add(world);
    world.deploy("web", 7, { cpu: "800m" });
    return { takes: "60s", says: /Raise the maximum of .* to 4: aws /, works: runs(world, "web", 7) };
  });
}

for (const max of [1, 10]) {
  scalingRemedy("NotTriggerScaleUp", `raise --nodes, where the group's own maximum is ${max}`, (world) => {
    world.flags = ["--nodes=0:1:main"];
    world.group("main", { zones: "a", max });
    world.deploy("web", 2);
    return {
      takes: "60s",
      says: /Raise the maximum of main to 2: (--nodes=[\w:]+)/,
      async follow({ named, commands }) {
        await restart(world, ...named);
        for (const line of commands) await paste(world, line);
      },
      works: runs(world, "web", 2),
    };
  });
}

scalingRemedy("NotTriggerScaleUp", "suspend rebalancing", (world) => {
  world.flags = ["--max-surplus-nodes=0"];
  world.group("main", { counts: [1, 0, 0] });
  world.occupy();
  world.pinned("db", "a");
  return { says: /Suspend rebalancing/, works: runs(world, "db") };
});

scalingRemedy("NotTriggerScaleUp", "allow more surplus nodes", (world) => {
  world.flags = ["--max-surplus-nodes=0"];
  world.group("main", { counts: [1, 0, 0] });
  world.occupy();
  world.pinned("db", "a");
  const follow = ({ named }) => restart(world, ...named);
  return { says: /Set (--max-surplus-nodes=\d+)/, follow, works: runs(world, "db") };
});

scalingRemedy("NotTriggerScaleUp", "allow launches into a zone", (world) => {
  world.flags = ["--max-surplus-nodes=0"];
  world.stockRole();
  world.group("main", noRebalancing);
  world.pinned("db", "c");
  return { says: permission, follow: ({ named }) => grant(world, named), clears: "12m", works: runs(world, "db") };
});

scalingRemedy("NotTriggerScaleUp", "add a group that offers what the pod requests", (world) => {
  world.group("main", { zones: "a" });
  world.deploy("web", 1, { cpu: "6" });
  const follow = () => world.group("large", { zones: "a", type: "m5.2xlarge" });
  return { says: /add a group that offers it/, follow, works: runs(world, "web") };
});

scalingRemedy("NotTriggerScaleUp", "edit the launch template, which ends a workload's wait", (world) => {
  world.flags = ["--max-fruitless-launches=1", "--max-node-provision-time=1m"];
  const group = world.group("main", { zones: "a", node: { neverJoins: true } });
  world.deploy("web");
  return {
    takes: "8m",
    says: /Editing the group's launch template .* ends the wait/,
    follow() {
      group.node.neverJoins = false;
      world.aws.autoScaling.editTemplate("main", { UserData: btoa("mended") });
    },
    works: runs(world, "web"),
  };
});

scalingRemedy("NotTriggerScaleUp", "restart without --paused", (world) => {
  world.flags = ["--paused"];
  world.group("main", { zones: "a" });
  world.deploy("web");
  const follow = () => Object.assign(world, { flags: [] }).stop();
  return { says: /Restart it without --paused/, follow, works: runs(world, "web") };
});

scalingRemedy("MaxNodesTotalReached", "raise the flag", (world) => {
  world.flags = ["--max-nodes-total=1"];
  world.group("main", { zones: "a" });
  world.deploy("web", 2);
  const follow = ({ named }) => restart(world, `${named[0]}=2`);
  return { says: /exceed (--[\w-]+)\. Raise it/, follow, works: runs(world, "web", 2) };
});

scalingRemedy("AZRebalanceActive", "suspend it", (world) => {
  world.group(hostile, { counts: [1, 0, 0] });
  world.occupy();
  world.pinned("db", "a");
  const works = () => expect(world.aws.autoScaling.group(hostile).suspended).toEqual(["AZRebalance"]);
  return { says: /or suspend rebalancing: aws /, works };
});

scalingRemedy("FailedToSuspendRebalancing", "grant the action", (world) => {
  world.flags = ["--suspend-az-rebalance"];
  world.stockRole();
  const group = world.group("main");
  const works = () => expect(group.suspended).toEqual(["AZRebalance"]);
  return { says: permission, follow: ({ named }) => grant(world, named), clears: "11m", works };
});

scalingRemedy("ClusterUnhealthy", "raise the percentage", async (world) => {
  world.flags = ["--max-node-startup-time=1s"];
  world.group("main", { zones: "a" });
  world.group("down", { zones: "a", counts: [4], max: 4 });
  await world.run("10s");
  const status = { conditions: [{ type: "Ready", status: "Unknown" }] };
  const spec = { taints: [{ key: "node.kubernetes.io/unreachable", effect: "NoSchedule" }] };
  for (const { metadata } of world.cluster.all("Node")) world.cluster.patch("Node", metadata, { spec, status });
  world.deploy("web");
  return {
    says: /or raise (--[\w-]+)/,
    follow: ({ named }) => restart(world, `${named[0]}=100`),
    works: runs(world, "web"),
  };
});

scalingRemedy("ClusterUnhealthy", "let an empty cluster grow", (world) => {
  world.flags = ["--scale-up-from-zero=false"];
  world.group("main", { zones: "a" });
  world.deploy("web");
  return { says: /or set (--[\w-]+)/, follow: ({ named }) => restart(world, ...named), works: runs(world, "web") };
});

scalingRemedy("ScaleUpFailed", "give the group another zone", (world) => {
  const group = world.group("main", { zones: "a" });
  world.aws.autoScaling.failLaunches({ zone: zone("a") });
  world.deploy("web");
  return {
    says: /Give the group more instance types, zones or addresses/,
    follow: () => group.subnetIds.push(world.network.privateSubnets[1].id),
    again: waitOut,
    works: runs(world, "web"),
  };
});

scalingRemedy("ScaleUpFailed", "raise the quota", (world) => {
  world.group("main", { zones: "a" });
  const follow = world.aws.autoScaling.failLaunches({ code: "VcpuLimitExceeded" });
  world.deploy("web");
  return { says: /vCPU.*Raise that quota/, follow, again: waitOut, clears: "7m", works: runs(world, "web") };
});

scalingRemedy("FailedToScaleUpGroup", "grant the action", (world) => {
  const minus = ["autoscaling:SetDesiredCapacity"];
  world.stockRole({ minus });
  world.group("main", { zones: "a" });
  world.deploy("web");
  const follow = ({ named }) => grant(world, named, minus);
  return { says: permission, follow, again: waitOut, clears: "7m", works: runs(world, "web") };
});

function neverJoining(world, options = {}) {
  world.flags = ["--max-node-provision-time=1m"];
  const group = world.group("main", { zones: "a", counts: [1], ...options });
  world.occupy();
  group.node = { neverJoins: true };
  world.deploy("web");
  return () => Object.assign(group, { node: {} });
}

scalingRemedy("ScaleUpTimedOut", "read the console output, and mend the user data", (world) => {
  const mend = neverJoining(world);
  return {
    takes: "2m",
    says: /Check its user data.*: aws ec2 get-console-output --instance-id i-/,
    async follow(printed) {
      await pasteAll(world)(printed);
      mend();
      world.aws.autoScaling.editTemplate("main", { UserData: btoa("mended") });
    },
    again: waitOut,
    works: runs(world, "web"),
  };
});

scalingRemedy("DeleteUnregisteredFailed", "grant the action", (world) => {
  const minus = ["autoscaling:TerminateInstanceInAutoScalingGroup"];
  world.stockRole({ minus });
  const mend = neverJoining(world);
  const follow = ({ named }) => mend() && grant(world, named, minus);
  const works = () => expect(world.said("DeleteUnregistered")).toHaveLength(1);
  return { takes: "2m", says: permission, follow, clears: "11m", works };
});

scalingRemedy("InstanceNeverJoined", "read the console output, and replace the instance", async (world) => {
  const mend = neverJoining(world);
  Object.assign(world.aws.autoScaling.group("main"), { min: 2, desired: 2 });
  return {
    takes: "3m",
    says: /replace it.* --instance-id (i-\w+)/,
    async follow(printed) {
      await pasteAll(world)(printed);
      mend();
      world.aws.ec2.terminateInstance(printed.named[0]);
    },
    clears: "3m",
    works: runs(world, "web"),
  };
});

scalingRemedy("GroupUnfilled", "resume launches", (world) => {
  world.group(hostile, { zones: "a", suspended: ["Launch"] }).desired = 1;
  world.deploy("web");
  return { says: /Resume it: aws /, works: runs(world, "web") };
});

scalingRemedy("GroupUnfilled", "read the activities, and fix their cause", (world) => {
  const mend = world.aws.autoScaling.failLaunches({ code: "VcpuLimitExceeded" });
  world.group("main", { zones: "a" }).desired = 1;
  world.deploy("web");
  return {
    takes: "2m",
    says: /Fix the cause in its scaling activities/,
    async follow({ commands }) {
      expect((await paste(world, commands[0])).Activities[0].StatusMessage).toContain("vCPU");
      mend();
    },
    clears: "3m",
    works: runs(world, "web"),
  };
});

scalingRemedy("FailedToRevertScaleUp", "lower the size, and grant the action for the next time", (world) => {
  world.stockRole();
  const group = world.group("main", { zones: "a", counts: [1] });
  world.occupy();
  world.aws.autoScaling.failLaunches();
  world.deploy("web");
  return {
    says: new RegExp(`lower it to (\\d+) yourself.*${permission.source}`),
    follow({ named: [size, ...named] }) {
      group.desired = Number(size);
      grant(world, named);
    },
    again: waitOut,
    clears: "8m",
    works: () => expect([world.said("ScaleUpFailed").length, group.desired]).toEqual([1, 1]),
  };
});

scalingRemedy("InstanceSizesDiffer", "add a group whose every type suits the pod", (world) => {
  world.group("spot", { zones: "a", types: ["m5.xlarge", "m5.large"], typePreference: ["m5.large"] });
  world.deploy("web", 1, { requests: { memory: "12Gi" } });
  const follow = () => world.group("sure", { zones: "a", type: "m5.xlarge" });
  return {
    takes: "60s",
    says: /a group in which every type suits them/,
    follow,
    clears: "6m",
    works: runs(world, "web"),
  };
});

scalingRemedy("InvalidNodeGroupTag", "write the tag as the message says", (world) => {
  const key = `${templateTag}taint/dedicated`;
  const group = world.group("main", { zones: "a", tags: { [key]: "db:Never" } });
  return {
    says: /Write .*(NoSchedule)/,
    follow({ named }) {
      group.tags[key] = `db:${named[0]}`;
    },
    works: () => expect(world.process.autoscaler.groups.listing.groups[0].declared.taints).toHaveLength(1),
  };
});

function tainted(world) {
  world.flags = ["--max-node-startup-time=1m", "--scale-down-enabled=false"];
  world.group(hostile, {
    zones: "a",
    tags: { [`${templateTag}label/group`]: "main" },
    node: { taints: [{ key: "dedicated", value: "db", effect: "NoSchedule" }] },
  });
  world.deploy("web");
}

scalingRemedy("NodeGroupMismatch", "declare the taint", (world) => {
  tainted(world);
  const works = () => expect(world.told("web")).toContain("does not tolerate taint dedicated=db:NoSchedule");
  return { takes: "4m", says: /Otherwise declare it: aws /, works };
});

scalingRemedy("NodeGroupNotFound", "correct the name", (world) => {
  world.flags = ["--nodes=0:1:mian"];
  world.group("main", { zones: "a" });
  world.deploy("web");
  return { says: /Correct the name/, follow: () => restart(world, "--nodes=0:1:main"), works: runs(world, "web") };
});

scalingRemedy("NodeGroupNotFound", "tag the group", (world) => {
  const { tags } = world.group("main", { zones: "a" });
  delete tags[discoveryTag];
  world.deploy("web");
  const follow = ({ named }) => Object.assign(tags, { [named[0]]: "true" });
  return { says: /is tagged "(.*)"\. Tag the groups/, follow, works: runs(world, "web") };
});

for (const action of ["autoscaling:DescribeAutoScalingGroups", "ec2:DescribeLaunchTemplateVersions"]) {
  scalingRemedy("NodeGroupUnreadable", `grant ${action}`, (world) => {
    world.stockRole({ minus: [action] });
    world.group("main", { zones: "a" });
    world.deploy("web");
    const follow = ({ named }) => grant(world, named, [action]);
    return { says: permission, follow, clears: "12m", works: runs(world, "web") };
  });
}

function ranked(world, text) {
  world.flags = ["--expander=priority"];
  world.group("on-demand", { zones: "a" });
  world.group("web-spot-1", { zones: "a", type: "m5.2xlarge" });
  world.cluster.put(priorities(text));
  return (mended) => {
    world.cluster.put(priorities(mended));
    world.deploy("web");
  };
}
const spotIsChosen = (world) => () => expect(["on-demand", "web-spot-1"].map(world.desired)).toEqual([0, 1]);

scalingRemedy("PriorityConfigMapInvalid", "write the line of the message", (world) => {
  const write = ranked(world, "high: spot");
  return { says: /write lines such as (.*)\.$/, follow: ({ named }) => write(named[0]), works: spotIsChosen(world) };
});

scalingRemedy("PriorityConfigMapNoGroupMatched", "add a pattern", (world) => {
  const write = ranked(world, "10: [gpu]");
  const follow = ({ named }) => write(`10: [gpu]\n1: ["${named[0]}"]`);
  return { says: /such as (\S+) at the lowest priority/, follow, works: runs(world, "web") };
});

scalingRemedy("PriorityConfigMapNotMatchedGroup", "add a pattern", (world) => {
  const write = ranked(world, '10: [".*spot.*"]');
  const follow = ({ named }) => write(`10: [".*spot.*"]\n1: ["${named[0]}"]`);
  return { says: /such as (\S+) at the lowest priority/, follow, works: spotIsChosen(world) };
});

async function withRecord(world, data) {
  world.group("main", { zones: "a" });
  await world.pass();
  await world.stop();
  world.cluster.patch("ConfigMap", world.ledgerMap().metadata, { data });
  world.deploy("web");
}

scalingRemedy("StateLost", "restart", async (world) => {
  await withRecord(world, { value: "{" });
  return { takes: "2m", says: /Restart Ballast/, follow: () => restart(world), works: runs(world, "web") };
});

scalingRemedy("StateTooNew", "delete the ConfigMap", async (world) => {
  await withRecord(world, { version: "2" });
  const follow = ({ named: [namespace, name] }) => world.cluster.remove("ConfigMap", { namespace, name });
  return { says: /([\w-]+)\/([\w-]+) has format.* or delete the ConfigMap/, follow, works: runs(world, "web") };
});

scalingRemedy("StatusNotWritten", "allow the write", (world) => {
  world.group("main");
  world.cluster.forbidden = /status/;
  return {
    says: /Let Ballast create and patch this ConfigMap/,
    follow: () => Object.assign(world.cluster, { forbidden: undefined }),
    works: () => expect(world.status().autoscalerStatus).toBe("Running"),
  };
});

remedy("PassFailed", "allow the launch record to be written", async () => {
  const world = await rig();
  world.group("main", { zones: "a" });
  world.cluster.forbidden = /launches/;
  world.deploy("web");
  world.cluster.step(world.aws);
  const { context, term, life } = await world.connect();
  const controller = await autoscalerController.create(context);
  context.watches.start();
  const leading = controller.lead(term);
  onTestFinished(() => {
    life.abort();
    return leading;
  });
  return {
    printed: (code) => world.clock.advance(2000).then(() => active(world, code)),
    says: /Let Ballast create and update ConfigMaps in kube-system/,
    follow: () => Object.assign(world.cluster, { forbidden: undefined }),
    works: () => expect(world.desired("main")).toBe(1),
  };
});
