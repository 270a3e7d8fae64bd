import { groupBy } from "../../../common/collections.ts";
import type { Sliced } from "../../../common/slices.ts";
import type { NodeShape, Pod, PodShape, Resources } from "../../fit/index.ts";
import type { GroupReadiness } from "../../launches/decide/readiness.ts";
import type { Purchase } from "../../prices/decide/prices.ts";
import { canCompare } from "../../prices/decide/purchases.ts";
import { missingIn } from "../../traffic/decide/served-zones.ts";
import type { AvailableNodes } from "../../up/decide/available-nodes.ts";
import { cheapestSet, type Demand, worthOf } from "../../up/decide/cheapest-set.ts";
import { GroupCandidate } from "../../up/decide/group-candidate.ts";
import {
  exclusionOf,
  type GroupOffer,
  launchPriceOf,
  offersOf,
  supersedes,
  withCommitments,
} from "../../up/decide/offers.ts";
import { PlannedCapacity } from "../../up/decide/planned-capacity.ts";
import { podGroupOf } from "../../up/decide/pod-groups.ts";
import { PodPlacer } from "../../up/decide/pod-placer.ts";
import { countByGroup } from "../../up/decide/price-choice.ts";
import { requestsForPods, type ScaleUpRequest } from "../../up/decide/requests.ts";
import { ScaleUpSimulator } from "../../up/decide/simulator.ts";
import type { WholeBill } from "../../up/decide/whole-bill.ts";
import type { MoveContext } from "./move.ts";
import { describeSkip, type OldNode } from "./old-node.ts";

/** A node that a move adds. */
export interface Addition {
  readonly group: string;
  readonly zone: string;
  readonly capacity: Resources;
  /** Undefined when it has no price. */
  readonly purchases: readonly Purchase[] | undefined;
}

/** What the scale-up planner chose for some pods. */
export interface PlannedLaunch {
  readonly nodes: readonly (Addition & { readonly node: NodeShape; readonly daemons: readonly Pod[] })[];
  readonly requests: readonly ScaleUpRequest[];
  readonly capacityPlan: PlannedCapacity;
}

const afterInterruptionMs = 30 * 60_000;

const additionOf = ({ candidate, zone, capacity, launch }: GroupOffer): Addition => ({
  group: candidate.group.name,
  zone,
  capacity,
  purchases: launch.purchases,
});

/** What the groups can add for moves, and at what price. It needs an open fork. */
export class Catalogue {
  bill: WholeBill;
  readonly #context: MoveContext;
  readonly #available: AvailableNodes;
  readonly #worth = new Map<Resources, number>();
  readonly #suited = new Map<PodShape, Map<GroupOffer["room"], boolean>>();
  readonly #tiers = new Map<string, number>();
  #groups: readonly GroupReadiness[];
  #capacityPlan: PlannedCapacity;
  #candidates: GroupCandidate[] = [];
  #offers: GroupOffer[] = [];
  /** Those that the price expander would buy in place of each group's, once they have been asked for. */
  readonly #larger = new Map<GroupCandidate, GroupOffer[]>();
  /** As a clause, for each group that a move may not launch from now. */
  #obstacles = new Map<GroupCandidate, string>();

  constructor(context: MoveContext, available: AvailableNodes, bill: WholeBill) {
    const { up, tracked } = context;
    this.#context = context;
    this.#available = available;
    this.#groups = tracked.readiness.groups;
    this.#capacityPlan = new PlannedCapacity(available.totals, up.policy);
    this.bill = bill;
    const priorities = up.policy.expanders.includes("priority") ? up.priorities : undefined;
    for (const { name } of up.groups) this.#tiers.set(name, priorities?.tierOf(name) ?? Number.NEGATIVE_INFINITY);
    this.#list();
  }

  /** The least hourly cost of a pod with these requests. Zero when no priced group could run it. */
  worth(requests: Resources): number {
    const worth = this.#worth.get(requests) ?? worthOf(requests, this.#offers);
    this.#worth.set(requests, worth);
    return Number.isFinite(worth) ? worth : 0;
  }

  /** As a clause, why a move may not launch from the group now. */
  obstacleOf(group: string): string | undefined {
    for (const [candidate, obstacle] of this.#obstacles) if (candidate.group.name === group) return obstacle;
    return undefined;
  }

  get hasObstacles(): boolean {
    return this.#obstacles.size > 0;
  }

  /**
   * By arithmetic alone, nodes for the pods that cost less than the old ones.
   * @param least what they must save
   * @param ignoresObstacles also take from the groups that cannot grow now, to learn what they are in the way of
   */
  *estimate(
    pods: readonly Pod[],
    old: readonly OldNode[],
    { least = 0, ignoresObstacles = false } = {},
  ): Sliced<Addition[] | undefined> {
    if (pods.length === 0) return [];
    const removed = old.map(({ purchase }) => purchase);
    const allowed = new Set(this.#allowedFor(old, true, ignoresObstacles));
    const demands = [...groupBy(pods, ({ shape }) => shape).values()].flatMap((same) => this.#demandOf(same));
    const isSmall = (own: GroupOffer): boolean =>
      this.#largerThan(own).some(
        (other) => allowed.has(other.candidate) && demands.every(({ suits }) => suits(other) || !suits(own)),
      );
    const offers = this.#offers
      .filter((offer) => allowed.has(offer.candidate) && !isSmall(offer))
      .map((offer) => (ignoresObstacles ? { ...offer, stock: { nodes: pods.length } } : offer));
    const below = -this.bill.change(removed, []) - least;
    const nodes = yield* cheapestSet(withCommitments(offers, this.bill.after(removed, [])), demands, below);
    return nodes?.map(({ offer }) => additionOf(offer));
  }

  /**
   * Has the scale-up planner add nodes for the pods to the open fork. Otherwise gives a clause.
   * @param forSaving only from groups whose price can be compared with that of the old nodes
   */
  *plan(pods: readonly Pod[], old: readonly OldNode[], forSaving: boolean): Sliced<PlannedLaunch | string> {
    const { up } = this.#context;
    const candidates = this.#allowedFor(old, forSaving, false);
    // A pod counts as having waited through no failure of a group, however long it has run.
    const podGroups = [...groupBy(pods, ({ shape }) => shape).values()].flatMap((same) =>
      same
        .slice(0, 1)
        .map((pod) => ({ ...podGroupOf({ ...pod, createdAt: up.now }, up.servedZones(pod)), pods: same })),
    );
    const placer = new PodPlacer(up.state, podGroups, []);
    const policy = forSaving ? { ...up.policy, expanders: ["price" as const], balances: false } : up.policy;
    const bill = this.bill.after(
      old.map(({ purchase }) => purchase),
      [],
    );
    // Ties are always broken alike, so that a verdict stays the same.
    const simulator = new ScaleUpSimulator({ ...up, policy, seed: "" }, placer, bill);
    const capacityPlan = this.#capacityPlan.copy();
    yield* simulator.addNodes(candidates, capacityPlan);
    const [unplaced] = placer.unplaced;
    if (unplaced) return describeSkip(unplaced, this.#allowedFor(old, forSaving, true), capacityPlan, this.#obstacles);
    const requests = yield* requestsForPods(candidates, capacityPlan, simulator.added, placer.placements);
    const priced = countByGroup(simulator.added).map(({ group: name, count }) => {
      const group = candidates.find((candidate) => candidate.group.name === name)?.group;
      return [name, group && launchPriceOf(up.prices, group, count)?.purchases] as const;
    });
    const purchases = new Map(priced);
    const nodes = simulator.added.map(({ info, group, zone, capacity }) => ({
      ...{ group, zone, capacity, node: info.node },
      daemons: info.pods.filter((pod) => !placer.placements.has(pod)),
      purchases: purchases.get(group),
    }));
    return { nodes, requests, capacityPlan };
  }

  /** Counts a move against the bill, the groups' maximum sizes and the cluster's limits. */
  take(old: readonly OldNode[], launch: PlannedLaunch | undefined): void {
    this.bill = this.bill.after(
      old.map(({ purchase }) => purchase),
      launch?.nodes.flatMap(({ purchases }) => purchases ?? []) ?? [],
    );
    if (launch === undefined) return;
    this.#groups = this.#groups.map((readiness) => {
      const { group } = readiness;
      const added = launch.capacityPlan.increases.get(group.name)?.range.most ?? 0;
      return { ...readiness, group: { ...group, desired: group.desired + added * group.unitsPerNode } };
    });
    this.#capacityPlan = launch.capacityPlan.copy();
    this.#capacityPlan.increases.clear();
    this.#list();
  }

  #list(): void {
    const { up, tracked } = this.#context;
    this.#candidates = this.#groups.map((group) => new GroupCandidate(up, tracked.record, group, this.#available));
    this.#offers = offersOf(this.#candidates, up.prices, this.#capacityPlan);
    this.#larger.clear();
    this.#suited.clear();
    this.#obstacles = new Map();
    for (const candidate of this.#candidates) {
      const obstacle = this.#obstacleTo(candidate);
      if (obstacle !== undefined) this.#obstacles.set(candidate, `group ${candidate.group.name} ${obstacle}`);
    }
  }

  #largerThan(own: GroupOffer): readonly GroupOffer[] {
    if (!this.#context.up.policy.consolidates) return [];
    const larger =
      this.#larger.get(own.candidate) ??
      this.#offers.filter((other) => supersedes(other, own, this.#capacityPlan.present, this.bill));
    this.#larger.set(own.candidate, larger);
    return larger;
  }

  #obstacleTo(candidate: GroupCandidate): string | undefined {
    const { up, history } = this.#context;
    const { name, maxSize, unitsPerNode, rolling } = candidate.group;
    const skip = candidate.obstacle();
    if (skip?.kind === "unavailable") return `cannot grow, as ${skip.why}`;
    if (skip?.kind === "later") return "has a launch whose outcome is still unknown";
    if (skip || !candidate.open.includes(true)) return "is backed off after a failed launch";
    if (rolling !== undefined) return `takes no node for a move while ${rolling}`;
    if (candidate.committed + unitsPerNode > maxSize) return `is at its maximum size of ${maxSize}`;
    const interruptedAt = history.interruptedAt.get(name) ?? Number.NEGATIVE_INFINITY;
    return up.now - interruptedAt < afterInterruptionMs ? "had a Spot interruption less than 30m ago" : undefined;
  }

  #allowedFor(old: readonly OldNode[], forSaving: boolean, ignoresObstacles: boolean): GroupCandidate[] {
    const tierOf = (group: string): number => this.#tiers.get(group) ?? Number.NEGATIVE_INFINITY;
    const tier = Math.max(...old.map(({ group }) => tierOf(group.name)));
    const removed = old.map(({ purchase }) => purchase);
    const { prices } = this.bill;
    const comparable = new Set<GroupCandidate>();
    for (const { candidate, launch } of forSaving ? this.#offers : []) {
      if (!prices.isEstimate || canCompare(prices, removed, launch.purchases)) comparable.add(candidate);
    }
    return (forSaving ? [...comparable] : this.#candidates).filter(
      (candidate) => tierOf(candidate.group.name) >= tier && (ignoresObstacles || !this.#obstacles.has(candidate)),
    );
  }

  #demandOf(same: readonly Pod[]): Demand<GroupOffer>[] {
    const [pod] = same;
    if (pod === undefined) return [];
    const known = this.#suited.get(pod.shape) ?? new Map<GroupOffer["room"], boolean>();
    this.#suited.set(pod.shape, known);
    // Copies of an offer at other prices share its room.
    const suits = (offer: GroupOffer): boolean => {
      const answer = known.get(offer.room) ?? this.#suits(pod, offer);
      known.set(offer.room, answer);
      return answer;
    };
    const requests = this.#candidates[0]?.filter.demandOf(pod.shape) ?? pod.shape.requests;
    return [{ count: same.length, requests, exclusive: exclusionOf(pod.shape), suits }];
  }

  #suits(pod: Pod, { candidate, zone }: GroupOffer): boolean {
    const template = candidate.templates.find((each) => each.zone === zone);
    if (template === undefined || missingIn(this.#context.up.servedZones(pod), zone)) return false;
    return candidate.filter.checkFit(pod, template) === undefined;
  }
}
