import { groupBy } from "../../../common/collections.ts";
import { canonicalJson } from "../../../common/digest.ts";
import type { ClusterState } from "../../fit/cluster-state.ts";
import type { Pod } from "../../fit/objects.ts";
import { combine } from "./observed-template.ts";

const revisionOf = ({ shape }: Pod): string | undefined => shape.labels["controller-revision-hash"];

/** A template lacks what admission adds: LimitRange defaults, sidecars, overhead, a VPA's requests, the priority. */
function asAdmitted(template: Pod, real: readonly Pod[]): Pod {
  const all = [template, ...real].map(({ shape }) => shape.requests);
  const requests = combine(all, (_, amounts) => Math.max(...amounts));
  return { ...template, priority: real[0]?.priority ?? template.priority, shape: { ...template.shape, requests } };
}

/** What each DaemonSet's pod would take on a new node, going by its real pods. */
export class DaemonRequests {
  readonly #state: ClusterState;
  /** By template, then by group. A pod stays the same object while it asks the same, and outlasts the real ones. */
  readonly #known = new WeakMap<Pod, Map<string | undefined, Pod>>();

  constructor(state: ClusterState) {
    this.#state = state;
  }

  /** @returns the pods for a group: by those on its own nodes, or else by the DaemonSet's newest */
  observe(templates: readonly Pod[], groupOfNode: (name: string) => string | undefined): (group: string) => Pod[] {
    for (const template of templates) {
      const real = template.owner ? [...this.#state.replicasOf(template.owner)] : [];
      if (real.length === 0) continue;
      const newest = real.reduce((a, b) => (b.createdAt > a.createdAt ? b : a));
      const current = real.filter((pod) => revisionOf(pod) === revisionOf(newest));
      const samples = groupBy(current, ({ nodeName = "" }) => groupOfNode(nodeName)).set(undefined, [newest]);
      const known = this.#known.get(template) ?? new Map<string | undefined, Pod>();
      this.#known.set(template, known);
      for (const [group, pods] of samples) {
        const pod = asAdmitted(template, pods);
        if (figuresOf(known.get(group)) !== figuresOf(pod)) known.set(group, pod);
      }
    }
    return (group) =>
      templates.map((template) => {
        const known = this.#known.get(template);
        return known?.get(group) ?? known?.get(undefined) ?? template;
      });
  }
}

const figuresOf = (pod: Pod | undefined): string => canonicalJson([pod?.priority, pod?.shape.requests]);
