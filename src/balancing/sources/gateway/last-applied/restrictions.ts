// What narrows a route's last applied rules, although the rest of its edit cannot be applied.

import type { RouteRule } from "../../../../api/gateway.ts";
import type { ObjectRef } from "../../../../api/ref.ts";
import type { RouteObject } from "../../../model/gateway-objects.ts";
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
import type { ClassBehaviour } from "../classes.ts";
import { ruleConfigurationOf } from "../config/index.ts";
import { ConditionError } from "../fault.ts";
import { configurationsOf } from "../filters.ts";
import { missingGrant } from "../grants.ts";
import { matchOf } from "../matches.ts";
import { noBackend } from "../rules.ts";
import type { LiveRoute } from "./live-routes.ts";

/** Whether the Service behind a group is known to be gone, or no longer granted to the route. */
export function isBarred(
  arn: string,
  route: ObjectRef,
  { backends }: TranslationInput,
  { view }: TranslationContext,
): boolean {
  const service = backends?.get(arn);
  if (!service) return false;
  const refusal = missingGrant(route, { ...service, group: "", kind: "Service" }, view.gateways);
  return refusal instanceof ConditionError || !view.service(service.namespace, service.name);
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
