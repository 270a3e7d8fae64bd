// A stack as AWS has it, from load balancer down to targets.

import { isRouteKind } from "../../api/gateway.ts";
import { describeRef, type ObjectRef } from "../../api/ref.ts";
import { describeTargets } from "../../balancing/cloud/describe.ts";
import { describeActions, describeConditions, describeTransforms, nameInArn } from "../../balancing/diff/describe.ts";
import type { LiveBalancer, LiveListener, LiveRule, LiveTargetGroup } from "../../balancing/model/live.ts";
import { type Action, groupsForwardedTo, matchKey } from "../../balancing/model/routing.ts";
import type { StackSnapshot } from "../../balancing/stacks/decide/snapshot.ts";
import type { BindingReport } from "../../balancing/targets/index.ts";
import { groupBy } from "../../common/collections.ts";
import { countOf, listInWords } from "../../common/text.ts";
import { attempt } from "../session/read-result.ts";
import type { BalancingView } from "../session/session.ts";
import { note, type TreeNode } from "./result.ts";
import { bindingTree, reportsOn, summaryOf, targetTree } from "./target-health.ts";

function describeGroup({ targetType, protocol, protocolVersion = "HTTP1", healthCheck }: LiveTargetGroup): string {
  const version = protocolVersion === "HTTP1" ? "" : ` (${protocolVersion})`;
  const port = healthCheck.port === "traffic-port" ? "" : ` on port ${healthCheck.port}`;
  const codes = healthCheck.path ? ` ${healthCheck.path} for ${healthCheck.successCodes}` : "";
  return `${protocol}${version} to ${targetType} targets, checked by ${healthCheck.protocol}${codes}${port} every ${healthCheck.intervalSeconds}s`;
}

const isSame = (owner: ObjectRef | undefined, object: ObjectRef): boolean =>
  owner !== undefined && describeRef(owner) === describeRef(object);

/** Reads the health of each target group that it draws, once. */
export class StackTree {
  /** Of the bindings that were drawn. */
  readonly reports: BindingReport[] = [];
  readonly #view: BalancingView;
  readonly #snapshot: StackSnapshot;
  readonly #drawn = new Set<string>();
  readonly #owners = new Map<LiveRule | LiveListener, ObjectRef | undefined>();

  constructor(view: BalancingView, snapshot: StackSnapshot) {
    this.#view = view;
    this.#snapshot = snapshot;
    const desired = snapshot.translation.desired?.balancers.flatMap((balancer) => balancer.listeners) ?? [];
    for (const listener of snapshot.live.balancers.flatMap((balancer) => balancer.listeners)) {
      const { rules = [], defaultOwner } =
        desired.find(({ port, protocol }) => port === listener.port && protocol === listener.protocol) ?? {};
      this.#owners.set(listener, defaultOwner);
      // Two routes may have the same match, and their rules are then in the same order in both.
      const alike = groupBy(rules, ({ conditions }) => matchKey(conditions));
      for (const rule of listener.rules) this.#owners.set(rule, alike.get(matchKey(rule.conditions))?.shift()?.owner);
    }
  }

  /** Of a rule, or of a listener's default actions. */
  ownerOf(part: LiveRule | LiveListener): ObjectRef | undefined {
    return this.#owners.get(part);
  }

  /** The load balancers, with only the listeners and rules that serve one route. */
  async rulesOf(route: ObjectRef): Promise<TreeNode[]> {
    // While the Gateway is invalid, whose rule is whose is unknown.
    if (!this.#snapshot.translation.desired) return this.balancers(route);
    const isOwn = (part: LiveRule | LiveListener): boolean => isSame(this.ownerOf(part), route);
    const listenerOf = async (listener: LiveListener): Promise<TreeNode[]> => {
      const rules = await Promise.all([
        ...listener.rules.filter(isOwn).map((rule) => this.rule(rule)),
        ...(isOwn(listener) ? [this.fallback(listener)] : []),
      ]);
      return rules.length > 0 ? [listenerTree(listener, rules)] : [];
    };
    return Promise.all(
      this.#snapshot.live.balancers.map(async (balancer) => {
        const listeners = (await Promise.all(balancer.listeners.map(listenerOf))).flat();
        return balancerTree(
          balancer,
          listeners.length > 0 ? listeners : [note("It has no rule for this route.", "bad")],
        );
      }),
    );
  }

  /** In a group, the rules of other members are only counted. */
  async balancers(member: ObjectRef): Promise<TreeNode[]> {
    const listenerOf = async (listener: LiveListener): Promise<TreeNode> => {
      const isOthers = (rule: LiveRule): boolean => {
        const owner = this.ownerOf(rule);
        return owner?.kind === member.kind && !isSame(owner, member);
      };
      const withRoute = (part: LiveRule | LiveListener, tree: TreeNode): TreeNode => {
        const owner = this.ownerOf(part);
        return owner && isRouteKind(owner.kind)
          ? { ...tree, detail: `${tree.detail}, for ${describeRef(owner)}` }
          : tree;
      };
      const others = listener.rules.filter(isOthers);
      const rules = await Promise.all([
        ...listener.rules.filter((rule) => !isOthers(rule)).map(async (rule) => withRoute(rule, await this.rule(rule))),
        this.fallback(listener).then((tree) => withRoute(listener, tree)),
      ]);
      const priorities = listInWords(others.map(({ priority }) => `${priority}`));
      const rest =
        others.length > 0
          ? [note(`Other members of the group have ${countOf(others.length, "rule")}: ${priorities}.`)]
          : [];
      return listenerTree(listener, [...rules, ...rest]);
    };
    return Promise.all(
      this.#snapshot.live.balancers.map(async (balancer) =>
        balancerTree(balancer, await Promise.all(balancer.listeners.map(listenerOf))),
      ),
    );
  }

  async rule({ arn, priority, conditions, actions, transforms }: LiveRule): Promise<TreeNode> {
    const rewrites = transforms.length > 0 ? `${describeTransforms(transforms)}, then ` : "";
    const detail = `${describeConditions(conditions)} -> ${rewrites}${describeActions(actions)}`;
    return { kind: "rule", name: `${priority}`, id: arn, detail, children: await this.#groups(actions) };
  }

  async fallback({ defaultActions }: LiveListener): Promise<TreeNode> {
    return {
      kind: "rule",
      name: "default",
      detail: describeActions(defaultActions),
      children: await this.#groups(defaultActions),
    };
  }

  #groups(actions: readonly Action[]): Promise<TreeNode[]> {
    return Promise.all(groupsForwardedTo(actions).map((arn) => this.#group(arn)));
  }

  async #group(arn: string): Promise<TreeNode> {
    const base = { kind: "target group", name: nameInArn(arn), id: arn };
    if (this.#drawn.has(arn)) return { ...base, detail: "shown above" };
    this.#drawn.add(arn);
    const live = this.#snapshot.live.targetGroups.find((group) => group.arn === arn);
    const detail = live ? describeGroup(live) : "made by someone else";
    const reports = await reportsOn(this.#view, this.#view.scope.caches.bindingsByGroup.get(arn));
    this.reports.push(...reports);
    if (reports.length > 0) return { ...base, detail, children: reports.map(bindingTree) };
    const children = await this.#unboundTargets(arn);
    return { ...base, detail, ...summaryOf(children), children };
  }

  async #unboundTargets(arn: string): Promise<TreeNode[]> {
    const read = await attempt(() => describeTargets(this.#view.scope.aws.reads, arn));
    if (read.state !== "read") return [note(read.reason, "warning")];
    if (read.value.length === 0) return [note("No targets.", "bad")];
    return read.value.map(({ Target, TargetHealth: health }) =>
      targetTree(
        { id: Target?.Id ?? "", port: Target?.Port ?? 0 },
        { state: health?.State ?? "unavailable", reason: health?.Reason, description: health?.Description },
      ),
    );
  }
}

export function listenerTree(
  { arn, protocol, port, defaultCertificate, certificates, sslPolicy }: LiveListener,
  children: readonly TreeNode[],
): TreeNode {
  const count = new Set([defaultCertificate, ...certificates]).size;
  const detail = defaultCertificate && `${countOf(count, "certificate")}, ${sslPolicy}`;
  return { kind: "listener", name: `${protocol}:${port}`, id: arn, detail, children };
}

export function balancerTree(
  { arn, name, type, scheme, state, dnsName }: LiveBalancer,
  children: readonly TreeNode[],
): TreeNode {
  const health = state === "active" ? "good" : state === "provisioning" ? "warning" : "bad";
  return { kind: "load balancer", name, id: arn, state, health, detail: `${scheme} ${type}, ${dnsName}`, children };
}
