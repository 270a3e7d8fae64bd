// Which TargetGroupConfigurations apply to one backend of one route, and in what order.

import {
  type TargetGroupConfigurationSpec,
  type TargetGroupProperties,
  targetGroupConfigurations,
} from "../../../../api/gateway-configuration.ts";
import { describeRef, keyOf, type ObjectRef } from "../../../../api/ref.ts";
import { compareText } from "../../../../common/collections.ts";
import type { RouteObject } from "../../../model/gateway-objects.ts";
import { objectDecoder, scalar, verbatim } from "../../annotations/json.ts";
import { identifier } from "../../annotations/values.ts";
import type { TranslationContext } from "../../context.ts";
import type { BalancerFields, GatewayConfiguration } from "./configuration.ts";
import { Fields, kindUnread } from "./fields.ts";

export type GroupFields = Fields<TargetGroupProperties>;
type Configured = Fields<TargetGroupConfigurationSpec>;
type RouteEntry = NonNullable<TargetGroupConfigurationSpec["routeConfigurations"]>[number];

const nameIn = objectDecoder((fields) => fields.required("name", scalar(identifier)));
const routeIdentifier = objectDecoder((fields) =>
  ["kind", "namespace", "name"].map((part) => fields.optional(part, verbatim) ?? "").join("/"),
);

/** The one entry that names the route most exactly. */
function entryFor(configured: Configured, { kind, namespace, name }: RouteObject): GroupFields[] {
  const entries = configured.items<RouteEntry>("routeConfigurations");
  const naming = (...parts: string[]): Fields<RouteEntry> | undefined =>
    entries.find((entry) => entry.get("routeIdentifier", routeIdentifier) === parts.join("/"));
  const exact = naming(kind, namespace, name);
  const incomplete = exact
    ? undefined
    : (naming(kind, "", name) ?? naming("", namespace, name) ?? naming("", "", name));
  const remedy = `Write kind: ${kind} and namespace: ${namespace} beside it.`;
  incomplete?.warn("routeIdentifier", "a name fits no route without both a kind and a namespace", remedy);
  const best = exact ?? naming(kind, namespace, "") ?? naming(kind, "", "");
  return best ? [best.nested("targetGroupProps")] : [];
}

/** Only the strongest's route entries count. */
function layersOf(strongestFirst: readonly Configured[], route: RouteObject): GroupFields[] {
  return strongestFirst.flatMap((configured, index) => [
    ...(index === 0 ? entryFor(configured, route) : []),
    configured.nested<TargetGroupProperties>("defaultConfiguration"),
  ]);
}

function ofBackend(backend: ObjectRef, { view, collector }: TranslationContext): Configured[] {
  const [oldest, ...others] = view.gateways
    .targetGroupConfigurations(backend.namespace ?? "")
    .filter(
      ({ spec: { targetReference: target } }) =>
        target?.name === backend.name && (target.kind ?? "Service") === backend.kind,
    )
    .sort((a, b) => a.createdAt - b.createdAt || compareText(a.name, b.name));
  if (!oldest) return [];
  for (const other of others) {
    const fault = `it has no effect, since ${describeRef(oldest)} is for the same ${backend.kind} and comes first`;
    Fields.of(other, collector).warn(
      "targetReference",
      fault,
      "Put the settings of both into one, and delete the other.",
    );
  }
  return [Fields.of(oldest, collector)];
}

function defaultOf(balancer: BalancerFields, { view, collector }: TranslationContext): Configured[] {
  const field = "defaultTargetGroupConfiguration";
  const [name, namespace] = [balancer.get(field, nameIn), balancer.holderOf(field)?.namespace];
  if (name === undefined || namespace === undefined) return [];
  const found = view.gateways.targetGroupConfigurations(namespace).find((each) => each.name === name);
  const what = `${targetGroupConfigurations.kind} ${keyOf({ namespace, name })}`;
  if (!found && view.gateways.isUnread(targetGroupConfigurations))
    throw kindUnread(targetGroupConfigurations, `${what} is unknown`);
  if (!found)
    throw balancer.refusal(field, `${what} does not exist`, "Create it, or correct the name.", "ReferenceNotFound");
  const configured = Fields.of(found, collector);
  if (!configured.has("targetReference")) return [configured];
  throw balancer.refusal(
    field,
    `${what} has a targetReference, so it is for one backend`,
    "Remove its targetReference, or name another.",
  );
}

/** The backend's own win over the Gateway's defaults, which only a Service gets. */
export function groupFieldsOf(
  { fields }: GatewayConfiguration,
  route: RouteObject,
  backend: ObjectRef,
  context: TranslationContext,
): GroupFields {
  const defaults = backend.kind === "Service" ? fields.layers.flatMap((layer) => defaultOf(layer, context)) : [];
  const layers = [...layersOf(ofBackend(backend, context), route), ...layersOf(defaults, route)];
  return new Fields<TargetGroupProperties>(context.collector).over(...layers);
}
