// An Ingress whose class leads to no controller, as far as the cluster's objects show.

import { distance } from "fastest-levenshtein";
import { kubectl } from "../../../api/kubectl.ts";
import { labelValue } from "../../../api/selector.ts";
import type { Remedy } from "../../../changes/problem.ts";
import { command, joinTexts } from "../../../common/command.ts";
import { listInWords, quote } from "../../../common/text.ts";
import type { ClusterView, IngressClassObject } from "../../model/cluster-view.ts";
import type { BalancingSettings } from "../../model/flags.ts";
import type { MissingClass } from "../../model/source.ts";
import { classAnnotation, type IngressObject, ingressPrefix } from "../objects.ts";
import { controllerName } from "./membership.ts";

/** A controller that needs no IngressClass shows itself only by an address, which ingress-nginx writes once a minute. */
const addressMs = 90_000;

/** The annotation wins over the field, so it must go. */
function useClass(ingress: IngressObject, ingressClassName: string, isAnnotated: boolean): Remedy {
  const metadata = isAnnotated ? { annotations: { [classAnnotation]: null } } : undefined;
  const patch = JSON.stringify({ metadata, spec: { ingressClassName } });
  return [
    `If another controller serves it, create an IngressClass for that one. To have Ballast serve it, name the class ${ingressClassName}: `,
    kubectl("patch", ingress, "--type=merge", "-p", patch),
  ];
}

function createClass(name: string): Remedy {
  const ingressClass = {
    apiVersion: "networking.k8s.io/v1",
    kind: "IngressClass",
    metadata: { name },
    spec: { controller: controllerName },
  };
  return [
    "No IngressClass is Ballast's. Set the chart value createIngressClassResource, or create one: ",
    { ...command("kubectl", "apply", "-f", "-"), stdin: JSON.stringify(ingressClass) },
  ];
}

function whyNoClass(named: string | undefined, defaults: readonly IngressClassObject[]): string {
  if (named !== undefined) return `IngressClass ${quote(named)} does not exist`;
  if (defaults.length === 0) return "it names no class, and no IngressClass is the default";
  const names = listInWords(defaults.map(({ name }) => name).sort());
  return `it names no class, and the IngressClasses ${names} all say that they are the default`;
}

export function missingIngressClass(
  ingress: IngressObject,
  view: ClusterView,
  settings: BalancingSettings,
): MissingClass | undefined {
  const annotated = labelValue(ingress.annotations, classAnnotation);
  const named = annotated ?? ingress.spec.ingressClassName;
  const classes = [...view.ingressClasses()];
  const meant = classes.filter(({ name, isDefault }) => (named === undefined ? isDefault : name === named));
  if (meant.length > 0 && meant.every(({ controller }) => controller !== controllerName)) return undefined;

  const claimed = settings.flag("ingress-class") || "alb";
  const edits = (name: string): number => distance((named ?? claimed).toLowerCase().slice(0, 253), name);
  const [nearest] = classes
    .flatMap(({ name, controller }) => (controller === controllerName ? name : []))
    .sort()
    .sort((a, b) => edits(a) - edits(b));
  const isMisspelt = named !== undefined && edits(nearest ?? claimed) <= 2;
  const isAnnotated = Object.keys(ingress.annotations).some((key) => key.startsWith(ingressPrefix));
  const isMeantForUs = isMisspelt || isAnnotated;
  const fault =
    annotated === undefined
      ? whyNoClass(named, meant)
      : `its ${classAnnotation} is ${quote(annotated)}, and Ballast serves ${quote(claimed)}`;
  const needsOnlyTheClass = nearest === undefined && annotated === undefined && named === claimed;
  return {
    evidence: `No controller seems to serve the Ingress: ${fault}.`,
    remedy: needsOnlyTheClass
      ? createClass(claimed)
      : joinTexts([
          ...(nearest ? [] : [createClass(claimed)]),
          useClass(ingress, nearest ?? claimed, annotated !== undefined),
        ]),
    isMeantForUs,
    isCertain: isMisspelt && isAnnotated && annotated === undefined,
    patienceMs: isMeantForUs ? 0 : addressMs,
  };
}
