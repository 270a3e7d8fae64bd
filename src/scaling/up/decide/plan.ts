import type { Problem } from "../../../changes/problem.ts";
import type { Sliced } from "../../../common/slices.ts";
import type { Pod } from "../../fit/index.ts";
import { judgeLaunches } from "../../launches/decide/evaluate.ts";
import type { Setback } from "../../launches/decide/input.ts";
import { type Census, takeCensus } from "../../launches/decide/readiness.ts";
import { trackLaunches } from "../../launches/decide/track.ts";
import { findStrays, type Stray } from "../../launches/decide/unregistered.ts";
import { workloadKey } from "../../launches/decide/workload-key.ts";
import { zoneProblem } from "../../traffic/decide/served-zones.ts";
import { imagineSupply, type Supply } from "./available-nodes.ts";
import { displace } from "./displaced.ts";
import { earmarksOf } from "./earmarks.ts";
import { Offer } from "./group-candidate.ts";
import type { Situation } from "./input.ts";
import { type Explanation, explain } from "./no-scale-up.ts";
import type { Totals } from "./options.ts";
import { Cart } from "./planned-capacity.ts";
import { type Demand, gatherDemand, type Pending } from "./pod-groups.ts";
import { type Order, ordersForGroups, ordersForPods } from "./requests.ts";
import { Shopper } from "./simulator.ts";

/** What is to become of a pending pod. */
export type Outlook =
  | { readonly kind: "fits"; readonly node: string }
  | { readonly kind: "awaits"; readonly group: string }
  | { readonly kind: "buys"; readonly group: string; readonly zone: string }
  /** The next plan will know more. */
  | { readonly kind: "deferred" }
  | { readonly kind: "refused"; readonly explanation: Explanation };

export interface Plan extends Omit<Pending, "demands"> {
  readonly census: Census;
  readonly orders: readonly Order[];
  readonly outlooks: ReadonlyMap<Pod, Outlook>;
  readonly strays: readonly Stray[];
  readonly setbacks: readonly Setback[];
  /** The nodes that scale-down must leave alone, each with a clause. */
  readonly reserved: ReadonlyMap<string, string>;
  /** The interrupted nodes whose pods all fit on nodes that are Ready. */
  readonly rehoused: ReadonlySet<string>;
  /** For the pods whose new nodes their load balancers will not reach. */
  readonly unserved: readonly Problem[];
  /** With the nodes that are on their way. */
  readonly totals: Totals;
  /** By group bought from: the groups that balancing left out, and how each differs. */
  readonly unlike: ReadonlyMap<string, ReadonlyMap<string, string>>;
}

/** Decides what to buy, across all groups and zones. It needs an open fork, and leaves what it imagined there. */
export function* planScaleUp(situation: Situation): Sliced<Plan> {
  const isBlind = situation.stale !== undefined;
  const setbacks = isBlind ? [] : trackLaunches(situation);
  const census = takeCensus(situation);
  yield;
  const displaced = displace(situation, census);
  const { demands, ...pending } = yield* gatherDemand(situation, [...displaced.values()].flat());
  const supply = yield* imagineSupply(situation, census, demands);
  const shopper = new Shopper(situation, demands, supply.nodes);
  yield* shopper.claim(earmarksOf(situation, census, supply));
  yield* shopper.settle();
  if (!isBlind) yield* judge(situation, census, supply, demands);

  const offers = census.groups.map((group) => new Offer(situation, group, supply));
  const cart = new Cart(supply.totals, situation.policy);
  const halt = situation.stale ?? census.halt;
  const orders: Order[] = [];
  if (halt === undefined) {
    yield* shopper.buy(offers, cart);
    orders.push(...(yield* ordersForPods(offers, cart, shopper)), ...ordersForGroups(situation, offers, cart));
  }
  const outlooks = outlooksOfPlaced(shopper, supply);
  for (const demand of shopper.unplaced) {
    const outlook = halt ? halted(halt) : refused(explain(situation, offers, demand, cart));
    for (const pod of demand.pods) outlooks.set(pod, outlook);
    yield;
  }
  const strays = halt === undefined ? census.groups.flatMap((group) => findStrays(situation, group, supply)) : [];
  const reserved = yield* reserve(situation, census, outlooks);
  const rehoused = settleDisplaced(displaced, outlooks);
  situation.since.sweep();
  situation.bindings.prune(situation.ledger, (name) => situation.state.realNodes.has(name));
  return {
    ...pending,
    census,
    orders,
    outlooks,
    strays,
    setbacks,
    reserved,
    rehoused,
    unserved: unservedOf(situation, shopper, outlooks),
    totals: supply.totals,
    unlike: shopper.unlike,
  };
}

function* judge(situation: Situation, census: Census, supply: Supply, all: readonly Demand[]): Sliced<void> {
  const watched = census.groups.filter(({ launches }) => launches.length > 0);
  const demands = new Map<string, Demand>();
  for (const demand of watched.length > 0 ? all : []) {
    const key = workloadKey(demand.sample);
    if (demand.pods.length > 0 || !demands.has(key)) demands.set(key, demand);
    yield;
  }
  for (const group of watched) {
    const offer = new Offer(situation, group, supply);
    const suits = (pod: Pod, zone: string): boolean =>
      offer.templates
        .filter((template) => template.zone === zone)
        .some((template) => [template, ...template.variants].some((prospect) => !offer.misfit(pod, prospect)));
    yield* judgeLaunches({ situation, supply, demands, suits }, group);
  }
}

function outlooksOfPlaced({ homes, bought }: Shopper, { upcoming }: Supply): Map<Pod, Outlook> {
  const byNode = new Map(
    bought.map(({ info, group, zone }): [typeof info, Outlook] => [info, { kind: "buys", group, zone }]),
  );
  for (const [info, group] of upcoming) byNode.set(info, { kind: "awaits", group });
  return new Map([...homes].map(([pod, info]) => [pod, byNode.get(info) ?? { kind: "fits", node: info.name }]));
}

/** A pod that still runs, and has a place to go to, is not waiting for anything. */
function settleDisplaced(displaced: ReadonlyMap<string, readonly Pod[]>, outlooks: Map<Pod, Outlook>): Set<string> {
  const rehoused = new Set<string>();
  for (const [name, pods] of displaced) {
    for (const pod of pods) if (outlooks.get(pod)?.kind === "fits") outlooks.delete(pod);
    if (!pods.some((pod) => outlooks.has(pod))) rehoused.add(name);
  }
  return rehoused;
}

function unservedOf({ servedZones }: Situation, { homes }: Shopper, outlooks: ReadonlyMap<Pod, Outlook>): Problem[] {
  return [...homes].flatMap(([pod, info]) => {
    const kind = outlooks.get(pod)?.kind;
    return kind === "buys" || kind === "awaits" ? (zoneProblem(pod, info, servedZones(pod)) ?? []) : [];
  });
}

function refused(explanation: Explanation): Outlook {
  const isDeferred = explanation.reasons.some(({ refusal }) => refusal.kind === "later");
  return isDeferred ? { kind: "deferred" } : { kind: "refused", explanation };
}

function halted(why: string): Outlook {
  const explanation = {
    evidence: `Scaling is halted: ${why}.`,
    remedy: "It resumes once that is mended.",
    reasons: [],
  };
  return { kind: "refused", explanation };
}

/** Removing a node that landed in the wrong zone would make that zone the emptiest again, and start the loop. */
function* reserve(
  situation: Situation,
  census: Census,
  outlooks: ReadonlyMap<Pod, Outlook>,
): Sliced<Map<string, string>> {
  const waiting = new Set<string>();
  for (const [pod, { kind }] of situation.ledger.launches.length > 0 ? outlooks : []) {
    if (kind !== "refused") waiting.add(workloadKey(pod));
    yield;
  }
  const reserved = new Map<string, string>();
  for (const { node, namesake, standing, launch } of census.groups.flatMap(({ members }) => members)) {
    if (node === undefined) continue;
    if (namesake) reserved.set(node.name, `node ${namesake} has the same instance, and one of the two must be deleted`);
    else if (standing === "notStarted") reserved.set(node.name, `it is still starting: ${situation.awaited(node)}`);
    else if (launch?.demands.some((key) => waiting.has(key) && (launch.zonal || !launch.served.includes(key)))) {
      reserved.set(node.name, "it was launched for pods that are still pending");
    }
  }
  return reserved;
}
