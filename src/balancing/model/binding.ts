import type { LabelSelector } from "../../kube/objects/wire.ts";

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
