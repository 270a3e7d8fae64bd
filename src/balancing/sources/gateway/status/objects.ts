import type { ClusterView } from "../../../model/cluster-view.ts";
import type { Facts } from "../../../model/facts.ts";
import type { BalancingSettings } from "../../../model/flags.ts";
import type * as model from "../../../model/gateway-objects.ts";
import { stacksInFinalizers } from "../../../model/stack-id.ts";
import { behaviourOf } from "../classes.ts";

/** Every Gateway API object and configuration that this Ballast can see. */
export interface ClusterObjects {
  readonly classes: readonly model.GatewayClassObject[];
  readonly gateways: readonly model.GatewayObject[];
  readonly listenerSets: readonly model.ListenerSetObject[];
  readonly routes: readonly model.RouteObject[];
  readonly loadBalancerConfigurations: readonly model.LoadBalancerConfigurationObject[];
  readonly targetGroupConfigurations: readonly model.TargetGroupConfigurationObject[];
  readonly listenerRuleConfigurations: readonly model.ListenerRuleConfigurationObject[];
  isTerminating(namespace: string): boolean;
  readonly view: ClusterView;
  readonly facts: Pick<Facts, "secret">;
  readonly settings: BalancingSettings;
  readonly nowMs: number;
}

/** Its class has one of Ballast's names, or it still has the load balancer that such a class gave it. */
export function isBallasts(gateway: model.GatewayObject, view: ClusterView): boolean {
  const controllerName = view.gateways.gatewayClass(gateway.spec.gatewayClassName)?.spec.controllerName;
  return behaviourOf(controllerName ?? "") !== undefined || stacksInFinalizers(gateway).length > 0;
}
