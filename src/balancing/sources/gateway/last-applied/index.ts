// What a Gateway's past adds to its translation. A route that cannot be applied keeps the rules that it has.

import { isRouteKind, routeResources } from "../../../../api/gateway.ts";
import { annotate, removeAnnotation } from "../../../../api/kubectl.ts";
import { describeRef, type ObjectRef, refOf } from "../../../../api/ref.ts";
import { qualifiedName } from "../../../../api/resources.ts";
import { pausedAnnotation } from "../../../../api/well-known.ts";
import type { Problem } from "../../../../changes/problem.ts";
import { groupBy, isDefined, unique } from "../../../../common/collections.ts";
import { sameValue } from "../../../../common/digest.ts";
import { listInWords } from "../../../../common/text.ts";
import type { DesiredStack } from "../../../model/desired.ts";
import type { GatewayObject, RouteObject } from "../../../model/gateway-objects.ts";
import { confirmDeletionAnnotation, memberKey } from "../../../model/objects.ts";
import { forwards, groupsForwardedTo, matchKey } from "../../../model/routing.ts";
import { resourceIds } from "../../../model/stack-id.ts";
import type {
  Guard,
  LastApplied,
  LastAppliedByMember,
  Narrowing,
  Translation,
  TranslationInput,
} from "../../../model/translation.ts";
import { isSet } from "../../annotations/own.ts";
import { liveBalancer, type TranslationContext } from "../../context.ts";
import type { Claim } from "../classes.ts";
import { resolveGateway } from "../resolve.ts";
import { departureOf, parentNames } from "./departures.ts";
import { guardsOfGateway, strandedConditions } from "./guards.ts";
import {
  attribute,
  desiredKeys,
  groupIdsOf,
  type LiveRoute,
  liveRoutesOf,
  type RouteRef,
  routeOfKey,
} from "./live-routes.ts";
import { type KeptRule, withKept } from "./placement.ts";
import { isBarred, restricted, restrictionsOf, withoutGroups } from "./restrictions.ts";

interface Past {
  readonly gateway: GatewayObject;
  readonly claim: Claim;
  readonly input: TranslationInput;
  readonly context: TranslationContext;
  readonly liveRoutes: readonly LiveRoute[];
  /** The routes that are attached now. */
  readonly attached: readonly RouteObject[];
  /** Those that have a record and are not. */
  readonly former: readonly RouteRef[];
  readonly lost: ReadonlySet<string>;
}

const routeNamed = (
  { kind, namespace = "", name }: ObjectRef,
  { view }: TranslationContext,
): RouteObject | undefined => (isRouteKind(kind) ? view.gateways.route(kind, namespace, name) : undefined);

function keptRulesOf(owners: readonly ObjectRef[], others: readonly string[], past: Past): KeptRule[] {
  const { input, context, claim, liveRoutes } = past;
  const byOwner = groupBy([...attribute(liveRoutes, owners, others, context)], ([, owner]) => owner);
  return [...byOwner].flatMap(([owner, rules]) => {
    const route = routeNamed(owner, context);
    const restrictions = route ? restrictionsOf(route, claim.behaviour, context) : [];
    const kept = rules.map(([live]): KeptRule => {
      const { conditions, actions } = restricted(live, restrictions);
      return {
        live,
        owner,
        routing: { conditions, actions: withoutGroups(actions, (arn) => isBarred(arn, owner, input, context)) },
      };
    });
    // Its narrower form may have been made already.
    const isSuperseded = ({ live, routing }: KeptRule): boolean =>
      kept.some(
        (other) =>
          other.live !== live &&
          other.live.listener === live.listener &&
          matchKey(other.live.conditions) === matchKey(routing.conditions),
      ) && matchKey(routing.conditions) !== matchKey(live.conditions);
    return kept.filter((one) => !isSuperseded(one));
  });
}

/** With no record, as after a takeover, only their target groups show that there are routes of such a kind. */
function ofUnreadKinds(
  { gateway, liveRoutes, context }: Past,
  known: readonly KeptRule[],
): { kept: KeptRule[]; problems: Problem[] } {
  const found = liveRoutes.flatMap((live) => {
    const kind = groupIdsOf(live, context)[0]?.kind ?? "";
    const isUnread = isRouteKind(kind) && context.view.gateways.isUnread(routeResources[kind]);
    return isUnread && !known.some((one) => one.live === live) ? { live, resource: routeResources[kind] } : [];
  });
  return {
    kept: found.map(({ live }) => ({
      live,
      owner: gateway,
      routing: { conditions: live.conditions, actions: live.actions },
    })),
    problems: unique(found.map(({ resource }) => resource)).map((resource) => ({
      code: "DeletionHeld",
      subject: refOf(gateway),
      evidence: `The load balancer serves ${resource.kind}s, and the cluster does not serve them as ${resource.apiVersion}, so their rules stay as they are.`,
      remedy: `Install or upgrade the CRD ${qualifiedName(resource)}.`,
    })),
  };
}

function lostProblem(gateway: GatewayObject, names: readonly string[], consequence: string): Problem {
  return {
    code: "DeletionHeld",
    subject: refOf(gateway),
    evidence: `${listInWords(names.toSorted(), "and", 3)} went when a CustomResourceDefinition was deleted, so ${consequence}.`,
    remedy: [
      "Install the CRD and apply the objects again, or give them up: ",
      annotate(gateway, confirmDeletionAnnotation),
    ],
  };
}

const pausedProblem = (route: RouteObject): Problem => ({
  code: "Paused",
  subject: refOf(route),
  evidence: `${describeRef(route)} has ${pausedAnnotation}, so its rules stay as they are.`,
  remedy: ["Remove the annotation to continue: ", removeAnnotation(route, pausedAnnotation)],
});

/** While the Gateway itself cannot be applied, a route that is deleted or restricted need not wait for it. */
function narrowingsOf(past: Past): Narrowing[] {
  const { attached, former, lost, context } = past;
  if (Object.keys(context.records).length === 0) return [];
  return keptRulesOf([...attached, ...former], [], past).flatMap(({ live, owner, routing }): Narrowing[] => {
    const isWhole = live.arn === live.listener.arn;
    const isGone = !routeNamed(owner, context) && !lost.has(memberKey(owner));
    if (isGone || (isWhole && !forwards(routing.actions))) return [{ arn: live.arn, owner, routing: undefined }];
    const isSame =
      matchKey(routing.conditions) === matchKey(live.conditions) && sameValue(routing.actions, live.actions);
    return isSame ? [] : [{ arn: live.arn, owner, routing }];
  });
}

function recordsOf(
  translation: Translation & { readonly desired: DesiredStack },
  keptOwners: readonly ObjectRef[],
  guards: readonly Guard[] | undefined,
  { gateway, attached, context }: Past,
): LastAppliedByMember {
  const rules = groupBy(desiredKeys(translation.desired.balancers), ({ owner }) => memberKey(owner));
  const entry = (
    owner: ObjectRef,
    base: LastApplied | undefined,
    more: Partial<LastApplied> = {},
  ): [string, LastApplied] => [
    memberKey(owner),
    {
      ...base,
      ...more,
      claims: { ...base?.claims, ...more.claims },
      rules: (rules.get(memberKey(owner)) ?? []).map(({ key }) => key),
    },
  ];
  return Object.fromEntries([
    entry(gateway, translation.lastGood[memberKey(gateway)], { guards }),
    ...attached.map((route) =>
      entry(route, translation.lastGood[memberKey(route)], { claims: { parents: parentNames(route) } }),
    ),
    ...keptOwners.map((owner) => entry(owner, context.records[memberKey(owner)])),
  ]);
}

function barredGroupsOf({ attached, liveRoutes, input, context }: Past): Set<string> {
  const owned = [...attribute(liveRoutes, attached, [], context)];
  return new Set(
    owned.flatMap(([{ actions }, owner]) =>
      groupsForwardedTo(actions).filter((arn) => isBarred(arn, owner, input, context)),
    ),
  );
}

function withKeptRoutes(translation: Translation & { readonly desired: DesiredStack }, past: Past): Translation {
  const { gateway, claim, input, context, attached, former, lost, liveRoutes } = past;
  const paused = attached.filter((route) => isSet(route, pausedAnnotation));
  const isApplied = (route: RouteObject): boolean =>
    translation.valid.has(memberKey(route)) && !input.rejected.has(memberKey(route)) && !paused.includes(route);
  const [applied, refused] = [attached.filter(isApplied), attached.filter((route) => !isApplied(route))];
  const setAside = new Set(refused.map(memberKey));
  const lostRoutes = former.filter((route) => lost.has(memberKey(route)));
  const lingering = former.filter((route) => input.formerMembers?.has(memberKey(route)) && !lostRoutes.includes(route));
  const owners = [...refused, ...lostRoutes, ...lingering];
  const others = desiredKeys(translation.desired.balancers).flatMap(({ owner, key }) =>
    setAside.has(memberKey(owner)) ? [] : key,
  );
  const { ports } = owners.length > 0 ? resolveGateway(gateway, claim, context.view) : { ports: [] };
  // A route keeps no port that it has left, or that its Gateway has closed.
  const isStillOnPort = ({ live, owner }: KeptRule): boolean =>
    ports.some(
      ({ port, routes }) =>
        port === live.listener.port && (!setAside.has(memberKey(owner)) || routes.some(({ route }) => route === owner)),
    );
  const known = keptRulesOf(owners, others, past);
  const unread = ofUnreadKinds(past, known);
  const desired = withKept(translation.desired, {
    kept: [...known.filter(isStillOnPort), ...unread.kept],
    setAside,
    liveListeners: unique(liveRoutes.map(({ listener }) => listener)),
    ownedTags: input.ownedTags ?? [],
  });
  const { guards, sideEffects } = guardsOfGateway(gateway, claim, context);
  const left = former.flatMap((ref) => routeNamed(ref, context) ?? []);
  return {
    ...translation,
    desired,
    valid: new Set([gateway, ...applied].map(memberKey)),
    lastGood: recordsOf({ ...translation, desired }, owners, guards, past),
    barredGroups: barredGroupsOf(past),
    departures: left.map((route) => departureOf(route, gateway, context)).filter(isDefined),
    sideEffects: [
      ...translation.sideEffects,
      ...sideEffects,
      ...applied.flatMap((route) => strandedConditions(route, context)),
    ],
    problems: [
      ...translation.problems,
      ...unread.problems,
      ...paused.map(pausedProblem),
      ...(lostRoutes.length > 0
        ? [lostProblem(gateway, lostRoutes.map(describeRef), "the rules stay and keep serving")]
        : []),
    ],
  };
}

/** @param translation of the objects as they are now */
export function withLastApplied(
  translation: Translation,
  { gateway, claim }: Pick<Past, "gateway" | "claim">,
  input: TranslationInput,
  context: TranslationContext,
): Translation {
  const { desired, contributors = [], consulted } = translation;
  const balancer = liveBalancer(context.live, resourceIds.balancer, desired?.balancers[0]?.scheme);
  const attached = contributors.flatMap((one) => routeNamed(one, context) ?? []);
  const present = new Set([gateway, ...attached, ...consulted].map(describeRef));
  const lost = new Set([...(input.lost?.() ?? [])].filter((name) => !present.has(name)));
  const attachedKeys = new Set(attached.map(memberKey));
  const former = Object.keys(context.records).flatMap((key) => (attachedKeys.has(key) ? [] : (routeOfKey(key) ?? [])));
  const past = {
    gateway,
    claim,
    input,
    context,
    attached,
    former,
    lost,
    liveRoutes: balancer ? liveRoutesOf(balancer) : [],
  };
  const unapplied = {
    ...translation,
    desired: undefined,
    valid: new Set<string>(),
    lastGood: input.lastGood,
    sideEffects: [],
  };
  const lostSettings = [...lost].filter((name) => !routeOfKey(name));
  if (lostSettings.length > 0) {
    const problems = [lostProblem(gateway, lostSettings, "the load balancer stays as it is")];
    return { ...unapplied, allowedSources: undefined, problems, report: undefined };
  }
  if (desired && !input.rejected.has(memberKey(gateway))) return withKeptRoutes({ ...translation, desired }, past);
  return { ...unapplied, narrowings: narrowingsOf(past) };
}
