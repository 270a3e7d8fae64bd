// What is wrong with Ingresses, Services, Gateways and routes, and what they have left behind.

import { bindingFinalizer, bindingKind, targetGroupBindings } from "../../../api/binding.ts";
import { gateways } from "../../../api/gateway.ts";
import type { ObjectRef } from "../../../api/ref.ts";
import type { Resource } from "../../../api/resources.ts";
import { parseTime } from "../../../api/time.ts";
import type { KubeObject } from "../../../api/wire.ts";
import { protectionNote } from "../../../balancing/diff/pairing.ts";
import { describeStack, finalizerOf, parseStackKey, stacksInFinalizers } from "../../../balancing/model/stack-id.ts";
import { isGatewaySource } from "../../../balancing/sources/gateway/classes.ts";
import { sourceOf } from "../../../balancing/sources/index.ts";
import type { StackSnapshot } from "../../../balancing/stacks/decide/snapshot.ts";
import { describeProblem, type Problem, severityOf } from "../../../changes/problem.ts";
import { command } from "../../../common/command.ts";
import { listInWords } from "../../../common/text.ts";
import { servedVersions } from "../../gateway-kinds.ts";
import type { PlannedStack } from "../../plan/stacks.ts";
import type { CodeOf } from "../catalogue.ts";
import type { CheckContext } from "../context.ts";
import { type CheckOutput, type Commands, type Finding, fixOf, fromProblem, kubectl } from "../finding.ts";

/** By the severity that `ballast/health` shows, so that the two agree. */
function codeOf(problem: Problem): CodeOf<"manifests"> {
  const severity = severityOf(problem);
  if (severity === "Failed") return "ING003";
  if (severity !== "Warning") return "ING004";
  if (["SchemeDefaulted", "TlsNotServed", "InvalidClass"].includes(problem.code)) return "ING005";
  return problem.code === "UnreachableRule" ? "ING002" : "ING001";
}

/** Where upstream runs, these are about the takeover, and not about the cluster as it is. */
export const takeoverCodes = ["UnsupportedFeature", "ChangeHeld"];

/** The changes that need confirmation or an edit. Those of a stack with no objects are its orphans. */
export function holdsOf({ snapshot, plan }: PlannedStack): Problem[] {
  return plan.waits.flatMap(({ until, code, owner = snapshot.candidates[0], evidence, remedy }) =>
    until === "edit" && owner ? [{ code, subject: owner, evidence, remedy }] : [],
  );
}

export async function* checkManifests(context: CheckContext): CheckOutput<"manifests"> {
  const { stacks, unclaimed = [], skippedChecks } = await context.stacks();
  const isUpstream = context.isUpstream("load-balancers");
  // Other checks report these, but for a narrowing, which is a change to come and so is in the plan.
  const elsewhere = ["NoUsableSubnets", "FactUnreadable", "AccessNarrowed", ...(isUpstream ? takeoverCodes : [])];
  yield* skippedChecks;
  for (const problem of unclaimed) yield fromProblem(codeOf(problem), problem);
  for (const stack of stacks) {
    for (const problem of stack.problems.filter(({ code }) => !elsewhere.includes(code))) {
      yield fromProblem(codeOf(problem), problem);
    }
    if (!isUpstream)
      yield* holdsOf(stack).map((problem) =>
        fromProblem(problem.code === "LoadBalancerFailed" ? "ING003" : "ING004", problem),
      );
  }
}

async function* orphansOf(
  context: CheckContext,
  { stack, live }: Pick<StackSnapshot, "stack" | "live">,
): CheckOutput<"orphans"> {
  const { reader } = await context.balancing();
  const evidence = (id: string): string =>
    `${id} is tagged for ${describeStack(stack)} of this cluster, which does not exist.`;
  for (const balancer of live.balancers) {
    const { name, arn, dnsName } = balancer;
    yield {
      code: "ORPH001",
      subject: { kind: "LoadBalancer", name },
      evidence: `${evidence(arn)} It is still billed.`,
      fix: `Create the object again to adopt it. Or make sure that no DNS name leads to ${dnsName}, and delete it. ${protectionNote(balancer)}`.trimEnd(),
      commands: [command("aws", "elbv2", "delete-load-balancer", "--load-balancer-arn", arn)],
    };
  }
  const fix = live.balancers.length > 0 ? "Delete it once its load balancer is gone." : "Delete it.";
  for (const { name, arn } of live.targetGroups) {
    const bindings = reader.bindings(stack).filter(({ spec }) => spec.targetGroupARN === arn);
    const commands: Commands = [
      ...bindings.map(({ namespace, name }) => kubectl("delete", { kind: bindingKind, namespace, name })),
      command("aws", "elbv2", "delete-target-group", "--target-group-arn", arn),
    ];
    yield { code: "ORPH002", subject: { kind: "TargetGroup", name }, evidence: evidence(arn), fix, commands };
  }
  for (const { name, id } of live.securityGroups) {
    const commands: Commands = [command("aws", "ec2", "delete-security-group", "--group-id", id)];
    yield { code: "ORPH003", subject: { kind: "SecurityGroup", name }, evidence: evidence(id), fix, commands };
  }
}

export async function* checkOrphans(context: CheckContext): CheckOutput<"orphans"> {
  const { stacks, skippedChecks } = await context.stacks();
  yield* skippedChecks;
  for (const { snapshot } of stacks) if (snapshot.candidates.length === 0) yield* orphansOf(context, snapshot);
  // The controller takes Gateways that have no CRD as unread, and so deletes nothing of theirs.
  const { reader, scope } = await context.balancing();
  const ofGateways = reader.inventory
    .stacks()
    .map(parseStackKey)
    .filter(({ source }) => isGatewaySource(source));
  if (ofGateways.length === 0 || (await servedVersions(context.session.kube))(gateways).length > 0) return;
  for (const stack of ofGateways) yield* orphansOf(context, { stack, live: await reader.live(stack, scope.aws.reads) });
}

interface DeletingObject {
  readonly resource: Resource;
  readonly object: ObjectRef;
  readonly finalizers: readonly string[];
}

async function deletingObjects(context: CheckContext): Promise<DeletingObject[]> {
  const { objects, bindings } = (await context.balancing()).reader.deps;
  const served = objects.all().filter((one) => one.isDeleting);
  return [
    ...served.map((object) => ({
      resource: sourceOf(object).resource,
      object,
      finalizers: stacksInFinalizers(object).map(finalizerOf),
    })),
    ...bindings
      .values()
      .filter(({ isDeleting, finalizers }) => isDeleting && finalizers.includes(bindingFinalizer))
      .map((object) => ({ resource: targetGroupBindings, object, finalizers: [bindingFinalizer] })),
  ].filter(({ finalizers }) => finalizers.length > 0);
}

/** A custom resource takes no strategic merge patch. Each test makes the removal after it safe to repeat. */
function removalPatch(present: readonly string[], finalizers: readonly string[]): string {
  const found = present.flatMap((value, index) =>
    finalizers.includes(value) ? { path: `/metadata/finalizers/${index}`, value } : [],
  );
  return JSON.stringify(
    found.toReversed().flatMap(({ path, value }) => [
      { op: "test", path, value },
      { op: "remove", path },
    ]),
  );
}

/** Removing a finalizer by hand leaks what it guards, so that is offered only when nothing is left. */
async function stuckFinalizer(
  context: CheckContext,
  { object, finalizers }: DeletingObject,
  { deletionTimestamp: since, finalizers: present = [] }: KubeObject["metadata"],
): Promise<Finding<"FIN001">> {
  const base = { code: "FIN001", subject: object } as const;
  const held = `It was deleted at ${since}, and ${listInWords(finalizers)} still holds it.`;
  const { stacks } = await context.stacks();
  const stack = stacks.find(({ snapshot }) => snapshot.candidates.some(({ uid }) => uid === object.uid));
  // A wait that would follow a step which nobody has taken is not what holds it.
  const waits = stack?.plan.waits.filter(({ until }) => until === "edit" || stack.plan.steps.length === 0) ?? [];
  if (waits[0])
    return {
      ...base,
      evidence: `${held} ${waits[0].evidence}`,
      ...fixOf(waits[0].remedy, kubectl("describe", object)),
    };
  const left = stack?.plan.steps.map(({ resource }) => resource);
  if (left?.length === 0 && stack?.snapshot.desiredState) {
    const patch = removalPatch(present, finalizers);
    const fix = "Nothing is left to do for it in AWS. If no controller runs, remove the finalizer.";
    return { ...base, evidence: held, fix, commands: [kubectl("patch", object, "--type=json", "-p", patch)] };
  }
  const problems = stack?.problems.map(describeProblem) ?? [];
  return {
    ...base,
    evidence: [
      held,
      ...(left?.length ? [`Still to be removed or changed: ${listInWords(left, "and", 4)}.`] : problems.slice(0, 1)),
    ].join(" "),
    fix: "Check that the controller runs, and read the object's Events. Removing the finalizer by hand would leave its resources in AWS.",
    commands: [
      command(
        "kubectl",
        "-n",
        object.namespace ?? "",
        "events",
        "--for",
        `${object.kind.toLowerCase()}/${object.name}`,
      ),
    ],
  };
}

export async function* checkFinalizers(context: CheckContext): CheckOutput<"finalizers"> {
  const { now, patienceMs } = context.options;
  for (const leaving of await deletingObjects(context)) {
    const { namespace, name } = leaving.object;
    const metadata = (await context.session.kube.get(leaving.resource, { namespace, name }))?.metadata;
    if (metadata?.deletionTimestamp && now - (parseTime(metadata.deletionTimestamp) ?? now) >= patienceMs)
      yield await stuckFinalizer(context, leaving, metadata);
  }
}
