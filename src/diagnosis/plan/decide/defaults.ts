// For when the API server may not be asked: a check of the fields that Ballast reads, and the defaults that affect it.
import { z } from "zod";
import type { PodSpec, Service } from "../../../api/wire.ts";
import { gatewaySchemas } from "./gateway-schemas.ts";

const optionalText = z.string().nullish();
const textMap = z.record(z.string(), z.string()).nullish();
const portOrName = z.union([z.number(), z.string()]);
const backend = z.object({
  service: z
    .object({ name: z.string(), port: z.object({ number: z.number().nullish(), name: optionalText }) })
    .nullish(),
});
const paths = z.array(
  z.object({ path: optionalText, pathType: z.enum(["Exact", "Prefix", "ImplementationSpecific"]), backend }),
);
const quantities = z.record(z.string(), portOrName).nullish();
const podSpec = z.object({
  nodeSelector: textMap,
  containers: z.array(z.object({ resources: z.object({ requests: quantities, limits: quantities }).nullish() })),
});
const workload = z.object({ replicas: z.number().nullish(), template: z.object({ spec: podSpec }) });

export const specSchemas: Readonly<Record<string, z.ZodType>> = {
  Ingress: z.object({
    ingressClassName: optionalText,
    defaultBackend: backend.nullish(),
    rules: z.array(z.object({ host: optionalText, http: z.object({ paths }).nullish() })).nullish(),
    tls: z.array(z.object({ hosts: z.array(z.string()).nullish() })).nullish(),
  }),
  Service: z.object({
    type: z.enum(["ClusterIP", "NodePort", "LoadBalancer", "ExternalName"]).nullish(),
    selector: textMap,
    loadBalancerSourceRanges: z.array(z.string()).nullish(),
    ports: z.array(z.object({ name: optionalText, port: z.number(), targetPort: portOrName.nullish() })).nullish(),
  }),
  IngressClass: z.object({ controller: z.string() }),
  TargetGroupBinding: z.object({ serviceRef: z.object({ name: z.string(), port: portOrName }) }),
  Pod: podSpec,
  Deployment: workload,
  StatefulSet: workload,
  ReplicaSet: workload,
  Job: workload,
  ...gatewaySchemas,
};

/** Stands for the node ports that Kubernetes would choose. */
const firstNodePort = 30000;

export function serviceWithDefaults(service: Service, live: Service | undefined): Service {
  const spec = service.spec ?? {};
  const { type = "ClusterIP", externalTrafficPolicy = "Cluster", ipFamilies = ["IPv4"], ports = [] } = spec;
  const allocates = type === "NodePort" || (type === "LoadBalancer" && spec.allocateLoadBalancerNodePorts !== false);
  const withNodePorts = ports.map((port, index) => {
    const earlier = live?.spec?.ports?.find(({ name }) => name === port.name)?.nodePort;
    return { ...port, nodePort: port.nodePort ?? (allocates ? (earlier ?? firstNodePort + index) : undefined) };
  });
  const checksNodes = type === "LoadBalancer" && externalTrafficPolicy === "Local";
  return {
    ...service,
    spec: {
      ...spec,
      ipFamilies,
      ports: withNodePorts,
      externalTrafficPolicy: type === "NodePort" || type === "LoadBalancer" ? externalTrafficPolicy : undefined,
      healthCheckNodePort: checksNodes ? (spec.healthCheckNodePort ?? firstNodePort + ports.length) : undefined,
    },
  };
}

/** A limit without a request is also the request. */
export function podSpecWithDefaults(spec: PodSpec): PodSpec {
  const filled = (containers: PodSpec["containers"]): PodSpec["containers"] =>
    containers.map((container) => {
      const given = Object.entries({ ...container.resources?.limits, ...container.resources?.requests });
      const requests = Object.fromEntries(given.map(([name, quantity]) => [name, String(quantity)]));
      return { ...container, resources: { ...container.resources, requests } };
    });
  return { ...spec, containers: filled(spec.containers), initContainers: filled(spec.initContainers ?? []) };
}
