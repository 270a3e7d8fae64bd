// Groups that cannot be read, cannot launch, or launch other nodes than they declare.
import { templateTag } from "../../support/groups.ts";
import { paste, pasteAll } from "../../support/remedies/index.ts";
import { noRebalancing } from "../scaling/up/rig.ts";
import { restart, runs, scalingRemedy } from "./autoscaler.ts";

const waitOut = () => {};

function misconfigured(world) {
  world.group("main", { zones: "a" });
  const mend = world.aws.autoScaling.failLaunches({ code: "InvalidParameterValue" });
  world.deploy("web");
  return () => mend() && world.aws.autoScaling.editTemplate("main", { UserData: btoa("mended") });
}

scalingRemedy("ScaleUpFailed", "correct the launch template", (world) => {
  const follow = misconfigured(world);
  return { says: /Correct its launch template/, follow, again: waitOut, clears: "7m", works: runs(world, "web") };
});

scalingRemedy("ASG005", "correct the launch template", (world) => {
  const mend = misconfigured(world);
  const follow = (printed) => pasteAll(world)(printed).then(mend);
  return { check: "activity", says: /Correct its launch template/, follow, clears: "7m", works: runs(world, "web") };
});

scalingRemedy("ScaleUpTimedOut", "read the activities of a group that launches nothing", async (world) => {
  world.flags = ["--max-node-provision-time=1m"];
  const group = world.group("main", { zones: "a" });
  const suspend = () => Object.assign(group, { suspended: ["Launch"] });
  world.aws.faults.inject({ operation: ["SetDesiredCapacity"], times: 1, effect: { before: suspend } });
  world.deploy("web");
  return {
    takes: "2m",
    says: /Fix the cause in its scaling activities/,
    follow: (printed) => pasteAll(world)(printed).then(() => Object.assign(group, { suspended: [] })),
    again: waitOut,
    clears: "7m",
    works: runs(world, "web"),
  };
});

scalingRemedy("NodeGroupUnreadable", "correct the instance type", (world) => {
  world.group("main", { zones: "a" });
  const { autoScaling } = world.aws;
  autoScaling.editTemplate("main", { InstanceType: "m5.lrage" });
  world.deploy("web");
  const follow = () => autoScaling.editTemplate("main", { InstanceType: "m5.large" });
  return { says: /m5\.lrage.* Correct the group's launch settings/, follow, clears: "12m", works: runs(world, "web") };
});

/** Its nodes lack whatever else the tags declare. */
const unpromising = { zones: "a", keepsPromises: false, node: { labels: { group: "main" } } };
const impatient = ["--max-node-startup-time=1m", "--scale-down-enabled=false"];

for (const [what, key, value] of [
  ["label", "label/team", "web"],
  ["taint", "taint/team", "web:NoSchedule"],
]) {
  scalingRemedy("NodeGroupMismatch", `stop declaring a ${what}`, (world) => {
    world.flags = impatient;
    const { tags } = world.group("main", { ...unpromising, tags: { [templateTag + key]: value } });
    world.deploy("web", 1, { spec: { tolerations: [{ operator: "Exists" }] } });
    return {
      takes: "4m",
      says: new RegExp(`do not have the declared ${what} team.* or stop declaring it`),
      follow: () => delete tags[templateTag + key],
      works: runs(world, "web"),
    };
  });
}

scalingRemedy("NodeGroupMismatch", "run the device plugin", (world) => {
  const dongle = { "example.com/dongle": "1" };
  world.flags = impatient;
  world.group("main", { ...unpromising, tags: { [`${templateTag}resources/example.com/dongle`]: "1" } });
  world.deploy("job", 1, { requests: dongle });
  const status = { capacity: dongle, allocatable: dongle };
  const follow = () =>
    world.cluster.all("Node").map(({ metadata }) => world.cluster.patch("Node", metadata, { status }));
  return { takes: "4m", says: /Check that its device plugin runs/, follow, clears: "12m", works: runs(world, "job") };
});

scalingRemedy("NodeGroupMismatch", "name a taint that an agent lifts", (world) => {
  world.flags = impatient;
  world.group("main", { zones: "a", node: { taints: [{ key: "example.com/agent", effect: "NoSchedule" }] } });
  world.deploy("web");
  return {
    takes: "4m",
    says: /If an agent lifts it, pass (\S+)\. /,
    async follow({ named }) {
      await restart(world, ...named);
      await world.run("10s");
      for (const { metadata } of world.cluster.all("Node"))
        world.cluster.patch("Node", metadata, { spec: { taints: [] } });
    },
    works: runs(world, "web"),
  };
});

scalingRemedy("ASG003", "lower the request of a pod that the arriving nodes do not suit", async (world) => {
  world.flags = ["--dry-run"];
  const group = world.group("main", { zones: "a" });
  world.deploy("web", 1, { cpu: "6" });
  await world.run("10s");
  for (const size of [1, 0, 1, 0, 1, 0]) {
    const options = `--auto-scaling-group-name ${group.name} --desired-capacity ${size} --region ${world.aws.region}`;
    await paste(world, `aws autoscaling set-desired-capacity ${options}`);
    await world.run("1m");
  }
  return {
    check: "activity",
    says: /not what the pod needs\. See what it requests/,
    follow() {
      world.deploy("web", 0);
      world.cluster.step(world.aws);
      world.deploy("web");
      group.desired = 1;
    },
    works: runs(world, "web"),
  };
});

scalingRemedy("ASG001", "remove what keeps a launch from naming its zone", (world) => {
  world.flags = ["--max-surplus-nodes=0"];
  const group = world.group("main", { ...noRebalancing, warmPoolSize: 0 });
  world.pinned("db", "c");
  const follow = () => Object.assign(group, { warmPoolSize: undefined });
  return { check: "zones", says: /it has a warm pool\. Remove that obstacle/, follow, works: runs(world, "db") };
});
