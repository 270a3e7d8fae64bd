import { isRouteKind } from "../../api/gateway.ts";
import { describeRef, type ObjectRef } from "../../api/ref.ts";
import type { AccessChange } from "../../balancing/model/access.ts";
import type { Change } from "../../changes/change.ts";
import type { Problem, Remedy } from "../../changes/problem.ts";
import { type CommandFlags, textWithFlags } from "../command-flags.ts";
import type { MoneyFigure } from "../money.ts";

export interface PlannedChange extends Change {
  /** `later` follows a wait, as for healthy targets or for DNS. `held` is not made until someone acts. */
  readonly when: "now" | "later" | "held";
  /** The resource that a created one takes the place of. */
  readonly replaces?: string;
}

type PlannedAccess = Pick<AccessChange, "route" | "kind" | "widens" | "text">;

/** Why something is not done. */
export interface HeldChange {
  readonly code: string;
  readonly resource: string;
  readonly evidence: string;
  readonly remedy: Remedy;
}

/** The part of a plan that concerns one load balancer, one group, or the like. */
export interface Section {
  readonly title: string;
  readonly changes: readonly PlannedChange[];
  /** How the changes alter who can reach each route. */
  readonly access: readonly PlannedAccess[];
  readonly holds: readonly HeldChange[];
  readonly problems: readonly Problem[];
  /** Worth knowing, and no reason to look again. */
  readonly remarks: readonly string[];
  /** Only for node groups, and only where prices are in use or nodes are being replaced. */
  readonly money?: readonly MoneyFigure[];
}

export interface ControllerPlan {
  readonly sections: readonly Section[];
  /** What could not be read, so that the plan may lack changes. */
  readonly unread: readonly string[];
  /** What was left out on purpose, or cannot be foreseen. */
  readonly caveats?: readonly string[];
}

export function sectionOf(title: string, content: Partial<Section>): Section {
  return { title, changes: [], access: [], holds: [], problems: [], remarks: [], ...content };
}

export function sectionWithFlags(commandFlags: CommandFlags, section: Section): Section {
  const withFlags = <T extends { readonly remedy: Remedy }>(one: T): T => ({
    ...one,
    remedy: textWithFlags(commandFlags, one.remedy),
  });
  return { ...section, holds: section.holds.map(withFlags), problems: section.problems.map(withFlags) };
}

const failedReads = ["FactUnreadable", "NodeGroupUnreadable", "PricesUnreadable"];

/** To the controller a failed read is a problem. Here it was made with the user's credentials, and so leaves the plan incomplete. */
export function withSkippedApart({ sections, unread, caveats }: ControllerPlan): ControllerPlan {
  const isFailedRead = ({ code }: Problem): boolean => failedReads.includes(code);
  const skipped = sections.flatMap(({ title, problems }) =>
    problems.filter(isFailedRead).map(({ evidence }) => `${title}: ${evidence}`),
  );
  return {
    sections: sections.map((section) => ({
      ...section,
      problems: section.problems.filter((one) => !isFailedRead(one)),
    })),
    unread: [...unread, ...skipped],
    caveats,
  };
}

/** A Gateway's section, without the problems of the routes that were not asked about. */
export function withoutOtherRoutes(section: Section, routes: readonly ObjectRef[]): Section {
  const names = new Set(routes.map(describeRef));
  const problems = section.problems.filter(
    ({ subject }) => !isRouteKind(subject.kind) || names.has(describeRef(subject)),
  );
  return { ...section, problems };
}

export const hasFindings = ({ changes, holds, problems }: Section): boolean =>
  changes.length + holds.length + problems.length > 0;

export const hasDueChanges = ({ changes }: Section): boolean => changes.some(({ when }) => when === "now");
