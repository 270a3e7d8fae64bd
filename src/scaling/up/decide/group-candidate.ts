import { labelValue } from "../../../api/selector.ts";
import { type Misfit, type NodeInfo, type Pod, selects } from "../../fit/index.ts";
import { type NodeGroup, nodeNamed, type Prospect, type Template } from "../../groups/decide/group.ts";
import type { GroupCensus } from "../../launches/decide/readiness.ts";
import type { Backoff, Ban, Strike } from "../../launches/decide/record.ts";
import { isWorkload, workloadKey } from "../../launches/decide/workload-key.ts";
import { missingIn } from "../../traffic/decide/served-zones.ts";
import type { Supply } from "./available-nodes.ts";
import type { Situation } from "./input.ts";
import { type Basket, type Cart, surplusOf } from "./planned-capacity.ts";
import type { Demand } from "./pod-groups.ts";
import type { Detour, Refusal } from "./skip-reason.ts";
import { type Counts, type Quote, quoteBySize, quoteEvened, sum } from "./zones.ts";

/** One more node that a group can give. */
export interface Slot {
  readonly kind: "slot";
  readonly zone: string;
  readonly prospect: Prospect;
  /** The group's basket with this node in it. */
  readonly basket: Basket;
}

export interface ZoneAnswer {
  readonly zone: string;
  readonly answer: Slot | Refusal;
}

const withOneMore = (counts: Counts, zone: number): Counts => counts.map((count, at) => count + (at === zone ? 1 : 0));

/** What one group can sell, zone by zone. It needs an open fork. */
export class Offer {
  readonly group: NodeGroup;
  readonly templates: readonly Template[];
  readonly ban: Ban | undefined;
  /** `LaunchInstances` is expected to work. */
  readonly namesZones: boolean;
  /** Its failures within memory, over or not. */
  readonly backoffs: readonly Backoff[];
  /** Nodes by zone, those on their way included. */
  readonly counts: Counts;
  /** Whether each zone may be tried now. */
  readonly open: readonly boolean[];
  /** The desired capacity once unanswered requests have arrived. */
  readonly committed: number;
  readonly #situation: Situation;
  readonly #census: GroupCensus;
  readonly #strikes: readonly Strike[];
  readonly #idlePadding: number;
  readonly #probes = new Map<Prospect, NodeInfo>();
  readonly #empty: Basket;

  constructor(situation: Situation, census: GroupCensus, supply: Supply) {
    const { ledger, now } = situation;
    const { group, members, launches } = census;
    this.group = group;
    this.#situation = situation;
    this.#census = census;
    this.templates = group.zones.flatMap(
      (zone) => situation.templates.get(group.name)?.find((template) => template.zone === zone) ?? [],
    );
    this.ban = ledger.bans.find((ban) => ban.group === group.name);
    this.namesZones = group.cannotLaunchInZone === undefined && this.ban === undefined;
    this.backoffs = ledger.backoffs.filter((backoff) => backoff.group === group.name);
    this.#strikes = ledger.strikes.filter((strike) => strike.group === group.name && strike.until > now);
    this.counts = supply.zoneCounts.get(group.name) ?? [];
    this.open = group.zones.map((zone) => !this.#backoffIn(zone));
    this.committed = group.desired + sum(launches.map(({ stage, units }) => (stage === "unsent" ? units : 0)));
    this.#idlePadding = members.filter(
      ({ instance, launch }) =>
        launch?.zonal &&
        launch.method === "resize" &&
        supply.byInstance.get(instance.id)?.pods.some(isWorkload) === false,
    ).length;
    const none = group.zones.map(() => 0);
    this.#empty = { pinned: none, free: none, quote: { most: 0, least: 0 }, plain: true, gamble: false };
  }

  /** In nodes, with what the cart takes. */
  size(cart: Cart): number {
    return sum(this.counts) + this.#basketIn(cart).quote.most;
  }

  /** Why the group cannot grow at all just now. */
  obstacle(): Refusal | undefined {
    const { healthy, counts } = this.#census;
    const backoff = this.#backoffIn(undefined);
    if (this.group.cannotGrow !== undefined) return { kind: "unavailable", why: this.group.cannotGrow };
    if (backoff) return { kind: "backoff", backoff };
    if (!healthy) {
      return { kind: "unavailable", why: `${counts.unready + counts.longUnregistered} of its nodes are not working` };
    }
    return this.#census.launches.some(({ stage }) => stage === "unsent") ? { kind: "later" } : undefined;
  }

  /** Why the pod would not fit a new node of this kind. */
  misfit(pod: Pod, prospect: Prospect): Misfit | undefined {
    const { state } = this.#situation;
    const terms = [...pod.shape.affinity, ...pod.shape.antiAffinity];
    if (!terms.some(({ pods }) => prospect.daemons.some(({ shape }) => selects(pods.selector, shape.labels)))) {
      return state.misfit(pod, this.#probeOf(prospect));
    }
    // The node's own DaemonSet pods attract or repel, and they count only while it is in the cluster.
    state.fork();
    const misfit = state.misfit(pod, state.addNode(nodeNamed(prospect, "probe:"), prospect.daemons));
    state.revert();
    return misfit;
  }

  /** @param gambles settle for a node that the pod fits only if AWS picks the right instance type */
  answers(demand: Demand, cart: Cart, gambles: boolean): ZoneAnswer[] {
    const fits = this.templates.map((template) => this.#bestFit(demand.sample, template, gambles));
    const suitable = fits.map(({ template, misfit }) => !misfit && !missingIn(demand.served, template.zone));
    const hasUnserved = fits.some(({ misfit }, index) => !misfit && !suitable[index]);
    const zonal = suitable.includes(false) || demand.topologyKeys.some((key) => this.#variesByZone(key));
    const refusal = suitable.includes(true) ? (this.obstacle() ?? this.#strikeOn(demand.sample)) : undefined;
    const plain = !zonal || (!this.namesZones && this.#anyLandingSuits(suitable, cart));
    return fits.map(({ template, prospect, misfit }) => {
      const { zone } = template;
      if (misfit) return { zone, answer: { kind: "misfit", misfit } };
      const basket = this.#add(cart, zone, { pinned: zonal, plain, gamble: prospect !== template });
      // Nothing keeps the pod off a spare node, so those are no way to a served zone.
      const strays = !this.namesZones && surplusOf(basket) > this.surplus(cart) && hasUnserved;
      if (strays || missingIn(demand.served, zone)) return { zone, answer: { kind: "unserved" } };
      const answer = refusal ?? this.#zoneRefusal(zone, !plain) ?? this.#limit(basket, zone, template, cart);
      return { zone, answer: answer ?? { kind: "slot", zone, prospect, basket } };
    });
  }

  /** A node in the emptiest zone that will do. */
  slot(demand: Demand, cart: Cart, gambles: boolean): Slot | undefined {
    const counts = this.#countsWith(cart);
    const countIn = ({ zone }: Slot): number => counts[this.group.zones.indexOf(zone)] ?? 0;
    const slots = this.answers(demand, cart, gambles).flatMap(({ answer }) => (answer.kind === "slot" ? [answer] : []));
    return slots.sort((a, b) => countIn(a) - countIn(b))[0];
  }

  surplus(cart: Cart): number {
    return surplusOf(this.#basketIn(cart));
  }

  #bestFit(
    pod: Pod,
    template: Template,
    gambles: boolean,
  ): { template: Template; prospect: Prospect; misfit?: Misfit } {
    const misfit = this.misfit(pod, template);
    const variant = gambles && misfit ? template.variants.find((each) => !this.misfit(pod, each)) : undefined;
    return variant ? { template, prospect: variant } : { template, prospect: template, misfit };
  }

  /** A node outside the cluster can be judged all the same, and leaves no trace in the counts. */
  #probeOf(prospect: Prospect): NodeInfo {
    const known = this.#probes.get(prospect);
    if (known) return known;
    const { state } = this.#situation;
    const probe = state.addNode(nodeNamed(prospect, "probe:"), prospect.daemons);
    state.removeNode(probe);
    this.#probes.set(prospect, probe);
    return probe;
  }

  #basketIn(cart: Cart): Basket {
    return cart.baskets.get(this.group.name) ?? this.#empty;
  }

  #countsWith(cart: Cart): Counts {
    const { pinned, free } = this.#basketIn(cart);
    return this.counts.map((count, zone) => count + (pinned[zone] ?? 0) + (free[zone] ?? 0));
  }

  #variesByZone(key: string): boolean {
    return new Set(this.templates.map(({ node }) => labelValue(node.labels, key))).size > 1;
  }

  /** A plain increase lands in one of the emptiest zones. */
  #anyLandingSuits(suitable: readonly boolean[], cart: Cart): boolean {
    const counts = this.#countsWith(cart);
    const least = Math.min(...counts);
    return counts.every((count, zone) => count > least || (suitable[zone] && this.open[zone]));
  }

  #add(cart: Cart, zone: string, node: { pinned: boolean; plain: boolean; gamble: boolean }): Basket {
    const before = this.#basketIn(cart);
    const index = this.group.zones.indexOf(zone);
    const pinned = node.pinned ? withOneMore(before.pinned, index) : before.pinned;
    const free = node.pinned ? before.free : withOneMore(before.free, index);
    const plain = before.plain && node.plain;
    const nodes = sum(pinned) + sum(free);
    const quote = plain ? { most: nodes, least: nodes } : this.#quote(pinned, sum(free));
    return { pinned, free, quote, plain, gamble: before.gamble || node.gamble };
  }

  #quote(pinned: Counts, free: number): Quote {
    if (!this.namesZones) return quoteBySize(this.counts, pinned, free);
    const { rebalances, rolling } = this.group;
    return quoteEvened(this.counts, pinned, free, rebalances && !rolling ? this.open : []);
  }

  #backoffIn(zone: string | undefined): Backoff | undefined {
    return this.backoffs.find((backoff) => backoff.zone === zone && backoff.until > this.#situation.now);
  }

  #strikeOn(pod: Pod): Refusal | undefined {
    const strike = this.#strikes.find(
      ({ demand, aimless }) => demand === workloadKey(pod) && !(aimless && this.namesZones),
    );
    return strike && { kind: "fruitless", strike };
  }

  #zoneRefusal(zone: string, pinned: boolean): Refusal | undefined {
    const backoff = this.#backoffIn(zone);
    if (backoff) return { kind: "backoff", backoff };
    if (pinned && this.namesZones) return undefined;
    const { stuck, unfilled } = this.#census;
    if (stuck !== undefined) return { kind: "unavailable", why: stuck };
    // The count of launches that reach a zone is unknown until those before them have landed.
    return pinned && unfilled > 0 ? { kind: "later" } : undefined;
  }

  #limit(basket: Basket, zone: string, template: Template, cart: Cart): Refusal | undefined {
    const { group } = this;
    const surplus = surplusOf(basket);
    const detour: Detour = this.namesZones ? "rebalancing" : "unnamed";
    const needed = this.committed + basket.quote.most * group.unitsPerNode;
    if (needed > group.maxSize) {
      return { kind: "maximum", needed, launches: basket.quote.most, detour: surplus > 0 ? detour : undefined };
    }
    if (surplus > 0 && group.rolling !== undefined) return { kind: "rolling" };
    const isAimless = sum(basket.pinned) > 0 && !this.namesZones;
    const spare = surplus + (surplus > 0 || isAimless ? this.#idlePadding : 0);
    const { maxSurplus } = this.#situation.policy;
    const backoff = isAimless ? this.backoffs.find((each) => each.zone === zone && each.padded) : undefined;
    // Where AWS has diverted a launch before, every node may turn out spare.
    if (backoff && (surplus > 0 || spare + basket.quote.most > maxSurplus)) return { kind: "paddedBefore", backoff };
    if (spare > maxSurplus) return { kind: "surplus", surplus: spare, detour };
    return cart.refusal(template.capacity, basket.quote.most - this.#basketIn(cart).quote.most);
  }
}
