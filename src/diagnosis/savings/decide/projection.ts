// The cluster as it would be after some moves.

import { instanceIdOf } from "../../../api/provider-id.ts";
import { hostnameLabel } from "../../../api/well-known.ts";
import type { ScaleDownInput } from "../../../scaling/down/decide/input.ts";
import type { ClusterState, Node, Pod, WatchHandler } from "../../../scaling/fit/index.ts";
import type { ScalingOptions } from "../../../scaling/flags.ts";
import { countsOf, type Instance, type NodeGroup, type Template } from "../../../scaling/groups/index.ts";
import { trackLaunches } from "../../../scaling/launches/decide/track.ts";
import { type MoveContext, noHistory } from "../../../scaling/moves/decide/move.ts";
import type { Market, Purchase } from "../../../scaling/prices/decide/prices.ts";
import { priceOfLaunch, purchaseOf } from "../../../scaling/prices/decide/purchases.ts";
import { scaleDownInputOf } from "../../../scaling/scale-down-input.ts";
import type { ScaleUpInput } from "../../../scaling/up/decide/input.ts";
import type { ScaleUpPlan } from "../../../scaling/up/decide/plan.ts";
import { WholeBill } from "../../../scaling/up/decide/whole-bill.ts";
import { emptiest } from "../../../scaling/up/decide/zones.ts";
import { withMarket } from "./node-kind.ts";

/** What the planners are told, beside the cluster state. */
export interface Premises {
  readonly up: ScaleUpInput;
  readonly down: Pick<ScaleDownInput, "policy" | "workloads" | "routes">;
  readonly plan: ScaleUpPlan;
  readonly options: ScalingOptions;
}

const dayMs = 86_400_000;

/**
 * The planners judge real Nodes, which no fork has. So a move is played into the state as the watch events that it
 * would cause, and is taken back by their opposites. Nothing else may use the state meanwhile.
 */
export class Projection {
  premises: Premises;
  readonly state: ClusterState;
  readonly #undo: (() => void)[] = [];
  #launched = 0;
  /** What the bill would seem to lose with its last unpriced instance, which is no known saving. */
  #carried = 0;

  constructor(premises: Premises) {
    this.premises = premises;
    this.state = premises.up.state;
  }

  get groups(): readonly NodeGroup[] {
    return this.premises.up.groups;
  }

  /** The whole bill for an hour. */
  get hourly(): number {
    return this.#bill(this.#isSumSpent()) + this.#carried;
  }

  /** Makes a change, and gives the fall in the hourly bill. As for the planners, the committed sum is judged before it. */
  savingOf(change: () => void): number {
    const isSumSpent = this.#isSumSpent();
    const before = this.#bill(isSumSpent);
    change();
    const after = this.#bill(isSumSpent);
    if (this.#isSumSpent() !== isSumSpent) this.#carried += after - this.#bill(!isSumSpent);
    return before - after;
  }

  /** @returns a function that takes back everything since */
  checkpoint(): () => void {
    const [premises, mark, carried] = [this.premises, this.#undo.length, this.#carried];
    return () => {
      while (this.#undo.length > mark) this.#undo.pop()?.();
      this.premises = premises;
      this.#carried = carried;
    };
  }

  /** As if no launch could fail, and the cluster were healthy. */
  context(backedOff: ScaleDownInput["backedOff"]): MoveContext {
    const { up, down, plan, options } = this.premises;
    const tracked = trackLaunches(up, plan.record);
    const managed = { ...scaleDownInputOf(up, { ...plan, ...tracked }, options, new Map()), hold: undefined };
    const memory = { removing: new Map(), unneededSince: new Map(), history: new Map(), backedOff };
    return {
      ...{ up, tracked, underWay: [] },
      down: { ...down, ...memory, state: up.state, now: up.now, managed, isOverdue: () => false },
      history: { ...noHistory, spotProven: new Set(up.groups.map(({ name }) => name)) },
    };
  }

  assume(up: Partial<ScaleUpInput>, down: Partial<Premises["down"]> = {}): void {
    const { premises } = this;
    this.premises = { ...premises, up: { ...premises.up, ...up }, down: { ...premises.down, ...down } };
  }

  addGroups(added: readonly { readonly group: NodeGroup; readonly templates: readonly Template[] }[]): void {
    const { groups, templates } = this.premises.up;
    this.assume({
      groups: [...groups, ...added.map(({ group }) => group)],
      templates: new Map([...templates, ...added.map((each) => [each.group.name, each.templates] as const)]),
    });
  }

  editNode(before: Node | undefined, now: Node | undefined): void {
    this.#edit(this.state.observe.node, before, now);
  }

  editPod(before: Pod | undefined, now: Pod | undefined): void {
    this.#edit(this.state.observe.pod, before, now);
  }

  /**
   * Adds a Ready node with its DaemonSets' pods, and gives its name.
   * @param zone otherwise the group's emptiest
   */
  launch(groupName: string, zone?: string): string | undefined {
    const { prices, templates, now } = this.premises.up;
    const group = this.groups.find(({ name }) => name === groupName);
    const place = zone ?? group?.zones[emptiest(countsOf(group))];
    const template = templates.get(groupName)?.find((each) => each.zone === place);
    if (group === undefined || template === undefined) return undefined;
    const market = this.#nextMarket(group);
    const dearest = priceOfLaunch(prices, { ...group, market }, place)?.purchases[0]?.type.name;
    const offering = group.offerings.find(({ type }) => type.name === dearest) ?? group.offerings[0];
    const [name, id] = [`new node ${++this.#launched}`, `i-new${this.#launched}`];
    const labels = { ...template.node.labels, [hostnameLabel]: name };
    this.editNode(undefined, {
      ...template.node,
      ...{ name, uid: id, providerId: `aws:///${place}/${id}`, capacity: template.capacity, annotations: {} },
      ...{
        createdAt: now - dayMs,
        readyChangedAt: now - dayMs,
        deletedAt: undefined,
        ready: true,
        unschedulable: false,
      },
      labels: group.market === "mixed" ? withMarket(labels, market) : labels,
    });
    for (const [index, daemon] of template.daemons.entries()) {
      this.editPod(undefined, { ...daemon, name: `${id}-${index}`, uid: `${id}-${index}`, nodeName: name });
    }
    const instance: Instance = {
      ...{
        id,
        zone: template.zone,
        type: offering?.type.name,
        weight: offering?.weight ?? 1,
        source: offering?.source.id,
      },
      ...{ phase: "running", lifecycleState: "InService", healthy: true, protectedFromScaleIn: false },
    };
    this.#setMembers(group, [...group.instances, instance]);
    return name;
  }

  /** Removes a node and its instance, with the pods that are still on it. */
  terminate(name: string): void {
    const node = this.state.realNodes.get(name);
    for (const pod of [...(this.state.nodes.get(name)?.pods ?? [])]) this.editPod(pod, undefined);
    this.editNode(node, undefined);
    const id = instanceIdOf(node?.providerId);
    const group = this.groups.find(({ instances }) => instances.some((each) => each.id === id));
    if (group)
      this.#setMembers(
        group,
        group.instances.filter((each) => each.id !== id),
      );
  }

  /** Puts the successor of a pod that has gone on a node. */
  bind(pod: Pod, nodeName: string): void {
    this.editPod(undefined, { ...pod, nodeName, deletedAt: undefined });
    const node = this.state.realNodes.get(nodeName);
    // No event allocates its devices, so they would seem free.
    if (node && pod.shape.deviceClaims.length > 0) this.editNode(node, { ...node, unschedulable: true });
  }

  #isSumSpent(): boolean {
    return WholeBill.of(this.premises.up.prices, this.groups, this.state.realNodes.values()).isSumSpent;
  }

  #bill(isSumSpent: boolean): number {
    return this.premises.up.prices.bill(this.#purchasesOf(this.groups), isSumSpent).hourly;
  }

  /** Auto Scaling keeps a blended group at its On-Demand base and percentage. */
  #nextMarket(group: NodeGroup): Market {
    if (group.market !== "mixed") return group.market;
    const { base = 0, percent = 100 } = group.onDemand ?? {};
    const onDemand = this.#purchasesOf([group]).filter(({ market }) => market !== "spot");
    const wanted = base + Math.ceil((Math.max(0, group.instances.length + 1 - base) * percent) / 100);
    return onDemand.length < wanted ? "on-demand" : "spot";
  }

  #purchasesOf(groups: readonly NodeGroup[]): Purchase[] {
    const blended = groups.some(({ market }) => market === "mixed") ? [...this.state.realNodes.values()] : [];
    const labels = new Map(blended.map((node) => [instanceIdOf(node.providerId), node.labels]));
    return groups.flatMap((group) =>
      group.instances.map((each) => purchaseOf(this.premises.up.prices, group, each, labels.get(each.id))),
    );
  }

  #setMembers(group: NodeGroup, instances: readonly Instance[]): void {
    const units = (all: readonly Instance[]): number => all.reduce((sum, { weight }) => sum + weight, 0);
    const edited = { ...group, instances, desired: group.desired + units(instances) - units(group.instances) };
    this.assume({ groups: this.groups.map((each) => (each === group ? edited : each)) });
  }

  #edit<T>(observe: WatchHandler<T>, before: T | undefined, now: T | undefined): void {
    observe(now, before);
    this.#undo.push(() => observe(before, now));
  }
}
