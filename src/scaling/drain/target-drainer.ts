import { type DeregistrationRequest, deregistrationRequestsOf } from "../../api/deregistration-requests.ts";
import { balancerTypeFor, canonicalAddress, firstHealthChecksMs } from "../../api/targets.ts";
import type * as wire from "../../api/wire.ts";
import { unique } from "../../common/collections.ts";
import { KeyedMutex } from "../../common/keyed-mutex.ts";
import { type Node, type Pod, trimNode } from "../fit/index.ts";
import { deletionTaint, stampOf } from "../fit/taints.ts";
import {
  acceptsGap,
  type DrainContext,
  hostsAcceptedGap,
  nodeDrainBlocker,
  podDrainBlocker,
  type TargetHealthResult,
  takesTraffic,
} from "../traffic/decide/drain-blockers.ts";
import { admits, type BoundTargetGroup } from "../traffic/decide/target-group-index.ts";
import type { DrainDeps } from "./deps.ts";
import { writeDeregistrations } from "./node-writes.ts";
import { freshMs, type Leaving, marginMsOf, TargetWaits, type UndrainedTarget, type Waiting } from "./target-waits.ts";

type TargetDeps = Pick<DrainDeps, "policy" | "traffic" | "clock" | "kube">;

/** What a look at a pod's target groups showed. */
export interface PodTargetState {
  /** It gets requests as a target, or through its own node's port alone. */
  readonly isTarget: boolean;
  /**
   * Why it cannot be spared, given what removals have claimed by now.
   * @param standIns the only pods, addresses and instances to count on
   */
  need(standIns?: readonly string[]): string | undefined;
}

/**
 * One node's way out of its load balancers. Whoever leads the load balancers does the deregistering, on seeing the
 * node's taint and its list of pods to deregister. This asks for it, and watches AWS for the result.
 */
export class TargetDrainer {
  readonly #deps: TargetDeps;
  readonly #node: Node;
  readonly #instanceId: string;
  /** Those of all the drains under way, which must not count on each other's targets. */
  readonly #open: Set<TargetDrainer>;
  /** All by pod UID. */
  readonly #addresses = new Map<string, readonly string[]>();
  readonly #claimed = new Map<string, DeregistrationRequest>();
  readonly #awaited = new Set<string>();
  /** Those whose deregistration an earlier drain asked for. */
  readonly #inherited = new Set<string>();
  readonly #waits = new TargetWaits((route, maxAgeMs) => this.#read(route, maxAgeMs));
  readonly #writes = new KeyedMutex<"node">();
  #taintedAt: number | undefined;
  #isClaimed = false;
  #isFinal = false;

  constructor(deps: TargetDeps, { node, instanceId }: { node: Node; instanceId: string }, open: Set<TargetDrainer>) {
    this.#deps = deps;
    this.#node = node;
    this.#instanceId = instanceId;
    this.#open = open.add(this);
  }

  /** Whether the cluster has load balancers to mind. */
  get matters(): boolean {
    return this.#deps.policy.targetDrainMs > 0 && this.#deps.traffic.routes.all.length > 0;
  }

  close(): void {
    this.#open.delete(this);
  }

  notePods(pods: readonly wire.Pod[]): void {
    for (const { metadata, status } of pods) {
      const addresses = status?.podIPs?.map(({ ip }) => ip) ?? (status?.podIP ? [status.podIP] : []);
      this.#addresses.set(metadata.uid ?? "", addresses.map(canonicalAddress));
    }
  }

  /** Takes up the work from the tainted Node, where an earlier leader may have begun it. */
  noteTaint(tainted: wire.Node): void {
    this.#isClaimed = true;
    this.#taintedAt = stampOf(trimNode(tainted), deletionTaint) ?? this.#deps.clock.now();
    for (const request of deregistrationRequestsOf(tainted.metadata.annotations)) {
      this.#claimed.set(request.uid, request);
      this.#inherited.add(request.uid);
    }
  }

  /** Claims the node's own targets, unless a group cannot spare them. Then it says why. */
  async claimNode(only: (route: BoundTargetGroup) => boolean = () => true): Promise<string | undefined> {
    const routes = this.#routesOfNode().filter(only);
    const read = await Promise.all(routes.map(async (route) => ({ route, reading: await this.#read(route) })));

    const need = read.map(({ route, reading }) => nodeDrainBlocker(route, reading, this.#context(route))).find(Boolean);
    this.#isClaimed ||= need === undefined;
    return need;
  }

  async look(pod: Pod): Promise<PodTargetState> {
    const addresses = this.#addresses.get(pod.uid) ?? [];
    const { routes } = this.#deps.traffic;
    const read = await Promise.all(
      this.#routesOf(pod)
        .filter((route) => !acceptsGap(routes, route, pod) || this.#hasClaimedPeer(route, pod))
        .map(async (route) => ({
          route,
          reading: route.kind === "instance" ? undefined : await this.#read(route),
        })),
    );
    const idsIn = ({ kind }: BoundTargetGroup): readonly string[] => (kind === "ip" ? addresses : [this.#instanceId]);
    return {
      isTarget:
        pod.deletedAt === undefined &&
        read.some(
          ({ route, reading }) => reading && (this.#inherited.has(pod.uid) || takesTraffic(reading, idsIn(route))),
        ),
      need: (standIns) =>
        read
          .map(({ route, reading }) =>
            podDrainBlocker({ pod, addresses }, route, reading, this.#context(route, standIns)),
          )
          .find(Boolean),
    };
  }

  isBehindLoadBalancer(pod: Pod): boolean {
    return this.#routesOf(pod).length > 0;
  }

  /** Whether no other pod could take the place of this one, short of its own replacement. */
  isAlone(pod: Pod): boolean {
    const { routes } = this.#deps.traffic;
    const isPeer = ({ uid, deletedAt }: Pod): boolean => uid !== pod.uid && deletedAt === undefined;
    return this.#routesOf(pod).every((route) => !this.#hasClaimedPeer(route, pod) && !routes.hasPod(route, isPeer));
  }

  /** The replacement of a peer that has just been evicted may not exist yet. */
  #hasClaimedPeer({ binding }: BoundTargetGroup, pod: Pod): boolean {
    const isPeer = ({ uid, namespace, services }: DeregistrationRequest): boolean =>
      uid !== pod.uid && namespace === pod.namespace && services.includes(binding.spec.serviceRef.name);
    return [...this.#open].some((targets) => [...targets.#claimed.values()].some(isPeer));
  }

  /** From now on no removal counts on the pod. */
  claim(pod: Pod): void {
    const { namespace, name, uid } = pod;
    const services = unique(this.#routesOf(pod).map(({ binding }) => binding.spec.serviceRef.name));
    if (services.length === 0 || this.#claimed.has(uid)) return;
    const addresses = [...(this.#addresses.get(uid) ?? [])];
    this.#claimed.set(uid, { namespace, name, uid, addresses, services, at: this.#deps.clock.now() });
  }

  /** Asks for the pods' deregistration. With `isFinal`, nothing is released any more. */
  async deregister(pods: readonly Pod[], isFinal = false): Promise<void> {
    this.#isFinal ||= isFinal;
    for (const pod of pods) this.claim(pod);
    if (pods.some(({ uid }) => this.#claimed.has(uid))) await this.#write();
  }

  /** The pod stays for now, and so is to be registered again. */
  async release({ uid }: Pod): Promise<void> {
    if (!this.#isFinal && this.#claimed.delete(uid)) await this.#write();
  }

  /** The longest that the pod's load balancers send it new requests after its deregistration. */
  marginOf(pod: Pod): number {
    return Math.max(0, ...this.#routesOf(pod).map((route) => marginMsOf(route, this.#deps.policy)));
  }

  /** Waits for a deregistered pod's targets to drain, before the pod is told to stop. */
  async awaitPod(
    waiting: Waiting,
    pod: Pod,
    limitMs: number,
    onLook?: () => Promise<void>,
  ): Promise<UndrainedTarget | undefined> {
    const request = this.#claimed.get(pod.uid);
    if (request === undefined) return undefined;
    const local = this.#routesOf(pod).filter(({ kind }) => kind === "local");
    const leaving = [...this.#leavingOf(request), ...this.#leavingOfNode(local)];
    return this.#waits.until(waiting, leaving, limitMs, onLook);
  }

  /** Waits until the node and its deregistered pods have drained. Gives the worst of what has not, when time runs out. */
  async awaitAll(waiting: Waiting, onLook?: () => Promise<void>): Promise<UndrainedTarget | undefined> {
    const routes = this.#awaited.has(this.#instanceId) ? [] : this.#routesOfNode();
    const pods = [...this.#claimed.values()].filter(({ uid }) => !this.#awaited.has(uid));
    const leaving = [...this.#leavingOfNode(routes), ...pods.flatMap((request) => this.#leavingOf(request))];
    const undrained = await this.#waits.until(waiting, leaving, waiting.policy.targetDrainMs, onLook);
    // What is cut short is not waited for a second time.
    if (undrained?.progress === "draining")
      for (const id of [this.#instanceId, ...pods.map(({ uid }) => uid)]) this.#awaited.add(id);
    return undrained;
  }

  #leavingOf({ namespace, uid, services, addresses, at }: DeregistrationRequest): Leaving[] {
    const { routes } = this.#deps.traffic;
    // The AWS Load Balancer Controller writes no Ready condition, and leaves a running pod registered. And the
    // address of a pod that has ended may be another's by now.
    const mayStay = (route: BoundTargetGroup): boolean =>
      route.binding.ready === undefined || !routes.hasPod(route, (pod) => pod.uid === uid);
    return routes.all
      .filter(({ kind, binding }) => kind === "ip" && binding.namespace === namespace)
      .filter(({ binding }) => addresses.length > 0 && services.includes(binding.spec.serviceRef.name))
      .map((route) => ({ route, ids: addresses, since: at, couldBeTarget: true, mayStay: mayStay(route) }));
  }

  #leavingOfNode(routes: readonly BoundTargetGroup[]): Leaving[] {
    const since = this.#taintedAt ?? this.#deps.clock.now();
    const ids = [this.#instanceId];
    return routes.map((route) => ({ route, ids, since, couldBeTarget: admits(route, this.#node), mayStay: false }));
  }

  /** Waiting for a route whose only pod is here would only lengthen the gap that its owner has accepted. */
  #routesOfNode(): readonly BoundTargetGroup[] {
    const { routes } = this.#deps.traffic;
    return this.matters ? routes.ofNodes.filter((route) => !hostsAcceptedGap(routes, route, this.#node)) : [];
  }

  #routesOf(pod: Pod): readonly BoundTargetGroup[] {
    return this.matters ? this.#deps.traffic.routes.ofPod(pod) : [];
  }

  #read({ binding }: BoundTargetGroup, maxAgeMs = freshMs): Promise<TargetHealthResult> {
    return this.#deps.traffic.balancers.targetsOf(binding, maxAgeMs);
  }

  #hasClaimed(id: string): boolean {
    if (id === this.#instanceId || id === this.#node.uid) return this.#isClaimed;
    return this.#claimed.has(id) || [...this.#claimed.values()].some(({ addresses }) => addresses.includes(id));
  }

  #context({ binding }: BoundTargetGroup, standIns?: readonly string[]): DrainContext {
    const { traffic, clock, policy } = this.#deps;
    return {
      routes: traffic.routes,
      node: this.#node,
      instanceId: this.#instanceId,
      isGoing: (id) => standIns?.includes(id) === false || [...this.#open].some((targets) => targets.#hasClaimed(id)),
      warmSince:
        clock.now() -
        Math.min(firstHealthChecksMs[balancerTypeFor(binding.spec.targetGroupProtocol)], policy.assumedDrainMs),
    };
  }

  #write(): Promise<void> {
    return this.#writes.run("node", () =>
      writeDeregistrations(this.#deps.kube, this.#node, [...this.#claimed.values()]),
    );
  }
}
