import { type Cause, describeChange } from "../../changes/change.ts";
import { narrowTo } from "../diff/inbound.ts";
import { isBindingStep, isCleanUp, type Step, type Wait } from "../diff/step.ts";
import { describeStack } from "../model/stack-id.ts";
import { usesBackendGroup } from "./backend-group.ts";
import { belongsToAnotherShard, brakeOn, driftBrake, isDrift } from "./brakes.ts";
import { forecast } from "./converge.ts";
import type { Observer } from "./observer.ts";
import type { Situation } from "./situation.ts";

export interface StackPlan {
  /** In order, those that follow a wait included. */
  readonly steps: readonly Step[];
  /** Those of `steps` that follow a wait. */
  readonly later: readonly Step[];
  /** What a brake keeps from being written. */
  readonly held: readonly Step[];
  readonly waits: readonly Wait[];
  /** Undefined when nothing can be done. */
  readonly cause?: Cause;
}

/** The steps that shut clients out of a load balancer whose object cannot be applied as a whole. */
export function narrowingOf(observer: Observer, situation: Situation): { steps: Step[]; cause: Cause } {
  const { stack, live, translation, waits } = situation;
  const { allowedSources } = translation;
  const cause = { kind: "edit", detail: `${describeStack(stack)} allows fewer clients` } as const;
  const mayAct = waits.every(({ code }) => code === "DeletionHeld") && !brakeOn(observer, situation);
  const steps = mayAct && allowedSources ? live.securityGroups.flatMap((group) => narrowTo(group, allowedSources)) : [];
  return { steps, cause };
}

/** What the controller would do about a stack, found with reads alone. */
export async function planOf(observer: Observer, situation: Situation): Promise<StackPlan> {
  const { intent } = situation;
  const nothing = { steps: [], later: [], held: [], waits: [] };
  if (belongsToAnotherShard(observer, situation)) return nothing;
  if (!intent) {
    const { steps, cause } = narrowingOf(observer, situation);
    return { ...nothing, steps: steps.flatMap((step) => [step, ...(step.next ?? [])]), cause };
  }
  const { cause } = intent;
  const { context, settings } = observer.around;
  const shared = usesBackendGroup(intent.scene.wanted) ? await observer.backendGroup.inspect(context.aws.reads) : {};
  const { now, later, waits } = await forecast(intent.scene);
  const steps = [...(shared.step ? [shared.step] : []), ...now, ...later];
  const onlyReports =
    settings.flag("drift-repair") === "report" &&
    isDrift(observer, situation) &&
    !steps.every((step) => cause.kind === "edit" && (isCleanUp(step) || isBindingStep(step)));
  const brake = brakeOn(observer, situation) ?? (onlyReports ? driftBrake(situation) : undefined);
  if (!brake || steps.length === 0) return { steps, later, held: [], waits, cause };
  return { steps: [], later: [], held: steps, waits: [brake(steps.map(describeChange))], cause };
}
