import { daemonSets as daemonSetKind, deployments, jobs, pods } from "../../src/api/resources.ts";
import type { KubeObject, ObjectMeta, Pod, PodTemplateSpec } from "../../src/api/wire.ts";
import type { KubeClient } from "../../src/kube/client.ts";
import { daemonSets, type Requests, type TraceEvent, timings, type Workload } from "./inputs.ts";

export const workloadNamespace = "default";
export const workloadLabel = "app";

function templateOf(name: string, { cpuMilli, memoryMiB }: Requests): PodTemplateSpec {
  const resources = { requests: { cpu: `${cpuMilli}m`, memory: `${memoryMiB}Mi` } };
  return {
    metadata: { labels: { [workloadLabel]: name } },
    spec: { containers: [{ name: "main", image: "simulated", resources }] },
  };
}

export function ownedBy({ apiVersion = "", kind = "", metadata }: KubeObject): ObjectMeta["ownerReferences"] {
  return [{ apiVersion, kind, name: metadata.name, uid: metadata.uid ?? "", controller: true }];
}

export const isEvicted = ({ status }: Pod): boolean =>
  status?.conditions?.some(({ type, status }) => type === "DisruptionTarget" && status === "True") ?? false;

export const stopSecondsOf = (pod: Pod): number =>
  pod.metadata.namespace === workloadNamespace && isEvicted(pod) ? timings.evictedPodStop : 0;

export async function createDaemonSets(kube: KubeClient): Promise<void> {
  for (let index = 0; index < daemonSets.count; index++) {
    const name = `daemon-${index}`;
    const { metadata, spec } = templateOf(name, daemonSets);
    const everywhere = { tolerations: [{ operator: "Exists" }], priorityClassName: "system-node-critical" };
    await kube.create(daemonSetKind, {
      metadata: { namespace: "kube-system", name },
      spec: {
        selector: { matchLabels: metadata?.labels },
        template: { metadata, spec: spec && { ...spec, ...everywhere } },
      },
    });
  }
}

/** Carries out a trace's events. It is also the Job controller, as the real one delays replacements in real time. */
export class Demand {
  readonly #kube: KubeClient;
  readonly #deployed = new Set<Workload>();
  readonly #jobs = new Map<string, { readonly workload: Workload; readonly job: KubeObject; pod: string }>();
  #serial = 0;

  constructor(kube: KubeClient) {
    this.#kube = kube;
  }

  async apply({ workload, replicas }: TraceEvent): Promise<void> {
    const name = { namespace: workloadNamespace, name: workload.name };
    if (workload.kind === "Job") return replicas === 0 ? this.#endJob(workload) : this.#startJob(workload);
    if (this.#deployed.has(workload)) {
      await this.#kube.patch(deployments, name, { spec: replicas === "rollout" ? this.#nextVersion() : { replicas } });
    } else if (replicas !== "rollout") {
      this.#deployed.add(workload);
      const template = templateOf(workload.name, workload);
      const strategy = { type: "RollingUpdate", rollingUpdate: { maxSurge: "25%", maxUnavailable: 0 } };
      const spec = { replicas, strategy, template, selector: { matchLabels: template.metadata?.labels } };
      await this.#kube.create(deployments, { metadata: name, spec });
    }
  }

  /** Call when a pod begins to stop. A Job that has not ended gets another. */
  async replace(workload: string, pod: string): Promise<void> {
    const running = this.#jobs.get(workload);
    if (running?.pod !== pod) return;
    running.pod = `${workload}-${++this.#serial}`;
    await this.#createPod(running.workload, running.job, running.pod);
    if (!this.#jobs.has(workload)) await this.#deletePod(running.pod);
  }

  #nextVersion(): object {
    const template = { metadata: { annotations: { version: `${++this.#serial}` } } };
    return { template, minReadySeconds: timings.rolloutBatch - timings.podStart };
  }

  async #startJob(workload: Workload): Promise<void> {
    const { metadata, spec } = templateOf(workload.name, workload);
    const job = await this.#kube.create(jobs, {
      metadata: { namespace: workloadNamespace, name: workload.name },
      spec: { template: { metadata, spec: spec && { ...spec, restartPolicy: "Never" } } },
    });
    const pod = `${workload.name}-${++this.#serial}`;
    this.#jobs.set(workload.name, { workload, job, pod });
    await this.#createPod(workload, job, pod);
  }

  async #endJob({ name }: Workload): Promise<void> {
    const running = this.#jobs.get(name);
    this.#jobs.delete(name);
    if (running) await this.#deletePod(running.pod);
    await this.#kube.delete(jobs, { namespace: workloadNamespace, name });
  }

  #createPod(workload: Workload, job: KubeObject, name: string): Promise<Pod> {
    const { metadata, spec } = templateOf(workload.name, workload);
    return this.#kube.create(pods, {
      metadata: { ...metadata, namespace: workloadNamespace, name, ownerReferences: ownedBy(job) },
      spec,
    });
  }

  #deletePod(name: string): Promise<boolean> {
    return this.#kube.delete(pods, { namespace: workloadNamespace, name }, { gracePeriodSeconds: 0 });
  }
}
