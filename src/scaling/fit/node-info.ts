import type { NodeShape, Pod } from "./objects.ts";

/** A real or simulated node with the pods that occupy it. Only `ClusterState` changes one. */
export class NodeInfo {
  readonly name: string;
  /** Bound, nominated and simulated pods, in no particular order. Finished and expendable pods are not among them. */
  readonly pods: Pod[] = [];
  /** Those of `pods` that hold host ports, so that the filter need not walk the others. */
  readonly podsWithPorts: Pod[] = [];
  readonly podsWithVolumes: Pod[] = [];
  /** Those of DaemonSets, mirror pods and those being deleted, which may not count towards the node's use. */
  readonly unusualPods: Pod[] = [];
  // Most refusals are for want of these three, so they are plain fields.
  freeCpu = 0;
  freeMemory = 0;
  podLimit = 0;
  #node: NodeShape;
  #otherRequests: Map<string, number> | undefined;

  constructor(node: NodeShape) {
    this.name = node.name;
    this.#node = { ...node, allocatable: {} };
    this.replaceNode(node);
  }

  get node(): NodeShape {
    return this.#node;
  }

  /** The sum of the pods' requests. */
  requested(resource: string): number {
    if (resource === "cpu") return this.allocatable(resource) - this.freeCpu;
    if (resource === "memory") return this.allocatable(resource) - this.freeMemory;
    if (resource === "pods") return this.pods.length;
    return this.#otherRequests?.get(resource) ?? 0;
  }

  allocatable(resource: string): number {
    return this.#node.allocatable[resource] ?? 0;
  }

  /** Negative when the node is overcommitted. */
  free(resource: string): number {
    return this.allocatable(resource) - this.requested(resource);
  }

  replaceNode(node: NodeShape): void {
    this.freeCpu += (node.allocatable.cpu ?? 0) - this.allocatable("cpu");
    this.freeMemory += (node.allocatable.memory ?? 0) - this.allocatable("memory");
    this.podLimit = node.allocatable.pods ?? 0;
    this.#node = node;
  }

  count(pod: Pod, change: 1 | -1): void {
    const { requests, hostPorts, claims, disks } = pod.shape;
    const update = change > 0 ? include : exclude;
    update(this.pods, pod);
    if (hostPorts.length > 0) update(this.podsWithPorts, pod);
    if (claims.length > 0 || disks.length > 0) update(this.podsWithVolumes, pod);
    if (pod.traits.daemonSet || pod.traits.mirror || pod.deletedAt !== undefined) update(this.unusualPods, pod);
    this.freeCpu -= change * (requests.cpu ?? 0);
    this.freeMemory -= change * (requests.memory ?? 0);
    for (const resource in requests) {
      if (resource === "cpu" || resource === "memory") continue;
      this.#otherRequests ??= new Map();
      this.#otherRequests.set(resource, this.requested(resource) + change * (requests[resource] ?? 0));
    }
  }
}

function include(pods: Pod[], pod: Pod): void {
  pods.push(pod);
}

function exclude(pods: Pod[], pod: Pod): void {
  const index = pods.lastIndexOf(pod);
  if (index < 0) throw new Error(`Pod ${pod.namespace}/${pod.name} is not on the node that it is taken from.`);
  pods.splice(index, 1);
}
