// What Ballast has under way or leaves behind, of which upstream knows nothing.
import { targetGroupBindings } from "../api/binding.ts";
import { keyOf } from "../api/ref.ts";
import { ingresses, nodes, pods, type Resource, services } from "../api/resources.ts";
import { formatTime } from "../api/time.ts";
import type { Pod } from "../api/wire.ts";
import { healthAnnotation, reasonAnnotation } from "../balancing/model/objects.ts";
import { stackFormat } from "../balancing/stacks/record-store.ts";
import { gatePrefix } from "../balancing/targets/decide/cluster.ts";
import { mapLimited } from "../common/concurrency.ts";
import { listInWords } from "../common/text.ts";
import type { KubeClient } from "../kube/client.ts";
import { unlessNotFound } from "../kube/errors.ts";
import { readEveryRecord, type StateFormat } from "../kube/state.ts";
import { removalAnnotation, scaleDownAnnotation, scaleDownByAnnotation } from "../scaling/drain/decide/annotations.ts";
import { launchRecordFormat } from "../scaling/launches/store.ts";
import type { Facts } from "./decide/facts.ts";

export interface Gate {
  readonly pod: Pod["metadata"];
  readonly type: string;
  /** The key of its binding. */
  readonly binding: string;
  readonly isOpen: boolean;
}

export async function readGates(kube: KubeClient): Promise<Gate[]> {
  const gates: Gate[] = [];
  for await (const { items } of kube.pages(pods, { pageSize: 500 })) {
    for (const { metadata, spec, status } of items.filter((pod) => !pod.metadata.deletionTimestamp)) {
      const { namespace, name, uid } = metadata;
      for (const { conditionType: type } of spec?.readinessGates ?? []) {
        if (!type.startsWith(gatePrefix)) continue;
        const isOpen = status?.conditions?.some((one) => one.type === type && one.status === "True") ?? false;
        gates.push({
          pod: { namespace, name, uid },
          type,
          binding: `${namespace}/${type.slice(gatePrefix.length)}`,
          isOpen,
        });
      }
    }
  }
  return gates;
}

/** The timers of the waits in which something old still serves. Upstream would delete it at once. */
const makeBeforeBreak = /^(SuccessorNotReady|BackendNotHealthy|WebAclNotAttached|Propagating|Overlapping|Draining) /;

/** What upstream would cut short, as a sentence. */
export async function workUnderWay(kube: KubeClient, { controller, upstream }: Facts): Promise<string | undefined> {
  const recordsOf = async <T>(format: StateFormat<T>): Promise<{ key: string; value: T }[]> =>
    (await readEveryRecord(kube, format, upstream.ref.namespace)).flatMap(({ owner, key, stored }) =>
      owner === upstream.lease.name && stored.state === "read" ? [{ key, value: stored.value }] : [],
    );
  if (controller === "load-balancers") {
    const stacks = (await recordsOf(stackFormat))
      .filter(({ value }) => Object.keys(value.timers).some((timer) => makeBeforeBreak.test(timer)))
      .map(({ key }) => key);
    return stacks.length > 0
      ? `An edit of ${listInWords(stacks)} is under way, and what it replaces still serves.`
      : undefined;
  }
  const [groups] = (await recordsOf(launchRecordFormat))
    .flatMap(({ value }) => [...value.launches.filter(({ stage }) => stage !== "filled"), ...value.withdrawals])
    .map(({ group }) => group);
  if (groups) return `Group ${groups} is being resized.`;
  const draining = (await kube.list(nodes, { metadataOnly: true })).find(
    ({ metadata }) => metadata.annotations?.[removalAnnotation],
  );
  return draining && `Node ${draining.metadata.name} is being removed.`;
}

/** Ballast adds a gate ahead of its binding. Upstream looks only at the gates of bindings that exist. */
async function openUnboundGates(kube: KubeClient): Promise<void> {
  const closed = (await readGates(kube)).filter(({ isOpen }) => !isOpen);
  const bindings = new Set(
    (await kube.list(targetGroupBindings, { metadataOnly: true })).map(({ metadata }) => keyOf(metadata)),
  );
  await mapLimited(
    closed.filter(({ binding }) => !bindings.has(binding)),
    ({ pod, type, binding }) => {
      const message = `TargetGroupBinding ${binding} did not exist when Ballast was rolled back.`;
      const condition = {
        type,
        status: "True",
        reason: "BindingNotFound",
        message,
        lastTransitionTime: formatTime(Date.now()),
      };
      const patch = { metadata: { uid: pod.uid }, status: { conditions: [condition] } };
      return unlessNotFound(kube.patch(pods, pod, patch, { type: "strategic", subresource: "status" }));
    },
  );
}

async function removeAnnotations(kube: KubeClient, resource: Resource, keys: readonly string[]): Promise<void> {
  const annotated = (await kube.list(resource, { metadataOnly: true })).filter(({ metadata }) =>
    keys.some((key) => metadata.annotations?.[key] !== undefined),
  );
  const patch = { metadata: { annotations: Object.fromEntries(keys.map((key) => [key, null])) } };
  await mapLimited(annotated, ({ metadata }) => unlessNotFound(kube.patch(resource, metadata, patch)));
}

/** A status that nobody updates any more would mislead. */
export async function cleanUp(kube: KubeClient, { controller }: Facts): Promise<void> {
  if (controller === "autoscaler") return removeAnnotations(kube, nodes, [scaleDownAnnotation, scaleDownByAnnotation]);
  await openUnboundGates(kube);
  for (const resource of [ingresses, services])
    await removeAnnotations(kube, resource, [healthAnnotation, reasonAnnotation]);
}
