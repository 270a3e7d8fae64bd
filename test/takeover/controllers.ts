// The two controllers behind one interface, and how to tell that one has finished with every object.
import { setTimeout as pause } from "node:timers/promises";
import { areQueuesIdle } from "../../bench/support/queues.ts";
import { noRateLimits, startUpstreamLbc } from "../../bench/support/upstream-lbc.ts";
import type { Call } from "../../sandbox/aws/index.ts";
import type { Sandbox } from "../../sandbox/index.ts";
import { targetGroupBindings } from "../../src/api/binding.ts";
import { gatewayClasses, gateways } from "../../src/api/gateway.ts";
import { configMaps, events, ingresses, services } from "../../src/api/resources.ts";
import type { KubeObject } from "../../src/api/wire.ts";
import { stackKey, stacksInFinalizers } from "../../src/balancing/model/stack-id.ts";
import { stackFormat } from "../../src/balancing/stacks/record-store.ts";
import { readEveryRecord } from "../../src/kube/state.ts";
import type { Finding } from "./outcome.ts";
import { forgetEvents } from "./state.ts";

interface Running {
  metrics(): Promise<string>;
  /** Tells, for each object, whether the controller itself records it as done. */
  completion(): Promise<(object: KubeObject) => boolean>;
  stop(): Promise<unknown>;
}

export type ControllerStarter = (sandbox: Sandbox, flags: readonly string[]) => Promise<Running>;

/** A stack does not match its model until the overlap has ended. */
const isInOverlap = (timers = {}): boolean => Object.keys(timers).some((name) => name.startsWith("overlap "));

/** Without a bundle, this checkout's. */
export const ballastFrom =
  (bundle?: string): ControllerStarter =>
  async (sandbox, flags) => {
    const own = ["--controllers=load-balancers", "--enable-leader-election=false", "--replacement-overlap=0s"];
    // Most scenarios run no pods.
    const balancingDefaults = ["--health-poll-interval=1h"];
    const controller = await sandbox.newController({
      flags: [...own, noRateLimits, ...flags],
      balancingDefaults,
      bundle,
    });
    // Its silence counts only once it has read every group.
    for (const { metadata } of await sandbox.kube.list(configMaps, {
      labelSelector: "ballast/state=target-handover",
    })) {
      await sandbox.kube.delete(configMaps, metadata);
    }
    await controller.start();
    return {
      metrics: () => controller.metrics(),
      stop: () => controller.stop(),
      async completion() {
        const records = await readEveryRecord(sandbox.kube, stackFormat);
        const done = records.filter(({ stored: { value } }) => value?.settledModel || isInOverlap(value?.timers));
        const settled = new Set(done.map(({ key }) => key));
        return ({ kind, metadata: { finalizers = [], ...names } }) =>
          stacksInFinalizers({ ...names, kind, finalizers }).some((stack) => settled.has(stackKey(stack)));
      },
    };
  };

export const ballast = ballastFrom();

export function upstream(binary: string): ControllerStarter {
  return async (sandbox, flags) => ({
    ...(await startUpstreamLbc(sandbox, binary, { flags: [noRateLimits, ...flags] })),
    async completion() {
      const successes = await sandbox.kube.list(events, { fieldSelector: "reason=SuccessfullyReconciled" });
      const done = new Set(successes.map(({ involvedObject }) => involvedObject.uid));
      return ({ metadata }) => done.has(metadata.uid);
    },
  });
}

/** Those that both controllers make a load balancer for. */
async function servedGateways(kube: Sandbox["kube"]) {
  const classes = (await kube.list(gatewayClasses)).filter(({ spec }) =>
    spec.controllerName.startsWith("gateway.k8s.aws/"),
  );
  return (await kube.list(gateways)).filter(
    ({ metadata, spec }) =>
      classes.some((one) => one.metadata.name === spec.gatewayClassName) &&
      !metadata.annotations?.["gateway.k8s.aws/dry-run"],
  );
}

const isProgrammed = ({ metadata, status }): boolean =>
  status?.conditions?.some(
    (one) => one.type === "Programmed" && one.status === "True" && one.observedGeneration === metadata.generation,
  );

/** Silence proves nothing of an object that was passed over. These are the objects that still may have been. */
async function unfinished({ kube, aws }: Sandbox, running: Running, calls: readonly Call[]): Promise<Finding[]> {
  const touched = (operations: RegExp, field: string) =>
    new Set(
      calls.filter(({ operation, error }) => operations.test(operation) && !error).map(({ input }) => input[field]),
    );
  const balancers = [...touched(/^(DescribeListeners|CreateListener)$/, "LoadBalancerArn")];
  // A Gateway without routes has no listener to read or to make.
  const created = touched(/^CreateLoadBalancer$/, "Name");
  for (const { arn, name, listenerArns } of aws.elb.loadBalancers.values())
    if (created.has(name) && [...listenerArns].length === 0) balancers.push(arn);
  const hostnames = new Set(balancers.map((arn) => aws.elb.loadBalancers.get(arn)?.dnsName.toLowerCase()));
  const groups = touched(/^(DescribeTargetHealth|RegisterTargets)$/, "TargetGroupArn");
  const isDone = await running.completion();
  // Kubernetes lets no other type of Service have an address.
  const claimed = (await kube.list(services)).filter(
    ({ spec }) => spec.type === "LoadBalancer" && !spec.loadBalancerClass?.startsWith("example.com/"),
  );
  const finding = ({ kind, metadata }: KubeObject, lack: string | false) =>
    lack ? [{ scenario: metadata.namespace, text: `${kind} ${metadata.name} ${lack}` }] : [];
  return [
    ...[...(await kube.list(ingresses)), ...claimed, ...(await servedGateways(kube))].flatMap((object) => {
      const ofGateway = object.status?.addresses?.map(({ value }) => ({ hostname: value }));
      const addresses = ofGateway ?? object.status?.loadBalancer?.ingress ?? [];
      if (object.kind === "Gateway" && !isProgrammed(object)) return finding(object, "is not programmed");
      if (addresses.length === 0) return finding(object, "has no address");
      if (!addresses.every(({ hostname }) => hostnames.has(hostname)))
        return finding(object, "has listeners that were never read");
      return finding(object, !isDone(object) && "is not recorded as reconciled");
    }),
    ...(await kube.list(targetGroupBindings)).flatMap((binding) => {
      if (!groups.has(binding.spec.targetGroupARN)) return finding(binding, "has targets that were never read");
      // A binding whose Service has never existed is not applied, and says so in its condition.
      const unapplied = binding.status?.conditions?.find(({ reason }) => reason === "BackendNotFound");
      const { observedGeneration } = unapplied ?? binding.status ?? {};
      return finding(binding, observedGeneration !== binding.metadata.generation && "is not observed");
    }),
  ];
}

/** Warnings that remark on a scenario, and hold nothing back. Upstream has no such. */
const advice = [
  "ActionNotFound",
  "BackendNotFound",
  "IneffectiveAnnotation",
  "IneffectiveConfiguration",
  "IneffectiveField",
  "ListenersUnreachable",
  "UnknownAnnotation",
  "UnreachableRule",
  "ZoneNotServed",
];

/** The API server's own, when it finds addresses and ports of Services that were swapped in etcd. */
const allocatorRepairs = /^(IPAddress|ClusterIP|Port)[A-Z]/;

export interface ControllerRun {
  readonly writes: Call[];
  readonly unfinished: Finding[];
  readonly warnings: Finding[];
}

/** Longer than the second for which Ballast waits before it confirms drift. */
const quietMs = 1500;
const patienceMs = 45_000;
const longestRunMs = 150_000;

async function settle(sandbox: Sandbox, running: Running, calls: readonly Call[]): Promise<Finding[]> {
  const startedAt = Date.now();
  // Ballast confirms drift by a second read a second later, so silence counts from when all has been read once.
  let allReadAt: number | undefined;
  for (;;) {
    await pause(200);
    const silentMs = () => Date.now() - Math.max(startedAt, calls.findLast(({ write }) => write)?.time ?? 0);
    const isOverdue = Date.now() - startedAt > longestRunMs;
    const isIdle = async () => silentMs() > quietMs && areQueuesIdle(await running.metrics());
    if (!isOverdue && !(await isIdle())) continue;
    const left = await unfinished(sandbox, running, calls);
    if (isOverdue)
      throw new Error(`The controller does not become stable. Its last call: ${JSON.stringify(calls.at(-1))}`);
    if (left.length > 0 && silentMs() > patienceMs) return left;
    const isConfirmed = allReadAt !== undefined && Date.now() - allReadAt > quietMs;
    if (left.length === 0 && (await isIdle())) {
      if (isConfirmed && silentMs() > quietMs) return left;
      allReadAt ??= Date.now();
    }
    await pause(300);
  }
}

/** Runs a controller until it has dealt with every object, and again after `edit`. */
export async function runUntilStable(
  sandbox: Sandbox,
  startController: ControllerStarter,
  flags: readonly string[],
  edit?: () => Promise<void>,
): Promise<ControllerRun> {
  await forgetEvents(sandbox);
  const calls: Call[] = [];
  const unsubscribe = sandbox.aws.onCall((call) => calls.push(call));
  const running = await startController(sandbox, flags);
  let left: Finding[];
  try {
    left = await settle(sandbox, running, calls);
    if (edit) {
      await edit();
      left = [...left, ...(await settle(sandbox, running, calls))];
    }
  } finally {
    await running.stop();
    unsubscribe();
  }
  const raised = await sandbox.kube.list(events, { fieldSelector: "type=Warning" });
  const warnings = raised
    .filter(({ reason }) => !advice.includes(reason) && !allocatorRepairs.test(reason))
    .map(({ involvedObject: { namespace, kind, name }, reason, message }) => ({
      scenario: namespace,
      text: `Warning ${reason} on ${kind} ${name}: ${message}`,
    }));
  return { writes: calls.filter(({ write }) => write), unfinished: left, warnings };
}
