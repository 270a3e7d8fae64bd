import {
  DescribeLoadBalancersCommand,
  DescribeTargetGroupsCommand,
  type LoadBalancer,
} from "@aws-sdk/client-elastic-load-balancing-v2";
import type { AwsClients } from "../../aws/clients.ts";
import { allPages } from "../../aws/paging.ts";
import { type Clock, minutes } from "../../common/clock.ts";
import { importsTag } from "../model/certificates.ts";
import type { LiveSecurityGroup, LiveTargetGroup } from "../model/live.ts";
import { clusterTag, legacyClusterTag, stackKey, stackOfTags, type Tags } from "../model/stack-id.ts";
import { decodeTargetGroup } from "./decode.ts";
import { describeTags, findSecurityGroups } from "./describe.ts";
import { nextSequence } from "./suspending-cache.ts";
import { longestLagMs } from "./write-lag.ts";

export interface InventoryScope {
  readonly cluster: string;
  readonly vpcId: string;
}

interface Entry {
  /** Undefined for what is someone else's. */
  readonly stack: string | undefined;
  readonly knownAt: number;
  /** Set for what this process has made. */
  readonly madeAtMs?: number;
}

/** A resource as the first listing showed it. */
export type Listed = { readonly tags: Tags } & (
  | { readonly balancer: LoadBalancer }
  | { readonly targetGroup: Omit<LiveTargetGroup, "resourceId" | "tags"> }
  | { readonly securityGroup: LiveSecurityGroup }
);

const PageSize = 400;
const listedKeptMs = minutes(1);

/**
 * Which stack owns each load balancer, target group and security group of the VPC.
 * ELB cannot filter by tag, so the account is listed once for all stacks, and each resource's tags are read once.
 */
export class Inventory {
  readonly #place: InventoryScope;
  readonly #clock: Clock;
  readonly #entries = new Map<string, Entry>();
  readonly #byStack = new Map<string, Set<string>>();
  #listing: { readonly startedAt: number; readonly done: Promise<void> } | undefined;
  #doubtedAt = 0;
  /** The resources of our stacks in the first listing, which came before any write of this process. */
  #first: { readonly atMs: number; readonly listed: Map<string, Listed> } | undefined;
  /** Some stack of the cluster has been seen to import certificates. */
  hasImports = false;

  constructor(place: InventoryScope, clock: Clock) {
    this.#place = place;
    this.#clock = clock;
  }

  stacks(): string[] {
    return [...this.#byStack.keys()];
  }

  /** ARNs and security group IDs. */
  resourcesOf(stack: string): string[] {
    return [...(this.#byStack.get(stack) ?? [])];
  }

  /** Gives each at most once, and only just after the first listing, which so spares the first read of each stack. */
  takeListed(stack: string): Map<string, Listed> {
    const taken = new Map<string, Listed>();
    if (this.#first && this.#clock.now() - this.#first.atMs > listedKeptMs) this.#first.listed.clear();
    for (const id of this.resourcesOf(stack)) {
      const resource = this.#first?.listed.get(id);
      if (resource) taken.set(id, resource);
      this.#first?.listed.delete(id);
    }
    return taken;
  }

  /** Whether the stack's next read may take from the first listing. */
  mayBeListed(stack: string): boolean {
    const listed = this.#first?.listed;
    return !listed || this.resourcesOf(stack).some((id) => listed.has(id));
  }

  mayBeInvisible(id: string): boolean {
    return this.#clock.now() - (this.#entries.get(id)?.madeAtMs ?? Number.NEGATIVE_INFINITY) < longestLagMs;
  }

  made(id: string, stack: string): void {
    this.#put(id, { stack, knownAt: nextSequence(), madeAtMs: this.#clock.now() });
  }

  /** From now on its absence from a read means that it is gone. */
  seen(id: string, tags: Tags): void {
    const stack = stackOfTags(this.#place.cluster, tags);
    this.hasImports ||= stack !== undefined && importsTag in tags;
    this.#put(id, { stack: stack && stackKey(stack), knownAt: nextSequence() });
  }

  forget(id: string): void {
    const stack = this.#entries.get(id)?.stack ?? "";
    this.#entries.delete(id);
    const siblings = this.#byStack.get(stack);
    if (siblings?.delete(id) && siblings.size === 0) this.#byStack.delete(stack);
  }

  /** A create got no answer, so there may be a resource that only a listing finds. */
  doubt(): void {
    this.#doubtedAt = nextSequence();
  }

  /** For a command about one stack: the account is not listed, and what has been `seen` is taken to be all there is. */
  skipListing(): void {
    this.#listing = { startedAt: nextSequence(), done: Promise.resolve() };
    this.#first = { atMs: this.#clock.now(), listed: new Map() };
  }

  /** Lists the account unless it has been listed since the last doubt. */
  ready(aws: AwsClients): Promise<void> {
    if (!this.#listing || this.#listing.startedAt < this.#doubtedAt) {
      this.#listing = { startedAt: nextSequence(), done: this.refresh(aws) };
      this.#listing.done.catch(() => this.doubt());
    }
    return this.#listing.done;
  }

  async refresh(aws: AwsClients): Promise<void> {
    const [startedAt, atMs, isFirst] = [nextSequence(), this.#clock.now(), this.#entries.size === 0 && !this.#first];
    const { vpcId } = this.#place;
    const [balancers, groups, securityGroups] = await Promise.all([
      allPages(
        (Marker) => aws.elb.send(new DescribeLoadBalancersCommand({ Marker, PageSize })),
        ({ LoadBalancers = [], NextMarker }) => [
          LoadBalancers.filter(({ VpcId }) => VpcId === vpcId).map((balancer) => ({
            arn: balancer.LoadBalancerArn ?? "",
            described: isFirst ? { balancer } : undefined,
          })),
          NextMarker,
        ],
      ),
      allPages(
        (Marker) => aws.elb.send(new DescribeTargetGroupsCommand({ Marker, PageSize })),
        ({ TargetGroups = [], NextMarker }) => [
          TargetGroups.filter(({ VpcId }) => VpcId === vpcId).map((group) => ({
            arn: group.TargetGroupArn ?? "",
            isGenerated: group.TargetGroupName?.startsWith("k8s-"),
            balancer: group.LoadBalancerArns?.[0] ?? "",
            described: isFirst ? { targetGroup: decodeTargetGroup(group) } : undefined,
          })),
          NextMarker,
        ],
      ),
      findSecurityGroups(aws, { "vpc-id": [vpcId], "tag-key": [clusterTag, legacyClusterTag] }),
    ]);
    // Load balancers are few, and tagging one is how people hand it over, so others' are looked at every time.
    const balancerTags = await this.#identify(
      aws,
      balancers.map(({ arn }) => arn).filter((arn) => !this.#entries.get(arn)?.stack),
    );
    const mayBeOurs = groups.filter(({ isGenerated, balancer }) => isGenerated || this.#entries.get(balancer)?.stack);
    const groupTags = await this.#identify(
      aws,
      mayBeOurs.map(({ arn }) => arn).filter((arn) => !this.#entries.has(arn)),
    );
    const first = new Map<string, Listed>();
    for (const { arn, described } of [...balancers, ...mayBeOurs]) {
      const tags = balancerTags.get(arn) ?? groupTags.get(arn);
      if (described && tags && this.#entries.get(arn)?.stack) first.set(arn, { ...described, tags });
    }
    for (const securityGroup of securityGroups) {
      const { id, tags } = securityGroup;
      this.seen(id, tags);
      if (isFirst && this.#entries.get(id)?.stack) first.set(id, { securityGroup, tags });
    }
    this.#first = { atMs, listed: first };
    const listed = new Set([...[...balancers, ...groups].map(({ arn }) => arn), ...securityGroups.map(({ id }) => id)]);
    // A stack's own resources are dropped by the read of that stack, so that one short listing loses nothing.
    for (const [id, { stack, knownAt }] of this.#entries) {
      if (!stack && knownAt < startedAt && !listed.has(id)) this.forget(id);
    }
  }

  async #identify(aws: AwsClients, arns: readonly string[]): Promise<Map<string, Tags>> {
    const described = await describeTags(aws, arns);
    for (const [arn, tags] of described) this.seen(arn, tags);
    return described;
  }

  #put(id: string, entry: Entry): void {
    this.forget(id);
    this.#entries.set(id, entry);
    if (entry.stack) this.#byStack.set(entry.stack, (this.#byStack.get(entry.stack) ?? new Set<string>()).add(id));
  }
}
