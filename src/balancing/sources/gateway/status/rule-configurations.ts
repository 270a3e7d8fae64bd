import { listenerRuleConfigurations } from "../../../../api/gateway-configuration.ts";
import { describeProblem } from "../../../../changes/problem.ts";
import type { Facts } from "../../../model/facts.ts";
import type { ListenerRuleConfigurationObject } from "../../../model/gateway-objects.ts";
import { ProblemError } from "../../../model/problem-error.ts";
import type { ObjectWrite } from "../../../model/status.ts";
import { attempt } from "../../attempt.ts";
import { checkRuleConfiguration } from "../config/index.ts";
import { fitted, statusWrite } from "./conditions.ts";

/** After a rollback, upstream's routes use only one that is accepted. */
export function ruleConfigurationWrite(
  object: ListenerRuleConfigurationObject,
  facts: Pick<Facts, "secret">,
): ObjectWrite[] {
  const fault = attempt(() => checkRuleConfiguration(object, facts));
  const verdict =
    fault instanceof ProblemError
      ? { accepted: false, message: fitted(describeProblem(fault)) }
      : { accepted: true, message: "Accepted" };
  return statusWrite(listenerRuleConfigurations, object, () => ({ ...verdict, observedGeneration: object.generation }));
}
