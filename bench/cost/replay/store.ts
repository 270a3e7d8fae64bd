import { isDeepStrictEqual } from "node:util";
import { keyOf } from "../../../src/api/ref.ts";
import { formatTime } from "../../../src/api/time.ts";
import type { DaemonSet, Deployment, KubeObject, Node, Pod, ReplicaSet } from "../../../src/api/wire.ts";
import type { Clock } from "../../../src/common/clock.ts";
import type { ObjectName } from "../../../src/kube/client.ts";

interface Observer<T> {
  changed(now: T | undefined, before: T | undefined): void;
}

/** The objects of one kind. A write stores a new object, and none is ever edited. */
export class Table<T extends KubeObject> {
  version = 1;
  readonly #clock: Clock;
  readonly #type: Pick<KubeObject, "apiVersion" | "kind">;
  readonly #objects = new Map<string, T>();
  readonly #observers = new Set<Observer<T>>();

  constructor(clock: Clock, type: Pick<KubeObject, "apiVersion" | "kind"> = {}) {
    this.#clock = clock;
    this.#type = type;
  }

  get(name: ObjectName): T | undefined {
    return this.#objects.get(keyOf(name));
  }

  all(): T[] {
    return [...this.#objects.values()];
  }

  put(object: T): T {
    const before = this.get(object.metadata);
    const { name } = object.metadata;
    const resourceVersion = `${++this.version}`;
    const { uid = `${name}/${resourceVersion}`, creationTimestamp = formatTime(this.#clock.now()) } =
      before?.metadata ?? {};
    const { generation = 0 } = before?.metadata ?? {};
    const isEdit = !before || !isDeepStrictEqual(Reflect.get(before, "spec"), Reflect.get(object, "spec"));
    const metadata = {
      ...object.metadata,
      uid,
      creationTimestamp,
      resourceVersion,
      generation: generation + Number(isEdit),
    };
    const now = { ...this.#type, ...object, metadata };
    this.#objects.set(keyOf(metadata), now);
    for (const observer of this.#observers) observer.changed(now, before);
    return now;
  }

  remove(name: ObjectName): void {
    const before = this.get(name);
    if (!before) return;
    this.version += 1;
    this.#objects.delete(keyOf(name));
    for (const observer of this.#observers) observer.changed(undefined, before);
  }

  /** The listener must not write to this table, or others would hear of the writes out of order. */
  onChange(changed: Observer<T>["changed"]): () => void {
    const observer = { changed };
    this.#observers.add(observer);
    return () => this.#observers.delete(observer);
  }
}

/** What etcd would hold. */
export class Store {
  readonly pods: Table<Pod>;
  readonly nodes: Table<Node>;
  readonly deployments: Table<Deployment>;
  readonly replicaSets: Table<ReplicaSet>;
  readonly daemonSets: Table<DaemonSet>;
  readonly #clock: Clock;
  readonly #tables = new Map<string, Table<KubeObject>>();

  constructor(clock: Clock) {
    this.#clock = clock;
    this.pods = this.#add("v1", "Pod");
    this.nodes = this.#add("v1", "Node");
    this.deployments = this.#add("apps/v1", "Deployment");
    this.replicaSets = this.#add("apps/v1", "ReplicaSet");
    this.daemonSets = this.#add("apps/v1", "DaemonSet");
  }

  /** Every kind is served. */
  table(plural: string): Table<KubeObject> {
    const table = this.#tables.get(plural) ?? new Table(this.#clock);
    this.#tables.set(plural, table);
    return table;
  }

  #add<T extends KubeObject>(apiVersion: string, kind: string): Table<T> {
    const table = new Table<T>(this.#clock, { apiVersion, kind });
    this.#tables.set(`${kind.toLowerCase()}s`, table);
    return table;
  }
}

/** Gives a function that has `work` run once, after the writes that are under way. */
export function coalesced(work: () => void): () => void {
  let isQueued = false;
  return () => {
    if (isQueued) return;
    isQueued = true;
    queueMicrotask(() => {
      isQueued = false;
      work();
    });
  };
}
