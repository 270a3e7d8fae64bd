import { keyOf } from "../../api/ref.ts";
import { defineResource, qualifiedName } from "../../api/resources.ts";
import { listInWords } from "../../common/text.ts";
import type { KubeClient } from "../../kube/client.ts";
import { unlessForbidden, unlessNotFound } from "../../kube/errors.ts";

const accelerators = defineResource({
  apiVersion: "aga.k8s.aws/v1beta1",
  kind: "GlobalAccelerator",
  plural: "globalaccelerators",
  namespaced: true,
});
const finalizer = "aga.k8s.aws/resources";

interface TakeoverBlocker {
  readonly message: string;
  /** The resource that could not be listed, where that is the reason. */
  readonly unlisted?: string;
}

/** Whoever holds the Load Balancer Controller's Lease halts all of it, the part that Ballast lacks included. */
export async function takeoverBlocker(kube: KubeClient): Promise<TakeoverBlocker | undefined> {
  const objects = await unlessForbidden(unlessNotFound(kube.list(accelerators, { metadataOnly: true })));
  if (objects === "forbidden") {
    const unlisted = qualifiedName(accelerators);
    const message = `Ballast may not list ${unlisted}, so it cannot tell whether taking the Lease would stop the AWS Load Balancer Controller serving them. Allow list in its ClusterRole.`;
    // RBAC also refuses a kind that the cluster does not have.
    return (await kube.resourceOf(accelerators)) && { unlisted, message };
  }
  const names = (objects ?? [])
    .filter(({ metadata }) => metadata.finalizers?.includes(finalizer))
    .map(({ metadata }) => `${accelerators.kind} ${keyOf(metadata)}`);
  if (names.length === 0) return undefined;
  return {
    message: `The AWS Load Balancer Controller serves ${listInWords(names, "and", 3)}, which Ballast cannot, and taking its Lease would stop that. Replace or delete them first, or run Ballast with --controllers=autoscaler.`,
  };
}
