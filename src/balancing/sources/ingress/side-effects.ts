import { clauseOf } from "../../../common/text.ts";
import { concernsRouteOf } from "../../model/access.ts";
import { mayOverlap } from "../../model/overlap.ts";
import type { SideEffect, TranslationInput } from "../../model/translation.ts";
import { isBlank } from "../annotations/table.ts";
import type { TranslationContext } from "../context.ts";
import { mistakesOf } from "../shared/guards.ts";
import type { Settled } from "./build-stack.ts";
import type { GroupMember } from "./group.ts";
import { GroupSettings } from "./group-settings.ts";
import { guardingOf } from "./guards.ts";
import type { LastAppliedGroup } from "./last-applied.ts";
import type { ClassifiedIngress } from "./membership.ts";
import type { MemberRoutes } from "./routes.ts";
import { effectsOfJoining, effectsOfMoving, effectsOnFormerMembers } from "./shared-access.ts";

/** A route must not stop being served because its new rule names a backend that does not exist. */
function effectsOfMissingBackends({ ingress }: GroupMember, routes: MemberRoutes | undefined): SideEffect[] {
  return (routes?.unavailable ?? []).map(({ conditions, problem }) => ({
    member: ingress,
    code: "ChangeHeld",
    causes: (change) => change.kind === "route" && !change.widens && mayOverlap(change.conditions, conditions),
    reason: clauseOf(problem.evidence).replace(/^A /, "a "),
    remedy: problem.remedy,
  }));
}

/** Without a record, authentication that is live may have come from a Service that the route has left. */
function effectsOfUnknownPast({ ingress, annotations }: ClassifiedIngress): SideEffect[] {
  if (!isBlank(annotations.raw("auth-type") ?? "")) return [];
  return [
    {
      member: ingress,
      code: "ChangeHeld",
      causes: (change) => change.widens && change.kind === "authentication" && concernsRouteOf(ingress, change),
      reason: "no annotation sets it, and Ballast has no record of one being removed",
      remedy: `Set ${annotations.key("auth-type")} on this Ingress: to none, if that is what you want.`,
    },
  ];
}

/** Each way in which the valid members of a group could change access without saying so. */
export function sideEffectsOf(
  { groupMembers, routes }: Settled,
  { formerMembers, origins, isNew = false }: TranslationInput,
  history: LastAppliedGroup,
  context: TranslationContext,
): SideEffect[] {
  const served = groupMembers.filter((groupMember) => history.serves(groupMember));
  const leaving = groupMembers.filter(({ key }) => formerMembers?.has(key));
  return groupMembers.flatMap((groupMember) => {
    const { key, classified, ingress } = groupMember;
    if (!classified) return [];
    const isHere = served.includes(groupMember);
    const record = isHere ? context.records[key] : origins?.get(key)?.[key];
    const before = isHere ? history.claimsOf(key) : record && GroupSettings.fromRecord(record.claims);
    const isLive = isHere || record !== undefined || (origins?.has(key) && ingress.addresses.length > 0);
    const livePorts = context.live.balancers.flatMap(({ listeners }) => listeners.map(({ port }) => port));
    const ofOwnEdits = (): SideEffect[] => [
      ...mistakesOf(guardingOf(classified, context), record?.guards),
      ...(record?.guards ? [] : effectsOfUnknownPast(classified)),
      ...effectsOfMoving(groupMember, before, before?.ports().length ? before.ports() : livePorts),
      ...effectsOfMissingBackends(groupMember, routes.get(key)),
    ];
    const neighbours = served.filter((other) => other !== groupMember);
    return [
      ...(isLive ? ofOwnEdits() : []),
      ...(isHere && !history.hasReturned(groupMember) ? [] : effectsOfJoining(groupMember, neighbours, isNew)),
      ...effectsOnFormerMembers(groupMember, isHere ? before : undefined, leaving),
    ];
  });
}
