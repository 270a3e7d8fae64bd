import type { Binding } from "../../api/binding.ts";
import { explainError } from "../../changes/failure.ts";
import type { Problem } from "../../changes/problem.ts";
import type { ProblemCode } from "../../changes/reasons/index.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { StateLocation } from "../../kube/state.ts";
import type { ControllerContext } from "../../runtime/controller.ts";
import type { BalancingSettings } from "../model/flags.ts";
import type { HealthSignals } from "../model/health-signals.ts";
import type { ExpectedBinding } from "../sources/index.ts";
import type { TargetCaches } from "./caches.ts";

/** What the parts of this folder share. Nothing in it can write to AWS. */
export interface TargetsDeps
  extends Pick<ControllerContext, "clock" | "log" | "metrics" | "aws" | "kube" | "namespace"> {
  readonly settings: BalancingSettings;
  readonly vpcId: string;
  /** `--paused` */
  readonly isPaused: boolean;
  readonly caches: TargetCaches;
  readonly health: HealthSignals;
  readonly expectedBindings: (namespace: string) => readonly ExpectedBinding[];
}

export function stateLocationOf({ namespace, settings }: TargetsDeps, kube: KubeClient): StateLocation {
  return { kube, namespace, owner: settings.flag("leader-election-id") };
}

/** AWS may answer a read from before a write. For this long, the cached result of our own write is used instead. */
export const readLagMs = 5000;

export function failureProblem(code: ProblemCode, subject: Binding, error: unknown): Problem {
  return { code, subject, ...explainError(error, "Allow this in Ballast's ClusterRole.") };
}
