import { keyOf } from "../../api/ref.ts";
import { defineResource, qualifiedName } from "../../api/resources.ts";
import { listInWords } from "../../common/text.ts";
import type { KubeClient } from "../../kube/client.ts";
import { isForbidden, isNotFound } from "../../kube/errors.ts";

const unserved = [
  {
    resource: defineResource({
      apiVersion: "gateway.networking.k8s.io/v1",
      kind: "Gateway",
      plural: "gateways",
      namespaced: true,
    }),
    finalizers: ["gateway.k8s.aws/alb", "gateway.k8s.aws/nlb"],
  },
  {
    resource: defineResource({
      apiVersion: "aga.k8s.aws/v1beta1",
      kind: "GlobalAccelerator",
      plural: "globalaccelerators",
      namespaced: true,
    }),
    finalizers: ["aga.k8s.aws/resources"],
  },
];

interface TakeoverBlocker {
  readonly message: string;
  /** The resource that could not be listed, where that is the reason. */
  readonly unlisted?: string;
}

/** Whoever holds the Load Balancer Controller's Lease halts all of it, the parts that Ballast lacks included. */
export async function takeoverBlocker(kube: KubeClient): Promise<TakeoverBlocker | undefined> {
  const names: string[] = [];
  for (const { resource, finalizers } of unserved) {
    const objects = await kube.list(resource, { metadataOnly: true }).catch(async (error: unknown) => {
      // RBAC also refuses a kind that the cluster does not have.
      if (isForbidden(error) && (await kube.resourceOf(resource))) return undefined;
      if (isNotFound(error) || isForbidden(error)) return [];
      throw error;
    });
    if (!objects) {
      const unlisted = qualifiedName(resource);
      return {
        unlisted,
        message: `Ballast may not list ${unlisted}, so it cannot tell whether taking the Lease would stop the AWS Load Balancer Controller serving them. Allow list in its ClusterRole.`,
      };
    }
    const served = objects.filter(({ metadata }) => metadata.finalizers?.some((one) => finalizers.includes(one)));
    names.push(...served.map(({ metadata }) => `${resource.kind} ${keyOf(metadata)}`));
  }
  if (names.length === 0) return undefined;
  return {
    message: `The AWS Load Balancer Controller serves ${listInWords(names, "and", 3)}, which Ballast cannot, and taking its Lease would stop that. Replace or delete them first, or run Ballast with --controllers=autoscaler.`,
  };
}
