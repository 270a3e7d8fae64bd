// Whether each controller is at work. The other checks read with this command's credentials, and cannot tell.

import { parse } from "yaml";
import { z } from "zod";
import { targetGroupBindings } from "../../../api/binding.ts";
import { describeRef, type ObjectRef } from "../../../api/ref.ts";
import { configMaps, pods, qualifiedName, refTo } from "../../../api/resources.ts";
import { labelValue } from "../../../api/selector.ts";
import { reasonAnnotation } from "../../../balancing/model/objects.ts";
import { minutes, seconds, sleep, systemClock } from "../../../common/clock.ts";
import { command } from "../../../common/command.ts";
import { countOf, listInWords, quote } from "../../../common/text.ts";
import { awaitsPredecessor } from "../../../scaling/loop.ts";
import { needsNode } from "../../../scaling/up/decide/pod-groups.ts";
import { type ControllerName, controllerNames } from "../../../settings/controllers.ts";
import { type Leadership, leadershipOf, logsOf } from "../../leadership.ts";
import { hasGroups, type Installation } from "../../session/installations.ts";
import { attempt } from "../../session/read-result.ts";
import { type CheckContext, NotApplicable } from "../context.ts";
import { type CheckOutput, type Finding, fixOf, kubectl, optional } from "../finding.ts";
import { installChartCrds, unservedKinds } from "./gateway-kinds.ts";

/** What a controller has before it. */
interface Work {
  readonly waiting: readonly ObjectRef[];
  /** Those that a leader should long since have served, or said why not. */
  readonly overdue: readonly ObjectRef[];
  readonly bindings: number;
  /** What the leader says it cannot do, with its own credentials. */
  readonly failures: readonly { readonly subject: ObjectRef; readonly message: string }[];
}

const noWork: Work = { waiting: [], overdue: [], bindings: 0, failures: [] };
const ownFailure = /^(FactUnreadable|FailedDeployModel): /;
/** Longer than the autoscaler's usual scan interval. */
const longestWatchMs = seconds(15);
const statusSchema = z.object({ message: z.string() });

function isOverdue({ options }: CheckContext, createdAt: number): boolean {
  return options.now - createdAt >= Math.max(options.patienceMs, minutes(1));
}

async function balancingWork(context: CheckContext): Promise<Work> {
  const { objects, bindings, settings } = (await context.balancing()).reader.deps;
  const scope = { namespace: settings.flag("watch-namespace"), metadataOnly: true };
  const reasons = new Map<string | undefined, string | undefined>();
  for (const [{ resource }, cache] of objects.caches.bySource) {
    if (cache.size === 0) continue;
    for (const { metadata } of await context.session.kube.list(resource, scope)) {
      reasons.set(metadata.uid, labelValue(metadata.annotations, reasonAnnotation));
    }
  }
  const waiting = objects.waiting();
  const { stacks } = waiting.some(({ createdAt }) => isOverdue(context, createdAt))
    ? await context.stacks()
    : { stacks: [] };
  const creatable = stacks.flatMap(({ snapshot, plan, problems }) =>
    snapshot.live.balancers.length === 0 && plan.steps.length > 0 && problems.length === 0 ? snapshot.candidates : [],
  );
  return {
    waiting,
    overdue: creatable.filter(({ uid, createdAt }) => isOverdue(context, createdAt) && !reasons.get(uid)),
    bindings: bindings.size,
    failures: objects.all().flatMap((subject) => {
      const message = reasons.get(subject.uid) ?? "";
      return ownFailure.test(message) ? { subject, message } : [];
    }),
  };
}

function messageIn(status: string): string | undefined {
  try {
    return statusSchema.parse(parse(status)).message;
  } catch {
    return undefined;
  }
}

async function scalingWork(context: CheckContext, isLed: boolean): Promise<Work> {
  const { autoscaler, input, plan } = await context.scaling();
  const { statusRef: subject, paused } = autoscaler;
  const pending = [...input.state.pending.values()].filter((pod) => needsNode(pod, input.policy));
  const read = async (): Promise<string | undefined> => {
    const status = await attempt(() => context.session.kube.get(configMaps, subject));
    return messageIn((status.state === "read" && status.value?.data?.status) || "");
  };
  const isFailure = (text: string | undefined): boolean =>
    Boolean(text) && text !== awaitsPredecessor && plan.readiness.halt === undefined;
  let said = await read();
  // One throttled read halts a single iteration.
  const until = Date.now() + (isLed ? Math.min(context.options.patienceMs, longestWatchMs) : 0);
  while (isFailure(said) && Date.now() < until) {
    await sleep(systemClock, seconds(1));
    said = await read();
  }
  const failures = isFailure(said) ? [{ subject, message: `Scaling is halted: ${said}.` }] : [];
  const overdue = pending.filter(
    (pod) => plan.outcomes.get(pod)?.kind === "launches" && isOverdue(context, pod.createdAt),
  );
  return {
    waiting: pending.map((pod) => refTo(pods, pod)),
    overdue: paused || said ? [] : overdue.map((pod) => refTo(pods, pod)),
    bindings: 0,
    failures,
  };
}

const named = (refs: readonly ObjectRef[]): string => listInWords(refs.map(describeRef).sort(), "and", 3);

function* findingsOf(
  leadership: Leadership,
  { waiting, overdue, bindings, failures }: Work,
  installation: Installation | undefined,
): Generator<Finding<"LEAD001" | "LEAD002" | "LEAD003">> {
  if (leadership.state === "vacant") {
    const { subject, evidence, remedy } = leadership.problem;
    const harm = [
      ...(waiting.length > 0 ? [`${named(waiting)} ${waiting.length > 1 ? "wait" : "waits"} for one.`] : []),
      ...(bindings > 0 ? [`The targets of ${countOf(bindings, "TargetGroupBinding")} do not follow their pods.`] : []),
    ];
    if (harm.length === 0 && !leadership.isExpected) return;
    const fix = fixOf(
      remedy,
      installation ? kubectl("edit", installation.ref) : command("kubectl", "get", "leases", "-A"),
    );
    yield { code: "LEAD001", subject, evidence: [evidence, ...harm].join(" "), ...fix };
    return;
  }
  const look = (subject: ObjectRef): Finding["commands"] => [
    installation ? logsOf(installation) : kubectl("describe", subject),
  ];
  if (leadership.state === "held" && overdue.length > 0) {
    yield {
      code: "LEAD002",
      subject: leadership.lease,
      evidence: `${quote(leadership.holder)} renews it, and has done nothing for ${named(overdue)}, though nothing in the cluster or in AWS stands in the way.`,
      fix: "Read the holder's log. If it is stuck, delete its pod, and a standby takes over.",
      commands: look(leadership.lease),
    };
  }
  for (const { subject, message } of failures) {
    const fix =
      "Follow the message, which its Events have too. A refusal of credentials concerns the controller's, not this command's.";
    yield { code: "LEAD003", subject, evidence: message, fix, commands: [kubectl("describe", subject)] };
  }
}

/** Only one Deployment's objects are read, so of the other shards only the Leases are known. */
function otherShards({ session }: CheckContext, controller: ControllerName): Installation[] {
  const chosen = session.installationOf(controller);
  return session.installations
    .filter((one) => one !== chosen && one.controllers.includes(controller) && one.isRunning && !one.isDryRun)
    .filter((one) => controller !== "autoscaler" || hasGroups(one));
}

async function* checkController(context: CheckContext, controller: ControllerName): CheckOutput<"controllers"> {
  const { session } = context;
  const leadership = await leadershipOf(session, controller);
  // Why the objects cannot be read is for the other checks to say.
  const work = await attempt(() =>
    controller === "autoscaler" ? scalingWork(context, leadership.state !== "vacant") : balancingWork(context),
  );
  yield* findingsOf(leadership, work.state === "read" ? work.value : noWork, session.installationOf(controller));
  for (const shard of otherShards(context, controller)) {
    const other = await leadershipOf(session, controller, shard);
    const isSame =
      other.state === "vacant" &&
      leadership.state === "vacant" &&
      other.problem.subject.name === leadership.problem.subject.name;
    if (!isSame) yield* findingsOf(other, noWork, shard);
  }
}

async function* checkGatewayKinds(context: CheckContext): CheckOutput<"controllers"> {
  for await (const unserved of unservedKinds(context)) yield { ...unserved, code: "LEAD005" };
}

export async function* checkControllers(context: CheckContext): CheckOutput<"controllers"> {
  const views = { "load-balancers": await context.session.balancing(), autoscaler: await context.session.scaling() };
  const inUse = controllerNames.filter((controller) => views[controller].state !== "absent");
  if (inUse.length === 0) throw new NotApplicable("No controller was found.");
  const balancer = context.session.installationOf("load-balancers");
  if (
    inUse.includes("load-balancers") &&
    balancer?.isRunning &&
    !(await context.session.kube.serves(targetGroupBindings))
  ) {
    const evidence = `The cluster does not serve ${qualifiedName(targetGroupBindings)}, without which no target is registered.`;
    yield {
      code: "LEAD004",
      subject: balancer.ref,
      evidence,
      fix: "Install the chart's CRDs.",
      commands: [installChartCrds()],
    };
  }
  if (views["load-balancers"].state === "read" && !context.isUpstream("load-balancers"))
    yield* optional(checkGatewayKinds(context));
  for (const controller of inUse) yield* optional(checkController(context, controller));
}
