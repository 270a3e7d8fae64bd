import type { SimulatedAws } from "../../../sandbox/aws/index.ts";
import { nodeOf } from "../../../sandbox/kubelets/node-object.ts";
import { formatTime } from "../../../src/api/time.ts";
import type { Node } from "../../../src/api/wire.ts";
import type { Clock } from "../../../src/common/clock.ts";
import { ownedBy } from "../demand.ts";
import { timings } from "../inputs.ts";
import type { Store } from "./store.ts";

/** A node is ready for other pods as soon as it has those of the DaemonSets. */
function join({ nodes, pods, daemonSets }: Store, node: Node): void {
  const { name: nodeName, resourceVersion } = nodes.put({ ...node, spec: { ...node.spec, taints: [] } }).metadata;
  for (const daemonSet of daemonSets.all()) {
    const { namespace, name } = daemonSet.metadata;
    const { metadata, spec } = daemonSet.spec?.template ?? {};
    pods.put({
      metadata: { ...metadata, namespace, name: `${name}-${resourceVersion}`, ownerReferences: ownedBy(daemonSet) },
      spec: spec && { ...spec, nodeName },
    });
  }
}

/** Keeps a Node for each running instance, and starts the pods that are bound. */
export function runKubelets(store: Store, aws: SimulatedAws, clock: Clock): void {
  const { nodes, pods } = store;
  aws.ec2.onInstanceChange((instance) => {
    const { state, changesAt, privateDnsName: name } = instance;
    if (changesAt !== undefined) clock.after(changesAt - clock.now(), aws.tick);
    if (state === "running") join(store, nodeOf(instance, aws.region, clock.now()));
    if (state !== "terminated") return;
    nodes.remove({ name });
    for (const { metadata, spec } of pods.all()) if (spec?.nodeName === name) pods.remove(metadata);
  });
  pods.onChange((now, before) => {
    if (!now?.spec?.nodeName || before?.spec?.nodeName) return;
    clock.after(timings.podStart * 1000, () => {
      const pod = pods.get(now.metadata);
      if (!pod || pod.metadata.deletionTimestamp) return;
      const ready = { type: "Ready", status: "True", lastTransitionTime: formatTime(clock.now()) };
      pods.put({ ...pod, status: { phase: "Running", conditions: [ready] } });
    });
  });
}
