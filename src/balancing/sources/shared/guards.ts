// Tells an annotation that was removed from one that was emptied or left behind, which are slips.
import { canonicalJson } from "../../../common/digest.ts";
import { describeRef, keyOf } from "../../../kube/objects/ref.ts";
import { labelValue } from "../../../kube/objects/selector.ts";
import type { AccessKind } from "../../model/access.ts";
import type { Member, SourceObject } from "../../model/objects.ts";
import type { Guard, SideEffect } from "../../model/translation.ts";
import { guardedKinds, writtenAnnotations } from "../annotations/survey.ts";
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
  find(origin: NonNullable<Guard["origin"]>): Origin | undefined;
}

/** `none` asks for no authentication, so setting it is like removing the annotation. */
const isSwitchedOff = (key: string, raw: string): boolean => key.endsWith("/auth-type") && /^\W*none\W*$/i.test(raw);

/** The guarding annotations of one object, sorted by whether they do anything. */
export function guardsOn(
  table: AnyTable,
  object: Origin,
  place: Omit<Guard, "key"> = {},
  applies: (suffix: string) => boolean = () => true,
): Pick<Guarding, "inEffect" | "idle"> {
  const [inEffect, idle]: [Guard[], Guard[]] = [[], []];
  for (const { key, raw, row, suffix } of writtenAnnotations(table, object)) {
    if (!row.guards || isSwitchedOff(key, raw)) continue;
    (isBlank(raw) || (suffix !== undefined && !applies(suffix)) ? idle : inEffect).push({ key, ...place });
  }
  return { inEffect, idle };
}

function slipOf(guarding: Guarding, { key, origin }: Guard, wasInEffect: boolean): SideEffect | undefined {
  const { member, table } = guarding;
  const holder = origin ? guarding.find(origin) : member;
  const raw = holder && labelValue(holder.annotations, key);
  const own = labelValue(member.annotations, key);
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
  if (origin && own !== undefined && !isBlank(own)) return undefined;
  // A class's settings may be those of the whole group. The others guard one route.
  const isShared = origin !== undefined && origin.kind !== "Service";
  return {
    member,
    code: "ChangeHeld",
    causes: ({ kind, widens, owner }) =>
      widens &&
      (kinds.has(kind) || (kind === "route" && !origin && wasInEffect)) &&
      (isShared || (owner !== undefined && keyOf(owner) === keyOf(member))),
    reason: `${where} no longer applies to it`,
    remedy: origin
      ? `Set ${key} on ${describeRef(member)}, to the same value or to the one that you want.`
      : "End the key in the backend's present name, or remove the annotation if that is what you want.",
  };
}

/** @param recorded those that were in effect when the member was last applied. If that is unknown, any may have been. */
export function slipsOf(guarding: Guarding, recorded: readonly Guard[] | undefined): SideEffect[] {
  const present = new Set(guarding.inEffect.map(canonicalJson));
  const lost = recorded?.filter((guard) => !present.has(canonicalJson(guard))) ?? guarding.idle;
  return lost.flatMap((guard) => slipOf(guarding, guard, recorded !== undefined) ?? []);
}
