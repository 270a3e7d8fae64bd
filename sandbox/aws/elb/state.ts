import type * as sdk from "@aws-sdk/client-elastic-load-balancing-v2";
import type { TargetHealthReasonEnum, TargetHealthStateEnum } from "@aws-sdk/client-elastic-load-balancing-v2";
import type { Tags } from "../tags.ts";

/** Only the attributes that were set. A read adds the defaults. */
export type Attributes = Record<string, string>;

/** A load balancer's presence in one zone. */
export interface Placement {
  zone: string;
  subnetId: string;
  interfaceId: string;
  allocationId?: string;
  privateAddress?: string;
  ipv6Address?: string;
  sourceNatPrefix?: string;
}

export interface CapacityReservation {
  units: number;
  modifiedAt: number;
  provisionedAt: number;
  /** When it was lowered during the last day. */
  decreases: { at: number }[];
}

export interface LoadBalancer {
  arn: string;
  name: string;
  type: "application" | "network";
  scheme: sdk.LoadBalancerSchemeEnum;
  dnsName: string;
  vpcId: string;
  ipAddressType: sdk.IpAddressType;
  zones: Placement[];
  securityGroupIds: string[];
  privateLinkRules?: "on" | "off";
  sourceNat?: "on" | "off";
  customerOwnedPool?: string;
  ipamPoolId?: string;
  capacity?: CapacityReservation;
  createdAt: number;
  activeAt: number;
  /** Set by a test: why AWS could not set it up. */
  failure?: string;
  /** Set by a test: why AWS cannot scale it. */
  impairment?: string;
  listenerArns: string[];
  /** The groups that its listeners and rules forward to. */
  targetGroupArns: string[];
  attributes: Attributes;
  tags: Tags;
}

export interface Listener {
  arn: string;
  loadBalancerArn: string;
  port: number;
  protocol: sdk.ProtocolEnum;
  sslPolicy?: string;
  defaultCertificate?: string;
  /** The list for SNI, which may hold the default certificate too. */
  certificates: string[];
  alpnPolicy?: string;
  mutualAuthentication?: sdk.MutualAuthenticationAttributes;
  /** With defaults filled in, and with secrets. */
  defaultActions: sdk.Action[];
  defaultRule: { arn: string; tags: Tags };
  ruleArns: string[];
  attributes: Attributes;
  tags: Tags;
}

export interface Rule {
  arn: string;
  listenerArn: string;
  priority: number;
  /** In their typed form, such as `PathPatternConfig`. */
  conditions: sdk.RuleCondition[];
  actions: sdk.Action[];
  transforms: sdk.RuleTransform[];
  tags: Tags;
}

export interface HealthCheck {
  protocol: sdk.ProtocolEnum;
  /** A number, or `traffic-port`. */
  port: string;
  path?: string;
  matcher?: sdk.Matcher;
  intervalSeconds: number;
  timeoutSeconds: number;
  healthyThreshold: number;
  unhealthyThreshold: number;
}

export interface Registration {
  id: string;
  port: number;
  /** A zone's name, or `all`. */
  zone: string;
  registeredAt: number;
  /** Whether the latest look found it healthy. */
  passed?: boolean;
  /** When a look found that it had stopped being so. */
  failingSince?: number;
  /** Kept while health checks have an interval: the result that counts, and since when checks have given the other. */
  check?: { passes: boolean; differsSince?: number };
  /** Set while it drains. */
  goneAt?: number;
}

export interface TargetGroup {
  arn: string;
  name: string;
  vpcId: string;
  targetType: "instance" | "ip" | "alb";
  protocol: sdk.ProtocolEnum;
  protocolVersion?: string;
  port: number;
  controlPort?: number;
  ipAddressType: sdk.TargetGroupIpAddressTypeEnum;
  healthCheck: HealthCheck;
  loadBalancerArn?: string;
  /** Health checks start when a listener first forwards to the group. */
  inUseSince?: number;
  /** By ID and port. `Elb.targetsOf` gives them with their health. */
  registrations: Map<string, Registration>;
  attributes: Attributes;
  tags: Tags;
}

export interface TrustStore {
  arn: string;
  name: string;
  tags: Tags;
}

export interface ElbState {
  loadBalancers: Map<string, LoadBalancer>;
  listeners: Map<string, Listener>;
  rules: Map<string, Rule>;
  targetGroups: Map<string, TargetGroup>;
  trustStores: Map<string, TrustStore>;
}

export interface Health {
  readonly state: TargetHealthStateEnum;
  readonly reason?: TargetHealthReasonEnum;
  readonly description?: string;
}

export interface Target extends Health {
  readonly id: string;
  readonly port: number;
  readonly zone: string;
}

/** Which load balancer checks a group's health, and since when. */
export interface Usage {
  readonly balancer: LoadBalancer;
  readonly inUseSince: number;
}
