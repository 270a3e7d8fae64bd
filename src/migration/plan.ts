import { CheckContext } from "../diagnosis/doctor/context.ts";
import { findInstallations, type Installation } from "../diagnosis/session/installations.ts";
import type { Session } from "../diagnosis/session/session.ts";
import type { ControllerName } from "../settings/controllers.ts";
import { type CheckOutcome, checkFlags, checkGates, checkNetworkPolicies, checkPlan, checkRole } from "./checks.ts";
import { type Blocker, blockersIn, unheldLease } from "./decide/blockers.ts";
import { type Commit, commitFor } from "./decide/commits.ts";
import { type Facts, holderOf, type Values } from "./decide/facts.ts";
import { adviceAfterSwitch, type Remark, remarksOn } from "./decide/remarks.ts";
import { type Direction, describeStep, type Step, stepsFor } from "./decide/steps.ts";
import { masked } from "./decide/values.ts";
import { checkHandBack } from "./hand-back.ts";
import type { Helm } from "./helm.ts";
import { observe, runs, type Subject } from "./observe.ts";
import {
  ballastsElsewhere,
  chooseUpstream,
  defaultReleases,
  rivalsOf,
  upstreamGone,
  whyNotLeading,
} from "./subjects.ts";
import { chooseValues, renderSuccessor, type TypedValues } from "./successor.ts";

export interface MigrationOptions extends TypedValues {
  readonly direction: Direction;
  readonly controllers: readonly ControllerName[];
  /** Only an upstream in this namespace counts. */
  readonly namespace?: string;
  readonly release?: string;
  readonly ignored: readonly string[];
  readonly controllerRole?: string;
  readonly patienceMs: number;
}

export interface PlannedStep extends Step {
  readonly description: string;
  /** The user must take it. */
  readonly commit?: Commit;
}

export interface Migration {
  readonly controller: ControllerName;
  /** Undefined when there is no upstream. */
  readonly subject?: Subject;
  readonly manager?: string;
  readonly passed: readonly string[];
  readonly blockers: readonly Blocker[];
  /** Findings that do not block, or that were ignored. */
  readonly warnings: readonly Blocker[];
  readonly steps: readonly PlannedStep[];
  /** Undefined when no step uses them. */
  readonly values?: Values;
  readonly remarks: readonly string[];
  /** Holds once every step is taken. */
  readonly afterwards: readonly Remark[];
}

interface Planning {
  readonly session: Session;
  readonly helm: Helm;
  readonly options: MigrationOptions;
  readonly all: readonly Installation[];
}

/** Asks plan and doctor about one controller, as if `installation` ran. */
async function asking<T>(
  { session, options }: Planning,
  controller: ControllerName,
  installation: Installation,
  ask: (context: CheckContext) => Promise<T>,
): Promise<T> {
  const narrowed = session.about(installation, controller);
  const { patienceMs, controllerRole } = options;
  try {
    return await ask(new CheckContext(narrowed, { now: Date.now(), patienceMs, controllerRole }));
  } finally {
    narrowed.close();
  }
}

async function checksBeforeSwitch(
  planning: Planning,
  facts: Facts,
  values: Values,
  installs: boolean,
): Promise<CheckOutcome[]> {
  const { session, helm, all } = planning;
  const successor = facts.ballast && !installs ? facts.ballast : await renderSuccessor(session, helm, facts, values);
  const outcomes: CheckOutcome[] = [{ blockers: "code" in successor ? [successor] : [] }];
  // Once upstream has stopped, differences are expected, and the way on is to finish.
  if (!facts.upstream.isRunning || holderOf(facts) === "ballast") return outcomes;
  const checked = "code" in successor ? facts.upstream : successor;
  const labels = checked.deployment.spec?.template.metadata?.labels ?? {};
  return [
    ...outcomes,
    { blockers: [...rivalsOf(facts, all), ...unheldLease(facts, Date.now())] },
    ...(installs ? [checkFlags(facts, session.typed)] : []),
    await checkNetworkPolicies(session.kube, facts, labels),
    ...(await asking(planning, facts.controller, checked, (context) =>
      Promise.all([checkRole(context, facts), checkPlan(context, facts)]),
    )),
  ];
}

async function planOne(planning: Planning, subject: Subject): Promise<Migration> {
  const { session, helm, options } = planning;
  const { direction, ignored } = options;
  const facts = await observe(session.kube, subject);
  const values = direction === "apply" ? await chooseValues(session, facts, options) : {};
  const steps = stepsFor(direction, facts, values).filter(
    ({ action }) => action !== "await-idle" || !ignored.includes("Busy"),
  );
  const planned = steps.map((step) => ({
    ...step,
    description: describeStep(step, facts),
    commit: commitFor(step, facts, masked(values), helm.chart),
  }));
  const usesValues = planned.some(({ action, commit }) => action === "install" || (action === "configure" && !commit));
  const outcomes: CheckOutcome[] = [{ blockers: blockersIn(direction, facts) }];
  const remarks = remarksOn(direction, facts);
  if (direction === "apply" && steps.length > 0)
    outcomes.push(...(await checksBeforeSwitch(planning, facts, values, usesValues)));
  if (direction === "rollback" && facts.controller === "load-balancers" && facts.ballast?.isRunning) {
    const answers = await asking(planning, facts.controller, facts.ballast, async (context) => ({
      "will close any readiness gate": await checkGates(context),
      "can serve every load balancer": await checkHandBack(context),
    }));
    for (const [question, { unread, ...outcome }] of Object.entries(answers)) {
      if (unread) remarks.unshift(`Whether upstream ${question} was not checked: ${unread}`);
      outcomes.push(unread ? { blockers: outcome.blockers } : outcome);
    }
  }
  const findings = [
    ...ballastsElsewhere(facts, planning.all),
    ...(steps.length > 0 ? outcomes.flatMap(({ blockers }) => blockers) : []),
  ];
  const isWarning = ({ code }: Blocker): boolean => code === "IAM002" || ignored.includes(code);
  return {
    controller: subject.controller,
    subject,
    manager: facts.upstream.manager.description,
    passed: outcomes.flatMap(({ passed, blockers }) =>
      passed && blockers.every(({ code }) => code === "IAM002") ? passed : [],
    ),
    blockers: findings.filter((finding) => !isWarning(finding)),
    warnings: findings.filter(isWarning),
    steps: planned,
    values: usesValues ? values : undefined,
    remarks,
    afterwards: direction === "apply" ? adviceAfterSwitch(facts, helm.chart) : [],
  };
}

export async function planMigrations(session: Session, helm: Helm, options: MigrationOptions): Promise<Migration[]> {
  const { direction, controllers, namespace, release } = options;
  const all = (await findInstallations(session.kube, session.kube.ownNamespace)).found;
  const candidates = session.installations.filter(({ ref }) => ref.namespace === (namespace ?? ref.namespace));
  const migrations: Migration[] = [];
  for (const controller of controllers) {
    const upstream = chooseUpstream(controller, candidates, all)?.ref;
    const ballast = candidates.find((one) => one.program === "ballast" && runs(one, controller));
    if (upstream) {
      const subject = { controller, upstream, release: release ?? defaultReleases[controller] };
      migrations.push(await planOne({ session, helm, options, all }, subject));
    } else if (ballast) {
      const blockers =
        direction === "rollback" ? [upstreamGone(ballast)] : await whyNotLeading(session.kube, ballast, controller);
      migrations.push({ controller, passed: [], blockers, warnings: [], steps: [], remarks: [], afterwards: [] });
    }
  }
  return migrations;
}
