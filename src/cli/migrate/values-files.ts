import { UserError } from "../../common/errors.ts";
import type { Values } from "../../migration/decide/facts.ts";
import { isValues, mergeValues } from "../../migration/decide/values.ts";
import { inputLimits } from "../../settings/input/budget.ts";
import { decodeText, nameOfInput, readBytes } from "../../settings/input/bytes.ts";
import { parseDocuments } from "../../settings/input/documents.ts";

/** A later file wins. Undefined when there is none. */
export async function readValues(paths: readonly string[]): Promise<Values | undefined> {
  const layers: Values[] = [];
  for (const path of paths) {
    const name = nameOfInput(path);
    const bytes = await readBytes(path, inputLimits.bytes);
    if (!bytes)
      throw new UserError(`${name} is larger than ${inputLimits.bytes / 2 ** 20} MiB. Name a file of chart values.`);
    for (const { value, where } of parseDocuments(decodeText(bytes, name), name)) {
      if (isValues(value)) layers.push(value);
      else if (value !== null) throw new UserError(`${where([])}: Chart values are a map, as in replicaCount: 2.`);
    }
  }
  return paths.length > 0 ? mergeValues(...layers) : undefined;
}
