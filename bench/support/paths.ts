import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { quote } from "../../src/common/text.ts";
import { InvalidValue, type Parser, refine, text } from "../../src/settings/parsers.ts";

/** npm runs scripts in the package's folder, and remembers where the user was. */
export const typedPath: Parser<string> = refine(text, "path", (typed) => resolve(process.env.INIT_CWD ?? ".", typed));

export const existing = (remedy: string): Parser<string> =>
  refine(typedPath, "path", (path) => {
    if (!existsSync(path)) throw new InvalidValue(`${quote(path)} does not exist`, remedy);
    return path;
  });
