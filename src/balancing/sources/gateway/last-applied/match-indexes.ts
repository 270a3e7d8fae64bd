// Removing or inserting one of a rule's matches renumbers the rest, which takes a source range off its match.

import { listenerRuleConfigurations } from "../../../../api/gateway-configuration.ts";
import { unique } from "../../../../common/collections.ts";
import { digestOf } from "../../../../common/digest.ts";
import { concernsRouteOf } from "../../../model/access.ts";
import type { RouteObject } from "../../../model/gateway-objects.ts";
import { memberKey } from "../../../model/objects.ts";
import type { SideEffect } from "../../../model/translation.ts";
import type { TranslationContext } from "../../context.ts";
import { configurationsOf } from "../filters.ts";

interface Numbering {
  /** Of the ListenerRuleConfiguration. */
  readonly name: string;
  /** Digests of its matchIndexes, and of the matches that they name. */
  readonly indexes: string;
  readonly matches: string;
  readonly namesNone: boolean;
}

function numberingsOf(route: RouteObject, { view }: TranslationContext): Numbering[] {
  const rules = route.spec.rules ?? [];
  return unique(rules.flatMap((rule) => configurationsOf(rule))).flatMap((name) => {
    const { conditions } = view.gateways.listenerRuleConfiguration(route.namespace, name)?.spec ?? {};
    const lists = (Array.isArray(conditions) ? conditions : []).flatMap((one): number[][] =>
      Array.isArray(one?.matchIndexes) ? [one.matchIndexes.map(Number)] : [],
    );
    if (lists.length === 0) return [];
    const named = rules
      .filter((rule) => configurationsOf(rule).includes(name))
      .flatMap(({ matches }) => {
        const all: readonly object[] = matches?.length ? matches : [{}];
        return lists.map((list) => all.filter((_, index) => list.includes(index)));
      });
    const namesNone = named.some(({ length }) => length === 0);
    return { name, indexes: digestOf(lists), matches: digestOf(named), namesNone };
  });
}

const claimOf = (name: string): string => `match-indexes/${name}`;

export const numberingClaims = (route: RouteObject, context: TranslationContext): Record<string, string> =>
  Object.fromEntries(
    numberingsOf(route, context).map(({ name, indexes, matches }) => [claimOf(name), `${indexes} ${matches}`]),
  );

export function renumberedConditions(route: RouteObject, context: TranslationContext): SideEffect[] {
  return numberingsOf(route, context).flatMap(({ name, indexes, matches, namesNone }): SideEffect[] => {
    const [indexesBefore, matchesBefore] = context.records[memberKey(route)]?.claims[claimOf(name)]?.split(" ") ?? [];
    if (!namesNone && (indexes !== indexesBefore || matches === matchesBefore)) return [];
    return [
      {
        member: route,
        code: "ChangeHeld",
        causes: (change) => change.widens && change.kind === "conditions" && concernsRouteOf(route, change),
        reason: `the matchIndexes of ${listenerRuleConfigurations.kind} ${name} name ${namesNone ? "none of its matches" : "other matches than they did"}`,
        remedy:
          "Count the rule's matches from 0 and correct matchIndexes, or remove matchIndexes and give the other matches a rule of their own.",
      },
    ];
  });
}
