import type { Problem } from "../../../changes/problem.ts";
import type { Sliced } from "../../../common/slices.ts";
import type { Pod } from "../../fit/index.ts";
import { evaluateLaunches } from "../../launches/decide/evaluate.ts";
import type { ScaleUpFailure } from "../../launches/decide/input.ts";
import { type ClusterReadiness, computeReadiness } from "../../launches/decide/readiness.ts";
import { trackLaunches } from "../../launches/decide/track.ts";
import { findUnregistered, type UnregisteredInstance } from "../../launches/decide/unregistered.ts";
import { workloadKey } from "../../launches/decide/workload-key.ts";
import { zoneProblem } from "../../traffic/decide/served-zones.ts";
import { type AvailableNodes, addUpcomingNodes } from "./available-nodes.ts";
import { podsOnInterruptedNodes } from "./displaced.ts";
import { reservationsOf } from "./earmarks.ts";
import { GroupCandidate } from "./group-candidate.ts";
import type { ScaleUpInput } from "./input.ts";
import { explain, type NoScaleUpInfo } from "./no-scale-up.ts";
import type { ResourceTotals } from "./options.ts";
import { PlannedCapacity } from "./planned-capacity.ts";
import { groupPendingPods, type Pending, type PodEquivalenceGroup } from "./pod-groups.ts";
import { requestsForGroups, requestsForPods, type ScaleUpRequest } from "./requests.ts";
import { ScaleUpSimulator } from "./simulator.ts";

/** What is to become of a pending pod. */
export type PodOutcome =
  | { readonly kind: "fits"; readonly node: string }
  | { readonly kind: "awaits"; readonly group: string }
  | { readonly kind: "buys"; readonly group: string; readonly zone: string }
  /** The next plan will know more. */
  | { readonly kind: "deferred" }
  | { readonly kind: "refused"; readonly explanation: NoScaleUpInfo };

export interface ScaleUpPlan extends Omit<Pending, "podGroups"> {
  readonly readiness: ClusterReadiness;
  readonly requests: readonly ScaleUpRequest[];
  readonly outcomes: ReadonlyMap<Pod, PodOutcome>;
  readonly unregistered: readonly UnregisteredInstance[];
  readonly failedLaunches: readonly ScaleUpFailure[];
  /** The nodes that scale-down must leave alone, each with a clause. */
  readonly reserved: ReadonlyMap<string, string>;
  /** The interrupted nodes whose pods all fit on nodes that are Ready. */
  readonly drainable: ReadonlySet<string>;
  /** For the pods whose new nodes their load balancers will not reach. */
  readonly unserved: readonly Problem[];
  /** With the nodes that are on their way. */
  readonly totals: ResourceTotals;
  /** By group bought from: the groups that balancing left out, and how each differs. */
  readonly unlike: ReadonlyMap<string, ReadonlyMap<string, string>>;
}

/** Decides what to buy, across all groups and zones. It needs an open fork, and leaves what it imagined there. */
export function* planScaleUp(input: ScaleUpInput): Sliced<ScaleUpPlan> {
  const isBlind = input.stale !== undefined;
  const failedLaunches = isBlind ? [] : trackLaunches(input);
  const readiness = computeReadiness(input);
  yield;
  const displaced = podsOnInterruptedNodes(input, readiness);
  const { podGroups, ...pending } = yield* groupPendingPods(input, [...displaced.values()].flat());
  const available = yield* addUpcomingNodes(input, readiness, podGroups);
  const simulator = new ScaleUpSimulator(input, podGroups, available.nodes);
  yield* simulator.claim(reservationsOf(input, readiness, available));
  yield* simulator.settle();
  if (!isBlind) yield* judge(input, readiness, available, podGroups);

  const candidates = readiness.groups.map((group) => new GroupCandidate(input, group, available));
  const capacityPlan = new PlannedCapacity(available.totals, input.policy);
  const halt = input.stale ?? readiness.halt;
  const requests: ScaleUpRequest[] = [];
  if (halt === undefined) {
    yield* simulator.addNodes(candidates, capacityPlan);
    requests.push(
      ...(yield* requestsForPods(candidates, capacityPlan, simulator)),
      ...requestsForGroups(input, candidates, capacityPlan),
    );
  }
  const outcomes = outlooksOfPlaced(simulator, available);
  for (const podGroup of simulator.unplaced) {
    const outcome = halt ? halted(halt) : refused(explain(input, candidates, podGroup, capacityPlan));
    for (const pod of podGroup.pods) outcomes.set(pod, outcome);
    yield;
  }
  const unregistered =
    halt === undefined ? readiness.groups.flatMap((group) => findUnregistered(input, group, available)) : [];
  const reserved = yield* reserve(input, readiness, outcomes);
  const drainable = settleDisplaced(displaced, outcomes);
  input.since.sweep();
  input.bindings.prune(input.record, (name) => input.state.realNodes.has(name));
  return {
    ...pending,
    readiness,
    requests,
    outcomes,
    unregistered,
    failedLaunches,
    reserved,
    drainable,
    unserved: unservedOf(input, simulator, outcomes),
    totals: available.totals,
    unlike: simulator.unlike,
  };
}

function* judge(
  input: ScaleUpInput,
  readiness: ClusterReadiness,
  available: AvailableNodes,
  all: readonly PodEquivalenceGroup[],
): Sliced<void> {
  const watched = readiness.groups.filter(({ launches }) => launches.length > 0);
  const podGroups = new Map<string, PodEquivalenceGroup>();
  for (const podGroup of watched.length > 0 ? all : []) {
    const key = workloadKey(podGroup.sample);
    if (podGroup.pods.length > 0 || !podGroups.has(key)) podGroups.set(key, podGroup);
    yield;
  }
  for (const group of watched) {
    const candidate = new GroupCandidate(input, group, available);
    const suits = (pod: Pod, zone: string): boolean =>
      candidate.templates
        .filter((template) => template.zone === zone)
        .some((template) =>
          [template, ...template.variants].some((templateNode) => !candidate.checkFit(pod, templateNode)),
        );
    yield* evaluateLaunches({ input, available, demands: podGroups, suits }, group);
  }
}

function outlooksOfPlaced({ placements, added }: ScaleUpSimulator, { upcoming }: AvailableNodes): Map<Pod, PodOutcome> {
  const byNode = new Map(
    added.map(({ info, group, zone }): [typeof info, PodOutcome] => [info, { kind: "buys", group, zone }]),
  );
  for (const [info, group] of upcoming) byNode.set(info, { kind: "awaits", group });
  return new Map([...placements].map(([pod, info]) => [pod, byNode.get(info) ?? { kind: "fits", node: info.name }]));
}

/** A pod that still runs, and has a place to go to, is not waiting for anything. */
function settleDisplaced(displaced: ReadonlyMap<string, readonly Pod[]>, outcomes: Map<Pod, PodOutcome>): Set<string> {
  const drainable = new Set<string>();
  for (const [name, pods] of displaced) {
    for (const pod of pods) if (outcomes.get(pod)?.kind === "fits") outcomes.delete(pod);
    if (!pods.some((pod) => outcomes.has(pod))) drainable.add(name);
  }
  return drainable;
}

function unservedOf(
  { servedZones }: ScaleUpInput,
  { placements }: ScaleUpSimulator,
  outcomes: ReadonlyMap<Pod, PodOutcome>,
): Problem[] {
  return [...placements].flatMap(([pod, info]) => {
    const kind = outcomes.get(pod)?.kind;
    return kind === "buys" || kind === "awaits" ? (zoneProblem(pod, info, servedZones(pod)) ?? []) : [];
  });
}

function refused(explanation: NoScaleUpInfo): PodOutcome {
  const isDeferred = explanation.reasons.some(({ skip }) => skip.kind === "later");
  return isDeferred ? { kind: "deferred" } : { kind: "refused", explanation };
}

function halted(why: string): PodOutcome {
  const explanation = {
    evidence: `Scaling is halted: ${why}.`,
    remedy: "It resumes once that is mended.",
    reasons: [],
  };
  return { kind: "refused", explanation };
}

/** Removing a node that landed in the wrong zone would make that zone the emptiest again, and start the loop. */
function* reserve(
  input: ScaleUpInput,
  readiness: ClusterReadiness,
  outcomes: ReadonlyMap<Pod, PodOutcome>,
): Sliced<Map<string, string>> {
  const waiting = new Set<string>();
  for (const [pod, { kind }] of input.record.launches.length > 0 ? outcomes : []) {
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
