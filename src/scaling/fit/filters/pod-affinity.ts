import { labelValue } from "../../../api/selector.ts";
import type { Misfit } from "../filter-failure.ts";
import type { AffinityTerm, NodeShape, PodQuery, PodShape } from "../objects.ts";
import type { Repellent, Tally, TopologyIndex } from "../topology.ts";

interface TermCheck {
  readonly term: AffinityTerm;
  readonly tally: Tally;
}

/** Counts the pods that match every one of `queries`. */
function tallyOf(queries: readonly PodQuery[], topologyKey: string, index: TopologyIndex): Tally {
  const domains = index.domains(topologyKey, (node) => labelValue(node.labels, topologyKey));
  return index.tally(
    JSON.stringify(["affinity", topologyKey, queries]),
    domains,
    (shape) => queries.every((query) => index.matches(query, shape)),
    queries.find((query) => query.namespaceSelector === undefined)?.namespaces,
  );
}

/** The scheduler's InterPodAffinity, for one shape. */
export class PodAffinityCheck {
  readonly #shape: PodShape;
  readonly #index: TopologyIndex;
  readonly #attractions: TermCheck[];
  readonly #aversions: TermCheck[];
  readonly #attractsItself: boolean;
  readonly #repellents: Repellent[] = [];
  #repellentsSeen = 0;

  constructor(shape: PodShape, index: TopologyIndex) {
    this.#shape = shape;
    this.#index = index;
    // A pod attracts only if it matches all the affinity terms at once, but repels if it matches any one.
    const wanted = shape.affinity.map((term) => term.pods);
    this.#attractions = shape.affinity.map((term) => ({ term, tally: tallyOf(wanted, term.topologyKey, index) }));
    this.#aversions = shape.antiAffinity.map((term) => ({
      term,
      tally: tallyOf([term.pods], term.topologyKey, index),
    }));
    this.#attractsItself = wanted.every((query) => index.matches(query, shape));
  }

  check(node: NodeShape): Misfit | undefined {
    for (const { term, tally } of this.#aversions) {
      const domain = labelValue(node.labels, term.topologyKey);
      if (domain !== undefined && tally.pods.get(domain) > 0) return { reason: "podAntiAffinity", term };
    }
    for (const { term, pods } of this.#currentRepellents()) {
      const domain = labelValue(node.labels, term.topologyKey);
      if (domain !== undefined && pods.get(domain) > 0) return { reason: "repelled", term };
    }
    for (const { term, tally } of this.#attractions) {
      const domain = labelValue(node.labels, term.topologyKey);
      if (domain === undefined) return { reason: "topologyLabel", topologyKey: term.topologyKey };
      if (tally.pods.get(domain) === 0 && !this.#mayBeFirst()) return { reason: "podAffinity", term };
    }
    return undefined;
  }

  #mayBeFirst(): boolean {
    return this.#attractsItself && this.#attractions.every(({ tally }) => tally.pods.size === 0);
  }

  #currentRepellents(): readonly Repellent[] {
    const all = this.#index.repellents;
    for (; this.#repellentsSeen < all.length; this.#repellentsSeen += 1) {
      const repellent = all[this.#repellentsSeen];
      if (repellent && this.#index.matches(repellent.term.pods, this.#shape)) this.#repellents.push(repellent);
    }
    return this.#repellents;
  }
}
