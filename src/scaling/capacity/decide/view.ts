import { keyOf } from "../../../api/ref.ts";
import { pods, refTo } from "../../../api/resources.ts";
import type { Problem } from "../../../changes/problem.ts";
import { isDefined } from "../../../common/collections.ts";
import type { ImaginaryPods } from "../../fit/imaginary.ts";
import type { Node, Pod } from "../../fit/index.ts";
import { largestFirst } from "../../fit/simulate-drain.ts";
import type { ScaleUpInput } from "../../up/decide/input.ts";
import type { ScaleUpPlan } from "../../up/decide/plan.ts";
import { type BufferConclusion, concludeBuffer } from "./buffer-status.ts";
import { type BufferInput, type BufferState, sizeBuffers } from "./buffers.ts";
import { type Fault, isTrue, refOfObject } from "./conclusion.ts";
import { concludeQuota, type QuotaState } from "./quotas.ts";
import { concludeRequest, whyStranded } from "./request-status.ts";
import { type RequestInput, type RequestState, stageRequests } from "./requests.ts";

export interface CapacityInput extends BufferInput, RequestInput {
  readonly quotas: readonly QuotaState[];
  /** The kinds that are switched on and cannot be read. */
  readonly unread: readonly Problem[];
  /** ProvisioningRequests are switched on, and what is not among them does not exist. */
  readonly knowsRequests: boolean;
  /** For the `aws` commands in conditions. */
  readonly region?: string;
}

/** The buffers, requests and quotas as one plan sees them. */
export interface CapacityView {
  readonly input: CapacityInput;
  readonly buffers: readonly BufferState[];
  readonly requests: readonly RequestState[];
  /** Their part of what scale-up decides from. */
  readonly demands: Required<Pick<ScaleUpInput, "imaginary" | "abandoned" | "quotas">>;
}

const imaginaryOf = (state: RequestState | undefined): ImaginaryPods | undefined =>
  state && "imaginary" in state ? state.imaginary : undefined;

/** Buffers come last, since their room is there to be used. */
export function viewCapacity(input: CapacityInput): CapacityView {
  const [buffers, requests] = [sizeBuffers(input), stageRequests(input)];
  const bySize = buffers
    .flatMap(({ imaginary, chunks }) => (imaginary && chunks ? [{ imaginary, sample: chunks.sample }] : []))
    .sort((a, b) => largestFirst(a.sample, b.sample));
  const abandoned = requests.filter(
    ({ stage, request }) => ["backedOff", "failing", "ended"].includes(stage) && !isTrue(request, "Provisioned"),
  );
  const demands = {
    imaginary: [...requests.map(imaginaryOf).filter(isDefined), ...bySize.map(({ imaginary }) => imaginary)],
    abandoned: abandoned.map(({ request }) => refOfObject(request)),
    quotas: input.quotas.flatMap((state) => ("quota" in state ? [state.quota] : [])),
  };
  return { input, buffers, requests, demands };
}

/** What the plan means for each object. */
export function concludeCapacity(
  { input, buffers, requests }: CapacityView,
  { imaginary: outcomes }: ScaleUpPlan,
  nodes: ReadonlyMap<string, Node>,
): BufferConclusion[] {
  return [
    ...requests.map((state) => concludeRequest(state, outcomeIn(outcomes, imaginaryOf(state)), input)),
    ...buffers.map((state) => concludeBuffer(state, outcomeIn(outcomes, state.imaginary), input)),
    ...input.quotas.map((state) => concludeQuota(state, [...nodes.values()], input.now)),
  ];
}

const outcomeIn = <T>(outcomes: ReadonlyMap<ImaginaryPods, T>, imaginary: ImaginaryPods | undefined): T | undefined =>
  imaginary && outcomes.get(imaginary);

/** The pending pods that name a request, each with the reason when that will bring it no node. */
export function waitingConsumers(
  { input, requests }: CapacityView,
  plan: ScaleUpPlan,
  pending: ReadonlyMap<string, Pod>,
): Map<Pod, Fault | undefined> {
  const byKey = new Map(requests.map((state) => [keyOf(state.request.metadata), state]));
  const consumers = new Map<Pod, Fault | undefined>();
  for (const pod of input.knowsRequests ? pending.values() : []) {
    const name = pod.traits.consumes;
    if (name === undefined || !pod.unschedulable) continue;
    const state = byKey.get(keyOf({ namespace: pod.namespace, name }));
    consumers.set(pod, whyStranded(name, state, outcomeIn(plan.imaginary, imaginaryOf(state))));
  }
  return consumers;
}

export const strandedProblems = (consumers: ReadonlyMap<Pod, Fault | undefined>): Problem[] =>
  [...consumers].flatMap(([pod, fault]) =>
    fault ? [{ code: "NotTriggerScaleUp", subject: refTo(pods, pod), ...fault }] : [],
  );
