import { keyOf } from "../../../api/ref.ts";
import { quote } from "../../../common/text.ts";
import type { KeyValues } from "../../model/cluster-view.ts";
import type { MutualAuthentication } from "../../model/desired.ts";
import { resourceIds, type Tags } from "../../model/stack-id.ts";
import { labelOfParameter, recordOf } from "../annotations/class-params.ts";
import type { IngressAnnotations, IngressValues } from "../annotations/ingress.ts";
import type { WebProtocol } from "../annotations/listener-decoders.ts";
import { parsing } from "../annotations/reader.ts";
import { checkedTags, storedAttributes } from "../annotations/values.ts";
import { liveBalancer, type TranslationContext } from "../context.ts";
import { classAnnotation } from "../objects.ts";
import { withTrustStoreArn } from "../shared/authentication.ts";
import { resolveSecurityGroups } from "../shared/security-groups.ts";
import { permittedTags, withDefaultTags } from "../shared/tags.ts";
import { discoverCertificates, tlsNotServed } from "./certificates.ts";
import { GroupSettings } from "./group-settings.ts";
import type { ClassifiedIngress } from "./membership.ts";
import { importedSecretsOf, ownCertificatesOf, requestsCertificate } from "./own-certificates.ts";

const nonEmpty = <T>(items: readonly T[] | undefined): readonly T[] | undefined => (items?.length ? items : undefined);

/** An Ingress that imports keeps port 80 too, where cert-manager answers its HTTP-01 challenges. */
export function listenPortsOf(
  member: Pick<ClassifiedIngress, "ingress" | "annotations">,
): ReadonlyMap<number, WebProtocol> {
  const { annotations } = member;
  const isSecure = nonEmpty(annotations.get("certificate-arn")) || requestsCertificate(member);
  const usual = new Map<number, WebProtocol>([isSecure ? [443, "HTTPS"] : [80, "HTTP"]]);
  if (importedSecretsOf(member).length > 0) usual.set(443, "HTTPS");
  return annotations.get("listen-ports") ?? usual;
}

/** The member's tags, with `between` over its annotation and its class's over both. */
export function tagsOf(
  { annotations, params }: ClassifiedIngress,
  { settings }: TranslationContext,
  between: Tags = {},
): Tags {
  const annotated = permittedTags(annotations.get("tags"), annotations.label("tags"), settings);
  if (!params) return { ...annotated, ...between };
  const label = labelOfParameter(params, "tags");
  const imposed = parsing(label, () => checkedTags(recordOf(params.spec.tags)));
  return { ...annotated, ...between, ...permittedTags(imposed, label, settings) };
}

function classAttributes({ params }: ClassifiedIngress, field: string, pairs: KeyValues | undefined): Tags | undefined {
  return params && pairs && parsing(labelOfParameter(params, field), () => storedAttributes(recordOf(pairs)));
}

function securityGroupsOf(
  annotations: IngressAnnotations,
  name: "security-groups" | "frontend-nlb-security-groups",
  { facts }: TranslationContext,
): string[] | undefined {
  const names = nonEmpty(annotations.get(name));
  return names && resolveSecurityGroups(names, facts, annotations.label(name));
}

function claimBalancer(claims: GroupSettings, classified: ClassifiedIngress, context: TranslationContext): void {
  const { annotations, params } = classified;
  claims.set("load-balancer-name", annotations.get("load-balancer-name"));
  claims.set("scheme", annotations.get("scheme"));
  claims.set("ip-address-type", annotations.get("ip-address-type"));
  const selector = params?.spec.subnets;
  const selectsByTags = selector && !selector.ids?.length;
  claims.set("subnets", selectsByTags ? (selector.tags ?? {}) : nonEmpty(annotations.get("subnets")));
  claims.set("security-groups", securityGroupsOf(annotations, "security-groups", context));
  claims.set("manage-backend-security-group-rules", annotations.get("manage-backend-security-group-rules"));
  const tags = tagsOf(classified, context);
  claims.set("tags", Object.keys(tags).length > 0 ? tags : undefined);
  claims.set("load-balancer-attributes", annotations.get("load-balancer-attributes"));
  claims.set("customer-owned-ipv4-pool", annotations.get("customer-owned-ipv4-pool"));
  claims.set("ipam-ipv4-pool-id", annotations.get("ipam-ipv4-pool-id"));
  claims.set("ssl-redirect", annotations.get("ssl-redirect"));
  claims.set(
    "class-attributes",
    classAttributes(classified, "loadBalancerAttributes", params?.spec.loadBalancerAttributes),
  );
  claims.set("class-ipam-pool", params?.spec.ipamConfiguration?.ipv4IPAMPoolId || undefined);
}

export function webAclByName(annotations: IngressAnnotations, { facts }: TranslationContext): string | undefined {
  const name = annotations.get("wafv2-acl-name");
  if (name === undefined || name === "none") return name;
  const arn = facts.webAclArn(name);
  if (arn !== undefined) return arn;
  const fault = `the region has no web ACL called ${quote(name)}`;
  throw annotations.problem("wafv2-acl-name", fault, "Create it, or correct the name.", "ReferenceNotFound");
}

function claimAddOns(
  claims: GroupSettings,
  { ingress, annotations, params }: ClassifiedIngress,
  context: TranslationContext,
): void {
  const { settings, collector } = context;
  const isManaged = (isOn: boolean, switchedOff: string, names: readonly (keyof IngressValues)[]): boolean => {
    for (const name of isOn ? [] : names.filter((each) => annotations.raw(each))) {
      const fault = `it has no effect under ${switchedOff}`;
      collector.warn(ingress, annotations.problem(name, fault, "Remove one or the other.", "IneffectiveAnnotation"));
    }
    return isOn;
  };
  if (isManaged(settings.flag("enable-wafv2"), "--enable-wafv2=false", ["wafv2-acl-arn", "wafv2-acl-name"])) {
    claims.set("wafv2-acl-name", webAclByName(annotations, context));
    if (!claims.has("wafv2-acl-name")) claims.set("wafv2-acl-arn", annotations.get("wafv2-acl-arn"));
  }
  if (isManaged(settings.flag("enable-shield"), "--enable-shield=false", ["shield-advanced-protection"])) {
    claims.set("shield-advanced-protection", annotations.get("shield-advanced-protection"));
  }
  const capacity = "minimum-load-balancer-capacity";
  if (isManaged(settings.gate("LBCapacityReservation"), "LBCapacityReservation=false", [capacity])) {
    claims.set(capacity, annotations.get(capacity));
    claims.set("class-capacity", params?.spec.minimumLoadBalancerCapacity?.capacityUnits);
  }
}

export function mutualAuthenticationOf(
  annotations: IngressAnnotations,
  port: number,
  { facts }: TranslationContext,
): MutualAuthentication | undefined {
  const explicit = annotations.get("mutual-authentication")?.get(port);
  return explicit && withTrustStoreArn(explicit, facts, annotations.label("mutual-authentication"));
}

function claimListener(
  claims: GroupSettings,
  classified: ClassifiedIngress,
  { port, protocol, own }: { port: number; protocol: WebProtocol; own: readonly string[] },
  context: TranslationContext,
): void {
  const { ingress, annotations, params } = classified;
  claims.set("listen-ports", protocol, port);
  claims.set("inbound-cidrs", nonEmpty(annotations.get("inbound-cidrs")), port);
  claims.set("security-group-prefix-lists", nonEmpty(annotations.get("security-group-prefix-lists")), port);
  claims.set(
    "listener-attributes",
    annotations.get("listener-attributes.<PROTOCOL>-<port>", `${protocol}-${port}`),
    port,
  );
  const imposed = params?.spec.listeners?.find((each) => each.port === port && each.protocol === protocol);
  claims.set("class-listener-attributes", classAttributes(classified, "listeners", imposed?.listenerAttributes), port);
  if (ingress.spec.defaultBackend) claims.set("defaultBackend", keyOf(ingress), port);
  if (protocol === "HTTP") return;
  const balancer = liveBalancer(context.live, resourceIds.balancer, claims.get("scheme"));
  const live = balancer?.listeners.find((listener) => listener.port === port);
  const named = nonEmpty([...(annotations.get("certificate-arn") ?? []), ...own]);
  claims.set("certificates", named ?? discoverCertificates(classified, live, context), port);
  claims.set("ssl-policy", annotations.get("ssl-policy"), port);
  claims.set("mutual-authentication", mutualAuthenticationOf(annotations, port, context), port);
}

function claimFrontend(claims: GroupSettings, { annotations }: ClassifiedIngress, context: TranslationContext): void {
  claims.set("enable-frontend-nlb", annotations.get("enable-frontend-nlb"));
  claims.set("frontend-nlb-scheme", annotations.get("frontend-nlb-scheme"));
  claims.set("frontend-nlb-subnets", nonEmpty(annotations.get("frontend-nlb-subnets")));
  claims.set("frontend-nlb-security-groups", securityGroupsOf(annotations, "frontend-nlb-security-groups", context));
  claims.set("frontend-nlb-eip-allocations", nonEmpty(annotations.get("frontend-nlb-eip-allocations")));
  claims.set("frontend-nlb-attributes", annotations.get("frontend-nlb-attributes"));
  claims.set("frontend-nlb-tags", annotations.get("frontend-nlb-tags"));
  const check = {
    port: annotations.get("frontend-nlb-healthcheck-port"),
    protocol: annotations.get("frontend-nlb-healthcheck-protocol"),
    path: annotations.get("frontend-nlb-healthcheck-path"),
    successCodes: annotations.get("frontend-nlb-healthcheck-success-codes"),
    intervalSeconds: annotations.get("frontend-nlb-healthcheck-interval-seconds"),
    timeoutSeconds: annotations.get("frontend-nlb-healthcheck-timeout-seconds"),
    healthyThreshold: annotations.get("frontend-nlb-healthcheck-healthy-threshold-count"),
    unhealthyThreshold: annotations.get("frontend-nlb-healthcheck-unhealthy-threshold-count"),
  };
  const statesCheck = Object.values(check).some((value) => value !== undefined);
  const ports = claims.ports();
  const mapping =
    nonEmpty(annotations.get("frontend-nlb-listener-port-mapping")) ?? ports.map((port) => [port, port] as const);
  for (const [front, back] of mapping.filter(([, port]) => ports.includes(port))) {
    claims.set("frontend-nlb-listener-port-mapping", back, front);
    if (statesCheck) claims.set("frontend-nlb-healthcheck", check, front);
  }
}

/** Says so where a port is named that the member does not listen on, which upstream passes over in silence. */
function warnOfUnusedPorts(
  claims: GroupSettings,
  { ingress, annotations }: ClassifiedIngress,
  { collector }: TranslationContext,
): void {
  const warn = (name: keyof IngressValues, fault: string): void =>
    collector.warn(ingress, annotations.problem(name, fault, "Correct it, or listen-ports.", "IneffectiveAnnotation"));
  for (const [port, { mode }] of annotations.get("mutual-authentication") ?? []) {
    if (mode === "off" || claims.get("listen-ports", port) === "HTTPS") continue;
    warn("mutual-authentication", `the Ingress has no HTTPS listener on port ${port}, so that entry has no effect`);
  }
  for (const [, port] of annotations.get("frontend-nlb-listener-port-mapping") ?? []) {
    if (claims.has("listen-ports", port)) continue;
    warn(
      "frontend-nlb-listener-port-mapping",
      `the Ingress does not listen on port ${port}, so that pair has no effect`,
    );
  }
}

/** @throws ProblemError */
export function groupSettingsOf(classified: ClassifiedIngress, context: TranslationContext): GroupSettings {
  const { ingress, annotations } = classified;
  const claims = new GroupSettings();
  claims.set("group.order", annotations.get("group.order"));
  claims.set("by-class-annotation", Object.hasOwn(ingress.annotations, classAnnotation) || undefined);
  claimBalancer(claims, classified, context);
  claimAddOns(claims, classified, context);
  const ports = listenPortsOf(classified);
  const own = ownCertificatesOf(
    classified,
    ports,
    withDefaultTags(claims.get("tags") ?? {}, context.settings),
    context,
  );
  for (const [port, protocol] of ports) claimListener(claims, classified, { port, protocol, own }, context);
  claimFrontend(claims, classified, context);
  warnOfUnusedPorts(claims, classified, context);
  const unserved = tlsNotServed(classified, ports);
  if (unserved) context.collector.warn(ingress, unserved);
  return claims;
}
