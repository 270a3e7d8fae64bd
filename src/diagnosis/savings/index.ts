// What the cluster's nodes cost, and what would lower that. It only reads.
import { type NodePool, nodePoolLabel, nodePools } from "../../api/karpenter.ts";
import { readScaleDownOptions } from "../../scaling/down/flags.ts";
import { readScalingFlags } from "../../scaling/flags.ts";
import { taintRulesOf } from "../../scaling/groups/flags.ts";
import { emptyLaunchRecord } from "../../scaling/launches/decide/record.ts";
import { decideScaleUp, planGrowth } from "../../scaling/plan.ts";
import { estimatedPrices } from "../../scaling/prices/decide/prices.ts";
import type { ScaleUpInput } from "../../scaling/up/decide/input.ts";
import { attempt, type ReadResult, valueOrThrow } from "../session/read-result.ts";
import type { Session } from "../session/session.ts";
import type { Savings } from "./decide/report.ts";
import { type SurveyInput, survey, type Unpriced } from "./survey.ts";

type Reading = Pick<SurveyInput, "deps" | "input" | "plan" | "routes"> & { readonly unread: readonly string[] };

async function readWithGroups(session: Session): Promise<ReadResult<Reading>> {
  const opened = await session.scaling();
  if (opened.state !== "read") return opened;
  const deps = opened.value;
  const read = await attempt(() => planGrowth(deps));
  if (read.state !== "read") return read;
  const { input, plan, listing } = read.value;
  if (listing.stale !== undefined) return { state: "unread", reason: `${listing.stale}.` };
  const { routes } = deps.traffic;
  const unreadable = listing.problems.flatMap(({ code, evidence }) => (code === "NodeGroupUnreadable" ? evidence : []));
  const unread = [...deps.unread, ...unreadable];
  return { state: "read", value: { deps, input, plan, unread, routes: routes.all.length > 0 ? routes : undefined } };
}

/** @throws UserError when the nodes and pods cannot be read */
async function readWithoutGroups(session: Session): Promise<Reading> {
  const deps = valueOrThrow(await session.nodesAndPods());
  await deps.prepare();
  const input: ScaleUpInput = {
    ...{ now: deps.clock.now(), policy: deps.policy, state: deps.state, prices: estimatedPrices, seed: "" },
    ...{ groups: [], templates: new Map(), failures: new Map(), timers: {}, stale: undefined, priorities: undefined },
    ...{ awaited: () => undefined, servedZones: () => undefined, boundPods: { has: () => false } },
    taintRules: taintRulesOf(session.flagsOf("autoscaler").given),
  };
  return { deps, input, plan: await decideScaleUp(input, emptyLaunchRecord()), routes: undefined, unread: deps.unread };
}

const readPools = ({ kube }: Session): Promise<ReadResult<NodePool[]>> =>
  attempt(async () => ((await kube.serves(nodePools)) ? kube.list(nodePools) : []));

/** How the autoscaler's Deployment has it, whatever flags this command was given. */
function installedSetup(session: Session, level: string): SurveyInput["installed"] {
  const given = session.installationOf("autoscaler")?.flags.given ?? new Map();
  const { enabled, groupDefaults } = readScaleDownOptions(given);
  const buysByPrice = readScalingFlags(given)("expander").includes("price");
  return { consolidates: groupDefaults.consolidate === level, scalesDown: enabled, buysByPrice };
}

/** @throws UserError */
export async function findSavings(session: Session, limitMs: number): Promise<Savings | Unpriced> {
  const withGroups = await readWithGroups(session);
  const reading = withGroups.state === "read" ? withGroups.value : await readWithoutGroups(session);
  const pools = await readPools(session);
  const hasPoolNodes = [...reading.input.state.realNodes.values()].some(({ labels }) => nodePoolLabel in labels);
  const { consolidate } = reading.deps.policy.groupDefaults;
  const level = consolidate === "off" ? "balanced" : consolidate;
  const result = await survey({
    ...{ ...reading, level, limitMs, progress: session.progress, installed: installedSetup(session, level) },
    region: (await session.region()) ?? "",
    pools: pools.state === "read" ? pools.value : undefined,
    infersGroups: withGroups.state === "unread" || (withGroups.state === "absent" && !hasPoolNodes),
  });
  const unread = [
    ...(withGroups.state === "unread"
      ? [`The autoscaler's groups, which could not be read: ${withGroups.reason}`]
      : []),
    ...(pools.state !== "read" && hasPoolNodes
      ? [`The requirements of NodePools, which could not be read: ${pools.reason}`]
      : []),
    ...reading.unread,
  ];
  return "rungs" in result
    ? { ...result, leftOut: [...unread, ...result.leftOut] }
    : { ...result, reasons: [...reading.unread, ...result.reasons] };
}
