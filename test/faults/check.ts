// npm run check:faults -- [--cycle=NAME]... [--match=REGEXP] [--sample=N] [--seed=1] [--lanes=6] [--point=POINT]... [--list]
//   [--profile=realistic] [--speed=20]
import { parseArgs } from "node:util";
import { certificatePermissions, permissions } from "../../src/aws/permissions.ts";
import { shellWord } from "../../src/common/text.ts";
import type { Cycle } from "./cycle.ts";
import { balancingCycle } from "./cycles/balancing.ts";
import { certificatesCycle } from "./cycles/certificates.ts";
import { consolidationCycle } from "./cycles/consolidation.ts";
import { gatewaysCycle } from "./cycles/gateways.ts";
import { interruptionsCycle } from "./cycles/interruptions.ts";
import { movesCycle } from "./cycles/moves.ts";
import { scalingCycle } from "./cycles/scaling.ts";
import { settingsCycle } from "./cycles/settings.ts";
import { shortageCycle } from "./cycles/shortage.ts";
import { templatesCycle } from "./cycles/templates.ts";
import { describePoint, faultsOfRead, type InjectionPoint, parsePoint, shuffled } from "./points.ts";
import type { Timing } from "./rig.ts";
import { type Baseline, describeFailure, type Outcome, recordBaseline, runWithFault } from "./suite.ts";

const cycles = {
  balancing: { controllerName: "load-balancers", start: balancingCycle },
  settings: { controllerName: "load-balancers", start: settingsCycle },
  gateways: { controllerName: "load-balancers", start: gatewaysCycle },
  certificates: { controllerName: "load-balancers", start: certificatesCycle },
  scaling: { controllerName: "autoscaler", start: scalingCycle },
  consolidation: { controllerName: "autoscaler", start: consolidationCycle },
  moves: { controllerName: "autoscaler", start: movesCycle },
  templates: { controllerName: "autoscaler", start: templatesCycle },
  shortage: { controllerName: "autoscaler", start: shortageCycle },
  interruptions: { controllerName: "autoscaler", start: interruptionsCycle },
};

interface Job {
  readonly name: string;
  readonly controllerName: string;
  start(timing: Timing): Promise<Cycle>;
  baseline?: Baseline;
  left: InjectionPoint[];
  lanes: number;
  readonly outcomes: Map<InjectionPoint, Outcome>;
}

const text = (fallback?: string) => ({ type: "string", default: fallback }) as const;
const list = { type: "string", multiple: true } as const;
const { values } = parseArgs({
  options: {
    cycle: list,
    point: list,
    match: text(),
    sample: text(),
    seed: text("1"),
    lanes: text("6"),
    profile: text("realistic"),
    speed: text(),
    list: { type: "boolean" },
  },
});

function refuse(message: string): never {
  console.error(message);
  process.exit(2);
}

const { profile } = values;
if (profile !== "realistic" && profile !== "fast")
  refuse(`The profiles are realistic and fast. There is no ${profile}.`);
const timing: Timing = { profile, speed: Number(values.speed ?? (profile === "fast" ? 1 : 20)) };
if (!(timing.speed >= 1 && timing.speed <= 20)) refuse(`The speed is a number from 1 to 20, not ${values.speed}.`);
const command = `npm run check:faults -- --profile=${profile} --speed=${timing.speed}`;

const named = values.point?.map((typed) => {
  const [cycle, ...rest] = typed.split("/");
  const point = parsePoint(rest.join("/")) ?? refuse(`${typed} is not CYCLE/STAGE/OPERATION#N/FAULT.`);
  return { cycle, point };
});
const jobs = [...new Set(named?.map(({ cycle }) => cycle) ?? values.cycle ?? Object.keys(cycles))].map((name): Job => {
  if (!Object.hasOwn(cycles, name)) refuse(`The cycles are ${Object.keys(cycles).join(", ")}. There is no ${name}.`);
  return { name, ...cycles[name], left: [], lanes: 0, outcomes: new Map() };
});
/** Failures of stages that had no fault of their own. */
let mishaps = 0;

function choose({ name }: Job, { points, usual }: Baseline): InjectionPoint[] {
  if (named)
    return named.filter(({ cycle, point }) => cycle === name && usual.has(point.stage)).map((one) => one.point);
  const matching = points.filter((point) => new RegExp(values.match ?? "").test(describePoint(point)));
  return shuffled(matching, Number(values.seed)).slice(0, Number(values.sample ?? matching.length));
}

function complain(heading: string, { rig }: Cycle, replay: string): void {
  const lines = rig.world.controller.logs
    .slice(-15)
    .map(({ time, level, msg, error }) => `  ${time} ${level} ${msg} ${error ?? ""}`);
  console.log([heading, ...lines, `  Replay: ${command} ${replay}`].join("\n"));
}

const nameOf = (job: Job, point: InjectionPoint) => `${job.name}/${describePoint(point)}`;
const replayOf = (job: Job, point: InjectionPoint) => `--point=${shellWord(nameOf(job, point))}`;

function record(job: Job, cycle: Cycle, outcome: Outcome, before: string): void {
  const { point, wasReached, violation, ms } = outcome;
  // An operation's first call is worth a second try.
  if (!wasReached && point.nth === 1 && !job.outcomes.has(point)) job.left.push(point);
  job.outcomes.set(point, outcome);
  const status = violation ? "FAILED" : wasReached ? "ok" : "missed";
  console.error(`${status.padEnd(7)}${(ms / 1000).toFixed(1).padStart(5)} s  ${nameOf(job, point)}`);
  if (!violation) return;
  complain(`VIOLATION at ${nameOf(job, point)}: ${violation}`, cycle, replayOf(job, point));
  // A fault's harm can show a stage late.
  console.log(`  If that passes: ${command} ${before}`);
}

/** Works in a sandbox of its own until the job is done or something goes wrong. */
async function work(job: Job): Promise<void> {
  const cycle = await job.start(timing);
  let replay = `--cycle=${job.name} --sample=1`;
  try {
    if (!job.baseline) {
      job.baseline = await recordBaseline(cycle);
      job.left = choose(job, job.baseline);
      console.error(`${job.name}: ${job.left.length} of ${job.baseline.points.length} injection points to try`);
      if (values.list) for (const point of job.left.splice(0)) console.log(nameOf(job, point));
    }
    for await (const outcome of runWithFault(cycle, job.baseline, job.left)) {
      record(job, cycle, outcome, replay);
      replay = replayOf(job, outcome.point);
    }
  } catch (error) {
    mishaps++;
    job.baseline ??= { usual: new Map(), points: [] };
    if (job.outcomes.size === 0) job.left.length = 0;
    complain(`VIOLATION in an undisturbed stage of ${job.name}: ${describeFailure(error)}`, cycle, replay);
  } finally {
    await cycle.rig.stop();
  }
}

/** A further sandbox pays only where much is left. */
function mostInNeed(): Job | undefined {
  const need = ({ baseline, left, lanes, outcomes }: Job) => {
    if (lanes === 0) return !baseline || left.length > 0 ? Number.MAX_VALUE : 0;
    const meanMs = [...outcomes.values()].reduce((sum, { ms }) => sum + ms, 0) / (outcomes.size || 1);
    return left.length > 20 * lanes ? (left.length * meanMs) / lanes : 0;
  };
  return jobs.filter((job) => need(job) > 0).sort((a, b) => need(b) - need(a))[0];
}

async function lane(): Promise<void> {
  for (let job = mostInNeed(); job || jobs.some(({ lanes }) => lanes > 0); job = mostInNeed()) {
    if (!job) {
      await new Promise((resolve) => setTimeout(resolve, 1000));
      continue;
    }
    job.lanes++;
    await work(job);
    job.lanes--;
  }
}

const reachedIn = (some: Job[]) =>
  some.flatMap(({ outcomes }) => [...outcomes.values()]).filter((one) => one.wasReached);

const controllers = Object.keys(permissions);
const isWhole = [values.cycle, values.point, values.match, values.sample].every((given) => given === undefined);

function faultsDueAt(operation: string): string[] {
  if (/^(Describe|List|Get)/.test(operation)) return faultsOfRead(operation);
  // Its denial starts a fallback, which is documented to end otherwise.
  return ["lost-reply", "throttle", "internal-error", ...(operation === "LaunchInstances" ? [] : ["deny"])];
}

/**
 * Whether each controller's injection points fail every operation that it may ask of AWS, in each way. A part need not.
 */
function coversAll(pointsOf: (job: Job) => readonly InjectionPoint[]): boolean {
  const gaps = (isWhole ? controllers : []).flatMap((controllerName) => {
    const points = jobs.filter((job) => job.controllerName === controllerName).flatMap(pointsOf);
    const optional = controllerName === "load-balancers" ? Object.values(certificatePermissions).flat() : [];
    return [...permissions[controllerName], ...optional]
      .flatMap(({ need, actions }) => (need === "indirect" ? [] : actions))
      .flatMap((action) => faultsDueAt(action.replace(/.*:/, "")).map((fault) => `${action}/${fault}`))
      .filter((wanted) => !points.some(({ operation, fault }) => wanted.endsWith(`:${operation}/${fault}`)));
  });
  if (gaps.length > 0) console.log(`No injection point is at ${gaps.join(", ")}.`);
  return gaps.length === 0;
}

await Promise.all(Array.from({ length: Number(values.lanes) }, lane));

if (values.list) process.exit(coversAll((job) => job.baseline?.points ?? []) && mishaps === 0 ? 0 : 1);
const row = (name: string, cells: unknown[]) => name.padEnd(18) + cells.map((one) => `${one}`.padStart(16)).join("");
const reached = reachedIn(jobs);
console.log(row("", controllers));
for (const fault of new Set(reached.map(({ point }) => point.fault).sort())) {
  const ofController = (controllerName: string) =>
    reachedIn(jobs.filter((job) => job.controllerName === controllerName));
  const counts = controllers.map(
    (controllerName) => ofController(controllerName).filter(({ point }) => point.fault === fault).length,
  );
  console.log(row(fault, counts));
}
const isCovered = coversAll((job) => reachedIn([job]).map(({ point }) => point));
const tried = jobs.reduce((sum, { outcomes }) => sum + outcomes.size, 0);
const violations = reached.filter(({ violation }) => violation).length + mishaps;
console.log(`${reached.length} injection points reached, of ${tried} tried. Violations: ${violations}.`);
const fewest = isWhole ? 1000 : 1;
if (reached.length < fewest) console.log(`At least ${fewest} must be reached.`);
process.exitCode = violations > 0 || !isCovered || reached.length < fewest ? 1 : 0;
