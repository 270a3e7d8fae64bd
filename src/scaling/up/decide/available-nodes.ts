import { filterRecord, unique } from "../../../common/collections.ts";
import type { Sliced } from "../../../common/slices.ts";
import { unpublished } from "../../fit/device-objects.ts";
import {
  type ClusterState,
  checkNodeRules,
  type Node,
  type NodeInfo,
  type Pod,
  type Resources,
} from "../../fit/index.ts";
import { deletionTaint, hasTaint } from "../../fit/taints.ts";
import { countsOf, nodeNamed, type Template, type TemplateNode } from "../../groups/decide/group.ts";
import type { ClusterReadiness, GroupReadiness, InstanceWithNode } from "../../launches/decide/readiness.ts";
import { isForMove, type Launch } from "../../launches/decide/record.ts";
import { workloadKey } from "../../launches/decide/workload-key.ts";
import type { ScaleUpInput } from "./input.ts";
import type { ResourceTotals } from "./options.ts";
import type { PodEquivalenceGroup } from "./pod-groups.ts";
import { type QuotaLimit, quotaLimitsOf } from "./quotas.ts";
import { emptiest } from "./zones.ts";

/** The nodes that pods can have without another scale-up. */
export interface AvailableNodes {
  /** Ready nodes first, then the upcoming ones. */
  readonly nodes: readonly NodeInfo[];
  /** The group of each upcoming node. */
  readonly upcoming: ReadonlyMap<NodeInfo, string>;
  /** The real or simulated node of each instance that has or will have a usable one. */
  readonly byInstance: ReadonlyMap<string, NodeInfo>;
  /** By group, with the nodes that have no instance yet in the zones expected for them. */
  readonly zoneCounts: ReadonlyMap<string, readonly number[]>;
  readonly totals: ResourceTotals;
  readonly quotaLimits: readonly QuotaLimit[];
}

export function plus(totals: ResourceTotals, capacity: Resources, nodes = 1): ResourceTotals {
  return {
    nodes: totals.nodes + nodes,
    millicores: totals.millicores + nodes * (capacity.cpu ?? 0),
    memoryBytes: totals.memoryBytes + nodes * (capacity.memory ?? 0),
  };
}

export const noTotals: ResourceTotals = { nodes: 0, millicores: 0, memoryBytes: 0 };

/** The first of them whose labels and taints suit the most pods. */
function bestFor(pods: readonly Pod[], templateNodes: readonly TemplateNode[]): TemplateNode | undefined {
  const suited = templateNodes.map(
    ({ node }) => pods.filter(({ shape }) => !checkNodeRules(shape.nodeRules, node)).length,
  );
  return templateNodes[suited.indexOf(Math.max(...suited))];
}

/**
 * A launch that may not fit counts as fitting until its node shows otherwise, or its pods would add another meanwhile.
 * @param pods one of each kind that such a launch was made for. Undefined where none was.
 */
function bestCaseOf(template: Template, pods: readonly Pod[] | undefined): TemplateNode {
  if (!pods) return template;
  const best = bestFor(pods, [template, ...template.variants]) ?? template;
  const allocatable = new Map<string, number>();
  for (const { node } of template.variants) {
    for (const [name, amount] of Object.entries(node.allocatable)) {
      allocatable.set(name, Math.max(amount, allocatable.get(name) ?? 0));
    }
  }
  const devicePools = unique(template.variants.flatMap(({ node }) => node.devicePools ?? []));
  return { ...best, node: { ...best.node, allocatable: Object.fromEntries(allocatable), devicePools } };
}

/** Makes a starting node what it will be. What it already says of itself outranks its template. */
function complete(state: ClusterState, info: NodeInfo, node: Node, expected: TemplateNode): void {
  state.alterNode(info, {
    ...nodeNamed(expected, node.name),
    // The cordon of a removal before its stay in a warm pool is about to be lifted.
    unschedulable: node.unschedulable && !hasTaint(node, deletionTaint),
    labels: { ...nodeNamed(expected, node.name).labels, ...node.labels },
    allocatable: { ...expected.node.allocatable, ...filterRecord(node.allocatable, (_, amount) => amount > 0) },
    devicePools: unpublished(expected.node.devicePools ?? [], state.devices.publishedBy(node.name)),
  });
  const present = new Set(info.pods.map(({ owner }) => owner?.uid));
  for (const daemon of expected.daemons) if (!present.has(daemon.owner?.uid)) state.place(daemon, info);
}

/** The zones that open launches are after and have not reached. */
function zonesOwed({ launches, members }: GroupReadiness, method: Launch["method"]): string[] {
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

type NodeSources = Pick<ScaleUpInput, "quotas" | "state" | "templates" | "now">;

/** Pending pods count on a node that a move has launched only for so long, and then get nodes of their own. */
const moveTrustedMs = 3 * 60_000;

class AvailableNodesBuilder implements AvailableNodes {
  readonly nodes: NodeInfo[] = [];
  readonly upcoming = new Map<NodeInfo, string>();
  /** Those of moves that pods no longer wait for. They still count against limits. */
  readonly late = new Map<NodeInfo, string>();
  readonly byInstance = new Map<string, NodeInfo>();
  readonly zoneCounts = new Map<string, number[]>();
  totals = noTotals;
  quotaLimits: readonly QuotaLimit[] = [];
  #simulated = 0;
  readonly #input: NodeSources;
  readonly #podGroups: readonly PodEquivalenceGroup[];

  constructor(input: NodeSources, podGroups: readonly PodEquivalenceGroup[]) {
    this.#input = input;
    this.#podGroups = podGroups;
  }

  addMember(group: string, { instance, node, status, launch }: InstanceWithNode): void {
    const { state } = this.#input;
    const real = node && state.nodes.get(node.name);
    if (real && status === "ready") this.byInstance.set(instance.id, real);
    if (status !== "notStarted" && status !== "unregistered") return;
    const template = this.#template(group, instance.zone);
    if (template === undefined) return;
    const pods = this.#uncertainPodsOf(launch ? [launch] : []);
    const ofType = [template, ...template.variants].filter(({ instanceType }) => instanceType === instance.type);
    const isSized = template.instanceType === undefined && instance.type !== undefined;
    const expected = (isSized ? bestFor(pods ?? [], ofType) : undefined) ?? bestCaseOf(template, pods);
    if (node && real) complete(state, real, node, expected);
    const info = real ?? this.#addSimulated(expected);
    const isLate = launch !== undefined && isForMove(launch) && this.#input.now - launch.openedAt > moveTrustedMs;
    (isLate ? this.late : this.upcoming).set(info, group);
    this.byInstance.set(instance.id, info);
  }

  *addUnfilled(readiness: GroupReadiness): Sliced<void> {
    const { name, zones } = readiness.group;
    const counts = countsOf(readiness.group);
    const launching = zonesOwed(readiness, "launch");
    const aims = [...launching, ...zonesOwed(readiness, "resize")];
    const pods = this.#uncertainPodsOf(readiness.launches.filter(({ stage }) => stage !== "filled"));
    for (let index = 0; index < launching.length + readiness.unfilled; index += 1) {
      const zone = aims[index] ?? zones[emptiest(counts)] ?? "";
      const template = this.#template(name, zone);
      if (template === undefined) continue;
      counts[zones.indexOf(zone)] = (counts[zones.indexOf(zone)] ?? 0) + 1;
      this.upcoming.set(this.#addSimulated(bestCaseOf(template, pods)), name);
      yield;
    }
    this.zoneCounts.set(name, counts);
  }

  #uncertainPodsOf(launches: readonly Launch[]): Pod[] | undefined {
    const uncertain = launches.filter(({ gamble }) => gamble);
    if (uncertain.length === 0) return undefined;
    const keys = new Set(uncertain.flatMap(({ demands }) => demands));
    return this.#podGroups.map(({ sample }) => sample).filter((pod) => keys.has(workloadKey(pod)));
  }

  #template(group: string, zone: string): Template | undefined {
    return this.#input.templates.get(group)?.find((template) => template.zone === zone);
  }

  #addSimulated(expected: TemplateNode): NodeInfo {
    this.totals = plus(this.totals, expected.capacity);
    return this.#input.state.addNode(nodeNamed(expected, `upcoming:${this.#simulated++}`), expected.daemons);
  }
}

/** Simulates the upcoming nodes. It needs an open fork. */
export function* addUpcomingNodes(
  input: NodeSources,
  readiness: ClusterReadiness,
  podGroups: readonly PodEquivalenceGroup[],
): Sliced<AvailableNodes> {
  const { state } = input;
  const builder = new AvailableNodesBuilder(input, podGroups);
  for (const [name, status] of readiness.nodeStates) {
    const [node, info] = [state.realNodes.get(name), state.nodes.get(name)];
    if (node && status !== "beingDeleted") builder.totals = plus(builder.totals, node.capacity);
    if (info && status === "ready") builder.nodes.push(info);
  }
  for (const group of readiness.groups) {
    for (const member of group.members) {
      builder.addMember(group.group.name, member);
      if (member.status !== "ready") yield;
    }
    yield* builder.addUnfilled(group);
  }
  builder.nodes.push(...builder.upcoming.keys());
  builder.quotaLimits = quotaLimitsOf(input, new Map([...builder.upcoming, ...builder.late]));
  return builder;
}
