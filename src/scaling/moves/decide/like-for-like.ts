// Replaces a node by one of its own group, in a zone that lets the old one go.

import type { Remedy } from "../../../changes/problem.ts";
import type { Sliced } from "../../../common/slices.ts";
import { simulateRemoval } from "../../down/decide/simulate-removal.ts";
import type { Candidate } from "../../down/decide/unneeded-nodes.ts";
import type { Workloads } from "../../drain/decide/workloads.ts";
import { FirstFit } from "../../fit/index.ts";
import { suspendRebalancingCommand } from "../../groups/decide/commands.ts";
import { nodeNamed } from "../../groups/decide/group.ts";
import { missingIn } from "../../traffic/decide/served-zones.ts";
import type { GroupCandidate } from "../../up/decide/group-candidate.ts";
import type { ScaleUpInput } from "../../up/decide/input.ts";
import { wordSkip } from "../../up/decide/no-scale-up.ts";
import type { PlannedCapacity } from "../../up/decide/planned-capacity.ts";
import type { ScaleUpRequest } from "../../up/decide/requests.ts";
import type { SkipReason } from "../../up/decide/skip-reason.ts";
import type { MoveLaunch } from "./record.ts";

/** A launch, and which of its nodes the move needs. */
export type MoveRequest = ScaleUpRequest & Pick<MoveLaunch, "zone" | "needed">;

/** Why a node cannot be replaced now. */
export interface Obstacle {
  /** A clause. */
  readonly why: string;
  /** None when it passes by itself. */
  readonly remedies: readonly Remedy[];
  /** It holds back all the nodes of the group. */
  readonly isGroups?: boolean;
  /** The group's launches are failing, so none of its nodes may go by any other way either. */
  readonly isFinal?: boolean;
}

/** An open fork, with room given to the pods that are pending or about to be. */
export interface Room {
  readonly up: ScaleUpInput;
  readonly workloads: Workloads;
  readonly destinations: FirstFit;
  readonly capacityPlan: PlannedCapacity;
}

/** Why the old node could not go once its group has so many more nodes in the zone. */
function* objectionTo(
  { up, workloads, destinations }: Room,
  { group, templates, counts }: GroupCandidate,
  { node, member, evictable, options }: Candidate,
  { zone, nodes }: { zone: string; nodes: number },
): Sliced<Obstacle | undefined> {
  const { state, now, servedZones } = up;
  const after = group.zones.map((each, index) => (counts[index] ?? 0) + (each === zone ? nodes : 0));
  if (group.rebalances && (after[group.zones.indexOf(member.zone)] ?? Number.POSITIVE_INFINITY) < Math.max(...after)) {
    const why = `group ${group.name} would be short in ${member.zone}, and AZRebalance would terminate a node elsewhere`;
    return { why, remedies: [["Suspend rebalancing: ", suspendRebalancingCommand(group.name)]] };
  }
  const remedies = ["Give its group a larger instance type, or add a group that suits its pods."];
  const template = templates.find((each) => each.zone === zone);
  const info = state.nodes.get(node.name);
  const isUnserved = evictable.some(
    (pod) => missingIn(servedZones(pod), zone) && !missingIn(servedZones(pod), member.zone),
  );
  if (!template || !info || isUnserved) return { why: `its pods cannot serve from ${zone}`, remedies };
  state.fork();
  const added = Array.from({ length: nodes }, (_, index) =>
    state.addNode(nodeNamed(template, `replacement:${index}`), template.daemons),
  );
  const reason = yield* simulateRemoval(state, info, new FirstFit(state, [...destinations.nodes, ...added]), {
    now,
    workloads,
    options,
  });
  state.revert();
  return reason && { why: `even with a new node, ${reason.text}`, remedies };
}

function obstacleOf(skip: SkipReason, candidate: GroupCandidate, { up }: Room): Obstacle {
  const { why, remedies } = wordSkip(skip, candidate, 1, up.policy);
  return {
    why: `group ${candidate.group.name} cannot launch a replacement: ${why}`,
    remedies,
    isGroups: true,
    isFinal: skip.kind === "backoff" || skip.kind === "unavailable" || skip.kind === "later",
  };
}

/** @param pinned the nodes must land in the zone */
function requestIn(
  room: Room,
  candidate: GroupCandidate,
  { zone, nodes, pinned, cause }: { zone: string; nodes: number; pinned: boolean; cause: string },
): MoveRequest | Obstacle {
  const { group, namesZones } = candidate;
  const trial = room.capacityPlan.copy();
  let most = nodes;
  for (let count = 0; count < nodes; count += 1) {
    const slot = candidate.nodeIn(zone, pinned, trial);
    if (slot.kind !== "slot") return obstacleOf(slot, candidate, room);
    trial.put(group.name, slot.increase, slot.templateNode.capacity);
    most = slot.increase.range.most;
  }
  const isNamed = pinned && namesZones;
  const total = isNamed ? nodes : most;
  return {
    ...{ group: group.name, nodes: total, units: total * group.unitsPerNode, cause },
    ...{ gamble: false, demands: [], pods: [], evens: [], zonal: isNamed },
    method: isNamed ? "launch" : "resize",
    zones: isNamed ? Array<string>(nodes).fill(zone) : [],
    zone: pinned ? zone : undefined,
    needed: pinned && !isNamed ? nodes : undefined,
  };
}

export function* likeForLike(
  room: Room,
  candidate: GroupCandidate,
  old: Candidate,
  cause: string,
): Sliced<MoveRequest | Obstacle> {
  const { group, counts, namesZones } = candidate;
  const nodes = Math.ceil(old.member.weight / group.unitsPerNode);
  const own = old.member.zone;
  const landings = group.zones.filter((_, index) => counts[index] === Math.min(...counts));
  const anywhere = requestIn(room, candidate, { zone: landings[0] ?? own, nodes, pinned: false, cause });
  if ("why" in anywhere) return anywhere;

  const objections = new Map<string, Obstacle | undefined>();
  for (const zone of group.zones) objections.set(zone, yield* objectionTo(room, candidate, old, { zone, nodes }));
  const suits = (zone: string): boolean => objections.get(zone) === undefined;
  // Its own zone keeps the pods spread as they are, unless AZRebalance would answer that with another launch.
  const rank = (zone: string): number =>
    (landings.includes(zone) || (namesZones && !group.rebalances) ? 0 : 2) + (zone === own ? 0 : 1);
  const [zone] = group.zones.filter(suits).sort((a, b) => rank(a) - rank(b));
  if (zone === undefined) return objections.get(own) ?? [...objections.values()][0] ?? anywhere;
  const keepsZone = namesZones && zone === own && !(landings.length === 1 && landings[0] === own);
  if (landings.every(suits) && !keepsZone) return anywhere;
  const pinned = requestIn(room, candidate, { zone, nodes, pinned: true, cause });
  return "why" in pinned && landings.every(suits) ? anywhere : pinned;
}
