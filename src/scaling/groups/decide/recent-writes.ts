import type { Instance, NodeGroup } from "./group.ts";

export type GroupWrite =
  | { readonly kind: "resized"; readonly from: number; readonly to: number }
  /** `desired` is the size when it was last listed. A listing without it is older if its size is lower. */
  | { readonly kind: "launched"; readonly instance: Instance; readonly desired?: number }
  | { readonly kind: "terminated"; readonly id: string }
  | { readonly kind: "protected"; readonly id: string; readonly on: boolean };

/** A write that AWS has accepted, and that its listings may not show yet. */
export type RecentWrite = GroupWrite & { readonly at: number };

export const longestLagMs = 60_000;

/** The group with the write made, or undefined when it shows the write, or something later, already. */
function withWrite(group: NodeGroup, write: GroupWrite): NodeGroup | undefined {
  const { instances } = group;
  if (write.kind === "resized") {
    // A listing may be older than what came before an increase too, so any lower size counts as not showing it.
    const isBehind = write.to > write.from ? group.desired < write.to : group.desired === write.from;
    return isBehind ? { ...group, desired: write.to } : undefined;
  }
  if (write.kind === "launched") {
    const isListed = instances.some(({ id }) => id === write.instance.id);
    return isListed ? undefined : { ...group, instances: [...instances, write.instance] };
  }
  const listed = instances.find(({ id }) => id === write.id);
  if (!listed || listed.phase === "leaving") return undefined;
  if (write.kind === "protected" && listed.protectedFromScaleIn === write.on) return undefined;
  const edited: Instance =
    write.kind === "protected"
      ? { ...listed, protectedFromScaleIn: write.on }
      : { ...listed, phase: "leaving", lifecycleState: "Terminating" };
  return { ...group, instances: instances.map((instance) => (instance === listed ? edited : instance)) };
}

/**
 * Lays Ballast's own writes over a listing, in order. `kept` are those that it still had to, and the increases and
 * launches since the last decrease: a later listing may be older than this one. A size reckoned from it would lower the
 * real one, and an instance that it lacks would be launched again.
 */
export function withRecentWrites(
  listed: NodeGroup,
  writes: readonly RecentWrite[],
  now: number,
): { group: NodeGroup; kept: RecentWrite[] } {
  const lastDecrease = writes.findLastIndex((write) => write.kind === "resized" && write.to < write.from);
  const recent = (write: RecentWrite): boolean => now - write.at < longestLagMs;
  let group = listed;
  const unseen: RecentWrite[] = [];
  for (const [index, write] of writes.entries()) {
    const listedAt = write.kind === "launched" ? write.desired : undefined;
    const isPast = listedAt !== undefined && (index < lastDecrease || listed.desired >= listedAt);
    const next = recent(write) && !isPast ? withWrite(group, write) : undefined;
    if (!next) continue;
    group = { ...next, desired: Math.max(next.desired, listedAt ?? 0) };
    unseen.push(write);
  }
  // Sizes that went and came back leave nothing to wait for.
  const isAwaited = (write: RecentWrite): boolean =>
    unseen.includes(write) && (write.kind !== "resized" || group.desired !== listed.desired);
  const kept = writes.flatMap((write, index): RecentWrite[] => {
    if (isAwaited(write)) return [write];
    if (index <= lastDecrease || !recent(write)) return [];
    if (write.kind !== "launched") return write.kind === "resized" ? [write] : [];
    const instance = listed.instances.find(({ id, phase }) => id === write.instance.id && phase !== "leaving");
    return instance ? [{ ...write, instance, desired: group.desired }] : [];
  });
  return { group, kept };
}
