import { labelValue } from "../../../api/selector.ts";
import type { FilterFailure } from "../filter-failure.ts";
import type { AffinityTerm, NodeShape, PodQuery, PodShape } from "../objects.ts";
import type { AntiAffinityIndex, DomainCounts, TopologyIndex } from "../topology.ts";

interface TermCheck {
  readonly term: AffinityTerm;
  readonly counts: DomainCounts;
}

/** Counts the pods that match every one of `queries`. */
function tallyOf(queries: readonly PodQuery[], topologyKey: string, index: TopologyIndex): DomainCounts {
  const domains = index.domains(topologyKey, (node) => labelValue(node.labels, topologyKey));
  return index.counts(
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
  readonly #antiAffinities: AntiAffinityIndex[] = [];
  #antiAffinitiesSeen = 0;

  constructor(shape: PodShape, index: TopologyIndex) {
    this.#shape = shape;
    this.#index = index;
    // A pod attracts only if it matches all the affinity terms at once, but repels if it matches any one.
    const wanted = shape.affinity.map((term) => term.pods);
    this.#attractions = shape.affinity.map((term) => ({ term, counts: tallyOf(wanted, term.topologyKey, index) }));
    this.#aversions = shape.antiAffinity.map((term) => ({
      term,
      counts: tallyOf([term.pods], term.topologyKey, index),
    }));
    this.#attractsItself = wanted.every((query) => index.matches(query, shape));
  }

  check(node: NodeShape): FilterFailure | undefined {
    for (const { term, counts } of this.#aversions) {
      const domain = labelValue(node.labels, term.topologyKey);
      if (domain !== undefined && counts.pods.get(domain) > 0) return { reason: "podAntiAffinity", term };
    }
    for (const { term, pods } of this.#currentAntiAffinities()) {
      const domain = labelValue(node.labels, term.topologyKey);
      if (domain !== undefined && pods.get(domain) > 0) return { reason: "repelled", term };
    }
    for (const { term, counts } of this.#attractions) {
      const domain = labelValue(node.labels, term.topologyKey);
      if (domain === undefined) return { reason: "topologyLabel", topologyKey: term.topologyKey };
      if (counts.pods.get(domain) === 0 && !this.#mayBeFirst()) return { reason: "podAffinity", term };
    }
    return undefined;
  }

  #mayBeFirst(): boolean {
    return this.#attractsItself && this.#attractions.every(({ counts }) => counts.pods.size === 0);
  }

  #currentAntiAffinities(): readonly AntiAffinityIndex[] {
    const all = this.#index.antiAffinities;
    for (; this.#antiAffinitiesSeen < all.length; this.#antiAffinitiesSeen += 1) {
      const antiAffinity = all[this.#antiAffinitiesSeen];
      if (antiAffinity && this.#index.matches(antiAffinity.term.pods, this.#shape))
        this.#antiAffinities.push(antiAffinity);
    }
    return this.#antiAffinities;
  }
}
