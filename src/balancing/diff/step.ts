import type { BindingSpec } from "../../api/binding.ts";
import type { ObjectRef } from "../../api/ref.ts";
import type { Change } from "../../changes/change.ts";
import type { Remedy } from "../../changes/problem.ts";
import type { NormalReason, ProblemCode } from "../../changes/reasons/index.ts";
import type { KeyPair, ValidationRecord } from "../model/certificates.ts";
import type {
  Attributes,
  DesiredBalancer,
  DesiredListener,
  DesiredTargetGroup,
  HealthCheck,
  IngressPermission,
  IpAddressType,
} from "../model/desired.ts";
import type { LiveStack } from "../model/live.ts";
import type { Action, Routing } from "../model/routing.ts";
import type { Tags } from "../model/stack-id.ts";

export interface LiveBinding {
  readonly namespace: string;
  readonly name: string;
  readonly uid?: string;
  readonly labels?: Tags;
  readonly annotations?: Tags;
  readonly spec: BindingSpec;
  readonly isDeleting: boolean;
  /** The node rules in its spec may not be there yet. */
  readonly awaitsRules?: boolean;
}

/** All that a stack has, in AWS and in the cluster. */
export interface ObservedStack extends LiveStack {
  readonly bindings: readonly LiveBinding[];
  /** Digests of the OIDC secrets last sent, by route, since AWS never returns them. */
  readonly secretDigests: Readonly<Record<string, string>>;
}

type BalancerSpec = Omit<DesiredBalancer, "listeners" | "attributes" | "schemeIsStated">;
export type ListenerSpec = Pick<
  DesiredListener,
  "port" | "protocol" | "sslPolicy" | "alpnPolicy" | "mutualAuthentication" | "defaultActions"
> & { readonly defaultCertificate?: string };
type TargetGroupSpec = Omit<DesiredTargetGroup, "attributes" | "binding" | "owner" | "targetTypeIsStated">;

/** The arguments of each write. Every reference in them is a real ARN or ID. */
export interface Writes {
  CreateSecurityGroup: { name: string; description: string; tags: Tags };
  DeleteSecurityGroup: { id: string };
  AuthorizeSecurityGroupIngress: { id: string; permissions: readonly IngressPermission[] };
  RevokeSecurityGroupIngress: { id: string; permissions: readonly IngressPermission[] };
  CreateTags: { id: string; tags: Tags };
  DeleteTags: { id: string; keys: readonly string[] };
  AddTags: { arn: string; tags: Tags };
  RemoveTags: { arn: string; keys: readonly string[] };
  CreateLoadBalancer: BalancerSpec;
  DeleteLoadBalancer: { arn: string };
  SetSecurityGroups: { arn: string } & Pick<BalancerSpec, "securityGroups" | "privateLinkInboundRules">;
  SetSubnets: { arn: string; ipAddressType?: IpAddressType } & Pick<BalancerSpec, "subnets" | "sourceNatPrefixes">;
  SetIpAddressType: { arn: string; ipAddressType: IpAddressType };
  ModifyIpPools: { arn: string; pool: string | undefined };
  ModifyCapacityReservation: { arn: string; units: number };
  ModifyLoadBalancerAttributes: { arn: string; attributes: Attributes };
  ModifyListenerAttributes: { arn: string; attributes: Attributes };
  ModifyTargetGroupAttributes: { arn: string; attributes: Attributes };
  AssociateWebACL: { arn: string; webAcl: string };
  DisassociateWebACL: { arn: string };
  CreateProtection: { arn: string; name: string };
  DeleteProtection: { id: string };
  CreateListener: ListenerSpec & { balancerArn: string; tags: Tags };
  ModifyListener: ListenerSpec & { arn: string };
  DeleteListener: { arn: string };
  AddListenerCertificates: { arn: string; certificate: string };
  RemoveListenerCertificates: { arn: string; certificate: string };
  CreateRule: Routing & { listenerArn: string; priority: number; tags: Tags };
  ModifyRule: { arn: string; actions: readonly Action[] } & Partial<Routing>;
  SetRulePriorities: { priorities: readonly { arn: string; priority: number }[] };
  DeleteRule: { arn: string };
  CreateTargetGroup: TargetGroupSpec;
  ModifyTargetGroup: { arn: string; healthCheck: HealthCheck; isGrpc: boolean };
  DeleteTargetGroup: { arn: string };
  RegisterTargets: { arn: string; target: string; port: number };
  DeregisterTargets: { arn: string; target: string; port: number };
  /** With an ARN it renews that certificate, and takes no tags. */
  ImportCertificate: { keyPair: KeyPair; arn?: string; tags?: Tags };
  RequestCertificate: { names: readonly string[]; authorityArn: string | undefined; tags: Tags };
  DeleteCertificate: { arn: string };
  ChangeResourceRecordSets: { action: "CREATE" | "DELETE"; zoneId: string; record: ValidationRecord; ttl: number };
  CreateBinding: { namespace: string; name: string; labels: Tags; annotations?: Tags; spec: BindingSpec };
  /** Null removes a key. */
  RelabelBinding: LiveBinding & { patch: Record<"labels" | "annotations", Record<string, string | null>> };
  ReplaceBinding: LiveBinding;
  DeleteBinding: LiveBinding;
}

export type Operation = keyof Writes;
export type Write<Name extends Operation = Operation> = { [Op in Name]: { operation: Op; input: Writes[Op] } }[Name];

/** What only AWS's answer to a create can tell. */
export interface CreateResult {
  readonly id: string;
  readonly dnsName?: string;
}

/** One write, and what the stack is like after it. */
export interface Step extends Pick<Change, "action" | "resource" | "differences"> {
  readonly kind: "step";
  readonly write: Write;
  /** The member that specified it, when only one did. */
  readonly owner?: ObjectRef;
  /**
   * - `side`: traffic does not depend on it, so its failure holds up nothing else.
   * - `warm-up`: it only smooths a change, which can go ahead without it.
   */
  readonly role?: "side" | "warm-up";
  /** Steps that may be taken only once this one has succeeded. */
  readonly next?: readonly Step[];
  /** By the kind of AWS's refusal: smaller steps to the same end, `next` included. */
  readonly ifRefused?: Readonly<Record<string, readonly Step[] | undefined>>;
  /** A Normal Event, for a write that users might not expect. */
  readonly announce?: { readonly reason: NormalReason; readonly message: string };
  after(live: ObservedStack, made: CreateResult): ObservedStack;
}

/** A write that is not made yet, and why. */
export interface Wait {
  readonly kind: "wait";
  readonly code: ProblemCode;
  readonly resource: string;
  readonly evidence: string;
  readonly remedy: Remedy;
  readonly owner?: ObjectRef;
  /** How long it is ordinary. After that it is a problem. */
  readonly patienceMs: number;
  /** What ends it: something in AWS that must be polled, an edit by the user, or this much time. */
  readonly until: "aws" | "edit" | { readonly inMs: number };
  /** Set while a listener's rules are not switched: the obsolete ones that still serve, as `<port>:<matchKey>`. */
  readonly oldRules?: readonly string[];
}

export type StepOrWait = Step | Wait;

export function step(fields: Omit<Step, "kind" | "differences"> & Partial<Pick<Step, "differences">>): Step {
  return { kind: "step", differences: [], ...fields };
}

type WaitText = Omit<Wait, "kind" | "patienceMs" | "until">;

export function waitForAws(text: WaitText, patienceMs = 120_000): Wait {
  return { kind: "wait", until: "aws", patienceMs, ...text };
}

/** A change that needs confirmation. */
export function hold(text: WaitText): Wait {
  return { kind: "wait", until: "edit", patienceMs: 0, ...text };
}

export function waitForTimer(text: WaitText, inMs: number): Wait {
  return { kind: "wait", until: { inMs }, patienceMs: Number.POSITIVE_INFINITY, ...text };
}

export const isBindingStep = ({ write }: Step): boolean => write.operation.endsWith("Binding");

/** The deletion of something that an applied edit has left unused. */
export const isCleanUp = ({ write }: Step): boolean =>
  /^Delete(LoadBalancer|TargetGroup|SecurityGroup|Certificate)$/.test(write.operation);

export const awaitsCleanUp = ({ code }: Wait): boolean =>
  ["Overlapping", "Draining", "BindingNotDeleted", "SecurityGroupInUse", "CertificateInUse"].includes(code);
