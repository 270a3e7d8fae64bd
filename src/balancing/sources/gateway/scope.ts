import type { DesiredListener, DesiredTargetGroup } from "../../model/desired.ts";
import type { RouteObject } from "../../model/gateway-objects.ts";
import { ProblemError } from "../../model/problem-error.ts";
import type { TranslationContext } from "../context.ts";
import type { ClassBehaviour } from "./classes.ts";
import type { BalancerPlan, GatewayConfiguration } from "./config/index.ts";
import { ConditionError, type OnIgnored } from "./fault.ts";
import type { BalancerType, CheckedListener } from "./listeners.ts";
import type { ResolvedGateway } from "./resolve.ts";

/** What the translation of each listener and route of one Gateway depends on. */
export interface GatewayScope {
  readonly resolved: ResolvedGateway;
  readonly type: BalancerType;
  readonly behaviour: ClassBehaviour;
  /** By its class, or by its annotation. */
  readonly importsCertificates: boolean;
  readonly configuration: GatewayConfiguration;
  /** Absent in a preview, which has no AWS. */
  readonly plan?: BalancerPlan;
  readonly context: TranslationContext;
}

export interface RouteOutcome {
  /** Why nothing of the route is applied. */
  readonly refusal?: ProblemError;
  /** What takes a backend or a rule out of service, besides what resolving the Gateway has found. */
  readonly faults?: readonly ProblemError[];
}

export type ListenerRouting = Pick<DesiredListener, "defaultActions" | "defaultOwner" | "rules">;

/** What the routes make of a load balancer. */
export interface Routed {
  /** By port. A port that is absent gets no listener. */
  readonly listeners: ReadonlyMap<number, ListenerRouting>;
  readonly targetGroups: readonly DesiredTargetGroup[];
  readonly outcomes: ReadonlyMap<RouteObject, RouteOutcome>;
  /** New ones that the quota of rules has no room for. The rest holds only once they are left out. */
  readonly refusedListeners?: ReadonlyMap<CheckedListener, ConditionError>;
}

/** Upstream's classes serve such a route as upstream does, with a Warning. */
export function ignoredOn(route: RouteObject, { behaviour, context }: GatewayScope): OnIgnored {
  return (evidence, remedy) => {
    if (behaviour.refusesIgnoredFilters) throw new ConditionError("UnsupportedValue", evidence, remedy);
    context.collector.warn(route, new ProblemError("IneffectiveField", evidence, remedy));
  };
}
