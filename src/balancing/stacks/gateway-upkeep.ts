// Keeps up what no Gateway's reconcile does: classes, configurations, and the status that a Gateway leaves behind.

import { gatewayClasses } from "../../api/gateway.ts";
import * as configuration from "../../api/gateway-configuration.ts";
import { keyOf } from "../../api/ref.ts";
import type { Resource } from "../../api/resources.ts";
import { minutes, seconds } from "../../common/clock.ts";
import { unlessForbidden, unlessNotFound } from "../../kube/errors.ts";
import { removeFinalizer } from "../../kube/finalizers.ts";
import { WorkQueue } from "../../kube/queue.ts";
import type { LeaderContext } from "../../runtime/controller.ts";
import type { Facts } from "../model/facts.ts";
import { runSuspendable } from "../model/suspend.ts";
import { finalizerOn, sourcesByName, upkeepOf } from "../sources/index.ts";
import type { BalancingDeps } from "./deps.ts";
import { problemsOfFailure } from "./failures.ts";
import { writeObjects } from "./object-writes.ts";
import { NamedSecrets } from "./secrets.ts";

const scope = "gateway upkeep";
/** A pass looks at every object, so a burst of changes shares one. */
const batchMs = 250;
/** An API server that is starting may not serve a CRD that it has. */
const absencePatienceMs = minutes(1);

/** Throws when a write has failed, after it has tried them all. */
async function keepUp(
  { objects, settings, context }: BalancingDeps,
  leader: LeaderContext,
  secrets: NamedSecrets,
): Promise<void> {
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

/** Without Gateways classes and configurations are not watched, so their finalizers would never be released. */
async function releaseFinalizers({ settings }: BalancingDeps, { kube }: LeaderContext): Promise<void> {
  const kinds: readonly Resource[] = [
    gatewayClasses,
    configuration.loadBalancerConfigurations,
    configuration.targetGroupConfigurations,
    configuration.listenerRuleConfigurations,
  ];
  for (const kind of kinds) {
    const namespace = kind.namespaced ? settings.flag("watch-namespace") : undefined;
    const all = await unlessForbidden(unlessNotFound(kube.list(kind, { namespace })));
    for (const { metadata } of all === "forbidden" ? [] : (all ?? [])) {
      if (metadata.finalizers?.includes(finalizerOn(kind)))
        await removeFinalizer(kube, kind, metadata, finalizerOn(kind));
    }
  }
}

/** Runs a pass after each change, while this replica leads. */
export async function runUpkeep(deps: BalancingDeps, leader: LeaderContext): Promise<void> {
  const { objects, context, settings } = deps;
  if (leader.dryRun || context.options("paused")) return;
  const { gateway, terminatingNamespaces, services } = objects.caches;
  /** While the cluster serves no Gateways. Infinity once the finalizers have been released. */
  let releaseAtMs: number | undefined;
  async function handle(): Promise<void> {
    if (gateway.gateways.state === "not-served") {
      leader.reporter.report(scope, []);
      releaseAtMs ??= context.clock.now() + absencePatienceMs;
      if (releaseAtMs === Number.POSITIVE_INFINITY) return;
      if (releaseAtMs > context.clock.now()) return queue.addAfter(scope, releaseAtMs - context.clock.now());
      await releaseFinalizers(deps, leader);
      releaseAtMs = Number.POSITIVE_INFINITY;
    } else if (gateway.gateways.fresh) {
      releaseAtMs = undefined;
      if (objects.isFresh(sourcesByName["alb-gateway"])) await keepUp(deps, leader, secrets);
      else queue.addAfter(scope, seconds(1));
    }
  }
  const queue: WorkQueue = new WorkQueue({
    name: "gateway-upkeep",
    workers: 1,
    clock: context.clock,
    log: context.log,
    backoff: { baseMs: 500, maxMs: minutes(2) },
    handle,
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
