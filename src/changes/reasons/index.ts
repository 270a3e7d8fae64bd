// Every reason of an Event that Ballast raises. Alerts depend on them, so none is ever renamed or reused.
import type { ReasonEntry } from "./entry.ts";
import { gatewayStatusReasons } from "./gateway-status.ts";
import { gatewayReasons } from "./gateways.ts";
import { leadershipReasons } from "./leadership.ts";
import { loadBalancerReasons } from "./load-balancers.ts";
import { manifestReasons } from "./manifests.ts";
import { outageReasons } from "./outages.ts";
import { scaleDownReasons } from "./scale-down.ts";
import { scaleUpReasons } from "./scale-up.ts";
import { targetReasons } from "./targets.ts";

export const eventReasons = {
  ...manifestReasons,
  ...gatewayReasons,
  ...loadBalancerReasons,
  ...gatewayStatusReasons,
  ...targetReasons,
  ...outageReasons,
  ...scaleUpReasons,
  ...scaleDownReasons,
  ...leadershipReasons,
};

/** The same rows, under the manual's headings. */
export const eventReasonsByTopic: Readonly<Record<string, Readonly<Record<string, ReasonEntry>>>> = {
  "Ingress and Service manifests": manifestReasons,
  "Gateways and routes": gatewayReasons,
  "Load balancers": loadBalancerReasons,
  "Gateway API status and finalizers": gatewayStatusReasons,
  "Targets and readiness gates": targetReasons,
  Outages: outageReasons,
  "Node groups and scale-up": scaleUpReasons,
  "Scale-down and interruptions": scaleDownReasons,
  "Leader election": leadershipReasons,
};

type Table = typeof eventReasons;

/** The reason of a Normal Event. */
export type NormalReason = { [R in keyof Table]: Table[R]["severity"] extends "Normal" ? R : never }[keyof Table];

/** The reason of a Warning Event. */
export type ProblemCode = Exclude<keyof Table, NormalReason>;

const rows = new Map<string, ReasonEntry>(Object.entries(eventReasons));

export const isProblemCode = (text: string): text is ProblemCode => (rows.get(text)?.severity ?? "Normal") !== "Normal";
