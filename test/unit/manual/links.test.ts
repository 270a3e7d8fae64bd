import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { packagePath } from "../../../src/common/package-path.ts";
import { filesUnder, headingsOf, textOf } from "../../support/markdown.ts";

const pages = ["README.md", "CHANGELOG.md", ...filesUnder(["docs"], /\.md$/)];

/** As GitHub makes them. */
const anchorOf = (heading: string) =>
  heading
    .toLowerCase()
    .replace(/[^\w -]/g, "")
    .replaceAll(" ", "-");

function isAlive(target: string) {
  const [path = "", anchor] = target.split("#");
  return existsSync(packagePath(path)) && (anchor === undefined || headingsOf(path).map(anchorOf).includes(anchor));
}

/** Each from the root of the package. */
function linksOf(page: string) {
  const prose = textOf(page).replace(/^```[\s\S]*?^```$/gm, "");
  return [...prose.matchAll(/\]\((?!https?:)([^)]+)\)/g)].map(([, link]) =>
    link.startsWith("#") ? page + link : join(dirname(page), link),
  );
}

test("each link leads to a file, and to a heading that is in it", () => {
  const links = pages.flatMap((page) => linksOf(page).map((target) => ({ page, target })));
  expect(links.length).toBeGreaterThan(100);
  expect(links.filter(({ target }) => !isAlive(target))).toEqual([]);
});

test("each page that the code or the chart names exists", () => {
  const files = filesUnder(
    ["src", "sandbox", "scripts", "bench", "charts", "examples"],
    /\.(ts|js|yaml|json|tpl|txt)$/,
  );
  const named = files.flatMap((file) =>
    (textOf(file).match(/\bdocs\/[\w/-]+\.md(#[\w-]+)?/g) ?? []).map((target) => ({ file, target })),
  );
  expect(named).not.toEqual([]);
  expect(named.filter(({ target }) => !isAlive(target))).toEqual([]);
});

test("each page can be reached from the README", () => {
  const reached = new Set(["README.md"]);
  for (const page of reached)
    for (const [path] of linksOf(page).map((link) => link.split("#"))) if (pages.includes(path)) reached.add(path);
  expect(pages.filter((page) => !reached.has(page))).toEqual([]);
});

test("each path that the contributors' pages name is the end of a real one", () => {
  const paths = filesUnder(["src", "sandbox", "scripts", "test", "bench", "charts", "lint"], /./).map(
    (path) => `/${path}`,
  );
  const named = filesUnder(["docs/contribute"], /\.md$/).flatMap((page) =>
    [...textOf(page).matchAll(/`([\w/-]+(?:\.(?:ts|tpl|jsonc|grit)|\/[\w-]+\/))`/g)].map(([, path]) => ({
      page,
      path,
    })),
  );
  expect(named).not.toEqual([]);
  const exists = (path: string) => paths.some((real) => `${real}${path.endsWith("/") ? "/" : ""}`.endsWith(`/${path}`));
  expect(named.filter(({ path }) => !exists(path))).toEqual([]);
});
