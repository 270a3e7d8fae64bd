import { listInWords } from "../../common/text.ts";
import { isFinished } from "../fit/index.ts";
import { nodeRef } from "../fit/objects.ts";
import { describeDuration } from "./decide/options.ts";
import { type Drain, readPods } from "./drain.ts";
import { waitUntil } from "./waits.ts";

/**
 * A volume that is still attached when its instance ends is not free for the pod's next node until Kubernetes forces
 * the detachment. Unmounting takes the CSI driver's DaemonSet pod, so this comes before those are evicted.
 */
export async function awaitDetachment(drain: Drain): Promise<void> {
  const { node, state, policy, reporter } = drain;
  const { storage } = state;
  const attachments = (): (string | undefined)[] =>
    // A kubelet that is down unmounts nothing, and termination is then the quickest way to free a volume.
    state.realNodes.get(node.name)?.ready
      ? [...storage.attachments.group(node.name)].map(({ volumeName }) => volumeName)
      : [];
  if (policy.detachMs === 0 || attachments().length === 0) return;
  const staying = (await readPods(drain)).filter((pod) => !isFinished(pod));
  const inUse = new Set<string | undefined>();
  for (const { shape } of staying) {
    for (const { key } of shape.claims) inUse.add(storage.claims.get(key)?.volumeName ?? key);
    // The attachment of a disk that is named in a pod names no PersistentVolume.
    if (shape.disks.length > 0) inUse.add(undefined);
  }
  const awaited = (): string[] => attachments().flatMap((name) => (inUse.has(name) ? [] : (name ?? "an inline disk")));
  if (await waitUntil(drain, policy.detachMs, () => awaited().length === 0)) return;
  const evidence = `It is removed with ${listInWords(awaited())} still attached after ${describeDuration(policy.detachMs)}, which delays the next mount.`;
  reporter.warn(
    nodeRef(node),
    "VolumeDetachTimedOut",
    `${evidence} Check the CSI driver, or raise --max-volume-detach-time.`,
  );
}
