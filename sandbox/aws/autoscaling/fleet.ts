import type { LaunchConfiguration, LaunchTemplateOverrides } from "@aws-sdk/client-auto-scaling";
import type { Ec2 } from "../ec2/ec2.ts";
import { meetsRequirements } from "../ec2/instance-types.ts";
import { type LaunchCatalog, rootDevice, type TemplateData } from "../ec2/launch-templates.ts";
import { AwsError, refuse } from "../wire/errors.ts";
import { describeNode } from "./node.ts";
import { counts, type Group, type Member } from "./state.ts";

/** Fails the launches that meet every criterion given. */
export interface Shortage {
  readonly group?: string;
  readonly zone?: string;
  readonly type?: string;
  readonly spot?: boolean;
  /** Lets this many instances launch first. */
  readonly after?: number;
  /** Defaults to `InsufficientInstanceCapacity`. */
  readonly code?: string;
}

export interface Failure {
  readonly code: string;
  readonly message: string;
  readonly type?: string;
}

interface Candidate {
  readonly type: string;
  readonly weight: number | undefined;
  readonly data: TemplateData;
  readonly origin: Pick<Member, "template" | "configurationName">;
}

function explain(code: string, type: string, zone: string, spot: boolean): string {
  if (code === "InsufficientInstanceCapacity" && !spot) {
    return `We currently do not have sufficient ${type} capacity in the Availability Zone you requested (${zone}).`;
  }
  if (code === "VcpuLimitExceeded") return "You have requested more vCPU capacity than your current vCPU limit allows.";
  return `Could not launch ${spot ? "Spot" : "On-Demand"} Instances. ${code} - The request could not be fulfilled.`;
}

/** Whether the group's next instance is a Spot instance. */
function wantsSpot(group: Group, data: TemplateData): boolean {
  if (!group.mixed) return data.InstanceMarketOptions?.MarketType === "spot";
  const { OnDemandBaseCapacity: base = 0, OnDemandPercentageAboveBaseCapacity: percent = 100 } =
    group.mixed.InstancesDistribution ?? {};
  const members = group.members.filter(counts);
  const due = base + Math.ceil((Math.max(0, members.length + 1 - base) * percent) / 100);
  return members.filter(({ spot }) => !spot).length >= due;
}

/** Turns a group's settings into one instance, or into the reason why there is none. */
export class Fleet {
  readonly shortages = new Map<Shortage, { launched: number }>();
  readonly #ec2: Ec2;
  readonly #launchCatalog: LaunchCatalog;
  readonly #configuration: (name: string) => LaunchConfiguration | undefined;

  constructor(
    ec2: Ec2,
    launchCatalog: LaunchCatalog,
    configuration: (name: string) => LaunchConfiguration | undefined,
  ) {
    this.#ec2 = ec2;
    this.#launchCatalog = launchCatalog;
    this.#configuration = configuration;
  }

  launch(group: Group, subnetId: string, bootMs?: number): Member | Failure {
    try {
      let failure: Failure = { code: "InvalidFleetConfiguration", message: "No instance type meets the requirements." };
      for (const candidate of this.#candidates(group)) {
        const outcome = this.#launchOne(group, candidate, subnetId, bootMs);
        if ("id" in outcome) return outcome;
        failure = outcome;
      }
      return failure;
    } catch (error) {
      if (error instanceof AwsError) return { code: error.code, message: error.message };
      throw error;
    }
  }

  #candidates(group: Group): Candidate[] {
    if (group.configurationName) return [this.#fromConfiguration(group.configurationName)];
    const overrides = group.mixed?.LaunchTemplate?.Overrides ?? [];
    const all = (overrides.length > 0 ? overrides : [{}]).flatMap((override) => this.#fromTemplate(group, override));
    const rank = ({ type }: Candidate): number => (group.typePreference.indexOf(type) + 1 || all.length + 1) - 1;
    return all.sort((a, b) => rank(a) - rank(b));
  }

  #fromConfiguration(configurationName: string): Candidate {
    const configuration = this.#configuration(configurationName) ?? refuse("ValidationError", "No such configuration.");
    const data: TemplateData = {
      ImageId: configuration.ImageId,
      UserData: configuration.UserData,
      SecurityGroupIds: configuration.SecurityGroups,
      InstanceMarketOptions: configuration.SpotPrice ? { MarketType: "spot" } : undefined,
      BlockDeviceMappings: configuration.BlockDeviceMappings?.map(({ DeviceName, Ebs }) => ({
        DeviceName,
        Ebs: { VolumeSize: Ebs?.VolumeSize },
      })),
    };
    return { type: configuration.InstanceType ?? "", weight: undefined, data, origin: { configurationName } };
  }

  #fromTemplate(group: Group, override: LaunchTemplateOverrides): Candidate[] {
    const reference =
      override.LaunchTemplateSpecification ??
      group.mixed?.LaunchTemplate?.LaunchTemplateSpecification ??
      group.template;
    const { template, number, data } = this.#launchCatalog.version(reference ?? {});
    const origin = {
      template: { LaunchTemplateId: template.id, LaunchTemplateName: template.name, Version: `${number}` },
    };
    const named = override.InstanceType ?? (override.InstanceRequirements ? undefined : data.InstanceType);
    if (named) return [{ type: named, weight: Number(override.WeightedCapacity) || undefined, data, origin }];
    const wanted = override.InstanceRequirements ?? data.InstanceRequirements;
    const { types } = this.#launchCatalog.state;
    const architecture = this.#launchCatalog.image(data.ImageId)?.architecture;
    return [...types.values()]
      .filter((type) => wanted && type.architecture === architecture && meetsRequirements(type, wanted))
      .sort((a, b) => a.cpus - b.cpus || a.memoryMiB - b.memoryMiB)
      .map(({ name, cpus, memoryMiB }) => {
        const weight = { vcpu: cpus, "memory-mib": memoryMiB }[group.desiredType ?? ""];
        return { type: name, weight, data, origin };
      });
  }

  #launchOne(group: Group, candidate: Candidate, subnetId: string, bootMs: number | undefined): Member | Failure {
    const { data, weight, origin } = candidate;
    const { types } = this.#launchCatalog.state;
    const zone = this.#ec2.zones.get(this.#ec2.subnet(subnetId).zone) ?? refuse("Unsupported", "No such zone.");
    const type = types.get(candidate.type);
    if (!type) return { code: "InvalidParameterValue", message: `Invalid value '${candidate.type}' for InstanceType.` };
    const image = this.#launchCatalog.image(data.ImageId);
    if (!image) return { code: "InvalidAMIID.NotFound", message: `The image id '[${data.ImageId}]' does not exist.` };

    const spot = wantsSpot(group, data);
    const code = this.#shortageOf({ group: group.name, zone: zone.name, type: type.name, spot });
    if (code) return { code, message: explain(code, type.name, zone.name, spot), type: type.name };

    const root = data.BlockDeviceMappings?.find(({ DeviceName }) => DeviceName === rootDevice);
    const userData = Buffer.from(data.UserData ?? "", "base64").toString();
    const hardware = { type, zone, userData, windows: image.windows, diskGiB: root?.Ebs?.VolumeSize ?? image.diskGiB };
    const { id, launchedAt } = this.#ec2.launchInstance({
      subnetId,
      type: type.name,
      imageId: image.id,
      securityGroupIds: data.SecurityGroupIds?.length ? data.SecurityGroupIds : undefined,
      spot,
      bootMs,
      node: describeNode(group, hardware),
      tags: { ...group.tags, "aws:autoscaling:groupName": group.name },
    });
    const standing = { state: "Pending", healthy: true, protected: group.protectsNewInstances } as const;
    return { id, zone: zone.name, type: type.name, weight, spot, launchedAt, ...standing, ...origin };
  }

  #shortageOf(launch: Required<Omit<Shortage, "after" | "code">>): string | undefined {
    const keys = ["group", "zone", "type", "spot"] as const;
    const met = [...this.shortages].filter(([rule]) => keys.every((key) => (rule[key] ?? launch[key]) === launch[key]));
    const [exhausted] = met.find(([rule, { launched }]) => launched >= (rule.after ?? 0)) ?? [];
    if (exhausted) return exhausted.code ?? "InsufficientInstanceCapacity";
    for (const [, tally] of met) tally.launched += 1;
    return undefined;
  }
}
