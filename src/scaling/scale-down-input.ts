import type { Turn } from "./down/index.ts";
import { gibibyte, type ScalingOptions } from "./flags.ts";
import { isActive } from "./groups/index.ts";
import type { GroupCensus } from "./launches/decide/readiness.ts";
import type { Ledger } from "./launches/decide/record.ts";
import type { Situation } from "./up/decide/input.ts";
import type { Plan } from "./up/decide/plan.ts";

function holdOn({ group, launches }: GroupCensus, { withdrawals }: Ledger): string | undefined {
  if (group.rolling !== undefined) return group.rolling;
  if (group.suspended.includes("Terminate")) return "its Terminate process is suspended";
  if (launches.some(({ stage }) => stage === "unsent")) return "the outcome of a launch is still unknown";
  return withdrawals.some((each) => each.group === group.name) ? "unfilled capacity is being withdrawn" : undefined;
}

/**
 * What scale-down must know of scale-up's pass.
 * @param grewAt when each group last grew in this term. The ledger knows of earlier terms.
 */
export function turnOf(
  { ledger, stale }: Situation,
  { census, reserved }: Plan,
  options: ScalingOptions,
  grewAt: ReadonlyMap<string, number>,
): Turn {
  const groups = census.groups.map((each) => {
    const { name, minSize, desired, tags, rebalances } = each.group;
    const members = each.members.map(({ instance, node }) => ({
      instanceId: instance.id,
      zone: instance.zone,
      nodeName: node?.name,
      weight: instance.weight,
      active: isActive(instance),
    }));
    const grew = grewAt.get(name) ?? each.launches.findLast(({ instances }) => instances.length > 0)?.openedAt;
    return { name, minSize, desired, tags, rebalances, members, hold: holdOn(each, ledger), grewAt: grew };
  });
  const minimums = { cores: options("cores-total").min, memoryBytes: options("memory-total").min * gibibyte };
  return { groups, hold: stale ?? census.halt, reserved, minimums };
}
