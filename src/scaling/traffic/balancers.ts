import { DescribeTargetHealthCommand } from "@aws-sdk/client-elastic-load-balancing-v2";
import type { Binding } from "../../api/binding.ts";
import type { AwsClients } from "../../aws/clients.ts";
import { balancersBy, roleOf, targetGroupsBy, toLiveTarget } from "../../aws/elb.ts";
import { type AwsError, isAwsError } from "../../aws/errors.ts";
import { type Clock, minutes, seconds } from "../../common/clock.ts";
import { forgetExpired } from "../../common/collections.ts";
import type { TargetHealthResult } from "./decide/drain-blockers.ts";

/** A denied call is not repeated sooner. */
const deniedForMs = minutes(5);
const zonesLastMs = minutes(1);
/** For the groups of pods that are running, of which there may be very many. */
const idleZonesLastMs = minutes(15);
/** No caller accepts an older reading. */
export const oldestReadingMs = seconds(5);

interface Denial {
  readonly error: AwsError;
  readonly at: number;
}

interface Answer<T> {
  readonly at: number;
  readonly value: Promise<T>;
}

/** What the autoscaler reads of Elastic Load Balancing. Callers that ask at about the same time share one call. */
export class Balancers {
  /** By the role that was denied, or "" for Ballast's own. A call that succeeds lifts it. */
  readonly healthDenials = new Map<string, Denial>();
  zoneDenial: Denial | undefined;
  readonly #aws: () => AwsClients;
  readonly #clock: Clock;
  readonly #readings = new Map<string, Answer<TargetHealthResult>>();
  readonly #zoneReads = new Map<string, Answer<void>>();
  readonly #zones = new Map<string, ReadonlySet<string>>();

  constructor(aws: () => AwsClients, clock: Clock) {
    this.#aws = aws;
    this.#clock = clock;
  }

  /** Never throws for what AWS answers. */
  targetsOf(binding: Binding, maxAgeMs: number): Promise<TargetHealthResult> {
    const { targetGroupARN: arn = "", iamRoleArnToAssume: role = "" } = binding.spec;
    if (this.#stands(this.healthDenials.get(role))) return Promise.resolve({ state: "denied" });
    this.#forget(this.#readings, oldestReadingMs);
    return this.#share(this.#readings, arn, maxAgeMs, () => this.#readTargets(binding));
  }

  /** The zones of the group's load balancer, as last read. Undefined when they are unknown, or it has none. */
  zonesOf({ spec }: Binding): ReadonlySet<string> | undefined {
    return this.#zones.get(spec.targetGroupARN ?? "");
  }

  /** Brings `zonesOf` up to date for these bindings, and less often for the `idle` ones. It forgets the others. */
  async readZones(bindings: readonly Binding[], idle: readonly Binding[] = []): Promise<void> {
    // Another account has other names for the same zones.
    const arnOf = ({ spec }: Binding): string | string[] =>
      spec.iamRoleArnToAssume ? [] : (spec.targetGroupARN ?? []);
    const urgent = new Set(bindings.flatMap(arnOf));
    const arns = new Set([...urgent, ...idle.flatMap(arnOf)]);
    this.#forget(this.#zoneReads, idle.length > 0 ? idleZonesLastMs : zonesLastMs);
    for (const arn of this.#zones.keys()) if (!arns.has(arn) && !this.#zoneReads.has(arn)) this.#zones.delete(arn);
    if (this.#stands(this.zoneDenial)) return;
    await Promise.all(
      [...arns].map((arn) =>
        this.#share(this.#zoneReads, arn, urgent.has(arn) ? zonesLastMs : idleZonesLastMs, () => this.#readZones(arn)),
      ),
    );
  }

  async #readTargets(binding: Binding): Promise<TargetHealthResult> {
    const { targetGroupARN: TargetGroupArn, iamRoleArnToAssume: role = "" } = binding.spec;
    try {
      const { elb } = this.#aws().as(roleOf(binding));
      const { TargetHealthDescriptions = [] } = await elb.send(new DescribeTargetHealthCommand({ TargetGroupArn }));
      this.healthDenials.delete(role);
      return { state: "read", targets: TargetHealthDescriptions.map(toLiveTarget) };
    } catch (error) {
      if (!isAwsError(error)) throw error;
      // A binding whose ARN is malformed has no targets, and must not hold up every removal.
      if (error.kind === "not-found" || error.code === "ValidationError") return { state: "gone" };
      if (error.kind !== "denied") return { state: "failed", reason: error.code };
      this.healthDenials.set(role, { error, at: this.#clock.now() });
      return { state: "denied" };
    }
  }

  async #readZones(arn: string): Promise<void> {
    try {
      const [group] = await targetGroupsBy(this.#aws(), { TargetGroupArns: [arn] });
      const LoadBalancerArns = group?.LoadBalancerArns ?? [];
      if (LoadBalancerArns.length === 0) return void this.#zones.delete(arn);
      const balancers = await balancersBy(this.#aws(), { LoadBalancerArns });
      const zones = balancers.flatMap(({ AvailabilityZones = [] }) => AvailabilityZones);
      this.#zones.set(arn, new Set(zones.flatMap(({ ZoneName }) => ZoneName ?? [])));
      this.zoneDenial = undefined;
    } catch (error) {
      if (!isAwsError(error)) throw error;
      if (error.kind === "denied") this.zoneDenial = { error, at: this.#clock.now() };
    }
  }

  #stands(denial: Denial | undefined): boolean {
    return denial !== undefined && this.#clock.now() - denial.at < deniedForMs;
  }

  #share<T>(answers: Map<string, Answer<T>>, key: string, maxAgeMs: number, ask: () => Promise<T>): Promise<T> {
    const now = this.#clock.now();
    const known = answers.get(key);
    if (known && now - known.at < maxAgeMs) return known.value;
    const value = ask();
    answers.delete(key);
    answers.set(key, { at: now, value });
    return value;
  }

  #forget(answers: Map<string, Answer<unknown>>, ageMs: number): void {
    forgetExpired(answers, ({ at }) => this.#clock.now() - at >= ageMs);
  }
}
