import { readFileSync } from "node:fs";
import { isMap, isNode, isScalar, parse, parseDocument, type YAMLMap } from "yaml";
import { z } from "zod";
import { code, page, table } from "./docs-markdown.ts";

const chartFile = (name: string): string => readFileSync(new URL(`../charts/ballast/${name}`, import.meta.url), "utf8");

/** The rows of values.yaml: each value, its default, and the comment above it. A comment that starts with --- is a heading. */
function rowsOf(map: YAMLMap, prefix = ""): string[][] {
  return map.items.flatMap(({ key, value }, index) => {
    if (!isScalar(key) || !isNode(value)) throw new Error(`values.yaml has an odd entry under ${prefix}`);
    const lines = (key.commentBefore ?? (index === 0 ? map.commentBefore : undefined) ?? "").split("\n");
    const meaning = lines
      .filter((line) => line.trim() !== "" && !line.startsWith(" ---"))
      .map((line) => line.trim())
      .join(" ")
      .replace(/docs\/([\w/-]+\.md)/g, "[$1](../$1)");
    const name = `${prefix}${key.value}`;
    if (!isMap(value) || value.items.length === 0) return [[code(name), code(JSON.stringify(value)), meaning]];
    return [...(meaning ? [[code(name), "", meaning]] : []), ...rowsOf(value, `${name}.`)];
  });
}

const schemaNode = z.object({
  $ref: z.string().optional(),
  get properties() {
    return z.record(z.string(), schemaNode).optional();
  },
});

/** Every value that the schema accepts, with the name of its definition. */
function leavesOf(node: z.infer<typeof schemaNode>, name = ""): { name: string; kind: string | undefined }[] {
  if (!node.properties) return [{ name, kind: node.$ref?.split("/").at(-1) }];
  return Object.entries(node.properties).flatMap(([key, child]) => leavesOf(child, name ? `${name}.${key}` : key));
}

export function valuesPage(): string {
  const { contents } = parseDocument(chartFile("values.yaml"));
  if (!isMap(contents)) throw new Error("values.yaml is not a map.");
  const rows = rowsOf(contents);
  const flagFile = z.record(z.string(), z.record(z.string(), z.string())).parse(parse(chartFile("files/flags.yaml")));
  const flags = Object.values(flagFile).flatMap((ofController) => Object.entries(ofController));
  const shown = [...rows.map(([name = ""]) => name), ...flags.map(([name]) => code(name))];
  const leaves = leavesOf(schemaNode.parse(JSON.parse(chartFile("values.schema.json"))));
  const list = (wanted: (leaf: (typeof leaves)[number]) => boolean): string =>
    leaves
      .filter(wanted)
      .map(({ name }) => code(name))
      .join(", ");
  const isShown = (name: string): boolean => shown.some((one) => one === code(name) || one.startsWith(`\`${name}.`));
  return page(
    "charts/ballast",
    "Chart values",
    "The values of `charts/ballast`. Those of the AWS Load Balancer Controller's chart and the Cluster Autoscaler's keep their names and meanings, with [a few differences](compatibility.md#chart-values). An unknown name or a wrong type stops the install.",
    "## Values with defaults",
    table(["Value", "Default", "Meaning"], rows),
    "## Values that set a flag",
    "[Flags](flags.md) has their meanings and defaults.",
    table(
      ["Value", "Flag"],
      flags.map(([name, flag]) => [code(name), code(`--${flag}`)]),
    ),
    "## Also supported",
    "These are unset by default, and mean what they do in upstream's charts:",
    list(({ name, kind }) => kind !== "unused" && kind !== "refused" && !isShown(name)),
    "## Ignored",
    "Nothing depends on these, nor on the values for Global Accelerator and other clouds:",
    list(({ kind }) => kind === "unused"),
    "## Unsupported",
    "Switching one of these on (or `rbac.clusterScoped` off) stops the install, with what to use instead:",
    list(({ kind }) => kind === "refused"),
  );
}
