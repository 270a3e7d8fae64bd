import type { SideEffect, TranslationInput } from "../../model/translation.ts";
import type { Context } from "../context.ts";
import { slipsOf } from "../shared/guards.ts";
import { Claims } from "./claims.ts";
import type { Party } from "./group.ts";
import { guardingOf } from "./guards.ts";
import type { History } from "./history.ts";
import { effectsOfJoining, effectsOfMoving, effectsOnLingering } from "./shared-access.ts";

/** Each way in which the sound members of a group could change access without saying so. */
export function sideEffectsOf(
  parties: readonly Party[],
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
    return [
      ...(isLive
        ? [...slipsOf(guardingOf(applicant, context), record?.guards), ...effectsOfMoving(party, before)]
        : []),
      ...(isHere ? [] : effectsOfJoining(party, served, isNew)),
      ...effectsOnLingering(party, isHere ? before : undefined, leaving),
    ];
  });
}
