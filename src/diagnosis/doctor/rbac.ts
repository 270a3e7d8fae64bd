// What each controller must be allowed in Kubernetes, and whether some rules allow it.
import { capacityGroup } from "../../api/capacity.ts";
import { deviceGroup, deviceKinds } from "../../api/devices.ts";
import { backendTlsPolicies, gatewayGroup, listenerSets, routeResources } from "../../api/gateway.ts";
import { configurationGroup } from "../../api/gateway-configuration.ts";
import { qualifiedName } from "../../api/resources.ts";
import { balancingFlags, balancingGates } from "../../balancing/model/flags.ts";
import { type ScalingOptions, scalingFlags } from "../../scaling/flags.ts";
import { prioritiesName } from "../../scaling/up/decide/priorities.ts";
import type { ControllerName } from "../../settings/controllers.ts";
import { readFlags } from "../../settings/flags.ts";
import { gatewayKinds } from "../gateway-kinds.ts";
import type { Installation } from "../session/installations.ts";

export interface Access {
  readonly verb: string;
  readonly group: string;
  /** As in `pods` or `pods/status`. */
  readonly resource: string;
  /** Undefined is everywhere. */
  readonly namespace?: string;
  readonly name?: string;
}

export interface PolicyRule {
  readonly verbs: readonly string[];
  readonly apiGroups?: readonly string[];
  readonly resources?: readonly string[];
  readonly resourceNames?: readonly string[];
}

export function allows(rule: PolicyRule, { verb, group, resource, name }: Access): boolean {
  const { verbs, apiGroups = [], resources = [], resourceNames = [] } = rule;
  const covers = (list: readonly string[], ...needed: string[]): boolean =>
    ["*", ...needed].some((one) => list.includes(one));
  return (
    covers(verbs, verb) &&
    covers(apiGroups, group) &&
    covers(resources, resource, resource.replace(/^.*\//, "*/")) &&
    (resourceNames.length === 0 || (name !== undefined && resourceNames.includes(name)))
  );
}

type Where = Pick<Access, "namespace" | "name">;
type InstallationSettings = Pick<Installation, "program" | "flags"> & { readonly ref: { readonly namespace: string } };

/** Each verb on each resource. Both lists are words. */
function each(verbs: string, group: string, resources: string, where: Where = {}): Access[] {
  return resources
    .split(" ")
    .flatMap((resource) => verbs.split(" ").map((verb) => ({ verb, group, resource, ...where })));
}

function ofLease({ program }: InstallationSettings, namespace: string, name: string): Access[] {
  const group = "coordination.k8s.io";
  return [
    ...each("create", group, "leases", { namespace }),
    ...each("get update", group, "leases", { namespace, name }),
    ...(program === "ballast" ? each("list", group, "leases") : []),
  ];
}

function ofLoadBalancers(installation: InstallationSettings): Access[] {
  const flag = readFlags(balancingFlags, installation.flags.given);
  const watched = { namespace: flag("watch-namespace") };
  const home = flag("leader-election-namespace") ?? installation.ref.namespace;
  const secret = installation.program === "ballast" && flag("webhook-cert-secret");
  return [
    ...each("list watch", "", "namespaces nodes"),
    ...each("get list watch", "", "pods services", watched),
    ...each("patch", "", "services services/status pods/status", watched),
    ...each("create patch", "", "events", watched),
    ...each("get list watch patch", "networking.k8s.io", "ingresses", watched),
    ...each("patch", "networking.k8s.io", "ingresses/status", watched),
    ...each("list watch", "networking.k8s.io", "ingressclasses"),
    ...each("list watch", "discovery.k8s.io", "endpointslices", watched),
    ...each("get", "apps", "replicasets", watched),
    ...(installation.program === "ballast" ? each("list", "apps", "replicasets statefulsets", watched) : []),
    ...each("list watch", "elbv2.k8s.aws", "ingressclassparams"),
    ...each("get list watch create patch delete", "elbv2.k8s.aws", "targetgroupbindings", watched),
    ...each("patch", "elbv2.k8s.aws", "targetgroupbindings/status", watched),
    ...(flag("enable-leader-election") ? ofLease(installation, home, flag("leader-election-id")) : []),
    ...(secret
      ? each("get list watch update", "", "secrets", { namespace: installation.ref.namespace, name: secret })
      : []),
  ];
}

/** Needed only where a GatewayClass is Ballast's. */
export function accessForGateways({ flags }: InstallationSettings): Access[] {
  const gate = readFlags(balancingGates, flags.givenGates);
  if (!gate("ALBGatewayAPI") && !gate("NLBGatewayAPI")) return [];
  const watched = { namespace: readFlags(balancingFlags, flags.given)("watch-namespace") };
  const attached = [...Object.values(routeResources), ...(gate("GatewayListenerSet") ? [listenerSets] : [])];
  const configurations = "loadbalancerconfigurations targetgroupconfigurations listenerruleconfigurations";
  return [
    ...each("get list watch patch", gatewayGroup, "gatewayclasses"),
    ...each("patch", gatewayGroup, "gatewayclasses/status"),
    ...each("get list watch patch", gatewayGroup, "gateways", watched),
    ...each("patch", gatewayGroup, "gateways/status", watched),
    ...attached.flatMap(({ plural }) => [
      ...each("get list watch", gatewayGroup, plural, watched),
      ...each("patch", gatewayGroup, `${plural}/status`, watched),
    ]),
    ...each("get list watch", gatewayGroup, "referencegrants", watched),
    ...each("get list watch patch", configurationGroup, configurations, watched),
    ...each("patch", configurationGroup, "listenerruleconfigurations/status", watched),
    ...gatewayKinds
      .filter((kind) => kind !== listenerSets || gate("GatewayListenerSet"))
      .flatMap((kind) =>
        each("get", "apiextensions.k8s.io", "customresourcedefinitions", { name: qualifiedName(kind) }),
      ),
  ];
}

/** Without it Gateways are served all the same, and only a Warning is lost. */
export function accessForTlsPolicies({ flags }: InstallationSettings): Access[] {
  const namespace = readFlags(balancingFlags, flags.given)("watch-namespace");
  return each("list watch", gatewayGroup, backendTlsPolicies.plural, { namespace });
}

/** For CapacityBuffers, ProvisioningRequests and CapacityQuotas, as far as flags turn them on. */
function ofCapacity(flag: ScalingOptions): Access[] {
  const controls = flag("capacity-buffer-controller-enabled");
  const hasBuffers = controls || flag("capacity-buffer-pod-injection-enabled");
  const hasRequests = flag("enable-provisioning-requests");
  const served = (plural: string): Access[] => [
    ...each("list watch", capacityGroup, plural),
    ...each("patch", capacityGroup, `${plural}/status`),
  ];
  return [
    ...(hasBuffers ? served("capacitybuffers") : []),
    ...(hasRequests
      ? [...served("provisioningrequests"), ...each("delete", capacityGroup, "provisioningrequests")]
      : []),
    ...(flag("capacity-quotas-enabled") ? served("capacityquotas") : []),
    ...(hasBuffers || hasRequests ? each("list watch", "", "podtemplates") : []),
    ...(controls ? [...each("create update", "", "podtemplates"), ...each("list watch", "", "resourcequotas")] : []),
    ...(controls ? each("get", "apps", "deployments deployments/scale statefulsets statefulsets/scale") : []),
    ...(controls && flag("capacity-buffer-pod-dry-run-enabled") ? each("create", "", "pods") : []),
  ];
}

/** Without it, pods that claim devices get no nodes and keep those that they have. */
export const accessForDevices = (): Access[] =>
  each("list watch", deviceGroup, deviceKinds.map(({ plural }) => plural).join(" "));

function ofAutoscaler(installation: InstallationSettings): Access[] {
  const flag = readFlags(scalingFlags, installation.flags.given);
  const namespace = flag("namespace");
  const isBallast = installation.program === "ballast";
  const priorities = { namespace, name: prioritiesName };
  return [
    ...each("list watch", "", "namespaces nodes pods services"),
    ...each("list watch", "", "persistentvolumes persistentvolumeclaims replicationcontrollers"),
    ...each("list watch", "apps", "daemonsets replicasets statefulsets"),
    ...each("list watch", "batch", "jobs"),
    ...each("list watch", "policy", "poddisruptionbudgets"),
    ...each("list watch", "storage.k8s.io", "storageclasses csinodes csidrivers csistoragecapacities"),
    ...each(isBallast ? "get patch" : "get update", "", "nodes"),
    ...each("create", "", "pods/eviction"),
    ...each("create patch", "", "events"),
    ...(flag("leader-elect") ? ofLease(installation, namespace, flag("leader-elect-resource-name")) : []),
    ...(flag("expander").includes("priority") ? each("list watch", "", "configmaps", priorities) : []),
    ...(isBallast
      ? [
          ...ofCapacity(flag),
          ...each("get", "", "pods"),
          ...each("list watch", "storage.k8s.io", "volumeattachments"),
          ...each("list watch", "elbv2.k8s.aws", "targetgroupbindings"),
        ]
      : []),
  ];
}

/** Without it, a lone replica is evicted before its replacement starts, or keeps its node. */
export function accessForSurges({ program, flags }: InstallationSettings): Access[] {
  if (program !== "ballast" || !readFlags(scalingFlags, flags.given)("surge-lone-replicas")) return [];
  return [...each("list watch", "apps", "deployments"), ...each("patch", "", "pods")];
}

/** What only an optional feature needs, such as the Secrets of OIDC, is left out. */
export function accessNeededBy(installation: InstallationSettings, controller: ControllerName): Access[] {
  const { program, ref } = installation;
  const state = each("get list create update delete", "", "configmaps", { namespace: ref.namespace });
  return [
    ...(controller === "autoscaler" ? ofAutoscaler(installation) : ofLoadBalancers(installation)),
    ...(program === "ballast" ? state : []),
  ];
}
