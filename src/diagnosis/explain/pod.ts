// Why a pod is pending, or which gate holds it.

import { type Binding, describeGroup, serviceKeyOf } from "../../api/binding.ts";
import { keyOf } from "../../api/ref.ts";
import { services } from "../../api/resources.ts";
import { matchesSelector } from "../../api/selector.ts";
import type { Pod, PodCondition } from "../../api/wire.ts";
import { gatePrefix } from "../../balancing/targets/decide/cluster.ts";
import { targetKey } from "../../balancing/targets/decide/desired-targets.ts";
import { closedGateCode } from "../../balancing/targets/decide/outage.ts";
import { type BindingReport, inspectGates } from "../../balancing/targets/index.ts";
import { outageReasons } from "../../changes/reasons/outages.ts";
import { joinTexts } from "../../common/command.ts";
import type * as fit from "../../scaling/fit/index.ts";
import { concernsGroup } from "../../scaling/groups/changes.ts";
import { planScaling, type ScalingPlan } from "../../scaling/plan.ts";
import type { PodOutcome } from "../../scaling/up/decide/new-nodes.ts";
import { needsNode } from "../../scaling/up/decide/pod-groups.ts";
import { launchFigures } from "../money.ts";
import { attempt } from "../session/read-result.ts";
import type { BalancingView, Session } from "../session/session.ts";
import { focusOn, servicesOfBindings } from "./focus.ts";
import { routeNotes } from "./gateway-tree.ts";
import { unreadOf } from "./load-balanced.ts";
import { type ExplainResult, mentions, moneyNote, note, type TreeNode } from "./result.ts";
import { reportsOn, targetTree } from "./target-health.ts";

const conditionOf = ({ status }: Pod, type: string): PodCondition | undefined =>
  status?.conditions?.find((one) => one.type === type);

function outcomeTrees(outcome: PodOutcome, isPaused: boolean): TreeNode[] {
  switch (outcome.kind) {
    case "fits":
      return [note(`It fits node ${outcome.node}, so no node is added for it.`, "good")];
    case "awaits":
      return [note(`It fits an upcoming node of group ${outcome.group}.`, "good")];
    case "launches":
      return [
        note(
          `Group ${outcome.group} would add a node for it in ${outcome.zone}${isPaused ? ", but Ballast runs with --paused" : ""}.`,
          isPaused ? "warning" : "good",
        ),
      ];
    case "deferred":
      return [note("It is evaluated once the nodes that are being added for other pods have joined.")];
    case "refused": {
      const { evidence, remedy, reasons } = outcome.explanation;
      const groups = reasons.map(
        ({ group, zones, why, remedies }): TreeNode => ({
          kind: "node group",
          name: group,
          detail: `in ${zones.join(", ")}: ${why}`,
          children: remedies.map((text) => note(text)),
        }),
      );
      return groups.length > 0
        ? [{ ...note("No group adds a node for it.", "bad"), children: groups }]
        : [note(joinTexts([evidence, remedy]), "bad")];
    }
  }
}

function whyIgnored(pod: fit.Pod | undefined, { input }: ScalingPlan): string {
  if (!pod) return "it is no longer pending, or its priority is below --expendable-pods-priority-cutoff";
  if (pod.traits.gated) return "it has scheduling gates";
  if (pod.traits.daemonSet) return "it belongs to a DaemonSet";
  if (input.policy.servesRequests && pod.traits.consumes !== undefined)
    return `it consumes ProvisioningRequest ${pod.traits.consumes}, and nodes are added only for that`;
  if (needsNode(pod, input.policy)) return "it is younger than its scale-up delay";
  return pod.unschedulable
    ? `its scheduler ${pod.traits.schedulerName} is not among those allowed`
    : "its scheduler has not called it unschedulable";
}

async function explainPending(session: Session, pod: Pod, head: TreeNode): Promise<ExplainResult> {
  const said = conditionOf(pod, "PodScheduled")?.message;
  const children = said ? [note(`The scheduler says: ${said}`)] : [];
  const opened = await session.scaling();
  const result = { tree: { ...head, children }, controllers: ["autoscaler"] as const, concerns: () => false };
  const unanswered = (reason: string): ExplainResult => ({
    ...result,
    unread: [`Node groups: ${reason}`],
    isUnanswered: true,
  });
  if (opened.state === "unread") return unanswered(opened.reason);
  if (opened.state !== "read") {
    children.push(note(opened.reason));
    return result;
  }
  const scalingPlan = await planScaling(opened.value);
  if (scalingPlan.listing.stale !== undefined) return unanswered(`${scalingPlan.listing.stale}.`);
  const key = keyOf(pod.metadata);
  const [, outcome] = [...scalingPlan.plan.outcomes].find(([one]) => keyOf(one) === key) ?? [];
  if (!outcome) {
    const waiting = [...scalingPlan.input.state.pending.values()].find((one) => keyOf(one) === key);
    children.push(note(`The autoscaler adds no node for it: ${whyIgnored(waiting, scalingPlan)}.`, "warning"));
    return result;
  }
  children.push(...outcomeTrees(outcome, opened.value.paused));
  if (outcome.kind === "launches") children.push(...launchFigures(scalingPlan, outcome.group).map(moneyNote));
  const groups =
    "group" in outcome
      ? [outcome.group]
      : outcome.kind === "refused"
        ? outcome.explanation.reasons.map(({ group }) => group)
        : [];
  return {
    ...result,
    unread: opened.value.unread,
    concerns: (entry) => groups.some((group) => concernsGroup(entry, group)),
  };
}

function gatesOf({ spec }: Pod): string[] {
  return (spec?.readinessGates ?? []).map(({ conditionType }) => conditionType);
}

const isHeldForTarget = (pod: Pod, gate: string): boolean =>
  gate.startsWith(gatePrefix) && conditionOf(pod, gate)?.status !== "True";

async function gateTrees(pod: Pod, view: BalancingView | undefined): Promise<TreeNode[]> {
  const verdicts = view && !view.endpointsUnread ? await inspectGates(view.scope, keyOf(pod.metadata)) : [];
  return gatesOf(pod).map((name): TreeNode => {
    const condition = conditionOf(pod, name);
    if (condition?.status === "True") return { kind: "gate", name, state: "open", health: "good" };
    const { condition: verdict } = verdicts.find(({ binding }) => `${gatePrefix}${binding}` === name) ?? {};
    const closed = { kind: "gate", name, state: "holds the pod", health: "bad" } as const;
    if (!verdict) return { ...closed, children: [note(condition?.message ?? "No controller has answered this gate.")] };
    const overdue = verdict.open
      ? [note("Ballast would open it now. If it stays shut, Ballast is not the one leading.", "warning")]
      : [];
    const { reason, message, obstacle } = verdict;
    const why = obstacle ? [obstacle.evidence, obstacle.remedy] : [message];
    return { ...closed, children: [note(joinTexts([`${reason}:`, ...why])), ...overdue] };
  });
}

function membershipTrees(pod: Pod, reports: readonly BindingReport[]): TreeNode[] {
  return reports.flatMap(({ desired, live }) =>
    desired.targets
      .filter((target) => target.pod?.uid === pod.metadata.uid && live !== undefined)
      .map((target) =>
        targetTree(
          target,
          live?.find((one) => targetKey(one) === targetKey(target)),
          `in ${describeGroup(desired.binding)}`,
        ),
      ),
  );
}

/** Why the targets of a group that holds the pod, or that it is in, are not healthy. */
function causeTrees(pod: Pod, reports: readonly BindingReport[]): TreeNode[] {
  return reports
    .filter(({ desired }) => desired.targets.some((target) => target.pod?.uid === pod.metadata.uid))
    .flatMap(({ desired, problems }) =>
      problems.filter(({ code }) =>
        code === closedGateCode ? isHeldForTarget(pod, gatePrefix + desired.binding.name) : code in outageReasons,
      ),
    )
    .map(({ code, evidence, remedy }) => note(joinTexts([`${code}:`, evidence, remedy]), "bad"));
}

async function explainScheduled(session: Session, pod: Pod, head: TreeNode): Promise<ExplainResult> {
  const { namespace, labels } = pod.metadata;
  const isOwn = (binding: Binding, selecting: readonly string[]): boolean =>
    binding.namespace === namespace &&
    (selecting.includes(serviceKeyOf(binding)) || gatesOf(pod).includes(`${gatePrefix}${binding.name}`));
  const listed = await attempt(() => session.kube.list(services, { namespace }));
  const selecting = (listed.state === "read" ? listed.value : [])
    .filter(({ spec }) => spec?.selector && matchesSelector({ matchLabels: spec.selector }, labels))
    .map(({ metadata }) => keyOf(metadata));
  const opened =
    listed.state === "read"
      ? await focusOn(session, (deps) => ({
          services: [
            ...selecting,
            ...servicesOfBindings(
              deps,
              deps.bindings.values().filter((one) => isOwn(one, selecting)),
            ),
          ],
          known: [pod],
        }))
      : listed;
  const view = opened.state === "read" ? opened.value : undefined;
  const bindings = view?.reader.deps.bindings.values().filter((one) => isOwn(one, selecting)) ?? [];
  const reports = view ? await reportsOn(view, bindings) : [];
  const unread = view ? unreadOf(view, reports) : opened.state === "unread" ? [`Targets: ${opened.reason}`] : [];
  const containers = conditionOf(pod, "ContainersReady");
  const children = [
    ...(containers?.status === "True"
      ? []
      : [note(`Its containers are not ready${containers?.message ? `: ${containers.message}` : ""}.`, "warning")]),
    ...(await gateTrees(pod, view)),
    ...(view ? routeNotes(selecting, view.reader.deps.objects) : []),
    ...membershipTrees(pod, reports),
    ...causeTrees(pod, reports),
    ...(unread.length > 0 ? [note("Whether it is a healthy target is unknown.", "warning")] : []),
    ...(gatesOf(pod).length === 0 ? [note("It has no readiness gate.")] : []),
  ];
  const addresses = (pod.status?.podIPs ?? []).flatMap(({ ip }) => ip ?? []);
  // Addresses are used again, so earlier writes were about another pod.
  const isSince = (at: string): boolean => Date.parse(at) >= Date.parse(pod.metadata.creationTimestamp ?? "");
  return {
    tree: { ...head, children },
    unread,
    isUnanswered: unread.length > 0 && gatesOf(pod).some((gate) => isHeldForTarget(pod, gate)),
    controllers: ["load-balancers"],
    concerns: (entry) => isSince(entry.at) && addresses.some((address) => mentions(entry, address)),
  };
}

export function explainPod(session: Session, pod: Pod): Promise<ExplainResult> {
  const head = { kind: "Pod", name: keyOf(pod.metadata) };
  const node = pod.spec?.nodeName;
  if (!node) return explainPending(session, pod, { ...head, state: "pending", health: "bad" });
  const isReady = conditionOf(pod, "Ready")?.status === "True";
  const state = pod.metadata.deletionTimestamp ? "terminating" : isReady ? "ready" : "not ready";
  return explainScheduled(session, pod, {
    ...head,
    state,
    health: state === "ready" ? "good" : "warning",
    detail: `on node ${node}`,
  });
}
