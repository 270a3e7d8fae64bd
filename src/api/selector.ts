import type { Labels } from "./wire.ts";

export interface Requirement {
  readonly key: string;
  readonly operator: string;
  readonly values?: readonly string[];
}

/** A label selector as it is read: the wire type fits, and so does a frozen or trimmed copy. */
interface Selector {
  readonly matchLabels?: Labels;
  readonly matchExpressions?: readonly Requirement[];
}

/** The value of a label or annotation. A plain lookup would find `constructor` on every object. */
export function labelValue(labels: Labels | undefined, key: string): string | undefined {
  return labels && Object.hasOwn(labels, key) ? labels[key] : undefined;
}

/** As in Kubernetes, an absent selector matches nothing and an empty one matches everything. */
export function matchesSelector(selector: Selector | undefined | null, labels: Labels | undefined): boolean {
  if (!selector) return false;
  for (const key in selector.matchLabels) {
    if (labelValue(labels, key) !== selector.matchLabels[key]) return false;
  }
  return selector.matchExpressions?.every((requirement) => matchesRequirement(requirement, labels)) ?? true;
}

/** Also knows `Gt` and `Lt` of node selectors. A malformed requirement matches nothing. */
export function matchesRequirement({ key, operator, values }: Requirement, labels: Labels | undefined): boolean {
  const value = labelValue(labels, key);
  switch (operator) {
    case "In":
      return value !== undefined && (values?.includes(value) ?? false);
    case "NotIn":
      return !!values?.length && (value === undefined || !values.includes(value));
    case "Exists":
      return !values?.length && value !== undefined;
    case "DoesNotExist":
      return !values?.length && value === undefined;
    case "Gt":
      return values?.length === 1 && isGreater(value, values[0]);
    case "Lt":
      return values?.length === 1 && isGreater(values[0], value);
    default:
      return false;
  }
}

function isGreater(left = "", right = ""): boolean {
  const integer = /^[+-]?\d+$/;
  return integer.test(left) && integer.test(right) && BigInt(left) > BigInt(right);
}

/** A Service's selector, as a list request takes it. */
export function selectorText(selector: Labels = {}): string {
  return Object.entries(selector)
    .map((pair) => pair.join("="))
    .join(",");
}
