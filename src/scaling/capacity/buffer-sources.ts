import type { CapacityBuffer } from "../../api/capacity.ts";
import { keyOf } from "../../api/ref.ts";
import { pods } from "../../api/resources.ts";
import type { PodTemplate, PodTemplateSpec } from "../../api/wire.ts";
import { explainError } from "../../changes/failure.ts";
import { type Clock, minutes, seconds } from "../../common/clock.ts";
import { keepKeys } from "../../common/collections.ts";
import { mapLimited } from "../../common/concurrency.ts";
import { digestOf } from "../../common/digest.ts";
import { messageOf } from "../../common/errors.ts";
import { clauseOf, quote } from "../../common/text.ts";
import { isForbidden, type KubeClient, KubeError } from "../../kube/client.ts";
import type { WatchedKind } from "./caches.ts";
import type { BufferSource } from "./decide/buffers.ts";
import { readScalable, templateOf } from "./scalables.ts";

interface SourceDeps {
  readonly kube: KubeClient;
  readonly clock: Clock;
  readonly templates: WatchedKind<PodTemplate>;
  /** `--capacity-buffer-pod-dry-run-enabled`. */
  readonly triesPods: boolean;
}

/** A result, and a digest of what it was made from. */
interface Remembered {
  readonly basis: string;
  readonly until: number;
  readonly source: BufferSource;
}

/** Scalable objects may be of any kind, so they are polled. */
const pollMs = seconds(30);
/** LimitRanges and webhooks seldom change. */
const admissionMs = minutes(10);
const probeName = "capacity-buffer";

const uidOf = ({ metadata }: CapacityBuffer): string => metadata.uid ?? "";

/** Finds out what the pods of buffers are like. It stores nothing in the cluster. */
export class BufferSources {
  readonly #deps: SourceDeps;
  /** By the buffer's UID. */
  readonly #sources = new Map<string, Remembered>();
  readonly #admissions = new Map<string, Remembered>();
  readonly #reading = new Set<string>();

  constructor(deps: SourceDeps) {
    this.#deps = deps;
  }

  of(buffer: CapacityBuffer): BufferSource | undefined {
    return this.#sources.get(uidOf(buffer))?.source;
  }

  /** Reads those that are new, edited or due, and are not being read already. It never rejects. */
  async refresh(buffers: readonly CapacityBuffer[]): Promise<void> {
    const uids = new Set(buffers.map(uidOf));
    for (const entries of [this.#sources, this.#admissions]) keepKeys(entries, uids);
    const due = buffers.filter(
      (buffer) => !this.#reading.has(uidOf(buffer)) && !this.#current(this.#sources, buffer, this.#basisOf(buffer)),
    );
    for (const buffer of due) this.#reading.add(uidOf(buffer));
    await mapLimited(due, async (buffer) => {
      const basis = this.#basisOf(buffer);
      const source = await this.#read(buffer).catch((error: unknown) => ({ unread: unreadScalable(error) }));
      this.#sources.set(uidOf(buffer), { basis, source, until: this.#deps.clock.now() + pollMs });
      this.#reading.delete(uidOf(buffer));
    });
  }

  #current(entries: ReadonlyMap<string, Remembered>, buffer: CapacityBuffer, basis: string): BufferSource | undefined {
    const known = entries.get(uidOf(buffer));
    return known?.basis === basis && this.#deps.clock.now() < known.until ? known.source : undefined;
  }

  #templateFor({ metadata: { namespace }, spec }: CapacityBuffer): PodTemplate | undefined {
    return spec?.podTemplateRef && this.#deps.templates.cache.get(keyOf({ namespace, name: spec.podTemplateRef.name }));
  }

  #basisOf(buffer: CapacityBuffer): string {
    const { podTemplateRef, scalableRef } = buffer.spec ?? {};
    return JSON.stringify([podTemplateRef, scalableRef, this.#templateFor(buffer)?.metadata.resourceVersion]);
  }

  async #read(buffer: CapacityBuffer): Promise<BufferSource> {
    const { podTemplateRef, scalableRef } = buffer.spec ?? {};
    if (scalableRef && !podTemplateRef) {
      const found = await readScalable(this.#deps.kube, buffer.metadata.namespace ?? "", scalableRef);
      if ("evidence" in found) return { fault: found };
      return found.isLive ? found : { ...(await this.#admitted(buffer, found.template)), scale: found.scale };
    }
    if (scalableRef || !podTemplateRef) {
      const evidence = `It has ${scalableRef ? "both podTemplateRef and" : "neither podTemplateRef nor"} scalableRef.`;
      return { fault: { evidence, remedy: "Set one of them." } };
    }
    const template = this.#templateFor(buffer)?.template;
    if (template) return this.#admitted(buffer, template);
    if (!this.#deps.templates.cache.synced) {
      return { unread: { evidence: "PodTemplates cannot be read.", remedy: "Let Ballast list and watch them." } };
    }
    const evidence = `Its namespace has no PodTemplate ${quote(podTemplateRef.name)}.`;
    return { fault: { evidence, remedy: "Create that, or correct podTemplateRef." } };
  }

  /** The template with what LimitRanges, runtime classes and webhooks would add to its pod. */
  async #admitted(buffer: CapacityBuffer, template: PodTemplateSpec): Promise<BufferSource> {
    const { kube, clock, triesPods } = this.#deps;
    const basis = digestOf(template);
    const current = triesPods ? this.#current(this.#admissions, buffer, basis) : { template };
    if (current) return current;
    const { labels, annotations } = template.metadata ?? {};
    const metadata = {
      namespace: buffer.metadata.namespace,
      name: "",
      generateName: `${probeName}-`,
      labels,
      annotations,
    };
    try {
      const source = {
        template: templateOf(await kube.create(pods, { metadata, spec: template.spec }, { dryRun: true })),
      };
      this.#admissions.set(uidOf(buffer), { basis, source, until: clock.now() + admissionMs });
      return source;
    } catch (error) {
      const last = this.#admissions.get(uidOf(buffer));
      return afterRefusal(error, last?.basis === basis ? last.source : { template }, kube.readOnly);
    }
  }
}

function unreadScalable(error: unknown): ReturnType<typeof explainError> {
  const { evidence, remedy } = explainError(error, "Let Ballast get that kind and its scale subresource.");
  return { evidence: `Its scalableRef cannot be read: ${evidence}`, remedy };
}

/**
 * Only a refusal of the pod itself is the buffer's fault. A full ResourceQuota just limits its count.
 * @param isGuest the credentials may be a person's, whose rights say nothing of the controller's
 */
function afterRefusal(error: unknown, fallback: BufferSource, isGuest: boolean): BufferSource {
  const message = messageOf(error);
  const isDenied = isForbidden(error) && message.includes("cannot create resource");
  if (message.includes("exceeded quota") || (isDenied && isGuest)) return fallback;
  const isRefused = error instanceof KubeError && [400, 403, 422].includes(error.status);
  if (isRefused && !isDenied && !message.includes("does not support dry run")) {
    // The name is drawn anew for each try, and the message must not change with it.
    const why = clauseOf(message).replace(new RegExp(`${probeName}-\\w{5}`, "g"), probeName);
    return { fault: { evidence: `Kubernetes would refuse its pod: ${why}.`, remedy: "Correct the pod template." } };
  }
  const allow = "Let Ballast create pods, or set --capacity-buffer-pod-dry-run-enabled=false.";
  const { evidence, remedy } = explainError(error, allow);
  return {
    ...fallback,
    unadmitted: { evidence: `Its pod may lack what admission adds, since a dry run failed: ${evidence}`, remedy },
  };
}
