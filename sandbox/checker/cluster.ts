// Feeds the cluster's Ingresses, Services and Gateway API objects to their readers, and tells of changes to Nodes.

import { gateways, referenceGrants, routeResources } from "../../src/api/gateway.ts";
import { listenerRuleConfigurations, loadBalancerConfigurations } from "../../src/api/gateway-configuration.ts";
import { keyOf } from "../../src/api/ref.ts";
import { ingresses, nodes, type Resource, services } from "../../src/api/resources.ts";
import type { KubeObject } from "../../src/api/wire.ts";
import { createLogger } from "../../src/common/log.ts";
import type { KubeClient } from "../../src/kube/client.ts";
import { type Cache, Watches } from "../../src/kube/watches.ts";
import { waitFor } from "../host/wait.ts";
import type { Backends } from "./backends.ts";
import type { GatewayObjects } from "./gateways/objects.ts";
import type { UserObjects } from "./objects.ts";

interface Followers {
  readonly objects: UserObjects;
  readonly backends: Backends;
  readonly onNodeChange: (name: string) => void;
}

async function catchUp<T extends KubeObject>(kube: KubeClient, resource: Resource<T>, cache: Cache<T>): Promise<void> {
  const before = cache.values();
  const listed = await kube.list(resource);
  const uids = new Set(listed.map(({ metadata }) => metadata.uid));
  const deleted = before.filter(({ metadata }) => !uids.has(metadata.uid));
  const newest = Math.max(0, ...listed.map(({ metadata }) => Number(metadata.resourceVersion)));
  const hasArrived = async (): Promise<boolean> =>
    (listed.length === 0 || (await cache.seen(String(newest)))) &&
    deleted.every(({ metadata }) => cache.get(keyOf(metadata))?.metadata.uid !== metadata.uid);
  await waitFor(`the watch of ${resource.plural}`, hasArrived, { intervalMs: 5 });
}

/** Gives a function for each kind, which catches up with it if the cluster serves it. */
function followGateways(kube: KubeClient, watches: Watches, objects: GatewayObjects): (() => Promise<void>)[] {
  const follow = <T extends KubeObject>(resource: Resource<T>, all: Map<string, T>, prefix = "") => {
    const cache = watches.cache(resource, { trim: (one): T => ({ ...one, kind: resource.kind }), optional: true });
    cache.onChange((now, _before, key) => {
      if (now) all.set(prefix + key, now);
      else all.delete(prefix + key);
      objects.update();
    });
    return async (): Promise<void> => {
      await waitFor(`the first list of ${resource.plural}`, () => !["idle", "listing"].includes(cache.state));
      if (cache.synced) await catchUp(kube, resource, cache);
    };
  };
  return [
    follow(gateways, objects.gateways),
    follow(routeResources.HTTPRoute, objects.routes, "HTTPRoute "),
    follow(routeResources.TCPRoute, objects.routes, "TCPRoute "),
    follow(referenceGrants, objects.grants),
    follow(loadBalancerConfigurations, objects.balancerConfigurations),
    follow(listenerRuleConfigurations, objects.ruleConfigurations),
  ];
}

/** The result waits until everything that the API server holds at the time of the call has been passed on. */
export function followCluster(
  kube: KubeClient,
  { objects, backends, onNodeChange }: Followers,
  signal: AbortSignal,
): () => Promise<void> {
  const watches = new Watches({ client: kube, log: createLogger("error") });
  const ingressCache = watches.cache(ingresses, { trim: (ingress) => ingress });
  const serviceCache = watches.cache(services, { trim: (service) => service });
  ingressCache.onChange((now, _before, key) => objects.setIngress(key, now));
  serviceCache.onChange((now, _before, key) => {
    backends.update(key, now);
    objects.setService(key, now);
  });
  watches
    .cache(nodes, { metadataOnly: true, trim: ({ metadata }) => ({ version: metadata.resourceVersion }) })
    .onChange((_now, _before, name) => onNodeChange(name));
  const ofGateways = followGateways(kube, watches, objects.gateways);
  watches.start(signal);
  return async () => {
    await Promise.all([
      catchUp(kube, ingresses, ingressCache),
      catchUp(kube, services, serviceCache),
      ...ofGateways.map((one) => one()),
    ]);
  };
}
