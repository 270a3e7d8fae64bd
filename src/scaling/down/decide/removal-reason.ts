/** The reasons of a move, which may launch other nodes first. */
export const moveReasons = ["cheaper", "age", "outdated"] as const;
export const removalReasons = ["empty", "unneeded", ...moveReasons] as const;

export type MoveReason = (typeof moveReasons)[number];
/** Why Ballast chose to remove a node. */
export type RemovalReason = (typeof removalReasons)[number];
