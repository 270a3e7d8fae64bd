// What the bill is made of, and what it leaves out.
import { instanceIdOf } from "../../../api/provider-id.ts";
import { groupBy, unique } from "../../../common/collections.ts";
import { countOf, listInWords } from "../../../common/text.ts";
import type { Cost } from "../../../scaling/prices/decide/cost.ts";
import { marketIn, purchasesOf } from "../../../scaling/prices/decide/purchases.ts";
import { type Inventory, outsideNodesOf } from "./inventory.ts";
import type { ImaginedGroup } from "./node-kind.ts";
import type { Projection } from "./projection.ts";
import type { BillPart } from "./report.ts";

export function partsOf({ groups }: Cost, projection: Projection, standIns: readonly ImaginedGroup[]): BillPart[] {
  const origins = new Map(standIns.map(({ group, offer }) => [group.name, offer.kind.origin]));
  const each = groups.map(({ group: name, hourly, unpriced }, at) => ({
    origin: origins.get(name) ?? ({ kind: "group", name } as const),
    nodes: projection.groups[at]?.instances.length ?? 0,
    hourly: [...hourly.values()].reduce((sum, part) => sum + part, 0),
    unpriced,
  }));
  const add = (a: BillPart, b: BillPart): BillPart => ({
    ...a,
    nodes: a.nodes + b.nodes,
    hourly: a.hourly + b.hourly,
    unpriced: a.unpriced + b.unpriced,
  });
  return [...groupBy<BillPart, object>(each, ({ origin }) => origin).values()]
    .map((same) => same.reduce(add))
    .filter(({ nodes }) => nodes > 0)
    .sort((a, b) => b.hourly - a.hourly);
}

/** As sentences. */
export function leftOutOf({ premises, groups }: Projection, inventory: Inventory): string[] {
  const {
    plan,
    up: { prices, state },
  } = premises;
  const purchases = purchasesOf(prices, groups, state.realNodes.values());
  const unpriced = [...purchases.values()].filter((each) => each.market && !prices.hourly(each));
  const missing = unique(
    unpriced.map(({ type, market }) => `${type.name} under ${market === "spot" ? "spot" : "onDemand"}`),
  );
  const names = (nodes: readonly { name: string }[]): string =>
    listInWords(nodes.map(({ name }) => name).sort(), "and", 3);
  const outside = outsideNodesOf(inventory);
  const unlabelled = outside.filter(
    ({ node }) => !marketIn(node.labels) && !prices.marketOf(instanceIdOf(node.providerId) ?? ""),
  );
  const fixed = inventory.outsiders.flatMap(({ nodes, isFixed }) => (isFixed ? nodes.map(({ node }) => node) : []));
  const isInferred = inventory.outsiders.some(({ kind, isFixed }) => !isFixed && kind.origin.kind === "labels");
  const pending = [...plan.outcomes.values()].filter(({ kind }) => kind !== "fits").length;
  const { untyped } = inventory;
  return [
    unpriced.length > 0 &&
      `${countOf(unpriced.length, "node")} with no price. In the file of --prices, add ${listInWords(missing)}.`,
    untyped.length > 0 && `${countOf(untyped.length, "node")} with no label of an instance type: ${names(untyped)}.`,
    unlabelled.length > 0 &&
      `Whether ${countOf(unlabelled.length, "node is", "nodes are")} Spot. With no label that says so, a node counts as On-Demand.`,
    fixed.length > 0 &&
      `Savings on ${countOf(fixed.length, "node")} that no autoscaler is known to scale: ${names(fixed)}.`,
    isInferred &&
      "The groups' own sizes and settings. They are inferred from the nodes' labels, and taken to be free to grow and shrink.",
    pending > 0 && `The nodes that ${countOf(pending, "pending pod")} may yet get.`,
    `Disks, traffic, load balancers and the control plane${prices.hasCommitments ? "" : ", and the Savings Plans and Reserved Instances that --prices does not state"}.`,
  ].flatMap((text) => text || []);
}
