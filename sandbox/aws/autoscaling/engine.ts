import type { Activity } from "@aws-sdk/client-auto-scaling";
import type { Ec2 } from "../ec2/ec2.ts";
import type { Failure, Fleet } from "./fleet.ts";
import {
  type Assumptions,
  capacityOf,
  counts,
  defaultAssumptions,
  defaultGroupTimings,
  type Group,
  isLeaving,
  type Member,
} from "./state.ts";

const keptActivities = 1000;
const forCapacity = "in response to a difference between desired and actual capacity";

/** What groups do by themselves: they fill and shed capacity, replace what died, roll and rebalance. */
export class Engine {
  readonly assumptions: Assumptions = { ...defaultAssumptions };
  readonly timings = { ...defaultGroupTimings };
  readonly #ec2: Ec2;
  readonly #fleet: Fleet;

  constructor(ec2: Ec2, fleet: Fleet) {
    this.#ec2 = ec2;
    this.#fleet = fleet;
  }

  get #now(): number {
    return this.#ec2.world.now();
  }

  zonesOf(group: Group): string[] {
    return [...new Set(group.subnetIds.map((id) => this.#ec2.subnet(id).zone))];
  }

  subnetIn(group: Group, zone: string): string | undefined {
    return group.subnetIds.find((id) => this.#ec2.subnet(id).zone === zone);
  }

  setDesired(group: Group, desired: number): void {
    if (desired > group.desired) group.launchesFrom = this.#now + this.timings.launchDelayMs;
    if (desired < group.desired) group.scalesInFrom = this.#now;
    group.desired = desired;
  }

  advance(group: Group): void {
    for (const member of group.members) this.#follow(group, member);
    group.members = group.members.filter(({ state }) => state !== "Terminated");
    this.#finishReplacing(group);
    if (group.capacityRebalance)
      for (const member of group.members.filter(counts)) this.#replaceIfAtRisk(group, member);
    if (this.#now >= group.launchesFrom) this.fill(group);
    if (this.#now >= group.scalesInFrom) this.#shed(group);
    const isSettled = !group.replacing && capacityOf(group) >= group.desired && this.#now >= group.launchesFrom;
    if (!isSettled || group.suspended.includes("Launch") || group.suspended.includes("Terminate")) return;
    if (group.outdated) this.#roll(group, group.outdated);
    else this.#rebalance(group);
  }

  /** Launches up to the desired capacity, choosing each zone. */
  fill(group: Group, bootMs?: number): void {
    if (group.suspended.includes("Launch")) return;
    const failed = new Set<string>();
    while (capacityOf(group) < group.desired) {
      const zone = this.#emptiestFirst(group).find((name) => !failed.has(name));
      if (zone === undefined || (group.balancedOnly && failed.size > 0)) {
        group.launchesFrom = this.#now + this.timings.retryMs;
        return;
      }
      if ("code" in this.launch(group, zone, `an instance was started ${forCapacity}`, { bootMs })) failed.add(zone);
    }
  }

  launch(
    group: Group,
    zone: string,
    cause: string,
    { subnetId = this.subnetIn(group, zone) ?? "", bootMs }: { subnetId?: string; bootMs?: number } = {},
  ): Member | Failure {
    const outcome = this.#fleet.launch(group, subnetId, bootMs);
    const Details = JSON.stringify({ "Subnet ID": subnetId, "Availability Zone": zone });
    if ("code" in outcome) {
      const StatusMessage = `${outcome.message} Launching EC2 instance failed.`;
      const activity = this.#record(group, `Launching a new EC2 instance.  Status Reason: ${StatusMessage}`, cause);
      this.#end(group, Object.assign(activity, { Details, StatusMessage }).ActivityId, "Failed");
      return outcome;
    }
    const activity = this.#record(group, `Launching a new EC2 instance: ${outcome.id}`, cause);
    outcome.activityId = Object.assign(activity, { Details }).ActivityId;
    group.members.push(outcome);
    this.#follow(group, outcome);
    return outcome;
  }

  terminate(group: Group, member: Member, cause: string): Activity {
    this.#end(group, member.activityId, "Cancelled");
    const activity = this.#record(group, `Terminating EC2 instance: ${member.id}`, cause);
    member.activityId = activity.ActivityId;
    member.state = "Terminating:Wait";
    member.heldUntil = this.#now + (group.terminationHook?.timeoutMs ?? 0);
    this.#follow(group, member);
    return activity;
  }

  /** Brings a member's lifecycle state up to its instance's. */
  #follow(group: Group, member: Member): void {
    const state = this.#ec2.instances.get(member.id)?.state ?? "terminated";
    const reach = (lifecycleState: Member["state"]): void => {
      member.state = lifecycleState;
      this.#end(group, member.activityId, "Successful");
      member.activityId = undefined;
    };
    if (member.state === "Terminating:Wait" && this.#now >= (member.heldUntil ?? 0)) {
      member.state = group.terminationHook ? "Terminating:Proceed" : "Terminating";
      if (state !== "terminated") this.#ec2.terminateInstance(member.id);
    } else if (isLeaving(member)) {
      if (state === "terminated" && member.state !== "Terminating:Wait") reach("Terminated");
    } else if (state === "running") {
      if (member.state === "Pending") reach("InService");
    } else if (state !== "pending" && counts(member)) {
      this.#retireDead(group, member);
    }
  }

  #retireDead(group: Group, member: Member): void {
    member.healthy &&= group.suspended.includes("HealthCheck");
    if (member.healthy || group.suspended.some((name) => name === "ReplaceUnhealthy" || name === "Terminate")) return;
    this.terminate(group, member, "an instance was taken out of service in response to an EC2 health check");
  }

  #shed(group: Group): void {
    if (group.suspended.includes("Terminate") || group.replacing) return;
    if (group.members.some((member) => counts(member) && member.successor)) return;
    for (let surplus = capacityOf(group) - group.desired; surplus > 0; ) {
      const mayGo = (member: Member): boolean => counts(member) && !member.protected && (member.weight ?? 1) <= surplus;
      const zones = this.#byCount(group).map(({ zone }) => zone);
      // The fullest zone loses its oldest instance, whatever runs there.
      const [victim] = group.members.filter(mayGo).sort((a, b) => zones.indexOf(b.zone) - zones.indexOf(a.zone));
      if (!victim) return;
      this.terminate(group, victim, `an instance was taken out of service ${forCapacity}`);
      surplus -= victim.weight ?? 1;
    }
  }

  #roll(group: Group, { ids, by }: NonNullable<Group["outdated"]>): void {
    const left = group.members.filter((member) => counts(member) && ids.includes(member.id));
    const [refresh] = by === "refresh" ? group.refreshes : [];
    if (refresh) Object.assign(refresh, { Status: "InProgress", InstancesToUpdate: left.length });
    if (left.length === 0) {
      group.outdated = undefined;
      if (refresh) Object.assign(refresh, { Status: "Successful", EndTime: new Date(this.#now) });
    }
    if (refresh && group.suspended.includes("InstanceRefresh")) return;
    // A protected instance stalls the roll until it is released.
    const victim = left.find((member) => !member.protected);
    const cause = `in response to ${refresh ? "an instance refresh" : "a user request"}`;
    if (victim) this.#replace(group, victim, victim.zone, cause);
  }

  #rebalance(group: Group): void {
    const zones = this.#byCount(group);
    const [emptiest, fullest] = [zones[0], zones.at(-1)];
    const gap = (fullest?.count ?? 0) - (emptiest?.count ?? 0);
    if (!emptiest || group.suspended.includes("AZRebalance") || gap < this.assumptions.rebalanceGap) {
      group.unbalancedSince = undefined;
      return;
    }
    group.unbalancedSince ??= this.#now;
    if (this.#now < group.unbalancedSince + this.timings.correctionMs) return;
    const isShielded = (member: Member): boolean => member.protected && this.assumptions.protectionStopsRebalancing;
    const victim = group.members.find((one) => counts(one) && one.zone === fullest?.zone && !isShielded(one));
    if (victim) this.#replace(group, victim, emptiest.zone, "to aid in balancing the group's zones");
  }

  #replace(group: Group, victim: Member, zone: string, cause: string): void {
    const successor = this.launch(group, zone, `an instance was launched ${cause}`);
    if ("code" in successor) group.launchesFrom = this.#now + this.timings.retryMs;
    else group.replacing = { victim: victim.id, successor: successor.id, cause };
  }

  /** Capacity Rebalancing. It waits for the successor to be in service, unless a Spot warning has come. */
  #replaceIfAtRisk(group: Group, member: Member): void {
    const { atRiskSince, spotWarning } = this.#ec2.instances.get(member.id) ?? {};
    if (!member.spot || atRiskSince === undefined || this.#now < atRiskSince + this.timings.correctionMs) return;
    const cause = "in response to an EC2 instance rebalance recommendation";
    if (!member.successor && this.#now >= group.launchesFrom && !group.suspended.includes("Launch")) {
      const successor = this.launch(group, member.zone, `an instance was launched ${cause}`);
      if ("code" in successor) group.launchesFrom = this.#now + this.timings.retryMs;
      else member.successor = successor.id;
    }
    const isReplaced = group.members.some(({ id, state }) => id === member.successor && state === "InService");
    const isWarned = spotWarning !== undefined && this.assumptions.spotWarningEndsService;
    if ((!isReplaced && !isWarned) || group.suspended.includes("Terminate")) return;
    const why = spotWarning ? "in response to an EC2 Spot Instance interruption notice" : cause;
    this.terminate(group, member, `an instance was taken out of service ${why}`);
  }

  #finishReplacing(group: Group): void {
    const { replacing } = group;
    if (!replacing) return;
    const find = (id: string): Member | undefined => group.members.find((one) => one.id === id && counts(one));
    const [victim, successor] = [find(replacing.victim), find(replacing.successor)];
    if (victim && successor?.state === "Pending") return;
    group.replacing = undefined;
    if (victim && successor) this.terminate(group, victim, `an instance was taken out of service ${replacing.cause}`);
  }

  #byPreference(group: Group): string[] {
    const zones = this.zonesOf(group);
    return [...new Set([...group.zonePreference.filter((zone) => zones.includes(zone)), ...zones])];
  }

  #byCount(group: Group): { zone: string; count: number }[] {
    const countIn = (zone: string): number => group.members.filter((one) => one.zone === zone && counts(one)).length;
    return this.#byPreference(group)
      .map((zone) => ({ zone, count: countIn(zone) }))
      .sort((a, b) => a.count - b.count);
  }

  #emptiestFirst(group: Group): string[] {
    return this.assumptions.fillsEmptiestZone
      ? this.#byCount(group).map(({ zone }) => zone)
      : this.#byPreference(group);
  }

  #record(group: Group, Description: string, cause: string): Activity {
    const StartTime = new Date(this.#now);
    const activity: Activity = {
      ActivityId: this.#ec2.world.uuid("activity"),
      AutoScalingGroupName: group.name,
      AutoScalingGroupARN: group.arn,
      Description,
      Cause: `At ${StartTime.toISOString().replace(/\.\d+/, "")} ${cause}.`,
      StartTime,
      StatusCode: "InProgress",
      Progress: 0,
    };
    group.activities.unshift(activity);
    group.activities.splice(keptActivities);
    return activity;
  }

  #end(group: Group, id: string | undefined, StatusCode: Activity["StatusCode"]): void {
    const activity = group.activities.find(({ ActivityId }) => ActivityId === id);
    if (activity) Object.assign(activity, { StatusCode, Progress: 100, EndTime: new Date(this.#now) });
  }
}
