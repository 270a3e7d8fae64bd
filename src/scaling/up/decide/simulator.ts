import { groupBy } from "../../../common/collections.ts";
import type { Sliced } from "../../../common/slices.ts";
import { FirstFit, type NodeInfo, type Pod } from "../../fit/index.ts";
import { workloadKey } from "../../launches/decide/workload-key.ts";
import type { UpcomingReservation } from "./earmarks.ts";
import { choose, type ExpansionOption } from "./expanders.ts";
import type { GroupCandidate } from "./group-candidate.ts";
import type { ScaleUpInput } from "./input.ts";
import {
  differOnlyInTies,
  type NewNode,
  type Packing,
  pack,
  packingOrder,
  placeAll,
  type SimilarGroups,
} from "./pack.ts";
import type { PlannedCapacity } from "./planned-capacity.ts";
import type { PodEquivalenceGroup } from "./pod-groups.ts";
import { dissimilarity } from "./similar.ts";

/** For each demand, when the choice of a lead decides no more than who gets an odd node. */
const podsToBreakTies = 16;

/** Finds pending pods their places: on the nodes that there are, then on new ones from the groups that suit best. */
export class ScaleUpSimulator {
  readonly placements = new Map<Pod, NodeInfo>();
  readonly added: NewNode[] = [];
  /** For each group bought from, why others that could have served were not given a share. */
  readonly unlike = new Map<string, Map<string, string>>();
  readonly #input: ScaleUpInput;
  readonly #present: NodeInfo[];
  readonly #others = new Map<GroupCandidate, GroupCandidate[]>();
  #podGroups: PodEquivalenceGroup[];

  constructor(input: ScaleUpInput, podGroups: readonly PodEquivalenceGroup[], present: readonly NodeInfo[]) {
    this.#input = input;
    this.#podGroups = [...podGroups];
    this.#present = [...present];
  }

  /** The demands that still have pods without a place. */
  get unplaced(): readonly PodEquivalenceGroup[] {
    return this.#podGroups;
  }

  /**
   * Gives pods the nodes that were bought for them, packed as they were then. In any other order some would be left
   * over, and buy again. Higher priorities still come first.
   */
  *claim(reservations: readonly UpcomingReservation[]): Sliced<void> {
    if (reservations.length === 0) return;
    const { state } = this.#input;
    const anywhere = new FirstFit(state, this.#present);
    for (const tier of groupBy(this.#podGroups, ({ sample }) => sample.priority).values()) {
      for (const { candidate, nodes, workloads } of reservations) {
        const own = tier.filter(({ sample, pods }) => pods.length > 0 && workloads.has(workloadKey(sample)));
        yield* this.#place(yield* packingOrder(own, { lead: candidate, mayNotFit: false }), new FirstFit(state, nodes));
      }
      yield* this.#place(tier, anywhere);
    }
  }

  /** Places what fits without buying. One pod's place can open a node to another, so it repeats until none does. */
  *settle(): Sliced<void> {
    const fit = new FirstFit(this.#input.state, this.#present);
    let pending = this.#podGroups;
    for (let placed = -1; placed < this.placements.size && pending.length > 0; ) {
      placed = this.placements.size;
      yield* this.#place(pending, fit);
      this.#podGroups = this.#podGroups.filter(({ pods }) => pods.length > 0);
      pending = this.#podGroups.filter(({ relational }) => relational);
    }
  }

  /** Buys from the best group for what is left, again and again. A gamble is the last resort. */
  *addNodes(candidates: readonly GroupCandidate[], capacityPlan: PlannedCapacity): Sliced<void> {
    const mixed = candidates.filter(({ templates }) => templates.some(({ variants }) => variants.length > 0));
    while (this.#podGroups.length > 0) {
      const similar =
        (yield* this.#best(candidates, capacityPlan, false)) ?? (yield* this.#best(mixed, capacityPlan, true));
      if (similar === undefined && this.#giveUpZones(candidates, capacityPlan)) continue;
      if (similar === undefined) return;
      const { nodes, placed } = yield* this.#pack(similar, capacityPlan);
      for (const [podGroup, placements] of placed) this.#assign(podGroup, placements);
      this.added.push(...nodes);
      this.#present.push(...nodes.map(({ info }) => info));
      yield* this.settle();
    }
  }

  /** A node that its load balancer cannot reach yet is still better for a pod than none. False when none is left to. */
  #giveUpZones(candidates: readonly GroupCandidate[], capacityPlan: PlannedCapacity): boolean {
    const mayYetLaunch = (podGroup: PodEquivalenceGroup): boolean =>
      candidates.some((candidate) =>
        candidate.answers(podGroup, capacityPlan, false).some(({ answer }) => answer.kind === "later"),
      );
    const stuck = this.#podGroups.filter((podGroup) => podGroup.served !== undefined && !mayYetLaunch(podGroup));
    for (const podGroup of stuck) podGroup.served = undefined;
    return stuck.length > 0;
  }

  *#place(podGroups: readonly PodEquivalenceGroup[], fit: FirstFit): Sliced<void> {
    for (const podGroup of podGroups) this.#assign(podGroup, yield* placeAll(podGroup, (pod) => fit.place(pod)));
  }

  #assign(podGroup: PodEquivalenceGroup, placements: readonly NodeInfo[]): void {
    for (const [index, pod] of podGroup.pods.splice(0, placements.length).entries()) {
      const placement = placements[index];
      if (placement) this.placements.set(pod, placement);
    }
  }

  #pack(similar: SimilarGroups, capacityPlan: PlannedCapacity, podGroups = this.#podGroups): Sliced<Packing> {
    return pack(this.#input, similar, capacityPlan, { podGroups, present: this.#present });
  }

  *#best(
    candidates: readonly GroupCandidate[],
    capacityPlan: PlannedCapacity,
    mayNotFit: boolean,
  ): Sliced<SimilarGroups | undefined> {
    const { state, policy, priorities, random } = this.#input;
    const eligible = candidates.filter(
      (candidate) => candidate.templates.length > 0 && candidate.obstacle() === undefined,
    );
    const needsSimilar = policy.balances || this.#podGroups.some(({ topologyKeys }) => topologyKeys.length > 0);
    const similarGroups = eligible.map((lead) => ({
      lead,
      others: needsSimilar && !mayNotFit ? this.#similarTo(lead, eligible) : [],
      mayNotFit,
    }));
    const tried = (yield* differOnlyInTies(similarGroups, this.#podGroups, policy.balances))
      ? this.#podGroups.map((podGroup) => ({ ...podGroup, pods: podGroup.pods.slice(0, podsToBreakTies) }))
      : this.#podGroups;
    const options: (ExpansionOption & { similar: SimilarGroups })[] = [];
    for (const similar of similarGroups) {
      const { lead } = similar;
      state.fork();
      const trial = capacityPlan.copy();
      const packing = yield* this.#pack(similar, trial, tried);
      const addsSurplus = lead.surplus(trial) > lead.surplus(capacityPlan);
      if (packing.nodes.length > 0) options.push({ ...rate(lead, packing), addsSurplus, similar });
      state.revert();
      yield;
    }
    const best = choose(options, { expanders: policy.expanders, priorities, random })?.similar;
    if (best && policy.balances) for (const { similar } of options) this.#noteUnlike(best.lead, similar.lead);
    return best;
  }

  #difference(a: GroupCandidate, b: GroupCandidate): string | undefined {
    const [ours, theirs] = [a.templates[0], b.templates[0]];
    return ours && theirs && dissimilarity(ours, theirs, this.#input.policy.similarity);
  }

  #similarTo(lead: GroupCandidate, eligible: readonly GroupCandidate[]): GroupCandidate[] {
    const tier = ({ group }: GroupCandidate): number => this.#input.priorities?.tierOf(group.name) ?? -Number.MAX_VALUE;
    const others =
      this.#others.get(lead) ??
      eligible.filter((other) => other !== lead && !this.#difference(lead, other)).sort((a, b) => tier(b) - tier(a));
    this.#others.set(lead, others);
    return others;
  }

  #noteUnlike(lead: GroupCandidate, other: GroupCandidate): void {
    const difference = lead === other ? undefined : this.#difference(lead, other);
    const known = this.unlike.get(lead.group.name) ?? new Map<string, string>();
    if (difference) this.unlike.set(lead.group.name, known.set(other.group.name, difference));
  }
}

function rate({ group, backoffs }: GroupCandidate, { nodes, placed }: Packing): Omit<ExpansionOption, "addsSurplus"> {
  const unused = (resource: string): number => {
    const capacity = nodes.reduce((sum, node) => sum + (node.capacity[resource] ?? 0), 0);
    return capacity > 0 ? 1 - nodes.reduce((sum, { info }) => sum + info.requested(resource), 0) / capacity : 0;
  };
  let [pods, waitingSince] = [0, Number.POSITIVE_INFINITY];
  for (const [{ sample }, placements] of placed) {
    pods += placements.length;
    waitingSince = Math.min(waitingSince, sample.createdAt);
  }
  const failures = backoffs.filter(({ zone }) => zone === undefined || nodes.some((node) => node.zone === zone));
  return {
    group: group.name,
    pods,
    nodes: nodes.length,
    waste: unused("cpu") + unused("memory"),
    hasFailed: failures.some(({ at }) => at >= waitingSince),
  };
}
