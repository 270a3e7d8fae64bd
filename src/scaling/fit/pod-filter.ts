import type { Devices } from "./devices.ts";
import type { FilterFailure } from "./filter-failure.ts";
import { checkAttachLimits, checkDisks } from "./filters/attach.ts";
import { DeviceCheck } from "./filters/devices.ts";
import { checkHostPorts, checkNodeRules, checkResources } from "./filters/node.ts";
import { PodAffinityCheck } from "./filters/pod-affinity.ts";
import { checkSpread, prepareSpread, type SpreadCheck } from "./filters/spread.ts";
import { VolumeCheck } from "./filters/volumes.ts";
import type { NodeInfo } from "./node-info.ts";
import type { PodShape } from "./objects.ts";
import type { Storage } from "./storage.ts";
import type { TopologyIndex } from "./topology.ts";

/** All the filters for one shape, with whatever does not depend on the node worked out once. */
export class PodFilter {
  readonly volumes: VolumeCheck | undefined;
  readonly devices: DeviceCheck | undefined;
  readonly #shape: PodShape;
  readonly #storage: Storage;
  readonly #spread: SpreadCheck[];
  readonly #affinity: PodAffinityCheck;
  readonly #cpu: number;
  readonly #memory: number;

  constructor(shape: PodShape, topology: TopologyIndex, storage: Storage, devices: Devices) {
    this.#shape = shape;
    this.#storage = storage;
    this.#spread = prepareSpread(shape, topology);
    this.#affinity = new PodAffinityCheck(shape, topology);
    this.volumes = shape.claims.length > 0 ? new VolumeCheck(shape, storage) : undefined;
    this.devices = devices.concerns(shape) ? new DeviceCheck(shape, devices) : undefined;
    this.#cpu = shape.requests.cpu || Number.NEGATIVE_INFINITY;
    this.#memory = shape.requests.memory || Number.NEGATIVE_INFINITY;
  }

  /** A refusal that holds on every node. */
  obstacle(): FilterFailure | undefined {
    return this.volumes?.obstacle() ?? this.devices?.obstacle();
  }

  /** A quick test that rules out most nodes of a busy cluster. */
  lacksRoom(info: NodeInfo): boolean {
    if (this.#cpu > info.freeCpu || this.#memory > info.freeMemory || info.pods.length >= info.podLimit) return true;
    return this.devices?.lacksRoom(info) === true;
  }

  /** Refusals that placing other pods cannot lift come first, because they tell a user most. */
  check(info: NodeInfo): FilterFailure | undefined {
    const shape = this.#shape;
    return (
      checkNodeRules(shape.nodeRules, info.node) ??
      this.volumes?.check(info.node) ??
      checkResources(this.devices?.requestsOn(info) ?? shape.requests, info) ??
      checkHostPorts(shape.hostPorts, info) ??
      this.#checkAttachments(info) ??
      this.devices?.check(info) ??
      this.#affinity.check(info.node) ??
      checkSpread(this.#spread, info.node)
    );
  }

  #checkAttachments(info: NodeInfo): FilterFailure | undefined {
    if (this.volumes === undefined && this.#shape.disks.length === 0) return undefined;
    return checkDisks(this.#shape, info) ?? checkAttachLimits(this.#shape, info, this.#storage);
  }
}
