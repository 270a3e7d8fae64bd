// Which stack a Gateway belongs to, and why it belongs to none.

import { keyOf } from "../../../api/ref.ts";
import { quote } from "../../../common/text.ts";
import type { ClusterView } from "../../model/cluster-view.ts";
import type { BalancingSettings } from "../../model/flags.ts";
import type { GatewayObject } from "../../model/gateway-objects.ts";
import type { MissingClass } from "../../model/source.ts";
import { type StackId, stacksInFinalizers } from "../../model/stack-id.ts";
import { behaviourOf, claimOf, gateOf, isGatewaySource, ownControllerName, servesClass } from "./classes.ts";

export function stacksOfGateway(gateway: GatewayObject, view: ClusterView, settings: BalancingSettings): StackId[] {
  const held = stacksInFinalizers(gateway).filter(
    ({ source }) => isGatewaySource(source) && settings.gate(gateOf[source]),
  );
  const source = gateway.isDeleting ? undefined : claimOf(gateway, view, settings)?.source;
  return source ? [{ source, name: keyOf(gateway) }, ...held.filter((one) => one.source !== source)] : held;
}

export function whyUnclaimed({ spec }: GatewayObject, view: ClusterView): string {
  const found = view.gateways.gatewayClass(spec.gatewayClassName);
  if (!found) return `there is no GatewayClass ${quote(spec.gatewayClassName)}`;
  return behaviourOf(found.spec.controllerName)
    ? "the feature gate for its type of load balancer, ALBGatewayAPI or NLBGatewayAPI, is off"
    : `its GatewayClass ${found.name} belongs to ${found.spec.controllerName}`;
}

/** Naming another controller's class is a request. A class that has gone, or whose gate is off, is none. */
export function gatewayClassMistake(gateway: GatewayObject, view: ClusterView): string | undefined {
  const found = view.gateways.gatewayClass(gateway.spec.gatewayClassName);
  if (found && !behaviourOf(found.spec.controllerName)) return undefined;
  return `This Ballast no longer serves the Gateway: ${whyUnclaimed(gateway, view)}`;
}

/** Another controller's chart may create its class a while after the Gateway. */
const classPatienceMs = 90_000;

export function missingGatewayClass(
  { spec }: GatewayObject,
  view: ClusterView,
  settings: BalancingSettings,
): MissingClass | undefined {
  if (view.gateways.gatewayClass(spec.gatewayClassName)) return undefined;
  // Where Ballast has no class, Gateways are not its business.
  const ours = view.gateways.gatewayClasses().filter((one) => servesClass(one, settings));
  if (ours.length === 0) return undefined;
  const [first] = ours.map(({ name }) => name).sort();
  return {
    evidence: `No controller serves the Gateway: GatewayClass ${quote(spec.gatewayClassName)} does not exist.`,
    remedy: `To have Ballast serve it, set gatewayClassName to ${first}, or create that class with controllerName: ${ownControllerName}.`,
    isMeantForUs: false,
    patienceMs: classPatienceMs,
  };
}
