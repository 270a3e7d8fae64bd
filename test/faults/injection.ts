import type { Point } from "./points.ts";
import type { Rig } from "./rig.ts";
import type { Stage } from "./stage.ts";

export interface Injection {
  /** Ends the fault, and tells whether it struck. Throws if the controller misbehaved under it. */
  finish(): Promise<boolean>;
}

export interface Occasion {
  readonly rig: Rig;
  readonly stage: Stage;
  readonly point: Point;
  /** Resolves when the stage has been set off. */
  readonly acted: Promise<unknown>;
}
