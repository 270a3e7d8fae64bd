// Finds the upstream Deployment that each controller is to replace, or to give way to.
import { kubectl } from "../api/kubectl.ts";
import { describeRef, keyOf } from "../api/ref.ts";
import { leases, refTo } from "../api/resources.ts";
import { command } from "../common/command.ts";
import { UserError } from "../common/errors.ts";
import { listInWords } from "../common/text.ts";
import type { Installation } from "../diagnosis/session/installations.ts";
import type { KubeClient } from "../kube/client.ts";
import type { ControllerName } from "../settings/controllers.ts";
import type { Blocker } from "./decide/blockers.ts";
import { type Facts, hasRecord, holderOf, isAvailable } from "./decide/facts.ts";
import { leaseOf, runs, waitsFor } from "./observe.ts";

export const defaultReleases: Readonly<Record<ControllerName, string>> = {
  "load-balancers": "ballast",
  autoscaler: "ballast-autoscaler",
};

/** One that somebody has scaled to zero is not in use, and nothing is to start in its place. */
function isInUse(upstream: Installation, controller: ControllerName, all: readonly Installation[]): boolean {
  const lease = leaseOf(upstream, controller);
  return upstream.isRunning || hasRecord(upstream) || all.some((one) => waitsFor(one, controller, lease));
}

/** @param candidates those that the flags allow, among `all` */
export function chooseUpstream(
  controller: ControllerName,
  candidates: readonly Installation[],
  all: readonly Installation[],
): Installation | undefined {
  const found = candidates.filter(
    (one) => one.program !== "ballast" && one.controllers.includes(controller) && isInUse(one, controller, all),
  );
  if (found.length < 2) return found[0];
  throw new UserError(
    `${listInWords(found.map(({ ref }) => describeRef(ref)))} each run the ${controller} controller. Move one at a time, with --deployment=NAMESPACE/NAME, and a --release for each.`,
  );
}

/** Ballast does not act while a Lease of its own Lease's name is held in any namespace. */
export function rivalsOf({ controller, upstream, ballast }: Facts, all: readonly Installation[]): Blocker[] {
  const pair = [upstream, ballast].flatMap((one) => (one ? keyOf(one.ref) : []));
  return all
    .filter((one) => one.isRunning && runs(one, controller) && !pair.includes(keyOf(one.ref)))
    .filter((one) => leaseOf(one, controller).name === upstream.lease.name)
    .map(({ ref }) => ({
      code: "LeaseNameTaken",
      subject: ref,
      evidence: `It too runs this controller under a Lease named ${upstream.lease.name}, so Ballast might never lead.`,
      fix: `Stop it, or give it another ${controller === "autoscaler" ? "--leader-elect-resource-name" : "--leader-election-id"}.`,
      commands: [kubectl("edit", ref)],
    }));
}

/** Only a Ballast in upstream's namespace is started, stopped and waited for. */
export function ballastsElsewhere({ controller, upstream }: Facts, all: readonly Installation[]): Blocker[] {
  return all
    .filter((one) => one.ref.namespace !== upstream.ref.namespace && waitsFor(one, controller, upstream.lease))
    .map(({ ref }) => ({
      code: "BallastElsewhere",
      subject: ref,
      evidence: `It takes upstream's Lease from outside ${upstream.ref.namespace}, where this command does not manage it.`,
      fix: "Scale upstream up, restore its webhooks if they are gone, and uninstall this Ballast. Then run this again.",
      commands: [],
    }));
}

/** With upstream gone, the switch is complete only if this Ballast leads. */
export async function whyNotLeading(
  kube: KubeClient,
  ballast: Installation,
  controller: ControllerName,
): Promise<Blocker[]> {
  const lease = leaseOf(ballast, controller);
  const holder = lease.isEnabled ? holderOf({ lease: await kube.get(leases, lease) }) : "ballast";
  if (isAvailable(ballast) && holder === "ballast") return [];
  const found = { code: "NobodyLeads", subject: ballast.ref } as const;
  if (holder === "placeholder") {
    const evidence = `An interrupted migration still holds Lease ${keyOf(lease)} for an upstream that is gone.`;
    const patch = JSON.stringify({ spec: { holderIdentity: "" } });
    return [
      {
        ...found,
        evidence,
        fix: "Release it.",
        commands: [kubectl("patch", refTo(leases, lease), "--type=merge", "-p", patch)],
      },
    ];
  }
  const evidence = `Upstream is gone, and this has no ready pod or does not hold Lease ${keyOf(lease)}.`;
  return [{ ...found, evidence, fix: "Find out why.", commands: [command("ballast", "doctor")] }];
}

export function upstreamGone({ ref }: Installation): Blocker {
  return {
    code: "UpstreamGone",
    subject: ref,
    evidence: "There is no upstream Deployment to hand back to.",
    fix: `Install upstream in ${ref.namespace} again, under the same release name and with leader election on. Then run this again.`,
    commands: [],
  };
}
