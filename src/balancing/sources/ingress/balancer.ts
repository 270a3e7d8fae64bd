import { describeRef, refOf } from "../../../api/ref.ts";
import { unique } from "../../../common/collections.ts";
import { listInWords } from "../../../common/text.ts";
import type { DesiredBalancer, DesiredListener } from "../../model/desired.ts";
import type { LiveBalancer, LiveListener } from "../../model/live.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { resourceIds } from "../../model/stack-id.ts";
import { liveBalancer, type TranslationContext } from "../context.ts";
import { ingressPrefix } from "../objects.ts";
import { notFound, sslRedirectTo } from "../shared/actions.ts";
import { nameAfterGroup } from "../shared/names.ts";
import { planSecurityGroups, type SecurityGroupPlan } from "../shared/security-groups.ts";
import {
  discoveredSubnets,
  keptSubnetIds,
  namedSubnets,
  type SubnetNeeds,
  selectedSubnets,
  withNewZones,
} from "../shared/subnets.ts";
import { withDefaultTags } from "../shared/tags.ts";
import { unusedSecretsOf } from "./certificates.ts";
import type { IngressGroup } from "./group.ts";
import { restrictedActions } from "./restrictions.ts";
import type { MemberRoutes } from "./routes.ts";
import type { PlacedRule } from "./rules.ts";

/** The settings of a group that the rest depends on. */
export interface ResolvedSettings extends SubnetNeeds, Pick<DesiredBalancer, "schemeIsStated"> {
  readonly securityGroups: SecurityGroupPlan;
  readonly sslRedirect: number | undefined;
  readonly live: LiveBalancer | undefined;
}

function sslRedirectOf(group: IngressGroup): number | undefined {
  const port = group.get("ssl-redirect");
  if (port === undefined || group.get("listen-ports", port) === "HTTPS") return port;
  // An invalid member's redirect ends when the listener that it led to is deleted.
  if (group.holders("ssl-redirect").every(({ classified }) => !classified)) return undefined;
  const evidence = `${ingressPrefix}ssl-redirect: the group has no HTTPS listener on port ${port}.`;
  const remedy = `Add {"HTTPS": ${port}} to listen-ports, or name another port.`;
  throw group.blame("ssl-redirect", new ProblemError("InvalidAnnotation", evidence, remedy));
}

export function resolveSettings(group: IngressGroup, { settings, live }: TranslationContext): ResolvedSettings {
  const explicit = group.get("scheme");
  const scheme = explicit ?? settings.flag("default-load-balancer-scheme");
  const manages = "manage-backend-security-group-rules";
  return {
    type: "application",
    scheme,
    schemeIsStated: explicit !== undefined,
    ipAddressType: group.get("ip-address-type") ?? "ipv4",
    securityGroups: group.blaming(group.get(manages) ? manages : "security-groups", () =>
      planSecurityGroups(group.get("security-groups"), group.get(manages), settings),
    ),
    sslRedirect: sslRedirectOf(group),
    live: liveBalancer(live, resourceIds.balancer, explicit),
  };
}

export function subnetIdsOf(
  group: IngressGroup,
  setting: "subnets" | "frontend-nlb-subnets",
  needs: SubnetNeeds & Pick<ResolvedSettings, "schemeIsStated" | "live">,
  context: TranslationContext,
): string[] {
  const kept = keptSubnetIds(needs.live, needs);
  const explicit = group.get(setting);
  const holder = group.holders(setting).find(({ classified }) => classified)?.classified;
  if (kept && !holder)
    return setting === "subnets" && explicit === undefined ? withNewZones(kept, needs, context) : kept;
  const subnets = group.blaming(setting, () => {
    if (explicit === undefined) return discoveredSubnets(needs, context, `the ${setting} annotation`);
    if (!isList(explicit)) return selectedSubnets(explicit, needs, context, "the class", "spec.subnets.tags");
    return namedSubnets(explicit, needs, context, holder?.annotations.label(setting) ?? `${ingressPrefix}${setting}`);
  });
  return subnets.map(({ id }) => id);
}

const isList = (value: unknown): value is readonly string[] => Array.isArray(value);

function tlsOf(
  group: IngressGroup,
  port: number,
  { settings }: TranslationContext,
): Pick<DesiredListener, "certificates" | "sslPolicy" | "mutualAuthentication"> {
  const certificates = unique(group.all("certificates", port).flat());
  if (certificates.length === 0) {
    const secrets = unusedSecretsOf(group.holders("listen-ports", port).map(({ ingress }) => ingress));
    const evidence = `HTTPS on port ${port} needs a certificate, and there is no host to discover one for.${secrets}`;
    const problem = new ProblemError(
      "CertificateNotFound",
      evidence,
      `Set ${ingressPrefix}certificate-arn, or name a host.`,
    );
    throw group.blame("listen-ports", problem, port);
  }
  return {
    certificates,
    sslPolicy: group.get("ssl-policy", port) ?? settings.flag("default-ssl-policy"),
    mutualAuthentication:
      group.get("mutual-authentication", port) ??
      (settings.gate("EnhancedDefaultBehavior") ? { mode: "off" } : undefined),
  };
}

function defaultOf(
  group: IngressGroup,
  port: number,
  routes: ReadonlyMap<string, MemberRoutes>,
  live: LiveListener | undefined,
): Pick<DesiredListener, "defaultActions" | "defaultOwner"> {
  const [owner] = group.holders("defaultBackend", port);
  const actions = owner?.classified ? routes.get(owner.key)?.listeners.get(port)?.defaultActions : live?.defaultActions;
  return owner && actions
    ? { defaultActions: restrictedActions(actions, live?.protocol ?? "", owner), defaultOwner: refOf(owner.ingress) }
    : { defaultActions: [notFound] };
}

export function listenerOf(
  group: IngressGroup,
  resolved: ResolvedSettings,
  { port, rules, routes }: { port: number; rules: readonly PlacedRule[]; routes: ReadonlyMap<string, MemberRoutes> },
  context: TranslationContext,
): DesiredListener {
  const protocol = group.get("listen-ports", port) ?? "HTTP";
  const live = resolved.live?.listeners.find((listener) => listener.port === port);
  const redirect = protocol === "HTTP" ? resolved.sslRedirect : undefined;
  const tags = group.holders("listen-ports", port).flatMap(({ claims }) => Object.entries(claims.get("tags") ?? {}));
  return {
    resourceId: String(port),
    port,
    protocol,
    ...(protocol === "HTTPS" ? tlsOf(group, port, context) : { certificates: [] }),
    ...(redirect === undefined ? defaultOf(group, port, routes, live) : { defaultActions: [sslRedirectTo(redirect)] }),
    rules: rules.map(({ rule }) => rule),
    tags: withDefaultTags(Object.fromEntries(tags), context.settings),
    attributes: group.merged("listener-attributes", port),
  };
}

/** A target group serves one load balancer, so an invalid member's rules cannot move to a new one. */
function refuseReplacementWhileInvalid(group: IngressGroup, resolved: ResolvedSettings): void {
  const invalidMembers = group.groupMembers.filter(
    ({ classified, claims }) => !classified && claims.ports().length > 0,
  );
  if (
    !resolved.live ||
    resolved.live.scheme === resolved.scheme ||
    !resolved.schemeIsStated ||
    invalidMembers.length === 0
  )
    return;
  const names = listInWords(invalidMembers.map(({ ingress }) => describeRef(ingress)));
  const evidence = `The scheme ${resolved.scheme} needs a new load balancer, which the rules of ${names} cannot be moved to.`;
  throw group.blame("scheme", new ProblemError("ChangeHeld", evidence, "Fix or remove the invalid members first."));
}

export function balancerOf(
  group: IngressGroup,
  resolved: ResolvedSettings,
  listeners: readonly DesiredListener[],
  context: TranslationContext,
): DesiredBalancer {
  const { settings, stack } = context;
  refuseReplacementWhileInvalid(group, resolved);
  return {
    resourceId: resourceIds.balancer,
    name: group.get("load-balancer-name") ?? nameAfterGroup(settings.cluster, stack, [resolved.scheme]),
    type: resolved.type,
    scheme: resolved.scheme,
    schemeIsStated: resolved.schemeIsStated,
    ipAddressType: resolved.ipAddressType,
    subnets: subnetIdsOf(group, "subnets", resolved, context).map((subnetId) => ({ subnetId })),
    securityGroups: resolved.securityGroups.attached,
    tags: withDefaultTags(group.merged("tags"), settings),
    attributes: group.merged("load-balancer-attributes"),
    listeners,
    customerOwnedPool: group.get("customer-owned-ipv4-pool"),
    ipamPool: group.get("ipam-ipv4-pool-id"),
    capacityUnits: group.get("minimum-load-balancer-capacity"),
    webAcl: group.get("wafv2-acl-name") ?? group.get("wafv2-acl-arn"),
    shield: group.get("shield-advanced-protection"),
  };
}
