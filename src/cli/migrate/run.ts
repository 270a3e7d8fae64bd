import { UserError } from "../../common/errors.ts";
import { countOf } from "../../common/text.ts";
import { attempt } from "../../diagnosis/session/read-result.ts";
import { type StepContext, takeStep } from "../../migration/apply.ts";
import type { Direction } from "../../migration/decide/steps.ts";
import { Helm } from "../../migration/helm.ts";
import { type Migration, planMigrations } from "../../migration/plan.ts";
import { hasImage } from "../../migration/successor.ts";
import { openKube } from "../../runtime/context.ts";
import { commonFlags } from "../../runtime/flags.ts";
import { controllerNames } from "../../settings/controllers.ts";
import { readFlags } from "../../settings/flags.ts";
import { exitCodes, refuseArguments } from "../read-only/index.ts";
import type { Request } from "../read-only/request.ts";
import { type Terminal, toned } from "../terminal.ts";
import { migrateFlags } from "./flags.ts";
import { migrationAsJson, migrationAsText, type Progress, titleOf } from "./output.ts";
import { readValues } from "./values-files.ts";

type Outcome = "ready" | "blocked" | "awaits-commit" | "done" | "failed";

/** Up to the first commit of each controller. The result says why a step failed, if one did. */
async function takeSteps(
  all: readonly Progress[],
  terminal: Terminal,
  shared: Pick<StepContext, "kube" | "helm" | "timeoutMs">,
): Promise<string | undefined> {
  for (const progress of all) {
    const { subject, steps, values = {} } = progress.migration;
    for (const step of steps) {
      if (!subject || step.commit) break;
      terminal.note(
        `${titleOf(progress.migration)}, step ${progress.taken + 1} of ${steps.length}: ${step.description}`,
      );
      const context = { ...shared, subject, values, progress: (text: string) => terminal.progress(text) };
      const outcome = await attempt(() => takeStep(step, context));
      if (outcome.state !== "read") return outcome.reason;
      progress.taken++;
    }
  }
  return undefined;
}

function outcomeOf(all: readonly Progress[], failure: string | undefined): Outcome {
  if (failure) return "failed";
  if (all.some(({ migration }) => migration.blockers.length > 0)) return "blocked";
  const left = all.flatMap(({ migration, taken }) => migration.steps.slice(taken));
  if (left.length === 0) return "done";
  return left.some(({ commit }) => commit) ? "awaits-commit" : "ready";
}

function summaryOf(outcome: Outcome, direction: Direction, all: readonly Progress[]): string {
  const blockers = all.flatMap(({ migration }) => migration.blockers);
  const hasActed = all.some(({ taken }) => taken > 0);
  const needsImage = all.some(({ migration: { values } }) => values && !hasImage(values));
  const leader = direction === "apply" ? "Ballast has taken over." : "Upstream is in charge.";
  const alone = all.length > 1 ? " To move one controller alone, name it with --controllers." : "";
  const summaries: Record<Outcome, string> = {
    ready: `Nothing blocks the switch, and nothing was changed. To take the steps, ${direction === "apply" ? `add --apply${needsImage ? " and --image" : ""}` : "leave out --dry-run"}.`,
    blocked: `${countOf(blockers.length, "blocker")}. Nothing was changed.${alone}`,
    "awaits-commit": `Take one step at a time, and run this again once it has synced.${needsImage ? " Pass --image to complete the values." : ""}`,
    done: hasActed ? leader : `${leader} Nothing is left to do.`,
    failed: `To continue, run the same command again. To go back, use ${direction === "apply" ? "--rollback" : "--apply"}.`,
  };
  return summaries[outcome];
}

function refuseUnready(migrations: readonly Migration[], { release }: { release?: string }, isApplying: boolean): void {
  if (migrations.length === 0) {
    throw new UserError(
      "Neither the AWS Load Balancer Controller nor the Cluster Autoscaler is running there. Check --context and --controllers, name one with --deployment, or install Ballast with Helm.",
    );
  }
  if (release && migrations.filter(({ subject }) => subject).length > 1)
    throw new UserError("Each controller gets a release of its own. With --release, name one with --controllers.");
  const lacksImage = ({ values, steps }: Migration): boolean =>
    values !== undefined && !hasImage(values) && steps.every(({ commit }) => !commit);
  if (isApplying && migrations.some(lacksImage))
    throw new UserError("No image of Ballast is published. Build the Dockerfile, push it, and name it with --image.");
}

export async function runMigrate(request: Request): Promise<number> {
  refuseArguments("migrate", request, "To move one controller, use --controllers.");
  const { terminal, options, given } = request;
  const [flag, common] = [readFlags(migrateFlags, given), readFlags(commonFlags, given)];
  if (flag("apply") && flag("rollback")) throw new UserError("--apply and --rollback go opposite ways. Pass one.");
  const direction = flag("rollback") ? "rollback" : "apply";
  const acts = (flag("apply") || flag("rollback")) && !common("dry-run");
  const values = await readValues(flag("values"));
  const session = await request.session();
  const helm = new Helm({ kubeconfig: common("kubeconfig"), context: session.kube.context });
  const migrations = await planMigrations(session, helm, {
    direction,
    controllers: controllerNames.filter((name) => common("controllers").includes(name)),
    namespace: options("namespace"),
    release: flag("release"),
    image: flag("image"),
    values,
    ignored: flag("ignore").flat(),
    controllerRole: flag("controller-role"),
    patienceMs: flag("patience"),
  });
  refuseUnready(migrations, { release: flag("release") }, acts);

  const all = migrations.map((migration) => ({ migration, taken: 0 }));
  let failure: string | undefined;
  if (acts && outcomeOf(all, undefined) !== "blocked") {
    const kube = await openKube(
      readFlags(commonFlags, new Map([...given, ["context", [session.kube.context ?? ""]]])),
      {},
    );
    failure = await takeSteps(all, terminal, { kube, helm, timeoutMs: flag("timeout") }).finally(() => kube.close());
  }

  const outcome = outcomeOf(all, failure);
  const flags = await request.commandFlags();
  if (options("output") === "json") {
    terminal.printJson("Migration", 1, {
      direction,
      outcome,
      failure,
      controllers: all.map((one) => migrationAsJson(one, flags)),
    });
  } else {
    terminal.print([
      ...all.flatMap((one) => migrationAsText(one, flags)),
      ...(failure ? [[toned("bad", "FAIL"), `  ${failure}`]] : []),
      toned("strong", summaryOf(outcome, direction, all)),
    ]);
  }
  if (outcome === "failed") return exitCodes.failed;
  return outcome === "blocked" || (acts && outcome === "awaits-commit") ? exitCodes.found : exitCodes.clean;
}
