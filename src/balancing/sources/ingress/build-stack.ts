import { describeRef } from "../../../api/ref.ts";
import type { DesiredBalancer, DesiredStack, DesiredTargetGroup } from "../../model/desired.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { ruleKey } from "../../model/routing.ts";
import { attempt } from "../attempt.ts";
import type { TranslationContext } from "../context.ts";
import { certificatesOf } from "../shared/certificates.ts";
import { immutableFieldProblems } from "../shared/immutable-fields.ts";
import { balancerOf, listenerOf, type ResolvedSettings, resolveSettings } from "./balancer.ts";
import { frontendOf } from "./frontend.ts";
import { type GroupMember, type IngressGroup, InvalidMembersError } from "./group.ts";
import type { GroupSettings } from "./group-settings.ts";
import { inRuleOrder, type Precedence, precedenceOf } from "./precedence.ts";
import { checkQuotas } from "./quotas.ts";
import { type MemberRoutes, routesOf } from "./routes.ts";
import { type PlacedRule, placeRules, warnOfUnreachable } from "./rules.ts";
import { securityGroupOf } from "./security-group.ts";

interface BuiltStack {
  readonly desired: DesiredStack;
  /** The keys of each member's rules, for its record. */
  readonly rules: ReadonlyMap<string, readonly string[]>;
  readonly routes: ReadonlyMap<string, MemberRoutes>;
  readonly precedence: Precedence;
}

/** A group in which no further member has turned out to be invalid. */
export interface Settled extends BuiltStack {
  readonly groupMembers: readonly GroupMember[];
  readonly kept: GroupSettings;
}

function sharedIdentity(mine: DesiredTargetGroup, theirs: DesiredTargetGroup): ProblemError {
  const evidence = `A target group of this Ingress would have the same identity, ${mine.resourceId}, as one of ${describeRef(theirs.owner)}.`;
  return new ProblemError("GroupConflict", evidence, "Rename one of the Ingresses or Services.");
}

function routesByMember(
  group: IngressGroup,
  resolved: ResolvedSettings,
  context: TranslationContext,
): Map<string, MemberRoutes> {
  const surroundings = {
    ipAddressType: resolved.ipAddressType,
    nodeRuleSource: resolved.securityGroups.source,
    redirectsHttp: resolved.sslRedirect !== undefined,
    live: resolved.schemeIsStated && resolved.scheme !== resolved.live?.scheme ? undefined : resolved.live,
  };
  const [routes, faults] = [new Map<string, MemberRoutes>(), new Map<string, ProblemError>()];
  const taken = new Map<string, DesiredTargetGroup>();
  for (const { key, classified } of group.groupMembers) {
    if (!classified) continue;
    const outcome = attempt(() => {
      const own = routesOf(classified, surroundings, context);
      for (const mine of own.targetGroups) {
        const theirs = taken.get(mine.resourceId);
        if (theirs) throw sharedIdentity(mine, theirs);
        taken.set(mine.resourceId, mine);
      }
      return own;
    });
    if (outcome instanceof ProblemError) faults.set(key, outcome);
    else routes.set(key, outcome);
  }
  if (faults.size > 0) throw new InvalidMembersError(faults);
  return routes;
}

function warnOfFixedSettings(
  group: IngressGroup,
  balancers: readonly DesiredBalancer[],
  context: TranslationContext,
): void {
  const names = ["load-balancer-name", "customer-owned-ipv4-pool", "frontend-nlb-eip-allocations"] as const;
  const askers = names.flatMap((name) => group.holders(name));
  const problems = balancers.flatMap((balancer) =>
    immutableFieldProblems(balancer, balancer.name === group.get("load-balancer-name"), context),
  );
  for (const problem of problems) for (const { ingress } of askers) context.collector.warn(ingress, problem);
}

/**
 * One attempt at a group whose members agree. Undefined when there is nothing to make and nothing to keep.
 * @throws InvalidMembersError when members turn out to be invalid, or ProblemError when the whole group cannot be made
 */
export function buildStack(
  group: IngressGroup,
  recorded: ReadonlyMap<string, readonly string[]>,
  context: TranslationContext,
): BuiltStack | undefined {
  const resolved = resolveSettings(group, context);
  if (!resolved.live && group.ports().length === 0) return undefined;
  const routes = routesByMember(group, resolved, context);
  const precedence = precedenceOf(group.groupMembers, routes, resolved.live, context);
  const groupMembers = inRuleOrder(group.groupMembers, precedence);
  const placed = new Map(
    group.ports().map((port): [number, PlacedRule[]] => {
      const protocol = group.get("listen-ports", port) ?? "HTTP";
      if (protocol === "HTTP" && resolved.sslRedirect !== undefined) return [port, []];
      const live = resolved.live?.listeners.find((listener) => listener.port === port);
      return [port, placeRules({ port, protocol, groupMembers, routes, recorded, live }, context)];
    }),
  );
  const listeners = [...placed].map(([port, rules]) => listenerOf(group, resolved, { port, rules, routes }, context));
  const balancer = balancerOf(group, resolved, listeners, context);
  const frontend = frontendOf(group, balancer, context);
  warnOfFixedSettings(group, [balancer, ...(frontend ? [frontend.balancer] : [])], context);
  warnOfUnreachable(groupMembers, routes, [...placed.values()], context);
  const rules = new Map<string, string[]>(groupMembers.map(({ key }) => [key, []]));
  for (const [port, onPort] of placed) {
    for (const { groupMember, rule } of onPort) rules.get(groupMember.key)?.push(ruleKey(port, rule));
  }
  const desired = {
    id: context.stack,
    securityGroup: securityGroupOf(group, resolved, context),
    balancers: frontend ? [balancer, frontend.balancer] : [balancer],
    targetGroups: [...routes.values(), ...(frontend ? [frontend] : [])].flatMap(({ targetGroups }) => targetGroups),
    certificates: groupMembers[0] && certificatesOf([balancer], groupMembers[0].ingress, context),
  };
  checkQuotas(groupMembers, { desired, rules, routes }, context);
  return { desired, rules, routes, precedence };
}
