import type { FilterFailure } from "../filter-failure.ts";
import type { NodeInfo } from "../node-info.ts";
import type { PodShape } from "../objects.ts";
import type { Storage } from "../storage.ts";
import { ebsDriver, inTreeEbs } from "../storage-objects.ts";

/** The scheduler's VolumeRestrictions, as far as it concerns disks named in the pod. */
export function checkDisks(shape: PodShape, info: NodeInfo): FilterFailure | undefined {
  for (const disk of shape.disks) {
    for (const other of info.podsWithVolumes) {
      const clash = other.shape.disks.some(
        ({ driver, handle, shareable }) =>
          driver === disk.driver && handle === disk.handle && !(shareable && disk.shareable),
      );
      if (clash) return { reason: "diskConflict", disk };
    }
  }
  return undefined;
}

/** `aws://zone/vol-1` and `vol-1` name one volume. */
export const ebsVolumeId = (handle: string): string => handle.slice(handle.lastIndexOf("/") + 1);

/** A claim without a volume stands for its future one. */
function handleOf(claimKey: string, driver: string, storage: Storage): string | undefined {
  const claim = storage.claims.get(claimKey);
  if (claim === undefined) return undefined;
  const volume = claim.volumeName === undefined ? undefined : storage.volumes.get(claim.volumeName);
  if (volume !== undefined) return volume.attachment?.driver === driver ? volume.attachment.handle : undefined;
  const provisioner = storage.classes.get(claim.className)?.provisioner;
  return (provisioner === inTreeEbs ? ebsDriver : provisioner) === driver ? claimKey : undefined;
}

/** Adds the handles of those of the shape's volumes that `driver` attaches. */
function collectHandles(shape: PodShape, driver: string, storage: Storage, handles: Set<string>): void {
  if (driver === ebsDriver) {
    for (const disk of shape.disks) if (disk.driver === inTreeEbs) handles.add(ebsVolumeId(disk.handle));
  }
  for (const { key } of shape.claims) {
    const handle = handleOf(key, driver, storage);
    if (handle !== undefined) handles.add(handle);
  }
}

function exceedsLimit(shape: PodShape, info: NodeInfo, storage: Storage, driver: string, limit: number): boolean {
  const handles = new Set<string>();
  collectHandles(shape, driver, storage, handles);
  if (handles.size === 0) return false;
  const inUse = new Set<string>();
  for (const pod of info.podsWithVolumes) collectHandles(pod.shape, driver, storage, inUse);
  for (const handle of inUse) handles.delete(handle);
  if (handles.size === 0) return false;
  // Like the scheduler, count a lingering attachment even when it is of a volume that the pod brings.
  for (const { driver: attacher, volumeName } of storage.attachments.group(info.name)) {
    const attachment = volumeName === undefined ? undefined : storage.volumes.get(volumeName)?.attachment;
    if (attacher === driver && attachment && !attachment.inTree) inUse.add(attachment.handle);
  }
  return inUse.size + handles.size > limit;
}

/** The scheduler's NodeVolumeLimits. */
export function checkAttachLimits(shape: PodShape, info: NodeInfo, storage: Storage): FilterFailure | undefined {
  const limits = storage.csiNodes.get(info.name)?.limits ?? info.node.volumeLimits;
  for (const driver in limits) {
    const limit = limits[driver] ?? 0;
    if (exceedsLimit(shape, info, storage, driver, limit)) return { reason: "attachLimit", driver, limit };
  }
  return undefined;
}
