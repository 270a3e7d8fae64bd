// Sorts the cluster's nodes into those of the autoscaler's groups, those of NodePools, and the rest.
import { capacityTypeLabel, type NodePool, nodePoolLabel } from "../../../api/karpenter.ts";
import { instanceIdOf } from "../../../api/provider-id.ts";
import { matchesRequirement } from "../../../api/selector.ts";
import { zoneLabel } from "../../../api/well-known.ts";
import { filterRecord, groupBy, isDefined, unique } from "../../../common/collections.ts";
import { canonicalJson } from "../../../common/digest.ts";
import type { Labels, Node } from "../../../scaling/fit/index.ts";
import { isBasic } from "../../../scaling/groups/decide/estimate.ts";
import type { NodeGroup, TaintRules, Template } from "../../../scaling/groups/index.ts";
import type { Market } from "../../../scaling/prices/decide/prices.ts";
import { marketIn } from "../../../scaling/prices/decide/purchases.ts";
import { sizedType, typeNamed } from "./instance-types.ts";
import { keyOfOffer, type NodeKind, type Sample, sharedBy } from "./node-kind.ts";

export interface InventoryInput {
  readonly nodes: readonly Node[];
  readonly groups: readonly NodeGroup[];
  readonly templates: ReadonlyMap<string, readonly Template[]>;
  /** Undefined when they could not be read. */
  readonly pools: readonly NodePool[] | undefined;
  /** No autoscaler's groups could be read, though one may run. */
  readonly infersGroups: boolean;
  readonly rules: TaintRules;
  /** The keys of the node labels that some pod selects on. */
  readonly selected: ReadonlySet<string>;
}

export interface OutsideNode extends Sample {
  readonly node: Node;
}

/** Nodes of one kind that are in none of the autoscaler's groups. */
export interface Outsiders {
  readonly kind: NodeKind;
  readonly nodes: readonly OutsideNode[];
  /** Nothing is known to scale them, so they are priced and left alone. */
  readonly isFixed: boolean;
}

export interface Inventory {
  /** Those of the groups, and those of the outsiders that are not fixed. */
  readonly kinds: readonly NodeKind[];
  readonly outsiders: readonly Outsiders[];
  /** In no group, and with no label of their instance type, as on Fargate. */
  readonly untyped: readonly Node[];
}

export const outsideNodesOf = ({ outsiders }: Inventory): OutsideNode[] => outsiders.flatMap(({ nodes }) => nodes);

const groupLabels = ["eks.amazonaws.com/nodegroup", "alpha.eksctl.io/nodegroup-name", "kops.k8s.io/instancegroup"];
const ofProviders = /^[^/]*(kubernetes\.io|k8s\.io|k8s\.aws|amazonaws\.com|eksctl\.io)\//;
const bothMarkets: readonly Market[] = ["on-demand", "spot"];
export const archLabel = "kubernetes.io/arch";
const typeLabel = "node.kubernetes.io/instance-type";

function typed(node: Node): OutsideNode | undefined {
  const { labels, capacity } = node;
  const name = labels[typeLabel] ?? labels["beta.kubernetes.io/instance-type"];
  if (!name) return undefined;
  const size = { cpus: (capacity.cpu ?? 0) / 1000, memoryMiB: (capacity.memory ?? 0) / 2 ** 20 };
  const devices = filterRecord(capacity, (key, count) => !isBasic(key) && count > 0 && /gpu|neuron|gaudi/.test(key));
  const architecture = labels[archLabel] === "arm64" ? "arm64" : "amd64";
  return { node, capacity, type: typeNamed(name) ?? sizedType({ name, ...size, architecture, devices }) };
}

export const zoneOf = ({ labels }: Node): string => labels[zoneLabel] ?? "";

/** The first of each type. */
const oneOfEach = <T extends Sample>(samples: readonly T[]): T[] =>
  [...groupBy(samples, ({ type }) => type.name).values()].flatMap((same) => same.slice(0, 1));

const architecturesOf = (samples: readonly Sample[]): string[] => unique(samples.map(({ type }) => type.architecture));

function kindOfNodes(origin: NodeKind["origin"], members: readonly OutsideNode[], rules: TaintRules): NodeKind {
  const nodes = members.map(({ node }) => node);
  return {
    origin,
    ...sharedBy(nodes, rules),
    zones: unique(nodes.map(zoneOf)).sort(),
    samples: oneOfEach(members.toSorted((a, b) => Number(b.node.ready) - Number(a.node.ready))),
    markets: unique(nodes.map(({ labels }) => marketIn(labels) ?? "on-demand")),
    architectures: architecturesOf(members),
  };
}

/** Where it requires no market, architecture or zone, those in use are taken to be all that its pods can use. */
function kindOfPool({ metadata, spec }: NodePool, members: readonly OutsideNode[], input: InventoryInput): NodeKind {
  const seen = kindOfNodes({ kind: "NodePool", name: metadata.name }, members, input.rules);
  const { requirements: stated = [], taints = [] } = spec?.template?.spec ?? {};
  const orInUse = (key: string, inUse: readonly string[], usual: string): typeof stated =>
    stated.some((each) => each.key === key) ? [] : [{ key, operator: "In", values: inUse[0] ? [...inUse] : [usual] }];
  const requirements = [
    ...stated,
    ...orInUse(capacityTypeLabel, seen.markets, "on-demand"),
    ...orInUse(archLabel, seen.architectures, "amd64"),
  ];
  const allows = (key: string, value: string): boolean =>
    requirements.every((each) => each.key !== key || matchesRequirement(each, { [key]: value }));
  const own = stated.flatMap(({ key, operator, values: [value] = [] }) =>
    operator === "In" && value !== undefined && !ofProviders.test(key) ? [[key, value]] : [],
  );
  const declared = { ...spec?.template?.metadata?.labels, [nodePoolLabel]: metadata.name };
  const zones = unique(input.nodes.map(zoneOf)).filter((zone) => zone !== "" && allows(zoneLabel, zone));
  return {
    ...seen,
    labels: { ...Object.fromEntries(own), ...seen.labels, ...declared, [capacityTypeLabel]: "on-demand" },
    taints,
    zones: seen.zones.length > 0 ? seen.zones : zones.sort(),
    markets: bothMarkets.filter((market) => allows(capacityTypeLabel, market)),
    architectures: ["amd64", "arm64"].filter((architecture) => allows(archLabel, architecture)),
    namedTypes: stated.flatMap(({ key, values = [] }) => (key === typeLabel ? values : [])),
    admits: (labels, besides) =>
      requirements.every(
        (each) => besides.includes(each.key) || each.key.startsWith("topology.") || matchesRequirement(each, labels),
      ),
  };
}

/** What sets nodes apart for the pods of a cluster, whichever group they are in. */
function signatureOf({ labels, taints }: Pick<NodeKind, "labels" | "taints">, selected: ReadonlySet<string>): string {
  const own = filterRecord(labels, (key) => selected.has(key) && !ofProviders.test(key) && key !== capacityTypeLabel);
  return canonicalJson([own, labels["kubernetes.io/os"], taints.map(canonicalJson).sort()]);
}

/** Groups that differ only in type, market and zone are one kind, which is named after the largest and has nodes. */
function kindsOfGroups({ groups, templates, rules, selected }: InventoryInput): NodeKind[] {
  const each = groups
    .toSorted((a, b) => b.instances.length - a.instances.length)
    .flatMap((group): NodeKind[] => {
      const [template] = templates.get(group.name) ?? [];
      if (template === undefined) return [];
      const samples = group.offerings.flatMap(({ type }) => {
        const found = [template, ...template.variants].find(({ instanceType }) => instanceType === type.name);
        return found ? [{ type, node: found.node, capacity: found.capacity }] : [];
      });
      const { labels, taints } = sharedBy([template.node], rules);
      const markets = group.market === "mixed" ? bothMarkets : [group.market];
      const origin = { kind: "group", name: group.name } as const;
      const offered = samples.length === 1 ? samples.map(({ type }) => keyOfOffer({ type, market: group.market })) : [];
      return [{ origin, labels, taints, zones: group.zones, samples, markets, offered, architectures: [] }];
    });
  const inUse = new Set(groups.flatMap(({ name, instances }) => (instances.length > 0 ? name : [])));
  return [...groupBy(each, (kind) => signatureOf(kind, selected)).values()].flatMap((same) =>
    same
      .slice(0, 1)
      .filter(({ origin }) => inUse.has(origin.name))
      .map((first) => ({
        ...first,
        offered: same.flatMap(({ offered = [] }) => offered),
        zones: unique(same.flatMap(({ zones }) => zones)).sort(),
        samples: oneOfEach(same.flatMap(({ samples }) => samples)),
        markets: unique(same.flatMap(({ markets }) => markets)),
        architectures: architecturesOf(same.flatMap(({ samples }) => samples)),
      })),
  );
}

/** A new group has a name of its own, so a pod that selects the old one cannot move to it. */
export const withoutGroupName = (labels: Labels): Labels => filterRecord(labels, (key) => !groupLabels.includes(key));

function outsidersOfPools(members: readonly OutsideNode[], input: InventoryInput): Outsiders[] {
  const byPool = groupBy(members, ({ node }) => node.labels[nodePoolLabel] ?? "");
  const pools = new Map(input.pools?.map((pool) => [pool.metadata.name, pool]));
  return unique([...byPool.keys(), ...pools.keys()]).map((name) => {
    const [pool, nodes = []] = [pools.get(name), byPool.get(name)];
    const kind = pool ? kindOfPool(pool, nodes, input) : kindOfNodes({ kind: "NodePool", name }, nodes, input.rules);
    return { kind, nodes, isFixed: pool?.spec?.replicas !== undefined };
  });
}

function outsidersByLabels(
  members: readonly OutsideNode[],
  { infersGroups, rules, selected }: InventoryInput,
): Outsiders[] {
  const named = ({ labels }: Node): string | undefined => groupLabels.map((key) => labels[key]).find(isDefined);
  const alike = groupBy(members, ({ node }) => named(node) ?? signatureOf(sharedBy([node], rules), selected));
  return [...alike.values()].flatMap((nodes) =>
    nodes.slice(0, 1).map(({ node }) => {
      const origin = { kind: "labels", name: named(node) ?? `nodes like ${node.name}` } as const;
      return { kind: kindOfNodes(origin, nodes, rules), nodes, isFixed: !infersGroups };
    }),
  );
}

export function takeInventory(input: InventoryInput): Inventory {
  const members = new Set<string | undefined>(input.groups.flatMap(({ instances }) => instances.map(({ id }) => id)));
  const outside = input.nodes.filter(({ providerId }) => !members.has(instanceIdOf(providerId)));
  const known = outside.map(typed).filter(isDefined);
  const isOfPool = ({ node }: OutsideNode): boolean => nodePoolLabel in node.labels;
  const others = known.filter((each) => !isOfPool(each));
  const outsiders = [...outsidersOfPools(known.filter(isOfPool), input), ...outsidersByLabels(others, input)];
  return {
    kinds: [...kindsOfGroups(input), ...outsiders.flatMap(({ kind, isFixed }) => (isFixed ? [] : kind))],
    outsiders,
    untyped: outside.filter((node) => typed(node) === undefined),
  };
}
