import {
  LaunchInstancesCommand,
  type LaunchInstancesResult,
  SetDesiredCapacityCommand,
  SetInstanceProtectionCommand,
  SuspendProcessesCommand,
  TerminateInstanceInAutoScalingGroupCommand,
} from "@aws-sdk/client-auto-scaling";
import { type AwsError, codeOf, isAwsError, statusOf } from "../../aws/errors.ts";
import { WriteBlockedError } from "../../aws/policy.ts";
import type { Executor } from "../../changes/executor.ts";
import type { Clock } from "../../common/clock.ts";
import { chunked, unique } from "../../common/collections.ts";
import { messageOf } from "../../common/errors.ts";
import { KeyedMutex } from "../../common/keyed-mutex.ts";
import type { ChangeReason, GroupWriter, Resize, ZonalLaunch, ZonalRequest } from "./api.ts";
import { groupChanges } from "./changes.ts";
import { classifyFailure } from "./decide/failures.ts";
import { capacityOf, type Instance, isActive, type NodeGroup } from "./decide/group.ts";
import { type GroupWrite, longestLagMs, type RecentWrite } from "./decide/recent-writes.ts";
import type { GroupCache } from "./group-cache.ts";
import { isTransient } from "./lookups.ts";

const zonalActions = ["autoscaling:LaunchInstances", "ec2:CreateFleet"];
const mostProtectedAtOnce = 50;

function denial(message: string): ZonalLaunch {
  const named = /perform: ([\w-]+:\w+)/.exec(message)?.[1];
  return { outcome: "denied", actions: unique([...zonalActions, named ?? []].flat()), message };
}

/** AWS does not document its codes for these cases, so the group's state has to tell them apart. */
function refusal(error: AwsError, group: NodeGroup, { zone, units }: ZonalRequest): ZonalLaunch {
  const { message } = error;
  if (error.kind === "denied") return denial(message);
  if (isTransient(error)) return { outcome: "unknown", message };
  const isUntimely =
    group.desired + units > group.maxSize || !group.zones.includes(zone) || group.cannotGrow || group.rolling;
  const saysSo = /Idempotent|InProgress|LimitExceeded|\bmax|suspend|refresh|zonal shift/i.test(message);
  return { outcome: isUntimely || saysSo ? "rejected" : "unsupported", message };
}

function answerOf(result: LaunchInstancesResult, group: NodeGroup, zone: string): ZonalLaunch {
  const instances = (result.Instances ?? []).flatMap(({ InstanceIds = [], InstanceType: type, AvailabilityZone }) => {
    const offering = group.offerings.find((one) => one.type.name === type);
    return InstanceIds.map(
      (id): Instance => ({
        ...{ id, type, zone: AvailabilityZone ?? zone, weight: offering?.weight ?? 1, source: offering?.source.id },
        ...{ phase: "starting", lifecycleState: "Pending", healthy: true, protectedFromScaleIn: false },
      }),
    );
  });
  const failures = (result.Errors ?? []).map(({ ErrorMessage = "", AvailabilityZone = zone, ErrorCode }) =>
    classifyFailure(ErrorMessage, AvailabilityZone, ErrorCode),
  );
  const denied = failures.find(({ code }) => /^(Unauthorized|AccessDenied)/.test(code));
  if (denied && instances.length === 0) return denial(denied.message);
  const [first] = failures;
  if (first && instances.length === 0 && failures.every(({ kind }) => kind === "configuration")) {
    // The fault may be this call's alone. If it is the group's, raising the desired capacity shows that too.
    return {
      outcome: /^Max/.test(first.code) ? "rejected" : "unsupported",
      message: `${first.code}: ${first.message}`,
    };
  }
  return { outcome: "answered", instances, failures };
}

/** The SDK repeats a call whose reply was lost, and a second termination might lower the desired capacity again. */
function terminateOnce(InstanceId: string, decrement: boolean): TerminateInstanceInAutoScalingGroupCommand {
  const command = new TerminateInstanceInAutoScalingGroupCommand({
    InstanceId,
    ShouldDecrementDesiredCapacity: decrement,
  });
  command.middlewareStack.add(
    (next) => (args) =>
      next(args).catch((error: unknown) => {
        const wasRefused = error instanceof WriteBlockedError || (statusOf(error) ?? 500) < 500;
        throw wasRefused ? error : new Error(`its outcome is unknown (${codeOf(error)}: ${messageOf(error)})`);
      }),
    { step: "finalizeRequest", priority: "low" },
  );
  return command;
}

/** Every write starts from a fresh read, and waits for the group's earlier writes. */
export class Writer implements Omit<GroupWriter, "remember"> {
  readonly #groupCache: GroupCache;
  readonly #executor: Executor;
  readonly #clock: Clock;
  readonly #turns = new KeyedMutex<string>();
  /** By instance: the terminations that may have taken effect, although no listing has shown it. */
  readonly #inDoubt = new Map<string, { readonly error: unknown; readonly until: number }>();

  constructor(groupCache: GroupCache, executor: Executor, clock: Clock) {
    this.#clock = clock;
    this.#groupCache = groupCache;
    this.#executor = executor;
  }

  assume(name: string, writes: readonly RecentWrite[]): void {
    this.#groupCache.assume(name, writes);
  }

  setDesired(name: string, { from, to }: { from: number; to: number }, why: ChangeReason): Promise<Resize> {
    return this.#withGroup(name, async (group): Promise<Resize> => {
      if (!group) return { outcome: "gone" };
      if (group.desired === to) return { outcome: "done", group };
      if (group.desired !== from) return { outcome: "changed", group };
      const exposed = group.instances.filter((one) => one.phase === "running" && !one.protectedFromScaleIn);
      if (to < from && exposed.length > 0) {
        return { outcome: "unprotected", group, instanceIds: exposed.map(({ id }) => id) };
      }
      await this.#resize(group, to, why);
      return { outcome: "done", group: this.#groupCache.group(name) ?? group };
    });
  }

  launchInZone(name: string, request: ZonalRequest, why: ChangeReason): Promise<ZonalLaunch> {
    return this.#withGroup(name, async (group): Promise<ZonalLaunch> => {
      if (!group) return { outcome: "rejected", message: `Group ${name} no longer exists.` };
      const command = new LaunchInstancesCommand({
        AutoScalingGroupName: name,
        AvailabilityZones: [request.zone],
        RequestedCapacity: request.units,
        ClientToken: request.token,
        // The other strategy leaves the zone to AWS.
        RetryStrategy: "none",
      });
      try {
        const change = groupChanges.launchInZone(name, request, why);
        const result = await this.#executor.apply(change, (aws) => aws.autoScaling.send(command));
        const answer = answerOf(result, group, request.zone);
        if (answer.outcome === "answered") await this.#keep(group, answer.instances, why);
        return answer;
      } catch (error) {
        if (!isAwsError(error)) throw error;
        return error.operation === "LaunchInstances"
          ? refusal(error, group, request)
          : { outcome: "unknown", message: error.message };
      }
    });
  }

  protect(name: string, instanceIds: readonly string[], on: boolean, why: ChangeReason): Promise<string[] | "denied"> {
    return this.#withGroup(name, async (group) => {
      // A listing that lags may not show the protection that is to be lifted.
      const due = (group?.instances ?? [])
        .filter(({ phase, protectedFromScaleIn }) => !(on && protectedFromScaleIn) && /running|standby/.test(phase))
        .flatMap(({ id }) => (instanceIds.includes(id) ? id : []));
      try {
        for (const InstanceIds of chunked(due, mostProtectedAtOnce)) {
          const input = { AutoScalingGroupName: name, InstanceIds, ProtectedFromScaleIn: on };
          await this.#executor.apply(groupChanges.protect(name, InstanceIds, on, why), (aws) =>
            aws.autoScaling.send(new SetInstanceProtectionCommand(input)),
          );
          this.#groupCache.wrote(name, ...InstanceIds.map((id): GroupWrite => ({ kind: "protected", id, on })));
        }
        return due;
      } catch (error) {
        // Protection can be done without, but once it is on it must come off.
        if (on && isAwsError(error) && error.kind === "denied") return "denied";
        throw error;
      }
    });
  }

  terminate(name: string, id: string, why: ChangeReason, { replace = false } = {}): Promise<void> {
    const present = (group: NodeGroup | undefined): Instance | undefined =>
      group?.instances.find((instance) => instance.id === id && instance.phase !== "leaving");
    return this.#withGroup(name, async (group) => {
      const instance = present(group);
      if (!group || !instance) return;
      // One on standby is no part of the desired capacity. Nor is one whose replacement AWS has launched already.
      const lowers = !replace && isActive(instance) && capacityOf(group) - instance.weight < group.desired;
      if (lowers) this.#refuseRepeat(id);
      const size = lowers ? { from: group.desired, to: group.desired - instance.weight } : undefined;
      try {
        await this.#executor.apply(groupChanges.terminate(name, id, why, size), (aws) =>
          aws.autoScaling.send(terminateOnce(id, lowers)),
        );
      } catch (error) {
        this.#noteDoubt(id, error);
        if (error instanceof WriteBlockedError || present(await this.#groupCache.read(name).catch(() => group)))
          throw error;
        return;
      }
      this.#groupCache.wrote(
        name,
        { kind: "terminated", id },
        ...(size ? [{ kind: "resized", ...size } as const] : []),
      );
    });
  }

  suspendRebalancing(name: string, why: ChangeReason): Promise<void> {
    return this.#withGroup(name, async (group) => {
      if (!group?.rebalances) return;
      // Without the list, AWS would suspend every process.
      const command = new SuspendProcessesCommand({ AutoScalingGroupName: name, ScalingProcesses: ["AZRebalance"] });
      await this.#executor.apply(groupChanges.suspendRebalancing(name, why), (aws) => aws.autoScaling.send(command));
      await this.#groupCache.read(name);
    });
  }

  #noteDoubt(id: string, error: unknown): void {
    if (!isAwsError(error) || error.kind !== "unavailable") return;
    this.#inDoubt.set(id, { error, until: this.#clock.now() + longestLagMs });
  }

  /** A listing may lag, and a repeat that lowered the desired capacity twice would have AWS terminate a busy node. */
  #refuseRepeat(id: string): void {
    for (const [each, { until }] of this.#inDoubt) if (this.#clock.now() >= until) this.#inDoubt.delete(each);
    const doubt = this.#inDoubt.get(id);
    if (doubt) throw doubt.error;
  }

  #withGroup<T>(name: string, work: (group: NodeGroup | undefined) => Promise<T>): Promise<T> {
    return this.#turns.run(name, async () => work(await this.#groupCache.read(name)));
  }

  async #resize({ name, desired: from }: NodeGroup, to: number, why: ChangeReason): Promise<void> {
    const input = { AutoScalingGroupName: name, DesiredCapacity: to, HonorCooldown: false };
    try {
      await this.#executor.apply(groupChanges.setDesired(name, { from, to }, why), (aws) =>
        aws.autoScaling.send(new SetDesiredCapacityCommand(input)),
      );
    } catch (error) {
      const after = isTransient(error) ? await this.#groupCache.read(name).catch(() => undefined) : undefined;
      if (after?.desired !== to) throw error;
    }
    this.#groupCache.wrote(name, { kind: "resized", from, to });
  }

  /**
   * AWS implies that a launch raises the desired capacity, but does not say so, and a surplus would be scaled in.
   * Raising it to no more than the instances that exist cannot count a launch twice.
   */
  async #keep(before: NodeGroup, instances: readonly Instance[], why: ChangeReason): Promise<void> {
    if (instances.length === 0) return;
    this.#groupCache.wrote(before.name, ...instances.map((instance): GroupWrite => ({ kind: "launched", instance })));
    const after = await this.#groupCache.read(before.name);
    if (!after) return;
    const due = Math.min(capacityOf(after), before.desired + capacityOf({ instances }), after.maxSize);
    if (after.desired < due) await this.#resize(after, due, why);
  }
}
