// What works on an Ingress, is valid on a Gateway or route, and does something else there or nothing.

import { listInWords, quote } from "../../../common/text.ts";
import type { RouteObject } from "../../model/gateway-objects.ts";
import type { SourceObject } from "../../model/objects.ts";
import { ProblemError } from "../../model/problem-error.ts";
import type { ProblemCollector } from "../context.ts";
import type { ResolvedGateway } from "./resolve.ts";
import { isForOtherKinds } from "./trim.ts";

function ofAnnotations({ kind, annotations }: SourceObject): ProblemError[] {
  const keys = Object.keys(annotations).filter(isForOtherKinds).sort();
  if (keys.length === 0) return [];
  const evidence = `Annotations of an Ingress or Service have no effect on this ${kind}: ${listInWords(keys, "and", 3)}.`;
  const remedy =
    "Remove them, and make those settings in a LoadBalancerConfiguration, TargetGroupConfiguration or ListenerRuleConfiguration.";
  return [new ProblemError("IneffectiveAnnotation", evidence, remedy)];
}

function ofPaths({ spec }: RouteObject): ProblemError[] {
  return (spec.rules ?? [])
    .flatMap(({ matches = [] }) => matches)
    .flatMap(({ path: { type, value = "" } = {} }) => {
      if (type !== "PathPrefix" || !value.endsWith("/*")) return [];
      const evidence = `The prefix ${quote(value)} matches only paths that have the character * there.`;
      return new ProblemError("UnreachableRule", evidence, `Write it as ${quote(value.slice(0, -2) || "/")}.`);
    });
}

export function warnOfIngressHabits({ gateway, routes }: ResolvedGateway, collector: ProblemCollector): void {
  for (const problem of ofAnnotations(gateway)) collector.warn(gateway, problem);
  for (const { route } of routes)
    for (const problem of [...ofAnnotations(route), ...ofPaths(route)]) collector.warn(route, problem);
}
