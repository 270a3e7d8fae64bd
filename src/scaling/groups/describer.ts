import type { AutoScalingGroup, Instance as Listed } from "@aws-sdk/client-auto-scaling";
import type { AwsClients } from "../../aws/clients.ts";
import { isAwsError } from "../../aws/errors.ts";
import { fromTagList } from "../../aws/tags.ts";
import { explainError } from "../../changes/failure.ts";
import type { ProblemDetails } from "../../changes/problem.ts";
import { sortedBy } from "../../common/collections.ts";
import { digestOf } from "../../common/digest.ts";
import type { Labels } from "../fit/objects.ts";
import type { Activities } from "./activities.ts";
import type { NamedGroup } from "./decide/discovery.ts";
import { capacityOf, type Instance, type NodeGroup } from "./decide/group.ts";
import { badTag } from "./decide/problems.ts";
import { mergeDeclared, readTemplateTags } from "./decide/tags.ts";
import { configurationSourceId, templateSourceId } from "./launch-sources.ts";
import { type CachedResult, forever, type LookupPolicy, Lookups } from "./lookups.ts";
import { describeManaged, type Managed, nodegroupLabel } from "./managed.ts";
import { type OfferingResult, Offerings } from "./offerings.ts";

export interface Described {
  readonly group: NodeGroup;
  readonly problems: readonly ProblemDetails[];
  /** Changes with whatever a rolling update would change in the listing. */
  readonly fingerprint: string;
}

interface DescribeOptions {
  readonly bounds: NamedGroup | undefined;
  readonly earlier: Described | undefined;
  /** How old the things may be that change without showing in the listing. */
  readonly maxAgeMs: number;
}

function phaseOf(state: string): Instance["phase"] {
  if (state.startsWith("Pending")) return "starting";
  if (/^(Terminat|Detach)/.test(state)) return "leaving";
  return /Standby|Quarantined/.test(state) ? "standby" : "running";
}

function instanceOf(listed: Listed): Instance {
  const {
    LaunchTemplate: template,
    LaunchConfigurationName: configuration,
    LifecycleState: state = "Pending",
  } = listed;
  return {
    id: listed.InstanceId ?? "",
    zone: listed.AvailabilityZone ?? "",
    type: listed.InstanceType,
    weight: Number(listed.WeightedCapacity) || 1,
    phase: phaseOf(state),
    lifecycleState: state,
    healthy: listed.HealthStatus?.toLowerCase() !== "unhealthy",
    protectedFromScaleIn: listed.ProtectedFromScaleIn === true,
    source: template ? templateSourceId(template) : configuration && configurationSourceId(configuration),
  };
}

function marketOf(
  { MixedInstancesPolicy: policy }: AutoScalingGroup,
  result: OfferingResult,
): Pick<NodeGroup, "market" | "onDemand"> {
  if (!policy) return { market: result.spot ? "spot" : "on-demand" };
  const { OnDemandBaseCapacity: base = 0, OnDemandPercentageAboveBaseCapacity: percent = 100 } =
    policy.InstancesDistribution ?? {};
  if (percent === 100) return { market: "on-demand" };
  return percent === 0 && base === 0 ? { market: "spot" } : { market: "mixed", onDemand: { base, percent } };
}

function whyNotInZone(raw: AutoScalingGroup, market: NodeGroup["market"]): string | undefined {
  if (raw.LaunchConfigurationName) return "it uses a launch configuration";
  if (raw.WarmPoolConfiguration) return "it has a warm pool";
  return market === "mixed" ? "it blends On-Demand and Spot instances" : undefined;
}

function whyNotGrow(
  raw: AutoScalingGroup,
  suspended: readonly string[],
  result: OfferingResult,
  eks?: Managed,
): string | undefined {
  if (raw.Status || eks?.status === "DELETING") return "it is being deleted";
  if (suspended.includes("Launch")) return "its Launch process is suspended";
  return result.offerings.length === 0 ? "its instance types could not be read" : undefined;
}

/** AWS refuses a size outside the group's own bounds, so a flag can only narrow them. */
function boundsOf(
  raw: AutoScalingGroup,
  flag: NamedGroup | undefined,
): Pick<NodeGroup, "minSize" | "maxSize" | "ownMax" | "flagMax"> {
  const { MinSize: least = 0, MaxSize: most = 0 } = raw;
  const maxSize = Math.max(least, Math.min(most, flag?.maxSize ?? most));
  const minSize = Math.min(maxSize, Math.max(least, flag?.minSize ?? 0));
  return { minSize, maxSize, ownMax: most, flagMax: flag?.maxSize };
}

function managedBy(tags: Labels): NodeGroup["managed"] {
  const [cluster, nodegroup] = [tags["eks:cluster-name"], tags["eks:nodegroup-name"]];
  return cluster && nodegroup ? { cluster, nodegroup } : undefined;
}

/** An instance from a version not seen before means that `$Latest` or `$Default` has moved. */
function showsNewSource(instances: readonly Instance[], earlier: NodeGroup): boolean {
  const known = new Set([
    ...earlier.instances.map(({ source }) => source),
    ...earlier.offerings.map(({ source }) => source.id),
  ]);
  return instances.some(({ source }) => !known.has(source));
}

export function unreadable(consequence: string, error: unknown): ProblemDetails {
  const { evidence, remedy: ofAws } = explainError(error);
  const remedy = isAwsError(error) ? ofAws : "Correct the group's launch settings.";
  return { code: "NodeGroupUnreadable", evidence: `${consequence}: ${evidence}`, remedy };
}

function managedProblems(name: string, { value, error }: CachedResult<Managed>): ProblemDetails[] {
  if (!value) return [unreadable(`The labels and taints of EKS node group ${name} are left out`, error)];
  return value.badTags.map((tag) => badTag(`EKS node group ${name}`, tag));
}

function offeringProblems(name: string, { offerings, errors }: OfferingResult): ProblemDetails[] {
  const consequence =
    offerings.length > 0 ? `An instance type of group ${name} is left out` : `Group ${name} cannot grow`;
  return errors.map((error) => unreadable(consequence, error));
}

/** Turns a listed group into a NodeGroup, reading what the listing only refers to. */
export class Describer {
  readonly #aws: AwsClients;
  readonly #activities: Activities;
  readonly #offerings: Offerings;
  readonly #managed: Lookups<Managed>;

  constructor(aws: AwsClients, policy: LookupPolicy, activities: Activities) {
    this.#aws = aws;
    this.#activities = activities;
    this.#offerings = new Offerings(aws, policy);
    this.#managed = new Lookups(policy);
  }

  async describe(raw: AutoScalingGroup, { bounds, earlier, maxAgeMs }: DescribeOptions): Promise<Described> {
    const name = raw.AutoScalingGroupName ?? "";
    const tags = fromTagList(raw.Tags);
    const listed = (raw.Instances ?? []).filter(({ LifecycleState }) => !LifecycleState?.startsWith("Warmed"));
    const instances = sortedBy(listed.map(instanceOf), ({ id }) => id);
    const members = instances.map(({ id, phase }) => id + phase).join();
    const fingerprint = digestOf([members, raw.MaxSize, raw.LaunchTemplate, raw.MixedInstancesPolicy]);
    // An idle group costs nothing but its place in the listing.
    const isStirring = earlier !== undefined && (earlier.fingerprint !== fingerprint || Boolean(earlier.group.rolling));
    const hasNewSource = earlier !== undefined && showsNewSource(instances, earlier.group);

    const managed = managedBy(tags);
    const eks = await this.#readManaged(managed, isStirring ? 0 : maxAgeMs);
    const { bad, options, ...tagged } = readTemplateTags(tags);
    const named = mergeDeclared(tagged, { labels: managed && { [nodegroupLabel]: managed.nodegroup } });
    const declared = mergeDeclared(named, eks.value?.declared ?? {});
    const declaredArchitecture = declared.labels["kubernetes.io/arch"];
    const result = await this.#offerings.of({
      group: raw,
      maxAgeMs: hasNewSource ? 0 : maxAgeMs,
      declaredArchitecture,
    });

    const zones = (raw.AvailabilityZones ?? []).toSorted();
    const suspended = (raw.SuspendedProcesses ?? []).flatMap(({ ProcessName }) => ProcessName ?? []).sort();
    const bought = marketOf(raw, result);
    const group: NodeGroup = {
      ...{ name, zones, instances, tags, suspended, managed, declared, options },
      ...bought,
      ...boundsOf(raw, bounds),
      desired: raw.DesiredCapacity ?? 0,
      unitsPerNode: result.offerings.length > 0 ? Math.min(...result.offerings.map(({ weight }) => weight)) : 1,
      rebalances: zones.length > 1 && !suspended.includes("AZRebalance"),
      replacesSpot: raw.CapacityRebalance === true && !suspended.includes("Launch"),
      divertsLaunches: raw.AvailabilityZoneDistribution?.CapacityDistributionStrategy !== "balanced-only",
      rolling: eks.value?.status === "UPDATING" ? "EKS is updating it" : undefined,
      cannotGrow: whyNotGrow(raw, suspended, result, eks.value),
      cannotLaunchInZone: whyNotInZone(raw, bought.market),
      offerings: result.offerings,
      lacksOfferings: result.errors.length > 0,
    };
    const about = { nodeGroups: [name] };
    const problems = [
      ...bad.map((tag) => ({ ...badTag(`group ${name}`, tag), about: { ...about, tag: tag.key } })),
      ...(managed ? managedProblems(managed.nodegroup, eks) : []).map((problem) => ({ ...problem, about })),
      ...offeringProblems(name, result).map((problem) => ({ ...problem, about })),
    ];
    const rolling = group.rolling ?? (await this.#refreshing(group, earlier, isStirring));
    return { group: { ...group, rolling }, problems, fingerprint };
  }

  async #readManaged(names: NodeGroup["managed"], maxAgeMs: number): Promise<CachedResult<Managed>> {
    if (!names) return {};
    return this.#managed.get(`${names.cluster}/${names.nodegroup}`, maxAgeMs, () => describeManaged(this.#aws, names));
  }

  async #refreshing(
    group: NodeGroup,
    earlier: Described | undefined,
    isStirring: boolean,
  ): Promise<string | undefined> {
    const isSettled = ({ phase, source }: Instance): boolean =>
      phase === "running" && group.offerings.some((offering) => offering.source.id === source);
    const mayBe = earlier ? isStirring : !group.instances.every(isSettled) || capacityOf(group) !== group.desired;
    if (!mayBe) return undefined;
    const isRefreshing = await this.#activities.isRefreshing(group.name, isStirring ? 0 : forever);
    if (isRefreshing === undefined) return earlier?.group.rolling;
    return isRefreshing ? "an instance refresh is under way" : undefined;
  }
}
