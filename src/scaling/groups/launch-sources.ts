import { gunzipSync } from "node:zlib";
import { DescribeLaunchConfigurationsCommand, type LaunchTemplateSpecification } from "@aws-sdk/client-auto-scaling";
import {
  DescribeImagesCommand,
  DescribeLaunchTemplateVersionsCommand,
  type Image,
  type InstanceRequirements,
} from "@aws-sdk/client-ec2";
import type { AwsClients } from "../../aws/clients.ts";
import { firstItem } from "../../aws/paging.ts";
import { maxPodsIn } from "./decide/estimate.ts";
import type { LaunchSource } from "./decide/group.ts";
import { type CachedResult, forever, type LookupPolicy, Lookups } from "./lookups.ts";

interface Disk {
  readonly DeviceName?: string;
  readonly Ebs?: { readonly VolumeSize?: number };
}

/** What is kept of a launch template version or a launch configuration. User data may hold secrets, and is not. */
interface Settings {
  readonly id: string;
  readonly imageId: string | undefined;
  readonly type: string | undefined;
  readonly requirements: InstanceRequirements | undefined;
  readonly spot: boolean;
  readonly disks: readonly Disk[];
  readonly maxPods: number | undefined;
  readonly dialect: "bottlerocket" | "windows" | undefined;
}

export interface LaunchSpec extends Pick<Settings, "type" | "requirements" | "spot"> {
  readonly source: LaunchSource;
  readonly architecture: Image["Architecture"];
}

type ImageFacts = Pick<Image, "Architecture" | "PlatformDetails" | "RootDeviceName" | "BlockDeviceMappings" | "Name">;

export const templateSourceId = ({ LaunchTemplateId, Version }: LaunchTemplateSpecification): string =>
  `${LaunchTemplateId}/${Version}`;
export const configurationSourceId = (name: string): string => `configuration/${name}`;

function readUserData(encoded = ""): Pick<Settings, "maxPods" | "dialect"> {
  let bytes = Buffer.from(encoded, "base64");
  try {
    bytes = gunzipSync(bytes, { maxOutputLength: 2 ** 20 });
  } catch {
    // Most user data is not compressed.
  }
  const text = bytes.toString();
  const bottlerocket = /^[ \t]*\[?settings\.kubernetes/m.test(text) ? "bottlerocket" : undefined;
  return { maxPods: maxPodsIn(text), dialect: text.includes("<powershell>") ? "windows" : bottlerocket };
}

function launchSpecOf(settings: Settings, image: ImageFacts | undefined): LaunchSpec {
  const { id, type, requirements, spot, maxPods, dialect } = settings;
  const sizes = new Map<string | undefined, number | undefined>();
  for (const { DeviceName, Ebs } of [...(image?.BlockDeviceMappings ?? []), ...settings.disks]) {
    if (Ebs) sizes.set(DeviceName, Ebs.VolumeSize ?? sizes.get(DeviceName));
  }
  // Bottlerocket keeps pods' data on its second disk.
  const isBottlerocket = dialect === "bottlerocket" || image?.Name?.startsWith("bottlerocket");
  const root = image?.RootDeviceName ?? (sizes.has("/dev/sda1") ? "/dev/sda1" : "/dev/xvda");
  const isWindows = dialect === "windows" || image?.PlatformDetails?.startsWith("Windows");
  const source: LaunchSource = {
    id,
    os: isWindows ? "windows" : "linux",
    ...(isBottlerocket && { isBottlerocket }),
    ...(settings.imageId?.startsWith("resolve:ssm:") && { hasImageParameter: true }),
    diskGiB: sizes.get(isBottlerocket ? "/dev/xvdb" : root),
    ebsVolumes: Math.max(1, sizes.size),
    maxPods,
  };
  return { type, requirements, spot, source, architecture: image?.Architecture };
}

/** Reads launch templates, launch configurations and their images. */
export class LaunchSources {
  readonly #aws: AwsClients;
  readonly #versions: Lookups<Settings>;
  readonly #configurations: Lookups<Settings>;
  readonly #images: Lookups<ImageFacts>;

  constructor(aws: AwsClients, policy: LookupPolicy) {
    this.#aws = aws;
    this.#versions = new Lookups(policy);
    this.#configurations = new Lookups(policy);
    this.#images = new Lookups(policy);
  }

  /** A numbered version never changes. `maxAgeMs` is for `$Latest` and `$Default`. */
  async template(reference: LaunchTemplateSpecification, maxAgeMs: number): Promise<CachedResult<LaunchSpec>> {
    const { LaunchTemplateId, LaunchTemplateName } = reference;
    const version = reference.Version || "$Default";
    const key = `${LaunchTemplateId ?? LaunchTemplateName}/${version}`;
    const read = this.#versions.get(key, version.startsWith("$") ? maxAgeMs : forever, async () => {
      const which = LaunchTemplateId ? { LaunchTemplateId } : { LaunchTemplateName };
      const input = { ...which, Versions: [version] };
      const found = await firstItem(
        (NextToken) => this.#aws.ec2.send(new DescribeLaunchTemplateVersionsCommand({ ...input, NextToken })),
        (page) => [page.LaunchTemplateVersions, page.NextToken],
      );
      const data = found?.LaunchTemplateData;
      if (!data) throw new Error(`Launch template ${key} does not exist`);
      return {
        id: templateSourceId({ LaunchTemplateId: found.LaunchTemplateId, Version: `${found.VersionNumber}` }),
        imageId: data.ImageId,
        type: data.InstanceType,
        requirements: data.InstanceRequirements,
        spot: data.InstanceMarketOptions?.MarketType === "spot",
        disks: data.BlockDeviceMappings ?? [],
        ...readUserData(data.UserData),
      };
    });
    return this.#withImage(await read);
  }

  async configuration(name: string): Promise<CachedResult<LaunchSpec>> {
    const read = this.#configurations.get(name, forever, async () => {
      const input = { LaunchConfigurationNames: [name] };
      const found = await firstItem(
        (NextToken) => this.#aws.autoScaling.send(new DescribeLaunchConfigurationsCommand({ ...input, NextToken })),
        (page) => [page.LaunchConfigurations, page.NextToken],
      );
      if (!found) throw new Error(`Launch configuration ${name} does not exist`);
      return {
        id: configurationSourceId(name),
        imageId: found.ImageId,
        type: found.InstanceType,
        requirements: undefined,
        spot: Boolean(found.SpotPrice),
        disks: found.BlockDeviceMappings ?? [],
        ...readUserData(found.UserData),
      };
    });
    return this.#withImage(await read);
  }

  /** An image that cannot be read, or that a Systems Manager parameter names, only makes the estimate rougher. */
  async #withImage({ value: settings, error }: CachedResult<Settings>): Promise<CachedResult<LaunchSpec>> {
    if (!settings) return { error };
    const { imageId = "" } = settings;
    const describe = async (): Promise<ImageFacts> => {
      const command = new DescribeImagesCommand({ ImageIds: [imageId], IncludeDeprecated: true });
      return (await this.#aws.ec2.send(command)).Images?.[0] ?? {};
    };
    const image = imageId.startsWith("ami-") ? await this.#images.get(imageId, forever, describe) : undefined;
    return { value: launchSpecOf(settings, image?.value), error };
  }
}
