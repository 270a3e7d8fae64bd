import {
  DescribeInstancesCommand,
  DescribeNetworkInterfacesCommand,
  type EC2Client,
  type InstanceNetworkInterface,
} from "@aws-sdk/client-ec2";
import { canonicalAddress } from "../../../api/targets.ts";
import { allPages } from "../../../aws/paging.ts";
import { backoffDelay } from "../../../common/backoff.ts";
import type { Clock } from "../../../common/clock.ts";
import { chunked, isDefined, keepKeys, unique } from "../../../common/collections.ts";
import { RetryTracker } from "../../../common/retry-tracker.ts";
import { isWithinAny } from "../decide/addresses.ts";
import type { TargetPod } from "../decide/cluster.ts";
import type { DesiredTarget } from "../decide/desired-targets.ts";
import type { NetworkInterface } from "../decide/required-rules.ts";

interface Described extends NetworkInterface {
  readonly isPrimary: boolean;
  readonly addresses: readonly string[];
  readonly prefixes: readonly string[];
}

type Answer = Pick<
  InstanceNetworkInterface,
  "NetworkInterfaceId" | "Groups" | "PrivateIpAddresses" | "Ipv6Addresses" | "Ipv4Prefixes" | "Ipv6Prefixes"
> & { Attachment?: { DeviceIndex?: number; NetworkCardIndex?: number } };

/** An account may hide what AWS manages, such as EKS Auto Mode's nodes, from every filter. */
const IncludeManagedResources = true;
const valuesPerFilter = 200;
/** An instance comes with every address that it has, and the SDK holds the thread while it parses an answer. */
const instancesPerCall = 25;
/** EC2 may not list a new address at once, so fewer misses than this are not yet worth a Warning. */
const missesWhilePending = 3;

const keyOfTarget = ({ id, pod }: DesiredTarget): string => `${id} ${pod?.uid ?? ""}`;
const isInstance = ({ id }: DesiredTarget): boolean => id.startsWith("i-");
const hostOf = ({ pod, node }: DesiredTarget): string | undefined =>
  pod?.hasOwnInterface ? undefined : node?.instanceId;

function describe(answer: Answer): Described {
  const { Attachment, PrivateIpAddresses = [], Ipv6Addresses = [], Ipv4Prefixes = [], Ipv6Prefixes = [] } = answer;
  return {
    id: answer.NetworkInterfaceId ?? "",
    groups: (answer.Groups ?? []).flatMap(({ GroupId }) => GroupId ?? []),
    isPrimary: Attachment?.DeviceIndex === 0 && !Attachment.NetworkCardIndex,
    addresses: [
      ...PrivateIpAddresses.map((one) => one.PrivateIpAddress),
      ...Ipv6Addresses.map((one) => one.Ipv6Address),
    ]
      .filter(isDefined)
      .map(canonicalAddress),
    prefixes: [...Ipv4Prefixes.map((one) => one.Ipv4Prefix), ...Ipv6Prefixes.map((one) => one.Ipv6Prefix)].filter(
      isDefined,
    ),
  };
}

function holderOf(address: string, interfaces: readonly Described[]): Described | undefined {
  return (
    interfaces.find(({ addresses }) => addresses.includes(address)) ??
    interfaces.find(({ prefixes }) => isWithinAny(address, prefixes))
  );
}

/**
 * Finds the network interface that carries a target. An instance is read with all its addresses and prefixes, the
 * spare ones included, so most new pods cost no call.
 */
export class Interfaces {
  readonly #vpcId: string;
  readonly #ofInstance = new Map<string, readonly Described[]>();
  /** Those that no instance lists: Fargate, security groups for pods, and instances of another account. */
  readonly #ofTarget = new Map<string, NetworkInterface>();
  readonly #misses: RetryTracker;
  #matched = new WeakMap<TargetPod, NetworkInterface>();

  constructor(vpcId: string, clock: Clock) {
    this.#vpcId = vpcId;
    this.#misses = new RetryTracker(clock, (failures) => backoffDelay({ baseMs: 500, maxMs: 60_000 }, failures));
  }

  of(target: DesiredTarget): NetworkInterface | "pending" | undefined {
    const found = this.#known(target);
    if (found) return found;
    return (this.#misses.get(keyOfTarget(target))?.failures ?? 0) < missesWhilePending ? "pending" : undefined;
  }

  /** Asks about the targets that are unknown. The result is the time at which to ask again, if any is still. */
  async complete(ec2: EC2Client, targets: readonly DesiredTarget[]): Promise<number | undefined> {
    const isUnknown = (target: DesiredTarget): boolean => !this.#known(target);
    const due = targets.filter((target) => isUnknown(target) && this.#misses.isDue(keyOfTarget(target)));
    await this.#read(ec2, due);
    for (const key of unique(due.filter(isUnknown).map(keyOfTarget))) this.#misses.fail(key);
    return this.#misses.nextRetryAt(targets.filter(isUnknown).map(keyOfTarget));
  }

  /** Asks again about every target, since an interface can be given other security groups. */
  async refresh(ec2: EC2Client, targets: readonly DesiredTarget[]): Promise<void> {
    await this.#read(ec2, targets);
    this.#matched = new WeakMap();
  }

  keepOnly(targets: readonly DesiredTarget[]): void {
    const inUse = new Set(targets.flatMap((target) => [keyOfTarget(target), hostOf(target)]));
    for (const known of [this.#ofInstance, this.#ofTarget, this.#misses]) keepKeys(known, inUse);
  }

  #known(target: DesiredTarget): NetworkInterface | undefined {
    const { pod } = target;
    const found =
      (pod && this.#matched.get(pod)) ?? this.#onInstance(target) ?? this.#ofTarget.get(keyOfTarget(target));
    if (pod && found) this.#matched.set(pod, found);
    return found;
  }

  #onInstance(target: DesiredTarget): Described | undefined {
    const interfaces = this.#ofInstance.get(hostOf(target) ?? "") ?? [];
    return isInstance(target) ? interfaces.find(({ isPrimary }) => isPrimary) : holderOf(target.id, interfaces);
  }

  async #read(ec2: EC2Client, targets: readonly DesiredTarget[]): Promise<void> {
    // A filter, unlike a list of IDs, does not fail as a whole when one instance is gone.
    for (const Values of chunked(unique(targets.flatMap((target) => hostOf(target) ?? [])), instancesPerCall)) {
      const Filters = [{ Name: "instance-id", Values }];
      const instances = await allPages(
        (NextToken) => ec2.send(new DescribeInstancesCommand({ Filters, IncludeManagedResources, NextToken })),
        (page) => [page.Reservations?.flatMap(({ Instances }) => Instances ?? []), page.NextToken],
      );
      for (const { InstanceId = "", NetworkInterfaces = [] } of instances) {
        this.#ofInstance.set(InstanceId, NetworkInterfaces.map(describe));
      }
    }
    const elsewhere = targets.filter((target) => !isInstance(target) && !this.#onInstance(target));
    // No filter finds an address within a prefix, but the node's own address finds the interface that has the prefix.
    const addresses = unique(elsewhere.flatMap(({ id, node }) => [id, node?.address ?? id]));
    const interfaces = await this.#readByAddress(ec2, addresses);
    for (const target of elsewhere) {
      const found = holderOf(target.id, interfaces);
      if (found) this.#ofTarget.set(keyOfTarget(target), { id: found.id, groups: found.groups });
    }
  }

  async #readByAddress(ec2: EC2Client, addresses: readonly string[]): Promise<Described[]> {
    const found: Described[] = [];
    const filters = {
      "addresses.private-ip-address": addresses.filter((address) => !address.includes(":")),
      "ipv6-addresses.ipv6-address": addresses.filter((address) => address.includes(":")),
    };
    for (const [Name, all] of Object.entries(filters)) {
      for (const Values of chunked(all, valuesPerFilter - 1)) {
        const Filters = [
          { Name: "vpc-id", Values: [this.#vpcId] },
          { Name, Values },
        ];
        const answers = await allPages(
          (NextToken) =>
            ec2.send(new DescribeNetworkInterfacesCommand({ Filters, IncludeManagedResources, NextToken })),
          (page) => [page.NetworkInterfaces, page.NextToken],
        );
        found.push(...answers.map(describe));
      }
    }
    return found;
  }
}
