// Small stand-ins for the Gateway API's CRDs. They serve the same kinds, check only types and ranges, and set no defaults.

import {
  gatewayClasses,
  gatewayGroup,
  gateways,
  listenerSets,
  referenceGrants,
  routeResources,
} from "../src/api/gateway.ts";
import { customResourceDefinitions, qualifiedName, type Resource } from "../src/api/resources.ts";
import type { Manifest } from "../src/api/wire.ts";
import type { KubeClient } from "../src/kube/client.ts";
import { schemaOf } from "./gateway-schemas.ts";
import { waitFor } from "./host/wait.ts";
import { applyManifests } from "./manifests.ts";

export const gatewayApiKinds: readonly Resource[] = [
  gatewayClasses,
  gateways,
  listenerSets,
  referenceGrants,
  ...Object.values(routeResources),
];

const wasBeta = ["GatewayClass", "Gateway", "HTTPRoute", "ReferenceGrant"];
const shortNames = new Map([
  ["GatewayClass", ["gc"]],
  ["Gateway", ["gtw"]],
  ["ListenerSet", ["lset"]],
  ["ReferenceGrant", ["refgrant"]],
]);
const gatewayColumns = [
  { name: "Class", type: "string", jsonPath: ".spec.gatewayClassName" },
  { name: "Address", type: "string", jsonPath: ".status.addresses[*].value" },
  { name: "Programmed", type: "string", jsonPath: '.status.conditions[?(@.type=="Programmed")].status' },
  { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
];

export function definitionOf(resource: Resource): Manifest & { spec: object } {
  const { kind, plural, namespaced } = resource;
  const isGrant = resource === referenceGrants;
  const versions = (wasBeta.includes(kind) ? ["v1", "v1beta1"] : ["v1"]).map((name, index) => ({
    name,
    served: true,
    storage: index === 0,
    schema: { openAPIV3Schema: schemaOf(kind) },
    additionalPrinterColumns: resource === gateways ? gatewayColumns : undefined,
    subresources: isGrant ? {} : { status: {} },
  }));
  return {
    apiVersion: customResourceDefinitions.apiVersion,
    kind: customResourceDefinitions.kind,
    metadata: {
      name: qualifiedName(resource),
      annotations: { "api-approved.kubernetes.io": "unapproved, a stand-in for tests" },
    },
    spec: {
      group: gatewayGroup,
      scope: namespaced ? "Namespaced" : "Cluster",
      names: { kind, plural, shortNames: shortNames.get(kind) },
      versions,
    },
  };
}

/** Waits until the kinds are served. */
export async function installGatewayApi(
  kube: KubeClient,
  kinds: readonly Resource[] = gatewayApiKinds,
  signal?: AbortSignal,
): Promise<void> {
  await applyManifests(kube, kinds.map(definitionOf));
  for (const kind of kinds) await waitFor(`${kind.plural} to be served`, () => kube.serves(kind), { signal });
}
