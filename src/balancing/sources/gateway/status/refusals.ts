// Adds to a translation's report what AWS has since refused of its listeners.

import { describeRef, type ObjectRef } from "../../../../api/ref.ts";
import { problemMessage } from "../../../../changes/problem.ts";
import type { Fault, GatewayReport, ListenerReport, ParentReport } from "../../../model/gateway-report.ts";
import type { ListenerRefusal } from "../../../model/listener-refusals.ts";
import type { ListenerObstacle, Progress } from "../../../model/status.ts";

const hasListener = ({ balancers }: Progress, port: number): boolean =>
  balancers.some(({ listeners }) => listeners.some((one) => one.port === port));

/** The ports that no client reaches, because AWS has refused their listener or their rules in the security group. */
export const closedPorts = (progress: Progress): number[] =>
  progress.listenerObstacles.flatMap(({ refusal: { port, of } }) =>
    of === "inbound" || !hasListener(progress, port) ? port : [],
  );

function withObstacles(listener: ListenerReport, obstacles: ListenerObstacle[], progress: Progress): ListenerReport {
  const about = (...parts: ListenerRefusal["of"][]): ListenerObstacle[] =>
    obstacles.filter(({ refusal }) => parts.includes(refusal.of));
  const faultOf = ([first]: ListenerObstacle[], reason: string): Fault | undefined =>
    first && { reason, message: problemMessage(first, progress.region) };
  const [ofPort, ofCertificates] = [about("listener", "inbound"), about("certificate")];
  const lacksCertificate =
    ofCertificates.length > 0 &&
    (!hasListener(progress, listener.port) || listener.ownCertificates?.length === ofCertificates.length);
  return {
    ...listener,
    notAccepted: faultOf(ofPort, "PortUnavailable") ?? listener.notAccepted,
    unresolvedRefs: faultOf(ofCertificates, "InvalidCertificateRef") ?? listener.unresolvedRefs,
    notProgrammed: faultOf(about("settings"), "Invalid"),
    isServed: listener.isServed && ofPort.length === 0 && !lacksCertificate,
  };
}

export function withRefusals(report: GatewayReport, progress: Progress): GatewayReport {
  if (progress.listenerObstacles.length === 0) return report;
  const updated = (parent: ObjectRef, listeners: readonly ListenerReport[]): ListenerReport[] => {
    const own = progress.listenerObstacles.filter(({ subject }) => describeRef(subject) === describeRef(parent));
    return listeners.map((one) =>
      withObstacles(
        one,
        own.filter(({ listener }) => listener === one.name),
        progress,
      ),
    );
  };
  const closed = closedPorts(progress);
  const unlessClosed = (parent: ParentReport): ParentReport => {
    const [port] = parent.ports;
    if (parent.notAccepted || port === undefined || !parent.ports.every((one) => closed.includes(one))) return parent;
    const message = `AWS refuses the listener on port ${port}. Correct that listener as its conditions say, or attach the route to another.`;
    return { ...parent, notAccepted: { reason: "NoMatchingParent", message } };
  };
  return {
    ...report,
    listeners: updated(report.gateway, report.listeners),
    listenerSets: report.listenerSets.map((one) => ({ ...one, listeners: updated(one.listenerSet, one.listeners) })),
    parents: report.parents.map(unlessClosed),
  };
}
