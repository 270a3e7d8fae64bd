import type { Pod } from "../../fit/index.ts";
import { simulateDrain } from "../../fit/simulate-drain.ts";
import { isInterrupted } from "../../groups/decide/interruption-notice.ts";
import type { ClusterReadiness } from "../../launches/decide/readiness.ts";
import type { ScaleUpInput } from "./input.ts";

/**
 * Imagines the nodes that AWS is about to take empty, so that room is bought before their pods are evicted.
 * It needs an open fork.
 * @returns by node name, the pending pods that will replace them
 */
export function podsOnInterruptedNodes({ state, now }: ScaleUpInput, { groups }: ClusterReadiness): Map<string, Pod[]> {
  const displaced = new Map<string, Pod[]>();
  for (const { node } of groups.flatMap(({ members }) => members)) {
    const info = node && isInterrupted(node) ? state.nodes.get(node.name) : undefined;
    if (info === undefined) continue;
    const replaced = simulateDrain(state, info, now).filter(({ owner }) => owner !== undefined);
    displaced.set(
      info.name,
      replaced.map((pod) => ({ ...pod, nodeName: undefined, unschedulable: true })),
    );
  }
  return displaced;
}
