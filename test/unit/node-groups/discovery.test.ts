import { describe, expect, test } from "vitest";
import { describeProblem } from "../../../src/changes/problem.ts";
import { capacityOf } from "../../../src/scaling/groups/index.ts";
import { discoveryTag, stockPolicy, templateTag } from "../../support/groups.ts";
import { zoneA, zoneB } from "./account.ts";
import { startRig } from "./rig.ts";

const names = ({ groups }) => groups.map(({ name }) => name);
const texts = ({ problems }) => problems.map((problem) => `${problem.code}: ${describeProblem(problem)}`);
const minute = 60_000;

describe("discovery", () => {
  test("needs every tag of every flag, and adds the groups that are named", async () => {
    const discovery = "--node-group-auto-discovery=asg:tag=";
    const rig = await startRig([`${discovery}${discoveryTag},team=shop`, `${discovery}prod`, "--nodes=0:3:named"]);
    rig.add("both", { tags: { team: "shop", prod: "" } });
    rig.add("other-team", { tags: { team: "ops", prod: "" } });
    rig.add("not-prod", { tags: { team: "shop" } });
    rig.add("named");
    const listing = await rig.refresh();
    expect([names(listing), texts(listing), listing.stale]).toEqual([["both", "named"], [], undefined]);
    expect(await rig.groups.read("other-team")).toBeUndefined();
  });

  test("lets --nodes narrow a group's bounds, but not widen them", async () => {
    const rig = await startRig(["--nodes=2:4:narrow", "--nodes=0:50:wide"]);
    for (const name of ["narrow", "wide"]) rig.add(name, { min: 1, max: 10 });
    expect((await rig.refresh()).groups).toMatchObject([
      { minSize: 2, maxSize: 4, flagMax: 4 },
      { minSize: 1, maxSize: 10, ownMax: 10 },
    ]);
  });

  test("says when a name or the tags find nothing, and drops a group that is deleted", async () => {
    const rig = await startRig(["--nodes=0:3:main", "--node-group-auto-discovery=asg:tag=typo"]);
    rig.add("main");
    expect(texts(await rig.refresh())).toEqual([expect.stringMatching(/No Auto Scaling group .* is tagged "typo"/)]);
    rig.sim.removeGroup("main");
    const listing = await rig.refresh();
    expect([names(listing), texts(listing)[0]]).toEqual([[], expect.stringMatching(/"main", which does not exist/)]);
  });

  test("counts neither terminating nor standby instances", async () => {
    const rig = await startRig();
    const [leaving, standby] = rig.add("main", { desired: 3, terminationHookMs: 10 * minute }).members;
    const lowering = { AutoScalingGroupName: "main", ShouldDecrementDesiredCapacity: true };
    await rig.client.terminateInstanceInAutoScalingGroup({ ...lowering, InstanceId: leaving.id });
    await rig.client.enterStandby({ ...lowering, InstanceIds: [standby.id] });
    const group = await rig.group();
    expect(group.instances.map(({ phase }) => phase).sort()).toEqual(["leaving", "running", "standby"]);
    expect([capacityOf(group), group.desired]).toEqual([1, 1]);
  });

  test.each([
    [{}, { cannotLaunchInZone: undefined, cannotGrow: undefined, rebalances: true, divertsLaunches: true }],
    [{ onDemandPercent: 0 }, { cannotLaunchInZone: undefined, market: "spot" }],
    [{ onDemandPercent: 50 }, { cannotLaunchInZone: "it blends On-Demand and Spot instances" }],
    [{ launchConfiguration: true }, { cannotLaunchInZone: "it uses a launch configuration", cannotGrow: undefined }],
    [{ warmPoolSize: 2 }, { cannotLaunchInZone: "it has a warm pool" }],
    [{ suspended: ["Launch", "AZRebalance"] }, { cannotGrow: "its Launch process is suspended", rebalances: false }],
    [
      { zones: "a", balancedOnly: true },
      { rebalances: false, divertsLaunches: false },
    ],
    [{ types: ["m5.xlarge", "m5.large"], weights: { "m5.xlarge": 4, "m5.large": 2 } }, { unitsPerNode: 2 }],
    [
      { tags: { [`${templateTag}autoscaling-options/maxnodeprovisiontime`]: "5m" } },
      { options: { maxProvisionMs: 3e5 } },
    ],
  ])("reads what a group with %j can do", async (options, expected) => {
    const rig = await startRig();
    rig.add("main", options);
    expect(await rig.group()).toMatchObject(expected);
  });
});

describe("what cannot be read", () => {
  test("holds up only its own group or type, and is reported in the same words each time", async () => {
    const rig = await startRig();
    rig.add("sound");
    rig.add("half", { types: ["m5.large", "m9.future"] });
    rig.add("bad-tag", { tags: { [`${templateTag}taint/dedicated`]: "batch" } });
    rig.sim.launchCatalog.state.templates.delete(rig.add("lost").template.LaunchTemplateId);
    const listing = await rig.refresh();
    expect(listing.groups.map(({ name, offerings, cannotGrow }) => [name, offerings.length, cannotGrow])).toEqual([
      ["bad-tag", 1, undefined],
      ["half", 1, undefined],
      ["lost", 0, "its instance types could not be read"],
      ["sound", 1, undefined],
    ]);
    expect(texts(listing)).toEqual([
      expect.stringMatching(/^InvalidNodeGroupTag: .*taint\/dedicated" of group bad-tag .* Write VALUE:NoSchedule/),
      expect.stringMatching(/An instance type of group half is left out: .*"m9.future"/),
      expect.stringMatching(/Group lost cannot grow: .*InvalidLaunchTemplateId.NotFound/),
    ]);
    await rig.clock.advance(11 * minute);
    expect(texts(await rig.refresh())).toEqual(texts(listing));
  });

  test("leaves a failed listing stale, never empty, even when only a later page fails", async () => {
    const rig = await startRig();
    rig.add("a");
    rig.add("b");
    const throttling = rig.aws.faults.inject({ effect: "throttle" });
    expect(await rig.refresh()).toMatchObject({ readAt: undefined, stale: expect.stringMatching(/Throttling/) });
    throttling.remove();
    const { readAt } = await rig.refresh();

    rig.aws.quotas.pageSize = 1;
    rig.aws.faults.inject({ operation: "DescribeAutoScalingGroups", skip: 1, times: 1, effect: "internal-error" });
    await rig.clock.advance(minute);
    const failed = await rig.groups.refresh();
    expect([names(failed), failed.readAt, failed.stale]).toEqual([["a", "b"], readAt, expect.any(String)]);
    await rig.clock.advance(5000);
    expect(await rig.groups.refresh()).toMatchObject({ stale: undefined, problems: [], readAt: rig.clock.now() });
  });

  test("keeps a group's last known types while EC2 and EKS are throttled", async () => {
    const rig = await startRig();
    rig.add("main");
    rig.addManaged("managed", { labels: { team: "shop" } });
    const before = await rig.refresh();
    for (const service of ["ec2", "eks"]) rig.aws.faults.inject({ service, effect: "throttle" });
    await rig.clock.advance(2 * minute);
    expect(await rig.refresh()).toMatchObject({ groups: before.groups, problems: [] });
  });

  test("is no obstacle under upstream's IAM policy, and each missing permission names its cost", async () => {
    const rig = await startRig();
    rig.aws.iam.setPolicy("ballast", stockPolicy());
    rig.addManaged("managed");
    rig.add("old", { launchConfiguration: true });
    rig.add("flexible", { requirements: { VCpuCount: { Min: 2, Max: 2 }, MemoryMiB: { Min: 8192 } } });
    const listing = await rig.refresh();
    expect([listing.problems, listing.groups.map(({ cannotGrow }) => cannotGrow ?? "grows").join()]).toEqual([
      [],
      "grows,grows,grows",
    ]);
    await rig.refresh();
    expect(rig.logged).toEqual([
      expect.stringMatching(/lacks ec2:DescribeAvailabilityZones. A pod that selects a zone/),
    ]);

    const bare = await startRig();
    bare.aws.iam.setPolicy("ballast", stockPolicy({ minus: ["eks:DescribeNodegroup"] }));
    bare.addManaged("managed");
    expect(texts(await bare.refresh(false))).toEqual([expect.stringMatching(/Allow eks:DescribeNodegroup/)]);
    expect(bare.groups.listing.groups).toMatchObject([{ cannotGrow: undefined }]);
  });
});

test("idling costs one call for each page of our own groups", async () => {
  const rig = await startRig([`--node-group-auto-discovery=asg:tag=ours`]);
  for (let index = 0; index < 120; index++) {
    rig[index % 8 ? "add" : "addManaged"](`group-${index}`, { desired: 1, tags: index % 4 ? {} : { ours: "" } });
  }
  rig.aws.quotas.pageSize = 20;
  expect((await rig.groups.refresh()).groups).toHaveLength(30);
  const before = rig.calls().length;
  for (let second = 0; second < 600; second += 10) {
    await rig.clock.advance(10_000);
    await rig.groups.refresh();
  }
  const idle = rig.calls().slice(before);
  expect(idle.map(({ operation }) => operation)).toEqual(Array(20).fill("DescribeAutoScalingGroups"));
});

test("a large cluster is listed in small pages, and whole", async () => {
  const rig = await startRig();
  for (const name of ["a", "b", "c"]) rig.add(name, { desired: 350, max: 350 });
  rig.join("a");
  const pageSizes = async () => {
    const before = rig.calls().length;
    const { groups } = await rig.refresh(false);
    expect(groups.map(({ instances }) => instances.length)).toEqual([350, 350, 350]);
    const listings = rig
      .calls()
      .slice(before)
      .filter(({ operation }) => operation === "DescribeAutoScalingGroups");
    return listings.map(({ input }) => Number(input.MaxRecords));
  };
  expect(await pageSizes()).toEqual([1, 2]);
  expect(await pageSizes()).toEqual([2, 2]);
});

test("groups that are named are found in a cluster of any size", async () => {
  const names = ["a", "b", "c", "d"];
  const rig = await startRig(names.map((name) => `--nodes=0:350:${name}`));
  for (const name of names) rig.add(name, { desired: name === "d" ? 0 : 350, max: 350 });
  rig.join("a");
  for (const _ of ["the first listing", "a later one"]) {
    const { groups, stale } = await rig.refresh(false);
    expect([stale, groups.map(({ name }) => name)]).toEqual([undefined, names]);
  }
});

test("the first pending pod after an idle spell is planned by the present launch template", async () => {
  const rig = await startRig();
  rig.add("main");
  await rig.groups.refresh();
  rig.sim.editTemplate("main", { InstanceType: "r5.large" });
  await rig.clock.advance(minute);
  await rig.groups.refresh();
  expect((await rig.groups.refresh({ demand: true })).groups[0].offerings[0].type.name).toBe("r5.large");
  const calls = rig.calls().length;
  await rig.groups.refresh({ demand: true });
  expect(rig.calls()).toHaveLength(calls);
});

describe("a group in a rolling update", () => {
  test("is known by its instance refresh, also to a controller that starts midway", async () => {
    const rig = await startRig();
    rig.add("main", { desired: 2 });
    rig.sim.startRefresh("main");
    expect((await rig.group()).rolling).toBe("an instance refresh is under way");
    await rig.pass(4);
    expect((await rig.group()).rolling).toBeUndefined();
  });

  test("is known by its activities under upstream's IAM policy", async () => {
    const rig = await startRig();
    rig.aws.iam.setPolicy("ballast", stockPolicy());
    rig.add("main", { desired: 2 });
    await rig.resize("main", 3);
    expect((await rig.group()).rolling).toBeUndefined();
    rig.sim.startRefresh("main");
    expect((await rig.group()).rolling).toBe("an instance refresh is under way");
    await rig.pass(6);
    await rig.clock.advance(16 * minute);
    expect((await rig.group()).rolling).toBeUndefined();
  });

  test("is known by its EKS update, and by the taint of kOps", async () => {
    const rig = await startRig();
    rig.addManaged("managed", { desired: 1 });
    rig.add("main", { desired: 1 });
    const rolling = async () => (await rig.refresh(false)).groups.map((group) => group.rolling);
    expect(await rolling()).toEqual([undefined, undefined]);
    rig.aws.eks.startUpdate("test", "managed");
    const taints = [{ key: "kops.k8s.io/scheduled-for-update", effect: "PreferNoSchedule" }];
    const marked = rig.edit(rig.join()[0], { taints });
    expect(await rolling()).toEqual(["kOps is replacing its nodes", "EKS is updating it"]);
    await rig.pass(3);
    rig.edit(marked, { taints: [] });
    expect(await rolling()).toEqual([undefined, undefined]);
  });
});

test("failed launches are read from the activities, each with its kind and zone", async () => {
  const rig = await startRig();
  rig.add("main", { zones: "ab" });
  await rig.refresh();
  rig.sim.failLaunches({ zone: zoneA });
  rig.sim.failLaunches({ zone: zoneB, code: "VcpuLimitExceeded" });
  await rig.resize("main", 1);
  expect(await rig.groups.failures("main", rig.clock.now())).toMatchObject([
    { kind: "quota", code: "VcpuLimitExceeded", zone: zoneB },
    { kind: "capacity", code: "InsufficientInstanceCapacity", zone: zoneA },
  ]);
  expect(await rig.groups.failures("main", rig.clock.now() + 2000)).toEqual([]);
  rig.aws.faults.inject({ operation: "DescribeScalingActivities", effect: "deny" });
  expect(await rig.groups.failures("main", 0)).toBeUndefined();
  expect(rig.groups.listing.missingPermissions).toMatchObject([{ action: "autoscaling:DescribeScalingActivities" }]);
});

test("a service that cannot be reached is tried ever more rarely, and heeded once it answers", async () => {
  const rig = await startRig();
  rig.addManaged("main", { labels: { team: "batch" } });
  const outage = rig.aws.faults.inject({ operation: "DescribeNodegroup", times: 6, effect: "lost-reply" });
  for (let step = 0; step < 20; step++) {
    expect((await rig.group()).cannotGrow).toBeUndefined();
    await rig.clock.advance(30_000);
  }
  expect(outage.hits).toBe(6);
  expect((await rig.group()).declared.labels.team).toBeUndefined();
  await rig.clock.advance(600_000);
  expect((await rig.group()).declared.labels.team).toBe("batch");
});
