import type { DevicePool, Labels, Node, Resources, Taint } from "../../fit/objects.ts";
import type { Instance } from "./group.ts";

/** A real node of the group. */
export interface SampleNode {
  readonly node: Node;
  /** The node's, without those that were set by hand. */
  readonly labels: Labels;
  readonly instance: Instance;
  /** It has had all the time that a node is given to start. */
  readonly mature: boolean;
  /** Known only for nodes that were seen to register. */
  readonly birth: (Pick<Node, "taints" | "labels"> & { readonly revision: string }) | undefined;
  /** Whether its pods show that it was once without the taint. */
  readonly predates: (taint: Taint) => boolean;
  readonly volumeLimits: Resources | undefined;
  /** Undefined while ResourceSlices cannot be read. */
  readonly devicePools: readonly DevicePool[] | undefined;
  /** Whether it is known to have published no device of the driver since it registered. */
  readonly neverRan: (driver: string) => boolean;
}
