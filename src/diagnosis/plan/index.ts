// What the controller would change, now or after some manifests are applied. It only reads.
import { UserError } from "../../common/errors.ts";
import type { ControllerName } from "../../settings/controllers.ts";
import { leadershipIfReadable } from "../leadership.ts";
import { attempt, type ReadResult } from "../session/read-result.ts";
import type { Session } from "../session/session.ts";
import { planBalancers } from "./balancers.ts";
import { planGroups } from "./groups.ts";
import type { Proposal } from "./proposal.ts";
import { type ControllerPlan, hasDueChanges, hasFindings, withSkippedApart } from "./section.ts";
import { everything, inNamespace, type Selection, touchedBy } from "./selection.ts";

interface PlanOptions {
  readonly proposal?: Proposal;
  /** Narrows a plan that has no proposal. */
  readonly namespace?: string;
  /** With a proposal, also what it does not touch. */
  readonly isWhole?: boolean;
}

export type Plan = Required<ControllerPlan>;

function selectionOf({ proposal, namespace, isWhole }: PlanOptions): Selection {
  if (isWhole) return everything;
  if (proposal) return touchedBy(proposal.objects);
  return namespace === undefined ? everything : inNamespace(namespace);
}

async function through<T>(
  view: Promise<ReadResult<T>>,
  plan: (value: T) => Promise<ControllerPlan>,
): Promise<ReadResult<ControllerPlan>> {
  const opened = await view;
  return opened.state === "read" ? attempt(() => plan(opened.value)) : opened;
}

const nothing: ReadResult<ControllerPlan> = { state: "read", value: { sections: [], unread: [] } };

/** Says so when there is nobody to make a controller's changes. */
async function unattended(
  session: Session,
  controller: ControllerName,
  plan: ReadResult<ControllerPlan>,
): Promise<string[]> {
  const isDue = plan.state === "read" && plan.value.sections.some(hasDueChanges);
  const found = isDue ? await leadershipIfReadable(session, controller) : undefined;
  return found?.state === "vacant" ? [`${found.problem.evidence} Nothing makes its changes until one leads.`] : [];
}

/** @throws UserError when neither controller could be planned */
export async function makePlan(session: Session, options: PlanOptions): Promise<Plan> {
  const { proposal, namespace, isWhole } = options;
  const isNarrow = proposal !== undefined && !isWhole;
  const owners = new Set(proposal?.objects.map((ref) => `${ref.namespace}/${ref.name}`));
  const groups =
    isNarrow && !proposal.hasWorkloads
      ? nothing
      : await through(session.scaling(proposal?.overlay), (view) =>
          planGroups(view, {
            showsPod: (pod) =>
              isNarrow
                ? owners.has(`${pod.namespace}/${pod.owner?.name}`)
                : isWhole || (namespace ?? pod.namespace) === pod.namespace,
            showsObject: (ref) =>
              isNarrow
                ? owners.has(`${ref.namespace}/${ref.name}`)
                : isWhole || (namespace ?? ref.namespace) === (ref.namespace ?? namespace),
            proposed: proposal?.objects,
            showsRemovals: !proposal?.hasWorkloads,
          }),
        );
  const ofGroups = groups.state === "read" ? groups.value.sections.flatMap(({ changes }) => changes) : [];
  const removals = ofGroups.filter(({ action, when }) => action === "delete" && when !== "held");
  const balancers = await through(session.balancing(proposal?.overlay), (view) =>
    planBalancers(view, selectionOf(options), session.progress, removals),
  );
  const results = [
    ["Load balancers", balancers],
    ["Node groups", groups],
  ] as const;
  const parts = results.flatMap(([, outcome]) => (outcome.state === "read" ? withSkippedApart(outcome.value) : []));
  const reasons = (state: "absent" | "unread", words: string): string[] =>
    results.flatMap(([name, outcome]) => (outcome.state === state ? `${name}${words} ${outcome.reason}` : []));
  const [unread, absent] = [reasons("unread", ":"), reasons("absent", " were not evaluated.")];
  if (balancers.state !== "read" && (groups.state !== "read" || groups === nothing))
    throw new UserError([...unread, ...absent].join("\n"));
  const idle = await Promise.all([
    unattended(session, "load-balancers", balancers),
    unattended(session, "autoscaler", groups),
  ]);
  return {
    sections: parts
      .flatMap(({ sections }) => sections)
      .filter((section) => hasFindings(section) || section.remarks.length > 0 || section.money !== undefined),
    unread: [...unread, ...parts.flatMap((part) => part.unread)],
    caveats: [...[proposal, ...parts].flatMap((part) => part?.caveats ?? []), ...absent, ...idle.flat()],
  };
}
