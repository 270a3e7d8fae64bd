// What a ListenerRuleConfiguration adds to one rule of a route.

import {
  type ActionConfiguration,
  type ListenerRuleConfigurationSpec,
  listenerRuleConfigurations,
} from "../../../../api/gateway-configuration.ts";
import { describeRef, keyOf } from "../../../../api/ref.ts";
import { unique } from "../../../../common/collections.ts";
import { choice, integer } from "../../../../settings/parsers.ts";
import type { Facts } from "../../../model/facts.ts";
import type { ListenerRuleConfigurationObject, RouteObject } from "../../../model/gateway-objects.ts";
import { ProblemError } from "../../../model/problem-error.ts";
import type { Action, CognitoAction, Condition, FixedResponseAction, ForwardAction } from "../../../model/routing.ts";
import type { Tags } from "../../../model/stack-id.ts";
import { fixedResponseConfig } from "../../annotations/action-decoders.ts";
import {
  type JsonDecoder,
  type JsonObjectReader,
  listDecoder,
  objectDecoder,
  scalar,
  verbatim,
} from "../../annotations/json.ts";
import { jwtValidationConfig, oidcEndpointsIn, secretName, userPoolIn } from "../../annotations/listener-decoders.ts";
import { sourceRange } from "../../annotations/match-decoders.ts";
import { identifier, singleLine } from "../../annotations/values.ts";
import { ProblemCollector, type TranslationContext } from "../../context.ts";
import { credentialsOf } from "../../shared/authentication.ts";
import { Fields, kindUnread, listOfEach, truth } from "./fields.ts";

interface RuleActions extends Pick<ForwardAction, "stickiness" | "unusedStickinessSeconds"> {
  /** A login, or the check of a token. */
  readonly guard?: Action;
  readonly fixedResponse?: FixedResponseAction;
  /** It needs a RequestRedirect filter. Without a query, the request's is kept. */
  readonly redirect?: { readonly query?: string };
}

export interface RuleConfiguration extends RuleActions {
  /** The conditions that one of the rule's matches gets. */
  sourceIps(matchIndex: number): Condition[];
  readonly tags: Tags;
}

type RuleFields = Fields<ListenerRuleConfigurationSpec>;
type ActionFields = Fields<ActionConfiguration>;

const week = 604_800;
const seconds = scalar(integer(1, week));
const routingTypes = ["forward", "redirect", "fixed-response"] as const;
const actionType = scalar(choice(...routingTypes, "authenticate-oidc", "authenticate-cognito", "jwt-validation"));

function sessionIn(
  fields: JsonObjectReader,
): Pick<CognitoAction, "scope" | "sessionCookie" | "sessionSeconds" | "onUnauthenticated"> {
  return {
    scope: fields.optional("scope", scalar(singleLine)) ?? "openid",
    sessionCookie: fields.optional("sessionCookieName", scalar(identifier)) ?? "AWSELBAuthSessionCookie",
    sessionSeconds: fields.optional("sessionTimeout", seconds) ?? week,
    onUnauthenticated:
      fields.optional("onUnauthenticatedRequest", scalar(choice("authenticate", "allow", "deny"))) ?? "authenticate",
  };
}

const cognito = objectDecoder((fields) => ({ ...userPoolIn(fields), ...sessionIn(fields) }));
const oidc = objectDecoder((fields) => ({
  ...oidcEndpointsIn(fields),
  ...sessionIn(fields),
  secret: fields.required(
    "secret",
    objectDecoder((secret) => secret.required("name", scalar(secretName))),
  ),
}));
const hour = 3600;
const stickiness = objectDecoder((fields): RuleActions => {
  const duration = fields.optional("durationSeconds", seconds) ?? hour;
  return fields.optional("enabled", truth)
    ? { stickiness: { seconds: duration } }
    : { unusedStickinessSeconds: duration };
});
const forward = objectDecoder(
  (fields) => fields.optional("targetGroupStickinessConfig", stickiness) ?? { unusedStickinessSeconds: hour },
);
const redirect = objectDecoder((fields) => {
  const query = fields.optional("query", verbatim);
  return { query: query === "#{query}" ? undefined : query };
});
const condition = objectDecoder((fields) => ({
  field: fields.required("field", scalar(choice("source-ip"))),
  values: fields.required(
    "sourceIPConfig",
    objectDecoder((config) => unique(config.required("values", listDecoder(scalar(sourceRange), 1)))),
  ),
  matchIndexes: fields.optional("matchIndexes", listOfEach(integer())),
}));

function actionOf(action: ActionFields, namespace: string, facts: Pick<Facts, "secret">): RuleActions {
  const type = action.get("type", actionType);
  const config = <T>(name: keyof ActionConfiguration, decode: JsonDecoder<T>): T => {
    const found = action.get(name, decode);
    if (found === undefined) throw action.refusal("type", `${type} needs ${name}`, "Add it.");
    return found;
  };
  switch (type) {
    case undefined:
      throw new ProblemError(
        "InvalidConfiguration",
        "An action of a ListenerRuleConfiguration has no type.",
        "Add it.",
      );
    case "forward":
      return config("forwardConfig", forward);
    case "redirect":
      return { redirect: config("redirectConfig", redirect) };
    case "fixed-response": {
      const response = config("fixedResponseConfig", fixedResponseConfig);
      return { fixedResponse: { ...response, contentType: response.contentType ?? "text/plain" } };
    }
    case "jwt-validation":
      return { guard: config("jwtValidationConfig", jwtValidationConfig) };
    case "authenticate-cognito":
      return { guard: { type, ...config("authenticateCognitoConfig", cognito) } };
    case "authenticate-oidc": {
      const name = "authenticateOIDCConfig";
      const { secret, ...provider } = config(name, oidc);
      const credentials = action.blaming(name, () => credentialsOf(namespace, secret, facts, action.label(name)));
      return { guard: { type, ...provider, ...credentials } };
    }
  }
}

function actionsOf(fields: RuleFields, namespace: string, facts: Pick<Facts, "secret">): RuleActions {
  const actions = fields.blaming("actions", () =>
    fields.items<ActionConfiguration>("actions").map((action) => actionOf(action, namespace, facts)),
  );
  const guards = actions.filter(({ guard }) => guard).length;
  if (guards > 1 || actions.length - guards > 1) {
    const remedy = "Keep at most one that authenticates, and one that forwards, redirects or answers.";
    throw fields.refusal("actions", "two actions are of one kind", remedy);
  }
  return { ...actions[0], ...actions[1] };
}

/** @throws ProblemError with what keeps every route from using it */
export function checkRuleConfiguration(object: ListenerRuleConfigurationObject, facts: Pick<Facts, "secret">): void {
  const fields = Fields.of(object, new ProblemCollector());
  actionsOf(fields, object.namespace, facts);
  fields.get("conditions", listDecoder(condition));
}

function sourceIpsOf(fields: RuleFields, route: RouteObject, matchCount: number): Condition[][] {
  const conditions = fields.get("conditions", listDecoder(condition)) ?? [];
  const byMatch = Array.from({ length: Math.max(1, matchCount) }, (_, index) =>
    conditions.filter(({ matchIndexes }) => matchIndexes?.includes(index) ?? true),
  );
  const crowded = byMatch.findIndex(({ length }) => length > 1);
  if (crowded >= 0) {
    const fault = `several apply to match ${crowded} of a rule, and AWS takes one source-ip condition`;
    throw fields.refusal("conditions", fault, "Put their values into one, or give each its own matchIndexes.");
  }
  if (conditions.some((each) => !byMatch.flat().includes(each))) {
    const fault = `the matchIndexes of one name no match of a rule of ${describeRef(route)}, so it restricts nothing there`;
    fields.warn("conditions", fault, "Count the rule's matches from 0, or remove matchIndexes.");
  }
  return byMatch.map((applying) => applying.map(({ field, values }) => ({ field, values })));
}

interface RuleRequest {
  readonly route: RouteObject;
  /** Undefined for a rule that names none. */
  readonly name: string | undefined;
  readonly matchCount: number;
}

/** @throws ProblemError, with the code ReferenceNotFound when the object or its Secret is known not to exist */
export function ruleConfigurationOf(
  { route, name, matchCount }: RuleRequest,
  context: TranslationContext,
): RuleConfiguration {
  const { view, facts, settings, collector } = context;
  const object = name === undefined ? undefined : view.gateways.listenerRuleConfiguration(route.namespace, name);
  if (name !== undefined && !object) {
    const what = `${listenerRuleConfigurations.kind} ${keyOf({ namespace: route.namespace, name })}`;
    if (view.gateways.isUnread(listenerRuleConfigurations))
      throw kindUnread(listenerRuleConfigurations, `${what} is unknown`);
    throw new ProblemError(
      "ReferenceNotFound",
      `${what} does not exist.`,
      "Create it, or correct the name in the ExtensionRef filter.",
    );
  }
  const fields = Fields.of(object, collector, route);
  const sourceIps = sourceIpsOf(fields, route, matchCount);
  return {
    ...actionsOf(fields, route.namespace, facts),
    sourceIps: (matchIndex) => sourceIps[matchIndex] ?? [],
    tags: fields.tags("tags", settings),
  };
}
