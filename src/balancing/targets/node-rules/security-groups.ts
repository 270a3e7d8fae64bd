import { DescribeSecurityGroupsCommand, type EC2Client, type Filter, type SecurityGroup } from "@aws-sdk/client-ec2";
import { allPages } from "../../../aws/paging.ts";
import { fromTagList } from "../../../aws/tags.ts";
import { chunked, unique } from "../../../common/collections.ts";
import { decodeSecurityGroup } from "../../cloud/decode.ts";
import type { Tags } from "../../model/stack-id.ts";
import type { Baselines } from "../baselines.ts";
import { canonicalCidr } from "../decide/addresses.ts";
import type { NodeRule } from "../decide/required-rules.ts";
import { covers, isOwnedDescription, type LiveNodeRule, ruleKey, ruleOfKey } from "../decide/rules.ts";
import { readLagMs, type TargetsDeps } from "../deps.ts";

function rulesOf(answer: SecurityGroup): LiveNodeRule[] {
  const { id: group, inbound } = decodeSecurityGroup(answer);
  return inbound.map(({ description, source, ...ports }) => ({
    ...ports,
    group,
    description,
    source: canonicalCidr(source) ?? source,
    isOwned: isOwnedDescription(description),
  }));
}

/** The security groups of the targets' interfaces, as last read and since written. */
export class SecurityGroups {
  /** False until the first read, and again after a write whose effect is unknown. */
  isRead = false;
  wasEverRead = false;
  readonly #deps: TargetsDeps;
  readonly #groups = new Map<string, { tags: Tags; rules: Map<string, LiveNodeRule> }>();
  /** Another group on the same interface may well be another cluster's, with rules that look like ours. */
  readonly #managed = new Set<string>();
  /** What someone else did, by `ruleKey`. */
  readonly #added = new Set<string>();
  readonly #removed = new Map<string, NodeRule>();
  readonly #doubted = new Set<string>();
  readonly #written = new Map<string, number>();

  readonly #baselines: Pick<Baselines, "of"> | undefined;

  constructor(deps: TargetsDeps, baselines?: Pick<Baselines, "of">) {
    this.#baselines = baselines;
    this.#deps = deps;
  }

  tagsOf(group: string): Tags | undefined {
    return this.#groups.get(group)?.tags;
  }

  manage(group: string): void {
    this.#managed.add(group);
  }

  rules(): LiveNodeRule[] {
    return [...this.#managed].flatMap((group) => this.rulesIn(group));
  }

  get managed(): string[] {
    return [...this.#managed];
  }

  /** The keys of a group's rules as they would be if nobody else had changed them. */
  untampered(group: string): string[] {
    const removed = [...this.#removed.values()].filter((rule) => rule.group === group);
    return unique([...this.rulesIn(group), ...removed].map(ruleKey)).filter((key) => !this.#added.has(key));
  }

  rulesIn(group: string): LiveNodeRule[] {
    return [...(this.#groups.get(group)?.rules.values() ?? [])];
  }

  /** Whether this rule has to be granted or revoked only because of what someone else did. */
  isDrift(rule: NodeRule): boolean {
    const key = ruleKey(rule);
    if (this.#groups.get(rule.group)?.rules.has(key)) return this.#added.has(key);
    return [...this.#removed.values()].some((removed) => covers(removed, rule));
  }

  /** Forgets what others did, except where it explains one of these rules, or may yet explain one from these sources. */
  keepDriftOf(outstanding: readonly NodeRule[], undecided: ReadonlySet<string>): void {
    const keys = new Set(outstanding.map(ruleKey));
    for (const key of this.#added) if (!keys.has(key) && !undecided.has(ruleOfKey(key).source)) this.#added.delete(key);
    for (const [key, removed] of this.#removed) {
      if (!undecided.has(removed.source) && !outstanding.some((rule) => covers(removed, rule)))
        this.#removed.delete(key);
    }
  }

  record(rule: NodeRule, isPresent: boolean): void {
    const key = ruleKey(rule);
    const rules = this.#groups.get(rule.group)?.rules;
    if (isPresent) rules?.set(key, { ...rule, isOwned: true });
    else rules?.delete(key);
    this.#written.set(key, this.#deps.clock.now());
  }

  /** Has their groups read again before anything more is decided, without taking what is found for drift. */
  doubt(rules: readonly NodeRule[]): void {
    for (const rule of rules) this.#doubted.add(ruleKey(rule));
    this.isRead = false;
  }

  /** Reads the groups that are tagged for the cluster, where rules may be left over, and all that were read before. */
  async refresh(ec2: EC2Client): Promise<void> {
    const { settings, vpcId } = this.#deps;
    const tagged = await this.#read(ec2, [
      { Name: "vpc-id", Values: [vpcId] },
      { Name: `tag:kubernetes.io/cluster/${settings.cluster}`, Values: ["owned", "shared"] },
    ]);
    for (const group of tagged) this.manage(group);
    await this.#readByIds(
      ec2,
      [...this.#groups.keys()].filter((group) => !tagged.includes(group)),
    );
    this.isRead = true;
    this.wasEverRead = true;
  }

  async complete(ec2: EC2Client, groups: readonly string[]): Promise<void> {
    await this.#readByIds(
      ec2,
      unique(groups).filter((group) => !this.#groups.has(group)),
    );
  }

  async #readByIds(ec2: EC2Client, groups: readonly string[]): Promise<void> {
    for (const Values of chunked(groups, 200)) {
      const found = await this.#read(ec2, [{ Name: "group-id", Values }]);
      for (const group of Values) if (!found.includes(group)) this.#groups.delete(group);
    }
  }

  async #read(ec2: EC2Client, Filters: Filter[]): Promise<string[]> {
    const askedAt = this.#deps.clock.now();
    const groups = await allPages(
      (NextToken) => ec2.send(new DescribeSecurityGroupsCommand({ Filters, NextToken })),
      (page) => [page.SecurityGroups, page.NextToken],
    );
    for (const [key, at] of this.#written) if (at < askedAt - readLagMs) this.#written.delete(key);
    for (const group of groups) this.#absorb(group);
    return groups.map(({ GroupId }) => GroupId ?? "");
  }

  #lastKnown(group: string): ReadonlyMap<string, LiveNodeRule> | undefined {
    const baseline = this.#baselines?.of(group);
    return this.#groups.get(group)?.rules ?? (baseline && new Map(baseline.map((key) => [key, ruleOfKey(key)])));
  }

  #absorb(group: SecurityGroup): void {
    const rules = new Map(rulesOf(group).map((rule) => [ruleKey(rule), rule]));
    const before = this.#lastKnown(group.GroupId ?? "");
    for (const key of before ? unique([...before.keys(), ...rules.keys()]) : []) {
      const cached = before?.get(key);
      if (this.#doubted.delete(key) || rules.has(key) === (cached !== undefined)) continue;
      const isLagging = this.#written.has(key);
      if (cached) (isLagging ? rules : this.#removed).set(key, cached);
      else if (isLagging) rules.delete(key);
      else this.#added.add(key);
    }
    this.#groups.set(group.GroupId ?? "", { tags: fromTagList(group.Tags), rules });
  }
}
