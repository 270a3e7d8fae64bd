import type { ProvisioningRequest } from "../../../api/capacity.ts";
import { keyOf } from "../../../api/ref.ts";
import { parseTime } from "../../../api/time.ts";
import type { PodTemplate } from "../../../api/wire.ts";
import { sameValue } from "../../../common/digest.ts";
import { quote } from "../../../common/text.ts";
import type { ImaginaryPods } from "../../fit/imaginary.ts";
import type { Pod } from "../../fit/index.ts";
import { largestFirst } from "../../fit/simulate-drain.ts";
import { conditionOf, createdAt, type Fault, graceMs, isTrue, oldestFirst, refOfObject } from "./conclusion.ts";
import { copiesOf, figure, mostPods, mostPodsInAll, samplePod } from "./pods.ts";

export const checkClass = "check-capacity.autoscaling.x-k8s.io";
export const atomicClass = "best-effort-atomic-scale-up.autoscaling.x-k8s.io";
/** The reason of `Provisioned=False` while an attempt is under way. */
export const waitingForNodes = "WaitingForNodes";

export const bookingMs = 10 * 60_000;
/** How long a request is tried, and how long it is kept once it has ended. */
export const lifetimeMs = 7 * 24 * 3_600_000;

export interface RequestInput {
  readonly now: number;
  readonly requests: readonly ProvisioningRequest[];
  readonly retry: { readonly initialMs: number; readonly maxMs: number };
  /** `--check-capacity-processor-instance`, or empty. */
  readonly instance: string;
  /** What is not among the PodTemplates does not exist. */
  readonly knowsTemplates: boolean;
  podTemplate(namespace: string, name: string): PodTemplate | undefined;
  /** The pods that name a request, by its key. */
  consumersOf(key: string): readonly Pod[];
}

export type RequestStage =
  /** It is another controller's. */
  | { readonly stage: "foreign" | "ended" | "unbooking" }
  | { readonly stage: "failing"; readonly reason: string; readonly fault: Fault }
  /** `why` is a sentence. */
  | { readonly stage: "waiting"; readonly why: string }
  | { readonly stage: "backedOff"; readonly until: number }
  | { readonly stage: "due" | "booked"; readonly imaginary: ImaginaryPods };

export type RequestState = RequestStage & { readonly request: ProvisioningRequest };

interface PodSet {
  readonly sample: Pod;
  count: number;
}

export const isAtomic = ({ spec }: ProvisioningRequest): boolean => spec?.provisioningClassName === atomicClass;

export const timeOf = (request: ProvisioningRequest, type: string): number =>
  parseTime(conditionOf(request, type)?.lastTransitionTime) ?? createdAt(request);

const isUnderWay = (request: ProvisioningRequest): boolean =>
  conditionOf(request, "Provisioned")?.reason === waitingForNodes;

/** As upstream, an autoscaler with an instance name serves only the checks that name it, in either of two ways. */
function isServed(request: ProvisioningRequest, instance: string): boolean {
  const { provisioningClassName: name, parameters } = request.spec ?? {};
  if (isAtomic(request)) return instance === "";
  const named = parameters?.processorInstance;
  return named ? named === instance && name === checkClass : name === `${instance}${checkClass}`;
}

/** `isMissing` is for a PodTemplate, which may yet come. */
function podSetsOf(request: ProvisioningRequest, input: RequestInput): PodSet[] | (Fault & { isMissing?: true }) {
  const sets = request.spec?.podSets ?? [];
  const total = sets.reduce((sum, { count = 0 }) => sum + Math.max(0, count), 0);
  if (total === 0) return { evidence: "It asks for no pods.", remedy: "Create it again with a count in its podSets." };
  if (total > mostPods) {
    const evidence = `It asks for ${figure(total)} pods, and the limit is ${figure(mostPods)}.`;
    return { evidence, remedy: "Replace it by smaller requests." };
  }
  const found: PodSet[] = [];
  for (const { podTemplateRef: { name = "" } = {}, count = 0 } of sets) {
    const template = input.podTemplate(request.metadata.namespace ?? "", name)?.template;
    if (!template) {
      const evidence = `Its namespace has no PodTemplate ${quote(name)}.`;
      return { evidence, remedy: "Create that, and then the request again.", isMissing: true };
    }
    // Like Jobs, requests get new names on every attempt.
    found.push({ sample: samplePod(request, template, "ProvisioningRequest"), count });
  }
  return found.sort((a, b) => largestFirst(a.sample, b.sample));
}

/** A consumer that has a node has used its part, perhaps before the rest has come. Admission may have changed its requests. */
function podsLeft(sets: PodSet[], consumers: readonly Pod[]): Pod[] {
  for (const { shape } of consumers.filter(({ nodeName, nominatedNode }) => nodeName ?? nominatedNode)) {
    const open = sets.filter(({ count }) => count > 0);
    const set = open.find(({ sample }) => sameValue(sample.shape.requests, shape.requests)) ?? open.at(-1);
    if (set) set.count -= 1;
  }
  return sets.flatMap(({ sample, count }) => copiesOf(sample, count));
}

function expiry(request: ProvisioningRequest, now: number, hasFailed: boolean): RequestStage | undefined {
  const validMs = Number(request.spec?.parameters?.ValidUntilSeconds) * 1000;
  const ageMs = now - createdAt(request);
  const isOverdue = hasFailed && validMs > 0 && ageMs >= validMs;
  if (!isOverdue && ageMs < lifetimeMs) return undefined;
  const evidence = `It was not provisioned within ${isOverdue ? "ValidUntilSeconds" : "7 days"}.`;
  const remedy = "Fix the cause in its Provisioned condition, and create it again.";
  return { stage: "failing", reason: "Expired", fault: { evidence, remedy } };
}

/** A pause as long as the request's age, plus the first pause, doubles with each attempt and needs no memory. */
function retryAt(request: ProvisioningRequest, { initialMs, maxMs }: RequestInput["retry"]): number {
  const failedAt = timeOf(request, "Provisioned");
  return failedAt + Math.max(initialMs, Math.min(maxMs, failedAt - createdAt(request) + initialMs));
}

/** The stage of a request that needs no pods for it. */
function stageByStatus(request: ProvisioningRequest, { now, instance, retry }: RequestInput): RequestStage | undefined {
  if (!isServed(request, instance)) return { stage: "foreign" };
  if (["Failed", "BookingExpired", "CapacityRevoked"].some((type) => isTrue(request, type))) return { stage: "ended" };
  if (isTrue(request, "Provisioned"))
    return now - timeOf(request, "Provisioned") >= bookingMs ? { stage: "unbooking" } : undefined;
  const hasFailed = conditionOf(request, "Provisioned") !== undefined && !isUnderWay(request);
  const until = hasFailed ? retryAt(request, retry) : now;
  return expiry(request, now, hasFailed) ?? (now < until ? { stage: "backedOff", until } : undefined);
}

/** @param allowance how many more pods this plan tries */
function stageByPods(request: ProvisioningRequest, input: RequestInput, allowance: number): RequestStage {
  const sets = podSetsOf(request, input);
  const isBooked = isTrue(request, "Provisioned");
  if (!Array.isArray(sets)) {
    const { isMissing, ...fault } = sets;
    if (isMissing && !input.knowsTemplates) return { stage: "waiting", why: "PodTemplates cannot be read." };
    if (isMissing && input.now - createdAt(request) < graceMs) return { stage: "waiting", why: fault.evidence };
    return { stage: "failing", reason: isBooked ? "FailedToBookCapacity" : "FailedToCreatePods", fault };
  }
  if (allowance <= 0 && !isBooked && !isUnderWay(request))
    return { stage: "waiting", why: "Older requests are tried first." };
  const consumers = input.consumersOf(keyOf(request.metadata));
  // The scheduler knows of no booking. Room that it gave to other pods is added again, once a consumer misses it.
  const addsNodes = isAtomic(request) && (!isBooked || consumers.some(({ unschedulable }) => unschedulable));
  const imaginary = { holder: refOfObject(request), pods: podsLeft(sets, consumers), atomic: !isBooked, addsNodes };
  return { stage: isBooked ? "booked" : "due", imaginary };
}

/** Where each request stands, in the order in which they get room: none takes what was booked or launched for another. */
export function stageRequests(input: RequestInput): RequestState[] {
  const rank = (request: ProvisioningRequest): number =>
    isTrue(request, "Provisioned") ? 0 : isUnderWay(request) ? 1 : 2;
  let allowance = mostPodsInAll;
  return input.requests
    .toSorted((a, b) => rank(a) - rank(b) || oldestFirst(a, b))
    .map((request) => {
      const stage = stageByStatus(request, input) ?? stageByPods(request, input, allowance);
      if (stage.stage === "due" && !isUnderWay(request)) allowance -= stage.imaginary.pods.length;
      return { ...stage, request };
    });
}
