// Real requests through the simulated load balancers. Simulated addresses are mapped to loopback ports, never dialled.
import type { SimulatedAws } from "../aws/index.ts";
import { loopback } from "../host/ports.ts";
import type { Sandbox } from "../index.ts";
import { Certificates } from "./certificates.ts";
import type { ListenerDeps } from "./connection.ts";
import { type FrontendOptions, Frontends } from "./frontends.ts";
import { serveNames } from "./names.ts";
import { PodServers } from "./pod-servers.ts";
import { startProxy } from "./proxy.ts";
import { Router, Undeliverable } from "./router.ts";
import { Sockets } from "./sockets.ts";
import { followTargets, type Targets } from "./targets.ts";

export interface DataPlane {
  /** The URL of an HTTP proxy that knows the load balancers' hostnames. */
  readonly proxy: string;
  /** A port on 127.0.0.1 that stands for a load balancer's, for clients that take no proxy. */
  portOf(frontend: FrontendOptions): Promise<number>;
  /**
   * Starts a DNS server, and gives its port. It resolves each load balancer to a loopback address that has the
   * listeners' own ports, so this takes a network namespace in which those are free.
   */
  serveNames(): Promise<number>;
  /** What listeners present for this ACM certificate, in PEM. It is its own CA. */
  certificateOf(arn: string): Promise<string>;
  stop(): void;
}

/** From now on, health checks heed security groups and `externalTrafficPolicy`. */
export function startDataPlane({ aws, kube, kubelets }: Sandbox): Promise<DataPlane> {
  return serveLoadBalancers(aws, (signal) => followTargets(kube, kubelets, signal));
}

export async function serveLoadBalancers(
  aws: SimulatedAws,
  follow: (signal: AbortSignal) => Targets,
): Promise<DataPlane> {
  const stopping = new AbortController();
  const targets = follow(stopping.signal);
  aws.elb.heedsSecurityGroups = true;
  aws.elb.answers = targets.answers;

  const sockets = new Sockets();
  const certificates = new Certificates(aws.acm);
  const podServers = new PodServers(sockets, certificates, aws.elb.world);
  const portOf = async (options: FrontendOptions): Promise<number> => frontends.portOf(frontends.describe(options));
  const deps: ListenerDeps = {
    router: new Router(aws),
    sockets,
    certificates,
    async portOf({ group, id, port, frontend: { transport, client } }) {
      if (group.targetType === "alb") return portOf({ hostname: aws.elb.loadBalancer(id).dnsName, port, client });
      const pod = targets.podAt(id, port, transport);
      if (pod?.isRunning()) return pod.loopbackPort ?? podServers.portOf(pod, transport);
      throw new Undeliverable(502, `Nothing answers on port ${port} of ${id}${pod ? `, for pod ${pod.name}` : ""}.`);
    },
  };
  const frontends = new Frontends(aws, deps);
  return {
    proxy: `http://${loopback}:${await startProxy(deps, frontends)}`,
    portOf,
    serveNames: () => serveNames(aws, sockets, frontends),
    certificateOf: async (arn) => (await certificates.pairOf(arn)).certificate,
    stop() {
      stopping.abort();
      sockets.stop();
    },
  };
}
