import { quote } from "../../common/text.ts";
import { type FlagTable, flag, optionalFlag } from "../../settings/flags.ts";
import { duration, InvalidValue, type Parser, refine, text } from "../../settings/parsers.ts";

export interface QueueName {
  readonly name: string;
  readonly accountId?: string;
  readonly region?: string;
  /** Where it was given, it need not be looked up. */
  readonly url?: string;
}

const queueName: Parser<QueueName> = refine(text, "name, URL or ARN", (typed): QueueName => {
  const forms = [
    /^(?<name>[\w-]{1,80}(\.fifo)?)$/,
    /^arn:[\w-]+:sqs:(?<region>[\w-]+):(?<accountId>\d{12}):(?<name>[\w-]{1,80}(\.fifo)?)$/,
    /^(?<url>https?:\/\/(sqs\.(?<region>[\w-]+)\.amazonaws\.)?[^/]*\/(?<accountId>\d{12})\/(?<name>[\w-]{1,80}(\.fifo)?))\/?$/,
  ];
  const { name, accountId, region, url } = forms.map((form) => form.exec(typed)?.groups).find(Boolean) ?? {};
  if (name === undefined) {
    throw new InvalidValue(`${quote(typed)} is not an SQS queue`, "Write the queue's name, its URL or its ARN.");
  }
  if (name.endsWith(".fifo")) {
    throw new InvalidValue("In a FIFO queue, one notice can hold up those behind it", "Use a standard queue.");
  }
  return { name, accountId, region, url };
});

export const interruptionFlags = {
  "interruption-queue": optionalFlag(
    queueName,
    "An SQS queue, for this autoscaler alone, of Spot warnings, scheduled maintenance and termination hooks.",
  ),
  "interruption-poll-interval": flag(
    duration,
    "10s",
    "Without a queue, how often EC2 is asked for Spot warnings. Maintenance is read every 30th time. 0 asks for neither.",
  ),
  "max-lifecycle-hook-time": flag(duration, "30m", "The longest that a drain keeps a termination hook waiting."),
} satisfies FlagTable;
