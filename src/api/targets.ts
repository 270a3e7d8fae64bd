// What both controllers know about targets.
import ipaddr from "ipaddr.js";

export interface Target {
  /** An address or an instance ID. */
  readonly id: string;
  readonly port: number;
}

export interface TargetHealth {
  readonly state: string;
  readonly reason?: string;
  readonly description?: string;
}

/** A registered target. Draining ones count as absent. */
export interface LiveTarget extends Target, TargetHealth {
  readonly zone?: string;
}

/** IPv6 has many spellings of one address, and AWS may return another than it was given. */
export function canonicalAddress(address: string): string {
  return address.includes(":") && ipaddr.IPv6.isValid(address) ? ipaddr.IPv6.parse(address).toString() : address;
}

export type BalancerType = "application" | "network";

/**
 * How long a deregistered target must keep answering before its load balancer has stopped sending it new requests.
 * Users report rare errors behind an ALB after 40 s and none after 70 s, and new connections from an NLB for about
 * 120 s, where AWS's guide allows "a few minutes".
 */
export const deregistrationMarginSeconds: Readonly<Record<BalancerType, number>> = { application: 70, network: 180 };

/** By the target group's protocol. An unknown one counts as the slower type. */
export function balancerTypeFor(protocol: string | undefined): BalancerType {
  return protocol === "HTTP" || protocol === "HTTPS" ? "application" : "network";
}

/** By when a new target should be healthy. Users report 180 to 300 s behind an NLB. */
export const firstHealthChecksMs: Readonly<Record<BalancerType, number>> = { application: 120_000, network: 300_000 };
