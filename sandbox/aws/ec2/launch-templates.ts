import type { EC2, LaunchTemplateVersion, ResponseLaunchTemplateData } from "@aws-sdk/client-ec2";
import { type Tags, tagsOf } from "../tags.ts";
import { refuse } from "../wire/errors.ts";
import type { Handlers } from "../wire/service.ts";
import type { World } from "../world.ts";
import { applyFilters } from "./filters.ts";
import { type InstanceType, standardInstanceTypes } from "./instance-types.ts";

/** The instance type is any name in the catalogue. */
export type TemplateData = Omit<ResponseLaunchTemplateData, "InstanceType"> & { InstanceType?: string };

interface LaunchTemplate {
  id: string;
  name: string;
  defaultVersion: number;
  /** Version 1 first. */
  versions: TemplateData[];
  tags?: Tags;
}

interface Image {
  id: string;
  architecture: InstanceType["architecture"];
  windows: boolean;
  diskGiB: number;
  /** A Systems Manager parameter that has named it. The parameter now names the last such image. */
  parameter?: string;
}

interface TemplateReference {
  LaunchTemplateId?: string;
  LaunchTemplateName?: string;
  Version?: string;
}

export const rootDevice = "/dev/xvda";
export const standardImages = { x86_64: "ami-0123456789abcdef0", arm64: "ami-0a64a64a64a64a640" };

/** What instances are made from: types, images and launch templates. */
export class LaunchCatalog {
  state = {
    types: standardInstanceTypes(),
    images: new Map<string, Image>(),
    templates: new Map<string, LaunchTemplate>(),
  };
  readonly #world: World;

  constructor(world: World) {
    this.#world = world;
    world.stores.set("blueprints", this);
    this.addImage({ id: standardImages.x86_64 });
    this.addImage({ id: standardImages.arm64, architecture: "arm64" });
  }

  /** Releases a type, which is like an m5.large in all that is not given. */
  addType(type: Partial<InstanceType> & { name: string }): void {
    const usual = { cpus: 2, memoryMiB: 8192, interfaces: 3, addressesPerInterface: 10 };
    this.state.types.set(type.name, { architecture: "x86_64", ...usual, ...type });
  }

  addImage({ id = this.#world.id("ami"), ...options }: Partial<Image> = {}): Image {
    const image: Image = { id, architecture: "x86_64", windows: false, diskGiB: 20, ...options };
    this.state.images.set(id, image);
    return image;
  }

  /** By its ID, or as in `resolve:ssm:/path`. */
  image(reference = ""): Image | undefined {
    const { images } = this.state;
    return (
      images.get(reference) ??
      [...images.values()].findLast(({ parameter }) => `resolve:ssm:${parameter}` === reference)
    );
  }

  addTemplate(name: string, data: TemplateData, tags?: Tags): LaunchTemplate {
    if ([...this.state.templates.values()].some((other) => other.name === name)) {
      refuse("InvalidLaunchTemplateName.AlreadyExistsException", "Launch template name already in use.");
    }
    const template = { id: this.#world.id("lt"), name, defaultVersion: 1, versions: [data], tags };
    this.state.templates.set(template.id, template);
    return template;
  }

  /** A new version that differs from the source version by `changes`. Returns its number. */
  addVersion(source: TemplateReference, changes: TemplateData): number {
    const { template, data } = this.version({ Version: "$Latest", ...source });
    return template.versions.push({ ...data, ...changes });
  }

  template({ LaunchTemplateId: id, LaunchTemplateName: name }: TemplateReference): LaunchTemplate {
    if (id) {
      const message = `The specified launch template, with template ID ${id}, does not exist.`;
      return this.state.templates.get(id) ?? refuse("InvalidLaunchTemplateId.NotFound", message);
    }
    const message = `The specified launch template, with template name ${name}, does not exist.`;
    const found = [...this.state.templates.values()].find((template) => template.name === name);
    return found ?? refuse("InvalidLaunchTemplateName.NotFoundException", message);
  }

  version(reference: TemplateReference): { template: LaunchTemplate; number: number; data: TemplateData } {
    const template = this.template(reference);
    const { Version = "$Default" } = reference;
    const number = { $Default: template.defaultVersion, $Latest: template.versions.length }[Version] ?? Number(Version);
    const message = `Could not find the specified version ${Version} for the launch template with ID ${template.id}.`;
    const data = template.versions[number - 1] ?? refuse("InvalidLaunchTemplateId.VersionNotFound", message);
    return { template, number, data };
  }
}

function versionView(template: LaunchTemplate, number: number): LaunchTemplateVersion {
  const { InstanceType, ...data } = template.versions[number - 1] ?? {};
  const LaunchTemplateData: ResponseLaunchTemplateData = data;
  Object.assign(LaunchTemplateData, { InstanceType });
  return {
    LaunchTemplateId: template.id,
    LaunchTemplateName: template.name,
    VersionNumber: number,
    DefaultVersion: number === template.defaultVersion,
    LaunchTemplateData,
  };
}

function summary({ id, name, defaultVersion, versions }: LaunchTemplate): TemplateReference & Record<string, unknown> {
  return {
    LaunchTemplateId: id,
    LaunchTemplateName: name,
    DefaultVersionNumber: defaultVersion,
    LatestVersionNumber: versions.length,
  };
}

export function launchTemplateOperations(launchCatalog: LaunchCatalog): Handlers<EC2> {
  return {
    CreateLaunchTemplate({ LaunchTemplateName = "", LaunchTemplateData = {}, TagSpecifications = [] }) {
      const tags = tagsOf(TagSpecifications.flatMap(({ Tags = [] }) => Tags));
      return { LaunchTemplate: summary(launchCatalog.addTemplate(LaunchTemplateName, LaunchTemplateData, tags)) };
    },

    DescribeLaunchTemplates({ LaunchTemplateIds: ids = [], LaunchTemplateNames: names = [], Filters }) {
      const named = [
        ...ids.map((LaunchTemplateId) => launchCatalog.template({ LaunchTemplateId })),
        ...names.map((LaunchTemplateName) => launchCatalog.template({ LaunchTemplateName })),
      ];
      const chosen = named.length > 0 ? named : launchCatalog.state.templates.values();
      return { LaunchTemplates: applyFilters(chosen, Filters, {}, ({ tags = {} }) => tags).map(summary) };
    },

    DeleteLaunchTemplate(reference) {
      const template = launchCatalog.template(reference);
      launchCatalog.state.templates.delete(template.id);
      return { LaunchTemplate: summary(template) };
    },

    CreateLaunchTemplateVersion({ SourceVersion: Version, LaunchTemplateData: data = {}, ...reference }) {
      const template = launchCatalog.template(reference);
      const number = Version ? launchCatalog.addVersion({ ...reference, Version }, data) : template.versions.push(data);
      return { LaunchTemplateVersion: versionView(template, number) };
    },

    ModifyLaunchTemplate({ DefaultVersion: Version, ...reference }) {
      const { template, number } = launchCatalog.version({ ...reference, Version });
      template.defaultVersion = number;
      return { LaunchTemplate: summary(template) };
    },

    DescribeLaunchTemplateVersions(
      { Versions = [], MaxResults = 200, NextToken, ResolveAlias, ...reference },
      request,
    ) {
      if (Boolean(reference.LaunchTemplateId) === Boolean(reference.LaunchTemplateName)) {
        refuse("InvalidParameterCombination", "Specify either the launch template ID or its name, but not both.");
      }
      const template = launchCatalog.template(reference);
      const numbers = Versions.length
        ? [...new Set(Versions.map((Version) => launchCatalog.version({ ...reference, Version }).number))]
        : template.versions.map((_, index) => index + 1).reverse();
      const { items, next } = request.page(numbers, { token: NextToken, size: MaxResults });
      const LaunchTemplateVersions = items.map((number) => versionView(template, number));
      for (const { LaunchTemplateData: data = {} } of ResolveAlias ? LaunchTemplateVersions : []) {
        data.ImageId = launchCatalog.image(data.ImageId)?.id ?? data.ImageId;
      }
      return { LaunchTemplateVersions, NextToken: next };
    },

    DescribeImages({ ImageIds = [] }) {
      const { images } = launchCatalog.state;
      const missing = ImageIds.filter((id) => !images.has(id));
      if (missing.length) refuse("InvalidAMIID.NotFound", `The image id '[${missing.join(", ")}]' does not exist`);
      const found = [...images.values()].filter(({ id }) => ImageIds.length === 0 || ImageIds.includes(id));
      return {
        Images: found.map((image) => ({
          ImageId: image.id,
          State: "available",
          Architecture: image.architecture,
          VirtualizationType: "hvm",
          PlatformDetails: image.windows ? "Windows" : "Linux/UNIX",
          RootDeviceName: rootDevice,
          BlockDeviceMappings: [{ DeviceName: rootDevice, Ebs: { VolumeSize: image.diskGiB, VolumeType: "gp3" } }],
        })),
      };
    },
  };
}
