// What the remedies of TargetGroupBindings are tried with: their controller in memory, on a manual clock.
import { Registry } from "prom-client";
import { expect, onTestFinished } from "vitest";
import { startSimulatedAws } from "../../../sandbox/aws/index.ts";
import { createNetwork } from "../../../sandbox/network.ts";
import { targetGroupBindings } from "../../../src/api/binding.ts";
import { qualifiedName, services } from "../../../src/api/resources.ts";
import { matchesSelector } from "../../../src/api/selector.ts";
import { connectAws } from "../../../src/aws/connect.ts";
import { AwsError } from "../../../src/aws/errors.ts";
import { trimService } from "../../../src/balancing/sources/objects.ts";
import { Targets } from "../../../src/balancing/targets/index.ts";
import { Executor } from "../../../src/changes/executor.ts";
import { problemMessage } from "../../../src/changes/problem.ts";
import { childAbortController, systemClock } from "../../../src/common/clock.ts";
import { createLogger } from "../../../src/common/log.ts";
import { ManualClock } from "../../support/manual-clock.ts";
import { pasteAll, remedy } from "../../support/remedies/index.ts";
import { settingsWith } from "../../support/sources.ts";
import { ToyCluster } from "../scaling/up/toy-cluster.ts";

const kind = "TargetGroupBinding";
const stepMs = 10_000;
const mostSteps = 120;

export const named = (name: string) => ({ namespace: "shop", name });
export const httpPort = { name: "http", protocol: "TCP", port: 80, targetPort: 8080, nodePort: 30080 };

/** Calls are answered at once, so that the clock cannot run ahead of them. */
function callDirectly(clients, simulated) {
  for (const [service, client] of Object.entries({ elasticloadbalancing: clients.elb, ec2: clients.ec2 })) {
    client.send = async ({ constructor: { name }, input }) => {
      const operation = name.replace(/Command$/, "");
      const reply = await simulated.invoke({ service, operation, input });
      if (!(reply instanceof Error)) return reply;
      throw new AwsError(service, operation, Object.assign(reply, { $metadata: { httpStatusCode: reply.status } }));
    };
  }
  return clients;
}

/** It starts with two nodes, and the Service `web` with one ready pod. */
export async function startBindings() {
  const clock = new ManualClock(Date.UTC(2030, 0, 1));
  const aws = await startSimulatedAws({ clock, timings: { loadBalancerProvisionMs: 0, targetDrainMs: 0 } });
  const network = createNetwork(aws.ec2, "demo");
  const cluster = new ToyCluster(clock);
  const { region, endpoint, credentials } = aws.clientConfig("ballast");
  const endpoints = { EC2: endpoint, "Service Quotas": endpoint, "Elastic Load Balancing v2": endpoint };
  const connection = { clock: systemClock, metrics: new Registry(), region, credentials, endpoints, maxRetries: 0 };
  const connected = await connectAws(connection);
  const direct = callDirectly(connected.reads, aws);
  const clients = { ...connected, backgroundReads: direct, writers: () => direct };
  const securityGroupIds = [network.nodeSecurityGroup.id];
  const instances = network.privateSubnets
    .slice(0, 2)
    .map(({ id }) => aws.ec2.launchInstance({ subnetId: id, securityGroupIds, bootMs: 0 }));
  const source = aws.ec2.addSecurityGroup({ vpcId: network.vpc.id, name: "balancer" }).id;
  const problems = new Map();
  const kube = {
    ...cluster.client(false),
    /** As the API server does, it merges a pod's conditions by type. */
    async patch({ kind }, name, patch) {
      const given = kind === "Pod" ? patch.status?.conditions : undefined;
      const isKept = ({ type }) => !given.some((one) => one.type === type);
      const conditions = given && [...cluster.get(kind, name).status.conditions.filter(isKept), ...given];
      return cluster.client(false).patch({ kind }, name, given ? { ...patch, status: { conditions } } : patch);
    },
    async *pages({ kind }) {
      yield { items: cluster.all(kind) };
    },
  };
  let [life, serial] = [undefined, 0];
  onTestFinished(async () => {
    life?.abort();
    clients.close();
    await aws.close();
  });

  function start(flags = {}, isPaused = false) {
    life?.abort();
    problems.clear();
    life = childAbortController(new AbortController().signal);
    const { signal } = life;
    const [watches, log, metrics] = [cluster.watches(), createLogger("silent"), new Registry()];
    const context = { clock, log, metrics, aws: clients, kube, watches, namespace: "kube-system" };
    const targets = new Targets(
      { ...context, options: () => isPaused },
      {
        settings: settingsWith(flags),
        vpcId: network.vpc.id,
        services: watches.cache(services, { trim: trimService }),
        expectedBindings: () => [],
        declaredBindings: () => [],
      },
    );
    // A write reaches the toy cluster's caches before it returns.
    for (const cache of [targets.bindings, targets.deps.caches.podCache]) cache.seen = async () => true;
    world.deps = targets.deps;
    watches.start();
    const executor = new Executor({ ...context, mayWrite: () => !signal.aborted, journal: { record() {} } });
    const reporter = { report: (scope, all) => signal.aborted || problems.set(scope, all), note() {}, warn() {} };
    void targets.lead({ signal, dryRun: false, kube, executor, reporter });
  }

  /** Plays the EndpointSlice controller. */
  function followPods() {
    const { selector, ports } = cluster.get("Service", named("web")).spec;
    if (!selector) return;
    const endpoints = cluster
      .all("Pod")
      .filter(
        ({ metadata }) => !metadata.deletionTimestamp && matchesSelector({ matchLabels: selector }, metadata.labels),
      )
      .map(({ metadata: { name, uid }, spec: { nodeName }, status }) => ({
        addresses: [status.podIP],
        nodeName,
        conditions: { ready: true },
        targetRef: { kind: "Pod", name, uid },
      }));
    world.slice(
      endpoints,
      ports.map(({ name, protocol, targetPort }) => ({ name, protocol, port: targetPort })),
    );
  }

  const world = {
    aws,
    cluster,
    clock,
    network,
    instances,
    kube,
    source,
    start,
    stop: () => life.abort(),
    /** Those of the last process, whose caches outlive it. */
    deps: undefined,
    /** The ARN of the last target group that was added. */
    arn: "",
    /** A target group behind a listener of its own. */
    group(TargetType = "ip", Protocol = "HTTP") {
      const Name = `group-${++serial}`;
      const { arn } = aws.elb.addTargetGroup({ Name, VpcId: network.vpc.id, Port: 80, Protocol, TargetType });
      const balancer = aws.elb.addLoadBalancer({
        Name,
        Scheme: "internal",
        Type: Protocol === "HTTP" ? "application" : "network",
        Subnets: network.privateSubnets.map(({ id }) => id),
        SecurityGroups: [source],
      });
      const DefaultActions = [{ Type: "forward", TargetGroupArn: arn }];
      aws.elb.addListener({ LoadBalancerArn: balancer.arn, Port: 80, Protocol, DefaultActions });
      world.arn = arn;
      return arn;
    },
    bind(spec = {}, name = "web", annotations = {}) {
      const full = { targetGroupARN: world.arn, serviceRef: { name: "web", port: 80 }, ...spec };
      cluster.put({ kind, metadata: { ...named(name), generation: 1, annotations }, spec: full });
    },
    edit(spec, name = "web") {
      const generation = cluster.get(kind, named(name)).metadata.generation + 1;
      cluster.patch(kind, named(name), { metadata: { generation }, spec });
    },
    async unbind(name = "web") {
      cluster.patch(kind, named(name), { metadata: { deletionTimestamp: "2030-01-01T00:00:00Z" } });
      await world.until(() => !cluster.get(kind, named(name)).metadata.finalizers?.length);
      cluster.remove(kind, named(name));
      await world.step();
    },
    rebind: (spec = {}) => world.unbind().then(() => world.bind(spec)),
    service(spec) {
      cluster.patch("Service", named("web"), { spec });
      followPods();
    },
    slice(endpoints, ports) {
      const metadata = { ...named("web-1"), labels: { "kubernetes.io/service-name": "web" } };
      cluster.put({ kind: "EndpointSlice", metadata, addressType: "IPv4", endpoints, ports });
    },
    /** Creates or replaces the pod. */
    pod({ on = instances[0], podIP = on.privateIp, ports = [{ containerPort: 8080 }], metadata = {}, spec = {} } = {}) {
      const conditions = ["Ready", "ContainersReady"].map((type) => ({ type, status: "True" }));
      cluster.put({
        kind: "Pod",
        metadata: { ...named("web-a"), labels: { app: "web" }, ...metadata },
        spec: { nodeName: on.privateDnsName, containers: [{ name: "app", ports }], ...spec },
        status: { phase: "Running", podIP, conditions },
      });
      followPods();
    },
    patchNode: ({ privateDnsName: name }, patch) => cluster.patch("Node", { name }, patch),
    healthy: () => aws.elb.targetsOf(world.arn).filter(({ state }) => state === "healthy"),
    problems: () => [...problems.values()].flat(),
    printed(code: string) {
      const found = world.problems().filter((one) => one.code === code);
      return found.map((one) => problemMessage(one, region)).join("\n") || undefined;
    },
    async step() {
      if (!life) start();
      await clock.advance(stepMs);
    },
    /** Gives up in silence, and leaves it to the caller's assertion to say what is amiss. */
    async until(isSo: () => unknown) {
      await world.step();
      for (let count = 0; count < mostSteps && !isSo(); count++) await world.step();
    },
    async serves() {
      await world.until(() => world.healthy().length > 0 && world.problems().length === 0);
      expect(world.problems()).toEqual([]);
      expect(world.healthy()).not.toEqual([]);
    },
  };
  aws.tick();
  cluster.step(aws);
  cluster.put(
    { kind: "CustomResourceDefinition", metadata: { name: qualifiedName(targetGroupBindings) } },
    { kind: "Namespace", metadata: { name: "shop" } },
    {
      kind: "Service",
      metadata: named("web"),
      spec: { type: "NodePort", selector: { app: "web" }, ports: [httpPort] },
    },
  );
  world.pod();
  return world;
}

/** Afterwards no problem may remain, and the last target group must have a healthy target. `works` can ask for more. */
export function bindingRemedy(code: string, title: string, cause) {
  remedy(code, title, async () => {
    const world = await startBindings();
    const { says, follow = pasteAll(world), works } = await cause(world);
    await world.until(() => says.test(world.printed(code) ?? ""));
    expect(world.printed(code) ?? "", JSON.stringify(world.problems().map((one) => one.evidence))).toMatch(says);
    return {
      printed: world.printed,
      says,
      async follow(printed) {
        await follow(printed);
        await world.serves();
      },
      works: () => (works ? works() : expect(world.healthy()).not.toEqual([])),
    };
  });
}
