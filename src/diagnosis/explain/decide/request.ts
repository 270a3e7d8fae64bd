// Which of a listener's rules an application load balancer would apply to a request.

import ipaddr from "ipaddr.js";
import { RE2JS } from "re2js";
import { describeCondition } from "../../../balancing/diff/describe.ts";
import type { Condition } from "../../../balancing/model/routing.ts";
import { isWithin } from "../../../balancing/sources/annotations/addresses.ts";
import { compilePattern } from "../../../common/patterns.ts";

export interface HttpRequest {
  readonly method: string;
  /** Without a port. */
  readonly host: string;
  /** The port that a Host header names. */
  readonly hostPort?: number;
  readonly path: string;
  readonly query: readonly (readonly [key: string, value: string])[];
  /** Names are in lower case. */
  readonly headers: readonly (readonly [name: string, value: string])[];
  readonly sourceIp: string | undefined;
}

/** Undefined when it cannot be determined. */
type Match = boolean | undefined;

const wildcardSource = (one: string): string => (one === "*" ? ".*" : one === "?" ? "." : RE2JS.quote(one));

/** `*` stands for any text, dots and slashes included, and `?` for one character. */
export function matchesWildcard(pattern: string, text: string, ignoresCase: boolean): boolean {
  const source = [...pattern].map(wildcardSource).join("");
  return RE2JS.compile(source, RE2JS.DOTALL | (ignoresCase ? RE2JS.CASE_INSENSITIVE : 0)).matches(text);
}

/** In a query condition, a backslash makes the wildcard after it literal. */
function matchesQueryText(pattern: string, text: string): boolean {
  const source = pattern.replace(/\\([*?])|./gsu, (one, escaped?: string) =>
    escaped ? RE2JS.quote(escaped) : wildcardSource(one),
  );
  return RE2JS.compile(source, RE2JS.DOTALL | RE2JS.CASE_INSENSITIVE).matches(text);
}

function matchesRegex(pattern: string, text: string, ignoresCase: boolean): Match {
  try {
    return compilePattern(pattern, ignoresCase ? RE2JS.CASE_INSENSITIVE : 0)
      .matcher(text)
      .find();
  } catch {
    return undefined;
  }
}

const anyOf = (matches: readonly Match[]): Match =>
  matches.includes(true) || (matches.includes(undefined) ? undefined : false);

function meets(request: HttpRequest, condition: Condition): Match {
  const among = (
    { values, regex }: { values: readonly string[]; regex: boolean },
    texts: readonly string[],
    ignoresCase: boolean,
  ): Match =>
    anyOf(
      values.flatMap((value) =>
        texts.map((text) => (regex ? matchesRegex : matchesWildcard)(value, text, ignoresCase)),
      ),
    );
  const { sourceIp } = request;
  switch (condition.field) {
    case "host-header":
      return among(condition, [request.host], true);
    case "path-pattern":
      return among(condition, [request.path], false);
    case "http-header":
      return among(
        condition,
        request.headers.flatMap(([name, value]) => (name === condition.name.toLowerCase() ? value : [])),
        true,
      );
    case "http-request-method":
      return condition.values.includes(request.method);
    case "source-ip":
      return sourceIp !== undefined && ipaddr.isValid(sourceIp)
        ? condition.values.some((range) => isWithin(sourceIp, range))
        : undefined;
    case "query-string":
      return condition.values.some(({ key = "*", value }) =>
        request.query.some((pair) => matchesQueryText(key, pair[0]) && matchesQueryText(value, pair[1])),
      );
  }
}

interface MatchedRule<Rule> {
  /** Undefined leaves the request to the listener's default. */
  readonly rule: Rule | undefined;
  /** Earlier rules for the same host and path, with the conditions that the request fails or leaves open. */
  readonly passedOver: readonly { readonly rule: Rule; readonly needs: readonly string[]; readonly isOpen: boolean }[];
}

/** @param rules by rising priority */
export function matchRule<Rule extends { readonly conditions: readonly Condition[] }>(
  rules: readonly Rule[],
  request: HttpRequest,
): MatchedRule<Rule> {
  const passedOver: MatchedRule<Rule>["passedOver"][number][] = [];
  for (const rule of rules) {
    const unmet = rule.conditions
      .map((condition) => ({ condition, match: meets(request, condition) }))
      .filter(({ match }) => !match);
    if (unmet.length === 0) return { rule, passedOver };
    const isElsewhere = unmet.some(
      ({ condition: { field }, match }) => match === false && (field === "host-header" || field === "path-pattern"),
    );
    if (isElsewhere) continue;
    passedOver.push({
      rule,
      needs: unmet.map(({ condition }) => describeCondition(condition)),
      isOpen: unmet.every(({ match }) => match === undefined),
    });
  }
  return { rule: undefined, passedOver };
}
