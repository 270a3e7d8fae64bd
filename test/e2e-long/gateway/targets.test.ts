import { expect, onTestFinished, test } from "vitest";
import { targetGroupBindings } from "../../../src/api/binding.ts";
import { gateways, routeResources } from "../../../src/api/gateway.ts";
import { targetGroupConfigurations } from "../../../src/api/gateway-configuration.ts";
import { deployments, nodes, pods } from "../../../src/api/resources.ts";
import { createLogger } from "../../../src/common/log.ts";
import { Watches } from "../../../src/kube/watches.ts";
import { addressOf, answerOf, edge, grantTo, ownClass, routeTo } from "../../e2e/gateway/support.ts";
import { policies } from "../../support/chart.ts";
import { remedy, warningOn } from "../../support/remedies/index.ts";
import { Scaling, scalingFlags } from "../../support/scaling.ts";
import { behaviourAnnotations, eventually, useWorld } from "../../support/world.ts";

const world = useWorld({
  nodes: 1,
  gatewayApi: true,
  aws: { timings: { targetDrainMs: 1500 } },
  controller: { flags: ["--controllers=load-balancers", "--health-poll-interval=1s"] },
});

async function namespaces() {
  const [front, back] = [await world.namespace(), await world.namespace()];
  await back.service("web");
  await back.apply(grantTo(front));
  return { front, back };
}

test("a pod in another namespace gets its gate and its sleep before there is a binding", async () => {
  const { front, back } = await namespaces();
  let resolve = () => {};
  const promise = new Promise((done) => {
    resolve = done;
  });
  const stalled = world.aws.faults.inject({ operation: "CreateTargetGroup", effect: { before: () => promise } });
  await front.apply(ownClass, edge, routeTo("web", back.name));
  await eventually(() => expect(stalled.hits).toBeGreaterThan(0));
  await back.deployment("web", { replicas: 1 });
  const { spec } = await eventually(async () => (await back.list(pods))[0] ?? expect.fail("No pod."));
  expect(await back.list(targetGroupBindings)).toEqual([]);
  expect(spec.containers[0].lifecycle.preStop.sleep.seconds).toBeGreaterThan(0);
  resolve();
  await back.readyPods("web", 1);
  const [{ metadata }] = await back.list(targetGroupBindings);
  expect(spec.readinessGates).toEqual([{ conditionType: `target-health.elbv2.k8s.aws/${metadata.name}` }]);
});

test("a backend without pods is reported on its route and on the Gateway", async () => {
  const { front, back } = await namespaces();
  await back.deployment("web", { replicas: 1 });
  await front.apply(ownClass, edge, routeTo("web", back.name));
  const address = await addressOf(front);
  await eventually(() => expect(answerOf(world, address, "/web")).toBe(1));
  await back.delete(deployments, "web");
  const { reason } = await front.event(routeResources.HTTPRoute, "web", /^Warning NoPodsSelected/);
  await front.event(gateways, "edge", new RegExp(`^Warning ${reason}: HTTPRoute ${front.name}/web: `));
});

remedy(
  "TargetPortMismatch",
  "correct the health check of a route's backend in its TargetGroupConfiguration",
  async () => {
    const { front, back } = await namespaces();
    const checkOn = (healthCheckPort: string) => {
      const spec = {
        targetReference: { name: "web" },
        defaultConfiguration: { healthCheckConfig: { healthCheckPort } },
      };
      const { apiVersion, kind } = targetGroupConfigurations;
      return back.apply({ apiVersion, kind, metadata: { name: "web" }, spec });
    };
    await checkOn("9999");
    await back.deployment("web", { replicas: 1, podAnnotations: { [behaviourAnnotations.ports]: "8080" } });
    await front.apply(ownClass, edge, routeTo("web", back.name));
    const address = await addressOf(front);
    return {
      printed: warningOn(world, { kind: "HTTPRoute", namespace: front.name, name: "web" }),
      says: /set healthCheckConfig.healthCheckPort to "(traffic-port)" in the TargetGroupConfiguration of Service/,
      follow: ({ named: [port] }) => checkOn(port),
      works: () => expect(answerOf(world, address, "/web")).toBe(1),
    };
  },
);

test("scale-down lets a route's target drain before its pod is evicted", async () => {
  const timer = "k8s.io/cluster-autoscaler/node-template/autoscaling-options/scaledownunneededtime";
  const scaling = new Scaling(world);
  const group = await scaling.group("pool", { zones: "a", desired: 2, max: 2, tags: { [timer]: "1h" } });
  const { front, back } = await namespaces();
  await front.apply(ownClass, edge, routeTo("web", back.name));
  const address = await addressOf(front);
  const [leaving, home] = scaling.launched("pool");
  const closed = (taints) => world.root.patch(nodes, scaling.nodeName(home), { spec: { taints } });
  await world.root.annotate(nodes, scaling.nodeName(home), {
    "cluster-autoscaler.kubernetes.io/scale-down-disabled": "true",
  });
  await closed([{ key: "closed", effect: "NoSchedule" }]);
  await scaling.pods(back, "web", { group: "pool", requests: { cpu: "100m" }, replicas: 2 });
  const before = await back.readyPods("web");
  await closed([]);
  await eventually(() => expect(answerOf(world, address, "/web")).toBe(2));
  const [{ spec }] = await back.list(targetGroupBindings);

  const seen = new Map();
  const [watches, watching] = [new Watches({ client: world.kube, log: createLogger("silent") }), new AbortController()];
  onTestFinished(() => watching.abort());
  const cache = watches.cache(pods, {
    namespace: back.name,
    trim({ metadata, status }) {
      const targets = world.aws.elb.targetsOf(spec.targetGroupARN);
      const healthy = targets.filter(({ state }) => state === "healthy").length;
      const isTarget = targets.some(({ id }) => id === status.podIP);
      if (metadata.deletionTimestamp && !seen.has(metadata.name))
        seen.set(metadata.name, { isTarget, isServed: healthy > 0 });
      return true;
    },
  });
  watches.start(watching.signal);
  await cache.settled();
  world.aws.iam.setPolicy("autoscaler", policies.autoscaler);
  const autoscaler = await world.newController({ flags: scalingFlags(), env: { AWS_ACCESS_KEY_ID: "autoscaler" } });
  await autoscaler.start();
  delete group.tags[timer];
  await eventually(() => expect(world.aws.ec2.instance(leaving).state).toBe("terminated"));
  expect(before.map(({ metadata }) => seen.get(metadata.name))).toEqual(
    Array(2).fill({ isTarget: false, isServed: true }),
  );
});
