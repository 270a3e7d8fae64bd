import { nodeOf } from "../../../../sandbox/kubelets/node-object.ts";
import { keyOf } from "../../../../src/api/ref.ts";
import { formatTime } from "../../../../src/api/time.ts";
import { createLogger } from "../../../../src/common/log.ts";
import { TransformedCache } from "../../../../src/kube/cache.ts";
import { KubeError } from "../../../../src/kube/errors.ts";
import { ClusterState } from "../../../../src/scaling/fit/index.ts";
import { observe } from "../../../support/cluster-state.ts";
import { attachLimit, pod } from "../../../support/manifests.ts";
import { allocateDevices, deviceKinds, stepDevices } from "./toy-devices.ts";

const isMap = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

function merged(base, patch) {
  if (!isMap(patch)) return patch;
  const changed = Object.entries(patch).filter(([, value]) => value !== undefined);
  const entries = Object.entries({
    ...base,
    ...Object.fromEntries(changed.map(([key, value]) => [key, merged(base?.[key], value)])),
  });
  return Object.fromEntries(entries.filter(([, value]) => value !== null));
}

const scheduledBy = new Set(["Pod", "Node", "PersistentVolumeClaim", "PersistentVolume", "CSINode", ...deviceKinds]);
const unschedulable = { conditions: [{ type: "PodScheduled", status: "False", reason: "Unschedulable" }] };
const running = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };

/**
 * Just enough of Kubernetes to play out hours in milliseconds: objects, watches, kubelets, replicas and a scheduler.
 * The scheduler uses the autoscaler's own filters, which other tests hold against the real one.
 */
export class ToyCluster {
  /** Workloads, by name: each keeps its number of pods. */
  readonly workloads = new Map();
  /** The pods that were on a node when its instance died. */
  readonly killed: string[] = [];
  /** Each node's CSINode reports this attach limit. */
  volumeLimit: number | undefined;
  /** While false, the scheduler refuses every pod for reasons of its own. */
  schedules = true;
  /** Whether the pods that start on a node never become Ready. */
  fails = (_node: string) => false;
  /** The names of ConfigMaps that cannot be written. */
  forbidden: RegExp | undefined;
  /** May give an error for a read of one object, or for a dry run. */
  refuses: ((resource, object) => Error | false) | undefined;
  readonly writes: string[] = [];
  /** Called once a write of Ballast's has taken effect. */
  onWrite = () => {};
  #caches = [];
  readonly #objects = new Map();
  readonly #joined = new Set();
  readonly #state = new ClusterState();
  readonly #clock;
  #serial = 0;

  constructor(clock) {
    this.#clock = clock;
  }

  all(kind) {
    return [...(this.#objects.get(kind)?.values() ?? [])];
  }

  get(kind, name) {
    return this.#objects.get(kind)?.get(keyOf(name));
  }

  put(...manifests) {
    return manifests
      .map((manifest) => {
        const resourceVersion = String(++this.#serial);
        const born = { uid: `uid-${this.#serial}`, creationTimestamp: formatTime(this.#clock.now()) };
        return this.#store(manifest.kind, manifest.metadata, {
          ...manifest,
          metadata: { ...born, ...manifest.metadata, resourceVersion },
        });
      })
      .at(-1);
  }

  patch(kind, name, patch) {
    const object = this.get(kind, name);
    if (!object) throw new KubeError(404, "NotFound", `${kind} ${name.name} not found`);
    return this.put(merged(object, patch));
  }

  remove(kind, name) {
    if (this.get(kind, name)) this.#store(kind, name, undefined);
  }

  /** The caches of a new process. */
  watches() {
    this.#caches = [];
    const cache = ({ kind }, { trim }, name) => {
      const projection = new TransformedCache(trim, createLogger("silent"), () => {});
      this.#caches.push({ kind, name, projection });
      return projection;
    };
    const start = () => {
      for (const { kind, name, projection } of this.#caches) {
        const wanted = this.all(kind).filter(({ metadata }) => !name || metadata.name === name);
        for (const object of wanted) projection.put(keyOf(object.metadata), object);
        projection.reached("1");
        projection.setState("live");
      }
    };
    return { cache, start, object: (resource, { name }, trim) => cache(resource, { trim }, name) };
  }

  setWatchState(kind, state) {
    for (const each of this.#caches) if (each.kind === kind) each.projection.setState(state);
  }

  client(readOnly) {
    const write = (kind, { name }, action) => {
      if (readOnly || this.forbidden?.test(name)) throw new KubeError(403, "Forbidden", `${name} is forbidden`);
      this.writes.push(`${kind} ${name}`);
      const result = action();
      this.onWrite();
      return result;
    };
    const save = async ({ kind }, object) => write(kind, object.metadata, () => this.put({ ...object, kind }));
    const unlessRefused = async (resource, object, answer) => {
      const error = this.refuses?.(resource, object);
      if (error) throw error;
      return answer;
    };
    return {
      readOnly,
      create: (resource, object, { dryRun } = {}) =>
        dryRun ? unlessRefused(resource, object, object) : save(resource, object),
      replace: save,
      patch: async ({ kind }, name, patch, { dryRun } = {}) =>
        write(kind, name, () => (dryRun ? this.get(kind, name) : this.patch(kind, name, patch))),
      get: (resource, name) => unlessRefused(resource, name, this.get(resource.kind, name)),
      delete: async ({ kind }, name) => write(kind, name, () => this.remove(kind, name)),
      evict: async (name) => write("Pod", name, () => this.remove("Pod", name) ?? { outcome: "evicted" }),
      list: async ({ kind }, { fieldSelector } = {}) =>
        this.all(kind).filter(({ spec }) => !fieldSelector || fieldSelector === `spec.nodeName=${spec.nodeName}`),
    };
  }

  /** Registers and removes nodes, replaces pods, and schedules them. */
  step(aws) {
    for (const instance of aws.ec2.instances.values()) this.#follow(instance, aws.region);
    for (const [name, { replicas, options }] of this.workloads) {
      const mine = this.podsOf(name);
      for (const extra of mine.slice(replicas)) this.remove("Pod", extra.metadata);
      for (let count = mine.length; count < replicas; count++) {
        this.put(pod(`${name}-${++this.#serial}`, { owner: `ReplicaSet/${name}`, labels: { app: name }, ...options }));
      }
    }
    stepDevices(this, aws, this.#clock.now());
    for (let bound = true; bound; ) {
      const queue = [...this.#state.pending.values()].sort((a, b) => b.priority - a.priority);
      bound = queue.map((pending) => this.#schedule(pending)).includes(true);
    }
  }

  podsOf(workload) {
    return this.all("Pod").filter(({ metadata }) => metadata.labels.app === workload);
  }

  #schedule(pending) {
    const fitting = [...this.#state.nodes.values()].filter((info) => this.schedules && this.#state.fits(pending, info));
    const [roomiest] = fitting.sort((a, b) => b.freeCpu - a.freeCpu);
    if (roomiest) allocateDevices(this, this.#state, pending, roomiest);
    const status = roomiest && this.fails(roomiest.name) ? { phase: "Running", conditions: [] } : running;
    if (roomiest) this.patch("Pod", pending, { spec: { nodeName: roomiest.name }, status });
    else if (!pending.unschedulable) this.patch("Pod", pending, { status: unschedulable });
    return roomiest !== undefined;
  }

  #follow(instance, region) {
    const name = instance.privateDnsName;
    if (instance.state === "running" && !instance.node?.neverJoins && !this.#joined.has(instance.id)) {
      this.#joined.add(instance.id);
      if (this.volumeLimit) this.put(attachLimit(name, this.volumeLimit));
      this.put({ kind: "Node", ...nodeOf(instance, region, this.#clock.now()) });
    } else if (instance.state !== "running" && this.#joined.delete(instance.id)) {
      for (const { metadata } of this.all("Pod").filter(({ spec }) => spec.nodeName === name)) {
        this.killed.push(metadata.name);
        this.remove("Pod", metadata);
      }
      this.remove("Node", { name });
    }
  }

  #store(kind, name, object) {
    const [key, before] = [keyOf(name), this.get(kind, name)];
    if (!this.#objects.has(kind)) this.#objects.set(kind, new Map());
    if (object) this.#objects.get(kind).set(key, object);
    else this.#objects.get(kind).delete(key);
    if (scheduledBy.has(kind)) observe(this.#state, object, before);
    for (const each of this.#caches) {
      if (each.kind !== kind || (each.name && each.name !== name.name)) continue;
      if (object) each.projection.put(key, object);
      else each.projection.remove(key);
    }
    return object;
  }
}
