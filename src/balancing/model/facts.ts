import type { Remedy } from "../../changes/problem.ts";
import type { IngressPermission } from "./desired.ts";
import { ProblemError } from "./problem-error.ts";
import type { Tags } from "./stack-id.ts";

export interface Vpc {
  readonly id: string;
  readonly ipv4Cidrs: readonly string[];
  readonly ipv6Cidrs: readonly string[];
}

export interface Subnet {
  readonly id: string;
  readonly zone: string;
  readonly zoneId: string;
  readonly ipv4Cidr?: string;
  readonly ipv6Cidrs: readonly string[];
  readonly freeAddresses: number;
  readonly isOutpost: boolean;
  readonly tags: Tags;
}

/** An issued ACM certificate. */
export interface Certificate {
  readonly arn: string;
  /** Its subject alternative names. */
  readonly names: readonly string[];
  readonly authorityArn?: string;
  readonly isPrivate: boolean;
  /** A controller requested it for some stack, and deletes it with that. */
  readonly isRequested?: boolean;
  /** Milliseconds since the Unix epoch. */
  readonly expiresAt?: number;
}

/** A certificate that ACM has, in whatever state. Times are milliseconds since the Unix epoch. */
export interface CertificateState extends Pick<Certificate, "arn" | "names" | "expiresAt"> {
  readonly status: string;
  readonly issuedAt?: number;
}

/** What a live load balancer depends on, and no object describes. What could not be read is absent. */
export interface ServingFacts {
  /** By ARN. */
  readonly certificates: ReadonlyMap<string, CertificateState>;
  /** The rules of its security groups, by ID, if the stack has no group of its own. */
  readonly inbound: ReadonlyMap<string, readonly IngressPermission[]>;
}

/** A wildcard stands for exactly one label. */
export function coversHost(names: readonly string[], host: string): boolean {
  return names.includes(host) || (host.includes(".") && names.includes(`*${host.slice(host.indexOf("."))}`));
}

/** A read that failed. It says nothing of whether the thing exists. */
export const factUnreadable = (evidence: string, remedy: Remedy): ProblemError =>
  new ProblemError("FactUnreadable", evidence, remedy);

/**
 * What a source may ask about the world beyond its objects. Each answer is at hand or throws: `factUnreadable`,
 * which the source handles, or anything else, which it lets pass, so that its caller can fetch the fact and ask again.
 * Undefined means confirmed absent.
 */
export interface Facts {
  /** Milliseconds since the Unix epoch. */
  now(): number;
  vpc(): Vpc;
  /** Every subnet of the VPC. */
  subnets(): readonly Subnet[];
  /** Those whose route table, or else the main one, leads to an internet gateway. */
  publicSubnetIds(subnets: readonly Subnet[]): ReadonlySet<string>;
  /** `availability-zone`, `local-zone` or `wavelength-zone`, by zone ID. */
  zoneKinds(): ReadonlyMap<string, string>;
  /** The IDs of the VPC's groups that have this ID or `Name` tag. */
  securityGroupIds(idOrName: string): readonly string[];
  /** Those that a listener can serve, but for those imported from Secrets. ACM lists Amazon N2 certificates apart from the rest. */
  certificates(hierarchy?: "N2"): readonly Certificate[];
  targetGroupArn(name: string): string | undefined;
  trustStoreArn(name: string): string | undefined;
  webAclArn(name: string): string | undefined;
  /** The account's limit in Elastic Load Balancing, by its name in DescribeAccountLimits. */
  quota(name: string): number | undefined;
  /** Decoded. Only Secrets that are asked for are ever read. */
  secret(namespace: string, name: string): Readonly<Record<string, string>> | undefined;
}
