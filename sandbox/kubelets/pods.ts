import { isDeepStrictEqual } from "node:util";
import { pods } from "../../src/api/resources.ts";
import type { Pod } from "../../src/api/wire.ts";
import { isConflict, isNotFound, type KubeClient } from "../../src/kube/client.ts";
import type { Requeue } from "../../src/kube/queue.ts";
import type { Ec2, PodAddressOptions } from "../aws/ec2/ec2.ts";
import type { Transport } from "../host/ports.ts";
import type { Machine } from "./nodes.ts";
import { behaviourOf, isFinished, statusOf } from "./pod-status.ts";

/** A container that really runs. */
export interface RunningContainer {
  readonly isReady: boolean;
  readonly hasEnded: boolean;
  readonly restartCount: number;
  /** The loopback port that stands for one of its own. Undefined for one on which it does not listen. */
  portOf(port: number, transport?: Transport): number | undefined;
  /** Asks it to end, and kills it after `graceMs`. */
  stop(graceMs: number): void;
}

export interface PodOptions {
  /** A pod for which it gives nothing is only simulated. */
  readonly startContainer?: (pod: Pod) => RunningContainer | undefined;
  /** Multiplies start times, grace periods and preStop sleeps. */
  readonly timeScale?: number;
  /** How long a pod takes to start, unless its annotation says. */
  readonly startSeconds?: number;
  /** How long a pod takes to end once deleted, in place of what it says itself. */
  readonly shutdownSeconds?: (pod: Pod) => number;
  readonly podAddresses?: PodAddressOptions;
}

/** A pod as its node knows it. */
export interface Workload {
  readonly pod: Pod;
  readonly machine: Machine;
  /** Undefined for a pod that is only simulated. */
  readonly container: RunningContainer | undefined;
  readonly answers: boolean;
  readonly hasStarted: boolean;
  readonly hasEnded: boolean;
}

const recheckMs = 200;

interface Running extends Workload {
  readonly address: string;
  readonly hostNetwork: boolean;
  readonly startsAt: number;
  hasStarted: boolean;
  pod: Pod;
  answers: boolean;
  hasEnded: boolean;
  endsAt?: number;
}

/** Runs the pods that are bound to simulated machines. */
export class PodRunner {
  readonly #kube: KubeClient;
  readonly #ec2: Ec2;
  readonly #options: PodOptions;
  readonly #byUid = new Map<string | undefined, Running>();
  /** The last pod to have each address, so that an ended pod's address stays dead. */
  readonly #byAddress = new Map<string, Running>();
  readonly #listeners = new Set<() => void>();
  #isFrozen = false;

  constructor(kube: KubeClient, ec2: Ec2, options: PodOptions) {
    this.#kube = kube;
    this.#ec2 = ec2;
    this.#options = options;
  }

  /** Undefined for an address that no pod here has had. */
  answers(address: string): boolean | undefined {
    const running = this.#byAddress.get(address);
    return running?.answers && running.machine.state === "ready";
  }

  at(address: string): Workload | undefined {
    return this.#byAddress.get(address);
  }

  running(): Workload[] {
    return [...this.#byUid.values()];
  }

  onChange(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  freeze(): () => void {
    const frozenAt = Date.now();
    this.#isFrozen = true;
    return () => {
      this.#isFrozen = false;
      for (const running of this.#byUid.values()) if (running.endsAt) running.endsAt += Date.now() - frozenAt;
    };
  }

  async reconcile(pod: Pod, machine: Machine): Promise<Requeue | undefined> {
    if (machine.state === "silent") return undefined;
    if (machine.state === "gone") return this.#remove(pod);
    if (pod.metadata.deletionTimestamp) return this.#shutDown(pod);
    if (isFinished(pod)) return this.end(pod);

    const running = this.#byUid.get(pod.metadata.uid) ?? this.#start(pod, machine);
    const { ready, healthy } = behaviourOf(pod);
    running.pod = pod;
    const startsInMs = running.startsAt - Date.now();
    const { container } = running;
    const hasStarted = container?.isReady ?? startsInMs <= 0;
    running.hasStarted = hasStarted;
    if (running.answers !== (hasStarted && ready && healthy)) {
      running.answers = !running.answers;
      this.#announce();
    }
    const placement = { hostAddress: machine.address, podAddress: running.address, hasStarted };
    const status = statusOf(pod, { ...placement, restartCount: container?.restartCount ?? 0 }, Date.now());
    const again = hasStarted && !container ? undefined : { againInMs: container ? recheckMs : startsInMs };
    if (isDeepStrictEqual(status, pod.status)) return again;
    const patch = { metadata: { resourceVersion: pod.metadata.resourceVersion }, status };
    await this.#kube.patch(pods, pod.metadata, patch, { subresource: "status" }).catch((error: unknown) => {
      // The watch is about to bring what we missed.
      if (!isConflict(error) && !isNotFound(error)) throw error;
    });
    return again;
  }

  /** Its containers are gone, and its address is free. */
  end(pod: Pod): undefined {
    const running = this.#byUid.get(pod.metadata.uid);
    if (!running) return;
    this.#byUid.delete(pod.metadata.uid);
    running.answers = false;
    running.hasEnded = true;
    running.container?.stop(0);
    if (!running.hostNetwork) this.#ec2.releasePodAddress(running.address);
    this.#announce();
  }

  #realMs(seconds: number): number {
    return seconds * 1000 * (this.#options.timeScale ?? 1);
  }

  #announce(): void {
    for (const listener of this.#listeners) listener();
  }

  #start(pod: Pod, machine: Machine): Running {
    const hostNetwork = pod.spec?.hostNetwork ?? false;
    const given = hostNetwork ? machine.address : (pod.status?.podIP ?? behaviourOf(pod).address);
    const address = given ?? this.#ec2.assignPodAddress(machine.instanceId, this.#options.podAddresses);
    const startsAt = Date.now() + this.#realMs(behaviourOf(pod).startSeconds ?? this.#options.startSeconds ?? 0);
    const running = {
      pod,
      machine,
      address,
      hostNetwork,
      startsAt,
      container: this.#options.startContainer?.(pod),
      hasStarted: false,
      answers: false,
      hasEnded: false,
    };
    this.#byUid.set(pod.metadata.uid, running);
    if (!hostNetwork) this.#byAddress.set(address, running);
    return running;
  }

  async #shutDown(pod: Pod): Promise<Requeue | undefined> {
    const running = this.#byUid.get(pod.metadata.uid);
    if (!running) return this.#remove(pod);
    if (this.#isFrozen) return { againInMs: recheckMs };
    const wanted = this.#options.shutdownSeconds?.(pod) ?? behaviourOf(pod).shutdownSeconds;
    const seconds = Math.min(wanted, pod.metadata.deletionGracePeriodSeconds ?? 0);
    const endsAt = Date.now() + this.#realMs(seconds);
    running.endsAt = Math.min(running.endsAt ?? endsAt, endsAt);
    const againInMs = running.endsAt - Date.now();
    if (againInMs > 0) return { againInMs };
    running.container?.stop(((pod.metadata.deletionGracePeriodSeconds ?? 0) - seconds) * 1000);
    return running.container?.hasEnded === false ? { againInMs: recheckMs } : this.#remove(pod);
  }

  async #remove(pod: Pod): Promise<undefined> {
    this.end(pod);
    // Past this point only finalizers hold it.
    if (pod.metadata.deletionGracePeriodSeconds === 0) return;
    await this.#kube.delete(pods, pod.metadata, { uid: pod.metadata.uid, gracePeriodSeconds: 0 });
  }
}
