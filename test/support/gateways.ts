// Manifests of the Gateway API, and their translation with no cluster and no AWS.

import { isRouteKind } from "../../src/api/gateway.ts";
import * as configurations from "../../src/api/gateway-configuration.ts";
import type { GatewayView } from "../../src/balancing/model/gateway-objects.ts";
import { emptyLiveStack } from "../../src/balancing/model/live.ts";
import type { Translation } from "../../src/balancing/model/translation.ts";
import { claimOf } from "../../src/balancing/sources/gateway/classes.ts";
import { gatewaySource } from "../../src/balancing/sources/gateway/source.ts";
import * as trim from "../../src/balancing/sources/gateway/trim.ts";
import { factsWith, settingsWith, type TranslateOptions, viewOf } from "./sources.ts";

const apiVersion = "gateway.networking.k8s.io/v1";

/** `name` or `namespace/name`. The namespace is `shop` unless it is given. */
export function manifest(kind: string, key: string, spec: object, metadata: object = {}) {
  const [name, namespace = "shop"] = key.split("/").reverse();
  return { apiVersion, kind, metadata: { namespace, name, uid: `uid-${name}`, ...metadata }, spec };
}

/** `HTTP:80`, or `HTTPS:443:*.example.com`. It is called `http` or `https` unless `more` names it. */
export function listener(text: string, more: object = {}) {
  const [protocol = "", port, hostname] = text.split(":");
  return { name: protocol.toLowerCase(), protocol, port: Number(port), hostname, ...more };
}

/** Gateway `shop/edge`, of the class `alb`, `nlb` or `ballast`. */
export function gateway(gatewayClassName: string, listeners: (string | object)[] = ["HTTP:80"], spec: object = {}) {
  const all = listeners.map((one) => (typeof one === "string" ? listener(one) : one));
  return manifest("Gateway", "edge", { gatewayClassName, listeners: all, ...spec });
}

export const to = (name: string, more: object = {}) => ({ name, port: 80, ...more });

/** A rule that sends a prefix, or the given match, to `web`. */
export function rule(match: string | object = "/", more: object = {}) {
  const matches = [typeof match === "string" ? { path: { value: match } } : match];
  return { matches, backendRefs: [to("web")], ...more };
}

/** Attached to `shop/edge`. An HTTPRoute unless `kind` says otherwise. */
export function route(
  key: string,
  rules: object[] = [rule()],
  { kind = "HTTPRoute", ...spec }: Record<string, unknown> = {},
) {
  return manifest(String(kind), key, { parentRefs: [{ name: "edge", namespace: "shop" }], rules, ...spec });
}

export function grant(namespace: string, from: string, kind: string, name?: string) {
  const spec = {
    from: [{ group: "gateway.networking.k8s.io", kind: from, namespace: "shop" }],
    to: [{ group: "", kind, name }],
  };
  return manifest("ReferenceGrant", `${namespace}/grant`, spec);
}

export const configuredBy = (name: string) => ({
  type: "ExtensionRef",
  extensionRef: { group: "gateway.k8s.aws", kind: "ListenerRuleConfiguration", name },
});

const controllers = { alb: "gateway.k8s.aws/alb", nlb: "gateway.k8s.aws/nlb", ballast: "ballast/gateway" };

const trimmers = {
  GatewayClass: trim.trimGatewayClass,
  Gateway: trim.trimGateway,
  BackendTLSPolicy: trim.trimBackendTlsPolicy,
  ListenerSet: trim.trimListenerSet,
  ReferenceGrant: trim.trimReferenceGrant,
};

function trimmed(raw) {
  if (isRouteKind(raw.kind)) return trim.trimRoute(raw.kind, raw);
  const resource = Object.values(configurations).find((one) => one.kind === raw.kind);
  return resource ? trim.trimConfiguration(resource, raw) : trimmers[raw.kind](raw);
}

/** Each manifest is older than the next, unless it states its own time. */
export function gatewayViewOf(manifests: readonly object[], unread: readonly string[] = []): GatewayView {
  const classes = Object.entries(controllers).map(([name, controllerName]) =>
    manifest("GatewayClass", name, { controllerName }),
  );
  const objects = [...manifests, ...classes].map((raw, index) => {
    const creationTimestamp = new Date(Date.UTC(2020, 0, 1, 0, 0, index)).toISOString();
    return trimmed({ ...raw, metadata: { creationTimestamp, ...raw.metadata } });
  });
  const all = (kind: string, namespace?: string) =>
    objects.filter((one) => one.kind === kind && (!namespace || one.namespace === namespace));
  const named = (kind: string, namespace: string | undefined, name: string) =>
    all(kind, namespace).find((one) => one.name === name);
  const names = (object, ref, parent) =>
    ref.kind === parent.kind && ref.name === parent.name && (ref.namespace ?? object.namespace) === parent.namespace;
  return {
    isUnread: ({ kind }) => unread.includes(kind),
    gatewayClass: (name) => named("GatewayClass", undefined, name),
    gatewayClasses: () => all("GatewayClass"),
    gateway: (namespace, name) => named("Gateway", namespace, name),
    listenerSet: (namespace, name) => named("ListenerSet", namespace, name),
    listenerSets: (parent) => all("ListenerSet").filter((one) => names(one, one.spec.parentRef, parent)),
    routes: (parent) => objects.filter((one) => one.spec.parentRefs?.some((ref) => names(one, ref, parent))),
    route: named,
    referenceGrants: (namespace) => all("ReferenceGrant", namespace),
    backendTlsPolicies: (namespace) => all("BackendTLSPolicy", namespace),
    loadBalancerConfiguration: (namespace, name) => named("LoadBalancerConfiguration", namespace, name),
    targetGroupConfigurations: (namespace) => all("TargetGroupConfiguration", namespace),
    listenerRuleConfiguration: (namespace, name) => named("ListenerRuleConfiguration", namespace, name),
  };
}

export interface GatewayOptions extends TranslateOptions {
  /** Kinds whose CRD is missing. */
  unread?: string[];
}

/** Translates Gateway `shop/edge`, or else the first. */
export function translateGateway(manifests: readonly object[], options: GatewayOptions = {}): Translation {
  const { settings = settingsWith(), live = emptyLiveStack, lastGood = {}, rejected = new Set() } = options;
  const view = { ...viewOf(options), gateways: gatewayViewOf(manifests, options.unread) };
  const object = view.gateways.gateway("shop", "edge") ?? trimmed(manifests.find(({ kind }) => kind === "Gateway"));
  const stack = { source: claimOf(object, view, settings).source, name: `${object.namespace}/${object.name}` };
  const input = { facts: factsWith(options.facts), live, lastGood, rejected };
  return gatewaySource.translate(stack, [object], view, settings, input);
}
