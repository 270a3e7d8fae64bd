// A manifest that has not been applied lacks the defaults of the specification, so they are filled in here.

import * as api from "../../../api/gateway.ts";
import type { Configuration } from "../../../api/gateway-configuration.ts";
import type { Resource } from "../../../api/resources.ts";
import { parseTime } from "../../../api/time.ts";
import type { KubeObject } from "../../../api/wire.ts";
import type {
  BackendTlsPolicyObject,
  ConfigurationObject,
  GatewayClassObject,
  GatewayObject,
  ListenerSetObject,
  ReferenceGrantObject,
  RouteObject,
} from "../../model/gateway-objects.ts";
import { dryRunAnnotation } from "../../model/objects.ts";
import { isArn } from "../../model/routing.ts";
import { identity, ingressPrefix, looksPrefixed, outputs, ownPrefix, servicePrefix } from "../objects.ts";

/** People who come from an Ingress or a Service bring these along, and must be told that they do nothing. */
export const isForOtherKinds = (key: string): boolean =>
  key.startsWith(ingressPrefix) || key.startsWith(`${servicePrefix}aws-load-balancer-`);

const isRead = (key: string): boolean =>
  key === dryRunAnnotation ||
  isForOtherKinds(key) ||
  key.startsWith("gateway.k8s.aws.addon.") ||
  (looksPrefixed(key, ownPrefix) && !outputs.includes(key));

type Common = Omit<ReferenceGrantObject, "spec" | "status">;

function common({ apiVersion, kind }: Resource, raw: KubeObject): Common {
  const { namespace = "default", generation = 0, creationTimestamp, deletionTimestamp } = raw.metadata;
  const [createdAt, deletedAt] = [parseTime(creationTimestamp) ?? 0, parseTime(deletionTimestamp)];
  return { apiVersion, kind, namespace, generation, createdAt, deletedAt, ...identity(raw, isRead) };
}

const toGateway = <T extends api.Reference>(ref: T): T => ({ group: api.gatewayGroup, kind: "Gateway", ...ref });

function withListenerDefaults({ tls, allowedRoutes, ...listener }: api.Listener): api.Listener {
  const certificateRefs = tls?.certificateRefs?.map((ref) => ({ group: "", kind: "Secret", ...ref }));
  return {
    ...listener,
    tls: tls && { mode: "Terminate", ...tls, certificateRefs },
    allowedRoutes: {
      namespaces: { from: "Same", ...allowedRoutes?.namespaces },
      kinds: allowedRoutes?.kinds?.map((kind) => ({ group: api.gatewayGroup, ...kind })),
    },
  };
}

export function trimGatewayClass(raw: api.GatewayClass): GatewayClassObject {
  return { ...common(api.gatewayClasses, raw), namespace: undefined, spec: raw.spec, status: raw.status };
}

export function trimGateway(raw: api.Gateway): GatewayObject {
  const { spec, status } = raw;
  const programmed = status?.conditions?.find(({ type, status }) => type === "Programmed" && status === "True");
  return {
    ...common(api.gateways, raw),
    spec: {
      ...spec,
      listeners: (spec.listeners ?? []).map(withListenerDefaults),
      addresses: spec.addresses?.map((address) => ({ type: "IPAddress", ...address })),
      allowedListeners: { namespaces: { from: "None", ...spec.allowedListeners?.namespaces } },
    },
    status,
    addresses: (status?.addresses ?? []).map(({ type, value }) =>
      type === "Hostname" ? { hostname: value } : { ip: value },
    ),
    balancerArn: programmed && isArn(programmed.message) ? programmed.message : undefined,
  };
}

export function trimListenerSet(raw: api.ListenerSet): ListenerSetObject {
  const { parentRef, listeners = [] } = raw.spec;
  const spec = { parentRef: toGateway(parentRef), listeners: listeners.map(withListenerDefaults) };
  return { ...common(api.listenerSets, raw), spec, status: raw.status };
}

export function trimReferenceGrant(raw: api.ReferenceGrant): ReferenceGrantObject {
  const { from = [], to = [] } = raw.spec;
  const inCore = <T extends { group: string }>(one: T): T => ({ ...one, group: one.group ?? "" });
  const spec = { from: from.map(inCore), to: to.map(inCore) };
  return { ...common(api.referenceGrants, raw), spec, status: undefined };
}

export function trimBackendTlsPolicy(raw: api.BackendTlsPolicy): BackendTlsPolicyObject {
  return { ...common(api.backendTlsPolicies, raw), spec: { targetRefs: raw.spec?.targetRefs }, status: undefined };
}

const exactByDefault = (matches?: api.ValueMatch[]): api.ValueMatch[] | undefined =>
  matches?.map((match) => ({ type: "Exact", ...match }));

function withMatchDefaults(
  kind: api.RouteKind,
  { path, headers, queryParams, method }: api.RouteMatch,
): api.RouteMatch {
  return {
    path: kind === "HTTPRoute" ? { type: "PathPrefix", value: "/", ...path } : path,
    headers: exactByDefault(headers),
    queryParams: exactByDefault(queryParams),
    method: typeof method === "object" ? { type: "Exact", ...method } : method,
  };
}

function withFilterDefaults(filter: api.RouteFilter): api.RouteFilter {
  const { requestRedirect } = filter;
  return requestRedirect ? { ...filter, requestRedirect: { statusCode: 302, ...requestRedirect } } : filter;
}

function withRuleDefaults(kind: api.RouteKind, rule: api.RouteRule): api.RouteRule {
  const matches = kind === "HTTPRoute" && !rule.matches?.length ? [{}] : rule.matches;
  return {
    ...rule,
    matches: matches?.map((match) => withMatchDefaults(kind, match)),
    filters: rule.filters?.map(withFilterDefaults),
    backendRefs: rule.backendRefs?.map((backend) => ({ group: "", kind: "Service", weight: 1, ...backend })),
  };
}

export function trimRoute(kind: api.RouteKind, raw: api.Route): RouteObject {
  const { parentRefs, hostnames, rules = kind === "HTTPRoute" ? [{}] : [] } = raw.spec ?? {};
  return {
    ...common(api.routeResources[kind], raw),
    kind,
    spec: {
      parentRefs: parentRefs?.map(toGateway),
      hostnames,
      rules: rules.map((rule) => withRuleDefaults(kind, rule)),
    },
    status: raw.status,
  };
}

export function trimConfiguration<Spec extends object>(
  resource: Resource<Configuration<Spec>>,
  raw: Configuration<Spec>,
): ConfigurationObject<Partial<Spec>> {
  return { ...common(resource, raw), spec: raw.spec ?? {}, status: raw.status };
}
