import { compareText, groupBy } from "../../common/collections.ts";
import { Counter } from "../../common/counter.ts";
import type {
  DeviceAllocation,
  DeviceClass,
  DeviceSelector,
  ResourceClaim,
  ResourceClaimTemplate,
  ResourceSlice,
  SelectorProgram,
} from "./device-objects.ts";
import { unmetInTerms } from "./matching.ts";
import type { NodeInfo } from "./node-info.ts";
import type { Device, DevicePool, Pod, PodShape } from "./objects.ts";
import { Table } from "./storage.ts";

/** How much of dynamic resource allocation can be simulated just now. */
export interface DeviceSupport {
  /** The kind that cannot be read, without which nothing is known of devices. */
  readonly unread?: UnreadKind;
  /** Without the templates, a pod's replacement is taken to ask for what its present claim does. */
  readonly templatesUnread?: UnreadKind;
  /** Absent until the CEL library has been loaded. */
  readonly compile?: (expression: string) => SelectorProgram;
}

export interface UnreadKind {
  readonly name: string;
  readonly cause: "forbidden" | "not-served" | "interrupted";
}

/** What the scheduler would allocate to one claim. Without a key, the claim does not exist yet and is the pod's own. */
export interface Grant {
  readonly claim: string | undefined;
  readonly allocation: DeviceAllocation;
}

/** What a simulated pod holds on one node. */
interface Holding {
  readonly pod: Pod;
  readonly allocations: readonly DeviceAllocation[];
}

type Undo = () => void;

const none: readonly never[] = [];
const implicitResource = "deviceclass.resource.kubernetes.io/";
/** Stands for the node of the slices that are not one node's. */
const noNode = "";

/** The cluster's devices and claims, and what simulated placements have done with them. */
export class Devices {
  support: DeviceSupport = {};
  /** Grouped by the extended resource that they back. */
  readonly classes = new Table<DeviceClass>(({ extendedResource }) => extendedResource);
  readonly templates = new Table<ResourceClaimTemplate>();
  readonly claims = new Table<ResourceClaim>();
  /** How many pods on nodes use each claim. */
  readonly users = new Counter<string>();
  readonly #slicesByNode = new Table<ResourceSlice>(({ nodeName }) => nodeName ?? noNode);
  readonly #slicesByPool = new Table<ResourceSlice>(({ pool }) => pool);
  readonly #pools = new Map<string, readonly DevicePool[]>();
  /** Real devices by ID. */
  readonly #taken = new Counter<string>();
  /** Every node of a template has the same expected devices, so these are counted node by node. */
  readonly #takenOn = new WeakMap<NodeInfo, Counter<Device>>();
  /** What forks have made of claims' allocations. */
  readonly #assumed = new Map<string, DeviceAllocation | undefined>();
  readonly #holdings = new WeakMap<NodeInfo, Holding[]>();
  readonly #programs = new WeakMap<DeviceSelector, SelectorProgram>();

  updateSlice(now: ResourceSlice | undefined, before: ResourceSlice | undefined): void {
    this.#slicesByNode.update(now, before);
    this.#slicesByPool.update(now, before);
    this.#pools.clear();
  }

  updateClaim(now: ResourceClaim | undefined, before: ResourceClaim | undefined): void {
    this.claims.update(now, before);
    this.#count(before?.allocation, undefined, -1);
    this.#count(now?.allocation, undefined, 1);
  }

  /** The pools that a node's drivers have published in full. */
  publishedBy(nodeName: string): readonly DevicePool[] {
    if (this.#slicesByNode.size === 0 || this.support.unread) return none;
    let pools = this.#pools.get(nodeName);
    if (pools === undefined) {
      const slices = [...this.#slicesByNode.group(nodeName)].filter((slice) => this.#isCurrent(slice));
      slices.sort((a, b) => compareText(a.pool, b.pool) || compareText(a.name, b.name));
      pools = [...groupBy(slices, ({ pool }) => pool).values()].flatMap((ofPool) => {
        const devices = ofPool.flatMap((slice) => slice.devices);
        return devices[0] ? [{ driver: devices[0].driver, devices }] : [];
      });
      this.#pools.set(nodeName, pools);
    }
    return pools;
  }

  /** The node's own devices: those published, and those that it is expected to have. */
  localTo({ name, node }: NodeInfo): Device[] {
    return [...this.publishedBy(name), ...(node.devicePools ?? none)].flatMap(({ devices }) => devices);
  }

  /** The devices that the node can reach, though they are not its own. */
  attachableTo({ node }: NodeInfo): Device[] {
    return this.publishedBy(noNode).flatMap(({ devices }) => devices.filter(({ nodes }) => !unmetInTerms(nodes, node)));
  }

  isTaken(device: Device, info: NodeInfo): boolean {
    return (device.id === undefined ? (this.#takenOn.get(info)?.get(device) ?? 0) : this.#taken.get(device.id)) > 0;
  }

  /** Whether the node is sure to reach no free device. */
  isExhausted(info: NodeInfo): boolean {
    const isTaken = ({ devices }: DevicePool): boolean => devices.every((device) => this.isTaken(device, info));
    const pools = [this.publishedBy(info.name), info.node.devicePools ?? none, this.publishedBy(noNode)];
    return pools.every((some) => some.every(isTaken));
  }

  /** The allocated share of the node's busiest pool, if it has published any. */
  shareTakenOn(info: NodeInfo): number | undefined {
    const pools = this.publishedBy(info.name);
    if (pools.length === 0) return undefined;
    const taken = (devices: readonly Device[]): number => devices.filter((each) => this.isTaken(each, info)).length;
    return Math.max(...pools.map(({ devices }) => taken(devices) / devices.length));
  }

  allocationOf(claim: string): DeviceAllocation | undefined {
    return this.#assumed.has(claim) ? this.#assumed.get(claim) : this.claims.get(claim)?.allocation;
  }

  /** The class whose devices stand in for an extended resource on nodes that do not offer it. The newest wins. */
  classBacking(resource: string): DeviceClass | undefined {
    if (resource.startsWith(implicitResource)) return this.classes.get(resource.slice(implicitResource.length));
    return [...this.classes.group(resource)].sort(
      (a, b) => b.createdAt - a.createdAt || compareText(a.name, b.name),
    )[0];
  }

  /** Whether pods of the shape may need devices. */
  concerns({ deviceClaims, requests }: PodShape): boolean {
    if (deviceClaims.length > 0) return true;
    return this.classes.size > 0 && Object.keys(requests).some((name) => name.includes("/") && this.classBacking(name));
  }

  /** Whether the device matches, or why that cannot be said, as a clause. */
  matches(selector: DeviceSelector, device: Device): boolean | string {
    const program = this.#programs.get(selector) ?? this.support.compile?.(selector.expression);
    if (program === undefined) return "CEL is still being loaded";
    this.#programs.set(selector, program);
    return program(device);
  }

  /** Simulates the allocations for a pod that is placed on a node. */
  assume(pod: Pod, info: NodeInfo, grants: readonly Grant[]): Undo {
    const allocations = grants.flatMap(({ claim, allocation }) => (claim === undefined ? [allocation] : []));
    const holding = { pod, allocations };
    const undos = grants.flatMap(({ claim, allocation }) => (claim ? [this.#reallocate(claim, allocation, info)] : []));
    this.#hold(holding, info, 1);
    return inReverse([...undos, () => this.#hold(holding, info, -1)]);
  }

  /** Simulates the deallocation of the claims that no pod uses, now that this one has left its node. */
  release(pod: Pod, info: NodeInfo): Undo {
    const undos = pod.shape.deviceClaims.flatMap(({ claim, isRenewed }) => {
      const isUnused = claim !== undefined && !isRenewed && this.users.get(claim) === 0;
      return isUnused && this.allocationOf(claim)?.lasting === false ? [this.#reallocate(claim, undefined, info)] : [];
    });
    const holding = this.#holdings.get(info)?.findLast((each) => each.pod === pod);
    if (holding === undefined) return inReverse(undos);
    this.#hold(holding, info, -1);
    return inReverse([...undos, () => this.#hold(holding, info, 1)]);
  }

  #reallocate(claim: string, allocation: DeviceAllocation | undefined, info: NodeInfo): Undo {
    const [wasAssumed, before] = [this.#assumed.has(claim), this.allocationOf(claim)];
    this.#count(before, info, -1);
    this.#count(allocation, info, 1);
    this.#assumed.set(claim, allocation);
    return () => {
      this.#count(allocation, info, -1);
      this.#count(before, info, 1);
      if (wasAssumed) this.#assumed.set(claim, before);
      else this.#assumed.delete(claim);
    };
  }

  #hold(holding: Holding, info: NodeInfo, change: 1 | -1): void {
    const others = (this.#holdings.get(info) ?? []).filter((each) => each !== holding);
    this.#holdings.set(info, change > 0 ? [...others, holding] : others);
    for (const allocation of holding.allocations) this.#count(allocation, info, change);
  }

  #count(allocation: DeviceAllocation | undefined, info: NodeInfo | undefined, change: 1 | -1): void {
    for (const device of allocation?.devices ?? none) {
      if (typeof device === "string") this.#taken.add(device, change);
      else if (info) {
        const taken = this.#takenOn.get(info) ?? new Counter<Device>();
        this.#takenOn.set(info, taken);
        taken.add(device, change);
      }
    }
  }

  /** It is of its pool's newest generation, and all of that has been published. */
  #isCurrent({ pool, generation, slicesInPool }: ResourceSlice): boolean {
    const newest = [...this.#slicesByPool.group(pool)].filter((other) => other.generation >= generation);
    return newest.length === slicesInPool && newest.every((other) => other.generation === generation);
  }
}

const inReverse =
  (undos: readonly Undo[]): Undo =>
  () => {
    for (const undo of undos.toReversed()) undo();
  };
