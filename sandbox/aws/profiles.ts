// How slow the simulated AWS is. docs/contribute/simulated-aws.md gives the source of each realistic figure.
import type { RateLimit } from "./wire/token-bucket.ts";

/** What can differ between the two types of load balancer. */
const fastBalancerTimings = {
  /** From `provisioning` to `active`. */
  loadBalancerProvisionMs: 1000,
  /** From `initial` to a target's first health status. */
  targetInitialMs: 1000,
  /** Until the last node of a load balancer has a change to its listeners, rules or weights. */
  rulePropagationMs: 0,
  /** Until the last node of a load balancer stops sending new requests to a deregistered target. */
  deregistrationPropagationMs: 0,
};
export type BalancerTimings = typeof fastBalancerTimings;

const sameForBothTypes: Partial<BalancerTimings> = {};
const noLatencies: Readonly<Record<string, number>> = {};

/** How long simulated things take, in milliseconds of the simulation's clock. */
const fastTimings = {
  ...fastBalancerTimings,
  /** Replaces the figures above for network load balancers. */
  network: sameForBothTypes,
  /** From `pending` to `running`. */
  instanceBootMs: 1000,
  /** From `shutting-down` to `terminated`. */
  instanceShutdownMs: 1000,
  /** How long a terminated instance is still described. */
  terminatedVisibleMs: 3_600_000,
  /** How long a deleted load balancer's interfaces keep its security groups in use. */
  interfaceLingerMs: 1000,
  /** Caps a group's deregistration delay. `Infinity` applies the attribute in full. */
  targetDrainMs: 1000,
  /** Caps the interval of a group's health check. With 0, a target's health changes at once. */
  healthCheckIntervalMs: 0,
  /** From `pending` to `provisioned`. */
  capacityReservationMs: 1000,
  /** Until ACM names a requested certificate's validation records, or issues a private one. */
  certificateDetailsMs: 0,
  /** From the last validation record to `ISSUED`. */
  certificateValidationMs: 1000,
  /** How long ACM takes a certificate to be in use after its last listener has let go. */
  certificateReleaseMs: 0,
  /** From a request to its reply. The call takes effect halfway. */
  latencyMs: 0,
  /** Replaces `latencyMs` for these operations. */
  latencyMsOf: noLatencies,
  /** The longest that a read lags the writes. */
  readLagMs: 0,
  /** The longest that calls answer "not found" about a new resource. */
  notFoundMs: 0,
};
export type Timings = typeof fastTimings;

/** A token bucket that all callers in an account share. */
interface ApiRateLimit extends RateLimit {
  readonly service: string;
  readonly operations: RegExp;
}

interface Profile {
  readonly timings: Timings;
  /** The first that matches a call applies. */
  readonly rateLimits: readonly ApiRateLimit[];
}

const elb = "elasticloadbalancing";

const realistic: Profile = {
  timings: {
    ...fastTimings,
    loadBalancerProvisionMs: 150_000,
    targetInitialMs: 5000,
    rulePropagationMs: 25_000,
    deregistrationPropagationMs: 25_000,
    network: {
      loadBalancerProvisionMs: 120_000,
      targetInitialMs: 180_000,
      rulePropagationMs: 75_000,
      deregistrationPropagationMs: 120_000,
    },
    instanceBootMs: 30_000,
    instanceShutdownMs: 30_000,
    interfaceLingerMs: 30_000,
    capacityReservationMs: 30_000,
    certificateDetailsMs: 5000,
    certificateValidationMs: 120_000,
    certificateReleaseMs: 60_000,
    targetDrainMs: Number.POSITIVE_INFINITY,
    healthCheckIntervalMs: Number.POSITIVE_INFINITY,
    latencyMs: 100,
    latencyMsOf: {
      CreateLoadBalancer: 749,
      CreateTargetGroup: 249,
      CreateListener: 57,
      CreateRule: 63,
      CreateSecurityGroup: 274,
    },
    readLagMs: 5000,
    notFoundMs: 50_000,
  },
  rateLimits: [
    { service: elb, operations: /^(CreateLoadBalancer|SetSubnets)$/, burst: 10, perSecond: 0.2 },
    { service: elb, operations: /^(Register|Deregister)Targets$/, burst: 20, perSecond: 4 },
    { service: elb, operations: /^(Describe|Get)/, burst: 200, perSecond: 50 },
    { service: elb, operations: /./, burst: 20, perSecond: 3 },
    { service: "acm", operations: /^ImportCertificate$/, burst: 1, perSecond: 1 },
    { service: "acm", operations: /^RequestCertificate$/, burst: 5, perSecond: 5 },
    { service: "route53", operations: /./, burst: 5, perSecond: 5 },
  ],
};

export type ProfileName = "fast" | "realistic";

export const profiles: Readonly<Record<ProfileName, Profile>> = {
  fast: { timings: fastTimings, rateLimits: [] },
  realistic,
};
