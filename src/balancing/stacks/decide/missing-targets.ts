// TargetGroupConfigurations that apply to nothing. No Gateway's translation meets those.

import { gateways } from "../../../api/gateway.ts";
import { describeRef, keyOf, type ObjectRef, refOf } from "../../../api/ref.ts";
import type { Problem } from "../../../changes/problem.ts";
import { nearestWord, quote } from "../../../common/text.ts";
import type { LoadBalancerConfigurationObject, TargetGroupConfigurationObject } from "../../model/gateway-objects.ts";

interface Surroundings {
  /** The Services and Gateways. */
  readonly backends: readonly ObjectRef[];
  readonly balancerConfigurations: readonly LoadBalancerConfigurationObject[];
}

const kinds = ["Service", gateways.kind];

function whyIneffective(
  { namespace, name: own, spec: { targetReference } }: TargetGroupConfigurationObject,
  { backends, balancerConfigurations }: Surroundings,
): [fault: string, remedy: string] | undefined {
  if (!targetReference?.name) {
    const isDefault = balancerConfigurations.some(
      (one) => one.namespace === namespace && one.spec.defaultTargetGroupConfiguration?.name === own,
    );
    if (isDefault) return undefined;
    return [
      "It names no backend, and no LoadBalancerConfiguration names it",
      "Set targetReference.name to a Service, or name it in defaultTargetGroupConfiguration.",
    ];
  }
  const [kind, name] = [targetReference.kind ?? "Service", String(targetReference.name)];
  const here = backends.filter((one) => one.namespace === namespace);
  if (here.some((one) => one.kind === kind && one.name === name)) return undefined;
  const ofOtherKind = here.find((one) => one.name === name);
  if (!kinds.includes(kind))
    return [
      `Its targetReference has the kind ${quote(String(kind))}`,
      `Set kind: ${ofOtherKind?.kind ?? "Service"} there.`,
    ];
  const fault = `Its targetReference names ${kind} ${keyOf({ namespace, name })}, which does not exist`;
  if (ofOtherKind) return [fault, `For ${describeRef(ofOtherKind)}, set kind: ${ofOtherKind.kind} there.`];
  const nearest = nearestWord(
    name,
    here.flatMap((one) => (one.kind === kind ? one.name : [])),
  );
  if (nearest) return [fault, `Create it, or set name: ${nearest} there.`];
  return [fault, `Create it, correct the name, or move this configuration to the namespace of its ${kind}.`];
}

export function missingTargets(
  configurations: readonly TargetGroupConfigurationObject[],
  surroundings: Surroundings,
): Problem[] {
  return configurations.flatMap((one): Problem[] => {
    const [fault, remedy] = (!one.isDeleting && whyIneffective(one, surroundings)) || [];
    const evidence = `${fault}, so it has no effect.`;
    return remedy ? [{ code: "IneffectiveConfiguration", subject: refOf(one), evidence, remedy }] : [];
  });
}
