import { unique } from "../../../common/collections.ts";
import { sha256Hex } from "../../../common/digest.ts";
import type { Sliced } from "../../../common/slices.ts";
import { choose, type ExpansionOption } from "./expanders.ts";
import type { GroupCandidate } from "./group-candidate.ts";
import type { ScaleUpInput } from "./input.ts";
import { allOf, differOnlyInTies, type NewNode, type Packing, type PackingStep, pack } from "./pack.ts";
import type { PlannedCapacity } from "./planned-capacity.ts";
import type { PodEquivalenceGroup } from "./pod-groups.ts";
import type { PodPlacer } from "./pod-placer.ts";
import type { PriceChoice } from "./price-choice.ts";
import { PriceExpander, type Trial } from "./price-expander.ts";
import { dissimilarity } from "./similar.ts";
import { WholeBill } from "./whole-bill.ts";

/** For each equivalence group, when the choice of a lead decides no more than who gets an odd node. */
const podsToBreakTies = 16;

type SimulatorInput = Pick<ScaleUpInput, "state" | "policy" | "priorities" | "seed" | "prices" | "groups">;

function seededRandom(seed: string): () => number {
  let draws = 0;
  return () => Number.parseInt(sha256Hex(`${seed}/${draws++}`).slice(0, 8), 16) / 2 ** 32;
}

/** Adds nodes to the open fork, from the groups that suit best, for the pods that have no place. */
export class ScaleUpSimulator {
  readonly added: NewNode[] = [];
  /** For each group that grows, why others that could have served were not given a share. */
  readonly unlike = new Map<string, Map<string, string>>();
  /** One for each time that the price expander chose. */
  readonly priced: PriceChoice[] = [];
  readonly #input: SimulatorInput;
  readonly #expander: PriceExpander | undefined;
  readonly #placer: PodPlacer;
  readonly #random: () => number;
  readonly #others = new Map<GroupCandidate, GroupCandidate[]>();

  /** @param bill what new nodes are added to, where that is not the bill of the groups as they are */
  constructor(input: SimulatorInput, placer: PodPlacer, bill?: WholeBill) {
    if (input.policy.expanders.includes("price"))
      this.#expander = new PriceExpander(
        bill ?? WholeBill.of(input.prices, input.groups, input.state.realNodes.values()),
        input.groups,
        input.policy.consolidates,
      );
    this.#input = input;
    this.#placer = placer;
    this.#random = seededRandom(input.seed);
  }

  /** Adds nodes from the best group for what is left, again and again. A launch that may not fit comes last. */
  *addNodes(candidates: readonly GroupCandidate[], capacityPlan: PlannedCapacity): Sliced<void> {
    const mixed = candidates.filter(({ templates }) => templates.some(({ variants }) => variants.length > 0));
    while (this.#placer.unplaced.length > 0) {
      const steps =
        (yield* this.#best(candidates, capacityPlan, false)) ?? (yield* this.#best(mixed, capacityPlan, true));
      if (steps === undefined && this.#giveUpZones(candidates, capacityPlan)) continue;
      if (steps === undefined) return;
      const { nodes, placed } = yield* this.#pack(steps, capacityPlan);
      if (this.#expander) this.priced.push(...this.#expander.bought(nodes));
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

  #pack(steps: readonly PackingStep[], capacityPlan: PlannedCapacity): Sliced<Packing> {
    const { state, policy } = this.#input;
    return pack({ state, balances: policy.balances }, steps, capacityPlan, this.#placer.nodes);
  }

  /** Packs, rates the result and takes it back. Undefined when it adds no node. */
  *#try(steps: readonly PackingStep[], capacityPlan: PlannedCapacity): Sliced<Trial | undefined> {
    const { state } = this.#input;
    const leads = unique(steps.map(({ similar }) => similar.lead));
    state.fork();
    const planned = capacityPlan.copy();
    const packing = yield* this.#pack(steps, planned);
    const addsSurplus = leads.some((lead) => lead.surplus(planned) > lead.surplus(capacityPlan));
    const trial = { ...rate(leads, packing), addsSurplus, steps, added: packing.nodes };
    yield* state.unwind();
    state.revert();
    return packing.nodes.length > 0 ? trial : undefined;
  }

  *#best(
    candidates: readonly GroupCandidate[],
    capacityPlan: PlannedCapacity,
    mayNotFit: boolean,
  ): Sliced<readonly PackingStep[] | undefined> {
    const { policy, priorities } = this.#input;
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
    const areAlike = yield* differOnlyInTies(similarGroups, unplaced, policy.balances);
    const share = allOf(unplaced, areAlike ? podsToBreakTies : undefined);
    const options: Trial[] = [];
    for (const similar of similarGroups) {
      const trial = yield* this.#try([{ similar, share }], capacityPlan);
      if (trial) options.push(trial);
      yield;
    }
    const mix = { podGroups: areAlike || mayNotFit ? [] : unplaced, capacityPlan, attempt: this.#try.bind(this) };
    const expander = this.#expander;
    const best = yield* choose(
      options,
      { expanders: policy.expanders, priorities, random: this.#random },
      function* (finalists) {
        return expander ? yield* expander.price(finalists, mix) : [...finalists];
      },
    );
    if (best === undefined) return undefined;
    const leadsOf = ({ steps }: Trial): GroupCandidate[] => unique(steps.map(({ similar }) => similar.lead));
    for (const lead of policy.balances ? leadsOf(best) : []) {
      for (const other of options.flatMap(leadsOf)) this.#noteUnlike(lead, other);
    }
    return areAlike ? best.steps.map(({ similar }) => ({ similar, share: allOf(unplaced) })) : best.steps;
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

function rate(leads: readonly GroupCandidate[], { nodes, placed }: Packing): Omit<ExpansionOption, "addsSurplus"> {
  const unused = (resource: string): number => {
    const capacity = nodes.reduce((sum, node) => sum + (node.capacity[resource] ?? 0), 0);
    return capacity > 0 ? 1 - nodes.reduce((sum, { info }) => sum + info.requested(resource), 0) / capacity : 0;
  };
  let [pods, waitingSince] = [0, Number.POSITIVE_INFINITY];
  for (const [{ sample }, placements] of placed) {
    pods += placements.length;
    waitingSince = Math.min(waitingSince, sample.createdAt);
  }
  const failures = leads
    .flatMap(({ backoffs }) => backoffs)
    .filter(({ zone }) => zone === undefined || nodes.some((node) => node.zone === zone));
  return {
    group: leads[0]?.group.name ?? "",
    pods,
    nodes: nodes.length,
    waste: unused("cpu") + unused("memory"),
    hasFailed: failures.some(({ at }) => at >= waitingSince),
  };
}
