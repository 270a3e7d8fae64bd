import { canonicalJson } from "../../../common/digest.ts";
import type { MemberRecord, TranslationInput } from "../../model/translation.ts";
import type { Context } from "../context.ts";
import type { Settled } from "./assemble.ts";
import type { Party } from "./group.ts";
import { guardingOf } from "./guards.ts";
import { type History, keptKey } from "./history.ts";

/** What to store of a group once it is applied. A broken member's record is carried over. */
export function recordsOf(
  settled: Settled,
  { lingering }: TranslationInput,
  history: History,
  context: Context,
): [string, MemberRecord][] {
  const { parties, kept, rules, routes, precedence } = settled;
  const recordOf = ({ key, claims, applicant, restrictions }: Party): MemberRecord => {
    const behind = precedence.get(key);
    const common = { claims: claims.toRecord(), behind: behind?.length ? behind : undefined };
    if (!applicant)
      return {
        ...context.records[key],
        ...common,
        isLeaving: lingering?.has(key) || context.records[key]?.isLeaving,
        rules: (restrictions?.routes ? undefined : history.rules.get(key)) ?? rules.get(key) ?? [],
      };
    // A guard whose backend is missing has not been given up.
    const unapplied = routes.get(key)?.lacksBackend ? (context.records[key]?.guards ?? []) : [];
    const guards = [...guardingOf(applicant, context).inEffect, ...unapplied];
    return {
      ...common,
      rules: rules.get(key) ?? [],
      guards: [...new Map(guards.map((guard) => [canonicalJson(guard), guard])).values()],
      skipsAuthentication: routes.get(key)?.skipsAuthentication || undefined,
    };
  };
  const records = parties.map((party): [string, MemberRecord] => [party.key, recordOf(party)]);
  return kept.isEmpty ? records : [...records, [keptKey, { claims: kept.toRecord(), rules: [] }]];
}
