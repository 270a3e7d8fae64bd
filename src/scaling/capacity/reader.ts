import { keyOf, type ObjectRef } from "../../api/ref.ts";
import type { KubeObject } from "../../api/wire.ts";
import type { Problem } from "../../changes/problem.ts";
import { endsWithin, seconds } from "../../common/clock.ts";
import { groupBy } from "../../common/collections.ts";
import type { Cache, Index } from "../../kube/watches.ts";
import type { ControllerContext } from "../../runtime/controller.ts";
import type { Pod } from "../fit/index.ts";
import { BufferSources } from "./buffer-sources.ts";
import { type CapacityCaches, type WatchedKind, watchCapacity } from "./caches.ts";
import { isActiveBuffer } from "./decide/buffers.ts";
import { readQuota } from "./decide/quotas.ts";
import { type CapacityView, viewCapacity } from "./decide/view.ts";
import type { CapacityOptions } from "./flags.ts";

type Context = Pick<ControllerContext, "watches" | "kube" | "clock" | "aws">;

interface ReaderOptions {
  readonly options: CapacityOptions;
  readonly pods: Cache<Pod>;
  /** It takes the Warnings on kinds that cannot be read. */
  readonly statusRef: ObjectRef;
}

/** A slow webhook must not hold up real pods. What it holds up is in the next plan. */
const patienceMs = seconds(1);

/** Reads CapacityBuffers, ProvisioningRequests and CapacityQuotas, and writes nothing. */
export class CapacityReader {
  readonly #context: Context;
  readonly #options: CapacityOptions;
  readonly #statusRef: ObjectRef;
  readonly #caches: CapacityCaches;
  readonly #sources: BufferSources;
  readonly #consumers: Index<Pod> | undefined;

  /** Declares its caches, so call it before the watches start. */
  constructor(context: Context, { options, pods, statusRef }: ReaderOptions) {
    this.#context = context;
    this.#options = options;
    this.#statusRef = statusRef;
    this.#caches = watchCapacity(context.watches, options);
    const triesPods = options("capacity-buffer-pod-dry-run-enabled");
    this.#sources = new BufferSources({ ...context, templates: this.#caches.templates, triesPods });
    const requestOf = ({ namespace, traits: { consumes: name } }: Pod): string[] =>
      name === undefined ? [] : [keyOf({ namespace, name })];
    this.#consumers = options("enable-provisioning-requests") ? pods.index(requestOf) : undefined;
  }

  /** Calls `handler` when a buffer, request, quota or PodTemplate is created or edited, until the result is called. */
  onEdit(handler: () => void): () => void {
    const { buffers, requests, quotas, templates } = this.#caches;
    const caches: Cache<KubeObject>[] = [...buffers.caches, ...requests.caches, ...quotas.caches, ...templates.caches];
    const stops = caches.map((cache) =>
      cache.onChange((now, before) => now && now.metadata.generation !== before?.metadata.generation && handler()),
    );
    return () => {
      for (const stop of stops) stop();
    };
  }

  /** Reads what buffers refer to. A command that plans only once waits for all of it. */
  async refresh(): Promise<void> {
    if (!this.#options("capacity-buffer-controller-enabled")) return;
    const { clock, kube } = this.#context;
    const reading = this.#sources.refresh(this.#caches.buffers.values().filter(isActiveBuffer));
    await (kube.readOnly ? reading : endsWithin(clock, patienceMs, reading));
  }

  view(): CapacityView {
    const options = this.#options;
    const { buffers, requests, quotas, templates, resourceQuotas } = this.#caches;
    const byNamespace = groupBy(resourceQuotas.values(), ({ metadata }) => metadata.namespace);
    return viewCapacity({
      now: this.#context.clock.now(),
      region: this.#context.aws.region,
      unread: [buffers, requests, quotas, templates, resourceQuotas].flatMap((kind) => this.#unread(kind)),
      podTemplate: (namespace, name) => templates.cache.get(keyOf({ namespace, name })),
      buffers: buffers.values(),
      controls: options("capacity-buffer-controller-enabled"),
      injects: options("capacity-buffer-pod-injection-enabled"),
      sourceOf: (buffer) => this.#sources.of(buffer),
      resourceQuotasIn: (namespace) => byNamespace.get(namespace) ?? [],
      requests: requests.values(),
      retry: {
        initialMs: options("provisioning-request-initial-backoff-time"),
        maxMs: options("provisioning-request-max-backoff-time"),
      },
      instance: options("check-capacity-processor-instance") ?? "",
      knowsTemplates: templates.cache.fresh,
      knowsRequests: this.#consumers !== undefined && (requests.cache.fresh || requests.cache.state === "idle"),
      consumersOf: (key) => this.#consumers?.get(key) ?? [],
      quotas: quotas.values().map(readQuota),
    });
  }

  /** An interrupted watch mends itself, and what it last saw holds meanwhile. */
  #unread({ cache, cost }: Pick<WatchedKind<KubeObject>, "cache" | "cost">): Problem[] {
    if (cache.state !== "forbidden") return [];
    const remedy = cache.problem ?? "Grant Ballast's role list and watch on them.";
    return [{ code: "CapacityReadFailed", severity: "Failed", subject: this.#statusRef, evidence: cost, remedy }];
  }
}
