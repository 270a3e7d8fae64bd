import { gateways } from "../../api/gateway.ts";
import type { Problem } from "../../changes/problem.ts";
import type { Reporter } from "../../changes/reporter.ts";
import { seconds } from "../../common/clock.ts";
import { WorkQueue } from "../../kube/queue.ts";
import type { Cache } from "../../kube/watches.ts";
import { missingParents } from "./decide/missing-parents.ts";
import { missingTargets } from "./decide/missing-targets.ts";
import type { BalancingDeps } from "./deps.ts";

/** For a Gateway that is applied together with its routes. */
const patienceMs = seconds(5);
const scope = "missing parents";

function missingParentProblems({ objects, settings }: Pick<BalancingDeps, "objects" | "settings">): Problem[] {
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

/** Where Ballast serves no Gateway, the configurations may be another controller's. */
function missingTargetProblems({ objects }: Pick<BalancingDeps, "objects">): Problem[] {
  const { services, gateway: caches } = objects.caches;
  const configurations = caches.targetGroupConfigurations.values();
  const isKnown = [services, caches.gateways, caches.loadBalancerConfigurations].every(({ fresh }) => fresh);
  const all = caches.gateways.values();
  if (configurations.length === 0 || !isKnown || all.every((one) => objects.stacksOf(one).length === 0)) return [];
  return missingTargets(configurations, {
    backends: [...services.values(), ...all],
    balancerConfigurations: caches.loadBalancerConfigurations.values(),
  });
}

/** Of the objects that name something which does not exist. They belong to no stack, so no reconcile reports them. */
export const danglingReferenceProblems = (deps: Pick<BalancingDeps, "objects" | "settings">): Problem[] => [
  ...missingParentProblems(deps),
  ...missingTargetProblems(deps),
];

/** Keeps them reported until `signal` aborts. */
export async function reportDanglingReferences(
  deps: BalancingDeps,
  reporter: Pick<Reporter, "report">,
  signal: AbortSignal,
): Promise<void> {
  const { clock, log } = deps.context;
  const { gateway, services } = deps.objects.caches;
  const identityOf = ({ subject, evidence }: Problem): string => `${subject.uid} ${evidence}`;
  let seen = new Set<string>();
  // A problem is reported once two looks in a row have found it.
  async function handle(): Promise<void> {
    const found = danglingReferenceProblems(deps);
    const lasting = found.filter((problem) => seen.has(identityOf(problem)));
    reporter.report(scope, lasting);
    seen = new Set(found.map(identityOf));
    if (lasting.length < found.length) lookSoon();
  }
  const queue: WorkQueue = new WorkQueue({ name: "missing-parents", workers: 1, clock, log, handle });
  const lookSoon = (): void => queue.addAfter(scope, patienceMs);
  const caches: Cache<unknown>[] = [...gateway.watched.values()];
  const subscriptions = caches.flatMap((cache) => [cache.onChange(lookSoon), cache.onState(lookSoon)]);
  subscriptions.push(services.onChange((now, before) => (now && before ? undefined : lookSoon())));
  queue.add(scope);
  try {
    await queue.run(signal);
  } finally {
    for (const unsubscribe of subscriptions) unsubscribe();
  }
}
