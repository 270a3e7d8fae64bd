// The step of a removal that starts the replacements of lone replicas, while those still serve.

import { keyOf } from "../../api/ref.ts";
import { releaseOf } from "../../api/released-pod.ts";
import { pods, refTo } from "../../api/resources.ts";
import { minutes, seconds } from "../../common/clock.ts";
import { clauseOf } from "../../common/text.ts";
import { isForbidden, KubeError } from "../../kube/errors.ts";
import { describeDuration } from "../drain/decide/options.ts";
import { loneReplicaOf, replacementsOf } from "../drain/decide/surge.ts";
import { checkExemption } from "../drain/evictor.ts";
import { readPod, release, returnToReplicaSet, standsIn } from "../drain/releases.ts";
import { RemovalCancelled, waitUntil } from "../drain/waits.ts";
import { nodeRef, type Pod } from "../fit/index.ts";
import type { Removal } from "./removal.ts";

export const surgingAmong = ({ workloads, candidate }: Removal, planned: readonly Pod[]): Pod[] =>
  planned.filter((pod) => loneReplicaOf(pod, workloads, candidate.options.surges)?.surges);

/** Those that the API server would let Ballast release. Any other keeps the node, unless it is safe to evict. */
export async function releasable(removal: Removal, lone: readonly Pod[]): Promise<Pod[]> {
  const accepted: Pod[] = [];
  for (const pod of lone) {
    const refusal = await refusalOf(removal, pod);
    if (refusal === undefined) accepted.push(pod);
    else if (pod.traits.safeToEvict !== "true") throw new RemovalCancelled(refusal);
  }
  return accepted;
}

/** As a clause. It writes nothing. */
async function refusalOf({ kube, lease, workloads }: Removal, pod: Pod): Promise<string | undefined> {
  try {
    await release(kube, pod, lease, true);
    return undefined;
  } catch (error) {
    if (!(error instanceof KubeError) || error.status >= 429) throw error;
    const { namespace } = pod;
    const isDenied = isForbidden(error) && !(await kube.can("patch", pods, { namespace }));
    if (isDenied) workloads.unpatchable.add(namespace);
    const why = isDenied ? "Ballast's role may not patch pods" : clauseOf(error.message);
    return `pod ${keyOf(pod)} cannot be released from its ReplicaSet: ${why}`;
  }
}

type Progress =
  { readonly stage: "serving" } | { readonly stage: "refused" | "starting" | "ready"; readonly lack: string };

async function progressOf(removal: Removal, pod: Pod): Promise<Progress> {
  const { workloads, clock, node } = removal;
  const deployment = workloads.surge.deploymentOf(pod);
  const replacements = replacementsOf(pod, workloads);
  if (replacements.length === 0) {
    const failure = deployment?.failure;
    return {
      stage: failure ? "refused" : "starting",
      lack: `was not created${failure ? `: ${clauseOf(failure)}` : ""}`,
    };
  }
  const ready = replacements.filter((each) => each.ready && each.nodeName !== node.name);
  if (ready.length === 0) {
    return {
      stage: "starting",
      lack: replacements.some(({ nodeName }) => nodeName) ? "was not Ready on another node" : "was not scheduled",
    };
  }
  const minReadyMs = seconds(deployment?.minReadySeconds ?? 0);
  for (const replacement of ready) {
    const isAvailable = minReadyMs === 0 || clock.now() - (replacement.readyAt ?? 0) >= minReadyMs;
    if (isAvailable && (await standsIn(removal, replacement, pod))) return { stage: "serving" };
  }
  return { stage: "ready", lack: "was not available and healthy in its target groups" };
}

/** How long a Ready replacement may take to serve. */
function warmUpMs({ policy, workloads, traffic }: Removal, pod: Pod): number {
  const assumedMs = traffic.balancers.healthDenials.size > 0 ? policy.assumedDrainMs + minutes(1) : 0;
  return Math.max(policy.replacementMs, assumedMs) + seconds(workloads.surge.deploymentOf(pod)?.minReadySeconds ?? 0);
}

/** False when the pod has gone by itself. */
async function isStillReleased(removal: Removal, pod: Pod): Promise<boolean> {
  checkExemption(removal);
  const objection = removal.objection();
  if (objection !== undefined) throw new RemovalCancelled(objection);
  const found = await readPod(removal.kube, pod);
  if (found && !releaseOf(found.metadata)) throw new RemovalCancelled(`pod ${keyOf(pod)} is back in its ReplicaSet`);
  return found !== undefined;
}

/** They are all released already, so each one's time runs from `since`. */
async function awaitReplacement(removal: Removal, pod: Pod, since: number): Promise<void> {
  const { policy, clock, kube, reporter, node } = removal;
  let readyAt: number | undefined;
  await waitUntil(removal, Number.POSITIVE_INFINITY, async () => {
    if (!(await isStillReleased(removal, pod))) return true;
    const progress = await progressOf(removal, pod);
    if (progress.stage === "serving") return true;
    if (progress.stage === "refused" && pod.traits.safeToEvict === "true") {
      // A quota leaves room for one pod only, and its owner accepts the gap.
      await returnToReplicaSet(kube, pod);
      reporter.note(
        nodeRef(node),
        "LoneReplica",
        `Pod ${keyOf(pod)} stops first, as its replacement ${progress.lack}.`,
      );
      return true;
    }
    if (progress.stage === "ready") readyAt ??= clock.now();
    const limitMs = readyAt === undefined ? policy.replacementMs : warmUpMs(removal, pod);
    if (progress.stage !== "refused" && clock.now() - (readyAt ?? since) < limitMs) return false;
    const waited = progress.stage === "refused" ? "" : ` in ${describeDuration(limitMs)}`;
    throw new RemovalCancelled(`the replacement of pod ${keyOf(pod)} ${progress.lack}${waited}`);
  });
}

/** Returns once each has a replacement that serves. If it throws, `ReleasedPods` gives them back. */
export async function surge(removal: Removal, lone: readonly Pod[]): Promise<void> {
  const { kube, lease, reporter, why, clock } = removal;
  for (const pod of lone) {
    if (!(await release(kube, pod, lease))) continue;
    const message = `Released from its ReplicaSet, so that its replacement starts before it is evicted, as ${why}.`;
    reporter.note(refTo(pods, pod), "LoneReplica", message);
  }
  const since = clock.now();
  for (const pod of lone) await awaitReplacement(removal, pod, since);
}
