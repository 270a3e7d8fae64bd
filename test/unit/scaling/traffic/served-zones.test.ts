import { expect, test } from "vitest";
import { noRebalancing, rig, zone } from "../up/rig.ts";

/** A pending pod, behind a load balancer in zones a and b. */
async function scene(...flags) {
  const made = await rig(...flags);
  const { aws, cluster, network } = made;
  const { arn } = aws.elb.addTargetGroup({
    Name: "web",
    VpcId: network.vpc.id,
    Port: 80,
    Protocol: "HTTP",
    TargetType: "ip",
  });
  const Subnets = network.privateSubnets.slice(0, 2).map(({ id }) => id);
  const LoadBalancerArn = aws.elb.addLoadBalancer({ Name: "web", Scheme: "internal", Subnets }).arn;
  aws.elb.addListener({
    LoadBalancerArn,
    Port: 80,
    Protocol: "HTTP",
    DefaultActions: [{ Type: "forward", TargetGroupArn: arn }],
  });
  const metadata = { namespace: "shop", name: "web" };
  const spec = { targetGroupARN: arn, targetType: "ip", serviceRef: { name: "web", port: 80 } };
  cluster.put(
    { kind: "TargetGroupBinding", metadata, spec },
    { kind: "Service", metadata, spec: { selector: { app: "web" } } },
  );
  made.deploy("web");
  return made;
}

test("a served zone wins over the expander's choice", async () => {
  const r = await scene();
  r.group("in-b", { zones: "b", type: "m5.2xlarge" });
  r.group("in-c", { zones: "c" });
  await r.run("90s");
  expect([r.desired("in-b"), r.desired("in-c"), r.running("web")]).toEqual([1, 0, 1]);
  expect(r.said("ZoneNotServed")).toEqual([]);
});

test("a group that spans zones launches into a served one", async () => {
  const r = await scene();
  r.group("wide", { zones: "bc", zonePreference: [zone("c")], ...noRebalancing });
  await r.run("90s");
  expect(r.counts("wide")).toEqual([1, 0]);
});

test("with no room in a served zone the node is added anyway, and a Warning names its zone", async () => {
  const r = await scene();
  r.group("in-b", { zones: "b", max: 0 });
  r.group("in-c", { zones: "c" });
  await r.run("90s");
  expect(r.running("web")).toBe(1);
  expect(r.said("ZoneNotServed")).toEqual([
    expect.stringMatching(/added in us-west-2c, where the load balancer of target group web/),
  ]);
});

test("under the stock policy it scales up as ever, asks once, and says what is missing", async () => {
  const r = await scene();
  r.stockRole();
  r.group("in-c", { zones: "c" });
  await r.run("90s");
  expect(r.running("web")).toBe(1);
  expect(r.aws.calls.filter(({ service }) => service === "elasticloadbalancing")).toHaveLength(1);
  expect(r.said("LoadBalancerZonesUnreadable")).toEqual([expect.stringContaining("DescribeLoadBalancers")]);
});

test("with no binding, scaling up and down asks nothing of load balancers", async () => {
  const r = await rig("--scale-down-unneeded-time=1m", "--scale-down-delay-after-add=0");
  r.group("main", { zones: "a" });
  r.deploy("web");
  await r.run("90s");
  r.deploy("web", 0);
  await r.run("5m");
  expect([r.launched("main").length, r.desired("main")]).toEqual([1, 0]);
  expect(r.aws.calls.filter(({ service }) => service === "elasticloadbalancing")).toEqual([]);
});
