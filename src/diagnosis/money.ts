// What `plan` and `explain` say in money: the price of each launch, each move, and the verdict on each node that stays.
import { countOf } from "../common/text.ts";
import type { UnremovableReason } from "../scaling/down/decide/unremovable-reason.ts";
import { isUnderWay } from "../scaling/moves/decide/record.ts";
import type { ScalingPlan } from "../scaling/plan.ts";
import { describeMoney } from "../scaling/prices/decide/money.ts";
import { purchaseOf } from "../scaling/prices/decide/purchases.ts";
import { launchPriceOf } from "../scaling/up/decide/offers.ts";
import { countByGroup, describeChoice, describeNodes, type PricedSet } from "../scaling/up/decide/price-choice.ts";
import { WholeBill } from "../scaling/up/decide/whole-bill.ts";

/** Sums are for an hour, and absent where a price is unknown. */
interface Figure {
  readonly currency: string;
  /** The sums only rank sizes, and are not money. */
  readonly isEstimate: boolean;
  /** Sentences. */
  readonly text: string;
}

interface LaunchFigure extends Figure, PricedSet {
  readonly kind: "launch";
  readonly runnerUp?: PricedSet | undefined;
}

interface MoveFigure extends Figure {
  readonly kind: "move";
  readonly stage: "proposed" | "launching" | "draining";
  readonly reason: string;
  readonly removes: readonly { readonly node: string; readonly group: string }[];
  readonly adds: PricedSet["nodes"];
  readonly saving: number | undefined;
  readonly evictions: number;
}

interface NodeFigure extends Figure {
  readonly kind: "node";
  readonly node: string;
  readonly hourly: number | undefined;
  readonly code: UnremovableReason["code"];
  /** Of the best move that was found for it. */
  readonly saving: number | undefined;
  readonly evictions: number | undefined;
}

export type MoneyFigure = LaunchFigure | MoveFigure | NodeFigure;

const unitOf = ({ input: { prices } }: ScalingPlan): Omit<Figure, "text"> => ({
  currency: prices.currency,
  isEstimate: prices.isEstimate,
});

/** For the pending pods. Only the price expander has a runner-up. */
export function launchFigures(scalingPlan: ScalingPlan, groupName: string): LaunchFigure[] {
  const { plan, input, isPriced } = scalingPlan;
  const chosen = plan.priced.filter(({ nodes }) => nodes.some(({ group }) => group === groupName));
  if (chosen.length > 0) return chosen.map((choice) => ({ kind: "launch", ...choice, text: describeChoice(choice) }));
  const group = input.groups.find(({ name }) => name === groupName);
  const count = plan.requests.reduce((sum, request) => sum + (request.group === groupName ? request.nodes : 0), 0);
  const launch = group && isPriced && count > 0 ? launchPriceOf(input.prices, group, count) : undefined;
  if (launch === undefined) return [];
  const bought = launch.purchases.map((each) => ({ ...each, count: (each.count ?? 1) * count }));
  const hourly = WholeBill.of(input.prices, input.groups, input.state.realNodes.values()).change([], bought);
  const nodes = [{ group: groupName, count }];
  const text = `Adding ${describeNodes(nodes)} costs ${describeMoney(input.prices, hourly)} an hour.`;
  return [{ kind: "launch", nodes, hourly, ...unitOf(scalingPlan), text }];
}

/** Those under way, and those that would begin now. */
export function moveFigures(scalingPlan: ScalingPlan): MoveFigure[] {
  const { moves, input } = scalingPlan;
  const begun = new Set(moves.events.flatMap(({ move, result }) => (result === "started" ? move.id : [])));
  return moves.record.moves.filter(isUnderWay).map(({ id, reason, cause, saving, evictions, ...move }) => {
    const stage = begun.has(id) ? "proposed" : move.stage === "draining" ? "draining" : "launching";
    const adds = countByGroup(
      move.launches.flatMap(({ group, nodes }) => Array.from({ length: nodes }, () => ({ group }))),
    );
    const lead = stage === "proposed" ? "A move would begin" : `A move is ${stage}`;
    const change = saving && reason !== "cheaper" ? describeMoney(input.prices, Math.abs(saving)) : undefined;
    const effect = change ? `, and ${(saving ?? 0) > 0 ? "saves" : "costs"} ${change} an hour` : "";
    const text = `${lead}, because ${cause}. It takes ${countOf(evictions, "eviction")}${effect}.`;
    const removes = move.nodes.map(({ name, group }) => ({ node: name, group }));
    return { kind: "move", stage, reason, removes, adds, saving, evictions, ...unitOf(scalingPlan), text };
  });
}

/** By node name, for the groups' nodes that have a price. */
export function nodePrices({ plan, input, isPriced }: ScalingPlan): Map<string, number> {
  const prices = new Map<string, number>();
  for (const { group, members } of isPriced ? plan.readiness.groups : []) {
    for (const { node, instance } of members) {
      const hourly = node && input.prices.hourly(purchaseOf(input.prices, group, instance, node.labels));
      if (node && hourly !== undefined) prices.set(node.name, hourly);
    }
  }
  return prices;
}

/** The nodes of a group that consolidation has judged, and that stay. Those whose move would save most come first. */
export function nodeFigures(scalingPlan: ScalingPlan, groupName: string): NodeFigure[] {
  const { scaleDown, moves, input } = scalingPlan;
  const prices = nodePrices(scalingPlan);
  const figures = scaleDown.kept.flatMap(({ node: { name }, group }): NodeFigure[] => {
    const verdict = group.name === groupName ? moves.verdicts.get(name) : undefined;
    if (verdict === undefined) return [];
    const { code, saving, evictions } = verdict;
    const hourly = prices.get(name);
    // That verdict gives the price itself.
    const cost =
      hourly === undefined || code === "NoSaving" ? "" : `, at ${describeMoney(input.prices, hourly)} an hour`;
    const text = `Node ${name} stays${cost}: ${verdict.text}.`;
    return [{ kind: "node", node: name, hourly, code, saving, evictions, ...unitOf(scalingPlan), text }];
  });
  return figures.sort((a, b) => (b.saving ?? 0) - (a.saving ?? 0));
}
