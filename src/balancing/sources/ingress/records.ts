import { canonicalJson } from "../../../common/digest.ts";
import type { LastApplied, TranslationInput } from "../../model/translation.ts";
import type { TranslationContext } from "../context.ts";
import type { Settled } from "./build-stack.ts";
import type { GroupMember } from "./group.ts";
import { guardingOf } from "./guards.ts";
import { keptKey, type LastAppliedGroup } from "./last-applied.ts";

/** What to store of a group once it is applied. An invalid member's record is carried over. */
export function recordsOf(
  settled: Settled,
  { formerMembers }: TranslationInput,
  history: LastAppliedGroup,
  context: TranslationContext,
): [string, LastApplied][] {
  const { groupMembers, kept, rules, routes, precedence } = settled;
  const recordOf = ({ key, claims, classified, restrictions }: GroupMember): LastApplied => {
    const behind = precedence.get(key);
    const common = { claims: claims.toRecord(), behind: behind?.length ? behind : undefined };
    if (!classified)
      return {
        ...context.records[key],
        ...common,
        isLeaving: formerMembers?.has(key) || context.records[key]?.isLeaving,
        rules: (restrictions?.routes ? undefined : history.rules.get(key)) ?? rules.get(key) ?? [],
      };
    // A guard whose backend is missing has not been given up.
    const unapplied = routes.get(key)?.lacksBackend ? (context.records[key]?.guards ?? []) : [];
    const guards = [...guardingOf(classified, context).inEffect, ...unapplied];
    return {
      ...common,
      rules: rules.get(key) ?? [],
      guards: [...new Map(guards.map((guard) => [canonicalJson(guard), guard])).values()],
      skipsAuthentication: routes.get(key)?.skipsAuthentication || undefined,
    };
  };
  const records = groupMembers.map((groupMember): [string, LastApplied] => [groupMember.key, recordOf(groupMember)]);
  return kept.isEmpty ? records : [...records, [keptKey, { claims: kept.toRecord(), rules: [] }]];
}
