import { zoneLabel } from "../../../api/well-known.ts";
import { type Labels, type NodeInfo, type Resources, type Selector, selects } from "../../fit/index.ts";
import type { Template } from "../../groups/decide/group.ts";
import type { LaunchInput } from "../../launches/decide/input.ts";
import { type Counts, sum } from "./zones.ts";

/** A CapacityQuota. */
export interface NodeQuota {
  readonly name: string;
  readonly selector: Selector;
  /** On the capacity of the nodes that it selects, and on their count as `nodes`. */
  readonly limits: ReadonlyMap<string, number>;
}

/** One limit of one quota, and what present and upcoming nodes use of it. */
export interface QuotaLimit {
  readonly quota: NodeQuota;
  readonly resource: string;
  readonly limit: number;
  readonly used: number;
}

/** Amounts, in the order of the limits. */
export type Charges = readonly number[];

interface Counted {
  readonly labels: Labels;
  readonly capacity: Resources;
}

function chargeOf({ selector }: NodeQuota, resource: string, { labels, capacity }: Counted): number {
  if (!selects(selector, labels)) return 0;
  return resource === "nodes" ? 1 : Object.hasOwn(capacity, resource) ? (capacity[resource] ?? 0) : 0;
}

export function usedBy(quota: NodeQuota, nodes: readonly Counted[]): Map<string, number> {
  const total = (resource: string): number => nodes.reduce((sum, node) => sum + chargeOf(quota, resource, node), 0);
  return new Map([...quota.limits.keys()].map((resource) => [resource, total(resource)]));
}

/** As a Kubernetes quantity, exactly. */
export function describeQuotaAmount(resource: string, amount: number): string {
  if (resource === "cpu") return amount % 1000 === 0 ? `${amount / 1000}` : `${amount}m`;
  const isBytes = /^(memory|ephemeral-storage|hugepages-.*)$/.test(resource) && amount > 0;
  const power = isBytes ? [4, 3, 2, 1].find((each) => amount % 1024 ** each === 0) : undefined;
  return power ? `${amount / 1024 ** power}${"KMGT"[power - 1]}i` : `${amount}`;
}

const possibleNodes = (templates: readonly Template[]): Counted[] =>
  templates
    .flatMap((template) => [template, ...template.variants])
    .map(({ node, capacity }) => ({ labels: node.labels, capacity }));

const mostOf = (quota: NodeQuota, resource: string, nodes: readonly Counted[]): number =>
  Math.max(0, ...nodes.map((node) => chargeOf(quota, resource, node)));

/** A node that is about to be removed counts until it has gone. One that is starting may not yet show its GPUs. */
export function quotaLimitsOf(
  {
    quotas = [],
    state,
    templates,
  }: Pick<LaunchInput, "state" | "templates"> & { readonly quotas?: readonly NodeQuota[] },
  upcoming: ReadonlyMap<NodeInfo, string>,
): QuotaLimit[] {
  if (quotas.length === 0) return [];
  const present = [...state.realNodes.values()].filter(({ name }) => {
    const info = state.nodes.get(name);
    return !info || !upcoming.has(info);
  });
  const coming = [...upcoming].map(([{ name, node }, group]): Counted[] => {
    const inZone = (templates.get(group) ?? []).filter(({ zone }) => zone === node.labels[zoneLabel]);
    const real = state.realNodes.get(name);
    return real
      ? [{ labels: node.labels, capacity: { ...node.allocatable, ...real.capacity } }]
      : possibleNodes(inZone);
  });
  return quotas.flatMap((quota) =>
    [...usedBy(quota, present)].map(([resource, used]) => ({
      quota,
      resource,
      limit: quota.limits.get(resource) ?? 0,
      used: coming.reduce((sum, nodes) => sum + mostOf(quota, resource, nodes), used),
    })),
  );
}

/** A launch would exceed a quota. */
export interface QuotaExcess {
  readonly quota: NodeQuota;
  /** For each of its limits, the total with the launch, and what each further node would add. */
  readonly needs: readonly (QuotaLimit & { readonly total: number; readonly each: number })[];
}

/** What a group's new nodes count for. AWS picks their type, and unless it is named their zone, so it is the most. */
export class GroupCharges {
  readonly #limits: readonly QuotaLimit[];
  readonly #anywhere: Charges;
  readonly #byZone: readonly Charges[];

  constructor(limits: readonly QuotaLimit[], zones: readonly string[], templates: readonly Template[]) {
    const worstOf = (some: readonly Template[]): Charges =>
      limits.map(({ quota, resource }) => mostOf(quota, resource, possibleNodes(some)));
    this.#limits = limits;
    this.#anywhere = worstOf(templates);
    this.#byZone = zones.map((name) => worstOf(templates.filter(({ zone }) => zone === name)));
  }

  /** Some quota selects only some of the group's zones. */
  get varyByZone(): boolean {
    return this.#byZone.some((charges) => charges.some((charge, index) => charge !== this.#anywhere[index]));
  }

  /** @param named those of the nodes that are launched into a zone by name */
  of(nodes: number, named: Counts = []): Charges {
    return this.#anywhere.map((each, index) =>
      named.reduce(
        (total, count, zone) => total + count * (this.#byZone[zone]?.[index] ?? 0),
        (nodes - sum(named)) * each,
      ),
    );
  }

  /** The first quota that `wanted`, in place of `before`, would take further past a limit. */
  excess(planned: Charges, wanted: Charges, before: Charges = []): QuotaExcess | undefined {
    const needs = this.#limits.map((limit, index) => {
      const added = (wanted[index] ?? 0) - (before[index] ?? 0);
      return { ...limit, added, total: limit.used + (planned[index] ?? 0) + added, each: this.#anywhere[index] ?? 0 };
    });
    const quota = needs.find(({ added, total, limit }) => added > 0 && total > limit)?.quota;
    return quota && { quota, needs: needs.filter((need) => need.quota === quota && need.each > 0) };
  }
}
