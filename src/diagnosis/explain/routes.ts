// Routes and ListenerSets, which are explained through the Gateways that they name.

import { gateways, isRouteKind, type ListenerSet, type Route, type RouteKind } from "../../api/gateway.ts";
import { describeRef, keyOf } from "../../api/ref.ts";
import type { GatewayObject, ListenerSetObject, RouteObject } from "../../balancing/model/gateway-objects.ts";
import type { StackId } from "../../balancing/model/stack-id.ts";
import { parentsOf } from "../../balancing/sources/gateway/relatives.ts";
import { trimListenerSet, trimRoute } from "../../balancing/sources/index.ts";
import { danglingReferenceProblems } from "../../balancing/stacks/dangling-references.ts";
import type { BalancingDeps } from "../../balancing/stacks/deps.ts";
import type { BindingReport } from "../../balancing/targets/index.ts";
import { UserError } from "../../common/errors.ts";
import { familyOf, gatewaysOf } from "../gateway-family.ts";
import { stackSection, withTargets } from "../plan/balancers.ts";
import { type Section, sectionOf, withoutOtherRoutes } from "../plan/section.ts";
import type { PlannedStack } from "../plan/stacks.ts";
import { valueOrThrow } from "../session/read-result.ts";
import type { BalancingView, Session } from "../session/session.ts";
import { focusOn, previewSelectedStacks, servicesOfStacks } from "./focus.ts";
import { gatewayTrees, parentTrees } from "./gateway-tree.ts";
import { describeAddress, isAbout, unreadOf, whyUnclaimed } from "./load-balanced.ts";
import { type ExplainResult, note, type TreeNode } from "./result.ts";
import { StackTree } from "./stack-tree.ts";

type Child = RouteObject | ListenerSetObject;

/** The parents that lead to no Gateway that can be seen. */
function strayParents(child: Child, found: readonly GatewayObject[], { objects, settings }: BalancingDeps): TreeNode[] {
  const known = new Set(found.flatMap((gateway) => familyOf(gateway, objects)).map(describeRef));
  const watched = settings.flag("watch-namespace");
  const parents = parentsOf(child);
  if (parents.length === 0) return [note("It names no Gateway as its parent, so no load balancer serves it.", "bad")];
  return parents.flatMap((parent) => {
    if (known.has(describeRef(parent))) return [];
    const head = { kind: parent.kind, name: keyOf(parent) };
    if ([child, parent].some(({ namespace }) => namespace !== (watched ?? namespace)))
      return { ...head, children: [note(`The controller watches only namespace ${watched}.`)] };
    const exists = parent.kind !== gateways.kind && objects.caches.gateway.listenerSets.get(keyOf(parent));
    return { ...head, state: exists ? "has no Gateway" : "does not exist", health: "bad" };
  });
}

interface Part {
  readonly trees: readonly TreeNode[];
  readonly section: Section;
  readonly reports: readonly BindingReport[];
}

/** A route's own rules in the stack, or for a ListenerSet all of it. */
async function partIn(view: BalancingView, planned: PlannedStack, child: Child): Promise<Part> {
  const { translation, live } = planned.snapshot;
  const [tree, section] = [new StackTree(view, planned.snapshot), stackSection(planned)];
  const isRoute = isRouteKind(child.kind);
  const trees = isRoute
    ? [...parentTrees(child, translation), ...(await tree.rulesOf(child))]
    : [...gatewayTrees(translation), ...(await tree.balancers(child))];
  return {
    trees: live.balancers.length > 0 ? trees : [...trees, note("AWS has no load balancer for it.", "warning")],
    section: withTargets(isRoute ? withoutOtherRoutes(section, [child]) : section, tree.reports),
    reports: tree.reports,
  };
}

async function explainChild(session: Session, child: Child): Promise<ExplainResult> {
  const stacksOf = ({ objects }: BalancingDeps): StackId[] =>
    gatewaysOf(child, objects).flatMap((gateway) => objects.stacksOf(gateway));
  const view = valueOrThrow(await focusOn(session, (deps) => ({ services: servicesOfStacks(deps, stacksOf(deps)) })));
  if (view.gatewaysUnread) throw new UserError(view.gatewaysUnread);
  const { deps } = view.reader;
  const { previews, unread } = await previewSelectedStacks(view.reader, stacksOf(deps));
  const found = gatewaysOf(child, deps.objects);
  const [trees, pending, reports]: [TreeNode[], Section[], BindingReport[]] = [[], [], []];
  for (const gateway of found) {
    const own = previews.filter(({ stack }) => stack.name === keyOf(gateway));
    const parts = await Promise.all(own.map(({ outcome }) => partIn(view, valueOrThrow(outcome), child)));
    const isServed = parts.length > 0;
    const children = isServed
      ? parts.flatMap((part) => part.trees)
      : [note(`It gets no load balancer: ${whyUnclaimed(deps, gateway)}.`)];
    trees.push({ kind: gateway.kind, name: keyOf(gateway), detail: describeAddress(gateway, isServed), children });
    pending.push(
      ...parts.map(({ section }) => section),
      sectionOf(describeRef(gateway), { problems: deps.objects.unclaimedProblems([gateway], Date.now()) }),
    );
    reports.push(...parts.flatMap((part) => part.reports));
  }
  const problems = danglingReferenceProblems(deps).filter(({ subject }) => describeRef(subject) === describeRef(child));
  return {
    tree: {
      kind: child.kind,
      name: keyOf(child),
      detail: "hostnames" in child.spec ? child.spec.hostnames?.join(", ") : undefined,
      children: [...trees, ...strayParents(child, found, deps)],
    },
    pending: [...pending, sectionOf(describeRef(child), { problems })],
    unread: [...unread, ...unreadOf(view, reports)],
    controllers: ["load-balancers"],
    concerns: isAbout([child, ...reports.map(({ desired }) => desired.binding)]),
  };
}

export const explainRoute = (session: Session, kind: RouteKind, raw: Route): Promise<ExplainResult> =>
  explainChild(session, trimRoute(kind, raw));

export const explainListenerSet = (session: Session, raw: ListenerSet): Promise<ExplainResult> =>
  explainChild(session, trimListenerSet(raw));
