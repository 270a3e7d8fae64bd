// How a CapacityBuffer, a ProvisioningRequest or a CapacityQuota stands.
import { describeRef, keyOf } from "../../api/ref.ts";
import type { KubeObject } from "../../api/wire.ts";
import { joinTexts } from "../../common/command.ts";
import { refOfObject } from "../../scaling/capacity/decide/conclusion.ts";
import { planScaling } from "../../scaling/plan.ts";
import { capacityFindings } from "../capacity.ts";
import { groupSection } from "../plan/groups.ts";
import type { Session } from "../session/session.ts";
import { type ExplainResult, note, type TreeNode } from "./result.ts";

export async function explainCapacity(session: Session, object: KubeObject): Promise<ExplainResult> {
  const ref = refOfObject(object);
  const name = describeRef(ref);
  const answer = (children: TreeNode[], more: Partial<ExplainResult> = {}): ExplainResult => ({
    tree: { kind: ref.kind, name: keyOf(ref), children },
    controllers: ["autoscaler"],
    concerns: ({ cause }) => `${cause.detail.replaceAll(",", "")} `.includes(`${name} `),
    ...more,
  });
  const opened = await session.scaling();
  if (opened.state === "absent") return answer([note(opened.reason)]);
  if (opened.state !== "read") return answer([], { unread: [`Node groups: ${opened.reason}`], isUnanswered: true });
  const scalingPlan = await planScaling(opened.value);
  const { input, plan, capacity } = scalingPlan;
  const { unread } = opened.value;
  if (input.stale !== undefined) return answer([], { unread: [`Node groups: ${input.stale}.`], isUnanswered: true });
  if (capacity.input.unread.length > 0) return answer([], { unread, isUnanswered: true });
  const notes = capacityFindings(scalingPlan, [ref])
    .filter(({ subject }) => describeRef(subject) === name)
    .flatMap(({ summary, problems }) => [
      note(summary),
      ...problems.map(({ evidence, remedy }) => note(joinTexts([evidence, remedy]), "bad")),
    ]);
  const growing = plan.requests.filter(({ holders }) => holders?.some(({ uid }) => uid === ref.uid));
  const pending = [...new Set(growing.map(({ group }) => group))].map((group) =>
    groupSection(opened.value, scalingPlan, group, false),
  );
  return answer(notes, { pending, unread });
}
