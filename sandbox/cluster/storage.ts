// Writes past the API server, straight into etcd. That is far quicker, and lets the writer choose UIDs.

import { targetGroupBindings } from "../../src/api/binding.ts";
import * as configuration from "../../src/api/gateway-configuration.ts";
import * as kinds from "../../src/api/resources.ts";
import type { KubeObject } from "../../src/api/wire.ts";
import { ingressClassParams } from "../../src/balancing/stacks/caches.ts";
import { chunked } from "../../src/common/collections.ts";
import { gatewayApiKinds } from "../gateway-api.ts";
import { callEtcd } from "./etcd.ts";

interface Stored {
  readonly etcdUrl: string;
}

const customKinds = [
  ingressClassParams,
  targetGroupBindings,
  configuration.loadBalancerConfigurations,
  configuration.targetGroupConfigurations,
  configuration.listenerRuleConfigurations,
  ...gatewayApiKinds,
];

/** Where the API server keeps each kind. */
export const folders = new Map<kinds.Resource, string>([
  [kinds.namespaces, "namespaces"],
  [kinds.nodes, "minions"],
  [kinds.pods, "pods"],
  [kinds.services, "services/specs"],
  [kinds.endpointSlices, "endpointslices"],
  [kinds.secrets, "secrets"],
  [kinds.configMaps, "configmaps"],
  [kinds.ingressClasses, "ingressclasses"],
  [kinds.ingresses, "ingress"],
  ...customKinds.map((kind) => [kind, `${kinds.groupOf(kind)}/${kind.plural}`] as const),
]);
const mostInOneTransaction = 100;

const base64 = (text: string): string => Buffer.from(text).toString("base64");

export function pathOf({ kind, metadata }: KubeObject): string {
  const [, folder] = [...folders].find(([resource]) => resource.kind === kind) ?? [];
  return ["/registry", folder, metadata.namespace, metadata.name].filter(Boolean).join("/");
}

async function transact({ etcdUrl }: Stored, operations: readonly object[]): Promise<void> {
  for (const success of chunked(operations, mostInOneTransaction)) await callEtcd(etcdUrl, "kv/txn", { success });
}

/** Nothing checks them or fills in defaults. */
export function storeObjects(cluster: Stored, objects: readonly KubeObject[]): Promise<void> {
  const put = (object: KubeObject): object => ({
    requestPut: { key: base64(pathOf(object)), value: base64(JSON.stringify(object)) },
  });
  return transact(cluster, objects.map(put));
}

export function eraseObjects(cluster: Stored, objects: readonly KubeObject[]): Promise<void> {
  return transact(
    cluster,
    objects.map((object) => ({ requestDeleteRange: { key: base64(pathOf(object)) } })),
  );
}

/** `prefix` is as in `events/` or `leases/kube-system/aws-`. */
export function eraseAll(cluster: Stored, prefix: string): Promise<void> {
  const path = `/registry/${prefix}`;
  return transact(cluster, [{ requestDeleteRange: { key: base64(path), range_end: base64(`${path}~`) } }]);
}
