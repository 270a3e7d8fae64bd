import type { Activity, AutoScalingGroup, AutoScaling as Client, Filter, Instance } from "@aws-sdk/client-auto-scaling";
import { tagList } from "../tags.ts";
import type { Handlers, Page, Request } from "../wire/service.ts";
import { type AutoScaling, invalid } from "./autoscaling.ts";
import type { Group, Member } from "./state.ts";

const mostFilterValues = 5;

function page<T>(
  items: readonly T[],
  { MaxRecords = 50, NextToken }: { MaxRecords?: number; NextToken?: string },
  request: Request,
  key: (item: T) => string,
): Page<T> {
  if (MaxRecords < 1 || MaxRecords > 100) invalid("MaxRecords must be between 1 and 100");
  return request.page(items, { token: NextToken, size: MaxRecords, key });
}

function hasTags({ tags }: Group, { Name = "", Values = [] }: Filter): boolean {
  if (Values.length > mostFilterValues) invalid(`A filter may have at most ${mostFilterValues} values`);
  if (Name === "tag-key") return Values.some((key) => Object.hasOwn(tags, key));
  if (Name === "tag-value") return Object.values(tags).some((value) => Values.includes(value));
  if (!Name.startsWith("tag:")) invalid(`The filter '${Name}' is invalid`);
  return Values.some((value) => tags[Name.slice("tag:".length)] === value);
}

function passes({ StartTime, StatusCode }: Activity, { Name, Values = [] }: Filter): boolean {
  if (Name === "Status") return Values.includes(StatusCode ?? "");
  const sinceBound = Number(StartTime) - Date.parse(Values[0] ?? "");
  if (Name === "StartTimeLowerBound") return sinceBound >= 0;
  return Name === "StartTimeUpperBound" ? sinceBound <= 0 : invalid(`The filter '${Name}' is invalid`);
}

function memberViews({ ec2, assumptions }: AutoScaling, group: Group): Instance[] {
  const isListed = ({ launchedAt }: Member): boolean => launchedAt + assumptions.listingLagMs <= ec2.world.now();
  return group.members.filter(isListed).map((member) => ({
    InstanceId: member.id,
    InstanceType: member.type,
    AvailabilityZone: member.zone,
    AvailabilityZoneId: ec2.zones.get(member.zone)?.id,
    LifecycleState: member.state,
    HealthStatus: member.healthy ? "Healthy" : "Unhealthy",
    LaunchConfigurationName: member.configurationName,
    LaunchTemplate: member.template,
    ProtectedFromScaleIn: member.protected,
    WeightedCapacity: member.weight?.toString(),
  }));
}

function groupView(service: AutoScaling, group: Group): AutoScalingGroup {
  const zones = service.engine.zonesOf(group);
  const owner = { ResourceId: group.name, ResourceType: "auto-scaling-group", PropagateAtLaunch: true };
  return {
    AutoScalingGroupName: group.name,
    AutoScalingGroupARN: group.arn,
    LaunchConfigurationName: group.configurationName,
    LaunchTemplate: group.template,
    MixedInstancesPolicy: group.mixed,
    MinSize: group.min,
    MaxSize: group.max,
    DesiredCapacity: group.desired,
    DesiredCapacityType: group.desiredType,
    DefaultCooldown: 300,
    CapacityRebalance: group.capacityRebalance,
    AvailabilityZones: zones,
    // Nothing promises that the two lists run in the same order.
    AvailabilityZoneIds: zones.flatMap((zone) => service.ec2.zones.get(zone)?.id ?? []).reverse(),
    AvailabilityZoneDistribution: {
      CapacityDistributionStrategy: group.balancedOnly ? "balanced-only" : "balanced-best-effort",
    },
    HealthCheckType: "EC2",
    Instances: memberViews(service, group),
    CreatedTime: new Date(group.createdAt),
    SuspendedProcesses: group.suspended.map((ProcessName) => ({ ProcessName, SuspensionReason: "User suspended" })),
    VPCZoneIdentifier: group.subnetIds.join(","),
    Tags: tagList(group.tags).map((tag) => ({ ...owner, ...tag })),
    TerminationPolicies: ["OldestInstance"],
    NewInstancesProtectedFromScaleIn: group.protectsNewInstances,
    WarmPoolConfiguration: group.warmPoolSize === undefined ? undefined : { MinSize: group.warmPoolSize },
    WarmPoolSize: group.warmPoolSize,
  };
}

export function describeOperations(service: AutoScaling): Handlers<Client> {
  return {
    DescribeAutoScalingGroups({ AutoScalingGroupNames: names = [], Filters = [], ...input }, request) {
      if (names.length > (input.MaxRecords ?? 50)) invalid("The number of group names may not exceed MaxRecords");
      const found = [...service.groups.values()].filter(
        (group) => (names.length === 0 || names.includes(group.name)) && Filters.every((one) => hasTags(group, one)),
      );
      const { items, next } = page(found, input, request, ({ name }) => name);
      return { AutoScalingGroups: items.map((group) => groupView(service, group)), NextToken: next };
    },

    DescribeAutoScalingInstances({ InstanceIds: ids = [], ...input }, request) {
      if (ids.length > 50) invalid("The number of instance ids that may be passed in is limited to 50");
      const found = [...service.groups.values()]
        .flatMap((group) => memberViews(service, group).map((view) => ({ ...view, AutoScalingGroupName: group.name })))
        .filter(({ InstanceId = "" }) => ids.length === 0 || ids.includes(InstanceId))
        .map((view) => ({ ...view, HealthStatus: view.HealthStatus?.toUpperCase() }));
      const { items, next } = page(found, input, request, ({ InstanceId = "" }) => InstanceId);
      return { AutoScalingInstances: items, NextToken: next };
    },

    DescribeLaunchConfigurations({ LaunchConfigurationNames: names = [], ...input }, request) {
      const found = [...service.state.configurations].filter(([name]) => names.length === 0 || names.includes(name));
      const { items, next } = page(found, input, request, ([name]) => name);
      return { LaunchConfigurations: items.map(([, configuration]) => configuration), NextToken: next };
    },

    DescribeScalingActivities({ AutoScalingGroupName: name, ActivityIds: ids = [], Filters = [], ...input }, request) {
      const found = (name ? [service.group(name)] : [...service.groups.values()])
        .flatMap(({ activities }) => activities)
        .filter((activity) => ids.length === 0 || ids.includes(activity.ActivityId ?? ""))
        .filter((activity) => Filters.every((filter) => passes(activity, filter)));
      const { items, next } = page(found, { MaxRecords: 100, ...input }, request, ({ ActivityId = "" }) => ActivityId);
      return { Activities: items, NextToken: next };
    },

    DescribeInstanceRefreshes({ AutoScalingGroupName: name, InstanceRefreshIds: ids = [], ...input }, request) {
      const found = service
        .group(name)
        .refreshes.filter((one) => !ids.length || ids.includes(`${one.InstanceRefreshId}`));
      const { items, next } = page(found, input, request, ({ InstanceRefreshId = "" }) => InstanceRefreshId);
      return { InstanceRefreshes: items, NextToken: next };
    },
  };
}
