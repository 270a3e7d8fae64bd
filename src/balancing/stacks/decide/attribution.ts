// Keeps one member's rejected change from holding up its group.

import { filterRecord, unique } from "../../../common/collections.ts";
import { sameValue } from "../../../common/digest.ts";
import type { Step } from "../../diff/step.ts";
import { memberKey, type SourceObject } from "../../model/objects.ts";
import type { LastApplied, Translation } from "../../model/translation.ts";
import { ownersIn } from "../../model/translation.ts";

type Records = Readonly<Record<string, LastApplied>>;

/** Whose change a rejected step was: its owner's, or else that of whoever has changed a shared setting. */
export function membersResponsible({ owner }: Step, translation: Translation, lastGood: Records): SourceObject[] {
  const isValid = (one: SourceObject): boolean => translation.valid.has(memberKey(one));
  if (owner) return ownersIn(translation).filter((one) => isValid(one) && memberKey(one) === memberKey(owner));
  return translation.members
    .filter(isValid)
    .filter(
      (member) => !sameValue(translation.lastGood[memberKey(member)]?.claims, lastGood[memberKey(member)]?.claims),
    );
}

/** The records to hold while a change is under way: a member's rules are then its old ones and its new ones. */
export function interimRecords(translation: Translation, lastGood: Records): Records {
  const midway = translation.members.flatMap((member): [string, LastApplied][] => {
    const [before, after] = [lastGood[memberKey(member)], translation.lastGood[memberKey(member)]];
    // What a served member has is unknown without its record, and a partial one would claim to know.
    if (!after || (!before && member.addresses.length > 0)) return [];
    const rules = unique([...(before?.rules ?? []), ...after.rules]);
    return [[memberKey(member), { ...(before ?? { ...after, claims: {} }), rules, behind: after.behind }]];
  });
  const ofContributors = (translation.contributors ?? []).map(memberKey).flatMap((key): [string, LastApplied][] => {
    const [before, after] = [lastGood[key], translation.lastGood[key]];
    return after ? [[key, { ...(before ?? after), rules: unique([...(before?.rules ?? []), ...after.rules]) }]] : [];
  });
  // What the group keeps may come from another stack, whose records will not be there for long.
  const members = new Set(translation.members.map(memberKey));
  const ofGroup = filterRecord(translation.lastGood, (key) => !members.has(key));
  return { ...ofGroup, ...lastGood, ...Object.fromEntries([...midway, ...ofContributors]) };
}

/** Whether any of these rules could be the member's. A record that was only inferred does not tell. */
export function mayOwn(record: LastApplied | undefined, rules: readonly string[]): boolean {
  return rules.some((rule) => !record || "inferred" in record.claims || record.rules.includes(rule));
}
