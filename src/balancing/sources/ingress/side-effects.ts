import { clauseOf } from "../../../common/text.ts";
import { concernsRouteOf } from "../../model/access.ts";
import { mayOverlap } from "../../model/overlap.ts";
import type { SideEffect, TranslationInput } from "../../model/translation.ts";
import { isBlank } from "../annotations/table.ts";
import type { Context } from "../context.ts";
import { slipsOf } from "../shared/guards.ts";
import type { Settled } from "./assemble.ts";
import { Claims } from "./claims.ts";
import type { Party } from "./group.ts";
import { guardingOf } from "./guards.ts";
import type { History } from "./history.ts";
import type { Applicant } from "./membership.ts";
import type { MemberRoutes } from "./routes.ts";
import { effectsOfJoining, effectsOfMoving, effectsOnLingering } from "./shared-access.ts";

/** A route must not stop being served because its new rule names a backend that does not exist. */
function effectsOfMissingBackends({ ingress }: Party, routes: MemberRoutes | undefined): SideEffect[] {
  return (routes?.unavailable ?? []).map(({ conditions, trouble }) => ({
    member: ingress,
    code: "ChangeHeld",
    causes: (change) => change.kind === "route" && !change.widens && mayOverlap(change.conditions, conditions),
    reason: clauseOf(trouble.evidence).replace(/^A /, "a "),
    remedy: trouble.remedy,
  }));
}

/** Without a record, authentication that is live may have come from a Service that the route has left. */
function effectsOfUnknownPast({ ingress, annotations }: Applicant): SideEffect[] {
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

/** Each way in which the sound members of a group could change access without saying so. */
export function sideEffectsOf(
  { parties, routes }: Settled,
  { lingering, origins, isNew = false }: TranslationInput,
  history: History,
  context: Context,
): SideEffect[] {
  const served = parties.filter((party) => history.serves(party));
  const leaving = parties.filter(({ key }) => lingering?.has(key));
  return parties.flatMap((party) => {
    const { key, applicant, ingress } = party;
    if (!applicant) return [];
    const isHere = served.includes(party);
    const record = isHere ? context.records[key] : origins?.get(key)?.[key];
    const before = isHere ? history.claimsOf(key) : record && Claims.fromRecord(record.claims);
    const isLive = isHere || record !== undefined || (origins?.has(key) && ingress.addresses.length > 0);
    const livePorts = context.live.balancers.flatMap(({ listeners }) => listeners.map(({ port }) => port));
    const ofOwnEdits = (): SideEffect[] => [
      ...slipsOf(guardingOf(applicant, context), record?.guards),
      ...(record?.guards ? [] : effectsOfUnknownPast(applicant)),
      ...effectsOfMoving(party, before, before?.ports().length ? before.ports() : livePorts),
      ...effectsOfMissingBackends(party, routes.get(key)),
    ];
    const neighbours = served.filter((other) => other !== party);
    return [
      ...(isLive ? ofOwnEdits() : []),
      ...(isHere && !history.hasReturned(party) ? [] : effectsOfJoining(party, neighbours, isNew)),
      ...effectsOnLingering(party, isHere ? before : undefined, leaving),
    ];
  });
}
