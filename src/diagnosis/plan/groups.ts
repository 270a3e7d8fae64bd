// The autoscaler's part of a plan.

import { describeRef, keyOf, type ObjectRef } from "../../api/ref.ts";
import { pods, refTo } from "../../api/resources.ts";
import type { Change } from "../../changes/change.ts";
import type { Problem } from "../../changes/problem.ts";
import { groupBy } from "../../common/collections.ts";
import { countOf } from "../../common/text.ts";
import type { ScalingDeps } from "../../scaling/deps.ts";
import { changeOf } from "../../scaling/down/decide/changes.ts";
import type { Pod } from "../../scaling/fit/index.ts";
import { concernsGroup, groupChanges } from "../../scaling/groups/changes.ts";
import { changesIn, planScaling, type ScalingPlan } from "../../scaling/plan.ts";
import { capacityFindings, strandedConsumers } from "../capacity.ts";
import { launchFigures, moveFigures, nodeFigures } from "../money.ts";
import type { ScalingView } from "../session/session.ts";
import { type ControllerPlan, type HeldChange, type PlannedChange, type Section, sectionOf } from "./section.ts";

interface GroupPlanOptions {
  /** Whose pending pods are reported. */
  readonly showsPod: (pod: Pod) => boolean;
  /** Which buffers, requests and quotas are. */
  readonly showsObject?: (ref: ObjectRef) => boolean;
  /** The objects of the manifests. */
  readonly proposed?: readonly ObjectRef[];
  /** Removals follow from where pods really run, which manifests do not tell. */
  readonly showsRemovals: boolean;
}

/** One problem for each workload that gets no node. */
function pendingPodProblems({ plan }: ScalingPlan, showsPod: GroupPlanOptions["showsPod"]): Problem[] {
  const refused = [...plan.outcomes].flatMap(([pod, outcome]) =>
    outcome.kind === "refused" && showsPod(pod) ? [{ pod, ...outcome.explanation }] : [],
  );
  const alike = groupBy(refused, ({ pod, evidence }) => `${pod.namespace}/${pod.owner?.name ?? pod.name} ${evidence}`);
  return [...alike.values()].flatMap(([first, ...others]) => {
    if (!first) return [];
    const { pod, evidence, remedy } = first;
    const whose = pod.owner
      ? `of ${describeRef({ ...pod.owner, apiVersion: "", namespace: pod.namespace })}`
      : keyOf(pod);
    const lead = pod.owner ? `${countOf(others.length + 1, "pod")} ${whose}` : `Pod ${whose}`;
    return [
      {
        code: "NotTriggerScaleUp",
        subject: refTo(pods, pod),
        evidence: `${lead} would stay pending. ${evidence}`,
        remedy,
      },
    ];
  });
}

function remarksOn(group: string, { scaleDown, moves }: ScalingPlan): string[] {
  const ofGroup = <T extends { readonly group: { readonly name: string } }>(nodes: readonly T[]): T[] =>
    nodes.filter((one) => one.group.name === group);
  const blocked = ofGroup(scaleDown.kept).filter(
    ({ node, reason }) => reason.code === "BlockedByPod" && !moves.verdicts.has(node.name),
  );
  return [
    ...ofGroup(scaleDown.waiting).map(
      ({ node, reason, move }) =>
        `Node ${node.name} is ${move ? "being replaced" : "unneeded"}, and stays for now: ${reason.text}.`,
    ),
    ...blocked.map(({ node, reason }) => `Node ${node.name} is little used, and stays: ${reason.text}.`),
  ];
}

/** Each lowers the size that the one before left. */
function removalsIn({ scaleDown }: ScalingPlan): Change[] {
  const sizes = new Map<string, number>();
  return scaleDown.due.map((candidate) => {
    const { group, member } = candidate;
    const { cause, subject } = changeOf(candidate);
    const from = sizes.get(group.name) ?? group.desired;
    const to = from - member.weight;
    sizes.set(group.name, to);
    return groupChanges.terminate(group.name, member.instanceId, { cause, subject }, { from, to });
  });
}

function pausedHold(resource: string): HeldChange {
  return { code: "Paused", resource, evidence: "Ballast runs with --paused.", remedy: "Remove the flag to continue." };
}

export function groupSection(
  autoscaler: ScalingDeps,
  scalingPlan: ScalingPlan,
  name: string,
  showsRemovals: boolean,
): Section {
  const isPaused = autoscaler.paused;
  const all = [...changesIn(autoscaler, scalingPlan), ...(showsRemovals ? removalsIn(scalingPlan) : [])];
  const now = all.map((change): PlannedChange => ({ ...change, when: isPaused ? "held" : "now" }));
  // A move's old nodes go once its new ones are Ready, and its pods have left.
  const ofMoves = (showsRemovals ? scalingPlan.moves.changes : []).map(
    (change): PlannedChange => ({ ...change, when: change.action === "delete" ? "later" : "now" }),
  );
  const changes = [...now, ...ofMoves].filter((change) => concernsGroup(change, name));
  const moves = moveFigures(scalingPlan).filter(({ removes }) => removes.some(({ group }) => group === name));
  const money = [
    ...launchFigures(scalingPlan, name),
    ...(showsRemovals ? [...moves, ...nodeFigures(scalingPlan, name)] : []),
  ];
  return sectionOf(`Node group ${name}`, {
    changes,
    ...(money.length > 0 && { money }),
    holds: isPaused && changes.length > 0 ? [pausedHold(`node group ${name}`)] : [],
    remarks: showsRemovals ? remarksOn(name, scalingPlan) : [],
  });
}

function capacitySections(
  scalingPlan: ScalingPlan,
  { showsObject = () => true, proposed }: GroupPlanOptions,
): Section[] {
  return capacityFindings(scalingPlan, proposed)
    .filter(({ subject }) => showsObject(subject))
    .map(({ subject, summary, problems }) => sectionOf(describeRef(subject), { problems, remarks: [summary] }));
}

export async function planGroups(autoscaler: ScalingView, options: GroupPlanOptions): Promise<ControllerPlan> {
  const { showsPod, showsRemovals, showsObject = () => true } = options;
  const scalingPlan = await planScaling(autoscaler);
  const { stale, groups } = scalingPlan.input;
  if (stale !== undefined) return { sections: [], unread: [`Node groups: ${stale}.`] };
  const stranded = strandedConsumers(scalingPlan)
    .filter(({ subject }) => showsObject(subject))
    .map((problem) => ({ ...problem, evidence: `${describeRef(problem.subject)}: ${problem.evidence}` }));
  const ofPrices = scalingPlan.isPriced ? autoscaler.prices.problems : [];
  const ofGroups = [
    ...scalingPlan.listing.problems,
    ...scalingPlan.moves.problems,
    ...ofPrices.map((problem) => ({ ...problem, subject: autoscaler.statusRef })),
  ];
  const sections = [
    ...groups.map(({ name }) => groupSection(autoscaler, scalingPlan, name, showsRemovals)),
    sectionOf("Pending pods", { problems: [...pendingPodProblems(scalingPlan, showsPod), ...stranded] }),
    ...capacitySections(scalingPlan, options),
    sectionOf("Node groups", { problems: showsRemovals ? ofGroups : [] }),
  ];
  const isDeferred = [...scalingPlan.plan.outcomes.values()].some(({ kind }) => kind === "deferred");
  const remarks = isDeferred
    ? ["Some pending pods are evaluated only once these nodes have joined, so more may follow."]
    : [];
  return { sections: [...sections, sectionOf("Further nodes", { remarks })], unread: autoscaler.unread };
}
