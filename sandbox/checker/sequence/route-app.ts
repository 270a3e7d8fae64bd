// The manifests of an application that a route serves, and of the Gateways that such applications share.
import { gatewayGroup } from "../../../src/api/gateway.ts";
import { configurationGroup } from "../../../src/api/gateway-configuration.ts";
import {
  type AnyManifest,
  type App,
  type Colour,
  colours,
  deployment,
  namespaceOf,
  newApp,
  other,
  type Routing,
  type Setting,
  service,
  sourceCondition,
  userPool,
} from "./app.ts";

export const ownGateway = "own";
/** The first is public and the second internal. Neither is ever edited. */
export const sharedGateways = ["north", "south"];
const sharedNamespace = "edge";
const controllerNames = { alb: "gateway.k8s.aws/alb", nlb: "gateway.k8s.aws/nlb", ballast: "ballast/gateway" };

export const firstRouting: Routing = { className: "alb", port: 80, parents: [ownGateway], isGranted: true };
export const routingOf = (app: App): Routing => app.routing ?? firstRouting;
export const routeKindOf = ({ kind }: App): "HTTPRoute" | "TCPRoute" => (kind === "ingress" ? "HTTPRoute" : "TCPRoute");

const manifest =
  (apiVersion: string) =>
  (kind: string, namespace: string | undefined, name: string, spec: object): AnyManifest => ({
    apiVersion,
    kind,
    metadata: { namespace, name },
    spec,
  });
const [ofGatewayApi, configuration] = [manifest(`${gatewayGroup}/v1`), manifest(`${configurationGroup}/v1`)];

function balancerConfiguration(app: App, setting: Setting): object {
  const { kind, isInternal, clients, hasOwnSecurityGroup, hasMutualTls, hasWebAcl, mistake } = app;
  const tls = {
    protocolPort: kind === "ingress" ? "HTTPS:443" : "TLS:443",
    defaultCertificate: setting.certificateArn,
    mutualAuthentication: hasMutualTls ? { mode: "verify", trustStore: setting.trustStoreArn } : undefined,
  };
  return {
    scheme: isInternal ? "internal" : "internet-facing",
    sourceRanges: clients.length > 0 && !hasOwnSecurityGroup ? clients : undefined,
    securityGroups: hasOwnSecurityGroup ? [setting.securityGroupId] : undefined,
    listenerConfigurations: [tls],
    wafV2: hasWebAcl ? { webACL: setting.webAclArn } : undefined,
    ...(mistake?.kind === "empty" && { [mistake.annotation]: [] }),
  };
}

function gateway(app: App, name: string, setting: Setting): AnyManifest[] {
  const { className, port } = routingOf(app);
  const [plain, secure] = app.kind === "ingress" ? ["HTTP", "HTTPS"] : ["TCP", "TLS"];
  const allowedRoutes = { namespaces: { from: name === ownGateway ? "Same" : "All" } };
  // The API wants a certificate or an option, and the configuration has the certificate.
  const tls = { mode: "Terminate", options: { "example.com/certificate": "acm" } };
  const listeners = [
    { name: "plain", port, protocol: plain, allowedRoutes },
    ...(app.hasTls ? [{ name: "secure", port: 443, protocol: secure, tls, allowedRoutes }] : []),
  ];
  const named = app.mistake?.kind === "mistyped configuration" ? `${name}e` : name;
  const parametersRef = { group: configurationGroup, kind: "LoadBalancerConfiguration", name: named };
  return [
    configuration(parametersRef.kind, app.name, name, balancerConfiguration(app, setting)),
    ofGatewayApi("Gateway", app.name, name, {
      gatewayClassName: className,
      listeners,
      infrastructure: { parametersRef },
    }),
  ];
}

export function sharedManifestsOf(setting: Setting): AnyManifest[] {
  return [
    { apiVersion: "v1", kind: "Namespace", metadata: { name: sharedNamespace } },
    ...Object.entries(controllerNames).map(([name, controllerName]) =>
      ofGatewayApi("GatewayClass", undefined, name, { controllerName }),
    ),
    ...sharedGateways.flatMap((name, index) => {
      const routing = { ...firstRouting, className: index === 0 ? "alb" : "ballast" };
      return gateway(newApp(sharedNamespace, { hasTls: true, isInternal: index > 0, routing }), name, setting);
    }),
  ];
}

function targetGroupConfiguration(app: App, colour: Colour, setting: Setting): AnyManifest {
  const { deregistrationDelaySeconds: seconds } = setting;
  const targetGroupAttributes = seconds ? [{ key: "deregistration_delay.timeout_seconds", value: `${seconds}` }] : [];
  const defaultConfiguration = { targetType: app.targetType, targetGroupAttributes };
  const spec = { targetReference: { name: colour }, defaultConfiguration };
  return configuration("TargetGroupConfiguration", namespaceOf(app, colour), colour, spec);
}

/** By name: one is for `/`, and one for the other paths, which alone may have a `source-ip` condition. */
function ruleConfigurations({ hasAuthentication, isRestricted }: App): Record<"root" | "paths", object | undefined> {
  const { userPoolARN: userPoolArn, userPoolClientID: userPoolClientId, userPoolDomain } = userPool;
  const authenticateCognitoConfig = { userPoolArn, userPoolClientId, userPoolDomain };
  const login = hasAuthentication
    ? { actions: [{ type: "authenticate-cognito", authenticateCognitoConfig }] }
    : undefined;
  return { root: login, paths: isRestricted ? { ...login, conditions: sourceCondition } : login };
}

function backendsOf(app: App, path: string, colour: Colour): object[] {
  const { share } = routingOf(app);
  const to = (one: Colour, weight?: number): object => ({
    namespace: namespaceOf(app, one),
    name: one,
    port: 80,
    weight,
  });
  if (path !== "/") return [to(colour)];
  if (app.mistake?.kind === "mistyped backend") return [{ ...to(colour), name: `${colour}e` }];
  return share === undefined ? [to(colour)] : [to(colour, 100 - share), to(other(colour), share)];
}

function mistakenRules(app: App): object[] {
  const [path, backendRefs] = [{ type: "PathPrefix", value: "/beta" }, backendsOf(app, "/beta", "blue")];
  const requestHeaderModifier = { set: [{ name: "x-beta", value: "1" }] };
  // AWS allows five values in a rule.
  const headers = [..."abcde"].map((name) => ({ name, value: "1" }));
  if (app.mistake?.kind === "oversized rule") return [{ matches: [{ path, headers }], backendRefs }];
  if (app.mistake?.kind !== "unsupported filter") return [];
  return [{ matches: [{ path }], filters: [{ type: "RequestHeaderModifier", requestHeaderModifier }], backendRefs }];
}

function httpRule(app: App, path: string, colour: Colour): object {
  const configured = path === "/" ? "root" : "paths";
  const isMistyped = app.mistake?.kind === "mistyped rule configuration";
  const name = isMistyped ? `${configured}e` : configured;
  const extensionRef = { group: configurationGroup, kind: "ListenerRuleConfiguration", name };
  return {
    matches: [{ path: { type: "PathPrefix", value: path } }],
    filters: ruleConfigurations(app)[configured] ? [{ type: "ExtensionRef", extensionRef }] : undefined,
    backendRefs: backendsOf(app, path, colour),
  };
}

function route(app: App): AnyManifest {
  const { parents } = routingOf(app);
  const parentRefs = parents.map((name) => (name === ownGateway ? { name } : { namespace: sharedNamespace, name }));
  const paths = Object.entries(app.paths);
  const spec =
    app.kind === "ingress"
      ? {
          hostnames: [`${app.name}.example.com`],
          rules: [...paths.map(([path, colour]) => httpRule(app, path, colour)), ...mistakenRules(app)],
        }
      : { rules: paths.map(([path, colour]) => ({ backendRefs: backendsOf(app, path, colour) })) };
  return ofGatewayApi(routeKindOf(app), app.name, "web", { parentRefs, ...spec });
}

function grant(app: App): AnyManifest {
  const from = [{ group: gatewayGroup, kind: routeKindOf(app), namespace: app.name }];
  const to = [{ group: "", kind: "Service", name: routingOf(app).isGranted ? "green" : "another" }];
  return manifest(`${gatewayGroup}/v1beta1`)("ReferenceGrant", namespaceOf(app, "green"), "web", { from, to });
}

/** Each comes after what it names, and the route before the pods. */
export function routedManifestsOf(app: App, setting: Setting): AnyManifest[] {
  const ofRules = app.kind === "ingress" ? Object.entries(ruleConfigurations(app)) : [];
  // Server-side apply turns a spec that loses its last field into null.
  const tags = { app: app.name };
  return [
    ...colours.flatMap((colour) => [service(app, colour, setting), targetGroupConfiguration(app, colour, setting)]),
    grant(app),
    ...ofRules.map(([name, spec]) => configuration("ListenerRuleConfiguration", app.name, name, { ...spec, tags })),
    ...gateway(app, ownGateway, setting),
    ...(app.isExposed ? [route(app)] : []),
    ...colours.map((colour) => deployment(app, colour, setting)),
  ];
}
