// Kubernetes objects from files, folders and standard input.
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import type { Manifest } from "../../api/wire.ts";
import { sortedBy, unique } from "../../common/collections.ts";
import { UserError } from "../../common/errors.ts";
import { listInWords, quote, shortened } from "../../common/text.ts";
import { InputBudget, inputLimits } from "../../settings/input/budget.ts";
import { decodeText, nameOfInput, readBytes, standardInput, unreadable } from "../../settings/input/bytes.ts";
import { type ParsedDocument, type Path, parseDocuments } from "../../settings/input/documents.ts";

/** One object as a file has it. Of its metadata, only what a user sets is kept. */
export interface ManifestObject {
  readonly manifest: Manifest & Readonly<Record<string, unknown>>;
  readonly where: ParsedDocument["where"];
}

const texts = z.record(z.string(), z.string().nullable()).nullish();
const manifestSchema = z.looseObject({
  apiVersion: z.string().regex(/^([\w.-]+\/)?\w+$/, "Write it as in networking.k8s.io/v1"),
  kind: z.string(),
  metadata: z.object({
    name: z.string().optional(),
    generateName: z.string().optional(),
    namespace: z.string().nullish(),
    labels: texts,
    annotations: texts,
  }),
});
const listSchema = z.object({
  apiVersion: z.string().optional(),
  kind: z.string().endsWith("List"),
  items: z.array(z.unknown()).nullable(),
});

function describeIssue(issue: z.core.$ZodIssue): string {
  const field = issue.path.map(String).join(".");
  if (issue.input === undefined) return `${field} is missing.`;
  if (issue.input === null) return `${field} is empty.`;
  const shown = shortened(JSON.stringify(issue.input), 60);
  if (issue.code !== "invalid_type") return `${field} cannot be ${shown}. ${issue.message}.`;
  const typeNames: Record<string, string> = {
    string: "text",
    array: "a list",
    object: "a map",
    record: "a map",
    boolean: "true or false",
  };
  const advice = issue.expected === "string" ? " Put it in quotes." : "";
  return `${field} must be ${typeNames[issue.expected] ?? `a ${issue.expected}`}, and is read as ${shown}.${advice}`;
}

/** @throws UserError with the file, the line and the cause */
export function checked<T>(schema: z.ZodType<T>, value: unknown, where: ManifestObject["where"]): T {
  const result = schema.safeParse(value, { reportInput: true });
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  throw new UserError(`${where(issue?.path ?? [])}: ${issue ? describeIssue(issue) : result.error.message}`);
}

function manifestObjectOf(value: object, where: ManifestObject["where"]): ManifestObject {
  if ("kind" in value && value.kind === "Kustomization" && !("spec" in value)) {
    throw new UserError(`${where([])}: This is a kustomization. Run: kubectl kustomize FOLDER | ballast plan -f -`);
  }
  const { status: _, metadata, ...rest } = checked(manifestSchema, value, where);
  const name = metadata.name || (metadata.generateName && `${metadata.generateName}new`);
  if (!name) throw new UserError(`${where(["metadata"])}: metadata.name is missing.`);
  const filled = (given: z.infer<typeof texts>): Record<string, string> =>
    Object.fromEntries(Object.entries(given ?? {}).map(([key, text]) => [key, text ?? ""]));
  const [labels, annotations] = [filled(metadata.labels), filled(metadata.annotations)];
  return {
    manifest: { ...rest, metadata: { name, namespace: metadata.namespace || undefined, labels, annotations } },
    where,
  };
}

function objectsIn(
  value: unknown,
  where: ManifestObject["where"],
  budget: InputBudget,
  implied: object = {},
): ManifestObject[] {
  const inside =
    (...prefix: Path): ManifestObject["where"] =>
    (path) =>
      where([...prefix, ...path]);
  if (value === null || value === undefined) return [];
  const mistake = budget.spend("objects");
  if (mistake) throw new UserError(`${where([])}: ${mistake}`);
  if (Array.isArray(value)) return value.flatMap((item, index) => objectsIn(item, inside(index), budget));
  if (typeof value !== "object") {
    throw new UserError(`${where([])}: This is not a Kubernetes object, which has apiVersion, kind and metadata.`);
  }
  if (Object.keys(value).length === 0) return [];
  const list = listSchema.safeParse(value).data;
  if (!list) return [manifestObjectOf({ ...implied, ...value }, where)];
  // The API server leaves the kind off the items of an IngressList.
  const ofItems = list.kind === "List" ? {} : { apiVersion: list.apiVersion, kind: list.kind.slice(0, -"List".length) };
  return (list.items ?? []).flatMap((item, index) => objectsIn(item, inside("items", index), budget, ofItems));
}

export function parseManifests(bytes: Buffer, name: string, budget = new InputBudget()): ManifestObject[] {
  // Files that are joined with `cat` keep their byte order marks.
  const text = decodeText(bytes, name).replace(/^\ufeff/gm, "");
  return Array.from(parseDocuments(text, name, budget), ({ value, where }) => objectsIn(value, where, budget)).flat();
}

interface Found {
  readonly files: string[];
  readonly passedOver: string[];
}

/** Links to folders are not followed, so the walk ends. */
async function walk(folder: string, isRecursive: boolean, found: Found): Promise<void> {
  for (const entry of sortedBy(await readdir(folder, { withFileTypes: true }), ({ name }) => name)) {
    const path = join(folder, entry.name);
    if (entry.name.startsWith(".")) continue;
    if (entry.isDirectory() && isRecursive) await walk(path, isRecursive, found);
    else if (entry.isDirectory()) found.passedOver.push(path);
    else if (/\.(ya?ml|json)$/i.test(entry.name)) found.files.push(path);
    if (found.files.length > inputLimits.files)
      throw new UserError(`There are more than ${inputLimits.files} files. Plan them in parts.`);
  }
}

async function findFiles(paths: readonly string[], isRecursive: boolean): Promise<Found> {
  const found: Found = { files: [], passedOver: [] };
  for (const path of paths) {
    if (/^https?:\/\//.test(path))
      throw new UserError(`${quote(path)} is a URL. Download it, and pass the file or pipe it to -f -.`);
    try {
      if (path !== standardInput && (await stat(path)).isDirectory()) await walk(path, isRecursive, found);
      else found.files.push(path);
    } catch (error) {
      throw error instanceof UserError ? error : unreadable(path, error);
    }
  }
  return found;
}

/** No object at all is an error: it is what a pipe gives when the command before it has failed. */
export async function readManifests(
  paths: readonly string[],
  isRecursive: boolean,
): Promise<{ objects: ManifestObject[]; notes: string[] }> {
  const { files, passedOver } = await findFiles(paths, isRecursive);
  const notes =
    passedOver.length > 0 ? [`${listInWords(passedOver, "and", 3)} was not read. -R reads subfolders.`] : [];
  const contents = new Map<string, Buffer>();
  let room = inputLimits.bytes;
  for (const file of unique(files)) {
    const bytes = await readBytes(file, room);
    if (!bytes)
      throw new UserError(
        `With ${nameOfInput(file)} the input is larger than ${inputLimits.bytes / 2 ** 20} MiB. Plan it in parts.`,
      );
    contents.set(file, bytes);
    room -= bytes.length;
  }
  const budget = new InputBudget();
  const objects = [...contents].flatMap(([file, bytes]) => parseManifests(bytes, nameOfInput(file), budget));
  if (objects.length === 0 && paths.length > 0) {
    throw new UserError([`There is no object in ${listInWords(paths.map(nameOfInput), "or")}.`, ...notes].join(" "));
  }
  return { objects, notes };
}
