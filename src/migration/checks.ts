// What plan and doctor say of the switch, asked with the flags that Ballast would get.
import { kubectl } from "../api/kubectl.ts";
import { keyOf } from "../api/ref.ts";
import { defineResource } from "../api/resources.ts";
import { matchesSelector } from "../api/selector.ts";
import type { KubeObject, LabelSelector, Labels } from "../api/wire.ts";
import { takeoverBlocker } from "../balancing/stacks/takeover-blocker.ts";
import { groupBy } from "../common/collections.ts";
import { command } from "../common/command.ts";
import { countOf } from "../common/text.ts";
import { checkPermissions } from "../diagnosis/doctor/checks/permissions.ts";
import { ofLoadBalancers } from "../diagnosis/doctor/checks/takeover.ts";
import { ofAutoscaler } from "../diagnosis/doctor/checks/takeover-groups.ts";
import { type CheckContext, NotApplicable } from "../diagnosis/doctor/context.ts";
import { type CheckOutput, isolated } from "../diagnosis/doctor/finding.ts";
import type { ControllerFlags } from "../diagnosis/session/flags.ts";
import { attempt } from "../diagnosis/session/read-result.ts";
import type { KubeClient } from "../kube/client.ts";
import type { Blocker } from "./decide/blockers.ts";
import type { Facts } from "./decide/facts.ts";
import { readGates } from "./gates.ts";

export interface CheckOutcome {
  /** Said when there is no blocker. */
  readonly passed?: string;
  readonly blockers: readonly Blocker[];
}

interface NetworkPolicy extends KubeObject {
  spec?: { podSelector?: LabelSelector };
}

const networkPolicies = defineResource<NetworkPolicy>({
  apiVersion: "networking.k8s.io/v1",
  kind: "NetworkPolicy",
  plural: "networkpolicies",
  namespaced: true,
});

/** A flag that is typed in its place is no obstacle. */
export function checkFlags({ upstream }: Facts, typed: ControllerFlags): CheckOutcome {
  const isReplaced = (flag: string): boolean => {
    const [name = "", gate] = flag.replace(/^-+/, "").split(" ");
    return gate ? typed.givenGates.has(gate) : typed.given.has(name);
  };
  const blockers = upstream.flags.ignored
    .filter(({ flag }) => !isReplaced(flag))
    .map(({ flag, reason }): Blocker => {
      const fix = `Give this command ${flag} with a value that Ballast accepts. If you ignore this, the flag is left out.`;
      return { code: "MOVE001", subject: upstream.ref, evidence: reason, fix, commands: [] };
    });
  return { passed: "Ballast accepts upstream's flags", blockers };
}

async function collect(
  output: CheckOutput<"takeover" | "permissions">,
  unchecked: Pick<Blocker, "code" | "subject" | "fix">,
): Promise<Blocker[]> {
  const blockers: Blocker[] = [];
  try {
    for await (const one of isolated(output))
      blockers.push("unchecked" in one ? { ...unchecked, evidence: one.unchecked, commands: [] } : one);
  } catch (error) {
    if (!(error instanceof NotApplicable)) throw error;
    blockers.push({ ...unchecked, evidence: error.message, commands: [] });
  }
  return blockers;
}

export async function checkPlan(context: CheckContext, { controller, upstream }: Facts): Promise<CheckOutcome> {
  const balances = controller === "load-balancers";
  const found = await collect(balances ? ofLoadBalancers(context, upstream.ref) : ofAutoscaler(context), {
    code: "PlanNotChecked",
    subject: upstream.ref,
    fix: "Without that, what Ballast would write to AWS is unknown.",
  });
  if (found.length > 0) {
    // Ballast would never take the Lease, so this one cannot be ignored.
    const fix = "Leave load balancers to upstream until they are gone.";
    const unserved = balances ? (await takeoverBlocker(context.session.kube))?.message : undefined;
    return { blockers: found.map((one) => (one.evidence === unserved ? { ...one, code: "UnservedKind", fix } : one)) };
  }
  const scope = balances
    ? `${countOf((await context.stacks()).stacks.length, "load balancer")} and ${countOf((await context.bindings()).reports.length, "binding")}`
    : countOf((await context.scaling()).input.groups.length, "node group");
  return { passed: `The plan for ${scope} has no write to AWS`, blockers: [] };
}

export async function checkRole(context: CheckContext, { upstream }: Facts): Promise<CheckOutcome> {
  const blockers = await collect(checkPermissions(context), {
    code: "PermissionsNotChecked",
    subject: upstream.ref,
    fix: `Or compare the role with the chart's iam/${upstream.controllers[0]}.json yourself.`,
  });
  return { passed: "The IAM role allows what Ballast needs", blockers };
}

/** @param labels of Ballast's pods */
export async function checkNetworkPolicies(
  kube: KubeClient,
  { upstream }: Facts,
  labels: Labels,
): Promise<CheckOutcome> {
  const { namespace } = upstream.ref;
  const theirs = upstream.deployment.spec?.template.metadata?.labels;
  const blockers = (await kube.list(networkPolicies, { namespace }))
    .filter(({ spec }) => matchesSelector(spec?.podSelector, theirs) && !matchesSelector(spec?.podSelector, labels))
    .map(({ metadata: { name } }): Blocker => {
      const subject = { kind: networkPolicies.kind, namespace, name };
      return {
        code: "NetworkPolicy",
        subject,
        evidence: "It selects upstream's pods and not Ballast's, which may be cut off from AWS or the API server.",
        fix: "Make it select app.kubernetes.io/name=ballast too. Or add a policy that does, and ignore this.",
        commands: [kubectl("edit", subject)],
      };
    });
  return { blockers };
}

/** Ballast never closes a gate again, and opens one that protects nothing. Upstream closes that of every unhealthy target. */
export async function checkGates(context: CheckContext): Promise<CheckOutcome & { readonly unread?: string }> {
  const open = groupBy(
    (await readGates(context.session.kube)).filter(({ isOpen }) => isOpen),
    ({ binding }) => binding,
  );
  if (open.size === 0) return { blockers: [] };
  const read = await attempt(() => context.bindings());
  if (read.state !== "read") return { blockers: [], unread: read.reason };
  const blockers = read.value.reports.flatMap(({ desired: { binding }, live = [] }): Blocker[] => {
    const gates = open.get(keyOf(binding)) ?? [];
    if (gates.length === 0 || live.length === 0 || live.some(({ state }) => state === "healthy")) return [];
    return [
      {
        code: "GatesWouldClose",
        subject: { kind: binding.kind, namespace: binding.namespace, name: binding.name },
        evidence: `It has no healthy target, so upstream would close the readiness gates of ${countOf(gates.length, "pod")} that are Ready now.`,
        fix: "Make the targets healthy. Or label the namespace elbv2.k8s.aws/pod-readiness-gate-inject=disabled, and restart those pods.",
        commands: [command("ballast", "explain", `binding/${keyOf(binding)}`)],
      },
    ];
  });
  return {
    passed: "Upstream will keep open the readiness gates that pods carry",
    blockers,
    unread: read.value.skippedChecks[0]?.unchecked,
  };
}
