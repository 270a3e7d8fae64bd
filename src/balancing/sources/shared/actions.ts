import type { LiveBalancer } from "../../model/live.ts";
import {
  type Action,
  type Condition,
  type FixedResponseAction,
  matchKey,
  type RedirectAction,
} from "../../model/routing.ts";

export const notFound: FixedResponseAction = { type: "fixed-response", statusCode: "404", contentType: "text/plain" };

export function sslRedirectTo(port: number): RedirectAction {
  return { type: "redirect", statusCode: "HTTP_301", protocol: "HTTPS", port: String(port) };
}

const placeholders = { protocol: "#{protocol}", host: "#{host}", port: "#{port}", path: "/#{path}", query: "#{query}" };

/** AWS fills in a placeholder for each part that is left out, so the two spellings mean the same. */
export function withoutPlaceholders(redirect: RedirectAction): RedirectAction {
  const part = (name: keyof typeof placeholders): string | undefined =>
    redirect[name] === placeholders[name] ? undefined : redirect[name];
  const [protocol, host, port, path, query] = [
    part("protocol"),
    part("host"),
    part("port"),
    part("path"),
    part("query"),
  ];
  return { ...redirect, protocol, host, port, path, query };
}

/** What a listener does with a route now. Undefined conditions stand for its default actions. */
export function liveActions(
  balancer: LiveBalancer | undefined,
  port: number,
  conditions: readonly Condition[] | undefined,
): readonly Action[] | undefined {
  const listener = balancer?.listeners.find((one) => one.port === port);
  if (!conditions) return listener?.defaultActions;
  return listener?.rules.find((rule) => matchKey(rule.conditions) === matchKey(conditions))?.actions;
}

/** The port to which plain HTTP is redirected, among those of a member. */
export function securePortOf(ports: readonly (readonly [number, string | undefined])[]): number | undefined {
  const secure = ports.flatMap(([port, protocol]) => (protocol === "HTTPS" ? port : []));
  return secure.includes(443) ? 443 : secure[0];
}
