import type { NodeInfo } from "../../fit/index.ts";
import type { ClusterReadiness, GroupReadiness } from "../../launches/decide/readiness.ts";
import type { AvailableNodes } from "./available-nodes.ts";
import { GroupCandidate } from "./group-candidate.ts";
import type { ScaleUpInput } from "./input.ts";

/** The nodes of a group's launches that have not all arrived, and the workloads that they were bought for. */
export interface UpcomingReservation {
  readonly candidate: GroupCandidate;
  readonly nodes: readonly NodeInfo[];
  readonly workloads: ReadonlySet<string>;
}

function reservationOf(
  input: ScaleUpInput,
  readiness: GroupReadiness,
  available: AvailableNodes,
): UpcomingReservation[] {
  const { group, members, launches } = readiness;
  const open = new Set(launches.filter(({ stage }) => stage !== "filled"));
  for (const { launch, status } of members) {
    if (launch && (status === "unregistered" || status === "notStarted")) open.add(launch);
  }
  if (open.size === 0) return [];
  const arrived = members
    .filter(({ launch, status }) => launch && open.has(launch) && status === "ready")
    .flatMap(({ instance }) => available.byInstance.get(instance.id) ?? []);
  const coming = [...available.upcoming].flatMap(([info, name]) => (name === group.name ? [info] : []));
  const workloads = new Set([...open].flatMap(({ demands }) => demands));
  return [{ candidate: new GroupCandidate(input, readiness, available), nodes: [...arrived, ...coming], workloads }];
}

export function reservationsOf(
  input: ScaleUpInput,
  { groups }: ClusterReadiness,
  available: AvailableNodes,
): UpcomingReservation[] {
  return groups.flatMap((group) => reservationOf(input, group, available));
}
