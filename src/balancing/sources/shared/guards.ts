// Tells an annotation that was removed from one that was emptied or left behind, which are mistakes.

import { describeRef } from "../../../api/ref.ts";
import { labelValue } from "../../../api/selector.ts";
import { canonicalJson, sameValue } from "../../../common/digest.ts";
import { type AccessKind, concernsRouteOf } from "../../model/access.ts";
import type { Member, SourceObject } from "../../model/objects.ts";
import { ProblemError } from "../../model/problem-error.ts";
import type { Guard, SideEffect } from "../../model/translation.ts";
import { annotationEntries, guardedKinds } from "../annotations/keys.ts";
import { type AnyTable, isBlank } from "../annotations/table.ts";

/** An object on which settings of a member can be written. */
export type Origin = Pick<SourceObject, "kind" | "name" | "annotations">;

/** What is written for a member, and how much of it restricts access now. */
export interface Guarding {
  readonly member: Member;
  readonly table: AnyTable;
  readonly inEffect: readonly Guard[];
  /** Written, but empty or with nothing to apply to. */
  readonly idle: readonly Guard[];
  /** Its present routes, named as guards name theirs. */
  readonly routes: readonly (string | undefined)[];
  /** Whether the member now sets in another place what this guard used to set. */
  isRestated(guard: Guard): boolean;
  find(origin: NonNullable<Guard["origin"]>): Origin | undefined;
}

/** `none` asks for no authentication, so setting it is like removing the annotation. */
const isSwitchedOff = (key: string, raw: string): boolean => key.endsWith("/auth-type") && /^\W*none\W*$/i.test(raw);

/** The guarding annotations of one object, sorted by whether they do anything. */
export function guardsOn(
  table: AnyTable,
  object: Origin,
  place: Omit<Guard, "key"> = {},
): Pick<Guarding, "inEffect" | "idle"> {
  const [inEffect, idle]: [Guard[], Guard[]] = [[], []];
  for (const { key, raw, row } of annotationEntries(table, object)) {
    if (!row.guards || isSwitchedOff(key, raw)) continue;
    (isBlank(raw) ? idle : inEffect).push({ key, ...place });
  }
  return { inEffect, idle };
}

function mistakeOf(guarding: Guarding, guard: Guard, wasInEffect: boolean): SideEffect | undefined {
  const { key, origin } = guard;
  const { member, table } = guarding;
  const holder = origin ? guarding.find(origin) : member;
  const raw = holder && labelValue(holder.annotations, key);
  const isRemoved = holder !== undefined && (raw === undefined || isSwitchedOff(key, raw));
  const kinds = new Set<AccessKind>(guardedKinds(table, key));
  const where = origin ? `${key} of ${origin.kind} ${origin.name}` : key;
  if (isRemoved) return undefined;
  if (raw !== undefined && isBlank(raw)) {
    return {
      member,
      code: "ChangeHeld",
      // An empty value that was in effect before must not close a port either.
      causes: ({ kind, widens }) =>
        kinds.has(kind) ? widens || wasInEffect : kind === "route" && widens && wasInEffect,
      reason: `${where} is empty`,
      remedy: "Give it a value, or remove it if that is what you want.",
    };
  }
  if (guarding.isRestated(guard)) return undefined;
  // A class's settings may be those of the whole group. The others guard one route.
  const isShared = origin !== undefined && origin.kind !== "Service";
  const isOrphan = guarding.idle.some((one) => one.key === key && !one.origin);
  const remedyOfOwn = isOrphan
    ? "End the key in the backend's present name, or remove the annotation if that is what you want."
    : 'Give the new backend conditions of its own, or "[]" for none.';
  return {
    member,
    code: "ChangeHeld",
    causes: (change) =>
      change.widens &&
      (kinds.has(change.kind) ||
        (change.kind === "route" && wasInEffect && (isOrphan || guarding.routes.includes(guard.route)))) &&
      (isShared || concernsRouteOf(member, change)),
    reason: `${where} no longer applies to it`,
    remedy: origin
      ? `Set ${key} on ${describeRef(member)}, to the same value or to the one that you want.`
      : remedyOfOwn,
  };
}

/**
 * @param recorded those that were in effect when the member was last applied. If that is unknown, any may have been.
 */
export function mistakesOf(guarding: Guarding, recorded: readonly Guard[] | undefined): SideEffect[] {
  const { table } = guarding;
  const present = new Set(guarding.inEffect.map(canonicalJson));
  const lost = recorded?.filter((guard) => !present.has(canonicalJson(guard))) ?? guarding.idle;
  // A chart that switches from one setting to another empties the first.
  const added = guarding.inEffect.filter(({ key }) => recorded && !recorded.some((guard) => guard.key === key));
  const isReplaced = ({ key, route }: Guard): boolean =>
    route === undefined && added.some((other) => sameValue(guardedKinds(table, other.key), guardedKinds(table, key)));
  return lost
    .filter((guard) => !isReplaced(guard))
    .flatMap((guard) => mistakeOf(guarding, guard, recorded !== undefined) ?? []);
}

/** An empty value that is first met on a served object may have been applied before anything held it. */
export function emptyGuardsOf(table: AnyTable, member: Member): ProblemError[] {
  return annotationEntries(table, member).flatMap(({ key, raw, row }) => {
    if (!isBlank(raw) || !row.guards?.some((kind) => kind !== "scheme")) return [];
    const remedy = "Give it a value, or remove it if that is what you want.";
    return [new ProblemError("IneffectiveAnnotation", `${key} is empty, so it restricts nothing.`, remedy)];
  });
}
