import type { ReasonEntry } from "./entry.ts";

const protectedKinds = [
  "GatewayClass",
  "LoadBalancerConfiguration",
  "TargetGroupConfiguration",
  "ListenerRuleConfiguration",
] as const;

const allowIt = "Allow the write in Ballast's RBAC rules, or in the admission policy that refused it.";

/** What Ballast writes to Gateway API objects. All but `StillInUse` are upstream's. */
export const gatewayStatusReasons = {
  FailedAddFinalizer: {
    severity: "Failed",
    on: ["Gateway", ...protectedKinds],
    cause: "The API server refused Ballast's finalizer. A Gateway gets no load balancer without it.",
    remedy: allowIt,
  },
  FailedBuildModel: {
    severity: "Failed",
    on: ["Gateway"],
    cause: "The Gateway is not accepted, so its load balancer is left as it is. Raised when its status changes.",
    remedy: "Follow the message, which is that of its `Accepted` condition.",
  },
  FailedRemoveFinalizer: {
    severity: "Failed",
    on: ["Gateway", ...protectedKinds],
    cause: "The API server refused the removal of Ballast's finalizer, so a deleted object stays.",
    remedy: allowIt,
  },
  FailedUpdateStatus: {
    severity: "Failed",
    on: ["Gateway", "Route", "ListenerSet", "GatewayClass", "ListenerRuleConfiguration"],
    cause: "The API server refused the object's status, which is therefore out of date. Traffic is not affected.",
    remedy: allowIt,
  },
  StillInUse: {
    severity: "Waiting",
    on: protectedKinds,
    cause: "The object has been deleted, and its finalizer keeps it while others use it.",
    remedy: "Edit or delete the objects that the message names.",
  },
  SuccessfullyReconciled: {
    severity: "Normal",
    on: ["Gateway"],
    cause: "The load balancer has all that the Gateway specifies. Raised when its status changes.",
  },
} as const satisfies Record<string, ReasonEntry>;
