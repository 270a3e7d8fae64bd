import { isDefined, unique } from "../../common/collections.ts";
import type { LiveCertificate } from "./certificates.ts";
import type {
  Attributes,
  DesiredBalancer,
  DesiredListener,
  HealthCheck,
  IngressPermission,
  MutualAuthentication,
} from "./desired.ts";
import type { Action, Routing } from "./routing.ts";
import type { Tags } from "./stack-id.ts";

/** What AWS holds for one stack, in the model's terms. Tags include the ownership tags. */
export interface LiveStack {
  readonly securityGroups: readonly LiveSecurityGroup[];
  readonly balancers: readonly LiveBalancer[];
  readonly targetGroups: readonly LiveTargetGroup[];
  /** Read only when something shows that the stack has any, or is to have one. */
  readonly certificates?: readonly LiveCertificate[];
  /** Why they could not be read. */
  readonly certificatesUnread?: Error;
}

export const emptyLiveStack: LiveStack = { securityGroups: [], balancers: [], targetGroups: [] };

export interface LiveSecurityGroup {
  readonly id: string;
  readonly name: string;
  readonly tags: Tags;
  readonly inbound: readonly (IngressPermission & { readonly description?: string })[];
}

/** `capacityUnits`, `webAcl` and `shield` cost a call each, so they are read only when the desired stack sets them. */
export interface LiveBalancer extends Omit<DesiredBalancer, "schemeIsStated" | "listeners" | "shield"> {
  readonly arn: string;
  readonly dnsName: string;
  readonly state: "provisioning" | "active" | "active_impaired" | "failed";
  /** AWS's words for why it has failed, or is impaired. */
  readonly stateReason?: string;
  /** When it was created, if a read has found it provisioning. */
  readonly provisioningSince?: number;
  readonly listeners: readonly LiveListener[];
  readonly shield?: { readonly protection?: { readonly id: string; readonly name: string } };
}

export interface LiveListener extends Pick<DesiredListener, "port" | "protocol" | "sslPolicy" | "alpnPolicy"> {
  readonly arn: string;
  readonly defaultCertificate?: string;
  /** The listener's certificate list, which may hold the default too. */
  readonly certificates: readonly string[];
  readonly mutualAuthentication?: MutualAuthentication;
  /** An NLB's listener has rules. No annotation sets those, so they are not among `rules`. */
  readonly hasForeignRules?: boolean;
  readonly defaultActions: readonly Action[];
  /** By rising priority, without the default rule. */
  readonly rules: readonly LiveRule[];
  readonly tags: Tags;
  /** Read only when the desired stack sets some. */
  readonly attributes?: Attributes;
}

export interface LiveRule extends Routing {
  readonly arn: string;
  readonly priority: number;
  readonly tags: Tags;
}

export interface LiveTargetGroup {
  readonly arn: string;
  readonly resourceId: string;
  readonly name: string;
  readonly targetType: string;
  readonly port: number;
  readonly protocol: string;
  readonly protocolVersion?: string;
  readonly ipAddressType: "ipv4" | "ipv6";
  readonly healthCheck: HealthCheck;
  readonly tags: Tags;
  /** Always read for a Service; for an Ingress, only when the desired stack sets some. */
  readonly attributes?: Attributes;
  /** What is registered in an `alb` group. */
  readonly balancerTargets?: readonly { readonly arn: string; readonly port: number }[];
}

export const certificatesOn = ({ defaultCertificate, certificates }: LiveListener): string[] =>
  unique([defaultCertificate, ...certificates].filter(isDefined));

export const attachedCertificates = ({ balancers }: LiveStack): Set<string> =>
  new Set(balancers.flatMap(({ listeners }) => listeners.flatMap(certificatesOn)));
