// What `plan`, `explain` and `doctor` say of CapacityBuffers, ProvisioningRequests and CapacityQuotas.
import { capacityBuffers, capacityKinds, capacityQuotas, provisioningRequests } from "../api/capacity.ts";
import { describeRef, type ObjectRef } from "../api/ref.ts";
import { podTemplates, type Resource, resourceQuotas } from "../api/resources.ts";
import type { Problem } from "../changes/problem.ts";
import type { KubeClient } from "../kube/client.ts";
import { type Conclusion, refOfObject } from "../scaling/capacity/decide/conclusion.ts";
import { concludeCapacity, strandedProblems, waitingConsumers } from "../scaling/capacity/decide/view.ts";
import type { ScaleUpDecision } from "../scaling/plan.ts";

/** Few people may list these, and the rest of a plan holds without them. */
export const capacityReads: readonly Resource[] = [...capacityKinds, podTemplates, resourceQuotas];

const flagsByKind = new Map([
  [capacityBuffers[0].kind, "--capacity-buffer-controller-enabled and --capacity-buffer-pod-injection-enabled"],
  [provisioningRequests[0].kind, "--enable-provisioning-requests"],
  [capacityQuotas[0].kind, "--capacity-quotas-enabled"],
]);

export const isCapacityKind = ({ kind }: { readonly kind: string }): boolean => flagsByKind.has(kind);

/** The version that the controller reads: the newest that the cluster serves, or would. */
export async function servedVersionOf(kube: KubeClient, newest: Resource): Promise<Resource> {
  for (const resource of capacityKinds.filter(({ kind }) => kind === newest.kind))
    if (await kube.serves(resource)) return resource;
  return newest;
}

export type CapacityFinding = Pick<Conclusion, "summary" | "problems"> & { readonly subject: ObjectRef };

/** @param named objects that must be among the results, also where their kind is switched off */
export function capacityFindings(
  { capacity, plan, input }: ScaleUpDecision,
  named: readonly ObjectRef[] = [],
): CapacityFinding[] {
  const found = concludeCapacity(capacity, plan, input.state.realNodes).map(
    ({ object, summary, problems, printed }) => ({
      subject: refOfObject(object),
      summary,
      problems: printed ?? problems,
    }),
  );
  const known = new Set(found.map(({ subject }) => describeRef(subject)));
  const ignored = named.filter((ref) => isCapacityKind(ref) && !known.has(describeRef(ref)));
  const summaryOf = ({ kind }: ObjectRef): string => `It has no effect without ${flagsByKind.get(kind)}.`;
  return [...found, ...ignored.map((subject) => ({ subject, summary: summaryOf(subject), problems: [] }))];
}

/** Those of the pending pods whose ProvisioningRequest will bring them no node. */
export const strandedConsumers = ({ capacity, plan, input }: ScaleUpDecision): Problem[] =>
  strandedProblems(waitingConsumers(capacity, plan, input.state.pending));
