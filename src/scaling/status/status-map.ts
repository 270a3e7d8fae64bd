import { stringify } from "yaml";
import type { ObjectRef } from "../../api/ref.ts";
import { configMaps } from "../../api/resources.ts";
import { formatTime } from "../../api/time.ts";
import { minutes } from "../../common/clock.ts";
import { canonicalJson } from "../../common/digest.ts";
import { Timers } from "../../common/timers.ts";
import type { KubeClient } from "../../kube/client.ts";
import { unlessNotFound } from "../../kube/errors.ts";
import { annotationPrefix } from "../fit/index.ts";
import type { StartTimes } from "../launches/decide/input.ts";
import {
  type ClusterReadiness,
  type GroupReadiness,
  type NodeCounts,
  registered,
} from "../launches/decide/readiness.ts";
import type { GroupBackoff, LaunchRecord } from "../launches/decide/record.ts";
import type { Move } from "../moves/decide/record.ts";

/** Its UID is known once it is written. `kubectl describe` shows only the Events that have it. */
export type StatusRef = Omit<ObjectRef, "uid"> & { uid: string | undefined };

export interface StatusInput {
  readonly readiness: ClusterReadiness;
  readonly record: LaunchRecord;
  readonly candidates: ReadonlyMap<string, number>;
  readonly moves?: readonly Move[];
  readonly message: string | undefined;
}

/** So that a reader can tell a quiet autoscaler from a dead one. */
const heartbeatMs = minutes(5);

const goTime = (epochMs: number): string => new Date(epochMs).toISOString().replace(/^(.*)T(.*)Z$/, "$1 $2 +0000 UTC");

function nodeCounts(counts: NodeCounts): object {
  const { ready, notStarted, suspended, beingDeleted, unready, longUnregistered, unregistered } = counts;
  return {
    registered: {
      total: registered(counts),
      ready,
      notStarted,
      suspended,
      beingDeleted,
      unready: { total: unready, resourceUnready: 0 },
    },
    longUnregistered,
    unregistered,
  };
}

export function currentBackoff({ backoffs }: LaunchRecord, group: string, now: number): GroupBackoff | undefined {
  return backoffs.find((backoff) => backoff.group === group && backoff.until > now);
}

const isGrowing = ({ unfilled, counts }: GroupReadiness): boolean =>
  unfilled + counts.unregistered + counts.notStarted > 0;

function scaleUpOf(
  readiness: GroupReadiness,
  backoff: GroupBackoff | undefined,
): { status: string; backoffInfo?: object } {
  if (!readiness.healthy) return { status: "Unhealthy" };
  if (backoff) return { status: "Backoff", backoffInfo: { errorCode: backoff.code, errorMessage: backoff.why } };
  return { status: isGrowing(readiness) ? "InProgress" : "NoActivity" };
}

function moveStatus({ reason, stage, cause, openedAt, nodes, instances }: Move): object {
  return {
    reason,
    stage,
    cause,
    startTime: formatTime(openedAt),
    nodes: nodes.map(({ name }) => name),
    newInstances: instances,
  };
}

/** The status ConfigMap, in the Cluster Autoscaler's format. */
export class StatusMap {
  readonly #kube: KubeClient;
  readonly #ref: StatusRef;
  #transitions: StartTimes = {};
  #written: { content: string; at: number } | undefined;

  constructor(kube: KubeClient, ref: StatusRef) {
    this.#kube = kube;
    this.#ref = ref;
  }

  /** Makes sure that the ConfigMap exists before any Event names it. */
  async initialize(now: number): Promise<void> {
    if (this.#written === undefined) await this.#write({ autoscalerStatus: "Initializing" }, "", now);
  }

  async publish(input: StatusInput, now: number): Promise<void> {
    const { readiness, record, candidates, message } = input;
    const moves = input.moves?.length ? input.moves.map(moveStatus) : undefined;
    const transitions = new Timers(this.#transitions, now);
    const states: object[] = [];
    const condition = <State extends { status: string }>(name: string, state: State): object => {
      states.push({ name, state });
      const since = transitions.startedAt(`${name}/${state.status}`);
      return { ...state, lastProbeTime: formatTime(now), lastTransitionTime: formatTime(since) };
    };
    const conditions = (
      name: string,
      { healthy, counts }: ClusterReadiness | GroupReadiness,
      unneeded: number,
      sizes = {},
    ) => ({
      health: condition(`health/${name}`, {
        status: healthy ? "Healthy" : "Unhealthy",
        nodeCounts: nodeCounts(counts),
        ...sizes,
      }),
      scaleDown: condition(
        `scaleDown/${name}`,
        unneeded > 0 ? { status: "CandidatesPresent", candidates: unneeded } : { status: "NoCandidates" },
      ),
    });
    const unneeded = [...candidates.values()].reduce((sum, count) => sum + count, 0);
    const clusterWide = {
      ...conditions("", readiness, unneeded),
      scaleUp: condition("scaleUp/", { status: readiness.groups.some(isGrowing) ? "InProgress" : "NoActivity" }),
    };
    const nodeGroups = readiness.groups.map((each) => {
      const { name, desired, minSize, maxSize } = each.group;
      return {
        name,
        ...conditions(name, each, candidates.get(name) ?? 0, { cloudProviderTarget: desired, minSize, maxSize }),
        scaleUp: condition(`scaleUp/${name}`, scaleUpOf(each, currentBackoff(record, name, now))),
      };
    });
    this.#transitions = transitions.toKeep(true);
    const content = canonicalJson([states, message, moves]);
    if (this.#written?.content === content && now - this.#written.at < heartbeatMs) return;
    await this.#write({ autoscalerStatus: "Running", message, clusterWide, nodeGroups, moves }, content, now);
  }

  async #write(status: object, content: string, now: number): Promise<void> {
    const { namespace, name } = this.#ref;
    const time = goTime(now);
    const object = {
      metadata: { namespace, name, annotations: { [`${annotationPrefix}last-updated`]: time } },
      // Go's readers take YAML 1.1, in which a group named "on" needs quotes.
      data: { status: stringify({ time, ...status }, { version: "1.1", lineWidth: 0, indentSeq: false }) },
    };
    const { metadata } =
      (await unlessNotFound(this.#kube.patch(configMaps, { namespace, name }, object))) ??
      (await this.#kube.create(configMaps, object));
    this.#ref.uid = metadata.uid;
    this.#written = { content, at: now };
  }
}
