// A Service's annotations shape the target groups of an Ingress, and never those of a route.

import type { TargetGroupProperties } from "../../../../api/gateway-configuration.ts";
import { describeRef } from "../../../../api/ref.ts";
import { labelValue } from "../../../../api/selector.ts";
import { word } from "../../../../settings/parsers.ts";
import type { DesiredTargetGroup } from "../../../model/desired.ts";
import type { ServiceObject } from "../../../model/objects.ts";
import { ProblemError } from "../../../model/problem-error.ts";
import { ingressPrefix, servicePrefix } from "../../objects.ts";
import type { GroupFields } from "./group-properties.ts";

type Counterpart = readonly [annotation: string, property: keyof TargetGroupProperties, present: string | undefined];

function counterpartsOf({ targetType, protocol, protocolVersion, healthCheck }: DesiredTargetGroup): Counterpart[] {
  const prefix = protocolVersion ? ingressPrefix : `${servicePrefix}aws-load-balancer-`;
  const ofBoth: Counterpart[] = [
    [`${prefix}${protocolVersion ? "" : "nlb-"}target-type`, "targetType", targetType],
    [`${prefix}healthcheck-path`, "healthCheckConfig", healthCheck.path],
    [`${prefix}healthcheck-port`, "healthCheckConfig", healthCheck.port],
    [`${prefix}healthcheck-protocol`, "healthCheckConfig", healthCheck.protocol],
    [`${prefix}target-group-attributes`, "targetGroupAttributes", undefined],
  ];
  if (!protocolVersion) return [...ofBoth, [`${prefix}proxy-protocol`, "targetGroupAttributes", undefined]];
  return [
    ...ofBoth,
    [`${prefix}success-codes`, "healthCheckConfig", healthCheck.successCodes],
    [`${prefix}backend-protocol`, "protocol", protocol],
    [`${prefix}backend-protocol-version`, "protocolVersion", protocolVersion],
  ];
}

/** Those that ask for something else than the group has, where no configuration says what the route should get. */
export function ignoredAnnotations(
  service: ServiceObject,
  group: DesiredTargetGroup,
  fields: GroupFields,
): ProblemError[] {
  // Its annotations are for a network load balancer of its own.
  if (!group.protocolVersion && service.spec.type === "LoadBalancer") return [];
  return counterpartsOf(group).flatMap(([annotation, property, present]) => {
    const asked = word(labelValue(service.annotations, annotation) ?? "").toLowerCase();
    if (!asked || asked === present?.toLowerCase() || fields.has(property)) return [];
    const evidence = `${annotation} on ${describeRef(service)} has no effect on a route.`;
    return new ProblemError(
      "IneffectiveAnnotation",
      evidence,
      `Set ${property} in a TargetGroupConfiguration for the Service.`,
    );
  });
}
