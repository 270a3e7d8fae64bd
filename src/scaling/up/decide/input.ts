import type { ObjectRef } from "../../../api/ref.ts";
import type { ImaginaryPods } from "../../fit/imaginary.ts";
import type { Pod } from "../../fit/index.ts";
import type { LaunchInput } from "../../launches/decide/input.ts";
import type { Prices } from "../../prices/decide/prices.ts";
import type { ServedZones } from "../../traffic/decide/served-zones.ts";
import type { ScaleUpOptions } from "./options.ts";
import type { Priorities } from "./priorities.ts";
import type { NodeQuota } from "./quotas.ts";

/**
 * By group, the UIDs of the pods that await its new nodes, one node's after another's. The price expander packs more
 * tightly than first-fit decreasing does, so in any other order some would be left over. It is not stored.
 */
export type PackedPods = ReadonlyMap<string, readonly string[]>;

/** What scale-up decides from, beside the launch record. Planning changes only the open fork of `state`. */
export interface ScaleUpInput extends LaunchInput {
  readonly policy: ScaleUpOptions;
  /** Undefined for a pod that its load balancers, if it has any, may reach anywhere. */
  readonly servedZones: (pod: Pod) => ServedZones | undefined;
  readonly priorities: Priorities | undefined;
  readonly prices: Prices;
  /** In the order in which they get room. */
  readonly imaginary?: readonly ImaginaryPods[];
  /** As the previous plan returned it. */
  readonly packed?: PackedPods;
  /** The atomic holders that have not got all their room, and are not being tried now. */
  readonly abandoned?: readonly ObjectRef[];
  readonly quotas?: readonly NodeQuota[];
  /** Ties are broken at random, and in the same way for the same seed. */
  readonly seed: string;
}
