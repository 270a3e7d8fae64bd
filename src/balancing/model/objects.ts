import { type TargetGroupProtocol, transportsOf } from "../../api/binding.ts";
import { isRouteKind } from "../../api/gateway.ts";
import { describeRef, keyOf, type ObjectRef } from "../../api/ref.ts";
import type { Labels } from "../../api/wire.ts";
import { stacksInFinalizers } from "./stack-id.ts";

/** What every trimmed object that shapes a stack has. It serves as a reference to itself. */
export interface SourceObject extends ObjectRef {
  readonly uid: string;
  /** Only those that Ballast reads, or that look meant for it. */
  readonly annotations: Labels;
  readonly spec: unknown;
  readonly finalizers: readonly string[];
  readonly isDeleting: boolean;
}

export interface PublishedAddress {
  readonly hostname?: string;
  readonly ip?: string;
  readonly ports?: readonly { readonly port: number; readonly protocol?: string }[];
}

/** An object that a load balancer is made for. */
export interface Member extends SourceObject {
  readonly namespace: string;
  /** 0 for a manifest that has not been applied. */
  readonly createdAt: number;
  /** Those in its status. */
  readonly addresses: readonly PublishedAddress[];
}

/** Tells apart the members of one stack and their routes, in stored records too. Routes come in several kinds. */
export const memberKey = (owner: ObjectRef): string => (isRouteKind(owner.kind) ? describeRef(owner) : keyOf(owner));

export interface ServicePortSpec {
  readonly name?: string;
  readonly protocol: string;
  readonly port: number;
  readonly targetPort: number | string;
  readonly nodePort?: number;
  readonly appProtocol?: string;
}

export interface ServiceObject extends Member {
  readonly spec: {
    readonly type: string;
    readonly ports: readonly ServicePortSpec[];
    readonly selector?: Labels;
    readonly ipFamilies: readonly string[];
    readonly loadBalancerClass?: string;
    readonly loadBalancerSourceRanges?: readonly string[];
    readonly externalTrafficPolicy?: string;
    readonly healthCheckNodePort?: number;
  };
}
export const addressesAnnotation = "ballast/address-targets";
export const allowDowntimeAnnotation = "ballast/allow-downtime";
export const confirmDeletionAnnotation = "ballast/confirm-deletion";
export const packRulesAnnotation = "ballast/pack-rules";
export const importCertificatesAnnotation = "ballast/import-certificates";
export const dryRunAnnotation = "gateway.k8s.aws/dry-run";
export const keepForeignListenersAnnotation = "ballast/keep-foreign-listeners";

/** Upstream's annotation has no effect once there is a load balancer. */
export const isRehearsal = (member: Member): boolean =>
  member.annotations[dryRunAnnotation] === "true" && stacksInFinalizers(member).length === 0;

/** Ballast writes these two, so they are no part of what an object specifies. */
export const healthAnnotation = "ballast/health";
export const reasonAnnotation = "ballast/reason";

/**
 * A Service may list one number for several protocols. The target group's protocol picks among those, if it has just
 * one.
 */
export function findServicePort(
  service: ServiceObject,
  port: number | string,
  groupProtocol: TargetGroupProtocol | undefined,
): ServicePortSpec | undefined {
  const matches = service.spec.ports.filter((one) => (typeof port === "number" ? one.port : one.name) === port);
  const transports: readonly string[] = groupProtocol ? transportsOf[groupProtocol] : ["TCP", "UDP"];
  return matches.find(({ protocol }) => transports.includes(protocol)) ?? matches[0];
}
