// WAF, Shield and reserved capacity. One that is absent is undone only if the Gateway's annotation says that it was applied.

import { annotate } from "../../../../api/kubectl.ts";
import { labelValue } from "../../../../api/selector.ts";
import { integer } from "../../../../settings/parsers.ts";
import type { DesiredBalancer } from "../../../model/desired.ts";
import { type JsonDecoder, objectDecoder, scalar, verbatim } from "../../annotations/json.ts";
import { arn } from "../../annotations/values.ts";
import type { TranslationContext } from "../../context.ts";
import type { GatewayConfiguration } from "./configuration.ts";
import { truth } from "./fields.ts";
import type { Placement } from "./placement.ts";

export const annotationOf = (addOn: "wafv2" | "shield" | "provisionedcapacity"): string =>
  `gateway.k8s.aws.addon.${addOn}`;

const wasApplied = ({ gateway }: GatewayConfiguration, addOn: Parameters<typeof annotationOf>[0]): boolean =>
  labelValue(gateway.annotations, annotationOf(addOn)) === "true";

const arnOrEmpty: JsonDecoder<string> = (value, path) => verbatim(value, path).trim() && scalar(arn)(value, path);
const webAcl = objectDecoder((fields) => fields.required("webACL", arnOrEmpty));
const shield = objectDecoder((fields) => fields.optional("enabled", truth) ?? false);
const capacity = objectDecoder((fields) => fields.required("capacityUnits", scalar(integer(0))));

function webAclOf(configuration: GatewayConfiguration): string | undefined {
  const stated = configuration.fields.get("wafV2", webAcl);
  if (stated || !wasApplied(configuration, "wafv2")) return stated || undefined;
  if (stated === undefined) return "none";
  const remedy = "Give it a value, or remove wafV2 if that is what you want.";
  configuration.fields.warn("wafV2", "webACL is empty, so the web ACL stays as it is", remedy, "ChangeHeld");
  return undefined;
}

function shieldOf(configuration: GatewayConfiguration): boolean | undefined {
  if (configuration.fields.get("shieldConfiguration", shield)) return true;
  return wasApplied(configuration, "shield") ? false : undefined;
}

function capacityOf(configuration: GatewayConfiguration, { live }: Placement): number | undefined {
  const { gateway, fields } = configuration;
  const units = fields.get("minimumLoadBalancerCapacity", capacity);
  if (wasApplied(configuration, "provisionedcapacity")) return units ?? 0;
  // Upstream loses the field when it merges two configurations, and a reservation costs money.
  if (!units || live?.state !== "active" || fields.layers.length < 2) return units || undefined;
  const fault = "the load balancer has been running without this reservation, which costs money, so it is held";
  const remedy = ["Remove it, or confirm it: ", annotate(gateway, annotationOf("provisionedcapacity"))];
  fields.warn("minimumLoadBalancerCapacity", fault, remedy, "ChangeHeld");
  return undefined;
}

export function addOnsOf(
  configuration: GatewayConfiguration,
  placement: Placement,
  { settings }: TranslationContext,
): Pick<DesiredBalancer, "webAcl" | "shield" | "capacityUnits"> {
  const { fields } = configuration;
  const isManaged = (
    name: "wafV2" | "shieldConfiguration" | "minimumLoadBalancerCapacity",
    isOn: boolean,
    off: string,
  ): boolean => {
    if (!isOn && fields.has(name)) fields.warn(name, `it has no effect under ${off}`, "Remove one or the other.");
    return isOn;
  };
  const isApplication = placement.type === "application";
  const hasWaf = isApplication && isManaged("wafV2", settings.flag("enable-wafv2"), "--enable-wafv2=false");
  const hasShield =
    isApplication && isManaged("shieldConfiguration", settings.flag("enable-shield"), "--enable-shield=false");
  const hasCapacity = isManaged(
    "minimumLoadBalancerCapacity",
    settings.gate("LBCapacityReservation"),
    "LBCapacityReservation=false",
  );
  return {
    webAcl: hasWaf ? webAclOf(configuration) : undefined,
    shield: hasShield ? shieldOf(configuration) : undefined,
    capacityUnits: hasCapacity ? capacityOf(configuration, placement) : undefined,
  };
}
