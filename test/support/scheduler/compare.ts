import type { ControlPlane } from "../../../sandbox/cluster/index.ts";
import { deviceClasses, resourceClaims, resourceSlices } from "../../../src/api/devices.ts";
import { keyOf } from "../../../src/api/ref.ts";
import * as resources from "../../../src/api/resources.ts";
import { Counter } from "../../../src/common/counter.ts";
import { connect, type KubeClient } from "../../../src/kube/client.ts";
import { describeFilterFailure } from "../../../src/scaling/fit/index.ts";
import { stateOf } from "../cluster-state.ts";
import { generateCluster } from "./generate.ts";
import { generateDeviceCluster } from "./generate-devices.ts";
import { askScheduler } from "./real-scheduler.ts";

const kinds = [
  resources.pods,
  resources.nodes,
  resources.persistentVolumeClaims,
  resources.persistentVolumes,
  resources.storageClasses,
  resources.csiNodes,
  resources.csiDrivers,
  resources.csiStorageCapacities,
  resources.volumeAttachments,
  deviceClasses,
  resourceSlices,
  resourceClaims,
];
const resourceOf = ({ kind }) => kinds.find((resource) => resource.kind === kind);
const readAll = async (kube: KubeClient, wanted) => (await Promise.all(wanted.map((kind) => kube.list(kind)))).flat();

async function create(kube: KubeClient, { isDeleted, ownerName, ...object }, podUids = new Map()) {
  const resource = resourceOf(object);
  const owner = { apiVersion: "v1", kind: "Pod", name: ownerName, uid: podUids.get(ownerName), controller: true };
  const metadata = {
    ...object.metadata,
    ownerReferences: ownerName && [owner],
    finalizers: isDeleted ? ["example.com/hold"] : undefined,
  };
  const created = await kube.create(resource, { ...object, metadata });
  if (object.status && object.kind !== "Node")
    await kube.patch(resource, metadata, { status: object.status }, { subresource: "status" });
  if (isDeleted) await kube.delete(resource, metadata);
  return created;
}

async function install(kube: KubeClient, { namespaces, pods, others }) {
  await Promise.all(namespaces.map((namespace) => kube.apply(namespace)));
  const created = await Promise.all(pods.map((pod) => create(kube, pod)));
  const podUids = new Map(created.map(({ metadata }) => [metadata.name, metadata.uid]));
  await Promise.all(others.map((object) => create(kube, object, podUids)));
}

async function clear(kube: KubeClient) {
  const remove = async (object) => {
    if (object.metadata.finalizers)
      await kube.patch(resourceOf(object), object.metadata, { metadata: { finalizers: null } });
    await kube.delete(resourceOf(object), object.metadata, { gracePeriodSeconds: 0 });
  };
  await Promise.all((await readAll(kube, kinds)).map(remove));
}

/** A case is one pending pod in one cluster. A pair is that pod with one node. */
export class Comparison {
  cases = 0;
  casesThatFit = 0;
  pairCount = 0;
  fits = 0;
  /** Pairs by the filter that refused. */
  readonly refusals = new Counter<string>();
  /** Pairs in which a pod with this kind of constraint fitted. */
  readonly acceptances = new Counter<string>();
  readonly disagreements: string[] = [];

  add(seed: string, state, { pod: raw, applied }, answer) {
    const pod = state.pending.get(keyOf(raw.metadata));
    this.cases += 1;
    if (answer.nodes.length > 0) this.casesThatFit += 1;
    for (const info of state.nodes.values()) {
      const failure = state.checkFit(pod, info);
      this.pairCount += 1;
      if (failure) this.refusals.add(failure.reason);
      else {
        this.fits += 1;
        for (const feature of applied) this.acceptances.add(feature);
      }
      if (answer.nodes.includes(info.name) === (failure === undefined)) continue;
      const ours = failure ? `refuses (${describeFilterFailure(failure)})` : "accepts";
      this.disagreements.push(
        `cluster ${seed}, ${pod.name} [${applied}] on ${info.name}: Ballast ${ours}; kube-scheduler: ${answer.message}`,
      );
    }
  }
}

/** Gives one generated cluster for each seed to both kube-scheduler and Ballast's filters. */
export async function compareWithScheduler(cluster: ControlPlane, seeds: string[], podsEach: number) {
  const kube = await connect({ kubeconfig: cluster.kubeconfig });
  const comparison = new Comparison();
  try {
    const overhead = { podFixed: { cpu: "750m", memory: "1Gi" } };
    await kube.apply({
      apiVersion: "node.k8s.io/v1",
      kind: "RuntimeClass",
      metadata: { name: "heavy" },
      handler: "heavy",
      overhead,
    });
    for (const seed of seeds) {
      const generated = (seed.startsWith("devices") ? generateDeviceCluster : generateCluster)(seed, podsEach);
      await clear(kube);
      await install(kube, generated);
      const state = stateOf(await readAll(kube, [...kinds, resources.namespaces]));
      const answers = await askScheduler(cluster, kube);
      for (const probe of generated.probes) comparison.add(seed, state, probe, answers.get(probe.pod.metadata.name));
    }
    return comparison;
  } finally {
    kube.close();
  }
}
