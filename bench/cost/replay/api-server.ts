import { EventEmitter, on } from "node:events";
import { isFields } from "../../../sandbox/aws/wire/shape.ts";
import { formatTime } from "../../../src/api/time.ts";
import type { KubeObject, Pod } from "../../../src/api/wire.ts";
import { KubeClient, KubeError, type ObjectName } from "../../../src/kube/client.ts";
import { type ApiRequest, Transport } from "../../../src/kube/transport.ts";
import { stopSecondsOf } from "../demand.ts";
import type { Store, Table } from "./store.ts";
import type { VirtualClock } from "./virtual-clock.ts";

const pathPattern = /^\/(?:api|apis\/[^/]+)\/[^/]+(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/([^/]+))?(?:\/([^/]+))?$/;
/** Longer than the first waits of `retryOnConflict`, which are in real time. */
const conflictRetryMs = 30;

function mergePatched(base: unknown, patch: unknown): unknown {
  if (!isFields(patch)) return patch;
  const result = isFields(base) ? { ...base } : {};
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else if (value !== undefined) result[key] = mergePatched(result[key], value);
  }
  return result;
}

function isObject(value: unknown): value is KubeObject {
  return isFields(value) && isFields(value.metadata) && typeof value.metadata.name === "string";
}

const unsupported = (what: string): Error => new Error(`The replay's API server does not support ${what}.`);

/** Reads `a`, `!a`, `a=b` and `a!=b`, joined by commas. */
function matcher(
  selector: unknown,
  read: (object: KubeObject, key: string) => unknown,
): (object: KubeObject) => boolean {
  const terms = `${selector ?? ""}`.split(",").filter(Boolean);
  const tests = terms.map((term) => {
    const [, not, key, operator, value] = /^(!?)([\w./-]+)(?:(!?=)([\w.-]*))?$/.exec(term) ?? [];
    if (key === undefined) throw unsupported(`the selector ${term}`);
    return (object: KubeObject): boolean =>
      operator
        ? ((read(object, key) ?? "") === value) === (operator === "=")
        : (read(object, key) !== undefined) === !not;
  });
  return (object) => tests.every((test) => test(object));
}

const fieldOf = (object: unknown, path: string): unknown =>
  path.split(".").reduce((holder, key) => (isFields(holder) ? holder[key] : undefined), object);

function scopeOf({ query }: ApiRequest, namespace: string | undefined): (object: KubeObject) => boolean {
  const hasLabels = matcher(query?.labelSelector, ({ metadata }, key) => metadata.labels?.[key]);
  const hasFields = matcher(query?.fieldSelector, fieldOf);
  return (object) => (!namespace || object.metadata.namespace === namespace) && hasLabels(object) && hasFields(object);
}

/** The part of the Kubernetes API that the autoscaler uses, with no HTTP, validation or disruption budgets. */
class InMemoryTransport extends Transport {
  readonly #store: Store;
  readonly #clock: VirtualClock;

  constructor(store: Store, clock: VirtualClock) {
    const cluster = { name: "replay", server: "http://127.0.0.1:1", skipTLSVerify: false };
    super({
      cluster,
      user: { name: "replay" },
      source: "replay",
      contextNamespace: "default",
      ownNamespace: "kube-system",
    });
    this.#store = store;
    this.#clock = clock;
  }

  override async json<T>(request: ApiRequest): Promise<T> {
    request.signal?.throwIfAborted();
    request.beforeSend?.();
    return JSON.parse(JSON.stringify(this.#answer(request)));
  }

  override async *jsonLines<T>(request: ApiRequest, onOpen: () => void): AsyncGenerator<T> {
    const [, namespace, plural = ""] = pathPattern.exec(request.path) ?? [];
    const table = this.#store.table(plural);
    if (request.query?.resourceVersion !== `${table.version}`)
      throw new KubeError(410, "Expired", "no history is kept");
    const isInScope = scopeOf(request, namespace);
    const lines = new EventEmitter();
    const stream = on(lines, "line", { signal: request.signal });
    const unsubscribe = table.onChange((now, before) => {
      if (now && isInScope(now)) lines.emit("line", JSON.stringify({ type: "MODIFIED", object: now }));
      else if (before && isInScope(before)) {
        const object = { metadata: { ...before.metadata, resourceVersion: `${table.version}` } };
        lines.emit("line", JSON.stringify({ type: "DELETED", object }));
      }
    });
    try {
      onOpen();
      for await (const [line] of stream) yield JSON.parse(line);
    } finally {
      unsubscribe();
    }
  }

  #answer(request: ApiRequest): unknown {
    const { method, path, body, contentType } = request;
    const [, namespace, plural, name, subresource] = pathPattern.exec(path) ?? [];
    if (plural === undefined) return { resources: [] };
    const table = this.#store.table(plural);
    if (name === undefined && method === "GET") {
      const items = table.all().filter(scopeOf(request, namespace));
      return { items, metadata: { resourceVersion: `${table.version}` } };
    }
    if (name === undefined) return this.#create(table, body);
    const object = table.get({ namespace, name });
    if (!object) throw new KubeError(404, "NotFound", `${plural} "${name}" not found`);
    if (method === "GET" || request.query?.dryRun) return object;
    if (subresource === "eviction") return this.#evict(object.metadata);
    if (method === "DELETE") return table.remove(object.metadata) ?? object;
    if (method === "PATCH" && contentType !== "application/merge-patch+json") throw unsupported(`${contentType}`);
    return this.#update(table, object, method === "PUT" ? body : mergePatched(object, body));
  }

  #create(table: Table<KubeObject>, object: unknown): KubeObject {
    if (!isObject(object)) throw unsupported("objects without a name");
    if (table.get(object.metadata)) throw new KubeError(409, "AlreadyExists", `${object.metadata.name} already exists`);
    return table.put(object);
  }

  #update(table: Table<KubeObject>, { metadata }: KubeObject, object: unknown): KubeObject {
    if (!isObject(object)) throw unsupported("objects without a name");
    const { resourceVersion = metadata.resourceVersion } = object.metadata;
    if (resourceVersion === metadata.resourceVersion) return table.put(object);
    this.#clock.hold(conflictRetryMs);
    throw new KubeError(409, "Conflict", `${metadata.name} has been modified`);
  }

  #evict(name: ObjectName): object {
    const { pods } = this.#store;
    const pod = pods.get(name);
    if (!pod || pod.metadata.deletionTimestamp) return {};
    const conditions = [...(pod.status?.conditions ?? []), { type: "DisruptionTarget", status: "True" }];
    const deletion = { deletionTimestamp: formatTime(this.#clock.now() + 30_000), deletionGracePeriodSeconds: 30 };
    const evicted: Pod = { ...pod, metadata: { ...pod.metadata, ...deletion }, status: { ...pod.status, conditions } };
    pods.put(evicted);
    this.#clock.after(stopSecondsOf(evicted) * 1000, () => pods.remove(name));
    return {};
  }
}

export function connectInMemory(store: Store, clock: VirtualClock): KubeClient {
  return new KubeClient(new InMemoryTransport(store, clock), { readOnly: false, guards: [] });
}
