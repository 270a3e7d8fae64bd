import { Counter } from "../../../common/counter.ts";
import type { Node, Pod } from "../../fit/index.ts";
import type { ClusterMinimums, GroupInstance, MovingNode, ScaleDownGroups, ShrinkableGroup } from "./input.ts";
import type { RemovalReason } from "./removal-reason.ts";
import type { UnremovableReason } from "./unremovable-reason.ts";

/** A Node with its place in a group. */
export interface GroupNode {
  readonly node: Node;
  readonly member: GroupInstance;
  readonly group: ShrinkableGroup;
}

/** A voluntary removal of one node, as far as budgets are concerned. */
export interface Departure extends GroupNode {
  /** The pods that have to leave, oldest first. */
  readonly evictable: readonly Pod[];
  readonly removalReason: RemovalReason;
  readonly move?: MovingNode;
  /** It takes back a move's launch, which disrupts nothing. */
  readonly isUndo?: boolean;
}

/** By node name. */
export function groupNodesOf(managed: ScaleDownGroups, nodes: ReadonlyMap<string, Node>): Map<string, GroupNode> {
  const groupNodes = new Map<string, GroupNode>();
  for (const group of managed.groups) {
    for (const member of group.members) {
      const node = member.nodeName === undefined ? undefined : nodes.get(member.nodeName);
      if (node) groupNodes.set(node.name, { node, member, group });
    }
  }
  return groupNodes;
}

interface GroupSize {
  size: number;
  readonly before: Counter<string>;
  readonly after: Counter<string>;
}

/** The sizes of the groups, their zones and the cluster, as nodes are taken away. */
export class Sizes {
  readonly #groups = new Map<ShrinkableGroup, GroupSize>();
  readonly #minimums: ClusterMinimums;
  readonly #order: "in turn" | "any";
  #milliCores = 0;
  #memoryBytes = 0;

  /**
   * @param order `any` when the removals may end in any order or fail, so that none may count on another to keep
   * the zones even
   */
  constructor(managed: ScaleDownGroups, nodes: ReadonlyMap<string, Node>, order: "in turn" | "any") {
    this.#minimums = managed.minimums;
    this.#order = order;
    for (const node of nodes.values()) this.#countNode(node, 1);
    for (const group of managed.groups) {
      const sizes = { size: 0, before: new Counter<string>(), after: new Counter<string>() };
      for (const { active, zone, weight, nodeName } of group.members) {
        if (active) {
          sizes.size += weight;
          sizes.before.add(zone, weight);
          sizes.after.add(zone, weight);
        } else this.#countNode(nodes.get(nodeName ?? ""), -1);
      }
      sizes.size = Math.min(sizes.size, group.desired);
      this.#groups.set(group, sizes);
    }
  }

  take({ node, member, group }: GroupNode): void {
    const sizes = this.#groups.get(group);
    if (sizes === undefined || !member.active) return;
    sizes.size -= member.weight;
    sizes.after.add(member.zone, -member.weight);
    this.#countNode(node, -1);
  }

  /** What taking the seat as well would break. */
  objection({ node, member, group }: GroupNode): UnremovableReason | undefined {
    const sizes = this.#groups.get(group);
    if (sizes === undefined || sizes.size - member.weight < group.minSize) {
      const text = `group ${group.name} would fall below its minimum size of ${group.minSize}`;
      return { code: "NodeGroupMinSizeReached", text };
    }
    const { cores, memoryBytes } = this.#minimums;
    if (this.#milliCores - (node.capacity.cpu ?? 0) < cores * 1000) return belowMinimum("--cores-total");
    if (this.#memoryBytes - (node.capacity.memory ?? 0) < memoryBytes) return belowMinimum("--memory-total");
    const others = this.#order === "any" ? sizes.before : sizes.after;
    const own = sizes.after.get(member.zone);
    if (!group.rebalances || [...others].every(([zone, count]) => zone === member.zone || count <= own))
      return undefined;
    const text = `group ${group.name} would be short in ${member.zone}, and AZRebalance would terminate a node elsewhere`;
    return { code: "ZoneBalance", text };
  }

  #countNode(node: Node | undefined, change: 1 | -1): void {
    this.#milliCores += change * (node?.capacity.cpu ?? 0);
    this.#memoryBytes += change * (node?.capacity.memory ?? 0);
  }
}

function belowMinimum(flag: string): UnremovableReason {
  return { code: "MinimalResourceLimitExceeded", text: `the cluster would fall below the minimum of ${flag}` };
}
