// Rolling updates of pods that readiness gates hold until their targets are healthy.
import { waitFor } from "../sandbox/host/wait.ts";
import type { Sandbox } from "../sandbox/index.ts";
import { targetGroupBindings } from "../src/api/binding.ts";
import { deployments, namespaces, pods, services } from "../src/api/resources.ts";
import { messageOf } from "../src/common/errors.ts";
import { type BenchContext, type Benchmark, type Measurement, shareOf } from "./support/benchmark.ts";
import { addIngress } from "./support/crowded-cluster.ts";
import { watchPods } from "./support/pod-watch.ts";
import { type Program, startBallast, withPrograms, withSandbox } from "./support/programs.ts";
import { startUpstreamLbc } from "./support/upstream-lbc.ts";

const at = { namespace: "shop", name: "web" };
/**
 * How long a new target takes to pass its checks, in one rollout each. They are spread over the 15 s between two of
 * upstream's looks, and descend so that no healthy target becomes new again.
 */
const healthWaitsMs = [14_000, 9000, 4000];

interface Figures {
  readonly seconds: number;
  readonly ownSeconds: number;
  readonly deregistrationMs: number;
  readonly calls: number;
}

function deploy({ kube }: Sandbox, replicas: number, revision: number): Promise<unknown> {
  const labels = { app: at.name };
  const containers = [{ name: "web", image: `web:${revision}`, ports: [{ containerPort: 8080 }] }];
  const spec = {
    replicas,
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { containers } },
  };
  return kube.apply({ apiVersion: deployments.apiVersion, kind: deployments.kind, metadata: at, spec });
}

async function rolledOut({ kube }: Sandbox, replicas: number, signal: AbortSignal): Promise<void> {
  const isDone = async (): Promise<boolean> => {
    const { metadata, status } = (await kube.get(deployments, at)) ?? {};
    const counts = [status?.replicas, status?.updatedReplicas, status?.availableReplicas];
    return status?.observedGeneration === metadata?.generation && counts.every((count) => count === replicas);
  };
  await waitFor("the rollout", isDone, { signal, timeoutMs: 600_000 });
  const isGated = (await kube.list(pods, { namespace: at.namespace })).every(({ spec }) => spec?.readinessGates);
  if (!isGated) throw new Error("A pod has no readiness gate.");
}

/** The time in which at least one of the targets, registered at these times in order, awaits its checks. */
function waitedMs(registrations: readonly number[], healthWaitMs: number, end: number): number {
  return registrations.reduce(
    (sum, time, index) => sum + Math.min(healthWaitMs, (registrations[index + 1] ?? end) - time),
    0,
  );
}

/** Notes when each pod's address is first seen with a deletion timestamp, until `signal` aborts. */
async function followDeletions({ kube }: Sandbox, deletedAt: Map<string, number>, signal: AbortSignal): Promise<void> {
  for await (const { object } of await watchPods(kube, { namespace: at.namespace, signal })) {
    const address = object.status?.podIP;
    if (address && object.metadata.deletionTimestamp && !deletedAt.has(address)) deletedAt.set(address, Date.now());
  }
}

async function measure(sandbox: Sandbox, { quick, signal, progress }: BenchContext): Promise<Figures> {
  const { kube, aws } = sandbox;
  const replicas = quick ? 4 : 50;
  const labels = { "elbv2.k8s.aws/pod-readiness-gate-inject": "enabled" };
  await kube.create(namespaces, { metadata: { name: at.namespace, labels } });
  const ports = [{ port: 80, targetPort: 8080 }];
  await kube.create(services, { metadata: at, spec: { selector: { app: at.name }, ports } });
  await addIngress(sandbox, at, at.namespace, [at.name]);
  const isBound = async (): Promise<boolean> =>
    (await kube.list(targetGroupBindings)).some(({ status }) => status?.observedGeneration);
  await waitFor("the binding", isBound, { signal });
  await deploy(sandbox, replicas, 0);
  await rolledOut(sandbox, replicas, signal);

  const [deletedAt, following] = [new Map<string, number>(), new AbortController()];
  const followed = followDeletions(sandbox, deletedAt, following.signal).catch((error: unknown) => {
    if (!following.signal.aborted) progress(`cannot follow the pods: ${messageOf(error)}`);
  });
  const callsOf = (operation: string): ReturnType<Sandbox["aws"]["writes"]> =>
    aws.writes().filter((call) => call.operation === operation);
  const callsBefore = aws.calls.length;
  let [totalMs, awaitedMs] = [0, 0];
  try {
    for (const [index, healthWaitMs] of (quick ? [1000] : healthWaitsMs).entries()) {
      // Each running target must be older than the new wait.
      const settledAt = (callsOf("RegisterTargets").at(-1)?.time ?? 0) + healthWaitMs;
      await waitFor("the targets to age", () => Date.now() > settledAt, { signal });
      aws.timings.targetInitialMs = healthWaitMs;
      const startedAt = Date.now();
      await deploy(sandbox, replicas, index + 1);
      await rolledOut(sandbox, replicas, signal);
      const registrations = callsOf("RegisterTargets").flatMap(({ time }) => (time < startedAt ? [] : [time]));
      totalMs += Date.now() - startedAt;
      awaitedMs += waitedMs(registrations, healthWaitMs, Date.now());
    }
    const lagOf = ([address, time]: [string, number]): number | undefined => {
      const call = callsOf("DeregisterTargets").find(({ input }) => JSON.stringify(input).includes(`"${address}"`));
      return call && call.time - time;
    };
    const lags = await waitFor(
      "the old pods' deregistration",
      () => {
        const known = [...deletedAt].flatMap((deletion) => lagOf(deletion) ?? []);
        return known.length >= Math.max(replicas, deletedAt.size) && known;
      },
      { signal },
    );
    const rollouts = quick ? 1 : healthWaitsMs.length;
    const [seconds, ownSeconds] = [totalMs / rollouts / 1000, (totalMs - awaitedMs) / rollouts / 1000];
    return {
      seconds,
      ownSeconds,
      deregistrationMs: Math.max(...lags),
      calls: (aws.calls.length - callsBefore) / rollouts,
    };
  } finally {
    following.abort();
    await followed;
  }
}

export const run: Benchmark = async (context) => {
  const { peers, signal, progress } = context;
  const against = (name: string, start: (sandbox: Sandbox) => Promise<Program>): Promise<Figures> => {
    progress(name);
    const timings = { loadBalancerProvisionMs: 0, targetInitialMs: 0 };
    return withSandbox({ aws: { timings }, signal }, (sandbox) =>
      withPrograms([() => start(sandbox)], () => measure(sandbox, context)),
    );
  };
  const { lbc } = peers;
  const ours = await against("Ballast", (sandbox) => startBallast(sandbox, ["--controllers=load-balancers"]));
  const theirs = lbc ? await against("upstream", (sandbox) => startUpstreamLbc(sandbox, lbc, { signal })) : undefined;
  const row = (figure: keyof Figures, measure: string, unit: string): Measurement => ({
    measure,
    unit,
    value: ours[figure],
    peer: theirs?.[figure],
  });
  return [
    row("seconds", "Gated rolling update", "s"),
    shareOf(row("ownSeconds", "The same, less the wait for health checks", "s"), 2),
    row("calls", "AWS calls for it", "calls"),
    { ...row("deregistrationMs", "Pod's deletion to its deregistration, slowest", "ms"), target: { atMost: 2000 } },
  ];
};
