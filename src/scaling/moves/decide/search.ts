import type { Sliced } from "../../../common/slices.ts";
import type { NodeInfo, Pod } from "../../fit/index.ts";
import {
  type Appraisal,
  absorbedOf,
  appraise,
  gainOf,
  inSpiteOf,
  noSaving,
  prospectOf,
  tooLittle,
} from "./appraisal.ts";
import { emptyMsOf, holdMsOf, lastingWeight } from "./levels.ts";
import type { MovePlannerInput, NodeMemory, ProposedMove, Verdict } from "./move.ts";
import type { OldNode } from "./old-node.ts";
import { rehearse } from "./rehearsal.ts";
import { type ConfirmedMove, confirm } from "./replace.ts";
import { type MoveSimulation, takesPods } from "./simulation.ts";

/** How many of the most promising nodes are tried in pairs, and the longest run of them. */
const [mostPaired, longestRun] = [6, 8];
/** How many moves that evict pods one search has the scale-up planner confirm. */
const mostConfirmed = 24;

const notYet: Verdict = { code: "SavingNotHeldLongEnough", text: "that has not been so for long enough" };
const waiting = (text: string): Verdict => ({ code: "WaitingForOtherRemovals", text });

/** The node with the largest pod goes first, while the new nodes have most room. */
function inDrainOrder(old: readonly OldNode[]): OldNode[] {
  const largest = ({ evictions }: OldNode): number => evictions[0]?.shape.requests.cpu ?? 0;
  return old.toSorted((a, b) => largest(b) - largest(a));
}

/** Pairs and runs of the nodes that might gain the most for each eviction. */
function setsOf(prospects: ReadonlyMap<OldNode, number>): OldNode[][] {
  const best = [...prospects]
    .filter(([{ evictions }, prospect]) => prospect > 0 && evictions.length > 0)
    .sort(([a, ours], [b, theirs]) => theirs / b.evictions.length - ours / a.evictions.length)
    .map(([node]) => node);
  const sets: OldNode[][] = [];
  for (const [at, second] of best.slice(0, mostPaired).entries()) {
    for (const first of best.slice(0, at)) sets.push([first, second]);
  }
  for (let length = 3; length <= Math.min(longestRun, best.length); length += 1) sets.push(best.slice(0, length));
  return sets.map(inDrainOrder);
}

/** One search for savings among some nodes. It estimates many moves, and confirms the best in turn. */
export class Search {
  readonly moves: ProposedMove[] = [];
  /** By node name. */
  readonly found = new Map<string, NodeMemory>();
  readonly #input: MovePlannerInput;
  readonly #simulation: MoveSimulation;
  readonly #before: ReadonlyMap<string, NodeMemory>;
  /** The nodes of the moves chosen so far, and those that take their pods. */
  readonly #taken = new Set<NodeInfo>();
  /** The Spot groups that have yet to show that they have capacity, and that a move is about to try. */
  readonly #onTrial = new Set<string>();
  /** What each node would gain if its pods could be bought for exactly. No move gains much more from it. */
  readonly #prospects = new Map<OldNode, number>();

  constructor(input: MovePlannerInput, simulation: MoveSimulation, before: ReadonlyMap<string, NodeMemory>) {
    this.#input = input;
    this.#simulation = simulation;
    this.#before = before;
    const isLaunching = input.underWay.length > 0;
    for (const { group, launches } of input.tracked.readiness.groups) {
      if (isLaunching && launches.length > 0) this.#onTrial.add(group.name);
    }
  }

  *run(names: readonly string[]): Sliced<void> {
    const nodes: OldNode[] = [];
    for (const name of names) {
      const screened = this.#simulation.screen(name, "cheaper");
      // That passes soon, and says nothing of its gain.
      if (screened === takesPods) this.#note(name, { verdict: takesPods, ...this.#before.get(name) });
      else if ("code" in screened) this.#note(name, { verdict: screened });
      else if (screened.evictable.length > 0) nodes.push(screened);
      else yield* this.#confirm([screened], undefined);
      yield;
    }
    const promising: Appraisal[] = [];
    for (const node of nodes) promising.push(...(yield* this.#estimate([node])));
    for (const old of setsOf(this.#prospects)) promising.push(...(yield* this.#estimate(old)));
    for (const { node } of promising.flatMap(({ old }) => old)) {
      this.#note(node.name, { gainSince: this.#before.get(node.name)?.gainSince ?? this.#input.up.now });
    }
    yield* this.#choose(promising);
  }

  /** Each move changes what the others gain, so the best one is estimated again before it is confirmed. */
  *#choose(promising: readonly Appraisal[]): Sliced<void> {
    const rank = (appraisal: Appraisal): [number, number] => [Number(this.#isDue(appraisal)), gainOf(appraisal)];
    const queue = promising.map((appraisal) => ({ appraisal, rank: rank(appraisal), after: this.#taken.size }));
    for (let confirmed = 0; confirmed < mostConfirmed; ) {
      const next = queue.sort((a, b) => a.rank[0] - b.rank[0] || a.rank[1] - b.rank[1]).pop();
      if (next === undefined) return;
      const { old } = next.appraisal;
      if (old.some(({ info }) => this.#taken.has(info))) continue;
      if (next.after === this.#taken.size) {
        confirmed += 1;
        yield* this.#confirm(old, next.appraisal);
        continue;
      }
      const [appraisal] = yield* this.#estimate(old);
      if (appraisal) queue.push({ appraisal, rank: rank(appraisal), after: this.#taken.size });
    }
  }

  /** The move, if it looks worth making. A single node gets a verdict either way. */
  *#estimate(old: readonly OldNode[]): Sliced<Appraisal[]> {
    const { up } = this.#input;
    const [only] = old.length === 1 ? old : [];
    up.state.fork();
    const { stranded } = yield* rehearse(up, old, this.#simulation, []);
    const found = only ? yield* this.#alone(only, stranded) : yield* this.#together(old, stranded);
    up.state.revert();
    return found ? [found] : [];
  }

  *#together(old: readonly OldNode[], stranded: readonly Pod[]): Sliced<Appraisal | undefined> {
    const { catalogue } = this.#simulation;
    if (prospectOf(catalogue, old, stranded) <= 0) return undefined;
    const least = old.reduce((sum, { charge }) => sum + charge, 0) / lastingWeight;
    const added = yield* catalogue.estimate(stranded, old, { least });
    const appraisal = added && appraise(catalogue.bill, old, added, absorbedOf(catalogue, old, stranded));
    return appraisal && !tooLittle(catalogue.bill.prices, appraisal) && !this.#spotObjection(appraisal)
      ? appraisal
      : undefined;
  }

  *#alone(only: OldNode, stranded: readonly Pod[]): Sliced<Appraisal | undefined> {
    const { prices, now } = this.#input.up;
    const { catalogue } = this.#simulation;
    const [old, { name }] = [[only], only.node];
    const prospect = prospectOf(catalogue, old, stranded);
    this.#prospects.set(only, prospect);
    const { verdict: earlier, freshUntil = now } = this.#before.get(name) ?? {};
    if (prospect <= 0 && now < freshUntil) {
      this.#note(name, { verdict: earlier, freshUntil });
      return undefined;
    }
    const added = yield* catalogue.estimate(stranded, old);
    const appraisal = added && appraise(catalogue.bill, old, added, absorbedOf(catalogue, old, stranded));
    const verdict = appraisal
      ? (tooLittle(prices, appraisal) ?? this.#spotObjection(appraisal))
      : noSaving(prices, old);
    if (appraisal && verdict === undefined) {
      this.#note(name, { verdict: inSpiteOf(prices, appraisal, waiting("other moves come first")) });
      return appraisal;
    }
    const barred = catalogue.hasObstacles
      ? yield* catalogue.estimate(stranded, old, { ignoresObstacles: true })
      : undefined;
    const fresh = prospect <= 0 ? { freshUntil: now + only.options.unneededMs } : {};
    this.#note(name, { verdict: this.#inTheWay(old, stranded, barred) ?? verdict, ...fresh });
    return undefined;
  }

  /** @param added what would be bought if every group could grow */
  #inTheWay(
    old: readonly OldNode[],
    stranded: readonly Pod[],
    added: Appraisal["added"] | undefined,
  ): Verdict | undefined {
    const { catalogue } = this.#simulation;
    const { prices } = catalogue.bill;
    const text = added?.map(({ group }) => catalogue.obstacleOf(group)).find((obstacle) => obstacle !== undefined);
    if (added === undefined || text === undefined) return undefined;
    const appraisal = appraise(catalogue.bill, old, added, absorbedOf(catalogue, old, stranded));
    return tooLittle(prices, appraisal) ? undefined : inSpiteOf(prices, appraisal, { code: "NoReplacement", text });
  }

  /** The Spot groups that it would take On-Demand nodes' pods to, and that no move has just launched from. */
  #unproven({ old, added }: Appraisal): string[] {
    if (old.every(({ purchase }) => purchase.market === "spot")) return [];
    const spot = added.filter(({ purchases }) => purchases?.some(({ market }) => market === "spot"));
    return spot.map(({ group }) => group).filter((group) => !this.#input.history.spotProven?.has(group));
  }

  /** Only a launch shows whether a Spot pool has capacity, so one node moves to it before others do. */
  #spotObjection(appraisal: Appraisal): Verdict | undefined {
    const group = this.#unproven(appraisal).find((name) => appraisal.old.length > 1 || this.#onTrial.has(name));
    const text = `one node moves to group ${group} first`;
    return group === undefined ? undefined : inSpiteOf(this.#input.up.prices, appraisal, waiting(text));
  }

  *#confirm(old: readonly OldNode[], expected: Appraisal | undefined): Sliced<void> {
    const { up, down } = this.#input;
    const terms = { reason: "cheaper" as const, expected };
    const result = yield* confirm(this.#simulation, old, terms, (confirmed) => this.#accept(confirmed));
    const [only] = old.length === 1 ? old : [];
    if (!("code" in result)) return;
    // What stands in the way of merging them says more than that each saves nothing alone.
    const isBarred = result.code === "NoPlaceToMovePods" || result.code === "NoReplacement";
    for (const { node } of isBarred ? old : [])
      this.#note(node.name, { verdict: { ...result, code: "NoReplacement" } });
    if (only === undefined) return;
    const restsUntil = up.now + Math.min(down.policy.recheckMs, only.options.unneededMs / 2);
    this.#note(only.node.name, { verdict: result, restsUntil });
  }

  /** Proposes a move that is due. One that is not keeps its room, unless a budget may hold it up for long. */
  #accept({ move, appraisal, receivers }: ConfirmedMove): boolean {
    const { up, objection } = this.#input;
    const { old } = appraisal;
    const spot = this.#spotObjection(appraisal);
    const delay = spot ?? (this.#isDue(appraisal) ? objection?.(move) : notYet);
    const verdict = spot ?? (delay && inSpiteOf(up.prices, appraisal, delay));
    for (const { node } of old) this.#note(node.name, { verdict, freshUntil: undefined });
    if (delay === undefined) this.moves.push(move);
    if (spot || delay?.code === "DisruptionBudget") return false;
    for (const group of this.#unproven(appraisal)) this.#onTrial.add(group);
    for (const info of [...old.map((each) => each.info), ...receivers]) this.#taken.add(info);
    return true;
  }

  #isDue(appraisal: Appraisal): boolean {
    const { up, memory } = this.#input;
    const { old, charge } = appraisal;
    return old.every(({ node, options, evictable }) => {
      const { gainSince = up.now, emptySince = up.now } = this.#before.get(node.name) ?? {};
      if (memory === undefined) return true;
      if (evictable.length === 0) return up.now - emptySince >= emptyMsOf(options);
      return up.now - gainSince >= holdMsOf(options, charge / (charge + gainOf(appraisal)));
    });
  }

  #note(name: string, memory: NodeMemory): void {
    this.found.set(name, { ...this.found.get(name), ...memory });
  }
}
