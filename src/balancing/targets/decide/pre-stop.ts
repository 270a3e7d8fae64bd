// How long a deleted pod must go on answering, so that its targets can drain.
import { labelValue } from "../../../kube/objects/selector.ts";
import type { Labels } from "../../../kube/objects/wire.ts";

/** A namespace's label, and a pod's annotation. */
export const preStopKey = "ballast/pre-stop";

/** AWS's deregistration delay for a group that sets none. */
export const defaultDrainSeconds = 300;

export type BalancerType = "application" | "network";

/**
 * How long a deregistered target must keep answering before its load balancer has stopped sending it new requests.
 * Users report rare errors behind an ALB after 40 s and none after 70 s, and new connections from an NLB for about
 * 120 s, where AWS's guide allows "a few minutes".
 */
export const deregistrationMarginSeconds: Readonly<Record<BalancerType, number>> = { application: 70, network: 180 };

/** By the target group's protocol. An unknown one counts as the slower type. */
export function balancerTypeFor(protocol: string | undefined): BalancerType {
  return protocol === "HTTP" || protocol === "HTTPS" ? "application" : "network";
}

/** For the deregistration to be sent, and for AWS to pass it to the load balancer's nodes. */
const marginSeconds = 15;

/** Argo Rollouts points a Service's selector at a revision only once that revision's pods exist. */
const revisionLabel = "rollouts-pod-template-hash";

/** A target group, with its Service's selector if its targets are pods. */
export interface Drain {
  readonly selector: Labels | undefined;
  /** Asking may start a read from AWS, so only the groups that count are asked. */
  seconds(): number;
}

function maySelect(selector: Labels | undefined, labels: Labels | undefined): boolean {
  const keys = Object.keys(selector ?? {}).filter((key) => key !== revisionLabel);
  return keys.length > 0 && keys.every((key) => labelValue(labels, key) === selector?.[key]);
}

/** Undefined for a pod that needs none. One that insists, and is no target yet, is sized for its namespace's groups. */
export function sleepSeconds(
  labels: Labels | undefined,
  drains: readonly Drain[],
  insists: boolean,
): number | undefined {
  const own = drains.filter(({ selector }) => maySelect(selector, labels));
  if (own.length === 0 && !insists) return undefined;
  const delays = (own.length > 0 ? own : drains).map((drain) => drain.seconds());
  return marginSeconds + (delays.length > 0 ? Math.max(...delays) : defaultDrainSeconds);
}
