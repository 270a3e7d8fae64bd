// How the conditions that Ballast wants are merged into those that an object has.

import type { Resource } from "../../../../api/resources.ts";
import { formatTime } from "../../../../api/time.ts";
import type { Condition, KubeObject } from "../../../../api/wire.ts";
import { sameValue } from "../../../../common/digest.ts";
import { shortened } from "../../../../common/text.ts";
import type { GatewayApiObject } from "../../../model/gateway-objects.ts";
import type { Fault } from "../../../model/gateway-report.ts";
import type { ObjectPatch, ObjectWrite } from "../../../model/status.ts";

/** There only while AWS lacks what an object specifies, although the object is accepted and may still be served. */
export const programmedType = "ballast/Programmed";
/** False while a route's requests fail. */
export const servingType = "ballast/Serving";

export interface Wanted extends Fault {
  readonly type: string;
  readonly status: string;
  /** The wording that is there stays, while the status and the reason do. */
  readonly keepsMessage?: boolean;
}

/** Upstream's wording says the same, so a takeover leaves it. */
export const healthy = (type: string, message = ""): Wanted => ({
  type,
  status: "True",
  reason: type,
  message,
  keepsMessage: true,
});

export const unhealthy = (type: string, fault: Fault): Wanted => ({ ...fault, type, status: "False" });

export const trueUnless = (type: string, fault: Fault | undefined): Wanted =>
  fault ? unhealthy(type, fault) : healthy(type);

export const pending = (type: string, message: string): Wanted => ({
  type,
  status: "Unknown",
  reason: "Pending",
  message,
});

export const conditionOf = (conditions: readonly Condition[] | undefined, type: string): Condition | undefined =>
  conditions?.find((one) => one.type === type);

const mostConditions = 8;
/** The API allows 32,768, but 64 listeners with that much each would not fit into one object. */
const longestMessage = 2048;

/** The remedy comes last, so the middle is what is cut. */
export function fitted(message: string): string {
  if (message.length <= longestMessage) return message;
  const end = message.slice(-longestMessage / 4).replace(/^[\udc00-\udfff]/, "");
  return `${shortened(message, longestMessage - end.length)}${end}`;
}

export interface Observation {
  readonly generation: number;
  readonly nowMs: number;
}

/**
 * Conditions of other types stay as they are, and so does the order.
 * @param optional the types of Ballast's that are removed when they are not wanted
 */
export function merged(
  current: readonly Condition[] | undefined,
  wanted: readonly Wanted[],
  { generation, nowMs }: Observation,
  optional: readonly string[] = [],
): Condition[] {
  const ours = wanted.map(({ type, status, reason, message, keepsMessage }): Condition => {
    const before = conditionOf(current, type);
    const lasting = before?.status === status ? before : undefined;
    // The CRDs' default is a condition that no controller has observed.
    const since = lasting?.observedGeneration === undefined ? undefined : lasting.lastTransitionTime;
    return {
      type,
      status,
      reason,
      message: keepsMessage && lasting?.reason === reason && since ? lasting.message : fitted(message),
      observedGeneration: generation,
      lastTransitionTime: since ?? formatTime(nowMs),
    };
  });
  const kept = (current ?? []).flatMap(
    (one) => conditionOf(ours, one.type) ?? (optional.includes(one.type) ? [] : one),
  );
  return [...kept, ...ours.filter(({ type }) => !conditionOf(current, type))].slice(0, mostConditions);
}

/**
 * The write that gives the object these fields of status, unless it has them.
 * @param fieldsFor is asked again with the status that the API server has. A field that is null is removed.
 */
export function statusWrite<Raw extends KubeObject & { status?: object }>(
  resource: Resource<Raw>,
  object: GatewayApiObject & Pick<Raw, "status">,
  fieldsFor: (status: Raw["status"]) => object,
  event?: ObjectWrite["event"],
): ObjectWrite[] {
  function patchFor(status: Raw["status"]): ObjectPatch | undefined {
    const present = new Map(Object.entries(status ?? {}));
    const changed = Object.entries(fieldsFor(status)).filter(
      ([name, value]) => value !== undefined && !sameValue(value, present.get(name) ?? null),
    );
    return changed.length > 0 ? { status: Object.fromEntries(changed) } : undefined;
  }
  const patch = patchFor(object.status);
  // An edit that has yet to reach the cache brings a reconcile of its own.
  const rebase = ({ metadata: { generation = 0 }, status }: Raw): ObjectPatch | undefined =>
    generation === object.generation ? patchFor(status) : undefined;
  if (!patch) return [];
  const write: ObjectWrite<Raw> = { resource, object, patch, rebase, event };
  return [{ ...write, subresource: "status", failsAs: "FailedUpdateStatus" }];
}
