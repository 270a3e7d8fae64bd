import { createWriteStream } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { z } from "zod";
import { packagePath } from "../src/common/package-path.ts";
import { type ControllerName, controllerNames } from "../src/settings/controllers.ts";
import { loopback, reservePort } from "./host/ports.ts";
import { type Environment, type Exit, GuardedProcess } from "./host/process.ts";
import type { Teardown } from "./host/teardown.ts";
import { waitUntilServing } from "./host/wait.ts";
import type { SandboxParts } from "./parts.ts";

const changeSchema = z.object({
  action: z.enum(["create", "update", "delete"]),
  operation: z.string(),
  resource: z.string(),
  differences: z.array(z.object({ field: z.string(), from: z.string().optional(), to: z.string().optional() })),
  cause: z.object({ kind: z.string(), detail: z.string() }),
  subject: z.object({ kind: z.string(), namespace: z.string().optional(), name: z.string() }),
});
const logLineSchema = z.looseObject({ level: z.string(), msg: z.string().default("") });

export type LoggedChange = z.infer<typeof changeSchema>;
/** A line that is not JSON has the level `raw`. */
export type LogLine = z.infer<typeof logLineSchema>;

export interface ControllerOptions {
  /** Written as `--name=value`. Each one replaces the sandbox's own flag of that name. */
  readonly flags?: readonly string[];
  /** For the load balancer controller of this build, unless `flags` has one of the same name. */
  readonly balancingDefaults?: readonly string[];
  readonly env?: Environment;
  /** The `dist/ballast.js` of another build. */
  readonly bundle?: string;
  readonly signal?: AbortSignal;
}

export interface ControllerPorts {
  readonly metrics: number;
  readonly health: number;
  readonly autoscaler: number;
  readonly webhook: number;
}

const shutdownGraceMs = 30_000;

const elb = "Elastic Load Balancing v2";

/** Under the fast profile targets drain in a second or less, and creations, deletions and tags are not throttled. */
const fastProfileFlags = [
  "--min-target-group-drain-time=0s",
  `--aws-api-throttle=${elb}:^Describe=50:200,${elb}:^Modify=3:20,${elb}:^(Der|R)egisterTargets=4:20`,
];

export function controllersOf(flags: readonly string[]): readonly ControllerName[] {
  const chosen = flags.findLast((flag) => flagName(flag) === "--controllers");
  return chosen ? controllerNames.filter((name) => chosen.includes(name)) : controllerNames;
}

/** The arguments of a `ballast run` that serves this sandbox and listens on loopback alone. `flags` win. */
export function controllerArguments(
  sandbox: SandboxParts,
  ports: ControllerPorts,
  flags: readonly string[] = [],
): string[] {
  const ofController: Record<ControllerName, string[]> = {
    "load-balancers": [
      `--aws-vpc-id=${sandbox.network.vpc.id}`,
      `--metrics-bind-addr=${loopback}:${ports.metrics}`,
      `--health-probe-bind-addr=${loopback}:${ports.health}`,
      `--webhook-bind-address=${loopback}`,
      ...(sandbox.aws.profile === "fast" ? fastProfileFlags : []),
      ...(sandbox.webhook
        ? [`--webhook-bind-port=${ports.webhook}`, `--webhook-cert-dir=${sandbox.webhook.certDir}`]
        : ["--webhook-bind-port=0"]),
    ],
    autoscaler: [`--address=${loopback}:${ports.autoscaler}`],
  };
  const given = new Set(flags.map(flagName));
  const defaults = [
    `--cluster-name=${sandbox.clusterName}`,
    ...controllersOf(flags).flatMap((name) => ofController[name]),
  ];
  return [...defaults.filter((flag) => !given.has(flagName(flag))), ...flags];
}

/** What to give Node in order to run the built controller, on the sandbox's clock. */
export function nodeArguments(
  sandbox: SandboxParts,
  ports: ControllerPorts,
  flags: readonly string[],
  bundle: string = packagePath("dist", "ballast.js"),
): string[] {
  return onSandboxClock(sandbox, [bundle, "run", ...controllerArguments(sandbox, ports, flags)]);
}

export function onSandboxClock({ timeScale }: Pick<SandboxParts, "timeScale">, program: string[]): string[] {
  const { speed, origin } = timeScale;
  const preload = `${pathToFileURL(packagePath("dist", "sandbox", "preload.js"))}?speed=${speed}&origin=${origin}`;
  return speed === 1 ? program : ["--import", preload, ...program];
}

/** Ports for one replica, with the webhook's put behind its Service. */
async function reserveControllerPorts(sandbox: SandboxParts, teardown: Teardown): Promise<ControllerPorts> {
  const reserve = (): Promise<number> => reservePort(teardown);
  const ports = { metrics: await reserve(), health: await reserve(), autoscaler: await reserve() };
  const webhook = await reserve();
  sandbox.webhook?.ports.add(webhook);
  teardown.add(() => sandbox.webhook?.ports.delete(webhook));
  return { ...ports, webhook };
}

/** What a controller has printed. */
export class ControllerLog {
  readonly logs: LogLine[] = [];
  /** The writes to AWS that it has logged. */
  readonly changes: LoggedChange[] = [];

  record(text: string): void {
    const line = parseLogLine(text);
    this.logs.push(line);
    const change = changeSchema.safeParse(line.change).data;
    if (change && line.level === "info") this.changes.push(change);
  }
}

/** One replica of the built controller, as a process of its own. Its ports and logs last across restarts. */
export class Controller extends ControllerLog {
  readonly ports: ControllerPorts;
  readonly logFile: string;
  /** `stop` was called on the latest process. */
  wasStopped = false;
  readonly #sandbox: SandboxParts;
  #options: ControllerOptions;
  #process: GuardedProcess | undefined;

  /** It is not started yet, and is killed at `teardown`. */
  static async create(sandbox: SandboxParts, teardown: Teardown, options: ControllerOptions = {}): Promise<Controller> {
    const controller = new Controller(sandbox, await reserveControllerPorts(sandbox, teardown), options);
    teardown.add(() => controller.kill());
    return controller;
  }

  private constructor(sandbox: SandboxParts, ports: ControllerPorts, options: ControllerOptions) {
    super();
    this.#sandbox = sandbox;
    this.#options = options;
    this.ports = ports;
    this.logFile = join(sandbox.cluster.dir, "logs", "ballast.log");
  }

  /** The latest process. */
  get process(): GuardedProcess {
    if (!this.#process) throw new Error("The controller has not been started.");
    return this.#process;
  }

  get isRunning(): boolean {
    return this.#process?.running === true;
  }

  /** Starts the process without waiting for it. Options given here replace the earlier ones from now on. */
  launch(options: ControllerOptions = {}): GuardedProcess {
    if (this.isRunning) throw new Error("The controller is running already.");
    this.wasStopped = false;
    this.#options = { ...this.#options, ...options };
    const { flags: given = [], balancingDefaults = [], env, bundle } = this.#options;
    const defaults = bundle || !controllersOf(given).includes("load-balancers") ? [] : balancingDefaults;
    const flags = [...defaults.filter((flag) => !given.map(flagName).includes(flagName(flag))), ...given];
    const file = createWriteStream(this.logFile, { flags: "a" }).on("error", () => {});
    this.#process = new GuardedProcess(process.execPath, nodeArguments(this.#sandbox, this.ports, flags, bundle), {
      env: { PATH: process.env.PATH, ...this.#sandbox.env, ...env },
      onLine: (line) => {
        file.write(`${line}\n`);
        this.record(line);
      },
    });
    void this.#process.exited.then(() => file.end());
    return this.#process;
  }

  /** Starts it and waits until it is ready. */
  async start(options: ControllerOptions = {}): Promise<void> {
    await waitUntilServing("The controller", this.launch(options), () => this.#isReady(), this.#options.signal);
  }

  /** By SIGTERM, as a kubelet would. */
  async stop(): Promise<Exit | undefined> {
    this.wasStopped = true;
    return this.#process?.stop(shutdownGraceMs);
  }

  async kill(): Promise<Exit | undefined> {
    return this.#process?.kill();
  }

  async restart(options: ControllerOptions = {}): Promise<void> {
    await this.stop();
    await this.start(options);
  }

  async get(port: Exclude<keyof ControllerPorts, "webhook">, path: string): Promise<{ status: number; body: string }> {
    const url = `http://${loopback}:${this.ports[port]}${path}`;
    const response = await fetch(url, { headers: { connection: "close" }, signal: AbortSignal.timeout(60_000) });
    return { status: response.status, body: await response.text() };
  }

  /** Its Prometheus metrics, as text. */
  async metrics(): Promise<string> {
    return (await this.get(this.#runs("load-balancers") ? "metrics" : "autoscaler", "/metrics")).body;
  }

  /** The sum of the samples of this name that have these labels, or undefined when there is none. */
  async metric(name: string, labels: Readonly<Record<string, string>> = {}): Promise<number | undefined> {
    const pairs = Object.entries(labels).map(([label, value]) => `${label}=${JSON.stringify(value)}`);
    const values = (await this.metrics())
      .split("\n")
      .filter((line) => line.startsWith(`${name}{`) || line.startsWith(`${name} `))
      .filter((line) => pairs.every((pair) => line.includes(`{${pair}`) || line.includes(`,${pair}`)))
      .map((line) => Number(line.slice(line.lastIndexOf(" ") + 1)));
    return values.length === 0 ? undefined : values.reduce((sum, value) => sum + value);
  }

  #runs(name: ControllerName): boolean {
    return controllersOf(this.#options.flags ?? []).includes(name);
  }

  async #isReady(): Promise<boolean> {
    if (this.#runs("load-balancers") && (await this.get("health", "/readyz")).status !== 200) return false;
    return !this.#runs("autoscaler") || (await this.get("autoscaler", "/health-check")).status === 200;
  }
}

function flagName(flag: string): string {
  return flag.replace(/=.*/s, "");
}

function parseLogLine(text: string): LogLine {
  try {
    return logLineSchema.parse(JSON.parse(text));
  } catch {
    return { level: "raw", msg: text };
  }
}
