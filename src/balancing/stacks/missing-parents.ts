import { gateways } from "../../api/gateway.ts";
import type { Problem } from "../../changes/problem.ts";
import type { Reporter } from "../../changes/reporter.ts";
import { seconds } from "../../common/clock.ts";
import { WorkQueue } from "../../kube/queue.ts";
import type { Cache } from "../../kube/watches.ts";
import { missingParents } from "./decide/missing-parents.ts";
import type { BalancingDeps } from "./deps.ts";

/** For a Gateway that is applied together with its routes. */
const patienceMs = seconds(5);
const scope = "missing parents";

/** These belong to no stack, so no reconcile reports them. */
export function missingParentProblems({ objects, settings }: Pick<BalancingDeps, "objects" | "settings">): Problem[] {
  const caches = objects.caches.gateway;
  const claimed = caches.gateways.values().filter((gateway) => objects.stacksOf(gateway).length > 0);
  const sets = caches.listenerSets.values();
  const watched = settings.flag("watch-namespace");
  const children = [...sets, ...[...caches.routes.values()].flatMap((cache) => cache.values())];
  return missingParents(
    children.filter(({ isDeleting }) => !isDeleting),
    {
      all: [...caches.gateways.values(), ...sets],
      served: claimed.flatMap((gateway) => [gateway, ...objects.view.gateways.listenerSets(gateway)]),
      isVisible: ({ kind, namespace }) =>
        (kind === gateways.kind ? caches.gateways : caches.listenerSets).fresh && (watched ?? namespace) === namespace,
    },
  );
}

/** Keeps them reported until `signal` aborts. */
export async function reportMissingParents(
  deps: BalancingDeps,
  reporter: Pick<Reporter, "report">,
  signal: AbortSignal,
): Promise<void> {
  const { clock, log } = deps.context;
  const { gateways: parents, classes, listenerSets, routes } = deps.objects.caches.gateway;
  const identityOf = ({ subject, evidence }: Problem): string => `${subject.uid} ${evidence}`;
  let seen = new Set<string>();
  // A problem is reported once two looks in a row have found it.
  async function handle(): Promise<void> {
    const found = missingParentProblems(deps);
    const lasting = found.filter((problem) => seen.has(identityOf(problem)));
    reporter.report(scope, lasting);
    seen = new Set(found.map(identityOf));
    if (lasting.length < found.length) lookSoon();
  }
  const queue: WorkQueue = new WorkQueue({ name: "missing-parents", workers: 1, clock, log, handle });
  const lookSoon = (): void => queue.addAfter(scope, patienceMs);
  const caches: Cache<unknown>[] = [parents, classes, listenerSets, ...routes.values()];
  const subscriptions = caches.flatMap((cache) => [cache.onChange(lookSoon), cache.onState(lookSoon)]);
  queue.add(scope);
  try {
    await queue.run(signal);
  } finally {
    for (const unsubscribe of subscriptions) unsubscribe();
  }
}
