// Runs the planners on a projection, again and again, until they find nothing more.
import { chunked } from "../../../common/collections.ts";
import { Counter } from "../../../common/counter.ts";
import type { Sliced } from "../../../common/slices.ts";
import type { Budget } from "../../../scaling/down/decide/budget.ts";
import { type GroupScaleDownOptions, optionsOfGroup } from "../../../scaling/down/decide/options.ts";
import type { RemovalReason } from "../../../scaling/down/decide/removal-reason.ts";
import { groupNodesOf } from "../../../scaling/down/decide/sizes.ts";
import { findUnneededNodes } from "../../../scaling/down/decide/unneeded-nodes.ts";
import type { UnremovableReason } from "../../../scaling/down/decide/unremovable-reason.ts";
import type { Pod } from "../../../scaling/fit/index.ts";
import { runsToCompletion } from "../../../scaling/fit/simulate-drain.ts";
import type { MoveContext, ProposedMove, Verdict } from "../../../scaling/moves/decide/move.ts";
import { proposeMoves } from "../../../scaling/moves/decide/propose.ts";
import { priceTolerance } from "../../../scaling/up/decide/cheapest-set.ts";
import type { Projection } from "./projection.ts";

export type Removal = Pick<ProposedMove, "nodes" | "requests" | "evictions" | "rehearsed">;

/** What has been played into the projection. It is right at every `yield`, so the work may be stopped at any. */
export class Tally {
  hourly = 0;
  evictions = 0;
  /** The last one on each node that was searched. */
  readonly verdicts = new Map<string, Verdict>();
}

/** Is told of a move before it is played, and returns a function that is told what it saved. */
export type Witness = (move: Removal) => (hourly: number) => void;

/** A search takes time by the nodes that it looks at, and confirms only so many moves. */
const nodesPerSearch = 120;

/** Windows and rates only put a saving off. This one rules it out. */
export function closedBudget({ budgets }: GroupScaleDownOptions, reason: RemovalReason): Budget | undefined {
  return budgets.find(
    ({ window, reasons, atOnce, rates }) =>
      !window && reasons.includes(reason) && [atOnce, ...rates].some((limit) => limit?.most === 0),
  );
}

const passedOver: UnremovableReason = { code: "NotJudged", text: "it is not part of this search" };

/** @param isWanted the other nodes are passed over, and so are those that a budget rules out */
function contextFor(projection: Projection, reason: RemovalReason, isWanted: (name: string) => boolean): MoveContext {
  const backedOff = new Map<string, { reason: UnremovableReason }>();
  const context = projection.context(backedOff);
  for (const group of context.down.managed.groups) {
    const isClosed = closedBudget(optionsOfGroup(group, context.down.policy.groupDefaults), reason);
    for (const { nodeName = "" } of group.members) {
      if (isClosed || !isWanted(nodeName)) backedOff.set(nodeName, { reason: passedOver });
    }
  }
  return context;
}

function play(projection: Projection, { nodes, requests, rehearsed }: Removal): void {
  const { added = [], placements = new Map<Pod, string>() } = rehearsed ?? {};
  for (const name of nodes) projection.terminate(name);
  const names = new Map(added.map(({ name, group, zone }) => [name, projection.launch(group, zone)]));
  // Those that it takes to reach a zone.
  const surplus = new Counter<string>();
  for (const { group, nodes: count } of requests) surplus.add(group, count);
  for (const { group } of added) surplus.add(group, -1);
  for (const [group, count] of surplus) for (let at = 0; at < count; at += 1) projection.launch(group);
  for (const [pod, name] of placements) projection.bind(pod, names.get(name) ?? name);
}

/** False, with nothing changed, when the bill does not fall, as when a blended group launches in the dearer market. */
function take(projection: Projection, move: Removal, tally: Tally, witness?: Witness): boolean {
  const [restore, tell] = [projection.checkpoint(), witness?.(move)];
  const hourly = projection.savingOf(() => play(projection, move));
  if (hourly <= priceTolerance) {
    restore();
    return false;
  }
  tally.hourly += hourly;
  tally.evictions += move.evictions.length;
  tell?.(hourly);
  return true;
}

/** What scale-down removes with no flag, once its timers have run. */
export function* scaleDown(projection: Projection, tally: Tally): Sliced<void> {
  const { state } = projection;
  const { down } = contextFor(projection, "unneeded", () => true);
  const waits = [...groupNodesOf(down.managed, state.realNodes).keys()].filter((name) =>
    state.nodes.get(name)?.pods.some(runsToCompletion),
  );
  const backedOff = new Map([...down.backedOff, ...waits.map((name) => [name, { reason: passedOver }] as const)]);
  state.fork();
  const { unneeded } = yield* findUnneededNodes({ ...down, backedOff });
  const evictions = unneeded.flatMap(({ evictable }) => evictable.filter(({ deletedAt }) => deletedAt === undefined));
  const evicted = new Set(evictions.map(({ uid }) => uid));
  const placements = new Map<Pod, string>();
  for (const { name, pods } of state.nodes.values()) {
    for (const pod of pods) if (evicted.has(pod.uid)) placements.set(pod, name);
  }
  state.revert();
  const nodes = unneeded.map(({ node }) => node.name);
  take(projection, { nodes, evictions, requests: [], rehearsed: { added: [], placements } }, tally);
}

function* search(projection: Projection, names: readonly string[], tally: Tally): Sliced<readonly ProposedMove[]> {
  const wanted = new Set(names);
  const context = contextFor(projection, "cheaper", (name) => wanted.has(name));
  projection.state.fork();
  const { moves, verdicts } = yield* proposeMoves({ ...context, memory: undefined });
  projection.state.revert();
  for (const [name, verdict] of verdicts) if (wanted.has(name)) tally.verdicts.set(name, verdict);
  return moves;
}

/** Makes the moves of `--consolidate` until none is worth its evictions. */
export function* consolidate(projection: Projection, tally: Tally, witness?: Witness): Sliced<void> {
  const refused = new Set<string>();
  for (let isDry = false; !isDry; ) {
    isDry = true;
    const names = [...projection.state.realNodes.keys()].filter((name) => !refused.has(name));
    for (const part of chunked(names, nodesPerSearch)) {
      const moves = yield* search(projection, part, tally);
      // The moves after one that is refused may count on the room that it would have left.
      const failed = moves.find((move) => !take(projection, move, tally, witness));
      for (const name of failed?.nodes ?? []) refused.add(name);
      isDry &&= moves.length === 0;
    }
  }
}
