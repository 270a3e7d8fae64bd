import { keyOf } from "../../../api/ref.ts";
import { quote } from "../../../common/text.ts";
import { word } from "../../../settings/parsers.ts";
import type { BalancingSettings } from "../../model/flags.ts";
import { confirmDeletionAnnotation, type ServiceObject } from "../../model/objects.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { type StackId, stacksInFinalizers } from "../../model/stack-id.ts";
import { misspellingOf } from "../annotations/keys.ts";
import { isSet } from "../annotations/own.ts";
import { Annotations, ownLayer } from "../annotations/reader.ts";
import { type ServiceAnnotations, serviceTable } from "../annotations/service.ts";
import { attempt } from "../attempt.ts";
import { ambiguousClassProblem } from "../shared/ambiguous-class.ts";

export function annotationsOf(service: ServiceObject): ServiceAnnotations {
  return new Annotations(serviceTable, [ownLayer(service)]);
}

export function balancerTypeOf(annotations: ServiceAnnotations): string {
  return word(annotations.get("type") ?? "").toLowerCase();
}

/** The values of the type annotation that hand a Service to the cloud provider. */
const otherTypes = ["", "nlb", "elb", "clb", "classic"];

/** A mistake in the annotation that claims a Service must not cost it its load balancer. */
function rejectMistypedType(service: ServiceObject, annotations: ServiceAnnotations): void {
  const [type, key] = [balancerTypeOf(annotations), annotations.label("type")];
  const misspelt = type === "" ? misspellingOf(serviceTable, service, key) : undefined;
  if (misspelt !== undefined) {
    const evidence = `${quote(misspelt)} is not an annotation that Ballast knows, so the load balancer is left as it is.`;
    throw new ProblemError("UnknownAnnotation", evidence, `Did you mean ${key}? If not, remove it.`, {
      severity: "Failed",
    });
  }
  if (otherTypes.includes(type)) return;
  const remedy = `Write external or nlb-ip, or annotate the Service with ${confirmDeletionAnnotation}=true to give the load balancer up.`;
  throw annotations.problem("type", `${quote(type)} is not one of the choices`, remedy);
}

function isClaimedByAnnotations(service: ServiceObject): boolean {
  const annotations = annotationsOf(service);
  const type = balancerTypeOf(annotations);
  const isServed = stacksInFinalizers(service).length > 0;
  if (type !== "external" && type !== "nlb-ip") {
    if (isServed && !isSet(service, confirmDeletionAnnotation)) rejectMistypedType(service, annotations);
    return false;
  }
  const targetType = type === "external" ? annotations.get("nlb-target-type") : undefined;
  if (type === "external" && targetType === undefined) {
    // Leaving the type LoadBalancer clears the class, which may have been what claimed the Service.
    if (service.spec.type !== "LoadBalancer" || (!isServed && service.addresses.length > 0)) return false;
    const remedy = `Set ${annotations.label("nlb-target-type")} to instance or ip, or remove both.`;
    throw annotations.problem("type", "external needs a target type beside it", remedy);
  }
  const isExact =
    annotations.raw("type") === type && (!targetType || annotations.raw("nlb-target-type") === targetType);
  const exact = `${annotations.label("type")}: ${type}${targetType ? ` and the target type ${targetType}` : ""}`;
  const held = isExact ? undefined : ambiguousClassProblem(service, exact);
  if (held) throw held;
  return true;
}

/** Whether the Service specifies a load balancer of this controller; a `ProblemError` when that is ambiguous. */
export function isManagedService(service: ServiceObject, settings: BalancingSettings): boolean | ProblemError {
  if (service.isDeleting) return false;
  const { type, loadBalancerClass } = service.spec;
  if (settings.gate("ServiceTypeLoadBalancerOnly") && type !== "LoadBalancer") return false;
  if (loadBalancerClass !== undefined) return loadBalancerClass === settings.flag("load-balancer-class");
  return attempt(() => isClaimedByAnnotations(service));
}

/**
 * Why a Service that is no longer ours may have been given up by mistake.
 * @param hasSameSpec only its annotations are known to have changed since it was served. Leaving the type LoadBalancer
 * is a request.
 */
export function serviceClassMistake(service: ServiceObject, hasSameSpec: boolean): string | undefined {
  const annotations = annotationsOf(service);
  const { type, loadBalancerClass } = service.spec;
  const isLost = loadBalancerClass === undefined && balancerTypeOf(annotations) === "";
  return isLost && (type === "LoadBalancer" || hasSameSpec)
    ? `The Service has lost ${annotations.label("type")}, which claimed it`
    : undefined;
}

export function stacksOfService(service: ServiceObject, settings: BalancingSettings): StackId[] {
  if (!settings.gate("EnableServiceController")) return [];
  return isManagedService(service, settings)
    ? [{ source: "service", name: keyOf(service) }]
    : stacksInFinalizers(service);
}
