// The order of a listener's rules. An ALB takes the first that matches, so the most specific must come first.

import { keyOf, type ObjectRef } from "../../../api/ref.ts";
import { compareText } from "../../../common/collections.ts";
import { hostsOf } from "../../model/hosts.ts";
import { isHostOrPath } from "../../model/overlap.ts";
import type { Condition } from "../../model/routing.ts";

/** Compared from the left. The higher goes first. */
export type Rank = readonly number[];

/** The first number of a match's rank. `root` is the prefix `/`, where it does not count as a prefix like any other. */
export const pathRanks = { exact: 4, prefix: 3, expression: 2, root: 1, none: 0 } as const;

type Dated = ObjectRef & { readonly createdAt: number };

/** A manifest that has not been applied is the newest. */
const age = ({ createdAt }: Dated): number => createdAt || Number.MAX_SAFE_INTEGER;

export const oldestFirst = (a: Dated, b: Dated): number =>
  age(a) - age(b) || compareText(keyOf(a), keyOf(b)) || compareText(a.kind, b.kind);

function compareRanks(a: Rank, b: Rank): number {
  const index = a.findIndex((value, at) => value !== b[at]);
  return index < 0 ? 0 : (b[index] ?? 0) - (a[index] ?? 0);
}

const hostRank = (host: string | undefined): Rank =>
  host === undefined ? [0, 0, 0] : [host.startsWith("*") ? 1 : 2, host.split(".").length, host.length];

export interface Ranked {
  readonly host: string | undefined;
  /** Of the match, whatever the host. */
  readonly rank: Rank;
  readonly route: Dated;
  readonly ruleIndex: number;
  readonly matchIndex: number;
}

export function byPrecedence(a: Ranked, b: Ranked): number {
  return (
    compareRanks(hostRank(a.host), hostRank(b.host)) ||
    compareRanks(a.rank, b.rank) ||
    age(a.route) - age(b.route) ||
    compareText(keyOf(a.route), keyOf(b.route)) ||
    a.ruleIndex - b.ruleIndex ||
    a.matchIndex - b.matchIndex ||
    compareText(a.host ?? "", b.host ?? "") ||
    compareText(a.route.kind, b.route.kind)
  );
}

function rankOf(conditions: readonly Condition[]): Rank {
  const [path] = conditions.flatMap((one) => (one.field === "path-pattern" ? [one] : []));
  const [first = "", second] = path?.values ?? [];
  const ofPrefix = first === "/*" ? pathRanks.root : pathRanks.prefix;
  const plain = second || first.endsWith("/*") ? ofPrefix : pathRanks.exact;
  const pathRank = path ? (path.regex ? pathRanks.expression : plain) : pathRanks.none;
  const count = (field: Condition["field"]): number =>
    conditions.filter((one) => !isHostOrPath(one) && one.field === field).length;
  const others = [count("http-request-method"), count("http-header"), count("query-string")];
  return [...hostRank(hostsOf(conditions)?.[0]), pathRank, first.replace(/\/\*$/, "").length, ...others];
}

/** Negative when a rule with the conditions `a` goes first. For rules of which nothing else is known. */
export const compareConditions = (a: readonly Condition[], b: readonly Condition[]): number =>
  compareRanks(rankOf(a), rankOf(b));
