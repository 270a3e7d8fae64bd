import type { TargetGroupProtocol } from "../../../../api/binding.ts";
import { targetGroupConfigurations } from "../../../../api/gateway-configuration.ts";
import { describeRef, keyOf, type ObjectRef, refOf } from "../../../../api/ref.ts";
import type { LabelSelector } from "../../../../api/wire.ts";
import { digestOf, sameValue } from "../../../../common/digest.ts";
import { listInWords } from "../../../../common/text.ts";
import { choice } from "../../../../settings/parsers.ts";
import type { DesiredTargetGroup } from "../../../model/desired.ts";
import type { GatewayObject, RouteObject } from "../../../model/gateway-objects.ts";
import type { LiveTargetGroup } from "../../../model/live.ts";
import type { ServiceObject, ServicePortSpec } from "../../../model/objects.ts";
import { ProblemError } from "../../../model/problem-error.ts";
import {
  type JsonDecoder,
  listDecoder,
  objectDecoder,
  refuse,
  scalar,
  textMap,
  verbatim,
} from "../../annotations/json.ts";
import { labelKey, labelText, matching, port as portNumber, targetType } from "../../annotations/values.ts";
import type { TranslationContext } from "../../context.ts";
import { nameAfterObject } from "../../shared/names.ts";
import { preservesClientAddress } from "../../shared/networking.ts";
import { refuseSplitPort } from "../../shared/split-port.ts";
import { type BackendTargets, familyOf, targetsOf } from "../../shared/target-group.ts";
import type { BalancerPlan } from "./balancer.ts";
import type { GatewayConfiguration } from "./configuration.ts";
import { kindUnread, listOfEach, truth } from "./fields.ts";
import { type GroupFields, groupFieldsOf } from "./group-properties.ts";
import { checkOfBalancer, checkOfService } from "./health-check.ts";
import { addressTypeOf, addressTypeSetting } from "./placement.ts";
import { ignoredAnnotations } from "./service-annotations.ts";

interface ServiceBackend {
  readonly kind: "Service";
  readonly service: ServiceObject;
  readonly port: ServicePortSpec;
}

interface GatewayBackend {
  readonly kind: "Gateway";
  readonly gateway: GatewayObject;
  readonly port: number;
  readonly balancerArn: string;
}

export type Backend = ServiceBackend | GatewayBackend;

interface GroupRequest {
  readonly configuration: GatewayConfiguration;
  readonly route: RouteObject;
  readonly backend: Backend;
  /** The load balancer's, so TCP for TLS passthrough. */
  readonly listenerProtocol: TargetGroupProtocol;
  /** Without it, as in a preview, the binding has no node rules. */
  readonly balancer?: BalancerPlan;
}

type Shape = Pick<DesiredTargetGroup, "targetType" | "protocol" | "protocolVersion">;

const longestTagValue = 256;

/** What AWS lets a listener of each protocol forward to. */
const protocolsBehind: Partial<Record<TargetGroupProtocol, readonly TargetGroupProtocol[]>> = {
  HTTP: ["HTTP", "HTTPS"],
  HTTPS: ["HTTP", "HTTPS"],
  TCP: ["TCP", "TCP_UDP"],
  TLS: ["TCP", "TLS"],
  UDP: ["UDP", "TCP_UDP"],
};

const anyProtocol = scalar(choice("HTTP", "HTTPS", "TCP", "TLS", "UDP", "TCP_UDP"));
const anyVersion = scalar(choice("HTTP1", "HTTP2", "GRPC"));
// It names the binding too, so Kubernetes' rule adds to AWS's.
const groupName = scalar(
  matching(
    "target group name",
    /^[a-z0-9]([a-z0-9-]{0,30}[a-z0-9])?$/,
    "at most 32 lower-case letters, digits and hyphens, with no hyphen at either end",
  ),
);

const requirement = objectDecoder((fields) => {
  const key = fields.required("key", scalar(labelKey));
  const operator = fields.required("operator", scalar(choice("In", "NotIn", "Exists", "DoesNotExist")));
  const values = fields.optional("values", listOfEach(labelText));
  if (operator.endsWith("In") !== Boolean(values?.length))
    refuse(
      fields.path,
      `has ${values?.length ? "values" : "no values"}`,
      "Give values to In and NotIn, and to no other operator.",
    );
  return { key, operator, values };
});
const nodeSelector: JsonDecoder<LabelSelector> = objectDecoder((fields) => ({
  matchLabels: fields.optional("matchLabels", textMap),
  matchExpressions: fields.optional("matchExpressions", listDecoder(requirement)),
}));

function resourceIdOf({ configuration, route }: GroupRequest, backend: ObjectRef, port: number | string): string {
  const id = `${keyOf(configuration.gateway)}:${route.namespace}-${route.name}:${route.kind}-${backend.namespace}-${backend.name}:${port}`;
  return id.length <= longestTagValue ? id : `${id.slice(0, longestTagValue - 11)}-${digestOf(id).slice(0, 10)}`;
}

/** @param port the name of a named port, since two of those must not share a group's name */
function nameOf(
  request: GroupRequest,
  fields: GroupFields,
  [backend, port]: readonly [ObjectRef, number | string],
  shape: Shape,
  cluster: string,
): string {
  const {
    route,
    configuration: { gateway },
  } = request;
  const controlPort = fields.get("targetControlPort", scalar(portNumber));
  if (controlPort !== undefined) {
    const fault =
      "it has no effect, since the AWS Load Balancer Controller never gave it to AWS, and Ballast does not either";
    fields.warn("targetControlPort", fault, "Remove it.");
  }
  const identity = [
    cluster,
    gateway.namespace,
    gateway.name,
    route.namespace,
    route.name,
    route.kind,
    backend.namespace ?? "",
    backend.name,
  ];
  const inputs = [...identity, port, shape.targetType, shape.protocol, shape.protocolVersion ?? "", controlPort ?? ""];
  return fields.get("targetGroupName", groupName) ?? nameAfterObject(route, inputs);
}

function protocolOf(
  { configuration, route, listenerProtocol }: GroupRequest,
  fields: GroupFields,
): TargetGroupProtocol {
  const allowed = protocolsBehind[listenerProtocol];
  if (!allowed?.[0]) return listenerProtocol;
  const stated = fields.get("protocol", anyProtocol);
  if (stated && !allowed.includes(stated)) {
    const fault = `AWS does not let a listener with the protocol ${listenerProtocol} forward to a target group with ${stated}`;
    throw fields.refusal("protocol", fault, `Write ${listInWords(allowed, "or")}, or remove it.`);
  }
  const encryptsAgain =
    listenerProtocol === "TLS" && route.kind === "TLSRoute" && !configuration.behaviour.plainAfterTls;
  return stated ?? (encryptsAgain ? "TLS" : allowed[0]);
}

function versionOf(
  { route, listenerProtocol }: GroupRequest,
  port: ServicePortSpec,
  fields: GroupFields,
): Shape["protocolVersion"] {
  if (listenerProtocol !== "HTTPS") return listenerProtocol === "HTTP" ? "HTTP1" : undefined;
  const ofPort = port.appProtocol === "kubernetes.io/h2c" ? "HTTP2" : "HTTP1";
  return fields.get("protocolVersion", anyVersion) ?? (route.kind === "GRPCRoute" ? "GRPC" : ofPort);
}

function targetsFor(
  { configuration }: GroupRequest,
  { service, port }: ServiceBackend,
  fields: GroupFields,
  live: readonly LiveTargetGroup[],
  { settings }: TranslationContext,
): BackendTargets {
  // A Service that gains node ports keeps the targets that it has.
  const takesPods =
    configuration.behaviour.ipWithoutNodePort && (!port.nodePort || live.some((group) => group.targetType === "ip"));
  const type = fields.get("targetType", scalar(targetType)) ?? (takesPods ? "ip" : undefined);
  if ((type ?? settings.flag("default-target-type")) === "instance" && !port.nodePort) {
    const origin = type ? fields.label("targetType") : "--default-target-type";
    throw new ProblemError(
      "InvalidPort",
      `Instance targets, which ${origin} specifies, need a node port, and port ${port.port} of ${describeRef(service)} has none. Annotations on a Service have no effect on a route.`,
      "Set targetType to ip in a TargetGroupConfiguration for the Service, or make the Service a NodePort.",
    );
  }
  return fields.blaming("targetType", () => targetsOf(service, port, type, settings));
}

function familyFor({ configuration }: GroupRequest, service: ServiceObject, fields: GroupFields): "ipv4" | "ipv6" {
  const family = configuration.fields.blaming("ipAddressType", () =>
    familyOf(service, addressTypeOf(configuration.fields), addressTypeSetting),
  );
  if ((fields.get("ipAddressType", verbatim) ?? family) !== family) {
    const fault = `it has no effect: the targets are ${family}, which follows from the Service's ipFamilies and the load balancer's ipAddressType`;
    fields.warn("ipAddressType", fault, "Remove it.");
  }
  return family;
}

/** What the group's settings are, had a configuration that cannot be listed been read, only the live group can tell. */
function refuseGuess(
  desired: DesiredTargetGroup,
  live: readonly LiveTargetGroup[],
  { view }: TranslationContext,
): void {
  if (live.length === 0 || !view.gateways.isUnread(targetGroupConfigurations)) return;
  const settingsOf = (group: DesiredTargetGroup | LiveTargetGroup): object => {
    const { protocol, port, path, intervalSeconds } = group.healthCheck;
    return [group.targetType, group.protocol, protocol, port, path, intervalSeconds];
  };
  if (live.some((group) => sameValue(settingsOf(group), settingsOf(desired)))) return;
  throw kindUnread(targetGroupConfigurations, `target group ${live[0]?.name} keeps its settings`);
}

function ofService(request: GroupRequest, backend: ServiceBackend, context: TranslationContext): DesiredTargetGroup {
  const { configuration, route, balancer } = request;
  const { service, port } = backend;
  const { settings, collector } = context;
  const fields = groupFieldsOf(configuration, route, service, context);
  const resourceId = resourceIdOf(request, service, port.targetPort);
  const live = context.live.targetGroups.filter((group) => group.resourceId === resourceId);
  const targets = targetsFor(request, backend, fields, live, context);
  const protocol = protocolOf(request, fields);
  if (protocol === "TCP_UDP") refuseSplitPort(targets, live);
  const shape = {
    targetType: targets.targetType,
    port: targets.groupPort,
    protocol,
    protocolVersion: versionOf(request, port, fields),
  };
  const [family, attributes] = [familyFor(request, service, fields), fields.attributes("targetGroupAttributes")];
  const healthCheck = checkOfService(fields, shape, targets);
  const { labels, annotations } = configuration.gateway.spec.infrastructure ?? {};
  const traffic = {
    targets,
    protocol,
    family,
    checkPort: healthCheck.port,
    preservesClientAddress: preservesClientAddress(attributes, targets, protocol, live),
  };
  const group = {
    ...shape,
    resourceId,
    name: nameOf(request, fields, [service, targets.trafficPort], shape, settings.cluster),
    owner: refOf(route),
    targetTypeIsStated: targets.targetTypeIsStated,
    ipAddressType: family,
    healthCheck,
    tags: fields.tags("tags", settings),
    attributes,
    binding: {
      namespace: service.namespace,
      serviceRef: { name: service.name, port: port.port },
      networking: balancer?.nodeRules(traffic),
      nodeSelector: targets.targetType === "instance" ? fields.get("nodeSelector", nodeSelector) : undefined,
      multiClusterTargetGroup: fields.get("enableMultiCluster", truth) || undefined,
      labels,
      annotations,
    },
  };
  refuseGuess(group, live, context);
  for (const problem of ignoredAnnotations(service, group, fields)) collector.warn(route, problem);
  return group;
}

function ofGateway(
  request: GroupRequest,
  { gateway, port, balancerArn }: GatewayBackend,
  context: TranslationContext,
): DesiredTargetGroup {
  const { configuration, route, listenerProtocol } = request;
  if (listenerProtocol !== "TCP") {
    const evidence = `${describeRef(gateway)} is a backend of a listener with the protocol ${listenerProtocol}, and AWS forwards only TCP to a load balancer.`;
    throw new ProblemError(
      "InvalidRule",
      evidence,
      "Attach the route to a TCP listener, or to a TLS listener in the mode Passthrough.",
    );
  }
  const fields = groupFieldsOf(configuration, route, gateway, context);
  const shape = { targetType: "alb", protocol: "TCP", port } as const;
  return {
    ...shape,
    resourceId: resourceIdOf(request, gateway, port),
    name: nameOf(request, fields, [gateway, port], shape, context.settings.cluster),
    owner: refOf(route),
    targetTypeIsStated: true,
    balancerPort: port,
    balancerArn,
    ipAddressType: "ipv4",
    healthCheck: checkOfBalancer(fields, shape),
    tags: fields.tags("tags", context.settings),
    attributes: fields.attributes("targetGroupAttributes"),
  };
}

/** @throws ProblemError, which concerns this route alone */
export function targetGroupOf(request: GroupRequest, context: TranslationContext): DesiredTargetGroup {
  const { backend } = request;
  return backend.kind === "Service" ? ofService(request, backend, context) : ofGateway(request, backend, context);
}
