import { labelValue } from "../../../api/selector.ts";
import { hostnameLabel, zoneLabel } from "../../../api/well-known.ts";
import { unique } from "../../../common/collections.ts";
import { quote } from "../../../common/text.ts";
import { describeAmount, type Labels, type Resources } from "../../fit/index.ts";
import { roomOf, type TemplateNode } from "../../groups/decide/group.ts";
import type { Similarity } from "./options.ts";

const ignoredLabels = new Set([
  hostnameLabel,
  zoneLabel,
  "topology.kubernetes.io/region",
  "failure-domain.beta.kubernetes.io/zone",
  "failure-domain.beta.kubernetes.io/region",
  "topology.ebs.csi.aws.com/zone",
  "topology.k8s.aws/zone-id",
  "eks.amazonaws.com/nodegroup",
  "alpha.eksctl.io/instance-id",
  "alpha.eksctl.io/nodegroup-name",
  "k8s.amazonaws.com/eniConfig",
  "kops.k8s.io/instancegroup",
  "beta.kubernetes.io/fluentd-ds-ready",
  "lifecycle",
  // These tell similar groups apart on EKS, and are known only for a group that has had a node.
  "eks.amazonaws.com/nodegroup-image",
  "eks.amazonaws.com/sourceLaunchTemplateId",
  "eks.amazonaws.com/sourceLaunchTemplateVersion",
  "k8s.io/cloud-provider-aws",
]);

function labelDifference(a: Labels, b: Labels, keys: readonly string[]): string | undefined {
  const key = keys.find((each) => labelValue(a, each) !== labelValue(b, each));
  if (key === undefined) return undefined;
  const [ours, theirs] = [a, b]
    .map((labels) => labelValue(labels, key))
    .map((value) => (value ? quote(value) : "unset"));
  return `label ${key} is ${ours} against ${theirs}`;
}

function amountDifference(
  what: string,
  [a, b]: readonly Resources[],
  ratioFor: (resource: string) => number,
): string | undefined {
  for (const resource of Object.keys({ ...a, ...b })) {
    const [ours, theirs] = [a?.[resource] ?? 0, b?.[resource] ?? 0];
    if (Math.abs(ours - theirs) <= Math.max(ours, theirs) * ratioFor(resource)) continue;
    return `${what} ${resource} is ${describeAmount(resource, ours)} against ${describeAmount(resource, theirs)}`;
  }
  return undefined;
}

/** The first thing that keeps two groups from being similar, as a clause. */
export function dissimilarity(a: TemplateNode, b: TemplateNode, rules: Similarity): string | undefined {
  if (rules.onlyLabels.length > 0) {
    const unset = rules.onlyLabels.find((key) => labelValue(a.node.labels, key) === undefined);
    return unset ? `label ${unset} is unset` : labelDifference(a.node.labels, b.node.labels, rules.onlyLabels);
  }
  const keys = unique([a, b].flatMap(({ node }) => Object.keys(node.labels))).filter(
    (key) => !ignoredLabels.has(key) && !rules.ignoredLabels.includes(key),
  );
  const labels = labelDifference(a.node.labels, b.node.labels, keys);
  // One instance type has one size, however the figures of two nodes or of an estimate differ.
  if (labels !== undefined || (a.instanceType !== undefined && a.instanceType === b.instanceType)) return labels;
  return (
    amountDifference("capacity of", [a.capacity, b.capacity], (name) => (name === "memory" ? rules.memoryRatio : 0)) ??
    amountDifference("allocatable", [a.node.allocatable, b.node.allocatable], () => rules.allocatableRatio) ??
    amountDifference("free", [roomOf(a), roomOf(b)], () => rules.freeRatio)
  );
}
