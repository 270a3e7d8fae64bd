export interface Stage {
  readonly name: string;
  /** Must not wait for the controller, which a fault may be holding. */
  act(): Promise<unknown>;
  /** Throws until the controller has finished. */
  isDone(): unknown;
  /** What must hold after every write. */
  readonly holds?: () => boolean;
  /** Deletes an object that the stage depends on, and makes it again under its name. */
  readonly recreate?: () => Promise<unknown>;
  /** `act` restarts the controller, so there are no watches or leaders to inject faults into. */
  readonly restarts?: boolean;
}
