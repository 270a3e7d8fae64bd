import { messageOf } from "../../common/errors.ts";
import { WarnOnce } from "../../common/log.ts";
import { type StateFormat, StateRecord } from "../../kube/state.ts";
import type { ScaleDownGroups } from "./decide/input.ts";
import { optionsOfGroup } from "./decide/options.ts";
import { type PastRemoval, type RemovalHistory, removalHistorySchema, resumedIn } from "./decide/removal-history.ts";
import type { Candidate } from "./decide/unneeded-nodes.ts";
import type { ScaleDownDeps } from "./deps.ts";

const removalsFormat: StateFormat<RemovalHistory> = { name: "removals", version: 1, schema: removalHistorySchema };

/** What fits in the ConfigMap. */
const mostRemovals = 2500;

export type LedgerDeps = Pick<ScaleDownDeps, "kube" | "namespace" | "lease" | "policy" | "clock" | "log">;

/** The stored history that rates are counted from. Nothing is read or written while no budget has a rate. */
export class RemovalLedger {
  readonly #deps: LedgerDeps;
  readonly #warning = new WarnOnce();
  #configMap: StateRecord<RemovalHistory> | undefined;
  #history: RemovalHistory | undefined;

  constructor(deps: LedgerDeps) {
    this.#deps = deps;
  }

  /** Without what no rate counts any more. While the record cannot be read, no rate has room. */
  async read({ groups }: ScaleDownGroups): Promise<RemovalHistory | undefined> {
    const { policy, clock, log } = this.#deps;
    const budgets = groups.flatMap((group) => optionsOfGroup(group, policy.groupDefaults).budgets);
    const periods = new Set(budgets.flatMap(({ rates }) => rates.map(({ periodMs }) => periodMs)));
    if (periods.size === 0) return undefined;
    try {
      this.#history ??= await this.#load();
    } catch (error) {
      log[this.#warning.levelFor(messageOf(error))](
        { error: messageOf(error) },
        "could not read the record of removals",
      );
      return { removals: [], lostAt: Number.POSITIVE_INFINITY };
    }
    // A day at least, so that neither a long drain nor a slip in a tag erases anything.
    const since = clock.now() - Math.max(86_400_000, ...periods);
    this.#history = {
      ...this.#history,
      removals: this.#history.removals.filter(({ at }) => at > since).slice(-mostRemovals),
    };
    return this.#history;
  }

  async #load(): Promise<RemovalHistory> {
    const { kube, namespace, lease, clock, log } = this.#deps;
    this.#configMap ??= new StateRecord({ kube, namespace, owner: lease.replace(/^.*\//, "") }, removalsFormat);
    const stored = await this.#configMap.read();
    if (stored.state === "newer") throw new Error(stored.reason);
    if (stored.state !== "lost") return stored.state === "read" ? stored.value : { removals: [] };
    log.warn(stored.reason);
    const history = { removals: [], lostAt: clock.now() };
    await this.#configMap.write(history);
    return history;
  }

  /** Counts a removal with all the evictions that it plans. One that an earlier leader began is counted already. */
  begin({ node, group, evictable, removalReason, options, isUndo }: Candidate): LedgerEntry | undefined {
    if (!this.#history || isUndo || !options.budgets.some(({ rates }) => rates.length > 0)) return undefined;
    const inherited = resumedIn(this.#history, node);
    let own = inherited;
    const planned = Math.max(evictable.length, inherited?.evictions ?? 0);
    const put = (news?: Pick<PastRemoval, "evictions" | "hasEnded">): void => {
      const same = { node: node.name, group: group.name, reason: removalReason, at: this.#deps.clock.now() };
      const others = this.#history?.removals.filter((past) => past !== own) ?? [];
      own = news && { ...same, ...news };
      this.#history = { ...this.#history, removals: own ? [...others, own] : others };
    };
    const save = async (): Promise<void> => this.#history && this.#configMap?.write(this.#history);
    put({ evictions: planned, hasEnded: false });
    return {
      save,
      end(evicted, isRemoved) {
        const evictions = inherited ? planned : evicted;
        put(isRemoved || evictions > 0 ? { evictions, hasEnded: true } : undefined);
        return save();
      },
    };
  }
}

export interface LedgerEntry {
  /** Must succeed before anything is disrupted. */
  save(): Promise<void>;
  /** Leaves only what really happened. */
  end(evicted: number, isRemoved: boolean): Promise<void>;
}
