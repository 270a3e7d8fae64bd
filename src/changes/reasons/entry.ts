/**
 * Worst first. On an Ingress or Service the worst is the value of `ballast/health`.
 * - `Failed`: something that was asked for is not in force.
 * - `Held`: a change needs confirmation or an edit.
 * - `Waiting`: AWS or a backend is taking longer than it should.
 * - `Warning`: it works as asked, but deserves a look.
 */
export const severities = ["Failed", "Held", "Waiting", "Warning"] as const;
export type Severity = (typeof severities)[number];

export interface ReasonEntry {
  /** Any but `Normal` makes the Event's type `Warning`. */
  readonly severity: Severity | "Normal";
  /** The kinds of object that get the Event. */
  readonly on: readonly (
    | "Ingress"
    | "Service"
    | "Gateway"
    | "TargetGroupBinding"
    | "Pod"
    | "Node"
    | "Namespace"
    | "ConfigMap"
    | "Lease"
    | "Gateway"
    | "Route"
    | "ListenerSet"
    | "GatewayClass"
    | "LoadBalancerConfiguration"
    | "TargetGroupConfiguration"
    | "ListenerRuleConfiguration"
    | "CapacityBuffer"
    | "ProvisioningRequest"
    | "CapacityQuota"
  )[];
  /** One sentence of Markdown, for the manual. */
  readonly cause: string;
  /** The same. Absent where there is nothing to do. */
  readonly remedy?: string;
}
