// The fields of a Gateway and its listeners, and the policies, that no load balancer can carry out.

import { describeRef } from "../../../api/ref.ts";
import { importCertificatesAnnotation } from "../../model/objects.ts";
import { ProblemError } from "../../model/problem-error.ts";
import type { Backend } from "./backends.ts";
import { ConditionError } from "./fault.ts";
import { describeListener } from "./listeners.ts";
import type { ResolvedPort } from "./resolve.ts";
import type { GatewayScope } from "./scope.ts";

/** @throws ConditionError under a class that ignores nothing */
export function checkUnreadFields({ resolved: { gateway }, type, behaviour, context }: GatewayScope): void {
  const { addresses = [], tls } = gateway.spec;
  const forAddresses =
    type === "network"
      ? "set eipAllocation or privateIPv4Allocation in loadBalancerSubnets of a LoadBalancerConfiguration"
      : "point DNS at the address in the Gateway's status";
  const problems = [
    addresses.some(({ value }) => value) &&
      new ConditionError(
        "UnsupportedAddress",
        "spec.addresses has a value, and a load balancer cannot be given its address that way.",
        `Remove it, and ${forAddresses}.`,
      ),
    tls?.frontend &&
      new ConditionError(
        "Invalid",
        "spec.tls.frontend asks for client certificates, which Ballast does not check from there.",
        "Remove it, and set mutualAuthentication in listenerConfigurations of a LoadBalancerConfiguration.",
      ),
    tls?.backend &&
      new ConditionError(
        "Invalid",
        "spec.tls.backend asks for a certificate towards backends, which a load balancer cannot present.",
        "Remove it.",
      ),
  ];
  for (const problem of problems) {
    if (!problem) continue;
    if (behaviour.refusesIgnoredFilters) throw problem;
    context.collector.warn(gateway, new ProblemError("IneffectiveField", problem.evidence, problem.remedy));
  }
}

/** @param isNamed a configuration names the port's certificates */
export function warnOfUnreadSecrets(
  { listeners, protocol }: ResolvedPort,
  isNamed: boolean,
  scope: GatewayScope,
): void {
  // The API server demands something in the tls of such a listener, so its users have had to write a placeholder.
  if (scope.importsCertificates || (protocol === "TLS" && isNamed)) return;
  for (const listener of listeners.filter(({ spec }) => spec.tls?.certificateRefs?.length)) {
    const evidence = `${describeListener(listener)} has certificateRefs, which this class of Gateway does not read: its certificates come from ACM.`;
    const remedy = `Remove the listener's tls, or have the Secrets imported by annotating the Gateway with ${importCertificatesAnnotation}=true.`;
    scope.context.collector.warn(listener.parent, new ProblemError("IneffectiveField", evidence, remedy));
  }
}

function tlsPolicyProblems(backend: Backend | ProblemError, { type, context }: GatewayScope): ProblemError[] {
  if (!("service" in backend)) return [];
  const { service, port } = backend;
  const setting = type === "application" ? "protocol: HTTPS" : "protocol: TLS, behind a listener that terminates TLS,";
  const remedy = `Set ${setting} in a TargetGroupConfiguration for the Service, which encrypts and does not verify. Then take the Service out of the policy.`;
  return context.view.gateways.backendTlsPolicies(service.namespace).flatMap((policy) => {
    const isTarget = policy.spec.targetRefs?.some(
      ({ group, kind, name, sectionName }) =>
        !group && kind === "Service" && name === service.name && (!sectionName || sectionName === port.name),
    );
    const evidence = `${describeRef(policy)} has no effect on this route's traffic to ${describeRef(service)}, since a load balancer cannot verify a backend.`;
    return isTarget ? new ProblemError("IneffectiveField", evidence, remedy) : [];
  });
}

/** No class refuses the route: the policy belongs to the Service's owner, and may be meant for another controller. */
export function warnOfTlsPolicies(scope: GatewayScope): void {
  for (const { route, listeners, backends } of scope.resolved.routes) {
    if (route.kind === "UDPRoute" || listeners.every(({ refusal }) => refusal)) continue;
    for (const problem of backends.flat().flatMap(({ backend }) => tlsPolicyProblems(backend, scope)))
      scope.context.collector.warn(route, problem);
  }
}
