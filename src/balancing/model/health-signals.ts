/** What stacks and targets tell each other about the health of target groups, by ARN. One leader runs both. */
export class HealthSignals {
  /** The groups that were last seen with a healthy target. */
  readonly healthy = new Set<string>();
  /** Called after a write that may change the health of a group's targets. */
  recheck: (arn: string) => void = () => {};
}
