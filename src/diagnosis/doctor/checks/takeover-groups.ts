// What would block or change if Ballast replaced the Cluster Autoscaler.

import { keyOf } from "../../../api/ref.ts";
import { groupBy } from "../../../common/collections.ts";
import { command } from "../../../common/command.ts";
import { countOf, listInWords } from "../../../common/text.ts";
import {
  type ClusterState,
  describeFilterFailure,
  type FilterFailure,
  isFinished,
  type Node,
  type Pod,
  successorOf,
} from "../../../scaling/fit/index.ts";
import { candidateTaint, deletionTaint, hasTaint } from "../../../scaling/fit/taints.ts";
import { concernsGroup } from "../../../scaling/groups/changes.ts";
import { isWorkload, workloadKey } from "../../../scaling/launches/decide/workload-key.ts";
import { changesIn, type ScalingPlan } from "../../../scaling/plan.ts";
import { remedyForUnsupported } from "../../../scaling/up/decide/device-remedies.ts";
import type { CheckContext } from "../context.ts";
import { type CheckOutput, changedBy, type Finding, groupSubject, kubectl } from "../finding.ts";

interface GroupNode {
  readonly node: Node;
  readonly group: { readonly name: string };
}

/** The Cluster Autoscaler taints the nodes that it finds unneeded, so its decisions can be compared with Ballast's. */
function* disagreements({ scaleDown }: ScalingPlan, settledBy: number): Generator<Finding<"MOVE003">> {
  const isSettled = ({ node }: GroupNode): boolean => node.createdAt <= settledBy && !hasTaint(node, deletionTaint);
  const isMarked = ({ node }: GroupNode): boolean => hasTaint(node, candidateTaint);
  const finding = ({ node, group }: GroupNode, evidence: string, fix: string): Finding<"MOVE003"> => ({
    code: "MOVE003",
    subject: groupSubject(group),
    evidence,
    fix,
    commands: [command("ballast", "explain", `node/${node.name}`)],
  });
  const unmarked = [...scaleDown.due, ...scaleDown.waiting].filter((seat) => isSettled(seat) && !isMarked(seat));
  for (const seats of groupBy(unmarked, ({ group }) => group.name).values()) {
    if (!seats[0]) continue;
    const names = listInWords(
      seats.map(({ node }) => node.name),
      "and",
      3,
    );
    yield finding(
      seats[0],
      `Ballast would remove ${countOf(seats.length, "node")} that the Cluster Autoscaler has not tainted as unneeded: ${names}.`,
      "If it is only behind, ask again later. To keep a node, annotate it with cluster-autoscaler.kubernetes.io/scale-down-disabled=true.",
    );
  }
  for (const seat of scaleDown.kept.filter((one) => isSettled(one) && isMarked(one))) {
    const evidence = `Ballast would keep node ${seat.node.name}, which the Cluster Autoscaler has tainted as unneeded: ${seat.reason.text}.`;
    yield finding(seat, evidence, "Remove that obstacle, or accept the cost of the node.");
  }
}

/** Why the devices of a pod's replacement could not be simulated on the pod's node, or on any while it has none. */
function unsupportedFor(state: ClusterState, pod: Pod): FilterFailure | undefined {
  const own = state.nodes.get(pod.nodeName ?? "");
  state.fork();
  if (own?.pods.includes(pod)) state.unplace(pod, own);
  const check = state.filterFor((own ? successorOf(pod) : pod).shape).devices;
  const failures = [check?.obstacle(), ...(own ? [own] : [...state.nodes.values()]).map((info) => check?.check(info))];
  state.revert();
  return failures.find((failure) => failure?.reason === "unsupported");
}

function* unsimulated(state: ClusterState, pods: readonly Pod[]): Generator<Finding<"MOVE002">> {
  const claiming = pods.filter((pod) => isWorkload(pod) && !isFinished(pod) && state.devices.concerns(pod.shape));
  for (const [pod, ...others] of groupBy(claiming, workloadKey).values()) {
    const failure = pod && unsupportedFor(state, pod);
    if (!pod || failure?.reason !== "unsupported") continue;
    const subject = { kind: "Pod", namespace: pod.namespace, name: pod.name };
    const also = others.length > 0 ? ` The same holds for ${countOf(others.length, "more pod")}.` : "";
    yield {
      code: "MOVE002",
      subject,
      evidence: `Ballast would neither add a node for ${keyOf(pod)} nor evict it: ${describeFilterFailure(failure)}.${also}`,
      fix: `${remedyForUnsupported(failure.cause)} Or leave its group to the Cluster Autoscaler.`,
      commands: [kubectl("get", subject, "-o", "jsonpath={.spec.resourceClaims}")],
    };
  }
}

export async function* ofAutoscaler(context: CheckContext): CheckOutput<"takeover"> {
  const scalingPlan = await context.scaling();
  const { autoscaler, input, plan } = scalingPlan;
  yield* autoscaler.unread.map((unchecked) => ({ unchecked }));
  yield* unsimulated(input.state, autoscaler.pods.values());
  // The Cluster Autoscaler may be about to add a node for a pod that is new.
  const settledBy = context.options.now - context.options.patienceMs;
  const requests = plan.requests.filter(
    ({ pods }) => pods.length === 0 || pods.some(({ createdAt }) => createdAt <= settledBy),
  );
  const changes = changesIn(autoscaler, { ...scalingPlan, plan: { ...plan, requests } });
  for (const group of input.groups) {
    const own = changes.filter((change) => concernsGroup(change, group.name));
    if (own.length > 0) yield changedBy(groupSubject(group), own);
  }
  yield* disagreements(scalingPlan, settledBy);
}
