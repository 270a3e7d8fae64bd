import { resourceSlices } from "../../src/api/devices.ts";
import { nodes } from "../../src/api/resources.ts";
import { isConflict, type KubeClient } from "../../src/kube/client.ts";
import { unlessNotFound } from "../../src/kube/errors.ts";
import type { Requeue } from "../../src/kube/queue.ts";
import type { Instance, SimulatedAws } from "../aws/index.ts";
import { sliceOf } from "./devices.ts";
import { nodeOf, readyCondition } from "./node-object.ts";

/** An instance that has registered, or once had. */
export interface Machine {
  readonly instanceId: string;
  readonly nodeName: string;
  readonly address: string;
  state: "ready" | "silent" | "gone";
}

/** Keeps a Node for each instance that is meant to be one, as its kubelet and the cloud controller would. */
export class Machines {
  readonly #kube: KubeClient;
  readonly #aws: SimulatedAws;
  readonly #byInstance = new Map<string, Machine>();
  readonly #byNodeName = new Map<string, Machine>();
  readonly #silenced = new Set<string>();
  /** The name of the ResourceSlice of each instance that has published one. */
  readonly #slices = new Map<string, string>();

  constructor(kube: KubeClient, aws: SimulatedAws) {
    this.#kube = kube;
    this.#aws = aws;
  }

  ofInstance(id: string): Machine | undefined {
    return this.#byInstance.get(id);
  }

  ofNode(name: string): Machine | undefined {
    return this.#byNodeName.get(name);
  }

  setSilent(instanceId: string, silent: boolean): void {
    if (silent) this.#silenced.add(instanceId);
    else this.#silenced.delete(instanceId);
  }

  async reconcile(instanceId: string): Promise<Requeue | undefined> {
    return (await this.#reconcileNode(instanceId)) ?? this.#reconcileDevices(instanceId);
  }

  async #reconcileDevices(instanceId: string): Promise<Requeue | undefined> {
    const [instance, name] = [this.#aws.ec2.instances.get(instanceId), this.#slices.get(instanceId)];
    const state = this.#byInstance.get(instanceId)?.state;
    if (name !== undefined && state === "gone") {
      await this.#kube.delete(resourceSlices, { name });
      this.#slices.delete(instanceId);
    }
    const slice = instance && name === undefined && state === "ready" ? sliceOf(instance) : undefined;
    if (!instance || !slice) return undefined;
    const waitMs = instance.stateSince + (instance.node?.devices?.delayMs ?? 0) - this.#aws.ec2.world.now();
    if (waitMs > 0) return { againInMs: Math.min(waitMs, 250) };
    await this.#kube.create(resourceSlices, slice).catch((error: unknown) => {
      if (!isConflict(error)) throw error;
    });
    this.#slices.set(instanceId, slice.metadata.name);
    return undefined;
  }

  async #reconcileNode(instanceId: string): Promise<Requeue | undefined> {
    const instance = this.#aws.ec2.instances.get(instanceId);
    const machine = this.#byInstance.get(instanceId);
    if (!machine) return instance && this.#join(instance);

    const state = this.#stateOf(instance);
    if (state === machine.state) return undefined;
    const name = { name: machine.nodeName };
    if (state === "gone") {
      await this.#kube.delete(nodes, name);
    } else {
      const status = { conditions: [readyCondition(state === "ready", Date.now())] };
      await unlessNotFound(this.#kube.patch(nodes, name, { status }, { type: "strategic", subresource: "status" }));
      await this.#markUnreachable(machine, state === "silent");
    }
    machine.state = state;
    return undefined;
  }

  #stateOf(instance: Instance | undefined): Machine["state"] {
    if (!instance || instance.state === "terminated") return "gone";
    return instance.state === "running" && !this.#silenced.has(instance.id) ? "ready" : "silent";
  }

  async #join(instance: Instance): Promise<Requeue | undefined> {
    if (instance.state !== "running" || !instance.node || instance.node.neverJoins) return undefined;
    const waitMs = instance.stateSince + (instance.node.joinDelayMs ?? 0) - this.#aws.ec2.world.now();
    if (waitMs > 0) return { againInMs: Math.min(waitMs, 250) };

    const node = nodeOf(instance, this.#aws.region, Date.now());
    const { adopts } = instance.node;
    if (adopts === undefined) {
      await this.#kube.create(nodes, node).catch((error: unknown) => {
        if (!isConflict(error)) throw error;
      });
    } else {
      await unlessNotFound(
        this.#kube.patch(nodes, { name: adopts }, { status: node.status }, { subresource: "status" }),
      );
    }
    const { id: instanceId, privateIp: address } = instance;
    const nodeName = adopts ?? instance.privateDnsName;
    const machine: Machine = { instanceId, nodeName, address, state: "ready" };
    this.#byInstance.set(instanceId, machine);
    this.#byNodeName.set(nodeName, machine);
    return undefined;
  }

  /** The scheduler heeds taints, not conditions. */
  async #markUnreachable({ nodeName: name }: Machine, unreachable: boolean): Promise<void> {
    const node = await this.#kube.get(nodes, { name });
    if (!node) return;
    const taint = { key: "node.kubernetes.io/unreachable", effect: "NoSchedule" };
    const taints = [
      ...(node.spec?.taints ?? []).filter(({ key }) => key !== taint.key),
      ...(unreachable ? [taint] : []),
    ];
    const metadata = { resourceVersion: node.metadata.resourceVersion };
    await this.#kube.patch(nodes, { name }, { metadata, spec: { taints } });
  }
}
