/** Why a node stays. */
export interface UnremovableReason {
  /** The `reason` label of the metric of unremovable nodes. */
  readonly code:
    | "Held"
    | "Reserved"
    | "ScaleDownDisabledAnnotation"
    | "ScaleDownUnreadyDisabled"
    | "RecentlyUnremovable"
    | "NotUnderutilized"
    | "BlockedByPod"
    | "LastHealthyTarget"
    | "NodeGroupMinSizeReached"
    | "MinimalResourceLimitExceeded"
    | "ZoneBalance"
    | "NoPlaceToMovePods"
    | "NotJudged"
    | "NoSaving"
    | "SavingTooSmall"
    | "SavingNotHeldLongEnough"
    | "PriceUnknown"
    | "NoReplacement"
    | "SpreadWouldBeLost"
    | "NotUnneededLongEnough"
    | "NotUnreadyLongEnough"
    | "Cooldown"
    | "DisruptionBudget"
    | "DisruptionRateTooLow"
    | "WaitingForMove"
    | "WaitingForPod"
    | "WaitingForOtherRemovals";
  /** A clause. It is written on the Node, so it holds no figure that changes between iterations. */
  readonly text: string;
}
