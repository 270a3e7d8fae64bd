// Which stacks and bindings a plan is about.
import type { Binding } from "../../api/binding.ts";
import { describeRef, keyOf, type ObjectRef } from "../../api/ref.ts";
import type { Member } from "../../balancing/model/objects.ts";
import { type StackId, stackKey, stackOfLabels, stackOwnerName } from "../../balancing/model/stack-id.ts";
import { backendServices, sourceOf } from "../../balancing/sources/index.ts";
import type { StackObjects } from "../../balancing/stacks/objects.ts";

export interface Selection {
  stack(stack: StackId, objects: StackObjects): boolean;
  /** One that belongs to no stack. */
  object(object: Member): boolean;
  binding(binding: Binding): boolean;
}

export const everything: Selection = { stack: () => true, object: () => true, binding: () => true };

/** A group is shown whole when one of its members is in the namespace. */
export function inNamespace(namespace: string): Selection {
  return {
    stack: (stack, objects) =>
      [stackOwnerName(stack), ...objects.candidates(stack)].some((one) => one?.namespace === namespace),
    object: (object) => object.namespace === namespace,
    binding: (binding) => binding.namespace === namespace,
  };
}

/** Whatever these objects could shape. */
export function touchedBy(refs: readonly ObjectRef[]): Selection {
  const names = new Set(refs.map(describeRef));
  const hasClass = refs.some(({ kind }) => kind.startsWith("IngressClass"));
  const namespaces = new Set(
    refs.flatMap(({ kind, namespace, name }) => (kind === "Namespace" ? name : kind === "Secret" ? namespace : [])),
  );
  const isTouched = (object: Member): boolean =>
    names.has(describeRef(object)) ||
    backendServices(object).some((key) => names.has(`Service ${key}`)) ||
    (sourceOf(object).usesIngressClasses && (hasClass || namespaces.has(object.namespace)));
  return {
    stack: (stack, objects) => objects.candidates(stack).some(isTouched),
    object: isTouched,
    binding: (binding) =>
      names.has(describeRef(binding)) ||
      names.has(`Service ${keyOf({ ...binding, name: binding.spec.serviceRef.name })}`),
  };
}

export function ownerKeyOf({ labels }: Pick<Binding, "labels">): string | undefined {
  const stack = stackOfLabels(labels);
  return stack && stackKey(stack);
}
