import type { HTTPIngressPath } from "../../../api/wire.ts";
import { unique } from "../../../common/collections.ts";
import { quote } from "../../../common/text.ts";
import { ProblemError } from "../../model/problem-error.ts";
import type { Condition } from "../../model/routing.ts";
import type { IngressAnnotations } from "../annotations/ingress.ts";

/** One path of one rule of an Ingress. */
export interface IngressPath extends HTTPIngressPath {
  readonly host?: string;
}

const mostValues = 5;
const longestPattern = 128;
const longestLabel = 63;

export function describeRoute({ host, path }: IngressPath): string {
  return host || path ? `The rule for ${quote(`${host ?? ""}${path ?? ""}`)}` : "The rule with no host or path";
}

const invalid = (route: IngressPath, fault: string, remedy: string): ProblemError =>
  new ProblemError("InvalidRule", `${describeRoute(route)} ${fault}.`, remedy);

/** Charts document a prefix that ends in `/*`. It is read as the prefix before that. */
export const prefixOf = (path = ""): string => (path === "/*" ? "/" : path.replace(/\/\*$/, ""));

/** Exact paths, then prefixes from the longest, then the rest as written. */
export function inMatchOrder(paths: readonly HTTPIngressPath[]): HTTPIngressPath[] {
  const ofType = (type: string): HTTPIngressPath[] => paths.filter(({ pathType }) => pathType === type);
  const prefixes = ofType("Prefix").sort((a, b) => prefixOf(b.path).length - prefixOf(a.path).length);
  const rest = paths.filter(({ pathType }) => pathType !== "Exact" && pathType !== "Prefix");
  return [...ofType("Exact"), ...prefixes, ...rest];
}

function pathConditionOf(route: IngressPath, annotations: IngressAnnotations): Condition[] {
  const { path, pathType } = route;
  const matching = (values: string[], regex = false): Condition[] => [{ field: "path-pattern", values, regex }];
  if (!path) return [];
  if (pathType !== "Exact" && pathType !== "Prefix") {
    return annotations.get("use-regex-path-match") ? matching([path.slice(1)], true) : matching([path]);
  }
  if (/[*?]/.test(pathType === "Prefix" ? prefixOf(path) : path)) {
    throw invalid(route, `has a wildcard in a path of type ${pathType}`, "Remove it, or use ImplementationSpecific.");
  }
  if (pathType === "Exact") return matching([path]);
  const stem = prefixOf(path).replace(/\/$/, "");
  return matching(stem === "" ? ["/*"] : [stem, `${stem}/*`]);
}

/** AWS takes one condition on the host and one on the path. */
function joined(route: IngressPath, parts: readonly Condition[], field: "host-header" | "path-pattern"): Condition[] {
  const own = parts.flatMap((part) => (part.field === field && "regex" in part ? [part] : []));
  const [regex, other] = unique(own.map((part) => part.regex));
  if (regex === undefined) return [];
  if (other !== undefined) {
    throw invalid(
      route,
      `mixes plain and regular-expression values of ${field}`,
      "Use one kind in the rule and its conditions.",
    );
  }
  const values = unique(own.flatMap((part) => part.values));
  const tooLong = values.find((value) => value.length > longestPattern);
  if (tooLong !== undefined) {
    throw invalid(route, `has a ${field} of ${tooLong.length} characters`, `AWS allows ${longestPattern}. Shorten it.`);
  }
  const labels = field === "host-header" && !regex ? values.flatMap((value) => value.split(".")) : [];
  const longLabel = labels.find((label) => label.length > longestLabel);
  if (longLabel !== undefined) {
    throw invalid(
      route,
      `has the host label ${quote(longLabel)}`,
      `DNS allows ${longestLabel} characters. Shorten it.`,
    );
  }
  return [{ field, values, regex }];
}

export function conditionsOf(
  route: IngressPath,
  annotated: readonly Condition[],
  annotations: IngressAnnotations,
): Condition[] {
  const host: Condition[] = route.host ? [{ field: "host-header", values: [route.host], regex: false }] : [];
  const parts = [...host, ...pathConditionOf(route, annotations), ...annotated];
  const conditions = [
    ...annotated.filter(({ field }) => field !== "host-header" && field !== "path-pattern"),
    ...joined(route, parts, "host-header"),
    ...joined(route, parts, "path-pattern"),
  ];
  const count = conditions.reduce((sum, { values }) => sum + values.length, 0);
  if (count > mostValues) {
    const fault = `matches on ${count} values, of which a Prefix path makes two, and AWS allows ${mostValues}`;
    throw invalid(route, fault, "Spread the values over several rules.");
  }
  for (const field of ["source-ip", "http-request-method"]) {
    if (conditions.filter((condition) => condition.field === field).length < 2) continue;
    throw invalid(route, `has several ${field} conditions, and AWS allows one`, "Put the values into one condition.");
  }
  return conditions.length > 0 ? conditions : [{ field: "path-pattern", values: ["/*"], regex: false }];
}
