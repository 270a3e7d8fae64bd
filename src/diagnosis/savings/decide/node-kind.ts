// Groups that do not exist: those that stand for nodes outside any known group, and those that may be worth adding.
import { hostnameLabel, zoneLabel } from "../../../api/well-known.ts";
import { filterRecord } from "../../../common/collections.ts";
import type { Labels, NodeShape, Pod, Resources, Taint } from "../../../scaling/fit/index.ts";
import { podLimit, zoneIdLabel } from "../../../scaling/groups/decide/estimate.ts";
import { revisionOf } from "../../../scaling/groups/decide/observed-template.ts";
import { sameTaint } from "../../../scaling/groups/decide/taints.ts";
import { noMismatch } from "../../../scaling/groups/decide/template-mismatch.ts";
import { templatesOf } from "../../../scaling/groups/decide/templates.ts";
import {
  type Instance,
  type InstanceType,
  kindOfTaint,
  type LaunchSource,
  type NodeGroup,
  type TaintRules,
  type Template,
} from "../../../scaling/groups/index.ts";
import type { Market } from "../../../scaling/prices/decide/prices.ts";
import { describesType, labelsOfType, typeNamed } from "./instance-types.ts";

/** A real node, or a real group's template. */
export interface Sample {
  readonly type: InstanceType;
  readonly node: NodeShape;
  readonly capacity: Resources;
}

/** Nodes that differ only in instance type, market and zone. */
export interface NodeKind {
  /** What its nodes come from now. */
  readonly origin: { readonly kind: "group" | "NodePool" | "labels"; readonly name: string };
  readonly labels: Labels;
  readonly taints: readonly Taint[];
  readonly zones: readonly string[];
  readonly samples: readonly Sample[];
  /** These two are what it runs, or what its NodePool allows. */
  readonly markets: readonly Market[];
  readonly architectures: readonly string[];
  /** The `keyOfOffer` of each real group of the kind that has one type and one market. */
  readonly offered?: readonly string[];
  /** The instance types that its NodePool lists. */
  readonly namedTypes?: readonly string[];
  /** For a NodePool: whether a node with these labels meets its requirements, but those on the keys. */
  readonly admits?: (labels: Labels, besides: readonly string[]) => boolean;
}

export interface Offer {
  readonly kind: NodeKind;
  readonly type: InstanceType;
  readonly market: Market;
}

export interface ImaginedGroup {
  readonly offer: Offer;
  readonly group: NodeGroup;
  readonly templates: readonly Template[];
}

/** What every template is made from. */
export interface Surroundings {
  readonly region: string;
  readonly zoneIds: ReadonlyMap<string, string>;
  readonly daemonSets: readonly Pod[];
  readonly rules: TaintRules;
}

const marketValues: Readonly<Record<string, Record<Market, string>>> = {
  "eks.amazonaws.com/capacityType": { "on-demand": "ON_DEMAND", spot: "SPOT" },
  "karpenter.sh/capacity-type": { "on-demand": "on-demand", spot: "spot" },
  "node.kubernetes.io/lifecycle": { "on-demand": "normal", spot: "spot" },
};

/** Rewrites the labels that name a market, and adds one where there is none. */
export function withMarket(labels: Labels, market: Market): Labels {
  const present = Object.keys(marketValues).filter((key) => key in labels);
  const keys = present.length > 0 ? present : ["node.kubernetes.io/lifecycle"];
  return { ...labels, ...Object.fromEntries(keys.map((key) => [key, marketValues[key]?.[market] ?? market])) };
}

const ofMachine = /^(beta\.|node\.)?kubernetes\.io\/(arch|instance-type)$|^(topology|failure-domain)\./;

/** What all the nodes have, beyond what follows from their type and place. */
export function sharedBy(nodes: readonly NodeShape[], rules: TaintRules): Pick<NodeKind, "labels" | "taints"> {
  const [first] = nodes;
  const isShared = (key: string, value: string): boolean =>
    key in marketValues || nodes.every(({ labels }) => labels[key] === value);
  const isOwn = (key: string): boolean => key === hostnameLabel || ofMachine.test(key) || describesType(key);
  return {
    labels: filterRecord(first?.labels ?? {}, (key, value) => !isOwn(key) && isShared(key, value)),
    taints: (first?.taints ?? []).filter(
      (taint) =>
        kindOfTaint(taint, rules) === "lasting" &&
        nodes.every(({ taints }) => taints.some((other) => sameTaint(other, taint))),
    ),
  };
}

/** Those of a node of the offer, but for its place. */
export function labelsOfOffer({ kind, type, market }: Offer): Labels {
  const sample = kind.samples.find((each) => each.type.name === type.name);
  const ofType = {
    ...(kind.origin.kind === "NodePool" && labelsOfType(type)),
    ...filterRecord(sample?.node.labels ?? {}, describesType),
    "kubernetes.io/arch": type.architecture,
    "node.kubernetes.io/instance-type": type.name,
  };
  return withMarket({ "kubernetes.io/os": "linux", ...kind.labels, ...ofType }, market);
}

export const keyOfOffer = ({ type, market }: { readonly type: InstanceType; readonly market: string }): string =>
  `${type.name} ${market}`;

export const nameOfOffer = (offer: Offer): string => `${offer.kind.origin.name} (${keyOfOffer(offer)})`;

const gib = 2 ** 30;
const largestSize = 100_000;

/** The disk is taken to be that of the kind's nodes, and so is a pod limit that does not follow from their addresses. */
function sourceOf({ kind: { samples, labels }, type }: Offer): LaunchSource {
  const os = labels["kubernetes.io/os"] === "windows" ? "windows" : "linux";
  const source = { id: "imagined", os, diskGiB: undefined, ebsVolumes: 1, maxPods: undefined } as const;
  const usual = (of: InstanceType): number => podLimit({ type: of, source, weight: 1 }, true);
  const [sample] = samples;
  if (sample === undefined) return { ...source, maxPods: usual(type) };
  const { pods = 0 } = sample.node.allocatable;
  // As under prefix delegation, or custom networking. The addresses of other types are only guessed.
  const isSet = usual(sample.type) < pods ? pods === 110 : usual(sample.type) > pods && typeNamed(sample.type.name);
  const diskGiB = (sample.capacity["ephemeral-storage"] ?? 0) / gib || undefined;
  return { ...source, diskGiB, maxPods: isSet ? pods : usual(type) };
}

/** An empty group of one type, unless it is given `instances`. A type that no node has is estimated, on the small side. */
export function imagineGroup(offer: Offer, around: Surroundings, instances: readonly Instance[] = []): ImaginedGroup {
  const { kind, type, market } = offer;
  const source = sourceOf(offer);
  const group: NodeGroup = {
    ...{ name: nameOfOffer(offer), market, zones: kind.zones, instances, desired: instances.length, unitsPerNode: 1 },
    ...{ minSize: 0, maxSize: largestSize, ownMax: largestSize, flagMax: undefined },
    ...{ tags: {}, suspended: [], rebalances: false, divertsLaunches: false, options: {}, managed: undefined },
    ...{ rolling: undefined, cannotGrow: undefined, cannotLaunchInZone: undefined },
    offerings: [{ type, source, weight: 1 }],
    declared: { labels: labelsOfOffer(offer), taints: kind.taints, resources: {} },
  };
  const revision = revisionOf(group);
  const seen = kind.samples
    .filter((sample) => sample.type.name === type.name)
    .map(({ node: { allocatable, volumeLimits = {}, devicePools }, capacity }) => {
      return [type.name, { source: source.id, revision, capacity, allocatable, volumeLimits, devicePools }] as const;
    });
  const observed = { revision, labels: {}, overhead: {}, types: Object.fromEntries(seen), surprises: noMismatch };
  return { offer, group, templates: templatesOf(group, observed, around) };
}

export function zoneIdsOf(nodes: Iterable<NodeShape>): Map<string, string> {
  const ids = new Map<string, string>();
  for (const { labels } of nodes) {
    const [zone, id] = [labels[zoneLabel], labels[zoneIdLabel]];
    if (zone !== undefined && id !== undefined) ids.set(zone, id);
  }
  return ids;
}
