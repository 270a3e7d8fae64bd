import { sameValue } from "../../../common/digest.ts";
import type { LiveBalancer, LiveListener } from "../../model/live.ts";
import { everyIpv4 } from "../../model/ranges.ts";
import { groupsForwardedTo } from "../../model/routing.ts";
import { resourceIds } from "../../model/stack-id.ts";
import { liveBalancer, type TranslationContext } from "../context.ts";
import { notFound } from "../shared/actions.ts";
import { sslRedirectPortOf } from "./actions.ts";
import { GroupSettings } from "./group-settings.ts";

function claimInbound(claims: GroupSettings, balancer: LiveBalancer, { live }: TranslationContext): void {
  const managed = live.securityGroups.find(({ id }) => balancer.securityGroups.includes(id));
  if (!managed) {
    claims.set("security-groups", balancer.securityGroups.length > 0 ? balancer.securityGroups : undefined);
    return;
  }
  for (const { port } of balancer.listeners) {
    const sources = managed.inbound.filter(({ fromPort }) => fromPort === port).map(({ source }) => source);
    const prefixLists = sources.filter((source) => source.startsWith("pl-"));
    const cidrs = sources.filter((source) => source.includes("/"));
    if (prefixLists.length > 0) claims.set("security-group-prefix-lists", prefixLists, port);
    if (prefixLists.length > 0 || !cidrs.includes(everyIpv4)) claims.set("inbound-cidrs", cidrs, port);
  }
}

function claimListener(claims: GroupSettings, listener: LiveListener, { settings }: TranslationContext): void {
  const { port, protocol, defaultActions, defaultCertificate, sslPolicy, mutualAuthentication } = listener;
  claims.set("listen-ports", protocol === "HTTPS" ? "HTTPS" : "HTTP", port);
  const redirectPort =
    protocol === "HTTP" && listener.rules.length === 0 ? sslRedirectPortOf(defaultActions) : undefined;
  claims.set("ssl-redirect", redirectPort);
  if (redirectPort === undefined && !sameValue(defaultActions, [notFound])) claims.set("defaultBackend", "", port);
  if (defaultCertificate !== undefined)
    claims.set("certificates", [defaultCertificate, ...listener.certificates], port);
  if (sslPolicy !== settings.flag("default-ssl-policy")) claims.set("ssl-policy", sslPolicy, port);
  if (mutualAuthentication?.mode !== "off") claims.set("mutual-authentication", mutualAuthentication, port);
}

function claimFrontend(claims: GroupSettings, balancer: LiveBalancer, { live }: TranslationContext): void {
  const frontend = liveBalancer(live, resourceIds.frontendBalancer);
  if (!frontend) return;
  claims.set("enable-frontend-nlb", true);
  claims.set("frontend-nlb-scheme", frontend.scheme);
  if (!sameValue(frontend.securityGroups.toSorted(), balancer.securityGroups.toSorted())) {
    claims.set("frontend-nlb-security-groups", frontend.securityGroups);
  }
  for (const { port, defaultActions } of frontend.listeners) {
    const group = live.targetGroups.find(({ arn }) => groupsForwardedTo(defaultActions).includes(arn));
    if (!group || group.healthCheck.protocol === "TCP") continue;
    claims.set("frontend-nlb-listener-port-mapping", group.balancerTargets?.[0]?.port, port);
    claims.set("frontend-nlb-healthcheck", { ...group.healthCheck, protocol: group.healthCheck.protocol }, port);
  }
}

/**
 * The settings that would give the load balancer as it stands. What stays as it is when nobody sets it (subnets,
 * attributes, WAF) and what equals its default is left out, so that other members remain free to change it.
 */
export function groupSettingsFromLive(context: TranslationContext): GroupSettings {
  const claims = new GroupSettings();
  const balancer = liveBalancer(context.live, resourceIds.balancer);
  if (!balancer) return claims;
  claims.set("scheme", balancer.scheme);
  claims.set("ip-address-type", balancer.ipAddressType === "ipv4" ? undefined : balancer.ipAddressType);
  claims.set("ipam-ipv4-pool-id", balancer.ipamPool);
  claimInbound(claims, balancer, context);
  for (const listener of balancer.listeners) claimListener(claims, listener, context);
  claimFrontend(claims, balancer, context);
  return claims;
}
