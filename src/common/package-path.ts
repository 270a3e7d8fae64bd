import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { UserError } from "./errors.ts";

/** The path of a file that ships with Ballast, whether this code runs from source or from the bundle. */
export function packagePath(...parts: string[]): string {
  let folder = dirname(fileURLToPath(import.meta.url));
  while (!existsSync(join(folder, "package.json"))) {
    if (folder === dirname(folder)) throw new UserError("This command needs Ballast's whole package, not dist/ alone.");
    folder = dirname(folder);
  }
  return join(folder, ...parts);
}
