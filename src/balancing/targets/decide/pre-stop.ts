// How long a deleted pod must keep serving, so that its targets can drain.
import { labelValue } from "../../../api/selector.ts";
import { type BalancerType, deregistrationMarginSeconds } from "../../../api/targets.ts";
import type { Labels } from "../../../api/wire.ts";

/** A namespace's label, and a pod's annotation. */
export const preStopKey = "ballast/pre-stop";

/** AWS's deregistration delay for a group that sets none. */
export const defaultDrainSeconds = 300;

/** For the deregistration to be sent, before its delay begins. */
const startOfDrainSeconds = 15;

/** Argo Rollouts points a Service's selector at a revision only once that revision's pods exist. */
const revisionLabel = "rollouts-pod-template-hash";

/** A target group, with its Service's selector if its targets are pods. */
export interface DeregistrationDelay {
  readonly selector: Labels | undefined;
  /** Those of the Services whose pods one edit of the route or its target type would make targets. */
  alternates?(): readonly (Labels | undefined)[];
  readonly balancerType: BalancerType;
  /** Asking may start a read from AWS, so only the groups that count are asked. */
  seconds(): number;
}

export function maySelect(selector: Labels | undefined, labels: Labels | undefined): boolean {
  const keys = Object.keys(selector ?? {}).filter((key) => key !== revisionLabel);
  return keys.length > 0 && keys.every((key) => labelValue(labels, key) === selector?.[key]);
}

/** An NLB keeps sending new connections however short the deregistration delay is. */
function wholeDrainSeconds({ balancerType, seconds }: DeregistrationDelay): number {
  const least = balancerType === "network" ? deregistrationMarginSeconds.network : 0;
  return Math.max(least, startOfDrainSeconds + seconds());
}

/**
 * - `default`: until the pod's load balancers send it no new requests.
 * - `enabled`: for the whole deregistration delay.
 * - `always`: the same, and a pod that is no target yet is sized for its namespace's groups.
 */
type SleepMode = "default" | "enabled" | "always";

interface NewPod {
  readonly labels: Labels | undefined;
  /** Whether its successor may have to wait until it has gone, so that a sleep would lengthen a gap in service. */
  readonly blocksSuccessor: boolean;
}

/** A hook cannot be added to a running pod, so one that may become a target gets it too, where that costs nothing. */
function delaysOf({ labels, blocksSuccessor }: NewPod, delays: readonly DeregistrationDelay[]): DeregistrationDelay[] {
  const own = delays.filter(({ selector }) => maySelect(selector, labels));
  if (own.length > 0 || blocksSuccessor) return own;
  return delays.filter(({ alternates }) => alternates?.().some((selector) => maySelect(selector, labels)));
}

/** Undefined for a pod that needs none. */
export function sleepSeconds(pod: NewPod, delays: readonly DeregistrationDelay[], mode: SleepMode): number | undefined {
  const own = delaysOf(pod, delays);
  if (own.length === 0 && mode !== "always") return undefined;
  if (delays.length === 0) return startOfDrainSeconds + defaultDrainSeconds;
  const secondsFor = (delay: DeregistrationDelay): number =>
    mode === "default" ? deregistrationMarginSeconds[delay.balancerType] : wholeDrainSeconds(delay);
  return Math.max(...(own.length > 0 ? own : delays).map(secondsFor));
}
