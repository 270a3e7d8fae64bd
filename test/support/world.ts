import { beforeEach, expect } from "vitest";
import type { Call } from "../../sandbox/aws/index.ts";
import type { Controller, ControllerOptions, LoggedChange, LogLine } from "../../sandbox/controller.ts";
import { startOrUndo } from "../../sandbox/host/teardown.ts";
import { controllerAccessKeyId, type Sandbox, type SandboxOptions, startSandbox } from "../../sandbox/index.ts";
import { gateInjectionLabel } from "../../sandbox/webhook.ts";
import { events, namespaces } from "../../src/api/resources.ts";
import type { KubeEvent, Labels } from "../../src/api/wire.ts";
import { limitAsTheChartDoes } from "./chart.ts";
import { forThisFile } from "./cluster.ts";
import { eventually } from "./eventually.ts";
import { Space } from "./space.ts";

export { behaviourAnnotations } from "../../sandbox/kubelets/index.ts";
export { eventually, Space };

export interface WorldOptions extends SandboxOptions {
  /** With `false` the controller is there, but not started. */
  readonly controller?: ControllerOptions | false;
  /** By default the controller has only the chart's RBAC and IAM policies, so that every test proves them enough. */
  readonly permissions?: "chart" | "all";
  /** Set-up that runs before the controller starts. */
  readonly prepare?: (sandbox: Sandbox) => unknown;
}

/** What the controller has done since a moment. */
export interface Mark {
  calls(): Call[];
  writes(): Call[];
  changes(): LoggedChange[];
  logs(): LogLine[];
}

export interface World extends Sandbox {
  readonly controller: Controller;
  /** The `default` namespace, which also reaches cluster-wide objects. */
  readonly root: Space;
  /** A fresh namespace. With `gates`, its pods get readiness gates. */
  namespace(options?: { name?: string; gates?: boolean; labels?: Labels }): Promise<Space>;
  mark(): Mark;
  /** Every Event in the cluster. */
  events(): Promise<KubeEvent[]>;
  /** Waits until the controller has logged a line whose message matches. */
  logged(message: string | RegExp): Promise<LogLine>;
}

const quickTimings = {
  instanceBootMs: 100,
  instanceShutdownMs: 100,
  loadBalancerProvisionMs: 100,
  interfaceLingerMs: 100,
  targetInitialMs: 100,
  targetDrainMs: 100,
};
/** What an earlier test left without pods must raise no Warning, and cause no read, in the middle of a later one. */
const balancingDefaults = ["--health-poll-interval=1h"];
const linesShownOnFailure = 40;

export function startWorld(options: WorldOptions = {}): Promise<World> {
  return startOrUndo(async (teardown) => {
    const quick = options.aws?.profile === "realistic" ? {} : quickTimings;
    const aws = { ...options.aws, timings: { ...quick, ...options.aws?.timings } };
    const sandbox = await startSandbox({ ...options, aws });
    teardown.add(() => sandbox.stop());
    const { kube } = sandbox;
    const limits = options.permissions === "all" ? {} : await limitAsTheChartDoes(sandbox);
    const newController = (given: ControllerOptions = {}) =>
      sandbox.newController({ balancingDefaults, ...given, env: { ...limits, ...given.env } });
    const controller = await newController(options.controller || {});
    await options.prepare?.(sandbox);
    if (options.controller !== false) await controller.start();

    let serial = 0;
    return {
      ...sandbox,
      controller,
      newController,
      root: new Space(kube, "default"),
      async namespace({ name = `test-${++serial}`, gates, labels } = {}) {
        const metadata = { name, labels: { ...(gates && { [gateInjectionLabel]: "enabled" }), ...labels } };
        await kube.create(namespaces, { metadata });
        return new Space(kube, name);
      },
      mark: () => markOf(sandbox, controller),
      events: () => kube.list(events),
      logged: (message) =>
        eventually(() => {
          const line = controller.logs.find(({ msg }) =>
            typeof message === "string" ? msg.includes(message) : message.test(msg),
          );
          return line ?? expect.fail(`The controller has not logged ${message}.`);
        }),
    };
  });
}

function markOf({ aws }: Sandbox, controller: Controller): Mark {
  const lastCall = aws.calls.reduce((last, call) => Math.max(last, call.sequence), 0);
  const [changesBefore, logsBefore] = [controller.changes.length, controller.logs.length];
  const calls = () =>
    aws.calls.filter((call) => call.sequence > lastCall && call.accessKeyId === controllerAccessKeyId);
  return {
    calls,
    writes: () => calls().filter((call) => call.write),
    changes: () => controller.changes.slice(changesBefore),
    logs: () => controller.logs.slice(logsBefore),
  };
}

/** One sandbox, with the built controller running, for the calling test file. */
export function useWorld(options: WorldOptions = {}): World {
  const world = forThisFile(() => startWorld(options));
  beforeEach(({ onTestFailed }) => {
    onTestFailed(() => {
      const lines = world.controller.logs.slice(-linesShownOnFailure).map(describeLogLine);
      if (lines.length > 0) console.error(["The controller's last lines:", ...lines].join("\n"));
    });
  });
  return world;
}

function describeLogLine({ level, msg, time, change: _change, ...fields }: LogLine): string {
  const rest = Object.keys(fields).length > 0 ? JSON.stringify(fields) : "";
  return `${String(time ?? "").slice(11, 23)} ${level} ${msg} ${rest}`;
}
