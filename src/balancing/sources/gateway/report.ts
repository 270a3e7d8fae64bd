// What translation found, as the faults of each listener, ListenerSet and route, and as problems on those objects.

import { gatewayGroup } from "../../../api/gateway.ts";
import { describeRef } from "../../../api/ref.ts";
import { isDefined } from "../../../common/collections.ts";
import { clauseOf, quote } from "../../../common/text.ts";
import type { RouteObject } from "../../model/gateway-objects.ts";
import type {
  Fault,
  GatewayReport,
  ListenerReport,
  ListenerSetReport,
  ParentReport,
} from "../../model/gateway-report.ts";
import { ProblemError } from "../../model/problem-error.ts";
import type { ProblemCollector } from "../context.ts";
import type { Attachment } from "./attachment.ts";
import { ConditionError, faultOf } from "./fault.ts";
import type { ListenerCertificates } from "./listener-certificates.ts";
import type { CheckedListener, ListenerParent } from "./listeners.ts";
import type { ResolvedGateway, ResolvedRoute } from "./resolve.ts";
import type { RouteOutcome } from "./scope.ts";

/** What became of a Gateway beyond what resolving it shows. A translation that was cut short has found less. */
export interface Findings {
  readonly notAccepted?: Fault;
  readonly certificates: ReadonlyMap<CheckedListener, ListenerCertificates>;
  /** Accepted listeners whose routes get no rules. */
  readonly unserved: ReadonlySet<CheckedListener>;
  readonly outcomes: ReadonlyMap<RouteObject, RouteOutcome>;
}

export const noFindings: Findings = { certificates: new Map(), unserved: new Set(), outcomes: new Map() };

function backendFaults({ route, backends }: ResolvedRoute): ProblemError[] {
  const isHttp = route.kind === "HTTPRoute" || route.kind === "GRPCRoute";
  return backends.flatMap((ofRule) => {
    const hasOther = ofRule.some(({ ref, backend }) => ref.weight !== 0 && !(backend instanceof ProblemError));
    const alone = isHttp ? "Its requests get 500." : "Its traffic is dropped.";
    const outcome = hasOther ? "Its share goes to the rule's other backends." : alone;
    return ofRule.flatMap(({ backend }): ProblemError[] => {
      if (backend instanceof ConditionError)
        return [new ConditionError(backend.reason, `${backend.evidence} ${outcome}`, backend.remedy)];
      return backend instanceof ProblemError ? [backend] : [];
    });
  });
}

const faultsOf = (resolved: ResolvedRoute, { outcomes }: Findings): ProblemError[] => [
  ...backendFaults(resolved),
  ...(outcomes.get(resolved.route)?.faults ?? []),
];

function whyUnattached(
  { listeners, refusal }: Attachment,
  { unserved, certificates }: Findings,
): ProblemError | undefined {
  const [first] = listeners;
  if (!first || listeners.some((one) => !one.refusal && !unserved.has(one))) return refusal;
  const cause = first.refusal ?? certificates.get(first)?.problem;
  const evidence = `${describeRef(first.parent)} does not serve its listener ${quote(first.spec.name)}${cause ? `: ${clauseOf(cause.evidence)}` : ""}.`;
  return new ConditionError(
    "NoMatchingParent",
    evidence,
    "Correct that listener as its conditions say, or attach the route to another.",
  );
}

function parentReports(resolved: ResolvedRoute, findings: Findings): ParentReport[] {
  const { route, attachments } = resolved;
  const refusal = findings.outcomes.get(route)?.refusal;
  const faults = faultsOf(resolved, findings);
  const unresolvedRefs = faultOf(
    faults.find(({ code }) => code !== "InvalidRule"),
    "BackendNotFound",
  );
  const dropped = faults.find(({ code }) => code === "InvalidRule");
  // The specification prescribes the reason and the first words.
  const partiallyInvalid = dropped && { reason: "UnsupportedValue", message: `Drop Rule: ${dropped.message}` };
  const usualReason =
    refusal?.code === "FactUnreadable" || refusal?.code === "BackendNotFound" ? "Pending" : "UnsupportedValue";
  return attachments.map((attachment) => ({
    route,
    parentRef: attachment.parentRef,
    ports: attachment.listeners.flatMap((one) => (one.refusal || findings.unserved.has(one) ? [] : one.spec.port)),
    notAccepted: faultOf(whyUnattached(attachment, findings) ?? refusal, usualReason),
    unresolvedRefs,
    partiallyInvalid,
  }));
}

function listenerReports(
  parent: ListenerParent,
  { listeners, routes }: ResolvedGateway,
  findings: Findings,
): ListenerReport[] {
  return listeners
    .filter((listener) => listener.parent === parent)
    .map((listener) => {
      const { spec, kinds, refusal, invalidKinds } = listener;
      const {
        problem,
        references,
        ownCertificates,
        isCovered = true,
        isUnaffected,
      } = findings.certificates.get(listener) ?? {};
      const attached = routes.filter(
        (one) => one.listeners.includes(listener) && !findings.outcomes.get(one.route)?.refusal,
      );
      const notAccepted = faultOf(refusal, "Invalid");
      return {
        name: spec.name,
        port: spec.port,
        supportedKinds: kinds.map((kind) => ({ group: gatewayGroup, kind })),
        attachedRoutes: attached.length,
        notAccepted,
        conflicted: refusal?.reason.endsWith("Conflict") ? notAccepted : undefined,
        unresolvedRefs: faultOf(invalidKinds ?? (isUnaffected ? undefined : problem), "InvalidCertificateRef"),
        isServed: !refusal && isCovered && !findings.unserved.has(listener),
        certificates: references,
        ownCertificates,
      };
    });
}

function noValidListener(listeners: readonly ListenerReport[]): Fault {
  const causes = listeners.map(({ notAccepted, unresolvedRefs }) => notAccepted ?? unresolvedRefs);
  return {
    reason: "ListenersNotValid",
    message: `No listener is valid. ${causes.find(isDefined)?.message ?? "Add one."}`,
  };
}

export function reportOf(resolved: ResolvedGateway, controllerName: string, findings: Findings): GatewayReport {
  const { gateway } = resolved;
  const listeners = listenerReports(gateway, resolved, findings);
  const listenerSets = resolved.listenerSets.map(({ listenerSet, refusal }): ListenerSetReport => {
    const own = listenerReports(listenerSet, resolved, findings);
    const notAccepted =
      faultOf(refusal, "NotAllowed") ?? (own.some(({ isServed }) => isServed) ? undefined : noValidListener(own));
    return { listenerSet, notAccepted, listeners: own };
  });
  return {
    gateway,
    controllerName,
    notAccepted: findings.notAccepted ?? (resolved.ports.length > 0 ? undefined : noValidListener(listeners)),
    listeners,
    listenerSets,
    parents: resolved.routes.flatMap((route) => parentReports(route, findings)),
  };
}

export function warnOfFaults(
  { listenerSets, listeners, routes }: ResolvedGateway,
  findings: Findings,
  collector: ProblemCollector,
): void {
  for (const { listenerSet, refusal } of listenerSets) if (refusal) collector.warn(listenerSet, refusal);
  for (const listener of listeners) {
    const problems = [listener.refusal ?? listener.invalidKinds, findings.certificates.get(listener)?.problem];
    for (const problem of problems.filter(isDefined)) collector.warn(listener.parent, problem);
  }
  for (const resolved of routes) {
    const { route, attachments } = resolved;
    const unattached = attachments.map((attachment) => whyUnattached(attachment, findings));
    const problems = [...unattached, findings.outcomes.get(route)?.refusal, ...faultsOf(resolved, findings)];
    for (const problem of problems.filter(isDefined)) collector.warn(route, problem);
  }
}
