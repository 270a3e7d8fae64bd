import type { ScaleDownGroups } from "./down/decide/input.ts";
import { gibibyte, type ScalingOptions } from "./flags.ts";
import { isActive } from "./groups/index.ts";
import type { GroupReadiness } from "./launches/decide/readiness.ts";
import { isForMove, type Launch, type LaunchRecord } from "./launches/decide/record.ts";
import type { ScaleUpInput } from "./up/decide/input.ts";
import type { ScaleUpPlan } from "./up/decide/plan.ts";

function holdOn({ group, launches }: GroupReadiness, { withdrawals }: LaunchRecord): string | undefined {
  if (group.rolling !== undefined) return group.rolling;
  if (group.suspended.includes("Terminate")) return "its Terminate process is suspended";
  if (launches.some(({ stage }) => stage === "unsent")) return "the outcome of a launch is still unknown";
  return withdrawals.some((each) => each.group === group.name) ? "unfilled capacity is being rolled back" : undefined;
}

/** A move's launch says nothing of demand, and must not put off scale-down. */
const isGrowth = (launch: Launch): boolean => launch.instances.length > 0 && !isForMove(launch);

/**
 * What scale-down must know of scale-up's plan.
 * @param grewAt when each group last grew under this leader. The launch record knows of earlier ones.
 */
export function scaleDownInputOf(
  { stale }: Pick<ScaleUpInput, "stale">,
  { record, readiness, reserved, holding, undone }: ScaleUpPlan,
  options: ScalingOptions,
  grewAt: ReadonlyMap<string, number>,
): ScaleDownGroups {
  const groups = readiness.groups.map((each) => {
    const { name, minSize, desired, tags, rebalances } = each.group;
    const members = each.members.map(({ instance, node }) => ({
      instanceId: instance.id,
      zone: instance.zone,
      nodeName: node?.name,
      weight: instance.weight,
      active: isActive(instance),
    }));
    const grew = grewAt.get(name) ?? each.launches.findLast(isGrowth)?.openedAt;
    return { name, minSize, desired, tags, rebalances, members, hold: holdOn(each, record), grewAt: grew };
  });
  const minimums = { cores: options("cores-total").min, memoryBytes: options("memory-total").min * gibibyte };
  return { groups, hold: stale ?? readiness.halt, reserved, minimums, imaginary: holding, undone };
}
