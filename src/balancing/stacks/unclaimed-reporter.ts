import { seconds } from "../../common/clock.ts";
import { WorkQueue } from "../../kube/queue.ts";
import type { Cache } from "../../kube/watches.ts";
import type { Member } from "../model/objects.ts";
import { sourceOf } from "../sources/index.ts";
import type { Health } from "./decide/health.ts";
import { hasFinalizer, isTaken, isUnclaimedReason, unclaimedScope } from "./decide/unclaimed.ts";
import type { BalancingDeps } from "./deps.ts";
import type { StatusWriter } from "./status.ts";

/** For a class that is applied together with its objects, and for the shard that serves it. */
const leastPatienceMs = seconds(5);

interface Watched {
  readonly kind: string;
  readonly cache: Cache<Member>;
  /** Undefined where health is not annotated. */
  readonly shown: Cache<Health> | undefined;
}

/** Reports the objects of one kind that no controller has taken, until `signal` aborts. They belong to no stack. */
export async function reportUnclaimed(
  { context: { clock, log }, objects }: BalancingDeps,
  { kind, cache, shown }: Watched,
  status: Pick<StatusWriter, "report">,
  signal: AbortSignal,
): Promise<void> {
  const reported = new Set<string>();
  async function handle(key: string): Promise<void> {
    const [object, reason] = [cache.get(key), shown?.get(key)?.reason];
    if (object && !objects.isFresh(sourceOf(object))) return queue.addAfter(key, seconds(1));
    // A shard that finds an object invalid adds no finalizer, but says so.
    const isAnswered = reason !== undefined && !isUnclaimedReason(reason);
    const found = object && !isAnswered ? objects.unclaimed(object) : undefined;
    const leftMs = object && found ? Math.max(found.dueAt, object.createdAt + leastPatienceMs) - clock.now() : 0;
    if (leftMs > 0) queue.addAfter(key, leftMs);
    const problems = found && leftMs <= 0 ? [found.problem] : [];
    status.report(unclaimedScope(kind, key), problems);
    if (problems.length > 0) reported.add(key);
    else reported.delete(key);
  }
  const queue: WorkQueue = new WorkQueue({ name: "unclaimed", workers: 1, clock, log, handle });
  const add = (key: string): void => {
    if (reported.has(key) || isUnclaimedReason(shown?.get(key)?.reason ?? "") || mayBeUnclaimed(cache.get(key)))
      queue.add(key);
  };
  const addAll = (): void => cache.keys().forEach(add);
  const subscriptions = [
    cache.onChange((now, before, key) => {
      add(key);
      if (now && isTaken(now) && before && !isTaken(before)) for (const other of reported) queue.add(other);
    }),
    shown?.onChange((_now, _before, key) => add(key)),
    objects.caches.classes.onChange(addAll),
    objects.caches.gateway.classes.onChange(addAll),
  ];
  addAll();
  try {
    await queue.run(signal);
  } finally {
    for (const unsubscribe of subscriptions) unsubscribe?.();
  }
}

const mayBeUnclaimed = (object: Member | undefined): boolean => object !== undefined && !hasFinalizer(object);
