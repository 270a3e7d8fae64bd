import type * as wire from "../../src/api/wire.ts";
import { ClusterState, trimNode, trimPod } from "../../src/scaling/fit/index.ts";
import type { Instance, NodeGroup, Offering } from "../../src/scaling/groups/index.ts";
import { estimatedPrices, type Prices, pricesFrom } from "../../src/scaling/prices/decide/prices.ts";

export const region = "us-west-2";
const zones = ["a", "b", "c"].map((letter) => region + letter);
const podsPerNode = 30;
const deployments = 10;

export type Constraint = "none" | "anti-affinity" | "zone spread";

export interface BigCluster {
  readonly state: ClusterState;
  readonly groups: readonly NodeGroup[];
  readonly prices: Prices;
}

const offering: Offering = {
  weight: 1,
  source: { id: "lt-0/1", os: "linux", diskGiB: 20, ebsVolumes: 1, maxPods: 110 },
  type: {
    name: "m5.2xlarge",
    cpus: 8,
    memoryMiB: 32 * 1024,
    architecture: "amd64",
    devices: {},
    interfaces: 4,
    addressesPerInterface: 15,
    attachments: { limit: 28, shared: true },
  },
};

function nodeOf({ id, zone, type = "" }: Instance): wire.Node {
  const allocatable = { cpu: "8", memory: "32Gi", pods: "110" };
  const labels = {
    "kubernetes.io/hostname": id,
    "node.kubernetes.io/instance-type": type,
    "topology.kubernetes.io/zone": zone,
  };
  return {
    metadata: { name: id, uid: id, labels },
    spec: { providerID: `aws:///${zone}/${id}` },
    status: { capacity: allocatable, allocatable, conditions: [{ type: "Ready", status: "True" }] },
  };
}

function podOf(app: string, index: number, cpu: string, spec: Partial<wire.PodSpec>): wire.Pod {
  const name = `${app}-${index}`;
  const ownerReferences = [{ apiVersion: "apps/v1", kind: "ReplicaSet", name: app, uid: app, controller: true }];
  const containers = [{ name: "main", resources: { requests: { cpu, memory: "256Mi" } } }];
  const refused = { type: "PodScheduled", status: "False", reason: "Unschedulable" };
  return {
    metadata: { namespace: "default", name, uid: name, labels: { app }, ownerReferences },
    spec: { containers, ...spec },
    status: spec.nodeName ? { phase: "Running" } : { phase: "Pending", conditions: [refused] },
  };
}

export function specOf(app: string, constraint: Constraint): Partial<wire.PodSpec> {
  const labelSelector = { matchLabels: { app } };
  if (constraint === "none") return {};
  if (constraint === "anti-affinity") {
    const terms = [{ labelSelector, topologyKey: "kubernetes.io/hostname" }];
    return { affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: terms } } };
  }
  const topologyKey = "topology.kubernetes.io/zone";
  return {
    topologySpreadConstraints: [{ labelSelector, topologyKey, maxSkew: 1, whenUnsatisfiable: "DoNotSchedule" }],
  };
}

function groupOf(zone: string, size: number): NodeGroup {
  const instances = Array.from(
    { length: size },
    (_, index): Instance => ({
      id: `i-${zone.at(-1)}${index}`,
      zone,
      type: offering.type.name,
      weight: 1,
      phase: "running",
      lifecycleState: "InService",
      healthy: true,
      protectedFromScaleIn: false,
      source: offering.source.id,
    }),
  );
  return {
    name: `workers-${zone}`,
    minSize: 0,
    maxSize: size + 1000,
    desired: size,
    ownMax: size + 1000,
    flagMax: undefined,
    unitsPerNode: 1,
    zones: [zone],
    instances,
    tags: {},
    suspended: [],
    rebalances: false,
    divertsLaunches: true,
    market: "on-demand",
    managed: undefined,
    rolling: undefined,
    cannotGrow: undefined,
    cannotLaunchInZone: undefined,
    offerings: [offering],
    declared: { labels: {}, taints: [], resources: {} },
    options: {},
  };
}

/**
 * Nodes of 8 CPUs in three groups of one zone each, with 30 pods that ask for 7.8 CPUs on every node, and pending
 * pods of ten Deployments that ask for 500m, 550m and so on up to 950m.
 */
export function bigCluster(nodes: number, pending: number, constraint: Constraint): BigCluster {
  const state = new ClusterState();
  const groups = zones.map((zone, index) => groupOf(zone, Math.floor((nodes + index) / zones.length)));
  for (const [at, instance] of groups.flatMap(({ instances }) => instances).entries()) {
    state.observe.node(trimNode(nodeOf(instance)));
    for (let app = 0; app < podsPerNode; app += 1) {
      state.observe.pod(trimPod(podOf(`resident-${app}`, at, "260m", { nodeName: instance.id })));
    }
  }
  for (let index = 0; index < pending; index += 1) {
    const app = `pending-${index % deployments}`;
    state.observe.pod(trimPod(podOf(app, index, `${500 + 50 * (index % deployments)}m`, specOf(app, constraint))));
  }
  return { state, groups, prices: estimatedPrices };
}

/** The same cluster with prices, and an empty group for each of seven sizes of three families. */
export function withManyTypes({ state, groups }: BigCluster): BigCluster {
  const families = [
    { family: "c6a", gibibytes: 2, hourly: 0.038 },
    { family: "m6a", gibibytes: 4, hourly: 0.043 },
    { family: "r6a", gibibytes: 8, hourly: 0.057 },
  ];
  const onDemand = { [offering.type.name]: 0.384 };
  const further = families.flatMap(({ family, gibibytes, hourly }) =>
    [2, 4, 8, 16, 32, 48, 64].map((cpus): NodeGroup => {
      const name = `${family}.${cpus}cpus`;
      const type = { ...offering.type, name, cpus, memoryMiB: cpus * gibibytes * 1024 };
      onDemand[name] = cpus * hourly;
      return { ...groupOf(`${region}a`, 0), name, offerings: [{ ...offering, type }] };
    }),
  );
  return { state, groups: [...groups, ...further], prices: pricesFrom({ onDemand }) };
}

/** As `bigCluster` with no pending pod, but of 300 Deployments, whose pods ask for 35% to 95% of each node's CPU. */
export function looseCluster(nodes: number, constraint: Constraint): BigCluster {
  const state = new ClusterState();
  const groups = zones.map((zone, index) => groupOf(zone, Math.floor((nodes + index) / zones.length)));
  for (const [at, instance] of groups.flatMap(({ instances }) => instances).entries()) {
    state.observe.node(trimNode(nodeOf(instance)));
    for (let index = 0; index < podsPerNode; index += 1) {
      const app = `resident-${at % 10}-${index}`;
      const cpu = `${50 + 18 * (at % 10) + 3 * index}m`;
      state.observe.pod(trimPod(podOf(app, at, cpu, { ...specOf(app, constraint), nodeName: instance.id })));
    }
  }
  return { state, groups, prices: estimatedPrices };
}
