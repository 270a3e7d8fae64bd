import type { CapacityBuffer } from "../../../api/capacity.ts";
import type { PodTemplate, PodTemplateSpec, ResourceQuota } from "../../../api/wire.ts";
import type { Problem } from "../../../changes/problem.ts";
import { listInWords, quote } from "../../../common/text.ts";
import type { ImaginaryPods } from "../../fit/imaginary.ts";
import type { Pod } from "../../fit/index.ts";
import { conditionOf, type Fault, invalid, isUnanswered, oldestFirst, refOfObject } from "./conclusion.ts";
import { amountOf, copiesOf, figure, mostPods, mostPodsInAll, samplePod } from "./pods.ts";
import { QuotaAllowance } from "./resource-quotas.ts";

export const activeStrategy = "buffer.x-k8s.io/active-capacity";

/** What a buffer's reference leads to. */
export type BufferSource =
  | {
      readonly template: PodTemplateSpec;
      /** The replicas of its scalable object. */
      readonly scale?: number;
      /** Why the template is as it was written, and not as admission would make it. */
      readonly unadmitted?: Fault;
    }
  | { readonly fault: Fault }
  /** It may be fine, but could not be read. */
  | { readonly unread: Fault };

export interface BufferInput {
  readonly now: number;
  readonly buffers: readonly CapacityBuffer[];
  /** Ballast works out their pods. Otherwise another controller does, and their status tells. */
  readonly controls: boolean;
  readonly injects: boolean;
  /** Undefined until it has been read. */
  sourceOf(buffer: CapacityBuffer): BufferSource | undefined;
  podTemplate(namespace: string, name: string): PodTemplate | undefined;
  resourceQuotasIn(namespace: string): readonly ResourceQuota[];
}

interface Chunks {
  readonly template: PodTemplateSpec;
  readonly sample: Pod;
  readonly count: number;
  /** Absent where the status gave the count. */
  readonly sized?: { readonly wanted: number; readonly limitedBy: readonly string[] };
}

export interface BufferState {
  readonly buffer: CapacityBuffer;
  /** Absent while it has a fault, or is not Ballast's. */
  readonly chunks?: Chunks;
  /** Why it is not ready for provisioning. */
  readonly fault?: Fault;
  readonly problems: readonly Problem[];
  readonly imaginary?: ImaginaryPods;
}

export const isActiveBuffer = ({ spec }: CapacityBuffer): boolean =>
  (spec?.provisioningStrategy || activeStrategy) === activeStrategy;

export const sampleOfBuffer = (buffer: CapacityBuffer, template: PodTemplateSpec): Pod =>
  samplePod(buffer, template, `CapacityBuffer:${buffer.metadata.name}`);

function countWithinLimits({ spec }: CapacityBuffer, { shape: { requests } }: Pod): number | Fault {
  const counts: number[] = [];
  for (const [resource, quantity] of Object.entries(spec?.limits ?? {})) {
    const [limit, each] = [amountOf(resource, quantity) ?? -1, requests[resource]];
    if (limit < 0) {
      const evidence = `Its limit for ${quote(resource)} is ${quote(String(quantity))}.`;
      return { evidence, remedy: "Write a quantity of 0 or more, as in 8 or 16Gi." };
    }
    if (each) counts.push(Math.floor(limit / each));
  }
  if (counts.length > 0) return Math.min(...counts);
  const requested = Object.keys(requests);
  return {
    evidence: "Its limits name no resource that its pod requests.",
    remedy: requested.length > 0 ? `Limit ${listInWords(requested, "or")}.` : "Give the pod requests.",
  };
}

/** The larger of `replicas` and `percentage`, within `limits`. */
function wantedBy(buffer: CapacityBuffer, sample: Pod, scale: number | undefined): number | Fault {
  const { replicas, percentage, limits } = buffer.spec ?? {};
  const share = percentage === undefined || scale === undefined ? undefined : Math.ceil((percentage * scale) / 100);
  const asked = replicas === undefined && share === undefined ? undefined : Math.max(0, replicas ?? 0, share ?? 0);
  const most = Object.keys(limits ?? {}).length > 0 ? countWithinLimits(buffer, sample) : undefined;
  if (typeof most === "object") return most;
  if (most !== undefined) return Math.min(asked ?? most, most);
  return asked ?? { evidence: "It has no size.", remedy: "Set replicas or limits, or percentage with a scalableRef." };
}

function tooMany(count: number, before: number): Fault | undefined {
  const remedy = "Ask for fewer and larger pods.";
  if (count > mostPods)
    return { evidence: `It asks for more than ${figure(mostPods)} pods, which is the limit.`, remedy };
  if (count + before <= mostPodsInAll) return undefined;
  return {
    evidence: `With the older buffers it asks for more than ${figure(mostPodsInAll)} pods, which is the limit.`,
    remedy,
  };
}

/** Gives buffers their pods, one after the other, since they share quotas and the limit. */
class BufferSizer {
  readonly #input: BufferInput;
  readonly #allowance: QuotaAllowance;
  #total = 0;

  constructor(input: BufferInput) {
    this.#input = input;
    this.#allowance = new QuotaAllowance(input.resourceQuotasIn);
  }

  stateOf(buffer: CapacityBuffer): BufferState {
    const { controls, sourceOf } = this.#input;
    if (!isActiveBuffer(buffer) || !controls) {
      const chunks = isActiveBuffer(buffer) ? this.#fromStatus(buffer) : undefined;
      return this.#finish(buffer, chunks, this.#unserved(buffer));
    }
    const source = sourceOf(buffer);
    const unread = (fault: Fault | undefined): Problem[] =>
      fault ? [{ code: "CapacityReadFailed", subject: refOfObject(buffer), ...fault }] : [];
    // Its nodes must not look unneeded meanwhile.
    if (!source || "unread" in source) return this.#finish(buffer, this.#fromStatus(buffer), unread(source?.unread));
    if ("fault" in source) return this.#finish(buffer, source.fault, []);
    return this.#finish(buffer, this.#fromSpec(buffer, source.template, source.scale), unread(source.unadmitted));
  }

  #finish(buffer: CapacityBuffer, chunks: Chunks | Fault | undefined, problems: Problem[]): BufferState {
    if (chunks === undefined) return { buffer, problems };
    if ("evidence" in chunks) return { buffer, fault: chunks, problems: [invalid(buffer, chunks)] };
    this.#total += chunks.count;
    const pods = this.#input.injects ? copiesOf(chunks.sample, chunks.count) : [];
    const imaginary = { holder: refOfObject(buffer), pods, atomic: false, addsNodes: true };
    return { buffer, chunks, problems, imaginary: pods.length > 0 ? imaginary : undefined };
  }

  #fromSpec(buffer: CapacityBuffer, template: PodTemplateSpec, scale: number | undefined): Chunks | Fault {
    const sample = sampleOfBuffer(buffer, template);
    const wanted = wantedBy(buffer, sample, scale);
    if (typeof wanted !== "number") return wanted;
    const spec = template.spec ?? { containers: [] };
    const { count, limitedBy, take } = this.#allowance.offer(sample.namespace, spec, sample.shape.requests, wanted);
    const excess = tooMany(count, this.#total);
    if (excess) return excess;
    take();
    return { template, sample, count, sized: { wanted, limitedBy } };
  }

  #fromStatus(buffer: CapacityBuffer): Chunks | Fault | undefined {
    const { podTemplateRef, replicas: count } = buffer.status ?? {};
    const isReady = conditionOf(buffer, "ReadyForProvisioning")?.status !== "False";
    if (!podTemplateRef || count === undefined || !isReady) return undefined;
    const template = this.#input.podTemplate(buffer.metadata.namespace ?? "", podTemplateRef.name)?.template;
    return template && (tooMany(count, this.#total) ?? { template, sample: sampleOfBuffer(buffer, template), count });
  }

  #unserved(buffer: CapacityBuffer): Problem[] {
    if (!isUnanswered(buffer, this.#input.now)) return [];
    if (isActiveBuffer(buffer)) {
      const evidence = "No controller has worked out its pods.";
      return [invalid(buffer, { evidence, remedy: "Set --capacity-buffer-controller-enabled." })];
    }
    const evidence = `No controller serves its strategy ${quote(buffer.spec?.provisioningStrategy ?? "")}.`;
    return [invalid(buffer, { evidence, remedy: `Set provisioningStrategy to ${activeStrategy}.` })];
  }
}

/** What each buffer asks for, oldest first. */
export function sizeBuffers(input: BufferInput): BufferState[] {
  const sizer = new BufferSizer(input);
  return input.buffers.toSorted(oldestFirst).map((buffer) => sizer.stateOf(buffer));
}
