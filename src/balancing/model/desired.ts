import type { BindingSpec, TargetGroupProtocol } from "../../api/binding.ts";
import type { ObjectRef } from "../../api/ref.ts";
import type { DesiredCertificate } from "./certificates.ts";
import type { Action, Routing } from "./routing.ts";
import { resourceIds, type StackId, type Tags } from "./stack-id.ts";

export type Attributes = Readonly<Record<string, string>>;
export type Scheme = "internal" | "internet-facing";
export type IpAddressType = "ipv4" | "dualstack" | "dualstack-without-public-ipv4";

/** A group ID, or `resourceIds.managedSecurityGroup` or `resourceIds.backendSecurityGroup`. */
export type SecurityGroupRef = string;

/**
 * What AWS should hold for one stack. It knows nothing of the objects that it was translated from.
 * Tags are the user's; ownership tags are added when they are written. An empty stack is a request to delete.
 */
export interface DesiredStack {
  readonly id: StackId;
  readonly securityGroup?: DesiredSecurityGroup;
  /** A load balancer that fronts another comes after it. */
  readonly balancers: readonly DesiredBalancer[];
  /** A live group that is not listed stays, with its binding, for as long as an action names its ARN. */
  readonly targetGroups: readonly DesiredTargetGroup[];
  /** Those that the stack owns. One that is not listed is deleted once no listener has it. */
  readonly certificates?: readonly DesiredCertificate[];
}

export interface IngressPermission {
  /** `tcp`, `udp`, `icmp`, `icmpv6` or `-1`, as EC2 reports it. */
  readonly protocol: string;
  readonly fromPort: number;
  readonly toPort: number;
  /** A canonical CIDR of either family, a prefix list ID or a security group ID. */
  readonly source: string;
}

export interface DesiredSecurityGroup {
  readonly name: string;
  readonly tags: Tags;
  readonly inbound: readonly IngressPermission[];
}

/** As a source NAT prefix: whichever AWS picks. */
export const autoAssigned = "auto_assigned";

export interface SubnetMapping {
  readonly subnetId: string;
  readonly allocationId?: string;
  readonly privateIpv4?: string;
  readonly ipv6?: string;
  readonly sourceNatPrefix?: string;
}

/** Optional settings that are absent are left as they are, except where a comment says otherwise. */
export interface DesiredBalancer {
  readonly resourceId: string;
  readonly name: string;
  readonly type: "application" | "network";
  readonly scheme: Scheme;
  /**
   * False when the scheme follows from a default, which does not allow a replacement. The name is in stored digests.
   */
  readonly schemeIsStated: boolean;
  readonly ipAddressType: IpAddressType;
  readonly subnets: readonly SubnetMapping[];
  readonly securityGroups: readonly SecurityGroupRef[];
  readonly tags: Tags;
  readonly attributes: Attributes;
  readonly listeners: readonly DesiredListener[];
  readonly customerOwnedPool?: string;
  /** Absent detaches the pool. */
  readonly ipamPool?: string;
  readonly privateLinkInboundRules?: "on" | "off";
  readonly sourceNatPrefixes?: "on" | "off";
  readonly capacityUnits?: number;
  /** A WAFv2 web ACL's ARN, or `none`. */
  readonly webAcl?: string;
  readonly shield?: boolean;
}

interface IdentityFilter {
  readonly field: "subject-cn" | "subject-ou" | "san-dns" | "san-uri" | undefined;
  readonly action: "accept" | undefined;
  readonly match: "exact" | "prefix" | undefined;
  readonly value: string | undefined;
}

export interface MutualAuthentication {
  readonly mode: "off" | "passthrough" | "verify";
  readonly trustStoreArn?: string;
  readonly ignoreExpiry?: boolean;
  readonly advertiseCaNames?: "on" | "off";
  /** Of a network listener. No annotation sets them: they are only handed back to AWS as they were read. */
  readonly identityFilters?: readonly IdentityFilter[];
}

export interface DesiredListener {
  /** The port as text, but for a frontend load balancer's listeners. */
  readonly resourceId: string;
  readonly port: number;
  readonly protocol: TargetGroupProtocol;
  /** ARNs, or resource IDs of the stack's own. The first is the default. */
  readonly certificates: readonly string[];
  readonly sslPolicy?: string;
  readonly alpnPolicy?: string;
  readonly mutualAuthentication?: MutualAuthentication;
  readonly defaultActions: readonly Action[];
  /** The member whose backend the default actions are. */
  readonly defaultOwner?: ObjectRef;
  /** In order of priority, from 1. */
  readonly rules: readonly DesiredRule[];
  readonly tags: Tags;
  readonly attributes: Attributes;
}

export interface DesiredRule extends Routing {
  readonly owner: ObjectRef;
  readonly tags: Tags;
}

export interface HealthCheck {
  readonly protocol: "TCP" | "HTTP" | "HTTPS";
  /** A number as text, or `traffic-port`. */
  readonly port: string;
  readonly path?: string;
  /** gRPC codes for a gRPC group, else HTTP codes. */
  readonly successCodes?: string;
  readonly intervalSeconds: number;
  readonly timeoutSeconds?: number;
  readonly healthyThreshold: number;
  readonly unhealthyThreshold: number;
}

/** In `networking`, a group ID may be a `SecurityGroupRef`. The rest of the spec follows from the target group. */
export interface DesiredBinding
  extends Pick<BindingSpec, "serviceRef" | "networking" | "nodeSelector" | "multiClusterTargetGroup"> {
  readonly namespace: string;
  /** The user's, beside those that mark it as the stack's. */
  readonly labels?: Tags;
  readonly annotations?: Tags;
}

export interface DesiredTargetGroup {
  readonly resourceId: string;
  /** Also the name of its binding. */
  readonly name: string;
  readonly owner: ObjectRef;
  /** An `alb` group has an application load balancer as its one target, on `balancerPort`. */
  readonly targetType: "instance" | "ip" | "alb";
  /** False when the type follows from a default, which does not allow a replacement. The name is in stored digests. */
  readonly targetTypeIsStated: boolean;
  readonly port: number;
  /** Set for an `alb` group. A port mapping makes it differ from `port`. */
  readonly balancerPort?: number;
  /** For an `alb` group whose target is not the stack's own. */
  readonly balancerArn?: string;
  readonly protocol: TargetGroupProtocol;
  readonly protocolVersion?: "HTTP1" | "HTTP2" | "GRPC";
  readonly ipAddressType: "ipv4" | "ipv6";
  readonly healthCheck: HealthCheck;
  readonly tags: Tags;
  readonly attributes: Attributes;
  readonly binding?: DesiredBinding;
}

export function emptyStack(id: StackId): DesiredStack {
  return { id, balancers: [], targetGroups: [] };
}

/** Whether all of the stack is to be deleted. */
export const isDeletion = ({ balancers }: DesiredStack): boolean => balancers.length === 0;

export const makesCertificates = ({ certificates = [] }: DesiredStack): boolean =>
  certificates.some(({ kind }) => kind !== "keep");

export function usesBackendGroup({ balancers, targetGroups }: DesiredStack): boolean {
  const peers = targetGroups.flatMap(({ binding }) => binding?.networking?.ingress ?? []).flatMap(({ from }) => from);
  const refs = [...balancers.flatMap((one) => one.securityGroups), ...peers.map((peer) => peer.securityGroup?.groupID)];
  return refs.includes(resourceIds.backendSecurityGroup);
}
