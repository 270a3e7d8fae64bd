import { hostnameLabel } from "../../../api/well-known.ts";
import { filterRecord, groupBy, unique } from "../../../common/collections.ts";
import { canonicalJson, digestOf } from "../../../common/digest.ts";
import type { DevicePool, Labels, Node, Resources } from "../../fit/objects.ts";
import { isBasic, type NodeResources, zoneIdLabel } from "./estimate.ts";
import type { NodeGroup } from "./group.ts";
import { observeDevices } from "./observed-devices.ts";
import type { SampleNode } from "./sample-node.ts";
import type { TaintRules } from "./taints.ts";
import { findMismatch, noMismatch, type TemplateMismatch } from "./template-mismatch.ts";

export interface ObservedType extends NodeResources {
  readonly source: string;
  /** The group's, if the nodes came from its present launch settings. */
  readonly revision: string;
  readonly devicePools?: readonly DevicePool[];
}

/** What has been observed on a group's real nodes. */
export interface ObservedTemplate {
  /** The group's, if the nodes came from its present launch settings. */
  readonly revision: string;
  /** Those that all nodes share, beyond the declared ones. `$zone` and `$type` stand for each node's own. */
  readonly labels: Labels;
  /** What they have come to share since they all finished starting, where that differs. A new node may not get it. */
  readonly laterLabels?: Labels;
  /** What static pods take, and pods that are annotated as a DaemonSet's. */
  readonly overhead: Resources;
  readonly types: Readonly<Record<string, ObservedType>>;
  readonly surprises: TemplateMismatch;
  /** When its last node went. */
  readonly emptySince?: number;
  /** So long ago that what its nodes lacked says nothing of the next. It follows from `emptySince`. */
  readonly isDated?: boolean;
}

/** A missing driver can be installed without any edit to the group, so what bars a group must expire. */
const mismatchLastsMs = 24 * 3_600_000;
const computedLabel =
  /^(beta\.|node\.)?kubernetes\.io\/(arch|instance-type)$|^(topology|failure-domain\.beta)\.kubernetes\.io\//;

const revisions = new WeakMap<NodeGroup, string>();

export function revisionOf(group: NodeGroup): string {
  const { offerings, declared, zones } = group;
  const revision =
    revisions.get(group) ?? digestOf([offerings.map(({ type, source }) => [type.name, source.id]), declared, zones]);
  revisions.set(group, revision);
  return revision;
}

/** By resource, where one that is absent counts as zero. */
export function combine(all: readonly Resources[], pick: (resource: string, amounts: number[]) => number): Resources {
  const distinct = unique(all);
  const names = unique(distinct.flatMap((resources) => Object.keys(resources)));
  const amountsOf = (name: string): number[] => distinct.map((resources) => resources[name] ?? 0);
  const combined = Object.fromEntries(names.map((name) => [name, pick(name, amountsOf(name))]));
  return filterRecord(combined, (_, amount) => amount > 0);
}

const least = (_: string, amounts: number[]): number => Math.min(...amounts);
/** One node's late or broken plugin says nothing of the next node's. */
const dependable = (name: string, amounts: number[]): number => Math[isBasic(name) ? "min" : "max"](...amounts);

export function leastOf(all: readonly Resources[]): Resources {
  return combine(all, least);
}

/** A limit that is absent is no limit. */
export function tightestOf(limits: readonly Resources[]): Resources {
  return combine(limits, (_, amounts) => Math.min(...amounts.filter((amount) => amount > 0)));
}

/** A label that kubectl set after the node had started is that node's alone. It had another value, or none, before. */
export function withoutLateEdits(node: Node, atBirth: Labels | undefined, startupMs: number): Labels {
  const late = (node.kubectlLabels ?? []).filter(({ at }) => at - node.createdAt >= startupMs).map(({ key }) => key);
  if (late.length === 0) return node.labels;
  return {
    ...filterRecord(node.labels, (key) => !late.includes(key)),
    ...filterRecord(atBirth ?? {}, (key) => late.includes(key)),
  };
}

function generalised({ node, labels, instance }: SampleNode, key: string): string | undefined {
  const value = labels[key];
  if (value === instance.zone) return "$zone";
  if (value === instance.type) return "$type";
  return value === instance.id || value === node.name || value === node.labels[hostnameLabel] ? undefined : value;
}

function sharedLabels(samples: readonly SampleNode[], declared: Labels): Labels {
  const [first] = samples;
  const entries = Object.keys(first?.labels ?? {}).flatMap((key): [string, string][] => {
    const value = first && generalised(first, key);
    if (value === undefined || key === zoneIdLabel || computedLabel.test(key)) return [];
    const isShared = samples.every((sample) => generalised(sample, key) === value);
    return isShared && first?.labels[key] !== declared[key] ? [[key, value]] : [];
  });
  return Object.fromEntries(entries);
}

/** Labels that change once every node has finished starting may be anyone's edit, and replace nothing. */
function labelsShownBy(
  samples: readonly SampleNode[],
  declared: Labels,
  earlier: ObservedTemplate | undefined,
): Pick<ObservedTemplate, "labels" | "laterLabels"> {
  const shared = sharedLabels(samples, declared);
  if (!earlier || samples.some(({ mature }) => !mature)) return { labels: shared };
  const wasSetByHand = (key: string, value: string): boolean =>
    samples.some(({ node, labels }) => node.labels[key] === value && labels[key] !== value);
  const labels = filterRecord(earlier.labels, (key, value) => !wasSetByHand(key, value));
  return canonicalJson(labels) === canonicalJson(shared) ? { labels } : { labels, laterLabels: shared };
}

function observeType(
  samples: readonly SampleNode[],
  revision: string,
  earlier: ObservedType | undefined,
): ObservedType {
  const source = samples[0]?.instance.source ?? "";
  // A newcomer's plugins may not have started yet.
  const isTooEarly = earlier?.source === source && !samples.some(({ mature }) => mature);
  const figures = (key: "capacity" | "allocatable"): Resources => ({
    ...(isTooEarly && filterRecord(earlier[key], (name) => !isBasic(name))),
    ...combine(
      samples.map(({ node }) => node[key]),
      dependable,
    ),
  });
  const limits = samples.map(({ volumeLimits }) => volumeLimits ?? {});
  const devicePools = observeDevices(samples, earlier?.devicePools);
  return {
    source,
    revision,
    capacity: figures("capacity"),
    allocatable: figures("allocatable"),
    volumeLimits: { ...earlier?.volumeLimits, ...tightestOf(limits) },
    ...(devicePools.length > 0 && { devicePools }),
  };
}

function remembered(observation: ObservedTemplate, now: number): ObservedTemplate {
  const { emptySince = now } = observation;
  const isDated = now - emptySince >= mismatchLastsMs;
  return { ...observation, emptySince, ...(isDated && { isDated, surprises: noMismatch }) };
}

interface NodeSamples {
  readonly samples: readonly SampleNode[];
  readonly overheadOf: (node: Node) => Resources;
  readonly rules: TaintRules;
  readonly now: number;
}

/** Nodes from the present launch settings take precedence. Older ones only fill gaps. */
export function observeTemplate(
  group: NodeGroup,
  earlier: ObservedTemplate | undefined,
  evidence: NodeSamples,
): ObservedTemplate | undefined {
  const ready = evidence.samples.filter(({ node }) => node.ready && node.deletedAt === undefined);
  if (ready.length === 0) return earlier && remembered(earlier, evidence.now);

  const present = revisionOf(group);
  const sources = new Set(group.offerings.map(({ source }) => source.id));
  const isCurrent = ({ instance }: SampleNode): boolean => sources.has(instance.source ?? "");
  const types = new Map(Object.entries(earlier?.types ?? {}));
  for (const [type = "", ofType] of groupBy(ready, ({ instance }) => instance.type)) {
    const [current, known] = [ofType.filter(isCurrent), types.get(type)];
    if (current.length > 0) types.set(type, observeType(current, present, known));
    else if (!sources.has(known?.source ?? "")) types.set(type, observeType(ofType, "", known));
  }
  const inUse = filterRecord(Object.fromEntries(types), (name) =>
    group.offerings.some(({ type }) => type.name === name),
  );

  const current = ready.filter(isCurrent);
  const isUpToDate = earlier?.revision === present;
  if (current.length === 0 && isUpToDate) return { ...remembered(earlier, evidence.now), types: inUse };
  const best = current.length > 0 ? current : ready;
  const overheads = best.slice(0, 3).map(({ node }) => evidence.overheadOf(node));
  const revision = current.length > 0 ? present : "";
  const known = isUpToDate ? earlier.surprises : noMismatch;
  return {
    revision,
    ...labelsShownBy(best, group.declared.labels, earlier?.revision === revision ? earlier : undefined),
    overhead: combine(overheads, (_, amounts) => Math.max(...amounts)),
    types: inUse,
    surprises: findMismatch(group, current, { known, rules: evidence.rules, revision: present }),
  };
}
