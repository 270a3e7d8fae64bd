// Doctor's findings on node groups.
import { expect, test } from "vitest";
import { discoveryTag, templateTag } from "../../support/groups.ts";
import { paste, pasteAll } from "../../support/remedies/index.ts";
import { noRebalancing, rig } from "../scaling/up/rig.ts";
import { findings, grant, restart, runs, scalingRemedy } from "./autoscaler.ts";

const hostile = "-it's $(id)";

test("new groups with the defaults of EKS, eksctl and Terraform's module have no problem and no finding", async () => {
  const world = await rig();
  world.managedGroup("eks", { type: "t3.medium", min: 2, desired: 2, max: 2 });
  world.managedGroup("terraform", { types: ["t3.medium"], min: 1, desired: 1, max: 3 });
  world.group("eksctl", { min: 2, desired: 2, max: 2 });
  world.group("self-managed", { min: 1, desired: 1, max: 3 });
  world.managedGroup("eks-api", { min: 1, desired: 2, max: 2 });
  world.deploy("web", 5, { cpu: "100m" });
  world.pinned("db", "a", { cpu: "100m" });
  await world.run("5m");
  expect([world.running("web"), world.running("db")]).toEqual([5, 1]);
  expect(world.events.filter(({ type }) => type === "Warning")).toEqual([]);
  expect(await findings(world, "zones", "activity", "node-groups", "vcpus")).toEqual([]);
});

test.each([
  ["InsufficientInstanceCapacity", 1, ["failure"]],
  ["InsufficientInstanceCapacity", 0, []],
  ["VcpuLimitExceeded", 0, ["warning"]],
])("a launch that failed with %s, while %i pods wait", async (code, replicas, severities) => {
  const world = await rig();
  world.group("main", { zones: "a" });
  world.aws.autoScaling.failLaunches({ code });
  world.deploy("web");
  await world.run("60s");
  world.deploy("web", replicas);
  await world.pass();
  expect(await findings(world, "activity")).toMatchObject(severities.map((severity) => ({ code: "ASG005", severity })));
});

test("a problem that stops scaling is a failure", async () => {
  const world = await rig();
  await world.pass();
  expect(await findings(world, "node-groups")).toMatchObject([{ code: "ASG009", severity: "failure" }]);
});

scalingRemedy("ASG001", "allow launches into a zone", (world) => {
  world.flags = ["--max-surplus-nodes=0"];
  world.stockRole();
  world.group("main", noRebalancing);
  world.pinned("db", "c");
  return {
    check: "zones",
    says: /Allow (.*?)\. Or give/,
    follow: ({ named }) => grant(world, ["", JSON.stringify({ Action: named[0].split(/, | and /) })]),
    clears: "12m",
    works: runs(world, "db"),
  };
});

scalingRemedy("ASG002", "suspend rebalancing", (world) => {
  const group = world.group(hostile);
  world.pinned("db", "a");
  return { check: "zones", says: /Suspend it/, works: () => expect(group.suspended).toEqual(["AZRebalance"]) };
});

/** Adds and removes three nodes, as an autoscaler that the Lease does not exclude would. */
async function churn(world) {
  const size = (n) =>
    `aws autoscaling set-desired-capacity --auto-scaling-group-name main --desired-capacity ${n} --region us-west-2`;
  for (const n of [1, 0, 1, 0, 1, 0]) {
    await paste(world, size(n));
    await world.run("1m");
  }
}

scalingRemedy("ASG003", "run Ballast, which launches in the pod's zone", async (world) => {
  world.flags = ["--dry-run"];
  world.group("main", noRebalancing);
  world.pinned("db", "c");
  await world.run("10s");
  await churn(world);
  const follow = () => restart(world, "--dry-run=false");
  return { check: "activity", says: /Ballast launches there directly/, follow, works: runs(world, "db") };
});

scalingRemedy("ASG004", "keep nodes between bursts", async (world) => {
  world.flags = ["--scale-down-unneeded-time=0", "--scale-down-delay-after-add=0"];
  world.group("main", { zones: "a" });
  const bursts = async () => {
    for (const replicas of [1, 0, 1, 0, 1, 0]) {
      world.deploy("job", replicas);
      await world.run("3m");
    }
  };
  await bursts();
  return {
    check: "activity",
    says: /raise (--[\w-]+) so that the nodes stay/,
    async follow(printed) {
      await pasteAll(world)(printed);
      await restart(world, `${printed.named[0]}=30m`);
      // The finding is of the last six hours.
      await world.clock.advance(6 * 3_600_000);
      await bursts();
    },
    works: () => expect(world.launched("main")).toHaveLength(4),
  };
});

scalingRemedy("ASG005", "raise the quota", (world) => {
  world.group("main", { zones: "a" });
  const mend = world.aws.autoScaling.failLaunches({ code: "VcpuLimitExceeded" });
  world.deploy("web");
  const follow = (printed) => pasteAll(world)(printed).then(mend);
  return { check: "activity", says: /Raise that quota/, follow, clears: "7m", works: runs(world, "web") };
});

scalingRemedy("ASG008", "raise the maximum", (world) => {
  world.group(hostile, { zones: "a", max: 1 });
  world.deploy("web", 3);
  return { check: "node-groups", takes: "60s", says: /Raise the maximum/, works: runs(world, "web", 3) };
});

scalingRemedy("ASG009", "remove a malformed tag", (world) => {
  const key = `${templateTag}taint/a,b=it's`;
  const { tags } = world.group(hostile, { tags: { [`${templateTag}label/group`]: "main", [key]: "x" } });
  return { check: "node-groups", says: /Or remove the tag/, works: () => expect(Object.keys(tags)).not.toContain(key) };
});

for (const add of ["group", "managedGroup"]) {
  scalingRemedy("ASG010", `raise the maximum of a ${add}`, (world) => {
    world[add]("main", { zones: "a", max: 4, desired: 4 });
    world.deploy("web", 5);
    return { check: "node-groups", says: /Raise its maximum/, works: runs(world, "web", 5) };
  });
}

for (const [state, max] of [
  ["can grow", 3],
  ["is at its maximum", 1],
]) {
  scalingRemedy("QUOTA002", `ask for more vCPUs, for a group that ${state}`, (world) => {
    world.aws.vcpuQuotas.set("L-1216C47A", 2);
    world.group("main", { zones: "a", desired: 1, max });
    const follow = (printed) => pasteAll(world)(printed).then(world.aws.grantQuotaRequests);
    const works = () => expect(world.aws.vcpuQuotas.get("L-1216C47A")).toBeGreaterThanOrEqual(max * 2);
    return { check: "vcpus", says: /Ask for enough/, follow, works };
  });
}

scalingRemedy("ASG001", "give each zone a group, under the Cluster Autoscaler", (world) => {
  world.flags = ["--dry-run"];
  world.isUpstream = true;
  const { tags } = world.group("main", noRebalancing);
  world.pinned("db", "c");
  return {
    check: "zones",
    says: /The Cluster Autoscaler takes a group to be in one zone.* Or give each zone a group of its own/,
    async follow() {
      delete tags[discoveryTag];
      for (const zones of ["a", "b", "c"]) world.group(`main-${zones}`, { zones });
      await world.stop();
      world.flags = [];
    },
    works: runs(world, "db"),
  };
});
