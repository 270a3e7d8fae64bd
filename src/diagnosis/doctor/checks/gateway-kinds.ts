// The CRDs that Ballast's Gateways need, and that the cluster lacks or has in a version that Ballast does not read.

import { type GatewayClass, gatewayClasses, isRouteKind, type Route, routeResources } from "../../../api/gateway.ts";
import { describeRef } from "../../../api/ref.ts";
import { customResourceDefinitions, qualifiedName, type Resource, refTo } from "../../../api/resources.ts";
import type { GatewayObject } from "../../../balancing/model/gateway-objects.ts";
import { servesClass } from "../../../balancing/sources/gateway/classes.ts";
import { parentsOf } from "../../../balancing/sources/gateway/relatives.ts";
import { trimGatewayClass, trimRoute } from "../../../balancing/sources/index.ts";
import { type Command, command } from "../../../common/command.ts";
import { packagePath } from "../../../common/package-path.ts";
import { listInWords } from "../../../common/text.ts";
import { familyOf } from "../../gateway-family.ts";
import { configurationKinds, gatewayKinds, servedVersions, whyUnserved } from "../../gateway-kinds.ts";
import type { CheckContext } from "../context.ts";
import type { Finding } from "../finding.ts";

export interface UnservedKind extends Omit<Finding, "code"> {
  /** Objects exist that another controller may be serving, and that Ballast does not see. */
  readonly hasObjects: boolean;
}

export const installChartCrds = (): Command =>
  command("kubectl", "apply", "--server-side", "--force-conflicts", "-f", packagePath("charts", "ballast", "crds"));

/** Which channel of the Gateway API to install is the user's choice, and the annotations tell the present one. */
const showRelease = (): Command =>
  command("kubectl", "get", "crd", qualifiedName(gatewayClasses), "-o", "jsonpath={.metadata.annotations}");

const routeKindFor: Readonly<Record<string, Resource>> = {
  HTTP: routeResources.HTTPRoute,
  HTTPS: routeResources.HTTPRoute,
  TCP: routeResources.TCPRoute,
  UDP: routeResources.UDPRoute,
  TLS: routeResources.TLSRoute,
};

/** What the Gateways cannot do without the kind, as a sentence. */
function lossOf(resource: Resource, served: readonly GatewayObject[]): string | undefined {
  const isConfiguration = configurationKinds.includes(resource);
  const users = served.filter(
    ({ spec }) => isConfiguration || spec.listeners.some(({ protocol }) => routeKindFor[protocol] === resource),
  );
  const names = listInWords(users.map(describeRef), "or", 3);
  return names ? `So no ${resource.kind} can apply to ${names}.` : undefined;
}

export async function* unservedKinds(context: CheckContext): AsyncGenerator<UnservedKind> {
  const { kube } = context.session;
  const versionsOf = await servedVersions(kube);
  const [ofClasses] = versionsOf(gatewayClasses);
  const lacking = gatewayKinds.flatMap((resource) => {
    const why = whyUnserved(resource, versionsOf(resource));
    return why ? { resource, ...why } : [];
  });
  if (!ofClasses || lacking.length === 0) return;
  const { objects, settings } = (await context.balancing()).reader.deps;
  const classes = await kube.list<GatewayClass>({ ...gatewayClasses, apiVersion: ofClasses.apiVersion });
  if (!classes.some((raw) => servesClass(trimGatewayClass(raw), settings))) return;
  const served = objects.caches.gateway.gateways.values().filter((gateway) => objects.stacksOf(gateway).length > 0);
  const parents = new Set(served.flatMap((gateway) => familyOf(gateway, objects)).map(describeRef));
  const namespace = settings.flag("watch-namespace");

  async function unseenOf({ kind, apiVersion, ...rest }: Resource): Promise<string[]> {
    const all = await kube.list<Route>({ ...rest, kind, apiVersion, objectType: undefined }, { namespace });
    const isOurs = (raw: Route): boolean =>
      !isRouteKind(kind) || parentsOf(trimRoute(kind, raw)).some((parent) => parents.has(describeRef(parent)));
    return all.filter(isOurs).map(({ metadata }) => describeRef({ apiVersion, kind, ...metadata }));
  }

  for (const { resource, evidence, fix } of lacking) {
    const [older] = versionsOf(resource);
    const unseen = older ? await unseenOf(older) : [];
    const hasObjects = unseen.length > 0;
    const loss = hasObjects ? `So Ballast does not see ${listInWords(unseen, "or", 3)}.` : lossOf(resource, served);
    if (!loss) continue;
    yield {
      subject: refTo(customResourceDefinitions, { name: qualifiedName(resource) }),
      severity: hasObjects ? "failure" : "warning",
      evidence: `${evidence} ${loss}`,
      fix,
      commands: [configurationKinds.includes(resource) ? installChartCrds() : showRelease()],
      hasObjects,
    };
  }
}
