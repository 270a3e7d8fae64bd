// Whether anybody acts on what the read-only commands find.

import { kubectl } from "../api/kubectl.ts";
import { describeRef, type ObjectRef } from "../api/ref.ts";
import { leases, refTo } from "../api/resources.ts";
import type { Lease } from "../api/wire.ts";
import { balancingFlags } from "../balancing/model/flags.ts";
import type { Problem, Remedy } from "../changes/problem.ts";
import { seconds, sleep, systemClock } from "../common/clock.ts";
import { type Command, command } from "../common/command.ts";
import { countOf } from "../common/text.ts";
import { describeVacancy, expiresAt, type LeaseName, latestLease, renewedAt } from "../kube/lease-state.ts";
import { scalingFlags } from "../scaling/flags.ts";
import type { ControllerName } from "../settings/controllers.ts";
import { type GivenFlags, readFlags } from "../settings/flags.ts";
import type { Installation } from "./session/installations.ts";
import { attempt } from "./session/read-result.ts";
import type { Session } from "./session/session.ts";

export type Leadership =
  | { readonly state: "held"; readonly lease: ObjectRef; readonly holder: string }
  /** `isExpected`: the Lease has been held before, or a Deployment has pods that should take it. */
  | { readonly state: "vacant"; readonly problem: Problem; readonly isExpected: boolean }
  | { readonly state: "not-elected" };

/** A standby tries every 2 to 2.4 s, and may have seen the last renewal that much later. */
const handOverMs = seconds(5);
const pollMs = 500;

/** Undefined where leader election is turned off. */
function leaseNameOf(controller: ControllerName, given: GivenFlags, home: string): LeaseName | undefined {
  if (controller === "autoscaler") {
    const flag = readFlags(scalingFlags, given);
    return flag("leader-elect")
      ? { namespace: flag("namespace"), name: flag("leader-elect-resource-name") }
      : undefined;
  }
  const flag = readFlags(balancingFlags, given);
  const name = { namespace: flag("leader-election-namespace") ?? home, name: flag("leader-election-id") };
  return flag("enable-leader-election") ? name : undefined;
}

/** Waits out a hand-over. A Lease that seems expired is watched too, since this machine's clock may be ahead. */
async function settledLease({ kube }: Session, name: LeaseName): Promise<{ lease?: Lease; isHeld: boolean }> {
  const first = await latestLease(kube, name);
  if (!first) return { isHeld: false };
  const now = Date.now();
  if (first.spec?.holderIdentity && expiresAt(first) > now) return { lease: first, isHeld: true };
  const until = (first.spec?.holderIdentity ? now : Math.min(now, renewedAt(first))) + handOverMs;
  while (Date.now() < until) {
    await sleep(systemClock, pollMs);
    const lease = await latestLease(kube, name);
    if (lease?.spec?.holderIdentity && renewedAt(lease) !== renewedAt(first)) return { lease, isHeld: true };
  }
  return { lease: first, isHeld: false };
}

export const logsOf = ({ ref, container }: Installation): Command =>
  command("kubectl", "-n", ref.namespace, "logs", `deployment/${ref.name}`, "-c", container.name, "--tail=20");

function causeIn(installation: Installation | undefined): { fact: string; remedy: Remedy } {
  if (!installation) {
    const remedy = "Install Ballast. If a controller runs under another Lease, give this command its flags.";
    return { fact: "No controller's Deployment was found.", remedy };
  }
  const { ref, deployment, isRunning, isDryRun } = installation;
  const name = describeRef(ref);
  if (isDryRun) return { fact: `${name} runs with --dry-run.`, remedy: "Remove the flag, or the chart value dryRun." };
  if (!isRunning) {
    const scale = kubectl("scale", ref, "--replicas=2");
    return { fact: `${name} is scaled to zero.`, remedy: ["Start it: ", scale] };
  }
  const { replicas = 0, readyReplicas = 0 } = deployment.status ?? {};
  const fact = `${name} has ${countOf(replicas, "pod")}, ${readyReplicas} ready.`;
  if (replicas > 0)
    return { fact, remedy: ["If a pod has started, its log says what it waits for: ", logsOf(installation)] };
  return {
    fact,
    remedy: ["See why it has none: ", kubectl("describe", ref)],
  };
}

/** @param shard the Deployment to ask about, other than the one whose flags the session uses */
export async function leadershipOf(
  session: Session,
  controller: ControllerName,
  shard?: Installation,
): Promise<Leadership> {
  const installation = shard ?? session.installationOf(controller);
  const { given } = shard?.flags ?? session.flagsOf(controller);
  const name = leaseNameOf(controller, given, shard?.ref.namespace ?? session.namespaceOf(controller));
  if (!name) return { state: "not-elected" };
  const { lease, isHeld } = await settledLease(session, name);
  const subject = refTo(leases, lease?.metadata ?? name);
  if (isHeld) return { state: "held", lease: subject, holder: lease?.spec?.holderIdentity ?? "" };
  const { fact, remedy } = causeIn(installation);
  const acts = installation !== undefined && !installation.isDryRun;
  return {
    state: "vacant",
    problem: { code: "NoLeader", subject, evidence: `${describeVacancy(name, lease)} ${fact}`, remedy },
    isExpected: acts && (lease !== undefined || Boolean(installation.deployment.status?.replicas)),
  };
}

/** For a plan or an explanation, which can do without. */
export async function leadershipIfReadable(
  session: Session,
  controller: ControllerName,
): Promise<Leadership | undefined> {
  const read = await attempt(() => leadershipOf(session, controller));
  return read.state === "read" ? read.value : undefined;
}
