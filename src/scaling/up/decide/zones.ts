/** Nodes by zone, in the order of the group's zones. */
export type Counts = readonly number[];

export const sum = (counts: Counts): number => counts.reduce((total, count) => total + count, 0);

export const emptiest = (counts: Counts): number => counts.indexOf(Math.min(...counts));

/** The launches that bring every zone up to `level`. */
const shortfall = (counts: Counts, level: number): number => sum(counts.map((count) => Math.max(0, level - count)));

/** What it takes to get some nodes from a group. */
export interface LaunchRange {
  /** The most launches that it can take. */
  readonly most: number;
  /** The launches that it is certain to take. */
  readonly least: number;
}

function withPinned(counts: Counts, pinned: Counts): { after: Counts; level: number } {
  const after = counts.map((count, zone) => count + (pinned[zone] ?? 0));
  return { after, level: Math.max(0, ...after.filter((_, zone) => (pinned[zone] ?? 0) > 0)) };
}

/**
 * When only the size can be set. AWS launches into the emptiest zone and breaks ties as it likes, so a zone is sure
 * to have n nodes only once all have, and cannot have them before all have n - 1.
 */
export function launchRangeBySize(counts: Counts, pinned: Counts, free: number): LaunchRange {
  const { after, level } = withPinned(counts, pinned);
  const wanted = sum(pinned) + free;
  return {
    most: Math.max(wanted, shortfall(counts, level)),
    least: Math.max(wanted, sum(pinned) + shortfall(after, level - 1)),
  };
}

/**
 * When the zone can be named, but AZRebalance would undo a lead of two nodes by terminating one of them.
 * @param open the zones that can launch. AWS cannot rebalance into the others either.
 */
export function launchRangeBalanced(
  counts: Counts,
  pinned: Counts,
  free: number,
  open: readonly boolean[],
): LaunchRange {
  const { after, level } = withPinned(counts, pinned);
  const reachable = after.filter((_, zone) => open[zone]);
  const nodes = sum(pinned) + Math.max(free, shortfall(reachable, level - 1));
  return { most: nodes, least: nodes };
}
