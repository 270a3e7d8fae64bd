// The writes that belong to no Gateway's reconcile. They follow from the objects alone, whatever changes were missed.

import * as api from "../../../../api/gateway.ts";
import type { Problem } from "../../../../changes/problem.ts";
import type { GatewayObject, ListenerSetObject, RouteObject } from "../../../model/gateway-objects.ts";
import type { ObjectWrite } from "../../../model/status.ts";
import { servesClass, servesName } from "../classes.ts";
import { parentNamedBy } from "../relatives.ts";
import { classWrite } from "./classes.ts";
import { finalizersOf } from "./finalizers.ts";
import { listenerSetReset } from "./listener-sets.ts";
import { type ClusterObjects, isBallasts } from "./objects.ts";
import { isInSpec, routeWithout } from "./routes.ts";
import { ruleConfigurationWrite } from "./rule-configurations.ts";

/** The Gateway that a reference leads to, directly or through a ListenerSet. */
type Parent = GatewayObject | "absent" | "unknown";

function parentOf(ref: api.Reference, from: { readonly namespace: string }, cluster: ClusterObjects): Parent {
  const named = parentNamedBy(ref, from);
  if (!named) return "absent";
  const { kind, namespace, name } = named;
  const { view, settings } = cluster;
  const resource = kind === api.gateways.kind ? api.gateways : api.listenerSets;
  const isUnread = view.gateways.isUnread(resource) || view.gateways.isUnread(api.gatewayClasses);
  if (isUnread || namespace !== (settings.flag("watch-namespace") ?? namespace)) return "unknown";
  if (resource === api.gateways) return view.gateways.gateway(namespace, name) ?? "absent";
  const listenerSet = cluster.listenerSets.find((one) => one.name === name && one.namespace === namespace);
  return listenerSet ? gatewayOf(listenerSet, cluster) : "absent";
}

const gatewayOf = (listenerSet: ListenerSetObject, cluster: ClusterObjects): Parent =>
  listenerSet.spec.parentRef.kind === api.gateways.kind
    ? parentOf(listenerSet.spec.parentRef, listenerSet, cluster)
    : "absent";

const hasLeft = (parent: Parent, { view }: ClusterObjects): boolean =>
  parent === "absent" || (parent !== "unknown" && !isBallasts(parent, view));

const withoutStaleEntries = (route: RouteObject, cluster: ClusterObjects): ObjectWrite[] =>
  routeWithout(
    route,
    (entry) =>
      servesName(entry.controllerName, cluster.settings) &&
      (!isInSpec(entry, route) || hasLeft(parentOf(entry.parentRef, route, cluster), cluster)),
  );

function withoutStaleStatus(listenerSet: ListenerSetObject, cluster: ClusterObjects): ObjectWrite[] {
  const parent = gatewayOf(listenerSet, cluster);
  return hasLeft(parent, cluster) ? listenerSetReset(listenerSet, parent === "absent", cluster.nowMs) : [];
}

/** It may suspend, to read a Secret. */
export function upkeepOf(cluster: ClusterObjects): { writes: ObjectWrite[]; problems: Problem[] } {
  const { view, settings, nowMs } = cluster;
  const { writes, problems } = finalizersOf(cluster);
  return {
    writes: [
      ...writes,
      ...cluster.classes.flatMap((one) => (servesClass(one, settings) ? classWrite(one, view, settings, nowMs) : [])),
      ...cluster.listenerRuleConfigurations.flatMap((one) => ruleConfigurationWrite(one, cluster.facts)),
      ...cluster.listenerSets.flatMap((one) => withoutStaleStatus(one, cluster)),
      ...cluster.routes.flatMap((one) => withoutStaleEntries(one, cluster)),
    ],
    problems,
  };
}
