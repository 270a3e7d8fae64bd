import { keyOf } from "../../api/ref.ts";
import { Counter } from "../../common/counter.ts";
import type {
  Attachment,
  Claim,
  CsiDriver,
  CsiNode,
  StorageCapacity,
  StorageClass,
  Volume,
} from "./storage-objects.ts";

interface Named {
  readonly namespace?: string;
  readonly name: string;
}

const none: readonly never[] = [];

/** Objects by key, and optionally by one other value. */
export class Table<T extends Named> {
  readonly #byKey = new Map<string, T>();
  readonly #groups = new Map<string, Map<string, T>>();
  readonly #groupOf: (object: T) => string | undefined;

  constructor(groupOf: (object: T) => string | undefined = () => undefined) {
    this.#groupOf = groupOf;
  }

  get size(): number {
    return this.#byKey.size;
  }

  get(key: string): T | undefined {
    return this.#byKey.get(key);
  }

  group(value: string): Iterable<T> {
    return this.#groups.get(value)?.values() ?? none;
  }

  update(now: T | undefined, before: T | undefined): void {
    if (before !== undefined) this.#delete(keyOf(before));
    if (now === undefined) return;
    const key = keyOf(now);
    this.#delete(key);
    this.#byKey.set(key, now);
    const value = this.#groupOf(now);
    if (value !== undefined) this.#groups.set(value, (this.#groups.get(value) ?? new Map<string, T>()).set(key, now));
  }

  #delete(key: string): void {
    const old = this.#byKey.get(key);
    this.#byKey.delete(key);
    const value = old && this.#groupOf(old);
    if (value === undefined) return;
    const group = this.#groups.get(value);
    group?.delete(key);
    if (group?.size === 0) this.#groups.delete(value);
  }
}

/** What the scheduler would do for a waiting claim: bind it to a free volume, or have one made beside the node. */
export interface Assumption {
  readonly claim: string;
  readonly volume: Volume | undefined;
  readonly nodeName: string;
}

/** The cluster's storage objects, and what simulated placements have done with them. */
export class Storage {
  readonly claims = new Table<Claim>();
  /** Grouped by class, leaving out those that no waiting claim could take. */
  readonly volumes = new Table<Volume>((volume) => (volume.deleting ? undefined : volume.className));
  readonly classes = new Table<StorageClass>();
  readonly csiNodes = new Table<CsiNode>();
  readonly drivers = new Table<CsiDriver>();
  /** Grouped by class. */
  readonly capacities = new Table<StorageCapacity>((capacity) => capacity.className);
  /** Grouped by node. */
  readonly attachments = new Table<Attachment>((attachment) => attachment.nodeName);
  /** How many pods on nodes use each claim. */
  readonly users = new Counter<string>();
  readonly assumed = new Map<string, Assumption>();
  readonly takenVolumes = new Set<Volume>();

  assume(assumption: Assumption): void {
    this.assumed.set(assumption.claim, assumption);
    if (assumption.volume) this.takenVolumes.add(assumption.volume);
  }

  retract(assumption: Assumption): void {
    this.assumed.delete(assumption.claim);
    if (assumption.volume) this.takenVolumes.delete(assumption.volume);
  }
}
