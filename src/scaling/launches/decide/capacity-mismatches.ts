import { capacityOf } from "../../groups/decide/group.ts";
import type { ClusterReadiness } from "./readiness.ts";
import type { LaunchRecord } from "./record.ts";

/** A desired size that is to be raised to the capacity that the group already has. */
export interface CapacityMismatch {
  readonly group: string;
  readonly from: number;
  readonly to: number;
}

/**
 * A weighted group may answer a launch with a heavier instance than was asked for. AWS lowers the desired size by the
 * whole weight of an instance that is terminated, so until the two agree, that instance could never be removed.
 */
export function findCapacityMismatches(
  { groups }: ClusterReadiness,
  { withdrawals }: LaunchRecord,
): CapacityMismatch[] {
  return groups.flatMap(({ group, members, launches }) => {
    const { name, desired, maxSize, unitsPerNode, rolling } = group;
    const excess = capacityOf(group) - desired;
    const isOurs = members.some(
      ({ launch, instance: { weight }, status }) =>
        launch && status !== undefined && status !== "beingDeleted" && excess <= weight - unitsPerNode,
    );
    const isBusy = launches.some(({ stage }) => stage !== "filled") || withdrawals.some((each) => each.group === name);
    const to = Math.min(desired + excess, maxSize);
    return to > desired && isOurs && !isBusy && rolling === undefined ? [{ group: name, from: desired, to }] : [];
  });
}
