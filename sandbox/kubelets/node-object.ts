import { formatTime } from "../../src/api/time.ts";
import type { Node, NodeCondition } from "../../src/api/wire.ts";
import type { Instance } from "../aws/index.ts";
import { kubernetesVersion } from "../binaries/catalogue.ts";

const usualCapacity = { cpu: "4", memory: "16Gi", pods: "110", "ephemeral-storage": "20Gi" };

export function readyCondition(ready: boolean, now: number): NodeCondition {
  const state = ready ? { status: "True", reason: "KubeletReady" } : { status: "Unknown", reason: "NodeStatusUnknown" };
  return { type: "Ready", ...state, lastHeartbeatTime: formatTime(now), lastTransitionTime: formatTime(now) };
}

/** The Node that an instance's kubelet registers. */
export function nodeOf(instance: Instance, region: string, now: number): Node {
  const { labels, annotations, taints, allocatable, ...node } = instance.node ?? {};
  const capacity = { ...usualCapacity, ...node.capacity };
  const architecture = labels?.["kubernetes.io/arch"] ?? "amd64";
  const addresses = [instance.privateIp, instance.ipv6Address].flatMap((address) =>
    address ? [{ type: "InternalIP", address }] : [],
  );
  return {
    metadata: {
      name: instance.privateDnsName,
      annotations,
      labels: {
        "kubernetes.io/hostname": instance.privateDnsName,
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": architecture,
        "node.kubernetes.io/instance-type": instance.type,
        "topology.kubernetes.io/region": region,
        "topology.kubernetes.io/zone": instance.zone,
        ...labels,
      },
    },
    spec: { providerID: `aws:///${instance.zone}/${instance.id}`, taints },
    status: {
      capacity,
      allocatable: { ...capacity, ...allocatable },
      addresses: [...addresses, { type: "InternalDNS", address: instance.privateDnsName }],
      conditions: [readyCondition(true, now)],
      nodeInfo: {
        architecture,
        operatingSystem: "linux",
        kubeletVersion: `v${kubernetesVersion}`,
        osImage: "Simulated",
        bootID: "",
        containerRuntimeVersion: "",
        kernelVersion: "",
        kubeProxyVersion: "",
        machineID: "",
        systemUUID: "",
      },
    },
  };
}
