// The Cluster Autoscaler's custom resources. The versions of a kind have the same fields.
import type { Resource } from "./resources.ts";
import type { Condition, KubeObject, LabelSelector } from "./wire.ts";

export const capacityGroup = "autoscaling.x-k8s.io";

export type Quantities = Readonly<Record<string, string | number>>;

export interface ScalableRef {
  readonly apiGroup?: string;
  readonly kind: string;
  readonly name: string;
}

export interface CapacityBuffer extends KubeObject {
  readonly spec?: {
    readonly provisioningStrategy?: string;
    readonly podTemplateRef?: { readonly name: string };
    readonly scalableRef?: ScalableRef;
    readonly replicas?: number;
    readonly percentage?: number;
    readonly limits?: Quantities;
  };
  readonly status?: {
    readonly provisioningStrategy?: string;
    readonly podTemplateRef?: { readonly name: string };
    readonly podTemplateGeneration?: number;
    readonly replicas?: number;
    readonly conditions?: readonly Condition[];
  };
}

export interface ProvisioningRequest extends KubeObject {
  readonly spec?: {
    readonly provisioningClassName?: string;
    readonly podSets?: readonly { readonly podTemplateRef?: { readonly name?: string }; readonly count?: number }[];
    readonly parameters?: Readonly<Record<string, string>>;
  };
  readonly status?: { readonly conditions?: readonly Condition[] };
}

export interface CapacityQuota extends KubeObject {
  readonly spec?: { readonly selector?: LabelSelector; readonly limits?: { readonly resources?: Quantities } };
  readonly status?: { readonly used?: { readonly resources?: Quantities }; readonly conditions?: readonly Condition[] };
}

/** Newest first. */
export type Versions<T extends KubeObject> = readonly [Resource<T>, Resource<T>];

function inVersions<T extends KubeObject>(
  names: Pick<Resource, "kind" | "plural" | "namespaced">,
  newer: string,
  older: string,
): Versions<T> {
  const inVersion = (version: string): Resource<T> => ({ ...names, apiVersion: `${capacityGroup}/${version}` });
  return [inVersion(newer), inVersion(older)];
}

export const capacityBuffers = inVersions<CapacityBuffer>(
  { kind: "CapacityBuffer", plural: "capacitybuffers", namespaced: true },
  "v1beta1",
  "v1alpha1",
);
export const provisioningRequests = inVersions<ProvisioningRequest>(
  { kind: "ProvisioningRequest", plural: "provisioningrequests", namespaced: true },
  "v1",
  "v1beta1",
);
export const capacityQuotas = inVersions<CapacityQuota>(
  { kind: "CapacityQuota", plural: "capacityquotas", namespaced: false },
  "v1beta1",
  "v1alpha1",
);

/** Every version of each. */
export const capacityKinds: readonly Resource[] = [...capacityBuffers, ...provisioningRequests, ...capacityQuotas];
