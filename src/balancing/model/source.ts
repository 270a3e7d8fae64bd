import type { Resource } from "../../api/resources.ts";
import type { KubeObject } from "../../api/wire.ts";
import type { Problem } from "../../changes/problem.ts";
import type { DesiredCertificate } from "./certificates.ts";
import type { ClusterView } from "./cluster-view.ts";
import type { Attributes, DesiredStack, DesiredTargetGroup } from "./desired.ts";
import type { BalancingSettings } from "./flags.ts";
import type { Member } from "./objects.ts";
import type { SourceName, StackId } from "./stack-id.ts";
import type { ObjectWrite, StackResult, StackWrites } from "./status.ts";
import type { Translation, TranslationInput } from "./translation.ts";

/** What an object's translation shows without AWS and without the other members of its group. */
export interface ObjectPreview {
  readonly targetGroups: readonly DesiredTargetGroup[];
  readonly problems: readonly Problem[];
  /** Those that it needs. */
  readonly secrets: readonly { readonly namespace: string; readonly name: string }[];
  /** Those that it has imported or requested. A Secret's is `keep`, since no Secret is read. */
  readonly certificates: readonly DesiredCertificate[];
}

/** Why an object's class leads to no controller. */
export interface MissingClass extends Pick<Problem, "evidence" | "remedy"> {
  /** It has Ballast's annotations, or its class is nearly one of Ballast's. */
  readonly isMeantForUs: boolean;
  /** It is so clearly meant for Ballast that an address must be left from an earlier controller. */
  readonly isCertain?: boolean;
  /** How long another controller may take to show that it serves the object. */
  readonly patienceMs: number;
}

/** A kind of object that load balancers are made for. Its tags and finalizers are declared in `stack-id.ts`. */
export interface Source<T extends Member = Member, Raw extends KubeObject = KubeObject> {
  readonly resource: Resource<Raw>;
  /** Whether IngressClasses, their parameters and namespace labels shape its stacks. */
  readonly usesIngressClasses: boolean;
  /** Whether `translate` reads the attributes of live target groups, which cost a call each. */
  readonly readsTargetGroupAttributes: boolean;
  isEnabled(settings: BalancingSettings, name: SourceName): boolean;
  trim(raw: Raw): T;

  /** The stack that the object specifies, then those whose finalizers it has. */
  stacksOf(object: T, view: ClusterView, settings: BalancingSettings): StackId[];
  /** The class that the object names where another shard may serve it. */
  shardClass(object: T): string | undefined;
  /** Why the object specifies no stack of this controller. Completes "because ...". */
  whyUnclaimed(object: T, view: ClusterView, settings: BalancingSettings): string;
  /** For an object that specifies no stack. Undefined when its class is another controller's. */
  missingClass(object: T, view: ClusterView, settings: BalancingSettings): MissingClass | undefined;
  /**
   * Why an object that is no longer claimed may have been given up by mistake.
   * @param hasSameSpec only its annotations are known to have changed since it was served
   */
  classMistake(object: T, view: ClusterView, hasSameSpec: boolean): string | undefined;

  /** @param objects all for which `stacksOf` gives this stack */
  translate(
    stack: StackId,
    objects: readonly T[],
    view: ClusterView,
    settings: BalancingSettings,
    input: TranslationInput,
  ): Translation;
  preview(object: T, view: ClusterView, settings: BalancingSettings): ObjectPreview;
  /** The names of the Services that the object forwards to, whether or not they exist. */
  backendServices(object: T): string[];
  /** Whether a target group of the object's stack and namespace was made for it. */
  ownsTargetGroup(object: T, resourceId: string): boolean;
  /** The load balancer attributes that it sets, even while it is being deleted or is no longer claimed. */
  balancerAttributes(object: T, view: ClusterView): Attributes | undefined;

  /** Whether a refused finalizer has Event reasons of its own, as upstream's Gateways have. */
  readonly reportsFinalizerFailures?: boolean;
  /** What a member must record before AWS is changed. */
  beforeApply?(object: T, desired: DesiredStack): ObjectWrite[];
  /** The writes that make its objects show the result, where they do not already. It may suspend for a read. */
  status(result: StackResult<T>, view: ClusterView, settings: BalancingSettings): StackWrites;
}
