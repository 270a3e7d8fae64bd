// A route's matches as the conditions of listener rules.

import type { RouteKind, RouteMatch, ValueMatch } from "../../../api/gateway.ts";
import { compilePattern } from "../../../common/patterns.ts";
import { clauseOf, quote } from "../../../common/text.ts";
import { hostExpression } from "../../model/hosts.ts";
import { ProblemError } from "../../model/problem-error.ts";
import type { Condition } from "../../model/routing.ts";
import { attempt } from "../attempt.ts";
import type { ClassBehaviour } from "./classes.ts";
import { type OnIgnored, unsupported } from "./fault.ts";
import { pathRanks, type Rank } from "./precedence.ts";

export interface MatchContext {
  /** The field's path in the route, as in `spec.rules[0].matches[1]`. */
  readonly place: string;
  readonly behaviour: ClassBehaviour;
  readonly onIgnored: OnIgnored;
}

export interface Match {
  readonly path: Condition;
  /** Those on the method, headers and query. */
  readonly others: readonly Condition[];
  readonly rank: Rank;
  /** The path as it is written, if it is of this type. */
  readonly prefix?: string;
  readonly expression?: string;
}

const mostValues = 5;
const mostWildcards = 6;
const longestValue = 128;
const longestHeaderName = 40;
const longestLabel = 63;

/** What a path pattern may hold, besides its two wildcards. */
const plainPath = /^[\w\-.$/~"'@:+&]*$/;
const hasWildcard = (text: string): boolean => /[*?]/.test(text);

/** The expression that matches `text` and nothing else, wherever it stands. */
export const escaped = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

export const stemOf = (prefix: string): string => prefix.replace(/\/$/, "");

const onPath = (values: string[], regex = false): Condition => ({ field: "path-pattern", values, regex });

export const exactPath = (path: string): Condition =>
  plainPath.test(path) ? onPath([path]) : onPath([`^${escaped(path)}$`], true);

/** Every path below `stem`, without `stem` itself. */
export const pathsBelow = (stem: string): Condition =>
  plainPath.test(stem) ? onPath([`${stem}/*`]) : onPath([`^${escaped(stem)}/.*$`], true);

function prefixPath(stem: string): Condition {
  if (stem === "") return pathsBelow(stem);
  return plainPath.test(stem) ? onPath([stem, `${stem}/*`]) : onPath([`^${escaped(stem)}(/.*)?$`], true);
}

function checkedExpression(source: string, { place }: MatchContext): string {
  try {
    if (source.length <= longestValue) compilePattern(source);
    return source;
  } catch (error) {
    const why = clauseOf(error instanceof Error ? error.message : String(error));
    throw unsupported(
      place,
      `has the regular expression ${quote(source)}, which cannot be used: ${why}`,
      "Write it in RE2's syntax, which has no lookarounds or backreferences.",
    );
  }
}

function noteWildcard(
  what: string,
  value: string,
  { place, onIgnored }: MatchContext,
  advice = "Write the match as a RegularExpression, or use",
): void {
  onIgnored(
    `${place} takes * and ? in the ${what} ${quote(value)} for wildcards.`,
    `${advice} the class ballast/gateway, which matches the text itself.`,
  );
}

function noteLiteral(what: string, { place, onIgnored }: MatchContext): void {
  onIgnored(
    `${place} has a regular expression on ${what}, which this class of Gateway compares as plain text.`,
    "Use Exact matches.",
  );
}

function httpPath({ path }: RouteMatch, context: MatchContext): Omit<Match, "others"> {
  const { type = "PathPrefix", value = "/" } = path ?? {};
  const { readsTextLiterally, ranksRootLast } = context.behaviour;
  const rank = (kind: keyof typeof pathRanks): Rank => [pathRanks[kind], value.length, 0];
  if (type === "RegularExpression")
    return { path: onPath([checkedExpression(value, context)], true), rank: rank("expression"), expression: value };
  if (!value.startsWith("/"))
    throw unsupported(context.place, `has the path ${quote(value)}`, "Start it with a slash.");
  if (type === "PathPrefix")
    return {
      path: prefixPath(stemOf(value)),
      rank: rank(value === "/" && ranksRootLast ? "root" : "prefix"),
      prefix: value,
    };
  if (type !== "Exact")
    throw unsupported(
      context.place,
      `has a path of type ${quote(type)}`,
      "Use Exact, PathPrefix or RegularExpression.",
    );
  const isPattern = !readsTextLiterally && hasWildcard(value) && plainPath.test(value.replace(/[*?]/g, ""));
  if (isPattern) noteWildcard("Exact path", value, context);
  return { path: isPattern ? onPath([value]) : exactPath(value), rank: rank("exact") };
}

/** `^` and `$`, but not escaped or in a class, which the first group keeps. A part of the path is matched whole. */
const anchors = /(\\.|\[\^?\]?(?:\\.|[^\]])*\])|[$^]/g;

function grpcPath({ method: named }: RouteMatch, context: MatchContext): Omit<Match, "others"> {
  if (typeof named !== "object") return { path: pathsBelow(""), rank: [pathRanks.none, 0, 0] };
  const { type = "Exact", service, method } = named;
  if (!service && !method)
    throw unsupported(context.place, "names neither a service nor a method", "Name one, or remove the field.");
  const rank = [type === "Exact" ? pathRanks.exact : pathRanks.expression, service?.length ?? 0, method?.length ?? 0];
  const pattern = `/${service || "*"}/${method || "*"}`;
  if (type === "Exact") return { path: onPath([pattern]), rank };
  if (!context.behaviour.readsTextLiterally && plainPath.test(pattern.replace(/[*?]/g, ""))) {
    noteLiteral("the method", context);
    return { path: onPath([pattern]), rank };
  }
  const part = (source: string | undefined): string =>
    source ? `(?:${checkedExpression(source, context).replace(anchors, "$1")})` : "[^/]+";
  return { path: onPath([`^/${part(service)}/${part(method)}$`], true), rank };
}

/** Upstream reads a list, in which a backslash escapes the next character. */
function splitAtCommas(value: string): string[] {
  const parts = [...`${value},`.matchAll(/((?:\\.(?!$)|[^,])*),/gs)];
  return parts.map(([, part = ""]) => part.replace(/\\(.)/gs, "$1"));
}

function headerCondition(
  { type = "Exact", name, value }: ValueMatch,
  kind: RouteKind,
  context: MatchContext,
): Condition {
  const { place, behaviour } = context;
  if (name.toLowerCase() === "host")
    throw unsupported(place, "matches the Host header, which AWS refuses", "Put the host in spec.hostnames.");
  if (name.length > longestHeaderName || name.includes("*"))
    throw unsupported(
      place,
      `has the header name ${quote(name)}`,
      `AWS allows ${longestHeaderName} characters, and no *. Match another header.`,
    );
  const matching = (values: string[], regex = false): Condition => ({ field: "http-header", name, values, regex });
  if (type !== "Exact" && (behaviour.readsTextLiterally || kind === "HTTPRoute"))
    return matching([checkedExpression(value, context)], true);
  if (behaviour.readsTextLiterally)
    return hasWildcard(value) ? matching([`^${escaped(value)}$`], true) : matching([value]);
  if (type !== "Exact") noteLiteral(`the header ${quote(name)}`, context);
  else if (hasWildcard(value)) noteWildcard("header value", value, context);
  return matching(splitAtCommas(value));
}

function queryCondition({ type = "Exact", name, value }: ValueMatch, context: MatchContext): Condition {
  const { place, behaviour } = context;
  if (type !== "Exact" && behaviour.readsTextLiterally)
    throw unsupported(
      place,
      `has a regular expression on the query parameter ${quote(name)}, which an ALB cannot match`,
      "Use Exact matches.",
    );
  if (type !== "Exact") noteLiteral(`the query parameter ${quote(name)}`, context);
  else if (!behaviour.readsTextLiterally && hasWildcard(name + value))
    noteWildcard("query parameter", `${name}=${value}`, context, "Use");
  const text = (written: string): string => (behaviour.readsTextLiterally ? written.replace(/[*?]/g, "\\$&") : written);
  return { field: "query-string", values: [{ key: text(name), value: text(value) }] };
}

/** The specification counts only the first match on a header, whose name has no case. */
function distinctHeaders(headers: readonly ValueMatch[]): ValueMatch[] {
  return headers.filter((one) => one === headers.find(({ name }) => name.toLowerCase() === one.name.toLowerCase()));
}

/** @throws ConditionError */
export function matchOf(match: RouteMatch, kind: RouteKind, context: MatchContext): Match {
  const { queryParams = [], headers: written = [] } = match;
  const headers = context.behaviour.readsTextLiterally ? distinctHeaders(written) : written;
  const methods = typeof match.method === "string" ? [match.method] : [];
  const path = kind === "GRPCRoute" ? grpcPath(match, context) : httpPath(match, context);
  return {
    ...path,
    rank: [...path.rank, methods.length, headers.length, queryParams.length],
    others: [
      ...headers.map((header) => headerCondition(header, kind, context)),
      ...queryParams.map((parameter) => queryCondition(parameter, context)),
      ...methods.map((method): Condition => ({ field: "http-request-method", values: [method] })),
    ],
  };
}

export function hostConditions(host: string | undefined, { toleratesHostPort }: ClassBehaviour): Condition[] {
  if (host === undefined) return [];
  const expression = hostExpression(host);
  // A plain condition needs a dot.
  const regex = (toleratesHostPort || !host.includes(".")) && expression.length <= longestValue;
  return [{ field: "host-header", values: [regex ? expression : host], regex }];
}

const textsOf = (condition: Condition): readonly string[] =>
  condition.field === "query-string"
    ? condition.values.flatMap(({ key = "", value }) => [key, value])
    : condition.values;

/** @throws ConditionError for conditions that AWS would refuse */
export function checkLimits(conditions: readonly Condition[], place: string): void {
  const count = conditions.reduce((sum, { values }) => sum + values.length, 0);
  if (count > mostValues) {
    const fault = `matches on ${count} values, of which the host makes one and a PathPrefix two, and AWS allows ${mostValues}`;
    throw unsupported(place, fault, "Match on fewer, or write the path as Exact or as a RegularExpression.");
  }
  for (const condition of conditions) {
    const odd = textsOf(condition).find((text) => text.length > longestValue || !/^[ -~]+$/.test(text));
    if (odd !== undefined)
      throw unsupported(
        place,
        `needs the ${condition.field} value ${quote(odd)}`,
        `AWS allows 1 to ${longestValue} characters of printable ASCII. Shorten or change it.`,
      );
    const isPlainHost = condition.field === "host-header" && !condition.regex;
    const label =
      isPlainHost && condition.values.flatMap((host) => host.split(".")).find(({ length }) => length > longestLabel);
    if (label)
      throw unsupported(
        place,
        `has the host label ${quote(label)}`,
        `DNS allows ${longestLabel} characters. Shorten it.`,
      );
  }
  const patterns = conditions.flatMap((one) => ("regex" in one && one.regex ? [] : textsOf(one)));
  const wildcards = patterns.join("").replace(/[^*?]/g, "").length;
  if (wildcards > mostWildcards)
    throw unsupported(
      place,
      `needs ${wildcards} of the characters * and ?, and AWS allows ${mostWildcards}`,
      "Use fewer, or a RegularExpression.",
    );
}

export const fitsLimits = (conditions: readonly Condition[]): boolean =>
  !(attempt(() => checkLimits(conditions, "")) instanceof ProblemError);
