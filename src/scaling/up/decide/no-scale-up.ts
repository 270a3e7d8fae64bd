import { kubectl } from "../../../api/kubectl.ts";
import { formatTime } from "../../../api/time.ts";
import { allowActions } from "../../../aws/remedies.ts";
import type { Remedy } from "../../../changes/problem.ts";
import { groupBy, unique } from "../../../common/collections.ts";
import { joinTexts, plainText } from "../../../common/command.ts";
import { countOf, listInWords, shellWord } from "../../../common/text.ts";
import { describeFilterFailure, type Pod } from "../../fit/index.ts";
import type { PodShape, Resources } from "../../fit/objects.ts";
import { raiseMaximumCommands, suspendRebalancingCommand } from "../../groups/decide/commands.ts";
import { classifyFailure } from "../../groups/decide/failures.ts";
import type { NodeGroup, Template } from "../../groups/decide/group.ts";
import type { WorkloadBackoff } from "../../launches/decide/record.ts";
import { remedyForObstacle } from "./device-remedies.ts";
import type { GroupCandidate } from "./group-candidate.ts";
import type { ScaleUpInput } from "./input.ts";
import type { ScaleUpOptions } from "./options.ts";
import type { PlannedCapacity } from "./planned-capacity.ts";
import type { PodEquivalenceGroup } from "./pod-groups.ts";
import { describeQuotaAmount, type QuotaExcess } from "./quotas.ts";
import type { SkipReason, SurplusCause } from "./skip-reason.ts";
import { remediesForUndeclared } from "./undeclared.ts";

/** Why one group adds no node for a pod in some of its zones. */
interface GroupSkip {
  readonly group: string;
  readonly zones: readonly string[];
  readonly skip: SkipReason;
  /** A clause. */
  readonly why: string;
  /** Sentences, each of which would do by itself. */
  readonly remedies: readonly Remedy[];
}

export interface NoScaleUpInfo {
  readonly evidence: string;
  readonly remedy: Remedy;
  readonly reasons: readonly GroupSkip[];
}

type Wording = Pick<GroupSkip, "why" | "remedies">;

const mostReasons = 8;
const mostRemedies = 4;

function raiseMaximum(group: NodeGroup, size: number): Remedy {
  const { name, minSize, flagMax = size } = group;
  const flag = flagMax < size ? [shellWord(`--nodes=${minSize}:${size}:${name}`)] : [];
  const lead = `Raise the maximum of ${name} to ${size}: `;
  const [raise] = raiseMaximumCommands(group, size);
  return raise ? [lead, ...flag.map((one) => `${one}, and its own: `), raise] : `${lead}${flag.join()}.`;
}

const withSlot = ({ requests }: PodShape): Resources => ({ pods: 1, ...requests });

/** Judged by requests alone, for the least that a node of the group offers. */
function nodesFor({ sample: { shape }, pods }: PodEquivalenceGroup, [template]: readonly Template[]): number {
  if (!template || shape.hostPorts.length + shape.antiAffinity.length > 0) return pods.length;
  const fitting = Object.entries(withSlot(shape)).map(([resource, wanted]) => {
    const taken = template.daemons.reduce((sum, daemon) => sum + (withSlot(daemon.shape)[resource] ?? 0), 0);
    return wanted > 0 ? Math.floor(((template.node.allocatable[resource] ?? 0) - taken) / wanted) : pods.length;
  });
  return Math.ceil(pods.length / Math.max(1, Math.min(...fitting)));
}

function wordSurplusCause({ group, denial }: GroupCandidate, surplusCause: SurplusCause): Wording {
  if (surplusCause === "rebalancing") {
    return {
      why: "AZRebalance would undo a launch unless the other zones keep up",
      remedies: [["Suspend rebalancing: ", suspendRebalancingCommand(group.name)]],
    };
  }
  if (denial && denial.actions.length > 0) {
    const actions = unique(["autoscaling:LaunchInstances", "ec2:CreateFleet", ...denial.actions]);
    return { why: "Ballast's role may not launch into a chosen zone", remedies: [allowActions(actions)] };
  }
  const why = `the group cannot launch into a chosen zone (${group.cannotLaunchInZone ?? denial?.message})`;
  return { why, remedies: ["Give the zone a group of its own."] };
}

function wordWorkloadBackoff({ count, why, until }: WorkloadBackoff, policy: ScaleUpOptions): Wording {
  const budget = count < policy.maxFruitless ? "" : ", which uses up --max-fruitless-launches";
  return {
    why: `${countOf(count, "launch", "launches")} for this workload did not help${budget} (${why}). The next is not before ${formatTime(until)}`,
    remedies: [
      "Fix the cause. Editing the group's launch template or template tags, or the pod's requests, ends the wait.",
    ],
  };
}

/** @param more the nodes that the other pods would need after this one */
function wordQuota({ quota: { name }, needs }: QuotaExcess, more: number): Wording {
  const exceeded = needs
    .filter(({ total, limit }) => total > limit)
    .map(({ resource, limit }) => `${describeQuotaAmount(resource, limit)} ${resource}`);
  const raised = needs
    .filter(({ total, each, limit }) => total + more * each > limit)
    .map(({ resource, total, each }) => [resource, describeQuotaAmount(resource, total + more * each)]);
  const patch = JSON.stringify({ spec: { limits: { resources: Object.fromEntries(raised) } } });
  return {
    why: `it would exceed CapacityQuota ${name}, which allows ${listInWords(exceeded)}`,
    remedies: [["Raise the quota: ", kubectl("patch", { kind: "CapacityQuota", name }, "--type=merge", "-p", patch)]],
  };
}

/** @param nodes how many are wanted */
export function wordSkip(skip: SkipReason, candidate: GroupCandidate, nodes: number, policy: ScaleUpOptions): Wording {
  const { group } = candidate;
  switch (skip.kind) {
    case "filter":
      return { why: describeFilterFailure(skip.failure), remedies: [] };
    case "unavailable":
      return { why: skip.why, remedies: [`Fix group ${group.name}, or add another that suits the pod.`] };
    case "backoff": {
      const { why, code, until } = skip.backoff;
      const remedies =
        classifyFailure(why, undefined, code).kind === "capacity"
          ? ["Wait for the retry, or add a group with other instance types."]
          : ["Fix that cause, and wait for the retry."];
      return { why: `a launch failed (${code}: ${why}), and is not tried again before ${formatTime(until)}`, remedies };
    }
    case "paddedBefore": {
      const { why, remedies } = wordSurplusCause(candidate, "unnamed");
      return { why: `${why}, and adding surplus nodes did not reach it before (${skip.backoff.why})`, remedies };
    }
    case "fruitless": {
      const { why, remedies } = wordWorkloadBackoff(skip.backoff, policy);
      return { why, remedies: skip.backoff.aimless ? wordSurplusCause(candidate, "unnamed").remedies : remedies };
    }
    case "maximum": {
      // What is needed is that of the first pod, and the others would wait at the new maximum.
      const more = (nodes - 1) * (skip.surplusCause ? group.zones.length : 1);
      const raise = raiseMaximum(group, skip.needed + more * group.unitsPerNode);
      if (!skip.surplusCause) return { why: `it would exceed its maximum of ${group.maxSize}`, remedies: [raise] };
      const { why, remedies } = wordSurplusCause(candidate, skip.surplusCause);
      const cost = `so it takes up to ${skip.launches} launches, which would exceed the maximum of ${group.maxSize}`;
      return { why: `${why}, ${cost}`, remedies: [...remedies, raise] };
    }
    case "surplus": {
      const { why, remedies } = wordSurplusCause(candidate, skip.surplusCause);
      const cost = `so it takes up to ${countOf(skip.surplus, "surplus node")}, and ${policy.maxSurplus} are allowed`;
      return { why: `${why}, ${cost}`, remedies: [...remedies, `Set --max-surplus-nodes=${skip.surplus}.`] };
    }
    case "rolling": {
      const { why, remedies } = wordSurplusCause(candidate, "unnamed");
      return { why: `${why}, and no surplus nodes are added while ${group.rolling}`, remedies };
    }
    case "clusterLimit":
      return { why: `the cluster would exceed --${skip.flag}`, remedies: [`Raise --${skip.flag}.`] };
    case "quota":
      return wordQuota(skip, nodes - 1);
    case "unserved":
      return { why: "its load balancer would not reach the pod there", remedies: [] };
    case "later":
      return { why: "earlier launches must land first", remedies: [] };
  }
}

function reasonsOf(
  policy: ScaleUpOptions,
  candidate: GroupCandidate,
  podGroup: PodEquivalenceGroup,
  capacityPlan: PlannedCapacity,
): GroupSkip[] {
  const { name, zones, cannotGrow } = candidate.group;
  if (candidate.templates.length === 0) {
    const skip: SkipReason = { kind: "unavailable", why: cannotGrow ?? "its nodes are unknown" };
    return [{ group: name, zones, skip, ...wordSkip(skip, candidate, 1, policy) }];
  }
  const worded = candidate
    .answers(podGroup, capacityPlan, true)
    .flatMap(({ zone, answer }) =>
      answer.kind === "slot"
        ? []
        : [{ zone, skip: answer, ...wordSkip(answer, candidate, nodesFor(podGroup, candidate.templates), policy) }],
    );
  return [...groupBy(worded, ({ why }) => why).values()].flatMap((same) =>
    same.slice(0, 1).map(({ zone: _, ...reason }) => ({ ...reason, group: name, zones: same.map(({ zone }) => zone) })),
  );
}

/** Where some group suits the pod, what keeps that one from growing is the better advice. */
function withTagsToAdd(
  reasons: readonly GroupSkip[],
  candidates: readonly GroupCandidate[],
  pod: Pod,
): readonly GroupSkip[] {
  if (reasons.some(({ skip }) => skip.kind !== "filter" && skip.kind !== "unavailable")) return reasons;
  return reasons.map((reason) => {
    const { skip, zones } = reason;
    const candidate = candidates.find(({ group }) => group.name === reason.group);
    const template = candidate?.templates.find(({ zone }) => zone === zones[0]);
    if (skip.kind !== "filter" || !candidate || !template) return reason;
    return { ...reason, remedies: remediesForUndeclared(candidate.group, template, pod, skip.failure) };
  });
}

/** Why no group adds a node for these pods. What the user can fix comes first. */
export function explain(
  { state, policy }: Pick<ScaleUpInput, "state" | "policy">,
  candidates: readonly GroupCandidate[],
  podGroup: PodEquivalenceGroup,
  capacityPlan: PlannedCapacity,
): NoScaleUpInfo {
  const obstacle = state.filterFor(podGroup.sample.shape).obstacle();
  if (obstacle) {
    const remedy = remedyForObstacle(obstacle);
    return { evidence: `No new node would help: ${describeFilterFailure(obstacle)}.`, remedy, reasons: [] };
  }
  if (candidates.length === 0) {
    const remedy = "Check --nodes, --node-group-auto-discovery and the groups' tags.";
    return { evidence: "No node group was found.", remedy, reasons: [] };
  }
  const found = candidates.flatMap((candidate) => reasonsOf(policy, candidate, podGroup, capacityPlan));
  const reasons = withTagsToAdd(found, candidates, podGroup.sample).toSorted(
    (a, b) => Math.sign(b.remedies.length) - Math.sign(a.remedies.length),
  );
  const lines = [...groupBy(reasons, ({ why }) => why)].map(([why, same]) => {
    const places = same.map(({ group, zones }) =>
      same.length > 1 && zones.length > 1 ? `${group} (${zones.join(", ")})` : `${group} in ${listInWords(zones)}`,
    );
    return `${same.length > 1 ? "Groups" : "Group"} ${listInWords(places)}: ${why}.`;
  });
  const more =
    lines.length > mostReasons ? [`Other groups give ${countOf(lines.length - mostReasons, "more reason")}.`] : [];
  const offered = reasons.flatMap((reason) => reason.remedies);
  const remedies = [...new Map(offered.map((remedy) => [plainText(remedy), remedy])).values()].slice(0, mostRemedies);
  return {
    evidence: ["No group can add a node for this pod.", ...lines.slice(0, mostReasons), ...more].join(" "),
    remedy: joinTexts(remedies, " Or: ") || "Change what the pod specifies, or add a group that offers it.",
    reasons,
  };
}
