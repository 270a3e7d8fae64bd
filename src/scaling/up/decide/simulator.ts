import { sha256Hex } from "../../../common/digest.ts";
import type { Sliced } from "../../../common/slices.ts";
import { choose, type ExpansionOption } from "./expanders.ts";
import type { GroupCandidate } from "./group-candidate.ts";
import type { ScaleUpInput } from "./input.ts";
import { differOnlyInTies, type NewNode, type Packing, pack, type SimilarGroups } from "./pack.ts";
import type { PlannedCapacity } from "./planned-capacity.ts";
import type { PodEquivalenceGroup } from "./pod-groups.ts";
import type { PodPlacer } from "./pod-placer.ts";
import { dissimilarity } from "./similar.ts";

/** For each equivalence group, when the choice of a lead decides no more than who gets an odd node. */
const podsToBreakTies = 16;

type SimulatorInput = Pick<ScaleUpInput, "state" | "policy" | "priorities" | "seed">;

function seededRandom(seed: string): () => number {
  let draws = 0;
  return () => Number.parseInt(sha256Hex(`${seed}/${draws++}`).slice(0, 8), 16) / 2 ** 32;
}

/** Adds nodes to the open fork, from the groups that suit best, for the pods that have no place. */
export class ScaleUpSimulator {
  readonly added: NewNode[] = [];
  /** For each group that grows, why others that could have served were not given a share. */
  readonly unlike = new Map<string, Map<string, string>>();
  readonly #input: SimulatorInput;
  readonly #placer: PodPlacer;
  readonly #random: () => number;
  readonly #others = new Map<GroupCandidate, GroupCandidate[]>();

  constructor(input: SimulatorInput, placer: PodPlacer) {
    this.#input = input;
    this.#placer = placer;
    this.#random = seededRandom(input.seed);
  }

  /** Adds nodes from the best group for what is left, again and again. A launch that may not fit comes last. */
  *addNodes(candidates: readonly GroupCandidate[], capacityPlan: PlannedCapacity): Sliced<void> {
    const mixed = candidates.filter(({ templates }) => templates.some(({ variants }) => variants.length > 0));
    while (this.#placer.unplaced.length > 0) {
      const similar =
        (yield* this.#best(candidates, capacityPlan, false)) ?? (yield* this.#best(mixed, capacityPlan, true));
      if (similar === undefined && this.#giveUpZones(candidates, capacityPlan)) continue;
      if (similar === undefined) return;
      const { nodes, placed } = yield* this.#pack(similar, capacityPlan);
      for (const [podGroup, placements] of placed) this.#placer.assign(podGroup, placements);
      this.added.push(...nodes);
      this.#placer.nodes.push(...nodes.map(({ info }) => info));
      yield* this.#placer.settle();
    }
  }

  /** A node that its load balancer cannot reach yet is still better for a pod than none. False when none is left to. */
  #giveUpZones(candidates: readonly GroupCandidate[], capacityPlan: PlannedCapacity): boolean {
    const mayYetLaunch = (podGroup: PodEquivalenceGroup): boolean =>
      candidates.some((candidate) =>
        candidate.answers(podGroup, capacityPlan, false).some(({ answer }) => answer.kind === "later"),
      );
    const stuck = this.#placer.unplaced.filter((podGroup) => podGroup.served !== undefined && !mayYetLaunch(podGroup));
    for (const podGroup of stuck) podGroup.served = undefined;
    return stuck.length > 0;
  }

  #pack(similar: SimilarGroups, capacityPlan: PlannedCapacity, podGroups = this.#placer.unplaced): Sliced<Packing> {
    const { state, policy } = this.#input;
    return pack({ state, balances: policy.balances }, similar, capacityPlan, {
      podGroups,
      present: this.#placer.nodes,
    });
  }

  *#best(
    candidates: readonly GroupCandidate[],
    capacityPlan: PlannedCapacity,
    mayNotFit: boolean,
  ): Sliced<SimilarGroups | undefined> {
    const { state, policy, priorities } = this.#input;
    const { unplaced } = this.#placer;
    const eligible = candidates.filter(
      (candidate) => candidate.templates.length > 0 && candidate.obstacle() === undefined,
    );
    const needsSimilar = policy.balances || unplaced.some(({ topologyKeys }) => topologyKeys.length > 0);
    const similarGroups = eligible.map((lead) => ({
      lead,
      others: needsSimilar && !mayNotFit ? this.#similarTo(lead, eligible) : [],
      mayNotFit,
    }));
    const tried = (yield* differOnlyInTies(similarGroups, unplaced, policy.balances))
      ? unplaced.map((podGroup) => ({ ...podGroup, pods: podGroup.pods.slice(0, podsToBreakTies) }))
      : unplaced;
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
    const best = choose(options, { expanders: policy.expanders, priorities, random: this.#random })?.similar;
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
