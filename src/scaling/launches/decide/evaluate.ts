import type { Sliced } from "../../../common/slices.ts";
import { describeFilterFailure, type FilterFailure, type NodeInfo, type Pod } from "../../fit/index.ts";
import type { AvailableNodes } from "../../up/decide/available-nodes.ts";
import type { ScaleUpInput } from "../../up/decide/input.ts";
import type { PodEquivalenceGroup } from "../../up/decide/pod-groups.ts";
import { provisionMsOf, revisionOf } from "./input.ts";
import type { GroupReadiness, InstanceWithNode } from "./readiness.ts";
import { backOffWorkload, type Launch } from "./record.ts";
import { isWorkload, workloadKey } from "./workload-key.ts";

/** How long a launch is watched beyond the time that its nodes have to start. */
const probationMs = 15 * 60_000;

/** How long the pods of a dead node may take to be replaced. */
const aftermathMs = 7 * 60_000;

export interface EvaluationInput {
  readonly input: ScaleUpInput;
  /** With the pending pods placed on it where they fit. */
  readonly available: AvailableNodes;
  /** By workload key. */
  readonly demands: ReadonlyMap<string, PodEquivalenceGroup>;
  /** Whether the group's template for a zone suits the pod. */
  readonly suits: (pod: Pod, zone: string) => boolean;
}

interface Case {
  readonly launch: Launch;
  readonly members: readonly InstanceWithNode[];
  /** Those of the members that have or will have a usable node. */
  readonly nodes: readonly { readonly zone: string; readonly info: NodeInfo }[];
  /** The workloads with a pod on these nodes, bound or imagined. */
  readonly hosted: ReadonlySet<string>;
}

type Finding = { readonly why: string; readonly excusable?: boolean } | undefined;

/**
 * Judges every launch by what became of the pods that it was for. Whatever the reason that a workload is again
 * without a node after one, it is charged a strike, and strikes are what bound every loop.
 */
export function* evaluateLaunches(evidence: EvaluationInput, readiness: GroupReadiness): Sliced<void> {
  const { input } = evidence;
  const { now, policy } = input;
  const { group } = readiness;
  const watchMs = provisionMsOf(group, policy) + (group.options.maxStartupMs ?? policy.startupMs) + probationMs;
  for (const launch of readiness.launches.filter(({ stage }) => stage === "filled")) {
    const found = yield* investigate(evidence, readiness, launch);
    const isOver = now - launch.openedAt > watchMs;
    for (const key of launch.demands) {
      const finding = findingFor(evidence, found, key, isOver);
      if (finding) strike(input, launch, key, finding);
      yield;
    }
    if (isOver && found.nodes.length > 0) acquit(input, launch);
    else if (isOver || isSpent(input, found)) close(input, launch);
  }
}

/** Its instances are gone, and pods that turn up pending from now on have nothing to do with that. */
function isSpent({ now, since }: ScaleUpInput, { launch, members }: Case): boolean {
  const isGone = members.every(({ status }) => status === undefined);
  return isGone && now - since.seen(`gone/${launch.id}`, now) > aftermathMs;
}

function findingFor(evidence: EvaluationInput, found: Case, key: string, isOver: boolean): Finding {
  const demand = evidence.demands.get(key);
  if (demand === undefined) return undefined;
  if (demand.pods.length > 0) return whyUnplaced(evidence, found, demand);
  return isOver ? whyUnbound(found, key) : undefined;
}

function* investigate({ available, input }: EvaluationInput, readiness: GroupReadiness, launch: Launch): Sliced<Case> {
  const members = readiness.members.filter((member) => member.launch === launch);
  const nodes = members.flatMap(({ instance: { id, zone } }) => {
    const info = available.byInstance.get(id);
    return info ? [{ zone, info }] : [];
  });
  const hosted = new Set<string>();
  for (const { info } of launch.served.length < launch.demands.length ? nodes : []) {
    const bound = new Set<string>();
    for (const pod of info.pods.filter(isWorkload)) {
      hosted.add(workloadKey(pod));
      if (pod.nodeName !== undefined) bound.add(workloadKey(pod));
    }
    for (const key of launch.demands) {
      if (launch.served.includes(key) || !(bound.has(key) || input.bindings.has(key, info.name))) continue;
      launch.served.push(key);
      forgiveBackoffs(input, launch, nodes);
    }
    yield;
  }
  return { launch, members, nodes, hosted };
}

function forgiveBackoffs({ record }: ScaleUpInput, launch: Launch, nodes: Case["nodes"]): void {
  const reached = (zone: string | undefined): boolean => !zone || nodes.some((node) => node.zone === zone);
  record.backoffs = record.backoffs.filter(
    ({ group, zone, until }) => group !== launch.group || until > launch.openedAt || !reached(zone),
  );
}

const terminated: Finding = { why: "its node was soon terminated", excusable: true };

const hosts = (info: NodeInfo, key: string): boolean => info.pods.some((pod) => workloadKey(pod) === key);

function whyNoNode({ launch, members }: Case, key: string): Finding {
  if (members.some(({ status }) => status === "longUnregistered")) return { why: "its instance never joined" };
  if (!members.some(({ status }) => status === "unready")) return terminated;
  return { why: "its node was not ready", excusable: launch.served.includes(key) };
}

function whyUnplaced(evidence: EvaluationInput, found: Case, { sample }: PodEquivalenceGroup): Finding {
  const { launch, nodes, hosted } = found;
  const key = workloadKey(sample);
  // Nothing was bought. The group's back-off deals with that.
  if (launch.instances.length === 0) return undefined;
  if (nodes.length === 0) return whyNoNode(found, key);
  // Landing in the wrong zone is a foreseen step on the way to the right one.
  const isStep = launch.zonal && launch.method === "resize";
  const candidates = nodes.filter(({ zone }) => !isStep || evidence.suits(sample, zone));
  if (launch.served.includes(key))
    return nodes.some(({ info }) => hosts(info, key)) || candidates.length > 0 ? undefined : terminated;
  if (hosted.has(key)) return undefined;
  if (launch.diverted) return { why: launch.diverted };
  let failure: FilterFailure | undefined;
  for (const { info } of candidates) {
    failure = failureWhenAlone(evidence.input, sample, info);
    // Other pods took the room, so the node was of use.
    if (failure === undefined) return undefined;
  }
  return failure && { why: `the pod did not fit the real node, as ${describeFilterFailure(failure)}` };
}

function failureWhenAlone({ state }: ScaleUpInput, pod: Pod, info: NodeInfo): FilterFailure | undefined {
  state.fork();
  for (const other of info.pods.filter(isWorkload)) state.unplace(other, info);
  const failure = state.checkFit(pod, info);
  state.revert();
  return failure;
}

function whyUnbound({ launch, nodes, hosted }: Case, key: string): Finding {
  const isUsed = nodes.some(({ info }) => info.pods.some((pod) => isWorkload(pod) && pod.nodeName !== undefined));
  if (launch.served.includes(key) || !hosted.has(key) || isUsed) return undefined;
  return { why: "the scheduler did not bind the pod to its node" };
}

function strike(input: ScaleUpInput, launch: Launch, demand: string, finding: NonNullable<Finding>): void {
  const { group, openedAt } = launch;
  const { record, now, policy } = input;
  const revision = revisionOf(input, group) ?? "";
  const aimless = launch.diverted !== undefined;
  backOffWorkload(
    record,
    { group, demand, revision, aimless, openedAt, at: now, excusable: false, ...finding },
    policy,
  );
  launch.demands = launch.demands.filter((key) => key !== demand);
  launch.served = launch.served.filter((key) => key !== demand);
}

function close({ record }: Pick<ScaleUpInput, "record">, launch: Launch): void {
  record.launches = record.launches.filter((other) => other !== launch);
}

/** A launch has proved itself, which restores the budgets of the workloads that it served. */
function acquit(input: Pick<ScaleUpInput, "record">, launch: Launch): void {
  const { record } = input;
  record.strikes = record.strikes.filter(
    ({ group, demand, at }) => group !== launch.group || at > launch.openedAt || !launch.served.includes(demand),
  );
  close(input, launch);
}

/** Scale-down has removed an instance. Its going is no failure, even if its pods found room elsewhere before it came. */
export function recordScaleDown(input: Pick<ScaleUpInput, "record">, instanceId: string): void {
  const launch = input.record.launches.find(({ instances }) => instances.includes(instanceId));
  if (launch?.stage !== "filled") return;
  launch.instances = launch.instances.filter((id) => id !== instanceId);
  if (launch.served.length > 0) acquit(input, launch);
}
