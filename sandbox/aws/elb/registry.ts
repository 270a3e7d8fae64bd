import type { Acm } from "../acm/acm.ts";
import type { Ec2 } from "../ec2/ec2.ts";
import { refuse } from "../wire/errors.ts";
import type { World } from "../world.ts";
import { invalid } from "./checks.ts";
import { Propagation } from "./propagation.ts";
import type { ElbState, Listener, LoadBalancer, Rule, TargetGroup, TrustStore, Usage } from "./state.ts";

export interface Probe {
  /** For an instance, its private address. */
  readonly address: string;
  /** The health check's port. */
  readonly port: number;
  readonly targetId: string;
  readonly group: TargetGroup;
}

/** A status code, or whether the target gives whatever answer is expected. */
export type Answer = boolean | number;

const kinds = {
  loadbalancer: { noun: "load balancer", notFound: "LoadBalancerNotFound", path: /^(app|net)\/[^/]+\/\w+$/ },
  listener: { noun: "listener", notFound: "ListenerNotFound", path: /^(app|net)\/[^/]+\/\w+\/\w+$/ },
  "listener-rule": { noun: "listener rule", notFound: "RuleNotFound", path: /^(app|net)\/[^/]+(\/\w+){3}$/ },
  targetgroup: { noun: "target group", notFound: "TargetGroupNotFound", path: /^[^/]+\/\w+$/ },
  truststore: { noun: "trust store", notFound: "TrustStoreNotFound", path: /^[^/]+\/\w+$/ },
};
type Kind = keyof typeof kinds;

/** One account's load balancing resources, and the ways to find them. */
export class Registry {
  state: ElbState = {
    loadBalancers: new Map(),
    listeners: new Map(),
    rules: new Map(),
    targetGroups: new Map(),
    trustStores: new Map(),
  };
  /** What a target says to its health check. Nothing is dialled. */
  answers: (probe: Probe) => Answer = () => true;
  /** Whether a health check also needs a security group rule that lets it through. */
  heedsSecurityGroups: boolean;
  /** Whether a network load balancer checks the health of a group at weight zero. AWS does not say. */
  checksIdleNetworkGroups = true;
  /** The duration that a sticky network listener reports, though none can be set. AWS does not say that there is one. */
  networkStickinessSeconds: number | undefined;
  readonly world: World;
  readonly ec2: Ec2;
  readonly acm: Acm;
  readonly propagation: Propagation;

  constructor(ec2: Ec2, acm: Acm) {
    this.world = ec2.world;
    this.ec2 = ec2;
    this.acm = acm;
    this.heedsSecurityGroups = this.world.profile === "realistic";
    this.propagation = new Propagation(this);
    this.world.stores.set(`${ec2.accountId}/elb`, this);
  }

  get loadBalancers(): Map<string, LoadBalancer> {
    return this.state.loadBalancers;
  }
  get listeners(): Map<string, Listener> {
    return this.state.listeners;
  }
  get rules(): Map<string, Rule> {
    return this.state.rules;
  }
  get targetGroups(): Map<string, TargetGroup> {
    return this.state.targetGroups;
  }
  get trustStores(): Map<string, TrustStore> {
    return this.state.trustStores;
  }

  loadBalancer(arn = ""): LoadBalancer {
    return this.loadBalancers.get(arn) ?? this.#missing("loadbalancer", arn);
  }

  listener(arn = ""): Listener {
    return this.listeners.get(arn) ?? this.#missing("listener", arn);
  }

  rule(arn = ""): Rule {
    return this.rules.get(arn) ?? this.#missing("listener-rule", arn);
  }

  targetGroup(arn = ""): TargetGroup {
    return this.targetGroups.get(arn) ?? this.#missing("targetgroup", arn);
  }

  trustStore(arn = ""): TrustStore {
    return this.trustStores.get(arn) ?? this.#missing("truststore", arn);
  }

  /** By ARN, name or DNS name. */
  loadBalancerNamed(text: string): LoadBalancer | undefined {
    return [...this.loadBalancers.values()].find(
      ({ arn, name, dnsName }) => text === arn || text === name || text.toLowerCase() === dnsName.toLowerCase(),
    );
  }

  listenersOf(loadBalancerArn: string): Listener[] {
    return this.loadBalancer(loadBalancerArn).listenerArns.map((arn) => this.listener(arn));
  }

  /** By priority, without the default rule. */
  rulesOf(listenerArn: string): Rule[] {
    const rules = this.listener(listenerArn).ruleArns.map((arn) => this.rule(arn));
    return rules.sort((a, b) => a.priority - b.priority);
  }

  /** Absent while no load balancer checks the group's health. */
  usageOf({ loadBalancerArn = "", inUseSince }: TargetGroup): Usage | undefined {
    const balancer = this.loadBalancers.get(loadBalancerArn);
    return balancer && inUseSince !== undefined ? { balancer, inUseSince } : undefined;
  }

  listenerOfDefaultRule(ruleArn = ""): Listener | undefined {
    const listener = this.listeners.get(ruleArn.replace(":listener-rule/", ":listener/").replace(/\/\w+$/, ""));
    return listener?.defaultRule.arn === ruleArn ? listener : undefined;
  }

  /** `parent` is a name, or the ARN of the resource that the new one belongs to. */
  newArn(kind: Kind, parent: string): string {
    return `${this.#prefix(kind)}${parent.replace(/^arn:[^/]*\//, "")}/${this.world.hex(kind, 16)}`;
  }

  /** An ARN of another account or region is invalid, which is not the same as not found. */
  checkArn(kind: Kind, arn = ""): void {
    const prefix = this.#prefix(kind);
    if (arn.startsWith(prefix) && kinds[kind].path.test(arn.slice(prefix.length))) return;
    invalid(`'${arn}' is not a valid ${kinds[kind].noun} ARN`);
  }

  #prefix(kind: Kind): string {
    return `arn:${this.world.partition}:elasticloadbalancing:${this.world.region}:${this.ec2.accountId}:${kind}/`;
  }

  #missing(kind: Kind, arn: string): never {
    this.checkArn(kind, arn);
    return refuse(kinds[kind].notFound, `One or more ${kinds[kind].noun}s not found: '${arn}'`);
  }
}
