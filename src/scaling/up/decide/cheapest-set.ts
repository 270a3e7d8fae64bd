// Arithmetic on requests and prices alone. What it proposes is then packed under the scheduler's filters.
import type { Sliced } from "../../../common/slices.ts";
import type { Resources } from "../../fit/index.ts";

/** A kind of node that can be bought. */
export interface Offer {
  readonly hourly: number;
  /** Its allocatable resources, less its DaemonSets. */
  readonly room: Resources;
  /** How many can be bought. Offers that share this object share the count. */
  readonly stock: { readonly nodes: number };
}

/** Pods that ask the same of a node. */
export interface Demand<O> {
  readonly count: number;
  readonly requests: Resources;
  readonly suits: (offer: O) => boolean;
  /** A node takes only one pod of all the demands with this key. */
  readonly exclusive: string | undefined;
}

export interface FilledNode<O, D> {
  readonly offer: O;
  readonly counts: ReadonlyMap<D, number>;
}

interface Item<D> {
  readonly demand: D;
  readonly size: readonly number[];
  readonly exclusive: string | undefined;
  worth: number;
  left: number;
}

interface Bin<O, D> {
  readonly offer: O;
  readonly room: readonly number[];
  /** Those that suit it, the dearest first. */
  items: Item<D>[];
}

interface Fill<O, D> {
  readonly bin: Bin<O, D>;
  readonly counts: Map<Item<D>, number>;
}

/** How many kinds of pod compete for the next place on a node. */
const window = 24;
/** Sums of prices that differ by less are equal. */
export const priceTolerance = 1e-9;

const holds = (room: readonly number[], size: readonly number[]): boolean =>
  size.every((amount, at) => amount <= (room[at] ?? 0));

/** The least that a pod can be had for: its largest share of a node, at that node's price. */
export function worthOf(requests: Resources, offers: Iterable<Pick<Offer, "hourly" | "room">>): number {
  let worth = Number.POSITIVE_INFINITY;
  for (const { hourly, room } of offers) {
    let share = 1 / (room.pods ?? 1);
    for (const name in requests) share = Math.max(share, (requests[name] ?? 0) / (room[name] ?? 0) || 0);
    if (share <= 1) worth = Math.min(worth, share * hourly);
  }
  return worth;
}

/** Of the largest pods that fit, the one whose shape is most like that of the free room. */
function bestFor<O, D>({ bin, counts }: Fill<O, D>, free: readonly number[], taken: Set<string>): Item<D> | undefined {
  const weights = free.map((amount, at) => amount / (bin.room[at] ?? 0) ** 2 || 0);
  let [best, top, seen]: [Item<D> | undefined, number, number] = [undefined, -1, 0];
  for (const item of bin.items) {
    if (!holds(free, item.size) || item.left <= (counts.get(item) ?? 0)) continue;
    if (item.exclusive !== undefined && taken.has(item.exclusive)) continue;
    // Pods that need a node each come first, or they would be left with nodes to themselves.
    if (item.exclusive !== undefined) return item;
    const score = item.size.reduce((sum, amount, at) => sum + amount * (weights[at] ?? 0), 0);
    if (score > top) [best, top] = [item, score];
    if (++seen === window) break;
  }
  return best;
}

function fillWith<O, D>(bin: Bin<O, D>, first: Item<D>): Fill<O, D> {
  const fill = { bin, counts: new Map<Item<D>, number>() };
  const free = [...bin.room];
  const taken = new Set<string>();
  for (let item: Item<D> | undefined = first; item !== undefined; item = bestFor(fill, free, taken)) {
    const { size, exclusive, left } = item;
    const had = fill.counts.get(item) ?? 0;
    const fitting = Math.min(...size.map((amount, at) => (amount > 0 ? (free[at] ?? 0) / amount : left)));
    const count = exclusive === undefined ? Math.max(1, Math.min(left - had, Math.floor(fitting / 3))) : 1;
    fill.counts.set(item, had + count);
    for (const [at, amount] of size.entries()) free[at] = (free[at] ?? 0) - amount * count;
    if (exclusive !== undefined) taken.add(exclusive);
  }
  return fill;
}

/** The pods that have no node yet, and the nodes that can still be bought. */
class Remainder<O extends Offer, D extends Demand<O>> {
  /** The cheapest first, and of equally cheap ones the largest. */
  readonly bins: Bin<O, D>[];
  items: Item<D>[];
  readonly #size: number[];
  readonly #bought = new Map<Offer["stock"], number>();

  constructor(offers: readonly O[], demands: readonly D[]) {
    const names = [...new Set(demands.flatMap(({ requests }) => Object.keys(requests)))];
    this.items = demands.map((demand) => {
      const size = [1, ...names.map((name) => demand.requests[name] ?? 0)];
      return { demand, size, exclusive: demand.exclusive, worth: 0, left: demand.count };
    });
    this.bins = offers
      .map((offer) => ({ offer, room: ["pods", ...names].map((name) => offer.room[name] ?? 0), items: [] }))
      .sort((a, b) => a.offer.hourly - b.offer.hourly || (b.offer.room.cpu ?? 0) - (a.offer.room.cpu ?? 0));
    this.#size = [0, ...names].map((_, at) => this.items.reduce((sum, it) => sum + it.left * (it.size[at] ?? 0), 0));
  }

  *sort(): Sliced<void> {
    const offers = this.bins.map(({ offer }) => offer);
    for (const [index, item] of this.items.entries()) {
      item.worth = worthOf(item.demand.requests, offers.filter(item.demand.suits));
      if (index % 64 === 63) yield;
    }
    this.items.sort((a, b) => b.worth - a.worth);
    for (const bin of this.bins) {
      bin.items = this.items.filter(({ demand, size }) => holds(bin.room, size) && demand.suits(bin.offer));
    }
  }

  inStock({ offer: { stock } }: Bin<O, D>): number {
    return stock.nodes - (this.#bought.get(stock) ?? 0);
  }

  /** A negative number of times takes it back. */
  buy({ bin: { offer }, counts }: Fill<O, D>, times: number): void {
    this.#bought.set(offer.stock, (this.#bought.get(offer.stock) ?? 0) + times);
    for (const [item, count] of counts) {
      item.left -= count * times;
      for (const [at, amount] of item.size.entries()) this.#size[at] = (this.#size[at] ?? 0) - amount * count * times;
    }
  }

  dropPlaced(): void {
    this.items = this.items.filter(({ left }) => left > 0);
    for (const bin of this.bins) bin.items = bin.items.filter(({ left }) => left > 0);
  }

  /** The cheapest one node that takes all the rest. None when there is no rest, and undefined when no node does. */
  last(): Fill<O, D>[] | undefined {
    if (this.#size[0] === 0) return [];
    for (const bin of this.bins) {
      if (!holds(bin.room, this.#size) || this.inStock(bin) < 1) continue;
      const items = bin.items.filter(({ left }) => left > 0);
      if (items.reduce((sum, { left }) => sum + left, 0) !== this.#size[0]) continue;
      const exclusive = items.filter((item) => item.exclusive !== undefined);
      if (new Set(exclusive.map((item) => item.exclusive)).size < exclusive.length) return undefined;
      if (exclusive.some(({ left }) => left > 1)) return undefined;
      return [{ bin, counts: new Map(items.map((item) => [item, item.left])) }];
    }
    return undefined;
  }
}

const priceOf = <O extends Offer, D>(fills: readonly Fill<O, D>[]): number =>
  fills.reduce((sum, { bin }) => sum + bin.offer.hourly, 0);

function worthForMoney<O extends Offer, D>({ bin, counts }: Fill<O, D>): number {
  let worth = 0;
  for (const [item, count] of counts) worth += item.worth * count;
  return worth / bin.offer.hourly;
}

/**
 * Cheap nodes for all the demands. It fills one node of each offer around the dearest pod that is left, takes the
 * one that holds the most worth for its price, and repeats. Each fill is also tried with one node for all the rest.
 * @param below the price that the set must stay under
 * @returns undefined when it finds no such set
 */
export function* cheapestSet<O extends Offer, D extends Demand<O>>(
  offers: readonly O[],
  demands: readonly D[],
  below = Number.POSITIVE_INFINITY,
): Sliced<FilledNode<O, D>[] | undefined> {
  const rest = new Remainder(
    offers.filter(({ hourly }) => hourly < below),
    demands,
  );
  yield* rest.sort();
  const bought: Fill<O, D>[] = [];
  let spent = 0;
  let best: { hourly: number; nodes: number; tail: Fill<O, D>[] } | undefined;

  function consider(tail: Fill<O, D>[]): void {
    const [hourly, nodes] = [spent + priceOf(tail), bought.length + tail.length];
    const gain = (best?.hourly ?? below) - hourly;
    if (gain > priceTolerance || (gain > -priceTolerance && nodes < (best?.nodes ?? 0))) best = { hourly, nodes, tail };
  }

  function nextFill(first: Item<D>): Fill<O, D> | undefined {
    let top: { fill: Fill<O, D>; ratio: number } | undefined;
    for (const bin of rest.bins) {
      if (spent + bin.offer.hourly > (best?.hourly ?? below) + priceTolerance) break;
      if (bin.items[0] !== first || rest.inStock(bin) < 1) continue;
      const fill = fillWith(bin, first);
      rest.buy(fill, 1);
      const last = rest.last();
      rest.buy(fill, -1);
      if (last) consider([fill, ...last]);
      const ratio = worthForMoney(fill);
      if (ratio > (top?.ratio ?? 0) - priceTolerance) top = { fill, ratio };
    }
    return top?.fill;
  }

  const one = rest.last();
  if (one) consider(one);
  for (let first = rest.items[0]; first !== undefined; first = rest.items[0]) {
    const fill = nextFill(first);
    if (fill === undefined) break;
    const repeats = Math.min(rest.inStock(fill.bin), ...[...fill.counts].map(([{ left }, count]) => left / count));
    // Only half of them, so that the last nodes are chosen one by one.
    const times = Math.max(1, Math.floor(repeats / 2));
    rest.buy(fill, times);
    rest.dropPlaced();
    for (let time = 0; time < times; time += 1) bought.push(fill);
    spent += times * fill.bin.offer.hourly;
    yield;
  }
  return (
    best &&
    [...bought.slice(0, best.nodes - best.tail.length), ...best.tail].map(({ bin, counts }) => ({
      offer: bin.offer,
      counts: new Map([...counts].map(([{ demand }, count]) => [demand, count])),
    }))
  );
}
