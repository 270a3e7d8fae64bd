import { setTimeout as sleep } from "node:timers/promises";
import { groupOf, leases, pods, type Resource } from "../api/resources.ts";
import type { KubeObject, Manifest } from "../api/wire.ts";
import { messageOf, UserError } from "../common/errors.ts";
import { type ConfigOptions, findCluster } from "./config.ts";
import {
  errorFromStatus,
  hasStatus,
  isConflict,
  isExpired,
  isForbidden,
  isNotFound,
  unlessNotFound,
  WriteRefusedError,
} from "./errors.ts";
import { collectionPath, groupPath, groupVersionPath, type ObjectName, objectPath } from "./paths.ts";
import { type ApiRequest, Transport, type TransportOptions } from "./transport.ts";

export { isConflict, isForbidden, isNotFound, KubeError, WriteRefusedError } from "./errors.ts";
export type { ObjectName };

export interface ConnectOptions extends ConfigOptions, TransportOptions {
  /** Refuses every write. */
  readonly readOnly?: boolean;
  /** Requests a second. Unlimited unless given, and never applied to Leases or watches. */
  readonly qps?: number;
  readonly burst?: number;
  /** Gives up the first contact. */
  readonly signal?: AbortSignal;
}

export type CallOptions = Pick<ApiRequest, "signal" | "timeoutMs">;

interface WriteOptions extends CallOptions {
  /** The server validates and defaults the object but stores nothing, so a read-only client may do it too. */
  readonly dryRun?: boolean;
  /** Unknown fields are refused, as under kubectl, instead of dropped. */
  readonly strict?: boolean;
  readonly subresource?: string;
}

export interface ListOptions {
  /** All namespaces when absent. */
  readonly namespace?: string;
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
  /** The server sends `metadata` alone. */
  readonly metadataOnly?: boolean;
}

export interface Page<T> {
  readonly items: T[];
  readonly resourceVersion: string;
}

export interface WatchEvent<T> {
  readonly type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK";
  readonly object: T;
}

export interface WatchOptions extends ListOptions, CallOptions {
  readonly resourceVersion: string;
  readonly timeoutSeconds: number;
  readonly onOpen: () => void;
}

/** `gone` also covers a pod that was replaced under the same name. */
type Eviction = { outcome: "evicted" | "gone" } | { outcome: "blocked"; message: string };

interface Policy {
  readonly readOnly: boolean;
  readonly guards: readonly (() => boolean)[];
  readonly throttle?: (signal?: AbortSignal) => Promise<void>;
}

const fieldManager = "ballast";
const pageSize = 100;
const patchTypes = { merge: "merge-patch", strategic: "strategic-merge-patch", json: "json-patch" } as const;

/** Finds the cluster and checks that it lets us in. Whatever the user can fix is a UserError. */
export async function connect(options: ConnectOptions = {}): Promise<KubeClient> {
  const access = await findCluster(options);
  const transport = new Transport(access, options);
  try {
    await transport.json({
      method: "GET",
      path: "/api",
      signal: options.signal,
      timeoutMs: options.timeoutMs ?? 20_000,
    });
  } catch (error) {
    transport.close();
    if (error instanceof UserError) throw error;
    const cluster = `Kubernetes at ${access.cluster.server}`;
    throw new UserError(
      hasStatus(error, 401) || isForbidden(error)
        ? `${cluster} refused the credentials from ${access.source}: ${messageOf(error)}. Renew them, or choose another --context.`
        : `Cannot reach ${cluster}: ${messageOf(error).trim()}. Check that it is up, and that ${access.source} is the right one.`,
    );
  }
  const { qps = 0, burst, readOnly = false } = options;
  return new KubeClient(transport, { readOnly, guards: [], throttle: qps > 0 ? pace(qps, burst ?? qps) : undefined });
}

function pace(perSecond: number, burst: number): Policy["throttle"] {
  const intervalMs = 1000 / perSecond;
  let nextAt = Number.NEGATIVE_INFINITY;
  return async (signal) => {
    const now = performance.now();
    nextAt = Math.max(nextAt + intervalMs, now - (Math.max(burst, 1) - 1) * intervalMs);
    if (nextAt > now) await sleep(nextAt - now, undefined, { signal });
  };
}

/** Typed access to the Kubernetes API. Objects go in and come out as raw JSON. */
export class KubeClient {
  readonly server: string;
  /** Where Ballast keeps its Leases and state: the pod's namespace, else `kube-system`. */
  readonly ownNamespace: string;
  /** The name of the kubeconfig's context, if one is used. */
  readonly context: string | undefined;
  /** The namespace that kubectl would assume. */
  readonly contextNamespace: string;
  readonly readOnly: boolean;
  readonly #transport: Transport;
  readonly #policy: Policy;
  readonly #discovered = new Map<string, Resource[]>();

  constructor(transport: Transport, policy: Policy) {
    this.server = transport.access.cluster.server;
    this.ownNamespace = transport.access.ownNamespace;
    this.context = transport.access.context;
    this.contextNamespace = transport.access.contextNamespace;
    this.readOnly = policy.readOnly;
    this.#transport = transport;
    this.#policy = policy;
  }

  /** A client on the same connections that asks `mayWrite` at the last moment before each write leaves. */
  guarded(mayWrite: () => boolean): KubeClient {
    return new KubeClient(this.#transport, { ...this.#policy, guards: [...this.#policy.guards, mayWrite] });
  }

  /** A client on connections of its own, with no rate limit. It is closed separately. */
  dedicated(): KubeClient {
    return new KubeClient(this.#transport.separate(), { ...this.#policy, throttle: undefined });
  }

  close(): void {
    this.#transport.close();
  }

  /** Undefined only when the server says that there is no such object. */
  async get<T extends KubeObject>(
    resource: Resource<T>,
    name: ObjectName,
    { metadataOnly, subresource, ...options }: CallOptions & { metadataOnly?: boolean; subresource?: string } = {},
  ): Promise<T | undefined> {
    const accept = metadataOnly ? metadataAs("PartialObjectMetadata") : undefined;
    return unlessNotFound(
      this.#call<T>(resource, { ...options, accept, method: "GET", path: objectPath(resource, name, subresource) }),
    );
  }

  async list<T extends KubeObject>(resource: Resource<T>, options: ListOptions & CallOptions = {}): Promise<T[]> {
    for (let attempt = 1; ; attempt++) {
      try {
        const items: T[] = [];
        for await (const page of this.pages(resource, options)) items.push(...page.items);
        return items;
      } catch (error) {
        if (!isExpired(error) || attempt === 3) throw error;
      }
    }
  }

  /** One consistent listing. It names no resourceVersion, because with `0` the server ignores the page size. */
  async *pages<T extends KubeObject>(
    resource: Resource<T>,
    options: ListOptions & CallOptions & { readonly pageSize?: number } = {},
  ): AsyncGenerator<Page<T>> {
    type List = { items?: T[] | null; metadata?: { resourceVersion?: string; continue?: string } };
    let token: string | undefined;
    do {
      const request = collectionRequest(resource, options, { limit: options.pageSize ?? pageSize, continue: token });
      const { items, metadata }: List = await this.#call<List>(resource, request);
      if (items === undefined || !metadata) throw new Error(`the answer to GET ${request.path} is not a list`);
      token = metadata.continue;
      yield {
        items: (items ?? []).map((item) => withKind(resource, item)),
        resourceVersion: metadata.resourceVersion ?? "",
      };
    } while (token);
  }

  /** One watch request, until the server ends it. `Watches` builds lasting caches on this. */
  async *watch<T extends KubeObject>(resource: Resource<T>, options: WatchOptions): AsyncGenerator<WatchEvent<T>> {
    const { resourceVersion, timeoutSeconds, onOpen } = options;
    const query = { watch: true, allowWatchBookmarks: true, resourceVersion, timeoutSeconds };
    type Line = WatchEvent<T> | { type: "ERROR"; object: unknown };
    for await (const event of this.#transport.jsonLines<Line>(collectionRequest(resource, options, query), onOpen)) {
      if (event.type === "ERROR") throw errorFromStatus(event.object, 500);
      withKind(resource, event.object);
      yield event;
    }
  }

  async create<T extends KubeObject>(
    resource: Resource<T>,
    object: NoInfer<T>,
    options: WriteOptions = {},
  ): Promise<T> {
    const path = collectionPath(resource, object.metadata.namespace);
    const body = withKind(resource, { ...object });
    return this.#write(resource, { method: "POST", path, body, onlyOnce: !object.metadata.name }, options);
  }

  /** Fails with a conflict when `metadata.resourceVersion` is given and stale. */
  async replace<T extends KubeObject>(
    resource: Resource<T>,
    object: NoInfer<T>,
    options: WriteOptions = {},
  ): Promise<T> {
    const path = objectPath(resource, object.metadata, options.subresource);
    return this.#write(resource, { method: "PUT", path, body: withKind(resource, { ...object }) }, options);
  }

  /** A merge patch unless `type` says otherwise. `metadata.uid` or `.resourceVersion` in it acts as a precondition. */
  async patch<T extends KubeObject>(
    resource: Resource<T>,
    name: ObjectName,
    body: object,
    options: WriteOptions & { readonly type?: keyof typeof patchTypes } = {},
  ): Promise<T> {
    const { type = "merge", subresource } = options;
    const path = objectPath(resource, name, subresource);
    const contentType = `application/${patchTypes[type]}+json`;
    return this.#write(resource, { method: "PATCH", path, body, contentType, onlyOnce: type === "json" }, options);
  }

  /** Server-side apply of any kind, taking over conflicting fields. The namespace defaults as in kubectl. */
  async apply<T extends Manifest>(
    object: T,
    options: WriteOptions & { readonly fieldManager?: string } = {},
  ): Promise<T> {
    const resource = await this.resourceOf(object);
    if (!resource) {
      throw new UserError(
        `The cluster does not serve ${object.kind} in ${object.apiVersion}. Check the spelling, or install its CRD.`,
      );
    }
    const { name, namespace } = object.metadata;
    const path = objectPath(resource, { name, namespace: namespace || this.contextNamespace }, options.subresource);
    const query = { force: true, fieldManager: options.fieldManager ?? fieldManager };
    const contentType = "application/apply-patch+yaml";
    return this.#write(resource, { method: "PATCH", path, query, body: object, contentType }, options);
  }

  /** False when the object was gone already, or when the one that now has its name has another `uid`. */
  async delete(
    resource: Resource,
    name: ObjectName,
    options: WriteOptions & {
      readonly uid?: string;
      readonly resourceVersion?: string;
      readonly gracePeriodSeconds?: number;
    } = {},
  ): Promise<boolean> {
    const { uid, resourceVersion, gracePeriodSeconds } = options;
    const dryRun = options.dryRun ? ["All"] : undefined;
    const body = {
      preconditions: { uid, resourceVersion },
      gracePeriodSeconds,
      propagationPolicy: "Background",
      dryRun,
    };
    try {
      await this.#write(resource, { method: "DELETE", path: objectPath(resource, name), body }, options);
      return true;
    } catch (error) {
      if (isNotFound(error) || isReplaced(error)) return false;
      throw error;
    }
  }

  /** Asks the eviction API, which respects PodDisruptionBudgets. */
  async evict(
    pod: ObjectName,
    options: WriteOptions & { readonly uid?: string; readonly gracePeriodSeconds?: number } = {},
  ): Promise<Eviction> {
    const body = {
      apiVersion: "policy/v1",
      kind: "Eviction",
      metadata: { namespace: pod.namespace, name: pod.name },
      deleteOptions: { preconditions: { uid: options.uid }, gracePeriodSeconds: options.gracePeriodSeconds },
    };
    try {
      await this.#write(pods, { method: "POST", path: objectPath(pods, pod, "eviction"), body }, options);
      return { outcome: "evicted" };
    } catch (error) {
      if (isNotFound(error) || isReplaced(error)) return { outcome: "gone" };
      if (hasStatus(error, 429)) return { outcome: "blocked", message: messageOf(error) };
      throw error;
    }
  }

  /** Whether the cluster has this kind right now. A failed discovery throws. */
  async serves(resource: Resource): Promise<boolean> {
    return (await this.resourcesIn(resource.apiVersion)).some(({ plural }) => plural === resource.plural);
  }

  async resourceOf({ apiVersion, kind }: Pick<Manifest, "apiVersion" | "kind">): Promise<Resource | undefined> {
    const isKind = (resource: Resource): boolean => resource.kind === kind;
    return this.#discovered.get(apiVersion)?.find(isKind) ?? (await this.resourcesIn(apiVersion)).find(isKind);
  }

  /** As in `argoproj.io/v1alpha1`. Undefined when the cluster has no such API group. */
  async preferredVersion(group: string): Promise<string | undefined> {
    type Answer = { preferredVersion?: { groupVersion: string } };
    const answer = await unlessNotFound(this.#transport.json<Answer>({ method: "GET", path: groupPath(group) }));
    return answer?.preferredVersion?.groupVersion;
  }

  /** Whether RBAC lets us do this. The question stores nothing. */
  async can(
    verb: string,
    resource: Resource,
    where: Partial<ObjectName> & { subresource?: string } = {},
  ): Promise<boolean> {
    const resourceAttributes = { ...where, verb, group: groupOf(resource), resource: resource.plural };
    const path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
    const review = await this.#transport.json<{ status: { allowed: boolean } }>({
      method: "POST",
      path,
      body: { spec: { resourceAttributes } },
    });
    return review.status.allowed;
  }

  /** The kinds that the cluster serves in this group and version right now. */
  async resourcesIn(apiVersion: string): Promise<Resource[]> {
    type Answer = { resources: { name: string; kind: string; namespaced: boolean }[] };
    const answer = await unlessNotFound(
      this.#transport.json<Answer>({ method: "GET", path: groupVersionPath(apiVersion) }),
    );
    const served = (answer?.resources ?? [])
      .filter(({ name }) => !name.includes("/"))
      .map(({ name, kind, namespaced }) => ({ apiVersion, kind, plural: name, namespaced }));
    this.#discovered.set(apiVersion, served);
    return served;
  }

  #write<T>(resource: Resource, request: ApiRequest, { dryRun, strict, signal, timeoutMs }: WriteOptions): Promise<T> {
    const beforeSend = (): void => {
      if (dryRun || (!this.readOnly && this.#policy.guards.every((mayWrite) => mayWrite()))) return;
      const why = this.readOnly ? "this run is read-only" : "this replica is not the leader";
      throw new WriteRefusedError(`${request.method} ${request.path} was not sent: ${why}`);
    };
    const query = {
      fieldManager,
      ...request.query,
      dryRun: dryRun ? "All" : undefined,
      fieldValidation: strict ? "Strict" : undefined,
    };
    return this.#call(resource, { ...request, query, signal, timeoutMs, beforeSend });
  }

  async #call<T>(resource: Resource, request: ApiRequest): Promise<T> {
    if (resource !== leases) await this.#policy.throttle?.(request.signal);
    return this.#transport.json(request);
  }
}

const metadataAs = (form: string): string => `application/json;as=${form};g=meta.k8s.io;v=v1,application/json`;

function collectionRequest(
  resource: Resource,
  options: ListOptions & CallOptions,
  query: NonNullable<ApiRequest["query"]>,
): ApiRequest {
  const { namespace, labelSelector, fieldSelector, metadataOnly, signal, timeoutMs } = options;
  const form = query.watch ? "PartialObjectMetadata" : "PartialObjectMetadataList";
  return {
    method: "GET",
    path: collectionPath(resource, namespace),
    query: { ...query, labelSelector, fieldSelector },
    accept: metadataOnly ? metadataAs(form) : undefined,
    signal,
    timeoutMs,
  };
}

/** Listed objects come without their kind, and watched ones with it. They must look alike. */
function withKind<T extends KubeObject>({ apiVersion, kind }: Resource, object: T): T {
  object.apiVersion = apiVersion;
  object.kind = kind;
  return object;
}

function isReplaced(error: unknown): boolean {
  return isConflict(error) && messageOf(error).includes("UID in");
}
