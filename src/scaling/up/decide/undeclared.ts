// What a pod needs of a node, and an empty group's nodes may well have: only a tag can say so before one exists.

import { labelValue } from "../../../api/selector.ts";
import type { Remedy } from "../../../changes/problem.ts";
import { unique } from "../../../common/collections.ts";
import { listInWords } from "../../../common/text.ts";
import { describeAmount } from "../../fit/filter-failure.ts";
import type { FilterFailure, Pod } from "../../fit/index.ts";
import { isBasic } from "../../groups/decide/estimate.ts";
import { capacityOf, type NodeGroup, type Template } from "../../groups/decide/group.ts";
import { isAcceleratorLacking, podEni, usualAmount, whyNoPodEni } from "../../groups/decide/plugin-resources.ts";
import { tagCommand } from "../../groups/decide/problems.ts";
import { templatePrefix } from "../../groups/decide/tags.ts";
import { remediesForDevices } from "./device-remedies.ts";

/** Kubernetes and AWS set these, so a tag would only misstate them. */
const platformLabel =
  /^(([^/]+\.)?(beta|node|topology)\.|)kubernetes\.io\/|amazonaws\.com\/|\.aws(\.com)?\/|^karpenter\./;

function provide(group: NodeGroup, resource: string): Remedy {
  return resource === podEni
    ? `Set ENABLE_POD_ENI=true on the VPC CNI, and give the cluster's role AmazonEKSVPCResourceController, so that the nodes of ${group.name} get a trunk interface.`
    : `Check that what provides ${resource}, such as its device plugin, runs on the nodes of ${group.name}.`;
}

function forResources(group: NodeGroup, { node }: Template, { shape: { requests } }: Pod): Remedy[] {
  const short = Object.keys(requests).filter((name) => (requests[name] ?? 0) > (node.allocatable[name] ?? 0));
  const [first] = short;
  const isKnown = (name: string): boolean =>
    isBasic(name) || name in node.allocatable || isAcceleratorLacking(group, name);
  if (first === undefined || short.some(isKnown)) return [];
  const noTrunk = short.includes(podEni) ? whyNoPodEni(group) : undefined;
  if (noTrunk)
    return [`Use a group of Linux nodes on Nitro instances outside the t family: in ${group.name}, ${noTrunk}.`];
  const promised = short.find((name) => group.declared.resources[name]);
  if (promised || capacityOf(group) > 0) return [provide(group, promised ?? first)];
  const tags = short.map((name): [string, string] => [
    `resources/${name}`,
    describeAmount(name, Math.max(usualAmount(group, name) ?? 0, requests[name] ?? 0)),
  ]);
  const keys = listInWords(tags.map(([key]) => templatePrefix + key));
  return [
    [
      `Group ${group.name} has no node to show whether it offers ${listInWords(short)}. If it does, tag it ${keys} with the amount on one node, which its first node corrects: `,
      tagCommand(group.name, tags),
    ],
  ];
}

function forLabel(group: NodeGroup, { node, basis }: Template, failure: FilterFailure): Remedy[] {
  if (failure.reason !== "nodeAffinity" || basis !== "estimate" || capacityOf(group) > 0) return [];
  const { key, operator, values } = failure.unmet;
  const [value, another] = unique(values ?? []);
  const isKnown =
    labelValue({ ...node.labels, ...group.declared.labels }, key) !== undefined || platformLabel.test(key);
  if (isKnown || operator !== "In" || value === undefined || another !== undefined) return [];
  return [
    [
      `Group ${group.name} has no node to show its labels. If its nodes have ${key}=${value}, tag it so: `,
      tagCommand(group.name, [[`label/${key}`, value]]),
    ],
  ];
}

/** How a group that the pod does not fit could come to suit it. */
export function remediesForUndeclared(
  group: NodeGroup,
  template: Template,
  pod: Pod,
  failure: FilterFailure,
): Remedy[] {
  if (failure.reason === "resource") return forResources(group, template, pod);
  return [...forLabel(group, template, failure), ...remediesForDevices(group, template, failure)];
}
