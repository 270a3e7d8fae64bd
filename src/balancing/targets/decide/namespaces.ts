// What a namespace's labels say about readiness gates and preStop sleeps.
import { labelValue } from "../../../api/selector.ts";
import type { Labels } from "../../../api/wire.ts";
import { boolean } from "../../../settings/parsers.ts";
import { parsedOrNot } from "./objects.ts";

export const gatesLabel = "elbv2.k8s.aws/pod-readiness-gate-inject";

export type Injection = "enabled" | "disabled" | "default";

/** `false` is read as `disabled`, since whoever wrote it wants nothing injected. */
export function injectionOf(labels: Labels | undefined, label: string): Injection {
  const value = labelValue(labels, label);
  if (value === undefined) return "default";
  if (value === "enabled") return value;
  return value.toLowerCase() === "disabled" || parsedOrNot(boolean, value) === false ? "disabled" : "default";
}
