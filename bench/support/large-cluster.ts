// A large cluster on a real API server. Its sandbox must run without a scheduler or controller manager.
import { randomUUID } from "node:crypto";
import type { Instance } from "../../sandbox/aws/index.ts";
import { storeObjects } from "../../sandbox/cluster/storage.ts";
import type { Sandbox } from "../../sandbox/index.ts";
import { nodeOf } from "../../sandbox/kubelets/node-object.ts";
import { applyManifests } from "../../sandbox/manifests.ts";
import { clusterTag } from "../../sandbox/network.ts";
import { nodes, pods } from "../../src/api/resources.ts";
import type { Pod, PodSpec } from "../../src/api/wire.ts";
import { mapLimited } from "../../src/common/concurrency.ts";
import { type Constraint, specOf } from "./big-cluster.ts";
import { watchPods } from "./pod-watch.ts";

export const discoveryTag = "k8s.io/cluster-autoscaler/enabled";
export const discoveryFlag = `--node-group-auto-discovery=asg:tag=${discoveryTag}`;
export const podsPerNode = 30;
export const pendingPerNode = 5;
export const namespace = "default";
const pendingWorkloads = 10;

function podSpec(name: string, cpu: string): PodSpec {
  const resources = { requests: { cpu, memory: "256Mi" } };
  const env = [{ name: "LOG_LEVEL", value: "info" }];
  return { containers: [{ name, image: `example.com/${name}:1.0`, ports: [{ containerPort: 8080 }], env, resources }] };
}

function statusOn(host: Instance | undefined, name: string): Pod["status"] {
  if (!host) return { conditions: [{ type: "PodScheduled", status: "False", reason: "Unschedulable" }] };
  const startedAt = new Date().toISOString();
  const met = ["PodScheduled", "Initialized", "PodReadyToStartContainers", "ContainersReady", "Ready"];
  const image = `example.com/${name}:1.0`;
  const container = { name, image, imageID: `${image}@sha256:${"0".repeat(64)}`, ready: true, restartCount: 0 };
  return {
    phase: "Running",
    hostIP: host.privateIp,
    conditions: met.map((type) => ({ type, status: "True", lastTransitionTime: startedAt })),
    containerStatuses: [{ ...container, state: { running: { startedAt } } }],
  };
}

/** A ReplicaSet and its first pod, as the API server stores it, with defaults and managed fields. */
async function addWorkload({ kube }: Sandbox, app: string, cpu: string, host: Instance | undefined): Promise<Pod> {
  const [labels, spec, owner] = [{ app }, podSpec(app, cpu), { apiVersion: "apps/v1", kind: "ReplicaSet" }];
  const template = { metadata: { labels }, spec };
  const { metadata } = await kube.apply({
    ...owner,
    metadata: { namespace, name: app, uid: undefined },
    spec: { selector: { matchLabels: labels }, template },
  });
  const ownerReferences = [{ ...owner, name: app, uid: metadata.uid ?? "", controller: true }];
  const at = { namespace, name: `${app}-0` };
  await kube.create(pods, {
    metadata: { ...at, labels, ownerReferences },
    spec: { ...spec, nodeName: host?.privateDnsName },
  });
  return kube.patch(pods, at, { status: statusOn(host, app) }, { subresource: "status" });
}

function copyOf({ metadata, spec, ...rest }: Pod, serial: number, changes: Partial<PodSpec>): Pod {
  const identity = { name: `${metadata.labels?.app}-${serial}`, uid: randomUUID(), resourceVersion: undefined };
  return { ...rest, metadata: { ...metadata, ...identity }, spec: spec && { ...spec, ...changes } };
}

/** Waits until the API server's cache, from which upstream lists, has caught up with etcd. */
async function awaitStorage({ kube, cluster }: Sandbox, stored: Pod | undefined): Promise<void> {
  if (!stored) return;
  const changes = await watchPods(kube, { namespace, fieldSelector: `metadata.name=${stored.metadata.name}` });
  const annotations = { stored: randomUUID() };
  await storeObjects(cluster, [{ ...stored, metadata: { ...stored.metadata, annotations } }]);
  for await (const { object } of changes) {
    if (object.metadata.annotations?.stored === annotations.stored) return;
  }
  throw new Error("The API server did not catch up with etcd.");
}

/** Nodes of 8 CPUs in three single-zone groups. They have no simulated kubelets. */
export async function addLargeNodes(sandbox: Sandbox, size: number): Promise<Instance[]> {
  const { aws, kube, network, clusterName } = sandbox;
  const hosts = network.privateSubnets.flatMap(({ id, zone }, index, all) => {
    const group = aws.autoScaling.addGroup({
      name: zone,
      subnetIds: [id],
      securityGroupIds: [network.nodeSecurityGroup.id],
      type: "m5.2xlarge",
      node: { neverJoins: true, allocatable: { cpu: "8" } },
      desired: Math.floor((size + index) / all.length),
      max: size,
      tags: { [discoveryTag]: "true", [clusterTag(clusterName)]: "owned" },
    });
    return group.members.map((member) => aws.ec2.instance(member.id));
  });
  await applyManifests(kube, [{ apiVersion: "v1", kind: "ServiceAccount", metadata: { namespace, name: "default" } }]);
  await mapLimited(hosts, (host) => kube.create(nodes, nodeOf(host, aws.region, Date.now())));
  return hosts;
}

/** Fills each node to 7.8 CPUs, with workloads of `replicas` pods each. `each` gets the pods of one. */
export async function addRunningPods(
  sandbox: Sandbox,
  hosts: readonly Instance[],
  replicas: number,
  each?: (workload: readonly Pod[], serial: number) => Promise<void>,
): Promise<void> {
  const serials = Array.from({ length: (hosts.length * podsPerNode) / replicas }, (_, serial) => serial);
  const samples = await mapLimited(serials, async (serial) => {
    const places = Array.from({ length: replicas }, (_, at) => hosts[(serial * replicas + at) % hosts.length] ?? []);
    const first = await addWorkload(sandbox, `running-${serial}`, "260m", hosts[0]);
    const workload = places.flat().map((host, at) => {
      const podIP = sandbox.aws.ec2.assignPodAddress(host.id);
      const status = { ...first.status, hostIP: host.privateIp, podIP, podIPs: [{ ip: podIP }] };
      return { ...copyOf(first, at, { nodeName: host.privateDnsName }), status };
    });
    await storeObjects(sandbox.cluster, workload);
    await each?.(workload, serial);
    return workload[0];
  });
  await awaitStorage(sandbox, samples[0]);
}

/** Ten workloads that ask for 500m to 950m. The result stores their pods, in place of any stored before. */
export async function addPendingWorkloads(
  sandbox: Sandbox,
  size: number,
): Promise<(constraint: Constraint) => Promise<void>> {
  const firsts = await Promise.all(
    Array.from({ length: pendingWorkloads }, (_, index) =>
      addWorkload(sandbox, `pending-${index}`, `${500 + 50 * index}m`, undefined),
    ),
  );
  const length = Math.ceil((size * pendingPerNode) / pendingWorkloads);
  return async (constraint) => {
    const copies = firsts.flatMap((first) =>
      Array.from({ length }, (_, at) => copyOf(first, at, specOf(first.metadata.labels?.app ?? "", constraint))),
    );
    await storeObjects(sandbox.cluster, copies);
    await awaitStorage(sandbox, copies[0]);
  };
}
