// What keeps a node, and how a node group stands.

import { instanceIdOf } from "../../api/provider-id.ts";
import { keyOf } from "../../api/ref.ts";
import { formatTime } from "../../api/time.ts";
import type { Node } from "../../api/wire.ts";
import { sortedBy } from "../../common/collections.ts";
import { UserError } from "../../common/errors.ts";
import { countOf, listInWords, nearestWord, quote } from "../../common/text.ts";
import { causeOf } from "../../scaling/down/decide/changes.ts";
import { scaleDownAnnotation } from "../../scaling/drain/decide/annotations.ts";
import { describeAmount, describeTaint, type NodeInfo, type Resources } from "../../scaling/fit/index.ts";
import { deletionTaint } from "../../scaling/fit/taints.ts";
import { concernsGroup } from "../../scaling/groups/changes.ts";
import { isActive, type Template } from "../../scaling/groups/index.ts";
import type { GroupReadiness, InstanceWithNode } from "../../scaling/launches/decide/readiness.ts";
import { isWorkload } from "../../scaling/launches/decide/workload-key.ts";
import { planScaling, type ScalingPlan } from "../../scaling/plan.ts";
import { describeMoney } from "../../scaling/prices/decide/money.ts";
import { problemsIn } from "../../scaling/status/problems.ts";
import { moveFigures, nodeFigures, nodePrices } from "../money.ts";
import { groupSection } from "../plan/groups.ts";
import { valueOrThrow } from "../session/read-result.ts";
import type { ScalingView, Session } from "../session/session.ts";
import { type ExplainResult, mentions, moneyNote, note, type TreeNode } from "./result.ts";

async function readScalingPlan(session: Session): Promise<{ autoscaler: ScalingView; scalingPlan: ScalingPlan }> {
  const autoscaler = valueOrThrow(await session.scaling());
  session.progress("Reading node groups");
  const scalingPlan = await planScaling(autoscaler);
  if (scalingPlan.listing.stale !== undefined) throw new UserError(`Cannot answer: ${scalingPlan.listing.stale}.`);
  return { autoscaler, scalingPlan };
}

/** A clause. Undefined for a node that scale-down does not evaluate. */
function scaleDownStatusOf(name: string, { scaleDown, input, moves }: ScalingPlan): string | undefined {
  const about = <T extends { readonly node: { readonly name: string } }>(all: readonly T[]): T | undefined =>
    all.find(({ node }) => node.name === name);
  const [due, waiting, kept] = [about(scaleDown.due), about(scaleDown.waiting), about(scaleDown.kept)];
  if (input.state.realNodes.get(name)?.taints.some(({ key }) => key === deletionTaint.key)) return "is being removed";
  if (due) return `would be removed now: ${causeOf(due).detail}`;
  if (moves.begun.some(({ nodes }) => nodes.includes(name))) return "would be part of a move";
  if (waiting) return `is ${waiting.move ? "being replaced" : "unneeded"}, and stays for now: ${waiting.reason.text}`;
  return kept && `stays: ${kept.reason.text}`;
}

function describeResources(resources: Resources): string {
  return Object.entries(resources)
    .filter(([, amount]) => amount > 0)
    .map(([name, amount]) => `${describeAmount(name, amount)} ${name}`)
    .join(", ");
}

function podsTree(info: NodeInfo): TreeNode {
  const toMove = sortedBy(info.pods.filter(isWorkload), keyOf);
  const share = (name: string): string =>
    `${describeAmount(name, info.requested(name))} of ${describeAmount(name, info.allocatable(name))} ${name}`;
  return {
    ...note(
      `Its pods request ${share("cpu")} and ${share("memory")}. ${countOf(toMove.length, "pod")} would have to move.`,
    ),
    children: toMove.map((pod) => ({
      kind: "pod",
      name: keyOf(pod),
      detail: describeResources(pod.shape.requests) || undefined,
    })),
  };
}

/** Its price, with the figures of its verdict, and its move. */
function moneyNotes(name: string, group: string, scalingPlan: ScalingPlan): TreeNode[] {
  const hourly = nodePrices(scalingPlan).get(name);
  const money = nodeFigures(scalingPlan, group).find(({ node }) => node === name);
  const cost = hourly === undefined ? undefined : describeMoney(scalingPlan.input.prices, hourly);
  const moves = moveFigures(scalingPlan).filter(({ removes }) => removes.some(({ node }) => node === name));
  return [...(cost ? [{ ...note(`It costs ${cost} an hour.`), money }] : []), ...moves.map(moneyNote)];
}

export async function explainNode(session: Session, { metadata, spec }: Node): Promise<ExplainResult> {
  const { name } = metadata;
  const instanceId = instanceIdOf(spec?.providerID);
  const { autoscaler, scalingPlan } = await readScalingPlan(session);
  const readiness = scalingPlan.plan.readiness.groups.find(({ members }) =>
    members.some(({ node }) => node?.name === name),
  );
  const instance = readiness?.members.find(({ node }) => node?.name === name)?.instance;
  const [info, scaleDown] = [scalingPlan.input.state.nodes.get(name), scaleDownStatusOf(name, scalingPlan)];
  const status = scalingPlan.plan.readiness.nodeStates.get(name);
  // The leader also knows of failed drains and cool-downs, which it keeps in memory.
  const recorded = metadata.annotations?.[scaleDownAnnotation];
  const children = [
    note(
      readiness
        ? `It ${scaleDown ?? `is not evaluated, as its instance is ${instance?.lifecycleState}`}.`
        : "It is in none of the autoscaler's groups, so it is never removed.",
    ),
    ...(readiness ? moneyNotes(name, readiness.group.name, scalingPlan) : []),
    ...(recorded && !scaleDown?.includes(recorded) ? [note(`The leader last wrote: ${recorded}`)] : []),
    ...(info ? [podsTree(info)] : []),
  ];
  const detail =
    readiness && instance && `${instance.type} ${instance.id} of group ${readiness.group.name} in ${instance.zone}`;
  return {
    tree: {
      kind: "Node",
      name,
      id: instanceId,
      state: status,
      health: status === "ready" ? "good" : "warning",
      detail,
      children,
    },
    unread: autoscaler.unread,
    controllers: ["autoscaler", "load-balancers"],
    concerns: (entry) =>
      (entry.subject.kind === "Node" && entry.subject.name === name) ||
      (instanceId !== undefined && mentions(entry, instanceId)),
  };
}

function instanceTree({ instance, node, status }: InstanceWithNode, scalingPlan: ScalingPlan): TreeNode {
  const scaleDown = node && scaleDownStatusOf(node.name, scalingPlan);
  return {
    kind: "instance",
    name: instance.id,
    state: status ?? instance.lifecycleState,
    health: status === "ready" ? "good" : "warning",
    detail: node && `node ${node.name}${scaleDown ? ` ${scaleDown}` : ""}`,
  };
}

function templateNote({ instanceType = "node", node, basis }: Template): TreeNode {
  const taints = node.taints.length > 0 ? `, tainted ${node.taints.map(describeTaint).join(", ")}` : "";
  return note(
    `A new ${instanceType} offers ${describeResources(node.allocatable)}${taints} (${basis === "estimate" ? "estimated" : "as real nodes show"}).`,
  );
}

function groupNotes(
  { group, launches, stuck }: GroupReadiness,
  { input: { now }, plan: { record } }: ScalingPlan,
): TreeNode[] {
  const current = <T extends { readonly group: string; readonly until: number }>(all: readonly T[]): T[] =>
    all.filter((one) => one.group === group.name && one.until > now);
  return [
    group.rolling && `Its nodes are being replaced: ${group.rolling}.`,
    group.cannotGrow && `It cannot grow: ${group.cannotGrow}.`,
    group.cannotLaunchInZone && `It cannot launch in a chosen zone: ${group.cannotLaunchInZone}.`,
    stuck && `It lacks capacity that is not expected to come: ${stuck}.`,
    ...launches
      .filter(({ stage }) => stage !== "filled")
      .map(
        ({ units, openedAt, cause }) =>
          `It has awaited ${countOf(units, "unit")} since ${formatTime(openedAt)}, because ${cause}.`,
      ),
    ...current(record.backoffs).map(
      ({ zone, until, why }) => `It is backed off${zone ? ` in ${zone}` : ""} until ${formatTime(until)}: ${why}.`,
    ),
    ...current(record.strikes).map(
      ({ demand, until, why }) =>
        `Until ${formatTime(until)} it is backed off for ${demand.replace(/\/[^/]*$/, "")}: ${why}.`,
    ),
    ...current(record.bans).map(({ message }) => `LaunchInstances was refused: ${message}`),
  ].flatMap((text) => (text ? note(text, "warning") : []));
}

function noSuchGroup(name: string, known: readonly string[]): UserError {
  const nearest = nearestWord(name, known);
  const hint = nearest ? `Did you mean ${nearest}?` : `It manages ${listInWords(known) || "none"}.`;
  return new UserError(`The autoscaler has no node group ${quote(name)}. ${hint}`);
}

/** @param name of the Auto Scaling group, or of the EKS node group */
export async function explainGroup(session: Session, name: string): Promise<ExplainResult> {
  const { autoscaler, scalingPlan } = await readScalingPlan(session);
  const all = scalingPlan.plan.readiness.groups;
  const readiness =
    all.find(({ group }) => group.name === name) ?? all.find(({ group }) => group.managed?.nodegroup === name);
  if (!readiness)
    throw noSuchGroup(
      name,
      all.map(({ group }) => group.name),
    );
  const { group, members, healthy } = readiness;
  const zones = group.zones.map((zone): TreeNode => {
    const here = members.filter(({ instance }) => instance.zone === zone);
    const template = scalingPlan.input.templates.get(group.name)?.find((one) => one.zone === zone);
    const children = [
      ...(template ? [templateNote(template)] : []),
      ...here.map((member) => instanceTree(member, scalingPlan)),
    ];
    return {
      kind: "zone",
      name: zone,
      detail: countOf(here.filter(({ instance }) => isActive(instance)).length, "instance"),
      children,
    };
  });
  const detail = `size ${group.desired}, from ${group.minSize} to ${group.maxSize}, ${group.market}${group.managed ? `, EKS node group ${group.managed.nodegroup}` : ""}`;
  const section = groupSection(autoscaler, scalingPlan, group.name, true);
  const problems = problemsIn(autoscaler, scalingPlan).filter(({ about }) => about?.nodeGroups?.includes(group.name));
  return {
    tree: {
      kind: "Node group",
      name: group.name,
      state: healthy ? "healthy" : "unhealthy",
      health: healthy ? "good" : "bad",
      detail,
      children: [...groupNotes(readiness, scalingPlan), ...zones],
    },
    pending: [{ ...section, remarks: [], problems, money: section.money?.filter(({ kind }) => kind !== "node") }],
    unread: autoscaler.unread,
    controllers: ["autoscaler"],
    concerns: (entry) => concernsGroup(entry, group.name),
  };
}
