// Why targets fail their health checks. An NLB gives one reason for every failure, so the rest is worked out.

import { type Binding, networkProblemCode } from "../../../api/binding.ts";
import { annotate, kubectl } from "../../../api/kubectl.ts";
import { keyOf } from "../../../api/ref.ts";
import type { TargetHealth } from "../../../api/targets.ts";
import type { ProblemDetails } from "../../../changes/problem.ts";
import { unique } from "../../../common/collections.ts";
import { type Command, command } from "../../../common/command.ts";
import { clauseOf, listInWords, quote } from "../../../common/text.ts";
import type { HealthCheck } from "../../model/desired.ts";
import type { LiveSecurityGroup } from "../../model/live.ts";
import type { ServiceObject, ServicePortSpec } from "../../model/objects.ts";
import { stackOfLabels } from "../../model/stack-id.ts";
import type { BackendPod } from "./backends.ts";
import { servicePortOf } from "./desired-targets.ts";
import { isOutsideZones } from "./plan.ts";
import type { BindingState, FailingTarget } from "./symptoms.ts";

/** Undefined is unread. */
export interface CheckFacts {
  /** Some of those that the Service selects. */
  readonly pods?: readonly BackendPod[];
  readonly group?: { readonly healthCheck: HealthCheck; readonly balancerArns: readonly string[] };
  /** Between the load balancer and the first failing target. */
  readonly network?: {
    readonly balancerGroups: readonly string[];
    readonly targetGroups: readonly LiveSecurityGroup[];
    readonly vpcRange: string | undefined;
  };
}

interface FailedCheck extends CheckFacts {
  readonly binding: Binding;
  readonly service: ServiceObject;
  readonly check: HealthCheck;
  readonly first: FailingTarget;
}

type Setting = "path" | "codes" | "port";

const settings = {
  ingress: { path: "healthcheck-path", codes: "success-codes", port: "healthcheck-port" },
  service: { path: "healthcheck-path", codes: "healthcheck-success-codes", port: "healthcheck-port" },
};
const prefixes = { ingress: "alb.ingress.kubernetes.io/", service: "service.beta.kubernetes.io/aws-load-balancer-" };

/** An Ingress's annotation is set on its Service, where it wins and concerns no other backend. */
function setCheck({ binding, service }: FailedCheck, setting: Setting, value: string): Command | string {
  const source = stackOfLabels(binding.labels)?.source;
  if (source === "ingress" || source === "service") {
    return annotate(service, prefixes[source] + settings[source][setting], value);
  }
  const isGrpc = setting === "codes" && Number.parseInt(value, 10) < 100;
  if (source) {
    const codes = isGrpc ? "matcher.grpcCode" : "matcher.httpCode";
    const field = { path: "healthCheckPath", port: "healthCheckPort", codes }[setting];
    return `set healthCheckConfig.${field} to ${quote(value)} in the TargetGroupConfiguration of Service ${keyOf(service)}.`;
  }
  const option =
    setting === "codes"
      ? ["--matcher", JSON.stringify({ [isGrpc ? "GrpcCode" : "HttpCode"]: value })]
      : [`--health-check-${setting}`, value];
  return command(
    "aws",
    "elbv2",
    "modify-target-group",
    "--target-group-arn",
    binding.spec.targetGroupARN ?? "",
    ...option,
  );
}

const checkedPort = ({ check, first }: FailedCheck): number => Number(check.port) || first.target.port;

const awsSays = ({ reason, state, description }: TargetHealth): string =>
  `AWS reports ${reason ?? state}${description ? `: ${clauseOf(description)}` : ""}.`;

function describeCheck(failed: FailedCheck): string {
  const { protocol, path, successCodes } = failed.check;
  const request = path && protocol !== "TCP" ? ` asks for ${path} and expects ${successCodes}, by` : " connects by";
  return `The health check${request} ${protocol} on port ${checkedPort(failed)}.`;
}

/** The port at which the health check arrives in a pod. Undefined when it goes elsewhere, or cannot be told. */
function portInPod(failed: FailedCheck): number | string | undefined {
  const { binding, service } = failed;
  if (binding.spec.targetType !== "instance") return checkedPort(failed);
  return service.spec.ports.find(({ nodePort }) => nodePort === checkedPort(failed))?.targetPort;
}

const declares = ({ ports }: BackendPod, wanted: number | string): boolean =>
  ports.some(({ name, port }) => port === wanted || name === wanted);

function declaredPorts(pods: readonly BackendPod[]): number[] {
  return unique(pods.flatMap(({ ports }) => ports.map(({ port }) => port))).sort((a, b) => a - b);
}

export function wrongTargetPort(
  service: ServiceObject,
  entry: ServicePortSpec,
  pods: readonly BackendPod[],
): ProblemDetails | undefined {
  // The Service has been corrected, and its endpoints have yet to follow.
  if (pods.some((pod) => declares(pod, entry.targetPort))) return undefined;
  const [only, ...others] = declaredPorts(pods);
  const declared = listInWords(declaredPorts(pods).map(String)) || "none";
  const target =
    typeof entry.targetPort === "string" ? `the port named ${quote(entry.targetPort)}` : `port ${entry.targetPort}`;
  const evidence = `Port ${entry.port} of Service ${keyOf(service)} leads to ${target}, and its pods declare ${declared}.`;
  const advice = "Set targetPort to the port that the pods listen on";
  // A strategic merge finds an entry by its number alone.
  const isSole = service.spec.ports.filter(({ port }) => port === entry.port).length === 1;
  const patch = JSON.stringify({ spec: { ports: [{ port: entry.port, targetPort: only }] } });
  const fix = kubectl("patch", service, "-p", patch);
  const remedy =
    only !== undefined && others.length === 0 && isSole && pods.every(({ declaresAll }) => declaresAll)
      ? [`${advice}: `, fix]
      : `${advice}.`;
  return { code: "TargetPortMismatch", evidence, remedy };
}

/** A pod need not declare its ports, and those of a sidecar say nothing about its program. */
function wrongPort(failed: FailedCheck): ProblemDetails | undefined {
  const { binding, service, check, pods = [] } = failed;
  const [port, entry] = [portInPod(failed), servicePortOf(binding, service)];
  if (!service.spec.selector || port === undefined || !entry || pods.some((pod) => declares(pod, port)))
    return undefined;
  if (typeof port === "number" && (pods.length === 0 || !pods.every(({ declaresAll }) => declaresAll)))
    return undefined;
  if (checkedPort(failed) === failed.first.target.port) return wrongTargetPort(service, entry, pods);
  return {
    code: "TargetPortMismatch",
    evidence: `The health check goes to port ${check.port}, and the pods declare ${listInWords(declaredPorts(pods).map(String))}.`,
    remedy: ["Check the port that takes the traffic: ", setCheck(failed, "port", "traffic-port")],
  };
}

function probedPath(failed: FailedCheck): string | undefined {
  const [port, [pod]] = [portInPod(failed), failed.pods ?? []];
  const number = pod?.ports.find(({ name }) => name === port)?.port ?? port;
  const path = pod?.readinessPaths.find((probe) => probe.port === number)?.path;
  return failed.check.protocol !== "TCP" && path !== failed.check.path ? path : undefined;
}

function wrongAnswer(failed: FailedCheck): ProblemDetails {
  const path = probedPath(failed);
  const answer = /\[(\d+)\]/.exec(failed.first.health.description ?? "")?.[1];
  const cause = (remedy: ProblemDetails["remedy"]): ProblemDetails => ({
    code: "HealthCheckMismatch",
    evidence: describeCheck(failed),
    remedy,
  });
  if (path) return cause([`Check ${path}, as the pods' readiness probe does: `, setCheck(failed, "path", path)]);
  if (!answer || Number(answer) >= 500) return cause("Read the pods' logs, or check a path that they answer.");
  const advice = `Set the health check's path to one that the pods answer with ${failed.check.successCodes}, or accept ${answer} too: `;
  return cause([advice, setCheck(failed, "codes", `${failed.check.successCodes},${answer}`)]);
}

/** A range or a prefix list may hold the load balancer's addresses, so a rule from one counts as open. */
function closedGroup(failed: FailedCheck): ProblemDetails | undefined {
  const { balancerGroups = [], targetGroups = [], vpcRange } = failed.network ?? {};
  const port = checkedPort(failed);
  const isOpen = targetGroups
    .flatMap(({ inbound }) => inbound)
    .filter(
      ({ protocol, fromPort, toPort }) =>
        protocol === "-1" || (protocol === "tcp" && fromPort <= port && port <= toPort),
    )
    .some(({ source }) => !source.startsWith("sg-") || balancerGroups.includes(source));
  const [[group], [source]] = [targetGroups, balancerGroups];
  const from = source ? { UserIdGroupPairs: [{ GroupId: source }] } : vpcRange && { IpRanges: [{ CidrIp: vpcRange }] };
  if (isOpen || !group || !from) return undefined;
  const permission = { IpProtocol: "tcp", FromPort: port, ToPort: port, ...from };
  const rule = ["--group-id", group.id, "--ip-permissions", JSON.stringify([permission])];
  return {
    code: "TargetsUnreachable",
    evidence: `No rule of security group ${listInWords(
      targetGroups.map(({ id }) => id),
      "or",
    )} admits the load balancer on TCP port ${port}.`,
    remedy: ["Add one: ", command("aws", "ec2", "authorize-security-group-ingress", ...rule)],
  };
}

function timedOut(failed: FailedCheck): ProblemDetails {
  return {
    code: "TargetsUnreachable",
    evidence: describeCheck(failed),
    remedy:
      "Check that security groups, network ACLs and network policies let the load balancer through, and that the targets answer in time.",
  };
}

function causeOf(failed: FailedCheck): ProblemDetails {
  const { reason } = failed.first.health;
  if (reason === "Target.ResponseCodeMismatch") return wrongAnswer(failed);
  if (reason === "Target.Timeout") return closedGroup(failed) ?? timedOut(failed);
  const isNetwork = failed.group?.balancerArns[0]?.includes(":loadbalancer/net/");
  const remedy =
    "Check that the targets listen on that port, on all addresses, and answer such a request in that protocol.";
  return (
    closedGroup(failed) ??
    wrongPort(failed) ??
    (isNetwork && probedPath(failed)
      ? wrongAnswer(failed)
      : { code: "NoHealthyTarget", evidence: describeCheck(failed), remedy })
  );
}

/** The one that stands for all, chosen so that the message stays the same while pods come and go. */
export function firstFailing(failing: readonly FailingTarget[]): FailingTarget | undefined {
  const rank = ({ health }: FailingTarget): string => `${health.state} ${health.reason} ${health.description}`;
  return failing.reduce<FailingTarget | undefined>((a, b) => (a && rank(a) <= rank(b) ? a : b), undefined);
}

export function failedCheckCause(
  { desired: { binding }, problems }: BindingState,
  failing: readonly FailingTarget[],
  service: ServiceObject,
  facts: CheckFacts,
): ProblemDetails {
  const first = firstFailing(failing);
  const said = first ? awsSays(first.health) : "";
  const withAws = (cause: ProblemDetails): ProblemDetails => ({ ...cause, evidence: `${cause.evidence} ${said}` });
  const other = (remedy: ProblemDetails["remedy"]): ProblemDetails => ({
    code: "NoHealthyTarget",
    evidence: said,
    remedy,
  });
  if (first && isOutsideZones(first.health)) {
    const zone = problems.find(({ code }) => code === "ZoneNotServed");
    const remedy = "Add a subnet of the targets' zone to the load balancer.";
    return zone ? withAws({ code: "NoHealthyTarget", evidence: zone.evidence, remedy: zone.remedy }) : other(remedy);
  }
  if (first?.health.reason === "Target.NotInUse") return other("Forward to the target group from a listener.");
  const check = facts.group?.healthCheck;
  if (!first || !check || first.health.state === "unused") return other("Check the targets and the health check.");
  const cause = causeOf({ ...facts, binding, service, check, first });
  // Where Ballast should have opened the security group, what stopped it is the cause.
  const blocker = problems.find(({ code }) => code === networkProblemCode || code === "Paused");
  return withAws(
    cause.code === "TargetsUnreachable" && blocker
      ? { ...cause, evidence: blocker.evidence, remedy: blocker.remedy }
      : cause,
  );
}
