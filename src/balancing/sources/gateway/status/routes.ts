// Ballast's entries in a route's `status.parents`, which it shares with other controllers.

import { gatewayGroup, type ParentReference, type RouteParentStatus, routeResources } from "../../../../api/gateway.ts";
import type { Condition } from "../../../../api/wire.ts";
import { type Problem, severityOf } from "../../../../changes/problem.ts";
import { outageCodes } from "../../../../changes/reasons/outages.ts";
import { groupBy } from "../../../../common/collections.ts";
import type { RouteObject } from "../../../model/gateway-objects.ts";
import type { Fault, GatewayReport, ParentReport } from "../../../model/gateway-report.ts";
import { memberKey } from "../../../model/objects.ts";
import type { ObjectWrite } from "../../../model/status.ts";
import { behaviourOf } from "../classes.ts";
import {
  conditionOf,
  healthy,
  merged,
  programmedType,
  servingType,
  statusWrite,
  trueUnless,
  unhealthy,
  type Wanted,
} from "./conditions.ts";
import { closedPorts } from "./refusals.ts";
import { blockedBy, type Cause, causeOn, notYet, problemOn, type Standing } from "./standing.ts";

const mostParents = 32;
const optionalTypes = ["PartiallyInvalid", programmedType, servingType];

function identityOf(ref: ParentReference, route: RouteObject): string {
  const { group = gatewayGroup, kind = "Gateway", namespace = route.namespace, name, sectionName, port } = ref;
  return JSON.stringify([group, kind, namespace, name, sectionName, port]);
}

export const isInSpec = ({ parentRef }: RouteParentStatus, route: RouteObject): boolean =>
  route.spec.parentRefs?.some((ref) => identityOf(ref, route) === identityOf(parentRef, route)) ?? false;

/** What is known of all the Gateway's routes. */
interface Situation extends Standing {
  readonly report: GatewayReport;
  /** By route: a port that it has rules for, and on which AWS has no listener. */
  readonly missingPorts: ReadonlyMap<string, number>;
}

function missingPortsOf({ progress }: Standing): Map<string, number> {
  const [{ translation, balancers }, closed] = [progress, closedPorts(progress)];
  const live = new Set(balancers.flatMap(({ listeners }) => listeners.map(({ port }) => port)));
  const desired = translation?.desired?.balancers.flatMap(({ listeners }) => listeners) ?? [];
  return new Map(
    desired
      .filter(({ port }) => !live.has(port) && !closed.includes(port))
      .flatMap(({ port, rules, defaultOwner }) =>
        [...rules.map(({ owner }) => owner), ...(defaultOwner ? [defaultOwner] : [])].map((owner): [string, number] => [
          memberKey(owner),
          port,
        ]),
      ),
  );
}

const waitFor = (message: string, keepsMessage?: boolean): Cause => ({
  kind: "wait",
  reason: "Pending",
  message,
  keepsMessage,
});

/**
 * Why AWS lacks the route's rules as they are specified.
 * @param wasApplied at this generation. A Gateway's trouble does not take rules away, so it is not written on each route.
 */
function whyNotApplied(route: RouteObject, wasApplied: boolean, situation: Situation): Cause | undefined {
  const { progress, report, cause, missingPorts } = situation;
  const own = causeOn(route, progress);
  // A pause holds nothing until the route is edited.
  if (own) return wasApplied && own.reason === "Paused" ? undefined : own;
  if (!progress.isApplied) {
    const why = report.notAccepted?.message ?? cause?.message ?? "Its conditions and Events say why.";
    const message = `Gateway ${memberKey(report.gateway)} cannot be updated. ${why}`;
    return wasApplied ? undefined : waitFor(message, cause?.keepsMessage);
  }
  const port = missingPorts.get(memberKey(route));
  if (port !== undefined)
    return waitFor(`The load balancer has no listener on port ${port} yet. The Gateway's Events say why.`);
  const isRefusal = (problem: Problem): boolean =>
    severityOf(problem) === "Failed" && !outageCodes.includes(problem.code);
  return progress.translation?.valid.has(memberKey(route)) ? undefined : problemOn(route, progress, isRefusal);
}

const unattachedReasons = ["NoMatchingParent", "NotAllowedByListeners", "NoMatchingListenerHostname"];

/** Whether the rules that a route had go on serving, although the translation does not accept it. */
function keepsRules(route: RouteObject, { reason }: Fault, { progress, balancer }: Situation): boolean {
  const { desired, lastGood = {} } = progress.translation ?? {};
  if (!desired) return balancer !== undefined;
  return Boolean(lastGood[memberKey(route)]?.rules.length) && !unattachedReasons.includes(reason);
}

const partlyInvalid = ({ message }: Fault): Wanted => ({
  type: "PartiallyInvalid",
  status: "True",
  reason: "UnsupportedValue",
  message: `Fall Back: the rules that were last applied keep serving. ${message}`,
});

/**
 * A route whose last rules still serve stays accepted, as the specification's fall-back has it. Otherwise a bad edit
 * would make external-dns delete its records.
 */
function acceptanceOf(
  { route, notAccepted }: ParentReport,
  before: readonly Condition[] | undefined,
  situation: Situation,
): [Wanted, ...Wanted[]] {
  const accepted = conditionOf(before, "Accepted");
  const wasAccepted = accepted?.status === "True";
  if (notAccepted) {
    const refusal: Cause = { ...notAccepted, kind: notAccepted.reason === "Pending" ? "wait" : "refusal" };
    if (!wasAccepted || !keepsRules(route, refusal, situation)) return [notYet("Accepted", refusal)];
    const isInvalid = refusal.kind === "refusal" && !unattachedReasons.includes(refusal.reason);
    return [healthy("Accepted"), blockedBy(programmedType, refusal), ...(isInvalid ? [partlyInvalid(refusal)] : [])];
  }
  const wasApplied =
    wasAccepted && accepted.observedGeneration === route.generation && !conditionOf(before, programmedType);
  const cause = whyNotApplied(route, wasApplied, situation);
  if (!cause) return [healthy("Accepted")];
  return wasAccepted ? [healthy("Accepted"), blockedBy(programmedType, cause)] : [notYet("Accepted", cause)];
}

function conditionsOf(parent: ParentReport, before: readonly Condition[] | undefined, situation: Situation): Wanted[] {
  const { route, unresolvedRefs } = parent;
  const [accepted, ...others] = acceptanceOf(parent, before, situation);
  // ResolvedRefs tells of a missing backend.
  const isOutage = (problem: Problem): boolean =>
    outageCodes.includes(problem.code) &&
    severityOf(problem) === "Failed" &&
    !(unresolvedRefs && problem.code === "BackendNotFound");
  const outage = accepted.status === "True" ? problemOn(route, situation.progress, isOutage) : undefined;
  return [
    accepted,
    trueUnless("ResolvedRefs", unresolvedRefs),
    ...others,
    ...(outage ? [unhealthy(servingType, outage)] : []),
  ];
}

/** Where others have filled the list, their entries stay and the new one is left out. */
function withEntries(
  current: readonly RouteParentStatus[],
  route: RouteObject,
  parents: readonly ParentReport[],
  situation: Situation,
): RouteParentStatus[] {
  const { controllerName } = situation.report;
  const observation = { generation: route.generation, nowMs: situation.progress.nowMs };
  const unwritten = new Map(parents.map((parent) => [identityOf(parent.parentRef, route), parent]));
  const reported = new Set(unwritten.keys());
  const entryFor = (parent: ParentReport, before?: RouteParentStatus): RouteParentStatus => ({
    parentRef: before?.parentRef ?? parent.parentRef,
    controllerName,
    conditions: merged(
      before?.conditions,
      conditionsOf(parent, before?.conditions, situation),
      observation,
      optionalTypes,
    ),
  });
  const updated = current.flatMap((entry) => {
    // Any of Ballast's names counts, since a Gateway keeps its routes when it moves from one to another.
    if (!behaviourOf(entry.controllerName)) return entry;
    const identity = identityOf(entry.parentRef, route);
    const parent = unwritten.get(identity);
    unwritten.delete(identity);
    if (parent) return entryFor(parent, entry);
    return isInSpec(entry, route) && !reported.has(identity) ? entry : [];
  });
  return [...updated, ...[...unwritten.values()].map((parent) => entryFor(parent))].slice(0, mostParents);
}

export function routeWrites(report: GatewayReport, standing: Standing): ObjectWrite[] {
  const situation = { ...standing, report, missingPorts: missingPortsOf(standing) };
  return [...groupBy(report.parents, ({ route }) => memberKey(route)).values()].flatMap((parents) => {
    const route = parents[0]?.route;
    if (!route) return [];
    return statusWrite(routeResources[route.kind], route, (status) => ({
      parents: withEntries(status?.parents ?? [], route, parents, situation),
    }));
  });
}

export function routeWithout(route: RouteObject, isStale: (entry: RouteParentStatus) => boolean): ObjectWrite[] {
  return statusWrite(routeResources[route.kind], route, (status) =>
    status?.parents?.some(isStale) ? { parents: status.parents.filter((entry) => !isStale(entry)) } : {},
  );
}
