import { hostnameLabel } from "../../../api/well-known.ts";
import { filterRecord, unique } from "../../../common/collections.ts";
import { canonicalJson } from "../../../common/digest.ts";
import { unpublished } from "../../fit/device-objects.ts";
import { checkNodeRules } from "../../fit/filters/node.ts";
import { describeTaint } from "../../fit/matching.ts";
import type { DevicePool, Labels, Node, NodeShape, Pod, Resources, Taint } from "../../fit/objects.ts";
import {
  estimate,
  isBasic,
  locationLabels,
  machineLabels,
  memoryUncertainty,
  type NodeLocation,
  type NodeResources,
  zoneIdLabel,
} from "./estimate.ts";
import type { NodeGroup, Offering, Template, TemplateNode } from "./group.ts";
import { commonPools, isPublishedAsDevices } from "./observed-devices.ts";
import {
  combine,
  leastOf,
  type ObservedTemplate,
  type ObservedType,
  revisionOf,
  tightestOf,
} from "./observed-template.ts";
import { mergeDeclared } from "./tags.ts";
import { kindOfTaint, sameTaint, type TaintRules } from "./taints.ts";
import { confirmedOf, noMismatch, type TemplateMismatch } from "./template-mismatch.ts";

interface TemplateContext {
  readonly region: string;
  readonly zoneIds: ReadonlyMap<string, string>;
  /** The pod that each DaemonSet would put on a new node. */
  readonly daemonSets: readonly Pod[];
  readonly rules: TaintRules;
}

interface Knowledge {
  readonly group: NodeGroup;
  readonly revision: string;
  readonly observation: ObservedTemplate | undefined;
  readonly surprises: TemplateMismatch;
  readonly taints: readonly Taint[];
}

const noResources: NodeResources = { capacity: {}, allocatable: {}, volumeLimits: {} };

/** Sizes of one family that have the same accelerators publish the same devices, so one speaks for those not seen. */
function deviceSourceOf({ group, observation }: Knowledge, { type }: Offering): ObservedType | undefined {
  const kindOf = ({ name, devices }: Offering["type"]): string => canonicalJson([name.split(".")[0], devices]);
  const hasAccelerators = Object.keys(type.devices).length > 0;
  const alike = group.offerings.filter((other) => hasAccelerators && kindOf(other.type) === kindOf(type));
  return [type, ...alike.map((other) => other.type)].map(({ name }) => observation?.types[name]).find(Boolean);
}

/** Tags override the estimate. Real nodes override both, unless the group was edited after they were seen. */
function resourcesOf(knowledge: Knowledge, offering: Offering): NodeResources {
  const { group, revision, observation, surprises } = knowledge;
  const seen = deviceSourceOf(knowledge, offering);
  // A device plugin may have taken the driver's place since, which only a new node can show.
  const devicePools = seen?.revision === revision && !observation?.isDated ? seen.devicePools : undefined;
  const isReplaced = (name: string): boolean =>
    !Object.hasOwn(group.declared.resources, name) && isPublishedAsDevices(name, devicePools);
  const { type, source } = offering;
  const estimated = estimate(offering, group.managed !== undefined);
  const recorded =
    observation && Object.hasOwn(observation.types, type.name) ? observation.types[type.name] : undefined;
  const restated = [source.diskGiB && "ephemeral-storage", source.maxPods && "pods"];
  const stillHolds = (name: string): boolean => recorded?.source === source.id || !restated.includes(name);
  const merged = (key: "capacity" | "allocatable"): Resources => {
    const real = filterRecord((recorded ?? noResources)[key], stillHolds);
    const all = {
      ...estimated[key],
      ...real,
      ...group.declared.resources,
      ...(recorded?.revision === revision && real),
    };
    const isLacking = (name: string): boolean =>
      surprises.missingResources.includes(name) || (!real[name] && isReplaced(name));
    return filterRecord(all, (name, amount) => amount > 0 && !isLacking(name));
  };
  const overhead = observation?.overhead ?? {};
  const allocatable = merged("allocatable");
  return {
    capacity: merged("capacity"),
    allocatable: combine([allocatable], (name) => (allocatable[name] ?? 0) - (overhead[name] ?? 0)),
    volumeLimits: { ...estimated.volumeLimits, ...recorded?.volumeLimits },
  };
}

function labelsOf(
  { group, revision, observation, surprises }: Knowledge,
  offering: Offering,
  place: NodeLocation,
): Labels {
  const own = (value: string): string =>
    value.replace(/^\$zone$/, () => place.zone).replace(/^\$type$/, () => offering.type.name);
  const recorded = Object.fromEntries(
    Object.entries(observation?.labels ?? {}).map(([key, value]) => [key, own(value)]),
  );
  const declared = filterRecord(
    group.declared.labels,
    (key) => !surprises.missingLabels.includes(key) && (key !== zoneIdLabel || group.zones.length === 1),
  );
  const current = observation?.revision === revision ? recorded : {};
  // No tag moves a node out of the zone that it is launched in.
  return { ...recorded, ...machineLabels(offering), ...declared, ...current, ...locationLabels(place) };
}

/** The most important first, leaving out any that would never find room. */
function daemonsThatFit(candidates: readonly Pod[], allocatable: Resources): Pod[] {
  const free = new Map(Object.entries(allocatable));
  return candidates
    .toSorted((a, b) => b.priority - a.priority)
    .filter(({ shape }) => {
      const wanted = Object.entries({ ...shape.requests, pods: 1 });
      if (wanted.some(([name, amount]) => amount > (free.get(name) ?? 0))) return false;
      for (const [name, amount] of wanted) free.set(name, (free.get(name) ?? 0) - amount);
      return true;
    });
}

function templateNodeOf(
  knowledge: Knowledge,
  offering: Offering,
  place: NodeLocation,
  daemonSets: readonly Pod[],
): TemplateNode {
  const { capacity, allocatable, volumeLimits } = resourcesOf(knowledge, offering);
  const name = `${knowledge.group.name} in ${place.zone}`;
  const labels = { ...labelsOf(knowledge, offering, place), [hostnameLabel]: name };
  const devicePools = deviceSourceOf(knowledge, offering)?.devicePools;
  const { taints } = knowledge;
  const node: NodeShape = { name, labels, taints, allocatable, volumeLimits, ...(devicePools && { devicePools }) };
  const matching = daemonSets.filter(({ shape }) => checkNodeRules(shape.nodeRules, node) === undefined);
  return { instanceType: offering.type.name, node, capacity, daemons: daemonsThatFit(matching, allocatable) };
}

/** What every one of them gives. */
function commonTo(first: TemplateNode, all: readonly TemplateNode[]): TemplateNode {
  const allocatable = leastOf(all.map(({ node }) => node.allocatable));
  const limits = all.map(({ node }) => node.volumeLimits ?? {});
  const node: NodeShape = {
    ...first.node,
    labels: filterRecord(first.node.labels, (key, value) => all.every((other) => other.node.labels[key] === value)),
    allocatable,
    volumeLimits: tightestOf(limits),
    ...(first.node.devicePools && { devicePools: commonPools(all.map((other) => other.node.devicePools)) }),
  };
  const daemons = daemonsThatFit(unique(all.flatMap((templateNode) => templateNode.daemons)), allocatable);
  return { instanceType: undefined, node, capacity: leastOf(all.map(({ capacity }) => capacity)), daemons };
}

/** Without it, a pod sized to fill a real node would never get the group's first one. */
function atBest({ group, observation }: Knowledge, all: readonly TemplateNode[]): TemplateNode[] {
  const memoryOf = ({ node }: TemplateNode): number => node.allocatable.memory ?? 0;
  const bestCases = group.offerings.flatMap((offering, index): TemplateNode[] => {
    const templateNode = all[index];
    if (!templateNode || observation?.types[offering.type.name] || "memory" in group.declared.resources) return [];
    const allocatable = {
      ...templateNode.node.allocatable,
      memory: memoryOf(templateNode) + memoryUncertainty(offering),
    };
    return [{ ...templateNode, instanceType: undefined, node: { ...templateNode.node, allocatable } }];
  });
  return bestCases.sort((a, b) => memoryOf(b) - memoryOf(a)).slice(0, 1);
}

/** What real nodes have shown about the group as it now is. */
export function mismatchOf(group: NodeGroup, observation: ObservedTemplate | undefined): TemplateMismatch {
  return observation?.revision === revisionOf(group) ? observation.surprises : noMismatch;
}

/**
 * The group as it is sure to be, then the other things that it may be. Where nobody saw a node register, what all its
 * nodes show may be the group's or someone's edit. The template then assumes the worse, and its variants the better.
 */
function knowledgeOf(
  group: NodeGroup,
  observation: ObservedTemplate | undefined,
  rules: TaintRules,
): [Knowledge, ...Knowledge[]] {
  const seen = mismatchOf(group, observation);
  const confirmed = confirmedOf(seen);
  const assuming = (surprises: TemplateMismatch): Knowledge => {
    const taints = mergeDeclared(group.declared, { taints: surprises.extraTaints }).taints.filter(
      (taint) =>
        kindOfTaint(taint, rules) === "lasting" && !surprises.missingTaints.some((gone) => sameTaint(gone, taint)),
    );
    return { group, revision: revisionOf(group), observation, surprises, taints };
  };
  const worse = assuming({ ...seen, missingTaints: confirmed.missingTaints });
  const better = assuming({ ...confirmed, missingTaints: seen.missingTaints });
  const isInDoubt = canonicalJson(confirmed) !== canonicalJson(seen);
  const later = observation?.laterLabels
    ? [{ ...better, observation: { ...observation, labels: observation.laterLabels } }]
    : [];
  return [worse, ...(isInDoubt ? [better] : []), ...later];
}

/** One template for each of the group's zones. */
export function templatesOf(
  group: NodeGroup,
  observation: ObservedTemplate | undefined,
  around: TemplateContext,
): Template[] {
  const revision = revisionOf(group);
  const [knowledge, ...alternatives] = knowledgeOf(group, observation, around.rules);
  const isObserved = group.offerings.every(({ type, source }) => observation?.types[type.name]?.source === source.id);
  return group.zones.flatMap((zone): Template[] => {
    const place = { region: around.region, zone, zoneId: around.zoneIds.get(zone) };
    const templateNodesOf = (assumed: Knowledge): TemplateNode[] =>
      group.offerings.map((offering) => templateNodeOf(assumed, offering, place, around.daemonSets));
    const all = templateNodesOf(knowledge);
    const [first] = all;
    if (!first) return [];
    const [certain, byType] = all.length > 1 ? [commonTo(first, all), all] : [first, []];
    const variants = [...byType, ...atBest(knowledge, all), ...alternatives.flatMap(templateNodesOf)];
    return [{ ...certain, group: group.name, zone, basis: isObserved ? "real nodes" : "estimate", revision, variants }];
  });
}

interface Expectation {
  readonly templateNode: TemplateNode;
  /** Keys of the labels that the group declares. */
  readonly labels: readonly string[];
  /** Those that it may have registered with. A taint added later is no part of starting. */
  readonly birthTaints: readonly Taint[];
  readonly rules: TaintRules;
  /** The devices that it has published. Undefined while ResourceSlices cannot be read. */
  readonly published: readonly DevicePool[] | undefined;
}

/** What a young node has yet to do before it is what its template promised, as a clause. */
export function stillAwaited(
  node: Node,
  { templateNode, labels, birthTaints, rules, published }: Expectation,
): string | undefined {
  if (!node.ready) return "it is not Ready yet";
  const isAmong = (taints: readonly Taint[], taint: Taint): boolean => taints.some((other) => sameTaint(other, taint));
  const obstacle = node.taints.find((taint) => {
    const kind = kindOfTaint(taint, rules);
    if (kind === "startup" || taint.key === "node.kubernetes.io/not-ready") return true;
    const isUnexpected = kind === "lasting" && !isAmong(templateNode.node.taints, taint);
    return isUnexpected && taint.effect !== "PreferNoSchedule" && isAmong(birthTaints, taint);
  });
  if (obstacle) return `it still has the taint ${describeTaint(obstacle)}`;
  const [pool] = published ? unpublished(templateNode.node.devicePools ?? [], published) : [];
  if (pool) return `its driver ${pool.driver} has not published its devices yet`;
  const resource = Object.keys(templateNode.node.allocatable).find((name) => !isBasic(name) && !node.allocatable[name]);
  if (resource) return `it does not offer ${resource} yet`;
  const label = labels.find((key) => Object.hasOwn(templateNode.node.labels, key) && !Object.hasOwn(node.labels, key));
  return label && `it does not have the label ${label} yet`;
}
