// The LoadBalancerConfigurations of a Gateway and of its class, merged.

import type { Reference } from "../../../../api/gateway.ts";
import {
  configurationGroup,
  type LoadBalancerConfigurationSpec,
  loadBalancerConfigurations,
} from "../../../../api/gateway-configuration.ts";
import { describeRef, keyOf, type ObjectRef } from "../../../../api/ref.ts";
import { sameValue } from "../../../../common/digest.ts";
import { quote } from "../../../../common/text.ts";
import { choice } from "../../../../settings/parsers.ts";
import type { ClusterView } from "../../../model/cluster-view.ts";
import type { Attributes } from "../../../model/desired.ts";
import type {
  GatewayClassObject,
  GatewayObject,
  LoadBalancerConfigurationObject,
} from "../../../model/gateway-objects.ts";
import { ProblemError } from "../../../model/problem-error.ts";
import { scalar } from "../../annotations/json.ts";
import { tryOrUndefined } from "../../attempt.ts";
import { ProblemCollector, type TranslationContext } from "../../context.ts";
import { behaviourOf, type ClassBehaviour } from "../classes.ts";
import { Fields, kindUnread } from "./fields.ts";

export type BalancerFields = Fields<LoadBalancerConfigurationSpec>;

export interface GatewayConfiguration {
  readonly gateway: GatewayObject;
  readonly behaviour: ClassBehaviour;
  readonly fields: BalancerFields;
  /** The Gateway's own. Its class's is written for other Gateways too, so a field that does not fit this one is no mistake. */
  readonly own: LoadBalancerConfigurationObject | undefined;
  /** The resource ID of the group that has each `targetGroupName`, filled in as groups are translated. */
  readonly namedGroups: Map<string, string>;
}

const { kind } = loadBalancerConfigurations;

function configurationNamedBy(
  holder: ObjectRef,
  reference: Reference | undefined,
  { checksParametersRef }: ClassBehaviour,
  { gateways }: ClusterView,
): LoadBalancerConfigurationObject | undefined {
  if (!reference) return undefined;
  const label = `The parametersRef of ${describeRef(holder)}`;
  if (checksParametersRef && (reference.group !== configurationGroup || reference.kind !== kind)) {
    const evidence = `${label} names the kind ${quote(reference.kind ?? "")} in the group ${quote(reference.group ?? "")}.`;
    throw new ProblemError("InvalidConfiguration", evidence, `Write group: ${configurationGroup} and kind: ${kind}.`);
  }
  const namespace = holder.namespace || reference.namespace;
  if (!namespace)
    throw new ProblemError("InvalidConfiguration", `${label} has no namespace.`, `Add that of the ${kind}.`);
  const found = gateways.loadBalancerConfiguration(namespace, reference.name);
  if (found) return found;
  const name = `${kind} ${keyOf({ namespace, name: reference.name })}`;
  if (gateways.isUnread(loadBalancerConfigurations)) throw kindUnread(loadBalancerConfigurations, `${name} is unknown`);
  const evidence = `${label} names ${name}, which does not exist.`;
  throw new ProblemError("ReferenceNotFound", evidence, "Create it, or correct the name.");
}

const mergingMode = scalar(choice("prefer-gateway-class", "prefer-gateway"));

/** @throws ProblemError rather than continue on defaults, which may admit more clients than what is missing did */
export function configurationOf(
  gateway: GatewayObject,
  gatewayClass: GatewayClassObject,
  behaviour: ClassBehaviour,
  { view, collector }: Pick<TranslationContext, "view" | "collector">,
): GatewayConfiguration {
  const shared = configurationNamedBy(gatewayClass, gatewayClass.spec.parametersRef, behaviour, view);
  const own = configurationNamedBy(gateway, gateway.spec.infrastructure?.parametersRef, behaviour, view);
  const [ofClass, ofGateway] = [Fields.of(shared, collector, gateway), Fields.of(own, collector, gateway)];
  const prefersGateway = ofClass.get("mergingMode", mergingMode) === "prefer-gateway";
  const fields = prefersGateway ? ofGateway.over(ofClass) : ofClass.over(ofGateway);
  return { gateway, behaviour, own, fields, namedGroups: new Map() };
}

/** Undefined when they are not known. */
export function configuredAttributes(gateway: GatewayObject, view: ClusterView): Attributes | undefined {
  const gatewayClass = view.gateways.gatewayClass(gateway.spec.gatewayClassName);
  const behaviour = gatewayClass && behaviourOf(gatewayClass.spec.controllerName);
  if (!gatewayClass || !behaviour) return undefined;
  const context = { view, collector: new ProblemCollector() };
  return tryOrUndefined(() =>
    configurationOf(gateway, gatewayClass, behaviour, context).fields.attributes("loadBalancerAttributes"),
  );
}

/** Says so of those fields that the Gateway's own configuration sets. */
export function warnOfUnused(
  { fields, own }: GatewayConfiguration,
  names: readonly (keyof LoadBalancerConfigurationSpec)[],
  reason: string,
): void {
  for (const name of names) {
    if (own && fields.holderOf(name) === own) fields.warn(name, `it has no effect, since ${reason}`, "Remove it.");
  }
}

export const overriddenRemedy = "Remove it, or set mergingMode to prefer-gateway in the class's.";

/** Those that say who can reach the load balancer, and where it is. */
const decisive = [
  "scheme",
  "ipAddressType",
  "loadBalancerName",
  "loadBalancerSubnets",
  "loadBalancerSubnetsSelector",
  "securityGroups",
  "securityGroupPrefixes",
  "sourceRanges",
  "wafV2",
] as const;

/** The Gateway's owner may not know what its class sets. */
export function warnOfOverridden({ fields, own }: GatewayConfiguration): void {
  const [stronger, weaker] = fields.layers;
  if (!stronger || !weaker) return;
  const valueIn = (layer: BalancerFields, name: keyof LoadBalancerConfigurationSpec): unknown =>
    layer.get(name, (value) => value);
  for (const name of decisive.filter((each) => stronger.has(each) && weaker.has(each))) {
    if (weaker.holderOf(name) !== own || sameValue(valueIn(stronger, name), valueIn(weaker, name))) continue;
    weaker.warn(name, `it has no effect, since ${stronger.label(name)} wins`, overriddenRemedy);
  }
}
