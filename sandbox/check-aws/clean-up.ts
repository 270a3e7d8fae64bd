// Deletes what a run made. It is found in the account, so that a lost reply or a killed run leaves nothing.
import { paginateDescribeLoadBalancers, paginateDescribeTargetGroups } from "@aws-sdk/client-elastic-load-balancing-v2";
import { messageOf } from "../../src/common/errors.ts";
import { type Account, runTagKey } from "./account.ts";

/** On an instance that was launched into somebody's group: that group's desired capacity before. */
export const desiredTagKey = "ballast/check-aws-desired-capacity";

interface Leftover {
  readonly name: string;
  remove(): Promise<unknown>;
}

/** Longer than a new resource can stay out of listings. */
const quietMs = 60_000;
const limitMs = 900_000;
const pollMs = 10_000;

async function hasRunTag(account: Account, arn = ""): Promise<boolean> {
  const { TagDescriptions = [] } = await account.elb.describeTags({ ResourceArns: [arn] });
  return (
    TagDescriptions[0]?.Tags?.some(({ Key, Value }) => Key === runTagKey && Value === account.options.runId) ?? false
  );
}

/** Leaves the group at the size that it had. Gives whether the instance is terminating. */
export async function removeFromGroup(account: Account, InstanceId: string, desiredBefore: number): Promise<boolean> {
  const { autoScaling } = account;
  const { AutoScalingInstances: [member] = [] } = await autoScaling.describeAutoScalingInstances({
    InstanceIds: [InstanceId],
  });
  if (!member || member.LifecycleState?.startsWith("Terminat")) return member !== undefined;
  const AutoScalingGroupNames = [member.AutoScalingGroupName ?? ""];
  const { AutoScalingGroups: [group] = [] } = await autoScaling.describeAutoScalingGroups({ AutoScalingGroupNames });
  const ShouldDecrementDesiredCapacity = (group?.DesiredCapacity ?? 0) > desiredBefore;
  await autoScaling.terminateInstanceInAutoScalingGroup({ InstanceId, ShouldDecrementDesiredCapacity });
  return true;
}

/** In the order in which they can go. */
async function* leftovers(account: Account): AsyncGenerator<Leftover> {
  yield* loadBalancingLeftovers(account);
  yield* computeLeftovers(account);
}

async function* loadBalancingLeftovers(account: Account): AsyncGenerator<Leftover> {
  const { elb } = account;
  const isOurs = async (name = "", arn?: string): Promise<boolean> =>
    name.startsWith(account.nameOf("")) && hasRunTag(account, arn);

  for await (const { LoadBalancers = [] } of paginateDescribeLoadBalancers({ client: elb }, {})) {
    for (const { LoadBalancerName: name, LoadBalancerArn } of LoadBalancers) {
      if (!(await isOurs(name, LoadBalancerArn))) continue;
      yield { name: `load balancer ${name}`, remove: () => elb.deleteLoadBalancer({ LoadBalancerArn }) };
    }
  }
  for await (const { TargetGroups = [] } of paginateDescribeTargetGroups({ client: elb }, {})) {
    for (const { TargetGroupName: name, TargetGroupArn } of TargetGroups) {
      if (!(await isOurs(name, TargetGroupArn))) continue;
      yield { name: `target group ${name}`, remove: () => elb.deleteTargetGroup({ TargetGroupArn }) };
    }
  }
}

async function* computeLeftovers(account: Account): AsyncGenerator<Leftover> {
  const { ec2, autoScaling } = account;
  const Filters = [{ Name: `tag:${runTagKey}`, Values: [account.options.runId] }];
  const nodes = account.nameOf("nodes");
  const { AutoScalingGroups = [] } = await autoScaling.describeAutoScalingGroups({ AutoScalingGroupNames: [nodes] });
  for (const { AutoScalingGroupName } of AutoScalingGroups) {
    const remove = (): Promise<unknown> =>
      autoScaling.deleteAutoScalingGroup({ AutoScalingGroupName, ForceDelete: true });
    yield { name: `Auto Scaling group ${nodes}`, remove };
  }
  const { Reservations = [] } = await ec2.describeInstances({ Filters });
  for (const { InstanceId = "", State, Tags } of Reservations.flatMap(({ Instances = [] }) => Instances)) {
    const desired = Tags?.find(({ Key }) => Key === desiredTagKey)?.Value;
    const remove = async (): Promise<unknown> => desired && removeFromGroup(account, InstanceId, Number(desired));
    if (State?.Name !== "terminated") yield { name: `instance ${InstanceId}`, remove };
  }
  for (const { LaunchTemplateId } of (await ec2.describeLaunchTemplates({ Filters })).LaunchTemplates ?? []) {
    yield { name: `launch template ${LaunchTemplateId}`, remove: () => ec2.deleteLaunchTemplate({ LaunchTemplateId }) };
  }
  for (const { GroupId } of (await ec2.describeSecurityGroups({ Filters })).SecurityGroups ?? []) {
    yield { name: `security group ${GroupId}`, remove: () => ec2.deleteSecurityGroup({ GroupId }) };
  }
}

/** Gives what is still there at the end, each with the reason. */
export async function cleanUp(account: Account): Promise<string[]> {
  const start = account.now();
  for (let seenAt = start; ; await account.pause(pollMs)) {
    const remaining: string[] = [];
    try {
      for await (const { name, remove } of leftovers(account)) {
        remaining.push(
          await remove().then(
            () => name,
            (error: unknown) => `${name}: ${messageOf(error)}`,
          ),
        );
      }
    } catch (error) {
      remaining.push(`whatever could not be listed: ${messageOf(error)}`);
    }
    if (remaining.length > 0) seenAt = account.now();
    if (account.now() - seenAt >= quietMs || account.now() - start > limitMs) return remaining;
  }
}
