// What a controller has made, in a form that does not depend on the order in which it was made.
import type { Account, Listener, LoadBalancer, SecurityGroup, SimulatedAws } from "../../sandbox/aws/index.ts";
import type { Tags } from "../../sandbox/aws/tags.ts";
import { canonicalJson } from "../../src/common/digest.ts";
import type { Item } from "./scenario-builder.ts";

/** For what belongs to no one scenario, such as the nodes' security group. */
export const shared = "(shared)";

export interface Finding {
  readonly scenario: string;
  readonly text: string;
}

interface Named {
  readonly scenario: string;
  readonly label: string;
}

const identifiers = /arn:aws:(elasticloadbalancing|acm):[^"]+|\bsg-[\da-f]+|[\w-]+(\.[\w-]+)*\.amazonaws\.com/g;

/** Lists whose order means nothing to AWS, or to the readers of a binding. */
const unordered =
  /^(conditions|Values|RegexValues|TargetGroups|transforms|AdditionalClaims|certificates|securityGroupIds|zones|inbound|targets|from|ports|ingress|finalizers|listeners|parents)$/;

function sorted(value: unknown, field = ""): unknown {
  if (Array.isArray(value)) {
    const items = value.map((item) => sorted(item));
    return unordered.test(field)
      ? items
          .map((item) => canonicalJson(item))
          .sort()
          .map((text) => JSON.parse(text))
      : items;
  }
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, sorted(inner, name)]));
}

const tagPrefixes = ["ingress.k8s.aws", "service.k8s.aws", "gateway.k8s.aws.alb", "gateway.k8s.aws.nlb"];

/** What other programs wait for. Reasons and messages are each controller's own. */
const truths = (conditions: readonly { type: string; status: string }[] = []) =>
  conditions.filter(({ status }) => status === "True").map(({ type }) => type);

function gatewayApiFields({ kind, metadata: { finalizers, annotations = {} }, status }: Item): object | undefined {
  if (kind.endsWith("Configuration")) return { finalizers, accepted: status?.accepted };
  if (kind.endsWith("Route"))
    return {
      parents: status?.parents?.map(({ parentRef, conditions }) => ({ parentRef, conditions: truths(conditions) })),
    };
  if (!/^(Gateway|GatewayClass|ListenerSet)$/.test(kind)) return undefined;
  return {
    finalizers,
    addOns: Object.keys(annotations)
      .filter((key) => key.startsWith("gateway.k8s.aws.addon.") && annotations[key] === "true")
      .sort(),
    addresses: status?.addresses,
    conditions: truths(status?.conditions),
    listeners: status?.listeners?.map(({ name, attachedRoutes, conditions }) => ({
      name,
      attachedRoutes,
      conditions: truths(conditions),
    })),
  };
}

function nameByTags(kind: string, name: string, tags: Tags): Named {
  const tag = (suffix: string) => tagPrefixes.map((prefix) => tags[`${prefix}/${suffix}`]).find(Boolean);
  const stack = tag("stack");
  if (stack === undefined) return { scenario: tags.scenario ?? shared, label: `${kind} ${name}` };
  return { scenario: stack.split("/")[0], label: `${kind} ${stack} ${tag("resource")}` };
}

export class Outcome {
  readonly #names = new Map<string, Named>();
  readonly #resources: (Named & { fields: object })[] = [];
  /** By resource and field. */
  readonly #facts = new Map<string, Finding>();

  constructor(aws: SimulatedAws, objects: readonly Item[]) {
    const accounts = new Set([aws.accountId, ...[...aws.iam.roles.values()].map(({ accountId }) => accountId)]);
    for (const id of accounts) this.#addAccount(aws.addAccount(id));
    for (const object of objects) this.#addObject(object);
    for (const { scenario, label, fields } of this.#resources) {
      let unique = label;
      while (this.#facts.has(unique)) unique += " (another)";
      this.#facts.set(unique, { scenario, text: "present" });
      for (const [field, value] of Object.entries(JSON.parse(this.labelled(fields)))) {
        this.#facts.set(`${unique}: ${field}`, { scenario, text: canonicalJson(sorted(value, field)) });
      }
    }
  }

  get size(): number {
    return this.#facts.size;
  }

  /** JSON in which the IDs that AWS chose are replaced by what they stand for. */
  labelled(value: unknown): string {
    return JSON.stringify(value).replace(identifiers, (id) => this.#names.get(id.toLowerCase())?.label ?? id);
  }

  /** Of the resource that a call's input names or tags. */
  scenarioOf(input: unknown): string | undefined {
    const text = JSON.stringify(input);
    const named = (text.match(identifiers) ?? []).map((id) => this.#names.get(id.toLowerCase())?.scenario);
    return named.find(Boolean) ?? /k8s\.aws[.\w]*\/stack","Value":"([^"/]+)/.exec(text)?.[1];
  }

  differencesFrom(other: Outcome, [mine, theirs]: readonly [string, string]): Finding[] {
    const isWhole = (key: string) => this.#facts.has(key.split(": ")[0]) && other.#facts.has(key.split(": ")[0]);
    return [...new Map([...this.#facts, ...other.#facts])].flatMap(([key, { scenario }]) => {
      const [a, b] = [this, other].map((outcome) => outcome.#facts.get(key)?.text ?? "absent");
      if (a === b || (key.includes(": ") && !isWhole(key))) return [];
      return [{ scenario, text: `${key}\n  ${mine}: ${a}\n  ${theirs}: ${b}` }];
    });
  }

  #add(ids: readonly string[], named: Named, fields: object): void {
    for (const id of ids) this.#names.set(id.toLowerCase(), named);
    this.#resources.push({ ...named, fields });
  }

  #addAccount(account: Account): void {
    const { elb, ec2, acm, route53 } = account;
    for (const { arn, request, domains, type, status, authorityArn, tags } of acm.certificates.values()) {
      if (request)
        this.#add([arn], nameByTags("certificate", arn, tags), { domains, type, status, authorityArn, tags });
    }
    for (const { name: zone, records } of route53.zones.values()) {
      for (const { name, changedAt: _changed, ...record } of records) {
        const domain = name.slice(name.indexOf(".") + 1, -1);
        const validated = [...acm.certificates.values()].find((one) => one.request && one.domains.includes(domain));
        const scenario = this.#names.get(validated?.arn.toLowerCase() ?? "")?.scenario ?? shared;
        this.#add([], { scenario, label: `record ${name}` }, { zone, ...record });
      }
    }
    for (const balancer of elb.loadBalancers.values()) this.#addBalancer(account, balancer);
    for (const group of ec2.securityGroups.values()) this.#addSecurityGroup(group);
    for (const { arn, registrations: _all, inUseSince: _since, ...group } of elb.targetGroups.values()) {
      const targets = elb
        .targetsOf(arn)
        .filter(({ state }) => state !== "draining")
        .map(({ id, port, zone }) => ({ id, port, zone }));
      this.#add([arn], nameByTags("target group", group.name, group.tags), { ...group, targets });
    }
  }

  #addBalancer(account: Account, balancer: LoadBalancer): void {
    const { arn, dnsName, zones, capacity, createdAt: _made, activeAt: _active, ...rest } = balancer;
    const { listenerArns: _listeners, targetGroupArns: _groups, ...settings } = rest;
    const named = nameByTags("load balancer", balancer.name, balancer.tags);
    this.#add([arn, dnsName], named, {
      ...settings,
      zones: zones.map(({ interfaceId: _interface, ...zone }) => zone),
      capacity: capacity?.units,
      webAcl: account.waf.associations.get(arn),
      shield: [...account.shield.protections.values()].find(({ resourceArn }) => resourceArn === arn)?.name,
    });
    for (const listener of account.elb.listenersOf(arn)) this.#addListener(account, listener, named);
  }

  #addListener({ elb }: Account, { arn, ruleArns: _rules, defaultRule, ...listener }: Listener, balancer: Named): void {
    const { scenario } = balancer;
    const label = `${balancer.label}, listener ${listener.port}`;
    const meant = { alpnPolicy: listener.alpnPolicy ?? "None", defaultRuleTags: defaultRule.tags };
    this.#add([arn, defaultRule.arn], { scenario, label }, { ...listener, ...meant });
    for (const { arn: ruleArn, ...rule } of elb.rulesOf(arn)) {
      this.#add([ruleArn], { scenario, label: `${label}, rule ${rule.priority}` }, rule);
    }
  }

  #addSecurityGroup({ id, ingress, egress, ...group }: SecurityGroup): void {
    const [inbound, outbound] = [ingress, egress].map((rules) => rules.map(({ id: _id, ...rule }) => rule));
    this.#add([id], nameByTags("security group", group.name, group.tags), { ...group, inbound, outbound });
  }

  #addObject(object: Item): void {
    const { kind, metadata, spec, status, data } = object;
    const { namespace = "", name, labels, finalizers } = metadata;
    const named = { scenario: namespace || name, label: `${kind} ${namespace}/${name}` };
    const annotations = Object.entries(metadata.annotations ?? {}).filter(
      ([key]) => !/^(ballast|elbv2\.k8s\.aws)\//.test(key),
    );
    if (kind === "TargetGroupBinding") this.#add([], named, { labels, annotations, finalizers, ...spec });
    const ofGatewayApi = gatewayApiFields(object);
    if (ofGatewayApi) this.#add([], named, ofGatewayApi);
    if (kind === "Ingress" || kind === "Service") this.#add([], named, { finalizers, status });
    if (kind === "ConfigMap" && namespace !== "kube-system")
      this.#add([], named, { targets: data?.targets.split(",") });
  }
}
