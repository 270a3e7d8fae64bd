/** The reasons of a move, which may launch other nodes first. */
export const moveReasons = ["cheaper", "age", "outdated"] as const;
export const removalReasons = ["empty", "unneeded", ...moveReasons] as const;

export type MoveReason = (typeof moveReasons)[number];
/** Why Ballast chose to remove a node. */
export type RemovalReason = (typeof removalReasons)[number];

/** To a budget, an empty node is empty even when its removal is to save money. */
export function removalReasonOf(evictable: readonly unknown[], move: MoveReason | undefined): RemovalReason {
  return evictable.length === 0 && (move ?? "cheaper") === "cheaper" ? "empty" : (move ?? "unneeded");
}
