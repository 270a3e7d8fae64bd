import type { TargetGroupProtocol } from "../../../api/binding.ts";
import { refOf } from "../../../api/ref.ts";
import { groupBy } from "../../../common/collections.ts";
import { quote } from "../../../common/text.ts";
import type { Attributes, DesiredListener, DesiredTargetGroup } from "../../model/desired.ts";
import type { ServicePortSpec } from "../../model/objects.ts";
import { ProblemError } from "../../model/problem-error.ts";
import type { ForwardAction } from "../../model/routing.ts";
import type { ForwardTarget } from "../annotations/action-decoders.ts";
import { validateSuffixes } from "../annotations/keys.ts";
import { serviceTable } from "../annotations/service.ts";
import { attempt } from "../attempt.ts";
import type { NetworkingBuilder } from "../shared/networking.ts";
import {
  checkWeightsAllowed,
  existingGroupArn,
  lookUpService,
  requirePort,
  serviceNotFound,
} from "../shared/target-group.ts";
import type { ServiceContext } from "./access.ts";
import { liveGroupsOf, resourceIdOf, type ServicePortBackend, targetGroupOf } from "./target-groups.ts";

interface ServiceRoutes {
  readonly listeners: readonly DesiredListener[];
  readonly targetGroups: readonly DesiredTargetGroup[];
}

/** One listener, and the first of the Service's ports that it serves. */
interface Front {
  readonly servicePort: ServicePortSpec;
  readonly protocol: TargetGroupProtocol;
}

const nameOf = ({ protocol, servicePort }: Front): string => `${protocol}-${servicePort.port}`;

function transportOf(
  { service, annotations, context }: ServiceContext,
  sharing: readonly ServicePortSpec[],
): TargetGroupProtocol {
  const other = sharing.find(({ protocol }) => protocol !== "TCP" && protocol !== "UDP");
  if (other) {
    const evidence = `Port ${other.port} uses ${other.protocol}, which a network load balancer cannot carry.`;
    throw new ProblemError("InvalidPort", evidence, "Use TCP or UDP, or move the port to another Service.");
  }
  const first = sharing[0]?.protocol === "UDP" ? "UDP" : "TCP";
  if (sharing.length === 1) return first;
  const name = "enable-tcp-udp-listener";
  if (annotations.get(name) ?? context.settings.gate("EnableTCPUDPListener")) return "TCP_UDP";
  if (annotations.get(name) === false) return first;
  const servesBoth = context.live.balancers
    .flatMap(({ listeners }) => listeners)
    .some(({ port, protocol }) => port === sharing[0]?.port && protocol === "TCP_UDP");
  if (servesBoth) {
    const fault = `it is not set, and port ${sharing[0]?.port} keeps serving both TCP and UDP`;
    const remedy = `Set it to true, or to false to serve only ${first}.`;
    context.collector.warn(service, annotations.problem(name, fault, remedy, "ChangeHeld"));
    return "TCP_UDP";
  }
  // As upstream does. Charts list an optional protocol second, such as QUIC after HTTPS.
  const evidence = `Port ${sharing[0]?.port} is there for both TCP and UDP, and only ${first} is served, since it is listed first.`;
  const remedy = `Set ${annotations.label(name)} to true, or to false to keep it so.`;
  context.collector.warn(service, new ProblemError("InvalidPort", evidence, remedy, { severity: "Warning" }));
  return first;
}

function frontsOf(subject: ServiceContext): Front[] {
  const { service, annotations } = subject;
  const hasCertificates = Boolean(annotations.get("ssl-cert")?.length);
  const tlsPorts = (annotations.get("ssl-ports") ?? []).map(
    (port) => requirePort(service, port, annotations.label("ssl-ports")).port,
  );
  return [...groupBy(service.spec.ports, ({ port }) => port)].flatMap(([port, sharing]) => {
    const transport = transportOf(subject, sharing);
    const isTls = transport === "TCP" && hasCertificates && (tlsPorts.length === 0 || tlsPorts.includes(port));
    return sharing.slice(0, 1).map((servicePort): Front => ({ servicePort, protocol: isTls ? "TLS" : transport }));
  });
}

/** Upstream takes anything but an exact `ssl` for plain TCP, and a group that it made so stays so. */
function backendProtocolOf(subject: ServiceContext, { servicePort, protocol }: Front): TargetGroupProtocol {
  const { service, annotations, context } = subject;
  if (protocol !== "TLS") return protocol;
  const raw = annotations.raw("backend-protocol") ?? "";
  const live = liveGroupsOf(subject, resourceIdOf(service, servicePort));
  const isPlain = live.length > 0 && !live.some((group) => group.protocol === "TLS");
  const stated = attempt(() => annotations.get("backend-protocol"));
  if (stated instanceof ProblemError) {
    if (!isPlain) throw stated;
    const evidence = `${stated.evidence} The targets keep getting plain TCP.`;
    context.collector.warn(service, new ProblemError("IneffectiveAnnotation", evidence, stated.remedy));
    return "TCP";
  }
  if (["tcp", "http", "*"].includes(stated)) return "TCP";
  if (raw === "ssl" || !isPlain) return "TLS";
  const fault = `the targets have been getting plain TCP, since ${quote(raw)} is not the exact spelling`;
  const remedy = "Write ssl to encrypt to them, or tcp to keep it so.";
  context.collector.warn(service, annotations.problem("backend-protocol", fault, remedy, "ChangeHeld"));
  return "TCP";
}

function extraBackend(
  { service, context }: ServiceContext,
  front: Front,
  destination: ForwardTarget,
  label: string,
): ServicePortBackend | string {
  if ("arn" in destination) return destination.arn;
  if ("groupName" in destination) return existingGroupArn(destination.groupName, context);
  const backend = lookUpService(service.namespace, destination.service, context);
  if (!backend) throw serviceNotFound(service.namespace, destination);
  return {
    service: backend,
    servicePort: requirePort(backend, destination.port, label, front.protocol),
    protocol: front.protocol === "TLS" && destination.decrypt ? "TCP" : front.protocol,
    isExtra: true,
  };
}

function forwardOf(
  subject: ServiceContext,
  front: Front,
  groupFor: (backend: ServicePortBackend) => string,
): ForwardAction {
  const { service, annotations, context } = subject;
  const protocol = backendProtocolOf(subject, front);
  const own = groupFor({ service, servicePort: front.servicePort, protocol, isExtra: false });
  const split = annotations.get("actions.<PROTOCOL>-<port>", nameOf(front));
  if (!split) return { type: "forward", groups: [{ group: own }] };
  const label = annotations.label("actions.<PROTOCOL>-<port>", nameOf(front));
  const others = split.destinations.map((destination) => {
    const backend = extraBackend(subject, front, destination, label);
    return { group: typeof backend === "string" ? backend : groupFor(backend), weight: destination.weight };
  });
  checkWeightsAllowed(others.length + 1, context.settings);
  return {
    type: "forward",
    groups: [{ group: own, weight: split.ownWeight }, ...others],
    stickiness: split.stickiness,
  };
}

function tlsOf({
  annotations,
  context,
}: ServiceContext): Pick<DesiredListener, "certificates" | "sslPolicy" | "alpnPolicy"> {
  const { settings } = context;
  return {
    certificates: annotations.get("ssl-cert") ?? [],
    sslPolicy: annotations.get("ssl-negotiation-policy") ?? settings.flag("default-ssl-policy"),
    alpnPolicy: annotations.get("alpn-policy") ?? (settings.gate("EnhancedDefaultBehavior") ? "None" : undefined),
  };
}

/** @throws ProblemError */
export function routesOf(subject: ServiceContext, nodeRules: NetworkingBuilder): ServiceRoutes {
  const { service, annotations, tags, context } = subject;
  const groups = new Map<string, DesiredTargetGroup>();
  const groupFor = (backend: ServicePortBackend): string => {
    const resourceId = resourceIdOf(backend.service, backend.servicePort);
    if (!groups.has(resourceId)) groups.set(resourceId, targetGroupOf(subject, backend, nodeRules));
    return resourceId;
  };
  const attributesOf = (front: Front): Attributes =>
    (front.protocol !== "TLS" && annotations.get("listener-attributes.<PROTOCOL>-<port>", nameOf(front))) || {};
  const fronts = frontsOf(subject);
  const listeners = fronts.map((front) => ({
    resourceId: String(front.servicePort.port),
    port: front.servicePort.port,
    protocol: front.protocol,
    ...(front.protocol === "TLS" ? tlsOf(subject) : { certificates: [] }),
    defaultActions: [forwardOf(subject, front, groupFor)],
    defaultOwner: refOf(service),
    rules: [],
    tags,
    attributes: attributesOf(front),
  }));
  const targetGroups = [...groups.values()];
  const stray = validateSuffixes(serviceTable, service, {
    "actions.<PROTOCOL>-<port>": fronts.map(nameOf),
    "listener-attributes.<PROTOCOL>-<port>": fronts.filter(({ protocol }) => protocol !== "TLS").map(nameOf),
    "target-group-attributes.<port>": targetGroups.map(({ binding }) => String(binding?.serviceRef.port)),
  });
  for (const problem of stray) context.collector.warn(service, problem);
  return { listeners, targetGroups };
}
