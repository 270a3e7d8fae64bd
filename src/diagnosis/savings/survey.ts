// Prices the cluster, and climbs the ladder on it.
import type { NodePool } from "../../api/karpenter.ts";
import { instanceIdOf } from "../../api/provider-id.ts";
import { groupBy, unique } from "../../common/collections.ts";
import { digestOf } from "../../common/digest.ts";
import { runSliced, type Sliced } from "../../common/slices.ts";
import type { ScalingDeps } from "../../scaling/deps.ts";
import type { ConsolidationLevel } from "../../scaling/down/decide/options.ts";
import type { ClusterState } from "../../scaling/fit/index.ts";
import { DaemonRequests } from "../../scaling/groups/decide/daemons.ts";
import type { Instance } from "../../scaling/groups/index.ts";
import type { ScaleUpDecision } from "../../scaling/plan.ts";
import { costOf } from "../../scaling/prices/decide/cost.ts";
import type { Market, Prices } from "../../scaling/prices/decide/prices.ts";
import { marketIn } from "../../scaling/prices/decide/purchases.ts";
import { type Wanted, wantedBy } from "../../scaling/prices/decide/wanted.ts";
import { advise, type Setup } from "./decide/advice.ts";
import { leftOutOf, partsOf } from "./decide/bill.ts";
import { type Inventory, type OutsideNode, outsideNodesOf, takeInventory, zoneOf } from "./decide/inventory.ts";
import { climb } from "./decide/ladder.ts";
import { type ImaginedGroup, imagineGroup, type Surroundings, zoneIdsOf } from "./decide/node-kind.ts";
import { offerSteps, offersFor } from "./decide/offers.ts";
import { Projection } from "./decide/projection.ts";
import type { Savings } from "./decide/report.ts";

/** A cluster that has been read once, and that nothing else uses. */
export interface SurveyInput extends Pick<ScaleUpDecision, "input" | "plan"> {
  readonly deps: Pick<ScalingDeps, "daemonSets" | "workloads" | "policy" | "options" | "prices" | "clock">;
  readonly routes: ScalingDeps["traffic"]["routes"] | undefined;
  readonly region: string;
  /** Undefined when they could not be read. */
  readonly pools: readonly NodePool[] | undefined;
  readonly infersGroups: boolean;
  /** The level to plan at, and how the installed autoscaler is set. */
  readonly level: ConsolidationLevel;
  readonly installed: Setup["installed"];
  readonly limitMs: number;
  readonly progress: (text: string) => void;
}

/** No node has a price. */
export interface Unpriced {
  readonly wanted: Wanted;
  /** Sentences. */
  readonly reasons: readonly string[];
}

function wantedFor(offers: readonly { type: { name: string }; market: Market }[], more: Wanted): Wanted {
  const inMarket = (market: Market): string[] =>
    offers.flatMap((each) => (each.market === market ? each.type.name : []));
  return {
    ...more,
    onDemand: unique([...more.onDemand, ...inMarket("on-demand")]),
    spot: unique([...more.spot, ...inMarket("spot")]),
  };
}

/** What runs comes first, so that a slow or failed reading of the other types does not lose the bill. */
async function readPrices(
  { deps, input }: SurveyInput,
  inventory: Inventory,
): Promise<Unpriced & { prices: Prices; named: string[] }> {
  const outside = outsideNodesOf(inventory);
  const unlabelled = outside.flatMap(({ node }) =>
    marketIn(node.labels) ? [] : (instanceIdOf(node.providerId) ?? []),
  );
  const ofGroups = wantedBy(input.groups);
  const running = outside.map(({ type, node }) => ({ type, market: marketIn(node.labels) ?? "on-demand" }));
  const wanted = wantedFor(running, { ...ofGroups, instances: [...ofGroups.instances, ...unlabelled] });
  const first = await deps.prices.load(wanted);
  const reasons = deps.prices.problems.map(({ evidence }) => evidence);
  const { onDemand = {}, spot = {} } = deps.prices.lastGood.file?.table ?? {};
  const named = unique([...Object.keys(onDemand), ...Object.keys(spot)]);
  if (first.isEstimate) return { wanted, reasons, named, prices: first };
  const offers = inventory.kinds.flatMap((kind) => offerSteps.flatMap((step) => offersFor(step, kind, named)));
  const asSpot = outside.map(({ type }) => ({ type, market: "spot" as const }));
  const prices = await deps.prices.load(wantedFor([...offers, ...asSpot], wanted));
  const unread = deps.prices.problems.filter(({ code }) => code === "PricesUnreadable");
  const isNews = unread.length > 0 && reasons.length === 0;
  const further = isNews
    ? ["AWS's prices of further types could not be read, so only those in the price file were tried."]
    : [];
  return { wanted, reasons: [...reasons, ...further], named, prices };
}

/** Makes the outside nodes members of groups that stand for them. */
function standIn(
  projection: Projection,
  inventory: Inventory,
  around: Surroundings,
): (ImaginedGroup & { isFixed: boolean })[] {
  const { prices } = projection.premises.up;
  const memberOf = ({ node, type }: OutsideNode): Instance & { market: Market } => {
    const id =
      instanceIdOf(node.providerId) ??
      `i-${digestOf(node.name)
        .toLowerCase()
        .replace(/[^0-9a-z]/g, "")}`;
    if (instanceIdOf(node.providerId) === undefined) projection.editNode(node, { ...node, providerId: `aws:///${id}` });
    const phase = node.taints.some(({ key }) => key === "karpenter.sh/disrupted") ? "leaving" : "running";
    return {
      ...{ id, phase, zone: zoneOf(node), type: type.name, weight: 1, source: undefined },
      ...{ lifecycleState: "InService", healthy: true, protectedFromScaleIn: false },
      market: marketIn(node.labels) ?? prices.marketOf(id) ?? "on-demand",
    };
  };
  return inventory.outsiders.flatMap(({ kind, nodes, isFixed }) => {
    const members = nodes.map((each) => ({ instance: memberOf(each), type: each.type }));
    return [...groupBy(members, ({ instance, type }) => `${type.name} ${instance.market}`).values()].flatMap((same) =>
      same.slice(0, 1).map(({ instance: { market }, type }) => {
        const instances = same.map(({ instance }) => instance);
        const made = imagineGroup({ kind, type, market }, around, instances);
        const desired = instances.filter(({ phase }) => phase === "running").length;
        const sizes = isFixed ? { minSize: desired, maxSize: desired, tags: { "ballast/consolidate": "off" } } : {};
        return {
          ...made,
          isFixed,
          group: { ...made.group, desired, ...sizes },
          templates: isFixed ? [] : made.templates,
        };
      }),
    );
  });
}

function selectedLabels({ nodes }: ClusterState): Set<string> {
  const all = unique([...nodes.values()].flatMap(({ pods }) => pods.map(({ shape }) => shape.nodeRules)));
  const requirements = all.flatMap(({ nodeSelector, nodeAffinity = [] }) => [
    ...nodeSelector,
    ...nodeAffinity.flatMap(({ labels }) => labels),
  ]);
  return new Set(requirements.map(({ key }) => key));
}

function* until(isOverdue: () => boolean, work: Sliced<void>): Sliced<boolean> {
  while (!isOverdue()) {
    if (work.next().done) return true;
    yield;
  }
  return false;
}

export async function survey(given: SurveyInput): Promise<Savings | Unpriced> {
  const { deps, input, plan, pools, infersGroups, level, installed } = given;
  const { state, taintRules: rules } = input;
  const nodes = [...state.realNodes.values()];
  const inventory = takeInventory({ ...input, nodes, pools, infersGroups, rules, selected: selectedLabels(state) });
  given.progress("Reading prices");
  const { prices, named, wanted, reasons } = await readPrices(given, inventory);
  if (prices.isEstimate) return { wanted, reasons };

  const daemonSets = new DaemonRequests(state).observe(deps.daemonSets.values(), () => undefined)("");
  const around = { region: given.region, zoneIds: zoneIdsOf(nodes), daemonSets, rules };
  const policy = { ...deps.policy, enabled: true, groupDefaults: { ...deps.policy.groupDefaults, consolidate: level } };
  const down = { policy, workloads: deps.workloads, routes: given.routes };
  const projection = new Projection({
    up: { ...input, prices, policy: { ...input.policy, consolidates: true } },
    down,
    plan,
    options: deps.options,
  });
  const restore = projection.checkpoint();
  const standIns = standIn(projection, inventory, around);
  projection.addGroups(standIns);
  const cost = costOf(projection.premises.up);
  const { hourly } = projection;
  const parts = partsOf(cost, projection, standIns);
  if (parts.length > 0 && parts.every((part) => part.unpriced === part.nodes)) return { wanted, reasons };

  const leftOut = leftOutOf(projection, inventory);
  given.progress("Planning");
  const end = deps.clock.now() + given.limitMs;
  const ladder = await climb({
    ...{ projection, around, standIns, named, kinds: inventory.kinds },
    fixed: new Set(standIns.flatMap(({ group, isFixed }) => (isFixed ? group.name : []))),
    scalesDown: installed.scalesDown && standIns.every(({ isFixed }) => isFixed),
    run: (work) => runSliced(until(() => deps.clock.now() >= end, work)).finally(() => state.revertAll()),
  });
  restore();
  const setup = { level, installed, hasPriorities: input.policy.expanders.includes("priority") };
  return {
    ...{ ...ladder, level, parts, at: input.now, currency: prices.currency, sources: prices.sources },
    ...{ hourly, bound: cost.bound },
    commitments: prices.hasCommitments ? hourly - parts.reduce((sum, part) => sum + part.hourly, 0) : 0,
    rungs: ladder.rungs.map((rung) => advise(rung, setup)),
    leftOut: [...reasons, ...leftOut],
  };
}
