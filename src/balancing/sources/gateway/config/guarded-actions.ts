// Only HTTPS listeners can authenticate, and no rule is made that skips authentication.

import type { TargetGroupProtocol } from "../../../../api/binding.ts";
import type { RouteObject } from "../../../model/gateway-objects.ts";
import type { LiveBalancer } from "../../../model/live.ts";
import { memberKey } from "../../../model/objects.ts";
import { ProblemError } from "../../../model/problem-error.ts";
import { type Action, authenticationOf, type Condition, groupsForwardedTo } from "../../../model/routing.ts";
import type { TranslationContext } from "../../context.ts";
import { liveActions, sslRedirectTo } from "../../shared/actions.ts";
import { appliedRecordOf } from "../applied-record.ts";
import type { RuleConfiguration } from "./rule.ts";

interface GuardRequest {
  readonly route: RouteObject;
  readonly configuration: Pick<RuleConfiguration, "guard">;
  /** What the rule does with a request that may pass. */
  readonly action: Action;
  readonly conditions: readonly Condition[];
  readonly port: number;
  readonly protocol: TargetGroupProtocol;
  /** An HTTPS port that the route is attached to. */
  readonly securePort: number | undefined;
  readonly live: LiveBalancer | undefined;
}

/** Whether the rule was found skipping its authentication, and so has clients that only the user knows. */
function wasFoundOpen(
  { route, action, conditions, port, securePort, live }: GuardRequest,
  context: TranslationContext,
): boolean {
  const record = appliedRecordOf(route, context);
  if (record && !record.skipsAuthentication) return false;
  const own = groupsForwardedTo([action]);
  const arns = [
    ...own,
    ...context.live.targetGroups.filter(({ resourceId }) => own.includes(resourceId)).map(({ arn }) => arn),
  ];
  const serving = groupsForwardedTo(liveActions(live, port, conditions) ?? []);
  // Without a record, the rule may be that of another route, which this one replaces.
  const isOpen = record ? serving.length > 0 : serving.some((arn) => arns.includes(arn));
  return (
    isOpen &&
    (securePort === undefined || authenticationOf(liveActions(live, securePort, conditions) ?? []) !== undefined)
  );
}

/** The actions of one listener rule. */
export function guardedActions(request: GuardRequest, context: TranslationContext): Action[] {
  const {
    route,
    configuration: { guard },
    action,
    port,
    protocol,
    securePort,
  } = request;
  if (guard && protocol === "HTTPS") return [guard, action];
  if (!guard || action.type !== "forward") return [action];
  const remedy =
    "Attach the route to HTTPS listeners only, with sectionName in its parentRefs, or remove the authentication.";
  if (wasFoundOpen(request, context)) {
    const evidence = `HTTP port ${port} serves this route without its authentication, which only HTTPS listeners can check.`;
    context.collector.warn(route, new ProblemError("AuthenticationSkipped", evidence, remedy));
    context.collector.record(memberKey(route), { skipsAuthentication: true });
    return [action];
  }
  if (securePort !== undefined) return [sslRedirectTo(securePort)];
  const evidence = `Only HTTPS listeners can check authentication, and the route is attached to none, so HTTP port ${port} answers 500 for the rules that need it.`;
  context.collector.warn(route, new ProblemError("InvalidConfiguration", evidence, remedy));
  return [{ type: "fixed-response", statusCode: "500", contentType: "text/plain" }];
}
