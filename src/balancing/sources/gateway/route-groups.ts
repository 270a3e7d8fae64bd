import { describeRef } from "../../../api/ref.ts";
import { sameValue } from "../../../common/digest.ts";
import { quote } from "../../../common/text.ts";
import type { DesiredTargetGroup } from "../../model/desired.ts";
import { ProblemError } from "../../model/problem-error.ts";
import type { Backend } from "./backends.ts";
import { targetGroupOf } from "./config/index.ts";
import { ConditionError } from "./fault.ts";
import type { PortProtocol } from "./listeners.ts";
import type { ResolvedRoute } from "./resolve.ts";
import type { GatewayScope } from "./scope.ts";
import type { Weighted } from "./weights.ts";

const serviceOf = ({ binding }: DesiredTargetGroup): unknown => [binding?.namespace, binding?.serviceRef.name];

/** Resource IDs join names with hyphens, so `a-b/c` and `a/b-c` give the same. */
export function sharedIdentity({ resourceId, owner }: DesiredTargetGroup): ProblemError {
  const evidence = `A target group of this route would have the same identity, ${resourceId}, as one of ${describeRef(owner)}.`;
  return new ProblemError("InvalidRule", evidence, "Rename one of the routes or Services.");
}

/** Collects the target groups of one route. A group takes its settings from the first port that asks for it. */
export class RouteGroups {
  readonly all = new Map<string, DesiredTargetGroup>();
  /** As in `RouteOutcome`. */
  readonly faults: ProblemError[] = [];
  readonly #resolved: ResolvedRoute;
  readonly #scope: GatewayScope;

  constructor(resolved: ResolvedRoute, scope: GatewayScope) {
    this.#resolved = resolved;
    this.#scope = scope;
  }

  /**
   * The valid backends of one rule. The others' share goes to these, since a load balancer cannot fail a share.
   * @throws ProblemError
   */
  ofRule(ruleIndex: number, listenerProtocol: PortProtocol): Weighted[] {
    return (this.#resolved.backends[ruleIndex] ?? []).flatMap(({ ref: { weight = 1 }, backend }) => {
      if (backend instanceof ConditionError) return [];
      if (backend instanceof ProblemError) throw backend;
      const group = this.#group(backend, listenerProtocol);
      return group === undefined ? [] : { group, weight };
    });
  }

  #group(backend: Backend, listenerProtocol: PortProtocol): string | undefined {
    const { configuration, plan, context } = this.#scope;
    if (backend.kind === "TargetGroupName") {
      const arn = context.facts.targetGroupArn(backend.name);
      const evidence = `No target group is called ${quote(backend.name)}.`;
      if (!arn) this.faults.push(new ConditionError("BackendNotFound", evidence, "Create it, or correct the name."));
      return arn;
    }
    const { route } = this.#resolved;
    const group = targetGroupOf({ configuration, route, backend, listenerProtocol, balancer: plan }, context);
    const earlier = this.all.get(group.resourceId);
    if (!earlier) this.all.set(group.resourceId, group);
    else if (!sameValue(serviceOf(earlier), serviceOf(group))) throw sharedIdentity(earlier);
    return group.resourceId;
  }
}
