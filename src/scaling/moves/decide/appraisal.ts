// What a move is worth, and how that is said.
import { countOf, listInWords } from "../../../common/text.ts";
import type { Pod } from "../../fit/index.ts";
import { describeMoney } from "../../prices/decide/money.ts";
import type { Prices } from "../../prices/decide/prices.ts";
import { canCompare } from "../../prices/decide/purchases.ts";
import { priceTolerance } from "../../up/decide/cheapest-set.ts";
import { countByGroup, describeNodes } from "../../up/decide/price-choice.ts";
import type { WholeBill } from "../../up/decide/whole-bill.ts";
import type { Addition, Catalogue } from "./catalogue.ts";
import { lastingWeight, levels } from "./levels.ts";
import type { Verdict } from "./move.ts";
import type { OldNode } from "./old-node.ts";

export interface Appraisal {
  readonly old: readonly OldNode[];
  readonly added: readonly Addition[];
  /** By how much the whole hourly bill falls. Undefined when the prices cannot tell. */
  readonly saving: number | undefined;
  readonly evictions: number;
  /** The part of the saving that does not come from giving up spare room. */
  readonly lasting: number;
  /** What it must save. */
  readonly charge: number;
}

const total = <T>(items: readonly T[], amount: (item: T) => number | undefined): number =>
  items.reduce((sum, item) => sum + (amount(item) ?? 0), 0);

/** @param absorbed the hourly cost of the pods that go to the nodes that stay */
export function appraise(
  bill: WholeBill,
  old: readonly OldNode[],
  added: readonly Addition[],
  absorbed: number,
): Appraisal {
  const { prices } = bill;
  const [removed, bought] = [old.map(({ purchase }) => purchase), added.flatMap(({ purchases }) => purchases ?? [])];
  const isPriced =
    added.every(({ purchases }) => purchases) && removed.every((purchase) => prices.hourly(purchase) !== undefined);
  const saving = isPriced && canCompare(prices, removed, bought) ? -bill.change(removed, bought) : undefined;
  const overlap = Math.max(...old.map(({ options }) => levels[options.consolidate].overlap)) * bill.change([], bought);
  const evictions = total(old, (each) => each.evictions.length);
  const lasting = Math.max(0, (saving ?? 0) - absorbed - total(old, ({ spare }) => spare));
  return { old, added, saving, lasting, evictions, charge: overlap + total(old, ({ charge }) => charge) };
}

/** What is left of the saving once its evictions and overlap are paid for. */
export const gainOf = ({ saving = 0, lasting, charge }: Pick<Appraisal, "saving" | "lasting" | "charge">): number =>
  saving + (lastingWeight - 1) * lasting - charge;

/** The hourly cost of the old nodes' pods, but for those that new nodes take. */
export function absorbedOf(catalogue: Catalogue, old: readonly OldNode[], onNewNodes: readonly Pod[]): number {
  const worth = (pods: readonly Pod[]): number => total(pods, ({ shape }) => catalogue.worth(shape.requests));
  return Math.max(0, total(old, ({ evictions }) => worth(evictions)) - worth(onNewNodes));
}

/** Pods of different shapes fill a node together for a little less than each is worth alone. */
const leastShareOfWorth = 0.97;

/** Roughly the most that a move could gain, given the pods that it must buy room for. */
export function prospectOf(catalogue: Catalogue, old: readonly OldNode[], stranded: readonly Pod[]): number {
  const { bill } = catalogue;
  // Commitments can make room cost nothing.
  const worth = bill.prices.hasCommitments ? 0 : total(stranded, ({ shape }) => catalogue.worth(shape.requests));
  const price = -bill.change(
    old.map(({ purchase }) => purchase),
    [],
  );
  const saving = price - leastShareOfWorth * worth;
  const lasting = Math.max(0, saving - absorbedOf(catalogue, old, stranded) - total(old, ({ spare }) => spare));
  return gainOf({ saving, lasting, charge: total(old, ({ charge }) => charge) });
}

/** As in `replacing it with 1 node of small saves $0.05 an hour`. */
export function describeSaving(prices: Prices, { old, added, saving = 0 }: Appraisal, named = false): string {
  const names = listInWords(old.map(({ node }) => node.name));
  const others = old.length > 1 ? `it and ${countOf(old.length - 1, "other node")}` : "it";
  const nodes = named ? `${old.length > 1 ? "nodes" : "node"} ${names}` : others;
  const action =
    added.length > 0 ? `replacing ${nodes} with ${describeNodes(countByGroup(added))}` : `removing ${nodes}`;
  return `${action} saves ${describeMoney(prices, saving)} an hour`;
}

/** A verdict on a move that would pay, were it not for the obstacle. */
export function inSpiteOf(prices: Prices, appraisal: Appraisal, { code, text }: Verdict): Verdict {
  const { saving, evictions } = appraisal;
  return { code, text: `${describeSaving(prices, appraisal)}, but ${text}`, saving, evictions };
}

export function noSaving(prices: Prices, old: readonly OldNode[]): Verdict {
  const hourly = total(old, ({ purchase }) => prices.hourly(purchase));
  const cost = `${old.length > 1 ? "with the other nodes of its move " : ""}it costs ${describeMoney(prices, hourly)} an hour`;
  const among = prices.isEstimate ? " of its family and market" : "";
  return { code: "NoSaving", text: `${cost}, and no other nodes${among} would hold its pods for a lower bill` };
}

/** Chasing the cheapest Spot pool ends in the one that is interrupted most. */
function onlyChangesSpotPool({ old, added }: Appraisal): boolean {
  const isSpot = added.some(({ purchases }) => purchases?.some(({ market }) => market === "spot"));
  if (!isSpot || added.length < old.length || !old.some(({ purchase }) => purchase.market === "spot")) return false;
  const ratio = (resource: string): number =>
    total(added, ({ capacity }) => capacity[resource]) / total(old, ({ node }) => node.capacity[resource]);
  // Types of one size differ by a few percent in the memory that they report.
  return Math.min(ratio("cpu"), ratio("memory")) > 0.9;
}

/** Why a move is not made for its saving. Undefined when it pays. */
export function tooLittle(prices: Prices, appraisal: Appraisal): Verdict | undefined {
  const { old, saving, evictions } = appraisal;
  if (saving === undefined) return { code: "PriceUnknown", text: "the prices cannot tell what its replacement saves" };
  if (saving <= priceTolerance) return noSaving(prices, old);
  if (onlyChangesSpotPool(appraisal)) {
    return inSpiteOf(prices, appraisal, { code: "NoSaving", text: "Spot replaces Spot only to shrink or to merge" });
  }
  if (gainOf(appraisal) > 0) return undefined;
  const text = `${describeSaving(prices, appraisal)}, too little for ${countOf(evictions, "eviction")}`;
  return { code: "SavingTooSmall", text, saving, evictions };
}
