import type { ObjectRef } from "../../api/ref.ts";
import type { Problem, Remedy } from "../../changes/problem.ts";
import type { AccessChange } from "./access.ts";
import type { DesiredStack } from "./desired.ts";
import type { Facts } from "./facts.ts";
import type { GatewayReport } from "./gateway-report.ts";
import type { LiveStack } from "./live.ts";
import { type Member, memberKey, type SourceObject } from "./objects.ts";
import type { Routing } from "./routing.ts";
import type { StackId } from "./stack-id.ts";

/** An annotation that restricts access to a member's routes. */
export interface Guard {
  readonly key: string;
  /** The backend Service or the class parameters that have it. Otherwise the member does. */
  readonly origin?: {
    readonly kind: string;
    readonly name: string;
    /** For a GatewayClass: the `namespace/name` of its configuration. */
    readonly parameters?: string;
  };
  /** For one that belongs to a backend: the host and path that lead there. */
  readonly route?: string;
}

/**
 * What a member last gave its group, so that the group can continue while the member is invalid. It holds no secret.
 */
export interface LastApplied {
  /** The shared settings that it specified, by setting. */
  readonly claims: Readonly<Record<string, string>>;
  /** Its rules, each as `<port>:<matchKey>`. What they do is read from the live listener. */
  readonly rules: readonly string[];
  /** Those that were in effect. Undefined when that is not known. */
  readonly guards?: readonly Guard[];
  /** The members whose rules stay ahead of its own, although their names sort later. */
  readonly behind?: readonly string[];
  /** It has a rule that skips its authentication, which Ballast found and did not make. */
  readonly skipsAuthentication?: boolean;
  /** It is no member any more, and its rules are still served. */
  readonly isLeaving?: boolean;
}

/** By `memberKey`. */
export type LastAppliedByMember = Readonly<Record<string, LastApplied>>;

export interface TranslationInput {
  readonly facts: Facts;
  readonly live: LiveStack;
  /** Empty after a takeover, or when the stored state was lost. */
  readonly lastGood: LastAppliedByMember;
  /**
   * Members and contributors, by `memberKey`, to treat as invalid because what they specify is refused or held. The
   * caller reports it.
   */
  readonly rejected: ReadonlySet<string>;
  /** Objects that have left, and keep their last applied rules here for now. */
  readonly formerMembers?: ReadonlySet<string>;
  /** For each object that is moving here, the records of the stack that it comes from. */
  readonly origins?: ReadonlyMap<string, LastAppliedByMember>;
  /** The stack is so new that the members who arrive now count as applied together with the first. */
  readonly isNew?: boolean;
  /** Whether its load balancer has yet to take a request. Like a fact, it may throw. */
  readonly isProvisioning?: () => boolean;
  /** The objects that shaped the stack and went only because their CRD did, by `describeRef`. It may throw too. */
  readonly lost?: () => ReadonlySet<string>;
  /** Those of them of which that cannot be told. The caller reports it. */
  readonly unproven?: () => ReadonlyMap<string, unknown>;
  /** The tags that Ballast has set, as `key=value`. */
  readonly ownedTags?: readonly string[];
  /** The Service behind each live target group that has a binding, by the group's ARN. */
  readonly backends?: ReadonlyMap<string, { readonly namespace: string; readonly name: string }>;
  /** The ARNs of the live target groups whose binding selects nodes or is multi-cluster. */
  readonly customBindings?: ReadonlySet<string>;
}

/** Something about a member that can change access, although it does not request that. */
export interface SideEffect {
  readonly member: SourceObject;
  /** Whether a change of access would follow from it. */
  readonly causes: (change: AccessChange) => boolean;
  /** Such a change holds the member. With `AccessNarrowed` it is applied, and the route's owner gets a Warning. */
  readonly code: "ChangeHeld" | "ReplacementHeld" | "GroupConflict" | "AccessNarrowed";
  /** Completes "because ...". */
  readonly reason: string;
  /** The edit that would request the change. */
  readonly remedy: Remedy;
}

/** A contributor that names another parent now. Among `formerMembers`, it keeps its rules here. */
export interface Departure {
  readonly contributor: SourceObject;
  /** As `describeRef` gives it. */
  readonly parent: string;
  /** Undefined while there is no such parent. */
  readonly destination: StackId | undefined;
}

/** A live rule, or a network listener, that must serve less than it does. */
export interface Narrowing {
  readonly arn: string;
  readonly owner: ObjectRef;
  /** Undefined deletes it. */
  readonly routing: Pick<Routing, "conditions" | "actions"> | undefined;
}

/** What a source makes of the objects of one stack. */
export interface Translation {
  /** Undefined leaves AWS as it is, and `problems` says why. */
  readonly desired: DesiredStack | undefined;
  /** Without `desired`: the only clients that the object now allows. Others are shut out, whatever else is wrong. */
  readonly allowedSources?: readonly string[];
  /** Without `desired`, and as urgent. */
  readonly narrowings?: readonly Narrowing[];
  /** The ARNs of live target groups that may get no more requests, even while their successors are not healthy. */
  readonly barredGroups?: ReadonlySet<string>;
  readonly departures?: readonly Departure[];
  /** The objects that the stack serves, invalid ones included. Any other holder of its finalizer is leaving. */
  readonly members: readonly Member[];
  /** The objects that give it rules and target groups but are no members, such as routes. Invalid ones included. */
  readonly contributors?: readonly SourceObject[];
  /** The members and contributors whose present specs `desired` expresses in full, by `memberKey`. */
  readonly valid: ReadonlySet<string>;
  /** Other objects that shaped `desired`: backend Services and class parameters. */
  readonly consulted: readonly SourceObject[];
  /** To store once `desired` is applied. An invalid member's record is carried over. */
  readonly lastGood: LastAppliedByMember;
  /** Of the valid members. */
  readonly sideEffects: readonly SideEffect[];
  readonly problems: readonly Problem[];
  /** For a Gateway, also without `desired`. */
  readonly report?: GatewayReport;
}

/** Leaves AWS as it is. */
export const emptyTranslation: Translation = {
  desired: undefined,
  members: [],
  valid: new Set(),
  consulted: [],
  lastGood: {},
  sideEffects: [],
  problems: [],
};

/** All that can be refused or held by itself. */
export const ownersIn = ({ members, contributors = [] }: Translation): SourceObject[] => [...members, ...contributors];

export const isAllValid = (translation: Translation): boolean =>
  ownersIn(translation).every((owner) => translation.valid.has(memberKey(owner)));
