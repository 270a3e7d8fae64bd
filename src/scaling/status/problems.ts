import { kubectl } from "../../api/kubectl.ts";
import type { ObjectRef } from "../../api/ref.ts";
import type { Problem, ProblemDetails } from "../../changes/problem.ts";
import { listInWords } from "../../common/text.ts";
import type { PriorityMap } from "../caches.ts";
import type { ScalingDeps } from "../deps.ts";
import {
  activitiesCommand,
  autoScaling,
  consoleOutputCommand,
  suspendRebalancingCommand,
} from "../groups/decide/commands.ts";
import type { NodeGroup } from "../groups/index.ts";
import type { GroupReadiness } from "../launches/decide/readiness.ts";
import { workloadKey } from "../launches/decide/workload-key.ts";
import type { ScaleUpDecision } from "../plan.ts";
import type { ScaleUpPlan } from "../up/decide/plan.ts";
import type { SkipReason } from "../up/decide/skip-reason.ts";
import { failingGroups } from "./failing-groups.ts";

/** The limits of the whole cluster that keep some pod from getting a node. */
export function limitsReached({ outcomes }: ScaleUpPlan): Set<Extract<SkipReason, { kind: "clusterLimit" }>["flag"]> {
  const reasons = [...new Set(outcomes.values())].flatMap((outcome) =>
    outcome.kind === "refused" ? outcome.explanation.reasons : [],
  );
  return new Set(reasons.flatMap(({ skip }) => (skip.kind === "clusterLimit" ? [skip.flag] : [])));
}

/** A launch is remembered for long after its pods have found a node. One that did not help leaves a back-off. */
function isStillWaitedFor({ group, launches }: GroupReadiness, { outcomes, record }: ScaleUpPlan): boolean {
  const workloads = new Set([
    ...launches.flatMap(({ demands }) => demands),
    ...record.strikes.flatMap((backoff) => (backoff.group === group.name ? [backoff.demand] : [])),
  ]);
  return [...outcomes.keys()].some((pod) => workloads.has(workloadKey(pod)));
}

function* ofGroup(readiness: GroupReadiness, plan: ScaleUpPlan): Generator<ProblemDetails> {
  const { group, launches, stuck } = readiness;
  const { name } = group;
  const about = { nodeGroups: [name] };
  // It is on in every new group, and is a problem only once it has cost surplus nodes.
  if (group.rebalances && launches.some(({ zonal, demands }) => zonal && demands.length === 0)) {
    yield {
      code: "AZRebalanceActive",
      about,
      evidence: `Group ${name} spans zones and AZRebalance is active, so Ballast keeps its zones within one node of each other, at the cost of surplus nodes.`,
      remedy: ["Set --suspend-az-rebalance, or suspend rebalancing: ", suspendRebalancingCommand(name)],
    };
  }
  if (stuck !== undefined) {
    yield {
      code: "GroupUnfilled",
      about,
      evidence: `Group ${name} lacks capacity that is not counted as coming: ${stuck}.`,
      remedy: group.suspended.includes("Launch")
        ? ["Resume it: ", autoScaling("resume-processes", name, "--scaling-processes", "Launch")]
        : ["Fix the cause in its scaling activities, or lower its desired size: ", activitiesCommand(name)],
    };
  }
  if (group.offerings.length > 1 && launches.some(({ gamble }) => gamble) && isStillWaitedFor(readiness, plan)) {
    yield {
      code: "InstanceSizesDiffer",
      about,
      evidence: `The instance types of group ${name} differ in size, and it was grown for pods that fit only some of them.`,
      remedy: "Give such pods a group in which every type suits them.",
    };
  }
}

function* ofCluster(plan: ScaleUpPlan): Generator<ProblemDetails> {
  const { halt, healthy, groups } = plan.readiness;
  if (halt !== undefined) {
    const remedy = healthy
      ? "Add a node by hand, or set --scale-up-from-zero."
      : "Fix or remove the unready nodes, or raise --max-total-unready-percentage.";
    yield { code: "ClusterUnhealthy", evidence: `Scaling is halted: ${halt}.`, remedy };
  }
  if (limitsReached(plan).has("max-nodes-total")) {
    const evidence = "Pods are pending, and another node would exceed --max-nodes-total.";
    yield { code: "MaxNodesTotalReached", evidence, remedy: "Raise it." };
  }
  for (const { group, instance, keptBecause } of plan.unregistered.filter(
    (unjoined) => unjoined.keptBecause !== undefined,
  )) {
    const evidence = `Instance ${instance.id} of group ${group} has not joined the cluster, and is kept because ${keptBecause}.`;
    const about = { nodeGroups: [group], instance: instance.id };
    const remedy = ["Fix or replace it, after reading its console output: ", consoleOutputCommand(instance.id)];
    yield { code: "InstanceNeverJoined", about, evidence, remedy };
  }
  for (const group of groups) yield* ofGroup(group, plan);
}

/** The active problems of the cluster and its groups. */
export function problemsOf(plan: ScaleUpPlan, subject: ObjectRef): Problem[] {
  return [...ofCluster(plan), ...failingGroups(plan)].map((finding) => ({ ...finding, subject }));
}

export function priorityProblems(map: PriorityMap | undefined, groups: readonly NodeGroup[]): Problem[] {
  if (map === undefined) return [];
  const { ref: subject, priorities } = map;
  const invalid = { code: "PriorityConfigMapInvalid", subject } as const;
  const remedy = 'Under the key priorities, write lines such as 10: [".*-spot-.*"].';
  if (priorities === undefined) {
    const create = kubectl("create", subject, '--from-literal=priorities=10: [".*"]');
    const evidence = "The ConfigMap was not found, so no group has a priority.";
    return [{ ...invalid, evidence, remedy: ["Create it, and then give your groups their priorities: ", create] }];
  }
  const problems = priorities.faults.slice(0, 10).map((evidence) => ({ ...invalid, evidence, remedy }));
  const unmatched = groups.map(({ name }) => name).filter((name) => priorities.tierOf(name) === undefined);
  if (problems.length > 0 || unmatched.length === 0) return problems;
  const isAll = unmatched.length === groups.length;
  return [
    {
      code: isAll ? "PriorityConfigMapNoGroupMatched" : "PriorityConfigMapNotMatchedGroup",
      subject,
      about: { nodeGroups: unmatched },
      evidence: `No pattern matches ${listInWords(unmatched, "or")}, so ${isAll ? "all groups rank alike" : "every other group comes first"}.`,
      remedy: "Add a pattern, such as .* at the lowest priority.",
    },
  ];
}

/** The active problems, but for those of single pods, which are in `plan.outcomes`. */
export function problemsIn(
  { priorityMap, statusRef }: ScalingDeps,
  { problems, plan, input }: ScaleUpDecision,
): Problem[] {
  return [
    ...problems,
    ...problemsOf(plan, statusRef),
    ...plan.unserved,
    ...priorityProblems(priorityMap(), input.groups),
  ];
}
