// How a group's real nodes differ from what it declares, and whether its next node will too.
import { unique } from "../../../common/collections.ts";
import { describeTaint } from "../../fit/matching.ts";
import type { Taint } from "../../fit/objects.ts";
import { estimate, isBasic } from "./estimate.ts";
import type { NodeGroup } from "./group.ts";
import { isPublishedAsDevices } from "./observed-devices.ts";
import type { SampleNode } from "./sample-node.ts";
import { kindOfTaint, sameTaint, type TaintRules } from "./taints.ts";

export interface TemplateMismatch {
  readonly extraTaints: readonly Taint[];
  readonly missingTaints: readonly Taint[];
  readonly missingLabels: readonly string[];
  readonly missingResources: readonly string[];
  /** Those of the taints and labels that a node was seen to register with, or without. The rest may be edits. */
  readonly confirmed?: readonly string[];
}

export const noMismatch: TemplateMismatch = {
  extraTaints: [],
  missingTaints: [],
  missingLabels: [],
  missingResources: [],
};

/** What is sure to hold for the group's next node. */
export function confirmedOf(surprises: TemplateMismatch): TemplateMismatch {
  const { extraTaints, missingTaints, missingLabels, confirmed = [] } = surprises;
  const isConfirmed = (taint: Taint): boolean => confirmed.includes(describeTaint(taint));
  return {
    ...surprises,
    extraTaints: extraTaints.filter(isConfirmed),
    missingTaints: missingTaints.filter(isConfirmed),
    missingLabels: missingLabels.filter((key) => confirmed.includes(key)),
  };
}

const includes = (taints: readonly Taint[], taint: Taint): boolean => taints.some((other) => sameTaint(other, taint));

/** Those that every node has, and that none is known to have been given after it registered. */
function extraTaintsOf({ declared }: NodeGroup, nodes: readonly SampleNode[], known: TemplateMismatch): Taint[] {
  const isAdded = ({ birth, predates }: SampleNode, taint: Taint): boolean =>
    birth ? !includes(birth.taints, taint) : predates(taint);
  return (nodes[0]?.node.taints ?? []).filter(
    (taint) =>
      !includes(declared.taints, taint) &&
      nodes.every((sample) => includes(sample.node.taints, taint) && !isAdded(sample, taint)) &&
      (includes(known.extraTaints, taint) || nodes.some(({ mature }) => mature)),
  );
}

/** @param nodes the Ready ones from the group's present launch settings */
export function findMismatch(
  group: NodeGroup,
  nodes: readonly SampleNode[],
  { known, rules, revision }: { known: TemplateMismatch; rules: TaintRules; revision: string },
): TemplateMismatch {
  const { labels, taints, resources } = group.declared;
  // An older node may lack what was declared only after its birth.
  const born = nodes.filter(({ birth }) => birth?.revision === revision);
  const tried = born.filter(({ mature }) => mature);
  const isLasting = (taint: Taint): boolean => kindOfTaint(taint, rules) === "lasting";
  const extraTaints = extraTaintsOf(group, nodes, known).filter(isLasting);
  const missingTaints = (nodes.some(({ mature }) => mature) ? taints : known.missingTaints).filter(
    (taint) =>
      isLasting(taint) && !nodes.some(({ node, birth }) => includes([...node.taints, ...(birth?.taints ?? [])], taint)),
  );
  const missingLabels = (tried.length > 0 ? Object.keys(labels) : known.missingLabels).filter(
    (key) => !nodes.some(({ node, birth }) => Object.hasOwn({ ...node.labels, ...birth?.labels }, key)),
  );
  const hardware = group.offerings.filter(({ type }) => tried.some(({ instance }) => instance.type === type.name));
  const promised = hardware.flatMap((offering) => Object.keys({ ...estimate(offering, false).capacity, ...resources }));
  const confirming = (names: readonly string[], isSeen: boolean): string[] =>
    names.filter((name) => isSeen || known.confirmed?.includes(name));
  const confirmed = [
    ...confirming(
      extraTaints.map(describeTaint),
      nodes.some(({ birth }) => birth),
    ),
    ...confirming(missingTaints.map(describeTaint), born.length > 0),
    ...confirming(missingLabels, tried.length > 0),
  ];
  return {
    ...{ extraTaints, missingTaints, missingLabels, ...(confirmed.length > 0 && { confirmed }) },
    missingResources: unique([...promised, ...known.missingResources])
      .filter((name) => !isBasic(name) && resources[name] !== 0 && !nodes.some(({ node }) => node.allocatable[name]))
      .filter(
        (name) =>
          Object.hasOwn(resources, name) || !nodes.some(({ devicePools }) => isPublishedAsDevices(name, devicePools)),
      )
      .sort(),
  };
}
