import type { ReasonEntry } from "./entry.ts";

const on = ["Ingress", "Service", "TargetGroupBinding"] as const;

/** A route that cannot serve. */
export const outageReasons = {
  CertificateExpired: {
    severity: "Failed",
    on: ["Ingress", "Service", "Gateway", "Route"],
    cause: "A listener's certificate has expired or been revoked, and the listener has no other for its names.",
    remedy: "Renew it, import it again, or name another.",
  },
  HealthCheckMismatch: {
    severity: "Failed",
    on,
    cause: "No target is healthy, because the health check asks for the wrong path or expects another status code.",
    remedy: "Set the health check's path or success codes as the message says.",
  },
  ListenersUnreachable: {
    severity: "Failed",
    on: ["Ingress", "Service", "Gateway"],
    cause: "The load balancer has only your own security groups, and they admit nobody on any listener's port.",
    remedy: "Add an inbound rule, or remove the `security-groups` annotation.",
  },
  NoEligibleNodes: {
    severity: "Failed",
    on,
    cause: "The target type is `instance`, and no node that could serve is Ready, selected and not excluded.",
    remedy: "Correct the node selector or the label that the message names.",
  },
  NoEndpoints: {
    severity: "Failed",
    on,
    cause: "The Service has no selector, and no ready endpoint that can be a target.",
    remedy: "Give it a selector, or an EndpointSlice with ready IP addresses.",
  },
  NoHealthyTarget: {
    severity: "Failed",
    on,
    cause: "No target is healthy, for a cause that has no reason of its own here, such as a zone that is not served.",
    remedy: "Follow the message, which has the cause or AWS's description.",
  },
  NoPodsSelected: {
    severity: "Failed",
    on,
    cause: "The Service's selector matches no pod, and no workload that is scaled to zero.",
    remedy: "Correct the selector, or deploy the pods.",
  },
  NoReadyPods: {
    severity: "Failed",
    on,
    cause: "None of the Service's pods is ready, or its workload cannot create any.",
    remedy: "Describe the pods, or the workload that the message names.",
  },
  RouteMissing: {
    severity: "Failed",
    on: ["Ingress", "Service", "Gateway", "Route"],
    cause:
      "Someone deleted a load balancer, listener, rule or inbound rule, and a pause or `--drift-repair=report` holds its repair.",
    remedy: "End the pause, or run with `--drift-repair=repair`.",
  },
  TargetPortMismatch: {
    severity: "Failed",
    on,
    cause: "No target is healthy, and the Service or the health check names a port that the pods do not declare.",
    remedy: "Set the Service's `targetPort`, or the health check's port, to the one that the pods listen on.",
  },
  TargetsUnreachable: {
    severity: "Failed",
    on,
    cause:
      "No target is healthy, because its security groups do not admit the load balancer, or health checks time out.",
    remedy: "Add the rule that the message gives, or check network policies and network ACLs.",
  },
} as const satisfies Record<string, ReasonEntry>;

/** What the alert BallastOutage selects, where it is `Failed`. */
export const outageCodes: readonly string[] = [
  ...Object.keys(outageReasons),
  "ActionNotFound",
  "BackendNotFound",
  "LoadBalancerFailed",
  "TargetGroupNotFound",
];
