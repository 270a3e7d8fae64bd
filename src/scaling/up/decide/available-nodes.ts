import { filterRecord } from "../../../common/collections.ts";
import type { Sliced } from "../../../common/slices.ts";
import {
  type ClusterState,
  checkNodeRules,
  type Node,
  type NodeInfo,
  type Pod,
  type Resources,
} from "../../fit/index.ts";
import { deletionTaint, hasTaint } from "../../fit/taints.ts";
import { countsOf, nodeNamed, type Prospect, type Template } from "../../groups/decide/group.ts";
import type { Census, GroupCensus, Member } from "../../launches/decide/readiness.ts";
import type { Launch } from "../../launches/decide/record.ts";
import { workloadKey } from "../../launches/decide/workload-key.ts";
import type { Situation } from "./input.ts";
import type { Totals } from "./options.ts";
import type { Demand } from "./pod-groups.ts";
import { emptiest } from "./zones.ts";

/** The nodes that pods can have without another purchase. */
export interface Supply {
  /** Ready nodes first, then those on their way. */
  readonly nodes: readonly NodeInfo[];
  /** The group of each node that is still on its way. */
  readonly upcoming: ReadonlyMap<NodeInfo, string>;
  /** The real or imagined node of each instance that has or will have a usable one. */
  readonly byInstance: ReadonlyMap<string, NodeInfo>;
  /** By group, with the nodes that have no instance yet in the zones expected for them. */
  readonly zoneCounts: ReadonlyMap<string, readonly number[]>;
  readonly totals: Totals;
}

export function plus(totals: Totals, capacity: Resources, nodes = 1): Totals {
  return {
    nodes: totals.nodes + nodes,
    millicores: totals.millicores + nodes * (capacity.cpu ?? 0),
    memoryBytes: totals.memoryBytes + nodes * (capacity.memory ?? 0),
  };
}

export const noTotals: Totals = { nodes: 0, millicores: 0, memoryBytes: 0 };

/** The first of them whose labels and taints suit the most pods. */
function bestFor(pods: readonly Pod[], prospects: readonly Prospect[]): Prospect | undefined {
  const suited = prospects.map(({ node }) => pods.filter(({ shape }) => !checkNodeRules(shape.nodeRules, node)).length);
  return prospects[suited.indexOf(Math.max(...suited))];
}

/**
 * A gamble is taken to have won until its node says otherwise, or its pods would buy again meanwhile.
 * @param pods one of each kind that a gamble was made for. Undefined where none was.
 */
function hopedFor(template: Template, pods: readonly Pod[] | undefined): Prospect {
  if (!pods) return template;
  const best = bestFor(pods, [template, ...template.variants]) ?? template;
  const allocatable = new Map<string, number>();
  for (const { node } of template.variants) {
    for (const [name, amount] of Object.entries(node.allocatable)) {
      allocatable.set(name, Math.max(amount, allocatable.get(name) ?? 0));
    }
  }
  return { ...best, node: { ...best.node, allocatable: Object.fromEntries(allocatable) } };
}

/** Makes a starting node what it will be. What it already says of itself outranks its template. */
function complete(state: ClusterState, info: NodeInfo, node: Node, promise: Prospect): void {
  state.alterNode(info, {
    ...nodeNamed(promise, node.name),
    // The cordon of a removal before its stay in a warm pool is about to be lifted.
    unschedulable: node.unschedulable && !hasTaint(node, deletionTaint),
    labels: { ...nodeNamed(promise, node.name).labels, ...node.labels },
    allocatable: { ...promise.node.allocatable, ...filterRecord(node.allocatable, (_, amount) => amount > 0) },
  });
  const present = new Set(info.pods.map(({ owner }) => owner?.uid));
  for (const daemon of promise.daemons) if (!present.has(daemon.owner?.uid)) state.place(daemon, info);
}

/** The zones that open launches are after and have not reached. */
function zonesOwed({ launches, members }: GroupCensus, method: Launch["method"]): string[] {
  return launches
    .filter((launch) => launch.method === method && launch.stage !== "filled")
    .flatMap((launch) => {
      const owed = [...launch.zones];
      for (const { instance } of members.filter((member) => member.launch === launch)) {
        if (owed.includes(instance.zone)) owed.splice(owed.indexOf(instance.zone), 1);
      }
      return owed;
    });
}

class Stock implements Supply {
  readonly nodes: NodeInfo[] = [];
  readonly upcoming = new Map<NodeInfo, string>();
  readonly byInstance = new Map<string, NodeInfo>();
  readonly zoneCounts = new Map<string, number[]>();
  totals = noTotals;
  readonly #situation: Situation;

  readonly #demands: readonly Demand[];

  constructor(situation: Situation, demands: readonly Demand[]) {
    this.#situation = situation;
    this.#demands = demands;
  }

  addMember(group: string, { instance, node, standing, launch }: Member): void {
    const { state } = this.#situation;
    const real = node && state.nodes.get(node.name);
    if (real && standing === "ready") this.byInstance.set(instance.id, real);
    if (standing !== "notStarted" && standing !== "unregistered") return;
    const template = this.#template(group, instance.zone);
    if (template === undefined) return;
    const pods = this.#gambledFor(launch ? [launch] : []);
    const ofType = [template, ...template.variants].filter(({ instanceType }) => instanceType === instance.type);
    const isSized = template.instanceType === undefined && instance.type !== undefined;
    const promise = (isSized ? bestFor(pods ?? [], ofType) : undefined) ?? hopedFor(template, pods);
    if (node && real) complete(state, real, node, promise);
    const info = real ?? this.#imagine(promise);
    this.upcoming.set(info, group);
    this.byInstance.set(instance.id, info);
  }

  *addUnfilled(census: GroupCensus): Sliced<void> {
    const { name, zones } = census.group;
    const counts = countsOf(census.group);
    const launching = zonesOwed(census, "launch");
    const aims = [...launching, ...zonesOwed(census, "resize")];
    const pods = this.#gambledFor(census.launches.filter(({ stage }) => stage !== "filled"));
    for (let index = 0; index < launching.length + census.unfilled; index += 1) {
      const zone = aims[index] ?? zones[emptiest(counts)] ?? "";
      const template = this.#template(name, zone);
      if (template === undefined) continue;
      counts[zones.indexOf(zone)] = (counts[zones.indexOf(zone)] ?? 0) + 1;
      this.upcoming.set(this.#imagine(hopedFor(template, pods)), name);
      yield;
    }
    this.zoneCounts.set(name, counts);
  }

  #gambledFor(launches: readonly Launch[]): Pod[] | undefined {
    const gambles = launches.filter(({ gamble }) => gamble);
    if (gambles.length === 0) return undefined;
    const keys = new Set(gambles.flatMap(({ demands }) => demands));
    return this.#demands.map(({ sample }) => sample).filter((pod) => keys.has(workloadKey(pod)));
  }

  #template(group: string, zone: string): Template | undefined {
    return this.#situation.templates.get(group)?.find((template) => template.zone === zone);
  }

  #imagine(promise: Prospect): NodeInfo {
    this.totals = plus(this.totals, promise.capacity);
    return this.#situation.state.addNode(nodeNamed(promise, `upcoming:${this.upcoming.size}`), promise.daemons);
  }
}

/** Imagines the nodes that are on their way. It needs an open fork. */
export function* imagineSupply(situation: Situation, census: Census, demands: readonly Demand[]): Sliced<Supply> {
  const { state } = situation;
  const stock = new Stock(situation, demands);
  for (const [name, standing] of census.standings) {
    const [node, info] = [state.realNodes.get(name), state.nodes.get(name)];
    if (node && standing !== "beingDeleted") stock.totals = plus(stock.totals, node.capacity);
    if (info && standing === "ready") stock.nodes.push(info);
  }
  for (const group of census.groups) {
    for (const member of group.members) {
      stock.addMember(group.group.name, member);
      if (member.standing !== "ready") yield;
    }
    yield* stock.addUnfilled(group);
  }
  stock.nodes.push(...stock.upcoming.keys());
  return stock;
}
