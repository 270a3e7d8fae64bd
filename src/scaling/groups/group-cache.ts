import {
  type AutoScalingGroup,
  type AutoScalingGroupNamesType,
  DescribeAutoScalingGroupsCommand,
} from "@aws-sdk/client-auto-scaling";
import { DescribeAvailabilityZonesCommand } from "@aws-sdk/client-ec2";
import type { ObjectRef } from "../../api/ref.ts";
import type { AwsClients } from "../../aws/clients.ts";
import { allPages } from "../../aws/paging.ts";
import { fromTagList } from "../../aws/tags.ts";
import type { ProblemDetails } from "../../changes/problem.ts";
import type { Clock } from "../../common/clock.ts";
import { sortedBy, unique } from "../../common/collections.ts";
import { mapLimited } from "../../common/concurrency.ts";
import { messageOf } from "../../common/errors.ts";
import { listInWords, quote } from "../../common/text.ts";
import { Activities } from "./activities.ts";
import type { RefreshOptions } from "./api.ts";
import { type NamedGroup, passesTests, type TagTest } from "./decide/discovery.ts";
import type { FailedActivity, GroupListing, NodeGroup } from "./decide/group.ts";
import { groupsPerPage } from "./decide/pages.ts";
import { type GroupWrite, type RecentWrite, withRecentWrites } from "./decide/recent-writes.ts";
import { type Described, Describer, unreadable } from "./describer.ts";
import type { GroupOptions } from "./flags.ts";
import { forever, LookupPolicy, Lookups } from "./lookups.ts";

interface Known {
  /** Undefined when the group is gone. */
  described: Described | undefined;
  /** The number of the read that said so. A slow listing must not undo a later read. */
  read: number;
  writes: RecentWrite[];
}

interface GroupCacheOptions {
  readonly aws: AwsClients;
  readonly clock: Clock;
  readonly options: GroupOptions;
  readonly subject: ObjectRef;
  readonly countNodes: () => number;
}
const describedAtOnce = 8;
const retryMs = 5000;

/** The groups that the flags select, as AWS last listed them and as Ballast has changed them since. */
export class GroupCache {
  readonly zoneIds = new Map<string, string>();
  readonly #aws: AwsClients;
  readonly #clock: Clock;
  readonly #subject: ObjectRef;
  readonly #countNodes: () => number;
  readonly #named: ReadonlyMap<string, NamedGroup>;
  readonly #tests: readonly TagTest[];
  readonly #intervalMs: number;
  readonly #policy: LookupPolicy;
  readonly #activities: Activities;
  readonly #describer: Describer;
  readonly #zones: Lookups<void>;
  readonly #known = new Map<string, Known>();
  #reads = 0;
  #pendingListing: Promise<void> | undefined;
  #last: { at: number; error?: unknown } | undefined;
  #readAt: number | undefined;
  #demandAt = Number.NEGATIVE_INFINITY;
  #listing: GroupListing | undefined;

  constructor({ aws, clock, options, subject, countNodes }: GroupCacheOptions) {
    this.#countNodes = countNodes;
    this.#aws = aws;
    this.#clock = clock;
    this.#subject = subject;
    this.#named = new Map(options("nodes").map((group) => [group.name, group]));
    this.#tests = options("node-group-auto-discovery").flat();
    this.#intervalMs = options("node-group-refresh-interval");
    this.#policy = new LookupPolicy(clock, this.#intervalMs);
    this.#activities = new Activities(aws, this.#policy);
    this.#describer = new Describer(aws, this.#policy, this.#activities);
    this.#zones = new Lookups(this.#policy);
  }

  get listing(): GroupListing {
    this.#listing ??= this.#buildListing();
    return this.#listing;
  }

  group(name: string): NodeGroup | undefined {
    const { described, writes = [] } = this.#known.get(name) ?? {};
    return described && withRecentWrites(described.group, writes, this.#clock.now()).group;
  }

  /** Caches a write that AWS has accepted until a listing shows it. */
  wrote(name: string, ...writes: GroupWrite[]): void {
    this.assume(
      name,
      writes.map((write) => ({ ...write, at: this.#clock.now() })),
    );
  }

  /** The same for writes that were made earlier, even before the group has been listed. */
  assume(name: string, writes: readonly RecentWrite[]): void {
    const known = this.#known.get(name) ?? { described: undefined, read: 0, writes: [] };
    this.#known.set(name, { ...known, writes: [...known.writes, ...writes] });
    this.#listing = undefined;
  }

  async refresh({ maxAgeMs = this.#intervalMs, demand = false }: RefreshOptions = {}): Promise<void> {
    while (this.#pendingListing) await this.#pendingListing;
    const last = this.#last;
    const goodForMs = last?.error === undefined ? maxAgeMs : Math.min(maxAgeMs, retryMs);
    const now = this.#clock.now();
    // After a long idle spell, `$Latest` may have moved days ago.
    const endsIdleness = demand && now - this.#demandAt >= this.#intervalMs;
    if (last && now - last.at < goodForMs && !endsIdleness) return;
    if (demand) this.#demandAt = now;
    this.#pendingListing = this.#list(demand).finally(() => {
      this.#pendingListing = undefined;
      this.#listing = undefined;
    });
    await this.#pendingListing;
  }

  async read(name: string): Promise<NodeGroup | undefined> {
    const read = ++this.#reads;
    const [raw] = (await this.#fetch({ AutoScalingGroupNames: [name] }, () => 1)).filter((one) => this.#isOurs(one));
    if (raw) await this.#take(raw, read, forever);
    else this.#store(name, undefined, read);
    return this.group(name);
  }

  async failures(name: string, since: number): Promise<FailedActivity[] | undefined> {
    const failures = await this.#activities.failures(name, this.group(name)?.zones ?? [], since);
    if (!failures) this.#listing = undefined;
    return failures;
  }

  async #list(forDemand: boolean): Promise<void> {
    const [at, read] = [this.#clock.now(), ++this.#reads];
    try {
      const found = await this.#fetchAll();
      const maxAgeMs = forDemand ? this.#intervalMs : forever;
      await mapLimited(found.values(), (raw) => this.#take(raw, read, maxAgeMs), describedAtOnce);
      for (const [name, known] of this.#known) {
        if (!found.has(name) && known.read < read) this.#known.delete(name);
      }
      if (forDemand) await this.#findZoneIds();
      this.#policy.note(this);
      this.#last = { at };
      this.#readAt = at;
    } catch (error) {
      this.#policy.note(this, error);
      this.#last = { at: this.#clock.now(), error };
    }
  }

  async #fetchAll(): Promise<Map<string, AutoScalingGroup>> {
    const Filters = this.#tests.map(({ key, value }) =>
      value === undefined ? { Name: "tag-key", Values: [key] } : { Name: `tag:${key}`, Values: [value] },
    );
    const found = new Map<string, AutoScalingGroup>();
    const add = (groups: readonly AutoScalingGroup[]): void => {
      for (const raw of groups) if (this.#isOurs(raw)) found.set(raw.AutoScalingGroupName ?? "", raw);
    };
    const known = [...this.#known.values()].flatMap(({ described }) => described?.group.instances.length ?? []);
    const sizes = [...known];
    const pageSize = (): number => groupsPerPage(sizes, this.#countNodes());
    const measure = (page: readonly AutoScalingGroup[]): void => {
      if (known.length === 0) sizes.push(...page.map(({ Instances }) => Instances?.length ?? 0));
    };
    if (Filters.length > 0) add(await this.#fetch({ Filters }, pageSize, measure));
    const rest = [...this.#named.keys()].filter((name) => !found.has(name));
    // AWS refuses a request with more names than its page has room for.
    while (rest.length > 0) {
      const size = pageSize();
      add(await this.#fetch({ AutoScalingGroupNames: rest.splice(0, size) }, () => size, measure));
    }
    return found;
  }

  #fetch(
    which: AutoScalingGroupNamesType,
    pageSize: () => number,
    onPage?: (page: readonly AutoScalingGroup[]) => void,
  ): Promise<AutoScalingGroup[]> {
    return allPages(
      (NextToken) => {
        const MaxRecords = pageSize();
        return this.#aws.autoScaling.send(new DescribeAutoScalingGroupsCommand({ ...which, MaxRecords, NextToken }));
      },
      ({ AutoScalingGroups = [], NextToken }) => {
        onPage?.(AutoScalingGroups);
        return [AutoScalingGroups, NextToken];
      },
    );
  }

  #isOurs({ AutoScalingGroupName: name = "", Tags }: AutoScalingGroup): boolean {
    return this.#named.has(name) || (this.#tests.length > 0 && passesTests(fromTagList(Tags), this.#tests));
  }

  async #take(raw: AutoScalingGroup, read: number, maxAgeMs: number): Promise<void> {
    const name = raw.AutoScalingGroupName ?? "";
    // With several zones, nothing promises that the names and the IDs run in the same order.
    const only = { AvailabilityZone: raw.AvailabilityZones?.[0], AvailabilityZoneId: raw.AvailabilityZoneIds?.[0] };
    for (const pair of [...(raw.Instances ?? []), ...(raw.AvailabilityZones?.length === 1 ? [only] : [])]) {
      if (pair.AvailabilityZone && pair.AvailabilityZoneId)
        this.zoneIds.set(pair.AvailabilityZone, pair.AvailabilityZoneId);
    }
    const circumstances = { bounds: this.#named.get(name), earlier: this.#known.get(name)?.described, maxAgeMs };
    this.#store(name, await this.#describer.describe(raw, circumstances), read);
  }

  #store(name: string, described: Described | undefined, read: number): void {
    const known = this.#known.get(name);
    if (known && known.read > read) return;
    const writes = described ? withRecentWrites(described.group, known?.writes ?? [], this.#clock.now()).kept : [];
    this.#known.set(name, { described, read, writes });
    this.#listing = undefined;
  }

  async #findZoneIds(): Promise<void> {
    const zones = unique([...this.#known.values()].flatMap(({ described }) => described?.group.zones ?? []));
    const unknown = zones.filter((zone) => !this.zoneIds.has(zone));
    if (unknown.length === 0) return;
    await this.#zones.get(unknown.sort().join(), forever, async () => {
      const { AvailabilityZones = [] } = await this.#aws.ec2.send(new DescribeAvailabilityZonesCommand({}));
      for (const { ZoneName, ZoneId } of AvailabilityZones) if (ZoneName && ZoneId) this.zoneIds.set(ZoneName, ZoneId);
    });
  }

  #buildListing(): GroupListing {
    const groups = sortedBy(this.#known.keys(), (name) => name).flatMap((name) => this.group(name) ?? []);
    const error = this.#last?.error;
    const problems = [
      ...(error === undefined ? [] : [unreadable("No node is removed while the groups cannot be listed", error)]),
      ...(this.#readAt === undefined ? [] : this.#absences(groups)),
      ...groups.flatMap(({ name }) => this.#known.get(name)?.described?.problems ?? []),
    ];
    const failure = error === undefined ? undefined : `the node groups could not be listed (${messageOf(error)})`;
    return {
      groups,
      readAt: this.#readAt,
      stale: this.#last ? failure : "the node groups have not been listed yet",
      problems: problems.map((problem) => ({ ...problem, subject: this.#subject })),
      missingPermissions: this.#policy.missingPermissions,
    };
  }

  #absences(groups: readonly NodeGroup[]): ProblemDetails[] {
    const code = "NodeGroupNotFound";
    const problems = [...this.#named.keys()]
      .filter((name) => !groups.some((group) => group.name === name))
      .map(
        (name): ProblemDetails => ({
          code,
          evidence: `--nodes names the Auto Scaling group ${quote(name)}, which does not exist in this region.`,
          remedy:
            "Correct the name or the region. An EKS node group's Auto Scaling group has a longer name than its own.",
        }),
      );
    if (this.#tests.length === 0 || groups.some(({ tags }) => passesTests(tags, this.#tests))) return problems;
    const tags = this.#tests.map(({ key, value }) => quote(value === undefined ? key : `${key}=${value}`));
    const evidence = `No Auto Scaling group in this region is tagged ${listInWords(tags)}.`;
    return [...problems, { code, evidence, remedy: "Tag the groups, or correct --node-group-auto-discovery." }];
  }
}
