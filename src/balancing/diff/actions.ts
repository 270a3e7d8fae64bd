// Comparing what a route does, and moving it to a new backend only once that is healthy.

import { createHmac } from "node:crypto";
import { keyOf, type ObjectRef } from "../../api/ref.ts";
import { firstHealthChecksMs } from "../../api/targets.ts";
import type { Difference } from "../../changes/change.ts";
import { sortedBy, unique } from "../../common/collections.ts";
import { sameValue } from "../../common/digest.ts";
import type { DesiredStack } from "../model/desired.ts";
import type { LiveTargetGroup } from "../model/live.ts";
import { allowDowntimeAnnotation } from "../model/objects.ts";
import { type Action, type Condition, type ForwardAction, groupsOf, isArn, matchKey } from "../model/routing.ts";
import { describeActions, nameInArn } from "./describe.ts";
import { allowsDowntime, type DiffInput, isHealthy } from "./input.ts";
import { pairTargetGroups } from "./pairing.ts";
import { type ObservedStack, type Wait, waitForAws } from "./step.ts";

export type Resolver = (actions: readonly Action[]) => Action[];

/** Puts ARNs in the place of resource IDs. */
export function resolverFor(diffInput: DiffInput): Resolver {
  const arns = new Map(pairTargetGroups(diffInput).map(({ desired, live }) => [desired.resourceId, live?.arn]));
  const resolve = (ref: string): string => {
    const arn = isArn(ref) ? ref : arns.get(ref);
    if (arn === undefined) throw new Error(`Target group ${ref} is used before it was made.`);
    return arn;
  };
  return (actions) =>
    actions.map((action) =>
      action.type === "forward"
        ? { ...action, groups: action.groups.map((one) => ({ ...one, group: resolve(one.group) })) }
        : action,
    );
}

/** The form in which AWS stores an action, less what it adds unasked. */
function stored(action: Action): Action {
  switch (action.type) {
    case "forward": {
      const isAlone = action.groups.length === 1;
      const groups = action.groups.map(({ group, weight = 1 }) => (isAlone ? { group } : { group, weight }));
      return { type: "forward", groups: sortedBy(groups, ({ group }) => group), stickiness: action.stickiness };
    }
    case "redirect": {
      const { protocol = "#{protocol}", host = "#{host}", port = "#{port}", path = "/#{path}" } = action;
      return { ...action, protocol, host, port, path, query: action.query ?? "#{query}" };
    }
    case "fixed-response":
      return { ...action, contentType: action.contentType || "text/plain", body: action.body || undefined };
    default:
      return action;
  }
}

export const sameActions = (a: readonly Action[], b: readonly Action[]): boolean =>
  sameValue(a.map(stored), b.map(stored));

export const defaultRoute = (port: number): string => `${port}:default`;

/** Names a listener's rules, given in their order, across edits of what they do. Rules that match alike are counted. */
export function routeNamer(port: number): (conditions: readonly Condition[]) => string {
  const counts = new Map<string, number>();
  return (conditions) => {
    const route = `${port}:${matchKey(conditions)}`;
    const earlier = counts.get(route) ?? 0;
    counts.set(route, earlier + 1);
    return earlier === 0 ? route : `${route}:${earlier}`;
  };
}

// The key is in the Secret and in AWS, but not where the digest is kept.
function secretDigest(actions: readonly Action[]): string | undefined {
  const auth = actions.find((action) => action.type === "authenticate-oidc");
  if (!auth?.clientSecret) return undefined;
  return createHmac("sha256", auth.clientId).update(auth.clientSecret()).digest("hex").slice(0, 16);
}

const usesOidc = (actions: readonly Action[]): boolean => actions.some(({ type }) => type === "authenticate-oidc");

export function desiredSecretDigests({ balancers }: DesiredStack): Record<string, string | undefined> {
  const routes = balancers
    .flatMap(({ listeners }) => listeners)
    .filter(({ defaultActions, rules }) => usesOidc(defaultActions) || rules.some(({ actions }) => usesOidc(actions)))
    .flatMap(({ port, defaultActions, rules }) => {
      const routeOf = routeNamer(port);
      return [
        { route: defaultRoute(port), actions: defaultActions },
        ...rules.map(({ conditions, actions }) => ({ route: routeOf(conditions), actions })),
      ];
    })
    .filter(({ actions }) => usesOidc(actions));
  return Object.fromEntries(routes.map(({ route, actions }) => [route, secretDigest(actions)]));
}

export function afterSending(live: ObservedStack, route: string, actions: readonly Action[]): ObservedStack {
  const digest = secretDigest(actions);
  return digest ? { ...live, secretDigests: { ...live.secretDigests, [route]: digest } } : live;
}

export function actionDifferences(
  diffInput: DiffInput,
  route: string,
  live: readonly Action[],
  desired: readonly Action[],
): Difference[] {
  const [sent, digest] = [diffInput.live.secretDigests[route], secretDigest(desired)];
  // A secret that someone else sent cannot be known, and is trusted.
  const rotated = sent && digest && sent !== digest ? [{ field: "OIDC client secret", from: "old", to: "new" }] : [];
  if (sameActions(live, desired)) return rotated;
  const [from, to] = [describeActions(live), describeActions(desired)];
  if (from !== to) return [{ field: "actions", from, to }, ...rotated];
  const inFull = (actions: readonly Action[]): string => JSON.stringify(actions.map(stored));
  return [{ field: "actions", from: inFull(live), to: inFull(desired) }, ...rotated];
}

const forwardOf = (actions: readonly Action[]): ForwardAction | undefined =>
  actions.find((action) => action.type === "forward");

/** The group of a forward whose user set no weights. */
function plainBackend(actions: readonly Action[]): string | undefined {
  const [only, ...others] = forwardOf(actions)?.groups ?? [];
  return others.length === 0 && only?.weight === undefined ? only?.group : undefined;
}

export function servingGroups(actions: readonly Action[]): ForwardAction["groups"] {
  const groups = forwardOf(actions)?.groups ?? [];
  return groups.length === 1 ? groups.map(({ group }) => ({ group })) : groups.filter(({ weight }) => weight !== 0);
}

/** Those that may go on serving while a successor warms up. */
export const stillServing = ({ barredGroups }: DiffInput, actions: readonly Action[]): ForwardAction["groups"] =>
  servingGroups(actions).filter(({ group }) => !barredGroups?.has(group));

/** A group that is desired without targets refuses connections on purpose, and will never be healthy. */
function staysEmpty({ desired, live }: DiffInput, arn: string): boolean {
  const resourceId = live.targetGroups.find((group) => group.arn === arn)?.resourceId;
  return desired.targetGroups.some((one) => one.resourceId === resourceId && !one.binding && one.targetType !== "alb");
}

const mostGroupsPerAction = 5;
const longestUncheckedMs = 60_000;

const isOfHttp = ({ protocol }: LiveTargetGroup): boolean => protocol.startsWith("HTTP");

/** A network listener weighs only groups of one protocol and address family, and none that speaks QUIC. */
function mayShare(groups: readonly LiveTargetGroup[]): boolean {
  const kinds = unique(groups.map(({ protocol, ipAddressType }) => `${protocol} ${ipAddressType}`));
  return groups.some(isOfHttp) || (kinds.length <= 1 && !kinds[0]?.includes("QUIC"));
}

/** AWS weighs groups that are sticky by themselves only under a forward that is sticky too. */
function stickinessFor(groups: readonly LiveTargetGroup[]): ForwardAction["stickiness"] {
  if (!groups.some(({ attributes }) => attributes?.["stickiness.enabled"] === "true")) return undefined;
  return { seconds: groups.some(isOfHttp) ? 1 : undefined };
}

/** AWS does not promise to check a group at weight zero, and one that it never checks would never be healthy. */
const staysUnchecked = (diffInput: DiffInput, group: string): boolean =>
  diffInput.statusReads.targets(group).isUnchecked === true &&
  diffInput.elapsedMs(`unchecked ${group}`) >= longestUncheckedMs;

/** A redirect to HTTPS has no old backend to keep, so it stays while the HTTPS listener warms the new one up. */
function keepsRedirect(
  diffInput: DiffInput,
  live: readonly Action[],
  next: string,
  owner: ObjectRef | undefined,
): Wait | undefined {
  const redirect = live.at(-1);
  if (redirect?.type !== "redirect" || redirect.protocol !== "HTTPS") return undefined;
  const { resourceId = "" } = diffInput.live.targetGroups.find(({ arn }) => arn === next) ?? {};
  const listeners = diffInput.desired.balancers
    .flatMap((balancer) => balancer.listeners)
    .filter(({ port }) => `${port}` === redirect.port);
  if (!groupsOf([{ listeners }]).has(resourceId) || isHealthy(diffInput, next)) return undefined;
  if (diffInput.elapsedMs(`warm-up ${next}`) >= firstHealthChecksMs.application) return undefined;
  const text = {
    code: "BackendNotHealthy",
    resource: `target group ${nameInArn(next)}`,
    owner,
    evidence: `Target group ${nameInArn(next)} has no healthy target, so HTTP is still redirected to HTTPS.`,
    remedy: "The redirect ends within two minutes in any case.",
  } as const;
  return waitForAws(text, Number.POSITIVE_INFINITY);
}

function awaitsHealth(next: string, weighed: readonly LiveTargetGroup[], owner: ObjectRef | undefined): Wait {
  return waitForAws(
    {
      code: "BackendNotHealthy",
      resource: `target group ${nameInArn(next)}`,
      owner,
      evidence: `Target group ${nameInArn(next)} has no healthy target, so the backend that it replaces keeps serving.`,
      remedy: `Check its pods and health check, or annotate this object with ${allowDowntimeAnnotation}=true to switch regardless.`,
    },
    firstHealthChecksMs[weighed.some(isOfHttp) ? "application" : "network"],
  );
}

interface NextActions {
  readonly actions: readonly Action[];
  readonly wait?: Wait;
}

function serviceBehind({ live }: DiffInput, arn: string): string | undefined {
  const binding = live.bindings.find(({ spec }) => spec.targetGroupARN === arn);
  return binding && keyOf({ namespace: binding.namespace, name: binding.spec.serviceRef.name });
}

/**
 * The user's weights apply at once, to Services. Where a Service gets a new group, as for another port or target type,
 * its old group has its weight until the new one is healthy.
 */
function nextWeights(
  diffInput: DiffInput,
  live: readonly Action[],
  desired: readonly Action[],
  owner: ObjectRef | undefined,
): NextActions {
  const [wanted, attached] = [forwardOf(desired), forwardOf(live)?.groups.map(({ group }) => group) ?? []];
  if (!wanted) return { actions: desired };
  const leaving = attached.filter(
    (arn) => !wanted.groups.some(({ group }) => group === arn) && !diffInput.barredGroups?.has(arn),
  );
  const cold: string[] = [];
  const standIns = wanted.groups.map(({ group, weight = 1 }) => {
    const service = leaving.length > 0 && serviceBehind(diffInput, group);
    const old =
      service && leaving.find((arn) => serviceBehind(diffInput, arn) === service && isHealthy(diffInput, arn));
    if (!old || isHealthy(diffInput, group) || (attached.includes(group) && staysUnchecked(diffInput, group))) {
      return { group, weight };
    }
    leaving.splice(leaving.indexOf(old), 1);
    cold.push(group);
    // A group that is alone serves whatever its weight.
    return { group: old, weight: wanted.groups.length === 1 ? 1 : weight };
  });
  // Those that find no room now are attached once the first have taken over.
  const warming = cold.slice(0, mostGroupsPerAction - standIns.length);
  const groups = [...standIns, ...warming.map((group) => ({ group, weight: 0 }))];
  const weighed = diffInput.live.targetGroups.filter(({ arn }) => groups.some(({ group }) => group === arn));
  const [next] = warming;
  if (!next || !mayShare(weighed)) return { actions: desired };
  const stickiness = wanted.stickiness ?? stickinessFor(weighed);
  return {
    actions: [...desired.slice(0, -1), { type: "forward", groups, stickiness }],
    wait: awaitsHealth(next, weighed, owner),
  };
}

/**
 * The actions to give a route now. AWS checks the health only of attached groups,
 * so a new backend is first attached at weight zero, and the old one serves until the new one can.
 */
export function nextActions(
  diffInput: DiffInput,
  live: readonly Action[],
  desired: readonly Action[],
  owner: ObjectRef | undefined,
): NextActions {
  const next = plainBackend(desired);
  const serving = stillServing(diffInput, live);
  const mayWait =
    !allowsDowntime(diffInput, owner) && !diffInput.skipWarmUp && diffInput.settings.gate("WeightedTargetGroups");
  if (mayWait && !next) return nextWeights(diffInput, live, desired, owner);
  if (!next || !mayWait || serving.length >= mostGroupsPerAction || serving.some(({ group }) => group === next)) {
    return { actions: desired };
  }
  if (staysEmpty(diffInput, next)) return { actions: desired };
  const redirectWait = keepsRedirect(diffInput, live, next, owner);
  if (redirectWait) return { actions: live, wait: redirectWait };
  if (!serving.some(({ group }) => isHealthy(diffInput, group)) || isHealthy(diffInput, next))
    return { actions: desired };
  const groups = [...serving.map(({ group, weight = 1 }) => ({ group, weight })), { group: next, weight: 0 }];
  const weighed = diffInput.live.targetGroups.filter(({ arn }) => groups.some(({ group }) => group === arn));
  const isAttached = forwardOf(live)?.groups.some(({ group }) => group === next);
  if (!mayShare(weighed) || (isAttached && staysUnchecked(diffInput, next))) return { actions: desired };
  const stickiness = forwardOf(live)?.stickiness ?? stickinessFor(weighed);
  // New authentication applies at once. Old authentication stays for as long as its backend does.
  const guards = (desired.length > 1 ? desired : live).slice(0, -1);
  return {
    actions: [...guards, { type: "forward", groups, stickiness }],
    wait: awaitsHealth(next, weighed, owner),
  };
}
