// URLRewrite filters as transforms. An ALB applies a transform's expression to the path and the query together.

import type { PathModifier, RouteFilter } from "../../../api/gateway.ts";
import { compilePattern } from "../../../common/patterns.ts";
import { countOf, quote } from "../../../common/text.ts";
import type { Transform } from "../../model/routing.ts";
import { ConditionError, unsupported } from "./fault.ts";
import { escaped, type Match, type MatchContext, stemOf } from "./matches.ts";

const wholePath = "^([^?]*)";
const groupReference = /\$([1-9])/g;

export const urlRewrite = (regex: string, replace: string): Transform => ({
  type: "url-rewrite",
  rewrites: [{ regex, replace }],
});

/** Percent-encodes what would end a path, or what AWS would read as a placeholder or a group's number. */
export const literalPath = (path: string): string =>
  path.replace(/[^!-~]|[#?$\\{}]/gu, (character) => encodeURIComponent(character));

/** @throws ConditionError */
export function replacementOf(modifier: PathModifier, { prefix }: Match, place: string): string {
  const isFull = modifier.type === "ReplaceFullPath";
  if (!isFull && prefix === undefined)
    throw new ConditionError(
      "IncompatibleFilters",
      `${place} has no prefix for ReplacePrefixMatch to replace.`,
      "Match a path of type PathPrefix, or use ReplaceFullPath.",
    );
  const replacement = (isFull ? modifier.replaceFullPath : modifier.replacePrefixMatch) ?? "";
  if (replacement === "" || replacement.startsWith("/")) return replacement;
  throw unsupported(place, `has its path replaced by ${quote(replacement)}`, "Start the replacement with a slash.");
}

/** Upstream's transform for ReplacePrefixMatch. Undefined for a prefix that it would not match. */
export function upstreamPrefixRewrite(
  prefix: string,
  replacement: string,
  { place, onIgnored }: MatchContext,
): Transform | undefined {
  if (escaped(prefix) !== prefix.replaceAll(".", "\\.")) return undefined;
  const keepsSlash = replacement === "" || replacement.endsWith("/");
  if (prefix.endsWith("/") && !keepsSlash)
    onIgnored(
      `${place} replaces the prefix ${quote(prefix)} by ${quote(replacement)}, and this class of Gateway drops the slash that follows.`,
      "End the replacement with a slash.",
    );
  return urlRewrite(`(^${prefix}(/)?)`, keepsSlash ? replacement || "/" : `${replacement}$2`);
}

function prefixRewrite(prefix: string, replacement: string): Transform {
  const [from, to] = [escaped(stemOf(prefix)), literalPath(stemOf(replacement))];
  if (to === "") return urlRewrite(`^${from}/?`, "/");
  return from === "" ? urlRewrite("^/", `${to}/`) : urlRewrite(`^${from}`, to);
}

/** Rewrites by the match's own expression, changed so that none of its groups can reach into the query. */
function rewriteWithGroups(expression: string, replacement: string, place: string): Transform {
  const groups = compilePattern(expression).groupCount();
  const highest = Math.max(...[...replacement.matchAll(groupReference)].map(([, number]) => Number(number)));
  if (highest > groups || groups > 8)
    throw unsupported(
      place,
      `has an expression with ${countOf(groups, "group")}, and its replacement uses $${highest}`,
      "Number only groups that the expression has, of at most 8.",
    );
  let isAnchored = false;
  const withinPath = expression.replace(/\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|[.$]/g, (token) => {
    isAnchored ||= token === "$";
    const plain = { $: "", ".": "[^?]", "\\S": "[^?\\s]", "\\W": "[^?\\w]", "\\D": "[^?\\d]" }[token];
    return plain ?? token.replace(/^\[\^([\]-]?)/, (_, first) => `[^?${first && `\\${first}`}`);
  });
  const text = replacement.split(/(\$[1-9])/).map((part, index) => (index % 2 ? part : literalPath(part)));
  return urlRewrite(`^[^?]*?(?:${withinPath})${isAnchored ? "" : "[^?]*"}(\\?|$)`, `${text.join("")}$${groups + 1}`);
}

function pathRewrite(modifier: PathModifier, match: Match, context: MatchContext): Transform {
  const { readsTextLiterally } = context.behaviour;
  const { prefix = "/", expression } = match;
  if (modifier.type === "ReplaceFullPath" && !readsTextLiterally) {
    const { replaceFullPath = "" } = modifier;
    if (expression !== undefined && replaceFullPath.match(groupReference)) {
      const evidence = `${context.place} cannot use the groups of its expression: under this class of Gateway, $1 is the whole path.`;
      context.onIgnored(evidence, "Use ReplacePrefixMatch, or the class ballast/gateway.");
    }
    return urlRewrite(wholePath, replaceFullPath);
  }
  if (modifier.type !== "ReplaceFullPath") {
    const asUpstream =
      !readsTextLiterally && match.prefix && upstreamPrefixRewrite(prefix, modifier.replacePrefixMatch ?? "", context);
    return asUpstream || prefixRewrite(prefix, replacementOf(modifier, match, context.place));
  }
  const replacement = replacementOf(modifier, match, context.place) || "/";
  if (expression !== undefined && replacement.match(groupReference))
    return rewriteWithGroups(expression, replacement, context.place);
  return urlRewrite(wholePath, literalPath(replacement));
}

/** @throws ConditionError */
export function rewritesOf(
  { path, hostname }: NonNullable<RouteFilter["urlRewrite"]>,
  match: Match,
  context: MatchContext,
): Transform[] {
  const ofHost: Transform[] = hostname
    ? [{ type: "host-header-rewrite", rewrites: [{ regex: ".*", replace: hostname }] }]
    : [];
  return path ? [pathRewrite(path, match, context), ...ofHost] : ofHost;
}
