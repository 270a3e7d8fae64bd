// Which stacks and bindings a plan is about.
import type { Binding } from "../../api/binding.ts";
import { gatewayClasses, referenceGrants } from "../../api/gateway.ts";
import { describeRef, keyOf, type ObjectRef } from "../../api/ref.ts";
import type { GatewayObject } from "../../balancing/model/gateway-objects.ts";
import type { Member } from "../../balancing/model/objects.ts";
import { type StackId, stackKey, stackOfLabels, stackOwnerName } from "../../balancing/model/stack-id.ts";
import { sourceOf } from "../../balancing/sources/index.ts";
import type { StackObjects } from "../../balancing/stacks/objects.ts";
import { familyOf, isGateway, servicesBehind } from "../gateway-family.ts";
import { configurationKinds } from "../gateway-kinds.ts";

export interface Selection {
  stack(stack: StackId, objects: StackObjects): boolean;
  /** One that belongs to no stack. */
  object(object: Member, objects: StackObjects): boolean;
  /** A route or ListenerSet that belongs to none. */
  child(child: ObjectRef): boolean;
  binding(binding: Binding): boolean;
}

const always = (): boolean => true;

export const everything: Selection = { stack: always, object: always, child: always, binding: always };

/** A group is shown whole when one of its members is in the namespace, and so is a Gateway with a route there. */
export function inNamespace(namespace: string): Selection {
  const isHere = (object: { readonly namespace?: string } | undefined): boolean => object?.namespace === namespace;
  return {
    stack: (stack, objects) =>
      [stackOwnerName(stack), ...objects.candidates(stack).flatMap((one) => familyOf(one, objects))].some(isHere),
    object: isHere,
    child: isHere,
    binding: isHere,
  };
}

/** Where a grant, a Secret or a configuration may be that shapes the Gateway. */
function namespacesAround(gateway: GatewayObject, objects: StackObjects): (string | undefined)[] {
  const view = objects.view.gateways;
  const listeners = [gateway, ...view.listenerSets(gateway)].flatMap(({ spec }) => spec.listeners);
  const refs = [
    ...familyOf(gateway, objects),
    ...listeners.flatMap(({ tls }) => tls?.certificateRefs ?? []),
    view.gatewayClass(gateway.spec.gatewayClassName)?.spec.parametersRef,
  ];
  return [...refs.map((ref) => ref?.namespace), ...servicesBehind(gateway, objects).map((key) => key.split("/")[0])];
}

function namespacesOf(refs: readonly ObjectRef[], kinds: readonly string[]): Set<string | undefined> {
  return new Set(
    refs.flatMap(({ kind, namespace, name }) => (kind === "Namespace" ? name : kinds.includes(kind) ? namespace : [])),
  );
}

/** Whatever these objects could shape. */
export function touchedBy(refs: readonly ObjectRef[]): Selection {
  const names = new Set(refs.map(describeRef));
  const isNamed = (ref: ObjectRef): boolean => names.has(describeRef(ref));
  const hasClass = refs.some(({ kind }) => kind.startsWith("IngressClass"));
  const ofIngresses = namespacesOf(refs, ["Secret"]);
  const ofGateways = namespacesOf(refs, [
    "Secret",
    ...[referenceGrants, ...configurationKinds].map(({ kind }) => kind),
  ]);
  const isShaped = (object: Member, objects: StackObjects): boolean =>
    isGateway(object)
      ? names.has(`${gatewayClasses.kind} ${object.spec.gatewayClassName}`) ||
        namespacesAround(object, objects).some((namespace) => ofGateways.has(namespace))
      : sourceOf(object).usesIngressClasses && (hasClass || ofIngresses.has(object.namespace));
  const isTouched = (object: Member, objects: StackObjects): boolean =>
    familyOf(object, objects).some(isNamed) ||
    servicesBehind(object, objects).some((key) => names.has(`Service ${key}`)) ||
    isShaped(object, objects);
  return {
    stack: (stack, objects) => objects.candidates(stack).some((object) => isTouched(object, objects)),
    object: isTouched,
    child: isNamed,
    binding: (binding) =>
      isNamed(binding) || names.has(`Service ${keyOf({ ...binding, name: binding.spec.serviceRef.name })}`),
  };
}

export function ownerKeyOf({ labels }: Pick<Binding, "labels">): string | undefined {
  const stack = stackOfLabels(labels);
  return stack && stackKey(stack);
}
