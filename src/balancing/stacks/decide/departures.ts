// Why a stack keeps serving a contributor that names another parent.

import { annotate } from "../../../api/kubectl.ts";
import { describeRef } from "../../../api/ref.ts";
import { sameValue } from "../../../common/digest.ts";
import { compareAccess } from "../../diff/access.ts";
import { servingGroups } from "../../diff/actions.ts";
import { admitsPort, type Exposure, liveExposures } from "../../diff/exposure.ts";
import { isActive, type StatusReads } from "../../diff/input.ts";
import { type LiveBinding, type Wait, waitForAws, waitForTimer } from "../../diff/step.ts";
import type { AccessKind } from "../../model/access.ts";
import type { LiveStack } from "../../model/live.ts";
import { allowDowntimeAnnotation, type Member, memberKey } from "../../model/objects.ts";
import { isPublishedOn } from "../../model/published.ts";
import { ruleKey } from "../../model/routing.ts";
import { describeStack } from "../../model/stack-id.ts";
import type { Departure, LastAppliedByMember } from "../../model/translation.ts";
import type { StackSnapshot } from "./snapshot.ts";

/** One of the two stacks. */
export interface Place {
  readonly live: LiveStack;
  readonly bindings: readonly LiveBinding[];
  readonly records: LastAppliedByMember;
  readonly members: readonly Member[];
}

interface Surroundings extends Pick<StackSnapshot, "stack" | "timers" | "settings"> {
  readonly statusReads: StatusReads;
}

/** The settings of the new load balancer do not cut off the clients of the old one. */
const ofBalancer: readonly AccessKind[] = ["sources", "web-acl", "tls-policy", "port"];

function routesOf(key: string, { live, records }: Place): Exposure[] {
  const own = records[key]?.rules ?? [];
  const isOpen = ({ port }: Exposure): boolean =>
    live.securityGroups.length === 0 ||
    live.securityGroups.some(({ inbound }) => inbound.some((one) => admitsPort(one, port)));
  return liveExposures(live, live.balancers, undefined)
    .filter(isOpen)
    .map((listener) => ({
      ...listener,
      rules: listener.rules.filter((rule) => own.includes(ruleKey(listener.port, rule))),
    }));
}

function backendsOf(key: string, place: Place, { targets }: StatusReads): { service: unknown; isHealthy: boolean }[] {
  const groups = routesOf(key, place).flatMap(({ rules }) => rules.flatMap(({ actions }) => servingGroups(actions)));
  return [...new Set(groups.map(({ group }) => group))].map((arn) => {
    const binding = place.bindings.find(({ spec }) => spec.targetGroupARN === arn);
    return { service: [binding?.namespace, binding?.spec.serviceRef], isHealthy: targets(arn).healthy > 0 };
  });
}

const hasRulesAt = (key: string, place: Place): boolean => routesOf(key, place).some(({ rules }) => rules.length > 0);

/** For a Gateway that is applied together with the route. ExternalDNS runs once a minute by default. */
const unacceptedPatienceMs = 15_000;

function whyNotServed(key: string, from: Place, to: Place | undefined, statusReads: StatusReads): string | undefined {
  if (!to) return "that does not exist";
  const isUp = to.live.balancers.some((balancer) => isActive({ statusReads }, balancer));
  if (!isUp || !to.members.some((member) => isPublishedOn(to.live, member))) return "that has no active load balancer";
  const present = new Set(routesOf(key, to).flatMap(({ port, rules }) => rules.map((rule) => ruleKey(port, rule))));
  if (present.size === 0 || !to.records[key]?.rules.every((rule) => present.has(rule))) return "that lacks its rules";
  const before = backendsOf(key, from, statusReads);
  const wasServed = (service: unknown): boolean =>
    before.find((old) => sameValue(old.service, service))?.isHealthy ?? before.some(({ isHealthy }) => isHealthy);
  const isCold = backendsOf(key, to, statusReads).some(({ service, isHealthy }) => !isHealthy && wasServed(service));
  return isCold ? "that has no healthy target for it" : undefined;
}

/** It is served here until it is served there, and then until DNS has had time to follow. It may suspend. */
export function whileDeparting(
  { contributor, parent }: Departure,
  { from, to }: { readonly from: Place; readonly to: Place | undefined },
  { stack, timers, settings, statusReads }: Surroundings,
): Wait | undefined {
  const key = memberKey(contributor);
  const lead = `${describeStack(stack)} keeps serving this route while it moves to ${parent}`;
  const text = { code: "Overlapping", resource: `rules of ${describeRef(contributor)}`, owner: contributor } as const;
  const obstacle = whyNotServed(key, from, to, statusReads);
  if (obstacle || !to) {
    const end = annotate(contributor, allowDowntimeAnnotation);
    const evidence = `${lead}, because ${obstacle}.`;
    if (to && hasRulesAt(key, to))
      return waitForAws({ ...text, evidence, remedy: ["Correct that, or end the overlap: ", end] }, 600_000);
    // It reads only the parents in the route's spec, so no status that Ballast could write would keep the records.
    const risk = "ExternalDNS deletes the records of a route that none of its parents has accepted.";
    const remedy = ["Correct that, name the former parent again until then, or end the overlap: ", end];
    return waitForAws({ ...text, evidence: `${evidence} ${risk}`, remedy }, unacceptedPatienceMs);
  }
  const changes = compareAccess(routesOf(key, from), routesOf(key, to));
  if (changes.some(({ widens, kind }) => !widens && !ofBalancer.includes(kind))) return undefined;
  const leftMs = settings.flag("replacement-overlap") - timers.elapsedMs(`moved ${key}`);
  const remedy = "That ends when --replacement-overlap has passed.";
  return leftMs > 0 ? waitForTimer({ ...text, evidence: `${lead}.`, remedy }, leftMs) : undefined;
}
