// Routes and settings in the words of logs and plans.
import type { Difference } from "../../changes/change.ts";
import { unique } from "../../common/collections.ts";
import type { IngressPermission } from "../model/desired.ts";
import { hostsOf } from "../model/hosts.ts";
import type { Action, Condition, Transform } from "../model/routing.ts";

type Fields = Readonly<Record<string, string | number | boolean | undefined>>;

/** The fields of `to` that differ. One that `to` leaves undefined is left alone. */
export function differencesOf(from: Fields, to: Fields, prefix = ""): Difference[] {
  const shown = (name: string): string | undefined =>
    Object.hasOwn(from, name) && from[name] !== undefined ? String(from[name]) : undefined;
  return Object.entries(to)
    .filter(([name, value]) => value !== undefined && String(value) !== shown(name))
    .map(([name, value]) => ({ field: `${prefix}${name}`, from: shown(name), to: String(value) }));
}

export const sortedList = (items: readonly string[]): string => unique(items).sort().join(", ");

/** The name within an ELB ARN. */
export const nameInArn = (arn: string): string => /:targetgroup\/([^/]+)/.exec(arn)?.[1] ?? arn;

export function describeCondition(condition: Condition): string {
  if (condition.field === "query-string") {
    return `query ${condition.values.map(({ key, value }) => (key ? `${key}=${value}` : value)).join(" or ")}`;
  }
  const hosts = hostsOf([condition]);
  if (hosts) return `host ${hosts.join(" or ")}`;
  const names = { "host-header": "host", "path-pattern": "path", "http-request-method": "method", "source-ip": "from" };
  const subject = condition.field === "http-header" ? `header ${condition.name}` : names[condition.field];
  return `${subject} ${"regex" in condition && condition.regex ? "~ " : ""}${condition.values.join(" or ")}`;
}

export const describeConditions = (conditions: readonly Condition[]): string =>
  conditions.map(describeCondition).sort().join(", ");

function describeAction(action: Action): string {
  switch (action.type) {
    case "forward": {
      const groups = action.groups.map(({ group, weight }) =>
        action.groups.length > 1 ? `${nameInArn(group)} (weight ${weight ?? 1})` : nameInArn(group),
      );
      const stickiness = action.stickiness?.seconds ? ` for ${action.stickiness.seconds}s` : "";
      return `forward to ${groups.join(", ")}${action.stickiness ? `, sticky${stickiness}` : ""}`;
    }
    case "redirect": {
      const { protocol = "#{protocol}", host = "#{host}", port = "#{port}", path = "/#{path}" } = action;
      return `redirect ${action.statusCode.slice(5)} to ${protocol}://${host}:${port}${path}?${action.query ?? "#{query}"}`;
    }
    case "fixed-response":
      return `answer ${action.statusCode}${action.body ? ` ${JSON.stringify(action.body.slice(0, 60))}` : ""}`;
    case "authenticate-oidc":
      return `authenticate with ${action.issuer}`;
    case "authenticate-cognito":
      return `authenticate with ${action.userPoolArn}`;
    case "jwt-validation":
      return `check tokens from ${action.issuer}`;
  }
}

export const describeActions = (actions: readonly Action[]): string => actions.map(describeAction).join(", then ");

export function describeTransforms(transforms: readonly Transform[]): string {
  const parts = transforms.flatMap(({ type, rewrites }) =>
    rewrites.map(({ regex, replace }) => `${type} ${regex} to ${replace}`),
  );
  return parts.sort().join(", ") || "none";
}

export function describePermission({ protocol, fromPort, toPort, source }: IngressPermission): string {
  if (protocol === "-1") return `everything from ${source}`;
  const separator = protocol.startsWith("icmp") ? "/" : "-";
  return `${protocol} ${fromPort === toPort ? fromPort : `${fromPort}${separator}${toPort}`} from ${source}`;
}

export const nameListener = ({ protocol, port }: { protocol: string; port: number }): string =>
  `listener ${protocol}:${port}`;
