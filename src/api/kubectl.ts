// The kubectl commands that remedies print. Each names its namespace, since the user's shell may be in any.
import { type Command, command } from "../common/command.ts";
import type { ObjectRef } from "./ref.ts";

type Named = Pick<ObjectRef, "kind" | "namespace" | "name">;

export function kubectl(verb: string, { kind, namespace, name }: Named, ...rest: readonly string[]): Command {
  return command("kubectl", ...(namespace ? ["-n", namespace] : []), verb, kind.toLowerCase(), name, ...rest);
}

/** It overwrites, since the annotation may be there with another value. */
export function annotate(object: Named, key: string, value = "true"): Command {
  return kubectl("annotate", object, "--overwrite", `${key}=${value}`);
}

export const removeAnnotation = (object: Named, key: string): Command => kubectl("annotate", object, `${key}-`);
