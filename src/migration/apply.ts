// Takes one step. Each reads the cluster anew, and may be repeated or cut short at any point.
import { describeRef, keyOf, type ObjectRef } from "../api/ref.ts";
import { deployments, leases, secrets } from "../api/resources.ts";
import { formatMicroTime } from "../api/time.ts";
import { monotonicClock, sleep } from "../common/clock.ts";
import { UserError } from "../common/errors.ts";
import { clauseOf } from "../common/text.ts";
import type { KubeClient } from "../kube/client.ts";
import { retryOnConflict, unlessNotFound } from "../kube/errors.ts";
import { cleanUp } from "./clean-up.ts";
import {
  type Facts,
  formatRecord,
  holderOf,
  isAvailable,
  migrationKey,
  placeholderIdentity,
  type Side,
  stages,
  type Values,
  type Workload,
} from "./decide/facts.ts";
import {
  helmProtection,
  ownedByUpstream,
  protectInManifest,
  protectingDescription,
  unprotectedObjects,
} from "./decide/protection.ts";
import { type Action, nameOfSide, replicasToRestore, type Step, startingValues } from "./decide/steps.ts";
import { webhookPatch } from "./decide/webhook-patch.ts";
import type { Helm } from "./helm.ts";
import { addRevision, latestRevisions, setStatus } from "./helm-storage.ts";
import { observe, type Subject } from "./observe.ts";
import { workUnderWay } from "./work-under-way.ts";

export interface StepContext {
  /** A client that may write. */
  readonly kube: KubeClient;
  readonly helm: Helm;
  readonly subject: Subject;
  readonly values: Values;
  /** For each wait. */
  readonly timeoutMs: number;
  readonly progress: (text: string) => void;
}

type Write = (context: StepContext, facts: Facts, side: Side) => Promise<unknown>;

const pollMs = 500;
/** Ten years: it must not run out while the migration is interrupted. */
const placeholderSeconds = 315_360_000;

async function patchObject(kube: KubeClient, ref: ObjectRef, body: object, type?: "strategic"): Promise<void> {
  const resource = await kube.resourceOf(ref);
  if (resource) await unlessNotFound(kube.patch(resource, ref, body, { type }));
}

function workloadOf(facts: Facts, side: Side): Workload {
  const workload = facts[side];
  if (workload) return workload;
  throw new UserError(`No Deployment of Ballast waits for Lease ${keyOf(facts.upstream.lease)} any more.`);
}

/** The record changes in the same write as the replicas, so neither is ever lost. */
async function scale(kube: KubeClient, { ref }: Workload, replicas: number, record: string | null): Promise<void> {
  await kube.patch(deployments, ref, { metadata: { annotations: { [migrationKey]: record } }, spec: { replicas } });
  // Under server-side apply, a later helm upgrade would conflict with whoever owns the field.
  await retryOnConflict(async () => {
    const { resourceVersion, managedFields = [] } = (await kube.get(deployments, ref))?.metadata ?? {};
    const others = managedFields.filter(({ manager }) => manager !== "ballast");
    if (others.length > 0) await kube.patch(deployments, ref, { metadata: { resourceVersion, managedFields: others } });
  });
}

const annotate = (kube: KubeClient, objects: readonly ObjectRef[], value: string | null): Promise<unknown> =>
  Promise.all(
    objects.map((ref) => patchObject(kube, ref, { metadata: { annotations: { [helmProtection[0]]: value } } })),
  );

/** `helm uninstall` heeds the stored manifest, and a `helm upgrade` that drops an object heeds the live one. */
const protect: Write = async ({ kube }, facts) => {
  const release = facts.upstreamRelease;
  const [latest] = release ? await latestRevisions(kube, release, 1) : [];
  if (release && latest) {
    const { manifest } = protectInManifest(latest.record.manifest, ownedByUpstream(facts));
    if (manifest !== latest.record.manifest)
      await addRevision(kube, latest, { manifest, description: protectingDescription });
    const [added, before] = await latestRevisions(kube, release, 2);
    if (added?.record.info.description === protectingDescription && before) await setStatus(kube, before, "superseded");
  }
  await annotate(kube, unprotectedObjects(facts), helmProtection[1]);
};

const unprotect: Write = async ({ kube }, facts) => {
  const [added, before] = facts.upstreamRelease ? await latestRevisions(kube, facts.upstreamRelease, 2) : [];
  if (added?.record.info.description !== protectingDescription || !before) return;
  await annotate(kube, protectInManifest(before.record.manifest, ownedByUpstream(facts)).added, null);
  await setStatus(kube, before, added.record.info.status);
  await kube.delete(secrets, added.secret.metadata);
};

const releaseOf = ({ upstream, releaseName }: Facts): { namespace: string; name: string } => ({
  namespace: upstream.ref.namespace,
  name: releaseName,
});

/** Helm refuses to work on a release whose last operation was cut short. */
async function install({ kube, helm }: StepContext, facts: Facts, values: Values, stage: string): Promise<void> {
  const [latest] = await latestRevisions(kube, releaseOf(facts), 1);
  if (latest?.record.info.status.startsWith("pending-")) await setStatus(kube, latest, "failed");
  if (latest?.record.info.status === "uninstalling") await helm.uninstall(releaseOf(facts));
  await helm.install(releaseOf(facts), values, stage);
}

const switchWebhooks =
  (isEnabled: boolean): Write =>
  async ({ kube }, facts, side) => {
    for (const served of facts[side]?.webhooks ?? [])
      await patchObject(kube, served.ref, webhookPatch(served, isEnabled), "strategic");
  };

const holdLease: Write = ({ kube }, { upstream, lease }) => {
  const now = formatMicroTime(Date.now());
  const spec = {
    holderIdentity: placeholderIdentity,
    leaseDurationSeconds: placeholderSeconds,
    acquireTime: now,
    renewTime: now,
  };
  const { namespace, name } = upstream.lease;
  return lease
    ? kube.patch(leases, upstream.lease, { spec })
    : kube.create(leases, { metadata: { namespace, name }, spec });
};

const writes: Partial<Record<Action, Write>> = {
  protect,
  unprotect,
  "hold-lease": holdLease,
  "release-lease": async ({ kube }, facts) =>
    holderOf(facts) === "placeholder" &&
    kube.patch(leases, facts.upstream.lease, {
      spec: { holderIdentity: "", leaseDurationSeconds: 1, renewTime: formatMicroTime(Date.now()) },
    }),
  install: (context, facts) => install(context, facts, startingValues(facts, context.values), stages.starting),
  configure: (context, facts) => install(context, facts, context.values, stages.installed),
  uninstall: ({ helm }, facts) => helm.uninstall(releaseOf(facts)),
  start: ({ kube }, facts, side) => scale(kube, workloadOf(facts, side), replicasToRestore(facts, side), null),
  stop: ({ kube }, facts, side) =>
    scale(kube, workloadOf(facts, side), 0, formatRecord(replicasToRestore(facts, side))),
  "enable-webhooks": switchWebhooks(true),
  "disable-webhooks": switchWebhooks(false),
  "clean-up": ({ kube }, facts) => cleanUp(kube, facts),
};

/** In the words of Kubernetes, or of the program's own last message. */
function whyUnready({ ref, deployment, pods }: Workload): string {
  const ofContainers = pods
    .flatMap(({ status }) => status?.containerStatuses ?? [])
    .filter(({ ready }) => !ready)
    .map(({ state, lastState }) => lastState?.terminated?.message ?? state?.waiting?.message ?? state?.waiting?.reason);
  const conditions = [
    ...pods.flatMap(({ status }) => status?.conditions ?? []),
    ...(deployment.status?.conditions ?? []),
  ];
  const ofConditions = conditions
    .filter(({ type, status }) => (type === "PodScheduled" && status === "False") || type === "ReplicaFailure")
    .map(({ message }) => message);
  const why = [...ofContainers, ...ofConditions].find(Boolean);
  return `${describeRef(ref)} is not ready${why ? `: ${clauseOf(why)}` : ""}.`;
}

function whyNotStopped(workload: Workload | undefined): string | undefined {
  if (!workload) return undefined;
  const { ref, deployment, pods } = workload;
  if (pods[0]) return `Pod ${keyOf(pods[0].metadata)} has not ended.`;
  const isScaling = deployment.status?.observedGeneration !== deployment.metadata.generation;
  return workload.isRunning || isScaling ? `${describeRef(ref)} may yet start a pod.` : undefined;
}

/** What the step still waits for, as a sentence. */
async function obstacleTo(step: Step, kube: KubeClient, facts: Facts, first: Facts): Promise<string | undefined> {
  const { action, side, needsReady = action === "await-ready" ? side : undefined } = step;
  if (needsReady && !isAvailable(facts[needsReady])) return whyUnready(workloadOf(facts, needsReady));
  if (action === "await-stopped") return whyNotStopped(facts[side]);
  if (action === "await-idle") {
    const work = isAvailable(facts.ballast) ? await workUnderWay(kube, facts) : undefined;
    return work && `${work} To cut that short, pass --ignore=Busy.`;
  }
  if (action !== "await-lease") return undefined;
  // A holder that has ended stays in the Lease, so only a renewal proves anything.
  if (holderOf(facts) === side && facts.lease?.spec?.renewTime !== first.lease?.spec?.renewTime) return undefined;
  if (!isAvailable(facts[side])) return whyUnready(workloadOf(facts, side));
  const holder = facts.lease?.spec?.holderIdentity || "nobody";
  return `The Lease was last held by ${holder}. If ${nameOfSide(side)} does not take it, its log says why.`;
}

/** @throws UserError when a wait runs out */
export async function takeStep(step: Step, context: StepContext): Promise<void> {
  const { kube, subject, timeoutMs } = context;
  const deadline = monotonicClock.now() + timeoutMs;
  const first = await observe(kube, subject);
  for (let facts = first; ; facts = await observe(kube, subject)) {
    const obstacle = await obstacleTo(step, kube, facts, first);
    if (!obstacle) return void (await writes[step.action]?.(context, facts, step.side));
    if (monotonicClock.now() > deadline) throw new UserError(`Gave up after ${timeoutMs / 1000} s. ${obstacle}`);
    context.progress(clauseOf(obstacle));
    await sleep(monotonicClock, pollMs);
  }
}
