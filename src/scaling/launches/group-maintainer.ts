import type { ObjectRef } from "../../api/ref.ts";
import { AwsError, explainFailure } from "../../aws/errors.ts";
import type { Change } from "../../changes/change.ts";
import type { Problem } from "../../changes/problem.ts";
import type { ProblemCode } from "../../changes/reasons/index.ts";
import { minutes, seconds } from "../../common/clock.ts";
import { RetryTracker } from "../../common/retry-tracker.ts";
import { consoleOutputCommand } from "../groups/decide/commands.ts";
import { type ChangeReason, groupChanges, type NodeGroup } from "../groups/index.ts";
import { type BackoffInput, backOffGroup } from "./decide/backoff.ts";
import type { CapacityMismatch } from "./decide/capacity-mismatches.ts";
import type { CapacityRollback } from "./decide/record.ts";
import { type UnregisteredInstance, unregisteredCauses } from "./decide/unregistered.ts";
import { because, type LaunchDeps } from "./deps.ts";
import { rollBackCapacity } from "./rollback.ts";
import { terminateRecorded } from "./terminate.ts";

/** The writes that add no node. */
export interface MaintenancePlan {
  readonly unregistered: readonly UnregisteredInstance[];
  /** The groups whose AZRebalance is to be suspended. */
  readonly rebalancing: readonly NodeGroup[];
  readonly capacityMismatches: readonly CapacityMismatch[];
}

const joinAdvice =
  "Check its user data, its role's access and its subnet's routes. AWS keeps its console output for a short while: ";

/** Most failures are brief, and a rollback cannot wait long. */
const firstRetryMs = seconds(5);

const suspension = (subject: ObjectRef): ChangeReason => ({
  cause: { kind: "drift", detail: "--suspend-az-rebalance is set" },
  subject,
});

const overweight = "AWS launched an instance that weighs more than was asked for, and could not later remove it by ID";

export function maintenanceChanges(
  { unregistered, rebalancing, capacityMismatches }: MaintenancePlan,
  subject: ObjectRef,
): Change[] {
  return [
    ...unregistered.map(({ group, instance, fault }) =>
      groupChanges.terminate(group, instance.id, because(unregisteredCauses[fault], subject)),
    ),
    ...capacityMismatches.map(({ group, ...size }) =>
      groupChanges.setDesired(group, size, because(overweight, subject)),
    ),
    ...rebalancing.map(({ name }) => groupChanges.suspendRebalancing(name, suspension(subject))),
  ];
}

interface Task {
  readonly code: ProblemCode;
  /** What is the case for as long as it fails. It also tells one task from another. */
  readonly what: string;
  readonly work: () => Promise<unknown>;
}

/** Carries out maintenance. A task that AWS refuses is a Problem, is backed off, and never holds up the others. */
export class GroupMaintainer {
  readonly #deps: LaunchDeps;
  readonly #failed: RetryTracker<{ problem: Problem; isDenied: boolean }>;

  constructor(deps: LaunchDeps) {
    this.#deps = deps;
    this.#failed = new RetryTracker(deps.clock, (failures, { isDenied }) =>
      failures === 1 ? firstRetryMs : minutes(isDenied ? 10 : 1),
    );
  }

  /** @returns how many instances were terminated for never joining */
  async run(input: BackoffInput, { unregistered, rebalancing, capacityMismatches }: MaintenancePlan): Promise<number> {
    const { writer, statusRef, store, reporter } = this.#deps;
    let terminated = 0;
    const tasks = [
      ...unregistered.map(
        (each): Task => ({
          code: "DeleteUnregisteredFailed",
          what: `Instance ${each.instance.id} of group ${each.group} stays`,
          work: async () => {
            await this.#terminate(input, each);
            terminated += each.fault === "neverJoined" ? 1 : 0;
          },
        }),
      ),
      ...store.record.withdrawals.map((rollback) => this.#rollbackTask(rollback)),
      ...capacityMismatches.map(
        ({ group, ...size }): Task => ({
          code: "FailedToScaleUpGroup",
          what: `Group ${group} has more capacity than its desired size`,
          work: () => writer.setDesired(group, size, because(overweight, statusRef)),
        }),
      ),
      ...rebalancing.map(
        ({ name }): Task => ({
          code: "FailedToSuspendRebalancing",
          what: `Group ${name} still rebalances`,
          work: () => writer.suspendRebalancing(name, suspension(statusRef)),
        }),
      ),
    ];
    for (const key of this.#failed.keys()) if (!tasks.some(({ what }) => what === key)) this.#failed.delete(key);
    for (const task of tasks) if (this.#failed.isDue(task.what)) await this.#attempt(task);
    reporter.report(
      "upkeep",
      [...this.#failed.values()].map(({ cause }) => cause.problem),
    );
    return terminated;
  }

  #rollbackTask(rollback: CapacityRollback): Task {
    const { reporter, statusRef } = this.#deps;
    const kept = rollback.units > 0 ? "a desired size that AWS cannot fill" : "its protection from scale-in";
    const what = `Group ${rollback.group} keeps ${kept}`;
    const work = async (): Promise<void> => {
      const obstacle = await rollBackCapacity(this.#deps, rollback);
      if (obstacle) reporter.warn(statusRef, "FailedToRevertScaleUp", `${what}. ${obstacle}`);
    };
    return { code: "FailedToRevertScaleUp", what, work };
  }

  async #terminate(input: BackoffInput, { group, instance, launch, fault }: UnregisteredInstance): Promise<void> {
    const { statusRef, store, reporter } = this.#deps;
    await terminateRecorded(this.#deps, {
      group,
      instanceId: instance.id,
      ...because(unregisteredCauses[fault], statusRef),
    });
    const message = `Terminated instance ${instance.id} of group ${group}, as ${unregisteredCauses[fault]}.`;
    reporter.note(statusRef, "DeleteUnregistered", message);
    if (fault !== "neverJoined") return;
    const cause = { code: "timeout", why: "its instances do not join the cluster", zones: [] };
    store.edit((draft) => backOffGroup(draft, input, { group, id: launch }, cause));
    reporter.warnOf({
      code: "ScaleUpTimedOut",
      subject: statusRef,
      evidence: `Group ${group} backs off, as an instance never joined.`,
      remedy: [joinAdvice, consoleOutputCommand(instance.id)],
    });
  }

  async #attempt({ code, what, work }: Task): Promise<void> {
    try {
      await work();
      this.#failed.delete(what);
    } catch (error) {
      if (!(error instanceof AwsError)) throw error;
      const { evidence, remedy } = explainFailure(error);
      const problem = { code, subject: this.#deps.statusRef, evidence: `${what}. ${evidence}`, remedy };
      this.#failed.fail(what, { problem, isDenied: error.kind === "denied" });
    }
  }
}
