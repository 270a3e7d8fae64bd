import * as api from "../../api/gateway.ts";
import * as configuration from "../../api/gateway-configuration.ts";
import type { Resource } from "../../api/resources.ts";
import type { KubeObject } from "../../api/wire.ts";
import { type Cache, unwatched, type Watches } from "../../kube/watches.ts";
import type { BalancingSettings } from "../model/flags.ts";
import type * as model from "../model/gateway-objects.ts";
import { servesGateways } from "../sources/gateway/classes.ts";
import {
  trimBackendTlsPolicy,
  trimConfiguration,
  trimGateway,
  trimGatewayClass,
  trimListenerSet,
  trimReferenceGrant,
  trimRoute,
} from "../sources/index.ts";

export interface GatewayCaches {
  readonly gateways: Cache<model.GatewayObject>;
  readonly classes: Cache<model.GatewayClassObject>;
  readonly listenerSets: Cache<model.ListenerSetObject>;
  readonly grants: Cache<model.ReferenceGrantObject>;
  readonly routes: ReadonlyMap<api.RouteKind, Cache<model.RouteObject>>;
  readonly loadBalancerConfigurations: Cache<model.LoadBalancerConfigurationObject>;
  readonly targetGroupConfigurations: Cache<model.TargetGroupConfigurationObject>;
  readonly listenerRuleConfigurations: Cache<model.ListenerRuleConfigurationObject>;
  /** Those of the above that no feature gate has turned off. */
  readonly watched: ReadonlyMap<Resource, Cache<model.GatewayApiObject>>;
  /** Not among `watched`: they shape nothing, so no Gateway waits for them. */
  readonly backendTlsPolicies: Cache<model.BackendTlsPolicyObject>;
  /** The options for a further cache of one of these kinds. */
  readonly scope: { readonly namespace?: string; readonly optional: true; readonly after: Cache<unknown> };
}

/** A cluster without the Gateway API is asked only for Gateways. */
export function watchGateways(watches: Watches, settings: BalancingSettings): GatewayCaches {
  const namespace = settings.flag("watch-namespace");
  const watched = new Map<Resource, Cache<model.GatewayApiObject>>();
  function watch<Raw extends KubeObject, Kept extends model.GatewayApiObject>(
    resource: Resource<Raw>,
    trim: (raw: Raw) => Kept,
    after: Cache<unknown> | undefined,
  ): Cache<Kept> {
    const isOff = resource.kind === api.listenerSets.kind && !settings.gate("GatewayListenerSet");
    if (isOff || !servesGateways(settings)) return unwatched();
    const cache = watches.cache(resource, { namespace, trim, optional: true, after });
    watched.set(resource, cache);
    return cache;
  }
  const gateways = watch(api.gateways, trimGateway, undefined);
  const configurations = <Spec extends object>(
    resource: Resource<configuration.Configuration<Spec>>,
  ): Cache<model.ConfigurationObject<Partial<Spec>>> =>
    watch(resource, (raw) => trimConfiguration(resource, raw), gateways);
  const routeKinds = Object.keys(api.routeResources).filter(api.isRouteKind);
  const scope = { namespace, optional: true, after: gateways } as const;
  return {
    gateways,
    classes: watch(api.gatewayClasses, trimGatewayClass, gateways),
    listenerSets: watch(api.listenerSets, trimListenerSet, gateways),
    grants: watch(api.referenceGrants, trimReferenceGrant, gateways),
    routes: new Map(
      routeKinds.map((kind) => [kind, watch(api.routeResources[kind], (raw) => trimRoute(kind, raw), gateways)]),
    ),
    loadBalancerConfigurations: configurations(configuration.loadBalancerConfigurations),
    targetGroupConfigurations: configurations(configuration.targetGroupConfigurations),
    listenerRuleConfigurations: configurations(configuration.listenerRuleConfigurations),
    watched,
    backendTlsPolicies: servesGateways(settings)
      ? watches.cache(api.backendTlsPolicies, { ...scope, trim: trimBackendTlsPolicy })
      : unwatched(),
    scope,
  };
}
