import { matchesRequirement } from "../../../api/selector.ts";
import type { PodSpec, ResourceQuota } from "../../../api/wire.ts";
import { Counter } from "../../../common/counter.ts";
import type { Resources } from "../../fit/index.ts";
import { amountOf } from "./pods.ts";

type Scope = { readonly scopeName: string; readonly operator: string; readonly values?: readonly string[] };

function looksAtOtherNamespaces({ affinity }: PodSpec): boolean {
  return [affinity?.podAffinity, affinity?.podAntiAffinity]
    .flatMap((rules) => [
      ...(rules?.requiredDuringSchedulingIgnoredDuringExecution ?? []),
      ...(rules?.preferredDuringSchedulingIgnoredDuringExecution ?? []).map(({ podAffinityTerm }) => podAffinityTerm),
    ])
    .some(({ namespaces, namespaceSelector }) => namespaces?.length || namespaceSelector);
}

function isInScope({ scopeName, operator, values }: Scope, spec: PodSpec, requests: Resources): boolean {
  const isBestEffort = !requests.cpu && !requests.memory;
  const { priorityClassName: name, activeDeadlineSeconds } = spec;
  const answers = new Map([
    ["Terminating", activeDeadlineSeconds !== undefined],
    ["NotTerminating", activeDeadlineSeconds === undefined],
    ["BestEffort", isBestEffort],
    ["NotBestEffort", !isBestEffort],
    ["CrossNamespacePodAffinity", looksAtOtherNamespaces(spec)],
    ["PriorityClass", matchesRequirement({ key: "name", operator, values }, name ? { name } : {})],
  ]);
  return answers.get(scopeName) ?? false;
}

function covers({ spec: quota }: ResourceQuota, spec: PodSpec, requests: Resources): boolean {
  const named = (quota?.scopes ?? []).map((scopeName) => ({ scopeName, operator: "Exists" }));
  return [...named, ...(quota?.scopeSelector?.matchExpressions ?? [])].every((one) => isInScope(one, spec, requests));
}

/** Shares what ResourceQuotas have left of requests among buffers. Room that no pod may use is not worth a node. */
export class QuotaAllowance {
  readonly #quotasIn: (namespace: string) => readonly ResourceQuota[];
  readonly #taken = new Counter<string>();

  constructor(quotasIn: (namespace: string) => readonly ResourceQuota[]) {
    this.#quotasIn = quotasIn;
  }

  /** How many of `wanted` pods the quotas admit, the names of those that admit fewer, and a function that takes them. */
  offer(
    namespace: string,
    spec: PodSpec,
    requests: Resources,
    wanted: number,
  ): { count: number; limitedBy: string[]; take(): void } {
    const bounds = this.#quotasIn(namespace)
      .filter((quota) => covers(quota, spec, requests))
      .flatMap(({ metadata: { name }, status }) =>
        Object.entries(status?.hard ?? {}).flatMap(([key, hard]) => {
          const resource = key.replace(/^requests\./, "");
          const [each, id] = [requests[resource], `${namespace}/${name}/${key}`];
          const left = (amountOf(resource, hard) ?? 0) - (amountOf(resource, status?.used?.[key]) ?? 0);
          return each ? [{ name, id, each, most: Math.max(0, Math.floor((left - this.#taken.get(id)) / each)) }] : [];
        }),
      );
    const count = Math.min(wanted, ...bounds.map(({ most }) => most));
    return {
      count,
      limitedBy: [...new Set(bounds.filter(({ most }) => most < wanted).map(({ name }) => name))].sort(),
      take: () => {
        for (const { id, each } of bounds) this.#taken.add(id, each * count);
      },
    };
  }
}
