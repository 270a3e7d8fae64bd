import { describeRef } from "../../../api/ref.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { ruleKey } from "../../model/routing.ts";
import type { WantedBalancer, WantedStack, WantedTargetGroup } from "../../model/wanted.ts";
import type { Context } from "../context.ts";
import { fixedSettingTroubles } from "../shared/fixed-settings.ts";
import { attempt } from "../trouble.ts";
import { balancerOf, type Frame, frameOf, listenerOf } from "./balancer.ts";
import type { Claims } from "./claims.ts";
import { frontendOf } from "./frontend.ts";
import { Blame, type Group, type Party } from "./group.ts";
import { inRuleOrder, type Precedence, precedenceOf } from "./precedence.ts";
import { checkQuotas } from "./quotas.ts";
import { type MemberRoutes, routesOf } from "./routes.ts";
import { type PlacedRule, placeRules, warnOfUnreachable } from "./rules.ts";
import { securityGroupOf } from "./security-group.ts";

export interface Assembly {
  readonly wanted: WantedStack;
  /** The keys of each member's rules, for its record. */
  readonly rules: ReadonlyMap<string, readonly string[]>;
  readonly routes: ReadonlyMap<string, MemberRoutes>;
  readonly precedence: Precedence;
}

/** A group in which no further member has turned out to be broken. */
export interface Settled extends Assembly {
  readonly parties: readonly Party[];
  readonly kept: Claims;
}

function sharedIdentity(mine: WantedTargetGroup, theirs: WantedTargetGroup): ProblemError {
  const evidence = `A target group of this Ingress would have the same identity, ${mine.resourceId}, as one of ${describeRef(theirs.owner)}.`;
  return new ProblemError("GroupConflict", evidence, "Rename one of the Ingresses or Services.");
}

function routesByMember(group: Group, frame: Frame, context: Context): Map<string, MemberRoutes> {
  const surroundings = {
    ipAddressType: frame.ipAddressType,
    nodeRuleSource: frame.securityGroups.source,
    redirectsHttp: frame.sslRedirect !== undefined,
    live: frame.schemeIsStated && frame.scheme !== frame.live?.scheme ? undefined : frame.live,
  };
  const [routes, faults] = [new Map<string, MemberRoutes>(), new Map<string, ProblemError>()];
  const taken = new Map<string, WantedTargetGroup>();
  for (const { key, applicant } of group.parties) {
    if (!applicant) continue;
    const outcome = attempt(() => {
      const own = routesOf(applicant, surroundings, context);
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
  if (faults.size > 0) throw new Blame(faults);
  return routes;
}

function warnOfFixedSettings(group: Group, balancers: readonly WantedBalancer[], context: Context): void {
  const names = ["load-balancer-name", "customer-owned-ipv4-pool", "frontend-nlb-eip-allocations"] as const;
  const askers = names.flatMap((name) => group.holders(name));
  const troubles = balancers.flatMap((balancer) =>
    fixedSettingTroubles(balancer, balancer.name === group.get("load-balancer-name"), context),
  );
  for (const trouble of troubles) for (const { ingress } of askers) context.findings.warn(ingress, trouble);
}

/**
 * One attempt at a group whose members agree. Undefined when there is nothing to make and nothing to keep.
 * @throws Blame when members turn out to be broken, or ProblemError when the whole group cannot be made
 */
export function assemble(
  group: Group,
  recorded: ReadonlyMap<string, readonly string[]>,
  context: Context,
): Assembly | undefined {
  const frame = frameOf(group, context);
  if (!frame.live && group.ports().length === 0) return undefined;
  const routes = routesByMember(group, frame, context);
  const precedence = precedenceOf(group.parties, routes, frame.live, context);
  const parties = inRuleOrder(group.parties, precedence);
  const placed = new Map(
    group.ports().map((port): [number, PlacedRule[]] => {
      const protocol = group.get("listen-ports", port) ?? "HTTP";
      if (protocol === "HTTP" && frame.sslRedirect !== undefined) return [port, []];
      const live = frame.live?.listeners.find((listener) => listener.port === port);
      return [port, placeRules({ port, protocol, parties, routes, recorded, live }, context)];
    }),
  );
  const listeners = [...placed].map(([port, rules]) => listenerOf(group, frame, { port, rules, routes }, context));
  const balancer = balancerOf(group, frame, listeners, context);
  const frontend = frontendOf(group, balancer, context);
  warnOfFixedSettings(group, [balancer, ...(frontend ? [frontend.balancer] : [])], context);
  warnOfUnreachable(parties, routes, [...placed.values()], context);
  const rules = new Map<string, string[]>(parties.map(({ key }) => [key, []]));
  for (const [port, onPort] of placed) {
    for (const { party, rule } of onPort) rules.get(party.key)?.push(ruleKey(port, rule));
  }
  const wanted = {
    id: context.stack,
    securityGroup: securityGroupOf(group, frame, context),
    balancers: frontend ? [balancer, frontend.balancer] : [balancer],
    targetGroups: [...routes.values(), ...(frontend ? [frontend] : [])].flatMap(({ targetGroups }) => targetGroups),
  };
  checkQuotas(parties, { wanted, rules, routes }, context);
  return { wanted, rules, routes, precedence };
}
