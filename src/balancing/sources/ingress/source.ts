import { keyOf } from "../../../api/ref.ts";
import { ingresses } from "../../../api/resources.ts";
import type { Ingress } from "../../../api/wire.ts";
import { quote } from "../../../common/text.ts";
import type { ClusterView } from "../../model/cluster-view.ts";
import type { DesiredTargetGroup } from "../../model/desired.ts";
import type { BalancingSettings } from "../../model/flags.ts";
import { ProblemError } from "../../model/problem-error.ts";
import type { Source } from "../../model/source.ts";
import { stackOwnerName } from "../../model/stack-id.ts";
import { recordOf } from "../annotations/class-params.ts";
import { parsing } from "../annotations/reader.ts";
import { storedAttributes } from "../annotations/values.ts";
import { tryOrUndefined } from "../attempt.ts";
import { classAnnotation, type IngressObject, trimIngress } from "../objects.ts";
import { type ContextFor, previewWith, servicesNamedBy } from "../shared/preview.ts";
import { loadBalancerStatus } from "../shared/status.ts";
import { actionConfigOf, backendsOf } from "./backends.ts";
import { hostsOf } from "./certificates.ts";
import { groupSettingsOf } from "./member-settings.ts";
import {
  annotationsOf,
  type ClassifiedIngress,
  classifyIngress,
  classParamsOf,
  ingressClassMistake,
  stacksOfIngress,
} from "./membership.ts";
import { routesOf, validateIngress } from "./routes.ts";
import { translateIngresses } from "./translate.ts";
import { missingIngressClass } from "./unclaimed.ts";

function previewIngress(classified: ClassifiedIngress, contextFor: ContextFor): readonly DesiredTargetGroup[] {
  const context = contextFor(classified.stack, hostsOf(classified.ingress));
  validateIngress(classified, context);
  const claims = groupSettingsOf(classified, context);
  const surroundings = {
    // In a named group, another member may be the one that specifies IPv6.
    ipAddressType: claims.get("ip-address-type") ?? (stackOwnerName(classified.stack) ? "ipv4" : "dualstack"),
    nodeRuleSource: undefined,
    redirectsHttp: claims.has("ssl-redirect"),
  };
  return routesOf(classified, surroundings, context).targetGroups;
}

function whyUnclaimed({ annotations, spec }: IngressObject, view: ClusterView, settings: BalancingSettings): string {
  const annotated = annotations[classAnnotation];
  if (annotated !== undefined)
    return `its ${classAnnotation} is ${quote(annotated)}, and the controller's is ${quote(settings.flag("ingress-class"))}`;
  const named = spec.ingressClassName;
  const found = [...view.ingressClasses()].find(({ name, isDefault }) => (named ? name === named : isDefault));
  if (found) return `its IngressClass ${found.name} belongs to ${found.controller}`;
  return named ? `there is no IngressClass ${quote(named)}` : "it names no class, and no IngressClass is the default";
}

export const ingressSource: Source<IngressObject, Ingress> = {
  resource: ingresses,
  usesIngressClasses: true,
  readsTargetGroupAttributes: false,
  isEnabled: () => true,
  trim: trimIngress,
  stacksOf: stacksOfIngress,
  shardClass: ({ annotations }) => annotations[classAnnotation],
  whyUnclaimed,
  missingClass: missingIngressClass,
  classMistake: ingressClassMistake,
  translate: translateIngresses,
  preview: (ingress, view, settings) =>
    previewWith(ingress, view, settings, (contextFor) => {
      const classified = classifyIngress(ingress, view, settings);
      if (classified instanceof ProblemError) throw classified;
      return classified ? previewIngress(classified, contextFor) : [];
    }),
  backendServices(ingress) {
    const annotations = annotationsOf({ ingress });
    return backendsOf(ingress).flatMap((backend) =>
      servicesNamedBy(tryOrUndefined(() => actionConfigOf(backend, annotations))),
    );
  },
  ownsTargetGroup: (ingress, resourceId) => resourceId.startsWith(`${keyOf(ingress)}-`),
  balancerAttributes(ingress, view) {
    const imposed = recordOf(classParamsOf(ingress, view)?.spec.loadBalancerAttributes);
    return {
      ...tryOrUndefined(() => annotationsOf({ ingress }).get("load-balancer-attributes")),
      ...tryOrUndefined(() => parsing("", () => storedAttributes(imposed))),
    };
  },
  status: ({ addresses }) => loadBalancerStatus(ingresses, addresses),
};
