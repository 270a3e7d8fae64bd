import { type Binding, describeGroup, targetGroupBindings, trimBinding } from "../../api/binding.ts";
import type { ObjectRef } from "../../api/ref.ts";
import { services } from "../../api/resources.ts";
import { allowActions } from "../../aws/remedies.ts";
import type { Problem } from "../../changes/problem.ts";
import { endsWithin, seconds } from "../../common/clock.ts";
import type { Cache, Index } from "../../kube/watches.ts";
import type { ControllerContext } from "../../runtime/controller.ts";
import type { ClusterState, Pod } from "../fit/index.ts";
import { Balancers } from "./balancers.ts";
import type { ServedZones } from "./decide/served-zones.ts";
import { type Backend, type BoundTargetGroup, TargetGroupIndex, trimBackend } from "./decide/target-group-index.ts";

type Context = Pick<ControllerContext, "watches" | "aws" | "kube" | "clock">;

/** A scale-up waits no longer for a mere preference. */
const zonePatienceMs = seconds(2);

const elbActions = (...operations: string[]): string[] => operations.map((name) => `elasticloadbalancing:${name}`);

/**
 * What the autoscaler knows of load balancers. It reads TargetGroupBindings and AWS, and so works whichever process
 * registers the targets. Until there is a binding it watches nothing else, and calls nothing.
 */
export class TargetGroupReader {
  readonly balancers: Balancers;
  readonly #context: Context;
  readonly #state: ClusterState;
  readonly #bindings: Cache<Binding>;
  #backends: Cache<Backend> | undefined;
  #podsByNamespace: Index<Pod> | undefined;
  #routes: TargetGroupIndex | undefined;
  #areBindingsServed: boolean | undefined;

  /** Declares its cache, so call it before the watches start. */
  constructor(context: Context, { state, pods }: { state: ClusterState; pods: Cache<Pod> }) {
    const outdate = (): void => {
      this.#routes = undefined;
    };
    this.#context = context;
    this.#state = state;
    this.balancers = new Balancers(() => context.aws.reads, context.clock);
    this.#bindings = context.watches.cache(targetGroupBindings, { trim: trimBinding, optional: true });
    this.#bindings.onChange(() => {
      outdate();
      if (this.#backends) return;
      this.#podsByNamespace = pods.index(({ namespace }) => [namespace]);
      this.#backends = context.watches.cache(services, { trim: trimBackend, optional: true });
      this.#backends.onChange(outdate);
    });
  }

  get routes(): TargetGroupIndex {
    this.#routes ??= new TargetGroupIndex({
      bindings: () => this.#bindings.values(),
      backend: (key) => this.#backends?.get(key),
      podsIn: (namespace) => this.#podsByNamespace?.get(namespace) ?? [],
      replicasOf: (owner) => this.#state.replicasOf(owner),
      nodes: () => this.#state.realNodes.values(),
    });
    return this.#routes;
  }

  /** Why `routes` cannot be relied on now, as a clause. */
  staleness(): string | undefined {
    if (this.#bindings.size === 0) return undefined;
    if (!this.#bindings.fresh) return "TargetGroupBindings cannot be read from Kubernetes";
    return this.#backends?.fresh ? undefined : "Services cannot be read from Kubernetes";
  }

  /**
   * Reads the zones of these pods' load balancers. Where only the pod's own zone matters, the result gives them.
   * @param forEveryPod any running pod may be given a new node too
   */
  async servedZones(pods: Iterable<Pod>, forEveryPod = false): Promise<(pod: Pod) => ServedZones | undefined> {
    const { clock, kube } = this.#context;
    if (this.#bindings.state === "forbidden") {
      this.#areBindingsServed ??= await kube.serves(targetGroupBindings).catch(() => undefined);
    }
    if (this.#backends?.state === "listing") await endsWithin(clock, zonePatienceMs, this.#backends.settled());
    const { routes, balancers } = this;
    if (routes.all.length === 0) return () => undefined;
    const zonal = (pod: Pod): BoundTargetGroup[] => routes.ofPod(pod).filter(({ kind }) => kind !== "instance");
    const bindings = [...pods].flatMap(zonal).map(({ binding }) => binding);
    const idle = forEveryPod ? routes.all.filter(({ kind }) => kind !== "instance").map(({ binding }) => binding) : [];
    await endsWithin(clock, zonePatienceMs, balancers.readZones(bindings, idle));
    return (pod) => {
      const served = zonal(pod).flatMap(({ binding }) => {
        const zones = balancers.zonesOf(binding);
        return zones ? [{ targetGroup: describeGroup(binding), zones }] : [];
      });
      return served.length > 0 ? served : undefined;
    };
  }

  /** The permissions that were found missing, and what that costs. */
  problems(subject: ObjectRef): Problem[] {
    const { healthDenials, zoneDenial } = this.balancers;
    const problems: Problem[] = [...healthDenials].map(([role, { error }]) => ({
      code: "TargetHealthUnreadable",
      subject,
      evidence: `The autoscaler may not read target health${role && ` as ${role}`}. So a removal waits --assumed-target-drain-time however soon its targets drain, takes a pod that has been Ready for a while to be a healthy target, and cannot see a target that stays registered.`,
      remedy: allowActions([`${error.service}:${error.operation}`]),
    }));
    if (zoneDenial) {
      const evidence =
        "The autoscaler may not read load balancers, so it may add nodes in zones that they do not serve.";
      const remedy = allowActions(elbActions("DescribeTargetGroups", "DescribeLoadBalancers"));
      problems.push({ code: "LoadBalancerZonesUnreadable", subject, evidence, remedy });
    }
    if (this.#bindings.state === "forbidden" && this.#areBindingsServed) {
      const evidence =
        "The autoscaler may not read TargetGroupBindings, so it removes nodes without regard to targets.";
      const remedy = "Grant its role list and watch on targetgroupbindings.elbv2.k8s.aws and on services.";
      problems.push({ code: "BindingsUnreadable", subject, evidence, remedy });
    }
    return this.#bindings.size > 0 || this.#bindings.state === "forbidden" ? problems : [];
  }
}
