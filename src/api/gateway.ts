// Gateway API objects as the API server sends them. A manifest that has not been applied lacks the defaults.

import { defineResource, type Resource } from "./resources.ts";
import type { Condition, KubeObject, LabelSelector, Labels } from "./wire.ts";

export const gatewayGroup = "gateway.networking.k8s.io";

/** Upstream reads no group of a parent, so a live manifest may state the empty one. */
export const isParentGroup = (group: string = gatewayGroup): boolean => group === gatewayGroup || group === "";

/** What a reference leaves out depends on where it stands. */
export interface Reference {
  group?: string;
  kind?: string;
  namespace?: string;
  name: string;
}

export interface GatewayClass extends KubeObject {
  spec: { controllerName: string; parametersRef?: Reference };
  status?: { conditions?: Condition[]; supportedFeatures?: { name: string }[] };
}

export interface AllowedNamespaces {
  from?: "All" | "Selector" | "Same" | "None";
  selector?: LabelSelector;
}

export interface RouteGroupKind {
  group?: string;
  kind: string;
}

export interface Listener {
  name: string;
  hostname?: string;
  port: number;
  protocol: string;
  tls?: { mode?: "Terminate" | "Passthrough"; certificateRefs?: Reference[]; options?: Labels };
  allowedRoutes?: { namespaces?: AllowedNamespaces; kinds?: RouteGroupKind[] };
}

export interface ListenerStatus {
  name: string;
  supportedKinds?: RouteGroupKind[];
  attachedRoutes: number;
  conditions: Condition[];
}

export interface GatewayAddress {
  type?: string;
  value?: string;
}

export interface Gateway extends KubeObject {
  spec: {
    gatewayClassName: string;
    listeners: Listener[];
    addresses?: GatewayAddress[];
    infrastructure?: { labels?: Labels; annotations?: Labels; parametersRef?: Reference };
    allowedListeners?: { namespaces?: AllowedNamespaces };
    tls?: { frontend?: object; backend?: object };
  };
  status?: {
    addresses?: GatewayAddress[];
    conditions?: Condition[];
    listeners?: ListenerStatus[];
    attachedListenerSets?: number;
  };
}

export interface ListenerSet extends KubeObject {
  spec: { parentRef: Reference; listeners: Listener[] };
  status?: { conditions?: Condition[]; listeners?: ListenerStatus[] };
}

export interface ReferenceGrant extends KubeObject {
  spec: {
    from: { group: string; kind: string; namespace: string }[];
    to: { group: string; kind: string; name?: string }[];
  };
}

export interface BackendTlsPolicy extends KubeObject {
  /** A `sectionName` is the name of a Service's port. */
  spec: { targetRefs?: { group?: string; kind: string; name: string; sectionName?: string }[] };
}

export interface ParentReference extends Reference {
  sectionName?: string;
  port?: number;
}

export interface ValueMatch {
  type?: "Exact" | "RegularExpression";
  name: string;
  value: string;
}

/** `method` is an HTTP method in an HTTPRoute, and a service and method in a GRPCRoute. */
export interface RouteMatch {
  path?: { type?: "Exact" | "PathPrefix" | "RegularExpression"; value?: string };
  headers?: ValueMatch[];
  queryParams?: ValueMatch[];
  method?: string | { type?: "Exact" | "RegularExpression"; service?: string; method?: string };
}

export interface PathModifier {
  type: "ReplaceFullPath" | "ReplacePrefixMatch";
  replaceFullPath?: string;
  replacePrefixMatch?: string;
}

/** Of the filters that a load balancer cannot carry out, only the type is read. */
export interface RouteFilter {
  type: string;
  requestRedirect?: { scheme?: string; hostname?: string; path?: PathModifier; port?: number; statusCode?: number };
  urlRewrite?: { hostname?: string; path?: PathModifier };
  extensionRef?: Reference;
}

export interface BackendReference extends Reference {
  port?: number;
  weight?: number;
  filters?: RouteFilter[];
}

export interface RouteRule {
  name?: string;
  matches?: RouteMatch[];
  filters?: RouteFilter[];
  backendRefs?: BackendReference[];
  timeouts?: object;
  retry?: object;
  sessionPersistence?: object;
}

export interface RouteParentStatus {
  parentRef: ParentReference;
  controllerName: string;
  conditions: Condition[];
}

/** Any of the five kinds. Those of the transport layer have fewer fields. */
export interface Route extends KubeObject {
  spec: { parentRefs?: ParentReference[]; hostnames?: string[]; rules?: RouteRule[] };
  status?: { parents?: RouteParentStatus[] };
}

function kind<T extends KubeObject>(name: string, plural: string, version = "v1"): Resource<T> {
  return defineResource({ apiVersion: `${gatewayGroup}/${version}`, kind: name, plural, namespaced: true });
}

export const gatewayClasses: Resource<GatewayClass> = {
  ...kind<GatewayClass>("GatewayClass", "gatewayclasses"),
  namespaced: false,
};
export const gateways = kind<Gateway>("Gateway", "gateways");
export const listenerSets = kind<ListenerSet>("ListenerSet", "listenersets");
export const referenceGrants = kind<ReferenceGrant>("ReferenceGrant", "referencegrants", "v1beta1");
export const backendTlsPolicies = kind<BackendTlsPolicy>("BackendTLSPolicy", "backendtlspolicies");

export const routeResources = {
  HTTPRoute: kind<Route>("HTTPRoute", "httproutes"),
  GRPCRoute: kind<Route>("GRPCRoute", "grpcroutes"),
  TCPRoute: kind<Route>("TCPRoute", "tcproutes"),
  UDPRoute: kind<Route>("UDPRoute", "udproutes"),
  TLSRoute: kind<Route>("TLSRoute", "tlsroutes"),
};

export type RouteKind = keyof typeof routeResources;

export const isRouteKind = (name: string): name is RouteKind => Object.hasOwn(routeResources, name);
