// Host conditions. A plain one does not match a Host header that names another port than the listener's.

import type { Condition } from "./routing.ts";

const anyPort = "(:[0-9]+)?$";

/** Matches a hostname, which may start with `*.`, whatever port follows it. */
export function hostExpression(hostname: string): string {
  return `^${hostname.replaceAll(".", "\\.").replace(/^\*/, ".+")}${anyPort}`;
}

function hostnameIn(expression: string): string | undefined {
  const hostname = expression.slice(1, -anyPort.length).replace(/^\.\+/, "*").replaceAll("\\.", ".");
  return /^(\*\.)?[\w.-]+$/.test(hostname) && hostExpression(hostname) === expression ? hostname : undefined;
}

/** The host patterns of a rule. Undefined when it takes any host, or has an expression that a user wrote. */
export function hostsOf(conditions: readonly Condition[]): readonly string[] | undefined {
  for (const condition of conditions) {
    if (condition.field !== "host-header") continue;
    if (!condition.regex) return condition.values;
    const hostnames = condition.values.flatMap((value) => hostnameIn(value) ?? []);
    if (hostnames.length === condition.values.length) return hostnames;
  }
  return undefined;
}
