// How a step describes the stack after it, without changing the one before.
import type { LiveCertificate } from "../model/certificates.ts";
import type { LiveBalancer, LiveListener, LiveRule, LiveSecurityGroup, LiveTargetGroup } from "../model/live.ts";
import type { ObservedStack } from "./step.ts";

/** Gives the fields that change. */
export type Edit<T> = (before: T) => Partial<T>;

function edited<T>(items: readonly T[], isIt: (item: T) => boolean, edit: Edit<T>): T[] {
  return items.map((item) => (isIt(item) ? { ...item, ...edit(item) } : item));
}

const hasArn =
  (arn: string) =>
  (item: { readonly arn: string }): boolean =>
    item.arn === arn;

export function editSecurityGroup(live: ObservedStack, id: string, edit: Edit<LiveSecurityGroup>): ObservedStack {
  return { ...live, securityGroups: edited(live.securityGroups, (group) => group.id === id, edit) };
}

export function editTargetGroup(live: ObservedStack, arn: string, edit: Edit<LiveTargetGroup>): ObservedStack {
  return { ...live, targetGroups: edited(live.targetGroups, hasArn(arn), edit) };
}

export function editBalancer(live: ObservedStack, arn: string, edit: Edit<LiveBalancer>): ObservedStack {
  return { ...live, balancers: edited(live.balancers, hasArn(arn), edit) };
}

export function editListener(live: ObservedStack, arn: string, edit: Edit<LiveListener>): ObservedStack {
  const balancers = live.balancers.map((one) => ({ ...one, listeners: edited(one.listeners, hasArn(arn), edit) }));
  return { ...live, balancers };
}

export function editRule(live: ObservedStack, listenerArn: string, arn: string, edit: Edit<LiveRule>): ObservedStack {
  return editListener(live, listenerArn, ({ rules }) => ({ rules: edited(rules, hasArn(arn), edit) }));
}

export function addCertificate(live: ObservedStack, certificate: LiveCertificate): ObservedStack {
  return { ...live, certificates: [...(live.certificates ?? []), certificate] };
}

export function editCertificate(live: ObservedStack, arn: string, edit: Edit<LiveCertificate>): ObservedStack {
  return { ...live, certificates: edited(live.certificates ?? [], hasArn(arn), edit) };
}

export function without<T extends { readonly arn: string }>(items: readonly T[], arn: string): T[] {
  return items.filter((item) => item.arn !== arn);
}
