import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import type { ProfileName } from "../../sandbox/aws/profiles.ts";
import type { Resource } from "../../src/api/resources.ts";
import type { KubeObject } from "../../src/api/wire.ts";
import { type Relay, startRelay } from "../support/relay.ts";
import { eventually, startWorld, type World, type WorldOptions } from "../support/world.ts";

// The controller retries a call once, so it takes two failures to reach its own handling.
const oneRetry = "--aws-max-retries=1";
// Only faults of leadership wait for a Lease.
const unelected = ["--enable-leader-election=false", "--leader-elect=false"];
const shortLease = [
  "--leader-elect-lease-duration=5s",
  "--leader-elect-renew-deadline=4s",
  "--leader-elect-retry-period=500ms",
];

export interface Timing {
  readonly profile: ProfileName;
  /** Simulated seconds in a real one. */
  readonly speed: number;
}

export const fastTiming: Timing = { profile: "fast", speed: 1 };

/** A sandbox whose controller reaches Kubernetes through a relay, with the chart's rights. */
export class Rig {
  readonly world: World;
  readonly relay: Relay;
  readonly #flags: readonly string[];
  #awsWrites = 0;

  /** The controller is not started yet. */
  static async start({ profile, speed }: Timing, flags: readonly string[], options: WorldOptions = {}): Promise<Rig> {
    // The watch cache would hide a compaction.
    const apiServerFlags = ["--watch-cache=false"];
    const timed = { aws: { profile }, speed };
    const world = await startWorld({ webhook: false, apiServerFlags, ...timed, ...options, controller: false });
    const limited = await world.cluster.kubeconfigFor({ namespace: "kube-system", name: "ballast" });
    return new Rig(world, await startRelay(world, limited), flags);
  }

  private constructor(world: World, relay: Relay, flags: readonly string[]) {
    this.world = world;
    this.relay = relay;
    this.#flags = [...flags, oneRetry];
    world.aws.onCall(({ write }) => {
      if (write) this.#awsWrites++;
    });
  }

  get electedFlags(): string[] {
    return [...this.#flags, ...shortLease];
  }

  /** Does not wait, since a fault may end the process before it is ready. */
  launch(flags = [...this.#flags, ...unelected]): void {
    this.world.controller.launch({ flags, env: { KUBECONFIG: this.relay.kubeconfig } });
  }

  async restart(whileDown?: () => unknown): Promise<void> {
    await this.world.controller.stop();
    await whileDown?.();
    this.launch();
  }

  /** Resolves once the new process has reached AWS. */
  async crash(whileDown?: () => unknown): Promise<void> {
    await this.world.controller.kill();
    await whileDown?.();
    const mark = this.world.mark();
    this.launch();
    await eventually(() => expect(mark.calls().length, "calls since the restart").toBeGreaterThan(1));
  }

  /** Leases are renewed for ever, and refused to whoever has lost them. */
  kubeWrites() {
    return this.relay.writes.filter(({ resource }) => resource !== "leases");
  }

  /** Waits for a spell without a write to AWS or Kubernetes. */
  async quiet(forMs: number): Promise<void> {
    const count = () => this.#awsWrites + this.kubeWrites().length;
    await eventually(async () => {
      const before = count();
      await sleep(forMs);
      expect(count() - before, "writes after the work is done").toBe(0);
    });
  }

  /** Gives the object a new UID, and none of the finalizers that it had. */
  async recreate<T extends KubeObject>(resource: Resource<T>, old: T, changes: Partial<T> = {}): Promise<void> {
    const { kube } = this.world;
    const { name, namespace, labels, annotations } = old.metadata;
    await kube.delete(resource, { name, namespace });
    await eventually(async () => {
      const found = await kube.get(resource, { name, namespace });
      if (found) await kube.patch(resource, { name, namespace }, { metadata: { finalizers: null } });
      expect(found).toBeUndefined();
    });
    await kube.create(resource, { ...old, metadata: { name, namespace, labels, annotations }, ...changes });
  }

  async stop(): Promise<void> {
    await this.world.stop();
    this.relay.stop();
  }
}
