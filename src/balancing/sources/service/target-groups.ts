import type { TargetGroupProtocol } from "../../../api/binding.ts";
import { keyOf, refOf } from "../../../api/ref.ts";
import { filterRecord } from "../../../common/collections.ts";
import { quote } from "../../../common/text.ts";
import type { Attributes, DesiredTargetGroup, HealthCheck } from "../../model/desired.ts";
import type { LiveTargetGroup } from "../../model/live.ts";
import type { ServiceObject, ServicePortSpec } from "../../model/objects.ts";
import type { ServiceAnnotations } from "../annotations/service.ts";
import { trafficPort } from "../annotations/values.ts";
import { nameAfterObject } from "../shared/names.ts";
import { type NetworkingBuilder, preservesClientAddress } from "../shared/networking.ts";
import { refuseSplitPort } from "../shared/split-port.ts";
import {
  type BackendTargets,
  boundTo,
  checkedHealthCheck,
  familyOf,
  healthCheckPort,
  type TargetType,
  targetsOf,
} from "../shared/target-group.ts";
import type { ServiceContext } from "./access.ts";
import { balancerTypeOf } from "./membership.ts";

export interface ServicePortBackend {
  readonly service: ServiceObject;
  readonly servicePort: ServicePortSpec;
  readonly protocol: TargetGroupProtocol;
  /** Named in a weighted action, rather than being the listener's own. */
  readonly isExtra: boolean;
}

const proxyProtocol = "proxy_protocol_v2.enabled";

export const resourceIdOf = (service: ServiceObject, { port }: ServicePortSpec): string => `${keyOf(service)}:${port}`;

export function liveGroupsOf({ context }: ServiceContext, resourceId: string): LiveTargetGroup[] {
  return context.live.targetGroups.filter((group) => group.resourceId === resourceId);
}

/** Upstream takes anything but an exact `ip` for instance targets, and a group that it made so stays so. */
function targetTypeOf(
  { service, annotations, context }: ServiceContext,
  live: readonly LiveTargetGroup[],
): TargetType | undefined {
  const [name, exact] =
    balancerTypeOf(annotations) === "nlb-ip" ? (["type", "nlb-ip"] as const) : (["nlb-target-type", "ip"] as const);
  const explicit = name === "type" ? "ip" : annotations.get(name);
  const isExact = annotations.raw(name) === exact || annotations.raw("nlb-target-type") === "ip";
  if (explicit !== "ip" || isExact || live.length === 0 || live.some(({ targetType }) => targetType === "ip"))
    return explicit;
  const fault = `the load balancer has been using instance targets, since ${quote(annotations.raw(name) ?? "")} is not the exact spelling`;
  context.collector.warn(
    service,
    annotations.problem(name, fault, `To move to pod addresses, write ${exact}.`, "ChangeHeld"),
  );
  return "instance";
}

function healthCheckOf({ annotations, context }: ServiceContext, targets: BackendTargets): HealthCheck {
  const { type, externalTrafficPolicy, healthCheckNodePort } = targets.service.spec;
  // kube-proxy answers there, and says whether the node has a ready pod.
  const asksNode = targets.targetType === "instance" && type === "LoadBalancer" && externalTrafficPolicy === "Local";
  const usual = asksNode
    ? ({
        protocol: "HTTP",
        port: healthCheckNodePort ?? trafficPort,
        path: "/healthz",
        timeout: 6,
        threshold: 2,
      } as const)
    : ({ protocol: "TCP", port: trafficPort, path: "/", timeout: 10, threshold: 3 } as const);
  const protocol = annotations.get("healthcheck-protocol") ?? usual.protocol;
  const isAdvanced = context.settings.gate("NLBHealthCheckAdvancedConfig");
  const check = {
    protocol,
    port: healthCheckPort(
      annotations.get("healthcheck-port") ?? usual.port,
      targets,
      annotations.label("healthcheck-port"),
    ),
    path: protocol === "TCP" ? undefined : (annotations.get("healthcheck-path") ?? usual.path),
    successCodes: protocol !== "TCP" && isAdvanced ? annotations.get("healthcheck-success-codes") : undefined,
    intervalSeconds: annotations.get("healthcheck-interval"),
    timeoutSeconds: (isAdvanced ? annotations.get("healthcheck-timeout") : undefined) ?? usual.timeout,
    healthyThreshold: annotations.get("healthcheck-healthy-threshold") ?? usual.threshold,
    unhealthyThreshold: annotations.get("healthcheck-unhealthy-threshold") ?? usual.threshold,
  };
  return checkedHealthCheck(check, "network");
}

function attributesOf(annotations: ServiceAnnotations, port: number): Attributes {
  const forPort = annotations.get("target-group-attributes.<port>", String(port)) ?? {};
  const proxied = annotations.get("proxy-protocol") ? [port] : annotations.get("proxy-protocol-per-target-group");
  const attributes = {
    [proxyProtocol]: "false",
    ...annotations.get("target-group-attributes"),
    ...filterRecord(forPort, (_key, value) => value !== ""),
    ...(proxied && { [proxyProtocol]: String(proxied.includes(port)) }),
  };
  return filterRecord(attributes, (key, value) => key !== proxyProtocol || value !== "");
}

export function targetGroupOf(
  subject: ServiceContext,
  backend: ServicePortBackend,
  nodeRules: NetworkingBuilder,
): DesiredTargetGroup {
  const { annotations, tags, context } = subject;
  const { service, servicePort, protocol } = backend;
  const resourceId = resourceIdOf(service, servicePort);
  const live = liveGroupsOf(subject, resourceId);
  const targets = targetsOf(service, servicePort, targetTypeOf(subject, live), context.settings);
  if (protocol === "TCP_UDP") refuseSplitPort(targets, live);
  const healthCheck = healthCheckOf(subject, targets);
  const attributes = attributesOf(annotations, servicePort.port);
  const family = familyOf(service, annotations.get("ip-address-type"));
  const identity = [context.settings.cluster, backend.isExtra ? subject.service.uid : "", service.uid];
  const shape = [targets.targetType, protocol, healthCheck.protocol, healthCheck.intervalSeconds];
  return {
    resourceId,
    name: nameAfterObject(service, [...identity, targets.groupPort, servicePort.port, ...shape]),
    owner: refOf(subject.service),
    protocol,
    ipAddressType: family,
    healthCheck,
    tags,
    attributes,
    ...boundTo(targets, {
      port: servicePort.port,
      networking: nodeRules({
        targets,
        protocol,
        family,
        checkPort: healthCheck.port,
        preservesClientAddress: preservesClientAddress(attributes, targets, protocol, live),
      }),
      nodeLabels: () => annotations.get("target-node-labels"),
      isMultiCluster: annotations.get("multi-cluster-target-group"),
    }),
  };
}
