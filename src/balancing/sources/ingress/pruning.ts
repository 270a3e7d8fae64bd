import type { RedirectAction, Routing } from "../../model/routing.ts";
import { withoutPlaceholders } from "../shared/actions.ts";

type PatternField = "host-header" | "path-pattern";

export function redirectOf({ actions }: Routing): RedirectAction | undefined {
  return actions.find((action) => action.type === "redirect");
}

function patternsOf({ conditions }: Routing, field: PatternField, regex: boolean): string[] {
  return conditions.flatMap((each) =>
    each.field === field && "regex" in each && each.regex === regex ? each.values : [],
  );
}

/** Such a rule is how one action serves HTTP and HTTPS: on the listener that it points to, it is left out. */
export function redirectsToItself(
  rule: Routing,
  listener: { readonly port: number; readonly protocol: string },
): boolean {
  const redirect = redirectOf(rule);
  if (!redirect || patternsOf(rule, "path-pattern", true).length > 0) return false;
  const { host, path, port, protocol, query } = withoutPlaceholders(redirect);
  const stays = (part: string | undefined, present: readonly string[]): boolean =>
    part === undefined || present.includes(part);
  return (
    stays(host, patternsOf(rule, "host-header", false)) &&
    stays(path, patternsOf(rule, "path-pattern", false)) &&
    stays(port, [String(listener.port)]) &&
    stays(protocol, [listener.protocol]) &&
    query === undefined
  );
}

/**
 * Whether upstream drops `later` behind a redirect. Its test is kept exactly, so that priorities agree, although it
 * takes a regular expression on the host for no condition at all.
 */
export function isPrunedBy(redirect: Routing, later: Routing): boolean {
  if (redirect.conditions.some(({ field }) => field !== "host-header" && field !== "path-pattern")) return false;
  const hosts = (rule: Routing): string[] => patternsOf(rule, "host-header", false);
  const paths = (rule: Routing): string[] => [true, false].flatMap((regex) => patternsOf(rule, "path-pattern", regex));
  const includes = (all: readonly string[], some: readonly string[]): boolean =>
    all.length === 0 || (some.length > 0 && some.every((value) => all.includes(value)));
  return (
    includes(hosts(redirect), hosts(later)) &&
    (paths(redirect).includes("/*") || includes(paths(redirect), paths(later)))
  );
}
