import { instanceIdOf } from "../../../api/provider-id.ts";
import { zoneLabel } from "../../../api/well-known.ts";
import type { ProblemDetails } from "../../../changes/problem.ts";
import { Counter } from "../../../common/counter.ts";
import { canonicalJson } from "../../../common/digest.ts";
import type { ClusterState } from "../../fit/cluster-state.ts";
import { tolerates } from "../../fit/matching.ts";
import type { DevicePool, Node, Pod, Resources, Taint } from "../../fit/objects.ts";
import { deletionTaint, stampOf } from "../../fit/taints.ts";
import { zoneIdLabel } from "./estimate.ts";
import type { Instance, NodeGroup, Template } from "./group.ts";
import { type ObservedTemplate, observeTemplate, revisionOf, withoutLateEdits } from "./observed-template.ts";
import { mismatches } from "./problems.ts";
import type { SampleNode } from "./sample-node.ts";
import { rolloutTool, type TaintRules } from "./taints.ts";
import { confirmedOf } from "./template-mismatch.ts";
import { mismatchOf, stillAwaited, templatesOf } from "./templates.ts";

interface Settings {
  readonly region: string;
  readonly rules: TaintRules;
  readonly maxStartupMs: number;
}

interface Built {
  readonly key: string;
  readonly daemonSets: readonly Pod[];
  readonly templates: readonly Template[];
}

/** Keeps each group's templates, and corrects them by its real nodes. */
export class TemplateCache {
  readonly observed = new Map<string, ObservedTemplate>();
  readonly #state: ClusterState;
  readonly #settings: Settings;
  readonly #built = new Map<string, Built>();
  /** These four are by the node's UID. */
  readonly #births = new Map<string, Pick<Node, "taints" | "labels"> & { revision?: string }>();
  readonly #drivers = new Map<string, Set<string>>();
  readonly #settled = new Set<string>();
  readonly #marked = new Map<string, { readonly instanceId: string | undefined; readonly by: string }>();
  #members = new Map<string, { readonly group: NodeGroup; readonly instance: Instance }>();
  /** By node UID: when its instance came back into service, from a warm pool. The Node is older than that. */
  readonly #returns = new Map<string, number>();
  #observedGroups: ReadonlySet<string> = new Set();
  /** The nodes of the first listing were not seen to register. */
  #isFollowing = false;

  constructor(state: ClusterState, settings: Settings) {
    this.#state = state;
    this.#settings = settings;
  }

  observe(now: Node | undefined, before: Node | undefined): void {
    if (now && !before && this.#isFollowing) this.#births.set(now.uid, { taints: now.taints, labels: now.labels });
    if (before) this.#marked.delete(before.uid);
    const by = now?.taints.map(rolloutTool).find(Boolean);
    if (now && by) this.#marked.set(now.uid, { instanceId: instanceIdOf(now.providerId), by });
    if (now || !before) return;
    this.#births.delete(before.uid);
    this.#drivers.delete(before.uid);
    this.#settled.delete(before.uid);
    this.#returns.delete(before.uid);
  }

  /** As a clause, when kOps or EKS has marked a node of the group for replacement. */
  rolling({ instances }: NodeGroup): string | undefined {
    if (this.#marked.size === 0) return undefined;
    const ids = new Set<string | undefined>(instances.map(({ id }) => id));
    const mark = [...this.#marked.values()].find(({ instanceId }) => ids.has(instanceId));
    return mark && `${mark.by} is replacing its nodes`;
  }

  /** Observes the nodes that the groups have now. */
  observeGroups(groups: readonly NodeGroup[], now: number, launchedAt: ReadonlyMap<string, number>): void {
    this.#isFollowing = true;
    const [members, observedGroups] = [this.#members, this.#observedGroups];
    this.#observedGroups = new Set(groups.map(({ name }) => name));
    this.#members = new Map(
      groups.flatMap((group) => group.instances.map((one) => [one.id, { group, instance: one }])),
    );
    const nodes = new Map([...this.#state.realNodes.values()].map((node) => [instanceIdOf(node.providerId), node]));
    const overheadOf = (node: Node): Resources => this.#overheadOf(node);
    for (const group of groups.filter(({ offerings }) => offerings.length > 0)) {
      const revision = revisionOf(group);
      const samples = group.instances.flatMap((instance): SampleNode[] => {
        const node = nodes.get(instance.id);
        if (!node) return [];
        const isNew = !members.has(instance.id);
        const hasJustJoined = isNew && (observedGroups.has(group.name) || instance.phase === "starting");
        if (isNew) this.#noteReturn(node, hasJustJoined ? now : launchedAt.get(instance.id));
        const seen = this.#births.get(node.uid);
        if (seen) seen.revision ??= revision;
        const birth = seen && { ...seen, revision: seen.revision ?? revision };
        const volumeLimits = this.#state.storage.csiNodes.get(node.name)?.limits;
        const labels = withoutLateEdits(node, birth?.labels, this.#startupMsOf(group));
        const predates = (taint: Taint): boolean => this.#runsPodDespite(node, taint);
        const mature = this.#isMature(node, group, now);
        return [{ node, labels, instance, birth, predates, volumeLimits, mature, ...this.#devicesOf(node) }];
      });
      const evidence = { samples, overheadOf, rules: this.#settings.rules, now };
      const observation = observeTemplate(group, this.observed.get(group.name), evidence);
      if (observation) this.observed.set(group.name, observation);
    }
  }

  groupOfNode(name: string): string | undefined {
    return this.#members.get(instanceIdOf(this.#state.realNodes.get(name)?.providerId) ?? "")?.group.name;
  }

  forgetAllBut(groups: readonly NodeGroup[]): void {
    const names = new Set(groups.map(({ name }) => name));
    for (const byGroup of [this.observed, this.#built]) {
      for (const name of byGroup.keys()) if (!names.has(name)) byGroup.delete(name);
    }
  }

  /** The same objects for as long as nothing behind them changes. */
  templates(group: NodeGroup, daemonSets: readonly Pod[], zoneIds: ReadonlyMap<string, string>): readonly Template[] {
    const observation = this.observed.get(group.name);
    const ids = new Map(group.zones.flatMap((zone) => this.#zoneId(zone, zoneIds)));
    const key = canonicalJson([revisionOf(group), group.offerings.map(({ source }) => source), observation, [...ids]]);
    const built = this.#built.get(group.name);
    const isSame = built?.key === key && built.daemonSets.length === daemonSets.length;
    if (isSame && built.daemonSets.every((pod, index) => pod === daemonSets[index])) return built.templates;
    const templates = templatesOf(group, observation, { ...this.#settings, zoneIds: ids, daemonSets });
    this.#built.set(group.name, { key, daemonSets, templates });
    return templates;
  }

  problems(group: NodeGroup): ProblemDetails[] {
    return mismatches(group.name, confirmedOf(mismatchOf(group, this.observed.get(group.name))));
  }

  /** A node that has once been all that was expected is never starting again. */
  awaited(node: Node, now: number): string | undefined {
    const member = this.#members.get(instanceIdOf(node.providerId) ?? "");
    if (!member || this.#settled.has(node.uid) || this.#isMature(node, member.group, now)) return undefined;
    const { group, instance } = member;
    const removedAt = stampOf(node, deletionTaint);
    if (removedAt !== undefined && removedAt < (this.#returns.get(node.uid) ?? 0))
      return "it still has the taint of its earlier removal";
    const template = this.#built.get(group.name)?.templates.find(({ zone }) => zone === instance.zone);
    if (!template) return node.ready ? undefined : "it is not Ready yet";
    const birth = this.#births.get(node.uid);
    const templateNode = template.variants.find(({ instanceType }) => instanceType === instance.type) ?? template;
    // A node from before the group's last edit was never going to get what the edit added.
    const isCurrent =
      (birth?.revision ?? template.revision) === template.revision &&
      group.offerings.some(({ source }) => source.id === instance.source);
    const [{ rules }, published] = [this.#settings, this.#publishedBy(node)];
    const birthTaints = birth?.taints ?? node.taints.filter((taint) => !this.#runsPodDespite(node, taint));
    const awaited = stillAwaited(
      node,
      isCurrent
        ? { templateNode, labels: Object.keys(group.declared.labels), birthTaints, rules, published }
        : { templateNode: { ...templateNode, node }, labels: [], birthTaints: [], rules, published },
    );
    if (!awaited) this.#settled.add(node.uid);
    return awaited;
  }

  #publishedBy({ name }: Node): readonly DevicePool[] | undefined {
    const { devices } = this.#state;
    return devices.support.unread ? undefined : devices.publishedBy(name);
  }

  #devicesOf(node: Node): Pick<SampleNode, "devicePools" | "neverRan"> {
    const devicePools = this.#publishedBy(node);
    for (const { driver } of devicePools ?? [])
      this.#drivers.set(node.uid, (this.#drivers.get(node.uid) ?? new Set<string>()).add(driver));
    const neverRan = (driver: string): boolean =>
      devicePools !== undefined && this.#births.has(node.uid) && !this.#drivers.get(node.uid)?.has(driver);
    return { devicePools, neverRan };
  }

  #isMature(node: Node, group: NodeGroup, now: number): boolean {
    return now - (this.#returns.get(node.uid) ?? node.createdAt) >= this.#startupMsOf(group);
  }

  #startupMsOf({ options }: NodeGroup): number {
    return options.maxStartupMs ?? this.#settings.maxStartupMs;
  }

  /** A Node that was down, or tainted for removal, when its instance joined the group starts all over again. */
  #noteReturn(node: Node, joinedAt: number | undefined): void {
    const downSince = stampOf(node, deletionTaint) ?? (node.ready ? undefined : node.readyChangedAt);
    if (joinedAt === undefined || downSince === undefined || downSince > joinedAt) return;
    this.#returns.set(node.uid, joinedAt);
    this.#settled.delete(node.uid);
  }

  /** The scheduler would not have put the pod there, had the node registered with the taint. */
  #runsPodDespite({ name }: Node, taint: Taint): boolean {
    const pods = taint.effect === "PreferNoSchedule" ? [] : (this.#state.nodes.get(name)?.pods ?? []);
    return pods.some(({ traits, shape }) => !traits.mirror && !tolerates(shape.nodeRules.tolerations, taint));
  }

  #overheadOf({ name }: Node): Resources {
    const taken = new Counter<string>();
    for (const { traits, owner, shape } of this.#state.nodes.get(name)?.pods ?? []) {
      if (!traits.mirror && !(traits.daemonSet && owner?.kind !== "DaemonSet")) continue;
      for (const [resource, amount] of Object.entries({ ...shape.requests, pods: 1 })) taken.add(resource, amount);
    }
    return Object.fromEntries(taken);
  }

  #zoneId(zone: string, known: ReadonlyMap<string, string>): [zone: string, id: string][] {
    const inZone = ({ labels }: Node): boolean => labels[zoneLabel] === zone && zoneIdLabel in labels;
    const id = known.get(zone) ?? [...this.#state.realNodes.values()].find(inZone)?.labels[zoneIdLabel];
    return id === undefined ? [] : [[zone, id]];
  }
}
