// The pods and workloads behind a Service. They are read only for a route that does not serve.

import { parseTime } from "../../../api/time.ts";
import type { Container, Labels, Pod, ReplicaSet, StatefulSet } from "../../../api/wire.ts";
import { isDefined } from "../../../common/collections.ts";

export interface BackendPod {
  /** Those that its containers declare. */
  readonly ports: readonly { readonly name?: string; readonly port: number }[];
  /** Each of its main containers declares some. */
  readonly declaresAll: boolean;
  readonly readinessPaths: readonly { readonly port: number | undefined; readonly path: string }[];
  /** Until when it is ordinary that it is not ready. */
  readonly startingUntil: number;
  readonly readySince: number | undefined;
  /** For one that has been deleted, the end of its grace period. */
  readonly endsAt: number | undefined;
}

/** A ReplicaSet, under the name of its Deployment or Rollout if it has one, or a StatefulSet. */
export interface Workload {
  readonly kind: string;
  readonly name: string;
  readonly replicas: number;
  readonly podLabels: Labels;
  /** Of a Deployment's ReplicaSet: its number, and how many pods the Deployment wanted when it was last scaled. */
  readonly revision: number;
  readonly ownerReplicas: number;
}

/** A node may have to be launched, and an image pulled. */
export const longestStartMs = 300_000;
const longestWarmUpMs = 120_000;

const failedStarts = /^(CrashLoopBackOff|ImagePullBackOff|ErrImage|InvalidImageName|CreateContainer|RunContainer)/;

function startingUntil({ metadata, spec, status }: Pod): number {
  const createdAt = parseTime(metadata.creationTimestamp) ?? 0;
  const states = status?.containerStatuses ?? [];
  const hasFailed = [...states, ...(status?.initContainerStatuses ?? [])].some(
    ({ restartCount, state }) => restartCount > 1 || failedStarts.test(state?.waiting?.reason ?? ""),
  );
  if (hasFailed) return 0;
  const startedAt = states.map(({ started, state }) => (started ? parseTime(state?.running?.startedAt) : undefined));
  if (states.length === 0 || !startedAt.every(isDefined)) return createdAt + longestStartMs;
  const ready = status?.conditions?.find(({ type }) => type === "ContainersReady");
  const wasReady =
    ready?.status === "False" && (parseTime(ready.lastTransitionTime) ?? 0) > Math.max(...startedAt) + 2000;
  if (wasReady) return 0;
  const containers = spec?.containers ?? [];
  // A start-up probe is for a program that takes long, and the time of its success is not recorded.
  const warmUpMs = containers.some(({ startupProbe }) => startupProbe) ? longestStartMs : longestWarmUpMs;
  const delay = Math.max(0, ...containers.map(({ readinessProbe }) => readinessProbe?.initialDelaySeconds ?? 0));
  return Math.max(...startedAt) + delay * 1000 + warmUpMs;
}

function readinessPathsOf({ readinessProbe, ports = [] }: Container): BackendPod["readinessPaths"] {
  const { path, port } = readinessProbe?.httpGet ?? {};
  const number = typeof port === "number" ? port : ports.find(({ name }) => name === port)?.containerPort;
  return path ? [{ port: number, path: path.startsWith("/") ? path : `/${path}` }] : [];
}

/** Undefined for one that has ended. */
export function trimBackendPod(pod: Pod): BackendPod | undefined {
  const { metadata, spec, status } = pod;
  if (status?.phase === "Succeeded" || status?.phase === "Failed") return undefined;
  const containers = [...(spec?.containers ?? []), ...(spec?.initContainers ?? [])];
  return {
    ports: containers.flatMap(({ ports = [] }) => ports.map(({ name, containerPort: port }) => ({ name, port }))),
    readinessPaths: containers.flatMap(readinessPathsOf),
    declaresAll: spec?.containers.every(({ ports = [] }) => ports.length > 0) ?? false,
    startingUntil: startingUntil(pod),
    readySince: parseTime(
      status?.conditions?.find(({ type, status }) => type === "Ready" && status === "True")?.lastTransitionTime,
    ),
    endsAt: parseTime(metadata.deletionTimestamp),
  };
}

export function trimWorkload(kind: string, { metadata, spec }: ReplicaSet | StatefulSet): Workload {
  const owner = kind === "ReplicaSet" ? metadata.ownerReferences?.find(({ controller }) => controller) : undefined;
  const noted = (name: string): number => Number(metadata.annotations?.[`deployment.kubernetes.io/${name}`]) || 0;
  return {
    revision: noted("revision"),
    ownerReplicas: noted("desired-replicas"),
    kind: owner?.kind ?? kind,
    name: owner?.name ?? metadata.name,
    replicas: spec?.replicas ?? 1,
    podLabels: spec?.template?.metadata?.labels ?? {},
  };
}
