// What the checks read. Each read is made once, however many checks ask for it.
import { DescribeTargetGroupsCommand, type TargetGroup } from "@aws-sdk/client-elastic-load-balancing-v2";
import { allPages } from "../../aws/paging.ts";
import { describeStack } from "../../balancing/model/stack-id.ts";
import { type BindingReport, inspectBindings, inspectNodeRules } from "../../balancing/targets/index.ts";
import { UserError } from "../../common/errors.ts";
import { planScaling, type ScalingPlan } from "../../scaling/plan.ts";
import type { ControllerName } from "../../settings/controllers.ts";
import { everyStack, type StackSurvey, surveyStacks } from "../plan/stacks.ts";
import { needed, type Outcome } from "../session/outcome.ts";
import type { Balancing, Scaling, Session } from "../session/session.ts";
import type { Gap } from "./finding.ts";

/** The check has nothing to look at in this cluster. */
export class NotApplicable extends Error {
  override readonly name = "NotApplicable";
}

export interface ExamOptions {
  readonly now: number;
  /** How long a wait is ordinary. */
  readonly patienceMs: number;
  readonly controllerRole?: string;
}

function once<T>(read: () => Promise<T>): () => Promise<T> {
  let result: Promise<T> | undefined;
  return () => (result ??= read());
}

function inUse<T>(outcome: Outcome<T>): T {
  if (outcome.state === "absent") throw new NotApplicable(outcome.reason);
  return needed(outcome);
}

export class Exam {
  readonly session: Session;
  readonly options: ExamOptions;

  constructor(session: Session, options: ExamOptions) {
    this.session = session;
    this.options = options;
  }

  readonly balancing = once(async (): Promise<Balancing> => inUse(await this.session.balancing()));

  readonly stacks = once(async (): Promise<{ stacks: StackSurvey[]; gaps: Gap[] }> => {
    const { reader } = await this.balancing();
    const { stacks } = await everyStack(reader);
    this.session.progress("Reading load balancers");
    const surveys = await surveyStacks(reader, stacks);
    const unread = ({ stack, outcome }: (typeof surveys)[number]): string[] => {
      if (outcome.state !== "read")
        return outcome.state === "unread" ? [`${describeStack(stack)}: ${outcome.reason}`] : [];
      const { problems } = outcome.value.snapshot.translation;
      return problems.filter(({ code }) => code === "FactUnreadable").map(({ evidence }) => evidence);
    };
    return {
      stacks: surveys.flatMap(({ outcome }) => (outcome.state === "read" ? [outcome.value] : [])),
      gaps: surveys.flatMap(unread).map((unchecked) => ({ unchecked })),
    };
  });

  readonly bindings = once(async (): Promise<{ reports: BindingReport[]; gaps: Gap[] }> => {
    const { scope, endpointsUnread } = await this.balancing();
    if (endpointsUnread) throw new UserError(endpointsUnread);
    const reports = await inspectBindings(scope, scope.caches.bindings.values());
    const failures = reports.flatMap(({ problems }) => problems).filter(({ code }) => code === "FailedReconcile");
    return { reports, gaps: failures.map(({ evidence }) => ({ unchecked: evidence })) };
  });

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

  readonly scaling = once(async (): Promise<ScalingPlan & { autoscaler: Scaling }> => {
    const autoscaler = inUse(await this.session.scaling());
    const found = await planScaling(autoscaler);
    if (found.listing.stale) throw new UserError(`The node groups are unknown: ${found.listing.stale}.`);
    return { ...found, autoscaler };
  });

  /** Whether the controller that Ballast would replace runs this half. */
  isUpstream(half: ControllerName): boolean {
    return this.session.installations.some(
      ({ program, halves, isRunning }) => program !== "ballast" && isRunning && halves.includes(half),
    );
  }
}
