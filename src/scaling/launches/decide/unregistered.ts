import type { ClusterState, NodeInfo } from "../../fit/index.ts";
import { countsOf, type Instance } from "../../groups/decide/group.ts";
import type { GroupReadiness, InstanceWithNode } from "./readiness.ts";
import { isWorkload } from "./workload-key.ts";

/** An instance that has no Node, and that is to be terminated without waiting for one. */
export interface UnregisteredInstance {
  readonly group: string;
  readonly instance: Instance;
  /** The ID of the launch that added it, while that is remembered. */
  readonly launch: string | undefined;
  readonly fault: "neverJoined" | "overshot";
  /** As a clause, when it must not be terminated after all. */
  readonly keptBecause: string | undefined;
}

export const unregisteredCauses: Record<UnregisteredInstance["fault"], string> = {
  neverJoined: "it did not join the cluster within --max-node-provision-time",
  overshot: "AWS diverted it to a full zone, where AZRebalance would terminate a busy node to make up for it",
};

function* faultsIn(
  { group, members }: GroupReadiness,
  byInstance: ReadonlyMap<string, NodeInfo>,
): Generator<[InstanceWithNode, UnregisteredInstance["fault"]]> {
  const counts = countsOf(group);
  for (const member of members) {
    const { instance, status, launch } = member;
    if (status === "longUnregistered") yield [member, "neverJoined"];
    if (status !== "unregistered" || launch?.diverted === undefined || !group.rebalances) continue;
    const zone = group.zones.indexOf(instance.zone);
    const count = counts[zone] ?? 0;
    if (count <= Math.min(...counts) + 1 || byInstance.get(instance.id)?.pods.some(isWorkload)) continue;
    counts[zone] = count - 1;
    yield [member, "overshot"];
  }
}

export function findUnregistered(
  state: ClusterState,
  readiness: GroupReadiness,
  byInstance: ReadonlyMap<string, NodeInfo>,
): UnregisteredInstance[] {
  const { group } = readiness;
  const unregistered: UnregisteredInstance[] = [];
  // A discovery tag that clusters share, or a mistyped --nodes, makes another cluster's busy nodes look unregistered.
  const isKnown = readiness.members.some(({ node }) => node !== undefined);
  const foreign = isKnown ? undefined : "no instance of the group is a node here, so it may serve another cluster";
  let room = group.desired - group.minSize;
  for (const [{ instance, launch }, fault] of faultsIn(readiness, byInstance)) {
    // Until the cloud controller has named a node's instance, the node may well be this one's, and be running pods.
    const nameless = [...state.realNodes.values()].find(
      ({ providerId, createdAt }) => !providerId && createdAt >= (launch?.openedAt ?? 0) - 1000,
    );
    const atMinimum = room < instance.weight ? `the group is at its minimum of ${group.minSize}` : undefined;
    const doubt = nameless && `node ${nameless.name} has no providerID and may be its node`;
    const keptBecause = group.rolling ?? doubt ?? (launch ? undefined : foreign) ?? atMinimum;
    if (keptBecause === undefined) room -= instance.weight;
    if (keptBecause === undefined || fault === "neverJoined")
      unregistered.push({ group: group.name, instance, launch: launch?.id, fault, keptBecause });
  }
  return unregistered;
}
