import { matchesRequirement } from "../../api/selector.ts";
import type {
  Labels,
  NodeConstraints,
  NodeShape,
  NodeTerm,
  Requirement,
  Selector,
  Taint,
  Toleration,
} from "./objects.ts";

function firstUnmet(selector: Selector, labels: Labels): Requirement | undefined {
  for (const requirement of selector) {
    if (!matchesRequirement(requirement, labels)) return requirement;
  }
  return undefined;
}

/** An absent selector matches nothing. */
export function selects(selector: Selector | undefined, labels: Labels): boolean {
  return selector !== undefined && firstUnmet(selector, labels) === undefined;
}

const emptyTerm: Requirement = { key: "an empty term", operator: "Nothing", values: [] };

function unmetInTerm(term: NodeTerm, node: NodeShape): Requirement | undefined {
  if (term.labels.length === 0 && term.fields.length === 0) return emptyTerm;
  return (
    firstUnmet(term.labels, node.labels) ??
    term.fields.find((field) => !matchesRequirement(field, { "metadata.name": node.name }))
  );
}

/** Nothing when any term matches the node; otherwise what the first term lacks. */
export function unmetInTerms(terms: readonly NodeTerm[] | undefined, node: NodeShape): Requirement | undefined {
  if (terms === undefined) return undefined;
  let first: Requirement | undefined;
  for (const term of terms) {
    const unmet = unmetInTerm(term, node);
    if (unmet === undefined) return undefined;
    first ??= unmet;
  }
  return first ?? emptyTerm;
}

export function unmetNodeRule(rules: NodeConstraints, node: NodeShape): Requirement | undefined {
  return firstUnmet(rules.nodeSelector, node.labels) ?? unmetInTerms(rules.nodeAffinity, node);
}

/** Unlike a node selector, a toleration takes no plus sign and no leading zero. */
function compares(taint = "", operator: string, bound = ""): boolean {
  const areIntegers = [taint, bound].every((text) => /^(0|-?[1-9]\d*)$/.test(text));
  return areIntegers && matchesRequirement({ key: "value", operator, values: [bound] }, { value: taint });
}

export function tolerates(tolerations: readonly Toleration[], taint: Taint): boolean {
  for (const { key, operator, value, effect } of tolerations) {
    if ((effect && effect !== taint.effect) || (key && key !== taint.key)) continue;
    if (
      operator === "Gt" || operator === "Lt"
        ? compares(taint.value, operator, value)
        : operator === "Exists" || (value ?? "") === (taint.value ?? "")
    )
      return true;
  }
  return false;
}

export function untoleratedTaint(rules: NodeConstraints, node: NodeShape): Taint | undefined {
  for (const taint of node.taints) {
    if (taint.effect !== "PreferNoSchedule" && !tolerates(rules.tolerations, taint)) return taint;
  }
  return undefined;
}

export function describeRequirement({ key, operator, values }: Requirement): string {
  const list = values.join(", ");
  switch (operator) {
    case "In":
      return values.length === 1 ? `${key}=${list}` : `${key} in (${list})`;
    case "NotIn":
      return values.length === 1 ? `${key}!=${list}` : `${key} not in (${list})`;
    case "DoesNotExist":
      return `!${key}`;
    case "Gt":
      return `${key}>${list}`;
    case "Lt":
      return `${key}<${list}`;
    default:
      return key;
  }
}

export const describeTaint = ({ key, value, effect }: Taint): string => `${key}${value ? `=${value}` : ""}:${effect}`;
