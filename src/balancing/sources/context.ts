import type { ObjectRef } from "../../api/ref.ts";
import type { Problem } from "../../changes/problem.ts";
import { sortedBy } from "../../common/collections.ts";
import { canonicalJson } from "../../common/digest.ts";
import type { DesiredCertificate } from "../model/certificates.ts";
import type { ClusterView } from "../model/cluster-view.ts";
import type { Scheme } from "../model/desired.ts";
import type { Facts } from "../model/facts.ts";
import type { BalancingSettings } from "../model/flags.ts";
import type { LiveBalancer, LiveStack } from "../model/live.ts";
import type { Member, SourceObject } from "../model/objects.ts";
import type { ProblemError } from "../model/problem-error.ts";
import { publishedHostnames } from "../model/published.ts";
import type { StackId } from "../model/stack-id.ts";
import type { LastApplied, LastAppliedByMember, TranslationInput } from "../model/translation.ts";

/** What the translation of one stack reads, and what it notes along the way. */
export interface TranslationContext {
  readonly stack: StackId;
  readonly view: ClusterView;
  readonly settings: BalancingSettings;
  readonly facts: Facts;
  readonly live: LiveStack;
  /** Some member's status names a live load balancer. */
  readonly isPublished: boolean;
  /** Of the members as they were last applied. */
  readonly records: LastAppliedByMember;
  /** As in `TranslationInput`. */
  isProvisioning(): boolean;
  readonly customBindings?: TranslationInput["customBindings"];
  readonly collector: ProblemCollector;
}

export function contextOf(
  stack: StackId,
  view: ClusterView,
  settings: BalancingSettings,
  input: Pick<TranslationInput, "facts" | "live" | "lastGood" | "isProvisioning" | "customBindings">,
  members: readonly Member[] = [],
): TranslationContext {
  const { facts, lastGood: records, isProvisioning = () => false } = input;
  const published = publishedHostnames(members);
  const balancers = sortedBy(input.live.balancers, ({ dnsName }) => (published.has(dnsName) ? "" : "unpublished"));
  const live = { ...input.live, balancers };
  const isPublished = balancers.some(({ dnsName }) => published.has(dnsName));
  return {
    stack,
    view,
    settings,
    facts,
    live,
    isPublished,
    records,
    isProvisioning,
    customBindings: input.customBindings,
    collector: new ProblemCollector(),
  };
}

export class ProblemCollector {
  readonly #problems = new Map<string, Problem>();
  readonly consulted = new Set<SourceObject>();
  /** What the next translation must know of this one, by `memberKey`. */
  readonly toRecord = new Map<string, Partial<LastApplied>>();
  /** By reference. */
  readonly certificates = new Map<string, DesiredCertificate>();
  /** Those of them to make although no listener names them yet. */
  readonly awaitedCertificates = new Set<string>();

  /** The same problem may be met on many rules, and is reported once. */
  warn(subject: ObjectRef, error: ProblemError): void {
    const problem = error.on(subject);
    this.#problems.set(canonicalJson(problem), problem);
  }

  /** Adds to `toRecord`. */
  record(key: string, more: Partial<LastApplied>): void {
    this.toRecord.set(key, { ...this.toRecord.get(key), ...more });
  }

  get problems(): Problem[] {
    return [...this.#problems.values()];
  }
}

/**
 * While one load balancer replaces another there are two, and the one of the desired scheme counts, or else the
 * published one.
 */
export function liveBalancer(live: LiveStack, resourceId: string, scheme?: Scheme): LiveBalancer | undefined {
  const candidates = live.balancers.filter((balancer) => balancer.resourceId === resourceId);
  return candidates.find((balancer) => balancer.scheme === scheme) ?? candidates[0];
}
