// Which nodes are due for retirement.

import { compareText } from "../../../common/collections.ts";
import { sha256Hex } from "../../../common/digest.ts";
import { describeDuration } from "../../drain/decide/options.ts";
import type { Node } from "../../fit/index.ts";
import { type Instance, isActive, type NodeGroup } from "../../groups/decide/group.ts";
import type { Images, Step } from "./input.ts";

/** A node that is due for retirement. */
export interface Retirement {
  readonly node: string;
  readonly reason: "age" | "outdated";
  /** Completes "because ...". */
  readonly cause: string;
}

/** Nodes that were launched together fall due up to this share of the age apart. */
const spread = 0.1;

const isConfiguration = (source: string): boolean => source.startsWith("configuration/");

function describeSource(source: string): string {
  const [id, version] = source.split(/\/(.*)/s);
  return isConfiguration(source) ? `launch configuration ${version}` : `version ${version} of launch template ${id}`;
}

/** How the instance differs from what its group would launch now, as a clause. What is unknown does not differ. */
function outdatedBecause(group: NodeGroup, { id, type, source }: Instance, images: Images): string | undefined {
  const ofType = group.offerings.filter((offering) => offering.type.name === type);
  const current = (ofType.length > 0 || group.lacksOfferings ? ofType : group.offerings).map(({ source }) => source.id);
  const [wanted] = current;
  if (wanted === undefined || source?.includes("/$")) return undefined;
  // AWS stops naming a launch configuration once it is deleted.
  if (source === undefined) return isConfiguration(wanted) ? `its group now uses ${describeSource(wanted)}` : undefined;
  if (!current.includes(source)) return `its group now uses ${describeSource(wanted)}`;
  const [has, would] = [images.ofInstance.get(id), images.ofSource.get(source)];
  return has && would && has !== would ? `its group now launches image ${would}` : undefined;
}

function isAged(node: Node, instance: Instance, maxAgeMs: number, now: number): boolean {
  const ageMs = now - node.createdAt;
  if (maxAgeMs === 0 || ageMs < maxAgeMs * (1 - spread)) return false;
  const draw = Number.parseInt(sha256Hex(instance.id).slice(0, 8), 16) / 2 ** 32;
  return ageMs >= maxAgeMs * (1 - spread * draw);
}

export function retirementOf(step: Step, group: NodeGroup, node: Node, instance: Instance): Retirement | undefined {
  const { maxAgeMs = 0, replacesOutdated = false } = step.options.get(group.name) ?? {};
  const { name } = node;
  const difference = replacesOutdated ? outdatedBecause(group, instance, step.images) : undefined;
  if (difference !== undefined)
    return { node: name, reason: "outdated", cause: `node ${name} is outdated: ${difference}` };
  if (!isAged(node, instance, maxAgeMs, step.down.now)) return undefined;
  return {
    node: name,
    reason: "age",
    cause: `node ${name} is near or past its maximum age of ${describeDuration(maxAgeMs)}`,
  };
}

/** By node name, oldest first. */
export function dueForRetirement(step: Step): Map<string, Retirement> {
  const due: [Node, Retirement][] = [];
  for (const { group, members } of step.groups.values()) {
    for (const { node, instance } of members) {
      const retirement = node && isActive(instance) ? retirementOf(step, group, node, instance) : undefined;
      if (node && retirement) due.push([node, retirement]);
    }
  }
  due.sort(([a], [b]) => a.createdAt - b.createdAt || compareText(a.name, b.name));
  return new Map(due.map(([{ name }, retirement]) => [name, retirement]));
}
