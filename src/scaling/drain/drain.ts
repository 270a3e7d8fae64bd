import { pods } from "../../api/resources.ts";
import { type Node, nodeRef, type Pod, trimPod } from "../fit/index.ts";
import { describeDuration, tierOf } from "./decide/options.ts";
import type { DrainDeps } from "./deps.ts";
import type { EvictionContext, Evictor } from "./evictor.ts";
import { stillInUse, type UndrainedTarget } from "./target-waits.ts";

/** What emptying one node works with, whoever decided on it. */
export interface Drain extends EvictionContext {
  /** As it was when the drain began. */
  readonly node: Node;
  readonly state: DrainDeps["state"];
  readonly evictor: Evictor;
}

/** Asks the API server rather than a cache, which may not show the last pod that was bound. */
export async function readPods({ kube, node, targets, signal }: Drain): Promise<Pod[]> {
  const listed = await kube.list(pods, { fieldSelector: `spec.nodeName=${node.name}`, signal });
  targets.notePods(listed);
  return listed.map(trimPod);
}

/** Evicts the pods tier by tier, lowest priority first, and waits for each tier to be gone. */
export async function evictByTier(drain: Drain, evictable: readonly Pod[]): Promise<void> {
  const { evictor, policy } = drain;
  for (const tier of policy.tiers) {
    await evictor.drain(
      drain,
      evictable.filter((pod) => tierOf(pod, policy.tiers) === tier),
    );
  }
}

export function warnUndrained({ reporter, node, policy }: Drain, { targetGroup }: UndrainedTarget): void {
  const waited = describeDuration(policy.targetDrainMs);
  const remedy = "Raise --max-target-drain-time, or lower the group's deregistration delay.";
  const message = `It had not drained from ${targetGroup} in ${waited}, and is removed all the same. ${remedy}`;
  reporter.warn(nodeRef(node), "TargetDrainCutShort", message);
}

/** A drain that outlasts the bound is cut short. A target that may still get new requests keeps its node. */
export function checkUndrained(drain: Drain, undrained: UndrainedTarget | undefined): void {
  if (undrained === undefined) return;
  if (undrained.progress === "draining") {
    warnUndrained(drain, undrained);
    return;
  }
  throw stillInUse("it", undrained, drain.policy);
}
