// Gateway `shop/edge` with configurations of upstream's three kinds, and its translation.

import { configuredBy, type GatewayOptions, gateway, manifest, route, rule, translateGateway } from "./gateways.ts";
import { certificateArn } from "./sources.ts";

export interface Configured extends GatewayOptions {
  /** `alb`, `nlb` or `ballast`. */
  type?: string;
  listeners?: (string | object)[];
  /** The spec of the Gateway's LoadBalancerConfiguration, `edge`. */
  own?: object;
  /** The spec of its class's, `infra/shared`. */
  ofClass?: object;
  /** The `defaultConfiguration` of Service `web`. */
  group?: object;
  /** The spec of the ListenerRuleConfiguration of the route's one rule. */
  ofRule?: object;
  /** In place of one route to `web`. */
  routes?: object[];
  more?: object[];
  metadata?: object;
  /** Replaces parts of the Gateway's `parametersRef`. */
  reference?: object;
}

const kind = { group: "gateway.k8s.aws", kind: "LoadBalancerConfiguration" };

export const groupConfiguration = (key: string, defaultConfiguration: object, rest: object = {}) =>
  manifest("TargetGroupConfiguration", key, { defaultConfiguration, ...rest });
export const pairs = (values: object) => Object.entries(values).map(([key, value]) => ({ key, value }));
export const onPort = (protocolPort: string, rest: object = {}) => ({
  listenerConfigurations: [{ protocolPort, defaultCertificate: certificateArn("named"), ...rest }],
});

export function configured(options: Configured = {}) {
  const { type = "alb", own, ofClass, group, ofRule, more = [] } = options;
  const { listeners = [type === "nlb" ? "TCP:80" : "HTTP:80"] } = options;
  const parametersRef = (own ?? options.reference) && { ...kind, name: "edge", ...options.reference };
  const edge = gateway(type, listeners, { infrastructure: { parametersRef } });
  const usual = route("front", [rule("/", { filters: ofRule && [configuredBy("rule")] })], {
    kind: type === "nlb" ? "TCPRoute" : "HTTPRoute",
  });
  const shared = { ...kind, namespace: "infra", name: "shared" };
  const manifests = [
    { ...edge, metadata: { ...edge.metadata, ...options.metadata } },
    ofClass && manifest("GatewayClass", type, { controllerName: `gateway.k8s.aws/${type}`, parametersRef: shared }),
    ofClass && manifest(kind.kind, "infra/shared", ofClass),
    own && manifest(kind.kind, "edge", own),
    group && groupConfiguration("web", group, { targetReference: { name: "web" } }),
    ofRule && manifest("ListenerRuleConfiguration", "rule", ofRule),
    ...(options.routes ?? [usual]),
    ...more,
  ];
  return translateGateway(manifests.filter(Boolean), options);
}

export const login = {
  type: "authenticate-cognito",
  authenticateCognitoConfig: {
    userPoolArn: "arn:aws:cognito-idp:r:1:pool",
    userPoolClientId: "a",
    userPoolDomain: "b",
  },
};

export function oidcLogin(name: string) {
  const parts = ["issuer", "authorizationEndpoint", "tokenEndpoint", "userInfoEndpoint"];
  const endpoints = Object.fromEntries(parts.map((part) => [part, `https://login.example.com/${part}`]));
  return { type: "authenticate-oidc", authenticateOIDCConfig: { ...endpoints, secret: { name } } };
}
