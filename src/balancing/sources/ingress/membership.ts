import { describeRef, keyOf } from "../../../api/ref.ts";
import { labelValue, matchesSelector } from "../../../api/selector.ts";
import { listInWords, quote } from "../../../common/text.ts";
import { word } from "../../../settings/parsers.ts";
import type { ClassParamsObject, ClusterView, IngressClassObject } from "../../model/cluster-view.ts";
import type { BalancingSettings } from "../../model/flags.ts";
import { confirmDeletionAnnotation } from "../../model/objects.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { type StackId, stacksInFinalizers } from "../../model/stack-id.ts";
import { classLayer } from "../annotations/class-params.ts";
import { type IngressAnnotations, ingressTable } from "../annotations/ingress.ts";
import { misspellingOf, validateKeys } from "../annotations/keys.ts";
import { isSet } from "../annotations/own.ts";
import { Annotations, type Layer, ownLayer } from "../annotations/reader.ts";
import { attempt, tryOrUndefined } from "../attempt.ts";
import { classAnnotation, type IngressObject } from "../objects.ts";
import { ambiguousClassProblem } from "../shared/ambiguous-class.ts";

export const controllerName = "ingress.k8s.aws/alb";

/** An Ingress that is ours, with the stack that it specifies. */
export interface ClassifiedIngress {
  readonly ingress: IngressObject;
  readonly stack: StackId;
  readonly params?: ClassParamsObject;
  readonly annotations: IngressAnnotations;
}

const ownStack = (ingress: IngressObject): StackId => ({ source: "ingress", name: keyOf(ingress) });
const invalidClass = (evidence: string, remedy: string): ProblemError =>
  new ProblemError("InvalidClass", evidence, remedy);

export function hasStackFinalizer(ingress: IngressObject, stack: StackId): boolean {
  return stacksInFinalizers(ingress).some(({ name }) => name === stack.name);
}

/** The class's parameters win over `between`, which wins over the Ingress. */
export function annotationsOf(
  { ingress, params }: Pick<ClassifiedIngress, "ingress" | "params">,
  between: readonly Layer[] = [],
): IngressAnnotations {
  return new Annotations(ingressTable, [...(params ? [classLayer(params)] : []), ...between, ownLayer(ingress)]);
}

function paramsOf(
  ingressClass: IngressClassObject,
  ingress: IngressObject,
  view: ClusterView,
): ClassParamsObject | undefined {
  const { name, parameters } = ingressClass;
  if (!parameters) return undefined;
  if (parameters.apiGroup !== "elbv2.k8s.aws" || parameters.kind !== "IngressClassParams") {
    const remedy = "Give spec.parameters the apiGroup elbv2.k8s.aws and the kind IngressClassParams.";
    throw invalidClass(`IngressClass ${name} has parameters of an unknown kind.`, remedy);
  }
  const params = view.classParams(parameters.name);
  if (!params) {
    const evidence = `IngressClass ${name} names IngressClassParams ${quote(parameters.name)}, which does not exist.`;
    throw invalidClass(evidence, "Create it, or remove spec.parameters from the class.");
  }
  const selector = params.spec.namespaceSelector;
  if (selector && !matchesSelector(selector, view.namespaceLabels(ingress.namespace))) {
    const evidence = `The namespaceSelector of ${describeRef(params)} does not admit namespace ${ingress.namespace}.`;
    throw invalidClass(evidence, "Label the namespace, or use another class.");
  }
  return params;
}

/** @throws ProblemError when the class is ambiguous */
function classOf(ingress: IngressObject, view: ClusterView): IngressClassObject | undefined {
  const desired = ingress.spec.ingressClassName;
  const classes = [...view.ingressClasses()].filter((each) => (desired ? each.name === desired : each.isDefault));
  if (classes.length > 1) {
    const names = listInWords(classes.map(({ name }) => name).sort());
    throw invalidClass(`The IngressClasses ${names} all say that they are the default.`, "Set spec.ingressClassName.");
  }
  if (desired && !classes[0]) {
    throw invalidClass(
      `IngressClass ${quote(desired)} does not exist.`,
      "Create it, or correct spec.ingressClassName.",
    );
  }
  return classes[0];
}

/** The parameters that apply to an Ingress, if its class is ours and is unambiguous. */
export function classParamsOf(ingress: IngressObject, view: ClusterView): ClassParamsObject | undefined {
  if (Object.hasOwn(ingress.annotations, classAnnotation)) return undefined;
  return tryOrUndefined(() => {
    const ingressClass = classOf(ingress, view);
    return ingressClass?.controller === controllerName ? paramsOf(ingressClass, ingress, view) : undefined;
  });
}

function isClaimedByAnnotation(ingress: IngressObject, annotated: string, settings: BalancingSettings): boolean {
  const claimed = settings.flag("ingress-class");
  const ours = claimed || "alb";
  if (annotated === ours || annotated === claimed) return true;
  if (word(annotated).toLowerCase() !== ours) return false;
  const held = ambiguousClassProblem(ingress, `${classAnnotation}: ${ours}`);
  if (held) throw held;
  return true;
}

/** Undefined for an Ingress that is another controller's. */
function claimOf(
  ingress: IngressObject,
  view: ClusterView,
  settings: BalancingSettings,
): Pick<ClassifiedIngress, "params"> | undefined {
  const annotated = labelValue(ingress.annotations, classAnnotation);
  if (annotated !== undefined) return isClaimedByAnnotation(ingress, annotated, settings) ? {} : undefined;
  const isServed = stacksInFinalizers(ingress).length > 0 && !isSet(ingress, confirmDeletionAnnotation);
  const ingressClass = attempt(() => classOf(ingress, view));
  if (ingressClass instanceof ProblemError) {
    // Many controllers run without an IngressClass, so a missing one is no sign that the Ingress is ours.
    if (isServed) throw ingressClass;
    return undefined;
  }
  if (ingressClass) {
    return ingressClass.controller === controllerName ? { params: paramsOf(ingressClass, ingress, view) } : undefined;
  }
  if (settings.flag("ingress-class") === "") return {};
  if (!isServed) return undefined;
  throw invalidClass(
    "The Ingress has a load balancer, but no longer a class.",
    `Set spec.ingressClassName, or annotate the Ingress with ${confirmDeletionAnnotation}=true to give the load balancer up.`,
  );
}

/** Why an Ingress that is no longer ours may be nobody's. Undefined when it names another controller's class. */
export function ingressClassMistake(ingress: IngressObject, view: ClusterView): string | undefined {
  const name = labelValue(ingress.annotations, classAnnotation) ?? ingress.spec.ingressClassName;
  const named = [...view.ingressClasses()].find((each) => each.name === name);
  if (named && named.controller !== controllerName) return undefined;
  if (name === undefined) return "The Ingress no longer names a class";
  return `The Ingress names the class ${quote(name)}, which this Ballast does not serve and no other controller's IngressClass defines`;
}

function forbiddenAnnotation(key: string, flag: string, remedy: string): ProblemError {
  return new ProblemError("ForbiddenAnnotation", `--${flag} forbids new uses of ${key}.`, remedy);
}

export const forbiddenClassAnnotation = (): ProblemError =>
  forbiddenAnnotation(classAnnotation, "disable-ingress-class-annotation", "Use spec.ingressClassName instead.");

/** A use is new if it would bring the Ingress into a stack that it is not in. */
function refuseNewUses({ ingress, stack, params, annotations }: ClassifiedIngress, settings: BalancingSettings): void {
  if (hasStackFinalizer(ingress, stack)) return;
  if (settings.flag("disable-ingress-class-annotation") && Object.hasOwn(ingress.annotations, classAnnotation)) {
    throw forbiddenClassAnnotation();
  }
  if (settings.flag("disable-ingress-group-name-annotation") && !params?.spec.group && annotations.get("group.name")) {
    const remedy = "Use a class whose IngressClassParams names the group.";
    throw forbiddenAnnotation(annotations.label("group.name"), "disable-ingress-group-name-annotation", remedy);
  }
}

/** Undefined for an Ingress that is not ours; a `ProblemError` when its stack is ambiguous. */
export function classifyIngress(
  ingress: IngressObject,
  view: ClusterView,
  settings: BalancingSettings,
): ClassifiedIngress | ProblemError | undefined {
  if (ingress.isDeleting) return undefined;
  return attempt(() => {
    const claim = claimOf(ingress, view, settings);
    if (!claim) return undefined;
    const annotations = annotationsOf({ ingress, ...claim });
    const group = annotations.get("group.name");
    const grouped = stacksInFinalizers(ingress).find(({ name }) => name !== keyOf(ingress));
    if (
      group === undefined &&
      grouped &&
      annotations.raw("group.name") !== undefined &&
      !hasStackFinalizer(ingress, ownStack(ingress))
    ) {
      const remedy = "Give it a value, or remove it to give the Ingress a load balancer of its own.";
      throw annotations.problem(
        "group.name",
        `it is empty, so the Ingress stays in ${grouped.name}`,
        remedy,
        "ChangeHeld",
      );
    }
    const stack: StackId = group === undefined ? ownStack(ingress) : { source: "ingress", name: group };
    // A misspelt group.name must not move the Ingress out of its group.
    const mayBeMistake = group === undefined && !hasStackFinalizer(ingress, stack);
    if (mayBeMistake && misspellingOf(ingressTable, ingress, annotations.label("group.name")))
      validateKeys(ingressTable, ingress);
    const classified = { ingress, stack, ...claim, annotations };
    refuseNewUses(classified, settings);
    return classified;
  });
}

/** An Ingress whose stack is ambiguous stays where it is. If it is nowhere, its own stack carries the message. */
export function specifiedStacks(
  ingress: IngressObject,
  classified: ClassifiedIngress | ProblemError | undefined,
): StackId[] {
  if (!(classified instanceof ProblemError)) return classified ? [classified.stack] : [];
  const held = stacksInFinalizers(ingress);
  return held.length > 0 ? held : [ownStack(ingress)];
}

export function stacksOfIngress(ingress: IngressObject, view: ClusterView, settings: BalancingSettings): StackId[] {
  const asked = specifiedStacks(ingress, classifyIngress(ingress, view, settings));
  return [...asked.filter((stack) => !hasStackFinalizer(ingress, stack)), ...stacksInFinalizers(ingress)];
}
