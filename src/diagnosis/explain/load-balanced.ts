// Ingresses, Services, Gateways and bindings.

import { type Binding, describeGroup, type RawBinding, serviceKeyOf, trimBinding } from "../../api/binding.ts";
import type { Gateway } from "../../api/gateway.ts";
import { describeRef, keyOf, type ObjectRef } from "../../api/ref.ts";
import { services } from "../../api/resources.ts";
import type { Ingress, Service } from "../../api/wire.ts";
import type { Member } from "../../balancing/model/objects.ts";
import { describeStack, type StackId, stackOfLabels, stackOwnerName } from "../../balancing/model/stack-id.ts";
import { sourceOf, trimGateway, trimIngress, trimService } from "../../balancing/sources/index.ts";
import type { BalancingDeps } from "../../balancing/stacks/deps.ts";
import type { BindingReport } from "../../balancing/targets/index.ts";
import type { JournalEntry } from "../../changes/journal.ts";
import { UserError } from "../../common/errors.ts";
import { countOf } from "../../common/text.ts";
import { familyOf, isGateway } from "../gateway-family.ts";
import { stackSection, unreadTargets, withTargets } from "../plan/balancers.ts";
import { type Section, sectionOf } from "../plan/section.ts";
import { valueOrThrow } from "../session/read-result.ts";
import type { BalancingView, Session } from "../session/session.ts";
import { focusOn, previewSelectedStacks, servicesOfBindings, servicesOfStacks } from "./focus.ts";
import { gatewayTrees, routeNotes } from "./gateway-tree.ts";
import { type ExplainResult, note, type TreeNode } from "./result.ts";
import { StackTree } from "./stack-tree.ts";
import { bindingTree, reportsOn } from "./target-health.ts";

export function isAbout(refs: readonly ObjectRef[]): (entry: JournalEntry) => boolean {
  const names = new Set(refs.map(describeRef));
  return ({ subject }) => names.has(describeRef(subject));
}

/** Why some or all of the targets are unknown. */
export const unreadOf = ({ endpointsUnread }: BalancingView, reports: readonly BindingReport[]): string[] =>
  endpointsUnread ? [`Pods and nodes: ${endpointsUnread}`] : unreadTargets(reports);

export function whyUnclaimed({ settings, objects }: BalancingDeps, object: Member): string {
  const namespace = settings.flag("watch-namespace");
  if (namespace !== undefined && namespace !== object.namespace)
    return `the controller watches only namespace ${namespace}`;
  return sourceOf(object).whyUnclaimed(object, objects.view, settings);
}

export function describeAddress({ addresses, isDeleting }: Member, isServed: boolean): string | undefined {
  const published = addresses.map(({ hostname, ip }) => hostname ?? ip).join(", ");
  const parts = [isDeleting && "being deleted", published ? `published as ${published}` : isServed && "no address yet"];
  return parts.filter(Boolean).join(", ") || undefined;
}

function generatedBy({ labels }: Binding): TreeNode[] {
  const stack = stackOfLabels(labels);
  return stack ? [note(`Made for ${describeStack(stack)}.`)] : [];
}

function withOrigin(report: BindingReport): TreeNode {
  const tree = bindingTree(report);
  const group = note(`It fills ${describeGroup(report.desired.binding)}.`);
  return { ...tree, children: [...generatedBy(report.desired.binding), group, ...(tree.children ?? [])] };
}

const bindingSection = (report: BindingReport): Section =>
  withTargets(sectionOf(describeRef(report.desired.binding), {}), [report]);

async function explainServed(session: Session, object: Member): Promise<ExplainResult> {
  const isWatched = ({ settings }: BalancingDeps): boolean =>
    (settings.flag("watch-namespace") ?? object.namespace) === object.namespace;
  const stacksOf = (deps: BalancingDeps): StackId[] => (isWatched(deps) ? deps.objects.stacksOf(object) : []);
  const boundTo = ({ bindings }: BalancingDeps): Binding[] =>
    object.kind === services.kind ? bindings.values().filter((binding) => serviceKeyOf(binding) === keyOf(object)) : [];
  const view = valueOrThrow(
    await focusOn(session, (deps) => ({
      services: [...servicesOfStacks(deps, stacksOf(deps)), ...servicesOfBindings(deps, boundTo(deps))],
    })),
  );
  const { reader, gatewaysUnread } = view;
  if (gatewaysUnread && isGateway(object)) throw new UserError(gatewaysUnread);
  const stacks = stacksOf(reader.deps);
  const { previews, unread } = await previewSelectedStacks(reader, stacks);
  const [children, pending, drawn, groupMembers]: [TreeNode[], Section[], BindingReport[], ObjectRef[]] = [
    [],
    [],
    [],
    [],
  ];
  for (const { stack, outcome } of previews) {
    if (outcome.state === "absent") {
      children.push(note(outcome.reason));
      continue;
    }
    const planned = valueOrThrow(outcome);
    const { translation } = planned.snapshot;
    const { members } = translation;
    const tree = new StackTree(view, planned.snapshot);
    const found = await tree.balancers(object);
    const balancers = found.length > 0 ? found : [note("AWS has no load balancer for it.", "warning")];
    const group = {
      kind: "Ingress group",
      name: stack.name,
      detail: countOf(members.length, "member"),
      children: balancers,
    };
    children.push(...gatewayTrees(translation), ...(stackOwnerName(stack) ? balancers : [group]));
    pending.push(withTargets(stackSection(planned), tree.reports));
    drawn.push(...tree.reports);
    groupMembers.push(...members);
  }
  if (stacks.length === 0)
    children.push(note(`It gets no load balancer of its own: ${whyUnclaimed(reader.deps, object)}.`));
  if (object.kind === services.kind) children.push(...routeNotes([keyOf(object)], reader.deps.objects));
  const problems = reader.deps.objects.unclaimedProblems(isWatched(reader.deps) ? [object] : [], Date.now());
  pending.push(sectionOf(describeRef(object), { problems }));
  const others = await reportsOn(
    view,
    boundTo(reader.deps).filter((binding) => !drawn.some(({ desired }) => keyOf(desired.binding) === keyOf(binding))),
  );
  const isOwn = isAbout([
    ...familyOf(object, reader.deps.objects),
    ...[...drawn, ...others].map(({ desired }) => desired.binding),
  ]);
  const isOfMembers = isAbout(groupMembers);
  return {
    tree: {
      kind: object.kind,
      name: keyOf(object),
      detail: describeAddress(object, stacks.length > 0),
      children: [...children, ...others.map(withOrigin)],
    },
    pending: [...pending, ...others.map(bindingSection)],
    unread: [...unread, ...unreadOf(view, [...drawn, ...others])],
    controllers: ["load-balancers"],
    // What a group shares is written on behalf of any one member.
    concerns: (entry) =>
      isOwn(entry) || (isOfMembers(entry) && /^(load balancer|listener|security group) /.test(entry.resource)),
  };
}

export const explainIngress = (session: Session, raw: Ingress): Promise<ExplainResult> =>
  explainServed(session, trimIngress(raw));
export const explainService = (session: Session, raw: Service): Promise<ExplainResult> =>
  explainServed(session, trimService(raw));
export const explainGateway = (session: Session, raw: Gateway): Promise<ExplainResult> =>
  explainServed(session, trimGateway(raw));

export async function explainBinding(session: Session, raw: RawBinding): Promise<ExplainResult> {
  const binding = trimBinding(raw);
  const view = valueOrThrow(await focusOn(session, (deps) => ({ services: servicesOfBindings(deps, [binding]) })));
  const [report] = await reportsOn(view, [binding]);
  const withoutTargets = {
    kind: binding.kind,
    name: keyOf(binding),
    children: [...generatedBy(binding), note("Its targets were not evaluated.", "warning")],
  };
  const tree = report ? withOrigin(report) : withoutTargets;
  const gates = (report?.gates ?? []).map(
    ({ pod, condition }): TreeNode => ({
      kind: "gate of pod",
      name: pod.name,
      state: condition.open ? "opening" : "waiting",
      health: "warning",
      detail: condition.message,
    }),
  );
  const unread = unreadOf(view, report ? [report] : []);
  return {
    tree: { ...tree, children: [...(tree.children ?? []), ...gates] },
    pending: report ? [bindingSection(report)] : [],
    unread,
    isUnanswered: unread.length > 0,
    controllers: ["load-balancers"],
    concerns: isAbout([binding]),
  };
}
