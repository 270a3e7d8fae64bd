import type { InjectionPoint } from "./points.ts";
import type { Rig } from "./rig.ts";
import type { Stage } from "./stage.ts";

/** Ends where it began, so that it can be repeated. */
export interface Cycle {
  readonly rig: Rig;
  readonly stages: readonly Stage[];
  /** What AWS holds, free of all that differs between two good runs, such as IDs. */
  state(): unknown;
  /** The IDs of what costs money or changes an address when it is made twice. */
  resources(): string[];
  /** Leaves out what another cycle tries, and faults that are documented to change the outcome. */
  readonly tries?: (point: InjectionPoint) => boolean;
}
