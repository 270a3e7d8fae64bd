import { type Binding, serviceKeyOf } from "../../../api/binding.ts";
import { matchesSelector } from "../../../api/selector.ts";
import { isExcluded } from "../../../api/well-known.ts";
import type * as wire from "../../../api/wire.ts";
import { isFinished, type Labels, type Node, type Pod, type PodOwner, type PodShape } from "../../fit/index.ts";

export interface Backend {
  readonly selector: Labels | undefined;
  /** Its node ports answer only on the nodes that run its pods. */
  readonly isLocal: boolean;
}

export const trimBackend = ({ spec }: wire.Service): Backend => ({
  selector: spec?.selector,
  isLocal: spec?.externalTrafficPolicy === "Local",
});

/** A target group, and the Service that fills it. */
export interface BoundTargetGroup {
  readonly binding: Binding;
  readonly selector: Labels | undefined;
  /** `local` has instance targets, of which only those with a pod are healthy. */
  readonly kind: "ip" | "instance" | "local";
}

/** The cluster as the caches hold it. */
interface TargetGroupSources {
  bindings(): readonly Binding[];
  backend(serviceKey: string): Backend | undefined;
  podsIn(namespace: string): readonly Pod[];
  replicasOf(owner: PodOwner): Iterable<Pod>;
  nodes(): Iterable<Node>;
}

export const isServing = (pod: Pod): boolean => pod.ready && pod.deletedAt === undefined;

const selects = ({ selector }: BoundTargetGroup, pod: Pod): boolean =>
  selector !== undefined && matchesSelector({ matchLabels: selector }, pod.shape.labels);

export function admits({ binding }: BoundTargetGroup, node: Node): boolean {
  return !isExcluded(node.labels) && matchesSelector(binding.spec.nodeSelector ?? {}, node.labels);
}

/** Which pods and nodes stand behind which target groups. It lasts until a binding or a Service changes. */
export class TargetGroupIndex {
  readonly all: readonly BoundTargetGroup[];
  /** Those whose targets are instances. */
  readonly ofNodes: readonly BoundTargetGroup[];
  readonly #sources: TargetGroupSources;
  readonly #byShape = new WeakMap<PodShape, readonly BoundTargetGroup[]>();

  constructor(sources: TargetGroupSources) {
    this.#sources = sources;
    this.all = sources.bindings().flatMap((binding): BoundTargetGroup[] => {
      const { targetGroupARN, targetType } = binding.spec;
      const backend = sources.backend(serviceKeyOf(binding));
      if (!backend || !targetGroupARN || !targetType || binding.isDeleting) return [];
      const kind = targetType === "instance" && backend.isLocal ? "local" : targetType;
      return [{ binding, selector: backend.selector, kind }];
    });
    this.ofNodes = this.all.filter(({ kind }) => kind !== "ip");
  }

  ofPod(pod: Pod): readonly BoundTargetGroup[] {
    if (this.all.length === 0) return this.all;
    const routes =
      this.#byShape.get(pod.shape) ??
      this.all.filter((route) => route.binding.namespace === pod.namespace && selects(route, pod));
    this.#byShape.set(pod.shape, routes);
    return routes;
  }

  /** Whether a pod of the route passes the test. The replicas of `likely` are tried first, which is quick. */
  hasPod(route: BoundTargetGroup, test: (pod: Pod) => boolean, likely?: PodOwner): boolean {
    const passes = (pod: Pod): boolean => test(pod) && !isFinished(pod) && selects(route, pod);
    for (const replica of likely ? this.#sources.replicasOf(likely) : []) if (passes(replica)) return true;
    return this.#sources.podsIn(route.binding.namespace).some(passes);
  }

  /** Whether a Ready node that the route could register passes the test. */
  hasNode(route: BoundTargetGroup, test: (node: Node) => boolean): boolean {
    for (const node of this.#sources.nodes()) if (node.ready && test(node) && admits(route, node)) return true;
    return false;
  }
}
