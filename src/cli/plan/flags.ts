import { type Flag, flag, repeatedFlag } from "../../settings/flags.ts";
import { boolean, type Parser } from "../../settings/parsers.ts";

const path: Parser<string> = { type: "path", parse: (raw) => raw };

export const planFlags = {
  filename: repeatedFlag(path, "Also -f. Manifests to plan as if applied: a file, a folder, or - for standard input."),
  deleted: repeatedFlag(path, "Manifests to plan as if deleted, unless -f has the same object."),
  recursive: flag(boolean, "false", "Also -R. Read the subfolders of a folder too."),
} satisfies Record<string, Flag<unknown>>;
