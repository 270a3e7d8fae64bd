import { digestOf } from "../../common/digest.ts";

const hashLength = 10;

/** A successor exists beside the resource that it replaces, so it cannot have the same name. */
export function freeName(existing: readonly { readonly name: string }[], usual: string): string {
  let name = usual;
  while (existing.some((resource) => resource.name === name)) {
    name = `${usual.slice(0, -hashLength)}${digestOf(name).slice(0, hashLength)}`;
  }
  return name;
}
