import { distance } from "fastest-levenshtein";
import { parseTime } from "../../api/time.ts";
import type * as wire from "../../api/wire.ts";
import { filterRecord } from "../../common/collections.ts";
import type { ClassParamsObject, ClassParamsSpec, IngressClassObject } from "../model/cluster-view.ts";
import {
  healthAnnotation,
  type Member,
  type PublishedAddress,
  reasonAnnotation,
  type ServiceObject,
  type SourceObject,
} from "../model/objects.ts";

export const ingressPrefix = "alb.ingress.kubernetes.io/";
export const servicePrefix = "service.beta.kubernetes.io/";
export const ownPrefix = "ballast/";
export const classAnnotation = "kubernetes.io/ingress.class";

export interface IngressObject extends Member {
  readonly spec: {
    readonly ingressClassName?: string;
    readonly defaultBackend?: wire.IngressBackend;
    readonly rules: readonly wire.IngressRule[];
    readonly tls: readonly { readonly hosts: readonly string[] }[];
  };
  /** Those that `spec.tls` names. They are kept out of `spec`, whose digest is stored. */
  readonly tlsSecrets: readonly string[];
}

export const isIngress = (object: Member): object is IngressObject => object.kind === "Ingress";

/** An IngressClassParams as the API server sends it. */
export interface IngressClassParams extends wire.KubeObject {
  spec?: ClassParamsSpec;
}

/** Whether a key starts with `prefix`, give or take a typo. */
export function looksPrefixed(key: string, prefix: string): boolean {
  return key.startsWith(prefix) || distance(key.slice(0, key.indexOf("/") + 1).toLowerCase(), prefix) <= 2;
}

/** Controllers write these, and users do not. */
export const outputs = [`${ingressPrefix}dry-run-plan`, healthAnnotation, reasonAnnotation];

const isForIngresses = (key: string): boolean =>
  (looksPrefixed(key, ownPrefix) || looksPrefixed(key, ingressPrefix)) && !outputs.includes(key);

export function identity(
  { metadata }: wire.KubeObject,
  keep: (key: string) => boolean,
): Omit<SourceObject, "apiVersion" | "kind" | "spec"> {
  return {
    name: metadata.name,
    uid: metadata.uid ?? "",
    annotations: filterRecord(metadata.annotations ?? {}, keep),
    finalizers: metadata.finalizers ?? [],
    isDeleting: Boolean(metadata.deletionTimestamp),
  };
}

function addressesOf(object: wire.Ingress | wire.Service): PublishedAddress[] {
  const published: readonly PublishedAddress[] = object.status?.loadBalancer?.ingress ?? [];
  return published.map(({ hostname, ip, ports }) => ({
    hostname,
    ip,
    ports: ports?.map(({ port, protocol }) => ({ port, protocol })),
  }));
}

export function trimIngress(ingress: wire.Ingress): IngressObject {
  const { ingressClassName, defaultBackend, rules, tls } = ingress.spec ?? {};
  return {
    apiVersion: "networking.k8s.io/v1",
    kind: "Ingress",
    namespace: ingress.metadata.namespace ?? "default",
    createdAt: parseTime(ingress.metadata.creationTimestamp) ?? 0,
    ...identity(ingress, (key) => key === classAnnotation || isForIngresses(key)),
    spec: {
      ingressClassName,
      defaultBackend,
      rules: rules ?? [],
      tls: (tls ?? []).map(({ hosts }) => ({ hosts: hosts ?? [] })),
    },
    tlsSecrets: (tls ?? []).flatMap(({ secretName }) => secretName || []),
    addresses: addressesOf(ingress),
  };
}

export function trimService(service: wire.Service): ServiceObject {
  const spec = service.spec ?? {};
  return {
    apiVersion: "v1",
    kind: "Service",
    namespace: service.metadata.namespace ?? "default",
    createdAt: parseTime(service.metadata.creationTimestamp) ?? 0,
    ...identity(service, (key) => isForIngresses(key) || looksPrefixed(key, servicePrefix)),
    spec: {
      type: spec.type ?? "ClusterIP",
      ports: (spec.ports ?? []).map(({ name, protocol, port, targetPort, nodePort, appProtocol }) => ({
        name,
        protocol: protocol ?? "TCP",
        port,
        targetPort: targetPort || port,
        nodePort,
        appProtocol,
      })),
      selector: spec.selector,
      ipFamilies: spec.ipFamilies ?? [],
      loadBalancerClass: spec.loadBalancerClass,
      loadBalancerSourceRanges: spec.loadBalancerSourceRanges,
      externalTrafficPolicy: spec.externalTrafficPolicy,
      healthCheckNodePort: spec.healthCheckNodePort,
    },
    addresses: addressesOf(service),
  };
}

export function trimIngressClass({ metadata, spec }: wire.IngressClass): IngressClassObject {
  const parameters = spec?.parameters;
  return {
    name: metadata.name,
    controller: spec?.controller ?? "",
    isDefault: metadata.annotations?.["ingressclass.kubernetes.io/is-default-class"] === "true",
    parameters: parameters && { apiGroup: parameters.apiGroup, kind: parameters.kind, name: parameters.name },
  };
}

export function trimClassParams(params: IngressClassParams): ClassParamsObject {
  return {
    apiVersion: "elbv2.k8s.aws/v1beta1",
    kind: "IngressClassParams",
    ...identity(params, (key) => key.startsWith(ownPrefix)),
    spec: params.spec ?? {},
  };
}
