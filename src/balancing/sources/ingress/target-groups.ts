import type { BindingNetworking } from "../../../api/binding.ts";
import { describeRef, keyOf, refOf } from "../../../api/ref.ts";
import type { DesiredTargetGroup, HealthCheck, IpAddressType, SecurityGroupRef } from "../../model/desired.ts";
import type { LiveBalancer } from "../../model/live.ts";
import type { ServiceObject } from "../../model/objects.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { bindingLabels, type StackId } from "../../model/stack-id.ts";
import { type IngressAnnotations, ingressTable } from "../annotations/ingress.ts";
import { Annotations, foreignLayer } from "../annotations/reader.ts";
import { trafficPort } from "../annotations/values.ts";
import type { TranslationContext } from "../context.ts";
import { nameAfterObject } from "../shared/names.ts";
import { permittedTags, withDefaultTags } from "../shared/tags.ts";
import {
  type BackendTargets,
  boundTo,
  checkedHealthCheck,
  familyOf,
  healthCheckPort,
  requirePort,
  targetsOf,
} from "../shared/target-group.ts";
import { tagsOf } from "./member-settings.ts";
import { annotationsOf, type ClassifiedIngress } from "./membership.ts";

/** What a member's rules and target groups depend on in its group. */
export interface RouteContext {
  readonly ipAddressType: IpAddressType;
  readonly nodeRuleSource: SecurityGroupRef | undefined;
  readonly redirectsHttp: boolean;
  /** The load balancer that gets the rules, unless it is yet to be made. */
  readonly live?: LiveBalancer;
}

function healthCheckOf(annotations: IngressAnnotations, targets: BackendTargets): HealthCheck {
  const isGrpc = annotations.get("backend-protocol-version") === "GRPC";
  const check = {
    protocol: annotations.get("healthcheck-protocol") ?? annotations.get("backend-protocol"),
    port: healthCheckPort(annotations.get("healthcheck-port"), targets, annotations.label("healthcheck-port")),
    path: annotations.get("healthcheck-path") ?? (isGrpc ? "/AWS.ALB/healthcheck" : "/"),
    successCodes: annotations.get("success-codes") ?? (isGrpc ? "12" : "200"),
    intervalSeconds: annotations.get("healthcheck-interval-seconds"),
    timeoutSeconds: annotations.get("healthcheck-timeout-seconds"),
    healthyThreshold: annotations.get("healthy-threshold-count"),
    unhealthyThreshold: annotations.get("unhealthy-threshold-count"),
  };
  return checkedHealthCheck(check, isGrpc ? "grpc" : "application");
}

function networkingOf(
  groupID: SecurityGroupRef,
  targets: BackendTargets,
  check: HealthCheck,
  context: TranslationContext,
): BindingNetworking {
  const inUse = check.port === trafficPort ? [targets.trafficPort] : [targets.trafficPort, Number(check.port)];
  const ports = context.settings.flag("disable-restricted-sg-rules") ? [undefined] : inUse;
  return {
    ingress: ports.map((port) => ({ from: [{ securityGroup: { groupID } }], ports: [{ protocol: "TCP", port }] })),
  };
}

const longestLabelValue = 63;

/** Kubernetes would refuse the bindings, after the load balancer had been made. */
function checkLabels(stack: StackId): void {
  if (Object.values(bindingLabels(stack)).every(({ length }) => length <= longestLabelValue)) return;
  throw new ProblemError(
    "InvalidRule",
    `The name of this Ingress must fit in a label of its bindings, and Kubernetes allows ${longestLabelValue} characters there.`,
    "Give it a shorter name, or a group of its own with the group.name annotation.",
  );
}

/** @param port as the Ingress writes it, since a name and its number give two groups */
export function targetGroupOf(
  classified: ClassifiedIngress,
  { service, port }: { readonly service: ServiceObject; readonly port: number | string },
  { ipAddressType, nodeRuleSource }: RouteContext,
  context: TranslationContext,
): DesiredTargetGroup {
  const { ingress } = classified;
  const { settings, stack } = context;
  checkLabels(stack);
  const annotations = annotationsOf(classified, [foreignLayer(service)]);
  const onService = new Annotations(ingressTable, [foreignLayer(service)]);
  const servicePort = requirePort(service, port, `A backend of ${describeRef(ingress)}`);
  const targets = targetsOf(service, servicePort, annotations.get("target-type"), settings);
  const protocol = annotations.get("backend-protocol");
  const protocolVersion = annotations.get("backend-protocol-version");
  const healthCheck = healthCheckOf(annotations, targets);
  const serviceTags = permittedTags(onService.get("tags"), onService.label("tags"), settings);
  const identity = [settings.cluster, stack.name, ingress.namespace, ingress.name, service.uid, port];
  return {
    resourceId: `${keyOf(ingress)}-${service.name}:${port}`,
    name: nameAfterObject(service, [...identity, targets.groupPort, targets.targetType, protocol, protocolVersion]),
    owner: refOf(ingress),
    protocol,
    protocolVersion,
    ipAddressType: familyOf(service, ipAddressType),
    healthCheck,
    tags: withDefaultTags(tagsOf(classified, context, serviceTags), settings),
    attributes: annotations.get("target-group-attributes") ?? {},
    ...boundTo(targets, {
      port,
      networking:
        nodeRuleSource === undefined ? undefined : networkingOf(nodeRuleSource, targets, healthCheck, context),
      nodeLabels: () => annotations.get("target-node-labels"),
      isMultiCluster: [classified.annotations, onService].some((each) => each.get("multi-cluster-target-group")),
    }),
  };
}
