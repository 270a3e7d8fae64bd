import { randomUUID } from "node:crypto";
import type { ObjectRef } from "../../api/ref.ts";
import { AwsError, explainFailure } from "../../aws/errors.ts";
import type { Change } from "../../changes/change.ts";
import { minutes } from "../../common/clock.ts";
import { groupBy } from "../../common/collections.ts";
import { clauseOf, countOf } from "../../common/text.ts";
import { classifyFailure, launchRemedies } from "../groups/decide/failures.ts";
import { groupChanges, type NodeGroup, type ZonalLaunch } from "../groups/index.ts";
import { type BackoffCause, type BackoffInput, backOffGroup } from "../launches/decide/backoff.ts";
import type { ScaleUpFailure } from "../launches/decide/input.ts";
import { type Launch, type LaunchDraft, removeLaunch, updateLaunches } from "../launches/decide/record.ts";
import { because, type LaunchDeps } from "../launches/deps.ts";
import type { ScaleUpRequest } from "./decide/requests.ts";

/** A group has been made larger. */
export interface LaunchResult {
  readonly launch: Launch;
  /** Absent for a launch that an earlier iteration began. */
  readonly request: ScaleUpRequest | undefined;
  readonly nodes: number;
  readonly units: number;
  readonly maxSize: number;
}

/** How long a refusal of `LaunchInstances` is cached. A role that has been fixed is noticed within this time. */
const denialMs = minutes(10);

/** What carrying out the requests would write. */
export function changesOf(
  requests: readonly ScaleUpRequest[],
  groups: readonly NodeGroup[],
  subject: ObjectRef,
): Change[] {
  const sizes = new Map(groups.map(({ name, desired }) => [name, desired]));
  return requests.map(({ group, method, zones: [zone = ""], units, cause }) => {
    const from = sizes.get(group) ?? 0;
    sizes.set(group, from + units);
    return method === "launch"
      ? groupChanges.launchInZone(group, { zone, units }, because(cause, subject))
      : groupChanges.setDesired(group, { from, to: from + units }, because(cause, subject));
  });
}

/** Waits for all the work, so that none is left running when one part fails. */
async function allOf(work: readonly Promise<void>[]): Promise<void> {
  for (const result of await Promise.allSettled(work)) if (result.status === "rejected") throw result.reason;
}

/** Carries out the requests of one plan. Each is in the stored record before AWS hears of it. */
export class Launcher {
  readonly results: LaunchResult[] = [];
  readonly failedLaunches: ScaleUpFailure[] = [];
  readonly #deps: LaunchDeps;
  readonly #input: BackoffInput;

  constructor(deps: LaunchDeps, input: BackoffInput) {
    this.#deps = deps;
    this.#input = input;
  }

  /** Repeats the requests whose outcome is unknown. The same token, or the same absolute size, cannot launch twice. */
  resend(launches: readonly Launch[]): Promise<void> {
    return allOf(
      launches.map(async (launch) => {
        await this.#send(launch, undefined);
      }),
    );
  }

  /** A group's later requests count on its earlier ones, so they end at the first that falls short. */
  launch(requests: readonly ScaleUpRequest[]): Promise<void> {
    return allOf(
      [...groupBy(requests, ({ group }) => group).values()].map(async (inTurn) => {
        for (const request of inTurn) {
          const launch = await this.#open(request);
          if (launch === undefined || !(await this.#send(launch, request))) return;
        }
      }),
    );
  }

  #group(name: string): NodeGroup | undefined {
    return this.#deps.groups.listing.groups.find((group) => group.name === name);
  }

  async #open({
    id = randomUUID(),
    group: name,
    method,
    zones,
    zonal,
    gamble,
    units,
    demands,
    cause,
  }: ScaleUpRequest): Promise<Launch | undefined> {
    const { store, clock } = this.#deps;
    const group = this.#group(name);
    if (group === undefined || group.desired + units > group.maxSize) return undefined;
    const launch: LaunchDraft = {
      id,
      group: name,
      method,
      zones: [...zones],
      zonal,
      gamble,
      from: group.desired,
      units,
      cause,
      demands: [...demands],
      openedAt: clock.now(),
      stage: "unsent",
      instances: [],
      served: [],
    };
    store.edit(({ launches, rosters }) => {
      launches.push(launch);
      if (method === "resize" && !rosters.some((roster) => roster.group === name)) {
        rosters.push({ group: name, instances: group.instances.map(({ id }) => id) });
      }
    });
    try {
      await store.save();
    } catch (error) {
      this.#drop(launch);
      throw error;
    }
    return launch;
  }

  /** Whether all that was asked for has been granted. */
  async #send(launch: Launch, request: ScaleUpRequest | undefined): Promise<boolean> {
    const { writer, statusRef } = this.#deps;
    const { id, group, from, units, zones } = launch;
    const why = because(launch.cause, statusRef);
    try {
      if (launch.method === "launch") {
        return this.#handleAnswer(
          launch,
          request,
          await writer.launchInZone(group, { zone: zones[0] ?? "", units, token: id }, why),
        );
      }
      const { outcome } = await writer.setDesired(group, { from, to: from + units }, why);
      if (outcome !== "done") return this.#drop(launch);
      this.#succeed(launch, { stage: "filling" }, request, units);
      return true;
    } catch (error) {
      if (!(error instanceof AwsError)) throw error;
      // An earlier attempt of the same call may have arrived.
      if (error.kind === "unavailable" || error.kind === "throttled") return false;
      const why = `${clauseOf(error.detail)}. ${clauseOf(explainFailure(error).remedy)}`;
      this.#fail(launch, "FailedToScaleUpGroup", { code: error.code, why, zones: [] }, units);
      return this.#drop(launch);
    }
  }

  #handleAnswer(launch: Launch, request: ScaleUpRequest | undefined, answer: ZonalLaunch): boolean {
    if (answer.outcome === "unknown") return false;
    const zones = launch.zones.slice(0, 1);
    if (answer.outcome !== "answered") {
      const message = clauseOf(answer.message).slice(0, 300);
      // An instance refresh can last hours, and a plain increase still works meanwhile.
      const isRolling = this.#group(launch.group)?.rolling !== undefined || /refresh/i.test(message);
      if (answer.outcome === "rejected" && !isRolling) {
        this.#fail(launch, "FailedToScaleUpGroup", { code: "Rejected", why: message, zones }, launch.units);
      } else {
        const actions = answer.outcome === "denied" ? [...answer.actions] : [];
        const denial = { group: launch.group, actions, message, until: this.#input.now + denialMs };
        this.#deps.store.edit(({ bans }) => bans.push(denial));
      }
      return this.#drop(launch);
    }
    const units = answer.instances.reduce((sum, { weight }) => sum + weight, 0);
    const instances = answer.instances.map(({ id }) => id);
    if (units > 0) this.#succeed(launch, { stage: "filled", instances }, request, units);
    else this.#drop(launch);
    if (units >= launch.units) return true;
    const failure = answer.failures.find(({ kind }) => kind === "capacity") ?? answer.failures[0];
    const {
      code = "NoInstances",
      message = "AWS launched too few and gave no reason",
      kind = "capacity",
    } = failure ?? {};
    const scope = kind === "capacity" ? zones : [];
    this.#fail(launch, "ScaleUpFailed", { code, why: clauseOf(message), zones: scope }, launch.units - units);
    return false;
  }

  #succeed(sent: Launch, changes: Partial<LaunchDraft>, request: ScaleUpRequest | undefined, units: number): void {
    const launch = { ...sent, ...changes };
    const { unitsPerNode = 1, maxSize = 0 } = this.#group(launch.group) ?? {};
    this.#deps.store.edit((draft) => {
      updateLaunches(draft, [launch.id], changes);
      updateLaunches(draft, request?.evens ?? [], { evened: true });
    });
    this.results.push({ launch, request, units, maxSize, nodes: launch.instances.length || units / unitsPerNode });
  }

  #fail({ group, id }: Launch, reason: ScaleUpFailure["reason"], failure: BackoffCause, units: number): void {
    this.#deps.store.edit((draft) => backOffGroup(draft, this.#input, { group, id }, failure));
    const nodes = Math.ceil(units / (this.#group(group)?.unitsPerNode ?? 1));
    const where = failure.zones.map((zone) => ` in ${zone}`).join("");
    const message = `Group ${group} did not get ${countOf(nodes, "node")}${where}: ${failure.code}: ${failure.why}.`;
    const remedy =
      reason === "ScaleUpFailed"
        ? launchRemedies[classifyFailure(failure.why, undefined, failure.code).kind]
        : "It is tried again after a back-off.";
    this.failedLaunches.push({ reason, message, remedy, group, nodes });
  }

  #drop(launch: Launch): false {
    this.#deps.store.edit((draft) => removeLaunch(draft, launch.id));
    return false;
  }
}
