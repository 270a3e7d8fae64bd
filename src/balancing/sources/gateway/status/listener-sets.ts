import { type ListenerSet, listenerSets } from "../../../../api/gateway.ts";
import type { ListenerSetObject } from "../../../model/gateway-objects.ts";
import type { ListenerSetReport } from "../../../model/gateway-report.ts";
import type { ObjectWrite } from "../../../model/status.ts";
import { conditionOf, healthy, merged, pending, statusWrite, unhealthy, type Wanted } from "./conditions.ts";
import { acceptedBy, isUsable, listenerStatuses } from "./listeners.ts";
import type { Standing } from "./standing.ts";

/** Its status names no controller, so this is how Ballast knows its own once the Gateway has gone. */
const programmedMessage = "Ballast has added it to its Gateway's load balancer.";
const upstreamsMessage = "Programmed";

export const isAttached = ({ notAccepted, listeners }: ListenerSetReport): boolean =>
  !notAccepted && listeners.some(isUsable);

function conditionsOf(report: ListenerSetReport, { isActive }: Standing): Wanted[] {
  const { notAccepted, listeners } = report;
  const accepted = notAccepted ? unhealthy("Accepted", notAccepted) : acceptedBy(listeners, isAttached(report));
  if (accepted.status !== "True") return [accepted, unhealthy("Programmed", accepted)];
  const message = "Its Gateway's load balancer is not active yet. The Gateway's conditions say why.";
  return [
    accepted,
    isActive ? healthy("Programmed", programmedMessage) : unhealthy("Programmed", { reason: "Pending", message }),
  ];
}

export function listenerSetWrite(report: ListenerSetReport, standing: Standing): ObjectWrite[] {
  const observation = { generation: report.listenerSet.generation, nowMs: standing.progress.nowMs };
  return statusWrite(listenerSets, report.listenerSet, (status) => ({
    conditions: merged(status?.conditions, conditionsOf(report, standing), observation),
    listeners: listenerStatuses(status?.listeners, report.listeners, standing, observation),
  }));
}

/**
 * For one whose Gateway is not Ballast's any more.
 * @param isOrphan the Gateway does not exist, so no other controller can have anything to say
 */
export function listenerSetReset(listenerSet: ListenerSetObject, isOrphan: boolean, nowMs: number): ObjectWrite[] {
  const ours = isOrphan ? [programmedMessage, upstreamsMessage] : [programmedMessage];
  const message = "No controller serves the Gateway in parentRef. Create that Gateway, or name another.";
  const wanted = [pending("Accepted", message), pending("Programmed", message)];
  return statusWrite(listenerSets, listenerSet, (status: ListenerSet["status"]) =>
    [...ours, ...(isOrphan ? [message] : [])].includes(conditionOf(status?.conditions, "Programmed")?.message ?? "")
      ? { conditions: merged(status?.conditions, wanted, { ...listenerSet, nowMs }), listeners: null }
      : {},
  );
}
