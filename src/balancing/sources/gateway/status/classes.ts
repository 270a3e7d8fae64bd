import { gatewayClasses } from "../../../../api/gateway.ts";
import { configurationGroup, loadBalancerConfigurations } from "../../../../api/gateway-configuration.ts";
import { quote } from "../../../../common/text.ts";
import type { ClusterView } from "../../../model/cluster-view.ts";
import type { BalancingSettings } from "../../../model/flags.ts";
import type { GatewayClassObject } from "../../../model/gateway-objects.ts";
import type { Fault } from "../../../model/gateway-report.ts";
import type { ObjectWrite } from "../../../model/status.ts";
import { behaviourOf, ownControllerName } from "../classes.ts";
import { merged, statusWrite, trueUnless } from "./conditions.ts";

/** Those of which an ALB or an NLB can do all that the specification describes. It wants them sorted. */
export const supportedFeatures = [
  "GRPCRoute",
  "Gateway",
  "GatewayAddressEmpty",
  "GatewayHTTPListenerIsolation",
  "GatewayPort8080",
  "HTTPRoute",
  "HTTPRouteBackendProtocolWebSocket",
  "HTTPRouteDestinationPortMatching",
  "HTTPRouteMethodMatching",
  "HTTPRouteNamedRouteRule",
  "HTTPRouteParentRefPort",
  "HTTPRoutePathRedirect",
  "HTTPRoutePortRedirect",
  "HTTPRouteSchemeRedirect",
  "ListenerSet",
  "ReferenceGrant",
  "TCPRoute",
  "TLSRoute",
  "TLSRouteModeTerminate",
  "UDPRoute",
];

/** Upstream's classes have reasons of their own, which its users may watch for. */
function faultOf(
  { spec: { controllerName, parametersRef } }: GatewayClassObject,
  view: ClusterView,
): Fault | undefined {
  if (!parametersRef) return undefined;
  const { group, kind, namespace, name } = parametersRef;
  const isStrict = behaviourOf(controllerName)?.checksParametersRef;
  const fault = (upstreams: string, message: string): Fault => ({
    reason: isStrict ? "InvalidParameters" : upstreams,
    message,
  });
  const expected = loadBalancerConfigurations.kind;
  if (isStrict && (group !== configurationGroup || kind !== expected)) {
    const remedy = `Set its group to ${configurationGroup} and its kind to ${expected}.`;
    return fault("", `parametersRef names a ${kind} of the group ${quote(group ?? "")}. ${remedy}`);
  }
  if (!namespace) return fault("InvalidParametersRef", `parametersRef has no namespace. Set it to that of ${name}.`);
  if (view.gateways.loadBalancerConfiguration(namespace, name)) return undefined;
  return fault("NotFound", `${expected} ${namespace}/${name} does not exist. Create it, or correct parametersRef.`);
}

export function classWrite(
  gatewayClass: GatewayClassObject,
  view: ClusterView,
  settings: BalancingSettings,
  nowMs: number,
): ObjectWrite[] {
  const { controllerName, parametersRef } = gatewayClass.spec;
  const [watched, namespace] = [settings.flag("watch-namespace"), parametersRef?.namespace];
  // Shards share a class, and only one that can see its parameters can judge them.
  if (watched !== undefined && namespace !== undefined && namespace !== watched) return [];
  const wanted = [trueUnless("Accepted", faultOf(gatewayClass, view))];
  return statusWrite(gatewayClasses, gatewayClass, (status) => ({
    conditions: merged(status?.conditions, wanted, { ...gatewayClass, nowMs }),
    // Upstream would leave them on its classes after a rollback.
    supportedFeatures: controllerName === ownControllerName ? supportedFeatures.map((name) => ({ name })) : undefined,
  }));
}
