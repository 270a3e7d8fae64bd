// Why a migration does not start.
import { kubectl } from "../../api/kubectl.ts";
import { describeRef, keyOf } from "../../api/ref.ts";
import { parseTime } from "../../api/time.ts";
import { type Command, command } from "../../common/command.ts";
import type { FindingSubject } from "../../diagnosis/doctor/finding.ts";
import { type Facts, hasRecord, isAvailable, isOwnRelease, migrationKey, recordedReplicas, stages } from "./facts.ts";
import { isGitOps } from "./manager.ts";
import type { Direction } from "./steps.ts";

/** What `--ignore` may name. The first four are doctor's. */
export const ignorableCodes = [
  "MOVE001",
  "MOVE002",
  "MOVE003",
  "IAM001",
  "PlanNotChecked",
  "PermissionsNotChecked",
  "NetworkPolicy",
  "Sidecar",
  "Variable",
  "GatesWouldClose",
  "NotServedByUpstream",
  "Busy",
] as const;

type FinalCode =
  | "IAM002"
  | "MOVE004"
  | "UnservedKind"
  | "ChartNotRendered"
  | "ValuesConflict"
  | "ManagedElsewhere"
  | "ReleaseInProgress"
  | "ReleaseNameTaken"
  | "LeaseNameTaken"
  | "BothControllers"
  | "LeaseNotHeld"
  | "NobodyLeads"
  | "BallastElsewhere"
  | "UnknownRecord"
  | "UpstreamGone";

export interface Blocker {
  readonly code: (typeof ignorableCodes)[number] | FinalCode;
  readonly subject: FindingSubject;
  readonly evidence: string;
  readonly fix: string;
  readonly commands: readonly Command[];
}

function* ofManager({ upstream, upstreamRelease: release }: Facts): Generator<Blocker> {
  const { ref: subject, manager, flags, lease } = upstream;
  const cluster = flags.given.get("cluster-name")?.at(-1);
  const evidence = `It is managed by ${manager.description}, which would scale it up again.`;
  if (manager.tool === "eks") {
    const fix = "Delete the add-on with aws eks delete-addon --preserve, which leaves its objects running.";
    const commands = cluster ? [command("aws", "eks", "list-addons", "--cluster-name", cluster)] : [];
    yield { code: "ManagedElsewhere", subject, evidence, fix, commands };
  }
  if (manager.tool === "operator") {
    const fix = "Delete that object with kubectl delete --cascade=orphan, which leaves the Deployment running.";
    yield { code: "ManagedElsewhere", subject, evidence, fix, commands: [] };
  }
  if (manager.tool === "helm" && release && /^pending-|^uninstall/.test(release.status)) {
    yield {
      code: "ReleaseInProgress",
      subject,
      evidence: `Revision ${release.revision} of ${manager.description} is ${release.status}.`,
      fix: "Let Helm finish. If it was interrupted, roll the release back.",
      commands: [command("helm", "history", release.name, "-n", release.namespace)],
    };
  }
  if (isGitOps(manager) && !lease.isEnabled) {
    yield {
      code: "MOVE004",
      subject,
      evidence: "Its leader election is turned off, so Ballast would act beside it.",
      fix: `Remove that flag in ${manager.description} first.`,
      commands: [],
    };
  }
}

function* ofRecords({ upstream, ballast, ballastRelease: release }: Facts): Generator<Blocker> {
  const fix = "Use the release of Ballast that began this migration, or a later one.";
  for (const { ref, deployment } of [upstream, ballast].flatMap((one) => (one && hasRecord(one) ? [one] : []))) {
    if (recordedReplicas(deployment) !== undefined) continue;
    const evidence = `Its annotation ${migrationKey} is damaged, or of a later format.`;
    const commands = [kubectl("annotate", ref, `${migrationKey}-`)];
    yield { code: "UnknownRecord", subject: ref, evidence, fix: `${fix} Or remove the annotation.`, commands };
  }
  if (isOwnRelease(release) && !Object.values<string>(stages).includes(release.labels[migrationKey] ?? "")) {
    const subject = { kind: "Release", namespace: release.namespace, name: release.name };
    yield {
      code: "UnknownRecord",
      subject,
      evidence: `Its label ${migrationKey} is of a later format.`,
      fix,
      commands: [],
    };
  }
}

function* ofApply(facts: Facts): Generator<Blocker> {
  const { upstream, ballast, ballastRelease: release } = facts;
  yield* ofManager(facts);
  if (ballast) return;
  for (const { name, value = "" } of upstream.container.env ?? []) {
    if (!/\$\(\w+\)/.test(value)) continue;
    yield {
      code: "Variable",
      subject: upstream.ref,
      evidence: `Its variable ${name} refers to another, which may not resolve in Ballast's pods.`,
      fix: `Give env.${name} a plain value with --values, and then ignore this.`,
      commands: [],
    };
  }
  if (release && (!isOwnRelease(release) || facts.isReleaseShared)) {
    yield {
      code: "ReleaseNameTaken",
      subject: { kind: "Release", namespace: release.namespace, name: release.name },
      evidence: `It exists, and does not wait for Lease ${keyOf(upstream.lease)}. It may be a dry run, or another shard.`,
      fix: "Uninstall it, or choose another name with --release.",
      commands: [command("helm", "status", release.name, "-n", release.namespace)],
    };
  }
  for (const { name } of upstream.deployment.spec?.template.spec?.containers ?? []) {
    if (name === upstream.container.name) continue;
    yield {
      code: "Sidecar",
      subject: upstream.ref,
      evidence: `Its pods also run the container ${name}, and Ballast's would not.`,
      fix: "If Ballast needs it, pass it with --values, under initContainers and with restartPolicy: Always. Then ignore this.",
      commands: [],
    };
  }
}

function* ofRollback({ ballast }: Facts): Generator<Blocker> {
  if (!ballast || ballast.controllers.length === 1) return;
  yield {
    code: "BothControllers",
    subject: ballast.ref,
    evidence: `${describeRef(ballast.ref)} runs both controllers, so stopping one would stop the other.`,
    fix: "Upgrade its release with autoscaler.separate=true first.",
    commands: [],
  };
}

/** Generous, since this machine's clock may differ from the cluster's. */
const staleMs = 600_000;

/** Old releases of the load balancer controller lock a ConfigMap instead, which would not hold Ballast back. */
export function unheldLease(facts: Facts, now: number): Blocker[] {
  const { upstream, lease } = facts;
  const isRenewed = now - (parseTime(lease?.spec?.renewTime) ?? 0) < staleMs;
  if (!upstream.lease.isEnabled || !isAvailable(upstream) || isRenewed) return [];
  return [
    {
      code: "LeaseNotHeld",
      subject: upstream.ref,
      evidence: `It runs, but nobody renews Lease ${keyOf(upstream.lease)}, so Ballast would act beside it.`,
      fix: "If it has only just started, run this again. Otherwise upgrade it to a release that takes a Lease.",
      commands: [],
    },
  ];
}

/** Those that the objects themselves show. */
export function blockersIn(direction: Direction, facts: Facts): Blocker[] {
  return [...ofRecords(facts), ...(direction === "apply" ? ofApply(facts) : ofRollback(facts))];
}
