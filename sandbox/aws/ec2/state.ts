import type { EventCode, InstanceStateName } from "@aws-sdk/client-ec2";
import type { Tags } from "../tags.ts";

export interface Zone {
  name: string;
  id: string;
  type: "availability-zone" | "local-zone" | "wavelength-zone";
}

export interface Vpc {
  id: string;
  /** The primary block first. */
  cidrs: string[];
  ipv6Cidr?: string;
  tags: Tags;
}

export interface Subnet {
  id: string;
  vpcId: string;
  zone: string;
  cidr: string;
  ipv6Cidr?: string;
  outpostArn?: string;
  /** Addresses in use, as offsets from the start of the block. */
  used: Set<number>;
  /** Where the search for a free address resumes, so that a released one is not reused at once. */
  cursor: number;
  ipv6Serial: number;
  tags: Tags;
}

export interface RouteTable {
  id: string;
  vpcId: string;
  main: boolean;
  subnetIds: string[];
  /** A target is `local`, or a gateway such as `igw-…` or `nat-…`. */
  routes: { destination: string; target: string }[];
  tags: Tags;
}

/** One source and one port range. Protocol `-1` has no ports. */
export interface SecurityGroupRule {
  id: string;
  protocol: string;
  fromPort?: number;
  toPort?: number;
  /** An IPv4 or IPv6 CIDR, a security group (`sg-…`) or a prefix list (`pl-…`). */
  peer: string;
  description?: string;
}

export interface SecurityGroup {
  id: string;
  vpcId: string;
  name: string;
  description: string;
  ingress: SecurityGroupRule[];
  egress: SecurityGroupRule[];
  tags: Tags;
}

export interface NetworkInterface {
  id: string;
  vpcId: string;
  subnetId: string;
  type: "interface" | "branch" | "network_load_balancer";
  description: string;
  /** Left behind by whatever it was attached to. */
  isDetached?: boolean;
  groupIds: string[];
  /** The primary address first. */
  addresses: string[];
  ipv6Addresses: string[];
  /** Delegated /28 and /80 prefixes, each with the pod addresses taken from it. */
  prefixes: { cidr: string; used: string[] }[];
  instanceId?: string;
  deviceIndex?: number;
  /** Set once its load balancer has let go of it. */
  vanishesAt?: number;
  tags: Tags;
}

/** How an instance really joins the cluster, which need not be what its group's tags promise. */
export interface NodeDescription {
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  taints?: { key: string; value?: string; effect: "NoSchedule" | "PreferNoSchedule" | "NoExecute" }[];
  capacity?: Record<string, string>;
  allocatable?: Record<string, string>;
  /** From `running` to the Node's registration. */
  joinDelayMs?: number;
  /** What a driver publishes for dynamic resource allocation, `delayMs` after the instance is `running`. */
  devices?: {
    driver: string;
    count: number;
    attributes?: Record<string, string>;
    capacity?: Record<string, string>;
    delayMs?: number;
  };
  /** The instance boots, but no Node ever appears. */
  neverJoins?: boolean;
  /** The name of a Node that another program has created. The kubelet reports on that one, and registers none. */
  adopts?: string;
}

export interface ScheduledEvent {
  id: string;
  code: EventCode;
  description: string;
  notBefore: number;
  notAfter?: number;
}

export interface Instance {
  id: string;
  type: string;
  imageId: string;
  vpcId: string;
  subnetId: string;
  zone: string;
  privateIp: string;
  ipv6Address?: string;
  /** Also the name of its Node. */
  privateDnsName: string;
  /** The primary interface first. Empty once terminated. */
  interfaceIds: string[];
  spot: boolean;
  state: InstanceStateName;
  launchedAt: number;
  /** When it entered `state`. */
  stateSince: number;
  /** When it moves on by itself. */
  changesAt?: number;
  /** When EC2 recommended rebalancing it. A Spot warning brings one too. */
  atRiskSince?: number;
  spotWarning?: { at: number; reclaimsAt?: number };
  events?: ScheduledEvent[];
  /** Absent for an instance that is not meant to be a node. */
  node?: NodeDescription;
  tags: Tags;
}

export interface ElasticIp {
  id: string;
  publicIp: string;
  interfaceId?: string;
  tags: Tags;
}

export interface PrefixList {
  id: string;
  name: string;
  family: "IPv4" | "IPv6";
  /** What a reference to the list counts against a security group's rule quota. */
  maxEntries: number;
  tags: Tags;
}

interface Ec2State {
  zones: Map<string, Zone>;
  vpcs: Map<string, Vpc>;
  subnets: Map<string, Subnet>;
  routeTables: Map<string, RouteTable>;
  securityGroups: Map<string, SecurityGroup>;
  interfaces: Map<string, NetworkInterface>;
  instances: Map<string, Instance>;
  elasticIps: Map<string, ElasticIp>;
  prefixLists: Map<string, PrefixList>;
  /** The interface behind each pod address. */
  podAddresses: Map<string, string>;
  /** The interfaces that have a `vanishesAt`. */
  lingering: Set<string>;
}

export function emptyEc2State(): Ec2State {
  return {
    zones: new Map(),
    vpcs: new Map(),
    subnets: new Map(),
    routeTables: new Map(),
    securityGroups: new Map(),
    interfaces: new Map(),
    instances: new Map(),
    elasticIps: new Map(),
    prefixLists: new Map(),
    podAddresses: new Map(),
    lingering: new Set(),
  };
}
