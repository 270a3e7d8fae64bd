import { keyOf, type ObjectRef } from "../../api/ref.ts";
import type { Problem } from "../../changes/problem.ts";
import { unique } from "../../common/collections.ts";
import type { ClusterView } from "../model/cluster-view.ts";
import type { BalancingSettings } from "../model/flags.ts";
import { isRehearsal, type Member } from "../model/objects.ts";
import { ignoredKeys } from "./annotations/keys.ts";
import { ownAnnotationProblems } from "./annotations/own.ts";
import { serviceTable } from "./annotations/service.ts";
import { missingGrant } from "./gateway/grants.ts";
import { sourceOf } from "./list.ts";

export interface ExpectedBinding {
  readonly namespace: string;
  readonly name: string;
  readonly serviceRef: { readonly name: string; readonly port: number | string };
  readonly targetType: "instance" | "ip";
  readonly protocol: string;
  /** The group's deregistration delay, if the object states one. */
  readonly drainSeconds?: number;
  /** The object whose rule names the Service. */
  readonly owner: ObjectRef;
}

/** A route's backend, whose place one edit of the route could give to another Service with that port. */
export interface SwitchableBinding extends ExpectedBinding {
  /** Whether the route may use this Service of the namespace in question. */
  allows(service: string): boolean;
}

export const drainAttribute = "deregistration_delay.timeout_seconds";

/** The bindings that an object will get if AWS and its group allow. None, if it is not ours or is visibly invalid. */
export function desiredBindings(object: Member, view: ClusterView, settings: BalancingSettings): ExpectedBinding[] {
  if (isRehearsal(object)) return [];
  return sourceOf(object)
    .preview(object, view, settings)
    .targetGroups.flatMap(({ name, binding, targetType, protocol, attributes, owner }) => {
      const explicit = attributes[drainAttribute] ?? "";
      const drainSeconds = /^\d{1,4}$/.test(explicit) ? Number(explicit) : undefined;
      return binding && targetType !== "alb"
        ? [
            {
              namespace: binding.namespace,
              name,
              serviceRef: binding.serviceRef,
              targetType,
              protocol,
              drainSeconds,
              owner,
            },
          ]
        : [];
    });
}

/** Of the bindings of routes, those whose route may use Services of this namespace. One stands for all that are alike. */
export function switchableTo(
  namespace: string,
  bindings: readonly ExpectedBinding[],
  { gateways }: ClusterView,
): SwitchableBinding[] {
  const grantees = gateways.referenceGrants(namespace).flatMap(({ spec }) => spec.from.map((one) => one.namespace));
  const near = bindings.filter(
    ({ owner }) => owner.namespace === namespace || grantees.includes(owner.namespace ?? ""),
  );
  const likenessOf = ({ owner, serviceRef, protocol, drainSeconds }: ExpectedBinding): string =>
    [owner.kind, owner.namespace, serviceRef.port, protocol, drainSeconds].join();
  return [...new Map(near.map((one) => [likenessOf(one), one])).values()].map((one) => ({
    ...one,
    allows: (name) => !missingGrant(one.owner, { group: "", kind: "Service", namespace, name }, gateways),
  }));
}

/** An absent Service is left out, since a chart may well create it a moment later. */
export function lintObject(object: Member, view: ClusterView, settings: BalancingSettings): Problem[] {
  const problems = sourceOf(object)
    .preview(object, view, settings)
    .problems.filter(({ code }) => code !== "BackendNotFound");
  const stacks = sourceOf(object).stacksOf(object, view, settings);
  if (stacks.length === 0) return problems;
  const ignored = ignoredKeys(serviceTable, object).map((one) => one.on(object));
  return [...problems, ...ownAnnotationProblems(object), ...ignored];
}

/** The Services that an object forwards to, as `namespace/name`, whether or not they exist. */
export function backendServices(object: Member): string[] {
  return unique(sourceOf(object).backendServices(object)).map((name) => keyOf({ namespace: object.namespace, name }));
}

/** What an object or its class says of deletion protection. */
export function deletionProtectionOf(object: Member, view: ClusterView): boolean | undefined {
  const explicit = sourceOf(object).balancerAttributes(object, view)?.["deletion_protection.enabled"];
  return explicit ? explicit === "true" : undefined;
}
