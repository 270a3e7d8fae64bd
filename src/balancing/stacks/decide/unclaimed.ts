// Objects that ask for a load balancer, and that neither Ballast nor any other controller has taken.

import { refOf } from "../../../api/ref.ts";
import type { Problem } from "../../../changes/problem.ts";
import type { ClusterView } from "../../model/cluster-view.ts";
import type { BalancingSettings } from "../../model/flags.ts";
import type { Member } from "../../model/objects.ts";
import { stacksInFinalizers } from "../../model/stack-id.ts";
import { sourceOf } from "../../sources/index.ts";

const unclaimedCode = "InvalidClass";

/** Stands in for the key of a stack, where problems are reported by stack. */
export const unclaimedScope = (kind: string, key: string): string => `unclaimed ${kind} ${key}`;

/** Whether this is what `ballast/reason` holds for such an object. */
export const isUnclaimedReason = (reason: string): boolean => reason.startsWith(`${unclaimedCode}:`);

export interface Unclaimed {
  readonly problem: Problem;
  /** Until then another controller may simply be slow. */
  readonly dueAt: number;
}

export const hasFinalizer = (object: Member): boolean => stacksInFinalizers(object).length > 0;
export const isTaken = (object: Member): boolean => object.addresses.length > 0 || hasFinalizer(object);

/** @param peers the objects of its kind */
export function unclaimedOf(
  object: Member,
  peers: () => readonly Member[],
  view: ClusterView,
  settings: BalancingSettings,
): Unclaimed | undefined {
  const source = sourceOf(object);
  if (object.isDeleting || hasFinalizer(object) || source.stacksOf(object, view, settings).length > 0) return undefined;
  const missing = source.missingClass(object, view, settings);
  if (!missing || (isTaken(object) && !missing.isCertain)) return undefined;
  const { evidence, remedy, isMeantForUs, patienceMs } = missing;
  const shardClass = source.shardClass(object);
  const hasController = (peer: Member): boolean =>
    isTaken(peer) &&
    source.shardClass(peer) === shardClass &&
    source.missingClass(peer, view, settings)?.evidence === evidence;
  // A shard, or a controller that needs no IngressClass, has taken others of the class and will come to this one.
  if ((shardClass !== undefined || !isMeantForUs) && peers().some(hasController)) return undefined;
  return {
    problem: {
      code: unclaimedCode,
      subject: refOf(object),
      evidence,
      remedy,
      ...(!isMeantForUs && { severity: "Warning" }),
    },
    dueAt: object.createdAt + patienceMs,
  };
}
