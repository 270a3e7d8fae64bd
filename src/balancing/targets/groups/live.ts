import { DescribeTargetHealthCommand } from "@aws-sdk/client-elastic-load-balancing-v2";
import type { Binding } from "../../../api/binding.ts";
import type { LiveTarget } from "../../../api/targets.ts";
import type { AwsClients } from "../../../aws/clients.ts";
import { roleOf, targetGroupsBy, toLiveTarget } from "../../../aws/elb.ts";
import type { Clock } from "../../../common/clock.ts";
import { unique } from "../../../common/collections.ts";
import { targetKey } from "../decide/desired-targets.ts";
import type { GroupFacts } from "../decide/validity.ts";
import { readLagMs } from "../deps.ts";

export async function readGroupFacts(aws: AwsClients, binding: Binding): Promise<GroupFacts> {
  const { targetGroupARN: arn, targetGroupName: name = "" } = binding.spec;
  const [group] = await targetGroupsBy(
    aws.as(roleOf(binding)),
    arn ? { TargetGroupArns: [arn] } : { Names: [name.trim()] },
  );
  if (!group?.TargetGroupArn) throw new Error(`DescribeTargetGroups gave neither ${arn || name} nor an error`);
  return {
    arn: group.TargetGroupArn,
    targetType: group.TargetType ?? "instance",
    protocol: group.Protocol,
    ipAddressType: group.IpAddressType ?? "ipv4",
    vpcId: group.VpcId,
  };
}

/** Those that are in only one of the two. */
function differences(a: readonly string[], b: readonly string[]): string[] {
  const [inA, inB] = [new Set(a), new Set(b)];
  return [...a.filter((key) => !inB.has(key)), ...b.filter((key) => !inA.has(key))];
}

/** One group's targets, as last read and since written, so that a change of endpoints needs no read. */
export class LiveTargets {
  /** Undefined until they are read. By `targetKey`. */
  targets: Map<string, LiveTarget> | undefined;
  /** The targets that someone else registered or deregistered. */
  readonly tampered = new Set<string>();
  /** When a read first showed that no rule names a group that had been serving. */
  unusedSince: number | undefined;
  readAt = Number.NEGATIVE_INFINITY;
  readonly #clock: Clock;
  readonly #writtenAt = new Map<string, number>();

  /** What an earlier leader left, until the first read. */
  #baseline: readonly string[] | undefined;

  constructor(clock: Clock, baseline?: readonly string[]) {
    this.#baseline = baseline;
    this.#clock = clock;
  }

  async read(aws: AwsClients, binding: Binding): Promise<void> {
    const askedAt = this.#clock.now();
    const command = new DescribeTargetHealthCommand({ TargetGroupArn: binding.spec.targetGroupARN });
    const { TargetHealthDescriptions = [] } = await aws.as(roleOf(binding)).elb.send(command);
    if (askedAt < this.readAt) return;
    const found = TargetHealthDescriptions.map(toLiveTarget).filter(({ state }) => state !== "draining");
    const targets = new Map(found.map((target) => [targetKey(target), target]));
    this.#expire(askedAt);
    for (const key of this.targets ? unique([...this.targets.keys(), ...targets.keys()]) : []) {
      const cached = this.targets?.get(key);
      if (targets.has(key) === (cached !== undefined)) continue;
      if (!this.#writtenAt.has(key)) this.tampered.add(key);
      else if (cached) targets.set(key, cached);
      else targets.delete(key);
    }
    if (this.#baseline) for (const key of differences(this.#baseline, [...targets.keys()])) this.tampered.add(key);
    this.#baseline = undefined;
    const wasServing = [...(this.targets?.values() ?? [])].some(({ state }) => state === "healthy");
    const isUnused = found.every(({ state }) => state === "unused");
    this.unusedSince = isUnused ? (wasServing ? askedAt : this.unusedSince) : undefined;
    this.targets = targets;
    this.readAt = askedAt;
  }

  /** The targets as they would be if nobody else had changed them. */
  untampered(): string[] {
    return differences([...(this.targets?.keys() ?? [])], [...this.tampered]);
  }

  record(key: string, target: LiveTarget | undefined): void {
    if (target) this.targets?.set(key, target);
    else this.targets?.delete(key);
    this.tampered.delete(key);
    this.#writtenAt.delete(key);
    this.#writtenAt.set(key, this.#clock.now());
    // A read may wait for minutes under the rate limit, and must still meet the writes that were made meanwhile.
    this.#expire(this.#clock.now() - 600_000);
  }

  /** After a call whose effect is unknown, only a read can tell. */
  forget(): void {
    this.targets = undefined;
  }

  #expire(askedAt: number): void {
    for (const [key, at] of this.#writtenAt) {
      if (at >= askedAt - readLagMs) return;
      this.#writtenAt.delete(key);
    }
  }
}
