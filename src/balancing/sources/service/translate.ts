import { keyOf } from "../../../api/ref.ts";
import type { ClusterView } from "../../model/cluster-view.ts";
import type { BalancingSettings } from "../../model/flags.ts";
import type { LiveStack } from "../../model/live.ts";
import type { ServiceObject } from "../../model/objects.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { isPublishedOn } from "../../model/published.ts";
import { resourceIds, type StackId, stacksHolding } from "../../model/stack-id.ts";
import type { Translation, TranslationInput } from "../../model/translation.ts";
import { type Attributes, emptyStack, type WantedStack } from "../../model/wanted.ts";
import { type ServiceAnnotations, serviceTable } from "../annotations/service.ts";
import { surveyKeys } from "../annotations/survey.ts";
import { type Context, contextOf } from "../context.ts";
import { fixedSettingTroubles } from "../shared/fixed-settings.ts";
import { emptyGuardsOf, guardsOn, slipsOf } from "../shared/guards.ts";
import { holdMisreadAttributes } from "../shared/held-attributes.ts";
import { nameAfterObject } from "../shared/names.ts";
import { permittedTags, withDefaultTags } from "../shared/tags.ts";
import { attempt, ifSound } from "../trouble.ts";
import { managedGroupOf, type Subject, securityGroupsOf, sourceRangesOf } from "./access.ts";
import { routesOf } from "./listeners.ts";
import { annotationsOf, claimOf } from "./membership.ts";
import { nodeRulesOf } from "./networking.ts";
import { placementOf, statedScheme, subnetMappingsOf } from "./placement.ts";

/** @throws ProblemError for keys that stop the Service, and warns of the rest */
export function subjectOf(service: ServiceObject, context: Context): Subject {
  const { settings, findings } = context;
  for (const trouble of surveyKeys(serviceTable, service)) findings.warn(service, trouble);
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

function stackOf(service: ServiceObject, context: Context): WantedStack {
  const { settings } = context;
  const subject = subjectOf(service, context);
  const { annotations, tags } = subject;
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
  for (const trouble of fixedSettingTroubles(balancer, annotations.get("name") !== undefined, context)) {
    context.findings.warn(service, trouble);
  }
  const securityGroup = plan?.isManaged ? managedGroupOf(subject, placement) : undefined;
  return holdMisreadAttributes(
    { id: context.stack, securityGroup, balancers: [balancer], targetGroups },
    [service],
    context,
  );
}

/** Undefined when the Service names none, they cannot be read, or they may be meant for a load balancer of another scheme. */
function allowedSourcesOf(
  service: ServiceObject,
  { balancers: [balancer, another] }: LiveStack,
): readonly string[] | undefined {
  const annotations = annotationsOf(service);
  const scheme = ifSound(() => statedScheme(annotations)) ?? balancer?.scheme;
  if (another || scheme !== balancer?.scheme) return undefined;
  const sources = ifSound(() => [
    ...sourceRangesOf({ annotations }, service),
    ...(annotations.get("security-group-prefix-lists") ?? []),
  ]);
  return sources?.length ? sources : undefined;
}

/** A Service has no neighbours to go on without it: when it is broken, only its clients can be narrowed. */
export function translateService(
  stack: StackId,
  service: ServiceObject | undefined,
  view: ClusterView,
  settings: BalancingSettings,
  input: TranslationInput,
): Translation {
  const nothing = {
    wanted: undefined,
    members: [],
    sound: new Set<string>(),
    consulted: [],
    lastGood: {},
    sideEffects: [],
    problems: [],
  };
  if (!settings.gate("EnableServiceController")) return nothing;
  const claim = service && claimOf(service, settings);
  if (!service || !claim)
    return { ...nothing, wanted: emptyStack(stack), allowedSources: service && allowedSourcesOf(service, input.live) };
  if (claim instanceof ProblemError) {
    const isServed = stacksHolding("service", service).length > 0;
    return {
      ...nothing,
      members: isServed ? [service] : [],
      problems: [claim.on(service)],
      allowedSources: isServed ? allowedSourcesOf(service, input.live) : undefined,
    };
  }
  const context = contextOf(stack, view, settings, input, [service]);
  const { findings } = context;
  const outcome = attempt(() => stackOf(service, context));
  if (outcome instanceof ProblemError) findings.warn(service, outcome);
  const key = keyOf(service);
  if (isPublishedOn(context.live, service) && !input.lastGood[key]?.guards && !input.refused.has(key))
    for (const trouble of emptyGuardsOf(serviceTable, service)) findings.warn(service, trouble);
  const told = { ...nothing, members: [service], consulted: [...findings.consulted], problems: findings.problems };
  if (outcome instanceof ProblemError || input.refused.has(key))
    return { ...told, allowedSources: allowedSourcesOf(service, input.live) };
  const guarding = {
    member: service,
    table: serviceTable,
    routes: [],
    find: () => undefined,
    isRestated: () => false,
    ...guardsOn(serviceTable, service),
  };
  return {
    ...told,
    wanted: outcome,
    sound: new Set([key]),
    lastGood: { [key]: { claims: {}, rules: [], guards: guarding.inEffect } },
    sideEffects: input.live.balancers.length > 0 ? slipsOf(guarding, input.lastGood[key]?.guards) : [],
  };
}
