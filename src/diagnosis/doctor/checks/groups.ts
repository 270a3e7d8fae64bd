import { type Activity, DescribeScalingActivitiesCommand } from "@aws-sdk/client-auto-scaling";
import { instanceIdOf } from "../../../api/provider-id.ts";
import { describeRef, keyOf } from "../../../api/ref.ts";
import { formatTime } from "../../../api/time.ts";
import { allPages } from "../../../aws/paging.ts";
import type { Problem } from "../../../changes/problem.ts";
import { minutes } from "../../../common/clock.ts";
import { groupBy, isDefined, unique } from "../../../common/collections.ts";
import { type Command, command } from "../../../common/command.ts";
import { mapLimited } from "../../../common/concurrency.ts";
import { countOf, listInWords } from "../../../common/text.ts";
import { optionProblems } from "../../../scaling/down/decide/problems.ts";
import { checkNodeRules, type NodeInfo, type Pod } from "../../../scaling/fit/index.ts";
import { activitiesCommand, autoScaling, suspendRebalancingCommand } from "../../../scaling/groups/decide/commands.ts";
import { classifyFailure, launchRemedies } from "../../../scaling/groups/decide/failures.ts";
import { capacityOf, countsOf } from "../../../scaling/groups/decide/group.ts";
import { type NodeGroup, nodeNamed } from "../../../scaling/groups/index.ts";
import type { LaunchRecord } from "../../../scaling/launches/decide/record.ts";
import { isWorkload, workloadKey } from "../../../scaling/launches/decide/workload-key.ts";
import { scaleDownInputOf } from "../../../scaling/scale-down-input.ts";
import { problemsIn } from "../../../scaling/status/problems.ts";
import type { ScaleUpInput } from "../../../scaling/up/decide/input.ts";
import { needsNode } from "../../../scaling/up/decide/pod-groups.ts";
import { capacityFindings } from "../../capacity.ts";
import { attempt } from "../../session/read-result.ts";
import type { CheckContext } from "../context.ts";
import { type CheckOutput, type Finding, fixOf, groupSubject, severityFor } from "../finding.ts";
import { historyMs, type InstanceLifetime, loopIn } from "../loops.ts";
import { fixForProblem, raiseMaximum } from "./group-fixes.ts";

const mostPages = 10;

const explainPod = ({ namespace, name }: Pod): Command => command("ballast", "explain", "-n", namespace, `pod/${name}`);
const pendingIn = ({ state, policy }: ScaleUpInput): Pod[] =>
  [...state.pending.values()].filter((pod) => needsNode(pod, policy));

/** The zones in which an empty node of the group would take a pending pod. */
function zonesFor({ state, templates }: ScaleUpInput, group: NodeGroup, pod: Pod): string[] {
  state.fork();
  try {
    return (templates.get(group.name) ?? [])
      .filter((template) =>
        state.fits(pod, state.addNode(nodeNamed(template, `doctor ${template.zone}`), template.daemons)),
      )
      .map(({ zone }) => zone);
  } finally {
    state.revert();
  }
}

const isAwaited = (input: ScaleUpInput, group: NodeGroup): boolean =>
  pendingIn(input).some((pod) => zonesFor(input, group, pod).length > 0);

function nodesOf({ state }: ScaleUpInput, group: NodeGroup): NodeInfo[] {
  const members = new Set(group.instances.map(({ id }) => id));
  return [...state.realNodes.values()]
    .filter(({ providerId }) => members.has(instanceIdOf(providerId) ?? ""))
    .flatMap(({ name }) => state.nodes.get(name) ?? []);
}

/** EKS creates a group at its maximum by default, which limits nothing while a node is half empty. */
function isLimited(input: ScaleUpInput, group: NodeGroup): boolean {
  if (group.desired < group.maxSize || group.maxSize <= group.minSize) return false;
  const hasRoom = (node: NodeInfo): boolean =>
    ["cpu", "memory", "pods"].every((resource) => node.free(resource) * 2 >= node.allocatable(resource));
  return !nodesOf(input, group).some(hasRoom) || isAwaited(input, group);
}

/** The pods, pending or on the group's nodes, that can use some of its zones and not others. */
function pinnedPods(input: ScaleUpInput, group: NodeGroup): { pod: Pod; zones: string[] }[] {
  const { state, templates } = input;
  const running = nodesOf(input, group).flatMap(({ pods }) => pods.filter(isWorkload));
  const pending = pendingIn(input);
  return [...groupBy([...pending, ...running], ({ shape }) => shape).values()].flatMap((alike) => {
    const [sample] = alike;
    if (!sample) return [];
    const { volumes } = state.filterFor(sample.shape);
    const zones = (templates.get(group.name) ?? [])
      .filter(({ node }) => !checkNodeRules(sample.shape.nodeRules, node) && !volumes?.check(node))
      .map(({ zone }) => zone);
    const isPinned = zones.length > 0 && zones.length < group.zones.length;
    return isPinned && (sample.nodeName || zonesFor(input, group, sample).length > 0)
      ? alike.map((pod) => ({ pod, zones }))
      : [];
  });
}

function whyZoneCannotBeChosen(
  context: CheckContext,
  record: LaunchRecord,
  group: NodeGroup,
): { cause: string; fix: string } | undefined {
  const split = "Or give each zone a group of its own.";
  if (context.isUpstream("autoscaler")) {
    const cause =
      "The Cluster Autoscaler takes a group to be in one zone, so it refuses a node that would help, or adds nodes that land elsewhere.";
    return { cause, fix: `Run Ballast, which launches in the pod's zone. ${split}` };
  }
  const ban = record.bans.find((one) => one.group === group.name);
  const reason = group.cannotLaunchInZone ?? ban?.message.replace(/\.$/, "");
  const fix = ban?.actions.length ? `Allow ${listInWords(ban.actions)}.` : "Remove that obstacle.";
  return reason === undefined
    ? undefined
    : {
        cause: `Ballast must launch surplus nodes to reach a zone, since it cannot name one: ${reason}.`,
        fix: `${fix} ${split}`,
      };
}

export async function* checkZones(context: CheckContext): CheckOutput<"zones"> {
  const { input, plan } = await context.scaling();
  for (const group of input.groups.filter(({ zones }) => zones.length > 1)) {
    const subject = groupSubject(group);
    const pinned = pinnedPods(input, group);
    const named = pinned.map(
      ({ pod, zones }) => `${keyOf(pod)} (${pod.nodeName ? "" : "pending, "}only ${listInWords(zones, "or")})`,
    );
    const pins = `a volume or affinity pins ${listInWords(named, "and", 3)}`;
    const counts = countsOf(group);
    const needsZone = pinned.some(({ pod }) => !pod.nodeName);
    // It is on in every new group, and does nothing while the zones are even and no pod waits for one of them.
    if (group.rebalances && (needsZone || Math.max(...counts) - Math.min(...counts) > 1)) {
      const risk = needsZone ? pins : `they have ${listInWords(counts.map(String))} nodes`;
      yield {
        code: "ASG002",
        subject,
        evidence: `It spans ${listInWords(group.zones)}, and ${risk}. AZRebalance is active, so when a zone is two nodes ahead, AWS terminates one there.`,
        fix: "Suspend it.",
        commands: [suspendRebalancingCommand(group.name)],
      };
    }
    const obstacle = whyZoneCannotBeChosen(context, plan.record, group);
    if (!obstacle) continue;
    if (!input.templates.get(group.name)?.length)
      yield { unchecked: `The nodes of group ${group.name} are unknown: ${group.cannotGrow}.` };
    if (!pinned[0]) continue;
    const evidence = `It spans ${listInWords(group.zones)}, but ${pins}. ${obstacle.cause}`;
    yield { code: "ASG001", subject, evidence, fix: obstacle.fix, commands: [explainPod(pinned[0].pod)] };
  }
}

/** Newest first. */
async function recentActivities(context: CheckContext, { name }: NodeGroup): Promise<Activity[]> {
  const { autoScaling: client } = (await context.session.aws()).reads;
  const isRecent = ({ StartTime }: Activity): boolean => context.options.now - Number(StartTime) <= historyMs;
  let pages = 0;
  return allPages(
    (NextToken) =>
      client.send(new DescribeScalingActivitiesCommand({ AutoScalingGroupName: name, MaxRecords: 100, NextToken })),
    ({ Activities = [], NextToken }) => [
      Activities.filter(isRecent),
      ++pages < mostPages && Activities.every(isRecent) ? NextToken : undefined,
    ],
  );
}

async function looping(
  context: CheckContext,
  group: NodeGroup,
  loop: readonly InstanceLifetime[],
): Promise<Finding<"ASG003" | "ASG004">> {
  const { input } = await context.scaling();
  const subject = groupSubject(group);
  const landed = unique(loop.map(({ zone }) => zone).filter(isDefined)).sort();
  const history = `Since ${formatTime(loop[0]?.from ?? 0)}, ${loop.length} nodes in a row were launched${landed.length > 0 ? ` in ${listInWords(landed)}` : ""}, and each was removed within an hour: ${listInWords(
    loop.map(({ id }) => id),
    "and",
    3,
  )}.`;
  const sinceLastRounds = loop.at(-3)?.from ?? 0;
  const [waiting] = pendingIn(input)
    .filter(({ createdAt }) => createdAt <= sinceLastRounds)
    .map((pod) => ({ pod, zones: zonesFor(input, group, pod) }))
    .sort((a, b) => b.zones.length - a.zones.length);
  if (!waiting) {
    const fix = "If bursts of work cause it, raise --scale-down-unneeded-time so that the nodes stay between them.";
    return {
      code: "ASG004",
      subject,
      evidence: history,
      fix,
      commands: [autoScaling("describe-scaling-activities", group.name)],
    };
  }
  const { pod, zones } = waiting;
  const isMissed = zones.length > 0 && !zones.some((zone) => landed.includes(zone));
  return {
    code: "ASG003",
    subject,
    evidence: `${history} Pod ${keyOf(pod)} stayed pending throughout.${isMissed ? ` It can run only in ${listInWords(zones, "or")}.` : ""}`,
    fix: isMissed
      ? `It needs a node in ${listInWords(zones, "or")}. Ballast launches there directly. The Cluster Autoscaler needs a group with that zone alone.`
      : "The nodes that arrive are not what the pod needs. See what it requests.",
    commands: [explainPod(pod)],
  };
}

export async function* checkActivity(context: CheckContext): CheckOutput<"activity"> {
  const { input } = await context.scaling();
  const histories = await mapLimited(input.groups, async (group) => ({
    group,
    read: await attempt(() => recentActivities(context, group)),
  }));
  for (const { group, read } of histories) {
    if (read.state !== "read") {
      yield { unchecked: read.reason };
      continue;
    }
    const loop = loopIn(read.value, group.zones);
    if (loop.length > 0) yield await looping(context, group, loop);
    const {
      StatusCode,
      StatusMessage = "",
      StartTime,
    } = read.value.find(({ Description }) => Description?.startsWith("Launching")) ?? {};
    if (StatusCode !== "Failed" || context.options.now - Number(StartTime) > minutes(60)) continue;
    const isNeeded = capacityOf(group) < group.desired || isAwaited(input, group);
    const { kind } = classifyFailure(StatusMessage, undefined);
    // A shortage passes, unlike a quota or a broken launch template.
    if (!isNeeded && kind === "capacity") continue;
    yield {
      code: "ASG005",
      severity: isNeeded ? "failure" : "warning",
      subject: groupSubject(group),
      evidence: `Its launch at ${formatTime(Number(StartTime))} failed: ${StatusMessage}`,
      fix: launchRemedies[kind],
      commands: [activitiesCommand(group.name)],
    };
  }
}

/** With those of scale-down, which raises its own. */
function activeProblems({ autoscaler, ...scalingPlan }: Awaited<ReturnType<CheckContext["scaling"]>>): Problem[] {
  const { options, policy, statusRef } = autoscaler;
  const { groups } = scaleDownInputOf(scalingPlan.input, scalingPlan.plan, options, new Map());
  const ofCapacity = capacityFindings(scalingPlan).flatMap(({ subject, problems }) =>
    problems.map((problem) => ({ ...problem, evidence: `${describeRef(subject)}: ${problem.evidence}` })),
  );
  return [
    ...problemsIn(autoscaler, scalingPlan),
    ...ofCapacity,
    ...optionProblems(groups, policy.groupDefaults, statusRef),
  ];
}

export async function* checkNodeGroups(context: CheckContext): CheckOutput<"node-groups"> {
  const found = await context.scaling();
  const { autoscaler, input, plan, listing } = found;
  yield* autoscaler.unread.map((unchecked) => ({ unchecked }));
  yield* listing.missingPermissions.map(({ action }) => ({ unchecked: `Use credentials that allow ${action}.` }));
  const installation = context.session.installationOf("autoscaler");
  for (const problem of activeProblems(found)) {
    const { code, subject, evidence } = problem;
    if (code === "NodeGroupUnreadable") yield { unchecked: evidence };
    else if (code !== "AZRebalanceActive") {
      yield {
        code: "ASG009",
        severity: severityFor(problem),
        subject: { kind: "Autoscaler", name: subject.name },
        evidence,
        ...fixForProblem(problem, input.groups, installation),
      };
    }
  }
  for (const group of input.groups.filter((one) => isLimited(input, one))) {
    const evidence = `It has ${group.desired} of at most ${group.maxSize}, so it cannot grow for pending pods.`;
    yield { code: "ASG010", subject: groupSubject(group), evidence, ...raiseMaximum(group, installation) };
  }
  // A group that could not be read refuses every pod, which says nothing of the pod.
  if (listing.missingPermissions.length > 0) return;
  const refused = [...plan.outcomes].flatMap(([pod, outcome]) =>
    outcome.kind === "refused" ? [{ pod, ...outcome.explanation }] : [],
  );
  for (const [first, ...others] of groupBy(refused, ({ pod }) => workloadKey(pod)).values()) {
    if (!first) continue;
    const { pod, evidence, remedy } = first;
    const also = others.length > 0 ? ` The same holds for ${countOf(others.length, "more pod")}.` : "";
    const subject = { kind: "Pod", namespace: pod.namespace, name: pod.name };
    yield { code: "ASG008", subject, evidence: `${evidence}${also}`, ...fixOf(remedy, explainPod(pod)) };
  }
}
