// What a Gateway's three kinds of configuration make of its load balancer, listeners, target groups and rules.

export { allowedSourcesOf } from "./access.ts";
export { type BalancerPlan, balancerOf } from "./balancer.ts";
export { configurationOf, configuredAttributes, type GatewayConfiguration } from "./configuration.ts";
export { guardedActions } from "./guarded-actions.ts";
export { type ListenerSettings, listenerSettingsOf } from "./listener.ts";
export { checkRuleConfiguration, type RuleConfiguration, ruleConfigurationOf } from "./rule.ts";
export { type Backend, targetGroupOf } from "./target-group.ts";
