// The rule and backend that would serve a request. Nothing is sent to the URL, and its host is not resolved.

import { describeRef, keyOf, type ObjectRef } from "../../api/ref.ts";
import { services } from "../../api/resources.ts";
import type { GatewayObject } from "../../balancing/model/gateway-objects.ts";
import type { LiveBalancer } from "../../balancing/model/live.ts";
import type { Member } from "../../balancing/model/objects.ts";
import { describeStack, type StackId, stackKey } from "../../balancing/model/stack-id.ts";
import { isGatewaySource } from "../../balancing/sources/gateway/classes.ts";
import { type IngressObject, isIngress, trimService } from "../../balancing/sources/index.ts";
import type { BalancingDeps } from "../../balancing/stacks/deps.ts";
import { unique } from "../../common/collections.ts";
import { UserError } from "../../common/errors.ts";
import { listInWords, shellWord } from "../../common/text.ts";
import { isGateway } from "../gateway-family.ts";
import { stackSection, withTargets } from "../plan/balancers.ts";
import { type Section, withoutOtherRoutes } from "../plan/section.ts";
import { valueOrThrow } from "../session/read-result.ts";
import type { Session } from "../session/session.ts";
import { type HttpRequest, matchesWildcard, matchRule } from "./decide/request.ts";
import { balancerNameIn, focusOn, previewSelectedStacks, servicesOfStacks } from "./focus.ts";
import { gatewayNamesHost, gatewayTakesAnyHost, listenerNotes, rivalNotes, routeNamesHost } from "./gateway-request.ts";
import { isAbout, unreadOf } from "./load-balanced.ts";
import { type ExplainResult, note, type TreeNode } from "./result.ts";
import { balancerTree, listenerTree, StackTree } from "./stack-tree.ts";

const mostStacks = 5;

const isPublishedAs = (object: Member, hostname: string): boolean =>
  object.addresses.some((address) => address.hostname?.toLowerCase() === hostname);

function namesHost({ spec, annotations }: IngressObject, host: string): boolean {
  const inConditions = Object.entries(annotations).some(
    ([key, value]) => key.includes("/conditions.") && value.toLowerCase().includes(`"${host}"`),
  );
  return inConditions || spec.rules.some((rule) => rule.host && matchesWildcard(rule.host, host, true));
}

const takesAnyHost = ({ spec }: IngressObject): boolean =>
  spec.defaultBackend !== undefined || spec.rules.some((rule) => !rule.host);

/** By the load balancer's own name, else by the hosts that Ingresses and Gateways name, else those that take any host. */
function stacksFor(
  { objects }: BalancingDeps,
  url: URL,
  host: string,
  published: readonly Member[],
): { stacks: StackId[]; isGuess: boolean } {
  const ingresses = objects.all().filter(isIngress);
  const gateways = objects.all().filter(isGateway);
  const tiers = [
    [...ingresses, ...gateways, ...published].filter((object) => isPublishedAs(object, url.hostname)),
    [
      ...ingresses.filter((ingress) => namesHost(ingress, host)),
      ...gateways.filter((gateway) => gatewayNamesHost(gateway, host, objects)),
    ],
    [...ingresses.filter(takesAnyHost), ...gateways.filter((gateway) => gatewayTakesAnyHost(gateway, objects))],
  ].map((tier) => [
    ...new Map(tier.flatMap((object) => objects.stacksOf(object)).map((stack) => [stackKey(stack), stack])).values(),
  ]);
  const index = tiers.findIndex((stacks) => stacks.length > 0);
  return { stacks: tiers[index] ?? [], isGuess: index === 2 };
}

const routesFor = ({ objects }: BalancingDeps, host: string): ObjectRef[] =>
  [...objects.caches.gateway.routes.values()].flatMap((cache) =>
    cache.values().filter((one) => routeNamesHost(one, host)),
  );

function whyNoStack(deps: BalancingDeps, host: string): string | undefined {
  const [route] = routesFor(deps, host);
  if (!route) return undefined;
  const explain = `ballast explain ${route.kind.toLowerCase()}/${keyOf(route)}`;
  return `${describeRef(route)} names ${host}, and has no Gateway of this controller. See why: ${explain}`;
}

function guessNote(deps: BalancingDeps, host: string): TreeNode {
  const stray = whyNoStack(deps, host);
  const lead = stray ? `${stray}\n` : `No Ingress or route of this controller names ${host}. `;
  return note(`${lead}This holds if DNS sends it to a load balancer that takes any host.`, "warning");
}

interface Reading {
  readonly deps: BalancingDeps;
  readonly tree: StackTree;
  readonly gateway: GatewayObject | undefined;
}

async function routeThrough(
  { deps, tree, gateway }: Reading,
  balancer: LiveBalancer,
  url: URL,
  request: HttpRequest,
): Promise<{ route: TreeNode; owner?: ObjectRef }> {
  const isSecure = url.protocol === "https:";
  const port = Number(url.port || (isSecure ? 443 : 80));
  const listener = balancer.listeners.find((one) => one.port === port);
  if (!listener) {
    const open = listInWords(balancer.listeners.map((one) => `${one.protocol}:${one.port}`)) || "none";
    return {
      route: balancerTree(balancer, [note(`Nothing listens on port ${port}. Its listeners: ${open}.`, "bad")]),
    };
  }
  if (listener.protocol === (isSecure ? "HTTP" : "HTTPS")) {
    const mismatch = note(`It speaks ${listener.protocol}, so the request fails before any rule.`, "bad");
    return { route: balancerTree(balancer, [listenerTree(listener, [mismatch])]) };
  }
  // An ALB takes only its listener's own port off the Host header.
  const { host, hostPort = port } = request;
  const seen = hostPort === port ? request : { ...request, host: `${host}:${hostPort}` };
  const { rule, passedOver } = matchRule(listener.rules, seen);
  const earlier = passedOver.map(({ rule: { priority }, needs, isOpen }) =>
    note(
      isOpen
        ? `Rule ${priority} would come first for a request ${listInWords(needs)}, which cannot be determined here.`
        : `Rule ${priority} is passed over: it also needs ${listInWords(needs)}.`,
      isOpen ? "warning" : undefined,
    ),
  );
  const owner = tree.ownerOf(rule ?? listener);
  const chosen = await (rule ? tree.rule(rule) : tree.fallback(listener));
  const whose = owner ? [note(`It is a rule of ${describeRef(owner)}.`)] : [];
  const matched = { ...chosen, children: [...whose, ...(chosen.children ?? [])] };
  const entry = gateway ? listenerNotes(deps, gateway, { port, host, owner }) : [];
  const later = rule ? rivalNotes(listener, rule, seen, (one) => tree.ownerOf(one)) : [];
  return { route: balancerTree(balancer, [listenerTree(listener, [...entry, ...earlier, matched, ...later])]), owner };
}

export async function explainUrl(session: Session, url: URL, request: HttpRequest): Promise<ExplainResult> {
  const mayBeOfService = url.hostname.includes(".elb.") && balancerNameIn(url.hostname) !== undefined;
  const published = mayBeOfService ? (await session.kube.list(services)).map(trimService) : [];
  const choose = (deps: BalancingDeps): ReturnType<typeof stacksFor> => {
    const { stacks, isGuess } = stacksFor(deps, url, request.host, published);
    const stray = stacks.length === 0 && whyNoStack(deps, request.host);
    if (stray) throw new UserError(stray);
    if (stacks.length > 0 && stacks.length <= mostStacks) return { stacks, isGuess };
    const lead =
      stacks.length === 0 || isGuess
        ? `No Ingress or route of this controller names ${request.host}`
        : `${stacks.length} load balancers serve ${request.host}`;
    throw new UserError(
      `${lead}. Put the DNS name of the load balancer in the URL, and add -H ${shellWord(`Host: ${request.host}`)}.`,
    );
  };
  const view = valueOrThrow(
    await focusOn(session, (deps) => ({ services: servicesOfStacks(deps, choose(deps).stacks) })),
  );
  const { deps } = view.reader;
  const { stacks, isGuess } = choose(deps);
  if (view.gatewaysUnread && stacks.some(({ source }) => isGatewaySource(source)))
    throw new UserError(view.gatewaysUnread);
  const { previews, unread } = await previewSelectedStacks(view.reader, stacks);
  const [children, pending, concerned]: [TreeNode[], Section[], ObjectRef[]] = [[], [], []];
  if (isGuess) children.push(guessNote(deps, request.host));
  for (const { stack, outcome } of previews.filter((one) => one.outcome.state !== "absent")) {
    const planned = valueOrThrow(outcome);
    const { live, translation } = planned.snapshot;
    const tree = new StackTree(view, planned.snapshot);
    const named = live.balancers.filter(({ dnsName }) => dnsName.toLowerCase() === url.hostname);
    if (live.balancers.length === 0)
      children.push(note(`AWS has no load balancer for ${describeStack(stack)}.`, "bad"));
    const reading = { deps, tree, gateway: translation.members.find(isGateway) };
    for (const balancer of named.length > 0 ? named : live.balancers) {
      const { route, owner } = await routeThrough(reading, balancer, url, request);
      children.push(route);
      concerned.push(...(owner ? [owner] : translation.members));
    }
    unread.push(...unreadOf(view, tree.reports));
    concerned.push(...tree.reports.map(({ desired }) => desired.binding));
    const section = withoutOtherRoutes(stackSection(planned), [...concerned, ...routesFor(deps, request.host)]);
    pending.push(withTargets(section, tree.reports));
  }
  if (children.filter(({ kind }) => kind === "load balancer").length > 1)
    children.push(note("DNS decides which of these gets the request."));
  const tree = { kind: request.method, name: `${url.origin}${url.pathname}${url.search}`, children };
  return {
    tree,
    pending,
    unread: unique(unread),
    controllers: ["load-balancers"],
    concerns: isAbout(concerned),
  };
}
