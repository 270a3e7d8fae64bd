import { randomUUID } from "node:crypto";
import type { ObjectRef } from "../api/ref.ts";
import type { Problem } from "../changes/problem.ts";
import type { Clock } from "../common/clock.ts";
import { sha256Hex } from "../common/digest.ts";
import { runSliced } from "../common/slices.ts";
import { clauseOf } from "../common/text.ts";
import type { ClusterCaches } from "./caches.ts";
import type { Pod } from "./fit/index.ts";
import { isInterrupted } from "./groups/decide/interruption-notice.ts";
import {
  capacityOf,
  type FailedActivity,
  type GroupListing,
  type Groups,
  type RefreshOptions,
} from "./groups/index.ts";
import { BoundPodTracker } from "./launches/decide/bound-pod-tracker.ts";
import { failureHorizonMs } from "./launches/decide/readiness.ts";
import type { LaunchRecord } from "./launches/decide/record.ts";
import { clockSkewMs } from "./launches/decide/track.ts";
import type { LaunchStore } from "./launches/store.ts";
import type { TargetGroupReader } from "./traffic/target-group-reader.ts";
import type { ScaleUpInput } from "./up/decide/input.ts";
import type { ScaleUpOptions } from "./up/decide/options.ts";
import { planScaleUp, type ScaleUpPlan } from "./up/decide/plan.ts";
import { needsNode } from "./up/decide/pod-groups.ts";
import { Since } from "./up/decide/since.ts";

/** What scaling reads from. Every replica has it. */
export interface Sources {
  readonly clock: Clock;
  readonly policy: ScaleUpOptions;
  readonly cluster: ClusterCaches;
  readonly groups: Groups;
  readonly traffic: TargetGroupReader;
  /** The status ConfigMap, which takes the Events that concern groups. */
  readonly statusRef: ObjectRef;
}

export interface Observation {
  readonly input: ScaleUpInput;
  readonly listing: GroupListing;
  /** What could not be read or understood. */
  readonly problems: readonly Problem[];
}

const launchTimes = ({ launches }: LaunchRecord): Map<string, number> =>
  new Map(launches.flatMap(({ instances, openedAt }) => instances.map((id) => [id, openedAt] as const)));

/** Gathers what a plan is made from, and writes nothing. */
export class ScalingReader {
  readonly #sources: Sources;
  readonly #store: LaunchStore;
  readonly #since = new Since();
  readonly #bindings = new BoundPodTracker();
  #failures = new Map<string, readonly FailedActivity[]>();
  #failuresReadAt: number | undefined;
  #seed = randomUUID();

  constructor(sources: Sources, store: LaunchStore) {
    this.#sources = sources;
    this.#store = store;
  }

  /** Notes where pods are bound between observations, until the function returned is called. */
  follow(): () => void {
    return this.#sources.cluster.pods.onChange((now, before) => {
      if (now && now.nodeName !== before?.nodeName) this.#bindings.note(now, this.#store.record);
    });
  }

  /** Chance repeats itself until this is called, so that a plan which is only shown stays the same. */
  reseed(): void {
    this.#seed = randomUUID();
  }

  /** @throws KubeError when the ledger cannot be read */
  async observe(refresh: RefreshOptions): Promise<Observation> {
    const { clock, policy, cluster, groups } = this.#sources;
    await this.#store.load();
    const { record, foreign, lost } = this.#store;
    const listing = await groups.refresh(refresh);
    await this.#readFailures(listing, record);
    const servedZones = await this.#sources.traffic.servedZones(this.#homeless());
    const templates = groups.templates(cluster.daemonSets.values(), launchTimes(record));
    let draws = 0;
    const input: ScaleUpInput = {
      now: clock.now(),
      // What a lost ledger had counted is unknown, so the budgets are taken to be nearly spent.
      policy: lost === undefined ? policy : { ...policy, maxFruitless: 1 },
      state: cluster.state,
      groups: listing.groups,
      templates: templates.byGroup,
      failures: this.#failures,
      stale: listing.stale ?? cluster.staleness() ?? (foreign && clauseOf(foreign)),
      taintRules: groups.taintRules,
      awaited: (node) => groups.awaited(node),
      servedZones,
      priorities: cluster.priorityMap()?.priorities,
      random: () => Number.parseInt(sha256Hex(`${this.#seed}/${draws++}`).slice(0, 8), 16) / 2 ** 32,
      record,
      since: this.#since,
      bindings: this.#bindings,
    };
    return { input, listing, problems: [...listing.problems, ...templates.problems] };
  }

  /** The pods that may need a new node. */
  *#homeless(): Iterable<Pod> {
    const { cluster, policy } = this.#sources;
    const { pending, realNodes, nodes } = cluster.state;
    for (const pod of pending.values()) if (needsNode(pod, policy)) yield pod;
    for (const node of realNodes.values()) if (isInterrupted(node)) yield* nodes.get(node.name)?.pods ?? [];
  }

  /** Once for each listing, and only for the groups that lack capacity or have just been waiting for some. */
  async #readFailures({ groups, readAt }: GroupListing, { launches }: LaunchRecord): Promise<void> {
    if (readAt === this.#failuresReadAt) return;
    this.#failuresReadAt = readAt;
    const now = this.#sources.clock.now();
    const failures = new Map<string, readonly FailedActivity[]>();
    const read = groups.map(async (group) => {
      const filling = launches.filter((launch) => launch.group === group.name && launch.stage === "filling");
      if (group.desired <= capacityOf(group) && !filling.some(({ zonal }) => zonal)) return;
      const since = Math.min(now - failureHorizonMs, ...filling.map(({ openedAt }) => openedAt - clockSkewMs));
      const found = (await this.#sources.groups.failures(group.name, since)) ?? this.#failures.get(group.name);
      if (found) failures.set(group.name, found);
    });
    await Promise.all(read);
    this.#failures = failures;
  }
}

/** Decides in slices, on a cluster state that holds still meanwhile. One plan at a time. */
export function plan(input: ScaleUpInput): Promise<ScaleUpPlan> {
  return input.state.whatIf(() => runSliced(planScaleUp(input)));
}
