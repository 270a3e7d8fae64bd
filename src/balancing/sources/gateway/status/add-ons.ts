// Upstream's record, on the Gateway, of the add-ons that may be in AWS. An absent one is undone only if it says "true".

import { gateways } from "../../../../api/gateway.ts";
import { labelValue } from "../../../../api/selector.ts";
import type { DesiredBalancer, DesiredStack } from "../../../model/desired.ts";
import type { GatewayObject } from "../../../model/gateway-objects.ts";
import type { LiveBalancer } from "../../../model/live.ts";
import type { ObjectWrite } from "../../../model/status.ts";
import { annotationOf } from "../config/add-ons.ts";
import type { Standing } from "./standing.ts";

interface AddOn {
  readonly key: string;
  /** Undefined where it is left as it is. */
  isWanted(desired: DesiredBalancer): boolean | undefined;
  isGone(live: LiveBalancer): boolean;
}

const addOns: readonly AddOn[] = [
  {
    key: annotationOf("wafv2"),
    isWanted: ({ webAcl }) => (webAcl === undefined ? undefined : webAcl !== "none"),
    isGone: ({ webAcl }) => webAcl === "none",
  },
  {
    key: annotationOf("shield"),
    isWanted: ({ shield }) => shield,
    isGone: ({ shield }) => shield !== undefined && shield.protection === undefined,
  },
  {
    key: annotationOf("provisionedcapacity"),
    isWanted: ({ capacityUnits }) => (capacityUnits === undefined ? undefined : capacityUnits > 0),
    isGone: ({ capacityUnits }) => capacityUnits === 0,
  },
];

function annotate(gateway: GatewayObject, value: boolean, which: readonly AddOn[]): ObjectWrite[] {
  const due = which.filter(({ key }) => (labelValue(gateway.annotations, key) === "true") !== value);
  const annotations = Object.fromEntries(due.map(({ key }) => [key, `${value}`]));
  return due.length > 0 ? [{ resource: gateways, object: gateway, patch: { metadata: { annotations } } }] : [];
}

/** Before they are applied, so that a crash leaves none that nobody would undo. */
export function recordAddOns(gateway: GatewayObject, { balancers }: DesiredStack): ObjectWrite[] {
  const wanted = addOns.filter(({ isWanted }) => balancers.some(isWanted));
  return annotate(gateway, true, wanted);
}

/** Only once AWS no longer has them. */
export function forgetAddOns({ gateway, balancer, progress }: Standing): ObjectWrite[] {
  const [desired] = progress.translation?.desired?.balancers ?? [];
  if (!desired || !balancer || !progress.isApplied) return [];
  const undone = addOns.filter(({ isWanted, isGone }) => isWanted(desired) === false && isGone(balancer));
  return annotate(gateway, false, undone);
}
