import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Controller } from "../sandbox/controller.ts";
import { controllerAccessKeyId, type Sandbox } from "../sandbox/index.ts";
import { gateInjectionLabel } from "../sandbox/webhook.ts";
import { targetGroupBindings } from "../src/api/binding.ts";
import { endpointSlices, namespaces, pods, services } from "../src/api/resources.ts";
import type { Pod } from "../src/api/wire.ts";
import { chunked } from "../src/common/collections.ts";
import type { BenchContext, Benchmark, Measurement } from "./support/benchmark.ts";
import { usageOfProgram, withSandbox } from "./support/programs.ts";
import { percentile } from "./support/statistics.ts";

/** One Service with one pod, bound to a target group. Its EndpointSlice is written here, so that its time is known. */
interface Site {
  readonly name: string;
  readonly arn: string;
  readonly pod: Pod;
}

const namespace = "default";
const patienceMs = 600_000;
/** Just inside the default limit of four Register or Deregister calls a second. */
const changeEveryMs = 260;
const flags = ["--controllers=load-balancers"];

async function until<T>(
  signal: AbortSignal,
  what: string,
  look: () => Promise<T>,
  everyMs = 20,
): Promise<NonNullable<T>> {
  for (const deadline = Date.now() + patienceMs; Date.now() < deadline; await sleep(everyMs, undefined, { signal })) {
    const found = await look();
    if (found) return found;
  }
  throw new Error(`Gave up waiting for ${what}.`);
}

function writeSlice({ kube }: Sandbox, { name, pod }: Site, isListed: boolean, ready = true): Promise<unknown> {
  const targetRef = { kind: "Pod", name: pod.metadata.name, uid: pod.metadata.uid };
  return kube.apply({
    apiVersion: endpointSlices.apiVersion,
    kind: endpointSlices.kind,
    metadata: { namespace, name, labels: { "kubernetes.io/service-name": name } },
    addressType: "IPv4",
    ports: [{ port: 8080 }],
    endpoints: isListed ? [{ addresses: [pod.status?.podIP], conditions: { ready }, targetRef }] : [],
  });
}

async function addSite(
  sandbox: Sandbox,
  signal: AbortSignal,
  name: string,
  source: string,
  isGated = false,
): Promise<Site> {
  const { kube, aws, network } = sandbox;
  const metadata = { namespace, name, labels: { app: name } };
  const { arn } = aws.elb.addTargetGroup({
    Name: name,
    VpcId: network.vpc.id,
    Port: 80,
    Protocol: "HTTP",
    TargetType: "ip",
  });
  await kube.create(services, {
    metadata,
    spec: { selector: metadata.labels, ports: [{ port: 80, targetPort: 8080 }] },
  });
  const readinessGates = isGated ? [{ conditionType: `target-health.elbv2.k8s.aws/${name}` }] : [];
  await kube.create(pods, { metadata, spec: { containers: [{ name: "app", image: "app" }], readinessGates } });
  const pod = await until(
    signal,
    `pod ${name}`,
    async () => {
      const found = await kube.get(pods, metadata);
      return found?.status?.podIP ? found : undefined;
    },
    200,
  );
  const site = { name, arn, pod };
  await writeSlice(sandbox, site, true, !isGated);
  const ingress = [{ from: [{ securityGroup: { groupID: source } }], ports: [{ port: 8080 }] }];
  const spec = { targetGroupARN: arn, serviceRef: { name, port: 80 }, networking: { ingress } };
  await kube.create(targetGroupBindings, { metadata, spec });
  return site;
}

/** From just before the EndpointSlice is written until AWS has the call. */
async function timeChange(sandbox: Sandbox, signal: AbortSignal, site: Site, isListed: boolean): Promise<number> {
  const operation = isListed ? "RegisterTargets" : "DeregisterTargets";
  let calledAt: number | undefined;
  const stop = sandbox.aws.onCall((call) => {
    if (call.operation === operation && call.input.TargetGroupArn === site.arn) calledAt ??= performance.now();
  });
  const startedAt = performance.now();
  await writeSlice(sandbox, site, isListed);
  return (await until(signal, operation, async () => calledAt).finally(stop)) - startedAt;
}

async function timeGates(sandbox: Sandbox, signal: AbortSignal, source: string, count: number): Promise<number[]> {
  const { aws, network, kube } = sandbox;
  const Subnets = network.privateSubnets.map(({ id }) => id);
  const balancer = aws.elb.addLoadBalancer({ Name: "gates", Scheme: "internal", Subnets, SecurityGroups: [source] });
  // A gate that no label asked for opens at once in a group with no healthy target.
  await kube.patch(namespaces, { name: namespace }, { metadata: { labels: { [gateInjectionLabel]: "enabled" } } });
  const healthy = new Set<string>();
  aws.elb.answers = ({ group }) => healthy.has(group.arn);
  const gateOf = async ({ name }: Site): Promise<{ status: string; reason?: string } | undefined> =>
    (await kube.get(pods, { namespace, name }))?.status?.conditions?.find(({ type }) => type.endsWith(`/${name}`));
  const time = async (_: unknown, index: number): Promise<number> => {
    const site = await addSite(sandbox, signal, `gated-${index}`, source, true);
    const DefaultActions = [{ Type: "forward" as const, TargetGroupArn: site.arn }];
    aws.elb.addListener({ LoadBalancerArn: balancer.arn, Port: 8000 + index, Protocol: "HTTP", DefaultActions });
    await until(
      signal,
      "a gate's reason",
      async () => (await gateOf(site))?.reason === "Target.FailedHealthChecks",
      200,
    );
    // Spread over the interval of the polls, so that the worst moment is among them.
    await sleep((index * 1000) / count, undefined, { signal });
    healthy.add(site.arn);
    const startedAt = performance.now();
    await until(signal, "an open gate", async () => (await gateOf(site))?.status === "True", 50);
    return performance.now() - startedAt;
  };
  return Promise.all(Array.from({ length: count }, time));
}

async function timeRestart(
  sandbox: Sandbox,
  signal: AbortSignal,
  controller: Controller,
  sites: readonly Site[],
): Promise<Measurement[]> {
  // After a crash every group is read, and the change has to get past those reads.
  await controller.kill();
  const calls = { reads: 0, writes: 0 };
  sandbox.aws.onCall((call) => {
    if (call.accessKeyId === controllerAccessKeyId) calls[call.write ? "writes" : "reads"]++;
  });
  await controller.start();
  await until(signal, "the new leader's first read", async () => calls.reads > 0, 5);
  const last = sites.at(-1);
  const ms = last ? await timeChange(sandbox, signal, last, false) : Number.NaN;
  await until(signal, "the first resync", async () => calls.reads >= sites.length);
  await sleep(2000, undefined, { signal });
  return [
    { measure: "Endpoint change to its call, just after a restart", value: ms, unit: "ms", target: { atMost: 1000 } },
    { measure: "Other writes after a restart", value: calls.writes - 1, unit: "calls", target: { atMost: 0 } },
    { measure: "Reads until every group has been checked", value: calls.reads, unit: "calls" },
  ];
}

async function measure(sandbox: Sandbox, { quick, signal, progress }: BenchContext): Promise<Measurement[]> {
  const [size, changes, gates] = quick ? [40, 10, 3] : [1000, 200, 20];
  const controller = await sandbox.newController({ flags, signal });
  await controller.start();
  await sleep(quick ? 1000 : 30_000, undefined, { signal });
  const idleMiB = usageOfProgram(controller).rssMiB;
  await controller.stop();

  progress(`creating ${size} bindings`);
  const source = sandbox.aws.ec2.addSecurityGroup({ vpcId: sandbox.network.vpc.id, name: "balancer" }).id;
  const sites: Site[] = [];
  for (const names of chunked(
    Array.from({ length: size }, (_, index) => `site-${index}`),
    20,
  )) {
    sites.push(...(await Promise.all(names.map((name) => addSite(sandbox, signal, name, source)))));
  }
  // Only the first registration is spared the rate limit, under which it would take minutes.
  await controller.start({ flags: [...flags, "--aws-api-throttle=Elastic Load Balancing v2:.=1000:1000"] });
  const isApplied = async (): Promise<boolean> =>
    (await sandbox.kube.list(targetGroupBindings)).every(
      (one) => one.status?.observedGeneration === one.metadata.generation,
    );
  await until(signal, "the bindings", isApplied, 1000);
  await controller.restart({ flags });

  progress("restarting");
  const restart = await timeRestart(sandbox, signal, controller, sites);
  progress(`timing ${changes} endpoint changes`);
  const changeTimes: number[] = [];
  for (const site of sites.slice(0, changes / 2)) {
    for (const isListed of [false, true]) {
      const [ms] = await Promise.all([timeChange(sandbox, signal, site, isListed), sleep(changeEveryMs)]);
      changeTimes.push(ms);
    }
  }
  progress("timing gates");
  const gateTimes = await timeGates(sandbox, signal, source, gates);
  const among = `${size} bindings`;
  return [
    {
      measure: `Endpoint change to its call, p99, ${among}`,
      value: percentile(changeTimes, 99),
      unit: "ms",
      target: { atMost: 250 },
    },
    {
      measure: "Target healthy to gate open, slowest",
      value: Math.max(...gateTimes),
      unit: "ms",
      target: { atMost: 2000 },
    },
    ...restart,
    { measure: "Idle memory", value: idleMiB, unit: "MiB", target: { atMost: 120 } },
    {
      measure: `Peak memory, ${among}`,
      value: usageOfProgram(controller).peakRssMiB,
      unit: "MiB",
      target: { atMost: 200 },
    },
  ];
}

export const run: Benchmark = async (context) => {
  // Many sites are waited for at once.
  setMaxListeners(0, context.signal);
  const timings = { instanceBootMs: 0, loadBalancerProvisionMs: 0, targetInitialMs: 0 };
  const nodes = context.quick ? 6 : 60;
  const options = { signal: context.signal, nodes, controllerManager: false, aws: { timings } };
  return withSandbox(options, (sandbox) => measure(sandbox, context));
};
