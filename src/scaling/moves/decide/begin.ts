// Lets proposed moves begin, as far as the budgets allow.

import { unique } from "../../../common/collections.ts";
import { digestOf } from "../../../common/digest.ts";
import type { ScaleDownInput } from "../../down/decide/input.ts";
import { Load } from "../../down/decide/load.ts";
import { awaitedPod, cooldownOf } from "../../down/decide/plan.ts";
import { removalReasonOf } from "../../down/decide/removal-reason.ts";
import type { Departure } from "../../down/decide/sizes.ts";
import type { UnremovableReason } from "../../down/decide/unremovable-reason.ts";
import { moveLaunchPrefix } from "../../launches/decide/record.ts";
import { workloadKey } from "../../launches/decide/workload-key.ts";
import type { ScaleUpRequest } from "../../up/decide/requests.ts";
import { historyOf, launchRevisionOf } from "./history.ts";
import type { Step } from "./input.ts";
import type { MoveRequest } from "./like-for-like.ts";
import type { ProposedMove } from "./move.ts";
import { isUnderWay, type Move } from "./record.ts";

/** These keep the record within its size. */
const mostMoves = 50;
const mostWorkloads = 60;

export interface Proposal extends ProposedMove {
  readonly requests: readonly MoveRequest[];
}

const waiting = (text: string): UnremovableReason => ({ code: "WaitingForOtherRemovals", text });

/** The moves that one step begins. */
export class NewMoves {
  readonly begun: Proposal[] = [];
  /** With the IDs that the record knows them by. */
  readonly requests: ScaleUpRequest[] = [];
  readonly #step: Step;
  readonly #down: ScaleDownInput;
  readonly #load: Load;

  /** @param down with the moves under way, and the removals that are about to start */
  constructor(step: Step, down: ScaleDownInput) {
    this.#step = step;
    this.#down = down;
    this.#load = new Load(down);
  }

  /** Why no move of these nodes may begin now, whatever it launches. */
  objectionTo(departures: readonly Departure[]): UnremovableReason | undefined {
    const down = this.#down;
    const { moves } = this.#step.draft;
    for (const departure of departures) {
      const delay =
        cooldownOf(departure.group, departure.evictable.length > 0, down, true) ?? awaitedPod(departure, down);
      if (delay) return delay;
    }
    const objection = this.#load.objectionToMove(departures);
    if (objection) return objection;
    // One move launches while another drains. More would only leave their new nodes idle.
    const evicting = moves.filter((move) => isUnderWay(move) && move.evictions > 0);
    const isFull =
      departures.some(({ evictable }) => evictable.length > 0) && evicting.length >= 2 * down.policy.mostDrains;
    return isFull || moves.length >= mostMoves ? waiting("other moves must end first") : undefined;
  }

  /** Begins the move, or says why it must wait. */
  begin(proposal: Proposal): UnremovableReason | undefined {
    const step = this.#step;
    const old = proposal.nodes.flatMap((name) => step.groupNodes.get(name) ?? []);
    const departures = old.map((groupNode) => {
      const evictable = proposal.evictions.filter(({ nodeName }) => nodeName === groupNode.node.name);
      return { ...groupNode, evictable, removalReason: removalReasonOf(evictable, proposal.reason) };
    });
    const objection = this.objectionTo(departures) ?? this.#awaitedSpot(proposal);
    if (objection) return objection;
    const move = this.#moveOf(proposal, departures);
    this.#load.addMove(departures);
    this.begun.push(proposal);
    step.draft.moves.push(move);
    step.events.push({ move, result: "started" });
    // The pods still run, so they are not told of a scale-up, and a launch that fails is not held against them.
    this.requests.push(
      ...proposal.requests.map((each, index) => ({
        ...each,
        id: move.launches[index]?.id,
        cause: move.cause,
        pods: [],
        demands: [],
      })),
    );
    return undefined;
  }

  /** A launch is the only test of Spot capacity, so one move tries it before others follow. */
  #awaitedSpot({ requests }: Proposal): UnremovableReason | undefined {
    const step = this.#step;
    const { spotProven } = historyOf(step);
    const tried = requests.find(
      ({ group }) =>
        step.groups.get(group)?.group.market === "spot" &&
        !spotProven?.has(group) &&
        step.draft.moves.some(({ launches }) => launches.some((launch) => launch.group === group)),
    );
    return tried && waiting(`a first move to Spot group ${tried.group} must succeed first`);
  }

  #moveOf({ reason, cause, saving, nodes, requests, evictions }: Proposal, departures: readonly Departure[]): Move {
    const step = this.#step;
    const { now, seed } = step.up;
    const id = digestOf([seed, now, nodes]);
    const workloads = unique(evictions.map(workloadKey)).slice(0, mostWorkloads);
    const unready = new Set(
      departures.flatMap(({ evictable }) => evictable.filter(({ ready }) => !ready).map(workloadKey)),
    );
    return {
      ...{ id, reason, cause, saving, workloads },
      ...{ stage: "launching", openedAt: now, steppedAt: now, removed: 0, instances: [], evictions: evictions.length },
      nodes: departures.map(({ node, member, group }) => ({
        name: node.name,
        instance: member.instanceId,
        group: group.name,
      })),
      launches: requests.map(({ group, nodes, units, method, zones, zone, needed }, index) => ({
        ...{ id: `${moveLaunchPrefix}${id}-${index}`, group, nodes, units, needed },
        zone: zone ?? (method === "launch" ? zones[0] : undefined),
      })),
      serving: workloads.filter((key) => !unready.has(key)),
      revision: reason === "cheaper" ? undefined : launchRevisionOf(step, requests[0]?.group ?? ""),
    };
  }
}
