import { labelValue } from "../../../api/selector.ts";
import type { FilterFailure } from "../filter-failure.ts";
import { selects, unmetNodeRule, untoleratedTaint } from "../matching.ts";
import type { NodeShape, PodShape, SpreadConstraint } from "../objects.ts";
import type { DomainCounts, TopologyIndex } from "../topology.ts";

export interface SpreadCheck {
  readonly constraint: SpreadConstraint;
  readonly counts: DomainCounts;
  /** 1 when the pod is among those that it spreads. */
  readonly self: number;
}

function prepareConstraint(constraint: SpreadConstraint, shape: PodShape, index: TopologyIndex): SpreadCheck {
  const { selector, topologyKey, honorsNodeAffinity, honorsTaints } = constraint;
  const { namespace, nodeRules } = shape;
  const keys = shape.spread.map((other) => other.topologyKey);
  const domainsKey = JSON.stringify([
    topologyKey,
    keys,
    honorsNodeAffinity && [nodeRules.nodeSelector, nodeRules.nodeAffinity],
    honorsTaints && nodeRules.tolerations,
  ]);
  const domains = index.domains(domainsKey, (node) => {
    for (const key of keys) if (labelValue(node.labels, key) === undefined) return undefined;
    if (honorsNodeAffinity && unmetNodeRule(nodeRules, node)) return undefined;
    if (honorsTaints && untoleratedTaint(nodeRules, node)) return undefined;
    return node.labels[topologyKey];
  });
  // To the scheduler an empty selector matches the pod itself, yet counts no other.
  const counted = selector?.length ? selector : undefined;
  const counts = index.counts(
    JSON.stringify(["spread", domainsKey, namespace, counted]),
    domains,
    (other) => other.namespace === namespace && !other.terminating && selects(counted, other.labels),
    [namespace],
  );
  return { constraint, counts, self: selects(selector, shape.labels) ? 1 : 0 };
}

export function prepareSpread(shape: PodShape, index: TopologyIndex): SpreadCheck[] {
  return shape.spread.map((constraint) => prepareConstraint(constraint, shape, index));
}

/** The scheduler's PodTopologySpread. */
export function checkSpread(checks: readonly SpreadCheck[], node: NodeShape): FilterFailure | undefined {
  for (const { constraint, counts, self } of checks) {
    const domain = labelValue(node.labels, constraint.topologyKey);
    if (domain === undefined) return { reason: "topologyLabel", topologyKey: constraint.topologyKey };
    const excess = counts.pods.get(domain) + self - constraint.maxSkew;
    if (excess <= 0) continue;
    const least = counts.domains.nodes.size < constraint.minDomains ? 0 : counts.minimum();
    if (excess > least) return { reason: "spread", constraint, domain };
  }
  return undefined;
}
