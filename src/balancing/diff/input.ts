import type { ObjectRef } from "../../api/ref.ts";
import type { ValidationRecord } from "../model/certificates.ts";
import type { DesiredStack, IngressPermission } from "../model/desired.ts";
import type { BalancingSettings } from "../model/flags.ts";
import type { ListenerRefusal } from "../model/listener-refusals.ts";
import type { LiveBalancer } from "../model/live.ts";
import { type Member, memberKey } from "../model/objects.ts";
import { ownershipTags, type Tags } from "../model/stack-id.ts";
import { type Wording, wordingOf } from "../model/wording.ts";
import type { ManagedKeys } from "./managed-keys.ts";
import type { ObservedStack } from "./step.ts";

/** What keeps a security group from being deleted. */
export interface Dependents {
  readonly interfaces: readonly string[];
  /** Groups with a rule that names it. Ballast's own rules go when their bindings do, and `foreign` are the others. */
  readonly groups: readonly { readonly id: string; readonly foreign: readonly IngressPermission[] }[];
}

/** Like `Facts`, each may throw `factUnreadable`. */
export interface CertificateReads {
  /** The ARNs of what ACM takes to be using it. */
  users(arn: string): readonly string[];
  /** Undefined where they cannot be read. */
  namesOf(arn: string): readonly string[] | undefined;
  /** The ID of the public hosted zone with the longest name that the domain is in. */
  zoneOf(domain: string): string | undefined;
  /** Empty if the zone lacks the record, and undefined where that may not be read. */
  ttlsOf(zoneId: string, record: ValidationRecord): readonly number[] | undefined;
  /** The ARNs of the region's certificates that need this domain's validation record. */
  validatedBy(domain: string): readonly string[];
}

/** Things that change by themselves, read only when a decision turns on them. Like `Facts`, they may throw. */
export interface StatusReads {
  /** `isUnchecked`: AWS checks none of its targets, because it sends the group no traffic. */
  targets(groupArn: string): { readonly healthy: number; readonly draining: number; readonly isUnchecked?: boolean };
  state(balancer: LiveBalancer): LiveBalancer["state"];
  dependents(securityGroupId: string): Dependents;
  readonly certificates: CertificateReads;
}

/** What the stack's objects allow, by annotation. The names are in stored digests. */
export interface Overrides {
  readonly downtime: boolean;
  /** The contributors that allow it for their own rules. */
  readonly downtimeOf?: readonly string[];
  readonly keepForeignListeners: boolean;
  readonly liftProtection: boolean;
}

/** Everything that the diff of one stack depends on. */
export interface DiffInput {
  readonly desired: DesiredStack;
  readonly live: ObservedStack;
  readonly members: readonly Member[];
  readonly settings: BalancingSettings;
  readonly vpcId: string;
  readonly backendGroupId: string | undefined;
  readonly owned: ManagedKeys;
  readonly overrides: Overrides;
  /** Resource IDs of target groups to keep although nothing forwards to them yet. */
  readonly retained: ReadonlySet<string>;
  /** The target groups that still serve a member in the stack that it is moving from. */
  readonly formerGroups: readonly { readonly resourceId: string; readonly arn: string }[];
  /** The ARNs of replaced load balancers that an edit has narrowed in vain. */
  readonly endedOverlaps?: readonly string[];
  /** As in `Translation`. */
  readonly barredGroups?: ReadonlySet<string>;
  /** AWS has refused a write for a quota, so what is leaving goes before what is coming. */
  readonly atQuota: boolean;
  /** AWS has refused to attach a group at weight zero. */
  readonly skipWarmUp: boolean;
  readonly listenerRefusals?: readonly ListenerRefusal[];
  readonly statusReads: StatusReads;
  /** How long this has been asked about without a break. */
  elapsedMs(timer: string, mayStart?: boolean): number;
}

export function tagsFor(diffInput: DiffInput, resourceId: string, userTags: Tags): Tags {
  return { ...userTags, ...ownershipTags(diffInput.settings.cluster, diffInput.desired.id, resourceId) };
}

export const wordingFor = ({ desired }: Pick<DiffInput, "desired">): Wording => wordingOf[desired.id.source];

/** Whether the owner's requests may be switched to a backend that cannot serve them yet. */
export const allowsDowntime = ({ overrides }: DiffInput, owner: ObjectRef | undefined): boolean =>
  overrides.downtime || (owner !== undefined && overrides.downtimeOf?.includes(memberKey(owner)) === true);

export const isHealthy = (diffInput: DiffInput, groupArn: string): boolean =>
  diffInput.statusReads.targets(groupArn).healthy > 0;

export const isActive = (diffInput: Pick<DiffInput, "statusReads">, balancer: LiveBalancer): boolean =>
  (balancer.state === "provisioning" ? diffInput.statusReads.state(balancer) : balancer.state).startsWith("active");
