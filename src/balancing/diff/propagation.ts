// A load balancer's nodes learn of a change one by one, and AWS does not say when the last one has.
import { digestOf } from "../../common/digest.ts";
import { matchKey } from "../model/routing.ts";
import { pairBalancers } from "./pairing.ts";
import type { Scene } from "./scene.ts";

/** An NLB has been seen to use a group for 75 s after its listener changed, and an ALB to need up to 120 s. */
export const propagationMs = ({ settings }: Scene): number =>
  Math.min(120_000, settings.flag("min-target-group-drain-time"));

/** Of what decides which rule a request meets, and how it is checked. Weights change too often to count. */
function routesDigest(scene: Scene): string {
  const listeners = pairBalancers(scene).flatMap(({ live }) => live?.listeners ?? []);
  const parts = listeners.map(({ port, protocol, mutualAuthentication, rules }) => [
    `${port} ${protocol} ${mutualAuthentication?.mode === "verify"}`,
    rules.map(({ conditions, actions }) => [matchKey(conditions), actions.map(({ type }) => type)]),
  ]);
  return digestOf(parts.map((part) => JSON.stringify(part)).sort());
}

/**
 * How long some node may still follow earlier rules. Every reconcile must ask, or the time of their last change is
 * forgotten. `waiter` names what waits now, so that further edits cannot hold it up without end.
 */
export function propagationLeftMs(scene: Scene, waiter: string | undefined): number {
  const wholeMs = propagationMs(scene);
  if (wholeMs === 0) return 0;
  const sinceChangeMs = scene.elapsedMs(`routes ${routesDigest(scene)}`);
  if (waiter === undefined || sinceChangeMs >= wholeMs) return 0;
  return Math.max(0, wholeMs - Math.max(sinceChangeMs, scene.elapsedMs(`propagation ${waiter}`)));
}
