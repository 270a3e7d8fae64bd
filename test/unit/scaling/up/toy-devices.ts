// Dynamic resource allocation in the toy cluster: drivers, the claim controller and the scheduler's part.
import { sliceOf } from "../../../../sandbox/kubelets/devices.ts";
import { allocated } from "../../../support/devices.ts";

export const deviceKinds = ["DeviceClass", "ResourceSlice", "ResourceClaim", "ResourceClaimTemplate"];

const claimNamesOf = ({ spec, status }) =>
  [...(spec.resourceClaims ?? []), ...(status?.resourceClaimStatuses ?? [])].map((one) => one.resourceClaimName);

function publishSlices(cluster, aws, now) {
  for (const instance of aws.ec2.instances.values()) {
    const slice = sliceOf(instance);
    if (!slice) continue;
    const hasNode = cluster.get("Node", { name: instance.privateDnsName }) && instance.state === "running";
    const isDue = now >= instance.stateSince + (instance.node.devices.delayMs ?? 0);
    if (!hasNode) cluster.remove("ResourceSlice", slice.metadata);
    else if (isDue && !cluster.get("ResourceSlice", slice.metadata)) cluster.put(slice);
  }
}

function makeClaims(cluster, { metadata, spec }) {
  const { namespace } = metadata;
  const made = spec.resourceClaims.flatMap(({ name, resourceClaimTemplateName }) => {
    const template = cluster.get("ResourceClaimTemplate", { namespace, name: resourceClaimTemplateName });
    const own = { namespace, name: `${metadata.name}-${name}`, labels: { generated: "true" } };
    if (template) cluster.put({ kind: "ResourceClaim", metadata: own, spec: template.spec.spec });
    return template ? [{ name, resourceClaimName: own.name }] : [];
  });
  if (made.length > 0) cluster.patch("Pod", metadata, { status: { resourceClaimStatuses: made } });
}

export function stepDevices(cluster, aws, now) {
  publishSlices(cluster, aws, now);
  for (const pod of cluster.all("Pod")) {
    if (pod.spec.resourceClaims && !pod.status?.resourceClaimStatuses) makeClaims(cluster, pod);
  }
  for (const { metadata, status } of cluster.all("ResourceClaim")) {
    const users = cluster.all("Pod").filter((pod) => claimNamesOf(pod).includes(metadata.name));
    if (users.length === 0 && metadata.labels?.generated) cluster.remove("ResourceClaim", metadata);
    else if (status && !users.some(({ spec }) => spec.nodeName))
      cluster.patch("ResourceClaim", metadata, { status: null });
  }
}

/** Allocates the claims of a pod that is about to be bound. */
export function allocateDevices(cluster, state, pod, info) {
  for (const { claim, allocation } of state.filterFor(pod.shape).devices?.grants(info, false) ?? []) {
    const [namespace, name] = claim.split("/");
    const devices = allocation.devices.map((id) => id.split("/").at(-1));
    cluster.put(allocated(cluster.get("ResourceClaim", { namespace, name }), info.name, devices));
  }
}
