import type * as wire from "../../../api/wire.ts";
import type { NodeTerm, Requirement, Selector } from "../objects.ts";

const empty: readonly never[] = [];

/** Most lists are empty, and share one array. */
export const orShared = <T>(list: readonly T[]): readonly T[] => (list.length === 0 ? empty : list);

function trimRequirements(requirements: readonly wire.NodeSelectorRequirement[] = []): Requirement[] {
  return requirements.map(({ key, operator, values }) => ({ key, operator, values: values ?? empty }));
}

export function equalities(labels: wire.Labels = {}): Selector {
  return orShared(Object.entries(labels).map(([key, value]) => ({ key, operator: "In", values: [value] })));
}

export function trimSelector(selector: wire.LabelSelector | undefined): Selector | undefined {
  return selector ? [...equalities(selector.matchLabels), ...trimRequirements(selector.matchExpressions)] : undefined;
}

export function trimNodeTerms(selector: wire.NodeSelector | undefined): NodeTerm[] | undefined {
  if (!selector) return undefined;
  return (selector.nodeSelectorTerms ?? []).map((term) => ({
    labels: orShared(trimRequirements(term.matchExpressions)),
    fields: orShared(trimRequirements(term.matchFields)),
  }));
}
