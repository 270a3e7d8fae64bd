import type { Sliced } from "../../../common/slices.ts";
import { describeMisfit, type Misfit, type NodeInfo, type Pod } from "../../fit/index.ts";
import type { Supply } from "../../up/decide/available-nodes.ts";
import type { Situation } from "../../up/decide/input.ts";
import type { Demand } from "../../up/decide/pod-groups.ts";
import { provisionMsOf, revisionOf } from "./input.ts";
import type { GroupCensus, Member } from "./readiness.ts";
import { addStrike, type Launch } from "./record.ts";
import { isWorkload, workloadKey } from "./workload-key.ts";

/** How long a launch is watched beyond the time that its nodes have to start. */
const probationMs = 15 * 60_000;

/** How long the pods of a dead node may take to be replaced. */
const aftermathMs = 7 * 60_000;

export interface Evidence {
  readonly situation: Situation;
  /** With the pending pods placed on it where they fit. */
  readonly supply: Supply;
  /** By workload key. */
  readonly demands: ReadonlyMap<string, Demand>;
  /** Whether the group's template for a zone suits the pod. */
  readonly suits: (pod: Pod, zone: string) => boolean;
}

interface Case {
  readonly launch: Launch;
  readonly members: readonly Member[];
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
export function* judgeLaunches(evidence: Evidence, census: GroupCensus): Sliced<void> {
  const { situation } = evidence;
  const { now, policy } = situation;
  const { group } = census;
  const watchMs = provisionMsOf(group, policy) + (group.options.maxStartupMs ?? policy.startupMs) + probationMs;
  for (const launch of census.launches.filter(({ stage }) => stage === "filled")) {
    const found = yield* investigate(evidence, census, launch);
    const isOver = now - launch.openedAt > watchMs;
    for (const key of launch.demands) {
      const finding = findingFor(evidence, found, key, isOver);
      if (finding) strike(situation, launch, key, finding);
      yield;
    }
    if (isOver && found.nodes.length > 0) acquit(situation, launch);
    else if (isOver || isSpent(situation, found)) close(situation, launch);
  }
}

/** Its instances are gone, and pods that turn up pending from now on have nothing to do with that. */
function isSpent({ now, since }: Situation, { launch, members }: Case): boolean {
  const isGone = members.every(({ standing }) => standing === undefined);
  return isGone && now - since.seen(`gone/${launch.id}`, now) > aftermathMs;
}

function findingFor(evidence: Evidence, found: Case, key: string, isOver: boolean): Finding {
  const demand = evidence.demands.get(key);
  if (demand === undefined) return undefined;
  if (demand.pods.length > 0) return whyUnplaced(evidence, found, demand);
  return isOver ? whyUnbound(found, key) : undefined;
}

function* investigate({ supply, situation }: Evidence, census: GroupCensus, launch: Launch): Sliced<Case> {
  const members = census.members.filter((member) => member.launch === launch);
  const nodes = members.flatMap(({ instance: { id, zone } }) => {
    const info = supply.byInstance.get(id);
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
      if (launch.served.includes(key) || !(bound.has(key) || situation.bindings.has(key, info.name))) continue;
      launch.served.push(key);
      forgiveBackoffs(situation, launch, nodes);
    }
    yield;
  }
  return { launch, members, nodes, hosted };
}

function forgiveBackoffs({ ledger }: Situation, launch: Launch, nodes: Case["nodes"]): void {
  const reached = (zone: string | undefined): boolean => !zone || nodes.some((node) => node.zone === zone);
  ledger.backoffs = ledger.backoffs.filter(
    ({ group, zone, until }) => group !== launch.group || until > launch.openedAt || !reached(zone),
  );
}

const terminated: Finding = { why: "its node was soon terminated", excusable: true };

const hosts = (info: NodeInfo, key: string): boolean => info.pods.some((pod) => workloadKey(pod) === key);

function whyNoNode({ launch, members }: Case, key: string): Finding {
  if (members.some(({ standing }) => standing === "longUnregistered")) return { why: "its instance never joined" };
  if (!members.some(({ standing }) => standing === "unready")) return terminated;
  return { why: "its node was not ready", excusable: launch.served.includes(key) };
}

function whyUnplaced(evidence: Evidence, found: Case, { sample }: Demand): Finding {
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
  let misfit: Misfit | undefined;
  for (const { info } of candidates) {
    misfit = misfitAlone(evidence.situation, sample, info);
    // Other pods took the room, so the node was of use.
    if (misfit === undefined) return undefined;
  }
  return misfit && { why: `the pod did not fit the real node, as ${describeMisfit(misfit)}` };
}

function misfitAlone({ state }: Situation, pod: Pod, info: NodeInfo): Misfit | undefined {
  state.fork();
  for (const other of info.pods.filter(isWorkload)) state.unplace(other, info);
  const misfit = state.misfit(pod, info);
  state.revert();
  return misfit;
}

function whyUnbound({ launch, nodes, hosted }: Case, key: string): Finding {
  const isUsed = nodes.some(({ info }) => info.pods.some((pod) => isWorkload(pod) && pod.nodeName !== undefined));
  if (launch.served.includes(key) || !hosted.has(key) || isUsed) return undefined;
  return { why: "the scheduler did not bind the pod to its node" };
}

function strike(situation: Situation, launch: Launch, demand: string, finding: NonNullable<Finding>): void {
  const { group, openedAt } = launch;
  const { ledger, now, policy } = situation;
  const revision = revisionOf(situation, group) ?? "";
  const aimless = launch.diverted !== undefined;
  addStrike(ledger, { group, demand, revision, aimless, openedAt, at: now, excusable: false, ...finding }, policy);
  launch.demands = launch.demands.filter((key) => key !== demand);
  launch.served = launch.served.filter((key) => key !== demand);
}

function close({ ledger }: Pick<Situation, "ledger">, launch: Launch): void {
  ledger.launches = ledger.launches.filter((other) => other !== launch);
}

/** A launch has proved itself, which restores the budgets of the workloads that it served. */
function acquit(situation: Pick<Situation, "ledger">, launch: Launch): void {
  const { ledger } = situation;
  ledger.strikes = ledger.strikes.filter(
    ({ group, demand, at }) => group !== launch.group || at > launch.openedAt || !launch.served.includes(demand),
  );
  close(situation, launch);
}

/** Scale-down has removed an instance. Its going is no failure, even if its pods found room elsewhere before it came. */
export function noteRetirement(situation: Pick<Situation, "ledger">, instanceId: string): void {
  const launch = situation.ledger.launches.find(({ instances }) => instances.includes(instanceId));
  if (launch?.stage !== "filled") return;
  launch.instances = launch.instances.filter((id) => id !== instanceId);
  if (launch.served.length > 0) acquit(situation, launch);
}
