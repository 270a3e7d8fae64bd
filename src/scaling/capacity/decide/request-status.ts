import type { ProvisioningRequest } from "../../../api/capacity.ts";
import { kubectl } from "../../../api/kubectl.ts";
import { keyOf } from "../../../api/ref.ts";
import { formatTime } from "../../../api/time.ts";
import type { Problem } from "../../../changes/problem.ts";
import { quote } from "../../../common/text.ts";
import type { ImaginaryPods } from "../../fit/imaginary.ts";
import { isFinished } from "../../fit/index.ts";
import type { ImaginaryOutcome } from "../../up/decide/imaginary.ts";
import {
  type Conclusion,
  conditionOf,
  type Fault,
  invalid,
  isTrue,
  isUnanswered,
  messageFor,
  refOfObject,
  settled,
  statusPatch,
  type WantedCondition,
} from "./conclusion.ts";
import {
  atomicClass,
  bookingMs,
  checkClass,
  isAtomic,
  lifetimeMs,
  type RequestInput,
  type RequestState,
  timeOf,
  waitingForNodes,
} from "./requests.ts";
import { describeRoom, noScaleUp } from "./room.ts";

type Context = Pick<RequestInput, "now" | "instance" | "consumersOf"> & { readonly region?: string };

interface Step {
  readonly summary: string;
  readonly conditions?: readonly WantedCondition[];
  readonly problems?: readonly Problem[];
  readonly printed?: readonly Problem[];
}

const accepted = settled("Accepted", "Accepted", "Ballast serves this request.");

function unserved(request: ProvisioningRequest, { now, instance }: Context): Problem[] {
  if (instance !== "" || !isUnanswered(request, now)) return [];
  const { provisioningClassName: name = "", parameters } = request.spec ?? {};
  const fault =
    name === checkClass
      ? {
          evidence: `No autoscaler serves its processorInstance ${quote(parameters?.processorInstance ?? "")}.`,
          remedy: "Create it again without that parameter.",
        }
      : {
          evidence: `No controller serves its class ${quote(name)}.`,
          remedy: `Create it again with ${atomicClass} or ${checkClass}.`,
        };
  return [invalid(request, fault)];
}

function ignoredParameters(request: ProvisioningRequest): Problem[] {
  const { noRetry = "false", ValidUntilSeconds: valid = "0" } = request.spec?.parameters ?? {};
  const ignored = (name: string, value: string, right: string): Problem =>
    invalid(request, {
      evidence: `Its parameter ${name} is ${quote(value)}, and is ignored.`,
      remedy: `Create it again with ${right}.`,
    });
  return [
    ...(/^(true|false)$/.test(noRetry) ? [] : [ignored("noRetry", noRetry, '"true" or "false"')]),
    ...(Number(valid) >= 0 ? [] : [ignored("ValidUntilSeconds", valid, "a number of seconds")]),
  ];
}

/** The Warning outlasts the attempt, as its condition does. A check that finds no room has worked as asked. */
function lastRefusal(request: ProvisioningRequest, message = conditionOf(request, "Provisioned")?.message): Problem[] {
  if (!isAtomic(request)) return [];
  return [
    {
      code: "NotTriggerScaleUp",
      subject: refOfObject(request),
      evidence: "It is tried again after a pause.",
      remedy: message ?? "",
    },
  ];
}

function refusal(
  request: ProvisioningRequest,
  imaginary: ImaginaryPods,
  outcome: ImaginaryOutcome,
  region?: string,
): Step {
  const [explained] = noScaleUp(imaginary, outcome);
  const fault: Fault = explained ?? {
    evidence: describeRoom(imaginary, outcome),
    remedy: `Free some room, or use the class ${atomicClass}, which adds nodes.`,
  };
  const refused = { reason: "CapacityIsNotFound", message: messageFor(fault, region) };
  const isFinal = !isAtomic(request) && request.spec?.parameters?.noRetry === "true";
  return {
    summary: explained ? "No node is added for it, since not all of its pods would have room." : fault.evidence,
    conditions: [
      isFinal
        ? { ...refused, type: "Failed", holds: true }
        : { ...refused, type: "Provisioned", holds: false, restarts: true },
    ],
    problems: lastRefusal(request, refused.message),
    printed: explained && [explained],
  };
}

function attempt(
  request: ProvisioningRequest,
  imaginary: ImaginaryPods,
  outcome: ImaginaryOutcome,
  region?: string,
): Step {
  const summary = describeRoom(imaginary, outcome);
  if (outcome.kind === "refused") return refusal(request, imaginary, outcome, region);
  if (outcome.kind === "deferred" || outcome.kind === "launches") return { summary };
  if (outcome.kind === "awaits") {
    const message = "Nodes are being added, and it is provisioned once all are Ready.";
    return { summary, conditions: [settled("Provisioned", waitingForNodes, message, false)] };
  }
  const hasWaited = conditionOf(request, "Provisioned")?.reason === waitingForNodes;
  const reason = hasWaited ? "CapacityIsProvisioned" : "CapacityIsFound";
  return { summary, conditions: [settled("Provisioned", reason, "Ready nodes have room for all its pods.")] };
}

function stepOf(state: RequestState, outcome: ImaginaryOutcome | undefined, context: Context): Step {
  const { request } = state;
  switch (state.stage) {
    case "foreign":
      return { summary: "It is not Ballast's to serve.", problems: unserved(request, context) };
    case "ended":
      return { summary: `It has ended. ${conditionOf(request, "Failed")?.message ?? "Its room is no longer booked."}` };
    case "unbooking": {
      const summary = "Its room was booked for 10 minutes, which have passed.";
      return { summary, conditions: [settled("BookingExpired", "CapacityReservationTimeExpired", summary)] };
    }
    case "failing": {
      const conditions = [{ type: "Failed", holds: true, reason: state.reason, message: messageFor(state.fault) }];
      return { summary: "It fails.", conditions, problems: [invalid(request, state.fault)] };
    }
    case "waiting":
      return { summary: `It waits. ${state.why}` };
    case "backedOff":
      return {
        summary: `It found no room, and is tried again at ${formatTime(state.until)}.`,
        problems: lastRefusal(request),
        printed: lastRefusal(request).map((problem) => ({
          ...problem,
          evidence: "Its last attempt found no room.",
          remedy: ["Follow its Provisioned condition: ", kubectl("describe", problem.subject)],
        })),
      };
    case "booked": {
      const until = `It is provisioned, and booked until ${formatTime(timeOf(request, "Provisioned") + bookingMs)}.`;
      const room =
        outcome && state.imaginary.pods.length > 0
          ? describeRoom(state.imaginary, outcome)
          : "All its pods have nodes.";
      return { summary: `${until} ${room}`, problems: noScaleUp(state.imaginary, outcome) };
    }
    case "due":
      return outcome ? attempt(request, state.imaginary, outcome, context.region) : { summary: "It is due." };
  }
}

function isObsolete({ stage, request }: RequestState, { now, consumersOf }: Context): boolean {
  const endedAt = timeOf(request, isTrue(request, "Failed") ? "Failed" : "Provisioned");
  return stage === "ended" && now - endedAt >= lifetimeMs && consumersOf(keyOf(request.metadata)).every(isFinished);
}

export function concludeRequest(
  state: RequestState,
  outcome: ImaginaryOutcome | undefined,
  context: Context,
): Conclusion {
  const { request, stage } = state;
  const { summary, conditions = [], problems = [], printed } = stepOf(state, outcome, context);
  const isOpen = stage === "due" || stage === "waiting" || stage === "backedOff";
  const ignored = isOpen ? ignoredParameters(request) : [];
  return {
    object: request,
    summary,
    problems: [...problems, ...ignored],
    printed: printed && [...printed, ...ignored],
    status: statusPatch(request, isOpen ? [accepted, ...conditions] : conditions, context.now),
    isObsolete: isObsolete(state, context),
  };
}

/**
 * Why a pending pod that names a request will get no node. Undefined while the request may yet bring it one.
 * @param state undefined when there is no such request
 */
export function whyStranded(
  name: string,
  state: RequestState | undefined,
  outcome: ImaginaryOutcome | undefined,
): Fault | undefined {
  const isSpent = state?.stage === "booked" && (state.imaginary.pods.length === 0 || outcome?.kind === "refused");
  if (state && !isSpent && !["ended", "unbooking", "failing"].includes(state.stage)) return undefined;
  const fate = !state ? "does not exist" : isSpent ? "has no room left for it" : "has ended";
  return {
    evidence: `No node is added for a pod that consumes a ProvisioningRequest, and its request ${quote(name)} ${fate}.`,
    remedy: "Create the request anew, or remove the annotation consume-provisioning-request from the pod.",
  };
}
