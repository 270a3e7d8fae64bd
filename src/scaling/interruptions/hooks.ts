import { CompleteLifecycleActionCommand, RecordLifecycleActionHeartbeatCommand } from "@aws-sdk/client-auto-scaling";
import type { ObjectRef } from "../../api/ref.ts";
import { isAwsError } from "../../aws/errors.ts";
import type { Change } from "../../changes/change.ts";
import type { Instance } from "../groups/index.ts";
import type { InterruptionDeps } from "./deps.ts";

/** One termination hook, holding one instance. */
export interface LifecycleAction {
  readonly group: string;
  readonly instanceId: string;
  readonly hook: string;
  readonly subject: ObjectRef;
}

export const isHeld = (instance: Instance | undefined): boolean => instance?.lifecycleState === "Terminating:Wait";

const inputOf = ({
  group,
  instanceId,
  hook,
}: LifecycleAction): { AutoScalingGroupName: string; InstanceId: string; LifecycleHookName: string } => ({
  AutoScalingGroupName: group,
  InstanceId: instanceId,
  LifecycleHookName: hook,
});

function changeOf(
  { group, instanceId, hook, subject }: LifecycleAction,
  operation: string,
  to: string,
  detail: string,
): Change {
  const resource = `instance ${instanceId} of node group ${group}`;
  const differences = [{ field: `lifecycle hook ${hook}`, from: "waiting", to }];
  return { action: "update", operation, resource, differences, cause: { kind: "demand", detail }, subject };
}

/** A hook that has timed out, or that someone else has completed, needs nothing more. */
function unlessOver(error: unknown): void {
  if (!isAwsError(error, "ValidationError") || !/No active Lifecycle Action/i.test(error.detail)) throw error;
}

export async function recordHeartbeat({ executor }: InterruptionDeps, action: LifecycleAction): Promise<void> {
  const change = changeOf(action, "RecordLifecycleActionHeartbeat", "waiting longer", "its node has not drained yet");
  const command = new RecordLifecycleActionHeartbeatCommand(inputOf(action));
  await executor.apply(change, (aws) => aws.autoScaling.send(command)).catch(unlessOver);
}

/** @param detail completes "because ..." */
export async function completeLifecycleAction(
  { executor }: InterruptionDeps,
  action: LifecycleAction,
  detail: string,
): Promise<void> {
  const change = changeOf(action, "CompleteLifecycleAction", "complete", detail);
  const command = new CompleteLifecycleActionCommand({ ...inputOf(action), LifecycleActionResult: "CONTINUE" });
  await executor.apply(change, (aws) => aws.autoScaling.send(command)).catch(unlessOver);
}
