// A stack as AWS has it, from load balancer down to targets.

import { keyOf, type ObjectRef } from "../../api/ref.ts";
import { describeTargets } from "../../balancing/cloud/describe.ts";
import { describeActions, describeConditions, describeTransforms, nameInArn } from "../../balancing/diff/describe.ts";
import type { LiveBalancer, LiveListener, LiveRule, LiveTargetGroup } from "../../balancing/model/live.ts";
import { type Action, groupsForwardedTo, matchKey } from "../../balancing/model/routing.ts";
import type { StackSnapshot } from "../../balancing/stacks/decide/snapshot.ts";
import type { BindingReport } from "../../balancing/targets/index.ts";
import { countOf, listInWords } from "../../common/text.ts";
import { attempt } from "../session/read-result.ts";
import type { BalancingView } from "../session/session.ts";
import { note, type TreeNode } from "./result.ts";
import { bindingTree, reportsOn, summaryOf, targetTree } from "./target-health.ts";

function describeGroup({ targetType, protocol, healthCheck }: LiveTargetGroup): string {
  const port = healthCheck.port === "traffic-port" ? "" : ` on port ${healthCheck.port}`;
  const codes = healthCheck.path ? ` ${healthCheck.path} for ${healthCheck.successCodes}` : "";
  return `${protocol} to ${targetType} targets, checked by ${healthCheck.protocol}${codes}${port} every ${healthCheck.intervalSeconds}s`;
}

/** Reads the health of each target group that it draws, once. */
export class StackTree {
  /** Of the bindings that were drawn. */
  readonly reports: BindingReport[] = [];
  readonly #view: BalancingView;
  readonly #snapshot: StackSnapshot;
  readonly #drawn = new Set<string>();
  /** By `port:matchKey`. */
  readonly #owners: ReadonlyMap<string, ObjectRef>;

  constructor(view: BalancingView, snapshot: StackSnapshot) {
    this.#view = view;
    this.#snapshot = snapshot;
    const listeners = snapshot.translation.desired?.balancers.flatMap((balancer) => balancer.listeners) ?? [];
    this.#owners = new Map(
      listeners.flatMap(({ port, rules }) =>
        rules.map(({ conditions, owner }) => [`${port}:${matchKey(conditions)}`, owner]),
      ),
    );
  }

  ownerOf({ port }: LiveListener, { conditions }: LiveRule): ObjectRef | undefined {
    return this.#owners.get(`${port}:${matchKey(conditions)}`);
  }

  /** In a group, the rules of other members are only counted. */
  async balancers(member: ObjectRef): Promise<TreeNode[]> {
    const listenerOf = async (listener: LiveListener): Promise<TreeNode> => {
      const isOthers = (rule: LiveRule): boolean => keyOf(this.ownerOf(listener, rule) ?? member) !== keyOf(member);
      const others = listener.rules.filter(isOthers);
      const rules = await Promise.all([
        ...listener.rules.filter((rule) => !isOthers(rule)).map((rule) => this.rule(rule)),
        this.fallback(listener),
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
