import type { InstanceStateName } from "@aws-sdk/client-ec2";
import type { Tags } from "../tags.ts";
import { refuse } from "../wire/errors.ts";
import type { World } from "../world.ts";
import { addressAt, allocate, allocateIpv6, isIpv6, release } from "./addresses.ts";
import { Network } from "./network.ts";
import type { Instance, NetworkInterface, NodeDescription, ScheduledEvent } from "./state.ts";

export interface LaunchOptions {
  id?: string;
  subnetId: string;
  type?: string;
  imageId?: string;
  /** Defaults to the VPC's default group. */
  securityGroupIds?: string[];
  spot?: boolean;
  /** Overrides `timings.instanceBootMs`. With 0 the instance is running at once. */
  bootMs?: number;
  node?: NodeDescription;
  tags?: Tags;
}

export interface PodAddressOptions {
  /** How the VPC CNI would place it: a secondary address (the default), in a delegated prefix, or on its own interface. */
  mode?: "secondary" | "prefix" | "branch";
  /** IPv6 addresses come from a delegated prefix, unless the mode is `branch`. */
  family?: "ipv4" | "ipv6";
  /** The groups of a branch interface. */
  securityGroupIds?: string[];
}

/** `before` is absent for a new instance. */
type InstanceListener = (instance: Instance, before: InstanceStateName | undefined) => void;

const addressesPerIpv4Prefix = 16;
export const spotNoticeMs = 120_000;

/** One account's EC2: its network, its instances, and the addresses of their pods. */
export class Ec2 extends Network {
  readonly #listeners = new Set<InstanceListener>();

  constructor(world: World, accountId: string) {
    super(world, accountId);
    world.onTick(() => {
      const now = world.now();
      for (const instance of this.instances.values()) this.#advance(instance, now);
    });
  }

  get instances(): Map<string, Instance> {
    return this.state.instances;
  }

  instance(id: string): Instance {
    return this.instances.get(id) ?? refuse("InvalidInstanceID.NotFound", `The instance ID '${id}' does not exist`);
  }

  /** Reports each launch and each change of state. The result unsubscribes. */
  onInstanceChange(listener: InstanceListener): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  launchInstance({ id = this.world.id("i"), subnetId, ...options }: LaunchOptions): Instance {
    const { vpcId, zone, ipv6Cidr } = this.subnet(subnetId);
    const groupIds = options.securityGroupIds ?? this.defaultGroupIds(vpcId);
    const primary = this.addInterface({ subnetId, groupIds, ipv6: Boolean(ipv6Cidr), instanceId: id, deviceIndex: 0 });
    const [privateIp = ""] = primary.addresses;
    const domain = this.world.region === "us-east-1" ? "ec2.internal" : `${this.world.region}.compute.internal`;
    const now = this.world.now();
    const instance: Instance = {
      id,
      type: options.type ?? "m5.large",
      imageId: options.imageId ?? "ami-0123456789abcdef0",
      vpcId,
      subnetId,
      zone,
      privateIp,
      ipv6Address: primary.ipv6Addresses[0],
      privateDnsName: `ip-${privateIp.replaceAll(".", "-")}.${domain}`,
      interfaceIds: [primary.id],
      spot: options.spot ?? false,
      state: "pending",
      launchedAt: now,
      stateSince: now,
      changesAt: now + (options.bootMs ?? this.world.timings.instanceBootMs),
      node: options.node,
      tags: { ...options.tags },
    };
    this.instances.set(id, instance);
    for (const listener of this.#listeners) listener(instance, undefined);
    this.#advance(instance, now);
    return instance;
  }

  /** Starts the shutdown. Repeating it does nothing. */
  terminateInstance(id: string): Instance {
    const instance = this.instance(id);
    if (instance.state === "shutting-down" || instance.state === "terminated") return instance;
    const now = this.world.now();
    this.#enter(instance, "shutting-down", now, this.world.timings.instanceShutdownMs);
    this.#advance(instance, now);
    return instance;
  }

  recommendRebalance(id: string): void {
    this.instance(id).atRiskSince ??= this.world.now();
  }

  /** A notice under two minutes is one that was delayed on its way. The instance is reclaimed when it runs out. */
  warnOfSpotInterruption(id: string, { noticeMs = spotNoticeMs, reclaims = true } = {}): void {
    const dueAt = this.world.now() + noticeMs;
    this.recommendRebalance(id);
    this.instance(id).spotWarning = { at: dueAt - spotNoticeMs, reclaimsAt: reclaims ? dueAt : undefined };
  }

  /** The result is the live record: edit it to postpone, complete or cancel the event. */
  scheduleEvent(id: string, event: Pick<ScheduledEvent, "notBefore"> & Partial<ScheduledEvent>): ScheduledEvent {
    const instance = this.instance(id);
    const description = "The instance is running on degraded hardware";
    const scheduled: ScheduledEvent = {
      id: this.world.id("instance-event"),
      code: "instance-retirement",
      description,
      ...event,
    };
    instance.events = [...(instance.events ?? []), scheduled];
    return scheduled;
  }

  stopInstance(id: string): void {
    this.#enter(this.instance(id), "stopped", this.world.now());
  }

  /** Adds a further interface, as the VPC CNI does. New pod addresses go to the newest interface. */
  attachInterface(instanceId: string, options: { subnetId?: string; groupIds: string[] }): NetworkInterface {
    const { subnetId, interfaceIds } = this.instance(instanceId);
    const attached = this.addInterface({ subnetId, ...options, instanceId, deviceIndex: interfaceIds.length });
    interfaceIds.push(attached.id);
    return attached;
  }

  assignPodAddress(instanceId: string, { mode, family, securityGroupIds }: PodAddressOptions = {}): string {
    const host = this.interfaces.get(this.instance(instanceId).interfaceIds.at(-1) ?? "");
    if (!host) refuse("IncorrectInstanceState", `The instance '${instanceId}' is terminated`);
    const ipv6 = family === "ipv6";
    if (mode === "branch") return this.addPodInterface(host.subnetId, securityGroupIds ?? host.groupIds, { ipv6 });
    const address = mode === "prefix" || ipv6 ? this.#takeFromPrefix(host, ipv6) : this.#takeSecondary(host);
    this.state.podAddresses.set(address, host.id);
    return address;
  }

  /** Gives a pod an interface of its own, and returns its address. Fargate pods have the type `interface`. */
  addPodInterface(
    subnetId: string,
    groupIds: string[],
    { ipv6 = false, type = "branch" }: { ipv6?: boolean; type?: "branch" | "interface" } = {},
  ): string {
    const description = type === "branch" ? "aws-k8s-branch-eni" : "fargate";
    const own = this.addInterface({ subnetId, groupIds, ipv6, type, description });
    const [address = ""] = ipv6 ? own.ipv6Addresses : own.addresses;
    this.state.podAddresses.set(address, own.id);
    return address;
  }

  /** Does nothing for an address that is already gone, as it is after its instance. */
  releasePodAddress(address: string): void {
    const host = this.interfaceOfPod(address);
    if (!host) return;
    this.state.podAddresses.delete(address);
    const prefix = host.prefixes.find(({ used }) => used.includes(address));
    if (prefix) {
      prefix.used = prefix.used.filter((other) => other !== address);
    } else if (host.instanceId) {
      host.addresses = host.addresses.filter((other) => other !== address);
      release(this.subnet(host.subnetId), address);
    } else {
      this.removeInterface(host.id);
    }
  }

  interfaceOfPod(address: string): NetworkInterface | undefined {
    return this.interfaces.get(this.state.podAddresses.get(address) ?? "");
  }

  #takeSecondary(host: NetworkInterface): string {
    const address = allocate(this.subnet(host.subnetId));
    host.addresses.push(address);
    return address;
  }

  #takeFromPrefix(host: NetworkInterface, ipv6: boolean): string {
    let prefix = host.prefixes.find(
      ({ cidr, used }) => isIpv6(cidr) === ipv6 && (ipv6 || used.length < addressesPerIpv4Prefix),
    );
    if (!prefix) {
      const subnet = this.subnet(host.subnetId);
      prefix = {
        cidr: ipv6 ? allocateIpv6(subnet, "prefix") : `${allocate(subnet, addressesPerIpv4Prefix)}/28`,
        used: [],
      };
      host.prefixes.push(prefix);
    }
    for (let offset = 0; ; offset++) {
      const address = addressAt(prefix.cidr, offset);
      if (prefix.used.includes(address)) continue;
      prefix.used.push(address);
      return address;
    }
  }

  #enter(instance: Instance, state: InstanceStateName, at: number, forMs?: number): void {
    const before = instance.state;
    instance.state = state;
    instance.stateSince = at;
    instance.changesAt = forMs === undefined ? undefined : at + forMs;
    for (const listener of this.#listeners) listener(instance, before);
  }

  #advance(instance: Instance, now: number): void {
    if (instance.state === "running" && now >= (instance.spotWarning?.reclaimsAt ?? Number.POSITIVE_INFINITY))
      this.terminateInstance(instance.id);
    const due = instance.changesAt;
    if (due === undefined || due > now) return;
    if (instance.state === "pending") {
      this.#enter(instance, "running", due);
    } else if (instance.state === "shutting-down") {
      for (const id of instance.interfaceIds.splice(0)) this.removeInterface(id);
      this.#enter(instance, "terminated", due, this.world.timings.terminatedVisibleMs);
    } else {
      this.instances.delete(instance.id);
    }
  }
}
