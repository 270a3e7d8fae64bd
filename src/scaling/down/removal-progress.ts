import { keyOf } from "../../api/ref.ts";
import { messageOf } from "../../common/errors.ts";
import { listInWords } from "../../common/text.ts";
import { loneReplicaOf, stopsNeedlessly } from "../drain/decide/surge.ts";
import { nodeRef, type Pod } from "../fit/index.ts";
import { closureOf } from "./decide/budget-use.ts";
import { causeOf } from "./decide/changes.ts";
import { exemptionOf, protectionOf } from "./decide/exemptions.ts";
import type { ShrinkableGroup } from "./decide/input.ts";
import { optionsOfGroup } from "./decide/options.ts";
import type { Candidate } from "./decide/unneeded-nodes.ts";
import type { ScaleDownDeps } from "./deps.ts";
import type { LedgerEntry } from "./removal-ledger.ts";

/** How far one removal has got, and so what it has taken from the budgets and what may still stop it. */
export class RemovalProgress {
  hasBegun = false;
  readonly #deps: ScaleDownDeps;
  readonly #candidate: Candidate;
  readonly #entry: LedgerEntry | undefined;
  #evictions = 0;

  constructor(deps: ScaleDownDeps, candidate: Candidate, entry: LedgerEntry | undefined) {
    this.#deps = deps;
    this.#candidate = candidate;
    this.#entry = entry;
  }

  async begin(): Promise<void> {
    if (this.hasBegun) return;
    const { reporter, workloads } = this.#deps;
    const { node, evictable, options } = this.#candidate;
    await this.#entry?.save();
    this.hasBegun = true;
    reporter.note(nodeRef(node), "ScaleDown", `Being removed, because ${causeOf(this.#candidate).detail}.`);
    const stopping = evictable.flatMap((pod) => {
      const lone = loneReplicaOf(pod, workloads, options.surges);
      return lone?.surges === false ? [`pod ${keyOf(pod)} (${lone.why})`] : [];
    });
    if (stopping.length > 0)
      reporter.note(nodeRef(node), "LoneReplica", `No replacement can start first for ${listInWords(stopping)}.`);
  }

  /** DaemonSet and expendable pods do not count. */
  countEviction({ uid }: Pod): void {
    if (this.#candidate.evictable.some((pod) => pod.uid === uid)) this.#evictions += 1;
  }

  /** Why it is to stop where it is, by the caches. @param group as it was last read */
  exemption(group: ShrinkableGroup | undefined, aboutToEvict: Pod | undefined): string | undefined {
    const { state, workloads, policy, clock } = this.#deps;
    const { node, options } = this.#candidate;
    const now = clock.now();
    const exemption =
      exemptionOf(state.realNodes.get(node.name) ?? node, now) ??
      protectionOf(workloads.protectedOn?.(node.name) ?? [], now);
    if (exemption) return exemption.text;
    if (aboutToEvict && stopsNeedlessly(aboutToEvict, workloads, options.surges))
      return `pod ${keyOf(aboutToEvict)} is its workload's only Ready replica now`;
    if (this.#evictions > 0) return undefined;
    return closureOf((group ? optionsOfGroup(group, policy.groupDefaults) : options).budgets, this.#candidate, now);
  }

  /** If the write fails, the stored record keeps the larger count. */
  async end(isRemoved: boolean): Promise<void> {
    await this.#entry?.end(this.#evictions, isRemoved).catch((error: unknown) => {
      this.#deps.log.debug({ error: messageOf(error) }, "could not record the end of a removal");
    });
  }
}
