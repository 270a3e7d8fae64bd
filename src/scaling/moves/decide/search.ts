import type { Sliced } from "../../../common/slices.ts";
import { describeDuration } from "../../drain/decide/options.ts";
import type { NodeInfo } from "../../fit/index.ts";
import { type Appraisal, appraise, gainOf, inSpiteOf, noSaving, tooLittle } from "./appraisal.ts";
import { holdMsOf } from "./levels.ts";
import type { MovePlannerInput, NodeMemory, ProposedMove, Verdict } from "./move.ts";
import type { OldNode } from "./old-node.ts";
import { rehearse } from "./rehearsal.ts";
import { type ConfirmedMove, confirm } from "./replace.ts";
import { type MoveSimulation, takesPods } from "./simulation.ts";

/** How many of the most wasteful nodes are tried in pairs, and the longest run of them. */
const [mostPaired, longestRun] = [8, 8];
/** How many moves that evict pods one search has the scale-up planner confirm. */
const mostConfirmed = 24;

const waiting = (text: string): Verdict => ({ code: "WaitingForOtherRemovals", text });

/** The node with the largest pod goes first, while the new nodes have most room. */
function inDrainOrder(old: readonly OldNode[]): OldNode[] {
  const largest = ({ evictions }: OldNode): number => evictions[0]?.shape.requests.cpu ?? 0;
  return old.toSorted((a, b) => largest(b) - largest(a));
}

/** Pairs and runs of the nodes that waste the most money for each eviction. */
function setsOf(nodes: readonly OldNode[]): OldNode[][] {
  const worst = nodes.toSorted((a, b) => b.waste / b.evictions.length - a.waste / a.evictions.length);
  const sets: OldNode[][] = [];
  for (const [at, second] of worst.slice(0, mostPaired).entries()) {
    for (const first of worst.slice(0, at)) sets.push([first, second]);
  }
  for (let length = 3; length <= Math.min(longestRun, worst.length); length += 1) sets.push(worst.slice(0, length));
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
    const usable = nodes.filter(({ evictions }) => evictions.length > 0);
    for (const old of [...nodes.map((node) => [node]), ...setsOf(usable)]) {
      const estimate = yield* this.#estimate(old);
      if (estimate) promising.push(estimate);
    }
    for (const { node } of promising.flatMap(({ old }) => old)) {
      this.#note(node.name, { gainSince: this.#before.get(node.name)?.gainSince ?? this.#input.up.now });
    }
    yield* this.#choose(promising);
  }

  /** Each move changes what the others gain, so the best one is estimated again before it is confirmed. */
  *#choose(promising: readonly Appraisal[]): Sliced<void> {
    const rank = (appraisal: Appraisal): [number, number] => [Number(this.#isDue(appraisal.old)), gainOf(appraisal)];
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
      const appraisal = yield* this.#estimate(old);
      if (appraisal) queue.push({ appraisal, rank: rank(appraisal), after: this.#taken.size });
    }
  }

  /** A move that looks worth making. A single node gets a verdict either way. */
  *#estimate(old: readonly OldNode[]): Sliced<Appraisal | undefined> {
    const { up } = this.#input;
    const { catalogue, destinations } = this.#simulation;
    up.state.fork();
    const { stranded } = yield* rehearse(up, old, destinations, []);
    const added = yield* catalogue.estimate(stranded, old);
    const appraisal = added && appraise(catalogue.bill, old, added);
    let verdict = appraisal
      ? (tooLittle(up.prices, appraisal) ?? this.#spotObjection(appraisal))
      : noSaving(up.prices, old);
    const [only] = old.length === 1 ? old : [];
    if (only && verdict && catalogue.hasObstacles) {
      verdict = this.#inTheWay(old, yield* catalogue.estimate(stranded, old, true)) ?? verdict;
    }
    up.state.revert();
    const pending = appraisal && inSpiteOf(up.prices, appraisal, waiting("other moves come first"));
    if (only) this.#note(only.node.name, { verdict: verdict ?? pending });
    return verdict ? undefined : appraisal;
  }

  /** @param added what would be bought if every group could grow */
  #inTheWay(old: readonly OldNode[], added: Appraisal["added"] | undefined): Verdict | undefined {
    const { catalogue } = this.#simulation;
    const { prices } = catalogue.bill;
    const text = added?.map(({ group }) => catalogue.obstacleOf(group)).find((obstacle) => obstacle !== undefined);
    if (added === undefined || text === undefined) return undefined;
    const appraisal = appraise(catalogue.bill, old, added);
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
    const restsUntil = up.now + Math.min(down.policy.recheckMs, holdMsOf(only.options, false));
    this.#note(only.node.name, { verdict: result, restsUntil });
  }

  /** Proposes a move that is due. One that is not keeps its room, unless a budget may hold it up for long. */
  #accept({ move, appraisal, receivers }: ConfirmedMove): boolean {
    const { up, objection } = this.#input;
    const { old } = appraisal;
    const spot = this.#spotObjection(appraisal);
    const delay = spot ?? (this.#isDue(old) ? objection?.(move) : this.#notYet(old));
    const verdict = spot ?? (delay && inSpiteOf(up.prices, appraisal, delay));
    for (const { node } of old) this.#note(node.name, { verdict });
    if (delay === undefined) this.moves.push(move);
    if (spot || delay?.code === "DisruptionBudget") return false;
    for (const group of this.#unproven(appraisal)) this.#onTrial.add(group);
    for (const info of [...old.map((each) => each.info), ...receivers]) this.#taken.add(info);
    return true;
  }

  #isDue(old: readonly OldNode[]): boolean {
    const { up, memory } = this.#input;
    return old.every(({ node, options, evictable }) => {
      const { gainSince = up.now, emptySince = up.now } = this.#before.get(node.name) ?? {};
      const isEmpty = evictable.length === 0;
      return memory === undefined || up.now - (isEmpty ? emptySince : gainSince) >= holdMsOf(options, isEmpty);
    });
  }

  #notYet(old: readonly OldNode[]): Verdict {
    const holdMs = Math.max(...old.map(({ options, evictable }) => holdMsOf(options, evictable.length === 0)));
    return { code: "SavingNotHeldLongEnough", text: `that has not yet been so for ${describeDuration(holdMs)}` };
  }

  #note(name: string, memory: NodeMemory): void {
    this.found.set(name, { ...this.found.get(name), ...memory });
  }
}
