// The ways to lose a request that exist only while AWS's changes spread.
import { ElasticLoadBalancingV2 } from "@aws-sdk/client-elastic-load-balancing-v2";
import { expect, onTestFinished, test } from "vitest";
import { startSimulatedAws } from "../../../sandbox/aws/index.ts";
import { faultIn } from "../../../sandbox/checker/evaluate.ts";
import { Tracer } from "../../../sandbox/checker/tracer.ts";
import { createNetwork } from "../../../sandbox/network.ts";
import { ManualClock } from "../../support/manual-clock.ts";

const spreadMs = 25_000;
const forward = ({ arn }) => [{ Type: "forward", TargetGroupArn: arn }];

/** An ALB whose one rule leads to blue's two pods. Green is healthy too. */
async function served() {
  const clock = new ManualClock();
  const timings = { rulePropagationMs: spreadMs, deregistrationPropagationMs: spreadMs, targetDrainMs: Infinity };
  const aws = await startSimulatedAws({ clock, timings });
  onTestFinished(() => aws.close());
  const { vpc, publicSubnets } = createNetwork(aws.ec2, "test");
  const elb = new ElasticLoadBalancingV2(aws.clientConfig());
  const door = aws.ec2.addSecurityGroup({ vpcId: vpc.id, name: "door" });
  door.ingress.push({ id: "sgr-1", protocol: "-1", peer: "0.0.0.0/0" });
  const Subnets = publicSubnets.map(({ id }) => id);
  const [balancer] = (await elb.createLoadBalancer({ Name: "web", Subnets, SecurityGroups: [door.id] })).LoadBalancers;
  const address = (last) => publicSubnets[0].cidr.replace(/0\/.*/, last);
  const [blue, green] = [
    ["blue", 101, 102],
    ["green", 103],
  ].map(([Name, ...pods]) => {
    const { arn } = aws.elb.addTargetGroup({ Name, VpcId: vpc.id, Port: 80, Protocol: "HTTP", TargetType: "ip" });
    const Targets = pods.map((last) => ({ Id: address(last) }));
    aws.elb.addTargets({ TargetGroupArn: arn, Targets });
    return { arn, Targets };
  });
  const listen = async (Port, DefaultActions) =>
    (await elb.createListener({ LoadBalancerArn: balancer.LoadBalancerArn, Protocol: "HTTP", Port, DefaultActions }))
      .Listeners[0];
  const { ListenerArn } = await listen(80, [{ Type: "fixed-response", FixedResponseConfig: { StatusCode: "404" } }]);
  await listen(81, forward(green));
  const addRule = async (Priority, host) => {
    const Conditions = [{ Field: "host-header", Values: [`${host}.example.com`] }];
    return (await elb.createRule({ ListenerArn, Priority, Conditions, Actions: forward(blue) })).Rules[0];
  };
  const { RuleArn } = await addRule(1, "shop");
  const ended = new Set();
  const podAt = (id) => ({ pod: { metadata: { name: id } }, machine: {}, hasEnded: ended.has(id) });
  const tracer = new Tracer(aws, { podAt });
  const allowed = [{ authentication: false, backends: [{}] }];
  const loss = (host = "shop", port = 80) =>
    faultIn(
      tracer.trace(balancer.DNSName, { host: `${host}.example.com`, port, path: "/", client: "192.0.2.1" }),
      allowed,
      () => true,
    )?.kind;
  await clock.advance(2 * spreadMs);
  expect(loss()).toBeUndefined();
  /** What is lost now, and once every node has the change. */
  const nowAndLater = async (...request) => {
    const now = loss(...request);
    await clock.advance(spreadMs);
    return [now, loss(...request)];
  };
  return { elb, blue, green, RuleArn, ended, addRule, listen, nowAndLater };
}

test("a pod that stops before its deregistration has spread", async () => {
  const { elb, blue, ended, nowAndLater } = await served();
  await elb.deregisterTargets({ TargetGroupArn: blue.arn, Targets: blue.Targets.slice(0, 1) });
  ended.add(blue.Targets[0].Id);
  expect(await nowAndLater()).toEqual(["gone target", undefined]);
});

test("an old backend whose pods stop before the switch has spread", async () => {
  const { elb, blue, green, RuleArn, ended, nowAndLater } = await served();
  await elb.modifyRule({ RuleArn, Actions: forward(green) });
  for (const { Id } of blue.Targets) ended.add(Id);
  expect(await nowAndLater()).toEqual(["gone target", undefined]);
});

test("a rule that is relied on before it has spread", async () => {
  const { addRule, nowAndLater } = await served();
  await addRule(2, "moved");
  expect(await nowAndLater("moved")).toEqual(["wrong backend", undefined]);
});

test("a listener that is relied on before it has spread", async () => {
  const { blue, listen, nowAndLater } = await served();
  await listen(82, forward(blue));
  expect(await nowAndLater("shop", 82)).toEqual(["no listener", undefined]);
});
