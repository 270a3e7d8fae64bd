import type { InjectionPoint } from "./points.ts";
import type { Rig } from "./rig.ts";
import type { Stage } from "./stage.ts";

export interface Injection {
  /** Ends the fault, and tells whether it struck. Throws if the controller misbehaved under it. */
  finish(): Promise<boolean>;
}

export interface InjectionContext {
  readonly rig: Rig;
  readonly stage: Stage;
  readonly point: InjectionPoint;
  /** Resolves when the stage has been set off. */
  readonly acted: Promise<unknown>;
}
