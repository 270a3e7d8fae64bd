// What Ballast would refuse or change if it replaced the controllers that run now.

import { describeRef } from "../../../api/ref.ts";
import { describeStack } from "../../../balancing/model/stack-id.ts";
import { takeoverBlocker } from "../../../balancing/stacks/takeover-blocker.ts";
import { groupBy } from "../../../common/collections.ts";
import { command } from "../../../common/command.ts";
import { UserError } from "../../../common/errors.ts";
import { boolean } from "../../../settings/parsers.ts";
import type { Installation } from "../../session/installations.ts";
import { reasonOf } from "../../session/read-result.ts";
import { type CheckContext, NotApplicable } from "../context.ts";
import {
  type CheckOutput,
  changedBy,
  type Finding,
  type FindingSubject,
  fromProblem,
  isolated,
  kubectl,
  optional,
  type SkippedCheck,
} from "../finding.ts";
import { unservedKinds } from "./gateway-kinds.ts";
import { holdsOf, takeoverCodes } from "./stacks.ts";
import { ofAutoscaler } from "./takeover-groups.ts";

const electionFlags = { "load-balancers": "enable-leader-election", autoscaler: "leader-elect" } as const;

function* ofFlags({ ref, flags, controllers }: Installation): Generator<Finding<"MOVE001" | "MOVE004"> | SkippedCheck> {
  for (const { flag, reason, isUnresolved } of flags.ignored) {
    const fix = `Leave out or correct ${flag} when you give Ballast these flags.`;
    if (isUnresolved) yield { unchecked: reason };
    else yield { code: "MOVE001", subject: ref, evidence: reason, fix, commands: [kubectl("describe", ref)] };
  }
  for (const name of controllers.map((controller) => electionFlags[controller])) {
    const value = flags.given.get(name)?.at(-1);
    if (value === undefined || boolean.parse(value)) continue;
    yield {
      code: "MOVE004",
      subject: ref,
      evidence: `It runs with --${name}=false. Ballast waits for its Lease, and would find none to wait for.`,
      fix: "Remove the flag before you install Ballast, or stop this controller first.",
      commands: [kubectl("edit", ref)],
    };
  }
}

/** Older releases of upstream serve older versions of these kinds. */
async function* ofOldDefinitions(context: CheckContext): CheckOutput<"takeover"> {
  for await (const { hasObjects, severity: _, ...found } of unservedKinds(context))
    if (hasObjects) yield { ...found, code: "MOVE002" };
}

export async function* ofLoadBalancers(context: CheckContext, controller: FindingSubject): CheckOutput<"takeover"> {
  const objection = await takeoverBlocker(context.session.kube);
  // It was this command's credentials that were refused, which says nothing of Ballast's.
  const denied = objection?.unlisted;
  if (denied) yield { unchecked: `Cannot list ${denied}, any of which may keep Ballast from taking over.` };
  else if (objection) {
    yield {
      code: "MOVE002",
      subject: controller,
      evidence: objection.message,
      fix: "Until then Ballast stays idle.",
      commands: [command("kubectl", "get", "globalaccelerators", "-A")],
    };
  }
  yield* optional(ofOldDefinitions(context));
  const { stacks, skippedChecks } = await context.stacks();
  yield* skippedChecks;
  for (const planned of stacks) {
    const { stack, candidates, desiredState } = planned.snapshot;
    for (const error of desiredState?.unread ?? []) yield { unchecked: `${describeStack(stack)}: ${reasonOf(error)}` };
    for (const problem of [
      ...planned.problems.filter(({ code }) => takeoverCodes.includes(code)),
      ...holdsOf(planned),
    ]) {
      yield fromProblem(problem.code === "UnsupportedFeature" ? "MOVE002" : "MOVE003", problem);
    }
    const subject = candidates[0] ?? { kind: "Stack", name: describeStack(stack) };
    if (planned.plan.steps.length > 0) yield changedBy(subject, planned.plan.steps);
  }
  const bindings = await context.bindings();
  yield* bindings.skippedChecks;
  const changes = [...bindings.reports.flatMap((report) => report.changes), ...(await context.nodeRules()).changes];
  for (const alike of groupBy(changes, ({ subject }) => describeRef(subject)).values()) {
    if (alike[0]) yield changedBy(alike[0].subject, alike);
  }
}

export async function* checkTakeover(context: CheckContext): CheckOutput<"takeover"> {
  const { installations, installationsUnread } = context.session;
  const upstream = installations.filter(({ program, isRunning }) => program !== "ballast" && isRunning);
  if (upstream.length === 0) {
    throw installationsUnread
      ? new UserError(installationsUnread)
      : new NotApplicable("Neither controller that Ballast replaces is running.");
  }
  if (installationsUnread) yield { unchecked: installationsUnread };
  for (const installation of upstream) yield* ofFlags(installation);
  const balancer = upstream.find(({ controllers }) => controllers.includes("load-balancers"));
  if (balancer) yield* isolated(ofLoadBalancers(context, balancer.ref));
  const scales = upstream.some(({ controllers }) => controllers.includes("autoscaler"));
  if (scales && (await context.session.scaling()).state !== "absent") yield* optional(ofAutoscaler(context));
}
