import type { Problem } from "../../../changes/problem.ts";
import { shellWord } from "../../../common/text.ts";
import type { ObjectRef } from "../../../kube/objects/ref.ts";
import { labelValue } from "../../../kube/objects/selector.ts";
import type { Condition, KubeObject, Labels } from "../../../kube/objects/wire.ts";
import { boolean, InvalidValue, type Parser } from "../../../settings/parsers.ts";
import type { BindingSpec } from "../../model/binding.ts";
import { pausedAnnotation } from "../../model/objects.ts";

export const bindingApiVersion = "elbv2.k8s.aws/v1beta1";
export const bindingKind = "TargetGroupBinding";
export const bindingFinalizer = "elbv2.k8s.aws/resources";

/** A TargetGroupBinding as the API server holds it. */
export interface RawBinding extends KubeObject {
  spec?: BindingSpec;
  status?: { observedGeneration?: number; conditions?: Condition[] };
}

export interface ReadyCondition {
  readonly status: string;
  readonly reason: string;
  readonly message: string;
  readonly lastTransitionTime: string;
  readonly observedGeneration?: number;
}

/** A trimmed TargetGroupBinding. It serves as a reference to itself. */
export interface Binding extends ObjectRef {
  readonly namespace: string;
  readonly uid: string;
  readonly labels: Labels;
  /** Only those under `ballast/` and `elbv2.k8s.aws/`. */
  readonly annotations: Labels;
  readonly spec: BindingSpec;
  readonly finalizers: readonly string[];
  readonly isDeleting: boolean;
  /** RFC 3339, to the second. */
  readonly createdAt: string;
  readonly deletedAt: string | undefined;
  readonly generation: number;
  /** The last generation whose targets and node rules were applied in full. */
  readonly observedGeneration: number | undefined;
  readonly ready: ReadyCondition | undefined;
}

export function trimBinding({ metadata, spec, status }: RawBinding): Binding {
  const ready = status?.conditions?.find(({ type }) => type === "Ready");
  return {
    apiVersion: bindingApiVersion,
    kind: bindingKind,
    namespace: metadata.namespace ?? "",
    name: metadata.name,
    uid: metadata.uid ?? "",
    labels: metadata.labels ?? {},
    annotations: Object.fromEntries(
      Object.entries(metadata.annotations ?? {}).filter(([key]) => /^(ballast|elbv2\.k8s\.aws)\//.test(key)),
    ),
    spec: spec ?? { serviceRef: { name: "", port: "" } },
    finalizers: metadata.finalizers ?? [],
    isDeleting: metadata.deletionTimestamp !== undefined,
    createdAt: metadata.creationTimestamp ?? "",
    deletedAt: metadata.deletionTimestamp,
    generation: metadata.generation ?? 0,
    observedGeneration: status?.observedGeneration,
    ready,
  };
}

/** Only someone else's finalizer keeps it. */
export function isAsGoodAsGone({ isDeleting, finalizers }: Binding): boolean {
  return isDeleting && !finalizers.includes(bindingFinalizer);
}

export function serviceKeyOf({ namespace, spec }: Pick<Binding, "namespace" | "spec">): string {
  return `${namespace}/${spec.serviceRef.name}`;
}

export function removalCommand({ namespace, name }: Pick<Binding, "namespace" | "name">): string {
  return `kubectl delete targetgroupbinding -n ${shellWord(namespace)} ${shellWord(name)}`;
}

/** For messages, as in `target group storefront`. */
export function describeGroup({ spec }: Binding): string {
  return `target group ${groupNameIn(spec.targetGroupARN) ?? (spec.targetGroupARN || spec.targetGroupName)}`;
}

export function groupNameIn(arn: string | undefined): string | undefined {
  return /^arn:[\w-]+:elasticloadbalancing:[\w-]+:\d+:targetgroup\/([\w-]+)\/\w+$/.exec(arn ?? "")?.[1];
}

export const gateAnnotation = "ballast/readiness-gate";

/** The value of an annotation that is true or false. */
export function switchOf(binding: Binding, annotation: string): boolean | "unreadable" | undefined {
  const value = labelValue(binding.annotations, annotation);
  return value === undefined ? undefined : (parsedOrNot(boolean, value) ?? "unreadable");
}

export function parsedOrNot<T>(parser: Parser<T>, text: string): T | undefined {
  try {
    return parser.parse(text);
  } catch (error) {
    if (error instanceof InvalidValue) return undefined;
    throw error;
  }
}

/** `held` says what does not happen, as the start of a sentence. */
export function pausedProblem(subject: Binding, held: string, isGlobal: boolean): Problem {
  const evidence = `${held}, because ${isGlobal ? "Ballast" : "the binding"} is paused.`;
  const remedy = isGlobal ? "Run Ballast without --paused." : `Remove its ${pausedAnnotation} annotation.`;
  return { code: "Paused", subject, evidence, remedy };
}
