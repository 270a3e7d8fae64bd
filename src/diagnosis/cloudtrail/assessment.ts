// Whether a call is worth worrying about, and how to keep routine ones out of alerts.
import { command, type TextWithCommands } from "../../common/command.ts";
import type { Caller, CallerEvidence } from "./caller.ts";
import type { TrailRecord } from "./records.ts";
import type { Owner, ResourceRef } from "./resources.ts";

export interface Assessment {
  /** `unknown` when the record does not show enough. */
  readonly worry: "no" | "unknown" | "yes";
  /** Sentences. */
  readonly why: TextWithCommands;
  /** It is AWS's own housekeeping. */
  readonly isRoutine?: boolean;
}

const interfaceCalls =
  /^((Create|Delete|Attach|Detach)NetworkInterface|CreateNetworkInterfacePermission|ModifyNetworkInterfaceAttribute|(Allocate|Release|Associate|Disassociate)Address|(Assign|Unassign)(PrivateIp|Ipv6)Addresses)$/;
const fleetCalls = /^(RunInstances|CreateFleet|TerminateInstances|CreateTags|(Register|Deregister)Targets)$/;

function ofService(
  { eventName, isRead, region }: TrailRecord,
  { kind }: Caller,
  resources: readonly ResourceRef[],
): Assessment {
  const routine = (why: TextWithCommands): Assessment => ({ worry: "no", why, isRoutine: true });
  if (isRead) return routine("The service only read.");
  if (kind === "elastic-load-balancing" && interfaceCalls.test(eventName)) {
    return routine(
      "The service adds and removes interfaces and addresses when it scales or replaces a load balancer's nodes, and when a load balancer is created, moved or deleted. No controller makes these calls, or can stop them. The record does not say which occasion this was.",
    );
  }
  if (kind === "auto-scaling" && fleetCalls.test(eventName)) {
    const group = resources.find((resource) => resource.kind === "node group");
    const flags = [...(group ? ["--auto-scaling-group-name", group.id] : []), ...(region ? ["--region", region] : [])];
    return routine([
      "This is how a group follows its desired size, replaces instances and rebalances zones. The record does not say which. The group's history does: ",
      command("aws", "autoscaling", "describe-scaling-activities", ...flags),
    ]);
  }
  return { worry: "unknown", why: "AWS made the call, but it is not one that Ballast knows to be routine." };
}

function ofFailure({ errorCode = "", isRead }: TrailRecord): Assessment | undefined {
  if (!errorCode) return undefined;
  if (/DryRunOperation/.test(errorCode)) return { worry: "no", why: "It was a dry run, which changes nothing." };
  if (/AccessDenied|Unauthorized/.test(errorCode)) {
    return { worry: "yes", why: "The call was denied: the caller lacks a permission, or tried what it should not." };
  }
  const why = `The call failed with ${errorCode}. The record does not show whether a later attempt succeeded.`;
  return isRead && /NotFound/.test(errorCode) ? undefined : { worry: "unknown", why };
}

interface AssessmentInput {
  readonly resources: readonly ResourceRef[];
  readonly owners: readonly Owner[];
  /** Ballast's journal has a write that fits. */
  readonly isJournalled: boolean;
}

export function assess(
  record: TrailRecord,
  caller: Caller,
  { resources, owners, isJournalled }: AssessmentInput,
): Assessment {
  if (caller.isSuspect) {
    const why =
      caller.kind === "someone-else"
        ? "Something other than the controller is using its role, unless the two are meant to share it."
        : "The caller is not this cluster's controller, although it says that it is one. It may be another cluster's.";
    return { worry: "yes", why };
  }
  const failure = ofFailure(record);
  if (failure) return failure;
  if (["elastic-load-balancing", "auto-scaling", "aws-service"].includes(caller.kind)) {
    return ofService(record, caller, resources);
  }
  if (caller.kind === "unknown") return { worry: "unknown", why: "The record does not show who made the call." };
  if (record.isRead) return { worry: "no", why: "The call only read." };
  if (caller.kind === "someone-else") {
    return owners.some(({ isReconciled }) => isReconciled)
      ? {
          worry: "yes",
          why: "The call names what a controller manages, and the controller may undo it. Make the change in Kubernetes.",
        }
      : {
          worry: "unknown",
          why: "Neither controller made the call. The record does not show whether it was intended.",
        };
  }
  if (isJournalled) return { worry: "no", why: "Ballast recorded such a write at that time, with its cause." };
  return caller.certainty === "shown"
    ? { worry: "no", why: "This cluster's controller made the call. The record does not say why." }
    : { worry: "unknown", why: "Not if the caller is your controller's role, which the record alone does not show." };
}

/**
 * An EventBridge pattern for these calls that leaves out the service's own, unless they fail.
 * `anything-but` never matches a field that is absent, and most records lack these fields.
 */
export function patternWithout(
  { path, value }: CallerEvidence,
  eventSource: string,
  eventNames: readonly string[],
): object {
  const byOthers = path.reduceRight<object>(
    (inner, key) => ({ [key]: inner }),
    [{ exists: false }, { "anything-but": [value] }],
  );
  return {
    "detail-type": ["AWS API Call via CloudTrail"],
    detail: { eventSource: [eventSource], eventName: eventNames, $or: [byOthers, { errorCode: [{ exists: true }] }] },
  };
}
