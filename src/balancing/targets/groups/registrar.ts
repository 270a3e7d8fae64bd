import { DeregisterTargetsCommand, RegisterTargetsCommand } from "@aws-sdk/client-elastic-load-balancing-v2";
import type { Binding } from "../../../api/binding.ts";
import type { Target, TargetHealth } from "../../../api/targets.ts";
import { roleOf } from "../../../aws/elb.ts";
import { type AwsError, explainFailure, isAwsError } from "../../../aws/errors.ts";
import { type Cause, describeChange } from "../../../changes/change.ts";
import type { Problem } from "../../../changes/problem.ts";
import { backoffDelay } from "../../../common/backoff.ts";
import type { Clock } from "../../../common/clock.ts";
import { chunked, groupBy, keepKeys } from "../../../common/collections.ts";
import { RetryTracker } from "../../../common/retry-tracker.ts";
import { listInWords } from "../../../common/text.ts";
import type { LeaderContext } from "../../../runtime/controller.ts";
import { type DesiredTarget, targetKey } from "../decide/desired-targets.ts";
import { type TargetOperation, targetChange } from "../decide/plan.ts";
import { zoneOf } from "../decide/problems.ts";
import type { LiveTargets } from "./live.ts";
import type { VpcRanges } from "./vpc-ranges.ts";

interface Call {
  readonly operation: TargetOperation;
  readonly binding: Binding;
  readonly cause: Cause;
}

type ZonedTarget = DesiredTarget & { readonly zone?: string };

const targetsPerCall = 200;
/** Enough to find one bad target in a full call. Any that are left wait for their retry. */
const mostSplits = 8;

const registering: TargetHealth = {
  state: "initial",
  reason: "Elb.RegistrationInProgress",
  description: "Target registration is in progress",
};

/** Registers and deregisters one group's targets, so that one which AWS refuses keeps no other out. */
export class Registrar {
  readonly #leader: LeaderContext;
  readonly #clock: Clock;
  readonly #live: LiveTargets;
  readonly #ranges: VpcRanges;
  readonly #refusals: RetryTracker<AwsError>;
  #needsRealZones = false;

  constructor(leader: LeaderContext, clock: Clock, live: LiveTargets, ranges: VpcRanges) {
    this.#leader = leader;
    this.#clock = clock;
    this.#live = live;
    this.#ranges = ranges;
    this.#refusals = new RetryTracker(clock, (failures) => backoffDelay({ baseMs: 2000, maxMs: 60_000 }, failures));
  }

  get isAtQuota(): boolean {
    return [...this.#refusals.values()].some(({ cause }) => cause.code === "TooManyTargets");
  }

  get retryAt(): number | undefined {
    return this.#refusals.nextRetryAt();
  }

  refusalOf(target: Target): AwsError | undefined {
    return this.#refusals.get(targetKey(target))?.cause;
  }

  /** Forgets the refusals of all targets but those that still have to be written. */
  keepRefusalsOf(targets: readonly Target[]): void {
    keepKeys(this.#refusals, new Set(targets.map(targetKey)));
  }

  problems(subject: Binding, isOwn: (key: string) => boolean): Problem[] {
    const own = [...this.#refusals].filter(([key]) => isOwn(key));
    return [...groupBy(own, ([, { cause }]) => cause.code).values()].flatMap((refused) => {
      const error = refused[0]?.[1].cause;
      if (!error) return [];
      const { evidence, remedy } = explainFailure(error);
      const hint = subject.spec.targetType === "instance" ? " Targets of type ip, or a nodeSelector, need fewer." : "";
      return {
        code: "TargetRefused",
        subject,
        evidence: `AWS refuses ${listInWords(refused.map(([key]) => key).sort(), "and", 5)}: ${evidence}`,
        remedy: error.kind === "quota" ? remedy + hint : `${remedy} The other targets are not affected.`,
      };
    });
  }

  async register(binding: Binding, targets: readonly DesiredTarget[], cause: Cause): Promise<void> {
    const due = this.#due(targets);
    if (due.length === 0) return;
    const addresses = binding.spec.targetType === "ip" ? due.map(({ id }) => id) : [];
    const outside = addresses.length > 0 ? await this.#ranges.outside(binding, addresses) : undefined;
    const zoned = due.map((target) => (outside?.has(target.id) ? { ...target, zone: "all" } : target));
    await this.#write({ operation: "RegisterTargets", binding, cause }, zoned);
  }

  async deregister(binding: Binding, targets: readonly ZonedTarget[], cause: Cause): Promise<void> {
    const due = this.#due(targets);
    if (due.length === 0) return;
    await this.#write({ operation: "DeregisterTargets", binding, cause }, due);
    for (const [key, refusal] of this.#refusals) {
      if (refusal.cause.kind === "quota") this.#refusals.set(key, { ...refusal, retryAt: this.#clock.now() });
    }
  }

  #due<T extends Target>(targets: readonly T[]): T[] {
    return targets.filter((target) => this.#refusals.isDue(targetKey(target)));
  }

  async #write(call: Call, targets: readonly ZonedTarget[]): Promise<void> {
    const wasRefused = (target: Target): boolean => this.#refusals.has(targetKey(target));
    const batches = [targets.filter((one) => !wasRefused(one)), targets.filter(wasRefused)].flatMap((part) =>
      chunked(part, targetsPerCall),
    );
    let splits = 0;
    for (let batch = batches.shift(); batch; batch = batches.shift()) {
      const error = await this.#send(call, batch);
      if (!error) continue;
      if (batch.length > 1 && splits++ < mostSplits) {
        batches.unshift(...split(batch, error));
        continue;
      }
      this.#refuse(call, error.code === "TooManyTargets" ? [...batch, ...batches.splice(0).flat()] : batch, error);
    }
  }

  #refuse({ operation }: Call, targets: readonly Target[], error: AwsError): void {
    for (const key of targets.map(targetKey)) {
      // AWS itself deregisters an instance that has been terminated.
      if (operation === "DeregisterTargets" && error.code === "InvalidTarget" && targets.length === 1) {
        this.#live.record(key, undefined);
      } else {
        this.#refusals.fail(key, error);
      }
    }
  }

  /** The result is AWS's error for one of the targets. A failure of the call as such is thrown. */
  async #send(call: Call, given: readonly ZonedTarget[]): Promise<AwsError | undefined> {
    const { operation, binding, cause } = call;
    const targets = given.map((target) => ({ id: target.id, port: target.port, zone: this.#zoneOf(target) }));
    const Targets = targets.map(({ id, port, zone }) => ({ Id: id, Port: port, AvailabilityZone: zone }));
    const input = { TargetGroupArn: binding.spec.targetGroupARN, Targets };
    const change = targetChange(operation, binding, targets, cause);
    const isRegistration = operation === "RegisterTargets";
    try {
      await this.#leader.executor.apply(change, (aws) => {
        const { elb } = aws.as(roleOf(binding));
        return isRegistration
          ? elb.send(new RegisterTargetsCommand(input))
          : elb.send(new DeregisterTargetsCommand(input));
      });
    } catch (error) {
      if (isAwsError(error) && error.kind === "unavailable") this.#live.forget();
      if (!isAwsError(error) || (error.kind !== "invalid" && error.kind !== "quota")) throw error;
      if (this.#needsRealZones || !/must specify an Availability Zone/i.test(error.detail)) return error;
      this.#needsRealZones = true;
      return this.#send(call, given);
    }
    for (const target of targets) {
      this.#refusals.delete(targetKey(target));
      this.#live.record(targetKey(target), isRegistration ? { ...target, ...registering } : undefined);
    }
    if (cause.kind === "drift") {
      this.#leader.reporter.warn(
        binding,
        "DriftRepaired",
        `Ballast had to ${describeChange(change)}, because ${cause.detail}.`,
      );
    }
    return undefined;
  }

  /** A group without cross-zone balancing does not take `all`. */
  #zoneOf(target: ZonedTarget): string | undefined {
    return target.zone === "all" && this.#needsRealZones ? (zoneOf(target) ?? target.zone) : target.zone;
  }
}

/** AWS usually names the targets that it rejects. Otherwise they are found by halving. */
function split<T extends Target>(batch: readonly T[], error: AwsError): T[][] {
  const words = new Set(error.detail.split(/[\s'",[\]()]+/).map((word) => word.replace(/\.$/, "")));
  const named = batch.filter(({ id }) => words.has(id));
  if (named.length === 0 || named.length === batch.length) return chunked(batch, Math.ceil(batch.length / 2));
  return [batch.filter(({ id }) => !words.has(id)), named];
}
