// As much of Karpenter's API as the read-only commands look at.
import { defineResource } from "./resources.ts";
import type { KubeObject, Labels, NodeSelectorRequirement } from "./wire.ts";

export interface NodePool extends KubeObject {
  spec?: {
    /** A static pool has a size, and adds no node for pods. */
    replicas?: number;
    template?: {
      metadata?: { labels?: Labels };
      spec?: { taints?: { key: string; value?: string; effect: string }[]; requirements?: NodeSelectorRequirement[] };
    };
  };
}

export const nodePools = defineResource<NodePool>({
  apiVersion: "karpenter.sh/v1",
  kind: "NodePool",
  plural: "nodepools",
  namespaced: false,
});

export const nodePoolLabel = "karpenter.sh/nodepool";
export const capacityTypeLabel = "karpenter.sh/capacity-type";
