import type { TargetGroupProtocol } from "../../../../api/binding.ts";
import { targetGroupConfigurations } from "../../../../api/gateway-configuration.ts";
import { describeRef, refOf } from "../../../../api/ref.ts";
import type { LabelSelector } from "../../../../api/wire.ts";
import { sameValue } from "../../../../common/digest.ts";
import { listInWords } from "../../../../common/text.ts";
import { choice } from "../../../../settings/parsers.ts";
import type { DesiredTargetGroup } from "../../../model/desired.ts";
import type { GatewayObject, RouteObject } from "../../../model/gateway-objects.ts";
import type { LiveTargetGroup } from "../../../model/live.ts";
import { memberKey, type ServiceObject, type ServicePortSpec } from "../../../model/objects.ts";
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
import { labelKey, labelText, targetType } from "../../annotations/values.ts";
import type { TranslationContext } from "../../context.ts";
import { preservesClientAddress } from "../../shared/networking.ts";
import { refuseSplitPort } from "../../shared/split-port.ts";
import { type BackendTargets, familyOf, targetsOf } from "../../shared/target-group.ts";
import { appliedRecordOf } from "../applied-record.ts";
import type { BalancerPlan } from "./balancer.ts";
import type { GatewayConfiguration } from "./configuration.ts";
import { kindUnread, listOfEach, truth } from "./fields.ts";
import { nameOf, resourceIdOf } from "./group-names.ts";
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
): DesiredTargetGroup["protocolVersion"] {
  if (!listenerProtocol.startsWith("HTTP")) return undefined;
  const stated = fields.get("protocolVersion", anyVersion);
  if (listenerProtocol === "HTTP") {
    const remedy = "Attach the routes that need it to HTTPS listeners only, or remove it.";
    if (stated && stated !== "HTTP1")
      fields.warn("protocolVersion", "it has no effect behind an HTTP listener, where AWS speaks only HTTP1", remedy);
    return "HTTP1";
  }
  const ofPort = port.appProtocol === "kubernetes.io/h2c" ? "HTTP2" : "HTTP1";
  return stated ?? (route.kind === "GRPCRoute" ? "GRPC" : ofPort);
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

/** A TargetGroupConfiguration shaped one of the route's target groups. */
const configuredClaim = "configured-target-groups";

/**
 * While TargetGroupConfigurations cannot be listed, a live group that differs from the defaults may well have one,
 * unless Ballast applied its route without any.
 */
function refuseGuess(
  desired: DesiredTargetGroup,
  live: readonly LiveTargetGroup[],
  route: RouteObject,
  context: TranslationContext,
): void {
  if (live.length === 0 || !context.view.gateways.isUnread(targetGroupConfigurations)) return;
  const record = appliedRecordOf(route, context);
  if (record && !Object.hasOwn(record.claims, configuredClaim)) return;
  const settingsOf = (group: DesiredTargetGroup | LiveTargetGroup): object => {
    const {
      protocol,
      port,
      path,
      successCodes,
      intervalSeconds,
      timeoutSeconds,
      healthyThreshold,
      unhealthyThreshold,
    } = group.healthCheck;
    const timing = [intervalSeconds, timeoutSeconds, healthyThreshold, unhealthyThreshold];
    return [group.targetType, group.protocol, group.protocolVersion, protocol, port, path, successCodes, timing];
  };
  const isPlain = (group: LiveTargetGroup): boolean =>
    sameValue(settingsOf(group), settingsOf(desired)) && !context.customBindings?.has(group.arn);
  if (live.some(isPlain)) return;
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
    name: nameOf(request, fields, { ...shape, resourceId, backend: service, port: targets.trafficPort }, context),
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
  refuseGuess(group, live, route, context);
  if (fields.layers.length > 0) collector.record(memberKey(route), { claims: { [configuredClaim]: "true" } });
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
  const resourceId = resourceIdOf(request, gateway, port);
  return {
    ...shape,
    resourceId,
    name: nameOf(request, fields, { ...shape, resourceId, backend: gateway }, context),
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
