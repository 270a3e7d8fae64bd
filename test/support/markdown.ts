import { readdirSync, readFileSync } from "node:fs";
import { packagePath } from "../../src/common/package-path.ts";

export interface CodeBlock {
  /** The nearest heading above it. */
  readonly heading: string;
  readonly language: string;
  readonly code: string;
}

const headingOrBlock = /^#+ (.*)$|^```(\w*)\n([\s\S]*?)^```$/gm;

/** The files under these folders, as paths from the root of the package. */
export function filesUnder(folders: readonly string[], ending: RegExp): string[] {
  return folders.flatMap((folder) =>
    readdirSync(packagePath(folder), { recursive: true, encoding: "utf8" })
      .filter((file) => ending.test(file))
      .map((file) => `${folder}/${file}`),
  );
}

export const textOf = (path: string): string => readFileSync(packagePath(path), "utf8");

export function headingsOf(page: string): string[] {
  return [...textOf(page).matchAll(headingOrBlock)].flatMap(([, heading]) => heading ?? []);
}

export function codeBlocksOf(page: string): CodeBlock[] {
  let heading = "";
  return [...textOf(page).matchAll(headingOrBlock)].flatMap(([, title, language = "", code = ""]) => {
    heading = title ?? heading;
    return title ? [] : [{ heading, language, code }];
  });
}
