// Plays a sequence against a controller, under the oracle.
import { setTimeout as pause } from "node:timers/promises";
import { mutatingWebhookConfigurations } from "../../../src/api/resources.ts";
import { messageOf } from "../../../src/common/errors.ts";
import { Teardown } from "../../host/teardown.ts";
import { type Sandbox, type SandboxOptions, startSandbox } from "../../index.ts";
import { describeLoss, describeViolation, type Loss, Oracle, type Violation } from "../index.ts";
import type { App } from "./app.ts";
import { Apps, prepareAccount } from "./apps.ts";
import { type Contender, overlapSeconds } from "./contender.ts";
import { Nodes } from "./nodes.ts";
import type { Operation, Sequence } from "./operations.ts";

export interface RunOptions {
  /** Stretches all that runs against the clock, for a machine that is busy with other work. */
  readonly slowness?: number;
  readonly signal?: AbortSignal;
  readonly onProgress?: (message: string) => void;
}

export interface Result {
  /** `during` names the operations that were under way. */
  readonly losses: readonly (Loss & { readonly during: string; readonly isReclaim: boolean })[];
  readonly violations: readonly (Violation & { readonly during: string })[];
  /** The operations that did not take effect in time. */
  readonly stalls: readonly string[];
  readonly routed: number;
}

/** No lane runs further ahead of the slowest than this many operations. */
const lookAhead = 120;

/** Pods' sleeps run ten times faster than real time, and so do Spot's two minutes. */
const timeScale = 0.1;
const spotNoticeMs = 120_000;

/** A slip changes nothing that could be waited for, so it is left standing this long. */
const slipMs = 1500;

/** These never overlap: the start of a process cannot be compressed as Spot's notice is. */
const rivals = new Map([
  ["restart", "interruption"],
  ["interruption", "restart"],
]);

export const quickTimings = {
  instanceBootMs: 100,
  instanceShutdownMs: 100,
  loadBalancerProvisionMs: 0,
  interfaceLingerMs: 100,
  targetInitialMs: 300,
  targetDrainMs: 300,
};

/** Without it, a pod that is made while the controller restarts would get neither gate nor sleep. */
async function requireWebhook({ kube }: Sandbox): Promise<void> {
  for (const { metadata, webhooks = [] } of await kube.list(mutatingWebhookConfigurations)) {
    const strict = webhooks.map((one) => (one.name.includes(".default.") ? one : { ...one, failurePolicy: "Fail" }));
    await kube.patch(mutatingWebhookConfigurations, metadata, { webhooks: strict });
  }
}

async function overlapping(
  operations: readonly Operation[],
  perform: (one: Operation, index: number) => Promise<void>,
): Promise<void> {
  const lanes = new Map<string, Promise<void>>();
  const all: Promise<void>[] = [];
  for (const [index, operation] of operations.entries()) {
    await all[index - lookAhead];
    const rival = rivals.get(operation.name);
    const turns = [lanes.get(operation.lane), lanes.get(rival ?? "")];
    const done = Promise.all(turns).then(() => perform(operation, index));
    all.push(done);
    lanes.set(operation.lane, done);
    if (rival) lanes.set(operation.name, done);
  }
  await Promise.all(all);
}

async function play(
  sandbox: Sandbox,
  sequence: Sequence,
  contender: Contender,
  options: RunOptions,
  teardown: Teardown,
): Promise<Result> {
  const { slowness = 1, signal, onProgress } = options;
  const waiting = { signal, timeoutMs: 90_000 * slowness };
  const oracle = new Oracle(sandbox);
  teardown.add(() => oracle.stop());
  const { handTunedSleepSeconds, closesHttpForLogin } = contender;
  const setting = { ...prepareAccount(sandbox), handTunedSleepSeconds, closesHttpForLogin };
  const apps = new Apps(sandbox, oracle, setting, waiting);
  const nodes = new Nodes(sandbox, waiting);
  await requireWebhook(sandbox);
  await nodes.start(sequence.nodes);
  const running = await contender.start(sandbox, slowness);
  teardown.add(() => running.stop());
  await Promise.all(sequence.apps.map((app) => apps.roll(app)));

  let startedAt = 0;
  const restart = async (): Promise<void> => {
    startedAt = Infinity;
    await running.restart().finally(sandbox.kubelets.freezeShutdowns());
    startedAt = Date.now();
  };
  const narrowed = (name?: string): Promise<void> =>
    oracle.narrowed(name, overlapSeconds * 500 * slowness, { ...waiting, runningSince: () => startedAt });
  const edit = async (app: App, name: string): Promise<void> => {
    await apps.roll(app);
    // Until then its old group's restrictions would stand in for any that its next edit removes.
    if (name === "group" && !app.group) await oracle.moved(app.name, waiting);
    if (app.slip) await pause(slipMs * slowness);
    await narrowed(app.name);
  };
  const effects = {
    "scale-up": () => nodes.add(),
    "scale-down": () => nodes.remove(),
    interruption: () => nodes.interrupt(spotNoticeMs * timeScale * slowness),
    restart,
  };
  const spans: { label: string; lane: string; from: number; until: number }[] = [];
  const stalls: string[] = [];
  const tellProgress = async (): Promise<void> => {
    const [losses, violations] = [await oracle.losses(), await oracle.violations()];
    const latest = [...losses.slice(-1).map(describeLoss), ...violations.slice(-1).map(describeViolation)];
    onProgress?.(
      [`${spans.length} begun, ${losses.length} lost, ${violations.length} violations`, ...latest].join("; "),
    );
  };
  await overlapping(sequence.operations, async (operation, index) => {
    if (signal?.aborted) return;
    const span = { label: `#${index + 1} ${operation.name}`, lane: operation.lane, from: Date.now(), until: Infinity };
    if (spans.push(span) % 50 === 0) await tellProgress();
    await (operation.kind === "edit" ? edit(operation.app, operation.name) : effects[operation.kind]()).catch(
      (error: unknown) => {
        stalls.push(`${span.label}: ${messageOf(error)}`);
        if (!signal?.aborted) onProgress?.(`stalled: ${stalls.at(-1)}`);
      },
    );
    span.until = Date.now();
  });
  signal?.throwIfAborted();
  await narrowed().catch((error: unknown) => stalls.push(`the end: ${messageOf(error)}`));

  const during = ({ owner, at }: Loss | Violation): string => {
    const begun = spans.filter(({ from }) => from <= at);
    const own = begun.filter(({ lane }) => owner.includes(` ${lane}/`)).slice(-2);
    const events = begun.filter(({ lane, until }) => !lane.startsWith("app-") && until + 1000 >= at);
    return [...own, ...events].map(({ label }) => label).join(", ");
  };
  const losses = (await oracle.losses()).map((loss) => ({
    ...loss,
    during: during(loss),
    isReclaim: nodes.interrupted.has(loss.instanceId ?? ""),
  }));
  const violations = (await oracle.violations()).map((violation) => ({ ...violation, during: during(violation) }));
  return { losses, violations, stalls, routed: oracle.routed };
}

export async function runSequence(
  sequence: Sequence,
  contender: Contender,
  options: RunOptions & Pick<SandboxOptions, "dir"> = {},
): Promise<Result> {
  const { slowness = 1, signal, dir } = options;
  const teardown = new Teardown();
  try {
    const aws = { timings: quickTimings, keepCalls: 1000 };
    const sandbox = await startSandbox({ nodes: 0, aws, kubelets: { timeScale: timeScale * slowness }, signal, dir });
    teardown.add(() => sandbox.stop());
    return await play(sandbox, sequence, contender, options, teardown);
  } finally {
    await teardown.run();
  }
}
