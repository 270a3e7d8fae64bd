import type * as sdk from "@aws-sdk/client-elastic-load-balancing-v2";
import { refuse } from "../wire/errors.ts";
import type { Handlers } from "../wire/service.ts";
import { actionsView, storedActions } from "./actions.ts";
import { atMost20, atMostOneSelector, hasRepeats, invalid, pageOf, within } from "./checks.ts";
import { conditionsView, storedConditions, storedNetworkConditions, storedTransforms } from "./conditions.ts";
import { relink, type Slot } from "./forwarding.ts";
import type { Registry } from "./registry.ts";
import type { Listener, Rule } from "./state.ts";
import { withTags } from "./tagging.ts";

function view(rule: Rule): sdk.Rule {
  return {
    RuleArn: rule.arn,
    Priority: `${rule.priority}`,
    IsDefault: false,
    Conditions: conditionsView(rule.conditions),
    Actions: actionsView(rule.actions),
    Transforms: rule.transforms,
  };
}

function defaultView({ defaultRule, defaultActions }: Listener): sdk.Rule {
  const Actions = actionsView(defaultActions);
  return { RuleArn: defaultRule.arn, Priority: "default", IsDefault: true, Conditions: [], Actions, Transforms: [] };
}

function slotOn(elb: Registry, { loadBalancerArn, protocol, port }: Listener, replacing?: sdk.Action[]): Slot {
  return { balancer: elb.loadBalancer(loadBalancerArn), protocol, port, replacing };
}

function conditionsOn(elb: Registry, { balancer }: Slot, given: sdk.RuleCondition[] | undefined): sdk.RuleCondition[] {
  return balancer.type === "network" ? storedNetworkConditions(given) : storedConditions(given, elb.world.quotas);
}

function editable(elb: Registry, arn: string | undefined): Rule {
  if (elb.listenerOfDefaultRule(arn)) refuse("OperationNotPermitted", `Default rule '${arn}' cannot be changed`);
  return elb.rule(arn);
}

function priorityInUse(priority: number): never {
  return refuse("PriorityInUse", `Priority '${priority}' is currently in use`);
}

export function createRule(elb: Registry, input: sdk.CreateRuleInput): Rule {
  const listener = elb.listener(input.ListenerArn);
  const slot = slotOn(elb, listener);
  const { quotas } = elb.world;
  if (slot.balancer.type === "network" && slot.balancer.ipAddressType !== "dualstack") {
    invalid("Rules are supported only for dualstack Network Load Balancers");
  }
  const content = {
    priority: within("Priority", input.Priority, 1, 50_000),
    conditions: conditionsOn(elb, slot, input.Conditions),
    actions: storedActions(elb, input.Actions, slot),
    transforms: storedTransforms(input.Transforms ?? []),
    tags: withTags(elb, {}, input.Tags),
  };
  if (elb.rulesOf(listener.arn).some(({ priority }) => priority === content.priority)) priorityInUse(content.priority);
  if (elb.listenersOf(slot.balancer.arn).flatMap(({ ruleArns }) => ruleArns).length >= quotas.rulesPerLoadBalancer) {
    refuse("TooManyRules", `A load balancer cannot have more than '${quotas.rulesPerLoadBalancer}' rules`);
  }
  const rule = { arn: elb.newArn("listener-rule", listener.arn), listenerArn: listener.arn, ...content };
  elb.propagation.beforeChange(listener.loadBalancerArn);
  elb.rules.set(rule.arn, rule);
  listener.ruleArns.push(rule.arn);
  relink(elb, listener.loadBalancerArn);
  return rule;
}

/** What the request leaves out stays as it is, transforms included. */
function modifyRule(elb: Registry, input: sdk.ModifyRuleInput): Rule {
  const { Conditions, Actions, Transforms, ResetTransforms } = input;
  const rule = editable(elb, input.RuleArn);
  const listener = elb.listener(rule.listenerArn);
  if (ResetTransforms && Transforms?.length) invalid("Transforms and ResetTransforms cannot both be specified");
  const kept = ResetTransforms ? [] : rule.transforms;
  const content = {
    conditions: Conditions?.length ? conditionsOn(elb, slotOn(elb, listener), Conditions) : rule.conditions,
    actions: Actions?.length ? storedActions(elb, Actions, slotOn(elb, listener, rule.actions)) : rule.actions,
    transforms: Transforms?.length ? storedTransforms(Transforms) : kept,
  };
  elb.propagation.beforeChange(listener.loadBalancerArn);
  Object.assign(rule, content);
  relink(elb, listener.loadBalancerArn);
  return rule;
}

/** The moves happen together, so rules can trade places. */
function setPriorities(elb: Registry, pairs: readonly sdk.RulePriorityPair[]): Rule[] {
  if (pairs.length === 0) invalid("At least one rule priority must be specified");
  if (hasRepeats(pairs.map(({ RuleArn }) => RuleArn))) invalid("A rule is listed more than once");
  const moves = new Map(
    pairs.map((pair) => [editable(elb, pair.RuleArn), within("Priority", pair.Priority, 1, 50_000)]),
  );
  const listenerArns = new Set([...moves.keys()].map((rule) => rule.listenerArn));
  for (const listenerArn of listenerArns) {
    const priorities = elb.rulesOf(listenerArn).map((rule) => moves.get(rule) ?? rule.priority);
    const clash = priorities.find((priority, index) => priorities.indexOf(priority) !== index);
    if (clash !== undefined) priorityInUse(clash);
  }
  for (const arn of listenerArns) elb.propagation.beforeChange(elb.listener(arn).loadBalancerArn);
  for (const [rule, priority] of moves) rule.priority = priority;
  return [...moves.keys()];
}

function select(elb: Registry, { ListenerArn, RuleArns }: sdk.DescribeRulesInput): sdk.Rule[] {
  atMostOneSelector({ ListenerArn, RuleArns });
  if (ListenerArn) return [...elb.rulesOf(ListenerArn).map(view), defaultView(elb.listener(ListenerArn))];
  if (!RuleArns?.length) invalid("You must specify either listener rule ARNs or a listener ARN");
  return atMost20("ARNs", RuleArns).map((arn) => {
    const listener = elb.listenerOfDefaultRule(arn);
    return listener ? defaultView(listener) : view(elb.rule(arn));
  });
}

export function ruleOperations(elb: Registry): Handlers<sdk.ElasticLoadBalancingV2> {
  return {
    CreateRule: (input) => ({ Rules: [view(createRule(elb, input))] }),
    ModifyRule: (input) => ({ Rules: [view(modifyRule(elb, input))] }),
    SetRulePriorities: ({ RulePriorities = [] }) => ({ Rules: setPriorities(elb, RulePriorities).map(view) }),

    DescribeRules(input, request) {
      const { items, next } = pageOf(select(elb, input), input, request, ({ RuleArn = "" }) => RuleArn);
      return { Rules: items, NextMarker: next };
    },

    DeleteRule({ RuleArn }) {
      const rule = editable(elb, RuleArn);
      const listener = elb.listener(rule.listenerArn);
      elb.propagation.beforeChange(listener.loadBalancerArn);
      listener.ruleArns = listener.ruleArns.filter((arn) => arn !== rule.arn);
      elb.rules.delete(rule.arn);
      relink(elb, listener.loadBalancerArn);
      return {};
    },
  };
}
