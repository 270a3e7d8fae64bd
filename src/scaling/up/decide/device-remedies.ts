// What to do for a pod whose devices no new node would give it.
import { deviceGroup } from "../../../api/devices.ts";
import type { Remedy } from "../../../changes/problem.ts";
import type { Unsupported } from "../../fit/device-failure.ts";
import type { FilterFailure } from "../../fit/index.ts";
import { autoScaling } from "../../groups/decide/commands.ts";
import { capacityOf, type NodeGroup, type Template } from "../../groups/decide/group.ts";

const byHand = "Size a group for it by other means";

export function remedyForUnsupported(cause: Unsupported): string {
  switch (cause.kind) {
    case "unread":
      return {
        forbidden: `Grant Ballast's role list and watch on deviceclasses, resourceslices, resourceclaims and resourceclaimtemplates in ${deviceGroup}.`,
        "not-served": `${byHand}, or upgrade to Kubernetes 1.34, which serves ${deviceGroup}/v1.`,
        interrupted: "Ballast keeps trying to read them.",
      }[cause.unread.cause];
    case "selector":
      return "Guard optional attributes with has(), and keep the selector to CEL's standard functions, quantities and versions.";
    case "search":
      return "Ask for the devices in fewer requests, or with fewer constraints.";
    case "feature":
    case "unknown":
      return `${byHand}, or claim whole devices.`;
  }
}

/** For a failure that holds on every node. */
export function remedyForObstacle(obstacle: FilterFailure): string {
  if (obstacle.reason === "unsupported") return remedyForUnsupported(obstacle.cause);
  const isMissing = obstacle.reason === "deviceClaim" && obstacle.fault === "missing";
  return isMissing ? `Create ${obstacle.object}.` : "Fix the claim.";
}

export function remediesForDevices(group: NodeGroup, { node, basis }: Template, failure: FilterFailure): Remedy[] {
  if (failure.reason === "unsupported") return [remedyForUnsupported(failure.cause)];
  if (failure.reason !== "devices" || failure.matching > 0 || node.devicePools) return [];
  if (capacityOf(group) > 0)
    return [`If the nodes of ${group.name} have such devices, check that their driver runs there.`];
  if (group.maxSize === 0 || (basis === "real nodes" && !group.offerings.some(hasAccelerators))) return [];
  return [
    [
      `Group ${group.name} has no node to show its devices. If it has such devices, start one node, and Ballast remembers them: `,
      autoScaling("set-desired-capacity", group.name, "--desired-capacity", `${group.unitsPerNode}`),
    ],
  ];
}

const hasAccelerators = ({ type }: NodeGroup["offerings"][number]): boolean => Object.keys(type.devices).length > 0;
