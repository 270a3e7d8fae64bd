import { z } from "zod";
import type { AdmissionRequest, AdmissionResult } from "../../admission/review.ts";
import { gatesForNewPod, legacyGatePrefix } from "./decide/gates.ts";
import type { TargetsDeps } from "./deps.ts";

// A schema for the labels would copy them, and lose one that is named `__proto__`.
export const labelsSchema = z.custom<Record<string, string>>((value) => typeof value === "object").nullish();

export const ownersSchema = z.array(z.object({ kind: z.string(), name: z.string().default("") })).nullish();

const podSchema = z.object({
  metadata: z.object({ labels: labelsSchema }),
  spec: z.object({ readinessGates: z.array(z.object({ conditionType: z.string() })).nullish() }),
});

/** Adds readiness gates to a new pod. It reads only caches, and never refuses a pod. */
export function gateNewPod(
  { caches, settings, expectedBindings }: Pick<TargetsDeps, "caches" | "settings" | "expectedBindings">,
  { operation, namespace = "", object }: AdmissionRequest,
): AdmissionResult {
  if (operation !== "CREATE" || !settings.flag("enable-pod-readiness-gate-inject")) return {};
  if (caches.gateInjection.get(namespace) === "disabled") return {};
  const pod = podSchema.safeParse(object).data;
  if (!pod) return { warnings: ["Ballast added no readiness gate, because the object does not look like a pod."] };
  const labels = pod.metadata.labels ?? undefined;
  const bindings = caches.bindingsByNamespace.get(namespace);
  const gates = gatesForNewPod({ namespace, labels }, bindings, expectedBindings(namespace), caches);
  if (gates.length === 0) return {};
  const before = (pod.spec.readinessGates ?? []).map(({ conditionType }) => conditionType);
  // Nothing writes the conditions of upstream's first version any more.
  const after = [...new Set([...before.filter((type) => !type.startsWith(legacyGatePrefix)), ...gates])];
  if (after.join() === before.join()) return {};
  const value = after.map((conditionType) => ({ conditionType }));
  return { patch: [{ op: "add", path: "/spec/readinessGates", value }] };
}
