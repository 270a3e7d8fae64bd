import type { ObjectRef } from "../../../api/ref.ts";
import { formatTime, parseTime } from "../../../api/time.ts";
import type { Condition, KubeObject } from "../../../api/wire.ts";
import { type Problem, problemMessage } from "../../../changes/problem.ts";
import { compareText } from "../../../common/collections.ts";
import { sameValue } from "../../../common/digest.ts";

export type Fault = Pick<Problem, "evidence" | "remedy">;

interface WithStatus extends KubeObject {
  readonly status?: { readonly conditions?: readonly Condition[] };
}

/** What a plan means for one CapacityBuffer, ProvisioningRequest or CapacityQuota. */
export interface Conclusion {
  readonly object: KubeObject;
  /** Sentences, for `plan` and `explain`. */
  readonly summary: string;
  readonly problems: readonly Problem[];
  /** In their place for a terminal, where one quotes a condition, whose commands could not be kept whole. */
  readonly printed?: readonly Problem[];
  /** A merge patch of the fields that differ. Undefined when none does. */
  readonly status?: object;
  /** It ended long ago, and is to be deleted. */
  readonly isObsolete?: boolean;
}

export interface WantedCondition {
  readonly type: string;
  readonly holds: boolean;
  readonly reason: string;
  readonly message: string;
  /** The reason says it all, so the wording that is there stays, and a takeover writes nothing. */
  readonly keepsMessage?: boolean;
  /** Its time is that of the last attempt. */
  readonly restarts?: boolean;
}

/** How long an object may wait for another that is applied with it, or for another controller, before that is a fault. */
export const graceMs = 2 * 60_000;
const longestMessage = 2048;

export const refOfObject = ({
  apiVersion = "",
  kind = "",
  metadata: { namespace, name, uid },
}: KubeObject): ObjectRef => ({
  apiVersion,
  kind,
  namespace,
  name,
  uid,
});

export const createdAt = ({ metadata }: KubeObject): number => parseTime(metadata.creationTimestamp) ?? 0;

export const oldestFirst = (a: KubeObject, b: KubeObject): number =>
  createdAt(a) - createdAt(b) || compareText(a.metadata.name, b.metadata.name);

export const conditionOf = ({ status }: WithStatus, type: string): Condition | undefined =>
  status?.conditions?.find((one) => one.type === type);

export const isTrue = (object: WithStatus, type: string): boolean => conditionOf(object, type)?.status === "True";

/** No other controller has answered it either. */
export const isUnanswered = (object: WithStatus, now: number): boolean =>
  !object.status?.conditions?.length && now - createdAt(object) >= graceMs;

export const invalid = (object: KubeObject, fault: Fault): Problem => ({
  code: "InvalidCapacityResource",
  subject: refOfObject(object),
  ...fault,
});

export const messageFor = (fault: Fault, region?: string): string => problemMessage(fault, region, longestMessage);

/** A condition that is as it should be. */
export const settled = (type: string, reason: string, message: string, holds = true): WantedCondition => ({
  type,
  holds,
  reason,
  message,
  keepsMessage: true,
});

function merged(object: WithStatus, wanted: WantedCondition, now: number): Condition {
  const { type, holds, reason, message, keepsMessage, restarts } = wanted;
  const { generation } = object.metadata;
  const status = holds ? "True" : "False";
  const before = conditionOf(object, type);
  const lasting = before?.status === status && !restarts ? before : undefined;
  const isCurrent = (lasting?.observedGeneration ?? generation) === generation;
  if (lasting?.reason === reason && isCurrent && (keepsMessage || lasting.message === message)) return lasting;
  const lastTransitionTime = lasting?.lastTransitionTime ?? formatTime(now);
  return { type, status, reason, message, observedGeneration: generation, lastTransitionTime };
}

/**
 * The merge patch that gives the object this status, unless it has it. Conditions of other types stay.
 * @param fields one that is null is removed
 */
export function statusPatch(
  object: WithStatus,
  wanted: readonly WantedCondition[],
  now: number,
  fields: object = {},
): object | undefined {
  const byType = new Map(object.status?.conditions?.map((one) => [one.type, one]));
  for (const one of wanted) byType.set(one.type, merged(object, one, now));
  const present = new Map(Object.entries(object.status ?? {}));
  const changed = Object.entries({ ...fields, conditions: byType.size > 0 ? [...byType.values()] : undefined }).filter(
    ([name, value]) => value !== undefined && !sameValue(value, present.get(name) ?? null),
  );
  return changed.length > 0 ? Object.fromEntries(changed) : undefined;
}
