// How soon a pending pod in a small cluster leads to a launch.
import { setTimeout as pause } from "node:timers/promises";
import { waitFor } from "../sandbox/host/wait.ts";
import { pods } from "../src/api/resources.ts";
import { withAutoscaler } from "./support/autoscalers.ts";
import type { BenchContext, Benchmark } from "./support/benchmark.ts";
import { discoveryTag } from "./support/large-cluster.ts";
import { withSandbox } from "./support/programs.ts";
import { percentile } from "./support/statistics.ts";

/** From the API server's acceptance of a pod, so the scheduler's decision is included, to the call's arrival at AWS. */
function launchLatencies(samples: number, peer: string | undefined, { signal }: BenchContext): Promise<number[]> {
  const timings = { instanceBootMs: 100 };
  return withSandbox({ nodes: 0, webhook: false, aws: { timings }, signal }, (sandbox) => {
    const { aws, kube, network } = sandbox;
    const subnetIds = network.privateSubnets.map(({ id }) => id);
    const addGroup = (name: string, desired: number): unknown => {
      const tags = { [discoveryTag]: "true", "k8s.io/cluster-autoscaler/node-template/label/group": name };
      return aws.autoScaling.addGroup({ name, subnetIds, desired, tags });
    };
    // The Cluster Autoscaler lists groups once a minute, and until then takes a node that boots this fast to be still
    // coming. A group for each pod keeps that out of its figure.
    const names = Array.from({ length: samples + 1 }, (_, serial) => `sample-${serial}`);
    addGroup("main", 3);
    for (const name of names) addGroup(name, 0);
    const containers = [{ name: "app", image: "app", resources: { requests: { cpu: "1500m" } } }];
    const place = async (name: string): Promise<number> => {
      const spec = { containers, nodeSelector: { group: name } };
      await kube.create(pods, { metadata: { namespace: "default", name }, spec });
      const createdAt = Date.now();
      const nodeOf = async (): Promise<string | undefined> =>
        (await kube.get(pods, { namespace: "default", name }))?.spec?.nodeName;
      await waitFor(`pod ${name} to get a node`, nodeOf, { signal });
      const call = aws.writes().find(({ input }) => input.AutoScalingGroupName === name);
      if (call === undefined) throw new Error("A pod found room without a launch.");
      return call.time - createdAt;
    };
    return withAutoscaler(sandbox, peer, signal, async () => {
      const latencies: number[] = [];
      for (const [serial, name] of names.entries()) {
        // Pods arrive at any point of the autoscaler's cycle, and not just after its last launch.
        await pause(1000 + ((serial * 3700) % 10_000), undefined, { signal });
        latencies.push(await place(name));
      }
      // The first launch waits for the autoscaler's start.
      return latencies.slice(1);
    });
  });
}

export const run: Benchmark = async (context) => {
  const { quick, peers } = context;
  const samples = quick ? 2 : 12;
  const latencies = await launchLatencies(samples, undefined, context);
  const peerLatencies = peers.ca === undefined ? undefined : await launchLatencies(samples, peers.ca, context);
  return Object.entries({ median: 50, worst: 100 }).map(([name, percent]) => ({
    measure: `Pending pod to launch call, ${name} of ${latencies.length}`,
    value: percentile(latencies, percent),
    unit: "ms",
    target: { atMost: 1500 },
    peer: peerLatencies && percentile(peerLatencies, percent),
  }));
};
