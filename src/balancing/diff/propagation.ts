// A load balancer's nodes learn of a change one by one, and AWS does not say when the last one has.

import { digestOf } from "../../common/digest.ts";
import type { LiveListener } from "../model/live.ts";
import { matchKey } from "../model/routing.ts";
import type { DiffInput } from "./input.ts";
import { pairBalancers } from "./pairing.ts";

/** An NLB has been seen to use a group for 75 s after its listener changed, and an ALB to need up to 120 s. */
export const propagationMs = ({ settings }: Pick<DiffInput, "settings">): number =>
  Math.min(120_000, settings.flag("min-target-group-drain-time"));

const listenersOf = (diffInput: DiffInput): LiveListener[] =>
  pairBalancers(diffInput).flatMap(({ live }) => live?.listeners ?? []);

/** Of what decides which rule a request meets, and how it is checked. Weights change too often to count. */
function routesDigest(diffInput: DiffInput): string {
  const parts = listenersOf(diffInput).map(({ arn, protocol, mutualAuthentication, rules }) => [
    `${arn} ${protocol} ${mutualAuthentication?.mode === "verify"}`,
    rules.map((rule) => [rule.arn, matchKey(rule.conditions), rule.actions.map(({ type }) => type)]),
  ]);
  const webAcls = pairBalancers(diffInput).flatMap(({ live }) => (live?.webAcl?.startsWith("arn:") ? live.webAcl : []));
  return digestOf([...parts.map((part) => JSON.stringify(part)), ...webAcls].sort());
}

/** The ports whose listeners are old enough to have had other rules than now. Every reconcile must ask. */
export function settledPorts(diffInput: DiffInput): Set<number | undefined> {
  const wholeMs = propagationMs(diffInput);
  const listeners = wholeMs === 0 ? [] : listenersOf(diffInput);
  return new Set(listeners.flatMap(({ arn, port }) => (diffInput.elapsedMs(`listener ${arn}`) >= wholeMs ? port : [])));
}

/**
 * How long some node may still follow earlier rules. Every reconcile must ask, or the time of their last change is
 * forgotten. `waiter` names what waits now, so that further edits cannot hold it up without end.
 */
export function propagationLeftMs(diffInput: DiffInput, waiter: string | undefined): number {
  const wholeMs = propagationMs(diffInput);
  if (wholeMs === 0) return 0;
  const sinceChangeMs = diffInput.elapsedMs(`routes ${routesDigest(diffInput)}`);
  if (waiter === undefined || sinceChangeMs >= wholeMs) return 0;
  return Math.max(0, wholeMs - Math.max(sinceChangeMs, diffInput.elapsedMs(`propagation ${waiter}`)));
}
