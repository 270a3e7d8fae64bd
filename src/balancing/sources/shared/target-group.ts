import type { BindingNetworking, TargetGroupProtocol } from "../../../api/binding.ts";
import { describeRef, keyOf } from "../../../api/ref.ts";
import { listInWords, quote } from "../../../common/text.ts";
import type { DesiredBalancer, DesiredTargetGroup, HealthCheck, IpAddressType } from "../../model/desired.ts";
import type { BalancingSettings } from "../../model/flags.ts";
import { findServicePort, type ServiceObject, type ServicePortSpec } from "../../model/objects.ts";
import { ProblemError } from "../../model/problem-error.ts";
import type { Tags } from "../../model/stack-id.ts";
import type { ServiceBackend } from "../annotations/action-decoders.ts";
import { trafficPort } from "../annotations/values.ts";
import type { TranslationContext } from "../context.ts";

export type TargetType = "instance" | "ip";

/** Where the traffic for one port of a Service goes. */
export interface BackendTargets {
  readonly service: ServiceObject;
  readonly servicePort: ServicePortSpec;
  readonly targetType: TargetType;
  readonly targetTypeIsStated: boolean;
  /** The node port, or the pods' port by number or name. */
  readonly trafficPort: number | string;
  /** A named port has a number only on each pod, and 1 stands in for it on the group. */
  readonly groupPort: number;
}

export function lookUpService(namespace: string, name: string, context: TranslationContext): ServiceObject | undefined {
  const service = context.view.service(namespace, name);
  if (service) context.collector.consulted.add(service);
  return service;
}

export function serviceNotFound(namespace: string, { service }: ServiceBackend, consequence = ""): ProblemError {
  const evidence = `Service ${keyOf({ namespace, name: service })} does not exist${consequence}.`;
  return new ProblemError("BackendNotFound", evidence, "Create it, or correct the name.");
}

export function requirePort(
  service: ServiceObject,
  port: number | string,
  label: string,
  protocol: TargetGroupProtocol = "TCP",
): ServicePortSpec {
  const found = findServicePort(service, port, protocol);
  if (found) return found;
  const choices = service.spec.ports.map((each) => (each.name ? `${each.port} (${each.name})` : String(each.port)));
  throw new ProblemError(
    "InvalidPort",
    `${label} names the port ${quote(String(port))}, which ${describeRef(service)} does not have.`,
    choices.length ? `Name ${listInWords(choices, "or")}, or add the port to the Service.` : "Add it to the Service.",
  );
}

export function existingGroupArn(name: string, { facts }: TranslationContext): string {
  const arn = facts.targetGroupArn(name);
  if (arn !== undefined) return arn;
  throw new ProblemError("ReferenceNotFound", `No target group is called ${quote(name)}.`, "Correct targetGroupName.");
}

function portOnTargets(service: ServiceObject, servicePort: ServicePortSpec, targetType: TargetType): number | string {
  const port = targetType === "ip" ? servicePort.targetPort : servicePort.nodePort;
  if (port) return port;
  throw new ProblemError(
    "InvalidPort",
    `Instance targets need a node port, and port ${servicePort.port} of ${describeRef(service)} has none.`,
    "Make the Service a NodePort or LoadBalancer with node ports, or state the target type ip.",
  );
}

export function targetsOf(
  service: ServiceObject,
  servicePort: ServicePortSpec,
  explicitType: TargetType | undefined,
  settings: BalancingSettings,
): BackendTargets {
  const targetType = explicitType ?? settings.flag("default-target-type");
  if (targetType === "ip" && !settings.gate("EnableIPTargetType")) {
    const evidence = "The target type is ip, which the gate EnableIPTargetType=false forbids.";
    throw new ProblemError("ForbiddenAnnotation", evidence, "State the target type instance, or turn the gate on.");
  }
  const port = portOnTargets(service, servicePort, targetType);
  return {
    service,
    servicePort,
    targetType,
    targetTypeIsStated: explicitType !== undefined,
    trafficPort: port,
    groupPort: typeof port === "number" ? port : 1,
  };
}

export function healthCheckPort(
  explicit: number | string,
  { service, targetType }: BackendTargets,
  label: string,
): string {
  if (typeof explicit === "number" || explicit === trafficPort) return String(explicit);
  const port = portOnTargets(service, requirePort(service, explicit, label), targetType);
  if (typeof port === "number") return String(port);
  const evidence = `${label}: ${quote(explicit)} leads to the named container port ${quote(port)}, and AWS needs a number.`;
  throw new ProblemError("InvalidPort", evidence, "Write the container port's number.");
}

const checkAnnotations = {
  codes: "success-codes",
  timeout: "healthcheck-timeout-seconds",
  interval: "healthcheck-interval-seconds",
};

/** Refuses what AWS would refuse only when the settings are taken together. */
export function checkedHealthCheck(
  check: HealthCheck,
  kind: DesiredBalancer["type"] | "grpc",
  names = checkAnnotations,
): HealthCheck {
  const [lowest, highest] = ({ application: [200, 499], network: [200, 599], grpc: [0, 99] } as const)[kind];
  const codes = check.successCodes?.split(/[,-]/).map(Number) ?? [];
  if (codes.some((code) => code < lowest || code > highest)) {
    const evidence = `The health check's ${names.codes} are ${check.successCodes}, which AWS does not accept here.`;
    throw new ProblemError("InvalidAnnotation", evidence, `Use codes from ${lowest} to ${highest}.`);
  }
  if (kind !== "network" && (check.timeoutSeconds ?? 0) >= check.intervalSeconds) {
    throw new ProblemError(
      "InvalidAnnotation",
      `The health check's time-out of ${check.timeoutSeconds} s is not shorter than its interval of ${check.intervalSeconds} s.`,
      `Lower ${names.timeout}, or raise ${names.interval}.`,
    );
  }
  return check;
}

export function familyOf(
  service: ServiceObject,
  balancerAddresses: IpAddressType,
  setting = "ip-address-type",
): "ipv4" | "ipv6" {
  const { ipFamilies } = service.spec;
  if (!ipFamilies.includes("IPv6")) return "ipv4";
  if (balancerAddresses !== "ipv4") return "ipv6";
  if (ipFamilies.includes("IPv4")) return "ipv4";
  const evidence = `${describeRef(service)} has only IPv6 addresses, which an ipv4 load balancer cannot reach.`;
  throw new ProblemError("InvalidAnnotation", evidence, `Set ${setting} to dualstack.`);
}

interface BindingChoices {
  /** As the binding spells it. */
  readonly port: number | string;
  readonly networking: BindingNetworking | undefined;
  /** Asked only for instance targets. */
  readonly nodeLabels: () => Tags | undefined;
  readonly isMultiCluster: boolean;
}

/** The parts of a target group that follow from its targets. */
export function boundTo(
  { service, targetType, targetTypeIsStated, groupPort }: BackendTargets,
  choices: BindingChoices,
): Pick<DesiredTargetGroup, "targetType" | "targetTypeIsStated" | "port" | "binding"> {
  const matchLabels = (targetType === "instance" && choices.nodeLabels()) || {};
  return {
    targetType,
    targetTypeIsStated,
    port: groupPort,
    binding: {
      namespace: service.namespace,
      serviceRef: { name: service.name, port: choices.port },
      networking: choices.networking,
      nodeSelector: Object.keys(matchLabels).length > 0 ? { matchLabels } : undefined,
      multiClusterTargetGroup: choices.isMultiCluster || undefined,
    },
  };
}

export function checkWeightsAllowed(groupCount: number, settings: BalancingSettings): void {
  if (groupCount < 2 || settings.gate("WeightedTargetGroups")) return;
  const evidence = "An action forwards to several target groups, which the gate WeightedTargetGroups=false forbids.";
  throw new ProblemError("ForbiddenAnnotation", evidence, "Forward to one, or turn the gate on.");
}
