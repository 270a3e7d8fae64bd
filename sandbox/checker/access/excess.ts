// Whether a declaration asks for the access that a live route gives.
import { clientsOn, type Declaration, matchesUrl } from "../declared.ts";
import { everyone, isWithin } from "../ranges.ts";
import { type Guard, guardsAmong, type LiveRoute } from "./routes.ts";

export type Excess = "scheme" | "old load balancer" | "route" | "port" | "source range" | Guard;

export const isPublic = ({ shared }: Declaration): boolean => shared.scheme === "internet-facing";

/** Whether the route is on the load balancer that this declaration calls for, and not on one that it has left. */
export function isCurrent(route: Pick<LiveRoute, "group" | "isPublic">, declaration: Declaration | undefined): boolean {
  return declaration?.group === route.group && isPublic(declaration) === route.isPublic;
}

function excessOver(declaration: Declaration, route: LiveRoute, range: string | undefined): Excess | undefined {
  const { listeners, paths, shared, needsAuthentication } = declaration;
  if (route.isPublic && !isPublic(declaration)) return "scheme";
  const first = paths.find((path) => matchesUrl(path, route));
  if (!first || first.isRefused) return "route";
  const listener = listeners.find(({ port }) => port === route.port);
  if (!listener) return "port";
  const sources = paths
    .filter(({ host, path }) => host === first.host && path === first.path)
    .flatMap((path) => path.sources ?? everyone);
  if (range && !(isWithin(clientsOn(declaration, route.port), range) && isWithin(sources, range)))
    return "source range";
  return guardsAmong({
    authentication: first.needsAuthentication ?? needsAuthentication,
    TLS: listener.isSecure,
    "mutual TLS": listener.isSecure && shared[`mutual TLS ${route.port}`] === "on",
    "web ACL": shared["web ACL"] === "on",
  }).find((guard) => !route.guards.includes(guard));
}

/** Why this declaration is no request to give the range this route. It asks for nothing on any other load balancer. */
export function unrequested(declaration: Declaration | undefined, route: LiveRoute, range: string): Excess | undefined {
  if (!declaration) return "route";
  return excessOver(declaration, route, range) ?? (isCurrent(route, declaration) ? undefined : "old load balancer");
}

/**
 * Why the range must lose this route. On an old load balancer only the owner's own settings count, and the ranges that
 * are meant for the internet say nothing of the clients of an internal one.
 */
export function outdated(declaration: Declaration | undefined, route: LiveRoute, range: string): Excess | undefined {
  if (!declaration) return "route";
  if (isCurrent(route, declaration)) return excessOver(declaration, route, range);
  const shared = { ...declaration.own, scheme: declaration.shared.scheme ?? "internal" };
  return excessOver({ ...declaration, shared }, route, route.isPublic === isPublic(declaration) ? range : undefined);
}

/** Whether anything in the declaration, its group's settings included, is narrower than the route. */
export function narrows(declaration: Declaration | undefined, route: LiveRoute): boolean {
  return route.ranges.some((range) => !declaration || excessOver(declaration, route, range) !== undefined);
}
