// An HTTPRoute or a GRPCRoute as listener rules: one for each match and host.

import type { RouteRule } from "../../../api/gateway.ts";
import { refOf } from "../../../api/ref.ts";
import type { DesiredRule } from "../../model/desired.ts";
import type { RouteObject } from "../../model/gateway-objects.ts";
import { ProblemError } from "../../model/problem-error.ts";
import type { Action, FixedResponseAction } from "../../model/routing.ts";
import { attempt } from "../attempt.ts";
import { notFound, securePortOf } from "../shared/actions.ts";
import { checkWeightsAllowed } from "../shared/target-group.ts";
import { guardedActions, type RuleConfiguration, ruleConfigurationOf } from "./config/index.ts";
import { ConditionError, unsupported } from "./fault.ts";
import { checkFields, checkFilters, filtersOf, type RuleFilters } from "./filters.ts";
import { includesHost } from "./hostnames.ts";
import { checkLimits, hostConditions, type Match, type MatchContext, matchOf } from "./matches.ts";
import type { Ranked } from "./precedence.ts";
import { type Redirection, redirectionsOf } from "./redirects.ts";
import type { ResolvedPort } from "./resolve.ts";
import { rewritesOf } from "./rewrites.ts";
import type { RouteGroups } from "./route-groups.ts";
import { type GatewayScope, ignoredOn } from "./scope.ts";
import { weightedGroups } from "./weights.ts";

export const noBackend: FixedResponseAction = { ...notFound, statusCode: "500" };

export interface RankedRule extends Ranked {
  readonly port: number;
  readonly rule: DesiredRule;
}

/** A port that the route is attached to, with its hosts there. */
export interface RoutePort extends Pick<ResolvedPort, "port" | "protocol"> {
  readonly hosts: readonly (string | undefined)[];
}

interface Subject {
  readonly route: RouteObject;
  readonly ports: readonly RoutePort[];
  readonly groups: RouteGroups;
}

/** One rule of a route, as far as it is the same on every port. */
interface ReadRule extends RuleFilters {
  readonly ruleIndex: number;
  readonly configuration: RuleConfiguration;
  /** Its configuration is missing, and may have restricted access, so nothing is forwarded. */
  readonly isClosed: boolean;
  readonly matches: readonly { readonly match: Match; readonly context: MatchContext }[];
}

type Handling = Omit<Redirection, "action"> & { readonly action: Action };

export const placeOf = (ruleIndex: number): string => `spec.rules[${ruleIndex}]`;

function configurationOf(
  { route, groups }: Subject,
  {
    names,
    place,
    matchCount,
  }: { readonly names: readonly string[]; readonly place: string; readonly matchCount: number },
  { context }: GatewayScope,
): Pick<ReadRule, "configuration" | "isClosed"> {
  const read = (name?: string): RuleConfiguration => ruleConfigurationOf({ route, name, matchCount }, context);
  const several = `${place} names ${names.length} ListenerRuleConfigurations and can have one, so it forwards no request.`;
  const found =
    names.length > 1
      ? new ConditionError("IncompatibleFilters", several, "Merge them.")
      : attempt(() => read(names[0]));
  if (!(found instanceof ProblemError)) return { configuration: found, isClosed: false };
  if (found.code !== "ReferenceNotFound" && names.length < 2) throw found;
  const evidence = `${found.evidence} So ${place} forwards no request.`;
  groups.faults.push(names.length > 1 ? found : new ProblemError(found.code, evidence, found.remedy));
  return { configuration: read(), isClosed: true };
}

function readRule(rule: RouteRule, ruleIndex: number, subject: Subject, scope: GatewayScope): ReadRule {
  const { route } = subject;
  const [place, onIgnored] = [placeOf(ruleIndex), ignoredOn(route, scope)];
  const written = rule.matches?.length ? rule.matches : [{}];
  const filters = filtersOf(rule, place);
  const configured = configurationOf(
    subject,
    { names: filters.configurations, place, matchCount: written.length },
    scope,
  );
  const { fixedResponse, redirect } = configured.configuration;
  checkFields(rule, place, onIgnored);
  checkFilters(rule, { kind: route.kind, place, isAnswered: fixedResponse !== undefined }, onIgnored);
  if (redirect && !filters.redirect) {
    const evidence = `${place} has a ListenerRuleConfiguration that redirects, and no RequestRedirect filter.`;
    const remedy = "Add the filter, or remove that action.";
    if (route.kind === "HTTPRoute" && rule.filters?.length === 1)
      throw new ConditionError("IncompatibleFilters", evidence, remedy);
    onIgnored(evidence, remedy);
  }
  const matches = written.map((one, index) => {
    const context = {
      place: written.length > 1 ? `${place}.matches[${index}]` : place,
      behaviour: scope.behaviour,
      onIgnored,
    };
    return { match: matchOf(one, route.kind, context), context };
  });
  return { ...filters, ...configured, ruleIndex, matches };
}

/** What the rule does with the requests that it does not redirect. */
function actionOf(
  read: ReadRule,
  { protocol }: RoutePort,
  groups: RouteGroups,
  { behaviour, context }: GatewayScope,
): Action {
  const { ruleIndex, configuration, redirect, isClosed } = read;
  const { fixedResponse, stickiness, unusedStickinessSeconds } = configuration;
  if (isClosed) return noBackend;
  const isAnswered = fixedResponse !== undefined || redirect !== undefined;
  const backends = isAnswered && behaviour.omitsUnusedGroups ? [] : groups.ofRule(ruleIndex, protocol);
  const weighted = isAnswered ? undefined : weightedGroups(backends, placeOf(ruleIndex));
  if (!weighted) return fixedResponse ?? noBackend;
  checkWeightsAllowed(weighted.length, context.settings);
  return { type: "forward", groups: weighted, stickiness, unusedStickinessSeconds };
}

function handlingsOf(
  read: ReadRule,
  { match, context }: ReadRule["matches"][number],
  action: Action,
  port: RoutePort,
): Handling[] {
  const { redirect, rewrite, isClosed, configuration } = read;
  const mustAnswer = configuration.fixedResponse || (isClosed && context.behaviour.refusesIgnoredFilters);
  if (redirect && !mustAnswer)
    return redirectionsOf({ ...redirect, query: configuration.redirect?.query }, match, port, context);
  return [{ path: match.path, action, transforms: rewrite ? rewritesOf(rewrite, match, context) : [] }];
}

function rulesOnPort(
  read: ReadRule,
  onPort: RoutePort,
  { route, ports, groups }: Subject,
  scope: GatewayScope,
): RankedRule[] {
  const { port, protocol, hosts } = onPort;
  const { configuration, ruleIndex } = read;
  const usual = actionOf(read, onPort, groups, scope);
  const securePortFor = (host: string | undefined): number | undefined =>
    securePortOf(
      ports.flatMap((one) =>
        one.hosts.some((other) => includesHost(other, host)) ? [[one.port, one.protocol] as const] : [],
      ),
    );
  return read.matches.flatMap((each, matchIndex) =>
    handlingsOf(read, each, usual, onPort).flatMap(({ path, action, transforms }) =>
      hosts.map((host): RankedRule => {
        const { others, rank } = each.match;
        const conditions = [
          ...hostConditions(host, scope.behaviour),
          path,
          ...others,
          ...configuration.sourceIps(matchIndex),
        ];
        checkLimits(conditions, each.context.place);
        const guarding = { route, configuration, action, conditions, port, protocol, live: scope.plan?.live };
        const actions = guardedActions({ ...guarding, securePort: securePortFor(host) }, scope.context);
        // A redirect to HTTPS that stands in for the action must keep the request as it came.
        const isReplaced = actions.at(-1) !== action;
        const rule = {
          conditions,
          actions,
          transforms: isReplaced ? [] : transforms,
          owner: refOf(route),
          tags: configuration.tags,
        };
        return { port, host, rank, route, ruleIndex, matchIndex, rule };
      }),
    ),
  );
}

/** @throws ProblemError */
export function rulesOf(subject: Subject, scope: GatewayScope): RankedRule[] {
  const ports = subject.ports.filter(({ hosts }) => hosts.length > 0);
  return (subject.route.spec.rules ?? []).flatMap((rule, ruleIndex) => {
    const read = readRule(rule, ruleIndex, subject, scope);
    const rules = ports.flatMap((port) => rulesOnPort(read, port, subject, scope));
    if (rules.length > 0 || ports.length === 0) return rules;
    throw unsupported(
      placeOf(ruleIndex),
      "redirects each request to itself",
      "Set another scheme, hostname, port or path in the filter.",
    );
  });
}
