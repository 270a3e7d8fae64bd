// What a move has achieved, once its old nodes are gone.

import { kubectl } from "../../../api/kubectl.ts";
import { keyOf } from "../../../api/ref.ts";
import { pods, refTo } from "../../../api/resources.ts";
import { unique } from "../../../common/collections.ts";
import { isFinished, type Node, type Pod } from "../../fit/index.ts";
import { isActive } from "../../groups/decide/group.ts";
import { isForMove } from "../../launches/decide/record.ts";
import { workloadKey } from "../../launches/decide/workload-key.ts";
import { backOff, launchRevisionOf, recordProof } from "./history.ts";
import type { MoveEvent, MoveProblem, Step } from "./input.ts";
import type { Move } from "./record.ts";

/** An evicted pod that finds no room has asked for a node within this time. */
const settlingMs = 60_000;
/** The pods on a new node have this long to become Ready. */
const proofMs = 15 * 60_000;
const didNotWork = "a new node or its pods did not stay Ready";

const groupsOf = ({ launches }: Move): string[] => unique(launches.map(({ group }) => group));

function newNodesOf({ groups }: Step, move: Move): Node[] {
  return groupsOf(move)
    .flatMap((group) => groups.get(group)?.members ?? [])
    .flatMap(({ instance, node }) =>
      node && isActive(instance) && move.instances.includes(instance.id) ? [node] : [],
    );
}

/** A new node that is not Ready, or a pod on one that is not, though its workload was before. */
function firstUnready(step: Step, move: Move): { node: Node; pod?: Pod } | undefined {
  const isAiling = (pod: Pod): boolean =>
    !pod.ready && pod.deletedAt === undefined && !isFinished(pod) && move.serving.includes(workloadKey(pod));
  for (const node of newNodesOf(step, move)) {
    const pod = step.down.state.nodes.get(node.name)?.pods.find(isAiling);
    if (!node.ready) return { node };
    if (pod) return { node, pod };
  }
  return undefined;
}

function end({ draft, events }: Step, event: MoveEvent): void {
  draft.moves = draft.moves.filter((each) => each !== event.move);
  draft.completed.push(...event.move.launches.map(({ id }) => id));
  events.push(event);
}

function finish(step: Step, move: Move): void {
  const { drainingSince = move.steppedAt, steppedAt, workloads } = move;
  const stranded = step.tracked.record.launches
    .filter((each) => !isForMove(each) && each.openedAt >= drainingSince && each.openedAt <= steppedAt + settlingMs)
    .flatMap(({ demands }) => demands.filter((key) => workloads.includes(key)));
  if (newNodesOf(step, move).length > 0) for (const group of groupsOf(move)) recordProof(step, group);
  const why = "the pods that it evicted needed another node";
  for (const key of unique(stranded))
    backOff(step, { of: "workload", key }, "a move lately left one of its pods without room");
  end(step, stranded.length > 0 ? { move, result: "fruitless", why } : { move, result: "completed" });
}

/** Whoever shortens --scale-down-unneeded-time wants quick results, but not before the evicted pods have their nodes. */
function isSettling({ down }: Step, { evictions, workloads }: Move, elapsedMs: number): boolean {
  if (evictions === 0 || elapsedMs >= settlingMs) return false;
  if (elapsedMs < down.policy.groupDefaults.unneededMs / 10) return true;
  return [...down.state.pending.values()].some((pod) => workloads.includes(workloadKey(pod)));
}

/** Why a retirement that has stopped need hold back the group's others no longer, though its new node never worked. */
function whyResumed(step: Step, move: Move, group: string): string | undefined {
  const { maxAgeMs, replacesOutdated } = step.options.get(move.nodes[0]?.group ?? "") ?? {};
  if (!maxAgeMs && !replacesOutdated) return "retirement is off in its group";
  if ((launchRevisionOf(step, group) ?? move.revision) !== move.revision) return `group ${group} has been edited`;
  if (newNodesOf(step, move).length > 0) return undefined;
  backOff(step, { of: "launch", key: group, wait: "longest" }, didNotWork);
  return didNotWork;
}

/** Ends a move that is `checking` or `stopped`, when its outcome is known. */
export function checkOutcome(step: Step, move: Move): void {
  const elapsedMs = step.down.now - move.steppedAt;
  if (isSettling(step, move, elapsedMs)) return;
  const why = move.stage === "stopped" ? whyResumed(step, move, groupsOf(move)[0] ?? "") : undefined;
  if (why !== undefined) end(step, { move, result: "abandoned", why });
  else if (firstUnready(step, move) === undefined) finish(step, move);
  else if (move.stage === "checking" && elapsedMs >= proofMs) {
    for (const key of groupsOf(move)) backOff(step, { of: "launch", key, wait: "longest" }, didNotWork);
    if (move.reason === "cheaper") end(step, { move, result: "fruitless", why: didNotWork });
    else move.stage = "stopped";
  }
}

export function stoppedProblem(step: Step, move: Move): MoveProblem | undefined {
  const unready = move.stage === "stopped" ? firstUnready(step, move) : undefined;
  if (unready === undefined) return undefined;
  const { node, pod } = unready;
  const group = move.nodes[0]?.group ?? "";
  const fault = pod ? `pod ${keyOf(pod)} is not Ready on new node ${node.name}` : `new node ${node.name} is not Ready`;
  const look = kubectl("describe", pod ? refTo(pods, pod) : { apiVersion: "v1", kind: "Node", name: node.name });
  return {
    code: "RetirementStopped",
    about: { nodeGroups: [group] },
    evidence: `No more nodes of group ${group} are retired, as ${fault}.`,
    remedy: ["Retirement resumes once it is Ready, or the group's launch template is corrected. See why: ", look],
  };
}
