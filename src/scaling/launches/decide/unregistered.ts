import { countsOf, type Instance } from "../../groups/decide/group.ts";
import type { Supply } from "../../up/decide/available-nodes.ts";
import type { Situation } from "../../up/decide/input.ts";
import type { GroupCensus, Member } from "./readiness.ts";
import { isWorkload } from "./workload-key.ts";

/** An instance that has no Node, and that is to be terminated without waiting for one. */
export interface Stray {
  readonly group: string;
  readonly instance: Instance;
  readonly fault: "neverJoined" | "overshot";
  /** As a clause, when it must not be terminated after all. */
  readonly spared: string | undefined;
}

export const strayCauses: Record<Stray["fault"], string> = {
  neverJoined: "it did not join the cluster within --max-node-provision-time",
  overshot: "AWS diverted it to a full zone, where AZRebalance would terminate a busy node to make up for it",
};

function* faultsIn({ group, members }: GroupCensus, supply: Supply): Generator<[Member, Stray["fault"]]> {
  const counts = countsOf(group);
  for (const member of members) {
    const { instance, standing, launch } = member;
    if (standing === "longUnregistered") yield [member, "neverJoined"];
    if (standing !== "unregistered" || launch?.diverted === undefined || !group.rebalances) continue;
    const zone = group.zones.indexOf(instance.zone);
    const count = counts[zone] ?? 0;
    if (count <= Math.min(...counts) + 1 || supply.byInstance.get(instance.id)?.pods.some(isWorkload)) continue;
    counts[zone] = count - 1;
    yield [member, "overshot"];
  }
}

export function findStrays({ state }: Situation, census: GroupCensus, supply: Supply): Stray[] {
  const { group } = census;
  const strays: Stray[] = [];
  // A discovery tag that clusters share, or a mistyped --nodes, makes every busy node of another cluster look stray.
  const isKnown = census.members.some(({ node }) => node !== undefined);
  const foreign = isKnown ? undefined : "no instance of the group is a node here, so it may serve another cluster";
  let room = group.desired - group.minSize;
  for (const [{ instance, launch }, fault] of faultsIn(census, supply)) {
    // Until the cloud controller has named a node's instance, the node may well be this one's, and be running pods.
    const nameless = [...state.realNodes.values()].find(
      ({ providerId, createdAt }) => !providerId && createdAt >= (launch?.openedAt ?? 0) - 1000,
    );
    const atMinimum = room < instance.weight ? `the group is at its minimum of ${group.minSize}` : undefined;
    const doubt = nameless && `node ${nameless.name} has no providerID and may be its node`;
    const spared = group.rolling ?? doubt ?? (launch ? undefined : foreign) ?? atMinimum;
    if (spared === undefined) room -= instance.weight;
    if (spared === undefined || fault === "neverJoined") strays.push({ group: group.name, instance, fault, spared });
  }
  return strays;
}
