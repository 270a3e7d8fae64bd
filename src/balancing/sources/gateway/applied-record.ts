import type { ObjectRef } from "../../../api/ref.ts";
import { memberKey } from "../../model/objects.ts";
import type { LastApplied } from "../../model/translation.ts";
import type { TranslationContext } from "../context.ts";

/** Undefined for a route that Ballast has never applied, whose record at most lists the rules that were found. */
export function appliedRecordOf(route: ObjectRef, { records }: TranslationContext): LastApplied | undefined {
  const record = records[memberKey(route)];
  return record?.claims.parents === undefined ? undefined : record;
}
