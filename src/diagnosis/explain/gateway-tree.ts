// What became of a Gateway's listeners and routes. The problems that follow the tree give each cause and remedy.

import type { Listener, ParentReference } from "../../api/gateway.ts";
import { describeRef, keyOf, type ObjectRef } from "../../api/ref.ts";
import type { Fault, GatewayReport, ListenerReport, ParentReport } from "../../balancing/model/gateway-report.ts";
import { memberKey } from "../../balancing/model/objects.ts";
import type { Translation } from "../../balancing/model/translation.ts";
import { parentsOf, servicesOf } from "../../balancing/sources/gateway/relatives.ts";
import type { StackObjects } from "../../balancing/stacks/objects.ts";
import { countOf, listInWords } from "../../common/text.ts";
import { routesOf } from "../gateway-family.ts";
import { note, type TreeNode } from "./result.ts";

type State = Pick<TreeNode, "state" | "health">;

const faulty = (state: string, { reason }: Fault, health: State["health"] = "bad"): State => ({
  state: `${state}: ${reason}`,
  health,
});

function admittedNamespaces({ allowedRoutes }: Listener, home: string): string {
  const from = allowedRoutes?.namespaces?.from;
  return from === "All" ? "any namespace" : from === "Selector" ? "selected namespaces" : `namespace ${home}`;
}

function stateOfListener({ notAccepted, conflicted, unresolvedRefs, isServed }: ListenerReport): State {
  const refusal = conflicted ?? notAccepted;
  if (refusal) return faulty("not accepted", refusal);
  if (unresolvedRefs) return faulty("accepted, but", unresolvedRefs, isServed ? "warning" : "bad");
  return { state: "accepted", health: "good" };
}

function listenerTrees(
  { namespace, spec }: { readonly namespace: string; readonly spec: { readonly listeners: readonly Listener[] } },
  reports: readonly ListenerReport[],
): TreeNode[] {
  return reports.flatMap((report) => {
    const listener = spec.listeners.find(({ name }) => name === report.name);
    if (!listener) return [];
    const host = listener.hostname ? ` for ${listener.hostname}` : "";
    const routes = `${countOf(report.attachedRoutes, "route")} from ${admittedNamespaces(listener, namespace)}`;
    const detail = `${listener.protocol}:${listener.port}${host}, ${routes}`;
    return { kind: "Gateway listener", name: report.name, detail, ...stateOfListener(report) };
  });
}

function stateOfRoute({ route, notAccepted, unresolvedRefs }: ParentReport, found: Translation): State {
  if (notAccepted) {
    const keepsRules = Boolean(found.lastGood[memberKey(route)]?.rules.length) && !found.valid.has(memberKey(route));
    return faulty(keepsRules ? "keeps its last applied rules" : "not accepted", notAccepted);
  }
  return unresolvedRefs ? faulty("accepted, but", unresolvedRefs, "warning") : { state: "accepted", health: "good" };
}

function describeSection({ kind, name, sectionName, port }: ParentReference): string | undefined {
  const parts = [
    sectionName && `listener ${sectionName}`,
    port && `port ${port}`,
    kind === "ListenerSet" && `${kind} ${name}`,
  ];
  return parts.filter(Boolean).join(" of ") || undefined;
}

/** The Gateway's class, listeners, ListenerSets and routes. */
export function gatewayTrees(found: Translation): TreeNode[] {
  if (!found.report) return [];
  const { gateway, controllerName, listeners, listenerSets, parents }: GatewayReport = found.report;
  const ofSets = listenerSets.map(
    ({ listenerSet, notAccepted, listeners: own }): TreeNode => ({
      kind: listenerSet.kind,
      name: keyOf(listenerSet),
      ...(notAccepted && faulty("not accepted", notAccepted)),
      children: listenerTrees(listenerSet, own),
    }),
  );
  const ofRoutes = parents.map((parent): TreeNode => {
    const { route, parentRef } = parent;
    const section = describeSection(parentRef);
    const detail = [route.spec.hostnames?.join(", "), section && `on ${section}`].filter(Boolean).join(" ");
    return { kind: route.kind, name: keyOf(route), detail: detail || undefined, ...stateOfRoute(parent, found) };
  });
  return [
    { kind: "GatewayClass", name: gateway.spec.gatewayClassName, detail: controllerName },
    ...listenerTrees(gateway, listeners),
    ...ofSets,
    ...(ofRoutes.length > 0 ? ofRoutes : [note("No route names it in its parentRefs.", "warning")]),
  ];
}

/** One line for each entry of the route's `parentRefs` that leads to this Gateway. */
export function parentTrees(route: ObjectRef, found: Translation): TreeNode[] {
  const own = found.report?.parents.filter((parent) => describeRef(parent.route) === describeRef(route)) ?? [];
  return own.map((parent) => ({
    kind: "parentRef",
    name: describeSection(parent.parentRef) ?? "every listener that admits it",
    ...stateOfRoute(parent, found),
  }));
}

/** The routes of Ballast's Gateways that name these Services, which are given as `namespace/name`. */
export function routeNotes(services: readonly string[], objects: StackObjects): TreeNode[] {
  const served = objects.caches.gateway.gateways.values().filter((gateway) => objects.stacksOf(gateway).length > 0);
  const routes = new Set(served.flatMap((gateway) => routesOf(gateway, objects)));
  return [...routes].flatMap((route) => {
    const parents = listInWords([...new Set(parentsOf(route).map(describeRef))]);
    return services
      .filter((service) => servicesOf(route).includes(service))
      .map((service) => note(`Service ${service} is a backend of ${describeRef(route)}, which names ${parents}.`));
  });
}
