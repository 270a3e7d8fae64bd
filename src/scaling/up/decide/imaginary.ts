import { describeRef } from "../../../api/ref.ts";
import { groupBy } from "../../../common/collections.ts";
import type { Sliced } from "../../../common/slices.ts";
import { listInWords } from "../../../common/text.ts";
import { fullestFirst, type ImaginaryPods, placeImaginary } from "../../fit/imaginary.ts";
import { FirstFit, type Pod } from "../../fit/index.ts";
import type { TrackedLaunches } from "../../launches/decide/track.ts";
import { holderKey } from "../../launches/decide/workload-key.ts";
import type { Placement } from "./existing-nodes.ts";
import type { ScaleUpInput } from "./input.ts";
import { type NewNodesPlan, type PodOutcome, planNewNodes } from "./new-nodes.ts";
import type { NoScaleUpInfo } from "./no-scale-up.ts";
import { type PodEquivalenceGroup, podGroupOf } from "./pod-groups.ts";
import type { ScaleUpRequest } from "./requests.ts";
import { sum } from "./zones.ts";

/** What becomes of the worst off among some imaginary pods. */
export interface ImaginaryOutcome {
  readonly kind: PodOutcome["kind"];
  /** How many of them have room on nodes that are Ready. */
  readonly ready: number;
  /** Why no group adds a node. Absent where none was asked for. */
  readonly explanation?: NoScaleUpInfo;
}

export interface ImaginaryPlan {
  readonly requests: readonly ScaleUpRequest[];
  readonly outcomes: ReadonlyMap<ImaginaryPods, ImaginaryOutcome>;
}

/** Imaginary pods, once they have been tried on the nodes that are Ready or upcoming. */
interface Tried {
  readonly imaginary: ImaginaryPods;
  readonly ready: number;
  readonly unplaced: readonly Pod[];
}

type Nodes = Pick<Placement, "nodes" | "upcoming">;

const worstFirst = ["refused", "deferred", "launches"] as const;

function podGroupsOf(pods: readonly Pod[], unplaced: readonly Pod[] = pods): PodEquivalenceGroup[] {
  const waiting = groupBy(unplaced, ({ shape }) => shape);
  const samples = new Map(pods.map((pod) => [pod.shape, pod]));
  return [...samples].map(([shape, sample]) => ({ ...podGroupOf(sample, undefined), pods: waiting.get(shape) ?? [] }));
}

/** Gives a function that places imaginary pods in the open fork, on Ready nodes where it can. */
function placerOn({ state }: ScaleUpInput, { nodes, upcoming }: Nodes): (imaginary: ImaginaryPods) => Sliced<Tried> {
  const ready = fullestFirst(nodes.filter((info) => !upcoming.has(info)));
  const [onReady, onAny] = [new FirstFit(state, ready), new FirstFit(state, [...ready, ...upcoming.keys()])];
  return function* (imaginary) {
    const placements = yield* placeImaginary(imaginary.pods, imaginary.addsNodes ? onAny : onReady);
    const unplaced = imaginary.pods.filter((pod) => !placements.has(pod));
    return { imaginary, unplaced, ready: [...placements.values()].filter((info) => !upcoming.has(info)).length };
  };
}

/** Places them in the open fork, so that their launches are evaluated as those for real pods are. */
export function* placeForEvaluation(input: ScaleUpInput, nodes: Nodes): Sliced<PodEquivalenceGroup[]> {
  const wanting = input.imaginary?.filter(({ addsNodes }) => addsNodes) ?? [];
  if (wanting.length === 0) return [];
  const place = placerOn(input, nodes);
  const podGroups: PodEquivalenceGroup[] = [];
  for (const imaginary of wanting) podGroups.push(...podGroupsOf(imaginary.pods, (yield* place(imaginary)).unplaced));
  return podGroups;
}

/** An atomic holder has launches to itself, so that they can be undone. Neighbours of other kinds share nodes. */
function inTurns(all: readonly ImaginaryPods[]): ImaginaryPods[][] {
  const turns: ImaginaryPods[][] = [];
  for (const imaginary of all) {
    const last = turns.at(-1);
    if (last && !imaginary.atomic && !last[0]?.atomic) last.push(imaginary);
    else turns.push([imaginary]);
  }
  return turns;
}

/** The request in the name of its holders: its pods can be neither shown nor given Events. */
function forHolders(request: ScaleUpRequest, turn: readonly Tried[]): ScaleUpRequest {
  const uids = new Set(request.pods.map(({ owner }) => owner?.uid));
  const own = turn.filter(({ imaginary }) => uids.has(imaginary.holder.uid)).map(({ imaginary }) => imaginary);
  const holders = own.map(({ holder }) => holder);
  const names = holders.slice(0, 3).map(describeRef);
  const list = listInWords(holders.length > 3 ? [...names, `${holders.length - 3} more`] : names);
  const demands = [...request.demands, ...own.filter(({ atomic }) => atomic).map(({ holder }) => holderKey(holder))];
  return { ...request, pods: [], holders, demands, cause: `${list} ${holders.length > 1 ? "lack" : "lacks"} room` };
}

/** Chooses nodes for the pods of one turn, as for real ones. For an atomic holder, it chooses none unless all fit. */
function* addNodes(
  input: ScaleUpInput,
  launches: TrackedLaunches,
  placed: Placement,
  turn: readonly Tried[],
): Sliced<Pick<NewNodesPlan, "requests" | "outcomes">> {
  const pods = turn.flatMap(({ imaginary, unplaced }) => (imaginary.addsNodes ? unplaced : []));
  if (pods.length === 0) return { requests: [], outcomes: new Map() };
  const { state, policy } = input;
  const waiting = { ...placed, podGroups: podGroupsOf(pods), placements: new Map() };
  const forNoLoadBalancer = { ...input, servedZones: () => undefined };
  if (turn[0]?.imaginary.atomic) {
    state.fork();
    const unbounded = { ...forNoLoadBalancer, policy: { ...policy, maxNodesPerPlan: Number.POSITIVE_INFINITY } };
    const whole = yield* planNewNodes(unbounded, launches, waiting);
    const isShort = [...whole.outcomes.values()].some(({ kind }) => kind === "refused" || kind === "deferred");
    if (!isShort && sum(whole.requests.map(({ nodes }) => nodes)) <= policy.maxNodesPerPlan) {
      state.commit();
      return whole;
    }
    state.revert();
    if (isShort) return { ...whole, requests: [] };
  }
  return yield* planNewNodes(forNoLoadBalancer, launches, waiting);
}

/** @param chosen what new nodes do for the unplaced pods. Undefined when they must wait for the next plan. */
function outcomeOf({ imaginary, ready, unplaced }: Tried, chosen?: NewNodesPlan["outcomes"]): ImaginaryOutcome {
  if (unplaced.length === 0) return { kind: ready === imaginary.pods.length ? "fits" : "awaits", ready };
  if (!imaginary.addsNodes) return { kind: "refused", ready };
  if (chosen === undefined) return { kind: "deferred", ready };
  const byKind = new Map(unplaced.map((pod) => chosen.get(pod)).map((outcome) => [outcome?.kind, outcome]));
  const worst = byKind.get(worstFirst.find((kind) => byKind.has(kind)) ?? "awaits");
  return {
    kind: worst?.kind ?? "awaits",
    ready,
    explanation: worst?.kind === "refused" ? worst.explanation : undefined,
  };
}

/**
 * Finds room for the imaginary pods in what real pods have left. Only one turn adds nodes, and only in a plan that
 * has nothing to do for real pods. The next plan follows at once.
 */
export function* planImaginary(
  input: ScaleUpInput,
  launches: TrackedLaunches,
  placed: Placement,
  real: Pick<NewNodesPlan, "requests" | "outcomes">,
): Sliced<ImaginaryPlan> {
  const { state, imaginary: all = [] } = input;
  const outcomes = new Map<ImaginaryPods, ImaginaryOutcome>();
  const requests: ScaleUpRequest[] = [];
  if (all.length === 0) return { requests, outcomes };
  const isHalted = (input.stale ?? launches.readiness.halt) !== undefined;
  const isBusy = real.requests.length > 0 || [...real.outcomes.values()].some(({ kind }) => kind === "deferred");
  const place = placerOn(input, placed);
  for (const members of inTurns(all)) {
    state.fork();
    const turn: Tried[] = [];
    for (const imaginary of members) turn.push(yield* place(imaginary));
    const mayAdd = !isHalted && !isBusy && requests.length === 0;
    const added = mayAdd ? yield* addNodes(input, launches, placed, turn) : undefined;
    requests.push(...(added?.requests ?? []).map((request) => forHolders(request, turn)));
    for (const tried of turn) outcomes.set(tried.imaginary, outcomeOf(tried, added?.outcomes));
    if (members.every((imaginary) => holdsRoom(imaginary, outcomes.get(imaginary)))) state.commit();
    else state.revert();
  }
  return { requests, outcomes };
}

/** An atomic holder that cannot have all its room keeps none from others, or from scale-down. */
export const holdsRoom = ({ atomic }: ImaginaryPods, outcome: ImaginaryOutcome | undefined): boolean =>
  !atomic || outcome?.kind !== "refused";

/** The nodes that were launched for an atomic holder which has not got all its room, each with a clause. */
export function nodesToUndo(
  { abandoned = [] }: ScaleUpInput,
  { readiness }: TrackedLaunches,
  outcomes: ImaginaryPlan["outcomes"],
): Map<string, string> {
  const refused = [...outcomes].flatMap(([pods, outcome]) => (holdsRoom(pods, outcome) ? [] : [pods.holder]));
  const holders = new Map([...abandoned, ...refused].map((holder) => [holderKey(holder), holder]));
  const nodes = new Map<string, string>();
  for (const { node, launch } of holders.size > 0 ? readiness.groups.flatMap(({ members }) => members) : []) {
    const [holder] = launch?.demands.flatMap((key) => holders.get(key) ?? []) ?? [];
    if (node && holder)
      nodes.set(node.name, `it was launched for ${describeRef(holder)}, which did not get all its nodes`);
  }
  return nodes;
}
