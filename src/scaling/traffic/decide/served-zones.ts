import { labelValue } from "../../../api/selector.ts";
import { zoneLabel } from "../../../api/well-known.ts";
import type { Problem } from "../../../changes/problem.ts";
import { listInWords } from "../../../common/text.ts";
import type { NodeInfo, Pod } from "../../fit/index.ts";

/** For each target group that a pod will be behind, the zones in which its load balancer reaches it. */
export type ServedZones = readonly { readonly targetGroup: string; readonly zones: ReadonlySet<string> }[];

export const missingIn = (served: ServedZones | undefined, zone: string): ServedZones[number] | undefined =>
  served?.find(({ zones }) => !zones.has(zone));

/** For a pod whose new node is in a zone that one of its load balancers lacks. */
export function zoneProblem(pod: Pod, { node }: NodeInfo, served: ServedZones | undefined): Problem | undefined {
  const zone = labelValue(node.labels, zoneLabel);
  const missing = zone === undefined ? undefined : missingIn(served, zone);
  if (!missing) return undefined;
  const { namespace, name, uid } = pod;
  const zones = listInWords([...missing.zones].sort(), "or");
  return {
    code: "ZoneNotServed",
    subject: { apiVersion: "v1", kind: "Pod", namespace, name, uid },
    evidence: `The node for this pod is added in ${zone}, where the load balancer of ${missing.targetGroup} has no subnet. The pod would get no traffic there.`,
    remedy: `Add a subnet of ${zone} to the load balancer, as --add-discovered-subnets does, or let a node group grow in ${zones}.`,
  };
}
