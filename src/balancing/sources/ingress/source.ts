import { keyOf } from "../../../api/ref.ts";
import { ingresses } from "../../../api/resources.ts";
import type { Ingress } from "../../../api/wire.ts";
import { quote } from "../../../common/text.ts";
import type { ClusterView } from "../../model/cluster-view.ts";
import type { BalancingSettings } from "../../model/flags.ts";
import { ProblemError } from "../../model/problem-error.ts";
import type { Source } from "../../model/source.ts";
import { namesakeOf } from "../../model/stack-id.ts";
import type { WantedTargetGroup } from "../../model/wanted.ts";
import { recordOf } from "../annotations/class-params.ts";
import { parsing } from "../annotations/reader.ts";
import { storedAttributes } from "../annotations/values.ts";
import { classAnnotation, type IngressObject, trimIngress } from "../objects.ts";
import { type ContextFor, previewWith, servicesNamedBy } from "../shared/preview.ts";
import { loadBalancerStatusPatch } from "../shared/status.ts";
import { ifSound } from "../trouble.ts";
import { hostsOf } from "./certificates.ts";
import { claimsOf } from "./member-claims.ts";
import {
  type Applicant,
  annotationsOf,
  applicantOf,
  classParamsOf,
  slipOfIngressClass,
  stacksOfIngress,
} from "./membership.ts";
import { backendsOf, routesOf, statedActionOf, surveyIngress } from "./routes.ts";
import { translateIngresses } from "./translate.ts";

function previewIngress(applicant: Applicant, contextFor: ContextFor): readonly WantedTargetGroup[] {
  const context = contextFor(applicant.stack, hostsOf(applicant.ingress));
  surveyIngress(applicant, context);
  const claims = claimsOf(applicant, context);
  const surroundings = {
    // In a named group, another member may be the one that asks for IPv6.
    ipAddressType: claims.get("ip-address-type") ?? (namesakeOf(applicant.stack) ? "ipv4" : "dualstack"),
    nodeRuleSource: undefined,
    redirectsHttp: claims.has("ssl-redirect"),
  };
  return routesOf(applicant, surroundings, context).targetGroups;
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
  name: "ingress",
  resource: ingresses,
  usesIngressClasses: true,
  readsTargetGroupAttributes: false,
  isEnabled: () => true,
  trim: trimIngress,
  stacksOf: stacksOfIngress,
  shardClass: ({ annotations }) => annotations[classAnnotation],
  whyUnclaimed,
  classMistake: slipOfIngressClass,
  translate: translateIngresses,
  preview: (ingress, view, settings) =>
    previewWith(ingress, view, settings, (contextFor) => {
      const applicant = applicantOf(ingress, view, settings);
      if (applicant instanceof ProblemError) throw applicant;
      return applicant ? previewIngress(applicant, contextFor) : [];
    }),
  backendServices(ingress) {
    const annotations = annotationsOf({ ingress });
    return backendsOf(ingress).flatMap((backend) =>
      servicesNamedBy(ifSound(() => statedActionOf(backend, annotations))),
    );
  },
  ownsTargetGroup: (ingress, resourceId) => resourceId.startsWith(`${keyOf(ingress)}-`),
  balancerAttributes(ingress, view) {
    const imposed = recordOf(classParamsOf(ingress, view)?.spec.loadBalancerAttributes);
    return {
      ...ifSound(() => annotationsOf({ ingress }).get("load-balancer-attributes")),
      ...ifSound(() => parsing("", () => storedAttributes(imposed))),
    };
  },
  statusPatch: loadBalancerStatusPatch,
};
