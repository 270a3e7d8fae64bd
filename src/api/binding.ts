import { type Command, command } from "../common/command.ts";
import type { ObjectRef } from "./ref.ts";
import { defineResource } from "./resources.ts";
import type { Condition, KubeObject, LabelSelector, Labels } from "./wire.ts";

export type TargetGroupProtocol = "HTTP" | "HTTPS" | "TCP" | "TLS" | "UDP" | "TCP_UDP" | "QUIC" | "TCP_QUIC";

/** What each protocol is carried over, as a Service's ports spell it. */
export const transportsOf: Readonly<Record<TargetGroupProtocol, readonly ("TCP" | "UDP")[]>> = {
  HTTP: ["TCP"],
  HTTPS: ["TCP"],
  TCP: ["TCP"],
  TLS: ["TCP"],
  UDP: ["UDP"],
  QUIC: ["UDP"],
  TCP_UDP: ["TCP", "UDP"],
  TCP_QUIC: ["TCP", "UDP"],
};

export interface BindingPeer {
  readonly ipBlock?: { readonly cidr: string };
  readonly securityGroup?: { readonly groupID: string };
}

export interface BindingNetworking {
  readonly ingress?: readonly {
    readonly from: readonly BindingPeer[];
    readonly ports: readonly { readonly protocol?: "TCP" | "UDP"; readonly port?: number | string }[];
  }[];
}

/** The spec of a TargetGroupBinding, as it is stored. */
export interface BindingSpec {
  readonly targetGroupARN?: string;
  readonly targetGroupName?: string;
  readonly targetType?: "instance" | "ip";
  readonly targetGroupProtocol?: TargetGroupProtocol;
  readonly ipAddressType?: "ipv4" | "ipv6";
  readonly vpcID?: string;
  readonly serviceRef: { readonly name: string; readonly port: number | string };
  readonly networking?: BindingNetworking;
  readonly nodeSelector?: LabelSelector;
  readonly multiClusterTargetGroup?: boolean;
  readonly iamRoleArnToAssume?: string;
  readonly assumeRoleExternalId?: string;
}

const bindingApiVersion = "elbv2.k8s.aws/v1beta1";
export const bindingKind = "TargetGroupBinding";
export const servingCondition = "Serving";
export const bindingFinalizer = "elbv2.k8s.aws/resources";

/** A TargetGroupBinding as the API server holds it. */
export interface RawBinding extends KubeObject {
  spec?: BindingSpec;
  status?: { observedGeneration?: number; conditions?: Condition[] };
}

interface ReadyCondition {
  readonly status: string;
  readonly reason: string;
  readonly message: string;
  readonly lastTransitionTime: string;
  readonly observedGeneration?: number;
}

/** A trimmed TargetGroupBinding. It serves as a reference to itself. */
export interface Binding extends ObjectRef {
  readonly namespace: string;
  readonly uid: string;
  readonly labels: Labels;
  /** All but kubectl's copy of the object. */
  readonly annotations: Labels;
  readonly spec: BindingSpec;
  readonly finalizers: readonly string[];
  readonly isDeleting: boolean;
  /** RFC 3339, to the second. */
  readonly createdAt: string;
  readonly deletedAt: string | undefined;
  readonly generation: number;
  /** The last generation whose targets and node rules were applied in full. */
  readonly observedGeneration: number | undefined;
  readonly ready: ReadyCondition | undefined;
  /** Its Serving condition, which it has only while that is false. */
  readonly outage: ReadyCondition | undefined;
}

export function trimBinding({ metadata, spec, status }: RawBinding): Binding {
  const ready = status?.conditions?.find(({ type }) => type === "Ready");
  return {
    apiVersion: bindingApiVersion,
    kind: bindingKind,
    namespace: metadata.namespace ?? "",
    name: metadata.name,
    uid: metadata.uid ?? "",
    labels: metadata.labels ?? {},
    annotations: Object.fromEntries(
      Object.entries(metadata.annotations ?? {}).filter(([key]) => !key.startsWith("kubectl.kubernetes.io/")),
    ),
    spec: spec ?? { serviceRef: { name: "", port: "" } },
    finalizers: metadata.finalizers ?? [],
    isDeleting: metadata.deletionTimestamp !== undefined,
    createdAt: metadata.creationTimestamp ?? "",
    deletedAt: metadata.deletionTimestamp,
    generation: metadata.generation ?? 0,
    observedGeneration: status?.observedGeneration,
    ready,
    outage: status?.conditions?.find(({ type }) => type === servingCondition),
  };
}

/** Only someone else's finalizer keeps it. */
export function isFinalized({ isDeleting, finalizers }: Binding): boolean {
  return isDeleting && !finalizers.includes(bindingFinalizer);
}

export function serviceKeyOf({ namespace, spec }: Pick<Binding, "namespace" | "spec">): string {
  return `${namespace}/${spec.serviceRef.name}`;
}

export function removalCommand({ namespace, name }: Pick<Binding, "namespace" | "name">): Command {
  return command("kubectl", "delete", "targetgroupbinding", "-n", namespace, name);
}

/** For messages, as in `target group storefront`. */
export function describeGroup({ spec }: Binding): string {
  return `target group ${groupNameIn(spec.targetGroupARN) ?? (spec.targetGroupARN || spec.targetGroupName)}`;
}

export function groupNameIn(arn: string | undefined): string | undefined {
  return /^arn:[\w-]+:elasticloadbalancing:[\w-]+:\d+:targetgroup\/([\w-]+)\/\w+$/.exec(arn ?? "")?.[1];
}

export const targetGroupBindings = defineResource<RawBinding>({
  apiVersion: bindingApiVersion,
  kind: bindingKind,
  plural: "targetgroupbindings",
  namespaced: true,
});

export const groupGoneCode = "TargetGroupNotFound";

export const networkProblemCode = "FailedNetworkReconcile";

export function awaitsNodeRules({ generation, observedGeneration, ready }: Binding): boolean {
  return observedGeneration !== generation || ready?.reason === networkProblemCode;
}

/** Upstream's rule description. Only rules that carry it are ever revoked. */
export const ruleDescription = "elbv2.k8s.aws/targetGroupBinding=shared";
