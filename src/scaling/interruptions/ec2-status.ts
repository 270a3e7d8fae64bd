// The warnings that EC2's read APIs reveal. Each is one filtered call for the whole region.
import { DescribeInstanceStatusCommand, DescribeSpotInstanceRequestsCommand } from "@aws-sdk/client-ec2";
import type { AwsClients } from "../../aws/clients.ts";
import { allPages } from "../../aws/paging.ts";
import type { InterruptionEvent } from "./decide/messages.ts";

/** By instance ID. Undefined for one whose scheduled events are all completed or cancelled. */
export type InterruptionEvents = ReadonlyMap<string, InterruptionEvent | undefined>;

const spotCodes = ["marked-for-termination", "marked-for-stop", "marked-for-hibernation"];
const eventCodes = ["instance-reboot", "system-reboot", "system-maintenance", "instance-retirement", "instance-stop"];
const MaxResults = 1000;

export async function readSpotWarnings({ ec2 }: AwsClients, now: number): Promise<InterruptionEvents> {
  const Filters = [{ Name: "status-code", Values: spotCodes }];
  const requests = await allPages(
    (NextToken) => ec2.send(new DescribeSpotInstanceRequestsCommand({ Filters, MaxResults, NextToken })),
    (page) => [page.SpotInstanceRequests, page.NextToken],
  );
  return new Map(
    requests.map(({ InstanceId: instanceId = "", Status }) => [
      instanceId,
      { kind: "spot", instanceId, at: Math.min(now, Status?.UpdateTime?.getTime() ?? now) },
    ]),
  );
}

export async function readScheduledEvents({ ec2 }: AwsClients): Promise<InterruptionEvents> {
  const Filters = [{ Name: "event.code", Values: eventCodes }];
  const statuses = await allPages(
    (NextToken) => ec2.send(new DescribeInstanceStatusCommand({ Filters, MaxResults, NextToken })),
    (page) => [page.InstanceStatuses, page.NextToken],
  );
  return new Map(
    statuses.map(({ InstanceId: instanceId = "", Events = [] }) => {
      const [next] = Events.filter(({ Description = "" }) => !/^\[(Completed|Cancell?ed)\]/.test(Description))
        .map(({ NotBefore, NotAfter }) => ({ startsAt: NotBefore?.getTime(), endsAt: NotAfter?.getTime() }))
        .sort((a, b) => (a.startsAt ?? 0) - (b.startsAt ?? 0));
      return [instanceId, next && { kind: "maintenance", instanceId, ...next }];
    }),
  );
}
