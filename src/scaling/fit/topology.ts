import { labelValue } from "../../api/selector.ts";
import { Counter } from "../../common/counter.ts";
import { selects } from "./matching.ts";
import type { NodeInfo } from "./node-info.ts";
import type { AffinityTerm, Labels, NodeShape, PodQuery, PodShape } from "./objects.ts";

/** The values that a topology label takes over some of the nodes. */
class Domains {
  readonly nodes = new Counter<string>();
  readonly of: (node: NodeShape) => string | undefined;

  /** `of` gives nothing for a node that does not count. */
  constructor(of: (node: NodeShape) => string | undefined) {
    this.of = of;
  }

  count(node: NodeShape, change: number): void {
    const domain = this.of(node);
    if (domain !== undefined) this.nodes.add(domain, change);
  }
}

/** How many pods of some kind each domain holds. Empty domains take no memory. */
export class DomainCounts {
  readonly pods = new Counter<string>();
  readonly domains: Domains;
  readonly includes: (shape: PodShape) => boolean;
  /** How many domains hold each number of pods, which gives the minimum without visiting the domains. */
  readonly #histogram = new Counter<number>();

  constructor(domains: Domains, includes: (shape: PodShape) => boolean) {
    this.domains = domains;
    this.includes = includes;
  }

  count(node: NodeShape, change: number): void {
    const domain = this.domains.of(node);
    if (domain === undefined) return;
    const now = this.pods.add(domain, change);
    if (now !== change) this.#histogram.add(now - change, -1);
    if (now !== 0) this.#histogram.add(now, 1);
  }

  minimum(): number {
    if (this.pods.size === 0 || this.pods.size < this.domains.nodes.size) return 0;
    let least = Number.POSITIVE_INFINITY;
    for (const count of this.#histogram.keys()) least = Math.min(least, count);
    return least;
  }
}

/** Where the pods that carry one anti-affinity term are. */
export interface AntiAffinityIndex {
  readonly term: AffinityTerm;
  readonly pods: Counter<string>;
}

interface Population {
  readonly nodes: Counter<NodeInfo>;
  allCounts: DomainCounts[];
}

/**
 * Pod counts by topology domain. A count is built when a filter first asks for it, from the shapes rather than
 * the pods, and is kept up from then on.
 */
export class TopologyIndex {
  /** Changes whenever a tally or repellent that was handed out may no longer be used. */
  epoch = 0;
  /** Only ever appended to within an epoch. */
  antiAffinities: AntiAffinityIndex[] = [];
  readonly #antiAffinityOf = new Map<AffinityTerm, AntiAffinityIndex>();
  readonly #populations = new Map<string, Map<PodShape, Population>>();
  readonly #allCounts = new Map<string, DomainCounts>();
  readonly #domains = new Map<string, Domains>();
  readonly #namespaceLabels = new Map<string, Labels>();
  readonly #nodes: ReadonlyMap<string, NodeInfo>;
  #sizeAfterReset = 0;

  constructor(nodes: ReadonlyMap<string, NodeInfo>) {
    this.#nodes = nodes;
  }

  matches(query: PodQuery, shape: PodShape): boolean {
    const inScope =
      query.namespaces.includes(shape.namespace) ||
      selects(query.namespaceSelector, this.#namespaceLabels.get(shape.namespace) ?? {});
    return inScope && selects(query.selector, shape.labels);
  }

  /** `key` must identify `of`. */
  domains(key: string, of: (node: NodeShape) => string | undefined): Domains {
    let domains = this.#domains.get(key);
    if (domains === undefined) {
      domains = new Domains(of);
      for (const { node } of this.#nodes.values()) domains.count(node, 1);
      this.#domains.set(key, domains);
    }
    return domains;
  }

  /** `key` must identify the other arguments. `namespaces`, when known, spares a search of the rest. */
  counts(
    key: string,
    domains: Domains,
    includes: (shape: PodShape) => boolean,
    namespaces?: readonly string[],
  ): DomainCounts {
    const known = this.#allCounts.get(key);
    if (known !== undefined) return known;
    const counts = new DomainCounts(domains, includes);
    for (const namespace of new Set(namespaces ?? this.#populations.keys())) {
      for (const [shape, population] of this.#populations.get(namespace) ?? []) {
        if (!includes(shape)) continue;
        population.allCounts.push(counts);
        for (const [{ node }, count] of population.nodes) counts.count(node, count);
      }
    }
    this.#allCounts.set(key, counts);
    return counts;
  }

  countNode(node: NodeShape, change: 1 | -1): void {
    for (const domains of this.#domains.values()) domains.count(node, change);
  }

  countPod(shape: PodShape, info: NodeInfo, change: 1 | -1): void {
    const population = this.#populationOf(shape);
    population.nodes.add(info, change);
    for (const counts of population.allCounts) counts.count(info.node, change);
    for (const term of shape.antiAffinity) {
      const domain = labelValue(info.node.labels, term.topologyKey);
      if (domain !== undefined) this.#antiAffinityFor(term).pods.add(domain, change);
    }
    if (population.nodes.size === 0) this.#forget(shape);
  }

  setNamespaceLabels(namespace: string, labels: Labels | undefined): void {
    if (labels === undefined) this.#namespaceLabels.delete(namespace);
    else this.#namespaceLabels.set(namespace, labels);
    this.#reset();
  }

  /** Workloads come and go, so counts that may be dead are dropped once they have piled up. The live ones return. */
  tidy(): void {
    const size = this.#allCounts.size + this.antiAffinities.length;
    if (size <= 2 * this.#sizeAfterReset + 256) return;
    this.#reset();
    this.#sizeAfterReset = Math.min(size, this.#shapeCount());
  }

  #shapeCount(): number {
    let count = 0;
    for (const shapes of this.#populations.values()) count += shapes.size;
    return count;
  }

  #reset(): void {
    this.epoch += 1;
    if (this.#allCounts.size > 0) {
      for (const shapes of this.#populations.values())
        for (const population of shapes.values()) population.allCounts = [];
    }
    this.#allCounts.clear();
    this.#domains.clear();
    for (const [term, { pods }] of this.#antiAffinityOf) if (pods.size === 0) this.#antiAffinityOf.delete(term);
    this.antiAffinities = [...this.#antiAffinityOf.values()];
  }

  #antiAffinityFor(term: AffinityTerm): AntiAffinityIndex {
    let antiAffinity = this.#antiAffinityOf.get(term);
    if (antiAffinity === undefined) {
      antiAffinity = { term, pods: new Counter() };
      this.#antiAffinityOf.set(term, antiAffinity);
      this.antiAffinities.push(antiAffinity);
    }
    return antiAffinity;
  }

  #populationOf(shape: PodShape): Population {
    let shapes = this.#populations.get(shape.namespace);
    if (shapes === undefined) {
      shapes = new Map();
      this.#populations.set(shape.namespace, shapes);
    }
    let population = shapes.get(shape);
    if (population === undefined) {
      population = { nodes: new Counter(), allCounts: [] };
      for (const counts of this.#allCounts.values()) if (counts.includes(shape)) population.allCounts.push(counts);
      shapes.set(shape, population);
    }
    return population;
  }

  #forget(shape: PodShape): void {
    const shapes = this.#populations.get(shape.namespace);
    shapes?.delete(shape);
    if (shapes?.size === 0) this.#populations.delete(shape.namespace);
  }
}
