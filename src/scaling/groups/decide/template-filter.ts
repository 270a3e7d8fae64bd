import type { ClusterState } from "../../fit/cluster-state.ts";
import type { FilterFailure } from "../../fit/filter-failure.ts";
import { selects } from "../../fit/matching.ts";
import type { NodeInfo } from "../../fit/node-info.ts";
import type { Pod, PodShape, Resources } from "../../fit/objects.ts";
import { type NodeGroup, nodeNamed, roomOf, type Template, type TemplateNode } from "./group.ts";

interface Sources {
  readonly state: ClusterState;
  readonly templates: ReadonlyMap<string, readonly Template[]>;
}

/** Runs the scheduler's filters on the nodes that one group would add. It needs an open fork. */
export class TemplateFilter {
  /** In the order of the group's zones. */
  readonly templates: readonly Template[];
  readonly #state: ClusterState;
  readonly #probes = new Map<TemplateNode, NodeInfo>();

  constructor({ state, templates }: Sources, { name, zones }: NodeGroup) {
    this.#state = state;
    this.templates = zones.flatMap((zone) => templates.get(name)?.find((template) => template.zone === zone) ?? []);
  }

  /** Why the pod would not fit a new node of this kind. */
  checkFit(pod: Pod, templateNode: TemplateNode): FilterFailure | undefined {
    const state = this.#state;
    const terms = [...pod.shape.affinity, ...pod.shape.antiAffinity];
    if (!terms.some(({ pods }) => templateNode.daemons.some(({ shape }) => selects(pods.selector, shape.labels)))) {
      return state.checkFit(pod, this.#probeOf(templateNode));
    }
    // The node's own DaemonSet pods attract or repel, and they count only while it is in the cluster.
    state.fork();
    const failure = state.checkFit(pod, state.addNode(nodeNamed(templateNode, "probe:"), templateNode.daemons));
    state.revert();
    return failure;
  }

  /** Whether the pod fits at least one of the nodes that the group may add in a zone. */
  mayFitIn(pod: Pod, zone: string): boolean {
    const template = this.templates.find((each) => each.zone === zone);
    return template !== undefined && [template, ...template.variants].some((each) => !this.checkFit(pod, each));
  }

  /** What a pod takes of `roomOf`, for sums that go before the filters. */
  demandOf(shape: PodShape): Resources {
    const state = this.#state;
    return (state.devices.concerns(shape) && state.filterFor(shape).devices?.demand()) || shape.requests;
  }

  /** What DaemonSets leave of a new node. Devices of all kinds count as the one resource `devices`. */
  roomOf(templateNode: TemplateNode): Resources {
    const [room, { devices }] = [roomOf(templateNode), this.#state];
    if (devices.classes.size === 0) return room;
    const probe = this.#probeOf(templateNode);
    const reached = [...devices.localTo(probe), ...devices.attachableTo(probe)];
    const free = reached.filter((device) => !devices.isTaken(device, probe)).length;
    const offered = Object.entries(room).filter(([resource]) => devices.classBacking(resource));
    return { ...room, devices: offered.reduce((sum, [, amount]) => sum + amount, free) };
  }

  /** A node outside the cluster can be checked all the same, and leaves no trace in the counts. */
  #probeOf(templateNode: TemplateNode): NodeInfo {
    const known = this.#probes.get(templateNode);
    if (known) return known;
    const state = this.#state;
    const probe = state.addNode(nodeNamed(templateNode, "probe:"), templateNode.daemons);
    state.removeNode(probe);
    this.#probes.set(templateNode, probe);
    return probe;
  }
}
