import type { ListenerStatus } from "../../../../api/gateway.ts";
import { listInWords } from "../../../../common/text.ts";
import { hasResourceId } from "../../../model/certificates.ts";
import type { DesiredBalancer } from "../../../model/desired.ts";
import type { Fault, ListenerReport } from "../../../model/gateway-report.ts";
import type { LiveBalancer } from "../../../model/live.ts";
import { healthy, merged, type Observation, trueUnless, unhealthy, type Wanted } from "./conditions.ts";
import type { Standing } from "./standing.ts";

const unserved = "The load balancer cannot serve it. The Events of its Gateway or ListenerSet say why.";

/** Why the listener can serve nothing. A reference that is not resolved may leave enough to serve with. */
function faultOf({ conflicted, notAccepted, unresolvedRefs, isServed }: ListenerReport): Fault | undefined {
  const refusal = conflicted ?? notAccepted;
  return refusal || isServed ? refusal : { reason: "Invalid", message: unresolvedRefs?.message ?? unserved };
}

export const isUsable = (listener: ListenerReport): boolean => !faultOf(listener);

/** The `Accepted` condition of a Gateway or ListenerSet, as far as its listeners decide it. */
export function acceptedBy(listeners: readonly ListenerReport[], hasUsable: boolean, message = ""): Wanted {
  const faulty = listeners.filter((one) => !isUsable(one) || one.unresolvedRefs);
  const [first] = faulty.flatMap((one) => faultOf(one) ?? one.unresolvedRefs ?? []);
  if (!first) return healthy("Accepted", message);
  const names = listInWords(faulty.map(({ name }) => name));
  const lead = faulty.length > 1 ? `Listeners ${names} are not valid. The first` : `Listener ${names} is not valid`;
  const status = hasUsable ? "True" : "False";
  return { type: "Accepted", status, reason: "ListenersNotValid", message: `${lead}: ${first.message}` };
}

function whyNotProgrammed(listener: ListenerReport, { balancer, isActive, progress }: Standing): Fault | undefined {
  const fault = faultOf(listener) ?? listener.notProgrammed;
  if (fault) return fault;
  const isInAcm = (reference: string): boolean =>
    progress.certificates?.some((one) => one.status === "ISSUED" && hasResourceId(one, reference)) ?? true;
  if (listener.certificates?.length && !listener.certificates.some(isInAcm))
    return {
      reason: "Pending",
      message: "Its certificate is not in ACM yet. The Gateway's conditions and Events say why.",
    };
  const hasIt = ({ listeners }: LiveBalancer | DesiredBalancer): boolean =>
    listeners.some(({ port }) => port === listener.port);
  // An NLB gets a listener only once a route gives it a backend.
  const needsNone = progress.isApplied && !progress.translation?.desired?.balancers.some(hasIt);
  if (isActive && balancer && (hasIt(balancer) || needsNone)) return undefined;
  const lack = isActive ? `has no listener on port ${listener.port}` : "is not active";
  return { reason: "Pending", message: `The load balancer ${lack} yet. The Gateway's conditions and Events say why.` };
}

function conditionsOf(listener: ListenerReport, standing: Standing): Wanted[] {
  const { conflicted, notAccepted, unresolvedRefs } = listener;
  return [
    trueUnless("Accepted", conflicted ?? notAccepted),
    conflicted
      ? { ...unhealthy("Conflicted", conflicted), status: "True" }
      : { ...healthy("Conflicted"), status: "False", reason: "NoConflicts" },
    trueUnless("ResolvedRefs", unresolvedRefs),
    trueUnless("Programmed", whyNotProgrammed(listener, standing)),
  ];
}

/** Upstream's order is arbitrary, so the order that is there stays. Null when there are none. */
export function listenerStatuses(
  current: readonly ListenerStatus[] | undefined,
  listeners: readonly ListenerReport[],
  standing: Standing,
  observation: Observation,
): ListenerStatus[] | null {
  const placeOf = ({ name }: ListenerReport): number => {
    const place = current?.findIndex((one) => one.name === name) ?? -1;
    return place < 0 ? Number.MAX_SAFE_INTEGER : place;
  };
  const statuses = listeners
    .toSorted((a, b) => placeOf(a) - placeOf(b))
    .map((listener): ListenerStatus => {
      const { name, attachedRoutes, supportedKinds } = listener;
      const before = current?.find((one) => one.name === name);
      const kindsIn = (list: ListenerReport["supportedKinds"] = []): string => `${list.map(({ kind }) => kind).sort()}`;
      const hasSameKinds = before && kindsIn(before.supportedKinds) === kindsIn(supportedKinds);
      return {
        name,
        supportedKinds: hasSameKinds ? before.supportedKinds : [...supportedKinds],
        attachedRoutes,
        conditions: merged(before?.conditions, conditionsOf(listener, standing), observation),
      };
    });
  return statuses.length > 0 ? statuses : null;
}
