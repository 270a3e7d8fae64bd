// From the needs of all bindings to the grants and revocations on the targets' security groups.

import { ruleDescription } from "../../../api/binding.ts";
import { describeRef, type ObjectRef } from "../../../api/ref.ts";
import type { Cause, Change } from "../../../changes/change.ts";
import { groupBy } from "../../../common/collections.ts";
import { describePermission } from "../../diff/describe.ts";
import { type NodeRule, type RequiredRules, sourcesOf } from "./required-rules.ts";

export interface LiveNodeRule extends NodeRule {
  readonly isOwned: boolean;
}

export interface RulePlan {
  readonly grant: readonly NodeRule[];
  readonly revoke: readonly NodeRule[];
  /** These wait for a grant on the same security group. */
  readonly revokeLater: readonly NodeRule[];
}

export function isOwnedDescription(description: string | undefined): boolean {
  return (description ?? "").split(/[\s,]+/).includes(ruleDescription);
}

const ruleScopeOf = ({ group, protocol, source }: NodeRule): string => `${group} ${protocol} ${source}`;

export const ruleKey = (rule: NodeRule): string => `${ruleScopeOf(rule)} ${rule.fromPort} ${rule.toPort}`;

export function ruleOfKey(key: string): LiveNodeRule {
  const [group = "", protocol = "", source = "", fromPort, toPort] = key.split(" ");
  return { group, protocol, source, fromPort: Number(fromPort), toPort: Number(toPort), isOwned: true };
}

export function covers(rule: NodeRule, need: NodeRule): boolean {
  if (rule.group !== need.group || rule.source !== need.source) return false;
  if (rule.protocol === "-1") return true;
  return rule.protocol === need.protocol && rule.fromPort <= need.fromPort && need.toPort <= rule.toPort;
}

/** As upstream, so that neither rewrites the other's rules: one range for each source group, lowest to highest port. */
function aggregate(rules: readonly NodeRule[], asRanges: boolean): { wanted: NodeRule; parts: NodeRule[] }[] {
  const lanes = groupBy(rules, (rule) =>
    asRanges && rule.source.startsWith("sg-") ? ruleScopeOf(rule) : ruleKey(rule),
  );
  return [...lanes.values()].map((parts) => ({ parts, wanted: parts.reduce(spanning) }));
}

function spanning(a: NodeRule, b: NodeRule): NodeRule {
  return { ...a, fromPort: Math.min(a.fromPort, b.fromPort), toPort: Math.max(a.toPort, b.toPort) };
}

/** The sources that only deleted bindings name. Whatever else is wrong, their rules can go. */
function abandonedSources(needs: readonly RequiredRules[]): Set<string> {
  const abandoned = new Set(needs.flatMap((need) => (need.isLeaving ? sourcesOf(need.binding) : [])));
  if (abandoned.size === 0) return abandoned;
  for (const need of needs) {
    if (!need.isLeaving) for (const source of sourcesOf(need.binding)) abandoned.delete(source);
  }
  return abandoned;
}

/** @param retained sources whose rules stay although no binding names them */
export function planRules(
  needs: readonly RequiredRules[],
  live: readonly LiveNodeRule[],
  asRanges: boolean,
  retained: RequiredRules["guards"] = [],
): RulePlan {
  const allGuards = [retained, ...needs.map(({ guards }) => guards)];
  const abandoned = abandonedSources(needs);
  const guardsAll = allGuards.includes("all");
  const guarded = new Set(allGuards.flatMap((guards) => (guards === "all" ? [] : guards)));
  const isGuarded = ({ source }: NodeRule): boolean => guarded.has(source) || (guardsAll && !abandoned.has(source));
  const liveKeys = new Set(live.map(ruleKey));
  const ranges = aggregate(
    needs.flatMap(({ rules }) => rules),
    asRanges,
  );
  const wantedKeys = new Set(ranges.map(({ wanted }) => ruleKey(wanted)));
  // While a range may be incomplete, granting it would only have to be undone.
  const canWait = ({ wanted, parts }: (typeof ranges)[number]): boolean =>
    isGuarded(wanted) && parts.every((part) => live.some((rule) => covers(rule, part)));
  const grant = ranges.filter((one) => !liveKeys.has(ruleKey(one.wanted)) && !canWait(one)).map((one) => one.wanted);
  const surplus = live.filter((rule) => rule.isOwned && !wantedKeys.has(ruleKey(rule)) && !isGuarded(rule));
  const unready = new Set(grant.map(({ group }) => group));
  const canGo = (rule: NodeRule): boolean => !unready.has(rule.group) || abandoned.has(rule.source);
  return { grant, revoke: surplus.filter(canGo), revokeLater: surplus.filter((rule) => !canGo(rule)) };
}

/** What can go from a full security group, ahead of its grants, without closing a port that is in use. */
export function spareRules(needs: readonly RequiredRules[], live: readonly LiveNodeRule[], plan: RulePlan): NodeRule[] {
  const needed = needs.flatMap(({ rules }) => rules);
  const idle = plan.revokeLater.filter((rule) => !needed.some((need) => covers(rule, need)));
  const lasting = live.filter((rule) => !idle.includes(rule) && !plan.revoke.includes(rule));
  const enclosed = lasting.filter((rule) => rule.isOwned && lasting.some((one) => one !== rule && covers(one, rule)));
  const wantedAsIs = new Set(needed.map(ruleKey));
  return [...idle, ...enclosed.filter((rule) => !wantedAsIs.has(ruleKey(rule)) || rule.source.startsWith("sg-"))];
}

export interface Attribution {
  readonly subject: ObjectRef;
  readonly cause: Cause;
}

/** Stands for the bindings at large, where a rule has outlived the one that needed it. */
const definition: ObjectRef = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  name: "targetgroupbindings.elbv2.k8s.aws",
};

/** For a rule whose history is unknown. */
export function attributionFromRequired(rule: NodeRule, needs: readonly RequiredRules[]): Attribution {
  const user = needs.find(({ rules }) => rules.some((part) => covers(rule, part)))?.binding;
  const subject = user ?? needs.find(({ binding }) => sourcesOf(binding).includes(rule.source))?.binding ?? definition;
  const detail = user
    ? `the rules follow the ports of ${describeRef(user)}`
    : "no TargetGroupBinding needs it any more";
  return { subject, cause: { kind: "edit", detail } };
}

export type RuleOperation = "AuthorizeSecurityGroupIngress" | "RevokeSecurityGroupIngress";

/** `rules` are all of one security group. */
export function ruleChange(
  operation: RuleOperation,
  rules: readonly NodeRule[],
  { subject, cause }: Attribution,
): Change {
  const side = operation === "AuthorizeSecurityGroupIngress" ? "to" : "from";
  const differences = rules.map((rule) => ({ field: "inbound", [side]: describePermission(rule) }));
  return { action: "update", operation, resource: `security group ${rules[0]?.group}`, differences, cause, subject };
}
