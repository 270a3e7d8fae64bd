import type { LabelSelector, Labels } from "../../api/wire.ts";
import type { GatewayView } from "./gateway-objects.ts";
import type { ServiceObject, SourceObject } from "./objects.ts";

export interface IngressClassObject {
  readonly name: string;
  readonly controller: string;
  readonly isDefault: boolean;
  readonly parameters?: { readonly apiGroup?: string; readonly kind: string; readonly name: string };
}

export type KeyValues = readonly { readonly key: string; readonly value: string }[];

export interface ClassParamsSpec {
  readonly loadBalancerName?: string;
  readonly certificateArn?: readonly string[];
  readonly namespaceSelector?: LabelSelector;
  readonly group?: { readonly name: string };
  readonly scheme?: string;
  readonly inboundCIDRs?: readonly string[];
  readonly sslPolicy?: string;
  readonly sslRedirectPort?: string;
  readonly subnets?: {
    readonly ids?: readonly string[];
    readonly tags?: Readonly<Record<string, readonly string[]>>;
  };
  readonly ipAddressType?: string;
  readonly tags?: KeyValues;
  readonly targetType?: string;
  readonly loadBalancerAttributes?: KeyValues;
  readonly listeners?: readonly {
    readonly protocol?: string;
    readonly port?: number;
    readonly listenerAttributes?: KeyValues;
  }[];
  readonly minimumLoadBalancerCapacity?: { readonly capacityUnits: number };
  readonly ipamConfiguration?: { readonly ipv4IPAMPoolId?: string };
  readonly prefixListsIDs?: readonly string[];
  readonly PrefixListsIDs?: readonly string[];
  readonly wafv2AclArn?: string;
  readonly wafv2AclName?: string;
}

export interface ClassParamsObject extends SourceObject {
  readonly spec: ClassParamsSpec;
}

/** The cluster's other objects, from synced caches: undefined means confirmed absent. */
export interface ClusterView {
  ingressClasses(): Iterable<IngressClassObject>;
  classParams(name: string): ClassParamsObject | undefined;
  namespaceLabels(name: string): Labels | undefined;
  service(namespace: string, name: string): ServiceObject | undefined;
  readonly gateways: GatewayView;
}
