import { services } from "../../src/api/resources.ts";
import { matchesSelector } from "../../src/api/selector.ts";
import type { Pod, Service } from "../../src/api/wire.ts";
import type { Logger } from "../../src/common/log.ts";
import { Watches } from "../../src/kube/watches.ts";
import type { Host } from "./environment.ts";
import type { Image } from "./images.ts";
import { ContainerProcess } from "./process.ts";

/** Runs the pods whose image it knows as processes, and leads the API server's calls of their Services to them. */
export class Containers {
  /** Every one that was started, in order. */
  readonly all: ContainerProcess[] = [];
  readonly #host: Host;
  readonly #images: ReadonlyMap<string, Image>;
  readonly #stopping = new AbortController();

  /** @param images by the last part of their repository, as `ballast` for `example.com/team/ballast:1` */
  constructor(host: Host, images: Readonly<Record<string, Image>>, log: Logger) {
    this.#host = host;
    this.#images = new Map(Object.entries(images));
    if (this.#images.size === 0) return;
    const watches = new Watches({ client: host.kube, log });
    watches.cache(services, { trim: (service) => service }).onChange((service) => service && this.#route(service));
    watches.start(this.#stopping.signal);
  }

  /** Undefined for any other image, and for a pod that only sleeps. Those are simulated. */
  start(pod: Pod): ContainerProcess | undefined {
    const [first] = pod.spec?.containers ?? [];
    const name = first?.image?.replace(/^.*\/|[:@][^/]*$/g, "") ?? "";
    const image = first?.command?.[0] === "sleep" ? undefined : this.#images.get(name);
    if (!image || this.#stopping.signal.aborted) return undefined;
    const container = new ContainerProcess(this.#host, pod, image);
    this.all.push(container);
    return container;
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    for (const container of this.all) container.stop(0);
    await Promise.all(this.all.map(({ ended }) => ended));
  }

  #route({ metadata, spec }: Service): void {
    if (!spec?.selector) return;
    const isEndpoint = ({ pod, isReady }: ContainerProcess): boolean =>
      isReady &&
      pod.metadata.namespace === metadata.namespace &&
      matchesSelector({ matchLabels: spec.selector }, pod.metadata.labels);
    for (const { port, targetPort = port } of spec.ports ?? []) {
      // Newest first, since in a rollout the oldest is the next to go.
      const ports = (): number[] => this.all.filter(isEndpoint).flatMap((one) => one.portOf(targetPort) ?? []);
      this.#host.cluster.egress.route(`${spec.clusterIP}:${port}`, () => ports().reverse());
    }
  }
}
