// Plays a sequence against a controller, under the checker.

import { setTimeout as pause } from "node:timers/promises";
import { mutatingWebhookConfigurations } from "../../../src/api/resources.ts";
import { sleep } from "../../../src/common/clock.ts";
import { messageOf } from "../../../src/common/errors.ts";
import { installGatewayApi } from "../../gateway-api.ts";
import { Teardown } from "../../host/teardown.ts";
import { type Sandbox, type SandboxOptions, startSandbox } from "../../index.ts";
import { applyManifests } from "../../manifests.ts";
import { describeLoss, describeViolation, TrafficChecker } from "../index.ts";
import type { App } from "./app.ts";
import { Apps, prepareAccount } from "./apps.ts";
import type { ControllerSetup } from "./controllers.ts";
import { Nodes } from "./nodes.ts";
import type { Operation, Sequence } from "./operations.ts";
import type { Pace } from "./pace.ts";
import { type Result, resultOf, type Span } from "./result.ts";
import { sharedManifestsOf } from "./route-app.ts";

export interface RunOptions {
  readonly pace: Pace;
  readonly signal?: AbortSignal;
  readonly onProgress?: (message: string) => void;
}

/** No queue runs further ahead of the slowest than this many operations. */
const lookAhead = 120;

/** These never overlap: the start of a process does not follow the sandbox's clock, as Spot's notice does. */
const rivals = new Map([
  ["restart", "interruption"],
  ["interruption", "restart"],
]);

/**
 * An admission that a crash cuts off leaves its pod without gate and sleep. The faster clock creates pods so densely
 * that most crashes would, so such a pod is refused and created again. The result restores the failure policies.
 */
async function failClosed({ kube }: Sandbox): Promise<() => Promise<unknown>> {
  const all = await kube.list(mutatingWebhookConfigurations);
  const set = (change: object): Promise<unknown> =>
    Promise.all(
      all.map(({ metadata, webhooks = [] }) =>
        kube.patch(mutatingWebhookConfigurations, metadata, {
          webhooks: webhooks.map((one) => ({ ...one, ...change })),
        }),
      ),
    );
  await set({ failurePolicy: "Fail" });
  // Nothing tells when the API server has taken it up.
  await pause(500);
  return () => set({});
}

async function overlapping(
  operations: readonly Operation[],
  perform: (one: Operation, index: number) => Promise<void>,
): Promise<void> {
  const queues = new Map<string, Promise<void>>();
  const all: Promise<void>[] = [];
  for (const [index, operation] of operations.entries()) {
    await all[index - lookAhead];
    const rival = rivals.get(operation.name);
    const turns = [queues.get(operation.queue), queues.get(rival ?? "")];
    const done = Promise.all(turns).then(() => perform(operation, index));
    all.push(done);
    queues.set(operation.queue, done);
    if (rival) queues.set(operation.name, done);
  }
  await Promise.all(all);
}

async function play(
  sandbox: Sandbox,
  sequence: Sequence,
  setup: ControllerSetup,
  options: RunOptions,
  teardown: Teardown,
): Promise<Result> {
  const { pace, signal, onProgress } = options;
  const { clock, timeScale, kubelets } = sandbox;
  const waiting = { signal, timeoutMs: pace.timeoutMs / timeScale.speed };
  const setting = { ...prepareAccount(sandbox), ...setup.precautions };
  if (sequence.apps.some(({ routing }) => routing)) {
    await installGatewayApi(sandbox.kube, undefined, signal);
    await applyManifests(sandbox.kube, sharedManifestsOf(setting));
  }
  const checker = new TrafficChecker(sandbox, pace.checker);
  teardown.add(() => checker.stop());
  const apps = new Apps(sandbox, checker, setting, waiting);
  const nodes = new Nodes(sandbox, { signal, timeoutMs: 5 * waiting.timeoutMs });
  await nodes.start(sequence.nodes);
  const running = await setup.start(sandbox);
  teardown.add(() => running.stop());
  await Promise.all(sequence.apps.map((app) => apps.roll(app)));

  let startedAt = 0;
  const restart = async (): Promise<void> => {
    startedAt = Infinity;
    const reopen = await failClosed(sandbox);
    const recover = await running.crash();
    await sleep(clock, pace.failoverMs);
    await recover().finally(kubelets.freezeShutdowns());
    await reopen();
    startedAt = clock.now();
  };
  const narrowed = (name?: string): Promise<void> =>
    checker.narrowed(name, pace.narrowingMs, { ...waiting, runningSince: () => startedAt });
  const edit = async (app: App, name: string): Promise<void> => {
    await (app.mistake ? apps.apply(app).then(() => sleep(clock, pace.mistakeMs)) : apps.roll(app));
    // Until then its old group's restrictions would stand in for any that its next edit removes.
    if (name === "group" && !app.group) await checker.moved(app.name, waiting);
    await narrowed(app.name);
  };
  const effects = {
    "scale-up": () => nodes.add(),
    "scale-down": () => nodes.remove(),
    retirement: () => nodes.retire(),
    consolidation: () => nodes.consolidate(),
    interruption: () => nodes.interrupt(pace.spotNoticeMs),
    restart,
  };
  const spans: Span[] = [];
  const stalls: string[] = [];
  const findings = async (): Promise<Pick<Result, "losses" | "violations">> =>
    resultOf({ losses: await checker.losses(), violations: await checker.violations() }, spans, nodes.interruptions);
  const tellProgress = async (): Promise<void> => {
    const { losses, violations } = await findings();
    const avoidable = losses.filter(({ cause }) => cause !== "interruption");
    const latest = [...avoidable.slice(-1).map(describeLoss), ...violations.slice(-1).map(describeViolation)];
    const counts = `${avoidable.length} lost outside interruptions, ${violations.length} violations`;
    onProgress?.([`${spans.length} begun, ${counts}`, ...latest].join("; "));
  };
  await overlapping(sequence.operations, async (operation, index) => {
    if (signal?.aborted) return;
    const span = { label: `#${index + 1} ${operation.name}`, operation, from: clock.now(), until: Infinity };
    if (spans.push(span) % 50 === 0) await tellProgress();
    await (operation.kind === "edit" ? edit(operation.app, operation.name) : effects[operation.kind]()).catch(
      (error: unknown) => {
        stalls.push(`${span.label}: ${messageOf(error)}`);
        if (!signal?.aborted) onProgress?.(`stalled: ${stalls.at(-1)}`);
      },
    );
    span.until = clock.now();
  });
  signal?.throwIfAborted();
  await narrowed().catch((error: unknown) => stalls.push(`the end: ${messageOf(error)}`));

  return { ...(await findings()), stalls, routed: checker.routed };
}

export async function runSequence(
  sequence: Sequence,
  setup: ControllerSetup,
  options: RunOptions & Pick<SandboxOptions, "dir">,
): Promise<Result> {
  const { pace, signal, dir } = options;
  const teardown = new Teardown();
  try {
    const aws = { ...pace.sandbox.aws, keepCalls: 1000 };
    const sandbox = await startSandbox({ ...pace.sandbox, nodes: 0, aws, signal, dir });
    teardown.add(() => sandbox.stop());
    return await play(sandbox, sequence, setup, options, teardown);
  } finally {
    await teardown.run();
  }
}
