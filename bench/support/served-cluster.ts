import { waitFor } from "../../sandbox/host/wait.ts";
import type { Sandbox } from "../../sandbox/index.ts";
import { endpointSlices, ingresses, nodes, services } from "../../src/api/resources.ts";
import type { Pod } from "../../src/api/wire.ts";
import { scaleDownAnnotation } from "../../src/scaling/drain/decide/annotations.ts";
import type { BenchContext } from "./benchmark.ts";
import { addIngress } from "./crowded-cluster.ts";
import { addLargeNodes, addRunningPods, discoveryFlag, namespace } from "./large-cluster.ts";
import { type Program, startBallast, untilStable, withPrograms, withSandbox } from "./programs.ts";
import { noRateLimits } from "./upstream-lbc.ts";

export const replicas = 20;
/** One workload in this many has an Ingress. */
export const exposedEvery = 3;
const membersOfGroup = 10;

async function expose(sandbox: Sandbox, workload: readonly Pod[], serial: number): Promise<void> {
  const name = `running-${serial}`;
  const ports = [{ name: "http", port: 80, targetPort: 8080 }];
  await sandbox.kube.create(services, { metadata: { namespace, name }, spec: { selector: { app: name }, ports } });
  await sandbox.kube.create(endpointSlices, {
    metadata: { namespace, name, labels: { "kubernetes.io/service-name": name } },
    addressType: "IPv4",
    ports: [{ name: "http", port: 8080 }],
    endpoints: workload.map(({ metadata, spec, status }) => ({
      addresses: [status?.podIP ?? ""],
      nodeName: spec?.nodeName,
      conditions: { ready: true },
      targetRef: { kind: "Pod", namespace, name: metadata.name, uid: metadata.uid },
    })),
  });
  if (serial % exposedEvery > 0) return;
  await addIngress(sandbox, { namespace, name }, `team-${Math.floor(serial / exposedEvery / membersOfGroup)}`, [name]);
}

/** Ballast makes the load balancers, registers every target and annotates every node, as fast as it can. */
function converge(sandbox: Sandbox, signal: AbortSignal): Promise<void> {
  const { aws, kube } = sandbox;
  const flags = [discoveryFlag, noRateLimits, "--drift-interval=0", "--scan-interval=1s"];
  const start = (): Promise<Program> => startBallast(sandbox, flags);
  return withPrograms([start], async (program) => {
    const isServed = async (): Promise<boolean> => {
      await untilStable(sandbox, program, signal);
      const all = await kube.list(ingresses);
      const full = [...aws.elb.targetGroups.keys()].filter((arn) => aws.elb.targetsOf(arn).length === replicas);
      return all.every(({ status }) => status?.loadBalancer?.ingress) && full.length === all.length;
    };
    await waitFor("every load balancer", isServed, { signal, timeoutMs: 600_000 });
    const haveStatus = async (): Promise<boolean> =>
      (await kube.list(nodes, { metadataOnly: true })).every(
        ({ metadata }) => metadata.annotations?.[scaleDownAnnotation],
      );
    await waitFor("a scale-down status on every node", haveStatus, { signal, intervalMs: 1000, timeoutMs: 600_000 });
  });
}

export function withServedCluster<T>(
  size: number,
  context: BenchContext,
  use: (sandbox: Sandbox) => Promise<T>,
): Promise<T> {
  const { signal, progress } = context;
  const aws = {
    quotas: { applicationLoadBalancers: 500 },
    timings: { loadBalancerProvisionMs: 0, targetInitialMs: 0, instanceBootMs: 0 },
  };
  return withSandbox({ nodes: 0, scheduler: false, controllerManager: false, aws, signal }, async (sandbox) => {
    progress(`storing ${size} nodes and their pods`);
    const hosts = await addLargeNodes(sandbox, size);
    await addRunningPods(sandbox, hosts, replicas, (workload, serial) => expose(sandbox, workload, serial));
    progress("making the load balancers");
    await converge(sandbox, signal);
    return use(sandbox);
  });
}
