import type { ScalingDeps } from "./deps.ts";
import { optionsOfGroup } from "./down/decide/options.ts";
import type { NodeGroup } from "./groups/index.ts";

/**
 * Whether the user has asked for something that needs prices. Otherwise AWS is not asked for them, since the Cluster
 * Autoscaler's policy does not allow it.
 */
export function usesPrices(
  { options, policy }: Pick<ScalingDeps, "options" | "policy">,
  groups: readonly NodeGroup[],
): boolean {
  return (
    options("prices") !== undefined ||
    options("cost-metrics") ||
    options("expander").includes("price") ||
    groups.some((group) => optionsOfGroup(group, policy.groupDefaults).consolidate !== "off")
  );
}
