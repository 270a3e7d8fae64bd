// The kinds that shape Gateways, and the versions in which a cluster has them.

import { gatewayClasses, gateways, listenerSets, referenceGrants, routeResources } from "../api/gateway.ts";
import {
  listenerRuleConfigurations,
  loadBalancerConfigurations,
  targetGroupConfigurations,
} from "../api/gateway-configuration.ts";
import { groupOf, qualifiedName, type Resource } from "../api/resources.ts";
import type { KubeClient } from "../kube/client.ts";

export const gatewayApiKinds: readonly Resource[] = [
  gatewayClasses,
  gateways,
  listenerSets,
  referenceGrants,
  ...Object.values(routeResources),
];
export const configurationKinds: readonly Resource[] = [
  loadBalancerConfigurations,
  targetGroupConfigurations,
  listenerRuleConfigurations,
];
export const gatewayKinds = [...gatewayApiKinds, ...configurationKinds];

/** The fields that Ballast reads are the same in all of them. */
export const versionsOf = (resource: Resource): Resource[] =>
  ["v1", "v1beta1", "v1alpha3", "v1alpha2"].map((version) => ({
    ...resource,
    apiVersion: `${groupOf(resource)}/${version}`,
  }));

/** By kind, the versions that the cluster serves, newest first. Discovery needs no permission. */
export async function servedVersions(kube: KubeClient): Promise<(resource: Resource) => Resource[]> {
  const groupVersions = [gateways, loadBalancerConfigurations].flatMap(versionsOf);
  const served = (await Promise.all(groupVersions.map(({ apiVersion }) => kube.resourcesIn(apiVersion)))).flat();
  return (resource) => served.filter((one) => one.kind === resource.kind && groupOf(one) === groupOf(resource));
}

export const hasVersion = (versions: readonly Resource[], { apiVersion }: Pick<Resource, "apiVersion">): boolean =>
  versions.some((one) => one.apiVersion === apiVersion);

/** Undefined when the cluster serves the kind in the version that Ballast reads. */
export function whyUnserved(
  resource: Resource,
  served: readonly Resource[],
): { evidence: string; fix: string } | undefined {
  if (hasVersion(served, resource)) return undefined;
  const [name, [other]] = [qualifiedName(resource), served];
  const evidence = other
    ? `The cluster serves ${name} as ${other.apiVersion}, and Ballast reads only ${resource.apiVersion}.`
    : `The cluster has no CRD ${name}.`;
  const fix = configurationKinds.includes(resource)
    ? "Install the chart's CRDs."
    : "Install the CRDs of Gateway API v1.6 or later.";
  return { evidence, fix };
}
