// The controller names that Ballast answers to, and how they differ.

import type { ClusterView } from "../../model/cluster-view.ts";
import type { BalancingSettings } from "../../model/flags.ts";
import type { GatewayClassObject, GatewayObject } from "../../model/gateway-objects.ts";
import { type SourceName, stacksInFinalizers } from "../../model/stack-id.ts";

export type GatewaySourceName = Extract<SourceName, `${string}-gateway`>;

export interface ClassBehaviour {
  /** Without one, the Gateway's listeners choose. */
  readonly source?: GatewaySourceName;
  /** The Secrets in `certificateRefs` are imported into ACM. */
  readonly importsCertificates: boolean;
  /** The group and kind of a `parametersRef` must be those of a LoadBalancerConfiguration. */
  readonly checksParametersRef: boolean;
  /** A request reaches only the routes of the listener whose hostname is the most specific. */
  readonly isolatesListeners: boolean;
  /** A hostname matches whatever port the Host header names. */
  readonly toleratesHostPort: boolean;
  /** Backends get plain TCP once TLS has been terminated. */
  readonly plainAfterTls: boolean;
  /** A Service without node ports gets `ip` targets. */
  readonly ipWithoutNodePort: boolean;
  /** A route with a filter that would have no effect is refused, and not just warned about. */
  readonly refusesIgnoredFilters: boolean;
  /** Route kinds must suit the listener's protocol, and the groups of kinds and backends are read. */
  readonly checksKinds: boolean;
  /** Values are text, with no lists, wildcards or placeholders, and a regular expression is never taken for text. */
  readonly readsTextLiterally: boolean;
  /** A regular expression on the path goes before the prefix `/`, which would take all of its requests. */
  readonly ranksRootLast: boolean;
  /** An NLB listener whose route has no backend resets connections. Otherwise it does not exist. */
  readonly resetsWithoutBackend: boolean;
  /** The backends of a rule that redirects or gives a fixed response get no target groups. */
  readonly omitsUnusedGroups: boolean;
  /** An ALB gets a listener for a port that has no route yet. */
  readonly listensWithoutRoutes: boolean;
}

/** Following the specification in these would rewrite the rules that upstream has made. */
export const likeUpstream = {
  importsCertificates: false,
  checksParametersRef: false,
  isolatesListeners: false,
  toleratesHostPort: false,
  plainAfterTls: false,
  ipWithoutNodePort: false,
  refusesIgnoredFilters: false,
  checksKinds: false,
  readsTextLiterally: false,
  ranksRootLast: false,
  resetsWithoutBackend: false,
  omitsUnusedGroups: false,
  listensWithoutRoutes: false,
};

export const ownControllerName = "ballast/gateway";

const behaviours = new Map<string, ClassBehaviour>([
  ["gateway.k8s.aws/alb", { ...likeUpstream, source: "alb-gateway" }],
  ["gateway.k8s.aws/nlb", { ...likeUpstream, source: "nlb-gateway" }],
  [
    ownControllerName,
    {
      importsCertificates: true,
      checksParametersRef: true,
      isolatesListeners: true,
      toleratesHostPort: true,
      plainAfterTls: true,
      ipWithoutNodePort: true,
      refusesIgnoredFilters: true,
      checksKinds: true,
      readsTextLiterally: true,
      ranksRootLast: true,
      resetsWithoutBackend: true,
      omitsUnusedGroups: true,
      listensWithoutRoutes: true,
    },
  ],
]);

export const controllerNames = [...behaviours.keys()];

/** Undefined for another controller's name. */
export const behaviourOf = (controllerName: string): ClassBehaviour | undefined => behaviours.get(controllerName);

export const gateOf = { "alb-gateway": "ALBGatewayAPI", "nlb-gateway": "NLBGatewayAPI" } as const;

export const isGatewaySource = (name: SourceName): name is GatewaySourceName => Object.hasOwn(gateOf, name);

export const servesGateways = ({ gate }: BalancingSettings): boolean => Object.values(gateOf).some((one) => gate(one));

/** Whether this Ballast answers to the controller name. */
export function servesName(controllerName: string, settings: BalancingSettings): boolean {
  const behaviour = behaviourOf(controllerName);
  return behaviour?.source ? settings.gate(gateOf[behaviour.source]) : Boolean(behaviour) && servesGateways(settings);
}

export const servesClass = ({ spec }: GatewayClassObject, settings: BalancingSettings): boolean =>
  servesName(spec.controllerName, settings);

const sourceForProtocol = new Map<string, GatewaySourceName>([
  ["HTTP", "alb-gateway"],
  ["HTTPS", "alb-gateway"],
  ["TCP", "nlb-gateway"],
  ["UDP", "nlb-gateway"],
  ["TLS", "nlb-gateway"],
]);

/** A load balancer keeps its type, so that an edit of the listeners never changes the address. */
function chosenByListeners(gateway: GatewayObject): GatewaySourceName {
  const asked = gateway.spec.listeners.flatMap(({ protocol }) => sourceForProtocol.get(protocol) ?? []);
  const held = stacksInFinalizers(gateway).flatMap(({ source }) => (isGatewaySource(source) ? source : []));
  return asked.find((source) => held.includes(source)) ?? held[0] ?? asked[0] ?? "alb-gateway";
}

export interface Claim {
  readonly source: GatewaySourceName;
  readonly gatewayClass: GatewayClassObject;
  readonly behaviour: ClassBehaviour;
}

/** What the Gateway's class makes of it, whether or not it is being deleted. Undefined if it is not Ballast's. */
export function claimOf(gateway: GatewayObject, view: ClusterView, settings: BalancingSettings): Claim | undefined {
  const gatewayClass = view.gateways.gatewayClass(gateway.spec.gatewayClassName);
  const behaviour = gatewayClass && behaviourOf(gatewayClass.spec.controllerName);
  if (!gatewayClass || !behaviour) return undefined;
  const source = behaviour.source ?? chosenByListeners(gateway);
  return settings.gate(gateOf[source]) ? { source, gatewayClass, behaviour } : undefined;
}
