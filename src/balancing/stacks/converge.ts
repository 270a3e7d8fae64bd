import { isAwsError } from "../../aws/errors.ts";
import { resolving } from "../cloud/lookups.ts";
import { type Phase, phases, phasesAfterFailure } from "../diff/index.ts";
import type { Probes, Scene } from "../diff/scene.ts";
import type { Made, Observed, Step, Wait } from "../diff/step.ts";

export interface Failure {
  readonly step: Step;
  readonly error: unknown;
}

/** How far one run through the phases came. */
export interface Run {
  live: Observed;
  readonly done: Step[];
  readonly waits: Wait[];
  /** Of steps that traffic does not depend on. */
  readonly failures: Failure[];
  /** The step that ended the run early. */
  stoppedBy?: Failure;
}

type Perform = (step: Step) => Promise<Made>;

/** Takes the steps in turn, and gives the first failure of one that the rest depend on. */
export async function take(steps: readonly Step[], perform: Perform, run: Run): Promise<Failure | undefined> {
  for (const step of steps) {
    const failure = await takeOne(step, perform, run);
    if (failure && step.role !== "side") return failure;
    if (failure) run.failures.push(failure);
  }
  return undefined;
}

async function takeOne(step: Step, perform: Perform, run: Run): Promise<Failure | undefined> {
  try {
    run.live = step.after(run.live, await perform(step));
    run.done.push(step);
  } catch (error) {
    const smaller = isAwsError(error) && step.ifRefused?.[error.kind];
    return smaller ? take(smaller, perform, run) : { step, error };
  }
  return take(step.next ?? [], perform, run);
}

async function runPhases(list: readonly Phase[], scene: Scene, perform: Perform, run: Run): Promise<void> {
  for (const phase of list) {
    for (const decision of await resolving(() => phase({ ...scene, live: run.live }))) {
      if (decision.kind === "wait") run.waits.push(decision);
      const failure = decision.kind === "step" && (await take([decision], perform, run));
      if (!failure) continue;
      run.stoppedBy = failure;
      return;
    }
  }
}

/** Runs every phase on what the earlier ones left. A real pass and a forecast differ only in `perform`. */
export async function converge(scene: Scene, perform: Perform, run: Run): Promise<void> {
  await runPhases(phases, scene, perform, run);
  if (run.stoppedBy) await runPhases(phasesAfterFailure, scene, perform, run);
}

export const startRun = (live: Observed): Run => ({ live, done: [], waits: [], failures: [] });

export interface Forecast {
  /** What a pass would write now. */
  readonly now: readonly Step[];
  /** What it would wait for, or hold. */
  readonly waits: readonly Wait[];
  /** What it would write once those waits are over. */
  readonly later: readonly Step[];
}

const plannedMark = "planned";
export const plannedSecurityGroupId = (name: string): string => `sg-${plannedMark}-${name}`;
export const isPlanned = (id: string): boolean =>
  id.startsWith(`arn:${plannedMark}:`) || id.startsWith(`sg-${plannedMark}-`);
const mostRounds = 5;

const afterWaiting: Probes = {
  targets: () => ({ healthy: 1, draining: 0 }),
  state: () => "active",
  dependents: () => ({ interfaces: [], groups: [] }),
};

/** What converging would do, with nothing written. */
export async function forecast(scene: Scene): Promise<Forecast> {
  let serial = 0;
  const pretend = async ({ write: { operation, input } }: Step): Promise<Made> => {
    const name = "name" in input ? input.name : "";
    if (operation === "CreateSecurityGroup") return { id: plannedSecurityGroupId(name) };
    const kind = operation.replace("Create", "").toLowerCase();
    return { id: `arn:${plannedMark}:${kind}/${name}/${++serial}`, dnsName: `${name}.${plannedMark}` };
  };
  const probes: Probes = {
    targets: (arn) => (isPlanned(arn) ? { healthy: 0, draining: 0 } : scene.probes.targets(arn)),
    state: (balancer) => (isPlanned(balancer.arn) ? "provisioning" : scene.probes.state(balancer)),
    dependents: (id) => scene.probes.dependents(id),
  };
  const first = startRun(scene.live);
  await converge({ ...scene, probes }, pretend, first);
  const later: Step[] = [];
  const future = { ...scene, members: [], probes: afterWaiting, elapsedMs: () => Number.POSITIVE_INFINITY };
  for (let round = 0, last = first; round < mostRounds && last.waits.some(({ until }) => until !== "edit"); round++) {
    const bindings = last.live.bindings.flatMap((one) => (one.isDeleting ? [] : [{ ...one, awaitsRules: false }]));
    last = startRun({ ...last.live, bindings });
    await converge(future, pretend, last);
    later.push(...last.done);
  }
  return { now: first.done, waits: first.waits, later };
}
