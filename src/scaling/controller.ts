import { pods as podKind, refTo } from "../api/resources.ts";
import { AwsError } from "../aws/errors.ts";
import { explainError } from "../changes/failure.ts";
import { messageOf } from "../common/errors.ts";
import { KubeError } from "../kube/errors.ts";
import { StateRefusedError } from "../kube/state.ts";
import type { Controller, ControllerContext, ControllerDefinition, LeaderContext } from "../runtime/controller.ts";
import { metricsRoute } from "../runtime/http.ts";
import { createScalingDeps, type ScalingDeps } from "./deps.ts";
import { readScaleDownOptions } from "./down/flags.ts";
import type { Pod } from "./fit/index.ts";
import { readScalingFlags, scalingFlags } from "./flags.ts";
import { scalingGates } from "./foreign-flags.ts";
import { checkGroupFlags } from "./groups/index.ts";
import { checkQueueRegion } from "./interruptions/index.ts";
import { AutoscalerLoop } from "./loop.ts";
import { PodBatcher } from "./pod-batcher.ts";
import { LivenessCheck } from "./status/liveness-check.ts";
import { ScalingMetrics } from "./status/metrics.ts";
import { needsNode } from "./up/decide/pod-groups.ts";

interface Instruments {
  readonly health: LivenessCheck;
  readonly metrics: ScalingMetrics;
}

/** @returns how long to pause before the next iteration, unless it failed */
async function runIteration(
  { statusRef, log, namespace }: ScalingDeps,
  { reporter, signal }: LeaderContext,
  { health, metrics }: Instruments,
  iterate: () => ReturnType<AutoscalerLoop["run"]>,
): Promise<number | undefined> {
  try {
    const { nextInMs, stale } = await metrics.timed("main", iterate);
    if (stale !== undefined) metrics.iterationFailed("cloudProviderError");
    health.iterationEnded(stale);
    reporter.report("pass", []);
    return nextInMs;
  } catch (error) {
    if (signal.aborted) return undefined;
    const isKube = error instanceof KubeError || error instanceof StateRefusedError;
    if (error instanceof AwsError) metrics.iterationFailed("cloudProviderError");
    else metrics.iterationFailed(isKube ? "apiCallError" : "internalError");
    log.debug({ err: error }, "a loop iteration failed");
    health.iterationEnded(messageOf(error));
    const { evidence: cause, remedy } = explainError(
      error,
      `Let Ballast create and update ConfigMaps in ${namespace}. No node is added unless its launch can be recorded.`,
    );
    const evidence = `A loop iteration of the autoscaler failed: ${cause}`;
    reporter.report("pass", [{ code: "PassFailed", subject: statusRef, evidence, remedy }]);
    return undefined;
  }
}

async function lead(deps: ScalingDeps, leader: LeaderContext, instruments: Instruments): Promise<void> {
  const { clock, pods, options, policy } = deps;
  const batcher = new PodBatcher(clock, leader.signal);
  let hasDemand = true;
  const loop = new AutoscalerLoop(deps, leader, instruments.metrics, (forDemand = false) => {
    hasDemand ||= forDemand;
    batcher.trigger();
  });
  const isWaiting = (pod: Pod | undefined): boolean => pod !== undefined && !pod.nodeName && needsNode(pod, policy);
  const unsubscribe = pods.onChange((now, before) => {
    if (!isWaiting(now) || isWaiting(before)) return;
    hasDemand = true;
    if (options("frequent-loops-enabled")) batcher.trigger();
  });
  const interruptions = loop.handleInterruptions();
  instruments.health.startLeading();
  try {
    while (!leader.signal.aborted) {
      const hadDemand = hasDemand;
      hasDemand = false;
      const pauseMs = await runIteration(deps, leader, instruments, () => loop.run(hadDemand));
      await batcher.wait(pauseMs ?? options("scan-interval"));
    }
  } finally {
    unsubscribe();
    instruments.health.stopLeading();
    await Promise.all([loop.idle(), interruptions]);
  }
}

async function create(context: ControllerContext): Promise<Controller | undefined> {
  if (!checkGroupFlags(context.given)) {
    context.log.info("the autoscaler is idle, as neither --nodes nor --node-group-auto-discovery names a group");
    return undefined;
  }
  const deps = createScalingDeps(context);
  const { options, clock } = deps;
  checkQueueRegion(options("interruption-queue"), context.aws.region);
  await deps.prices.open();
  const metrics = new ScalingMetrics(context.metrics, options, clock);
  context.aws.metrics.onCall((outcome) => metrics.awsCall(outcome));
  const health = new LivenessCheck(clock, {
    inactivityMs: options("max-inactivity"),
    failingMs: options("max-failing-time"),
    startupMs: options("max-startup-time"),
  });
  const routes = { ...metricsRoute(context.metrics), "/health-check": () => health.answer() };
  return {
    eventSource: "cluster-autoscaler",
    endpoints: [{ flag: "--address", address: options("address"), routes }],
    lease: {
      enabled: options("leader-elect"),
      namespace: options("namespace"),
      name: options("leader-elect-resource-name"),
      durationMs: options("leader-elect-lease-duration"),
      renewDeadlineMs: options("leader-elect-renew-deadline"),
      retryMs: options("leader-elect-retry-period"),
    },
    waiting: () =>
      [...deps.state.pending.values()].filter((pod) => needsNode(pod, deps.policy)).map((pod) => refTo(podKind, pod)),
    lead: (leader) => lead(deps, leader, { health, metrics }),
  };
}

export const autoscalerController: ControllerDefinition = {
  name: "autoscaler",
  flags: scalingFlags,
  gates: scalingGates,
  check({ given }) {
    readScalingFlags(given);
    checkGroupFlags(given);
    readScaleDownOptions(given);
  },
  create,
};
