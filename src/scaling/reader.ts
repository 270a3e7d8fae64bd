import { randomUUID } from "node:crypto";
import type { Problem } from "../changes/problem.ts";
import { clauseOf } from "../common/text.ts";
import type { CapacityView } from "./capacity/decide/view.ts";
import type { ScalingDeps } from "./deps.ts";
import type { Pod } from "./fit/index.ts";
import { isInterrupted } from "./groups/decide/interruption-notice.ts";
import { capacityOf, type FailedActivity, type GroupListing, type RefreshOptions } from "./groups/index.ts";
import { BoundPodTracker } from "./launches/decide/bound-pod-tracker.ts";
import type { StartTimes } from "./launches/decide/input.ts";
import { failureHorizonMs } from "./launches/decide/readiness.ts";
import type { LaunchRecord } from "./launches/decide/record.ts";
import { clockSkewMs } from "./launches/decide/track.ts";
import type { LaunchStore } from "./launches/store.ts";
import { makesMoves } from "./moves/decider.ts";
import { usesPrices } from "./price-use.ts";
import { estimatedPrices, type Prices } from "./prices/decide/prices.ts";
import { wantedBy } from "./prices/decide/wanted.ts";
import type { PackedPods, ScaleUpInput } from "./up/decide/input.ts";
import type { ScaleUpPlan } from "./up/decide/plan.ts";
import { needsNode } from "./up/decide/pod-groups.ts";

export interface Observation {
  readonly input: ScaleUpInput;
  readonly listing: GroupListing;
  readonly capacity: CapacityView;
  /** Prices were looked for. Otherwise `input.prices` is the estimate. */
  readonly isPriced: boolean;
  /** What could not be read or understood. */
  readonly problems: readonly Problem[];
}

/**
 * - `background`: when something uses prices, and without waiting for AWS.
 * - `dry-run`: always, for the metrics of cost. What cannot be read is a problem only if something else uses prices.
 * - `awaited`: when something uses them, and waiting for AWS.
 */
type Pricing = "background" | "dry-run" | "awaited";

const launchTimes = ({ launches }: LaunchRecord): Map<string, number> =>
  new Map(launches.flatMap(({ instances, openedAt }) => instances.map((id) => [id, openedAt] as const)));

/** Gathers what a plan is made from, and writes nothing. */
export class ScalingReader {
  readonly #deps: ScalingDeps;
  readonly #store: LaunchStore;
  readonly #pricing: Pricing;
  readonly #boundPods = new BoundPodTracker();
  #timers: StartTimes = {};
  #packed: PackedPods | undefined;
  #failures = new Map<string, readonly FailedActivity[]>();
  #failuresReadAt: number | undefined;
  #seed = randomUUID();

  constructor(deps: ScalingDeps, store: LaunchStore, pricing: Pricing = "background") {
    this.#pricing = pricing;
    this.#deps = deps;
    this.#store = store;
  }

  /** Notes where pods are bound between observations, until the function returned is called. */
  follow(): () => void {
    return this.#deps.pods.onChange((now, before) => {
      if (now && now.nodeName !== before?.nodeName) this.#boundPods.note(now, this.#store.record);
    });
  }

  /** Carries a plan's timers and packing over to the next observation, and forgets the pods that it no longer awaits. */
  carryOver({ timers, record, packed }: ScaleUpPlan): void {
    this.#packed = packed;
    this.#timers = timers;
    this.#boundPods.prune(record, (name) => this.#deps.state.realNodes.has(name));
  }

  /** Ties are broken in the same way until this is called, so that a plan which is only shown stays the same. */
  reseed(): void {
    this.#seed = randomUUID();
  }

  /** @throws KubeError when the record cannot be read */
  async observe(refresh: RefreshOptions): Promise<Observation> {
    const { clock, policy, groups, state, daemonSets, staleness, priorityMap } = this.#deps;
    await this.#store.load();
    const { record, foreign, lost } = this.#store;
    const listing = await groups.refresh(refresh);
    await Promise.all([this.#readFailures(listing, record), this.#deps.capacity.refresh()]);
    const { prices, isPriced, problems } = await this.#readPrices(listing);
    const mayMove = listing.groups.some((group) => makesMoves(group, policy));
    const servedZones = await this.#deps.traffic.servedZones(this.#podsNeedingNodes(), mayMove);
    await this.#deps.prepare();
    const templates = groups.templates(daemonSets.values(), launchTimes(record));
    const capacity = this.#deps.capacity.view();
    const input: ScaleUpInput = {
      ...capacity.demands,
      now: clock.now(),
      // What a lost record had counted is unknown, so the budgets are taken to be nearly spent.
      policy: lost === undefined ? policy : { ...policy, maxFruitless: 1 },
      state,
      groups: listing.groups,
      templates: templates.byGroup,
      failures: this.#failures,
      stale: listing.stale ?? staleness() ?? (foreign && clauseOf(foreign)),
      taintRules: groups.taintRules,
      awaited: (node) => groups.awaited(node),
      servedZones,
      priorities: priorityMap()?.priorities,
      prices,
      seed: this.#seed,
      timers: this.#timers,
      packed: this.#packed,
      boundPods: this.#boundPods,
    };
    return { input, listing, capacity, isPriced, problems: [...listing.problems, ...templates.problems, ...problems] };
  }

  async #readPrices({
    groups,
  }: GroupListing): Promise<Pick<Observation, "isPriced" | "problems"> & { prices: Prices }> {
    const { prices: reader, statusRef: subject } = this.#deps;
    const isUsed = usesPrices(this.#deps, groups);
    if (!isUsed && this.#pricing !== "dry-run") return { prices: estimatedPrices, isPriced: false, problems: [] };
    const wanted = wantedBy(groups);
    const prices = await (this.#pricing === "awaited" ? reader.load(wanted) : reader.refresh(wanted));
    return { prices, isPriced: true, problems: isUsed ? reader.problems.map((one) => ({ ...one, subject })) : [] };
  }

  /** The pods that may need a new node. */
  *#podsNeedingNodes(): Iterable<Pod> {
    const { state, policy } = this.#deps;
    const { pending, realNodes, nodes } = state;
    for (const pod of pending.values()) if (needsNode(pod, policy)) yield pod;
    for (const node of realNodes.values()) if (isInterrupted(node)) yield* nodes.get(node.name)?.pods ?? [];
  }

  /** Once for each listing, and only for the groups that lack capacity or have just been waiting for some. */
  async #readFailures({ groups, readAt }: GroupListing, { launches }: LaunchRecord): Promise<void> {
    if (readAt === this.#failuresReadAt) return;
    this.#failuresReadAt = readAt;
    const now = this.#deps.clock.now();
    const failures = new Map<string, readonly FailedActivity[]>();
    const read = groups.map(async (group) => {
      const filling = launches.filter((launch) => launch.group === group.name && launch.stage === "filling");
      if (group.desired <= capacityOf(group) && !filling.some(({ zonal }) => zonal)) return;
      const since = Math.min(now - failureHorizonMs, ...filling.map(({ openedAt }) => openedAt - clockSkewMs));
      const found = (await this.#deps.groups.failures(group.name, since)) ?? this.#failures.get(group.name);
      if (found) failures.set(group.name, found);
    });
    await Promise.all(read);
    this.#failures = failures;
  }
}
