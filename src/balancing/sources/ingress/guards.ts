import type { Guard } from "../../model/translation.ts";
import { annotationsOfClass } from "../annotations/class-params.ts";
import { ingressTable } from "../annotations/ingress.ts";
import type { Context } from "../context.ts";
import { type Guarding, guardsOn, type Origin } from "../shared/guards.ts";
import { ifSound } from "../trouble.ts";
import type { Applicant } from "./membership.ts";
import { backendsOf, statedActionOf } from "./routes.ts";

/** A Service's authentication applies to the routes whose only backend it is. */
function ofServices({ ingress, annotations }: Applicant, { view }: Context): Pick<Guarding, "inEffect" | "idle">[] {
  const { defaultBackend, rules } = ingress.spec;
  const routes = [
    ...(defaultBackend ? [{ route: "", backend: defaultBackend }] : []),
    ...rules.flatMap(({ host = "", http }) =>
      (http?.paths ?? []).map(({ path = "/", backend }) => ({ route: `${host}${path}`, backend })),
    ),
  ];
  const isLogin = ({ key }: Guard): boolean => key === annotations.key("auth-type");
  return routes.flatMap(({ route, backend }) => {
    const action = ifSound(() => statedActionOf(backend, annotations));
    const [only, another] = action?.type === "forward" ? action.destinations : [];
    const service = only && !another && "service" in only && view.service(ingress.namespace, only.service);
    if (!service) return [];
    const { inEffect, idle } = guardsOn(ingressTable, service, {
      origin: { kind: service.kind, name: service.name },
      route,
    });
    return [{ inEffect: inEffect.filter(isLogin), idle: idle.filter(isLogin) }];
  });
}

export function guardingOf(applicant: Applicant, context: Context): Guarding {
  const { ingress, params } = applicant;
  const { view } = context;
  const find: Guarding["find"] = ({ kind, name }): Origin | undefined => {
    if (kind === "Service") return view.service(ingress.namespace, name);
    const found = view.classParams(name);
    return found && { kind, name, annotations: annotationsOfClass(found) };
  };
  const origin = params && { kind: params.kind, name: params.name };
  const ofClass = origin && find(origin);
  const backends = new Set(backendsOf(ingress).map(({ service }) => service?.name));
  const all = [
    guardsOn(ingressTable, ingress, {}, (name) => backends.has(name)),
    ...(ofClass ? [guardsOn(ingressTable, ofClass, { origin })] : []),
    ...ofServices(applicant, context),
  ];
  return {
    member: ingress,
    table: ingressTable,
    inEffect: all.flatMap(({ inEffect }) => inEffect),
    idle: all.flatMap(({ idle }) => idle),
    find,
  };
}
