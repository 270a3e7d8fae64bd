import type { ReasonEntry } from "./entry.ts";

export const leadershipReasons = {
  NoLeader: {
    severity: "Failed",
    on: ["Lease", "Ingress", "Service", "Pod", "Gateway"],
    cause: "No controller holds the Lease, and a replica of Ballast runs but cannot take it.",
    remedy: "Follow the message, which names the permission, CRD or other controller in the way.",
  },
  WatchRefused: {
    severity: "Failed",
    on: ["Lease", "Ingress", "Service", "Pod", "Gateway"],
    cause: "The leader may no longer watch a kind that it needs, or that kind's CRD is gone.",
    remedy: "Grant the permission that the message names, or install the CRD.",
  },
} as const satisfies Record<string, ReasonEntry>;
