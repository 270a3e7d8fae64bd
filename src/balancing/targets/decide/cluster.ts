// The little that targets need to know of pods, nodes and EndpointSlices.

import { deregistrationRequestsOf } from "../../../api/deregistration-requests.ts";
import { InternPool, internString } from "../../../api/intern.ts";
import { keyOf } from "../../../api/ref.ts";
import { labelValue } from "../../../api/selector.ts";
import { canonicalAddress } from "../../../api/targets.ts";
import { parseTime } from "../../../api/time.ts";
import { deletionTaintKey } from "../../../api/well-known.ts";
import type { Endpoint, EndpointSlice, Labels, Node, Pod } from "../../../api/wire.ts";
import { isDefined } from "../../../common/collections.ts";
import type { ServiceObject } from "../../model/objects.ts";

export const gatePrefix = "target-health.elbv2.k8s.aws/";

/** A readiness gate whose condition is not True. */
export interface WaitingGate {
  readonly binding: string;
  readonly reason?: string;
  readonly message?: string;
  readonly since?: number;
}

/** What is kept only while a pod waits at a gate. */
interface Waiting {
  readonly gates: readonly WaitingGate[];
  readonly labels: Labels;
  readonly createdAt: number;
  /** When its containers last became ready, or stopped being so. */
  readonly readySince: number | undefined;
}

export interface TargetPod {
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
  readonly node: string;
  /** Empty for a pod on its node's network, whose addresses are not its own. */
  readonly addresses: readonly string[];
  /** The hash of its workload's pod template. Empty for a bare pod. */
  readonly revision: string;
  /** Its longest preStop sleep, if every container has a hook. */
  readonly sleepSeconds: number | undefined;
  readonly containersReady: boolean;
  readonly isTerminating: boolean;
  /** Security groups for pods give it a network interface of its own. */
  readonly hasOwnInterface: boolean;
  /** The condition types of its gates, open or not. */
  readonly gates: readonly string[];
  readonly namedPorts: ReadonlyMap<string, number>;
  readonly waiting: Waiting | undefined;
}

export interface TargetNode {
  readonly name: string;
  readonly labels: Labels;
  readonly ready: "True" | "False" | "Unknown";
  readonly instanceId: string | undefined;
  readonly address: string | undefined;
  /** An autoscaler is about to remove it. */
  readonly isLeaving: boolean;
  /** The pods that are about to be evicted from it: their UIDs by `namespace/name`. */
  readonly deregisteredPods: ReadonlyMap<string, string> | undefined;
}

export interface SliceEndpoint {
  readonly address: string;
  /** `namespace/name`. Undefined for an address that names no pod. */
  readonly pod: string | undefined;
  readonly podUid: string | undefined;
  readonly node: string | undefined;
  readonly ready: boolean;
  readonly terminating: boolean;
}

export interface Slice {
  /** `namespace/name` */
  readonly service: string;
  readonly family: string;
  readonly ports: readonly { readonly name: string; readonly port: number }[];
  readonly endpoints: readonly SliceEndpoint[];
  readonly changedAt: number | undefined;
}

/** The cluster as the caches hold it. Keys are `namespace/name`. */
export interface TargetsView {
  /** `unread` when it may exist although the cache lacks it. */
  service(key: string): ServiceObject | "unread" | undefined;
  pod(key: string): TargetPod | "unread" | undefined;
  podsAt(address: string): readonly TargetPod[];
  slicesOf(serviceKey: string): readonly Slice[];
  node(name: string): TargetNode | undefined;
  nodes(): readonly TargetNode[];
  isNodePort(port: number): boolean;
}

const revisionLabels = ["pod-template-hash", "controller-revision-hash", "rollouts-pod-template-hash"];
const gateLists = new InternPool<readonly string[]>();
const portTables = new InternPool<ReadonlyMap<string, number>>();

export const revisionOf = (labels: Labels | undefined): string =>
  revisionLabels.map((label) => labelValue(labels, label) ?? "").join("");

function sleepOf({ spec }: Pod): number | undefined {
  const hooks = (spec?.containers ?? []).map(({ lifecycle }) => lifecycle?.preStop);
  return (hooks.every(isDefined) && Math.max(0, ...hooks.map((hook) => hook.sleep?.seconds ?? 0))) || undefined;
}

/** Nothing is kept of a pod that has ended: it is no target, and waits for nothing. */
export function trimPod(pod: Pod): TargetPod | undefined {
  const { metadata, spec, status } = pod;
  if (status?.phase === "Succeeded" || status?.phase === "Failed") return undefined;
  const ports = [...(spec?.containers ?? []), ...(spec?.initContainers ?? [])].flatMap((one) => one.ports ?? []);
  const gateTypes = (spec?.readinessGates ?? [])
    .map(({ conditionType }) => conditionType)
    .filter((type) => type.startsWith(gatePrefix));
  const addresses = status?.podIPs?.map(({ ip }) => ip) ?? [status?.podIP].filter(isDefined);
  return {
    namespace: internString(metadata.namespace ?? ""),
    name: metadata.name,
    uid: metadata.uid ?? "",
    node: internString(spec?.nodeName ?? ""),
    addresses: spec?.hostNetwork ? [] : addresses.map(canonicalAddress),
    revision: internString(revisionOf(metadata.labels)),
    sleepSeconds: sleepOf(pod),
    containersReady: status?.conditions?.find(({ type }) => type === "ContainersReady")?.status === "True",
    isTerminating: metadata.deletionTimestamp !== undefined,
    hasOwnInterface: labelValue(metadata.annotations, "vpc.amazonaws.com/pod-eni") !== undefined,
    gates: gateLists.intern(gateTypes),
    // The first container to use a name owns it.
    namedPorts: portTables.intern(
      new Map(ports.reverse().flatMap(({ name, containerPort }) => (name ? [[name, containerPort]] : []))),
    ),
    waiting: metadata.deletionTimestamp ? undefined : waitingOf(pod, gateTypes),
  };
}

function waitingOf({ metadata, status }: Pod, gateTypes: readonly string[]): Waiting | undefined {
  const gates = gateTypes.flatMap((type): WaitingGate[] => {
    const condition = status?.conditions?.find((candidate) => candidate.type === type);
    if (condition?.status === "True") return [];
    const { reason, message, lastTransitionTime } = condition ?? {};
    const binding = type.slice(gatePrefix.length);
    return [{ binding, reason, message, since: parseTime(lastTransitionTime) }];
  });
  if (gates.length === 0) return undefined;
  const readySince = parseTime(status?.conditions?.find(({ type }) => type === "ContainersReady")?.lastTransitionTime);
  return { gates, labels: metadata.labels ?? {}, createdAt: parseTime(metadata.creationTimestamp) ?? 0, readySince };
}

export function trimNode({ metadata, spec, status }: Node): TargetNode {
  const ready = status?.conditions?.find(({ type }) => type === "Ready")?.status;
  const isLeaving = (spec?.taints ?? []).some(
    ({ key, effect }) => key === deletionTaintKey || (key === "karpenter.sh/disrupted" && effect === "NoSchedule"),
  );
  return {
    name: internString(metadata.name),
    labels: internValues(metadata.labels ?? {}),
    ready: ready === "True" || ready === "Unknown" ? ready : "False",
    instanceId: /(?:^|\/)(i-[^/]+)$/.exec(spec?.providerID ?? "")?.[1],
    address: status?.addresses?.find(({ type }) => type === "InternalIP")?.address,
    isLeaving,
    deregisteredPods: isLeaving
      ? new Map(deregistrationRequestsOf(metadata.annotations).map((pod) => [keyOf(pod), pod.uid]))
      : undefined,
  };
}

function internValues(labels: Labels): Labels {
  return Object.fromEntries(Object.entries(labels).map(([key, value]) => [key, internString(value)]));
}

export function trimSlice({ metadata, addressType, ports, endpoints }: EndpointSlice): Slice | undefined {
  const service = labelValue(metadata.labels, "kubernetes.io/service-name");
  if (service === undefined) return undefined;
  const namespace = metadata.namespace ?? "";
  return {
    service: `${namespace}/${service}`,
    family: addressType.toLowerCase(),
    ports: (ports ?? []).flatMap(({ name = "", port }) => (port ? [{ name, port }] : [])),
    endpoints: (endpoints ?? []).flatMap((endpoint) => trimEndpoint(endpoint, namespace) ?? []),
    changedAt: parseTime(labelValue(metadata.annotations, "endpoints.kubernetes.io/last-change-trigger-time")),
  };
}

function trimEndpoint(endpoint: Endpoint, namespace: string): SliceEndpoint | undefined {
  const { addresses, targetRef, conditions, nodeName } = endpoint;
  const [address] = addresses;
  if (address === undefined) return undefined;
  return {
    address: canonicalAddress(address),
    pod: targetRef?.kind === "Pod" ? internString(`${targetRef.namespace || namespace}/${targetRef.name}`) : undefined,
    podUid: targetRef?.uid,
    node: nodeName && internString(nodeName),
    ready: conditions?.ready ?? true,
    terminating: conditions?.terminating ?? false,
  };
}
