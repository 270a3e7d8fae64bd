import { monitorEventLoopDelay } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import type * as wire from "../src/api/wire.ts";
import { runSliced } from "../src/common/slices.ts";
import type { ScaleDownInput } from "../src/scaling/down/decide/input.ts";
import { planScaleDown } from "../src/scaling/down/decide/plan.ts";
import { readScaleDownOptions } from "../src/scaling/down/flags.ts";
import { ClusterState, trimNode, trimPod } from "../src/scaling/fit/index.ts";
import type { Benchmark, Measurement } from "./support/benchmark.ts";

const podsPerNode = 30;
const hostKey = "kubernetes.io/hostname";

interface Workload {
  readonly name: string;
  readonly cpu: string;
  readonly onePerNode: boolean;
}

const workloads: readonly Workload[] = [
  { name: "all busy", cpu: "260m", onePerNode: false },
  { name: "all a quarter used", cpu: "60m", onePerNode: false },
  { name: "all held by anti-affinity", cpu: "60m", onePerNode: true },
];

function podOf(nodeName: string, app: string, { cpu, onePerNode }: Workload): wire.Pod {
  const name = `${app}-${nodeName}`;
  const apart = [{ topologyKey: hostKey, labelSelector: { matchLabels: { app } } }];
  const owner = { apiVersion: "apps/v1", kind: "ReplicaSet", name: app, uid: app, controller: true };
  return {
    metadata: { namespace: "shop", name, uid: name, labels: { app }, ownerReferences: [owner] },
    spec: {
      nodeName,
      containers: [{ name: "main", resources: { requests: { cpu } } }],
      affinity: onePerNode ? { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: apart } } : undefined,
    },
    status: { phase: "Running", conditions: [{ type: "Ready", status: "True" }] },
  };
}

function clusterOf(nodeCount: number, workload: Workload): ScaleDownInput {
  const state = new ClusterState();
  const members = Array.from({ length: nodeCount }, (_, index) => {
    const name = `node-${index}`;
    const allocatable = { cpu: "8", memory: "32Gi", pods: "110" };
    const status = { allocatable, capacity: allocatable, conditions: [{ type: "Ready", status: "True" }] };
    state.observe.node(trimNode({ metadata: { name, labels: { [hostKey]: name } }, status }));
    for (let app = 0; app < podsPerNode; app++) state.observe.pod(trimPod(podOf(name, `app-${app}`, workload)));
    return { instanceId: name, nodeName: name, zone: `zone-${index % 3}`, weight: 1, active: true };
  });
  const group = { name: "main", minSize: 0, desired: nodeCount, members, tags: {}, rebalances: true };
  const groups = [{ ...group, hold: undefined, grewAt: undefined }];
  return {
    state,
    now: Date.now(),
    policy: readScaleDownOptions(new Map()),
    managed: { groups, hold: undefined, reserved: new Map(), minimums: { cores: 0, memoryBytes: 0 } },
    workloads: {
      budgetsIn: () => [],
      controller: (_namespace, { uid }) => ({ uid, replicas: undefined }),
      replicasOf: (owner) => state.replicasOf(owner),
    },
    removing: new Map(),
    backedOff: new Map(),
    history: new Map(),
    unneededSince: new Map(),
    isOverdue: () => false,
  };
}

export const run: Benchmark = async ({ quick }) => {
  const nodeCount = quick ? 100 : 1000;
  const measurements: Measurement[] = [];
  for (const workload of workloads) {
    const cluster = clusterOf(nodeCount, workload);
    const stalls = monitorEventLoopDelay({ resolution: 1 });
    stalls.enable();
    // The monitor sees a stall only between two of its ticks.
    await sleep(5);
    const start = performance.now();
    await cluster.state.whatIf(() => runSliced(planScaleDown(cluster)));
    const elapsedMs = performance.now() - start;
    await sleep(5);
    stalls.disable();
    const label = `${nodeCount} nodes, ${workload.name}`;
    measurements.push(
      { measure: `Scale-down decision, ${label}`, value: elapsedMs, unit: "ms" },
      { measure: `Longest stall, ${label}`, value: stalls.max / 1e6, unit: "ms", target: { atMost: 100 } },
    );
  }
  return measurements;
};
