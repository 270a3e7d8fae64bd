// A target group's resource ID and name, which are upstream's wherever upstream could make the group.

import { keyOf, type ObjectRef } from "../../../../api/ref.ts";
import { digestOf } from "../../../../common/digest.ts";
import type { DesiredTargetGroup } from "../../../model/desired.ts";
import type { RouteObject } from "../../../model/gateway-objects.ts";
import { scalar } from "../../annotations/json.ts";
import { matching, port as portNumber } from "../../annotations/values.ts";
import type { TranslationContext } from "../../context.ts";
import { nameAfterObject } from "../../shared/names.ts";
import type { GatewayConfiguration } from "./configuration.ts";
import type { GroupFields } from "./group-properties.ts";

interface Origin {
  readonly configuration: GatewayConfiguration;
  readonly route: RouteObject;
}

interface Identity extends Pick<DesiredTargetGroup, "resourceId" | "targetType" | "protocol" | "protocolVersion"> {
  readonly backend: ObjectRef;
  /** The name of a named port, since two of those must not share a group's name. */
  readonly port: number | string;
}

const longestTagValue = 256;

// It names the binding too, so Kubernetes' rule adds to AWS's.
const groupName = scalar(
  matching(
    "target group name",
    /^[a-z0-9]([a-z0-9-]{0,30}[a-z0-9])?$/,
    "at most 32 lower-case letters, digits and hyphens, with no hyphen at either end",
  ),
);

export function resourceIdOf({ configuration, route }: Origin, backend: ObjectRef, port: number | string): string {
  const id = `${keyOf(configuration.gateway)}:${route.namespace}-${route.name}:${route.kind}-${backend.namespace}-${backend.name}:${port}`;
  return id.length <= longestTagValue ? id : `${id.slice(0, longestTagValue - 11)}-${digestOf(id).slice(0, 10)}`;
}

/** Undefined when there is none, or when another of the Gateway's groups has it. */
function statedName(
  { configuration: { namedGroups } }: Origin,
  fields: GroupFields,
  resourceId: string,
  { live }: TranslationContext,
): string | undefined {
  const name = fields.get("targetGroupName", groupName);
  if (name === undefined) return undefined;
  const present = live.targetGroups.filter((group) => group.resourceId === resourceId).map((group) => group.name);
  const holder = namedGroups.get(name) ?? resourceId;
  if (holder !== resourceId && !present.includes(name)) {
    const fault = "it applies to several target groups, one for each route and port, and only one can have the name";
    fields.warn(
      "targetGroupName",
      fault,
      "Move it to an entry of routeConfigurations that names one route, or remove it.",
    );
    return undefined;
  }
  namedGroups.set(name, resourceId);
  if (present.length > 0 && !present.includes(name))
    fields.warn(
      "targetGroupName",
      `the target group stays ${present[0]}, because AWS sets a name only at creation`,
      "Write that name, or remove it.",
    );
  return name;
}

export function nameOf(origin: Origin, fields: GroupFields, group: Identity, context: TranslationContext): string {
  const { route, configuration } = origin;
  const controlPort = fields.get("targetControlPort", scalar(portNumber));
  if (controlPort !== undefined) {
    const fault =
      "it has no effect, since the AWS Load Balancer Controller never gave it to AWS, and Ballast does not either";
    fields.warn("targetControlPort", fault, "Remove it.");
  }
  const { backend, port, targetType, protocol, protocolVersion = "" } = group;
  const names = ({ namespace = "", name }: ObjectRef): string[] => [namespace, name];
  const objects = [...names(configuration.gateway), ...names(route), route.kind, ...names(backend)];
  const inputs = [context.settings.cluster, ...objects, port, targetType, protocol, protocolVersion, controlPort ?? ""];
  return statedName(origin, fields, group.resourceId, context) ?? nameAfterObject(route, inputs);
}
