// Tells a restriction that was removed from one that an edit of something else has left behind.

import { listenerRuleConfigurations } from "../../../../api/gateway-configuration.ts";
import { type AccessKind, concernsRouteOf } from "../../../model/access.ts";
import type { GatewayObject, RouteObject } from "../../../model/gateway-objects.ts";
import { memberKey } from "../../../model/objects.ts";
import type { Guard, SideEffect } from "../../../model/translation.ts";
import { tryOrUndefined } from "../../attempt.ts";
import { ProblemCollector, type TranslationContext } from "../../context.ts";
import type { Claim } from "../classes.ts";
import { configurationOf } from "../config/index.ts";
import { configurationsOf } from "../filters.ts";

const guardedBy = [
  ["sourceRanges", "sources"],
  ["securityGroupPrefixes", "sources"],
  ["securityGroups", "sources"],
  ["wafV2", "web-acl"],
  ["listenerConfigurations", "tls-policy"],
] as const;

const kindOf = ({ key }: Guard): AccessKind | undefined => guardedBy.find(([field]) => field === key)?.[1];

/**
 * A field that its configuration drops is given up, and so is one whose parametersRef is removed. One that goes because
 * the Gateway names another class or configuration is not.
 */
export function guardsOfGateway(
  gateway: GatewayObject,
  { gatewayClass, behaviour }: Claim,
  { view, records }: TranslationContext,
): { guards: Guard[] | undefined; sideEffects: SideEffect[] } {
  const configuration = tryOrUndefined(() =>
    configurationOf(gateway, gatewayClass, behaviour, { view, collector: new ProblemCollector() }),
  );
  if (!configuration) return { guards: undefined, sideEffects: [] };
  const { fields, own } = configuration;
  const guards = guardedBy.flatMap(([key]): Guard[] => {
    const holder = fields.holderOf(key);
    const { kind, name } = holder && holder === own ? own : gatewayClass;
    return holder ? [{ key, origin: { kind, name } }] : [];
  });
  const sideEffects = (records[memberKey(gateway)]?.guards ?? []).flatMap((guard): SideEffect[] => {
    const { key, origin } = guard;
    const successor = origin?.kind === gatewayClass.kind ? gatewayClass : own;
    if (!origin || !successor || successor.name === origin.name || guards.some((one) => kindOf(one) === kindOf(guard)))
      return [];
    return [
      {
        member: gateway,
        code: "ChangeHeld",
        causes: ({ kind, widens }) => widens && kind === kindOf(guard),
        reason: `${key} of ${origin.kind} ${origin.name} no longer applies to it`,
        remedy: `Set ${key} in the Gateway's LoadBalancerConfiguration, to the same value or to the one that you want.`,
      },
    ];
  });
  return { guards, sideEffects };
}

/** Removing one of a rule's matches renumbers the rest, and can leave a source range with none. */
export function strandedConditions(route: RouteObject, { view }: TranslationContext): SideEffect[] {
  return (route.spec.rules ?? []).flatMap((rule) =>
    configurationsOf(rule).flatMap((name): SideEffect[] => {
      const { conditions } = view.gateways.listenerRuleConfiguration(route.namespace, name)?.spec ?? {};
      const count = rule.matches?.length || 1;
      const isStranded = (indexes: unknown): boolean =>
        Array.isArray(indexes) && indexes.every((index) => index >= count);
      if (!Array.isArray(conditions) || !conditions.some((one) => isStranded(one?.matchIndexes))) return [];
      return [
        {
          member: route,
          code: "ChangeHeld",
          causes: (change) => change.widens && change.kind === "conditions" && concernsRouteOf(route, change),
          reason: `the matchIndexes of ${listenerRuleConfigurations.kind} ${name} name none of its matches`,
          remedy: "Count the rule's matches from 0, or remove that condition if that is what you want.",
        },
      ];
    }),
  );
}
