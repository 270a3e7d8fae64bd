import { labelValue } from "../../../api/selector.ts";
import type { FilterFailure, Pod } from "../../fit/index.ts";
import type { NodeGroup, Template, TemplateNode } from "../../groups/decide/group.ts";
import { TemplateFilter } from "../../groups/decide/template-filter.ts";
import type { GroupReadiness } from "../../launches/decide/readiness.ts";
import type {
  GroupBackoff,
  Launch,
  LaunchRecord,
  WorkloadBackoff,
  ZonalLaunchDenial,
} from "../../launches/decide/record.ts";
import { isWorkload, workloadKey } from "../../launches/decide/workload-key.ts";
import { missingIn } from "../../traffic/decide/served-zones.ts";
import type { AvailableNodes } from "./available-nodes.ts";
import type { ScaleUpInput } from "./input.ts";
import { type GroupIncrease, type PlannedCapacity, surplusOf } from "./planned-capacity.ts";
import type { PodEquivalenceGroup } from "./pod-groups.ts";
import { GroupCharges } from "./quotas.ts";
import type { SkipReason, SurplusCause } from "./skip-reason.ts";
import { type Counts, type LaunchRange, launchRangeBalanced, launchRangeBySize, sum } from "./zones.ts";

/** One more node that a group can give. */
export interface NodeOption {
  readonly kind: "slot";
  readonly zone: string;
  readonly templateNode: TemplateNode;
  /** The group's increase with this node in it. */
  readonly increase: GroupIncrease;
}

interface ZoneOption {
  readonly zone: string;
  readonly answer: NodeOption | SkipReason;
}

const withOneMore = (counts: Counts, zone: number): Counts => counts.map((count, at) => count + (at === zone ? 1 : 0));

/** What one group can add, zone by zone. It needs an open fork. */
export class GroupCandidate {
  readonly group: NodeGroup;
  readonly filter: TemplateFilter;
  readonly denial: ZonalLaunchDenial | undefined;
  /** `LaunchInstances` is expected to work. */
  readonly namesZones: boolean;
  /** Its failures within memory, over or not. */
  readonly backoffs: readonly GroupBackoff[];
  /** Nodes by zone, upcoming ones included. */
  readonly counts: Counts;
  /** Whether each zone may be tried now. */
  readonly open: readonly boolean[];
  /** The desired capacity once unanswered requests have arrived. */
  readonly committed: number;
  /** The zonal launches whose lead over the other zones has not been dealt with. */
  readonly unevened: readonly Launch[];
  readonly charges: GroupCharges;
  readonly #now: number;
  readonly #maxSurplus: number;
  readonly #readiness: GroupReadiness;
  readonly #workloadBackoffs: readonly WorkloadBackoff[];
  readonly #idleSurplus: number;
  readonly #empty: GroupIncrease;

  constructor(
    input: Pick<ScaleUpInput, "state" | "templates" | "now" | "policy">,
    record: LaunchRecord,
    readiness: GroupReadiness,
    available: AvailableNodes,
  ) {
    const { now } = input;
    const { group, members, launches } = readiness;
    this.group = group;
    this.#now = now;
    this.#maxSurplus = input.policy.maxSurplus;
    this.#readiness = readiness;
    this.filter = new TemplateFilter(input, group);
    this.charges = new GroupCharges(available.quotaLimits, group.zones, this.templates);
    this.unevened = record.launches.filter(
      (each) => each.group === group.name && each.method === "launch" && each.stage === "filled" && !each.evened,
    );
    this.denial = record.bans.find((denial) => denial.group === group.name);
    this.namesZones = group.cannotLaunchInZone === undefined && this.denial === undefined;
    this.backoffs = record.backoffs.filter((backoff) => backoff.group === group.name);
    this.#workloadBackoffs = record.strikes.filter((each) => each.group === group.name && each.until > now);
    this.counts = available.zoneCounts.get(group.name) ?? [];
    this.open = group.zones.map((zone) => !this.#backoffIn(zone));
    this.committed = group.desired + sum(launches.map(({ stage, units }) => (stage === "unsent" ? units : 0)));
    this.#idleSurplus = members.filter(
      ({ instance, launch }) =>
        launch?.zonal &&
        launch.method === "resize" &&
        available.byInstance.get(instance.id)?.pods.some(isWorkload) === false,
    ).length;
    const none = group.zones.map(() => 0);
    this.#empty = { pinned: none, free: none, range: { most: 0, least: 0 }, plain: true, gamble: false, charges: [] };
  }

  get templates(): readonly Template[] {
    return this.filter.templates;
  }

  /** In nodes, with what is planned. */
  size(capacityPlan: PlannedCapacity): number {
    return sum(this.counts) + this.#increaseIn(capacityPlan).range.most;
  }

  /** Why the group cannot grow at all just now. */
  obstacle(): SkipReason | undefined {
    const { healthy, counts } = this.#readiness;
    const backoff = this.#backoffIn(undefined);
    if (this.group.cannotGrow !== undefined) return { kind: "unavailable", why: this.group.cannotGrow };
    if (backoff) return { kind: "backoff", backoff };
    if (!healthy) {
      return { kind: "unavailable", why: `${counts.unready + counts.longUnregistered} of its nodes are not working` };
    }
    return this.#readiness.launches.some(({ stage }) => stage === "unsent") ? { kind: "later" } : undefined;
  }

  /** @param mayNotFit settle for a node that the pod fits only if AWS picks the right instance type */
  answers(podGroup: PodEquivalenceGroup, capacityPlan: PlannedCapacity, mayNotFit: boolean): ZoneOption[] {
    const fits = this.templates.map((template) => this.#bestFit(podGroup.sample, template, mayNotFit));
    const suitable = fits.map(({ template, failure }) => !failure && !missingIn(podGroup.served, template.zone));
    const hasUnserved = fits.some(({ failure }, index) => !failure && !suitable[index]);
    const zonal =
      suitable.includes(false) ||
      (this.namesZones && this.charges.varyByZone) ||
      podGroup.topologyKeys.some((key) => this.#variesByZone(key));
    const skip = suitable.includes(true) ? (this.obstacle() ?? this.#workloadBackoffOn(podGroup.sample)) : undefined;
    const plain = !zonal || (!this.namesZones && this.#anyLandingSuits(suitable, capacityPlan));
    return fits.map(({ template, templateNode, failure }) => {
      const { zone } = template;
      if (failure) return { zone, answer: { kind: "filter", failure } };
      const increase = this.#add(capacityPlan, zone, { pinned: zonal, plain, gamble: templateNode !== template });
      // Nothing keeps the pod off a surplus node, so those are no way to a served zone.
      const missesZone = !this.namesZones && surplusOf(increase) > this.surplus(capacityPlan) && hasUnserved;
      if (missesZone || missingIn(podGroup.served, zone)) return { zone, answer: { kind: "unserved" } };
      const answer = skip ?? this.#zoneSkip(zone, !plain) ?? this.#limit(increase, zone, template, capacityPlan);
      return { zone, answer: answer ?? { kind: "slot", zone, templateNode, increase } };
    });
  }

  /** A node in the emptiest zone that will do. */
  slot(podGroup: PodEquivalenceGroup, capacityPlan: PlannedCapacity, mayNotFit: boolean): NodeOption | undefined {
    const counts = this.#countsWith(capacityPlan);
    const countIn = ({ zone }: NodeOption): number => counts[this.group.zones.indexOf(zone)] ?? 0;
    const slots = this.answers(podGroup, capacityPlan, mayNotFit).flatMap(({ answer }) =>
      answer.kind === "slot" ? [answer] : [],
    );
    return slots.sort((a, b) => countIn(a) - countIn(b))[0];
  }

  /** One more node in a zone, whatever is to run on it. */
  nodeIn(zone: string, pinned: boolean, capacityPlan: PlannedCapacity): NodeOption | SkipReason {
    const template = this.templates.find((each) => each.zone === zone);
    if (template === undefined) return this.obstacle() ?? { kind: "later" };
    const increase = this.#add(capacityPlan, zone, { pinned, plain: !pinned, gamble: false });
    const skip = this.obstacle() ?? this.#zoneSkip(zone, pinned) ?? this.#limit(increase, zone, template, capacityPlan);
    return skip ?? { kind: "slot", zone, templateNode: template, increase };
  }

  surplus(capacityPlan: PlannedCapacity): number {
    return surplusOf(this.#increaseIn(capacityPlan));
  }

  #bestFit(
    pod: Pod,
    template: Template,
    mayNotFit: boolean,
  ): { template: Template; templateNode: TemplateNode; failure?: FilterFailure } {
    const failure = this.filter.checkFit(pod, template);
    const variant =
      mayNotFit && failure ? template.variants.find((each) => !this.filter.checkFit(pod, each)) : undefined;
    return variant ? { template, templateNode: variant } : { template, templateNode: template, failure };
  }

  #increaseIn(capacityPlan: PlannedCapacity): GroupIncrease {
    return capacityPlan.increases.get(this.group.name) ?? this.#empty;
  }

  #countsWith(capacityPlan: PlannedCapacity): Counts {
    const { pinned, free } = this.#increaseIn(capacityPlan);
    return this.counts.map((count, zone) => count + (pinned[zone] ?? 0) + (free[zone] ?? 0));
  }

  #variesByZone(key: string): boolean {
    return new Set(this.templates.map(({ node }) => labelValue(node.labels, key))).size > 1;
  }

  /** A plain increase lands in one of the emptiest zones. */
  #anyLandingSuits(suitable: readonly boolean[], capacityPlan: PlannedCapacity): boolean {
    const counts = this.#countsWith(capacityPlan);
    const least = Math.min(...counts);
    return counts.every((count, zone) => count > least || (suitable[zone] && this.open[zone]));
  }

  #add(
    capacityPlan: PlannedCapacity,
    zone: string,
    node: { pinned: boolean; plain: boolean; gamble: boolean },
  ): GroupIncrease {
    const before = this.#increaseIn(capacityPlan);
    const index = this.group.zones.indexOf(zone);
    const pinned = node.pinned ? withOneMore(before.pinned, index) : before.pinned;
    const free = node.pinned ? before.free : withOneMore(before.free, index);
    const plain = before.plain && node.plain;
    const nodes = sum(pinned) + sum(free);
    const range = plain ? { most: nodes, least: nodes } : this.#range(pinned, sum(free));
    const charges = this.charges.of(range.most, this.namesZones ? pinned : []);
    return { pinned, free, range, plain, gamble: before.gamble || node.gamble, charges };
  }

  #range(pinned: Counts, free: number): LaunchRange {
    if (!this.namesZones) return launchRangeBySize(this.counts, pinned, free);
    const { rebalances, rolling } = this.group;
    return launchRangeBalanced(this.counts, pinned, free, rebalances && !rolling ? this.open : []);
  }

  #backoffIn(zone: string | undefined): GroupBackoff | undefined {
    return this.backoffs.find((backoff) => backoff.zone === zone && backoff.until > this.#now);
  }

  #workloadBackoffOn(pod: Pod): SkipReason | undefined {
    const backoff = this.#workloadBackoffs.find(
      ({ demand, aimless }) => demand === workloadKey(pod) && !(aimless && this.namesZones),
    );
    return backoff && { kind: "fruitless", backoff };
  }

  #zoneSkip(zone: string, pinned: boolean): SkipReason | undefined {
    const backoff = this.#backoffIn(zone);
    if (backoff) return { kind: "backoff", backoff };
    if (pinned && this.namesZones) return undefined;
    const { stuck, unfilled } = this.#readiness;
    if (stuck !== undefined) return { kind: "unavailable", why: stuck };
    // The count of launches that reach a zone is unknown until those before them have landed.
    return pinned && unfilled > 0 ? { kind: "later" } : undefined;
  }

  #limit(
    increase: GroupIncrease,
    zone: string,
    template: Template,
    capacityPlan: PlannedCapacity,
  ): SkipReason | undefined {
    const { group } = this;
    const surplus = surplusOf(increase);
    const surplusCause: SurplusCause = this.namesZones ? "rebalancing" : "unnamed";
    const needed = this.committed + increase.range.most * group.unitsPerNode;
    if (needed > group.maxSize) {
      return {
        kind: "maximum",
        needed,
        launches: increase.range.most,
        surplusCause: surplus > 0 ? surplusCause : undefined,
      };
    }
    if (surplus > 0 && group.rolling !== undefined) return { kind: "rolling" };
    const cannotNameZone = sum(increase.pinned) > 0 && !this.namesZones;
    const allSurplus = surplus + (surplus > 0 || cannotNameZone ? this.#idleSurplus : 0);
    const maxSurplus = this.#maxSurplus;
    const backoff = cannotNameZone ? this.backoffs.find((each) => each.zone === zone && each.padded) : undefined;
    // Where AWS has diverted a launch before, every node may turn out to be surplus.
    if (backoff && (surplus > 0 || allSurplus + increase.range.most > maxSurplus))
      return { kind: "paddedBefore", backoff };
    if (allSurplus > maxSurplus) return { kind: "surplus", surplus: allSurplus, surplusCause };
    const before = this.#increaseIn(capacityPlan);
    const excess = this.charges.excess(capacityPlan.charged, increase.charges, before.charges);
    return excess
      ? { kind: "quota", ...excess }
      : capacityPlan.skip(template.capacity, increase.range.most - before.range.most);
  }
}
