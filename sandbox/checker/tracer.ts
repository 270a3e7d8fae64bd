// Where a request would go at this instant, through the simulated AWS and down to a pod or node port.
import type { Pod } from "../../src/api/wire.ts";
import { admitsClient, reachesTarget } from "../aws/elb/reach.ts";
import type { Registration } from "../aws/elb/state.ts";
import type { Destination, LoadBalancer, Route, SimulatedAws, Target, TargetGroup } from "../aws/index.ts";
import type { Kubelets } from "../kubelets/index.ts";
import type { Request } from "./declared.ts";

export type LossKind =
  | "no listener"
  | "closed port"
  | "wrong backend"
  | "skipped authentication"
  | "no healthy target"
  | "gone target"
  | "cut drain";

export interface Fault {
  readonly kind: LossKind;
  readonly detail: string;
  /** The instance of the target that had ended, if that is the cause. */
  readonly instanceId?: string;
}

/** A target that takes requests. */
export interface ReachedTarget {
  readonly id: string;
  readonly port: number;
  readonly pod?: Pod;
  /** For a node port, the pods to which it could pass the request on. */
  readonly beyond?: readonly Pod[];
}

export interface Trace {
  readonly authentication: boolean;
  /** Set when the load balancer answers by itself. */
  readonly status?: string;
  readonly reached: readonly ReachedTarget[];
  readonly fault?: Fault;
}

type Leg = Pick<Trace, "reached" | "fault">;

const refused = (kind: LossKind, detail: string): Trace => ({
  authentication: false,
  reached: [],
  fault: { kind, detail },
});

export class Tracer {
  readonly #aws: SimulatedAws;
  readonly #kubelets: Kubelets;
  /** Real health checks take tens of seconds to notice a loss, so a target that was healthy goes on taking requests. */
  readonly #wasHealthy = new WeakSet<Registration>();

  constructor(aws: SimulatedAws, kubelets: Kubelets) {
    this.#aws = aws;
    this.#kubelets = kubelets;
  }

  trace(address: string, { host, path, port, client }: Request): Trace {
    const { elb } = this.#aws;
    const balancer = elb.loadBalancerNamed(address);
    if (!balancer || balancer.activeAt > elb.world.now()) return refused("no listener", "no active load balancer");
    const routes = elb.routes({ loadBalancer: balancer.arn, port, host, path, sourceIp: client });
    // A node that is behind the API still follows an earlier configuration.
    return routes
      .map((route) => this.#traceUnder(balancer, route, port, client))
      .reduce((newer, older) => ({
        authentication: newer.authentication,
        status: newer.status ?? older.status,
        reached: older.authentication === newer.authentication ? [...newer.reached, ...older.reached] : newer.reached,
        fault: newer.fault ?? older.fault,
      }));
  }

  /** The healthy targets of the groups that the request's rule has at weight zero. */
  standby(address: string, { host, path, port, client }: Request): ReachedTarget[] {
    const { elb } = this.#aws;
    const balancer = elb.loadBalancerNamed(address);
    const route = balancer && elb.route({ loadBalancer: balancer.arn, port, host, path, sourceIp: client });
    if (!balancer || !route) return [];
    return route.targetGroups
      .filter(({ weight }) => weight === 0)
      .flatMap((one) => this.#follow(balancer, one).reached);
  }

  #traceUnder(balancer: LoadBalancer, route: Route | undefined, port: number, client: string): Trace {
    const { elb } = this.#aws;
    if (!route) return refused("no listener", `${balancer.name} does not listen on ${port}`);
    if (!admitsClient(elb, balancer, client, route.listener)) {
      return refused("closed port", `the security groups of ${balancer.name} keep ${client} from port ${port}`);
    }
    const { actions, action, targetGroups } = route;
    const legs = targetGroups
      .filter(({ weight }) => weight > 0 || targetGroups.length === 1)
      .map((destination) => this.#follow(balancer, destination));
    return {
      authentication: actions.some(({ Type }) => Type?.startsWith("authenticate")),
      status: action?.FixedResponseConfig?.StatusCode ?? action?.RedirectConfig?.StatusCode,
      reached: legs.flatMap(({ reached }) => reached),
      fault: legs.find(({ fault }) => fault)?.fault,
    };
  }

  #follow(balancer: LoadBalancer, { group, targets, deregistered }: Destination): Leg {
    const reached: ReachedTarget[] = [];
    const faults: Fault[] = [];
    const beyond = group.targetType === "instance" ? this.#answeringPods() : undefined;
    // Where deregistration takes time, that time is what a pod must outlast, and not the whole delay.
    const propagates = this.#aws.elb.world.timingsOf(balancer.type).deregistrationPropagationMs > 0;
    faults.push(...deregistered.flatMap((one) => this.#faultAt(balancer, group, { ...one, state: "healthy" }) ?? []));
    for (const target of targets.filter(({ state }) => !propagates || state !== "draining")) {
      const { id, port, state, reason } = target;
      const registration = group.registrations.get(`${id} ${port}`);
      if (!registration) continue;
      if (state === "healthy") this.#wasHealthy.add(registration);
      if (state === "initial" || reason === "Target.NotInUse") this.#wasHealthy.delete(registration);
      const fault = this.#wasHealthy.has(registration) ? this.#faultAt(balancer, group, target) : undefined;
      if (fault) faults.push(fault);
      else if (state === "healthy") reached.push({ id, port, pod: this.#kubelets.podAt(id)?.pod, beyond });
    }
    if (reached.length === 0) {
      const states = targets.map(({ state }) => state).join(", ") || "no targets";
      faults.push({ kind: "no healthy target", detail: `${group.name} has ${states}` });
    }
    return { reached, fault: faults[0] };
  }

  #answeringPods(): Pod[] {
    return this.#kubelets.runningPods().flatMap(({ pod, answers }) => (answers ? [pod] : []));
  }

  #faultAt(balancer: LoadBalancer, group: TargetGroup, { id, port, state }: Target): Fault | undefined {
    const { elb, ec2 } = this.#aws;
    const workload = this.#kubelets.podAt(id);
    const hostId = group.targetType === "instance" ? id : workload?.machine.instanceId;
    const isHostGone = hostId !== undefined && ec2.instances.get(hostId)?.state !== "running";
    const name = workload ? `pod ${workload.pod.metadata.name}` : id;
    if (isHostGone || workload?.hasEnded) {
      const [kind, what] =
        state === "draining" ? (["cut drain", "draining from"] as const) : (["gone target", "registered in"] as const);
      return {
        kind,
        detail: `${name} is gone, and still ${what} ${group.name}`,
        instanceId: hostId,
      };
    }
    // Security groups let established connections finish.
    if (state === "draining" || reachesTarget(elb, balancer, id, { protocol: group.protocol, port })) return undefined;
    return { kind: "closed port", detail: `security groups keep ${balancer.name} from port ${port} of ${name}` };
  }
}
