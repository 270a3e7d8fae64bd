// The EndpointSlices that Kubernetes would make for a Service, from the pods that run now.
import type { EndpointSlice, Pod, Service } from "../../../api/wire.ts";

export const serviceNameLabel = "kubernetes.io/service-name";

/** A port that is named is looked up in each pod, and left out where the pod lacks it. */
function portsOf({ spec }: Service, pod: Pod): NonNullable<EndpointSlice["ports"]> {
  const sidecars = pod.spec?.initContainers?.filter(({ restartPolicy }) => restartPolicy === "Always") ?? [];
  const declared = [...(pod.spec?.containers ?? []), ...sidecars].flatMap(({ ports = [] }) => ports);
  return (spec?.ports ?? []).flatMap(({ name = "", port: own, protocol = "TCP", targetPort = own }) => {
    const port =
      typeof targetPort === "number"
        ? targetPort
        : declared.find((one) => one.name === targetPort && (one.protocol ?? "TCP") === protocol)?.containerPort;
    return port === undefined ? [] : [{ name, port, protocol }];
  });
}

function slicesOfPod(service: Service, pod: Pod): EndpointSlice[] {
  const { namespace, name, uid, deletionTimestamp } = pod.metadata;
  const { ipFamilies = ["IPv4"], publishNotReadyAddresses = false } = service.spec ?? {};
  const terminating = deletionTimestamp !== undefined;
  const serving = pod.status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false;
  const conditions = { ready: publishNotReadyAddresses || (serving && !terminating), serving, terminating };
  const endpoint = { conditions, nodeName: pod.spec?.nodeName, targetRef: { kind: "Pod", namespace, name, uid } };
  return (pod.status?.podIPs ?? []).flatMap(({ ip }) => {
    const addressType = ip.includes(":") ? "IPv6" : "IPv4";
    const slice = { ...emptySlice(service, `${name} ${addressType}`), addressType, ports: portsOf(service, pod) };
    return ipFamilies.includes(addressType) ? [{ ...slice, endpoints: [{ ...endpoint, addresses: [ip] }] }] : [];
  });
}

function emptySlice({ metadata: { namespace, name } }: Service, part: string): EndpointSlice {
  return {
    apiVersion: "discovery.k8s.io/v1",
    kind: "EndpointSlice",
    metadata: { namespace, name: `${name} planned ${part}`, labels: { [serviceNameLabel]: name } },
    addressType: "IPv4",
    endpoints: [],
  };
}

/**
 * There is always one, since a Service with none counts as not yet seen by Kubernetes.
 * @param selected the pods that its selector matches
 */
export function slicesFor(service: Service, selected: readonly Pod[]): EndpointSlice[] {
  const alive = selected.filter(({ status }) => status?.phase !== "Succeeded" && status?.phase !== "Failed");
  return [emptySlice(service, "none"), ...alive.flatMap((pod) => slicesOfPod(service, pod))];
}
