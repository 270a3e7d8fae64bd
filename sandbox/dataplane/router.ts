// Where a connection or request goes. It reads the simulated AWS, and touches no socket.
import { targetGroupAttributes } from "../aws/elb/attributes.ts";
import { admitsClient, reachesTarget } from "../aws/elb/reach.ts";
import type { Destination, LoadBalancer, Route, RouteRequest, SimulatedAws, TargetGroup } from "../aws/index.ts";
import { Dice } from "../dice.ts";
import type { Transport } from "../host/ports.ts";

/** A port of a load balancer, as one client reaches it. */
export interface Frontend {
  readonly hostname: string;
  readonly port: number;
  readonly transport: Transport;
  /** The address that security groups and rules see. */
  readonly client: string;
}

/** How far a node of a load balancer is behind the API, as a share of the time that propagation takes. */
export interface BalancerNode {
  readonly rules: number;
  readonly targets: number;
}

export interface ChosenTarget {
  readonly frontend: Frontend;
  readonly group: TargetGroup;
  readonly id: string;
  readonly port: number;
}

/** Why a request gets no further, and what an ALB or the proxy answers then. */
export class Undeliverable extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export const upToDate: BalancerNode = { rules: 0, targets: 0 };

/** Both worst cases, and one between them. */
const nodes: readonly BalancerNode[] = [
  { rules: 0, targets: 1 },
  { rules: 0.5, targets: 0.5 },
  { rules: 1, targets: 0 },
];

const transportsOf: Readonly<Record<string, readonly Transport[]>> = {
  UDP: ["udp"],
  QUIC: ["udp"],
  TCP_UDP: ["tcp", "udp"],
  TCP_QUIC: ["tcp", "udp"],
};

export class Router {
  readonly #aws: SimulatedAws;
  readonly #dice = new Dice("data plane");
  readonly #turns = new WeakMap<TargetGroup, number>();

  constructor(aws: SimulatedAws) {
    this.#aws = aws;
  }

  anyNode(): BalancerNode {
    return this.#dice.pick(...nodes);
  }

  balancerAt(hostname: string): LoadBalancer {
    const balancer = this.#aws.elb.loadBalancerNamed(hostname);
    if (balancer?.dnsName.toLowerCase() === hostname.toLowerCase()) return balancer;
    throw new Undeliverable(502, `${hostname} is not the hostname of a load balancer in this sandbox.`);
  }

  route(frontend: Frontend, node: BalancerNode, request: Partial<RouteRequest> = {}): Route {
    const { elb } = this.#aws;
    const { hostname, port, transport, client } = frontend;
    const balancer = this.balancerAt(hostname);
    const { name } = balancer;
    if (elb.world.now() < balancer.activeAt) throw new Undeliverable(502, `${name} is still provisioning.`);
    const behindMs = node.rules * elb.world.timingsOf(balancer.type).rulePropagationMs;
    const route = elb.route({ ...request, loadBalancer: balancer.arn, port, sourceIp: client }, behindMs);
    if (route && (transportsOf[route.listener.protocol] ?? ["tcp"]).includes(transport)) return route;
    throw new Undeliverable(502, `${name} has no listener on ${transport} port ${port}.`);
  }

  /** For a new connection. Security groups let established ones go on. */
  accept(frontend: Frontend, node: BalancerNode): Route {
    const { hostname, port, transport, client } = frontend;
    const route = this.route(frontend, node);
    const balancer = this.balancerAt(hostname);
    if (admitsClient(this.#aws.elb, balancer, client, { protocol: transport.toUpperCase(), port })) return route;
    throw new Undeliverable(504, `The security groups of ${balancer.name} keep ${client} from port ${port}.`);
  }

  /** Whether every node has closed this port. */
  isClosed({ hostname, port }: Frontend): boolean {
    return this.#aws.elb.routes({ loadBalancer: hostname, port }).every((route) => route === undefined);
  }

  /** A group by weight, then its targets in turn. A group that cannot serve passes nothing on to the others. */
  choose(frontend: Frontend, node: BalancerNode, { targetGroups }: Route): ChosenTarget {
    const { elb } = this.#aws;
    const { hostname, transport } = frontend;
    const balancer = this.balancerAt(hostname);
    const { group, serving, deregistered } = this.#byWeight(targetGroups);
    const since = elb.world.now() - node.targets * elb.world.timingsOf(balancer.type).deregistrationPropagationMs;
    const candidates = [...serving, ...deregistered.filter(({ deregisteredAt }) => deregisteredAt > since)];
    const turn = this.#turns.get(group) ?? 0;
    this.#turns.set(group, turn + 1);
    const target = candidates[turn % candidates.length];
    if (!target) throw new Undeliverable(503, `Target group ${group.name} has no target that can serve.`);
    const { id, port } = target;
    if (reachesTarget(elb, balancer, id, { protocol: transport.toUpperCase(), port }))
      return { frontend, group, id, port };
    throw new Undeliverable(504, `Security groups keep ${balancer.name} from port ${port} of ${id}.`);
  }

  /** Whether the load balancer ends the connections that it has to this target. */
  endsConnections({ group, id, port }: ChosenTarget): boolean {
    const { elb } = this.#aws;
    const isIt = (target: { id: string; port: number }): boolean => target.id === id && target.port === port;
    if (elb.propagation.deregisteredFrom(group).some(isIt)) return false;
    const targets = elb.targetGroups.has(group.arn) ? elb.targetsOf(group.arn) : [];
    const state = targets.find(isIt)?.state;
    const attributes = targetGroupAttributes(group);
    if (state === undefined) return attributes["deregistration_delay.connection_termination.enabled"] !== "false";
    // With no healthy target the load balancer fails open.
    return (
      state === "unhealthy" &&
      attributes["target_health_state.unhealthy.connection_termination.enabled"] === "true" &&
      targets.some((target) => target.state === "healthy")
    );
  }

  #byWeight(destinations: readonly Destination[]): Destination {
    const [first] = destinations;
    if (first && destinations.length === 1) return first;
    const total = destinations.reduce((sum, { weight }) => sum + weight, 0);
    let left = total > 0 ? this.#dice.int(1, total) : 1;
    for (const destination of destinations) {
      left -= destination.weight;
      if (left <= 0) return destination;
    }
    throw new Undeliverable(503, "Every target group has the weight 0.");
  }
}
