import { formatTime } from "../../src/api/time.ts";
import type { Pod, PodCondition, PodStatus } from "../../src/api/wire.ts";
import { filterRecord } from "../../src/common/collections.ts";
import type { Answer } from "../aws/elb/registry.ts";

/** Annotations that say how a simulated pod behaves. */
export const behaviourAnnotations = {
  ready: "sandbox.ballast/ready",
  healthy: "sandbox.ballast/healthy",
  ports: "sandbox.ballast/ports",
  statuses: "sandbox.ballast/statuses",
  startSeconds: "sandbox.ballast/start-seconds",
  shutdownSeconds: "sandbox.ballast/shutdown-seconds",
  exitCode: "sandbox.ballast/exit-code",
  address: "sandbox.ballast/address",
} as const;

interface PodBehaviour {
  /** Whether its readiness probe passes. */
  readonly ready: boolean;
  /** Whether it answers a load balancer's health check, while it is ready. */
  readonly healthy: boolean;
  /** The only ports that it listens on. By default it listens on all. */
  readonly ports: readonly number[] | undefined;
  /** Its status code for a health check, by path. Other paths get 404. By default every check passes. */
  readonly statuses: ReadonlyMap<string, number> | undefined;
  /** How long it takes to answer and to pass its readiness probe, if it differs from other pods. */
  readonly startSeconds: number | undefined;
  /** How long it takes to end once deleted, though never longer than its grace period. */
  readonly shutdownSeconds: number;
  /** Set once its containers have finished. */
  readonly exitCode: number | undefined;
  /** Taken as it is, in place of a new address from its node's interface. */
  readonly address: string | undefined;
}

const usualShutdownSeconds = 0.3;

/** What a kubelet needs of a pod. */
export function trimPod({ metadata, spec, status }: Pod): Pod {
  const { name, namespace, uid, labels, resourceVersion, deletionTimestamp, deletionGracePeriodSeconds } = metadata;
  const annotations = filterRecord(metadata.annotations ?? {}, (key) => key.startsWith("sandbox.ballast/"));
  return {
    metadata: {
      name,
      namespace,
      uid,
      labels,
      resourceVersion,
      deletionTimestamp,
      deletionGracePeriodSeconds,
      annotations,
    },
    spec: {
      nodeName: spec?.nodeName,
      hostNetwork: spec?.hostNetwork,
      readinessGates: spec?.readinessGates,
      containers: (spec?.containers ?? []).map(({ name, image, command, ports, lifecycle }) => ({
        name,
        image,
        command,
        ports,
        lifecycle,
      })),
    },
    status,
  };
}

export function behaviourOf(pod: Pod): PodBehaviour {
  const annotation = (name: keyof PodBehaviour): string | undefined =>
    pod.metadata.annotations?.[behaviourAnnotations[name]];
  const count = (name: keyof PodBehaviour): number | undefined => {
    const value = Number.parseFloat(annotation(name) ?? "");
    return value >= 0 ? value : undefined;
  };
  const preStop = Math.max(0, ...(pod.spec?.containers ?? []).map((c) => c.lifecycle?.preStop?.sleep?.seconds ?? 0));
  const statuses = annotation("statuses")?.matchAll(/([^\s,]+)=(\d+)/g);
  return {
    ports: annotation("ports")?.split(",").map(Number),
    statuses: statuses && new Map([...statuses].map(([, path = "", code]) => [path, Number(code)])),
    ready: annotation("ready") !== "false",
    healthy: annotation("healthy") !== "false",
    startSeconds: count("startSeconds"),
    shutdownSeconds: count("shutdownSeconds") ?? preStop + usualShutdownSeconds,
    exitCode: count("exitCode"),
    address: annotation("address"),
  };
}

/** What a running pod says to a health check. */
export function answerOf(pod: Pod, port: number, path = "/"): Answer {
  const { ports, statuses } = behaviourOf(pod);
  return (ports?.includes(port) ?? true) && (statuses ? (statuses.get(path) ?? 404) : true);
}

export function isFinished(pod: Pod): boolean {
  return pod.status?.phase === "Succeeded" || pod.status?.phase === "Failed";
}

export function hasCondition(pod: Pod, type: string): boolean {
  return pod.status?.conditions?.some((condition) => condition.type === type && condition.status === "True") ?? false;
}

interface Placement {
  readonly hostAddress: string;
  readonly podAddress: string;
  readonly hasStarted: boolean;
  readonly restartCount: number;
}

/** The status that a kubelet would report now. It equals the pod's own when there is nothing new. */
export function statusOf(pod: Pod, placement: Placement, now: number): PodStatus {
  const { hostAddress, podAddress, hasStarted, restartCount } = placement;
  const { ready: probePasses, exitCode } = behaviourOf(pod);
  const ready = hasStarted && probePasses && exitCode === undefined;
  const startTime = pod.status?.startTime ?? formatTime(now);
  const finishedPhase = exitCode === 0 ? "Succeeded" : "Failed";
  return {
    ...pod.status,
    phase: exitCode === undefined ? "Running" : finishedPhase,
    startTime,
    hostIP: hostAddress,
    hostIPs: [{ ip: hostAddress }],
    podIP: podAddress,
    podIPs: [{ ip: podAddress }],
    conditions: merge(pod.status?.conditions ?? [], kubeletConditions(pod, ready), now),
    containerStatuses: pod.spec?.containers.map(({ name, image = "" }) => ({
      name,
      image,
      imageID: "",
      ready,
      started: exitCode === undefined,
      restartCount,
      state: exitCode === undefined ? { running: { startedAt: startTime } } : { terminated: { exitCode } },
    })),
  };
}

function kubeletConditions(pod: Pod, containersReady: boolean): PodCondition[] {
  const containers = containersReady ? { status: "True" } : { status: "False", reason: "ContainersNotReady" };
  const closedGates = (pod.spec?.readinessGates ?? [])
    .map((gate) => gate.conditionType)
    .filter((type) => !hasCondition(pod, type));
  const gated = { status: "False", reason: "ReadinessGatesNotReady", message: `Waiting for ${closedGates.join(", ")}` };
  return [
    { type: "PodScheduled", status: "True" },
    { type: "Initialized", status: "True" },
    { type: "ContainersReady", ...containers },
    { type: "Ready", ...(containersReady && closedGates.length > 0 ? gated : containers) },
  ];
}

/** Keeps the conditions that others wrote, and the time of each one whose status has not changed. */
function merge(existing: readonly PodCondition[], ours: readonly PodCondition[], now: number): PodCondition[] {
  const byType = new Map(existing.map((condition) => [condition.type, condition]));
  for (const condition of ours) {
    const before = byType.get(condition.type);
    const sameStatus = before?.status === condition.status;
    if (sameStatus && before.message === condition.message && before.reason === condition.reason) continue;
    byType.set(condition.type, {
      ...condition,
      lastTransitionTime: sameStatus ? before.lastTransitionTime : formatTime(now),
    });
  }
  return [...byType.values()];
}
