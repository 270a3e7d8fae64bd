import { mkdirSync, mkdtempSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { documentsOf } from "../../../src/common/yaml.ts";
import { parseManifests, readManifests } from "../../../src/diagnosis/input/manifests.ts";
import { mergeOver } from "../../../src/diagnosis/plan/decide/merge.ts";
import { InputBudget, inputLimits } from "../../../src/settings/input/budget.ts";

const service = {
  apiVersion: "v1",
  kind: "Service",
  metadata: { name: "web", labels: { app: "café" }, annotations: {} },
  spec: { selector: { app: "café" } },
};
const clean =
  "apiVersion: v1\nkind: Service\nmetadata:\n  name: web\n  labels: {app: café}\nspec:\n  selector: {app: café}\n";
const json = JSON.stringify(service, undefined, "\t");
const read = (content: string | Buffer) =>
  parseManifests(Buffer.from(content), "app.yaml").map(({ manifest }) => manifest);

test.each([
  ["comments and empty documents", `---\n# Source: chart/empty.yaml\n---\n${clean}---\n...\n`],
  ["a byte order mark and CRLF", `\ufeff${clean.replaceAll("\n", "\r\n")}`],
  ["UTF-16LE", Buffer.from(`\ufeff${clean}`, "utf16le")],
  ["UTF-16BE", Buffer.from(`\ufeff${clean}`, "utf16le").swap16()],
  ["JSON with tabs", json],
  ["a List", `{"apiVersion": "v1", "kind": "List", "items": [${json}]}`],
  [
    "a typed list",
    JSON.stringify({
      apiVersion: "v1",
      kind: "ServiceList",
      items: [{ metadata: service.metadata, spec: service.spec }],
    }),
  ],
  [
    "anchors and merges",
    clean.replace("labels: {", "labels: &l {").replace("selector: {app: café}", "selector: {<<: *l}"),
  ],
  ["a repeated label", clean.replace("labels: {", "labels: {app: café, ")],
  [
    "what kubectl get adds",
    `${clean.replace("  name: web", "  name: web\n  uid: a\n  resourceVersion: '7'\n  creationTimestamp: 2024-01-01T00:00:00Z")}status: {}\n`,
  ],
])("%s: the result is the clean file's", (_, content) => {
  expect(read(content)).toEqual([service]);
});

test("JSON values may follow one another", () => {
  expect(read(`${json}\n${json}`)).toEqual([service, service]);
});

test("scalars are read as Kubernetes reads them", () => {
  expect(read(`${clean}  values: [yes, Off, 0644, e2, 1:30, 2024-01-01]\n`)[0]?.spec).toMatchObject({
    values: [true, false, 420, "e2", "1:30", "2024-01-01"],
  });
});

const bomb = Array.from(
  { length: 12 },
  (_, level) => `k${level}: &k${level} [${Array(9).fill(level ? `*k${level - 1}` : "lol")}]`,
).join("\n");

test.each([
  ["a missing ---", clean + clean.replace("v1", "v2"), /^app.yaml:8: The key "apiVersion" is given twice.*---/],
  [
    "an unquoted number",
    clean.replace("café}", "80}"),
    /^app.yaml:5: metadata.labels.app must be text, and is read as 80. Put it in quotes/,
  ],
  ["no kind", "\napiVersion: v1\nmetadata: {name: a}", /^app.yaml:2: kind is missing/],
  ["an empty name", clean.replace("web", ""), /^app.yaml:4: metadata.name is empty/],
  ["a Markdown fence", `\`\`\`yaml\n${clean}`, /^app.yaml:1: This is a Markdown fence/],
  ["a no-break space", clean.replace(": ", ":\u00a0"), /^app.yaml:1: .*no-break space/],
  ["a tab", "a:\n\tb: 1", /^app.yaml:2: Tabs/],
  ["a template", clean.replace("web", "{{ .Values.name }}"), /^app.yaml:4: .*helm template/],
  ["an unquoted wildcard", `${clean}host: *.example.com`, /^app.yaml:8: .*put it in quotes/],
  ["UTF-16 without a mark", Buffer.from(clean, "utf16le"), /^app.yaml:1: .* with a byte order mark/],
  ["Latin-1", Buffer.from(clean, "latin1"), /^app.yaml:5: This is not valid UTF-8/],
  ["an error message", "Error from server", /^app.yaml:1: .* is not a Kubernetes object/],
  ["an alias bomb", bomb, /^app.yaml:\d+: Its aliases expand the input to more than 16 MiB/],
  ["too many aliases", `a: &a 1\nb: [${Array(1001).fill("*a ")}]`, /^app.yaml:2: .*more than 1000 aliases/],
  ["a cycle", "a: &a [*a]", /^app.yaml:1: .*inside the value/],
  ["deep nesting", `${"[".repeat(150)}${"]".repeat(150)}`, /^app.yaml:1: .*nested more than 100/],
])("%s is refused with file, line and cause", (_, content, message) => {
  expect(() => read(content)).toThrow(message);
});

test.each(["password: *hunter2", "password: |hunter2", "password: >hunter2", "PASSWORD=hunter2"])(
  "the refusal of %s does not repeat the value",
  (content) => {
    expect(() => read(content)).toThrow(/^app.yaml:1: (?!.*hunter2)/);
  },
);

test("folders are read as kubectl reads them, within a limit, and never as nothing", async () => {
  const folder = mkdtempSync(join(tmpdir(), "ballast-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  mkdirSync(join(folder, "more"));
  for (const name of ["a.yaml", "notes.txt", "more/b.yml"]) writeFileSync(join(folder, name), clean);
  expect(await readManifests([folder], false)).toMatchObject({ objects: [{}], notes: [expect.stringContaining("-R")] });
  expect((await readManifests([folder], true)).objects).toHaveLength(2);
  const file = join(folder, "a.yaml");
  truncateSync(file, inputLimits.bytes + 1);
  await expect(readManifests([file], false)).rejects.toThrow("larger than 8 MiB");
  truncateSync(file, 0);
  await expect(readManifests([file], false)).rejects.toThrow("There is no object in");
});

test.each([
  ["empty documents", "---\n".repeat(30_000), /^app.yaml:25001: .*more than 25,000 documents/],
  ["ends of documents", "...\n".repeat(30_000), /more than 25,000 documents/],
  ["JSON values", '{"a":1}'.repeat(30_000), /more than 25,000 documents/],
  ["lines in one value", `a: |\n  b${"\n".repeat(600_000)}`, /^app.yaml:500001: .*more than 500,000 lines/],
  ["values on one line", `[${"1,".repeat(400_000)}]`, /^app.yaml:1: .*more than 1,000,000 tokens/],
  ["objects", `[${"{},".repeat(30_000)}]`, /more than 25,000 objects/],
])("too many %s are refused at a limit", (_, content, message) => {
  expect(() => read(content)).toThrow(message);
});

test("the first mistake ends the reading", () => {
  const documents = documentsOf(`a: "${"\\q".repeat(1000)}"`, 100, {});
  expect(() => documents.next()).toThrow(expect.objectContaining({ name: "YamlFault", offset: 4 }));
});

test("aliases are limited over all files", () => {
  const budget = new InputBudget();
  const file = Buffer.from(`${clean}a: &a ${"x".repeat(10_000)}\nb: [${Array(900).fill("*a ")}]`);
  expect(parseManifests(file, "a.yaml", budget)).toHaveLength(1);
  expect(() => parseManifests(file, "b.yaml", budget)).toThrow(/^b.yaml:9: .*more than 16 MiB/);
});

test("applying drops what the last manifest set, and keeps what others did", () => {
  const owning = (key: string, spec: object) => ({
    fieldsV1: { "f:metadata": { "f:annotations": { [`f:${key}`]: {} } }, "f:spec": spec },
  });
  const live = {
    metadata: {
      name: "web",
      annotations: { old: "1", theirs: "2" },
      managedFields: [owning("theirs", {}), owning("old", { "f:type": {} })],
    },
    spec: { type: "NodePort", clusterIP: "10.0.0.1" },
  };
  const merged = mergeOver(live, service);
  expect(merged.metadata.annotations).toEqual({ theirs: "2" });
  expect(merged.spec).toEqual({ clusterIP: "10.0.0.1", ...service.spec });
});
