// What stands in the way of savings, and how much money each holds.
import { keyOf } from "../../../api/ref.ts";
import { compareText, filterRecord, groupBy, unique } from "../../../common/collections.ts";
import type { Sliced } from "../../../common/slices.ts";
import { findBlocker } from "../../../scaling/down/decide/blockers.ts";
import { exemptionOf, protectionOf } from "../../../scaling/down/decide/exemptions.ts";
import type { ScaleDownInput } from "../../../scaling/down/decide/input.ts";
import { optionsOfGroup } from "../../../scaling/down/decide/options.ts";
import { type GroupNode, groupNodesOf } from "../../../scaling/down/decide/sizes.ts";
import { budgetsCharged } from "../../../scaling/drain/decide/workloads.ts";
import type { Pod } from "../../../scaling/fit/index.ts";
import { needsEviction, runsToCompletion } from "../../../scaling/fit/simulate-drain.ts";
import type { NodeGroup } from "../../../scaling/groups/index.ts";
import type { Verdict } from "../../../scaling/moves/decide/move.ts";
import type { Projection } from "./projection.ts";
import { closedBudget, consolidate, type Removal, Tally } from "./settle.ts";

interface Cause {
  readonly subject: { readonly kind: string; readonly namespace?: string; readonly name: string };
  /** A clause. */
  readonly reason: string;
}

export interface Obstacle extends Cause {
  /** Its share of what the moves save once every obstacle is gone. */
  readonly hourly: number;
  /** The same once there are Spot groups, in place of `hourly`. Zero where none was tried. */
  readonly withSpot: number;
  /** The nodes that it keeps. */
  readonly nodes: readonly string[];
  /** A part of that needs another obstacle to go too. */
  readonly isShared: boolean;
}

/** A workload's reason names one of its pods, and a group may have several. */
const keyOfCause = ({ subject, reason }: Cause): string =>
  `${subject.kind} ${keyOf(subject)} ${subject.kind === "NodeGroup" ? reason : ""}`;
const ofGroup = (name: string, reason: string): Cause => ({ subject: { kind: "NodeGroup", name }, reason });

function workloadOf({ namespace, name, owner }: Pod, { workloads }: ScaleDownInput): Cause["subject"] {
  if (owner === undefined) return { kind: "Pod", namespace, name };
  const deployment = workloads.controller(namespace, owner)?.deployment;
  return deployment
    ? { kind: "Deployment", namespace, name: deployment }
    : { kind: owner.kind, namespace, name: owner.name };
}

const evictable = (pod: Pod): Pod => ({
  ...pod,
  traits: { ...pod.traits, safeToEvict: "true", doNotDisrupt: undefined },
});

function causesOfPod(pod: Pod, { group }: GroupNode, down: ScaleDownInput): Cause[] {
  const { policy, workloads, now } = down;
  const subject = workloadOf(pod, down);
  const protection = protectionOf([pod], now);
  const causes = protection ? [{ subject, reason: protection.text }] : [];
  if (!needsEviction(pod, now) || pod.nodeName === undefined) return causes;
  if (runsToCompletion(pod)) return [{ subject, reason: `pod ${keyOf(pod)} is to run to completion` }];
  const terms = { removalReason: "cheaper", options: optionsOfGroup(group, policy.groupDefaults) } as const;
  const any = findBlocker([pod], down, terms);
  if (any === undefined) return causes;
  // Of the rules, only that of budgets holds for a pod that is safe to evict.
  const ofBudget = findBlocker(
    [evictable(pod)],
    { ...down, policy: { ...policy, customControllersBlock: false } },
    terms,
  );
  const [budget] = ofBudget ? budgetsCharged(pod, workloads) : [];
  if (any.text !== ofBudget?.text) causes.push({ subject, reason: any.text });
  if (budget && ofBudget) {
    causes.push({
      subject: { kind: "PodDisruptionBudget", namespace: budget.namespace, name: budget.name },
      reason: ofBudget.text,
    });
  }
  return causes;
}

function causesOfNode(
  { node, group }: GroupNode,
  { policy, now }: ScaleDownInput,
  verdict: Verdict | undefined,
): Cause[] {
  const options = optionsOfGroup(group, policy.groupDefaults);
  const [exemption, budget] = [exemptionOf(node, now), closedBudget(options, "cheaper")];
  const subject = { kind: "Node", name: node.name };
  return [
    exemption && { subject, reason: exemption.text },
    verdict?.code === "LastHealthyTarget" && { subject, reason: verdict.text },
    verdict?.code === "ZoneBalance" && ofGroup(group.name, "AZRebalance keeps its zones even, and is not suspended"),
    options.consolidate === "off" && ofGroup(group.name, "it is tagged ballast/consolidate=off"),
    budget && ofGroup(group.name, `${budget.name} allows no move`),
  ].flatMap((cause) => cause || []);
}

/** A maximum of 0 switches a group off, and stays. */
function freed(group: NodeGroup, unbalanced: ReadonlySet<string>): NodeGroup {
  const tags = filterRecord(group.tags, (key) => !["ballast/consolidate", "ballast/disruption-budget"].includes(key));
  const rebalances = group.rebalances && !unbalanced.has(group.name);
  return { ...group, tags, rebalances, minSize: 0, maxSize: group.maxSize > 0 ? Number.MAX_SAFE_INTEGER : 0 };
}

/** The causes by node name and by pod UID. Each is taken out of the projection. */
function* liftAll(
  projection: Projection,
  verdicts: Tally["verdicts"],
  fixed: ReadonlySet<string>,
): Sliced<Map<string, Cause[]>> {
  const { state } = projection;
  const { down } = projection.context(new Map());
  const causes = new Map<string, Cause[]>();
  const [blocking, exempt, unbalanced]: [Pod[], GroupNode[], Set<string>] = [[], [], new Set()];
  for (const [name, groupNode] of groupNodesOf(down.managed, state.realNodes)) {
    if (fixed.has(groupNode.group.name)) continue;
    const verdict = verdicts.get(name);
    causes.set(name, causesOfNode(groupNode, down, verdict));
    if (verdict?.code === "ZoneBalance") unbalanced.add(groupNode.group.name);
    if (exemptionOf(groupNode.node, down.now)) exempt.push(groupNode);
    for (const pod of state.nodes.get(name)?.pods ?? []) {
      const found = causesOfPod(pod, groupNode, down);
      if (found.length === 0) continue;
      causes.set(pod.uid, found);
      blocking.push(pod);
    }
    yield;
  }
  for (const pod of blocking) projection.editPod(pod, evictable(pod));
  for (const { node } of exempt) projection.editNode(node, { ...node, annotations: {} });
  const { policy, workloads } = down;
  projection.assume(
    { groups: projection.groups.map((group) => (fixed.has(group.name) ? group : freed(group, unbalanced))) },
    {
      routes: undefined,
      workloads: { ...workloads, budgetsIn: () => [], protectedOn: () => [] },
      policy: {
        ...{ ...policy, customControllersBlock: false, systemPodsBlockMs: 0 },
        groupDefaults: { ...policy.groupDefaults, budgets: [] },
      },
    },
  );
  return causes;
}

/** The limits that the groups are beyond, among those that a move took from or added to. */
function limitsPassed(now: readonly NodeGroup[], before: readonly NodeGroup[], real: readonly NodeGroup[]): Cause[] {
  return now.flatMap(({ name, desired, instances }, at) => {
    const [was, limits] = [before[at], real[at]];
    if (was === undefined || limits === undefined || was.instances === instances) return [];
    const { minSize, maxSize } = limits;
    if (desired < was.desired && desired < minSize) return [ofGroup(name, `its minimum size is ${minSize}`)];
    // New nodes come before the old ones go.
    const added = instances.filter((each) => !was.instances.includes(each)).length;
    return added > 0 && was.desired + added > maxSize ? [ofGroup(name, `its maximum size is ${maxSize}`)] : [];
  });
}

/** Adds up the shares of each obstacle. The one that holds most comes first. */
export function rank(shares: readonly Obstacle[]): Obstacle[] {
  const totals = [...groupBy(shares, keyOfCause).values()].flatMap((same) =>
    same.slice(0, 1).map((first) => ({
      ...first,
      hourly: same.reduce((sum, { hourly }) => sum + hourly, 0),
      withSpot: same.reduce((sum, { withSpot }) => sum + withSpot, 0),
      nodes: unique(same.flatMap(({ nodes }) => nodes)).sort(),
      isShared: same.some(({ isShared }) => isShared),
    })),
  );
  return totals.sort(
    (a, b) => b.hourly - a.hourly || b.withSpot - a.withSpot || compareText(keyOfCause(a), keyOfCause(b)),
  );
}

interface Search {
  /** Those of the last search, which ended with no move. */
  readonly verdicts: Tally["verdicts"];
  /** The groups that are left alone. */
  readonly fixed: ReadonlySet<string>;
  readonly isReal: (node: string) => boolean;
}

/**
 * Lifts every obstacle, lets the planner move again, and divides each move's saving evenly among the obstacles that
 * it passed. So none is counted twice. It leaves the projection altered.
 * @param shares is added to as the moves are made
 */
export function* weighObstacles(
  projection: Projection,
  { verdicts, fixed, isReal }: Search,
  shares: Obstacle[],
): Sliced<void> {
  const real = projection.groups;
  const causes = yield* liftAll(projection, verdicts, fixed);
  const causesOn = (node: string): Cause[] =>
    [node, ...(projection.state.nodes.get(node)?.pods ?? []).map(({ uid }) => uid)].flatMap(
      (key) => causes.get(key) ?? [],
    );
  yield* consolidate(projection, new Tally(), ({ nodes }: Removal) => {
    const before = projection.groups;
    const found = nodes.flatMap((node) => causesOn(node).map((cause) => ({ ...cause, nodes: [node] })));
    return (hourly) => {
      const limits = limitsPassed(projection.groups, before, real).map((cause) => ({ ...cause, nodes }));
      const each = rank([...found, ...limits].map((cause) => ({ ...cause, hourly: 0, withSpot: 0, isShared: false })));
      for (const one of each) {
        shares.push({
          ...one,
          nodes: one.nodes.filter(isReal),
          hourly: hourly / each.length,
          isShared: each.length > 1,
        });
      }
    };
  });
}
