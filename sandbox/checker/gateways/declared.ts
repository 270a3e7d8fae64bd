// What a route asks of one Gateway, read without any of the controller's code.
import type {
  BackendReference,
  Gateway,
  Listener,
  ReferenceGrant,
  Route,
  RouteRule,
} from "../../../src/api/gateway.ts";
import type {
  ListenerRuleConfigurationSpec,
  LoadBalancerConfigurationSpec,
} from "../../../src/api/gateway-configuration.ts";
import { type Backend, type Declaration, type Path, type RangesOfGroup, settingsOf } from "../declared.ts";

/** The objects that a route may name. */
export interface Surroundings {
  readonly rangesOfGroup: RangesOfGroup;
  readonly grants: readonly ReferenceGrant[];
  /** These two are by `namespace/name`. */
  hasService(key: string): boolean;
  ruleConfiguration(key: string): ListenerRuleConfigurationSpec | undefined;
}

const kindsByProtocol: Readonly<Record<string, string>> = {
  HTTP: "HTTPRoute",
  HTTPS: "HTTPRoute",
  TCP: "TCPRoute",
  TLS: "TCPRoute",
};

function listenersFor({ kind, metadata, spec }: Route, gateway: Gateway): Listener[] {
  const parents = (spec.parentRefs ?? []).filter(
    ({ namespace = metadata.namespace, name }) =>
      namespace === gateway.metadata.namespace && name === gateway.metadata.name,
  );
  return gateway.spec.listeners.filter(
    (listener) =>
      kindsByProtocol[listener.protocol] === kind &&
      (listener.allowedRoutes?.namespaces?.from === "All" || metadata.namespace === gateway.metadata.namespace) &&
      parents.some(({ sectionName = listener.name, port = listener.port }) => {
        return sectionName === listener.name && port === listener.port;
      }),
  );
}

function backendOf({ kind, metadata }: Route, reference: BackendReference, around: Surroundings): Backend[] {
  const { namespace = metadata.namespace, name, port = 0 } = reference;
  const isGranted = around.grants.some(
    ({ metadata: grant, spec: { from, to } }) =>
      grant.namespace === namespace &&
      from.some((one) => one.kind === kind && one.namespace === metadata.namespace) &&
      to.some((one) => one.kind === "Service" && (one.name ?? name) === name),
  );
  const service = `${namespace}/${name}`;
  return around.hasService(service) && (isGranted || namespace === metadata.namespace) ? [{ service, port }] : [];
}

function pathsOfRule(route: Route, rule: RouteRule, around: Surroundings): Path[] {
  const { matches = [{}], filters = [], backendRefs = [] } = rule;
  const named = filters.find(({ extensionRef }) => extensionRef)?.extensionRef?.name;
  const configuration = named ? around.ruleConfiguration(`${route.metadata.namespace}/${named}`) : {};
  const [backends = [], standby = []] = [true, false].map((isUsed) =>
    backendRefs.filter(({ weight = 1 }) => weight > 0 === isUsed).flatMap((one) => backendOf(route, one, around)),
  );
  const authentication = configuration?.actions?.some(({ type }) => type.startsWith("authenticate")) ?? false;
  const isRefused = !configuration || backends.length === 0;
  const hosts = route.spec.hostnames?.length ? route.spec.hostnames : [undefined];
  return hosts.flatMap((host) =>
    matches.map(({ path: { type, value = "/" } = {}, ...others }) => ({
      host,
      path: value,
      type: type === "Exact" ? "Exact" : "Prefix",
      sources: configuration?.conditions?.find(({ sourceIPConfig }) => sourceIPConfig)?.sourceIPConfig?.values,
      isUntraced:
        type === "RegularExpression" ||
        Object.keys(others).length > 0 ||
        filters.some(({ extensionRef }) => !extensionRef),
      isRefused,
      needsAuthentication: authentication,
      outcome: isRefused ? undefined : { authentication, backends, standby },
    })),
  );
}

const rankOf = ({ type, path }: Path): number => (type === "Exact" ? Number.MAX_SAFE_INTEGER : path.length);

/** Undefined unless the route is attached to that Gateway. */
export function declaredByRoute(
  route: Route,
  gateway: Gateway,
  configuration: LoadBalancerConfigurationSpec,
  around: Surroundings,
): Declaration | undefined {
  const attached = listenersFor(route, gateway);
  if (attached.length === 0 || gateway.metadata.deletionTimestamp) return undefined;
  const { scheme, sourceRanges = [], securityGroups = [], wafV2, listenerConfigurations = [] } = configuration;
  const clients = securityGroups.length > 0 ? securityGroups.flatMap(around.rangesOfGroup) : sourceRanges.toSorted();
  const verifiesClients = ({ protocol, port }: Listener): boolean =>
    listenerConfigurations.some(
      ({ protocolPort, mutualAuthentication }) =>
        protocolPort === `${protocol}:${port}` && mutualAuthentication?.mode === "verify",
    );
  return {
    group: `Gateway ${gateway.metadata.namespace}/${gateway.metadata.name}`,
    order: Date.parse(route.metadata.creationTimestamp ?? "") || 0,
    listeners: attached.map(({ port, protocol }) => ({ port, isSecure: ["HTTPS", "TLS"].includes(protocol) })),
    ...settingsOf([
      ["scheme", scheme],
      ["web ACL", wafV2 ? "on" : "off"],
      ...attached.flatMap((listener) => [
        [`clients ${listener.port}`, clients.join(",") || undefined] as const,
        [`mutual TLS ${listener.port}`, verifiesClients(listener) ? "on" : "off"] as const,
      ]),
    ]),
    needsAuthentication: false,
    redirectsHttp: false,
    paths: (route.spec.rules ?? [])
      .flatMap((rule) => pathsOfRule(route, rule, around))
      .sort((a, b) => rankOf(b) - rankOf(a)),
  };
}
