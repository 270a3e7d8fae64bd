import type { Problem } from "../../../changes/problem.ts";
import type { Sliced } from "../../../common/slices.ts";
import type { NodeInfo, Pod } from "../../fit/index.ts";
import type { TrackedLaunches } from "../../launches/decide/track.ts";
import { zoneProblem } from "../../traffic/decide/served-zones.ts";
import type { Placement } from "./existing-nodes.ts";
import { GroupCandidate } from "./group-candidate.ts";
import type { PackedPods, ScaleUpInput } from "./input.ts";
import { explain, type NoScaleUpInfo } from "./no-scale-up.ts";
import { PlannedCapacity } from "./planned-capacity.ts";
import { PodPlacer } from "./pod-placer.ts";
import type { PriceChoice } from "./price-choice.ts";
import { requestsForGroups, requestsForPods, type ScaleUpRequest } from "./requests.ts";
import { ScaleUpSimulator } from "./simulator.ts";

/** What is to become of a pending pod. */
export type PodOutcome =
  | { readonly kind: "fits"; readonly node: string }
  | { readonly kind: "awaits"; readonly group: string }
  | { readonly kind: "launches"; readonly group: string; readonly zone: string }
  /** The next plan will know more. */
  | { readonly kind: "deferred" }
  | { readonly kind: "refused"; readonly explanation: NoScaleUpInfo };

export interface NewNodesPlan {
  readonly requests: readonly ScaleUpRequest[];
  /** For every pending pod, those that were placed before too. */
  readonly outcomes: ReadonlyMap<Pod, PodOutcome>;
  /** For the pods whose new nodes their load balancers will not reach. */
  readonly unserved: readonly Problem[];
  /** By group that grows: the groups that balancing left out, and how each differs. */
  readonly unlike: ReadonlyMap<string, ReadonlyMap<string, string>>;
  /** What the price expander chose, where it is in use. */
  readonly priced: readonly PriceChoice[];
  readonly packed: PackedPods;
  /** The IDs of the zonal launches that get no surplus nodes. */
  readonly evened: readonly string[];
}

/** Chooses nodes, across all groups and zones, for the pods that have no place. It adds them to the open fork. */
export function* planNewNodes(
  input: ScaleUpInput,
  { record, readiness }: TrackedLaunches,
  placed: Placement,
): Sliced<NewNodesPlan> {
  const { state, policy, servedZones } = input;
  const candidates = readiness.groups.map((group) => new GroupCandidate(input, record, group, placed));
  const capacityPlan = new PlannedCapacity(placed.totals, policy);
  const placer = new PodPlacer(state, placed.podGroups, placed.nodes);
  const simulator = new ScaleUpSimulator(input, placer);
  const halt = input.stale ?? readiness.halt;
  const eligible = halt === undefined ? candidates : [];
  if (halt === undefined) yield* simulator.addNodes(eligible, capacityPlan);
  const forPods = yield* requestsForPods(eligible, capacityPlan, simulator.added, placer.placements);
  const { requests, evened } = requestsForGroups(policy, eligible, capacityPlan);

  const byNode = new Map<NodeInfo, PodOutcome>();
  for (const [info, group] of placed.upcoming) byNode.set(info, { kind: "awaits", group });
  for (const { info, group, zone } of simulator.added) byNode.set(info, { kind: "launches", group, zone });
  const outcomes = new Map<Pod, PodOutcome>();
  const unserved: Problem[] = [];
  for (const [pod, info] of [...placed.placements, ...placer.placements]) {
    outcomes.set(pod, byNode.get(info) ?? { kind: "fits", node: info.name });
    const problem = byNode.has(info) ? zoneProblem(pod, info, servedZones(pod)) : undefined;
    if (problem) unserved.push(problem);
  }
  for (const podGroup of placer.unplaced) {
    const outcome = halt ? halted(halt) : refused(explain(input, candidates, podGroup, capacityPlan));
    for (const pod of podGroup.pods) outcomes.set(pod, outcome);
    yield;
  }
  const packed = packedPods(policy.expanders.includes("price") ? byNode : new Map(), outcomes);
  return {
    packed,
    requests: [...forPods, ...requests],
    outcomes,
    unserved,
    unlike: simulator.unlike,
    priced: simulator.priced,
    evened,
  };
}

function packedPods(byNode: ReadonlyMap<NodeInfo, PodOutcome>, outcomes: ReadonlyMap<Pod, PodOutcome>): PackedPods {
  const packed = new Map<string, string[]>();
  for (const [{ pods }, outcome] of byNode) {
    if (!("group" in outcome)) continue;
    const uids = packed.get(outcome.group) ?? [];
    for (const pod of pods) if (outcomes.has(pod)) uids.push(pod.uid);
    packed.set(outcome.group, uids);
  }
  return packed;
}

function refused(explanation: NoScaleUpInfo): PodOutcome {
  const isDeferred = explanation.reasons.some(({ skip }) => skip.kind === "later");
  return isDeferred ? { kind: "deferred" } : { kind: "refused", explanation };
}

function halted(why: string): PodOutcome {
  const explanation = {
    evidence: `Scaling is halted: ${why}.`,
    remedy: "It resumes once that is fixed.",
    reasons: [],
  };
  return { kind: "refused", explanation };
}
