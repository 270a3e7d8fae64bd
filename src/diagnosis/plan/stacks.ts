// The controller's own look at each stack, and its forecast.

import { balancerNamed, describeTags } from "../../balancing/cloud/describe.ts";
import { hold, type Step, type Wait } from "../../balancing/diff/step.ts";
import { parseStackKey, type StackId, stackKey } from "../../balancing/model/stack-id.ts";
import { isGatewaySource } from "../../balancing/sources/gateway/classes.ts";
import type { CheckedSnapshot } from "../../balancing/stacks/decide/access.ts";
import { previewStack, type StackPreview } from "../../balancing/stacks/decide/preview.ts";
import type { StackSnapshot } from "../../balancing/stacks/decide/snapshot.ts";
import { observeAndPlan, previewState } from "../../balancing/stacks/observe-and-plan.ts";
import type { StackReader } from "../../balancing/stacks/reader.ts";
import { nameTaken } from "../../balancing/stacks/step-executor.ts";
import { type Cause, describeChange } from "../../changes/change.ts";
import type { Problem } from "../../changes/problem.ts";
import { unique } from "../../common/collections.ts";
import { mapLimited } from "../../common/concurrency.ts";
import { Timers } from "../../common/timers.ts";
import { attempt, type ReadResult } from "../session/read-result.ts";
import type { BalancingView } from "../session/session.ts";

export interface PlannedStack {
  readonly snapshot: CheckedSnapshot;
  /** Its waits include the snapshot's. */
  readonly plan: StackPreview;
  readonly cause: Cause;
  readonly problems: readonly Problem[];
}

const stacksAtOnce = 16;

interface StackList {
  readonly stacks: StackId[];
  /** Those of Gateways, when Gateways could not be read. */
  readonly unknown: StackId[];
  /** Why the records could not be read. */
  readonly unread: string[];
}

/** The stacks that objects specify, that AWS holds or that have a record. */
export async function everyStack({ reader, gatewaysUnread }: BalancingView): Promise<StackList> {
  const { inventory, records, deps } = reader;
  const [unread] = await Promise.all([loadStackRecords(reader), inventory.ready(deps.context.aws.reads)]);
  const keys = unique([...deps.objects.stackKeys(), ...inventory.stacks(), ...records.keys()]).sort();
  const isServed = (stack: StackId): boolean => deps.objects.covers(stack) || deps.objects.candidates(stack).length > 0;
  const isUnknown = ({ source }: StackId): boolean => gatewaysUnread !== undefined && isGatewaySource(source);
  const all = keys.map(parseStackKey);
  return { stacks: all.filter((one) => isServed(one) && !isUnknown(one)), unknown: all.filter(isUnknown), unread };
}

/** Reads the controller's stack records. The result says why that failed, if it did. */
export async function loadStackRecords({ records }: StackReader): Promise<string[]> {
  const outcome = await attempt(() => records.ready());
  return outcome.state === "read"
    ? []
    : [`Which tags and attributes Ballast has set is unknown, so their removal is not shown. ${outcome.reason}`];
}

/** AWS would answer the create with the load balancer that has the name, so the controller makes none. */
async function takenNames({ deps }: StackReader, { live }: StackSnapshot, steps: readonly Step[]): Promise<Wait[]> {
  const { reads } = deps.context.aws;
  for (const { write, resource } of steps) {
    const arn =
      write.operation === "CreateLoadBalancer" && (await balancerNamed(reads, write.input.name))?.LoadBalancerArn;
    if (!arn || live.balancers.some((own) => own.arn === arn)) continue;
    const { code, evidence, remedy } = nameTaken(
      resource,
      deps.settings.cluster,
      (await describeTags(reads, [arn])).get(arn) ?? {},
    );
    return [hold({ code, resource, evidence, remedy })];
  }
  return [];
}

/** Undefined for another shard's stack. */
async function plannedStackOf(reader: StackReader, stack: StackId): Promise<PlannedStack | undefined> {
  const { aws, clock } = reader.deps.context;
  const timers = new Timers(reader.records.get(stackKey(stack))?.timers ?? {}, clock.now());
  const look = { stack, aws: aws.reads, timers };
  const first = await observeAndPlan(reader, look, previewState);
  if (first.action === "none") return undefined;
  const { snapshot, problems } = first;
  let [{ cause }, plan] = [first, await previewStack(first)];
  if (snapshot.waits.some(({ code }) => code === "Overlapping")) {
    const afterMoves = await observeAndPlan(reader, { ...look, afterMoves: true }, previewState);
    const eventual = await previewStack(afterMoves);
    const due = new Set(plan.steps.filter((step) => !plan.later.includes(step)).map(describeChange));
    plan = { ...eventual, later: eventual.steps.filter((step) => !due.has(describeChange(step))) };
    cause = afterMoves.cause;
  }
  const waits = [...snapshot.waits, ...plan.waits, ...(await takenNames(reader, snapshot, plan.steps))];
  return { snapshot, plan: { ...plan, waits }, cause, problems };
}

/** One failure for each stack, and none for its neighbours. Another shard's stack is `absent`. */
export async function previewStacks(
  reader: StackReader,
  stacks: readonly StackId[],
): Promise<{ stack: StackId; outcome: ReadResult<PlannedStack> }[]> {
  const previewOne = async (stack: StackId): Promise<{ stack: StackId; outcome: ReadResult<PlannedStack> }> => {
    const outcome = await attempt(() => plannedStackOf(reader, stack));
    if (outcome.state !== "read") return { stack, outcome };
    const { value } = outcome;
    return {
      stack,
      outcome: value
        ? { state: "read", value }
        : { state: "absent", reason: "A controller of another class serves it." },
    };
  };
  return mapLimited(stacks, previewOne, stacksAtOnce);
}
