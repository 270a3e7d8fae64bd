import type { Sliced } from "../../../common/slices.ts";
import { Timers } from "../../../common/timers.ts";
import {
  type ClusterState,
  describeFilterFailure,
  type FilterFailure,
  type NodeInfo,
  type Pod,
} from "../../fit/index.ts";
import { TemplateFilter } from "../../groups/decide/template-filter.ts";
import { backOffWorkload } from "./backoff.ts";
import { type LaunchInput, provisionMsOf, revisionOf } from "./input.ts";
import type { GroupReadiness, InstanceWithNode } from "./readiness.ts";
import { draftOf, type Launch, type LaunchDraft, type RecordDraft, removeLaunch } from "./record.ts";
import type { TrackedLaunches } from "./track.ts";
import { isWorkload, workloadKey } from "./workload-key.ts";

/** How long a launch is watched beyond the time that its nodes have to start. */
const probationMs = 15 * 60_000;

/** How long the pods of a dead node may take to be replaced. */
const aftermathMs = 7 * 60_000;

/** Pending pods that the scheduler cannot tell apart. */
interface PodGroup {
  readonly sample: Pod;
  /** Those that fit no existing or upcoming node. */
  readonly pods: readonly Pod[];
}

/** The open fork, once the pending pods have been placed on the nodes that they fit. */
interface PlacedPods {
  /** The real or simulated node of each instance that has or will have a usable one. */
  readonly byInstance: ReadonlyMap<string, NodeInfo>;
  readonly podGroups: readonly PodGroup[];
}

interface EvaluationInput {
  readonly input: LaunchInput;
  readonly draft: RecordDraft;
  readonly timers: Timers;
  readonly byInstance: PlacedPods["byInstance"];
  /** By workload key. */
  readonly pending: ReadonlyMap<string, PodGroup>;
  /** Of the group whose launches are being evaluated. */
  readonly filter: TemplateFilter;
}

interface LaunchOutcome {
  readonly launch: LaunchDraft;
  readonly members: readonly InstanceWithNode[];
  /** Those of the members that have or will have a usable node. */
  readonly nodes: readonly { readonly zone: string; readonly info: NodeInfo; readonly isReady: boolean }[];
  /** The workloads with a pod on these nodes, bound or simulated. */
  readonly hosted: ReadonlySet<string>;
}

type Finding = { readonly why: string; readonly excusable?: boolean } | undefined;

/**
 * Evaluates every launch by what became of the pods that it was for. A launch is fruitless when it did not schedule
 * them, whatever the reason. Its group then backs off for that workload, which is what bounds every loop.
 */
export function* evaluateLaunches(
  input: LaunchInput,
  tracked: TrackedLaunches,
  { byInstance, podGroups }: PlacedPods,
): Sliced<TrackedLaunches> {
  if (input.stale !== undefined || tracked.record.launches.length === 0) return tracked;
  const draft = draftOf(tracked.record);
  const timers = new Timers(input.timers, input.now);
  const pending = yield* byWorkload(podGroups);
  const groups: GroupReadiness[] = [];
  for (const readiness of tracked.readiness.groups) {
    const launches = draft.launches.filter(({ group }) => group === readiness.group.name);
    const relinked = withLaunches(readiness, launches);
    const filter = new TemplateFilter(input, readiness.group);
    for (const launch of launches.filter(({ stage }) => stage === "filled")) {
      yield* evaluate({ input, draft, timers, byInstance, pending, filter }, relinked, launch);
    }
    groups.push(relinked);
  }
  const readiness = { ...tracked.readiness, groups };
  return { ...tracked, record: draft, readiness, timers: { ...tracked.timers, ...timers.toKeep(true) } };
}

/** The same group, with its members pointing at these copies of its launches. */
function withLaunches(readiness: GroupReadiness, launches: readonly Launch[]): GroupReadiness {
  if (launches.length === 0) return readiness;
  const byId = new Map(launches.map((launch) => [launch.id, launch]));
  const members = readiness.members.map((each) => (each.launch ? { ...each, launch: byId.get(each.launch.id) } : each));
  return { ...readiness, launches, members };
}

function* byWorkload(podGroups: readonly PodGroup[]): Sliced<Map<string, PodGroup>> {
  const pending = new Map<string, PodGroup>();
  for (const podGroup of podGroups) {
    const key = workloadKey(podGroup.sample);
    if (podGroup.pods.length > 0 || !pending.has(key)) pending.set(key, podGroup);
    yield;
  }
  return pending;
}

function* evaluate(evaluation: EvaluationInput, readiness: GroupReadiness, launch: LaunchDraft): Sliced<void> {
  const { input, draft, timers } = evaluation;
  const { now, policy } = input;
  const { group } = readiness;
  const watchMs = provisionMsOf(group, policy) + (group.options.maxStartupMs ?? policy.startupMs) + probationMs;
  const found = yield* investigate(evaluation, readiness, launch);
  const isOver = now - launch.openedAt > watchMs;
  for (const key of launch.demands) {
    const finding = findingFor(evaluation, found, key, isOver);
    if (finding) recordFruitless(evaluation, launch, key, finding);
    yield;
  }
  if (isOver && found.nodes.length > 0) recordSuccess(draft, launch);
  else if (isOver || isLongGone(timers, found)) removeLaunch(draft, launch.id);
}

/** Its instances are gone, and pods that turn up pending from now on have nothing to do with that. */
function isLongGone(timers: Timers, { launch, members }: LaunchOutcome): boolean {
  const isGone = members.every(({ status }) => status === undefined);
  return isGone && timers.elapsedMs(`gone/${launch.id}`) > aftermathMs;
}

function findingFor(evaluation: EvaluationInput, found: LaunchOutcome, key: string, isOver: boolean): Finding {
  const podGroup = evaluation.pending.get(key);
  if (podGroup === undefined) return undefined;
  if (podGroup.pods.length > 0) return whyUnplaced(evaluation, found, podGroup);
  return isOver ? whyUnbound(found, key) : undefined;
}

/** An imaginary pod is never bound, and has all that it wants once its node is Ready. */
const isSettled = (pod: Pod, nodeIsReady: boolean): boolean =>
  pod.imaginary ? nodeIsReady : pod.nodeName !== undefined;

function* investigate(
  { input, draft, byInstance }: EvaluationInput,
  readiness: GroupReadiness,
  launch: LaunchDraft,
): Sliced<LaunchOutcome> {
  const members = readiness.members.filter((member) => member.launch === launch);
  const nodes = members.flatMap(({ instance: { id, zone }, status }) => {
    const info = byInstance.get(id);
    return info ? [{ zone, info, isReady: status === "ready" }] : [];
  });
  const hosted = new Set<string>();
  for (const { info, isReady } of launch.served.length < launch.demands.length ? nodes : []) {
    const bound = new Set<string>();
    for (const pod of info.pods.filter(isWorkload)) {
      hosted.add(workloadKey(pod));
      if (isSettled(pod, isReady)) bound.add(workloadKey(pod));
    }
    for (const key of launch.demands) {
      if (launch.served.includes(key) || !(bound.has(key) || input.boundPods.has(key, info.name))) continue;
      launch.served.push(key);
      clearBackoffs(draft, launch, nodes);
    }
    yield;
  }
  return { launch, members, nodes, hosted };
}

function clearBackoffs(draft: RecordDraft, launch: Launch, nodes: LaunchOutcome["nodes"]): void {
  const reached = (zone: string | undefined): boolean => !zone || nodes.some((node) => node.zone === zone);
  draft.backoffs = draft.backoffs.filter(
    ({ group, zone, until }) => group !== launch.group || until > launch.openedAt || !reached(zone),
  );
}

const terminated: Finding = { why: "its node was soon terminated", excusable: true };

const hosts = (info: NodeInfo, key: string): boolean => info.pods.some((pod) => workloadKey(pod) === key);

function whyNoNode({ launch, members }: LaunchOutcome, key: string): Finding {
  if (members.some(({ status }) => status === "longUnregistered")) return { why: "its instance never joined" };
  if (!members.some(({ status }) => status === "unready")) return terminated;
  return { why: "its node was not ready", excusable: launch.served.includes(key) };
}

function whyUnplaced(evaluation: EvaluationInput, found: LaunchOutcome, { sample }: PodGroup): Finding {
  const { launch, nodes, hosted } = found;
  const key = workloadKey(sample);
  // Nothing was launched. The group's back-off deals with that.
  if (launch.instances.length === 0) return undefined;
  if (nodes.length === 0) return whyNoNode(found, key);
  // Landing in the wrong zone is a foreseen step on the way to the right one.
  const isStep = launch.zonal && launch.method === "resize";
  const candidates = nodes.filter(({ zone }) => !isStep || evaluation.filter.mayFitIn(sample, zone));
  if (launch.served.includes(key))
    return nodes.some(({ info }) => hosts(info, key)) || candidates.length > 0 ? undefined : terminated;
  if (hosted.has(key)) return undefined;
  if (launch.diverted) return { why: launch.diverted };
  let failure: FilterFailure | undefined;
  for (const { info } of candidates) {
    failure = failureWhenAlone(evaluation.input.state, sample, info);
    // Other pods took the room, so the node was of use.
    if (failure === undefined) return undefined;
  }
  return failure && { why: `the pod did not fit the real node, as ${describeFilterFailure(failure)}` };
}

function failureWhenAlone(state: ClusterState, pod: Pod, info: NodeInfo): FilterFailure | undefined {
  state.fork();
  for (const other of info.pods.filter(isWorkload)) state.unplace(other, info);
  const failure = state.checkFit(pod, info);
  state.revert();
  return failure;
}

function whyUnbound({ launch, nodes, hosted }: LaunchOutcome, key: string): Finding {
  const isUsed = nodes.some(({ info }) => info.pods.some((pod) => isWorkload(pod) && pod.nodeName !== undefined));
  if (launch.served.includes(key) || !hosted.has(key) || isUsed) return undefined;
  return { why: "the scheduler did not bind the pod to its node" };
}

function recordFruitless(
  { input, draft }: EvaluationInput,
  launch: LaunchDraft,
  key: string,
  finding: NonNullable<Finding>,
): void {
  const { group, openedAt } = launch;
  const revision = revisionOf(input, group) ?? "";
  const aimless = launch.diverted !== undefined;
  const fruitless = { group, demand: key, revision, aimless, openedAt, at: input.now, excusable: false, ...finding };
  backOffWorkload(draft, fruitless, input.policy);
  launch.demands = launch.demands.filter((other) => other !== key);
  launch.served = launch.served.filter((other) => other !== key);
}

/** A launch that has proved itself ends, and restores the budgets of the workloads that it served. */
function recordSuccess(draft: RecordDraft, launch: Launch): void {
  draft.strikes = draft.strikes.filter(
    ({ group, demand, at }) => group !== launch.group || at > launch.openedAt || !launch.served.includes(demand),
  );
  removeLaunch(draft, launch.id);
}

/** Scale-down has removed an instance. That is no failure, even if its pods found room elsewhere before it came. */
export function recordScaleDown(draft: RecordDraft, instanceId: string): void {
  const launch = draft.launches.find(({ instances }) => instances.includes(instanceId));
  if (launch?.stage !== "filled") return;
  launch.instances = launch.instances.filter((id) => id !== instanceId);
  if (launch.served.length > 0) recordSuccess(draft, launch);
}
