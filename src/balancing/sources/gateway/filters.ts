// Which of a rule's filters and fields an ALB can carry out.

import type { RouteFilter, RouteKind, RouteRule } from "../../../api/gateway.ts";
import { configurationGroup } from "../../../api/gateway-configuration.ts";
import { quote } from "../../../common/text.ts";
import { ConditionError, type OnIgnored, unsupported } from "./fault.ts";

export interface RuleFilters {
  readonly redirect?: NonNullable<RouteFilter["requestRedirect"]>;
  readonly rewrite?: NonNullable<RouteFilter["urlRewrite"]>;
  /** The names of its ListenerRuleConfigurations. */
  readonly configurations: readonly string[];
}

const inProxy = "do that in the application, or in a proxy behind the load balancer";
const onListener = "use listenerAttributes of a LoadBalancerConfiguration, which set a few headers for a whole port";

/** Each completes "Remove it, and ...". */
const alternatives = new Map([
  ["RequestHeaderModifier", `${inProxy}. URLRewrite can set the Host header`],
  ["ResponseHeaderModifier", onListener],
  ["CORS", onListener],
  ["ExternalAuth", "authenticate with a ListenerRuleConfiguration"],
  ["timeouts", "set idle_timeout.timeout_seconds in loadBalancerAttributes of a LoadBalancerConfiguration"],
  ["sessionPersistence", "set stickiness.enabled in targetGroupAttributes of a TargetGroupConfiguration"],
]);

const remedyFor = (name: string): string => `Remove it, and ${alternatives.get(name) ?? inProxy}.`;

const isConfiguration = ({ extensionRef: ref }: RouteFilter): boolean =>
  ref?.group === configurationGroup && ref.kind === "ListenerRuleConfiguration";

/** The names of the rule's ListenerRuleConfigurations. */
export const configurationsOf = ({ filters = [] }: RouteRule): string[] =>
  filters.filter(isConfiguration).flatMap(({ extensionRef }) => extensionRef?.name ?? []);

const isCarriedOut = ({ type }: RouteFilter, kind: RouteKind): boolean =>
  type === "ExtensionRef" || (kind === "HTTPRoute" && (type === "RequestRedirect" || type === "URLRewrite"));

/** @throws ConditionError */
export function filtersOf({ filters = [] }: RouteRule, place: string): RuleFilters {
  const [first, second] = filters.filter(({ type }) => type === "RequestRedirect" || type === "URLRewrite");
  if (second) {
    const evidence = `${place} has the filters ${first?.type} and ${second.type}, and can have only one of those.`;
    throw new ConditionError("IncompatibleFilters", evidence, "Remove one.");
  }
  const field = first?.type === "URLRewrite" ? "urlRewrite" : "requestRedirect";
  if (first && !first[field])
    throw unsupported(place, `has a ${first.type} filter without ${field}`, "Add that field.");
  return {
    redirect: field === "requestRedirect" ? first?.requestRedirect : undefined,
    rewrite: field === "urlRewrite" ? first?.urlRewrite : undefined,
    configurations: configurationsOf({ filters }),
  };
}

/**
 * Refuses a filter that would have acted on a request, and passes to `onIgnored` the rest of what has no effect.
 * @param isAnswered the rule gives a fixed response
 * @throws ConditionError
 */
export function checkFilters(
  rule: RouteRule,
  { kind, place, isAnswered }: { readonly kind: RouteKind; readonly place: string; readonly isAnswered: boolean },
  onIgnored: OnIgnored,
): void {
  let isForwarded = !isAnswered;
  for (const filter of rule.filters ?? []) {
    const { type, extensionRef: ref } = filter;
    if (!isCarriedOut(filter, kind)) {
      const fault = `has a filter of type ${quote(type)}, which an ALB cannot carry out`;
      if (isForwarded) throw unsupported(place, fault, remedyFor(type));
      onIgnored(`${place} ${fault}.`, remedyFor(type));
    } else if (type === "ExtensionRef" && !isConfiguration(filter)) {
      const evidence = `${place} has an ExtensionRef to ${quote(`${ref?.group}/${ref?.kind}`)}, which Ballast cannot carry out.`;
      onIgnored(evidence, `Remove it, or name kind ListenerRuleConfiguration of group ${configurationGroup}.`);
    } else if (type === "RequestRedirect") {
      if (isAnswered)
        onIgnored(
          `${place} cannot redirect, since its ListenerRuleConfiguration gives a fixed response.`,
          "Remove one of the two.",
        );
      isForwarded = false;
    }
  }
}

export function checkFields(rule: RouteRule, place: string, onIgnored: OnIgnored): void {
  for (const field of ["timeouts", "retry", "sessionPersistence"] as const) {
    if (Object.keys(rule[field] ?? {}).length > 0)
      onIgnored(`${place} sets ${field}, which an ALB cannot do for one rule.`, remedyFor(field));
  }
  for (const { name, filters = [] } of rule.backendRefs ?? []) {
    if (filters.length > 0)
      onIgnored(
        `${place} has filters on the backend ${quote(name)}, which an ALB cannot carry out.`,
        `Remove them, and ${inProxy}.`,
      );
  }
}
