// What the checks read. Each read is made once, however many checks ask for it.
import { DescribeTargetGroupsCommand, type TargetGroup } from "@aws-sdk/client-elastic-load-balancing-v2";
import { allPages } from "../../aws/paging.ts";
import { describeStack } from "../../balancing/model/stack-id.ts";
import { danglingReferenceProblems } from "../../balancing/stacks/dangling-references.ts";
import { type BindingReport, inspectBindings, inspectHealth, inspectNodeRules } from "../../balancing/targets/index.ts";
import type { Problem } from "../../changes/problem.ts";
import { UserError } from "../../common/errors.ts";
import { planScaling, type ScalingPlan } from "../../scaling/plan.ts";
import type { ControllerName } from "../../settings/controllers.ts";
import { everyStack, type PlannedStack, previewStacks } from "../plan/stacks.ts";
import { type ReadResult, valueOrThrow } from "../session/read-result.ts";
import type { BalancingView, ScalingView, Session } from "../session/session.ts";
import type { SkippedCheck } from "./finding.ts";

/** The check has nothing to look at in this cluster. */
export class NotApplicable extends Error {
  override readonly name = "NotApplicable";
}

interface CheckOptions {
  readonly now: number;
  /** How long a wait is ordinary. */
  readonly patienceMs: number;
  readonly controllerRole?: string;
}

interface ReadStacks {
  readonly stacks: readonly PlannedStack[];
  /** Of the objects that belong to no stack, and to no other controller. */
  readonly unclaimed?: readonly Problem[];
  readonly skippedChecks: readonly SkippedCheck[];
}

function once<T>(read: () => Promise<T>): () => Promise<T> {
  let result: Promise<T> | undefined;
  return () => (result ??= read());
}

function inUse<T>(outcome: ReadResult<T>): T {
  if (outcome.state === "absent") throw new NotApplicable(outcome.reason);
  return valueOrThrow(outcome);
}

export class CheckContext {
  readonly session: Session;
  readonly options: CheckOptions;

  constructor(session: Session, options: CheckOptions) {
    this.session = session;
    this.options = options;
  }

  readonly balancing = once(async (): Promise<BalancingView> => inUse(await this.session.balancing()));

  readonly stacks = once(async (): Promise<ReadStacks> => {
    const view = await this.balancing();
    const { reader, gatewaysUnread } = view;
    const { stacks, unknown } = await everyStack(view);
    this.session.progress("Reading load balancers");
    const previews = await previewStacks(reader, stacks);
    const unread = ({ stack, outcome }: (typeof previews)[number]): string[] => {
      if (outcome.state !== "read")
        return outcome.state === "unread" ? [`${describeStack(stack)}: ${outcome.reason}`] : [];
      const { problems } = outcome.value.snapshot.translation;
      return problems.filter(({ code }) => code === "FactUnreadable").map(({ evidence }) => evidence);
    };
    return {
      stacks: previews.flatMap(({ outcome }) => (outcome.state === "read" ? [outcome.value] : [])),
      unclaimed: [
        ...reader.deps.objects.unclaimedProblems(reader.deps.objects.all(), this.options.now),
        ...danglingReferenceProblems(reader.deps),
      ],
      skippedChecks: [
        ...previews.flatMap(unread).map((unchecked) => ({ unchecked })),
        // Without a sign that any Gateway is Ballast's, a job that may not list them still exits 0.
        ...(gatewaysUnread ? [{ unchecked: gatewaysUnread, isOptional: unknown.length === 0 }] : []),
      ],
    };
  });

  readonly bindings = once(async (): Promise<{ reports: BindingReport[]; skippedChecks: SkippedCheck[] }> => {
    const { scope, endpointsUnread } = await this.balancing();
    if (endpointsUnread) throw new UserError(endpointsUnread);
    const reports = await inspectBindings(scope, scope.caches.bindings.values());
    const failures = reports.flatMap(({ problems }) => problems).filter(({ code }) => code === "FailedReconcile");
    return { reports, skippedChecks: failures.map(({ evidence }) => ({ unchecked: evidence })) };
  });

  readonly health = once(async () => inspectHealth((await this.balancing()).scope, (await this.bindings()).reports));

  readonly nodeRules = once(async () =>
    inspectNodeRules((await this.balancing()).scope, (await this.bindings()).reports),
  );

  /** All of the account's, in the region. */
  readonly targetGroups = once(async (): Promise<TargetGroup[]> => {
    const { elb } = (await this.session.aws()).reads;
    return allPages(
      (Marker) => elb.send(new DescribeTargetGroupsCommand({ Marker, PageSize: 400 })),
      (page) => [page.TargetGroups, page.NextMarker],
    );
  });

  readonly scaling = once(async (): Promise<ScalingPlan & { autoscaler: ScalingView }> => {
    const autoscaler = inUse(await this.session.scaling());
    const found = await planScaling(autoscaler);
    if (found.listing.stale) throw new UserError(`The node groups are unknown: ${found.listing.stale}.`);
    return { ...found, autoscaler };
  });

  /** Whether upstream's program runs in place of this one of Ballast's controllers. */
  isUpstream(controller: ControllerName): boolean {
    return this.session.installations.some(
      ({ program, controllers, isRunning }) => program !== "ballast" && isRunning && controllers.includes(controller),
    );
  }
}
