// Narrows the access to routes that cannot take their desired form: on a load balancer that is being replaced, or
// behind a write that has failed or must wait. Each keeps its backend.

import type { ObjectRef } from "../../api/ref.ts";
import type { DesiredBalancer, DesiredListener, DesiredRule } from "../model/desired.ts";
import type { LiveBalancer, LiveListener, LiveRule, LiveStack } from "../model/live.ts";
import { isHostOrPath, mayOverlap, shadows } from "../model/overlap.ts";
import { publishedHostnames } from "../model/published.ts";
import {
  type Action,
  authenticationOf,
  type Condition,
  forwards,
  groupsForwardedTo,
  matchKey,
  needsAuthentication,
  type Routing,
} from "../model/routing.ts";
import type { Narrowing } from "../model/translation.ts";
import { sameActions } from "./actions.ts";
import { attachWebAcl } from "./add-ons.ts";
import { hasRoute, type KeptListener, keptListeners } from "./departing-listeners.ts";
import { describeActions, describeConditions, differencesOf, nameListener } from "./describe.ts";
import { editListener, editRule } from "./edits.ts";
import { trustStoreOf } from "./exposure.ts";
import type { DiffInput } from "./input.ts";
import { deleteListener } from "./listeners.ts";
import { pairBalancers } from "./pairing.ts";
import { deleteAll, nameRule } from "./rules.ts";
import { type Step, step } from "./step.ts";

function narrowedActions(
  { listeners }: LiveBalancer,
  { protocol }: LiveListener,
  live: readonly Action[],
  desired: readonly Action[],
): readonly Action[] {
  const [check, last] = [authenticationOf(desired), desired.at(-1)];
  if (!forwards(live) || !last) return live;
  // AWS never returns a client secret, so a rule that is kept as it is cannot lend one.
  if (check && (protocol !== "HTTPS" || (check.type === "authenticate-oidc" && !check.clientSecret))) return live;
  if (last.type === "forward")
    return check && needsAuthentication(desired) && !needsAuthentication(live) ? [check, ...live.slice(-1)] : live;
  const leadsNowhere =
    last.type === "redirect" &&
    last.host === undefined &&
    /^\d+$/.test(last.port ?? "") &&
    !listeners.some(({ port }) => String(port) === last.port);
  return leadsNowhere ? live : desired;
}

/** The desired rules for the same requests, or else the one for those of them that meet further conditions. */
function counterpartsOf(rule: LiveRule, { rules }: DesiredListener): DesiredRule[] {
  const same = rules.filter(({ conditions }) => matchKey(conditions) === matchKey(rule.conditions));
  if (same.length > 0) return same;
  const hostAndPath = matchKey(rule.conditions.filter(isHostOrPath));
  const stricter = rules.filter(
    ({ conditions, actions }) =>
      forwards(actions) &&
      shadows(rule.conditions, conditions) &&
      matchKey(conditions.filter(isHostOrPath)) === hostAndPath,
  );
  return stricter.length === 1 ? stricter : [];
}

function rewrite(listener: LiveListener, rule: LiveRule, to: Omit<Routing, "transforms">, owner: ObjectRef): Step {
  const { actions } = to;
  const conditions = matchKey(to.conditions) === matchKey(rule.conditions) ? undefined : to.conditions;
  return step({
    action: "update",
    resource: nameRule(listener, rule),
    differences: differencesOf(
      { actions: describeActions(rule.actions), conditions: describeConditions(rule.conditions) },
      { actions: describeActions(actions), conditions: conditions && describeConditions(conditions) },
    ),
    owner,
    write: { operation: "ModifyRule", input: { arn: rule.arn, actions, conditions } },
    after: (live) =>
      editRule(live, listener.arn, rule.arn, () => ({ actions, conditions: conditions ?? rule.conditions })),
  });
}

function narrowRule(balancer: LiveBalancer, listener: LiveListener, rule: LiveRule, desired: DesiredRule): Step[] {
  const { conditions, owner } = desired;
  const actions = narrowedActions(balancer, listener, rule.actions, desired.actions);
  const isSame = matchKey(conditions) === matchKey(rule.conditions) && sameActions(actions, rule.actions);
  return isSame || !forwards(rule.actions) ? [] : [rewrite(listener, rule, { conditions, actions }, owner)];
}

function narrowListener(balancer: LiveBalancer, listener: LiveListener, desired: DesiredListener): Step[] {
  const defaultActions = narrowedActions(balancer, listener, listener.defaultActions, desired.defaultActions);
  const [before, after] = [listener, desired].map(({ mutualAuthentication }) => trustStoreOf(mutualAuthentication));
  const verifies = listener.protocol === "HTTPS" && after !== undefined && before === undefined;
  if (!verifies && sameActions(defaultActions, listener.defaultActions)) return [];
  const { arn, port, protocol, sslPolicy, defaultCertificate } = listener;
  const { mutualAuthentication } = verifies ? desired : listener;
  const spec = { port, protocol, sslPolicy, defaultCertificate, defaultActions, mutualAuthentication };
  return [
    step({
      action: "update",
      resource: nameListener(listener),
      differences: differencesOf(
        { actions: describeActions(listener.defaultActions), "trust store": before },
        { actions: describeActions(defaultActions), "trust store": verifies ? after : undefined },
      ),
      write: { operation: "ModifyListener", input: { ...spec, arn } },
      after: (live) => editListener(live, arn, () => spec),
    }),
  ];
}

/** Whether the desired load balancer serves some of these requests in a way that this one cannot yet. */
function hasMoved(
  requests: readonly Condition[],
  { listeners }: LiveBalancer,
  desired: Pick<DesiredBalancer, "listeners">,
): boolean {
  return desired.listeners.some(({ port, rules, defaultActions }) => {
    const live = listeners.find((one) => one.port === port);
    const present = new Set(live?.rules.map(({ conditions }) => matchKey(conditions)));
    return (
      (forwards(defaultActions) && !forwards(live?.defaultActions ?? [])) ||
      rules.some(({ conditions }) => !present.has(matchKey(conditions)) && mayOverlap(conditions, requests))
    );
  });
}

function hasDesiredBackend({ live, desired }: DiffInput, { actions }: LiveRule): boolean {
  const groups = live.targetGroups.filter(({ arn }) => groupsForwardedTo(actions).includes(arn));
  return groups.some(({ resourceId }) => desired.targetGroups.some((group) => group.resourceId === resourceId));
}

/** It is narrowed as the ports that it waits for are, and loses the routes that they do not have. */
function narrowKept(diffInput: DiffInput, balancer: LiveBalancer, { live, successors, awaited }: KeptListener): Step[] {
  const gone = live.rules.filter((rule) => {
    // A fixed response may be what keeps requests from a broader rule.
    if (rule.actions.at(-1)?.type === "fixed-response") return false;
    const isIn = (one: DesiredListener): boolean => hasRoute(diffInput, one, rule);
    return (
      !awaited.some(isIn) && !(successors.some(isIn) && hasMoved(rule.conditions, balancer, { listeners: successors }))
    );
  });
  const ofRules = live.rules.flatMap((rule) => {
    const options = awaited
      .filter((one) => hasRoute(diffInput, one, rule))
      .flatMap((one) => counterpartsOf(rule, one))
      .map((one) => narrowRule(balancer, live, rule, one));
    return options.every(({ length }) => length > 0) ? (options[0] ?? []) : [];
  });
  // A default backend that has become a rule is served by this listener's default until then.
  const { defaultActions } = live;
  const withDefault = (one: DesiredListener): DesiredListener =>
    !forwards(one.defaultActions) &&
    forwards(defaultActions) &&
    hasRoute(diffInput, one, { conditions: [], actions: defaultActions })
      ? { ...one, defaultActions }
      : one;
  // An NLB's forward has nothing to narrow, and a listener has only one set of settings.
  const options =
    balancer.type === "network" ? [] : awaited.map((one) => narrowListener(balancer, live, withDefault(one)));
  const ofListener = options.every(({ length }) => length > 0) ? (options[0] ?? []) : [];
  return [...ofListener, ...ofRules, ...deleteAll(live, gone)];
}

function narrowBalancer(
  diffInput: DiffInput,
  balancer: LiveBalancer,
  desired: DesiredBalancer,
  isReplaced: boolean,
): Step[] {
  // Until its successor is published, a route that has only been renamed is served nowhere else.
  const isPublished = publishedHostnames(diffInput.members).has(balancer.dnsName);
  const allKept = keptListeners(diffInput);
  const ofListeners = balancer.listeners.flatMap((listener) => {
    const kept = allKept.find(({ live }) => live === listener);
    if (kept) return narrowKept(diffInput, balancer, kept);
    const counterpart = desired.listeners.find(({ port }) => port === listener.port);
    const steps: Step[] = [];
    if (
      counterpart &&
      (forwards(counterpart.defaultActions) || !forwards(listener.defaultActions) || !hasMoved([], balancer, desired))
    )
      steps.push(...narrowListener(balancer, listener, counterpart));
    const gone = listener.rules.filter((rule) => {
      const options = (counterpart ? counterpartsOf(rule, counterpart) : []).map((one) =>
        narrowRule(balancer, listener, rule, one),
      );
      // Of desired rules that match alike, any may be the one that this rule stands for.
      if (options.every(({ length }) => length > 0)) steps.push(...(options[0] ?? []));
      if (options.length > 0 || !forwards(rule.actions) || hasMoved(rule.conditions, balancer, desired)) return false;
      if (isReplaced) return !isPublished || !hasDesiredBackend(diffInput, rule);
      // On the current load balancer it may be waiting for the rule that takes its requests.
      return counterpart?.rules.every(({ conditions }) => !mayOverlap(conditions, rule.conditions));
    });
    return [...steps, ...deleteAll(listener, gone)];
  });
  return [...ofListeners, ...attachWebAcl(diffInput, desired, balancer)];
}

function narrowDefault(balancer: LiveBalancer, listener: LiveListener, { owner, routing }: Narrowing): Step {
  const { arn, port, protocol, sslPolicy, alpnPolicy, defaultCertificate } = listener;
  const [from, resource] = [describeActions(listener.defaultActions), nameListener(listener)];
  if (!routing) return { ...deleteListener(balancer, listener), differences: [{ field: "actions", from }], owner };
  const spec = { port, protocol, sslPolicy, alpnPolicy, defaultCertificate, defaultActions: routing.actions };
  return step({
    action: "update",
    resource,
    differences: [{ field: "actions", from, to: describeActions(routing.actions) }],
    owner,
    write: { operation: "ModifyListener", input: { ...spec, arn } },
    after: (live) => editListener(live, arn, () => spec),
  });
}

/** For a stack whose desired state is unknown. */
export function narrowAsTold({ balancers }: LiveStack, narrowings: readonly Narrowing[]): Step[] {
  const byArn = new Map(narrowings.map((one) => [one.arn, one]));
  const ofRule = (listener: LiveListener, rule: LiveRule): Step[] => {
    const { owner, routing } = byArn.get(rule.arn) ?? {};
    if (!owner) return [];
    return routing
      ? [rewrite(listener, rule, routing, owner)]
      : deleteAll(listener, [rule]).map((one) => ({ ...one, owner }));
  };
  return balancers
    .flatMap((balancer) =>
      balancer.listeners.flatMap((listener) => {
        const whole = byArn.get(listener.arn);
        return whole
          ? narrowDefault(balancer, listener, whole)
          : listener.rules.toReversed().flatMap((rule) => ofRule(listener, rule));
      }),
    )
    .map((one) => ({ ...one, role: "side" }));
}

export function narrowRoutes(diffInput: DiffInput): Step[] {
  return pairBalancers(diffInput)
    .flatMap(({ desired, live, predecessors }) => [
      ...(live ? narrowBalancer(diffInput, live, desired, false) : []),
      ...predecessors.flatMap((old) =>
        narrowBalancer(diffInput, old, desired, true).map((one) => ({
          ...one,
          resource: `${one.resource} of ${old.name}`,
        })),
      ),
    ])
    .map((one) => ({ ...one, role: "side" }));
}
