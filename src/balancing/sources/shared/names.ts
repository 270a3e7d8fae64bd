import { sha256Hex } from "../../../common/digest.ts";
import { type StackId, stackOwnerName } from "../../model/stack-id.ts";

type HashInput = string | number;

const cleaned = (name: string, length: number): string => name.replace(/[^A-Za-z0-9]/g, "").slice(0, length);
const hashOf = (inputs: readonly HashInput[]): string => sha256Hex(inputs.join("")).slice(0, 10);

/** The names are upstream's, down to the order of the inputs, so that either controller finds what the other made. */
export function nameAfterObject(
  object: { readonly namespace: string; readonly name: string },
  inputs: readonly HashInput[],
): string {
  return `k8s-${cleaned(object.namespace, 8)}-${cleaned(object.name, 8)}-${hashOf(inputs)}`;
}

export function nameAfterGroup(cluster: string, stack: StackId, more: readonly HashInput[] = []): string {
  const inputs = [cluster, stack.name, ...more];
  const namesake = stackOwnerName(stack);
  return namesake ? nameAfterObject(namesake, inputs) : `k8s-${cleaned(stack.name, 17)}-${hashOf(inputs)}`;
}
