import type {
  CreateAutoScalingGroupType,
  InstanceRequirements,
  LaunchConfiguration,
  LaunchTemplateSpecification,
  MixedInstancesPolicy,
  UpdateAutoScalingGroupType,
} from "@aws-sdk/client-auto-scaling";
import type { Ec2 } from "../ec2/ec2.ts";
import { type LaunchCatalog, rootDevice, standardImages, type TemplateData } from "../ec2/launch-templates.ts";
import type { NodeDescription } from "../ec2/state.ts";
import { type Tags, tagList, tagsOf } from "../tags.ts";
import { AwsError, refuse } from "../wire/errors.ts";
import { Engine } from "./engine.ts";
import { Fleet, type Shortage } from "./fleet.ts";
import { type AutoScalingState, counts, type Group, type Member } from "./state.ts";

export interface GroupOptions {
  name: string;
  subnetIds: string[];
  securityGroupIds?: string[];
  /** Default to 0, 10, and as many as there are. Those that it starts with are running at once. */
  min?: number;
  max?: number;
  desired?: number;
  /** Starts it with this many instances in each subnet, however uneven. */
  counts?: number[];
  /** Defaults to m5.large. */
  type?: string;
  /** Either gives it a mixed instances policy. `weights` is by type. */
  types?: string[];
  requirements?: InstanceRequirements;
  weights?: Record<string, number>;
  /** Gives it a mixed instances policy too. 0 is all Spot. */
  onDemandPercent?: number;
  /** A launch configuration in place of a launch template. */
  launchConfiguration?: boolean;
  /** The version of its launch template that it names. Defaults to `$Latest`. */
  version?: string;
  imageId?: string;
  diskGiB?: number;
  userData?: string;
  tags?: Tags;
  suspended?: string[];
  balancedOnly?: boolean;
  capacityRebalance?: boolean;
  warmPoolSize?: number;
  /** Holds terminating instances in `Terminating:Wait` for this long. */
  terminationHookMs?: number;
  zonePreference?: string[];
  typePreference?: string[];
  keepsPromises?: boolean;
  node?: NodeDescription;
}

export function invalid(message: string): never {
  return refuse("ValidationError", message);
}

/** The account's Auto Scaling groups. `addGroup` and `editTemplate` are for test set-up: they pass no API. */
export class AutoScaling {
  state: AutoScalingState = { groups: new Map(), configurations: new Map(), launches: new Map() };
  readonly ec2: Ec2;
  readonly launchCatalog: LaunchCatalog;
  readonly engine: Engine;
  readonly assumptions: Engine["assumptions"];
  readonly timings: Engine["timings"];
  readonly #fleet: Fleet;

  constructor(ec2: Ec2, launchCatalog: LaunchCatalog) {
    this.ec2 = ec2;
    this.launchCatalog = launchCatalog;
    this.#fleet = new Fleet(ec2, launchCatalog, (name) => this.state.configurations.get(name));
    this.engine = new Engine(ec2, this.#fleet);
    this.assumptions = this.engine.assumptions;
    this.timings = this.engine.timings;
    ec2.world.stores.set("autoscaling", this);
    ec2.world.onTick(() => {
      for (const group of this.groups.values()) this.engine.advance(group);
    });
  }

  get groups(): Map<string, Group> {
    return this.state.groups;
  }

  /** The live record. Tests may edit it. */
  group(name = ""): Group {
    return this.groups.get(name) ?? invalid(`AutoScalingGroup name not found - ${name}`);
  }

  /** The members that are pending or in service, oldest first. */
  membersOf(name: string): Member[] {
    return this.group(name).members.filter(counts);
  }

  /** How many of those each zone has, in the order of the group's subnets. */
  countsOf(name: string): number[] {
    const members = this.membersOf(name);
    return this.engine.zonesOf(this.group(name)).map((zone) => members.filter((one) => one.zone === zone).length);
  }

  /** Launches fail, however they are asked for, until the result is called. */
  failLaunches(shortage: Shortage = {}): () => void {
    this.#fleet.shortages.set(shortage, { launched: 0 });
    return () => this.#fleet.shortages.delete(shortage);
  }

  addGroup(options: GroupOptions): Group {
    const { name, subnetIds, min = 0, max = 10, terminationHookMs: timeoutMs } = options;
    const group = this.create({
      AutoScalingGroupName: name,
      MinSize: min,
      MaxSize: max,
      VPCZoneIdentifier: subnetIds.join(","),
      Tags: tagList(options.tags ?? {}),
      ...this.#launchSettings(options),
    });
    const { zonePreference = [], typePreference = [], keepsPromises = true, node = {}, warmPoolSize } = options;
    Object.assign(group, { zonePreference, typePreference, keepsPromises, node, warmPoolSize });
    group.balancedOnly = options.balancedOnly ?? false;
    group.capacityRebalance = options.capacityRebalance;
    if (timeoutMs !== undefined) group.terminationHook = { name: "drain", timeoutMs };
    this.populate(group, options);
    return group;
  }

  /** Gives a new group the instances that it starts with. */
  populate(group: Group, options: Pick<GroupOptions, "counts" | "desired" | "suspended">): void {
    for (const [index, subnetId] of group.subnetIds.entries()) {
      const { zone } = this.ec2.subnet(subnetId);
      for (let left = options.counts?.[index] ?? 0; left > 0; left--) {
        this.engine.launch(group, zone, "an instance was started with its group", { subnetId, bootMs: 0 });
      }
    }
    const present = group.members.reduce((sum, { weight }) => sum + (weight ?? 1), 0);
    group.desired = options.desired ?? Math.max(group.min, present);
    this.engine.fill(group, 0);
    group.suspended = [...(options.suspended ?? [])];
  }

  /** Deletes it with all its instances. */
  removeGroup(name: string): void {
    for (const { id } of this.group(name).members) if (this.ec2.instances.has(id)) this.ec2.terminateInstance(id);
    this.groups.delete(name);
  }

  /** Adds a version to the group's launch template, and makes it the default. */
  editTemplate(name: string, changes: TemplateData): number {
    const { LaunchTemplateId } = templateOf(this.group(name)) ?? {};
    const number = this.launchCatalog.addVersion({ LaunchTemplateId }, changes);
    this.launchCatalog.template({ LaunchTemplateId }).defaultVersion = number;
    return number;
  }

  /** Replaces every present instance, one at a time, launching first. */
  startRefresh(name: string): string {
    const group = this.group(name);
    if (group.outdated) refuse("InstanceRefreshInProgress", "An Instance Refresh is already in progress.");
    const InstanceRefreshId = this.ec2.world.uuid("refresh");
    const StartTime = new Date(this.ec2.world.now());
    group.refreshes.unshift({ InstanceRefreshId, AutoScalingGroupName: name, Status: "Pending", StartTime });
    group.outdated = { ids: group.members.map(({ id }) => id), by: "refresh" };
    return InstanceRefreshId;
  }

  addConfiguration(configuration: Omit<LaunchConfiguration, "CreatedTime">): void {
    const name = configuration.LaunchConfigurationName ?? "";
    if (this.state.configurations.has(name)) refuse("AlreadyExists", `Launch Configuration ${name} already exists`);
    this.state.configurations.set(name, { ...configuration, CreatedTime: new Date(this.ec2.world.now()) });
  }

  create(input: CreateAutoScalingGroupType): Group {
    const { world, accountId } = this.ec2;
    const name = input.AutoScalingGroupName ?? "";
    if (this.groups.has(name)) refuse("AlreadyExists", `AutoScalingGroup by this name already exists - ${name}`);
    if (!input.VPCZoneIdentifier) invalid("At least one Availability Zone or VPC Subnet is required.");
    if (!(input.LaunchTemplate || input.MixedInstancesPolicy || input.LaunchConfigurationName)) {
      invalid("Valid requests must contain either LaunchTemplate, LaunchConfigurationName or MixedInstancesPolicy.");
    }
    const resource = `autoScalingGroup:${world.uuid("group")}:autoScalingGroupName/${name}`;
    const group: Group = {
      name,
      arn: `arn:${world.partition}:autoscaling:${world.region}:${accountId}:${resource}`,
      createdAt: world.now(),
      ...{ min: 0, max: 0, desired: 0, launchesFrom: 0, scalesInFrom: 0 },
      ...{ subnetIds: [], suspended: [], members: [], activities: [], refreshes: [] },
      ...{ protectsNewInstances: false, balancedOnly: false, tags: tagsOf(input.Tags) },
      ...{ zonePreference: [], typePreference: [], keepsPromises: true, node: {} },
    };
    this.update(group, input);
    this.groups.set(name, group);
    return group;
  }

  update(group: Group, input: UpdateAutoScalingGroupType): void {
    const { MinSize: min = group.min, MaxSize: max = group.max, MixedInstancesPolicy: mixed } = input;
    const desired = input.DesiredCapacity ?? Math.min(max, Math.max(min, group.desired));
    if (min > max) invalid(`Max bound, ${max}, must be greater than or equal to min bound, ${min}`);
    if (desired < min || desired > max) {
      invalid(`Desired capacity:${desired} must be between the specified min size:${min} and max size:${max}`);
    }
    const subnetIds = input.VPCZoneIdentifier?.split(",").map((id) => id.trim()) ?? group.subnetIds;
    const unknown = subnetIds.find((id) => !this.ec2.subnets.has(id));
    if (unknown !== undefined) invalid(`The subnet ID '${unknown}' does not exist`);
    const configurationName = input.LaunchConfigurationName;
    if (configurationName && !this.state.configurations.has(configurationName)) {
      invalid(`Launch configuration name not found - ${configurationName}`);
    }
    const launch = { template: this.#complete(input.LaunchTemplate), mixed: this.#completePolicy(mixed) };
    if (launch.template || launch.mixed || configurationName) Object.assign(group, launch, { configurationName });
    Object.assign(group, { min, max, subnetIds });
    this.engine.setDesired(group, desired);
    group.desiredType = input.DesiredCapacityType ?? group.desiredType;
    group.capacityRebalance = input.CapacityRebalance ?? group.capacityRebalance;
    group.protectsNewInstances = input.NewInstancesProtectedFromScaleIn ?? group.protectsNewInstances;
    const strategy = input.AvailabilityZoneDistribution?.CapacityDistributionStrategy;
    if (strategy) group.balancedOnly = strategy === "balanced-only";
  }

  /** AWS answers with both the ID and the name, whichever it was given. */
  #complete(reference: LaunchTemplateSpecification | undefined): LaunchTemplateSpecification | undefined {
    if (!reference) return undefined;
    try {
      const { id, name } = this.launchCatalog.version(reference).template;
      return { LaunchTemplateId: id, LaunchTemplateName: name, Version: reference.Version };
    } catch (error) {
      if (error instanceof AwsError) invalid(`You must use a valid fully-formed launch template. ${error.message}`);
      throw error;
    }
  }

  #completePolicy(policy: MixedInstancesPolicy | undefined): MixedInstancesPolicy | undefined {
    if (!policy) return undefined;
    const { LaunchTemplateSpecification: main = {}, Overrides = [] } = policy.LaunchTemplate ?? {};
    const given = policy.InstancesDistribution;
    return {
      InstancesDistribution: {
        ...given,
        OnDemandBaseCapacity: given?.OnDemandBaseCapacity ?? 0,
        OnDemandPercentageAboveBaseCapacity: given?.OnDemandPercentageAboveBaseCapacity ?? 100,
      },
      LaunchTemplate: {
        LaunchTemplateSpecification: this.#complete(main),
        Overrides: Overrides.map((one) => ({
          ...one,
          LaunchTemplateSpecification: this.#complete(one.LaunchTemplateSpecification),
        })),
      },
    };
  }

  #launchSettings(options: GroupOptions): Partial<CreateAutoScalingGroupType> {
    const { name, types, requirements, onDemandPercent, securityGroupIds, diskGiB } = options;
    const InstanceType = options.type ?? types?.[0] ?? "m5.large";
    const architecture = this.launchCatalog.state.types.get(InstanceType)?.architecture ?? "x86_64";
    const data = {
      InstanceType,
      ImageId: options.imageId ?? standardImages[architecture],
      UserData: options.userData && Buffer.from(options.userData).toString("base64"),
      BlockDeviceMappings: diskGiB ? [{ DeviceName: rootDevice, Ebs: { VolumeSize: diskGiB } }] : undefined,
    };
    if (options.launchConfiguration) {
      this.addConfiguration({ LaunchConfigurationName: name, SecurityGroups: securityGroupIds, ...data });
      return { LaunchConfigurationName: name };
    }
    const { id } = this.launchCatalog.addTemplate(name, { SecurityGroupIds: securityGroupIds, ...data });
    const reference = { LaunchTemplateId: id, Version: options.version ?? "$Latest" };
    if (!types && !requirements && onDemandPercent === undefined) return { LaunchTemplate: reference };
    const Overrides = requirements
      ? [{ InstanceRequirements: requirements }]
      : (types ?? [InstanceType]).map((type) => ({
          InstanceType: type,
          WeightedCapacity: options.weights?.[type]?.toString(),
        }));
    return {
      MixedInstancesPolicy: {
        LaunchTemplate: { LaunchTemplateSpecification: reference, Overrides },
        InstancesDistribution: { OnDemandPercentageAboveBaseCapacity: onDemandPercent },
      },
    };
  }
}

export function templateOf(group: Group): LaunchTemplateSpecification | undefined {
  return group.template ?? group.mixed?.LaunchTemplate?.LaunchTemplateSpecification;
}
