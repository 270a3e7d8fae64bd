import { z } from "zod";
import type { Binding } from "../../../api/binding.ts";
import { keyOf } from "../../../api/ref.ts";
import { configMaps } from "../../../api/resources.ts";
import { canonicalAddress } from "../../../api/targets.ts";
import type { Problem } from "../../../changes/problem.ts";
import type { KubeClient } from "../../../kube/client.ts";
import { unlessForbidden } from "../../../kube/errors.ts";
import { type StateFormat, type StateLocation, StateStore } from "../../../kube/state.ts";

const fallbackFormat: StateFormat<string[]> = { name: "tracked-targets", version: 1, schema: z.array(z.string()) };

const nameOf = ({ namespace, name }: Binding): { namespace: string; name: string } => ({
  namespace,
  name: `aws-lbc-targets-${name}`,
});

function parse(text: string): string[] {
  const items = text.split(",").filter((item) => item !== "");
  return items.map((item) => item.trim().replace(/^.*(?=:\d+$)/, canonicalAddress));
}

interface TargetList {
  readonly keys: ReadonlySet<string>;
  readonly configMap: "present" | "absent" | "forbidden";
  readonly hasFallback: boolean;
}

/**
 * The targets that multi-cluster bindings registered, in upstream's ConfigMaps and upstream's format. While RBAC
 * forbids those, the lists are in Ballast's own state, so that targets keep following their pods.
 */
export class TrackedTargets {
  readonly #kube: KubeClient;
  readonly #fallback: StateStore<string[]>;
  /** By the binding's UID. */
  readonly #known = new Map<string, TargetList>();

  constructor(location: StateLocation) {
    this.#kube = location.kube;
    this.#fallback = new StateStore(location, fallbackFormat);
  }

  async of(binding: Binding): Promise<ReadonlySet<string>> {
    return (this.#known.get(binding.uid) ?? (await this.#read(binding))).keys;
  }

  /** All that these bindings may deregister. Undefined is everything: one of them owns the whole group. */
  async ownedBy(bindings: readonly Binding[]): Promise<ReadonlySet<string> | undefined> {
    if (!bindings.every(({ spec }) => spec.multiClusterTargetGroup)) return undefined;
    const lists = await Promise.all(bindings.map((binding) => this.of(binding)));
    return new Set(lists.flatMap((keys) => [...keys]));
  }

  /** As far as has been read. */
  lists(binding: Binding, key: string): boolean {
    return this.#known.get(binding.uid)?.keys.has(key) ?? false;
  }

  /** Has the forbidden ConfigMaps tried again, since RBAC may have changed. */
  recheck(): void {
    for (const [uid, { configMap }] of this.#known) if (configMap === "forbidden") this.#known.delete(uid);
  }

  problemsOf(binding: Binding): Problem[] {
    if (!binding.spec.multiClusterTargetGroup || this.#known.get(binding.uid)?.configMap !== "forbidden") return [];
    const evidence = `Ballast may not use ConfigMap ${keyOf(nameOf(binding))}, which lists this cluster's targets. Targets still follow the Service, but one that only that ConfigMap lists is not deregistered.`;
    const remedy = `Add ${binding.namespace} to the chart's rbac.multiClusterNamespaces, or set rbac.multiClusterTargetGroups=true for all namespaces.`;
    return [{ code: "TargetListForbidden", subject: binding, evidence, remedy }];
  }

  async store(binding: Binding, keys: ReadonlySet<string>): Promise<void> {
    const before = this.#known.get(binding.uid) ?? (await this.#read(binding));
    const isInPlace = before.configMap === (before.hasFallback ? "forbidden" : "present");
    if (isInPlace && before.keys.size === keys.size && [...keys].every((key) => before.keys.has(key))) return;
    // If a write fails, only another read can tell what is there.
    this.#known.delete(binding.uid);
    const sorted = [...keys].sort();
    const map = { metadata: nameOf(binding), data: { targets: sorted.join(",") } };
    const isForbiddenNow =
      before.configMap === "forbidden" ||
      (await unlessForbidden(this.#kube[before.configMap === "present" ? "replace" : "create"](configMaps, map))) ===
        "forbidden";
    if (isForbiddenNow) await this.#fallback.write(keyOf(binding), sorted);
    else if (before.hasFallback) await this.#fallback.delete(keyOf(binding));
    this.#known.set(binding.uid, {
      keys,
      configMap: isForbiddenNow ? "forbidden" : "present",
      hasFallback: isForbiddenNow,
    });
  }

  async remove(binding: Binding): Promise<void> {
    await unlessForbidden(this.#kube.delete(configMaps, nameOf(binding)));
    await this.#fallback.delete(keyOf(binding));
    this.#known.delete(binding.uid);
  }

  async #read(binding: Binding): Promise<TargetList> {
    const map = await unlessForbidden(this.#kube.get(configMaps, nameOf(binding)));
    const stored = await unlessForbidden(this.#fallback.read(keyOf(binding)));
    const fallback = stored !== "forbidden" && stored.state === "read" ? stored.value : undefined;
    const listed = map === "forbidden" ? [] : parse(map?.data?.targets ?? "");
    const configMap = map === "forbidden" ? map : map ? "present" : "absent";
    const list = { keys: new Set([...listed, ...(fallback ?? [])]), configMap, hasFallback: !!fallback } as const;
    this.#known.set(binding.uid, list);
    return list;
  }
}
