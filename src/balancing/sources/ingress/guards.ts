import type { IngressBackend } from "../../../api/wire.ts";
import type { Guard } from "../../model/translation.ts";
import { annotationsOfClass } from "../annotations/class-params.ts";
import { ingressTable } from "../annotations/ingress.ts";
import { isBlank } from "../annotations/table.ts";
import { tryOrUndefined } from "../attempt.ts";
import type { TranslationContext } from "../context.ts";
import type { IngressObject } from "../objects.ts";
import { type Guarding, guardsOn, type Origin } from "../shared/guards.ts";
import { actionConfigOf } from "./backends.ts";
import type { ClassifiedIngress } from "./membership.ts";

type Guards = Pick<Guarding, "inEffect" | "idle">;

interface NamedRoute {
  readonly route: string;
  readonly backend: IngressBackend;
}

function namedRoutesOf({ spec: { defaultBackend, rules } }: IngressObject): NamedRoute[] {
  return [
    ...(defaultBackend ? [{ route: "", backend: defaultBackend }] : []),
    ...rules.flatMap(({ host = "", http }) =>
      (http?.paths ?? []).map(({ path = "/", backend }) => ({ route: `${host}${path}`, backend })),
    ),
  ];
}

/** A Service's authentication applies to the routes whose only backend it is. */
function ofService(
  { ingress, annotations }: ClassifiedIngress,
  { route, backend }: NamedRoute,
  { view }: TranslationContext,
): Guards[] {
  const action = tryOrUndefined(() => actionConfigOf(backend, annotations));
  const [only, another] = action?.type === "forward" ? action.destinations : [];
  const service = only && !another && "service" in only && view.service(ingress.namespace, only.service);
  if (!service) return [];
  const { inEffect, idle } = guardsOn(ingressTable, service, {
    origin: { kind: service.kind, name: service.name },
    route,
  });
  const isAuthentication = ({ key }: Guard): boolean => key === annotations.key("auth-type");
  return [{ inEffect: inEffect.filter(isAuthentication), idle: idle.filter(isAuthentication) }];
}

export function guardingOf(classified: ClassifiedIngress, context: TranslationContext): Guarding {
  const { ingress, params, annotations } = classified;
  const find: Guarding["find"] = ({ kind, name }): Origin | undefined => {
    if (kind === "Service") return context.view.service(ingress.namespace, name);
    const found = context.view.classParams(name);
    return found && { kind, name, annotations: annotationsOfClass(found) };
  };
  const routes = namedRoutesOf(ingress);
  const conditionsKey = ({ backend }: NamedRoute): string =>
    annotations.key("conditions.<name>", backend.service?.name);
  const isConditions = ({ key }: Guard): boolean => key.startsWith(annotations.key("conditions.<name>", ""));
  // Conditions apply to each route whose backend they name.
  const applied = (guard: Guard): Guard[] =>
    isConditions(guard)
      ? routes.flatMap((one) => (conditionsKey(one) === guard.key ? { ...guard, route: one.route } : []))
      : [guard];
  const own = guardsOn(ingressTable, ingress);
  const origin = params && { kind: params.kind, name: params.name };
  const ofClass = origin && find(origin);
  const all: Guards[] = [
    { inEffect: own.inEffect.flatMap(applied), idle: own.inEffect.filter((guard) => applied(guard).length === 0) },
    { inEffect: [], idle: own.idle },
    ...(ofClass ? [guardsOn(ingressTable, ofClass, { origin })] : []),
    ...routes.flatMap((route) => ofService(classified, route, context)),
  ];
  const inEffect = all.flatMap((guards) => guards.inEffect);

  function isRestated(guard: Guard): boolean {
    if (isConditions(guard))
      return routes.some((one) => one.route === guard.route && ingress.annotations[conditionsKey(one)]?.trim());
    const isElsewhere = ({ key, route }: Guard): boolean => key === guard.key && route === guard.route;
    return !isBlank(ingress.annotations[guard.key] ?? "") || inEffect.some(isElsewhere);
  }
  return {
    member: ingress,
    table: ingressTable,
    inEffect,
    idle: all.flatMap(({ idle }) => idle),
    routes: routes.map(({ route }) => route),
    find,
    isRestated,
  };
}
