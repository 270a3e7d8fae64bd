// The resources that beliefs are tested on. Each is made when it is first needed, and carries the run's tag.
import type * as sdk from "@aws-sdk/client-elastic-load-balancing-v2";
import { UserError } from "../../src/common/errors.ts";
import { addressAt, blockSize } from "../aws/ec2/addresses.ts";
import type { Account } from "./account.ts";

export interface Setting {
  readonly subnetIds: readonly string[];
  readonly managedGroup?: { readonly clusterName: string; readonly nodegroupName: string };
  /** Gives the body of `GET /` on a new connection. Absent if this machine cannot reach the load balancers. */
  readonly get?: (hostname: string, port: number) => Promise<string>;
}

export interface Balancer {
  readonly arn: string;
  readonly hostname: string;
  readonly input: sdk.CreateLoadBalancerInput;
  /** Settles once it is active. */
  readonly provisioningSeconds: Promise<number>;
}

interface Network {
  readonly vpcId: string;
  readonly vpcCidr: string;
  /** Of the first subnet. */
  readonly cidr: string;
}

export const latestImage = "resolve:ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64";

export const forwardTo = (TargetGroupArn: string): sdk.Action[] => [{ Type: "forward", TargetGroupArn }];

export const respondWith = (MessageBody: string): sdk.Action[] => [
  { Type: "fixed-response", FixedResponseConfig: { StatusCode: "200", ContentType: "text/plain", MessageBody } },
];

function once<T>(make: () => Promise<T>): () => Promise<T> {
  let made: Promise<T> | undefined;
  return () => {
    made ??= make();
    return made;
  };
}

export class Fixtures {
  readonly account: Account;
  readonly setting: Setting;
  #serial = 0;

  constructor(account: Account, setting: Setting) {
    this.account = account;
    this.setting = setting;
  }

  readonly network = once(async (): Promise<Network> => {
    const { ec2 } = this.account;
    const { Subnets = [] } = await ec2.describeSubnets({ SubnetIds: [...this.setting.subnetIds] });
    const [first, second] = Subnets;
    if (
      Subnets.length !== 2 ||
      first?.VpcId !== second?.VpcId ||
      first?.AvailabilityZone === second?.AvailabilityZone
    ) {
      throw new UserError("Give --subnets two subnets of one VPC, in different zones.");
    }
    const vpcId = first?.VpcId ?? "";
    const { Vpcs = [] } = await ec2.describeVpcs({ VpcIds: [vpcId] });
    return { vpcId, vpcCidr: Vpcs[0]?.CidrBlock ?? "", cidr: first?.CidrBlock ?? "" };
  });

  /** It admits the VPC, to the listeners' ports only. */
  readonly securityGroup = once(async (): Promise<string> => {
    const { account } = this;
    const { vpcId: VpcId, vpcCidr: CidrIp } = await this.network();
    const TagSpecifications = [{ ResourceType: "security-group" as const, Tags: account.tags }];
    const input = { GroupName: account.nameOf("sg"), Description: "npm run check:aws", VpcId, TagSpecifications };
    const { GroupId = "" } = await account.call(() => account.ec2.createSecurityGroup(input));
    const IpPermissions = [{ IpProtocol: "tcp", FromPort: 8000, ToPort: 8999, IpRanges: [{ CidrIp }] }];
    await account.call(() => account.ec2.authorizeSecurityGroupIngress({ GroupId, IpPermissions }));
    return GroupId;
  });

  readonly alb = once(() => this.#balancer("application"));
  readonly nlb = once(() => this.#balancer("network"));

  /** For rules. */
  readonly listener = once(async () => (await this.listen(await this.alb(), respondWith("default"))).arn);

  /** It is empty, may hold two instances, and spans both subnets. */
  readonly autoScalingGroup = once(async (): Promise<string> => {
    const { account } = this;
    const name = account.nameOf("nodes");
    const SecurityGroupIds = [await this.securityGroup()];
    const tagged = (ResourceType: "launch-template" | "volume") => [{ ResourceType, Tags: account.tags }];
    await account.call(() =>
      account.ec2.createLaunchTemplate({
        LaunchTemplateName: name,
        TagSpecifications: tagged("launch-template"),
        LaunchTemplateData: {
          ImageId: latestImage,
          InstanceType: "t3.small",
          SecurityGroupIds,
          TagSpecifications: tagged("volume"),
        },
      }),
    );
    const input = {
      AutoScalingGroupName: name,
      LaunchTemplate: { LaunchTemplateName: name },
      MinSize: 0,
      MaxSize: 2,
      VPCZoneIdentifier: this.setting.subnetIds.join(),
      Tags: account.tags.map((tag) => ({ ...tag, PropagateAtLaunch: true })),
    };
    // A security group or template that is not visible yet is a ValidationError here.
    await account.call(() => account.autoScaling.createAutoScalingGroup(input), /Throttl|Validation/);
    return name;
  });

  async targetGroupInput(more: Partial<sdk.CreateTargetGroupInput> = {}): Promise<sdk.CreateTargetGroupInput> {
    const { vpcId: VpcId } = await this.network();
    const Name = this.account.nameOf(`${++this.#serial}`);
    return { Name, VpcId, Protocol: "HTTP", Port: 9, TargetType: "ip", Tags: this.account.tags, ...more };
  }

  async targetGroup(more: Partial<sdk.CreateTargetGroupInput> = {}): Promise<sdk.TargetGroup & { arn: string }> {
    const input = await this.targetGroupInput(more);
    const { TargetGroups: [group] = [] } = await this.account.call(() => this.account.elb.createTargetGroup(input));
    return { ...group, arn: group?.TargetGroupArn ?? "" };
  }

  async listen(
    balancer: Balancer,
    DefaultActions: sdk.Action[],
  ): Promise<sdk.Listener & { arn: string; port: number }> {
    const { account } = this;
    const port = 8000 + ++this.#serial;
    const Protocol = balancer.input.Type === "network" ? "TCP" : "HTTP";
    const { Listeners: [listener] = [] } = await account.call(() =>
      account.elb.createListener({
        LoadBalancerArn: balancer.arn,
        Port: port,
        Protocol,
        DefaultActions,
        Tags: account.tags,
      }),
    );
    return { ...listener, arn: listener?.ListenerArn ?? "", port };
  }

  async rule(more: Partial<sdk.CreateRuleInput> = {}): Promise<sdk.Rule & { arn: string }> {
    const { account } = this;
    const input = {
      ListenerArn: await this.listener(),
      Priority: ++this.#serial,
      Conditions: [{ Field: "path-pattern", Values: ["/check"] }],
      Actions: respondWith("rule"),
      Tags: account.tags,
      ...more,
    };
    const { Rules: [rule] = [] } = await account.call(() => account.elb.createRule(input));
    return { ...rule, arn: rule?.RuleArn ?? "" };
  }

  /** The last usable address of a subnet. Health checks go to its port 9, which is for discarding. */
  async address(): Promise<string> {
    const { cidr } = await this.network();
    return addressAt(cidr, blockSize(cidr) - 2);
  }

  async register(TargetGroupArn: string, Id: string): Promise<void> {
    await this.account.call(() => this.account.elb.registerTargets({ TargetGroupArn, Targets: [{ Id }] }));
  }

  /** The state of a group's only target. */
  async stateIn(TargetGroupArn: string): Promise<string> {
    const { account } = this;
    const { TargetHealthDescriptions = [] } = await account.call(() =>
      account.elb.describeTargetHealth({ TargetGroupArn }),
    );
    return TargetHealthDescriptions[0]?.TargetHealth?.State ?? "absent";
  }

  async #balancer(Type: "application" | "network"): Promise<Balancer> {
    const { account } = this;
    const input = {
      Name: account.nameOf(Type.slice(0, 3)),
      Type,
      Scheme: "internal" as const,
      Subnets: [...this.setting.subnetIds],
      SecurityGroups: [await this.securityGroup()],
      Tags: account.tags,
    };
    const { LoadBalancers: [made] = [] } = await account.call(() => account.elb.createLoadBalancer(input));
    const arn = made?.LoadBalancerArn ?? "";
    const provisioningSeconds = account.secondsUntil(async () => {
      const { LoadBalancers = [] } = await account.elb.describeLoadBalancers({ LoadBalancerArns: [arn] });
      return LoadBalancers[0]?.State?.Code === "active";
    });
    // Not every belief waits for it.
    provisioningSeconds.catch(() => {});
    return { arn, hostname: made?.DNSName ?? "", input, provisioningSeconds };
  }
}
