// What narrows a route's last applied rules, although the rest of its edit cannot be applied.

import { gatewayGroup, type RouteRule } from "../../../../api/gateway.ts";
import type { ObjectRef } from "../../../../api/ref.ts";
import type { GatewayObject, RouteObject } from "../../../model/gateway-objects.ts";
import { isImplied } from "../../../model/overlap.ts";
import { ProblemError } from "../../../model/problem-error.ts";
import {
  type Action,
  type Condition,
  forwards,
  matchKey,
  needsAuthentication,
  type Routing,
} from "../../../model/routing.ts";
import type { TranslationInput } from "../../../model/translation.ts";
import { attempt, tryOrUndefined } from "../../attempt.ts";
import { ProblemCollector, type TranslationContext } from "../../context.ts";
import { isGoing } from "../backends.ts";
import type { ClassBehaviour } from "../classes.ts";
import { ruleConfigurationOf } from "../config/index.ts";
import { ConditionError } from "../fault.ts";
import { configurationsOf } from "../filters.ts";
import { missingGrant, type Referent } from "../grants.ts";
import { matchOf } from "../matches.ts";
import { noBackend } from "../rules.ts";
import type { LiveRoute } from "./live-routes.ts";

/**
 * The Gateways that a group's resource ID may name, since it joins namespace and name with a hyphen. Undefined for a
 * group that is no Gateway's, or whose ID was shortened.
 */
function gatewaysBehind(arn: string, { live, view }: TranslationContext): GatewayObject[] | undefined {
  const group = live.targetGroups.find((one) => one.arn === arn && one.targetType === "alb");
  const [, , backend, port] = group?.resourceId.split(":") ?? [];
  if (!backend || !/^\d+$/.test(port ?? "")) return undefined;
  const parts = backend.split("-").slice(1);
  const named = parts.flatMap(
    (_, index) => view.gateways.gateway(parts.slice(0, index).join("-"), parts.slice(index).join("-")) ?? [],
  );
  const targeted = named.filter(({ balancerArn }) => group?.balancerTargets?.some((one) => one.arn === balancerArn));
  return targeted.length > 0 ? targeted : named;
}

/** Whether the Service or Gateway behind a group is known to be gone, or no longer granted to the route. */
export function isBarred(
  arn: string,
  route: ObjectRef,
  { backends }: TranslationInput,
  context: TranslationContext,
): boolean {
  const { view } = context;
  const isDenied = (referent: Referent): boolean =>
    missingGrant(route, referent, view.gateways) instanceof ConditionError;
  const service = backends?.get(arn);
  if (service)
    return isDenied({ ...service, group: "", kind: "Service" }) || !view.service(service.namespace, service.name);
  return (
    gatewaysBehind(arn, context)?.every((one) => isDenied({ ...one, group: gatewayGroup }) || isGoing(one, view)) ??
    false
  );
}

export function withoutGroups(actions: readonly Action[], isGone: (arn: string) => boolean): readonly Action[] {
  const last = actions.at(-1);
  if (last?.type !== "forward" || !last.groups.some(({ group }) => isGone(group))) return actions;
  const groups = last.groups.filter(({ group }) => !isGone(group));
  return [...actions.slice(0, -1), groups.some(({ weight }) => weight !== 0) ? { ...last, groups } : noBackend];
}

/** What one match of a route asks of its clients now. */
export interface Restriction {
  /** Of its conditions on anything but host and source. */
  readonly key: string;
  readonly guard?: Action;
  readonly sources: readonly Condition[];
  /** Its ListenerRuleConfiguration is missing. */
  readonly isClosed?: boolean;
}

const keyOfMatch = (conditions: readonly Condition[]): string =>
  matchKey(conditions.filter(({ field }) => field !== "host-header" && field !== "source-ip"));

export function restrictionsOf(
  route: RouteObject,
  behaviour: ClassBehaviour,
  context: TranslationContext,
): Restriction[] {
  const ofRule = (rule: RouteRule): Restriction[] => {
    const [name] = configurationsOf(rule);
    const matches = rule.matches?.length ? rule.matches : [{}];
    const quiet = { ...context, collector: new ProblemCollector() };
    const found = attempt(() => ruleConfigurationOf({ route, name, matchCount: matches.length }, quiet));
    return matches.flatMap((written, index) => {
      const match = tryOrUndefined(() => matchOf(written, route.kind, { place: "", behaviour, onIgnored: () => {} }));
      if (!match) return [];
      const key = keyOfMatch([match.path, ...match.others]);
      return found instanceof ProblemError
        ? { key, sources: [], isClosed: found.code === "ReferenceNotFound" }
        : { key, guard: found.guard, sources: found.sourceIps(index) };
    });
  };
  return (route.spec.rules ?? []).flatMap(ofRule);
}

/** It never widens: a login or a source range that the route has dropped stays. */
export function restricted(
  rule: LiveRoute,
  restrictions: readonly Restriction[],
  mayStayOpen: boolean,
): Pick<Routing, "conditions" | "actions"> {
  const { conditions, actions, listener } = rule;
  const alike = restrictions.filter(({ key }) => key === keyOfMatch(conditions));
  // Of matches that differ only in their clients, any may be the one that this rule stands for.
  const [only] = alike.length === 1 && forwards(actions) ? alike : [];
  if (!only) return { conditions, actions };
  const others = conditions.filter(({ field }) => field !== "source-ip");
  const isNarrower = only.sources.length > 0 && conditions.every((one) => isImplied(one, [...others, ...only.sources]));
  const guarded = only.guard && [only.guard, ...actions.slice(-1)];
  const gainsLogin = guarded && needsAuthentication(guarded) && !needsAuthentication(actions);
  const isSecure = listener.protocol === "HTTPS";
  const isClosed = only.isClosed || (gainsLogin && !isSecure && !mayStayOpen);
  return {
    conditions: isNarrower ? [...others, ...only.sources] : conditions,
    actions: isClosed ? [noBackend] : gainsLogin && isSecure ? guarded : actions,
  };
}
