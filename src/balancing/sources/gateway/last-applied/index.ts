// What a Gateway's past adds to its translation. A route that cannot be applied keeps the rules that it has.

import { isRouteKind, routeResources } from "../../../../api/gateway.ts";
import { annotate, removeAnnotation } from "../../../../api/kubectl.ts";
import { describeRef, type ObjectRef, refOf } from "../../../../api/ref.ts";
import { qualifiedName } from "../../../../api/resources.ts";
import { pausedAnnotation } from "../../../../api/well-known.ts";
import type { Problem } from "../../../../changes/problem.ts";
import { groupBy, isDefined, unique } from "../../../../common/collections.ts";
import { listInWords } from "../../../../common/text.ts";
import type { DesiredStack } from "../../../model/desired.ts";
import type { GatewayObject, RouteObject } from "../../../model/gateway-objects.ts";
import type { ListenerReport } from "../../../model/gateway-report.ts";
import { hostsOf } from "../../../model/hosts.ts";
import { confirmDeletionAnnotation, memberKey } from "../../../model/objects.ts";
import { groupsForwardedTo } from "../../../model/routing.ts";
import type {
  Guard,
  LastApplied,
  LastAppliedByMember,
  Translation,
  TranslationInput,
} from "../../../model/translation.ts";
import { isSet } from "../../annotations/own.ts";
import type { TranslationContext } from "../../context.ts";
import type { Claim } from "../classes.ts";
import { includesHost } from "../hostnames.ts";
import { type ResolvedPort, resolveGateway } from "../resolve.ts";
import { departureOf, parentNames } from "./departures.ts";
import { guardsOfGateway } from "./guards.ts";
import { attribute, desiredKeys, groupIdsOf, isWholeListener } from "./live-routes.ts";
import { numberingClaims, renumberedConditions } from "./match-indexes.ts";
import { keptRulesOf, lostSettingsOf, narrowingsOf, type Past, pastOf, routeNamed } from "./past.ts";
import { type KeptRule, withKept } from "./placement.ts";
import { isBarred } from "./restrictions.ts";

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

function lostProblems({ gateway, input }: Past, lost: readonly string[], consequence: string): Problem[] {
  const unproven = lost.length > 0 ? input.unproven?.() : undefined;
  const names = lost.filter((name) => !unproven?.has(name));
  if (names.length === 0) return [];
  const problem: Problem = {
    code: "DeletionHeld",
    subject: refOf(gateway),
    evidence: `${listInWords(names.toSorted(), "and", 3)} went when a CustomResourceDefinition was deleted, so ${consequence}.`,
    remedy: [
      "Install the CRD and apply the objects again, or give them up: ",
      annotate(gateway, confirmDeletionAnnotation),
    ],
  };
  return [problem];
}

const pausedProblem = (route: RouteObject): Problem => ({
  code: "Paused",
  subject: refOf(route),
  evidence: `${describeRef(route)} has ${pausedAnnotation}, so its rules stay as they are.`,
  remedy: ["Remove the annotation to continue: ", removeAnnotation(route, pausedAnnotation)],
});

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
      entry(route, translation.lastGood[memberKey(route)], {
        claims: { parents: parentNames(route), ...numberingClaims(route, context) },
      }),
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

/** A route keeps no port that it has left, and no port or host that its Gateway has closed to it. */
function isAdmitted(
  { live, owner }: KeptRule,
  isAttached: boolean,
  ports: readonly ResolvedPort[],
  { report }: Translation,
): boolean {
  const onPort = ports.find(({ port }) => port === live.listener.port);
  const own = onPort?.routes.find(({ route }) => route === owner)?.listeners;
  const listeners = (onPort?.listeners ?? []).filter((listener) => !isAttached || own?.includes(listener));
  const isServed = (host: string | undefined): boolean =>
    listeners.some(({ spec }) => includesHost(spec.hostname, host));
  if (!isWholeListener(live)) return (hostsOf(live.conditions) ?? [undefined]).some(isServed);
  const reports = [report, ...(report?.listenerSets ?? [])].flatMap((parent) => parent?.listeners ?? []);
  const mayUseCertificate = ({ port, unresolvedRefs }: ListenerReport): boolean =>
    port === live.listener.port && unresolvedRefs?.reason !== "RefNotPermitted";
  return listeners.length > 0 && reports.some(mayUseCertificate);
}

function withKeptRoutes(
  translation: Translation & { readonly desired: DesiredStack },
  claim: Claim,
  past: Past,
): Translation {
  const { gateway, input, context, attached, former, lost, liveRoutes } = past;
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
  const known = keptRulesOf(owners, others, past);
  const unread = ofUnreadKinds(past, known);
  const desired = withKept(translation.desired, {
    kept: [
      ...known.filter((one) => isAdmitted(one, setAside.has(memberKey(one.owner)), ports, translation)),
      ...unread.kept,
    ],
    setAside,
    liveListeners: unique(liveRoutes.map(({ listener }) => listener)),
    ownedTags: input.ownedTags ?? [],
    gateway,
    context,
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
      ...applied.flatMap((route) => renumberedConditions(route, context)),
    ],
    problems: [
      ...translation.problems,
      ...unread.problems,
      ...paused.map(pausedProblem),
      ...lostProblems(past, lostRoutes.map(describeRef), "the rules stay and keep serving"),
    ],
  };
}

/** @param translation of the objects as they are now */
export function withLastApplied(
  translation: Translation,
  { gateway, claim }: { readonly gateway: GatewayObject; readonly claim: Claim },
  input: TranslationInput,
  context: TranslationContext,
): Translation {
  const { desired } = translation;
  const past = pastOf(gateway, claim.behaviour, translation, input, context);
  const unapplied = {
    ...translation,
    desired: undefined,
    valid: new Set<string>(),
    lastGood: input.lastGood,
    sideEffects: [],
  };
  const lostSettings = lostSettingsOf(past);
  if (lostSettings.length > 0) {
    const problems = lostProblems(past, lostSettings, "the load balancer stays as it is");
    return { ...unapplied, allowedSources: undefined, problems, report: undefined };
  }
  if (desired && !input.rejected.has(memberKey(gateway)))
    return withKeptRoutes({ ...translation, desired }, claim, past);
  return { ...unapplied, narrowings: narrowingsOf(past) };
}
