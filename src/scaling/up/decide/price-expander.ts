import { isDefined } from "../../../common/collections.ts";
import type { Sliced } from "../../../common/slices.ts";
import type { NodeGroup } from "../../groups/decide/group.ts";
import { estimatedPrices, type Purchase } from "../../prices/decide/prices.ts";
import { priceTolerance } from "./cheapest-set.ts";
import type { ExpansionOption } from "./expanders.ts";
import { mixedSet } from "./mixed-set.ts";
import { launchPriceOf, leastShare, offersOf, supersedes } from "./offers.ts";
import type { NewNode, PackingStep } from "./pack.ts";
import type { PlannedCapacity } from "./planned-capacity.ts";
import type { PodEquivalenceGroup } from "./pod-groups.ts";
import { countByGroup, type PriceChoice, type PricedSet } from "./price-choice.ts";
import { WholeBill } from "./whole-bill.ts";

/** A packing that was tried and taken back. */
export interface Trial extends ExpansionOption {
  readonly steps: readonly PackingStep[];
  readonly added: readonly NewNode[];
}

interface Mixing {
  /** Empty where no mix is to be tried. */
  readonly podGroups: readonly PodEquivalenceGroup[];
  readonly capacityPlan: PlannedCapacity;
  readonly attempt: (steps: readonly PackingStep[], capacityPlan: PlannedCapacity) => Sliced<Trial | undefined>;
}

interface PricedTrial extends Trial {
  readonly cost: number;
  readonly set: PricedSet;
}

function withoutSmall(singles: readonly PricedTrial[], capacityPlan: PlannedCapacity, bill: WholeBill): PricedTrial[] {
  const all = singles.map((trial) => {
    const leads = trial.steps.map(({ similar }) => similar.lead);
    return { trial, offer: offersOf(leads, bill.prices, capacityPlan)[0] };
  });
  const isSmall = ({ trial, offer: own }: (typeof all)[number]): boolean =>
    all.some(
      ({ trial: other, offer }) =>
        own && offer && other.pods >= trial.pods && supersedes(offer, own, capacityPlan.present, bill),
    );
  return all.filter((each) => !isSmall(each)).map(({ trial }) => trial);
}

/** Prices the options of one plan, by what they add to the whole bill. */
export class PriceExpander {
  readonly #groups: Map<string, NodeGroup>;
  readonly #consolidates: boolean;
  #bill: WholeBill;
  /** The last options that were priced, the cheapest first, and by which prices. */
  #last:
    | { readonly options: readonly PricedTrial[]; readonly bill: WholeBill; readonly passesOverSmall: boolean }
    | undefined;

  constructor(bill: WholeBill, groups: readonly NodeGroup[], consolidates: boolean) {
    this.#consolidates = consolidates;
    this.#bill = bill;
    this.#groups = new Map(groups.map((group) => [group.name, group]));
  }

  /**
   * Those that place the most pods, with their costs, and a mix of their groups where that does better than all.
   * Groups without a price are left for the pods that no other takes, and are then ranked by an estimate.
   */
  *price(finalists: readonly Trial[], { podGroups, capacityPlan, attempt }: Mixing): Sliced<Trial[]> {
    const hasPrices = finalists.some(({ added }) => this.#purchasesOf(added, this.#bill));
    const bill = hasPrices ? this.#bill : WholeBill.of(estimatedPrices, []);
    const priced = finalists.map((trial) => this.#priced(trial, bill)).filter(isDefined);
    const singles = this.#consolidates ? withoutSmall(priced, capacityPlan, bill) : priced;
    const choices = singles.flatMap(({ steps }) => steps.map(({ similar }) => similar));
    const mayMix = choices.length > 1 && podGroups.length > 0;
    const steps = mayMix ? yield* mixedSet(choices, podGroups, capacityPlan, bill) : undefined;
    const tried = steps && (yield* attempt(steps, capacityPlan));
    // Only one group's packing gives what a limit leaves to the pods of the highest priority.
    const wanted = steps?.flatMap(({ share }) => [...share.values()]).reduce((sum, count) => sum + count, 0);
    const mix = tried && tried.pods === wanted && !tried.addsSurplus ? this.#priced(tried, bill) : undefined;
    const wins = mix && singles.every(({ pods, cost }) => pods < mix.pods || cost > mix.cost + priceTolerance);
    const all = wins ? [mix, ...singles] : singles;
    const most = Math.max(...all.map(({ pods }) => pods));
    const options = all.filter(({ pods }) => pods === most).sort((a, b) => a.cost - b.cost);
    const least = Math.min(...options.map(({ cost }) => cost));
    const passesOverSmall = priced.some(({ pods, cost }) => pods === most && cost < least - priceTolerance);
    this.#last = { options, bill, passesOverSmall };
    return options.length > 0 ? options : [...finalists];
  }

  /** Adds the chosen nodes to the bill, and says what they cost where that is known. */
  bought(added: readonly NewNode[]): PriceChoice[] {
    const { options = [], bill = this.#bill, passesOverSmall = false } = this.#last ?? {};
    const purchases = this.#purchasesOf(added, bill);
    if (purchases === undefined) return [];
    const nodes = countByGroup(added);
    for (const { group: name, count } of nodes) {
      const group = this.#groups.get(name);
      if (group) this.#groups.set(name, { ...group, desired: group.desired + count * group.unitsPerNode });
    }
    const isOther = ({ set }: PricedTrial): boolean =>
      set.nodes.length !== nodes.length || set.nodes.some(({ group }) => !nodes.some((own) => own.group === group));
    // Options that were tried on only some of the pods are similar groups, and no alternative.
    const isWhole = ({ steps }: PricedTrial): boolean =>
      steps.length === 1 && steps.every(({ share }) => [...share].every(([{ pods }, count]) => pods.length === count));
    const runnerUp = options.find((option) => isOther(option) && isWhole(option))?.set;
    const { currency, isEstimate } = bill.prices;
    const choice = { nodes, hourly: bill.change([], purchases), currency, isEstimate, runnerUp, passesOverSmall };
    if (bill === this.#bill) this.#bill = bill.after([], purchases);
    return [choice];
  }

  #priced(trial: Trial, bill: WholeBill): PricedTrial | undefined {
    const purchases = this.#purchasesOf(trial.added, bill);
    if (purchases === undefined) return undefined;
    const hourly = bill.change([], purchases);
    const listed = purchases.reduce((sum, each) => sum + (bill.prices.hourly(each) ?? 0) * (each.count ?? 1), 0);
    return { ...trial, cost: hourly + leastShare * listed, set: { nodes: countByGroup(trial.added), hourly } };
  }

  /** Undefined when one of them has no price. */
  #purchasesOf(added: readonly NewNode[], { prices }: WholeBill): Purchase[] | undefined {
    const purchases: Purchase[] = [];
    for (const { group: name, count } of countByGroup(added)) {
      const group = this.#groups.get(name);
      const launch = group && launchPriceOf(prices, group, count);
      if (launch === undefined) return undefined;
      purchases.push(...launch.purchases.map((each) => ({ ...each, count: (each.count ?? 1) * count })));
    }
    return purchases;
  }
}
