// Which stack a Gateway belongs to, and why it belongs to none.

import { gatewayClasses } from "../../../api/gateway.ts";
import { configurationGroup } from "../../../api/gateway-configuration.ts";
import { keyOf } from "../../../api/ref.ts";
import { type Command, command } from "../../../common/command.ts";
import { listInWords, nearestWord, quote } from "../../../common/text.ts";
import type { ClusterView } from "../../model/cluster-view.ts";
import type { BalancingSettings } from "../../model/flags.ts";
import type { GatewayClassObject, GatewayObject } from "../../model/gateway-objects.ts";
import type { MissingClass } from "../../model/source.ts";
import { type StackId, stacksInFinalizers } from "../../model/stack-id.ts";
import {
  behaviourOf,
  claimOf,
  controllerNames,
  gateOf,
  isGatewaySource,
  ownControllerName,
  servesClass,
} from "./classes.ts";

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

/**
 * An edit that names another controller's class is a request. A class that has gone, or whose gate is off, is none. Nor
 * is an edit that Ballast did not see: upstream has kept that load balancer, and DNS may still lead to it.
 */
export function gatewayClassMistake(
  gateway: GatewayObject,
  view: ClusterView,
  hasSameSpec: boolean,
): string | undefined {
  const found = view.gateways.gatewayClass(gateway.spec.gatewayClassName);
  if (found && !behaviourOf(found.spec.controllerName) && !hasSameSpec) return undefined;
  return `This Ballast no longer serves the Gateway: ${whyUnclaimed(gateway, view)}`;
}

/** Another controller's chart may create its class a while after the Gateway. */
const classPatienceMs = 90_000;

/** As the controller of an IngressClass, or with a letter wrong. */
const nearlyOurs = /^(\w+\.k8s\.aws\/\wlb|ballast\b.*)$/i;

function createClass(name: string): Command {
  const { apiVersion, kind } = gatewayClasses;
  const gatewayClass = { apiVersion, kind, metadata: { name }, spec: { controllerName: ownControllerName } };
  return { ...command("kubectl", "apply", "-f", "-"), stdin: JSON.stringify(gatewayClass) };
}

function misnamedController({ name, spec: { controllerName } }: GatewayClassObject): MissingClass | undefined {
  if (behaviourOf(controllerName) || !nearlyOurs.test(controllerName)) return undefined;
  return {
    evidence: `No controller seems to serve the Gateway: GatewayClass ${name} has the controllerName ${quote(controllerName)}.`,
    remedy: `That field cannot be edited. Delete the class, and create it again with ${listInWords(controllerNames, "or")}.`,
    isMeantForUs: true,
    patienceMs: 0,
  };
}

export function missingGatewayClass(
  { spec }: GatewayObject,
  view: ClusterView,
  settings: BalancingSettings,
): MissingClass | undefined {
  const found = view.gateways.gatewayClass(spec.gatewayClassName);
  if (found) return misnamedController(found);
  const classes = view.gateways.gatewayClasses();
  const ours = classes.flatMap((one) => (servesClass(one, settings) ? one.name : [])).sort();
  const isMeantForUs = spec.infrastructure?.parametersRef?.group === configurationGroup;
  // Where only others have classes, Gateways are their business.
  if (ours.length === 0 && classes.length > 0 && !isMeantForUs) return undefined;
  const other = nearestWord(spec.gatewayClassName, ours) ?? ours[0];
  return {
    evidence: `No controller serves the Gateway: GatewayClass ${quote(spec.gatewayClassName)} does not exist.`,
    remedy: [
      `To have Ballast serve it, ${other ? `set gatewayClassName to ${other}, or ` : ""}create that class: `,
      createClass(spec.gatewayClassName),
    ],
    isMeantForUs,
    patienceMs: isMeantForUs ? 0 : classPatienceMs,
  };
}
