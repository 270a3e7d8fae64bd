// Gives each port of a load balancer a loopback port, when it is first asked for.
import type { Socket } from "node:net";
import { addressAt } from "../aws/ec2/addresses.ts";
import type { SimulatedAws } from "../aws/index.ts";
import { serveAlb } from "./alb.ts";
import type { ListenerDeps } from "./connection.ts";
import { relayUdp, serveNlb } from "./nlb.ts";
import { type Frontend, upToDate } from "./router.ts";
import { anyPort, type LoopbackPlace } from "./sockets.ts";

/** By default the transport is TCP, and the client is on the internet or, for an internal load balancer, in its VPC. */
export type FrontendOptions = Pick<Frontend, "hostname" | "port"> & Partial<Frontend>;

const internetClient = "198.51.100.1";

export class Frontends {
  readonly #aws: SimulatedAws;
  readonly #deps: ListenerDeps;
  readonly #ports = new Map<string, Promise<number>>();

  constructor(aws: SimulatedAws, deps: ListenerDeps) {
    this.#aws = aws;
    this.#deps = deps;
  }

  describe({ hostname, port, transport = "tcp", client }: FrontendOptions): Frontend {
    const { dnsName, scheme, vpcId } = this.#deps.router.balancerAt(hostname);
    const [cidr = ""] = this.#aws.ec2.vpc(vpcId).cidrs;
    return {
      hostname: dnsName,
      port,
      transport,
      client: client ?? (scheme === "internal" ? addressAt(cidr, 1) : internetClient),
    };
  }

  /** It stays open until the load balancer is deleted. */
  portOf(frontend: Frontend): Promise<number> {
    const { arn } = this.#deps.router.balancerAt(frontend.hostname);
    return this.#openOnce(frontend, anyPort, () => !this.#aws.elb.loadBalancers.has(arn));
  }

  /** Opens the frontend's own port on this address, if it takes connections, and until its listener is gone. */
  async openAt(address: LoopbackPlace["address"], frontend: Frontend): Promise<void> {
    const { router } = this.#deps;
    router.accept(frontend, upToDate);
    await this.#openOnce(frontend, { address, port: frontend.port }, () => router.isClosed(frontend));
  }

  #openOnce(frontend: Frontend, at: LoopbackPlace, isOver: () => boolean): Promise<number> {
    const key = JSON.stringify([frontend, at]);
    const known = this.#ports.get(key);
    if (known) return known;
    this.#deps.sockets.when(isOver, () => this.#ports.delete(key));
    const port = this.#open(frontend, at, isOver);
    this.#ports.set(key, port);
    return port;
  }

  async #open(frontend: Frontend, at: LoopbackPlace, isOver: () => boolean): Promise<number> {
    const { sockets } = this.#deps;
    if (frontend.transport === "tcp") return sockets.listen((socket) => this.#serve(frontend, socket), isOver, at);
    const socket = await sockets.bind(isOver, at);
    relayUdp(this.#deps, this.#aws.elb.world, frontend, socket);
    return socket.address().port;
  }

  #serve(frontend: Frontend, socket: Socket): Promise<void> {
    const { router, sockets } = this.#deps;
    const node = router.anyNode();
    const route = router.accept(frontend, node);
    const connection = { socket: sockets.hold(socket, () => router.isClosed(frontend)), frontend, node };
    return router.balancerAt(frontend.hostname).type === "application"
      ? serveAlb(this.#deps, connection, route.listener)
      : serveNlb(this.#deps, connection, route);
  }
}
