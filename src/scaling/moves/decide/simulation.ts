import { keyOf } from "../../../api/ref.ts";
import { Counter } from "../../../common/counter.ts";
import type { Sliced } from "../../../common/slices.ts";
import type { ShrinkableGroup } from "../../down/decide/input.ts";
import { type GroupScaleDownOptions, optionsOfGroup } from "../../down/decide/options.ts";
import { type GroupNode, groupNodesOf, Sizes } from "../../down/decide/sizes.ts";
import { destinationsAmong, isLeaving, placePendingPods, screen } from "../../down/decide/unneeded-nodes.ts";
import { loneReplicaOf } from "../../drain/decide/surge.ts";
import { KeptRoom } from "../../fit/imaginary.ts";
import { FirstFit, type NodeInfo, type Pod, type Resources } from "../../fit/index.ts";
import { Destinations } from "../../fit/scoring.ts";
import { runsToCompletion } from "../../fit/simulate-drain.ts";
import { isWorkload, workloadKey } from "../../launches/decide/workload-key.ts";
import type { Purchase } from "../../prices/decide/prices.ts";
import { purchaseOf } from "../../prices/decide/purchases.ts";
import { addUpcomingNodes } from "../../up/decide/available-nodes.ts";
import { WholeBill } from "../../up/decide/whole-bill.ts";
import { type Addition, Catalogue, type PlannedLaunch } from "./catalogue.ts";
import { costOfEviction, levels } from "./levels.ts";
import type { MoveContext, MoveReason, Replacement, Verdict } from "./move.ts";
import type { OldNode } from "./old-node.ts";
import { keepsOnDemandMix } from "./on-demand-mix.ts";

/** An eviction is little more of a nuisance for a pod that is larger than this, or has GPUs. */
const mostCpus = 4;

/** The mean hourly cost of the pods that have one. */
function* typicalWorth(nodes: Iterable<NodeInfo>, catalogue: Catalogue): Sliced<number> {
  const counts = new Counter<Resources>();
  for (const { pods } of nodes) {
    for (const pod of pods) if (isWorkload(pod)) counts.add(pod.shape.requests);
    yield;
  }
  const most = mostCpus * catalogue.worth({ cpu: 1000 }) || Number.POSITIVE_INFINITY;
  let [sum, pods] = [0, 0];
  for (const [requests, count] of counts) {
    const worth = Math.min(most, catalogue.worth(requests));
    if (worth > 0) [sum, pods] = [sum + count * worth, pods + count];
    yield;
  }
  return pods > 0 ? sum / pods : 0;
}

/** By UID, the pods that the open fork has put on these nodes from others. */
function* relocatedTo(nodes: readonly NodeInfo[]): Sliced<Map<string, NodeInfo>> {
  const relocated = new Map<string, NodeInfo>();
  for (const info of nodes) {
    for (const { uid, nodeName = info.name } of info.pods) if (nodeName !== info.name) relocated.set(uid, info);
    yield;
  }
  return relocated;
}

export const takesPods: Verdict = { code: "Reserved", text: "it has room for pods that are pending or being moved" };

interface Parts {
  readonly context: MoveContext;
  readonly groupNodes: ReadonlyMap<string, GroupNode>;
  readonly purchases: ReadonlyMap<string, Purchase>;
  readonly catalogue: Catalogue;
  readonly leaving: GroupNode[];
  readonly staying: readonly NodeInfo[];
  readonly relocated: Map<string, NodeInfo>;
  readonly room: KeptRoom | undefined;
  readonly typical: number;
}

/** The cluster in the open fork, once pending pods and those of the nodes that are leaving have their room. */
export class MoveSimulation {
  readonly context: MoveContext;
  readonly catalogue: Catalogue;
  /** What imaginary pods have. */
  readonly room: KeptRoom | undefined;
  /** By pod UID, where the pods of the nodes that are leaving have gone. */
  readonly relocated: ReadonlyMap<string, NodeInfo>;
  destinations: Destinations;
  readonly #parts: Parts;
  readonly #options = new Map<ShrinkableGroup, GroupScaleDownOptions>();

  private constructor(parts: Parts) {
    this.#parts = parts;
    this.context = parts.context;
    this.catalogue = parts.catalogue;
    this.room = parts.room;
    this.relocated = parts.relocated;
    this.destinations = new Destinations(parts.context.up.state, parts.staying);
  }

  /** @param own the move that is about to be judged, whose nodes other pods take last */
  static *open(context: MoveContext, own?: Replacement): Sliced<MoveSimulation> {
    const { up, down, tracked, underWay } = context;
    const { state, prices } = up;
    const groupNodes = groupNodesOf(down.managed, state.realNodes);
    const purchases = new Map<string, Purchase>();
    for (const { group, members } of tracked.readiness.groups) {
      for (const { node, instance } of members) {
        if (node) purchases.set(node.name, purchaseOf(prices, group, instance, node.labels));
      }
    }
    yield;
    const moving = new Set(underWay.flatMap(({ nodes }) => nodes));
    const isGoing = ({ name }: NodeInfo): boolean =>
      !own?.nodes.includes(name) && (moving.has(name) || isLeaving(name, groupNodes.get(name), down));
    const going = [...state.nodes.values()].filter(isGoing);
    const available = yield* addUpcomingNodes(up, tracked.readiness, []);
    const staying = destinationsAmong(groupNodes, [], down).nodes.filter(
      (info) => !moving.has(info.name) && !own?.nodes.includes(info.name) && !available.upcoming.has(info),
    );
    // Pods take the nodes that were launched for them first, and empty ones last.
    const rank = ({ name, pods }: NodeInfo): number =>
      own?.launched?.includes(name) ? 3 : down.managed.reserved.has(name) ? 0 : pods.some(isWorkload) ? 1 : 2;
    const inOrder = [...available.upcoming.keys(), ...staying.toSorted((a, b) => rank(a) - rank(b))];
    yield* placePendingPods(going, new FirstFit(state, inOrder), down);
    const relocated = yield* relocatedTo(going.length > 0 ? inOrder : []);
    const room = yield* KeptRoom.measure(state, down.managed.imaginary, staying);
    const gone = going.flatMap(({ name }) => purchases.get(name) ?? []);
    const catalogue = new Catalogue(
      context,
      available,
      WholeBill.of(prices, up.groups, state.realNodes.values()).after(gone, []),
    );
    const typical = yield* typicalWorth(state.nodes.values(), catalogue);
    const leaving = going.flatMap(({ name }) => groupNodes.get(name) ?? []);
    return new MoveSimulation({
      context,
      groupNodes,
      purchases,
      catalogue,
      leaving,
      staying,
      relocated,
      room,
      typical,
    });
  }

  /** A real node, as something that was bought. */
  additionOf(name: string): Addition | undefined {
    const [groupNode, purchase] = [this.#parts.groupNodes.get(name), this.#parts.purchases.get(name)];
    if (groupNode === undefined || purchase === undefined) return undefined;
    const { group, member, node } = groupNode;
    const isPriced = this.context.up.prices.hourly(purchase) !== undefined;
    return {
      group: group.name,
      zone: member.zone,
      capacity: node.capacity,
      purchases: isPriced ? [purchase] : undefined,
    };
  }

  /** Evaluates a node on its own, by scale-down's rules and those of moves. */
  screen(name: string, reason: MoveReason): OldNode | Verdict {
    const { up, down, history } = this.context;
    const [groupNode, purchase, info] = [
      this.#parts.groupNodes.get(name),
      this.#parts.purchases.get(name),
      up.state.nodes.get(name),
    ];
    if (!groupNode || !purchase || !info) return { code: "NotJudged", text: "it has left its group" };
    if (info.pods.some((pod) => isWorkload(pod) && (pod.nodeName ?? pod.nominatedNode) !== name)) return takesPods;
    const options = this.#optionsOf(groupNode.group);
    const candidate = screen(groupNode, info, options, down, reason);
    if ("code" in candidate) return candidate;
    const evictions = candidate.evictable.filter(({ deletedAt }) => deletedAt === undefined);
    for (const pod of evictions) {
      if (runsToCompletion(pod)) return { code: "WaitingForPod", text: `pod ${keyOf(pod)} is to run to completion` };
      const backoff = history.backedOff.get(workloadKey(pod));
      if (backoff !== undefined) return { code: "RecentlyUnremovable", text: backoff };
    }
    const hourly = up.prices.hourly(purchase);
    if (hourly === undefined && reason === "cheaper") {
      return {
        code: "PriceUnknown",
        text: `the price of ${purchase.type.name} is unknown, so no saving can be judged`,
      };
    }
    const surging = evictions.filter((pod) => loneReplicaOf(pod, down.workloads, options.surges)?.surges);
    let cost = 0;
    for (const pod of evictions) {
      const worth = this.catalogue.worth(pod.shape.requests);
      const movedAt = history.movedAt.get(workloadKey(pod));
      cost += costOfEviction(pod, { now: up.now, typical: this.#parts.typical, worth, movedAt });
    }
    const charge = cost * levels[options.consolidate].eviction;
    return {
      ...candidate,
      info,
      purchase,
      evictions,
      charge,
      spare: (hourly ?? 0) * (1 - candidate.share),
      surging: new Set(surging.map(({ uid }) => uid)),
    };
  }

  /** What a minimum size or AZRebalance has against the removals, once the new nodes have joined. */
  sizeObjection(old: readonly OldNode[], added: readonly Addition[]): Verdict | undefined {
    const { managed, state } = this.context.down;
    const grown = new Map(managed.groups.map((group) => [group, withAdded(group, added, old)]));
    const sum = (resource: string): number => added.reduce((all, { capacity }) => all + (capacity[resource] ?? 0), 0);
    const { cores, memoryBytes } = managed.minimums;
    const minimums = { cores: cores - sum("cpu") / 1000, memoryBytes: memoryBytes - sum("memory") };
    const sizes = new Sizes({ ...managed, groups: [...grown.values()], minimums }, state.realNodes, "in turn");
    const inGrown = (each: GroupNode): GroupNode => ({ ...each, group: grown.get(each.group) ?? each.group });
    for (const groupNode of this.#parts.leaving) sizes.take(inGrown(groupNode));
    for (const groupNode of old.map(inGrown)) {
      const objection = sizes.objection(groupNode);
      if (objection) return objection;
      sizes.take(groupNode);
    }
    return undefined;
  }

  /** A blended group's next node may be Spot, which makes the On-Demand ones that its user asked for look dear. */
  mixObjection(old: readonly OldNode[], added: readonly Addition[]): Verdict | undefined {
    const { up, tracked } = this.context;
    for (const readiness of tracked.readiness.groups) {
      const { name, market } = readiness.group;
      if (market !== "mixed") continue;
      if (!old.some(({ group, purchase }) => group.name === name && purchase.market !== "spot")) continue;
      const gone = new Set([...this.#parts.leaving, ...old].map(({ node }) => node.name));
      if (keepsOnDemandMix(up.prices, readiness, gone, added.filter(({ group }) => group === name).length)) continue;
      const text = `group ${name} would have less On-Demand capacity than its instances distribution asks for`;
      return { code: "NoReplacement", text };
    }
    return undefined;
  }

  /** Takes a move that has been left in the fork into account. Later ones do not count on its new nodes. */
  take(old: readonly OldNode[], launch: PlannedLaunch | undefined, placements: ReadonlyMap<Pod, NodeInfo>): void {
    const { state } = this.context.up;
    this.#parts.leaving.push(...old);
    for (const [{ uid }, info] of placements) this.#parts.relocated.set(uid, info);
    this.catalogue.take(old, launch);
    this.destinations = new Destinations(
      state,
      this.destinations.nodes.filter(({ name }) => state.nodes.has(name)),
    );
  }

  #optionsOf(group: ShrinkableGroup): GroupScaleDownOptions {
    const options = this.#options.get(group) ?? optionsOfGroup(group, this.context.down.policy.groupDefaults);
    this.#options.set(group, options);
    return options;
  }
}

/** AWS launches into the emptiest zone. Of several, it is taken to pick the one that helps the removals least. */
function withAdded(group: ShrinkableGroup, added: readonly Addition[], old: readonly OldNode[]): ShrinkableGroup {
  const own = added.filter((each) => each.group === group.name);
  if (own.length === 0) return group;
  const counts = new Counter<string>();
  for (const { zone, active } of group.members) if (active) counts.add(zone);
  const isOld = (zone: string): boolean => old.some((each) => each.group === group && each.member.zone === zone);
  const members = own.map((addition) => {
    const tied = [...counts.keys()].find((zone) => !isOld(zone) && counts.get(zone) <= counts.get(addition.zone));
    const zone = isOld(addition.zone) ? (tied ?? addition.zone) : addition.zone;
    counts.add(zone);
    return { instanceId: "", nodeName: undefined, zone, weight: 1, active: true };
  });
  return { ...group, desired: group.desired + members.length, members: [...group.members, ...members] };
}
