import { EC2 } from "@aws-sdk/client-ec2";
import { ElasticLoadBalancingV2 } from "@aws-sdk/client-elastic-load-balancing-v2";
import { onTestFinished } from "vitest";
import { type SimulatedAwsOptions, startSimulatedAws } from "../../../sandbox/aws/index.ts";
import { ManualClock } from "../../support/manual-clock.ts";

export const forwardTo = (TargetGroupArn: string) => [{ Type: "forward" as const, TargetGroupArn }];
export const notFound = [{ Type: "fixed-response" as const, FixedResponseConfig: { StatusCode: "404" } }];
export const onPath = (...Values: string[]) => [{ Field: "path-pattern", PathPatternConfig: { Values } }];

/** The wire code with which a call was refused. */
export function refusal(call: Promise<unknown>) {
  return call.then(
    () => "accepted",
    (error) => error.Error?.Code ?? error.name,
  );
}

/** Three zones, an active ALB in the first two with an HTTP listener, and an unused target group. */
export async function fixture(options: SimulatedAwsOptions = {}) {
  const clock = new ManualClock();
  const aws = await startSimulatedAws({ clock, ...options });
  onTestFinished(() => aws.close());
  const vpcId = aws.ec2.addVpc({ ipv6: true }).id;
  const [a = "", b = "", c = ""] = [..."abc"].map(
    (letter) => aws.ec2.addSubnet({ vpcId, zone: aws.region + letter }).id,
  );
  const balancer = aws.elb.addLoadBalancer({ Name: "web", Subnets: [a, b] }).arn;
  const listener = aws.elb.addListener({
    LoadBalancerArn: balancer,
    Protocol: "HTTP",
    Port: 80,
    DefaultActions: notFound,
  }).arn;
  const addGroup = (Name: string, more = {}) =>
    aws.elb.addTargetGroup({ Name, VpcId: vpcId, Protocol: "HTTP", Port: 8080, TargetType: "ip", ...more }).arn;
  const addRule = (Priority: number, more = {}) =>
    aws.elb.addRule({ ListenerArn: listener, Priority, Conditions: onPath("/*"), Actions: notFound, ...more }).arn;
  await clock.advance(aws.timings.loadBalancerProvisionMs);
  const elb = new ElasticLoadBalancingV2(aws.clientConfig());
  const ec2 = new EC2(aws.clientConfig());
  return { aws, clock, elb, ec2, vpcId, a, b, c, balancer, listener, group: addGroup("pods"), addGroup, addRule };
}
