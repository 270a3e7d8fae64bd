// Runs the guides' examples in one cluster, like that of `ballast sandbox --empty`.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { startDataPlane } from "../../../sandbox/dataplane/index.ts";
import { publishDataPlane } from "../../../sandbox/folder.ts";
import { addNodeGroups } from "../../../sandbox/node-groups.ts";
import { addStandIn } from "../../../sandbox/stand-in.ts";
import { seriesByTopic } from "../../../scripts/docs-metrics.ts";
import { codeBlocksOf, filesUnder, textOf } from "../../support/markdown.ts";
import { awsCli } from "../../support/remedies/aws-cli.ts";
import { eventually, useWorld } from "../../support/world.ts";
import { Reader } from "./reader.ts";

const world = useWorld({ nodes: 0, controller: false });
let reader: Reader;

const idsOf = (subnets) => subnets.map(({ id }) => id);

beforeAll(async () => {
  const { network, cluster } = world;
  // So that no load balancer can be made unless the guide's way of tagging subnets works.
  for (const subnet of [...network.publicSubnets, ...network.privateSubnets]) subnet.tags = {};
  const flags = [
    "--feature-gates=SubnetDiscoveryByReachability=false",
    "--node-group-refresh-interval=1s",
    "--scan-interval=1s",
    "--emit-per-nodegroup-metrics",
    ...(await addNodeGroups(world, new AbortController().signal)).flags,
  ];
  const plane = await startDataPlane(world);
  await Promise.all([addStandIn(world, "ballast", flags), world.controller.start({ flags })]);
  const folder = join(cluster.dir, "reader");
  mkdirSync(folder);
  const env = {
    ...world.env,
    ...(await publishDataPlane(world, plane)),
    AWS_ACCESS_KEY_ID: "reader",
    VPC_ID: network.vpc.id,
    PUBLIC_SUBNETS: idsOf(network.publicSubnets).join(" "),
    PRIVATE_SUBNETS: idsOf(network.privateSubnets).join(" "),
  };
  reader = new Reader(folder, env, (words) => awsCli(world.aws, words, world.aws.region));
  return () => plane.stop();
});

const balancer = (name: string) => [...world.aws.elb.loadBalancers.values()].find((one) => one.name.startsWith(name));
const targetGroup = (name: string) => [...world.aws.elb.targetGroups.values()].find((one) => one.name.startsWith(name));
const listenersOf = (name: string) =>
  [...world.aws.elb.listeners.values()]
    .filter(({ loadBalancerArn }) => loadBalancerArn === balancer(name).arn)
    .map(({ protocol, port }) => `${protocol}:${port}`)
    .sort();
const instancesOf = (type: string) => [...world.aws.ec2.instances.values()].filter((one) => one.type === type);

/** test/e2e-long/gateway follows the first. */
const followed = ["docs/load-balancing/gateway.md"];

/** What a page prints is checked on the way. `state` is for what it leaves in AWS. */
function guide(name: string, state: () => unknown = () => {}) {
  const page = `docs/${name}.md`;
  followed.push(page);
  test(page, async () => {
    await reader.follow(page);
    await eventually(state);
  });
}

describe("get started", () => {
  guide("get-started/sandbox");
  guide("get-started/install", () => {
    expect(world.network.publicSubnets[0].tags).toEqual({ "kubernetes.io/role/elb": "1" });
  });
  guide("get-started/permissions");
});

describe("load balancing", () => {
  guide("load-balancing/ingress", () => {
    expect(balancer("k8s-shop-storefro")).toMatchObject({ type: "application", scheme: "internet-facing" });
    expect(listenersOf("k8s-shop-storefro")).toEqual(["HTTP:80", "HTTPS:443"]);
  });
  guide("load-balancing/zero-downtime");
  guide("load-balancing/target-group-bindings", () => {
    const calls = world.aws.writes().filter(({ input }) => input.TargetGroupArn === targetGroup("legacy").arn);
    expect(new Set(calls.map(({ operation }) => operation))).toEqual(new Set(["RegisterTargets", "DeregisterTargets"]));
  });
  guide("load-balancing/changes");
  guide("operate/commands");
  guide("operate/pause-and-drift", () => {
    expect(targetGroup("k8s-shop-web").healthCheck.path).toBe("/index.html");
  });
  guide("load-balancing/service", () => {
    expect(balancer("k8s-shop-edge")).toMatchObject({ type: "network", scheme: "internet-facing" });
    expect(listenersOf("k8s-shop-edge")).toEqual(["TCP:80", "TLS:443"]);
  });
  guide("load-balancing/ingress-groups", () => {
    expect(world.aws.elb.loadBalancers.size).toBe(3);
  });
});

describe("autoscaling", () => {
  guide("autoscaling/node-groups", () => expect(instancesOf("r5.xlarge")).toHaveLength(1));
  guide("autoscaling/scale-up", () => expect(instancesOf("r5.xlarge")).toHaveLength(3));
  guide("autoscaling/zonal-volumes", () => expect(instancesOf("r5.xlarge")[3]?.zone).toBe("us-west-2c"));
  guide("autoscaling/scale-down");
});

describe("operate", () => {
  guide("operate/monitor");
  guide("operate/high-availability");
  guide("operate/troubleshoot", () => {
    expect(balancer("k8s-shop-admin")).toMatchObject({ scheme: "internal" });
    expect(balancer("k8s-shop-status")).toBeUndefined();
  });
});

test("no page has an example that was not run", () => {
  const hasExample = (page: string) => codeBlocksOf(page).some(({ language }) => language === "console");
  expect(followed.toSorted()).toEqual(filesUnder(["docs"], /\.md$/).filter(hasExample).sort());
});

test("the reference lists the series that the controller exports, with their types and labels", async () => {
  const listed = Object.assign({}, ...Object.values(seriesByTopic));
  const served = await world.controller.metrics();
  const exported = [...served.matchAll(/^# TYPE (\w+) (\w+)$/gm)];
  expect(exported.length).toBeGreaterThan(60);
  for (const [, name, type] of exported) {
    expect.soft(listed[name]?.[0], name).toBe(type);
    const sample = new RegExp(
      `^${name}${type === "counter" || type === "gauge" ? "" : "_sum"}(\\{.*\\})? \\S+$`,
      "m",
    ).exec(served);
    const labels = [...(sample?.[1] ?? "").matchAll(/[{,](\w+)="/g)].map(([, label]) => label);
    if (sample) expect.soft(labels.sort(), name).toEqual(listed[name]?.[1].split(" ").filter(Boolean).sort());
  }
  // The others appear with their first count.
  const source = filesUnder(["src"], /\.ts$/).map(textOf).join("");
  const inSource = (name: string) => source.includes(name.replace(/^awslbc_webhook_[a-z]+/, ""));
  expect(Object.keys(listed).filter((name) => !served.includes(`# TYPE ${name} `) && !inSource(name))).toEqual([]);
});
