import {
  type Activity,
  DescribeInstanceRefreshesCommand,
  DescribeScalingActivitiesCommand,
} from "@aws-sdk/client-auto-scaling";
import type { AwsClients } from "../../aws/clients.ts";
import { allPages, firstItem } from "../../aws/paging.ts";
import { minutes } from "../../common/clock.ts";
import { classifyFailure, zoneOfActivity } from "./decide/failures.ts";
import type { FailedActivity } from "./decide/group.ts";
import { type LookupPolicy, Lookups } from "./lookups.ts";

const refreshIsOver = ["Successful", "Failed", "Cancelled", "RollbackSuccessful", "RollbackFailed"];
const refreshPausesMs = minutes(15);
const mostPages = 5;

const timeOf = ({ StartTime, EndTime }: Activity): number => Number(EndTime ?? StartTime);

/** What groups have been doing: failing to launch, or refreshing their instances. */
export class Activities {
  readonly #aws: AwsClients;
  readonly #policy: LookupPolicy;
  readonly #refreshes: Lookups<boolean>;

  constructor(aws: AwsClients, policy: LookupPolicy) {
    this.#aws = aws;
    this.#policy = policy;
    this.#refreshes = new Lookups(policy);
  }

  async failures(name: string, zones: readonly string[], since: number): Promise<FailedActivity[] | undefined> {
    return (await this.#since(name, since))?.flatMap((activity): FailedActivity[] => {
      const { ActivityId: id = "", Description = "", Details = "", StatusMessage: message = Description } = activity;
      // A launch that fails once the instance exists is recorded as cancelled, with the reason.
      const isFailure =
        activity.StatusCode === "Failed" || (activity.StatusCode === "Cancelled" && activity.StatusMessage);
      if (!isFailure || !Description.startsWith("Launching")) return [];
      return [{ id, at: timeOf(activity), ...classifyFailure(message, zoneOfActivity(Details, message, zones)) }];
    });
  }

  /** Undefined when that cannot be told. The role that upstream documents may read only the activities. */
  async isRefreshing(name: string, maxAgeMs: number): Promise<boolean | undefined> {
    const { value, error } = await this.#refreshes.get(name, maxAgeMs, async () => {
      const input = { AutoScalingGroupName: name, MaxRecords: 1 };
      const latest = await firstItem(
        (NextToken) => this.#aws.autoScaling.send(new DescribeInstanceRefreshesCommand({ ...input, NextToken })),
        (page) => [page.InstanceRefreshes, page.NextToken],
      );
      return latest !== undefined && !refreshIsOver.includes(latest.Status ?? "");
    });
    if (error === undefined) return value;
    const recent = await this.#since(name, this.#policy.clock.now() - refreshPausesMs);
    return recent?.some(({ Cause = "" }) => /instance refresh/i.test(Cause));
  }

  async #since(name: string, since: number): Promise<Activity[] | undefined> {
    // AWS keeps some times to the second.
    const isRecent = (activity: Activity): boolean => timeOf(activity) >= Math.floor(since / 1000) * 1000;
    const input = { AutoScalingGroupName: name, MaxRecords: 50 };
    let pages = 0;
    try {
      const found = await allPages(
        (NextToken) => this.#aws.autoScaling.send(new DescribeScalingActivitiesCommand({ ...input, NextToken })),
        ({ Activities = [], NextToken }) => {
          // Those in progress are listed first, however old.
          const goesOn = ++pages < mostPages && Activities.slice(-1).every((last) => !last.EndTime || isRecent(last));
          return [Activities.filter(isRecent), goesOn ? NextToken : undefined];
        },
      );
      this.#policy.note(this);
      return found;
    } catch (error) {
      this.#policy.note(this, error);
      return undefined;
    }
  }
}
