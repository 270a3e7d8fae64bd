import { type NodePool, nodePoolLabel, nodePools } from "../../../api/karpenter.ts";
import { describeRef, keyOf } from "../../../api/ref.ts";
import { filterRecord, groupBy } from "../../../common/collections.ts";
import { listInWords } from "../../../common/text.ts";
import { checkNodeRules, type NodeShape } from "../../../scaling/fit/index.ts";
import { scalingFlags } from "../../../scaling/flags.ts";
import { passesTests } from "../../../scaling/groups/decide/discovery.ts";
import { groupFlags, type NodeGroup } from "../../../scaling/groups/index.ts";
import { isWorkload } from "../../../scaling/launches/decide/workload-key.ts";
import { readFlags } from "../../../settings/flags.ts";
import type { Installation } from "../../session/installations.ts";
import type { CheckContext } from "../context.ts";
import { type CheckOutput, groupSubject, kubectl } from "../finding.ts";

function manages({ flags }: Installation, { name, tags }: NodeGroup): boolean {
  const options = readFlags(groupFlags, flags.given);
  const tests = options("node-group-auto-discovery").flat();
  return options("nodes").some((named) => named.name === name) || (tests.length > 0 && passesTests(tags, tests));
}

/** A Lease excludes within its namespace. Ballast also yields to one of the same name in any other. */
function shareLease(a: Installation, b: Installation): boolean {
  const [first, second] = [readFlags(scalingFlags, a.flags.given), readFlags(scalingFlags, b.flags.given)];
  const shareName =
    first("leader-elect") &&
    second("leader-elect") &&
    first("leader-elect-resource-name") === second("leader-elect-resource-name");
  return (
    shareName && (first("namespace") === second("namespace") || a.program === "ballast" || b.program === "ballast")
  );
}

/** The node of the pool that is most like `model`. */
function nodeOf({ metadata, spec }: NodePool, model: NodeShape): NodeShape {
  const { requirements = [], taints = [] } = spec?.template?.spec ?? {};
  const required = requirements.flatMap(({ key, operator, values = [] }) =>
    operator === "In" ? [[key, values.find((value) => value === model.labels[key]) ?? values[0] ?? ""]] : [],
  );
  const common = filterRecord(model.labels, (key) => /^((topology|node)\.)?kubernetes\.io\//.test(key));
  const own = { ...spec?.template?.metadata?.labels, [nodePoolLabel]: metadata.name };
  return { ...model, taints, labels: { ...common, ...Object.fromEntries(required), ...own } };
}

async function* checkKarpenter(context: CheckContext): CheckOutput<"autoscalers"> {
  const { kube } = context.session;
  const pools = (await kube.serves(nodePools)) ? await kube.list(nodePools) : [];
  const { input, autoscaler } = await context.scaling();
  const samples = [
    ...groupBy(autoscaler.pods.values().filter(isWorkload), ({ shape }) => shape.nodeRules).values(),
  ].flatMap(([pod]) => pod ?? []);
  const templates = input.groups
    .filter(({ minSize, maxSize }) => maxSize > minSize)
    .flatMap(({ name }) => input.templates.get(name) ?? []);
  for (const pool of pools.filter(({ spec }) => spec?.replicas === undefined)) {
    const contested = templates.flatMap(({ group, node }) => {
      const both = [node, nodeOf(pool, node)];
      const pod = samples.find(({ shape }) => both.every((one) => !checkNodeRules(shape.nodeRules, one)));
      return pod ? [{ group, pod }] : [];
    });
    if (!contested[0]) continue;
    const subject = { kind: nodePools.kind, name: pool.metadata.name };
    const groups = listInWords([...groupBy(contested, ({ group }) => group).keys()], "or");
    yield {
      code: "ASG007",
      subject,
      evidence: `Pods such as ${keyOf(contested[0].pod)} can run on its nodes and on those of group ${groups}. When one is pending, both autoscalers add a node for it.`,
      fix: "Taint the pool or the group, so that each pod suits only one of them.",
      commands: [kubectl("edit", subject)],
    };
  }
}

export async function* checkAutoscalers(context: CheckContext): CheckOutput<"autoscalers"> {
  const { installations, installationsUnread } = context.session;
  const { groups } = (await context.scaling()).input;
  if (installationsUnread) yield { unchecked: installationsUnread };
  const acting = installations.filter(
    ({ controllers, isRunning, isDryRun }) => controllers.includes("autoscaler") && isRunning && !isDryRun,
  );
  for (const group of groups) {
    const [first, ...others] = acting.filter((one) => manages(one, group));
    const rival = first && others.find((other) => !shareLease(first, other));
    if (!rival) continue;
    yield {
      code: "ASG006",
      subject: groupSubject(group),
      evidence: `${describeRef(first.ref)} and ${describeRef(rival.ref)} both select it, and they do not share a Lease. Each adds a node for the same pod, and removes the other's.`,
      fix: "Stop one of them, or give them different groups.",
      commands: [kubectl("scale", rival.ref, "--replicas=0")],
    };
  }
  yield* checkKarpenter(context);
}
