import type { Devices } from "../../fit/devices.ts";
import type { NodeInfo, Pod } from "../../fit/index.ts";
import { isStuck } from "../../fit/simulate-drain.ts";
import type { GroupScaleDownOptions } from "./options.ts";
import type { UnremovableReason } from "./unremovable-reason.ts";

export const gpuResource = "nvidia.com/gpu";

interface Usage {
  /** Requests over allocatable, for the busiest resource that counts. */
  readonly share: number;
  /** Present when the share is above the threshold. */
  readonly busy: UnremovableReason | undefined;
}

export function usageOf(
  info: NodeInfo,
  policy: GroupScaleDownOptions & { ignoresMirrorPods: boolean },
  now: number,
  devices: Devices,
): Usage {
  const isIgnored = ({ traits }: Pod): boolean =>
    (traits.daemonSet && policy.ignoresDaemonSets) || (traits.mirror && policy.ignoresMirrorPods);
  const shareOf = (resource: string): number => {
    let requested = info.requested(resource);
    let available = info.allocatable(resource);
    for (const pod of info.unusualPods) {
      const amount = pod.shape.requests[resource] ?? 0;
      if (isIgnored(pod)) available -= amount;
      if (isIgnored(pod) || isStuck(pod, now)) requested -= amount;
    }
    return requested <= 0 ? 0 : requested / Math.max(available, requested);
  };
  const hasGpus = info.allocatable(gpuResource) > 0;
  const ofDevices = devices.shareTakenOn(info);
  const share = hasGpus
    ? Math.max(shareOf(gpuResource), ofDevices ?? 0)
    : (ofDevices ?? Math.max(shareOf("cpu"), shareOf("memory")));
  const threshold = hasGpus ? policy.gpuThreshold : policy.threshold;
  if (share <= threshold) return { share, busy: undefined };
  const percent = Number((threshold * 100).toFixed(2));
  const others = ofDevices === undefined ? "CPU or memory" : "devices";
  const text = `its pods request more than ${percent}% of its ${hasGpus ? "GPUs" : others}`;
  return { share, busy: { code: "NotUnderutilized", text } };
}
