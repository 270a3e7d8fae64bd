// The status of the Gateway itself.

import { type Gateway, type GatewayAddress, gateways } from "../../../../api/gateway.ts";
import type { GatewayObject } from "../../../model/gateway-objects.ts";
import type { GatewayReport } from "../../../model/gateway-report.ts";
import type { PublishedAddress } from "../../../model/objects.ts";
import type { ObjectWrite } from "../../../model/status.ts";
import {
  conditionOf,
  healthy,
  merged,
  pending,
  programmedType,
  statusWrite,
  unhealthy,
  type Wanted,
} from "./conditions.ts";
import { isAttached } from "./listener-sets.ts";
import { acceptedBy, isUsable, listenerStatuses } from "./listeners.ts";
import { blockedBy, type Cause, notYet, problemOn, type Standing } from "./standing.ts";

type Addresses = readonly PublishedAddress[] | undefined;

const addressesField = (addresses: Addresses): GatewayAddress[] | undefined =>
  addresses?.length ? addresses.map(({ hostname }) => ({ type: "Hostname", value: hostname })) : undefined;

/** Upstream reads the ARN from the message, for a Gateway that is another's backend. */
const programmedAs = (arn: string): Wanted => ({ ...healthy("Programmed", arn), keepsMessage: false });

function programmedOf(accepted: Wanted, { gateway, balancer, isActive, cause, progress }: Standing): Wanted {
  const isUseless = accepted.status === "False" && balancer?.listeners.length === 0;
  if (balancer && isActive && !isUseless) return programmedAs(balancer.arn);
  if (accepted.status === "False") return unhealthy("Programmed", { ...accepted, reason: "Invalid" });
  if (cause) return notYet("Programmed", { ...cause, reason: cause.kind === "hold" ? "Pending" : "Invalid" });
  const overdue = problemOn(gateway, progress, ({ code }) => code === "Provisioning");
  const usual = "AWS is provisioning the load balancer, which usually takes two to four minutes.";
  return pending("Programmed", overdue?.message ?? usual);
}

function acceptedOf({ notAccepted, listeners, listenerSets }: GatewayReport, { cause, progress }: Standing): Wanted {
  if (notAccepted) return unhealthy("Accepted", notAccepted);
  const byListeners = acceptedBy(listeners, listeners.some(isUsable) || listenerSets.some(isAttached));
  const isRefused = byListeners.status === "True" && cause?.kind === "refusal" && !progress.isApplied;
  return isRefused ? unhealthy("Accepted", { ...cause, reason: "Invalid" }) : byListeners;
}

/** Upstream's two Events, raised only together with a change of status. */
function eventOf({ notAccepted }: GatewayReport, { isActive, cause, progress }: Standing): ObjectWrite["event"] {
  if (notAccepted) return { warning: "FailedBuildModel", message: notAccepted.message };
  const message = "The load balancer has all that this Gateway specifies.";
  return isActive && progress.isApplied && !cause ? { note: "SuccessfullyReconciled", message } : undefined;
}

/** @param hasListenerSets whether the cluster serves them. Otherwise its Gateways may lack the field that counts them. */
export function gatewayWrite(
  report: GatewayReport,
  standing: Standing,
  addresses: Addresses,
  hasListenerSets: boolean,
): ObjectWrite[] {
  const { gateway, cause, isActive, progress } = standing;
  const observation = { generation: gateway.generation, nowMs: progress.nowMs };
  const accepted = acceptedOf(report, standing);
  // Programmed must keep the ARN for as long as the load balancer serves.
  const lacking = isActive && cause ? [blockedBy(programmedType, cause)] : [];
  const wanted = [accepted, programmedOf(accepted, standing), ...lacking];
  const fieldsFor = (status: Gateway["status"]): object => ({
    addresses: addressesField(addresses),
    conditions: merged(status?.conditions, wanted, observation, [programmedType]),
    listeners: listenerStatuses(status?.listeners, report.listeners, standing, observation),
    attachedListenerSets: hasListenerSets ? report.listenerSets.filter(isAttached).length : undefined,
  });
  return statusWrite(gateways, gateway, fieldsFor, eventOf(report, standing));
}

/** For a Gateway that was not translated, because AWS could not be read, or it is being deleted or has no class. */
export function untranslatedWrite(gateway: GatewayObject, cause: Cause, nowMs: number): ObjectWrite[] {
  const { generation, balancerArn } = gateway;
  return statusWrite(gateways, gateway, (status) => {
    const accepted = conditionOf(status?.conditions, "Accepted");
    // A load balancer that cannot be read is serving as before.
    if (balancerArn && accepted?.observedGeneration === generation && cause.kind !== "hold") return {};
    const waiting = (type: string): Wanted => ({ ...pending(type, cause.message), keepsMessage: cause.keepsMessage });
    const wanted =
      balancerArn && accepted
        ? [accepted, programmedAs(balancerArn), blockedBy(programmedType, cause)]
        : [waiting("Accepted"), waiting("Programmed")];
    return { conditions: merged(status?.conditions, wanted, { generation, nowMs }, [programmedType]) };
  });
}

export const addressWrite = (gateway: GatewayObject, addresses: readonly PublishedAddress[]): ObjectWrite[] =>
  statusWrite(gateways, gateway, () => ({ addresses: addressesField(addresses) }));

/** Leaves a Gateway that another controller is to serve as if it were new. The API server puts the defaults back. */
export function withdrawal(gateway: GatewayObject): ObjectWrite[] {
  const own = ["Accepted", "Programmed", programmedType];
  const published = gateway.status?.addresses?.[0]?.value;
  return statusWrite(gateways, gateway, (status) => {
    if (status?.addresses?.[0]?.value !== published) return {};
    const foreign = status?.conditions?.filter(({ type }) => !own.includes(type)) ?? [];
    const conditions = foreign.length > 0 ? foreign : null;
    return { addresses: null, conditions, listeners: null, attachedListenerSets: null };
  });
}
