import { groupBy } from "../../../../src/common/collections.ts";
import { runSliced } from "../../../../src/common/slices.ts";
import { planScaleDown } from "../../../../src/scaling/down/decide/plan.ts";
import { readScaleDownOptions, scaleDownFlags } from "../../../../src/scaling/down/flags.ts";
import { trimBudget } from "../../../../src/scaling/drain/decide/workloads.ts";
import { splitCommandLine } from "../../../../src/settings/command-line.ts";
import { stateOf } from "../../../support/cluster-state.ts";
import { node, pod, zoneKey } from "../../../support/manifests.ts";

export const now = Date.parse("2026-06-01T12:00:00Z");
export const minutesAgo = (count) => now - count * 60_000;
export const timeAgo = (count) => new Date(minutesAgo(count)).toISOString();
export const prefix = "cluster-autoscaler.kubernetes.io/";

export const policyOf = (...flags) => readScaleDownOptions(splitCommandLine(flags, [scaleDownFlags]).flags);

/** A node that is too busy to go, with `freeCpu` to spare. */
export const busy = (name, freeCpu = 40, options = {}) => [
  node(name, { cpu: "100", ...options }),
  pod(`load-${name}`, { on: name, cpu: `${100 - freeCpu}` }),
];

export const budget = (app, disruptionsAllowed, { name = app, namespace = "shop", spec = {}, status = {} } = {}) => ({
  kind: "PodDisruptionBudget",
  metadata: { namespace, name, generation: 1 },
  spec: { selector: { matchLabels: { app } }, ...spec },
  status: { observedGeneration: 1, disruptionsAllowed, currentHealthy: 0, desiredHealthy: 1, ...status },
});

function groupsOf(nodes, overrides, inactive) {
  const managed = nodes.filter(({ metadata }) => metadata.labels.group !== "none");
  return [...groupBy(managed, ({ metadata }) => metadata.labels.group ?? "main")].map(([name, own]) => {
    const members = own.map(({ metadata }) => ({
      instanceId: `i-${metadata.name}`,
      nodeName: metadata.name,
      zone: metadata.labels[zoneKey],
      weight: Number(metadata.labels.weight ?? 1),
      active: !inactive.includes(metadata.name),
    }));
    const desired = members.reduce((sum, { weight }) => sum + weight, 0);
    return { name, members, desired, minSize: 0, tags: {}, rebalances: false, ...overrides[name] };
  });
}

/**
 * The input of one iteration. A node is in the group that its label `group` names, or else in `main`.
 * Unless `since` says otherwise, every node that is unneeded has been so for an hour.
 */
export function circumstances(objects, options = {}) {
  const { flags = [], groups = {}, inactive = [], managed = {}, since = {}, controllers = {}, ...memory } = options;
  const manifests = objects.flat(3);
  const ofKind = (wanted) => manifests.filter(({ kind }) => kind === wanted);
  const state = stateOf(
    manifests.filter(({ kind }) => kind !== "PodDisruptionBudget"),
    { expendableBelow: -10 },
  );
  const budgets = ofKind("PodDisruptionBudget").map(trimBudget);
  const asMap = (record = {}) => new Map(Object.entries(record));
  return {
    now,
    state,
    policy: policyOf(...flags),
    managed: {
      groups: groupsOf(ofKind("Node"), groups, inactive),
      reserved: new Map(),
      minimums: { cores: 0, memoryBytes: 0 },
      ...managed,
    },
    workloads: {
      budgetsIn: (namespace) => budgets.filter((each) => each.namespace === namespace),
      controller: (_namespace, { name, uid }) => (name in controllers ? controllers[name] : { uid, replicas: 2 }),
      replicasOf: (owner) => state.replicasOf(owner),
    },
    unneededSince: new Map(ofKind("Node").map(({ metadata: { name } }) => [name, since[name] ?? minutesAgo(60)])),
    removing: asMap(memory.removing),
    backedOff: asMap(memory.backedOff),
    history: asMap(memory.history),
    isOverdue: memory.isOverdue ?? (() => false),
  };
}

/** `due` names the nodes to remove now. `why` has, for every other, `kept: ...` or `waiting: ...`. */
export async function decide(objects, options = {}) {
  const given = circumstances(objects, options);
  const plan = await given.state.whatIf(() => runSliced(planScaleDown(given)));
  const lines = (verdict) => plan[verdict].map(({ node, reason }) => [node.name, `${verdict}: ${reason.text}`]);
  return {
    plan,
    groups: given.managed.groups,
    due: plan.due.map(({ node }) => node.name),
    unneeded: [...plan.due, ...plan.waiting].map(({ node }) => node.name),
    why: Object.fromEntries([...lines("kept"), ...lines("waiting")]),
  };
}
