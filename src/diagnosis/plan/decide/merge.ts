// What an object becomes when its manifest is applied again, whichever tool applies it.

import type { KubeObject, Manifest } from "../../../api/wire.ts";
import { filterRecord } from "../../../common/collections.ts";

type JsonObject = Readonly<Record<string, unknown>>;
type WholeManifest = Manifest & JsonObject;

const lastApplied = "kubectl.kubernetes.io/last-applied-configuration";

/** The map at `path`, or an empty one. */
function fieldsAt(value: unknown, ...path: readonly string[]): JsonObject {
  const own = typeof value === "object" && value !== null ? Object.fromEntries(Object.entries(value)) : {};
  const [first, ...rest] = path;
  return first === undefined ? own : fieldsAt(own[first], ...rest);
}

function parsedOrNothing(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

/**
 * The keys at `path` that the previous manifest set. kubectl records that manifest. Otherwise the tool that applies
 * the object is taken to be the field manager that owns most of it.
 */
function previouslyApplied({ metadata }: KubeObject, path: readonly string[]): string[] {
  const recorded = parsedOrNothing(metadata.annotations?.[lastApplied] ?? "");
  if (recorded) return Object.keys(fieldsAt(recorded, ...path));
  const extent = (fields: unknown): number => JSON.stringify(fieldsAt(fields, "f:spec")).length;
  const [applier] = (metadata.managedFields ?? [])
    .filter(({ subresource }) => !subresource)
    .map(({ fieldsV1 }) => fieldsV1)
    .sort((a, b) => extent(b) - extent(a));
  return Object.keys(fieldsAt(applier, ...path.map((name) => `f:${name}`))).map((key) => key.replace(/^f:/, ""));
}

/** What others have set stays, what the previous manifest set and this one lacks is removed, and the rest is the manifest's. */
export function mergeOver(live: KubeObject, manifest: WholeManifest): WholeManifest {
  const kept = <V>(present: Readonly<Record<string, V>> | undefined, ...path: string[]): Record<string, V> => {
    const applied = new Set(previouslyApplied(live, path));
    return filterRecord(present ?? {}, (key) => !applied.has(key));
  };
  const { metadata } = live;
  const spec = { ...kept(fieldsAt(live, "spec"), "spec"), ...fieldsAt(manifest, "spec") };
  return {
    ...manifest,
    metadata: {
      ...metadata,
      labels: { ...kept(metadata.labels, "metadata", "labels"), ...manifest.metadata.labels },
      annotations: { ...kept(metadata.annotations, "metadata", "annotations"), ...manifest.metadata.annotations },
    },
    ...("spec" in live && { spec: filterRecord(spec, (_, value) => value !== null) }),
    ...("status" in live && { status: live.status }),
  };
}
