import { keyOf } from "../api/ref.ts";
import { nodes } from "../api/resources.ts";
import { stackFormat } from "../balancing/stacks/record-store.ts";
import { listInWords } from "../common/text.ts";
import type { KubeClient } from "../kube/client.ts";
import { readEveryRecord, type StateFormat } from "../kube/state.ts";
import { removalAnnotation } from "../scaling/drain/decide/annotations.ts";
import { launchRecordFormat } from "../scaling/launches/store.ts";
import { isUnderWay } from "../scaling/moves/decide/record.ts";
import { moveRecordFormat } from "../scaling/moves/store.ts";
import type { Facts } from "./decide/facts.ts";
import { releasedPods } from "./released-pods.ts";

/** The timers of the waits in which something old still serves. Upstream would delete it at once. */
const makeBeforeBreak = /^(SuccessorNotReady|BackendNotHealthy|WebAclNotAttached|Propagating|Overlapping|Draining) /;

/** What upstream would cut short, as a sentence. */
export async function workUnderWay(kube: KubeClient, facts: Facts): Promise<string | undefined> {
  const { controller, upstream } = facts;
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
  const move = (await recordsOf(moveRecordFormat)).flatMap(({ value }) => value.moves).find(isUnderWay);
  if (move)
    return `A move of ${listInWords(
      move.nodes.map(({ name }) => `node ${name}`),
      "and",
      3,
    )} is under way.`;
  const draining = (await kube.list(nodes, { metadataOnly: true })).find(
    ({ metadata }) => metadata.annotations?.[removalAnnotation],
  );
  if (draining) return `Node ${draining.metadata.name} is being removed.`;
  const [released] = await releasedPods(kube, facts);
  return released && `Pod ${keyOf(released)} has yet to be given back to its ReplicaSet.`;
}
