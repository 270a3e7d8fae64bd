// The savings, step by step. Each step starts from the cluster that the one before leaves, so none is counted twice.
import { groupBy } from "../../../common/collections.ts";
import type { Sliced } from "../../../common/slices.ts";
import type { NodeGroup } from "../../../scaling/groups/index.ts";
import { priceTolerance } from "../../../scaling/up/decide/cheapest-set.ts";
import { Priorities } from "../../../scaling/up/decide/priorities.ts";
import {
  type ImaginedGroup,
  imagineGroup,
  keyOfOffer,
  type NodeKind,
  nameOfOffer,
  type Surroundings,
} from "./node-kind.ts";
import { type Obstacle, rank, weighObstacles } from "./obstacles.ts";
import { type OfferStep, offersFor, worthTrying } from "./offers.ts";
import type { Projection } from "./projection.ts";
import type { Ladder, Rung, SuggestedGroup } from "./report.ts";
import { consolidate, scaleDown, Tally } from "./settle.ts";

export interface LadderInput {
  readonly projection: Projection;
  readonly kinds: readonly NodeKind[];
  readonly around: Surroundings;
  /** The groups that stand for nodes outside the autoscaler's. */
  readonly standIns: readonly ImaginedGroup[];
  /** The names of those that are left alone. */
  readonly fixed: ReadonlySet<string>;
  /** The instance types of the price file. */
  readonly named: readonly string[];
  /** Whether plain scale-down is at work on the nodes that may move. */
  readonly scalesDown: boolean;
  /** Runs the work, and gives false if it had to be stopped. It closes the forks that are left open then. */
  readonly run: (work: Sliced<void>) => Promise<boolean>;
}

/** More groups save little more, and each is one more to keep up. */
const mostSuggested = 3;

/** A new group is taken to get the priority of the one that it is like. */
class InheritedPriorities extends Priorities {
  readonly #given: Priorities;
  readonly #models: ReadonlyMap<string, string>;

  constructor(given: Priorities, added: readonly ImaginedGroup[]) {
    super(undefined);
    this.#given = given;
    this.#models = new Map(added.map(({ group, offer }) => [group.name, offer.kind.origin.name]));
  }

  override tierOf(group: string): number | undefined {
    return this.#given.tierOf(this.#models.get(group) ?? group);
  }
}

const idsOf = (groups: readonly NodeGroup[]): Set<string> =>
  new Set(groups.flatMap(({ instances }) => instances.map(({ id }) => id)));

class Climb {
  readonly rungs: Rung[] = [];
  readonly shares: Obstacle[] = [];
  readonly #input: LadderInput;
  readonly #realNodes: ReadonlySet<string>;
  #verdicts: Tally["verdicts"] = new Map();
  /** The groups that the last step asked for. */
  #kept: readonly ImaginedGroup[] = [];
  #beforeSpot = (): void => {};

  constructor(input: LadderInput) {
    this.#input = input;
    this.#realNodes = new Set(input.projection.state.realNodes.keys());
  }

  /** False when time ran out. */
  async take(step: Ladder["unfinished"][number]): Promise<boolean> {
    const { projection, kinds, named } = this.#input;
    if (step === "obstacles") return this.#weigh(this.shares, []);
    const addsGroups = step !== "scale-down" && step !== "consolidate";
    if (addsGroups && kinds.every((kind) => offersFor(step, kind, named).length === 0)) return true;
    if (step === "spot") this.#beforeSpot = projection.checkpoint();
    const rung = step === "arm" ? await this.#withArm() : await this.#rung(step, this.#offered(step));
    this.rungs.push(rung);
    if (step !== "spot" || !rung.isTried || !rung.isComplete) return rung.isComplete;
    // A full node that may not move holds nothing until there is a much cheaper one to move to.
    const shares: Obstacle[] = [];
    const isComplete = await this.#weigh(shares, this.#offered(step));
    this.shares.push(...shares.map((share) => ({ ...share, hourly: 0, withSpot: share.hourly })));
    return isComplete;
  }

  #weigh(shares: Obstacle[], added: readonly ImaginedGroup[]): Promise<boolean> {
    const { projection, run, fixed } = this.#input;
    const restore = projection.checkpoint();
    this.#add(added);
    const search = { verdicts: this.#verdicts, fixed, isReal: (name: string) => this.#realNodes.has(name) };
    return run(weighObstacles(projection, search, shares)).finally(restore);
  }

  /** No move changes one Spot pool for another, so Arm is planned with the Spot groups, from where they began. */
  async #withArm(): Promise<Rung> {
    const { projection } = this.#input;
    const [spot, offered] = [this.rungs.find(({ step }) => step === "spot"), this.#offered("arm")];
    if (!spot?.hourly || offered.length === 0) return this.#rung("arm", offered);
    const ofSpot = this.#kept.map((each) => ({ ...each, group: { ...each.group, instances: [], desired: 0 } }));
    this.#beforeSpot();
    this.#add(ofSpot);
    const both = await this.#rung("arm", offered);
    const hourly = spot.billAfter - projection.hourly;
    if (hourly > priceTolerance && both.groups.length > 0) return { ...both, hourly, includesSpot: true };
    return { ...both, hourly: 0, billAfter: spot.billAfter, evictions: 0, nodesRemoved: 0, nodesAdded: 0, groups: [] };
  }

  async #rung(step: Rung["step"], offered: readonly ImaginedGroup[]): Promise<Rung> {
    const { projection, run, fixed, standIns } = this.#input;
    const before = idsOf(projection.groups);
    const plain = new Tally();
    const { isComplete, tally, added } =
      step === "scale-down"
        ? { isComplete: await run(scaleDown(projection, plain)), tally: plain, added: [] }
        : await this.#consolidate(step, offered);
    const after = idsOf(projection.groups);
    const { hourly, evictions } = tally;
    const ofPools = standIns.filter(
      ({ offer, group }) => step === "consolidate" && offer.kind.origin.kind === "NodePool" && !fixed.has(group.name),
    );
    this.#kept = this.#inUse([...ofPools, ...added]);
    return {
      ...{ step, hourly, evictions, isComplete, billAfter: projection.hourly, includesSpot: false },
      isTried: step === "scale-down" || step === "consolidate" || offered.length > 0,
      nodesRemoved: [...before].filter((id) => !after.has(id)).length,
      nodesAdded: [...after].filter((id) => !before.has(id)).length,
      groups: hourly > 0 ? this.#kept.map(suggestionOf) : [],
    };
  }

  /** With all the step's offers, and then again with only those that the planner spent most on. */
  async #consolidate(
    step: OfferStep,
    offered: readonly ImaginedGroup[],
  ): Promise<{ isComplete: boolean; tally: Tally; added: readonly ImaginedGroup[] }> {
    const { projection, run } = this.#input;
    const restore = projection.checkpoint();
    for (let added = offered, tally = new Tally(); ; tally = new Tally()) {
      if (step !== "consolidate" && added.length === 0) return { isComplete: true, tally, added };
      this.#add(added);
      const isComplete = await run(consolidate(projection, tally));
      const used = this.#inUse(added);
      const best = [...groupBy(used, ({ offer }) => offer.kind.origin).values()].flatMap((all) =>
        all.slice(0, mostSuggested),
      );
      if (!isComplete || step === "consolidate" || best.length === used.length) {
        this.#verdicts = tally.verdicts;
        // A later step may not count on a group that this one did not ask for.
        const unused = new Set(step === "consolidate" ? [] : added.map(({ group }) => group.name));
        for (const { group } of used) unused.delete(group.name);
        projection.assume({ groups: projection.groups.filter(({ name }) => !unused.has(name)) });
        return { isComplete, tally, added };
      }
      restore();
      added = added.filter(({ group }) => best.some((each) => each.group.name === group.name));
    }
  }

  #offered(step: Rung["step"]): ImaginedGroup[] {
    if (step === "scale-down") return [];
    const { projection, kinds, named, around } = this.#input;
    const { prices } = projection.premises.up;
    const present = new Set(projection.groups.map(({ name }) => name));
    return kinds
      .flatMap((kind) => worthTrying(offersFor(step, kind, named), prices))
      .filter((offer) => !present.has(nameOfOffer(offer)) && !offer.kind.offered?.includes(keyOfOffer(offer)))
      .map((offer) => imagineGroup(offer, around));
  }

  #add(added: readonly ImaginedGroup[]): void {
    const { projection } = this.#input;
    const { priorities } = projection.premises.up;
    projection.addGroups(added);
    if (priorities) projection.assume({ priorities: new InheritedPriorities(priorities, added) });
  }

  /** Those that have nodes, as they are now, the dearest first. */
  #inUse(imagined: readonly ImaginedGroup[]): ImaginedGroup[] {
    const { groups, prices } = this.#input.projection.premises.up;
    const spent = ({ offer, group }: ImaginedGroup): number => (prices.hourly(offer) ?? 0) * group.instances.length;
    return imagined
      .flatMap((each) => {
        const group = groups.find(({ name }) => name === each.group.name);
        return group?.instances.length ? [{ ...each, group }] : [];
      })
      .sort((a, b) => spent(b) - spent(a));
  }
}

function suggestionOf({ offer: { kind, type, market }, group }: ImaginedGroup): SuggestedGroup {
  const { name: instanceType, architecture } = type;
  return { instanceType, market, architecture, zones: group.zones, like: kind.origin, nodes: group.instances.length };
}

/** Obstacles are weighed before Spot, which not everyone can use, and again after it. It leaves the projection as it was. */
export async function climb(input: LadderInput): Promise<Ladder> {
  const steps: Ladder["unfinished"] = ["scale-down", "consolidate", "types", "obstacles", "spot", "arm"];
  const due = steps.filter((step) => step !== "scale-down" || input.scalesDown);
  const restore = input.projection.checkpoint();
  const progress = new Climb(input);
  let done = 0;
  for (const step of due) {
    if (!(await progress.take(step))) break;
    done += 1;
  }
  restore();
  const rungs = progress.rungs.filter(({ step, hourly }) => step !== "scale-down" || hourly > 0);
  return { rungs, obstacles: rank(progress.shares), unfinished: due.slice(done) };
}
