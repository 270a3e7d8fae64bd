export type * from "./api.ts";
export { groupChanges } from "./changes.ts";
export * from "./decide/group.ts";
export { longestLagMs, type RecentWrite } from "./decide/recent-writes.ts";
export { kindOfTaint, type TaintRules } from "./decide/taints.ts";
export { checkGroupFlags, groupFlags } from "./flags.ts";
export { createGroups, type LeadableGroups } from "./groups.ts";
