import { keyOf } from "../../../api/ref.ts";
import { isDefined } from "../../../common/collections.ts";
import type { ClusterView } from "../../model/cluster-view.ts";
import type { DesiredListener, DesiredStack } from "../../model/desired.ts";
import type { BalancingSettings } from "../../model/flags.ts";
import type { GatewayObject } from "../../model/gateway-objects.ts";
import { importCertificatesAnnotation, memberKey, type SourceObject } from "../../model/objects.ts";
import { ProblemError } from "../../model/problem-error.ts";
import type { ObjectPreview } from "../../model/source.ts";
import { emptyTranslation, type Translation } from "../../model/translation.ts";
import { isSet } from "../annotations/own.ts";
import { attempt } from "../attempt.ts";
import { ProblemCollector, type TranslationContext } from "../context.ts";
import { certificatesOf } from "../shared/certificates.ts";
import { previewWith } from "../shared/preview.ts";
import { routeRequests } from "./application.ts";
import { type Claim, claimOf } from "./classes.ts";
import { allowedSourcesOf, balancerOf, configurationOf, listenerSettingsOf } from "./config/index.ts";
import { faultOf } from "./fault.ts";
import { warnOfIngressHabits } from "./ingress-habits.ts";
import { certificatesOnPort, isForbidden, type ListenerCertificates, madeFor } from "./listener-certificates.ts";
import { type CheckedListener, wasAccepted } from "./listeners.ts";
import { routeConnections } from "./network.ts";
import { certificateRoom, pastListenerQuota } from "./quotas.ts";
import { type Findings, noFindings, reportOf, warnOfFaults } from "./report.ts";
import { portsOf, type ResolvedGateway, type ResolvedPort, resolveGateway, withRefused } from "./resolve.ts";
import type { GatewayScope, ListenerRouting, Routed } from "./scope.ts";
import { checkUnreadFields, warnOfTlsPolicies, warnOfUnreadSecrets } from "./unread-fields.ts";

interface Outcome extends Findings, Pick<Routed, "refusedListeners"> {
  readonly desired?: DesiredStack;
  readonly allowedSources?: readonly string[];
}

/** @throws ProblemError */
function scopeOf(
  resolved: ResolvedGateway,
  { gatewayClass, behaviour }: Claim,
  context: TranslationContext,
): GatewayScope {
  const { gateway, type } = resolved;
  const configuration = configurationOf(gateway, gatewayClass, behaviour, context);
  const importsCertificates = behaviour.importsCertificates || isSet(gateway, importCertificatesAnnotation);
  return { resolved, type, behaviour, importsCertificates, configuration, context };
}

const routeAll = (ports: readonly ResolvedPort[], scope: GatewayScope): Routed =>
  scope.type === "application" ? routeRequests(ports, scope) : routeConnections(ports, scope);

/** The settings of each port that can have a listener in AWS. */
function settlePorts(
  scope: GatewayScope,
): Pick<Findings, "certificates" | "unserved"> & { readonly settings: Omit<DesiredListener, keyof ListenerRouting>[] } {
  const [certificates, unserved] = [new Map<CheckedListener, ListenerCertificates>(), new Set<CheckedListener>()];
  const room = certificateRoom(scope);
  const settings = scope.resolved.ports.flatMap((onPort) => {
    const { stickiness: _, ...usual } = listenerSettingsOf(
      scope.configuration,
      onPort.port,
      onPort.protocol,
      scope.context,
    );
    if (onPort.protocol !== "HTTPS" && onPort.protocol !== "TLS") return usual;
    warnOfUnreadSecrets(onPort, usual.certificates.length > 0, scope);
    const found = certificatesOnPort(onPort, usual.certificates, { ...scope, room });
    for (const [listener, own] of found.listeners) {
      certificates.set(listener, own);
      if (found.certificates.length === 0 || isForbidden(own)) unserved.add(listener);
    }
    return { ...usual, certificates: found.certificates };
  });
  return { certificates, unserved, settings };
}

/** @throws ProblemError for what stops the whole Gateway */
function buildStack(unplanned: GatewayScope): Outcome {
  const { resolved, type, behaviour, configuration, context } = unplanned;
  checkUnreadFields(unplanned);
  warnOfTlsPolicies(unplanned);
  const plan = balancerOf({ configuration, type, ports: resolved.ports }, context);
  const scope = { ...unplanned, plan };
  const { certificates, unserved, settings } = settlePorts(scope);
  const served = resolved.listeners.filter((listener) => !listener.refusal && !unserved.has(listener));
  const routed = routeAll(unserved.size > 0 ? portsOf(served, resolved.routes, behaviour) : resolved.ports, scope);
  const listeners = settings.flatMap((usual) => {
    const routing = routed.listeners.get(usual.port);
    return routing ? { ...usual, ...routing } : [];
  });
  const balancers = [{ ...plan.balancer, listeners }];
  const desired = {
    id: context.stack,
    securityGroup: plan.securityGroup,
    balancers,
    targetGroups: routed.targetGroups,
    certificates: certificatesOf(balancers, resolved.gateway, context),
  };
  return { desired, certificates, unserved, outcomes: routed.outcomes, refusedListeners: routed.refusedListeners };
}

function outcomeOf(resolved: ResolvedGateway, claim: Claim, context: TranslationContext): Outcome {
  const stoppedBy = (problem: ProblemError, reason: string): Outcome => {
    context.collector.warn(resolved.gateway, problem);
    return { ...noFindings, notAccepted: faultOf(problem, reason) };
  };
  const scope = attempt(() => scopeOf(resolved, claim, context));
  if (scope instanceof ProblemError) return stoppedBy(scope, "InvalidParameters");
  // With no valid listener there is nothing to make, and a slip is no request to delete what serves.
  const built = resolved.ports.length > 0 ? attempt(() => buildStack(scope)) : noFindings;
  const outcome: Outcome = built instanceof ProblemError ? stoppedBy(built, "Invalid") : built;
  return outcome.desired ? outcome : { ...outcome, allowedSources: allowedSourcesOf(scope.configuration, context) };
}

/** Only a trial shows which rules a new listener brings. */
function withinRuleQuota(resolved: ResolvedGateway, claim: Claim, context: TranslationContext): ResolvedGateway {
  const hasNewcomer = resolved.listeners.some((one) => one.spec.hostname && !one.refusal && !wasAccepted(one));
  if (!claim.behaviour.isolatesListeners || !hasNewcomer) return resolved;
  const { refusedListeners } = outcomeOf(resolved, claim, { ...context, collector: new ProblemCollector() });
  if (!refusedListeners?.size) return resolved;
  return withinRuleQuota(withRefused(resolved, refusedListeners, claim.behaviour), claim, context);
}

function consultedBy({ listenerSets, routes }: ResolvedGateway, { view }: TranslationContext): SourceObject[] {
  const ofRoutes = routes.flatMap(({ route, backends }) => [
    route,
    ...backends
      .flat()
      .flatMap(({ ref: { namespace = route.namespace }, backend }) => [
        "service" in backend ? backend.service : undefined,
        ...(namespace === route.namespace ? [] : view.gateways.referenceGrants(namespace)),
      ]),
  ]);
  return [...listenerSets.map(({ listenerSet }) => listenerSet), ...ofRoutes.filter(isDefined)];
}

/** A route that is refused gets no rules here. */
export function translateGateway(gateway: GatewayObject, context: TranslationContext): Translation {
  const { view, settings, collector } = context;
  const claim = claimOf(gateway, view, settings);
  if (!claim) return emptyTranslation;
  const wanted = resolveGateway(gateway, claim, view);
  const fitting = withRefused(wanted, pastListenerQuota(wanted, claim.behaviour, context), claim.behaviour);
  const resolved = withinRuleQuota(fitting, claim, context);
  const outcome = outcomeOf(resolved, claim, context);
  const { desired, allowedSources, outcomes } = outcome;
  warnOfFaults(resolved, outcome, collector);
  warnOfIngressHabits(resolved, collector);
  const contributors = resolved.routes.flatMap(({ route, listeners }) =>
    listeners.some(({ refusal }) => !refusal) ? [route] : [],
  );
  const valid = desired ? [gateway, ...contributors.filter((route) => !outcomes.get(route)?.refusal)] : [];
  return {
    ...emptyTranslation,
    desired,
    allowedSources,
    members: [gateway],
    contributors,
    valid: new Set(valid.map(memberKey)),
    consulted: [...new Set([claim.gatewayClass, ...consultedBy(resolved, context), ...collector.consulted])],
    lastGood: Object.fromEntries(
      valid.map(memberKey).map((key) => [key, { claims: {}, rules: [], ...collector.toRecord.get(key) }]),
    ),
    problems: collector.problems,
    report: reportOf(resolved, claim.gatewayClass.spec.controllerName, outcome),
  };
}

export function previewGateway(gateway: GatewayObject, view: ClusterView, settings: BalancingSettings): ObjectPreview {
  return previewWith(gateway, view, settings, (contextFor) => {
    const claim = claimOf(gateway, view, settings);
    if (!claim || gateway.isDeleting) return [];
    const context = contextFor({ source: claim.source, name: keyOf(gateway) });
    const resolved = resolveGateway(gateway, claim, view);
    const scope = scopeOf(resolved, claim, context);
    // So that the preview names the Secrets and certificates.
    const secure = resolved.ports.filter(({ protocol }) => protocol === "HTTPS" || protocol === "TLS");
    for (const listener of secure.flatMap(({ listeners }) => listeners)) attempt(() => madeFor(listener, scope));
    const { targetGroups, outcomes } = routeAll(resolved.ports, scope);
    warnOfFaults(resolved, { ...noFindings, outcomes }, context.collector);
    return targetGroups;
  });
}
