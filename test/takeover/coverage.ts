// Which settings the scenarios use, against which exist.
import { readManifests } from "../../sandbox/manifests.ts";
import { type AnyTable, keyOfRow } from "../../src/balancing/sources/annotations/table.ts";
import { packagePath } from "../../src/common/package-path.ts";
import type { Item } from "./scenario-builder.ts";

/** The table's rows that none of these objects states. Ballast's own, and what it does not support, do not count. */
export function unusedAnnotations({ prefix, rows }: AnyTable, objects: readonly Item[]): string[] {
  const used = objects.flatMap(({ metadata }) => Object.keys(metadata.annotations ?? {}));
  return Object.entries(rows)
    .filter(([, row]) => !row.asksForMissingFeature && !row.prefix?.startsWith("ballast"))
    .filter(([name, row]) => {
      const stem = keyOfRow(prefix, name, row, "");
      return !used.some((key) => (name.includes("<") ? key.startsWith(stem) : key === stem));
    })
    .map(([name]) => name);
}

function fieldsOfSchema({ properties, items }, path: string[]): string[][] {
  if (items) return fieldsOfSchema(items, path);
  // The inside of a label selector is Kubernetes' own.
  if (!properties || properties.matchLabels) return [path];
  return Object.entries(properties).flatMap(([name, schema]) => fieldsOfSchema(schema, [...path, name]));
}

function states(value: unknown, [field, ...rest]: string[]): boolean {
  if (value === undefined || field === undefined) return value !== undefined;
  return [value].flat().some((item) => states(item[field], rest));
}

/** The fields of a custom resource's spec, as its CRD has them, that none of these objects states. */
export async function unusedFields(kind: string, objects: readonly Item[]): Promise<string[]> {
  const { spec } = (await readManifests(packagePath("charts", "ballast", "crds"))).find(
    (crd) => crd.spec.names.kind === kind,
  );
  const { schema } = spec.versions.find(({ storage }) => storage);
  return fieldsOfSchema(schema.openAPIV3Schema.properties.spec, [])
    .filter((path) => !objects.some((object) => object.kind === kind && states(object.spec, path)))
    .map((path) => path.join("."));
}
