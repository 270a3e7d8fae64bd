import { keyOf } from "../../../api/ref.ts";
import type { ClusterView } from "../../model/cluster-view.ts";
import { type Attributes, type DesiredStack, emptyStack } from "../../model/desired.ts";
import type { BalancingSettings } from "../../model/flags.ts";
import type { LiveStack } from "../../model/live.ts";
import type { ServiceObject } from "../../model/objects.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { isPublishedOn } from "../../model/published.ts";
import { resourceIds, type StackId, stacksInFinalizers } from "../../model/stack-id.ts";
import { emptyTranslation, type Translation, type TranslationInput } from "../../model/translation.ts";
import { validateKeys } from "../annotations/keys.ts";
import { type ServiceAnnotations, serviceTable } from "../annotations/service.ts";
import { attempt, tryOrUndefined } from "../attempt.ts";
import { contextOf, type TranslationContext } from "../context.ts";
import { holdAmbiguousAttributes } from "../shared/ambiguous-attributes.ts";
import { emptyGuardsOf, guardsOn, mistakesOf } from "../shared/guards.ts";
import { immutableFieldProblems } from "../shared/immutable-fields.ts";
import { nameAfterObject } from "../shared/names.ts";
import { permittedTags, withDefaultTags } from "../shared/tags.ts";
import { managedGroupOf, type ServiceContext, securityGroupsOf, sourceRangesOf } from "./access.ts";
import { routesOf } from "./listeners.ts";
import { annotationsOf, isManagedService } from "./membership.ts";
import { nodeRulesOf } from "./networking.ts";
import { explicitScheme, placementOf, subnetMappingsOf, warnOfDefaultScheme } from "./placement.ts";
import { holdProviderValues } from "./provider-values.ts";

/** @throws ProblemError for keys that stop the Service, and warns of the rest */
export function serviceContextOf(service: ServiceObject, context: TranslationContext): ServiceContext {
  const { settings, collector } = context;
  for (const problem of validateKeys(serviceTable, service)) collector.warn(service, problem);
  warnOfDefaultScheme(service, context);
  const annotations = annotationsOf(service);
  const name = "additional-resource-tags";
  const tags = withDefaultTags(permittedTags(annotations.get(name), annotations.label(name), settings), settings);
  return { service, annotations, tags, context };
}

/** The older annotations win over the list. */
function attributesOf(annotations: ServiceAnnotations): Attributes {
  const attributes = new Map(Object.entries(annotations.get("attributes") ?? {}));
  const set = (key: string, value: string | boolean | undefined): void => {
    if (value !== undefined) attributes.set(key, String(value));
  };
  if (annotations.get("access-log-enabled")) {
    set("access_logs.s3.enabled", true);
    set("access_logs.s3.bucket", annotations.get("access-log-s3-bucket-name"));
    set("access_logs.s3.prefix", annotations.get("access-log-s3-bucket-prefix"));
  }
  set("load_balancing.cross_zone.enabled", annotations.get("cross-zone-load-balancing-enabled"));
  return Object.fromEntries(attributes);
}

function stackOf(service: ServiceObject, context: TranslationContext): DesiredStack {
  const { settings } = context;
  const subject = serviceContextOf(service, context);
  const { annotations, tags } = subject;
  holdProviderValues(subject);
  const placement = placementOf(annotations, context);
  const { type, scheme, schemeIsStated, ipAddressType } = placement;
  const plan = securityGroupsOf(subject, placement);
  const { listeners, targetGroups } = routesOf(subject, nodeRulesOf(subject, placement, plan));
  const balancer = {
    resourceId: resourceIds.balancer,
    name: annotations.get("name") ?? nameAfterObject(service, [settings.cluster, service.uid, scheme]),
    type,
    scheme,
    schemeIsStated,
    ipAddressType,
    subnets: subnetMappingsOf(annotations, placement),
    securityGroups: plan?.attached ?? [],
    tags,
    attributes: attributesOf(annotations),
    listeners,
    privateLinkInboundRules: annotations.get("inbound-sg-rules-on-private-link-traffic"),
    sourceNatPrefixes: annotations.get("enable-prefix-for-ipv6-source-nat"),
    capacityUnits: settings.gate("LBCapacityReservation")
      ? annotations.get("minimum-load-balancer-capacity")
      : undefined,
  };
  for (const problem of immutableFieldProblems(balancer, annotations.get("name") !== undefined, context)) {
    context.collector.warn(service, problem);
  }
  const securityGroup = plan?.isManaged ? managedGroupOf(subject, placement) : undefined;
  return holdAmbiguousAttributes(
    { id: context.stack, securityGroup, balancers: [balancer], targetGroups },
    [service],
    context,
  );
}

/**
 * Undefined when the Service names none, they cannot be read, or they may be meant for a load balancer of another
 * scheme.
 */
function allowedSourcesOf(
  service: ServiceObject,
  { balancers: [balancer, another] }: LiveStack,
): readonly string[] | undefined {
  const annotations = annotationsOf(service);
  const scheme = tryOrUndefined(() => explicitScheme(annotations)) ?? balancer?.scheme;
  if (another || scheme !== balancer?.scheme) return undefined;
  const sources = tryOrUndefined(() => [
    ...sourceRangesOf({ annotations }, service),
    ...(annotations.get("security-group-prefix-lists") ?? []),
  ]);
  return sources?.length ? sources : undefined;
}

/** A Service has no neighbours to continue without it: when it is invalid, only its clients can be narrowed. */
export function translateService(
  stack: StackId,
  service: ServiceObject | undefined,
  view: ClusterView,
  settings: BalancingSettings,
  input: TranslationInput,
): Translation {
  if (!settings.gate("EnableServiceController")) return emptyTranslation;
  const claim = service && isManagedService(service, settings);
  if (!service || !claim)
    return {
      ...emptyTranslation,
      desired: emptyStack(stack),
      allowedSources: service && allowedSourcesOf(service, input.live),
    };
  if (claim instanceof ProblemError) {
    const isServed = stacksInFinalizers(service).length > 0;
    return {
      ...emptyTranslation,
      members: isServed ? [service] : [],
      problems: [claim.on(service)],
      allowedSources: isServed ? allowedSourcesOf(service, input.live) : undefined,
    };
  }
  const context = contextOf(stack, view, settings, input, [service]);
  const { collector } = context;
  const outcome = attempt(() => stackOf(service, context));
  if (outcome instanceof ProblemError) collector.warn(service, outcome);
  const key = keyOf(service);
  if (isPublishedOn(context.live, service) && !input.lastGood[key]?.guards && !input.rejected.has(key))
    for (const problem of emptyGuardsOf(serviceTable, service)) collector.warn(service, problem);
  const reported = {
    ...emptyTranslation,
    members: [service],
    consulted: [...collector.consulted],
    problems: collector.problems,
  };
  if (outcome instanceof ProblemError || input.rejected.has(key))
    return { ...reported, allowedSources: allowedSourcesOf(service, input.live) };
  const guarding = {
    member: service,
    table: serviceTable,
    routes: [],
    find: () => undefined,
    isRestated: () => false,
    ...guardsOn(serviceTable, service),
  };
  return {
    ...reported,
    desired: outcome,
    valid: new Set([key]),
    lastGood: { [key]: { claims: {}, rules: [], guards: guarding.inEffect } },
    sideEffects: input.live.balancers.length > 0 ? mistakesOf(guarding, input.lastGood[key]?.guards) : [],
  };
}
