import { type Command, command } from "../../../common/command.ts";
import type { Member } from "../../model/objects.ts";

export function annotateCommand({ kind, namespace, name }: Member, key: string, value: string): Command {
  return command("kubectl", "-n", namespace, "annotate", "--overwrite", kind.toLowerCase(), name, `${key}=${value}`);
}
