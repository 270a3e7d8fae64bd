import { keyOf } from "../../../api/ref.ts";
import { services } from "../../../api/resources.ts";
import type { Service } from "../../../api/wire.ts";
import { quote } from "../../../common/text.ts";
import type { DesiredTargetGroup } from "../../model/desired.ts";
import type { BalancingSettings } from "../../model/flags.ts";
import type { ServiceObject } from "../../model/objects.ts";
import { ProblemError } from "../../model/problem-error.ts";
import type { Source } from "../../model/source.ts";
import { annotationEntries } from "../annotations/keys.ts";
import { parsing } from "../annotations/reader.ts";
import { isBalancerSetting, serviceTable } from "../annotations/service.ts";
import { tryOrUndefined } from "../attempt.ts";
import { trimService } from "../objects.ts";
import { type ContextFor, previewWith, servicesNamedBy } from "../shared/preview.ts";
import { loadBalancerStatus } from "../shared/status.ts";
import { routesOf } from "./listeners.ts";
import { annotationsOf, isManagedService, serviceClassMistake, stacksOfService } from "./membership.ts";
import { serviceContextOf, translateService } from "./translate.ts";
import { missingServiceClass } from "./unclaimed.ts";

function previewService(service: ServiceObject, contextFor: ContextFor): readonly DesiredTargetGroup[] {
  const subject = serviceContextOf(service, contextFor({ source: "service", name: keyOf(service) }));
  // The load balancer's own settings are not read on the way to its target groups.
  for (const { key, raw, row, name } of annotationEntries(serviceTable, service)) {
    if (isBalancerSetting(name)) parsing(key, () => row.read(raw));
  }
  return routesOf(subject, () => undefined).targetGroups;
}

const isEnabled = (settings: BalancingSettings): boolean => settings.gate("EnableServiceController");

function whyUnclaimed({ spec: { loadBalancerClass, type } }: ServiceObject, settings: BalancingSettings): string {
  const ours = settings.flag("load-balancer-class");
  if (!isEnabled(settings)) return "the feature gate EnableServiceController is off";
  if (loadBalancerClass !== undefined)
    return `its loadBalancerClass is ${quote(loadBalancerClass)}, and the controller's is ${ours}`;
  return type === "LoadBalancer"
    ? `it has neither the loadBalancerClass ${ours} nor the type annotation external`
    : `its type is ${type}`;
}

export const serviceSource: Source<ServiceObject, Service> = {
  resource: services,
  usesIngressClasses: false,
  readsTargetGroupAttributes: true,
  isEnabled,
  trim: trimService,
  stacksOf: (service, _view, settings) => stacksOfService(service, settings),
  shardClass: ({ spec }) => spec.loadBalancerClass,
  whyUnclaimed: (service, _view, settings) => whyUnclaimed(service, settings),
  missingClass: (service, _view, settings) => missingServiceClass(service, settings),
  classMistake: (service, _view, hasSameSpec) => serviceClassMistake(service, hasSameSpec),
  translate: (stack, [service], view, settings, input) => translateService(stack, service, view, settings, input),
  preview: (service, view, settings) =>
    previewWith(service, view, settings, (contextFor) => {
      const claim = isEnabled(settings) && isManagedService(service, settings);
      if (claim instanceof ProblemError) throw claim;
      return claim ? previewService(service, contextFor) : [];
    }),
  backendServices(service) {
    const name = "actions.<PROTOCOL>-<port>";
    return annotationEntries(serviceTable, service)
      .filter((written) => written.name === name)
      .flatMap(({ suffix }) => servicesNamedBy(tryOrUndefined(() => annotationsOf(service).get(name, suffix))));
  },
  ownsTargetGroup: () => true,
  balancerAttributes: (service) => tryOrUndefined(() => annotationsOf(service).get("attributes")),
  status(result) {
    const withPorts = result.addresses.flatMap(({ member, addresses }) => {
      // Kubernetes takes addresses only for Services of this type.
      if (member.spec.type !== "LoadBalancer" && addresses.length > 0) return [];
      const ports = member.spec.ports.map(({ port, protocol }) => ({ port, protocol }));
      return { member, addresses: addresses.map(({ hostname }) => ({ hostname, ports })) };
    });
    return loadBalancerStatus(services, withPorts);
  },
};
