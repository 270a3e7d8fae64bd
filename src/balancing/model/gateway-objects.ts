// Gateway API objects as the caches keep them, with the specification's defaults filled in.

import type * as api from "../../api/gateway.ts";
import type * as configuration from "../../api/gateway-configuration.ts";
import type { ObjectRef } from "../../api/ref.ts";
import type { Resource } from "../../api/resources.ts";
import type { Member, SourceObject } from "./objects.ts";

interface Trimmed<Raw extends { spec?: unknown; status?: unknown }> extends SourceObject {
  readonly generation: number;
  /** 0 for a manifest that has not been applied. */
  readonly createdAt: number;
  readonly deletedAt?: number;
  readonly spec: NonNullable<Raw["spec"]>;
  readonly status: Raw["status"];
}

export type GatewayApiObject = Omit<Trimmed<{ spec: unknown }>, "status">;

interface Namespaced {
  readonly namespace: string;
}

export type GatewayClassObject = Trimmed<api.GatewayClass>;
export interface GatewayObject extends Omit<Trimmed<api.Gateway>, "namespace">, Omit<Member, "spec"> {
  /** That of its load balancer, while its status says that it is programmed. */
  readonly balancerArn?: string;
}
export type ListenerSetObject = Trimmed<api.ListenerSet> & Namespaced;
export type ReferenceGrantObject = Trimmed<api.ReferenceGrant> & Namespaced;
export type BackendTlsPolicyObject = Trimmed<api.BackendTlsPolicy> & Namespaced;
export type RouteObject = Trimmed<api.Route> & Namespaced & { readonly kind: api.RouteKind };

export type ConfigurationObject<Spec> = Trimmed<configuration.Configuration<Spec>> & Namespaced;
export type LoadBalancerConfigurationObject = ConfigurationObject<configuration.LoadBalancerConfigurationSpec>;
export type TargetGroupConfigurationObject = ConfigurationObject<configuration.TargetGroupConfigurationSpec>;
export type ListenerRuleConfigurationObject = ConfigurationObject<configuration.ListenerRuleConfigurationSpec>;

/** From the caches, in no order. Undefined means confirmed absent, unless the kind is unread. */
export interface GatewayView {
  /** Its CRD is not served, or it may not be listed. What the view lacks of it may well exist. */
  isUnread(resource: Resource): boolean;
  gatewayClasses(): readonly GatewayClassObject[];
  gatewayClass(name: string): GatewayClassObject | undefined;
  gateway(namespace: string, name: string): GatewayObject | undefined;
  listenerSet(namespace: string, name: string): ListenerSetObject | undefined;
  /** Those that name this Gateway as their parent, whether or not it allows them. */
  listenerSets(gateway: ObjectRef): readonly ListenerSetObject[];
  /** Those of every kind that name this Gateway or ListenerSet in `parentRefs`. */
  routes(parent: ObjectRef): readonly RouteObject[];
  route(kind: api.RouteKind, namespace: string, name: string): RouteObject | undefined;
  referenceGrants(namespace: string): readonly ReferenceGrantObject[];
  /** Only ever warned about, so there are simply none while they cannot be read. */
  backendTlsPolicies(namespace: string): readonly BackendTlsPolicyObject[];
  loadBalancerConfiguration(namespace: string, name: string): LoadBalancerConfigurationObject | undefined;
  targetGroupConfigurations(namespace: string): readonly TargetGroupConfigurationObject[];
  listenerRuleConfiguration(namespace: string, name: string): ListenerRuleConfigurationObject | undefined;
}
