// The API shows a change at once. The nodes of a load balancer get it one after another.

import type { World } from "../world.ts";
import type { Listener, LoadBalancer, Rule, Target, TargetGroup, Usage } from "./state.ts";

/** A load balancer's listeners and rules, as they were until a change. */
export interface EarlierConfiguration {
  readonly replacedAt: number;
  readonly listeners: readonly { readonly listener: Listener; readonly rules: readonly Rule[] }[];
  /** By ARN. The groups may have been deleted since. */
  readonly groups: ReadonlyMap<string, { readonly group: TargetGroup; readonly usage: Usage | undefined }>;
}

/** A target that was healthy when it was deregistered. The API may have stopped listing it. */
export interface DeregisteredTarget extends Pick<Target, "id" | "port" | "zone"> {
  readonly deregisteredAt: number;
}

/** What it reads of the registry, which owns it. */
interface Resources {
  readonly world: World;
  loadBalancer(arn: string): LoadBalancer;
  targetGroup(arn: string): TargetGroup;
  listenersOf(loadBalancerArn: string): readonly Listener[];
  rulesOf(listenerArn: string): readonly Rule[];
  usageOf(group: TargetGroup): Usage | undefined;
}

/** Values by key, each until its own moment. */
class Expiring<T> {
  readonly #now: () => number;
  #entries: { readonly key: string; readonly value: T; readonly until: number }[] = [];

  constructor(now: () => number) {
    this.#now = now;
  }

  add(key: string, value: T, forMs: number): void {
    const now = this.#now();
    this.#entries = [{ key, value, until: now + forMs }, ...this.#entries.filter(({ until }) => until > now)];
  }

  /** Newest first. Without a key, those of all keys. */
  get(key?: string): T[] {
    const now = this.#now();
    return this.#entries.filter((one) => one.until > now && one.key === (key ?? one.key)).map(({ value }) => value);
  }
}

/** What some node may still be using. No API shows it, and no snapshot holds it. */
export class Propagation {
  readonly #elb: Resources;
  readonly #configurations: Expiring<EarlierConfiguration>;
  readonly #deregistered: Expiring<DeregisteredTarget>;

  constructor(elb: Resources) {
    this.#elb = elb;
    this.#configurations = new Expiring(() => elb.world.now());
    this.#deregistered = new Expiring(() => elb.world.now());
  }

  /** Call it before changing a listener or rule of this load balancer. */
  beforeChange(loadBalancerArn: string): void {
    const elb = this.#elb;
    const balancer = elb.loadBalancer(loadBalancerArn);
    const { rulePropagationMs } = elb.world.timingsOf(balancer.type);
    if (rulePropagationMs === 0) return;
    // Changes replace the members of a listener or rule, so shallow copies are enough.
    const listeners = elb.listenersOf(balancer.arn).map((listener) => ({
      listener: { ...listener },
      rules: elb.rulesOf(listener.arn).map((rule) => ({ ...rule })),
    }));
    const groups = new Map(
      balancer.targetGroupArns.map((arn) => {
        const group = elb.targetGroup(arn);
        return [arn, { group, usage: elb.usageOf(group) }];
      }),
    );
    this.#configurations.add(balancer.arn, { replacedAt: elb.world.now(), listeners, groups }, rulePropagationMs);
  }

  /** Newest first, without the current one. */
  earlierConfigurations({ arn }: LoadBalancer): EarlierConfiguration[] {
    return this.#configurations.get(arn);
  }

  /** How a node that is behind may still be using a group. */
  earlierUsage({ arn }: TargetGroup): Usage | undefined {
    return this.#configurations
      .get()
      .map(({ groups }) => groups.get(arn)?.usage)
      .find((usage) => usage !== undefined);
  }

  noteDeregistration(group: TargetGroup, { id, port, zone }: Target, forMs: number): void {
    this.#deregistered.add(group.arn, { id, port, zone, deregisteredAt: this.#elb.world.now() }, forMs);
  }

  deregisteredFrom({ arn }: TargetGroup): DeregisteredTarget[] {
    return this.#deregistered.get(arn);
  }
}
