// Which pod a target's address and port lead to. For a node port this plays kube-proxy.

import { keyOf } from "../../src/api/ref.ts";
import { endpointSlices, services } from "../../src/api/resources.ts";
import type { Service, ServicePort } from "../../src/api/wire.ts";
import { createLogger } from "../../src/common/log.ts";
import type { KubeClient } from "../../src/kube/client.ts";
import { Watches } from "../../src/kube/watches.ts";
import type { Answer } from "../aws/elb/registry.ts";
import type { Probe } from "../aws/index.ts";
import { Dice } from "../dice.ts";
import type { Transport } from "../host/ports.ts";
import type { Kubelets, Workload } from "../kubelets/index.ts";
import { answerOf } from "../kubelets/pod-status.ts";
import type { PodPort } from "./pod-servers.ts";

export interface Targets {
  podAt(targetId: string, port: number, transport: Transport): PodPort | undefined;
  /** What a target says to a load balancer's health check. */
  answers(probe: Probe): Answer;
}

interface Endpoint {
  readonly address: string;
  readonly port: number;
  readonly isReady: boolean;
}

function podPortOf(workload: Workload | undefined, port: number, transport: Transport): PodPort | undefined {
  if (!workload || answerOf(workload.pod, port) === false) return undefined;
  const loopbackPort = workload.container?.portOf(port, transport);
  if (workload.container && loopbackPort === undefined) return undefined;
  const { uid = "", name } = workload.pod.metadata;
  const isRunning = (): boolean => workload.hasStarted && !workload.hasEnded && workload.machine.state === "ready";
  return { uid, name, port, loopbackPort, isRunning };
}

export function followTargets(kube: KubeClient, kubelets: Kubelets, signal: AbortSignal): Targets {
  const watches = new Watches({ client: kube, log: createLogger("error") });
  const byNodePort = watches
    .cache(services, { trim: (service) => service })
    .index(({ spec }) =>
      [spec?.healthCheckNodePort, ...(spec?.ports ?? []).map(({ nodePort }) => nodePort)].map(String),
    );
  const slices = watches
    .cache(endpointSlices, { trim: (slice) => slice })
    .index(({ metadata }) => [`${metadata.namespace}/${metadata.labels?.["kubernetes.io/service-name"]}`]);
  watches.start(signal);
  const dice = new Dice("kube-proxy");

  const workloadAt = (address: string): Workload | undefined =>
    kubelets.podAt(address) ??
    kubelets.runningPods().find(({ pod, machine }) => pod.spec?.hostNetwork && machine.address === address);

  /** Those that are serving, terminating ones included. */
  const endpointsOf = (service: Service, entry: ServicePort | undefined, instanceId: string): Endpoint[] =>
    slices
      .get(keyOf(service.metadata))
      .flatMap(({ ports, endpoints }) => {
        const port = ports?.find(({ name }) => (name ?? "") === (entry?.name ?? ""))?.port ?? 0;
        return (endpoints ?? [])
          .filter(({ conditions }) => conditions?.serving !== false)
          .map(({ addresses: [address = ""], conditions }) => ({
            address,
            port,
            isReady: conditions?.ready !== false,
          }));
      })
      .filter(
        ({ address }) =>
          service.spec?.externalTrafficPolicy !== "Local" || workloadAt(address)?.machine.instanceId === instanceId,
      );

  const behindNodePort = (instanceId: string, nodePort: number, transport: Transport): PodPort | undefined => {
    const [service] = byNodePort.get(`${nodePort}`);
    const entry = service?.spec?.ports?.find(
      (one) => one.nodePort === nodePort && (one.protocol ?? "TCP") === transport.toUpperCase(),
    );
    const serving = service && entry ? endpointsOf(service, entry, instanceId) : [];
    const ready = serving.filter(({ isReady }) => isReady);
    const chosen = serving.length > 0 ? dice.pick(...(ready.length > 0 ? ready : serving)) : undefined;
    const pod = chosen && podPortOf(workloadAt(chosen.address), chosen.port, transport);
    return kubelets.answers(instanceId) ? pod : undefined;
  };

  return {
    podAt: (targetId, port, transport) =>
      kubelets.hasJoined(targetId)
        ? behindNodePort(targetId, port, transport)
        : podPortOf(workloadAt(targetId), port, transport),
    answers({ targetId, port, group: { healthCheck } }) {
      const container = kubelets.podAt(targetId)?.container;
      if (container && container.portOf(port) === undefined) return false;
      const [service] = kubelets.hasJoined(targetId) ? byNodePort.get(`${port}`) : [];
      if (!service || !kubelets.answers(targetId)) return kubelets.answerTo(targetId, port, healthCheck.path);
      const entry = service.spec?.ports?.find(({ nodePort }) => nodePort === port);
      const endpoints = endpointsOf(service, entry ?? service.spec?.ports?.[0], targetId);
      const ready = endpoints.find(({ isReady }) => isReady);
      // kube-proxy answers on the health check's node port itself, and passes the others on.
      if (!entry || (!ready && service.spec?.externalTrafficPolicy === "Local")) return ready !== undefined;
      const chosen = ready ?? endpoints[0];
      const pod = chosen && workloadAt(chosen.address)?.pod;
      return chosen !== undefined && (!pod || answerOf(pod, chosen.port, healthCheck.path));
    },
  };
}
