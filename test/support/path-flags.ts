import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { quote } from "../../src/common/text.ts";
import { InvalidValue, refine, text } from "../../src/settings/parsers.ts";

// npm runs scripts in the package's folder, and remembers where the user was.
export const path = refine(text, "path", (typed) => resolve(process.env.INIT_CWD ?? ".", typed));

export const existingPath = refine(path, "path", (whole) => {
  if (!existsSync(whole)) throw new InvalidValue(`${quote(whole)} does not exist`, "Check the path.");
  return whole;
});
