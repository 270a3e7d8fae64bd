import type { AutoScaling } from "../autoscaling/autoscaling.ts";
import type { Group } from "../autoscaling/state.ts";
import { spotNoticeMs } from "../ec2/ec2.ts";
import type { Sqs } from "./sqs.ts";

/** Through an EventBridge rule, from the hook's own notification target, or from that by way of an SNS topic. */
type HookForm = "eventbridge" | "direct" | "sns";

const hourMs = 3_600_000;

/** Sends one queue the events by which AWS announces that it will take an instance away. Each gives its body. */
export class Notifier {
  readonly #sqs: Sqs;
  readonly #autoScaling: AutoScaling;
  readonly #queueName: string;

  constructor(sqs: Sqs, autoScaling: AutoScaling, queueName: string) {
    this.#sqs = sqs;
    this.#autoScaling = autoScaling;
    this.#queueName = queueName;
  }

  /** EC2 gives the warning too, as `warnOfSpotInterruption` does. */
  spotWarning(instanceId: string, { noticeMs = spotNoticeMs, reclaims = true } = {}): string {
    const { ec2 } = this.#autoScaling;
    const { world } = ec2;
    const dueAt = world.now() + noticeMs;
    if (ec2.instances.has(instanceId)) ec2.warnOfSpotInterruption(instanceId, { noticeMs, reclaims });
    return this.#event("aws.ec2", "EC2 Spot Instance Interruption Warning", {
      at: dueAt - spotNoticeMs,
      resources: [`arn:aws:ec2:${ec2.instances.get(instanceId)?.zone ?? world.region}:instance/${instanceId}`],
      detail: { "instance-id": instanceId, "instance-action": "terminate" },
    });
  }

  maintenance(instanceIds: readonly string[], { startsInMs = 14 * 24 * hourMs, statusCode = "upcoming" } = {}): string {
    const { world } = this.#sqs;
    const eventTypeCode = "AWS_EC2_INSTANCE_RETIREMENT_SCHEDULED";
    const startsAt = world.now() + startsInMs;
    return this.#event("aws.health", "AWS Health Event", {
      resources: instanceIds,
      detail: {
        eventArn: `arn:aws:health:${world.region}::event/EC2/${eventTypeCode}/${eventTypeCode}_${world.uuid("health")}`,
        service: "EC2",
        eventTypeCode,
        eventTypeCategory: "scheduledChange",
        statusCode,
        startTime: new Date(startsAt).toUTCString(),
        endTime: new Date(startsAt + 2 * hourMs).toUTCString(),
        eventDescription: [{ language: "en_US", latestDescription: "The instance is scheduled for retirement." }],
        affectedEntities: instanceIds.map((entityValue) => ({ entityValue })),
      },
    });
  }

  /** From now on, each instance that the group's termination hook holds is announced once. */
  hooksOf(groupName: string, form: HookForm = "eventbridge"): void {
    const announced = new Set<string>();
    this.#sqs.world.onTick(() => {
      for (const { id, state } of this.#autoScaling.groups.get(groupName)?.members ?? []) {
        if (state !== "Terminating:Wait" || announced.has(id)) continue;
        announced.add(id);
        this.hook(this.#autoScaling.group(groupName), id, form);
      }
    });
  }

  /** One such announcement, whether or not it is true. */
  hook(group: Group, instanceId: string, form: HookForm = "eventbridge"): string {
    const { world } = this.#sqs;
    const detail = {
      LifecycleActionToken: world.uuid("lifecycle-action"),
      AutoScalingGroupName: group.name,
      LifecycleHookName: group.terminationHook?.name ?? "drain",
      EC2InstanceId: instanceId,
      LifecycleTransition: "autoscaling:EC2_INSTANCE_TERMINATING",
      Origin: "AutoScalingGroup",
      Destination: "EC2",
    };
    if (form === "eventbridge") {
      const resources = [group.arn];
      return this.#event("aws.autoscaling", "EC2 Instance-terminate Lifecycle Action", { resources, detail });
    }
    const Time = new Date(world.now()).toISOString();
    const sender = { Service: "AWS Auto Scaling", AccountId: world.accountId, RequestId: world.uuid("request"), Time };
    if (form === "direct") return this.#send({ ...sender, ...detail });
    return this.#send({
      Type: "Notification",
      MessageId: world.uuid("notification"),
      TopicArn: `arn:aws:sns:${world.region}:${world.accountId}:hooks`,
      Message: JSON.stringify({ ...sender, ...detail }),
      Timestamp: Time,
    });
  }

  #event(source: string, type: string, content: { at?: number; resources: readonly string[]; detail: object }): string {
    const { world } = this.#sqs;
    const { at = world.now(), resources, detail } = content;
    const time = new Date(at).toISOString().replace(/\.\d+/, "");
    const origin = { source, account: world.accountId, time, region: world.region };
    return this.#send({ version: "0", id: world.uuid("event"), "detail-type": type, ...origin, resources, detail });
  }

  #send(message: object): string {
    return this.#sqs.send(this.#queueName, JSON.stringify(message)).body;
  }
}
