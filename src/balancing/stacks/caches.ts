import { gateways } from "../../api/gateway.ts";
import { defineResource, ingressClasses, namespaces, type Resource, services } from "../../api/resources.ts";
import type { Labels } from "../../api/wire.ts";
import type { Cache, Watches } from "../../kube/watches.ts";
import type { ClassParamsObject, IngressClassObject } from "../model/cluster-view.ts";
import type { BalancingSettings } from "../model/flags.ts";
import type { Member, ServiceObject } from "../model/objects.ts";
import type { Source } from "../model/source.ts";
import {
  allSources,
  type IngressClassParams,
  trimClassParams,
  trimIngressClass,
  trimService,
} from "../sources/index.ts";
import { type GatewayCaches, watchGateways } from "./gateway-caches.ts";

export const ingressClassParams = defineResource<IngressClassParams>({
  apiVersion: "elbv2.k8s.aws/v1beta1",
  kind: "IngressClassParams",
  plural: "ingressclassparams",
  namespaced: false,
});

export interface SourceCaches {
  readonly bySource: ReadonlyMap<Source, Cache<Member>>;
  /** As backends. */
  readonly services: Cache<ServiceObject>;
  readonly classes: Cache<IngressClassObject>;
  readonly classParams: Cache<ClassParamsObject>;
  readonly namespaceLabels: Cache<Labels>;
  readonly terminatingNamespaces: Cache<true>;
  readonly gateway: GatewayCaches;
}

export function watchSources(watches: Watches, settings: BalancingSettings): SourceCaches {
  const namespace = settings.flag("watch-namespace");
  const backends = watches.cache(services, { namespace, trim: trimService });
  const gateway = watchGateways(watches, settings);
  // Services are many, so they are kept once.
  const declared = new Map<Resource, Cache<Member>>([
    [services, backends],
    [gateways, gateway.gateways],
  ]);
  const cacheOf = ({ resource, trim }: Source): Cache<Member> =>
    declared.get(resource) ?? watches.cache(resource, { namespace, trim });
  return {
    bySource: new Map(allSources.map((source) => [source, cacheOf(source)])),
    services: backends,
    gateway,
    classes: watches.cache(ingressClasses, { trim: trimIngressClass }),
    classParams: watches.cache(ingressClassParams, { trim: trimClassParams, optional: true }),
    namespaceLabels: watches.cache(namespaces, { metadataOnly: true, trim: ({ metadata }) => metadata.labels ?? {} }),
    terminatingNamespaces: watches.cache(namespaces, {
      metadataOnly: true,
      trim: ({ metadata }) => (metadata.deletionTimestamp ? true : undefined),
    }),
  };
}
