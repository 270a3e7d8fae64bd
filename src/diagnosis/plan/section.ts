import type { AccessChange } from "../../balancing/model/access.ts";
import type { Change } from "../../changes/change.ts";
import type { Problem, Remedy } from "../../changes/problem.ts";
import { type Aim, textWithFlags } from "../aim.ts";

export interface PlannedChange extends Change {
  /** `later` follows a wait, as for healthy targets or for DNS. `held` is not made until someone acts. */
  readonly when: "now" | "later" | "held";
  /** The resource that a created one takes the place of. */
  readonly replaces?: string;
}

export type PlannedAccess = Pick<AccessChange, "route" | "kind" | "widens" | "text">;

/** Why something is not done. */
export interface Hold {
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
  readonly holds: readonly Hold[];
  readonly problems: readonly Problem[];
  /** Worth knowing, and no reason to look again. */
  readonly remarks: readonly string[];
}

export interface Part {
  readonly sections: readonly Section[];
  /** What could not be read, so that the plan may lack changes. */
  readonly unread: readonly string[];
}

export function sectionOf(title: string, content: Partial<Section>): Section {
  return { title, changes: [], access: [], holds: [], problems: [], remarks: [], ...content };
}

export function aimedSection(aim: Aim, section: Section): Section {
  const aimed = <T extends { readonly remedy: Remedy }>(one: T): T => ({
    ...one,
    remedy: textWithFlags(aim, one.remedy),
  });
  return { ...section, holds: section.holds.map(aimed), problems: section.problems.map(aimed) };
}

const failedReads = ["FactUnreadable", "NodeGroupUnreadable"];

/** To the controller a failed read is a problem. Here it was made with the user's credentials, and is a gap in the plan. */
export function withGapsApart({ sections, unread }: Part): Part {
  const isGap = ({ code }: Problem): boolean => failedReads.includes(code);
  const gaps = sections.flatMap(({ title, problems }) =>
    problems.filter(isGap).map(({ evidence }) => `${title}: ${evidence}`),
  );
  return {
    sections: sections.map((section) => ({ ...section, problems: section.problems.filter((one) => !isGap(one)) })),
    unread: [...unread, ...gaps],
  };
}

export const hasFindings = ({ changes, holds, problems }: Section): boolean =>
  changes.length + holds.length + problems.length > 0;
