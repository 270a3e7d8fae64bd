import type { ReasonEntry } from "./entry.ts";

/** What is wrong with a Gateway, ListenerSet or route as it is written. */
export const gatewayReasons = {
  IneffectiveField: {
    severity: "Warning",
    on: ["Gateway", "ListenerSet", "Route"],
    cause: "A field, filter or BackendTLSPolicy has no effect, or another than the specification says.",
    remedy: "Remove it, or write it as the message describes.",
  },
  InvalidListener: {
    severity: "Failed",
    on: ["Gateway", "ListenerSet"],
    cause:
      "A listener conflicts with an earlier one, or has a protocol or a route kind that its load balancer cannot serve.",
    remedy: "Correct the listener that the message names.",
  },
  NotAttached: {
    severity: "Failed",
    on: ["ListenerSet", "Route"],
    cause: "The parent does not admit the object, or serves no listener that fits it.",
    remedy: "Correct the reference or the hostnames, or have the Gateway admit the object.",
  },
  RefNotPermitted: {
    severity: "Failed",
    on: ["Gateway", "ListenerSet", "Route"],
    cause: "A backend or a certificate is in another namespace, and no ReferenceGrant there allows the reference.",
    remedy: "Create the ReferenceGrant that the message describes.",
  },
} as const satisfies Record<string, ReasonEntry>;
