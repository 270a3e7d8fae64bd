// What a message in the queue says. Anything that may write to the queue may have sent it.
import { z } from "zod";
import { parseTime } from "../../../api/time.ts";
import { unique } from "../../../common/collections.ts";
import { parseJson } from "../../../common/json.ts";

export type InterruptionEvent =
  | { readonly kind: "spot"; readonly instanceId: string; readonly at: number }
  | {
      readonly kind: "maintenance";
      readonly instanceId: string;
      readonly startsAt: number | undefined;
      readonly endsAt: number | undefined;
    }
  | {
      readonly kind: "termination";
      readonly instanceId: string;
      readonly at: number;
      readonly group: string;
      readonly hook: string;
    };

/** No warnings at all come of a message that is well-formed, but about something else. */
type Content = { readonly warnings: readonly InterruptionEvent[] } | { readonly fault: string };

const instanceId = z.string().regex(/^i-[0-9a-z]{1,32}$/);
const name = z.string().min(1).max(255);
const time = z.string().optional();

const snsEnvelope = z.object({ Type: z.literal("Notification"), Message: z.string() });
const bridgeEvent = z.object({ source: z.string(), "detail-type": z.string(), time, detail: z.unknown() });
const directNotice = z.looseObject({ Service: z.literal("AWS Auto Scaling"), Time: time });
const spotDetail = z.object({ "instance-id": instanceId });
const transition = z.object({ LifecycleTransition: z.literal("autoscaling:EC2_INSTANCE_TERMINATING") });
const hookDetail = z.object({ EC2InstanceId: instanceId, AutoScalingGroupName: name, LifecycleHookName: name });
const ec2Schedule = z.object({ service: z.literal("EC2"), eventTypeCategory: z.literal("scheduledChange") });
const scheduleDetail = z.object({
  statusCode: z.string().optional(),
  startTime: time,
  endTime: time,
  affectedEntities: z.array(z.object({ entityValue: z.string(), status: z.string().optional() })).default([]),
});

const nothing: Content = { warnings: [] };

function checked<T>(schema: z.ZodType<T>, value: unknown, read: (data: T) => InterruptionEvent[]): Content {
  const { data, error } = schema.safeParse(value);
  return error
    ? { fault: `its ${error.issues[0]?.path.join(".") || "detail"} is missing or invalid` }
    : { warnings: read(data) };
}

const months = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

/** AWS Health writes `Thu, 1 Oct 2026 12:00:00 GMT`. */
function healthTime(text: string | undefined): number | undefined {
  const [, day = "", month = "", year, clock] =
    /^\w{3}, (\d\d?) (\w{3}) (\d{4}) ([\d:]{8}) GMT$/.exec(text ?? "") ?? [];
  const number = `${months.indexOf(month) + 1}`.padStart(2, "0");
  return parseTime(year ? `${year}-${number}-${day.padStart(2, "0")}T${clock}Z` : text);
}

function readHook(detail: unknown, at: number): Content {
  if (!transition.safeParse(detail).success) return nothing;
  return checked(hookDetail, detail, ({ EC2InstanceId, AutoScalingGroupName: group, LifecycleHookName: hook }) => [
    { kind: "termination", instanceId: EC2InstanceId, at, group, hook },
  ]);
}

function readSchedule(detail: unknown): Content {
  if (!ec2Schedule.safeParse(detail).success) return nothing;
  return checked(scheduleDetail, detail, ({ statusCode, startTime, endTime, affectedEntities }) => {
    const open = statusCode === "closed" ? [] : affectedEntities.filter(({ status }) => status !== "RESOLVED");
    const ids = open.flatMap(({ entityValue }) => instanceId.safeParse(entityValue.replace(/^.*\//s, "")).data ?? []);
    const times = { startsAt: healthTime(startTime), endsAt: healthTime(endTime) };
    return unique(ids).map((id) => ({ kind: "maintenance", instanceId: id, ...times }));
  });
}

/** @param sentAt when the queue received it, for a message that does not say when it was made */
export function readMessage(body: string, sentAt: number): Content {
  const outer = parseJson(body);
  const wrapped = snsEnvelope.safeParse(outer).data;
  const message = wrapped ? parseJson(wrapped.Message) : outer;
  if (message === undefined) return { fault: "it is not JSON" };
  const timeOf = (text: string | undefined): number => Math.min(parseTime(text) ?? sentAt, sentAt);
  const direct = directNotice.safeParse(message).data;
  if (direct) return readHook(direct, timeOf(direct.Time));
  const event = bridgeEvent.safeParse(message).data;
  if (!event) return { fault: "it is neither an EventBridge event nor a notice from Auto Scaling" };
  const at = timeOf(event.time);
  switch (`${event.source}: ${event["detail-type"]}`) {
    case "aws.ec2: EC2 Spot Instance Interruption Warning":
      return checked(spotDetail, event.detail, (detail) => [{ kind: "spot", instanceId: detail["instance-id"], at }]);
    case "aws.autoscaling: EC2 Instance-terminate Lifecycle Action":
      return readHook(event.detail, at);
    case "aws.health: AWS Health Event":
      return readSchedule(event.detail);
    default:
      return nothing;
  }
}
