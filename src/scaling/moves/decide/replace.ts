import { keyOf } from "../../../api/ref.ts";
import { hostnameLabel } from "../../../api/well-known.ts";
import { isDefined, unique } from "../../../common/collections.ts";
import type { Sliced } from "../../../common/slices.ts";
import type { NodeInfo, Pod } from "../../fit/index.ts";
import { workloadKey } from "../../launches/decide/workload-key.ts";
import { type Appraisal, absorbedOf, appraise, describeSaving, inSpiteOf, tooLittle } from "./appraisal.ts";
import type { Addition, PlannedLaunch } from "./catalogue.ts";
import type { MoveContext, ProposedMove, Replacement, Verdict } from "./move.ts";
import type { OldNode } from "./old-node.ts";
import { type Rehearsal, rehearse } from "./rehearsal.ts";
import { MoveSimulation } from "./simulation.ts";

/** How often new nodes are chosen again for the pods that a rehearsal strands. */
const mostPlans = 4;

export interface ConfirmedMove {
  readonly move: ProposedMove;
  readonly appraisal: Appraisal;
  /** The nodes that stay and take some of its pods. */
  readonly receivers: ReadonlySet<NodeInfo>;
}

interface Attempt {
  readonly rehearsal: Rehearsal;
  readonly launch: PlannedLaunch | undefined;
  readonly added: readonly NodeInfo[];
}

type Terms = Omit<Replacement, "nodes">;

/** Adds nodes until the scheduler would find room for every pod. Only then does it leave a fork open. */
function* findRoom(simulation: MoveSimulation, old: readonly OldNode[], terms: Terms): Sliced<Attempt | Verdict> {
  const { up } = simulation.context;
  const { state } = up;
  let launch: PlannedLaunch | undefined;
  for (let plans = 0; ; plans += 1) {
    state.fork();
    const added = (launch?.nodes ?? []).map(({ node, daemons }, index) => {
      const name = `move:${old[0]?.node.name}:${index}`;
      return state.addNode({ ...node, name, labels: { ...node.labels, [hostnameLabel]: name } }, daemons);
    });
    const rehearsal = yield* rehearse(up, old, simulation, added);
    const [stranded] = rehearsal.stranded;
    if (stranded === undefined) return { rehearsal, launch, added };
    if (terms.launched !== undefined || plans === mostPlans) {
      state.revert();
      return { code: "NoPlaceToMovePods", text: `the scheduler would leave no room for pod ${keyOf(stranded)}` };
    }
    const pods: Pod[] = [...rehearsal.stranded];
    for (const [pod, info] of rehearsal.placements) if (added.includes(info)) pods.push(pod);
    for (const info of added) state.removeNode(info);
    const planned = yield* simulation.catalogue.plan(pods, old, terms.reason === "cheaper");
    state.revert();
    if (typeof planned === "string") return { code: "NoReplacement", text: planned };
    launch = planned;
  }
}

/** With the surplus nodes that it takes to reach a zone, which are paid for too. */
function additionsOf({ nodes, requests }: PlannedLaunch): Addition[] {
  return unique(nodes.map(({ group }) => group)).flatMap((name) => {
    const own: Addition[] = nodes.filter(({ group }) => group === name);
    const count = requests.reduce((sum, request) => sum + (request.group === name ? request.nodes : 0), 0);
    return Array.from({ length: Math.max(count, own.length) }, (_, at) => own[at] ?? own[0]).filter(isDefined);
  });
}

function* objectionTo(
  simulation: MoveSimulation,
  appraisal: Appraisal,
  attempt: Attempt,
  isForSaving: boolean,
): Sliced<Verdict | undefined> {
  const { launch, rehearsal, added } = attempt;
  if (launch?.requests.some(({ gamble }) => gamble)) {
    return { code: "NoReplacement", text: "its pods fit only some of the instance types that AWS may launch" };
  }
  const toLaunch = launch ? appraisal.added : [];
  const mix = isForSaving ? simulation.mixObjection(appraisal.old, toLaunch) : undefined;
  const objection = mix ?? simulation.sizeObjection(appraisal.old, toLaunch);
  if (objection) return objection;
  const loss = yield* simulation.room?.loss(added) ?? [];
  if (loss !== undefined) return { code: "NoPlaceToMovePods", text: loss };
  return rehearsal.lostSpread === undefined ? undefined : { code: "SpreadWouldBeLost", text: rehearsal.lostSpread };
}

/**
 * Plans, rehearses and prices the replacement of some nodes.
 * @param keeps says whether to leave the move in the fork, so that later ones reckon with it
 * @param expected what an estimate made of it
 */
export function* confirm(
  simulation: MoveSimulation,
  old: readonly OldNode[],
  { expected, ...terms }: Terms & { readonly expected?: Appraisal },
  keeps: (confirmed: ConfirmedMove) => boolean = () => false,
): Sliced<ConfirmedMove | Verdict> {
  const { state, prices } = simulation.context.up;
  const attempt = yield* findRoom(simulation, old, terms);
  if ("code" in attempt) return expected ? inSpiteOf(prices, expected, attempt) : attempt;
  const { launch, rehearsal } = attempt;
  const launched = terms.launched?.map((name) => simulation.additionOf(name)).filter(isDefined) ?? [];
  // The nodes that a move has launched are on the bill already.
  const bill = simulation.catalogue.bill.after(
    launched.flatMap(({ purchases }) => purchases ?? []),
    [],
  );
  const isNew = (info: NodeInfo): boolean =>
    attempt.added.includes(info) || terms.launched?.includes(info.name) === true;
  const onNewNodes = [...rehearsal.placements].flatMap(([pod, info]) => (isNew(info) ? [pod] : []));
  const absorbed = absorbedOf(simulation.catalogue, old, onNewNodes);
  const appraised = appraise(bill, old, launch ? additionsOf(launch) : launched, absorbed);
  // Once the nodes are there, part of the charge is spent, and undoing the move would waste it.
  const appraisal = terms.launched ? { ...appraised, charge: appraised.charge / 2 } : appraised;
  const isForSaving = terms.reason === "cheaper";
  let verdict = isForSaving ? tooLittle(prices, appraisal) : undefined;
  if (verdict === undefined) {
    const objection = yield* objectionTo(simulation, appraisal, attempt, isForSaving);
    verdict = objection && isForSaving ? inSpiteOf(prices, appraisal, objection) : objection;
  }
  if (verdict) {
    state.revert();
    return verdict;
  }
  const move = moveOf(appraisal, attempt, terms.reason, terms.cause ?? describeSaving(prices, appraisal, true));
  const confirmed = { move, appraisal, receivers: new Set(rehearsal.placements.values()) };
  if (keeps(confirmed)) {
    state.commit();
    simulation.take(old, launch, rehearsal.placements);
  } else state.revert();
  return confirmed;
}

function moveOf(
  { old, saving }: Appraisal,
  { launch, added, rehearsal }: Attempt,
  reason: ProposedMove["reason"],
  cause: string,
): ProposedMove {
  const evictions = old.flatMap((each) => each.evictions);
  // The pods are running, and have triggered nothing.
  const requests = (launch?.requests ?? []).map((request) => ({ ...request, cause, pods: [] }));
  const nodes = old.map(({ node }) => node.name);
  const rehearsed = {
    added: (launch?.nodes ?? []).map(({ group, zone }, index) => ({ name: added[index]?.name ?? "", group, zone })),
    placements: new Map([...rehearsal.placements].map(([pod, { name }]) => [pod, name])),
  };
  return {
    reason,
    nodes,
    requests,
    evictions,
    workloads: unique(evictions.map(workloadKey)),
    saving,
    cause,
    rehearsed,
  };
}

/** What it would take to replace these nodes, or why they must stay. It leaves the open fork as it was. */
export function* replaceNodes(context: MoveContext, replacement: Replacement): Sliced<ProposedMove | Verdict> {
  const { state } = context.up;
  state.fork();
  const simulation = yield* MoveSimulation.open(context, replacement);
  const screened = replacement.nodes.map((name) => simulation.screen(name, replacement.reason));
  const old = screened.filter((each) => "info" in each);
  const result = screened.find((each) => "code" in each) ?? (yield* confirm(simulation, old, replacement));
  yield* state.unwind();
  state.revert();
  return "code" in result ? result : result.move;
}
