// Auto Scaling, and what EKS's managed node groups allow.
import { randomUUID } from "node:crypto";
import type { AutoScalingGroup, LaunchInstancesResult } from "@aws-sdk/client-auto-scaling";
import { Account, accepted, codeOf } from "../account.ts";
import { type Belief, notTested, same } from "../belief.ts";
import { desiredTagKey, removeFromGroup } from "../clean-up.ts";
import type { Fixtures } from "../fixtures.ts";

const settleMs = 10_000;

async function describe(account: Account, name: string): Promise<AutoScalingGroup> {
  const { AutoScalingGroups: [group] = [] } = await account.call(() =>
    account.autoScaling.describeAutoScalingGroups({ AutoScalingGroupNames: [name] }),
  );
  if (!group) throw new Error(`There is no Auto Scaling group ${name}`);
  return group;
}

function launch(
  account: Account,
  group: AutoScalingGroup,
  RequestedCapacity = 1,
  ClientToken = randomUUID(),
): Promise<LaunchInstancesResult> {
  const { AutoScalingGroupName, AvailabilityZones: zones = [], Instances = [] } = group;
  const countIn = (zone: string): number => Instances.filter((one) => one.AvailabilityZone === zone).length;
  // In any other zone, rebalancing could terminate one of the group's own nodes.
  const AvailabilityZones = zones.toSorted((a, b) => countIn(a) - countIn(b)).slice(0, 1);
  return account.autoScaling.launchInstances({
    AutoScalingGroupName,
    RequestedCapacity,
    ClientToken,
    AvailabilityZones,
  });
}

/** A launch that finds no capacity says nothing of any belief. */
function instanceIn({ Instances = [], Errors = [] }: LaunchInstancesResult): string {
  const id = Instances[0]?.InstanceIds?.[0];
  if (!id) throw new Error(`No instance was launched: ${Errors[0]?.ErrorCode}: ${Errors[0]?.ErrorMessage}`);
  return id;
}

/** The run's own group, at this size and with all its instances in service. */
async function ownGroup({ account, autoScalingGroup }: Fixtures, DesiredCapacity: number): Promise<AutoScalingGroup> {
  const name = await autoScalingGroup();
  await account.call(() => account.autoScaling.setDesiredCapacity({ AutoScalingGroupName: name, DesiredCapacity }));
  await account.pause(settleMs);
  await account.until(`${name} to have ${DesiredCapacity} instances`, async () => {
    const { Instances = [] } = await describe(account, name);
    return Instances.length === DesiredCapacity && Instances.every((one) => one.LifecycleState === "InService");
  });
  return describe(account, name);
}

async function managedGroup({ account, setting }: Fixtures): Promise<{ group: AutoScalingGroup; isSpot: boolean }> {
  const named = setting.managedGroup ?? notTested("Name a node group with --managed-group.");
  const { nodegroup } = await account.eks.describeNodegroup(named);
  const group = await describe(account, nodegroup?.resources?.autoScalingGroups?.[0]?.name ?? "");
  return { group, isSpot: nodegroup?.capacityType === "SPOT" };
}

/** Gives `accepted`, or why no instance came. It is not interrupted before the instance is terminating. */
async function launchAndRemove(interruptible: Account, group: AutoScalingGroup): Promise<string> {
  const account = new Account({ ...interruptible.options, signal: undefined });
  const desired = group.DesiredCapacity ?? 0;
  try {
    const result = await account.call(() => launch(account, group));
    const code = result.Errors?.[0]?.ErrorCode;
    if (code && !/Capacity|Limit|Quota/.test(code)) return code;
    const id = instanceIn(result);
    const Tags = [...account.tags, { Key: desiredTagKey, Value: `${desired}` }];
    await account.call(() => account.ec2.createTags({ Resources: [id], Tags }));
    await account.pause(settleMs);
    await account.until(`${id} to be terminated`, () => removeFromGroup(account, id, desired).catch(() => false));
    return accepted;
  } finally {
    account.close();
  }
}

export const nodeGroupBeliefs: readonly Belief[] = [
  {
    id: "launch-in-managed-group",
    claim: "LaunchInstances works on an EKS managed node group",
    async test(fixtures) {
      const { group } = await managedGroup(fixtures);
      if (group.DesiredCapacity === group.MaxSize) notTested("The managed node group is at its maximum size.");
      return same(await launchAndRemove(fixtures.account, group).catch(codeOf), accepted);
    },
  },
  {
    id: "capacity-rebalancing",
    claim: "A managed Spot node group has Capacity Rebalancing on",
    async test(fixtures) {
      const { group, isSpot } = await managedGroup(fixtures);
      return isSpot ? same(group.CapacityRebalance, true) : notTested("The managed node group is not a Spot group.");
    },
  },
  {
    id: "names-beyond-max-records",
    claim: "Describing more groups by name than MaxRecords is refused",
    async test({ account }) {
      const input = { AutoScalingGroupNames: ["a", "b"].map((name) => account.nameOf(name)), MaxRecords: 1 };
      return same(
        await account.answerTo(() => account.autoScaling.describeAutoScalingGroups(input)),
        "ValidationError",
      );
    },
  },
  {
    id: "launch-beyond-maximum",
    claim: "LaunchInstances beyond the maximum size is a ValidationError",
    async test(fixtures) {
      const group = await ownGroup(fixtures, 0);
      return same(await fixtures.account.answerTo(() => launch(fixtures.account, group, 3)), "ValidationError");
    },
  },
  {
    id: "launch-while-suspended",
    claim: "LaunchInstances while Launch is suspended is a ValidationError",
    async test(fixtures) {
      const { account } = fixtures;
      const group = await ownGroup(fixtures, 0);
      const process = { AutoScalingGroupName: group.AutoScalingGroupName, ScalingProcesses: ["Launch"] };
      await account.call(() => account.autoScaling.suspendProcesses(process));
      try {
        return same(await account.answerTo(() => launch(account, group)), "ValidationError");
      } finally {
        await account.call(() => account.autoScaling.resumeProcesses(process));
      }
    },
  },
  {
    id: "launch-raises-desired",
    claim: "LaunchInstances raises the desired capacity, once for each client token, and its instance is listed",
    async test(fixtures) {
      const { account } = fixtures;
      const [group, token] = [await ownGroup(fixtures, 0), randomUUID()];
      const first = instanceIn(await account.call(() => launch(account, group, 1, token)));
      const again = instanceIn(await account.call(() => launch(account, group, 1, token)));
      await account.pause(settleMs);
      const { DesiredCapacity: desired, Instances = [] } = await describe(account, group.AutoScalingGroupName ?? "");
      const listed = Instances.map(({ InstanceId }) => InstanceId);
      return same({ desired, again, listed }, { desired: 1, again: first, listed: [first] });
    },
  },
  {
    id: "fills-emptiest-zone",
    claim: "A group grows in its emptiest zone",
    async test(fixtures) {
      await ownGroup(fixtures, 1);
      const { Instances = [] } = await ownGroup(fixtures, 2);
      return same({ zones: new Set(Instances.map((one) => one.AvailabilityZone)).size }, { zones: 2 });
    },
  },
  {
    id: "terminating-twice",
    claim: "Terminating an instance twice is refused, and lowers the desired capacity once",
    async test(fixtures) {
      const { account } = fixtures;
      const { Instances = [], AutoScalingGroupName = "" } = await ownGroup(fixtures, 2);
      const input = { InstanceId: Instances[0]?.InstanceId, ShouldDecrementDesiredCapacity: true };
      const terminate = (): Promise<unknown> => account.autoScaling.terminateInstanceInAutoScalingGroup(input);
      await account.call(terminate);
      const second = await account.answerTo(terminate);
      await account.pause(settleMs);
      const { DesiredCapacity: desired } = await describe(account, AutoScalingGroupName);
      return same({ second, desired }, { second: "ValidationError", desired: 1 });
    },
  },
];
