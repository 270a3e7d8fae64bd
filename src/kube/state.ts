import { z } from "zod";
import { configMaps } from "../api/resources.ts";
import type { ConfigMap } from "../api/wire.ts";
import { canonicalJson, digestOf } from "../common/digest.ts";
import { messageOf } from "../common/errors.ts";
import { KeyedMutex } from "../common/keyed-mutex.ts";
import type { KubeClient } from "./client.ts";
import { isConflict, isNotFound } from "./errors.ts";

/** One kind of record that outlives the process. It must hold no secret. */
export interface StateFormat<T> {
  /** Lower case with hyphens. It becomes part of the ConfigMap's name. */
  readonly name: string;
  readonly version: number;
  readonly schema: z.ZodType<T>;
  /** Brings the value of an older version to the present shape. Without it, older records count as lost. */
  readonly upgrade?: (version: number, value: unknown) => unknown;
  /** Of the value as JSON. Otherwise 512 KiB, half of what Kubernetes allows. */
  readonly maxBytes?: number;
}

export interface StateLocation {
  /** The fenced client, so that only the leader writes. With a read-only one, writes are skipped. */
  readonly kube: KubeClient;
  readonly namespace: string;
  /** The name of the Lease, which tells one shard's records from another's. */
  readonly owner: string;
}

/** A request that fails is thrown, and is none of these. */
type Stored<T> =
  | { readonly state: "read"; readonly value: T }
  | { readonly state: "absent" }
  /** Damaged. The next write replaces it. */
  | { readonly state: "lost"; readonly reason: string }
  /** Written by a later release. It is never replaced or deleted. */
  | { readonly state: "newer"; readonly reason: string };

/** A write that left the stored record as it was, because the value is too large or the record is newer. */
export class StateRefusedError extends Error {
  override readonly name = "StateRefusedError";
}

const formatLabel = "ballast/state";
const ownerLabel = "ballast/owner";
const defaultMaxBytes = 512 * 1024;
const mostAttempts = 5;

/** What was last seen of a ConfigMap: enough to skip a write that changes nothing, and to detect a race. */
interface LastSeen {
  readonly resourceVersion: string | undefined;
  readonly digest: string;
  readonly newer: string | undefined;
}

function decode<T>(format: StateFormat<T>, { metadata, data }: ConfigMap): Stored<T> {
  const where = `ConfigMap ${metadata.namespace}/${metadata.name}`;
  const lost = (why: string): Stored<T> => ({ state: "lost", reason: `${where} cannot be read: ${why}.` });
  if (!/^\d+$/.test(data?.version ?? "")) return lost("it states no format version");
  const version = Number(data?.version);
  if (version > format.version) {
    const reason = `${where} has format version ${version}, and this release knows ${format.version}. Upgrade Ballast, or delete the ConfigMap.`;
    return { state: "newer", reason };
  }
  const upgrade = version === format.version ? (_: number, value: unknown): unknown => value : format.upgrade;
  if (!upgrade) return lost(`format version ${version} is no longer known`);
  try {
    const parsed = format.schema.safeParse(upgrade(version, JSON.parse(data?.value ?? "")));
    if (parsed.success) return { state: "read", value: parsed.data };
    const [issue] = parsed.error.issues;
    return lost(`${issue?.message} at ${z.core.toDotPath(issue?.path ?? []) || "the top"}`);
  } catch (error) {
    return lost(messageOf(error));
  }
}

/** Readable where the text allows, and unique by its digest. */
function nameFrom(text: string, identity: unknown): string {
  const words = text.toLowerCase().match(/[a-z0-9]+/g) ?? [];
  return [words.join("-").slice(0, 48).replace(/-$/, ""), digestOf(identity)].filter(Boolean).join("-");
}

/** Records of one format, one ConfigMap for each key. A key may be any text. */
export class StateStore<T> {
  readonly #location: StateLocation;
  readonly #format: StateFormat<T>;
  readonly #labels: Record<string, string>;
  readonly #seen = new Map<string, LastSeen>();
  readonly #mutex = new KeyedMutex<string>();

  constructor(location: StateLocation, format: StateFormat<T>) {
    this.#location = location;
    this.#format = format;
    this.#labels = { [formatLabel]: format.name, [ownerLabel]: nameFrom(location.owner, location.owner) };
  }

  /** Every record by its key, in one listing. */
  async list(): Promise<Map<string, Stored<T>>> {
    const { kube, namespace } = this.#location;
    const labelSelector = Object.entries(this.#labels)
      .map(([name, value]) => `${name}=${value}`)
      .join(",");
    const records = new Map<string, Stored<T>>();
    const objects = await kube.list(configMaps, { namespace, labelSelector });
    this.#seen.clear();
    for (const object of objects) {
      const key = object.data?.key ?? "";
      // A copy that someone made under another name is not the record.
      if (object.metadata.name === this.#locate(key).name) records.set(key, this.#note(key, object));
    }
    return records;
  }

  read(key: string): Promise<Stored<T>> {
    return this.#mutex.run(key, () => this.#fetch(key));
  }

  /**
   * Sends nothing when the value is the one last read or written. Calls for one key take effect in order.
   * @throws StateRefusedError
   */
  async write(key: string, value: T): Promise<void> {
    const { kube, owner } = this.#location;
    const { name, version, maxBytes = defaultMaxBytes } = this.#format;
    const data = { version: String(version), owner, key, value: canonicalJson(value) };
    const bytes = Buffer.byteLength(data.value);
    if (bytes > maxBytes) {
      throw new StateRefusedError(`The ${name} record would take ${bytes} bytes, and its limit is ${maxBytes}.`);
    }
    await this.#change(key, async (seen) => {
      if (seen?.digest === digestOf(data)) return;
      const labels = { ...this.#labels, "app.kubernetes.io/managed-by": "ballast" };
      const object = { metadata: { ...this.#locate(key), labels, resourceVersion: seen?.resourceVersion }, data };
      const { metadata } = await (seen ? kube.replace(configMaps, object) : kube.create(configMaps, object));
      this.#seen.set(key, { resourceVersion: metadata.resourceVersion, digest: digestOf(data), newer: undefined });
    });
  }

  /** @throws StateRefusedError */
  delete(key: string): Promise<void> {
    return this.#change(key, async (seen) => {
      if (seen)
        await this.#location.kube.delete(configMaps, this.#locate(key), { resourceVersion: seen.resourceVersion });
      this.#seen.delete(key);
    });
  }

  async #change(key: string, send: (seen: LastSeen | undefined) => Promise<void>): Promise<void> {
    if (this.#location.kube.readOnly) return;
    await this.#mutex.run(key, async () => {
      for (let attempt = 1; ; attempt++) {
        const seen = await this.#changeable(key);
        try {
          return await send(seen);
        } catch (error) {
          // Even a write that timed out may have been stored.
          this.#seen.delete(key);
          const raced = isConflict(error) || (seen !== undefined && isNotFound(error));
          if (!raced || attempt === mostAttempts) throw error;
        }
      }
    });
  }

  async #changeable(key: string): Promise<LastSeen | undefined> {
    if (!this.#seen.has(key) || this.#seen.get(key)?.newer) await this.#fetch(key);
    const seen = this.#seen.get(key);
    if (seen?.newer) throw new StateRefusedError(seen.newer);
    return seen;
  }

  async #fetch(key: string): Promise<Stored<T>> {
    const object = await this.#location.kube.get(configMaps, this.#locate(key));
    if (object) return this.#note(key, object);
    this.#seen.delete(key);
    return { state: "absent" };
  }

  #note(key: string, object: ConfigMap): Stored<T> {
    const stored = decode(this.#format, object);
    const newer = stored.state === "newer" ? stored.reason : undefined;
    this.#seen.set(key, { resourceVersion: object.metadata.resourceVersion, digest: digestOf(object.data), newer });
    return stored;
  }

  #locate(key: string): { namespace: string; name: string } {
    const { namespace, owner } = this.#location;
    return { namespace, name: `ballast-${this.#format.name}-${nameFrom(key || owner, [owner, key])}` };
  }
}

/** The only record of its format that a shard has. */
export class StateRecord<T> {
  readonly #store: StateStore<T>;

  constructor(location: StateLocation, format: StateFormat<T>) {
    this.#store = new StateStore(location, format);
  }

  read(): Promise<Stored<T>> {
    return this.#store.read("");
  }

  /** @throws StateRefusedError */
  write(value: T): Promise<void> {
    return this.#store.write("", value);
  }

  delete(): Promise<void> {
    return this.#store.delete("");
  }
}

/** The records of every shard, for commands that do not know the controller's flags. Without `namespace`, in all. */
export async function readEveryRecord<T>(
  kube: KubeClient,
  format: StateFormat<T>,
  namespace?: string,
): Promise<{ owner: string; key: string; stored: Stored<T> }[]> {
  const objects = await kube.list(configMaps, { namespace, labelSelector: `${formatLabel}=${format.name}` });
  return objects.map((object) => ({
    owner: object.data?.owner ?? "",
    key: object.data?.key ?? "",
    stored: decode(format, object),
  }));
}
