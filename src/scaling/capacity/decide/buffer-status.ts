import type { CapacityBuffer } from "../../../api/capacity.ts";
import type { PodTemplate } from "../../../api/wire.ts";
import { sameValue } from "../../../common/digest.ts";
import { countOf, listInWords } from "../../../common/text.ts";
import type { ImaginaryOutcome } from "../../up/decide/imaginary.ts";
import { activeStrategy, type BufferInput, type BufferState, isActiveBuffer, sampleOfBuffer } from "./buffers.ts";
import { type Conclusion, messageFor, refOfObject, settled, statusPatch, type WantedCondition } from "./conclusion.ts";
import { describeRoom, noScaleUp } from "./room.ts";

type Context = Pick<BufferInput, "now" | "controls" | "injects" | "podTemplate">;

export interface BufferConclusion extends Conclusion {
  /** The PodTemplate that its status names, where that is missing or out of date. */
  readonly podTemplate?: PodTemplate;
}

/** Upstream's name for it. */
const ownTemplateName = ({ metadata }: CapacityBuffer): string =>
  `capacitybuffer-${metadata.name.slice(0, 225)}-pod-template`;

/** Undefined when the present one takes the same room. Admission and live pods differ in much else, every time. */
function templateToWrite({ buffer, chunks }: BufferState, present: PodTemplate | undefined): PodTemplate | undefined {
  if (!chunks?.sized) return undefined;
  const isOwn = present?.metadata.ownerReferences?.some(({ uid }) => uid === buffer.metadata.uid);
  if (isOwn && sameValue(sampleOfBuffer(buffer, present?.template ?? {}).shape, chunks.sample.shape)) return undefined;
  const { apiVersion, kind, namespace, name, uid = "" } = refOfObject(buffer);
  const ownerReferences = [{ apiVersion, kind, name, uid, controller: true }];
  const { resourceVersion } = present?.metadata ?? {};
  return {
    metadata: { namespace, name: ownTemplateName(buffer), resourceVersion, ownerReferences },
    template: chunks.template,
  };
}

function readiness({ chunks, fault }: BufferState): WantedCondition[] {
  const type = "ReadyForProvisioning";
  if (fault) return [{ type, holds: false, reason: "error", message: messageFor(fault) }];
  if (!chunks?.sized) return [];
  const { wanted, limitedBy } = chunks.sized;
  const isLimited = limitedBy.length > 0;
  const message = isLimited
    ? `It has ${chunks.count} of its ${countOf(wanted, "pod")}, because of ResourceQuota ${listInWords(limitedBy)}.`
    : "";
  return [
    settled(type, "AttributesSetSuccessfully", "ready"),
    { type: "LimitedByQuotas", holds: isLimited, reason: "ResourceQuotasAllocated", message },
  ];
}

function provisioning({ chunks, fault }: BufferState): WantedCondition[] {
  const type = "Provisioning";
  if (fault) return [{ type, holds: false, reason: "NotReadyForProvisioning", message: messageFor(fault) }];
  if (!chunks) return [];
  return [
    chunks.count > 0 ? settled(type, "FakePodsInjected", "") : settled(type, "BufferIsEmpty", "It has no pods.", false),
  ];
}

function fieldsOf({ buffer, chunks, fault }: BufferState, own: PodTemplate | undefined): object {
  const provisioningStrategy = activeStrategy;
  if (fault) return { provisioningStrategy, podTemplateRef: null, podTemplateGeneration: null, replicas: null };
  if (!chunks?.sized) return {};
  const podTemplateRef = { name: ownTemplateName(buffer) };
  return {
    provisioningStrategy,
    podTemplateRef,
    podTemplateGeneration: own?.metadata.generation,
    replicas: chunks.count,
  };
}

function summaryOf(state: BufferState, outcome: ImaginaryOutcome | undefined): string {
  const { buffer, chunks, imaginary } = state;
  const limited = readiness(state).filter(({ type, holds }) => type === "LimitedByQuotas" && holds);
  const sentences = limited.map(({ message }) => message);
  if (imaginary && outcome) sentences.push(describeRoom(imaginary, outcome));
  else if (!isActiveBuffer(buffer)) sentences.push("Its strategy is not Ballast's.");
  else if (chunks?.count) sentences.push("It keeps no room without --capacity-buffer-pod-injection-enabled.");
  else sentences.push("It keeps no room.");
  return sentences.join(" ");
}

export function concludeBuffer(
  state: BufferState,
  outcome: ImaginaryOutcome | undefined,
  { now, controls, injects, podTemplate }: Context,
): BufferConclusion {
  const { buffer } = state;
  const own = podTemplate(buffer.metadata.namespace ?? "", ownTemplateName(buffer));
  const conditions = [...(controls ? readiness(state) : []), ...(injects ? provisioning(state) : [])];
  return {
    object: buffer,
    summary: summaryOf(state, outcome),
    problems: [...state.problems, ...noScaleUp(state.imaginary, outcome)],
    status: statusPatch(buffer, conditions, now, controls ? fieldsOf(state, own) : {}),
    podTemplate: templateToWrite(state, own),
  };
}
