import { keyOf, refOf } from "../../../api/ref.ts";
import type { IngressBackend } from "../../../api/wire.ts";
import { filterRecord, isDefined, unique } from "../../../common/collections.ts";
import { quote } from "../../../common/text.ts";
import type { DesiredRule, DesiredTargetGroup } from "../../model/desired.ts";
import type { ServiceObject } from "../../model/objects.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { type Action, type Condition, forwards, matchKey } from "../../model/routing.ts";
import type { ActionConfig, ForwardConfig, ForwardTarget } from "../annotations/action-decoders.ts";
import { ingressTable } from "../annotations/ingress.ts";
import { validateKeys, validateSuffixes } from "../annotations/keys.ts";
import type { WebProtocol } from "../annotations/listener-decoders.ts";
import { foreignLayer } from "../annotations/reader.ts";
import type { TranslationContext } from "../context.ts";
import { liveActions } from "../shared/actions.ts";
import { withDefaultTags } from "../shared/tags.ts";
import { checkWeightsAllowed, existingGroupArn, lookUpService, serviceNotFound } from "../shared/target-group.ts";
import { authActionsOf, unavailable } from "./actions.ts";
import { insteadOfForwarding } from "./authentication.ts";
import { actionConfigOf, actionPortName, backendsOf, serviceBackendOf } from "./backends.ts";
import { conditionsOf, describeRoute, type IngressPath, inMatchOrder, prefixOf } from "./conditions.ts";
import { formerBackend } from "./former-backend.ts";
import { listenPortsOf, tagsOf } from "./member-settings.ts";
import { annotationsOf, type ClassifiedIngress } from "./membership.ts";
import { type RouteContext, targetGroupOf } from "./target-groups.ts";

interface RoutedRule {
  readonly rule: DesiredRule;
  /** The same object on every listener that has the rule. */
  readonly route: IngressPath;
  /** It redirects because its port cannot authenticate. Unlike the user's own redirects, it displaces no rule. */
  readonly isAddedRedirect?: boolean;
}

interface MemberListener {
  readonly rules: readonly RoutedRule[];
  readonly defaultActions?: readonly Action[];
}

/** What one valid member puts on its group's load balancer. */
export interface MemberRoutes {
  readonly listeners: ReadonlyMap<number, MemberListener>;
  readonly targetGroups: readonly DesiredTargetGroup[];
  readonly skipsAuthentication: boolean;
  /** A Service or an action that it names does not exist. */
  readonly lacksBackend: boolean;
  /** Its new rules that answer 503 for that reason. */
  readonly unavailable: readonly { readonly conditions: readonly Condition[]; readonly problem: ProblemError }[];
}

/** One route on one listener. Undefined conditions stand for its default actions. */
interface Place {
  readonly port: number;
  readonly protocol: WebProtocol;
  readonly conditions: readonly Condition[] | undefined;
  /** Another of the member's routes has the same conditions, so a live rule with them may be that one's. */
  readonly isAmbiguous?: boolean;
}

type Handling = Pick<RoutedRule, "isAddedRedirect"> &
  Pick<DesiredRule, "actions"> &
  Partial<Pick<DesiredRule, "transforms">>;

class RouteBuilder {
  readonly targetGroups = new Map<string, DesiredTargetGroup>();
  readonly unavailable: MemberRoutes["unavailable"][number][] = [];
  skipsAuthentication = false;
  lacksBackend = false;
  readonly #surveyed = new Set<ServiceObject>();
  readonly #classified: ClassifiedIngress;
  readonly #surroundings: RouteContext;
  readonly #context: TranslationContext;

  constructor(classified: ClassifiedIngress, surroundings: RouteContext, context: TranslationContext) {
    this.#classified = classified;
    this.#surroundings = surroundings;
    this.#context = context;
  }

  listener(routes: readonly IngressPath[], port: number, protocol: WebProtocol): MemberListener {
    const { ingress, annotations } = this.#classified;
    const tags = withDefaultTags(tagsOf(this.#classified, this.#context), this.#context.settings);
    const matches = routes.map((route) => {
      const name = serviceBackendOf(route.backend).service;
      const conditions = this.#conditions(route, name);
      return { route, name, conditions, key: matchKey(conditions) };
    });
    const rules = matches.map(({ route, name, conditions, key }) => {
      const isAmbiguous = matches.some((other) => other.route !== route && other.key === key);
      const handling = this.#handling(route.backend, { port, protocol, conditions, isAmbiguous });
      const { actions, isAddedRedirect, transforms = annotations.get("transforms.<name>", name) ?? [] } = handling;
      return { route, isAddedRedirect, rule: { conditions, actions, transforms, owner: refOf(ingress), tags } };
    });
    const { defaultBackend } = ingress.spec;
    const ofDefault = defaultBackend && this.#handling(defaultBackend, { port, protocol, conditions: undefined });
    return { rules, defaultActions: ofDefault?.actions };
  }

  #conditions(route: IngressPath, name: string): Condition[] {
    const { annotations } = this.#classified;
    const explicit = annotations.get("conditions.<name>", name) ?? [];
    const from = (parts: typeof explicit): Condition[] =>
      conditionsOf(
        route,
        parts.map(({ condition }) => condition),
        annotations,
      );
    const conditions = from(explicit);
    this.#holdWildcardPrefix(route, matchKey(conditions));
    const loose = explicit.find(({ isLoose }) => isLoose);
    if (!loose) return conditions;
    const liveKeys = this.#liveKeys();
    const asUpstreamReads = from(explicit.filter(({ isLoose }) => !isLoose));
    if (liveKeys.has(matchKey(conditions)) || !liveKeys.has(matchKey(asUpstreamReads))) return conditions;
    throw new ProblemError(
      "ChangeHeld",
      `${describeRoute(route)} serves without a condition of ${annotations.label("conditions.<name>", name)}, whose field is not spelt exactly.`,
      `To apply the condition, write its field as ${quote(loose.condition.field)}.`,
    );
  }

  #liveKeys(): Set<string> {
    const rules = this.#context.live.balancers.flatMap(({ listeners }) => listeners.flatMap(({ rules }) => rules));
    return new Set(rules.map(({ conditions }) => matchKey(conditions)));
  }

  /** Other controllers refuse such a path, so it may be an old one, and opens nothing on a load balancer in use. */
  #holdWildcardPrefix(route: IngressPath, key: string): void {
    const { ingress, annotations } = this.#classified;
    const { path = "", pathType, backend } = route;
    if (pathType !== "Prefix" || prefixOf(path) === path || !this.#context.isPublished) return;
    const applied = this.#context.records[keyOf(ingress)]?.rules ?? [];
    // A redirect may have been applied and left out, as one that leads to itself.
    const isApplied =
      applied.some((rule) => rule.endsWith(`:${key}`)) ||
      (applied.length > 0 && actionConfigOf(backend, annotations)?.type === "redirect");
    if (isApplied || this.#liveKeys().has(key)) return;
    throw new ProblemError(
      "ChangeHeld",
      `${describeRoute(route)} has a wildcard in a path of type Prefix, and would be new on a load balancer in use.`,
      `To serve it, write the path as ${quote(prefixOf(path))}.`,
    );
  }

  #handling(backend: IngressBackend, place: Place): Handling {
    const { ingress, annotations } = this.#classified;
    const explicit = actionConfigOf(backend, annotations);
    const { action, onlyService } = explicit?.type === "forward" ? this.#forward(explicit) : { action: explicit };
    const { actions, transforms } = action ? { actions: [action] } : this.#withoutBackend(backend, explicit, place);
    const last = actions.slice(-1);
    const withService = onlyService ? annotationsOf({ ingress }, [foreignLayer(onlyService)]) : annotations;
    if (place.protocol === "HTTPS") {
      const guards = authActionsOf(annotations, withService, ingress.namespace, this.#context);
      return { actions: guards.length > 0 ? [...guards, ...last] : actions, transforms };
    }
    const isGuarded = withService.get("auth-type") !== "none" || annotations.get("jwt-validation");
    if (!isGuarded || !forwards(actions)) return { actions, transforms };
    const redirect = insteadOfForwarding(this.#classified, place, this.#surroundings.live, this.#context);
    this.skipsAuthentication ||= !redirect;
    return redirect ? { actions: [redirect], transforms: [], isAddedRedirect: true } : { actions, transforms };
  }

  /** A missing backend is answered with 503, and stops the member only where a flag says so. */
  #withoutBackend(backend: IngressBackend, explicit: ActionConfig | undefined, place: Place): Handling {
    const { ingress, annotations } = this.#classified;
    const [missing] = explicit?.type === "forward" ? explicit.destinations : [];
    const key = annotations.label("actions.<name>", backend.service?.name);
    const what = explicit ? "service" : "action";
    const problem = (consequence: string): ProblemError =>
      missing && "service" in missing
        ? serviceNotFound(ingress.namespace, missing, consequence)
        : new ProblemError(
            "ActionNotFound",
            `A backend needs ${key}, which is not there${consequence}.`,
            "Add the annotation, or correct the backend's name.",
          );
    if (!this.#context.settings.flag(`tolerate-non-existent-backend-${what}`)) throw problem("");
    const live = place.isAmbiguous ? undefined : this.#surroundings.live;
    const former = formerBackend(ingress, place, live, this.#context);
    this.lacksBackend = true;
    if (!liveActions(live, place.port, place.conditions))
      this.unavailable.push({ conditions: place.conditions ?? [], problem: problem("") });
    const consequence = former ? ", so the backend that it replaces keeps serving" : ", so its requests get 503";
    const { code, evidence, remedy } = problem(consequence);
    this.#context.collector.warn(ingress, new ProblemError(code, evidence, remedy, former ? { severity: "Held" } : {}));
    return former ?? { actions: [unavailable(what)] };
  }

  #forward({ destinations, stickiness }: ForwardConfig): { action?: Action; onlyService?: ServiceObject } {
    checkWeightsAllowed(destinations.length, this.#context.settings);
    const [first, second] = destinations;
    const only = first && !second && "service" in first ? first : undefined;
    const onlyService = only && this.#service(only.service);
    if (only && !onlyService) return {};
    const groups = destinations.map((destination) => ({ group: this.#group(destination), weight: destination.weight }));
    if (unique(groups.map(({ group }) => group)).length < groups.length) {
      throw new ProblemError(
        "InvalidRule",
        "An action names one backend twice.",
        "Name it once, with the weights added up.",
      );
    }
    return { action: { type: "forward", groups, stickiness }, onlyService };
  }

  #service(name: string): ServiceObject | undefined {
    const { ingress } = this.#classified;
    const service = lookUpService(ingress.namespace, name, this.#context);
    if (!service || this.#surveyed.has(service)) return service;
    this.#surveyed.add(service);
    for (const problem of validateKeys(ingressTable, service, ingress)) this.#context.collector.warn(ingress, problem);
    return service;
  }

  #group(destination: ForwardTarget): string {
    if ("arn" in destination) return destination.arn;
    if ("groupName" in destination) return existingGroupArn(destination.groupName, this.#context);
    const key = `${destination.service}:${destination.port}`;
    let group = this.targetGroups.get(key);
    if (!group) {
      const service = this.#service(destination.service);
      if (!service) throw serviceNotFound(this.#classified.ingress.namespace, destination);
      group = targetGroupOf(this.#classified, { service, port: destination.port }, this.#surroundings, this.#context);
      this.targetGroups.set(key, group);
    }
    return group.resourceId;
  }
}

/** @throws ProblemError for keys that stop the member, and warns of the rest */
export function validateIngress({ ingress, annotations }: ClassifiedIngress, { collector }: TranslationContext): void {
  const names = unique(backendsOf(ingress).map(({ service }) => service?.name)).filter(isDefined);
  const unknown = validateKeys(ingressTable, ingress);
  // Manifests keep the action that redirected to HTTPS before there was an annotation for it.
  const isSuperseded = (key: string): boolean =>
    key === annotations.key("actions.<name>", "ssl-redirect") && Boolean(annotations.raw("ssl-redirect"));
  const current = { ...ingress, annotations: filterRecord(ingress.annotations, (key) => !isSuperseded(key)) };
  const stray = validateSuffixes(ingressTable, current, {
    "actions.<name>": backendsOf(ingress).flatMap(({ service }) =>
      service?.port?.name === actionPortName ? [service.name] : [],
    ),
    "conditions.<name>": names,
    "transforms.<name>": names,
    "listener-attributes.<PROTOCOL>-<port>": [...listenPortsOf({ ingress, annotations })].map(
      ([port, protocol]) => `${protocol}-${port}`,
    ),
  });
  for (const problem of [...unknown, ...stray]) collector.warn(ingress, problem);
}

/** @throws ProblemError */
export function routesOf(
  classified: ClassifiedIngress,
  surroundings: RouteContext,
  context: TranslationContext,
): MemberRoutes {
  const builder = new RouteBuilder(classified, surroundings, context);
  const routes = classified.ingress.spec.rules.flatMap(({ host, http }) =>
    inMatchOrder(http?.paths ?? []).map((path) => ({ ...path, host })),
  );
  const listeners = new Map<number, MemberListener>();
  for (const [port, protocol] of listenPortsOf(classified)) {
    if (protocol === "HTTPS" || !surroundings.redirectsHttp)
      listeners.set(port, builder.listener(routes, port, protocol));
  }
  if (listeners.size === 0 && backendsOf(classified.ingress).length > 0) {
    const evidence =
      "The Ingress listens only on HTTP, which ssl-redirect turns into a redirect, so its rules are not used.";
    context.collector.warn(
      classified.ingress,
      new ProblemError("UnreachableRule", evidence, "Put HTTPS in listen-ports."),
    );
  }
  const { skipsAuthentication, lacksBackend, unavailable } = builder;
  return {
    listeners,
    targetGroups: [...builder.targetGroups.values()],
    skipsAuthentication,
    lacksBackend,
    unavailable,
  };
}
