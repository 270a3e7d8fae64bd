import { type BackendReference, gatewayGroup } from "../../../api/gateway.ts";
import { describeRef, keyOf } from "../../../api/ref.ts";
import { quote } from "../../../common/text.ts";
import type { ClusterView } from "../../model/cluster-view.ts";
import type { GatewayObject, RouteObject } from "../../model/gateway-objects.ts";
import type { ServiceObject } from "../../model/objects.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { attempt } from "../attempt.ts";
import { requirePort } from "../shared/target-group.ts";
import type { ClassBehaviour } from "./classes.ts";
import type { Backend as GroupBackend } from "./config/index.ts";
import { configuredAttributes } from "./config/index.ts";
import { ConditionError } from "./fault.ts";
import { missingGrant } from "./grants.ts";

export type Backend = GroupBackend | { readonly kind: "TargetGroupName"; readonly name: string };

export interface ResolvedBackend {
  readonly ref: BackendReference;
  /** A `ConditionError` is a definite answer. Any other error means that the answer is not known yet. */
  readonly backend: Backend | ProblemError;
}

const notFound = (
  evidence: string,
  remedy: ProblemError["remedy"] = "Create it, or correct the name.",
): ConditionError => new ConditionError("BackendNotFound", evidence, remedy);

function serviceBackend(route: RouteObject, service: ServiceObject, number: number): Backend | ProblemError {
  const port = attempt(() => requirePort(service, number, "A backend", route.kind === "UDPRoute" ? "UDP" : "TCP"));
  return port instanceof ProblemError ? notFound(port.evidence, port.remedy) : { kind: "Service", service, port };
}

function gatewayBackend(gateway: GatewayObject, port: number): Backend | ProblemError {
  const { balancerArn } = gateway;
  if (balancerArn?.includes(":loadbalancer/app/")) return { kind: "Gateway", gateway, port, balancerArn };
  if (gateway.isDeleting) return notFound(`${describeRef(gateway)} is being deleted.`, "Name another backend.");
  if (balancerArn)
    return notFound(
      `${describeRef(gateway)} has no ALB, so it cannot be a target.`,
      "Name a Gateway that has HTTP or HTTPS listeners.",
    );
  const evidence = `${describeRef(gateway)} is not programmed, so its ALB is not known.`;
  return new ProblemError("BackendNotFound", evidence, "Wait for it, or follow its conditions.", {
    severity: "Waiting",
  });
}

/** AWS deletes no ALB that is a target, so such a Gateway is no backend any more. */
export const isGoing = (gateway: GatewayObject, view: ClusterView): boolean =>
  gateway.isDeleting && configuredAttributes(gateway, view)?.["deletion_protection.enabled"] !== "true";

function invalidKind(
  route: RouteObject,
  ref: BackendReference,
  { checksKinds }: ClassBehaviour,
): ConditionError | undefined {
  const { group = "", kind = "Service" } = ref;
  if (kind === "Service" && (!checksKinds || group === "")) return undefined;
  const mayNameGateway = route.kind === "TCPRoute" || route.kind === "TLSRoute";
  if (kind === "Gateway" && mayNameGateway) return undefined;
  return new ConditionError(
    "InvalidKind",
    `The backend ${quote(ref.name)} is of kind ${quote(group ? `${group}/${kind}` : kind)}, to which no ${route.kind} can forward.`,
    `Name a Service, with no group${mayNameGateway ? ", a Gateway" : ","} or a TargetGroupName.`,
  );
}

export function resolveBackend(
  route: RouteObject,
  ref: BackendReference,
  view: ClusterView,
  behaviour: ClassBehaviour,
): Backend | ProblemError {
  const { kind = "Service", namespace = route.namespace, name, port } = ref;
  if (kind === "TargetGroupName") return { kind, name };
  const referent = { group: kind === "Gateway" ? gatewayGroup : "", kind, namespace, name };
  const refusal = invalidKind(route, ref, behaviour) ?? missingGrant(route, referent, view.gateways);
  if (refusal) return refusal;
  const target = `${kind} ${keyOf(referent)}`;
  if (port === undefined) return notFound(`The backend ${target} is named without a port.`, "Add the port.");
  if (kind === "Gateway") {
    const gateway = view.gateways.gateway(namespace, name);
    if (!gateway) return notFound(`${target} does not exist.`);
    return isGoing(gateway, view)
      ? notFound(`${target} is being deleted.`, "Name another backend.")
      : gatewayBackend(gateway, port);
  }
  const service = view.service(namespace, name);
  if (!service) return notFound(`${target} does not exist.`);
  if (service.spec.type !== "ExternalName" || !behaviour.checksKinds) return serviceBackend(route, service, port);
  const evidence = `${describeRef(service)} is of type ExternalName, and a target group cannot hold a DNS name.`;
  return new ConditionError("InvalidKind", evidence, "Name a Service that has endpoints.");
}
