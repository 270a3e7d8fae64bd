// Which pods and node ports stand for a Service, now and until lately.
import { isDeepStrictEqual } from "node:util";
import type { Service } from "../../src/api/wire.ts";
import { type Backend, selects } from "./declared.ts";
import type { Fits } from "./evaluate.ts";
import type { ReachedTarget } from "./tracer.ts";

export class Backends {
  readonly #now: () => number;
  readonly #patienceMs: number;
  /** Newest first. `until` is when a version was replaced or deleted. */
  readonly #versions = new Map<string, { service: Service; until: number }[]>();

  constructor(now: () => number, patienceMs: number) {
    this.#now = now;
    this.#patienceMs = patienceMs;
  }

  update(key: string, service: Service | undefined): void {
    const versions = this.#recent(key, this.#patienceMs);
    const [latest] = versions;
    if (latest?.until === Infinity) {
      if (isDeepStrictEqual(latest.service.spec, service?.spec)) return;
      latest.until = this.#now();
    }
    this.#versions.set(key, service ? [{ service, until: Infinity }, ...versions] : versions);
  }

  exists({ service }: Backend): boolean {
    return this.#versions.get(service)?.[0]?.until === Infinity;
  }

  readonly fitsNow: Fits = (target, backend) => this.#fits(target, backend, 0);
  readonly fitsLately: Fits = (target, backend) => this.#fits(target, backend, this.#patienceMs);

  #recent(key: string, withinMs: number): { service: Service; until: number }[] {
    return (this.#versions.get(key) ?? []).filter(({ until }) => until + withinMs > this.#now());
  }

  #fits({ port, pod, beyond = [] }: ReachedTarget, backend: Backend, withinMs: number): boolean {
    return this.#recent(backend.service, withinMs).some(({ service }) => {
      const entry = service.spec?.ports?.find((one) => one.port === backend.port || one.name === backend.port);
      if (!entry) return false;
      if (!pod) return entry.nodePort === port && beyond.some(({ metadata }) => selects(service, metadata));
      const named = pod.spec?.containers
        .flatMap(({ ports = [] }) => ports)
        .find((one) => one.name === entry.targetPort);
      return selects(service, pod.metadata) && (named?.containerPort ?? entry.targetPort) === port;
    });
  }
}
