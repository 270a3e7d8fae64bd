import { expect, test } from "vitest";
import { parse } from "yaml";
import { renderText } from "../../support/chart.ts";
import { codeBlocksOf, filesUnder } from "../../support/markdown.ts";

test("the chart accepts each example of its values, and each changes what it renders", async () => {
  const examples = filesUnder(["docs"], /\.md$/)
    .flatMap(codeBlocksOf)
    .filter(({ code }) => code.startsWith("# values.yaml\n"));
  expect(examples).not.toEqual([]);
  const both = { autoDiscovery: { clusterName: "sandbox" } };
  const plain = await renderText(both);
  for (const { code } of examples) expect(await renderText({ ...both, ...parse(code) }), code).not.toBe(plain);
});
