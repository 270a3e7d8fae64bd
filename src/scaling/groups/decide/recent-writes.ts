import type { Instance, NodeGroup } from "./group.ts";

export type Write =
  | { readonly kind: "resized"; readonly from: number; readonly to: number }
  | { readonly kind: "launched"; readonly instance: Instance }
  | { readonly kind: "terminated"; readonly id: string }
  | { readonly kind: "protected"; readonly id: string; readonly on: boolean };

/** A write that AWS has accepted, and that its listings may not show yet. */
export type RecentWrite = Write & { readonly at: number };

export const longestLagMs = 60_000;

/** The group with the write made, or undefined when it shows the write, or something later, already. */
function withWrite(group: NodeGroup, write: Write): NodeGroup | undefined {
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
 * Lays Ballast's own writes over a listing, in order. `kept` are those that it still had to, and the increases since
 * the last decrease: a later listing may be older than this one, and a size reckoned from it would lower the real one.
 */
export function withRecentWrites(
  listed: NodeGroup,
  writes: readonly RecentWrite[],
  now: number,
): { group: NodeGroup; kept: RecentWrite[] } {
  let group = listed;
  const unseen: RecentWrite[] = [];
  for (const write of writes) {
    const next = now - write.at < longestLagMs ? withWrite(group, write) : undefined;
    if (!next) continue;
    group = next;
    unseen.push(write);
  }
  // Sizes that went and came back leave nothing to wait for.
  const isAwaited = (write: RecentWrite): boolean =>
    unseen.includes(write) && (write.kind !== "resized" || group.desired !== listed.desired);
  const lastDecrease = writes.findLastIndex((write) => write.kind === "resized" && write.to < write.from);
  const isGuard = (write: RecentWrite, index: number): boolean =>
    write.kind === "resized" && index > lastDecrease && now - write.at < longestLagMs;
  return { group, kept: writes.filter((write, index) => isAwaited(write) || isGuard(write, index)) };
}
