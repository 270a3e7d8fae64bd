import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pods } from "../../src/api/resources.ts";
import type { Container, Pod } from "../../src/api/wire.ts";
import { messageOf } from "../../src/common/errors.ts";
import { ControllerLog } from "../controller.ts";
import { loopback, reservePort, reserveUdpPort, type Transport } from "../host/ports.ts";
import { describeExit, GuardedProcess } from "../host/process.ts";
import { createScratchFolder } from "../host/scratch.ts";
import { Teardown } from "../host/teardown.ts";
import type { RunningContainer } from "../kubelets/index.ts";
import { type Host, prepareContainer } from "./environment.ts";
import type { Image } from "./images.ts";

const probeIntervalMs = { ready: 1000, unready: 200 };
const longestBackoffMs = 30_000;

/** A pod's first container, as a process on this machine. It is started again whenever it exits. */
export class ContainerProcess extends ControllerLog implements RunningContainer {
  readonly pod: Pod;
  /** Why it ended or could not start, each time. */
  readonly failures: string[] = [];
  readonly ended: Promise<void>;
  isReady = false;
  hasEnded = false;
  readonly #host: Host;
  readonly #ports = new Map<string, number>();
  readonly #stopping = new AbortController();
  readonly #teardown = new Teardown();
  #root: string | undefined;
  #process: GuardedProcess | undefined;

  constructor(host: Host, pod: Pod, image: Image) {
    super();
    this.#host = host;
    this.pod = pod;
    this.ended = this.#keepRunning(image);
  }

  get restartCount(): number {
    return this.failures.length;
  }

  /** The loopback port that stands for a container port, once the program has been given one. */
  portOf(port: string | number, transport: Transport = "tcp"): number | undefined {
    return this.#ports.get(this.#keyOf(port, transport));
  }

  stop(graceMs: number): void {
    if (this.#stopping.signal.aborted && graceMs > 0) return;
    this.#stopping.abort();
    void this.#process?.stop(graceMs);
  }

  #keyOf(port: string | number, transport: Transport): string {
    const number = this.pod.spec?.containers[0]?.ports?.find(({ name }) => name === port)?.containerPort ?? port;
    return `${number}/${transport}`;
  }

  async #keepRunning(image: Image): Promise<void> {
    const { signal } = this.#stopping;
    while (!signal.aborted) {
      const failure = await this.#runOnce(image).catch((error: unknown) => `cannot start: ${messageOf(error)}`);
      this.isReady = false;
      if (!signal.aborted) this.failures.push(failure);
      await sleep(Math.min(500 * 2 ** this.restartCount, longestBackoffMs), undefined, { signal }).catch(() => {});
    }
    await this.#teardown.run();
    this.hasEnded = true;
  }

  async #runOnce(image: Image): Promise<string> {
    const { kube, cluster } = this.#host;
    // The kubelets keep only a part of each pod.
    const pod = await kube.get(pods, this.pod.metadata);
    const container = pod?.spec?.containers[0];
    if (!pod || !container) return "is gone";
    this.#root ??= await createScratchFolder(this.#teardown);
    const root = this.#root;
    const { args, env } = await prepareContainer(this.#host, pod, container, root);
    const portNames = (container.ports ?? []).flatMap(({ name }) => name ?? []);
    const portOf = async (port: string | number, transport: Transport = "tcp"): Promise<number> => {
      const reserve = transport === "udp" ? reserveUdpPort : reservePort;
      const reserved = this.portOf(port, transport) ?? (await reserve(this.#teardown));
      this.#ports.set(this.#keyOf(port, transport), reserved);
      return reserved;
    };
    const [command = "", ...rest] = await image({ args, env, root, portNames, portOf }, this.#host);
    if (this.#stopping.signal.aborted) return "was stopped";

    const file = join(cluster.dir, "logs", `${pod.metadata.name}.log`);
    const child = new GuardedProcess(command, rest, {
      env: { PATH: process.env.PATH, ...env },
      onLine: (line) => {
        appendFileSync(file, `${line}\n`);
        this.record(line);
      },
    });
    this.#process = child;
    while (child.running) {
      this.isReady = await this.#probe(container);
      await Promise.race([child.exited, sleep(probeIntervalMs[this.isReady ? "ready" : "unready"])]);
    }
    return `${describeExit(await child.exited)}:\n${child.lastOutput}`;
  }

  async #probe({ readinessProbe }: Container): Promise<boolean> {
    if (!readinessProbe?.httpGet) return true;
    const { path = "/", port } = readinessProbe.httpGet;
    const url = new URL(`http://${loopback}:${this.portOf(port) ?? 0}`);
    url.pathname = path;
    return fetch(url, { headers: { connection: "close" }, signal: AbortSignal.timeout(60_000) }).then(
      ({ ok }) => ok,
      () => false,
    );
  }
}
