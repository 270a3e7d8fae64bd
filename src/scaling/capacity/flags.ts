import { type FlagTable, flag, ignoredFlag, optionalFlag, type ReaderOf } from "../../settings/flags.ts";
import { boolean, duration, integer, text } from "../../settings/parsers.ts";

const batches = "Every loop iteration checks all the requests that are due.";

export const capacityFlags = {
  "capacity-buffer-controller-enabled": flag(
    boolean,
    "false",
    "Work out each CapacityBuffer's pods, and write its status.",
  ),
  "capacity-buffer-pod-injection-enabled": flag(boolean, "false", "Add nodes and keep room for those pods."),
  "capacity-buffer-pod-dry-run-enabled": flag(boolean, "true", "Pass a buffer's pod through admission, in a dry run."),

  "enable-provisioning-requests": flag(boolean, "false", "Serve ProvisioningRequests."),
  "provisioning-request-initial-backoff-time": flag(duration, "1m", "The first pause before a request is tried again."),
  "provisioning-request-max-backoff-time": flag(duration, "10m", "The pause doubles up to this."),
  "check-capacity-processor-instance": optionalFlag(
    text,
    "Serve only the `check-capacity` requests with this `processorInstance`.",
  ),
  "provisioning-request-max-backoff-cache-size": ignoredFlag(integer(), "A request's pause follows from its status."),
  "check-capacity-batch-processing": ignoredFlag(boolean, batches),
  "check-capacity-provisioning-request-batch-timebox": ignoredFlag(duration, batches),
  "check-capacity-provisioning-request-max-batch-size": ignoredFlag(integer(), batches),

  "capacity-quotas-enabled": flag(boolean, "false", "Launch no node beyond a CapacityQuota."),
} satisfies FlagTable;

export type CapacityOptions = ReaderOf<typeof capacityFlags>;
