// Holds plans to the writes that the controller then makes. Each test starts from what the one before left.
import { beforeAll, expect, test } from "vitest";
import { stringify } from "yaml";
import { addStandIn } from "../../../sandbox/stand-in.ts";
import { targetGroupBindings } from "../../../src/api/binding.ts";
import { ingresses } from "../../../src/api/resources.ts";
import { pausedAnnotation } from "../../../src/api/well-known.ts";
import type { TreeNode } from "../../../src/diagnosis/explain/result.ts";
import type { PlannedChange } from "../../../src/diagnosis/plan/section.ts";
import { alb, nlb, only, settled, someoneElse, stackIn } from "../../support/balancers.ts";
import { ballast } from "../../support/command.ts";
import { Scaling, scalingFlags } from "../../support/scaling.ts";
import { eventually, type Space, useWorld } from "../../support/world.ts";
import { changesPlanned, expectRunToMake } from "./fidelity.ts";

const flags = scalingFlags(
  "--controllers=load-balancers,autoscaler",
  "--replacement-overlap=1s",
  "--scale-down-unneeded-time=0s",
  "--scale-down-delay-after-add=0s",
);
const world = useWorld({
  nodes: 1,
  controller: { flags },
  prepare: (sandbox) => addStandIn(sandbox, "ballast", flags, { Statement: [] }),
});
const scaling = new Scaling(world);
let shop: Space;

beforeAll(async () => {
  shop = await world.namespace({ name: "shop" });
  await scaling.group("spare", { zones: "a" });
  await shop.app("web");
  await shop.readyPods("web");
});

function member(name: string, group: string, annotations: Record<string, string> = {}) {
  const backend = { service: { name: "web", port: { number: 80 } } };
  return stringify({
    apiVersion: "networking.k8s.io/v1",
    kind: "Ingress",
    metadata: { name, annotations: { [alb("target-type")]: "ip", [alb("group.name")]: group, ...annotations } },
    spec: {
      ingressClassName: "alb",
      rules: [{ http: { paths: [{ path: `/${name}`, pathType: "Prefix", backend }] } }],
    },
  });
}

const planned = (input: string) => changesPlanned(world, ["-f", "-", "-nshop"], input);
const operationsOf = (changes: readonly PlannedChange[]) => changes.map(({ operation }) => operation);

test("a group of two Ingresses is made as planned", async () => {
  const both = `${member("cart", "blue")}---\n${member("news", "blue")}`;
  const changes = await planned(both);
  expect(operationsOf(changes).filter((one) => /^Create(LoadBalancer|Rule)/.test(one))).toHaveLength(3);
  await expectRunToMake(world, changes, () => shop.apply(both));
});

test("explain gives its tree as JSON, and owns up to targets that it could not read", async () => {
  const Statement = [
    { Effect: "Allow", Action: "*", Resource: "*" },
    { Effect: "Deny", Action: "elasticloadbalancing:DescribeTargetHealth", Resource: "*" },
  ];
  world.aws.iam.setPolicy("blind", { Statement });
  const [pod] = await shop.readyPods("web");
  const [binding] = await shop.list(targetGroupBindings);
  const env = { AWS_ACCESS_KEY_ID: "blind" };
  const [ofIngress, ofPod, ofBinding] = await Promise.all([
    ballast(world, ["explain", "ing/cart", "-A", "-ojson"]),
    ballast(world, ["explain", `pod/shop/${pod.metadata.name}`, "-ojson"], { env }),
    ballast(world, ["explain", `targetgroupbinding/shop/${binding.metadata.name}`], { env }),
  ]);

  const { tree, ...rest } = JSON.parse(ofIngress.stdout);
  const firstKinds = ({ kind, children }: TreeNode): string[] => [
    kind,
    ...(children?.[0] ? firstKinds(children[0]) : []),
  ];
  expect(firstKinds(tree).join()).toBe(
    "Ingress,Ingress group,load balancer,listener,rule,target group,TargetGroupBinding,target",
  );
  expect(rest).toMatchObject({ kind: "Explanation", version: 1, answered: true, unread: [], pending: [] });
  const blind = JSON.parse(ofPod.stdout);
  expect([blind.answered, blind.unread[0]]).toEqual([true, expect.stringContaining("DescribeTargetHealth")]);
  expect(ofBinding.stdout).toContain("DescribeTargetHealth");
  expect([ofIngress.code, ofPod.code, ofBinding.code]).toEqual([0, 0, 1]);
});

test("a member moves to another group as planned", async () => {
  const moved = member("news", "green");
  const changes = await planned(moved);
  expect(changes.find(({ operation }) => operation === "DeleteRule")?.when).toBe("later");
  await expectRunToMake(world, changes, () => shop.apply(moved));
});

test("the changes of a paused Ingress are held, and are made as planned once it is not", async () => {
  const edit = { [alb("healthcheck-path")]: "/ready" };
  const paused = member("cart", "blue", { ...edit, [pausedAnnotation]: "true" });
  const changes = await planned(paused);
  expect(changes).toMatchObject([{ operation: "ModifyTargetGroup", when: "held" }]);

  const mark = world.mark();
  await shop.apply(paused);
  await shop.event(ingresses, "cart", /Paused.*1 change is held/);
  expect(mark.writes()).toEqual([]);
  await expectRunToMake(world, changes, () => shop.apply(member("cart", "blue", edit)));
});

test("a new Service is served as planned, but for what the plan calls provisional", async () => {
  const service = (name: string, type: string) =>
    stringify({
      apiVersion: "v1",
      kind: "Service",
      metadata: { name, annotations: { [nlb("nlb-target-type")]: type } },
      spec: {
        type: "LoadBalancer",
        loadBalancerClass: "service.k8s.aws/nlb",
        selector: { app: "web" },
        ports: [{ port: 80, targetPort: "http", ...(type === "instance" && { nodePort: 30080 }) }],
      },
    });
  const both = `${service("direct", "ip")}---\n${service("hop", "instance")}`;
  const [changes, { stdout }] = await Promise.all([
    planned(both),
    ballast(world, ["plan", "-f", "-", "-nshop"], { input: both }),
  ]);
  expect(operationsOf(changes).filter((one) => one === "RegisterTargets")).toHaveLength(2);
  expect(stdout).toContain("Names in AWS are provisional for Service shop/direct and Service shop/hop:");
  expect(stdout).toContain("Node ports are provisional for Service shop/direct:");
  await expectRunToMake(world, changes, () => shop.apply(both), { provisional: /(?<=k8s-shop-\w+)-[0-9a-f]{10}/g });
});

test("drift is repaired and idle nodes are removed as planned", async () => {
  await settled(world, "ingress:blue");
  await world.controller.stop();
  const { elb } = someoneElse(world);
  const { rules, groups } = stackIn(world, "blue");
  await elb.deleteRule({ RuleArn: only(rules).arn });
  await elb.modifyTargetGroup({ TargetGroupArn: only(groups).arn, HealthCheckIntervalSeconds: 99 });
  await scaling.group("idle", { zones: "a", desired: 1 });
  // Otherwise the node may be on its way out before the controller has registered it.
  const hop = only(stackIn(world, "shop/hop").groups);
  await elb.registerTargets({
    TargetGroupArn: hop.arn,
    Targets: [{ Id: only(scaling.launched("idle")), Port: 30080 }],
  });

  const changes = await eventually(async () => {
    const found = await changesPlanned(world, []);
    expect(operationsOf(found)).toEqual(
      expect.arrayContaining(["TerminateInstanceInAutoScalingGroup", "DeregisterTargets"]),
    );
    return found;
  });

  expect(changes.find(({ operation }) => operation === "CreateRule")?.cause.kind).toBe("drift");
  await expectRunToMake(world, changes, () => world.controller.start());
  expect(scaling.desired("idle")).toBe(0);
});

test("explain names the pod that keeps a node", async () => {
  const podAnnotations = { "cluster-autoscaler.kubernetes.io/safe-to-evict": "false" };
  await world.controller.stop();
  await scaling.group("kept", { zones: "a", desired: 1 });
  await scaling.pods(shop, "ledger", { group: "kept", requests: { cpu: "100m" }, podAnnotations });
  const [pod] = await shop.readyPods("ledger", 1);
  const { stdout } = await ballast(world, ["explain", `node/${pod.spec?.nodeName}`]);
  expect(stdout).toMatch(new RegExp(`It stays: pod shop/${pod.metadata.name} .*safe-to-evict`));
});
