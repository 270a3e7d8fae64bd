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
export type SleepMode = "default" | "enabled" | "always";

const longestSleep = (delays: readonly DeregistrationDelay[], mode: SleepMode): number | undefined =>
  delays.length === 0
    ? undefined
    : Math.max(
        ...delays.map((one) =>
          mode === "default" ? deregistrationMarginSeconds[one.balancerType] : wholeDrainSeconds(one),
        ),
      );

/** Undefined for a pod that is no target, and does not ask for one. */
export function sleepSeconds(
  labels: Labels | undefined,
  delays: readonly DeregistrationDelay[],
  mode: SleepMode,
): number | undefined {
  const own = longestSleep(
    delays.filter(({ selector }) => maySelect(selector, labels)),
    mode,
  );
  if (mode !== "always") return own;
  return own ?? longestSleep(delays, mode) ?? startOfDrainSeconds + defaultDrainSeconds;
}

/** For a pod that one edit would make a target. */
export function alternateSleepSeconds(
  labels: Labels | undefined,
  delays: readonly DeregistrationDelay[],
  mode: SleepMode,
): number | undefined {
  return longestSleep(
    delays.filter(({ alternates }) => alternates?.().some((one) => maySelect(one, labels))),
    mode,
  );
}

/** By the annotations that the Deployment controller puts on its ReplicaSets. */
export function surges(annotations: Labels | undefined): boolean {
  const count = (name: string): number => Number(labelValue(annotations, `deployment.kubernetes.io/${name}-replicas`));
  return count("max") > count("desired");
}
