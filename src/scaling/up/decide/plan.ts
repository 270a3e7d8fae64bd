import type { Sliced } from "../../../common/slices.ts";
import type { ImaginaryPods } from "../../fit/imaginary.ts";
import type { Pod } from "../../fit/index.ts";
import { evaluateLaunches } from "../../launches/decide/evaluate.ts";
import { draftOf, type LaunchRecord, updateLaunches } from "../../launches/decide/record.ts";
import { type TrackedLaunches, trackLaunches } from "../../launches/decide/track.ts";
import { findUnregistered, type UnregisteredInstance } from "../../launches/decide/unregistered.ts";
import { workloadKey } from "../../launches/decide/workload-key.ts";
import { type Placement, placeOnExistingNodes } from "./existing-nodes.ts";
import { holdsRoom, type ImaginaryPlan, nodesToUndo, placeForEvaluation, planImaginary } from "./imaginary.ts";
import type { ScaleUpInput } from "./input.ts";
import { type NewNodesPlan, type PodOutcome, planNewNodes } from "./new-nodes.ts";

/** Its `record` and `timers` are for the caller to keep, or to drop if the plan was only a what-if. */
export interface ScaleUpPlan
  extends TrackedLaunches,
    Omit<NewNodesPlan, "evened">,
    Pick<Placement, "nextAt" | "misannotated" | "totals"> {
  readonly unregistered: readonly UnregisteredInstance[];
  /** The nodes that scale-down must leave alone, each with a clause. */
  readonly reserved: ReadonlyMap<string, string>;
  /** The interrupted nodes whose pods all fit on nodes that are Ready. */
  readonly drainable: ReadonlySet<string>;
  readonly imaginary: ImaginaryPlan["outcomes"];
  /** The imaginary pods whose room scale-down and moves must keep. */
  readonly holding: readonly ImaginaryPods[];
  /** The nodes of atomic launches that fell short, each with a clause. */
  readonly undone: ReadonlyMap<string, string>;
}

/** Decides which nodes to add. It needs an open fork, leaves its simulation there, and changes nothing else. */
export function* planScaleUp(input: ScaleUpInput, stored: LaunchRecord): Sliced<ScaleUpPlan> {
  const tracked = trackLaunches(input, stored);
  yield;
  const placed = yield* placeOnExistingNodes(input, tracked);
  const launches = yield* evaluateWithImaginary(input, tracked, placed);
  const { evened, ...newNodes } = yield* planNewNodes(input, launches, placed);
  const imaginary = yield* planImaginary(input, launches, placed, newNodes);

  const record = draftOf(launches.record);
  updateLaunches(record, evened, { evened: true });
  const { readiness } = launches;
  const { nextAt, misannotated, totals, byInstance, displaced } = placed;
  const isHalted = (input.stale ?? readiness.halt) !== undefined;
  return {
    ...launches,
    ...newNodes,
    ...withoutSettled(displaced, newNodes.outcomes),
    ...{ record, nextAt, misannotated, totals },
    requests: [...newNodes.requests, ...imaginary.requests],
    imaginary: imaginary.outcomes,
    holding: [...imaginary.outcomes].flatMap(([pods, outcome]) => (holdsRoom(pods, outcome) ? [pods] : [])),
    undone: nodesToUndo(input, launches, imaginary.outcomes),
    unregistered: isHalted ? [] : readiness.groups.flatMap((group) => findUnregistered(input.state, group, byInstance)),
    reserved: yield* reserve(input, launches, newNodes.outcomes),
  };
}

function* evaluateWithImaginary(
  input: ScaleUpInput,
  tracked: TrackedLaunches,
  placed: Placement,
): Sliced<TrackedLaunches> {
  if (tracked.record.launches.length === 0) return tracked;
  input.state.fork();
  const podGroups = [...placed.podGroups, ...(yield* placeForEvaluation(input, placed))];
  const evaluated = yield* evaluateLaunches(input, tracked, { ...placed, podGroups });
  input.state.revert();
  return evaluated;
}

/** A pod that still runs on an interrupted node, and has a place to move to, is not waiting for anything. */
function withoutSettled(
  displaced: Placement["displaced"],
  all: ReadonlyMap<Pod, PodOutcome>,
): Pick<ScaleUpPlan, "outcomes" | "drainable"> {
  const outcomes = new Map(all);
  const drainable = new Set<string>();
  for (const [name, pods] of displaced) {
    for (const pod of pods) if (outcomes.get(pod)?.kind === "fits") outcomes.delete(pod);
    if (!pods.some((pod) => outcomes.has(pod))) drainable.add(name);
  }
  return { outcomes, drainable };
}

/** Removing a node that landed in the wrong zone would make that zone the emptiest again, and start the loop. */
function* reserve(
  input: ScaleUpInput,
  { record, readiness }: TrackedLaunches,
  outcomes: ReadonlyMap<Pod, PodOutcome>,
): Sliced<Map<string, string>> {
  const waiting = new Set<string>();
  for (const [pod, { kind }] of record.launches.length > 0 ? outcomes : []) {
    if (kind !== "refused") waiting.add(workloadKey(pod));
    yield;
  }
  const reserved = new Map<string, string>();
  for (const { node, namesake, status, launch } of readiness.groups.flatMap(({ members }) => members)) {
    if (node === undefined) continue;
    if (namesake) reserved.set(node.name, `node ${namesake} has the same instance, and one of the two must be deleted`);
    else if (status === "notStarted") reserved.set(node.name, `it is still starting: ${input.awaited(node)}`);
    else if (launch?.demands.some((key) => waiting.has(key) && (launch.zonal || !launch.served.includes(key)))) {
      reserved.set(node.name, "it was launched for pods that are still pending");
    }
  }
  return reserved;
}
