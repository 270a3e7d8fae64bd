import type { RouteFilter } from "../../../api/gateway.ts";
import { quote } from "../../../common/text.ts";
import type { Condition, RedirectAction, Transform } from "../../model/routing.ts";
import { withoutPlaceholders } from "../shared/actions.ts";
import { unsupported } from "./fault.ts";
import { escaped, exactPath, type Match, type MatchContext, pathsBelow, stemOf } from "./matches.ts";
import { literalPath, replacementOf, upstreamPrefixRewrite, urlRewrite } from "./rewrites.ts";

type RedirectFilter = NonNullable<RouteFilter["requestRedirect"]>;

/** What one listener rule does for a match. */
export interface Redirection {
  readonly path: Condition;
  readonly action: RedirectAction;
  readonly transforms: readonly Transform[];
}

interface Origin {
  readonly port: number;
  readonly protocol: string;
}

const longestPart = 128;

/** All of a redirect but its path. */
function destinationOf(filter: RedirectFilter, origin: Origin, place: string): RedirectAction {
  const { scheme, hostname, statusCode = 302 } = filter;
  if (statusCode !== 301 && statusCode !== 302)
    throw unsupported(place, `redirects with the status ${statusCode}, which an ALB cannot send`, "Use 301 or 302.");
  const protocol = scheme?.toUpperCase();
  const usualPort =
    protocol &&
    new Map([
      ["HTTP", 80],
      ["HTTPS", 443],
    ]).get(protocol);
  if (scheme && !usualPort) throw unsupported(place, `redirects to the scheme ${quote(scheme)}`, "Use http or https.");
  if (protocol === "HTTP" && origin.protocol === "HTTPS")
    throw unsupported(
      place,
      `redirects from HTTPS on port ${origin.port} to HTTP, which an ALB refuses`,
      "Redirect to https, or attach the route only to HTTP listeners.",
    );
  const port = filter.port ?? usualPort;
  return { type: "redirect", statusCode: `HTTP_${statusCode}`, protocol, host: hostname, port: port?.toString() };
}

/** AWS refuses such an action, whatever it does to the query, or a transform to the path. */
function isLoop(action: RedirectAction, origin: Origin): boolean {
  const { protocol = origin.protocol, port = String(origin.port), host, path } = withoutPlaceholders(action);
  return protocol === origin.protocol && port === String(origin.port) && !host && !path;
}

/** A redirect can name the whole path but no part of it, so a transform takes the prefix off first. */
function prefixRedirections(prefix: string, replacement: string, action: RedirectAction): Redirection[] {
  const [from, to] = [stemOf(prefix), literalPath(stemOf(replacement))];
  const below = { path: pathsBelow(from), action: { ...action, path: `${to}/#{path}` } };
  if (from === "") return [{ ...below, transforms: [] }];
  return [
    { path: exactPath(from), action: { ...action, path: to || "/" }, transforms: [] },
    { ...below, transforms: [urlRewrite(`^${escaped(from)}/`, "/")] },
  ];
}

function withPath(
  { path }: RedirectFilter,
  action: RedirectAction,
  match: Match,
  origin: Origin,
  context: MatchContext,
): Redirection[] {
  const whole = { path: match.path, action, transforms: [] };
  if (!path) return [whole];
  const { readsTextLiterally } = context.behaviour;
  const replacement = replacementOf(path, match, context.place);
  if (path.type === "ReplaceFullPath") {
    const isVerbatim = !readsTextLiterally && !replacement.includes("?");
    return [{ ...whole, action: { ...action, path: (isVerbatim ? replacement : literalPath(replacement)) || "/" } }];
  }
  const { prefix = "/" } = match;
  const asUpstream =
    !readsTextLiterally && !isLoop(action, origin) && upstreamPrefixRewrite(prefix, replacement, context);
  return asUpstream ? [{ ...whole, transforms: [asUpstream] }] : prefixRedirections(prefix, replacement, action);
}

/**
 * None on the port that a redirect points to, so that one route can serve HTTP and HTTPS.
 * @throws ConditionError
 */
export function redirectionsOf(
  filter: RedirectFilter & { readonly query?: string },
  match: Match,
  origin: Origin,
  context: MatchContext,
): Redirection[] {
  const { place } = context;
  const destination = { ...destinationOf(filter, origin, place), query: filter.query };
  const redirections = withPath(filter, destination, match, origin, context);
  const tooLong = redirections
    .flatMap(({ action }) => [action.host ?? "", action.path ?? ""])
    .find(({ length }) => length > longestPart);
  if (tooLong)
    throw unsupported(place, `redirects to ${quote(tooLong)}`, `AWS allows ${longestPart} characters. Shorten it.`);
  if (!redirections.some(({ action }) => isLoop(action, origin))) return redirections;
  if (!filter.path) return [];
  throw unsupported(
    place,
    "only takes a prefix off the path, which AWS refuses as a redirect loop",
    "Set hostname in the filter too.",
  );
}
