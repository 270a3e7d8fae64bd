// From the required rules of all bindings to the grants and revocations on the targets' security groups.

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

export function covers(rule: NodeRule, required: NodeRule): boolean {
  if (rule.group !== required.group || rule.source !== required.source) return false;
  if (rule.protocol === "-1") return true;
  return rule.protocol === required.protocol && rule.fromPort <= required.fromPort && required.toPort <= rule.toPort;
}

/** As upstream, so that neither rewrites the other's rules: one range for each source group, lowest to highest port. */
function aggregate(rules: readonly NodeRule[], asRanges: boolean): { range: NodeRule; parts: NodeRule[] }[] {
  const lanes = groupBy(rules, (rule) =>
    asRanges && rule.source.startsWith("sg-") ? ruleScopeOf(rule) : ruleKey(rule),
  );
  return [...lanes.values()].map((parts) => ({ parts, range: parts.reduce(spanning) }));
}

function spanning(a: NodeRule, b: NodeRule): NodeRule {
  return { ...a, fromPort: Math.min(a.fromPort, b.fromPort), toPort: Math.max(a.toPort, b.toPort) };
}

/** The sources that only deleted bindings name. Whatever else is wrong, their rules can be revoked. */
function abandonedSources(allRequired: readonly RequiredRules[]): Set<string> {
  const abandoned = new Set(allRequired.flatMap((required) => (required.isLeaving ? sourcesOf(required.binding) : [])));
  if (abandoned.size === 0) return abandoned;
  for (const required of allRequired) {
    if (!required.isLeaving) for (const source of sourcesOf(required.binding)) abandoned.delete(source);
  }
  return abandoned;
}

/** @param retained sources whose rules stay although no binding names them */
export function planRules(
  allRequired: readonly RequiredRules[],
  live: readonly LiveNodeRule[],
  asRanges: boolean,
  retained: RequiredRules["guards"] = [],
): RulePlan {
  const allGuards = [retained, ...allRequired.map(({ guards }) => guards)];
  const abandoned = abandonedSources(allRequired);
  const guardsAll = allGuards.includes("all");
  const guarded = new Set(allGuards.flatMap((guards) => (guards === "all" ? [] : guards)));
  const isGuarded = ({ source }: NodeRule): boolean => guarded.has(source) || (guardsAll && !abandoned.has(source));
  const liveKeys = new Set(live.map(ruleKey));
  const ranges = aggregate(
    allRequired.flatMap(({ rules }) => rules),
    asRanges,
  );
  const desiredKeys = new Set(ranges.map(({ range }) => ruleKey(range)));
  // While a range may be incomplete, granting it would only have to be undone.
  const canWait = ({ range, parts }: (typeof ranges)[number]): boolean =>
    isGuarded(range) && parts.every((part) => live.some((rule) => covers(rule, part)));
  const grant = ranges.filter((one) => !liveKeys.has(ruleKey(one.range)) && !canWait(one)).map((one) => one.range);
  const surplus = live.filter((rule) => rule.isOwned && !desiredKeys.has(ruleKey(rule)) && !isGuarded(rule));
  const unready = new Set(grant.map(({ group }) => group));
  const canGo = (rule: NodeRule): boolean => !unready.has(rule.group) || abandoned.has(rule.source);
  return { grant, revoke: surplus.filter(canGo), revokeLater: surplus.filter((rule) => !canGo(rule)) };
}

/** What can be revoked from a full security group, ahead of its grants, without closing a port that is in use. */
export function spareRules(
  allRequired: readonly RequiredRules[],
  live: readonly LiveNodeRule[],
  plan: RulePlan,
): NodeRule[] {
  const needed = allRequired.flatMap(({ rules }) => rules);
  const idle = plan.revokeLater.filter((rule) => !needed.some((required) => covers(rule, required)));
  const lasting = live.filter((rule) => !idle.includes(rule) && !plan.revoke.includes(rule));
  const enclosed = lasting.filter((rule) => rule.isOwned && lasting.some((one) => one !== rule && covers(one, rule)));
  const desiredAsIs = new Set(needed.map(ruleKey));
  return [...idle, ...enclosed.filter((rule) => !desiredAsIs.has(ruleKey(rule)) || rule.source.startsWith("sg-"))];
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
export function attributionFromRequired(rule: NodeRule, allRequired: readonly RequiredRules[]): Attribution {
  const user = allRequired.find(({ rules }) => rules.some((part) => covers(rule, part)))?.binding;
  const subject =
    user ?? allRequired.find(({ binding }) => sourcesOf(binding).includes(rule.source))?.binding ?? definition;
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
