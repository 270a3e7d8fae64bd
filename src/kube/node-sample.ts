import { nodes } from "../api/resources.ts";
import type { Node } from "../api/wire.ts";
import type { KubeClient } from "./client.ts";

const pageSize = 10;

/** A few nodes, to tell where the cluster is. EC2 instances tell the most, so Fargate is for when there are none. */
export async function sampleNodes(kube: KubeClient): Promise<Node[]> {
  for (const types of ["fargate,hybrid", "hybrid"]) {
    const labelSelector = `eks.amazonaws.com/compute-type notin (${types})`;
    for await (const { items } of kube.pages(nodes, { pageSize, labelSelector })) if (items.length > 0) return items;
  }
  return [];
}
