import { serviceKeyOf } from "../../api/binding.ts";
import { sleep } from "../../common/clock.ts";
import { messageOf } from "../../common/errors.ts";
import { driftIntervalMs } from "../model/flags.ts";
import { groupKeyOf } from "./caches.ts";
import type { LeaderDeps } from "./groups/deps.ts";

/** A group whose endpoints changed this recently may have missed the change during the handover. */
const recentMs = 900_000;
const firstResyncPauseMs = 100;

interface ResyncHooks {
  /** Reads one group and reconciles it. */
  audit(key: string): Promise<void>;
  isAwake(key: string): boolean;
  /** Queues a reconcile, in which it reads for itself. */
  wake(key: string): void;
}

/** When the endpoints behind each group last changed. Nodes do not say, so their groups count as changed now. */
function lastChanges({ caches, clock }: LeaderDeps): Map<string, number> {
  const changes = new Map<string, number>();
  for (const binding of caches.bindings.values()) {
    const slices = binding.spec.targetType === "ip" ? caches.slicesOf(serviceKeyOf(binding)) : [];
    const times = slices.length > 0 ? slices.map(({ changedAt }) => changedAt ?? clock.now()) : [clock.now()];
    const key = groupKeyOf(binding);
    changes.set(key, Math.max(changes.get(key) ?? 0, ...times));
  }
  return changes;
}

async function succeeds({ log }: LeaderDeps, read: Promise<void>): Promise<boolean> {
  try {
    await read;
    return true;
  } catch (error) {
    log.debug({ error: messageOf(error) }, "a read of the drift check failed");
    return false;
  }
}

async function firstResync(deps: LeaderDeps, groups: ResyncHooks): Promise<void> {
  const { clock } = deps;
  const { signal } = deps.leader;
  for (const [key, changedAt] of [...lastChanges(deps)].sort(([, a], [, b]) => b - a)) {
    if (signal.aborted) return;
    if (groups.isAwake(key) || deps.handover.digestOf(key)) continue;
    if (!(await succeeds(deps, groups.audit(key)))) {
      groups.wake(key);
      await sleep(clock, 1000, signal);
    } else if (clock.now() - changedAt > recentMs) {
      await sleep(clock, firstResyncPauseMs, signal);
    }
  }
}

/** Reads each group that was not handed over, and then compares AWS with the desired state at every drift interval. */
export async function resync(deps: LeaderDeps, groups: ResyncHooks): Promise<void> {
  const { clock, settings, rules, caches, handover } = deps;
  const { signal } = deps.leader;
  await firstResync(deps, groups);
  const intervalMs = driftIntervalMs(settings);
  while (intervalMs > 0 && !signal.aborted) {
    const places = new Map(
      caches.bindings
        .values()
        .map(groupKeyOf)
        .map((key) => [key, handover.placeOf(key)]),
    );
    const keys = [...places].sort(([, a], [, b]) => a - b).map(([key]) => key);
    const startedAt = clock.now();
    const reads = [...keys.map((key) => () => groups.audit(key)), () => rules.audit()];
    for (const [index, read] of reads.entries()) {
      await sleep(clock, startedAt + (intervalMs * (index + 1)) / reads.length - clock.now(), signal);
      if (signal.aborted) return;
      await succeeds(deps, read());
    }
  }
}
