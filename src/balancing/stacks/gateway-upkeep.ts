// Keeps up what no Gateway's reconcile does: classes, configurations, and the status that a Gateway leaves behind.

import { keyOf } from "../../api/ref.ts";
import { minutes, seconds } from "../../common/clock.ts";
import { WorkQueue } from "../../kube/queue.ts";
import type { LeaderContext } from "../../runtime/controller.ts";
import type { Facts } from "../model/facts.ts";
import { runSuspendable } from "../model/suspend.ts";
import { sourcesByName, upkeepOf } from "../sources/index.ts";
import type { BalancingDeps } from "./deps.ts";
import { problemsOfFailure } from "./failures.ts";
import { writeObjects } from "./object-writes.ts";
import { NamedSecrets } from "./secrets.ts";

const scope = "gateway upkeep";
/** A pass looks at every object, so a burst of changes shares one. */
const batchMs = 250;

/** One pass over all the objects. It throws when a write has failed, after it has tried them all. */
export async function keepUp(
  { objects, settings, context }: BalancingDeps,
  leader: LeaderContext,
  secrets: NamedSecrets,
): Promise<void> {
  if (leader.dryRun || context.options("paused")) return;
  const { gateway, terminatingNamespaces } = objects.caches;
  const asked = new Set<string>();
  const secret: Facts["secret"] = (namespace, name) => {
    asked.add(keyOf({ namespace, name }));
    return secrets.read(scope, namespace, name);
  };
  const { writes, problems } = await runSuspendable(() =>
    upkeepOf({
      classes: gateway.classes.values(),
      gateways: gateway.gateways.values(),
      listenerSets: gateway.listenerSets.values(),
      routes: [...gateway.routes.values()].flatMap((cache) => cache.values()),
      loadBalancerConfigurations: gateway.loadBalancerConfigurations.values(),
      targetGroupConfigurations: gateway.targetGroupConfigurations.values(),
      listenerRuleConfigurations: gateway.listenerRuleConfigurations.values(),
      isTerminating: (namespace) => terminatingNamespaces.get(namespace) === true,
      view: objects.view,
      facts: { secret },
      settings,
      nowMs: context.clock.now(),
    }),
  );
  secrets.keepOnly(scope, asked);
  const failures = await writeObjects(leader, writes);
  leader.reporter.report(scope, [...problems, ...failures.flatMap((failure) => problemsOfFailure(failure, []))]);
  if (failures[0]) throw failures[0].error;
}

/** Runs a pass after each change, while this replica leads. */
export async function runUpkeep(deps: BalancingDeps, leader: LeaderContext): Promise<void> {
  const { objects, context, settings } = deps;
  const { gateway, terminatingNamespaces, services } = objects.caches;
  const queue: WorkQueue = new WorkQueue({
    name: "gateway-upkeep",
    workers: 1,
    clock: context.clock,
    log: context.log,
    backoff: { baseMs: 500, maxMs: minutes(2) },
    async handle(): Promise<void> {
      if (!gateway.gateways.fresh) return leader.reporter.report(scope, []);
      if (!objects.isFresh(sourcesByName["alb-gateway"])) return queue.addAfter(scope, seconds(1));
      await keepUp(deps, leader, secrets);
    },
    // It has been reported on the objects.
    onError: () => {},
  });
  const soon = (): void => queue.addAfter(scope, batchMs);
  const secrets = new NamedSecrets(context.watches, settings.flag("required-secrets-label") ?? {}, soon);
  const subscriptions = [
    ...[...gateway.watched.values()].flatMap((cache) => [cache.onChange(soon), cache.onState(soon)]),
    terminatingNamespaces.onChange(soon),
    services.onChange((now) => now ?? soon()),
  ];
  queue.add(scope);
  try {
    await queue.run(leader.signal);
  } finally {
    for (const unsubscribe of subscriptions) unsubscribe();
    secrets.stop();
  }
}
