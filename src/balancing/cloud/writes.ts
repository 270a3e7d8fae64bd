// How each write is put to AWS. Repeating one whose answer was lost does no harm.

import {
  AuthorizeSecurityGroupIngressCommand,
  CreateSecurityGroupCommand,
  CreateTagsCommand,
  DeleteSecurityGroupCommand,
  DeleteTagsCommand,
  RevokeSecurityGroupIngressCommand,
} from "@aws-sdk/client-ec2";
import * as elb from "@aws-sdk/client-elastic-load-balancing-v2";
import { CreateProtectionCommand, DeleteProtectionCommand } from "@aws-sdk/client-shield";
import { AssociateWebACLCommand, DisassociateWebACLCommand } from "@aws-sdk/client-wafv2";
import type { AwsClients } from "../../aws/clients.ts";
import { ignoreErrorCodes } from "../../aws/errors.ts";
import { toTagList } from "../../aws/tags.ts";
import { chunked, sortedBy } from "../../common/collections.ts";
import type { CreateResult, Operation, Write, Writes } from "../diff/step.ts";
import { deleteCertificate, importCertificate, requestCertificate } from "./certificate-writes.ts";
import {
  encodeActions,
  encodeCondition,
  encodeHealthCheck,
  encodeListener,
  encodePermission,
  encodeSubnet,
  encodeTags,
  encodeTransform,
  unlessEmpty,
} from "./encode.ts";
import { readShield } from "./read-details.ts";

export type AwsOperation = Exclude<Operation, `${string}Binding`>;

interface WriteContext {
  readonly aws: AwsClients;
  readonly vpcId: string;
  readonly mayWeigh: boolean;
}

type Senders<Name extends Operation, Result> = {
  [Op in Name]: (input: Writes[Op], context: WriteContext) => Promise<Result>;
};
type Creation = Exclude<Extract<AwsOperation, `${"Create" | "Import" | "Request"}${string}`>, "CreateTags">;

const balancerAttributesPerCall = 20;

function made(id: string | undefined, dnsName?: string): CreateResult {
  if (!id) throw new Error("AWS's answer to a create named no resource.");
  return { id, dnsName };
}

const creations: Senders<Creation, CreateResult> = {
  async CreateSecurityGroup({ name, description, tags }, { aws, vpcId }) {
    const TagSpecifications = [{ ResourceType: "security-group" as const, Tags: toTagList(tags) }];
    const input = { GroupName: name, Description: description, VpcId: vpcId, TagSpecifications };
    return made((await aws.ec2.send(new CreateSecurityGroupCommand(input))).GroupId);
  },
  async CreateLoadBalancer(spec, { aws }) {
    const { LoadBalancers: [balancer] = [] } = await aws.elb.send(
      new elb.CreateLoadBalancerCommand({
        Name: spec.name,
        Type: spec.type,
        Scheme: spec.scheme,
        IpAddressType: spec.ipAddressType,
        SubnetMappings: spec.subnets.map(encodeSubnet),
        SecurityGroups: unlessEmpty(spec.securityGroups),
        CustomerOwnedIpv4Pool: spec.customerOwnedPool,
        EnablePrefixForIpv6SourceNat: spec.sourceNatPrefixes,
        IpamPools: spec.ipamPool ? { Ipv4IpamPoolId: spec.ipamPool } : undefined,
        Tags: encodeTags(spec.tags),
      }),
    );
    return made(balancer?.LoadBalancerArn, balancer?.DNSName);
  },
  async CreateListener(spec, { aws, mayWeigh }) {
    const input = { ...encodeListener(spec, mayWeigh), LoadBalancerArn: spec.balancerArn, Tags: encodeTags(spec.tags) };
    return made((await aws.elb.send(new elb.CreateListenerCommand(input))).Listeners?.[0]?.ListenerArn);
  },
  async CreateRule(rule, { aws, mayWeigh }) {
    const { Rules } = await aws.elb.send(
      new elb.CreateRuleCommand({
        ListenerArn: rule.listenerArn,
        Priority: rule.priority,
        Conditions: rule.conditions.map(encodeCondition),
        Actions: encodeActions(rule.actions, mayWeigh),
        Transforms: unlessEmpty(rule.transforms.map(encodeTransform)),
        Tags: encodeTags(rule.tags),
      }),
    );
    return made(Rules?.[0]?.RuleArn);
  },
  async CreateTargetGroup(spec, { aws, vpcId }) {
    const { TargetGroups } = await aws.elb.send(
      new elb.CreateTargetGroupCommand({
        ...encodeHealthCheck(spec.healthCheck, spec.protocolVersion === "GRPC"),
        Name: spec.name,
        VpcId: vpcId,
        TargetType: spec.targetType,
        Port: spec.port,
        Protocol: spec.protocol,
        ProtocolVersion: spec.protocolVersion,
        IpAddressType: spec.ipAddressType === "ipv6" ? "ipv6" : undefined,
        Tags: encodeTags(spec.tags),
      }),
    );
    return made(TargetGroups?.[0]?.TargetGroupArn);
  },
  ImportCertificate: async (input, { aws }) => made(await importCertificate(aws, input)),
  RequestCertificate: async (input, { aws }) => made(await requestCertificate(aws, input)),
  async CreateProtection({ arn, name }, { aws }) {
    const command = new CreateProtectionCommand({ ResourceArn: arn, Name: name });
    const answer = await ignoreErrorCodes(["ResourceAlreadyExists"], aws.shield.send(command));
    return made(answer?.ProtectionId ?? (await readShield(aws, arn))?.protection?.id);
  },
};

const changes: Senders<Exclude<AwsOperation, Creation>, unknown> = {
  AuthorizeSecurityGroupIngress: ({ id, permissions }, { aws }) =>
    aws.ec2.send(
      new AuthorizeSecurityGroupIngressCommand({ GroupId: id, IpPermissions: permissions.map(encodePermission) }),
    ),
  RevokeSecurityGroupIngress: ({ id, permissions }, { aws }) =>
    aws.ec2.send(
      new RevokeSecurityGroupIngressCommand({ GroupId: id, IpPermissions: permissions.map(encodePermission) }),
    ),
  CreateTags: ({ id, tags }, { aws }) =>
    aws.ec2.send(new CreateTagsCommand({ Resources: [id], Tags: toTagList(tags) })),
  DeleteTags: ({ id, keys }, { aws }) =>
    aws.ec2.send(new DeleteTagsCommand({ Resources: [id], Tags: keys.map((Key) => ({ Key })) })),
  AddTags: ({ arn, tags }, { aws }) =>
    aws.elb.send(new elb.AddTagsCommand({ ResourceArns: [arn], Tags: toTagList(tags) })),
  RemoveTags: ({ arn, keys }, { aws }) =>
    aws.elb.send(new elb.RemoveTagsCommand({ ResourceArns: [arn], TagKeys: [...keys] })),
  SetSecurityGroups: ({ arn, securityGroups, privateLinkInboundRules }, { aws }) =>
    aws.elb.send(
      new elb.SetSecurityGroupsCommand({
        LoadBalancerArn: arn,
        SecurityGroups: [...securityGroups],
        EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic: privateLinkInboundRules,
      }),
    ),
  SetSubnets: ({ arn, subnets, sourceNatPrefixes, ipAddressType }, { aws }) =>
    aws.elb.send(
      new elb.SetSubnetsCommand({
        LoadBalancerArn: arn,
        SubnetMappings: subnets.map(encodeSubnet),
        EnablePrefixForIpv6SourceNat: sourceNatPrefixes,
        IpAddressType: ipAddressType,
      }),
    ),
  SetIpAddressType: ({ arn, ipAddressType }, { aws }) =>
    aws.elb.send(new elb.SetIpAddressTypeCommand({ LoadBalancerArn: arn, IpAddressType: ipAddressType })),
  ModifyIpPools: ({ arn, pool }, { aws }) =>
    aws.elb.send(
      new elb.ModifyIpPoolsCommand({
        LoadBalancerArn: arn,
        ...(pool ? { IpamPools: { Ipv4IpamPoolId: pool } } : { RemoveIpamPools: ["ipv4"] }),
      }),
    ),
  ModifyCapacityReservation: ({ arn, units }, { aws }) =>
    aws.elb.send(
      new elb.ModifyCapacityReservationCommand({
        LoadBalancerArn: arn,
        ...(units > 0 ? { MinimumLoadBalancerCapacity: { CapacityUnits: units } } : { ResetCapacityReservation: true }),
      }),
    ),
  async ModifyLoadBalancerAttributes({ arn, attributes }, { aws }) {
    // A log's switch and its bucket are checked together, so they go in one call.
    const logsFirst = sortedBy(toTagList(attributes), ({ Key }) => (Key.includes("_logs.") ? "0" : "1"));
    for (const Attributes of chunked(logsFirst, balancerAttributesPerCall)) {
      await aws.elb.send(new elb.ModifyLoadBalancerAttributesCommand({ LoadBalancerArn: arn, Attributes }));
    }
  },
  ModifyListenerAttributes: ({ arn, attributes }, { aws }) =>
    aws.elb.send(new elb.ModifyListenerAttributesCommand({ ListenerArn: arn, Attributes: toTagList(attributes) })),
  ModifyTargetGroupAttributes: ({ arn, attributes }, { aws }) =>
    aws.elb.send(
      new elb.ModifyTargetGroupAttributesCommand({ TargetGroupArn: arn, Attributes: toTagList(attributes) }),
    ),
  AssociateWebACL: ({ arn, webAcl }, { aws }) =>
    aws.waf.send(new AssociateWebACLCommand({ ResourceArn: arn, WebACLArn: webAcl })),
  DisassociateWebACL: ({ arn }, { aws }) => aws.waf.send(new DisassociateWebACLCommand({ ResourceArn: arn })),
  ModifyListener: (spec, { aws, mayWeigh }) =>
    aws.elb.send(new elb.ModifyListenerCommand({ ...encodeListener(spec, mayWeigh), ListenerArn: spec.arn })),
  AddListenerCertificates: ({ arn, certificate }, { aws }) =>
    aws.elb.send(
      new elb.AddListenerCertificatesCommand({ ListenerArn: arn, Certificates: [{ CertificateArn: certificate }] }),
    ),
  RemoveListenerCertificates: ({ arn, certificate }, { aws }) =>
    aws.elb.send(
      new elb.RemoveListenerCertificatesCommand({ ListenerArn: arn, Certificates: [{ CertificateArn: certificate }] }),
    ),
  ModifyRule: ({ arn, actions, conditions, transforms }, { aws, mayWeigh }) =>
    aws.elb.send(
      new elb.ModifyRuleCommand({
        RuleArn: arn,
        Conditions: conditions?.map(encodeCondition),
        Actions: encodeActions(actions, mayWeigh),
        ...(transforms?.length === 0 ? { ResetTransforms: true } : { Transforms: transforms?.map(encodeTransform) }),
      }),
    ),
  SetRulePriorities: ({ priorities }, { aws }) =>
    aws.elb.send(
      new elb.SetRulePrioritiesCommand({
        RulePriorities: priorities.map(({ arn, priority }) => ({ RuleArn: arn, Priority: priority })),
      }),
    ),
  ModifyTargetGroup: ({ arn, healthCheck, isGrpc }, { aws }) =>
    aws.elb.send(new elb.ModifyTargetGroupCommand({ ...encodeHealthCheck(healthCheck, isGrpc), TargetGroupArn: arn })),
  RegisterTargets: ({ arn, target, port }, { aws }) =>
    aws.elb.send(new elb.RegisterTargetsCommand({ TargetGroupArn: arn, Targets: [{ Id: target, Port: port }] })),

  DeregisterTargets: ({ arn, target, port }, { aws }) =>
    aws.elb.send(new elb.DeregisterTargetsCommand({ TargetGroupArn: arn, Targets: [{ Id: target, Port: port }] })),
  DeleteSecurityGroup: ({ id }, { aws }) =>
    ignoreErrorCodes(["InvalidGroup.NotFound"], aws.ec2.send(new DeleteSecurityGroupCommand({ GroupId: id }))),
  DeleteLoadBalancer: ({ arn }, { aws }) =>
    ignoreErrorCodes(
      ["LoadBalancerNotFound"],
      aws.elb.send(new elb.DeleteLoadBalancerCommand({ LoadBalancerArn: arn })),
    ),
  DeleteListener: ({ arn }, { aws }) =>
    ignoreErrorCodes(["ListenerNotFound"], aws.elb.send(new elb.DeleteListenerCommand({ ListenerArn: arn }))),
  DeleteRule: ({ arn }, { aws }) =>
    ignoreErrorCodes(["RuleNotFound"], aws.elb.send(new elb.DeleteRuleCommand({ RuleArn: arn }))),
  DeleteTargetGroup: ({ arn }, { aws }) =>
    ignoreErrorCodes(["TargetGroupNotFound"], aws.elb.send(new elb.DeleteTargetGroupCommand({ TargetGroupArn: arn }))),
  DeleteCertificate: ({ arn }, { aws }) => deleteCertificate(aws, arn),
  ChangeResourceRecordSets: async (input, { aws }) => (await import("./route53.ts")).changeRecord(aws, input),
  DeleteProtection: ({ id }, { aws }) =>
    ignoreErrorCodes(["ResourceNotFound"], aws.shield.send(new DeleteProtectionCommand({ ProtectionId: id }))),
};

export const isCreation = (write: Write): write is Write<Creation> => Object.hasOwn(creations, write.operation);

function call<Name extends Operation, Result>(
  senders: Senders<Name, Result>,
  { operation, input }: Write<Name>,
  context: WriteContext,
): Promise<Result> {
  return senders[operation](input, context);
}

export async function send(write: Write<AwsOperation>, context: WriteContext): Promise<CreateResult> {
  if (isCreation(write)) return call<Creation, CreateResult>(creations, write, context);
  await call<Exclude<AwsOperation, Creation>, unknown>(changes, write, context);
  return { id: "" };
}
