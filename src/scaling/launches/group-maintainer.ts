import type { ObjectRef } from "../../api/ref.ts";
import { AwsError, explainFailure } from "../../aws/errors.ts";
import type { Change } from "../../changes/change.ts";
import type { Problem } from "../../changes/problem.ts";
import type { ProblemCode } from "../../changes/reasons/index.ts";
import type { Reporter } from "../../changes/reporter.ts";
import { minutes, seconds } from "../../common/clock.ts";
import { type ChangeReason, groupChanges, type NodeGroup } from "../groups/index.ts";
import type { ScaleUpInput } from "../up/decide/input.ts";
import type { CapacityMismatch } from "./decide/capacity-mismatches.ts";
import { backOffGroup } from "./decide/track.ts";
import { type UnregisteredInstance, unregisteredCauses } from "./decide/unregistered.ts";
import { because, type LaunchDeps } from "./deps.ts";
import { rollBackCapacity } from "./rollback.ts";
import { terminateRecorded } from "./terminate.ts";

/** The writes that buy nothing. */
export interface MaintenancePlan {
  readonly unregistered: readonly UnregisteredInstance[];
  /** The groups whose AZRebalance is to be suspended. */
  readonly rebalancing: readonly NodeGroup[];
  readonly capacityMismatches: readonly CapacityMismatch[];
}

const joinAdvice =
  "Read the instance's console output, and check its user data, its role's access and its subnet's routes.";

/** Most failures pass at once, and a withdrawal cannot wait long. */
const firstRestMs = seconds(5);

const suspension = (subject: ObjectRef): ChangeReason => ({
  cause: { kind: "drift", detail: "--suspend-az-rebalance is set" },
  subject,
});

const overfilled = "AWS launched an instance that weighs more than was asked for, and could not later remove it by ID";

export function maintenanceChanges(
  { unregistered, rebalancing, capacityMismatches }: MaintenancePlan,
  subject: ObjectRef,
): Change[] {
  return [
    ...unregistered.map(({ group, instance, fault }) =>
      groupChanges.terminate(group, instance.id, because(unregisteredCauses[fault], subject)),
    ),
    ...capacityMismatches.map(({ group, ...size }) =>
      groupChanges.setDesired(group, size, because(overfilled, subject)),
    ),
    ...rebalancing.map(({ name }) => groupChanges.suspendRebalancing(name, suspension(subject))),
  ];
}

/** Does the chores. One that AWS refuses stands as a Problem and rests, and never holds up the others. */
export class GroupMaintainer {
  readonly #deps: LaunchDeps;
  readonly #reporter: Reporter;
  #failed = new Map<string, { problem: Problem; retryAt: number }>();

  constructor(deps: LaunchDeps, reporter: Reporter) {
    this.#deps = deps;
    this.#reporter = reporter;
  }

  /** @returns how many instances were terminated for never joining */
  async run(input: ScaleUpInput, { unregistered, rebalancing, capacityMismatches }: MaintenancePlan): Promise<number> {
    const { writer, statusRef, store } = this.#deps;
    const earlier = this.#failed;
    this.#failed = new Map();
    const attempt = (code: ProblemCode, what: string, work: () => Promise<void>): Promise<void> =>
      this.#attempt(earlier, code, what, work);
    let terminated = 0;
    for (const unjoined of unregistered) {
      await attempt(
        "DeleteUnregisteredFailed",
        `Instance ${unjoined.instance.id} of group ${unjoined.group} stays`,
        async () => {
          await this.#terminate(input, unjoined);
          terminated += unjoined.fault === "neverJoined" ? 1 : 0;
        },
      );
    }
    for (const rollback of store.record.withdrawals) {
      const kept = rollback.units > 0 ? "a desired size that AWS cannot fill" : "its protection from scale-in";
      const what = `Group ${rollback.group} keeps ${kept}`;
      await attempt("FailedToRevertScaleUp", what, async () => {
        const obstacle = await rollBackCapacity(this.#deps, rollback);
        if (obstacle) this.#reporter.warn(statusRef, "FailedToRevertScaleUp", `${what}. ${obstacle}`);
      });
    }
    for (const { group, ...size } of capacityMismatches) {
      await attempt("FailedToScaleUpGroup", `Group ${group} has more capacity than its desired size`, async () => {
        await writer.setDesired(group, size, because(overfilled, statusRef));
      });
    }
    for (const { name } of rebalancing) {
      await attempt("FailedToSuspendRebalancing", `Group ${name} still rebalances`, () =>
        writer.suspendRebalancing(name, suspension(statusRef)),
      );
    }
    this.#reporter.report(
      "upkeep",
      [...this.#failed.values()].map(({ problem }) => problem),
    );
    return terminated;
  }

  async #terminate(input: ScaleUpInput, { group, instance, fault }: UnregisteredInstance): Promise<void> {
    const { statusRef } = this.#deps;
    await terminateRecorded(this.#deps, {
      group,
      instanceId: instance.id,
      ...because(unregisteredCauses[fault], statusRef),
    });
    const message = `Terminated instance ${instance.id} of group ${group}, as ${unregisteredCauses[fault]}.`;
    this.#reporter.note(statusRef, "DeleteUnregistered", message);
    if (fault !== "neverJoined") return;
    backOffGroup(input, group, { code: "timeout", why: "its instances do not join the cluster", zones: [] });
    this.#reporter.warn(
      statusRef,
      "ScaleUpTimedOut",
      `Group ${group} backs off, as an instance never joined. ${joinAdvice}`,
    );
  }

  async #attempt(
    earlier: ReadonlyMap<string, { problem: Problem; retryAt: number }>,
    code: ProblemCode,
    what: string,
    work: () => Promise<void>,
  ): Promise<void> {
    const { clock, statusRef } = this.#deps;
    const resting = earlier.get(what);
    if (resting && clock.now() < resting.retryAt) {
      this.#failed.set(what, resting);
      return;
    }
    try {
      await work();
    } catch (error) {
      if (!(error instanceof AwsError)) throw error;
      const { evidence, remedy } = explainFailure(error);
      const problem = { code, subject: statusRef, evidence: `${what}. ${evidence}`, remedy };
      const restMs = resting ? minutes(error.kind === "denied" ? 10 : 1) : firstRestMs;
      this.#failed.set(what, { problem, retryAt: clock.now() + restMs });
    }
  }
}
