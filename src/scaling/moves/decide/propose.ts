import type { Sliced } from "../../../common/slices.ts";
import { type GroupScaleDownOptions, optionsOfGroup } from "../../down/decide/options.ts";
import { groupNodesOf } from "../../down/decide/sizes.ts";
import { isLeaving } from "../../down/decide/unneeded-nodes.ts";
import { needsEviction } from "../../fit/simulate-drain.ts";
import { emptyMsOf, searchMsOf } from "./levels.ts";
import { type MovePlan, type MovePlannerInput, type NodeMemory, noMemory, type Verdict } from "./move.ts";
import { Search } from "./search.ts";
import { MoveSimulation } from "./simulation.ts";

/** The most nodes that one iteration searches among. The next goes on with the others. */
const mostSearched = 250;
/** A verdict is written on its Node, so it is replaced only when its figures are off by more than this share. */
const tolerance = 0.2;

interface Subject {
  readonly name: string;
  readonly options: GroupScaleDownOptions;
  readonly memory: NodeMemory;
}

/** The Ready nodes of the groups that consolidate, but for those that are leaving. */
function subjectsOf({ down, underWay, memory }: MovePlannerInput): Subject[] {
  const { state, managed, policy, now } = down;
  const all = managed.groups.map((group) => [group, optionsOfGroup(group, policy.groupDefaults)] as const);
  const consolidating = new Map(all.filter(([, { consolidate }]) => policy.enabled && consolidate !== "off"));
  const moving = new Set(underWay.flatMap(({ nodes }) => nodes));
  const subjects: Subject[] = [];
  for (const [name, groupNode] of groupNodesOf({ ...managed, groups: [...consolidating.keys()] }, state.realNodes)) {
    const options = consolidating.get(groupNode.group);
    if (!options || !groupNode.node.ready || moving.has(name) || isLeaving(name, groupNode, down)) continue;
    const known = memory?.nodes.get(name) ?? {};
    const isEmpty = !managed.reserved.has(name) && !state.nodes.get(name)?.pods.some((pod) => needsEviction(pod, now));
    // What was found for a node with pods does not hold for an empty one, nor the other way round.
    const hasChanged = isEmpty === (known.emptySince === undefined);
    const fresh = { verdict: known.verdict, searchedAt: known.searchedAt, emptySince: isEmpty ? now : undefined };
    subjects.push({ name, options, memory: hasChanged ? fresh : known });
  }
  return subjects;
}

function isStale({ options, memory: { searchedAt, emptySince } }: Subject, now: number): boolean {
  if (searchedAt === undefined || now - searchedAt >= searchMsOf(options)) return true;
  const dueAt = (emptySince ?? Number.POSITIVE_INFINITY) + emptyMsOf(options);
  return searchedAt < dueAt && dueAt <= now;
}

/** Nodes whose gain is being timed come first, and then those that have waited longest. */
function toSearch(subjects: readonly Subject[], { up: { now }, memory, underWay }: MovePlannerInput): Subject[] {
  const awake = subjects.filter(({ memory: { restsUntil = now } }) => restsUntil <= now);
  if (memory === undefined) return awake;
  if (underWay.length >= memory.moves && !awake.some((subject) => isStale(subject, now))) return [];
  if (awake.length <= mostSearched) return awake;
  const byAge = awake.toSorted((a, b) => (a.memory.searchedAt ?? 0) - (b.memory.searchedAt ?? 0));
  const timed = byAge.filter(({ memory: { gainSince, emptySince } }) => (gainSince ?? emptySince) !== undefined);
  return [...new Set([...timed.slice(0, mostSearched / 2), ...byAge])].slice(0, mostSearched);
}

function steady(before: Verdict | undefined, now: Verdict | undefined): Verdict | undefined {
  if (before?.saving === undefined || now?.saving === undefined) return now;
  const isNear = (a = 0, b = 0): boolean => Math.abs(a - b) <= tolerance * Math.max(a, b);
  const words = ({ text }: Verdict): string => text.replace(/\d[\d.,]* (an hour|evictions)/g, "");
  const isSame = words(before) === words(now);
  return isSame && isNear(before.saving, now.saving) && isNear(before.evictions, now.evictions) ? before : now;
}

/** The moves that lower the bill by enough, and a verdict on each other node. It leaves the open fork as it was. */
export function* proposeMoves(input: MovePlannerInput): Sliced<MovePlan> {
  const { up, down, underWay } = input;
  const subjects = subjectsOf(input);
  if (subjects.length === 0) return { moves: [], verdicts: new Map(), memory: noMemory };
  const nodes = new Map(subjects.map(({ name, memory }) => [name, memory]));
  const searched = down.managed.hold === undefined ? toSearch(subjects, input) : [];
  const moves = [];
  if (searched.length > 0) {
    up.state.fork();
    const search = new Search(input, yield* MoveSimulation.open(input), nodes);
    yield* search.run(searched.map(({ name }) => name));
    yield* up.state.unwind();
    up.state.revert();
    moves.push(...search.moves);
    for (const { name, memory } of searched) {
      const found = search.found.get(name);
      const verdict = steady(memory.verdict, found?.verdict);
      nodes.set(name, { ...found, verdict, emptySince: memory.emptySince, searchedAt: up.now });
    }
  }
  const verdicts = new Map<string, Verdict>();
  for (const [name, { verdict }] of nodes) if (verdict) verdicts.set(name, verdict);
  return { moves, verdicts, memory: { nodes, moves: underWay.length + moves.length } };
}
