import { DescribeInstancesCommand, DescribeLaunchTemplateVersionsCommand } from "@aws-sdk/client-ec2";
import type { AwsClients } from "../../aws/clients.ts";
import { allPages } from "../../aws/paging.ts";
import type { ProblemDetails } from "../../changes/problem.ts";
import { type Clock, minutes } from "../../common/clock.ts";
import { unique } from "../../common/collections.ts";
import type { NodeGroup } from "../groups/decide/group.ts";
import { unreadable } from "../groups/describer.ts";
import { type CachedResult, isTransient, LookupPolicy, Lookups } from "../groups/lookups.ts";
import type { Images } from "./decide/input.ts";

const maxAgeMs = minutes(5);

interface GroupImages {
  readonly ofSource: readonly (readonly [string, string])[];
  readonly ofInstance: readonly (readonly [string, string])[];
}

function problemOf(group: string, error: unknown): ProblemDetails {
  const problem = unreadable(`Nodes of group ${group} are not replaced when its image parameter changes`, error);
  // AWS's refusal names the call to EC2, whichever of the two permissions is missing.
  const remedy =
    "Allow ec2:DescribeInstances, and ssm:GetParameters on that parameter, in the IAM policy of Ballast's role.";
  return { ...problem, about: { nodeGroups: [group] }, remedy: isTransient(error) ? problem.remedy : remedy };
}

/** Reads which image a group would launch and which its instances have, where a Systems Manager parameter names it. */
export class ImageReader {
  readonly #aws: () => AwsClients;
  readonly #lookups: Lookups<GroupImages>;

  constructor(aws: () => AwsClients, clock: Clock) {
    this.#aws = aws;
    this.#lookups = new Lookups(new LookupPolicy(clock, minutes(1)));
  }

  async read(groups: readonly NodeGroup[]): Promise<{ images: Images; problems: ProblemDetails[] }> {
    const results = await Promise.all(groups.map((group) => this.#ofGroup(group)));
    const problems = groups.flatMap(({ name }, index) => {
      const { error } = results[index] ?? {};
      return error === undefined ? [] : [problemOf(name, error)];
    });
    const ofSource = new Map(results.flatMap(({ value }) => value?.ofSource ?? []));
    const ofInstance = new Map(results.flatMap(({ value }) => value?.ofInstance ?? []));
    return { images: { ofSource, ofInstance }, problems };
  }

  async #ofGroup({ name, offerings, instances }: NodeGroup): Promise<CachedResult<GroupImages>> {
    const sources = unique(offerings.flatMap(({ source }) => (source.hasImageParameter ? [source.id] : [])));
    if (sources.length === 0) return {};
    return this.#lookups.get([name, ...sources].join(), maxAgeMs, async () => {
      // In this order, no instance is newer than the image that it is compared with.
      const ofInstance = instances.length > 0 ? await this.#ofInstances(name) : [];
      return { ofInstance, ofSource: await Promise.all(sources.map((source) => this.#ofSource(source))) };
    });
  }

  async #ofInstances(group: string): Promise<[string, string][]> {
    const input = { Filters: [{ Name: "tag:aws:autoscaling:groupName", Values: [group] }], MaxResults: 1000 };
    return allPages(
      (NextToken) => this.#aws().ec2.send(new DescribeInstancesCommand({ ...input, NextToken })),
      ({ Reservations = [], NextToken }) => [
        Reservations.flatMap(({ Instances = [] }) => Instances).map(
          ({ InstanceId = "", ImageId = "" }): [string, string] => [InstanceId, ImageId],
        ),
        NextToken,
      ],
    );
  }

  async #ofSource(source: string): Promise<[string, string]> {
    const [LaunchTemplateId, version = ""] = source.split("/");
    const command = new DescribeLaunchTemplateVersionsCommand({
      LaunchTemplateId,
      Versions: [version],
      ResolveAlias: true,
    });
    const image = (await this.#aws().ec2.send(command)).LaunchTemplateVersions?.[0]?.LaunchTemplateData?.ImageId;
    if (!image?.startsWith("ami-")) throw new Error(`The image parameter of launch template ${source} names no image`);
    return [source, image];
  }
}
