// The Gateway API's objects, and upstream's configurations for them, in a scenario's namespace.
import type { ScenarioBuilder } from "./scenario-builder.ts";

const gatewayApi = "gateway.networking.k8s.io/v1";
const group = "gateway.k8s.aws";

export const listener = (protocol: string, port: number, rest = {}) => ({
  name: `${protocol.toLowerCase()}-${port}`,
  protocol,
  port,
  ...rest,
});
export const plain = listener("HTTP", 80);
export const secure = listener("HTTPS", 443);
/** The specification demands a Secret, which upstream never reads. */
export const terminating = (port: number) =>
  listener("TLS", port, { tls: { mode: "Terminate", certificateRefs: [{ name: "placeholder" }] } });
export const passthrough = (port: number) => listener("TLS", port, { tls: { mode: "Passthrough" } });

export const to = (name = "web", port = 80, rest = {}) => ({ name, port, ...rest });
export const at = (value: string, type = "PathPrefix") => ({ path: { type, value } });
export const rule = (path: string, rest = {}) => ({ matches: [at(path)], backendRefs: [to()], ...rest });
export const configuredBy = (name: string) => ({
  type: "ExtensionRef",
  extensionRef: { group, kind: "ListenerRuleConfiguration", name },
});
export const pairs = (values: Record<string, string>) => Object.entries(values).map(([key, value]) => ({ key, value }));
export const certified = (s: ScenarioBuilder, protocolPort = "HTTPS:443", rest = {}) => ({
  listenerConfigurations: [{ protocolPort, defaultCertificate: s.certificate, ...rest }],
});

interface GatewayOptions {
  readonly name?: string;
  readonly listeners?: readonly object[];
  /** Its own LoadBalancerConfiguration. */
  readonly own?: object;
  /** That of a class made for it. */
  readonly ofClass?: object;
  readonly annotations?: Record<string, string>;
  readonly infrastructure?: object;
  readonly spec?: object;
}

function configuration(s: ScenarioBuilder, kind: string, name: string, spec: object) {
  s.add(`${group}/v1`, kind, { name }, { spec });
  return { group, kind, name };
}

export function gatewayClass(s: ScenarioBuilder, name: string, controllerName: string, parametersRef?: object): string {
  if (!s.cluster.objects.some(({ kind, metadata }) => kind === "GatewayClass" && metadata.name === name))
    s.add(gatewayApi, "GatewayClass", { name, namespace: undefined }, { spec: { controllerName, parametersRef } });
  return name;
}

const gatewayOf =
  (type: "alb" | "nlb") =>
  (s: ScenarioBuilder, options: GatewayOptions = {}): void => {
    const { name = "edge", listeners = [type === "alb" ? plain : listener("TCP", 80)], own, ofClass } = options;
    const shared = ofClass && { ...configuration(s, "LoadBalancerConfiguration", "class", ofClass), namespace: s.name };
    const gatewayClassName = gatewayClass(s, shared ? s.name : type, `${group}/${type}`, shared);
    const parametersRef = own && configuration(s, "LoadBalancerConfiguration", name, own);
    const infrastructure = (parametersRef ?? options.infrastructure) && { parametersRef, ...options.infrastructure };
    const spec = { gatewayClassName, listeners, infrastructure, ...options.spec };
    s.add(gatewayApi, "Gateway", { name, annotations: options.annotations }, { spec });
  };

export const alb = gatewayOf("alb");
export const nlb = gatewayOf("nlb");

interface RouteOptions {
  readonly name?: string;
  readonly hostnames?: readonly string[];
  /** What its one reference has beside the name `edge`. */
  readonly parent?: object;
}

const routeOf =
  (kind: string) =>
  (s: ScenarioBuilder, rules: readonly object[] = [{ backendRefs: [to()] }], options: RouteOptions = {}): void => {
    const { name = "front", hostnames, parent } = options;
    s.add(gatewayApi, kind, { name }, { spec: { parentRefs: [{ name: "edge", ...parent }], hostnames, rules } });
  };

export const httpRoute = routeOf("HTTPRoute");
export const grpcRoute = routeOf("GRPCRoute");
export const tcpRoute = routeOf("TCPRoute");
export const udpRoute = routeOf("UDPRoute");
export const tlsRoute = routeOf("TLSRoute");

export function listenerSet(s: ScenarioBuilder, name: string, listeners: readonly object[], namespace = s.name): void {
  s.add(gatewayApi, "ListenerSet", { name }, { spec: { parentRef: { name: "edge", namespace }, listeners } });
}

/** Lets the HTTPRoutes of a namespace use this one's Services. */
export function grant(s: ScenarioBuilder, namespace: string): void {
  const spec = {
    from: [{ group: "gateway.networking.k8s.io", kind: "HTTPRoute", namespace }],
    to: [{ group: "", kind: "Service" }],
  };
  s.add("gateway.networking.k8s.io/v1beta1", "ReferenceGrant", { name: "routes" }, { spec });
}

export function groupsOf(s: ScenarioBuilder, service: string, defaultConfiguration: object, rest = {}): void {
  configuration(s, "TargetGroupConfiguration", service, {
    targetReference: { name: service },
    defaultConfiguration,
    ...rest,
  });
}

/** Gives the field of a LoadBalancerConfiguration that names it. */
export function defaultGroups(s: ScenarioBuilder, name: string, defaultConfiguration: object, rest = {}) {
  configuration(s, "TargetGroupConfiguration", name, { defaultConfiguration, ...rest });
  return { defaultTargetGroupConfiguration: { name } };
}

/** Gives the filter that names it. */
export function ruleConfiguration(s: ScenarioBuilder, name: string, spec: object) {
  return configuredBy(configuration(s, "ListenerRuleConfiguration", name, spec).name);
}

/** An app whose pods are the targets. */
export function pods(
  s: ScenarioBuilder,
  name = "web",
  options: Parameters<ScenarioBuilder["app"]>[1] = {},
  properties = {},
): void {
  s.app(name, options);
  groupsOf(s, name, { targetType: "ip", ...properties });
}
