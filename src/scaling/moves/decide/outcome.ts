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
/** The pods on a retirement's new node have this long to become Ready. */
const proofMs = 15 * 60_000;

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

/** Ends a move that is `checking` or `stopped`, when its outcome is known. */
export function checkOutcome(step: Step, move: Move): void {
  const elapsedMs = step.down.now - move.steppedAt;
  const [group = ""] = groupsOf(move);
  if (move.evictions > 0 && elapsedMs < settlingMs) return;
  if (move.stage === "stopped" && (launchRevisionOf(step, group) ?? move.revision) !== move.revision) {
    end(step, { move, result: "abandoned", why: `group ${group} has been edited since its new node failed` });
  } else if (move.stage === "stopped" && newNodesOf(step, move).length === 0) {
    const why = "the last new node did not work";
    backOff(step, { of: "launch", key: group, wait: "longest" }, why);
    end(step, { move, result: "abandoned", why });
  } else if (move.reason === "cheaper" || firstUnready(step, move) === undefined) finish(step, move);
  else if (elapsedMs >= proofMs) move.stage = "stopped";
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
