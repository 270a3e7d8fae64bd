import { gatewayGroup, referenceGrants } from "../../../api/gateway.ts";
import { describeRef, keyOf, type ObjectRef } from "../../../api/ref.ts";
import { factUnreadable } from "../../model/facts.ts";
import type { GatewayView } from "../../model/gateway-objects.ts";
import type { ProblemError } from "../../model/problem-error.ts";
import { ConditionError } from "./fault.ts";

export interface Referent {
  readonly group: string;
  readonly kind: string;
  readonly namespace: string;
  readonly name: string;
}

/** Why `from` may not refer to `to`. It says nothing of whether that exists, which is its namespace's business. */
export function missingGrant(from: ObjectRef, to: Referent, view: GatewayView): ProblemError | undefined {
  if (from.namespace === to.namespace) return undefined;
  const isGranted = view
    .referenceGrants(to.namespace)
    .some(
      ({ spec }) =>
        spec.from.some(
          (one) => one.group === gatewayGroup && one.kind === from.kind && one.namespace === from.namespace,
        ) && spec.to.some((one) => one.group === to.group && one.kind === to.kind && (one.name ?? to.name) === to.name),
    );
  if (isGranted) return undefined;
  const target = `${to.kind} ${keyOf(to)}`;
  if (view.isUnread(referenceGrants)) {
    const evidence = `${describeRef(from)} needs a ReferenceGrant for ${target}, and ReferenceGrants cannot be read.`;
    return factUnreadable(evidence, "Install their CRD, and let Ballast list and watch them.");
  }
  return new ConditionError(
    "RefNotPermitted",
    `No ReferenceGrant lets ${describeRef(from)} refer to ${target}.`,
    `Create one in namespace ${to.namespace}, from kind ${from.kind} in namespace ${from.namespace} to kind ${to.kind}.`,
  );
}
