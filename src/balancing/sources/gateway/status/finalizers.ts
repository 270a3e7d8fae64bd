// A class or a configuration that is deleted stays until nothing uses it. The finalizers are upstream's.

import * as api from "../../../../api/gateway.ts";
import * as configuration from "../../../../api/gateway-configuration.ts";
import { describeRef, type ObjectRef, refOf } from "../../../../api/ref.ts";
import type { Resource } from "../../../../api/resources.ts";
import type { KubeObject } from "../../../../api/wire.ts";
import type { Problem } from "../../../../changes/problem.ts";
import { listInWords } from "../../../../common/text.ts";
import type * as model from "../../../model/gateway-objects.ts";
import type { ObjectPatch, ObjectWrite } from "../../../model/status.ts";
import { behaviourOf, servesClass } from "../classes.ts";
import { missingGrant } from "../grants.ts";
import { conditionOf } from "./conditions.ts";
import { type ClusterObjects, isBallasts } from "./objects.ts";

export const finalizerOn = ({ namespaced, plural }: Resource): string =>
  `${configuration.configurationGroup}/${namespaced ? plural : "gatewayclass"}`;

function finalizerWrite(resource: Resource, object: model.GatewayApiObject, finalizer: string): ObjectWrite[] {
  function patchFor(present: readonly string[], isDeleting: boolean): ObjectPatch | undefined {
    if (isDeleting !== object.isDeleting || present.includes(finalizer) !== isDeleting) return undefined;
    return {
      metadata: { finalizers: isDeleting ? present.filter((one) => one !== finalizer) : [...present, finalizer] },
    };
  }
  const patch = patchFor(object.finalizers, object.isDeleting);
  const rebase = ({ metadata }: KubeObject): ObjectPatch | undefined =>
    patchFor(metadata.finalizers ?? [], Boolean(metadata.deletionTimestamp));
  const failsAs = object.isDeleting ? "FailedRemoveFinalizer" : "FailedAddFinalizer";
  return patch ? [{ resource, object, patch, rebase, failsAs }] : [];
}

function stillInUse(object: ObjectRef, users: readonly ObjectRef[]): Problem {
  const names = listInWords(users.map(describeRef).sort(), "and", 3);
  return {
    code: "StillInUse",
    subject: refOf(object),
    evidence: `This ${object.kind} has been deleted, but stays in force for ${names}.`,
    remedy: `It goes once you have edited or deleted ${users.length > 1 ? "those" : "that"}.`,
  };
}

/** What is outside a namespace would outlast it, and hold up its deletion for ever. */
const countedFor = (object: ObjectRef, users: readonly ObjectRef[], cluster: ClusterObjects): readonly ObjectRef[] =>
  object.namespace && cluster.isTerminating(object.namespace)
    ? users.filter(({ namespace }) => namespace === object.namespace)
    : users;

function usersOfBalancerConfiguration(object: ObjectRef, cluster: ClusterObjects): readonly ObjectRef[] {
  const isIt = (namespace?: string, name?: string): boolean => namespace === object.namespace && name === object.name;
  const classes = cluster.classes.filter(
    (one) =>
      isIt(one.spec.parametersRef?.namespace, one.spec.parametersRef?.name) && servesClass(one, cluster.settings),
  );
  const gateways = cluster.gateways.filter(
    (one) => isIt(one.namespace, one.spec.infrastructure?.parametersRef?.name) && isBallasts(one, cluster.view),
  );
  return countedFor(object, [...classes, ...gateways], cluster);
}

const isServed = ({ status }: model.RouteObject): boolean =>
  status?.parents?.some(
    ({ controllerName, conditions }) =>
      behaviourOf(controllerName) && conditionOf(conditions, "Accepted")?.status === "True",
  ) ?? false;

function usersOfGroupConfiguration(
  { namespace, name, spec: { targetReference } }: model.TargetGroupConfigurationObject,
  cluster: ClusterObjects,
): readonly ObjectRef[] {
  if (!targetReference) {
    return cluster.loadBalancerConfigurations.filter(
      (one) =>
        one.namespace === namespace &&
        one.spec.defaultTargetGroupConfiguration?.name === name &&
        usersOfBalancerConfiguration(one, cluster).length > 0,
    );
  }
  const { kind = "Service", name: target } = targetReference;
  const { view } = cluster;
  if (!(kind === "Service" ? view.service(namespace, target) : view.gateways.gateway(namespace, target))) return [];
  const backend = { group: kind === "Service" ? "" : api.gatewayGroup, kind, namespace, name: target };
  const forwardsThere = (route: model.RouteObject): boolean =>
    (route.spec.rules ?? [])
      .flatMap(({ backendRefs = [] }) => backendRefs)
      .some((ref) => ref.kind === kind && ref.name === target && (ref.namespace ?? route.namespace) === namespace);
  return cluster.routes.filter(
    (route) => forwardsThere(route) && isServed(route) && !missingGrant(route, backend, view.gateways),
  );
}

function usersOfRuleConfiguration({ kind, namespace, name }: ObjectRef, { routes }: ClusterObjects): ObjectRef[] {
  const isIt = ({ extensionRef: ref }: api.RouteFilter): boolean =>
    ref?.group === configuration.configurationGroup && ref.kind === kind && ref.name === name;
  return routes.filter(
    (route) =>
      route.namespace === namespace && route.spec.rules?.some(({ filters }) => filters?.some(isIt)) && isServed(route),
  );
}

export function finalizersOf(cluster: ClusterObjects): { writes: ObjectWrite[]; problems: Problem[] } {
  const [writes, problems]: [ObjectWrite[], Problem[]] = [[], []];
  function protect<T extends model.GatewayApiObject>(
    resource: Resource,
    objects: readonly T[],
    usersOf: (object: T, cluster: ClusterObjects) => readonly ObjectRef[],
  ): void {
    const finalizer = finalizerOn(resource);
    for (const object of objects) {
      const isHeld = object.isDeleting && object.finalizers.includes(finalizer);
      const users = isHeld ? countedFor(object, usersOf(object, cluster), cluster) : [];
      if (users.length > 0) problems.push(stillInUse(object, users));
      else writes.push(...finalizerWrite(resource, object, finalizer));
    }
  }
  protect(
    api.gatewayClasses,
    cluster.classes.filter((one) => servesClass(one, cluster.settings)),
    ({ name }) => cluster.gateways.filter(({ spec }) => spec.gatewayClassName === name),
  );
  protect(configuration.loadBalancerConfigurations, cluster.loadBalancerConfigurations, usersOfBalancerConfiguration);
  protect(configuration.targetGroupConfigurations, cluster.targetGroupConfigurations, usersOfGroupConfiguration);
  protect(configuration.listenerRuleConfigurations, cluster.listenerRuleConfigurations, usersOfRuleConfiguration);
  return { writes, problems };
}
