import { z } from "zod";
import type { AutoScaling } from "../autoscaling/autoscaling.ts";
import { taggableKinds } from "../ec2/tagging.ts";
import type { Registry } from "../elb/registry.ts";
import { type Tags, tagsOf } from "../tags.ts";
import { isWrite } from "../wire/calls.ts";
import type { Fields } from "../wire/shape.ts";

/** Something that a call touches, in the terms in which a policy sees it. */
export interface Touch {
  /** Defaults to the operation's own action. */
  readonly action?: string;
  readonly arn: string;
  /** A resource that does not exist has none, so a policy that asks for a tag denies the call. */
  readonly resourceTags?: Tags;
  readonly requestTags?: Tags;
  /** Keys that the request names without a value. */
  readonly tagKeys?: readonly string[];
  /** Set on the tagging that is part of a create. */
  readonly createAction?: string;
  /** The service's own, without its prefix. */
  readonly conditionKeys?: Readonly<Record<string, readonly string[]>>;
}

/** What a call touches. Nothing means that its action takes only the resource `*`. */
export type TouchFinder = (operation: string, input: Fields) => Touch[];

const text = z.string().optional();
const texts = z.array(z.string()).default([]);
const tagsSchema = z.array(z.object({ Key: text, Value: text })).default([]);

const elbInput = z.object({
  Name: text,
  Type: text,
  LoadBalancerArn: text,
  ListenerArn: text,
  RuleArn: text,
  TargetGroupArn: text,
  TrustStoreArn: text,
  ResourceArns: texts,
  RulePriorities: z.array(z.object({ RuleArn: text })).default([]),
  Tags: tagsSchema,
  TagKeys: texts,
});

function arnToBe(elb: Registry, operation: string, input: z.infer<typeof elbInput>): string | undefined {
  const prefix = `arn:${elb.world.partition}:elasticloadbalancing:${elb.world.region}:${elb.ec2.accountId}`;
  const stems: Record<string, string | undefined> = {
    CreateLoadBalancer: `${prefix}:loadbalancer/${input.Type === "network" ? "net" : "app"}/${input.Name}`,
    CreateTargetGroup: `${prefix}:targetgroup/${input.Name}`,
    CreateTrustStore: `${prefix}:truststore/${input.Name}`,
    CreateListener: input.LoadBalancerArn?.replace(":loadbalancer/", ":listener/"),
    CreateRule: input.ListenerArn?.replace(":listener/", ":listener-rule/"),
  };
  return stems[operation] && `${stems[operation]}/*`;
}

export function elbTouches(elb: Registry): TouchFinder {
  return (operation, fields) => {
    if (!isWrite(operation)) return [];
    const input = elbInput.parse(fields);
    const request = { requestTags: tagsOf(input.Tags), tagKeys: input.TagKeys };
    const created = arnToBe(elb, operation, input);
    const subject = input.RuleArn ?? input.ListenerArn ?? input.TargetGroupArn ?? input.LoadBalancerArn;
    const arns = [
      subject ?? input.TrustStoreArn ?? created,
      ...input.ResourceArns,
      ...input.RulePriorities.map((pair) => pair.RuleArn),
    ];
    const kinds = [elb.loadBalancers, elb.listeners, elb.rules, elb.targetGroups, elb.trustStores];
    const touches: Touch[] = arns
      .filter((arn) => arn !== undefined)
      .map((arn) => ({ arn, resourceTags: kinds.find((kind) => kind.has(arn))?.get(arn)?.tags, ...request }));
    if (created && input.Tags.length > 0) {
      touches.push({ action: "elasticloadbalancing:AddTags", arn: created, createAction: operation, ...request });
    }
    return touches;
  };
}

const ec2Input = z.object({
  GroupId: text,
  VpcId: text,
  Resources: texts,
  InstanceIds: texts,
  Tags: tagsSchema,
  TagSpecifications: z.array(z.object({ Tags: tagsSchema })).default([]),
});

export function ec2Touches({ ec2 }: Registry): TouchFinder {
  return (operation, fields) => {
    if (!isWrite(operation)) return [];
    const { GroupId, VpcId, Resources, InstanceIds, Tags, TagSpecifications } = ec2Input.parse(fields);
    const ids = [GroupId ?? VpcId ?? [], Resources, InstanceIds].flat();
    const touches: Touch[] = ids.map((id) => {
      const kind = taggableKinds(ec2).find(({ prefix }) => id.startsWith(prefix));
      return {
        arn: ec2.arn(kind?.type ?? "*", id),
        resourceTags: kind?.items.get(id)?.tags,
        requestTags: tagsOf(Tags),
      };
    });
    if (operation !== "CreateSecurityGroup") return touches;
    const tags = TagSpecifications.flatMap((specification) => specification.Tags);
    const created = { arn: ec2.arn("security-group", "*"), requestTags: tagsOf(tags) };
    const tagging = tags.length > 0 ? [{ ...created, action: "ec2:CreateTags", createAction: operation }] : [];
    return [created, ...touches, ...tagging];
  };
}

const autoScalingInput = z.object({ AutoScalingGroupName: text, InstanceId: text });

export function autoScalingTouches({ groups }: AutoScaling): TouchFinder {
  return (operation, fields) => {
    if (!isWrite(operation)) return [];
    const { AutoScalingGroupName = "", InstanceId } = autoScalingInput.parse(fields);
    const group =
      groups.get(AutoScalingGroupName) ??
      [...groups.values()].find(({ members }) => members.some(({ id }) => id === InstanceId));
    return group ? [{ arn: group.arn, resourceTags: group.tags }] : [];
  };
}

/** For a service whose calls name their resources in these members of the input. */
export function touchesIn(...members: string[]): TouchFinder {
  return (_operation, input) =>
    members.map((name) => input[name]).flatMap((arn) => (typeof arn === "string" ? { arn } : []));
}

/** Changing a load balancer's web ACL also needs a permission of Elastic Load Balancing's. */
export const wafTouches: TouchFinder = (operation, input) => {
  const own = touchesIn("WebACLArn", "ResourceArn", "ARN")(operation, input);
  return isWrite(operation) ? [...own, { action: "elasticloadbalancing:SetWebAcl", arn: "*" }] : own;
};
