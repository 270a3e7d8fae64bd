import { keyOf } from "../../../api/ref.ts";
import { isDefined, sortedBy } from "../../../common/collections.ts";
import type { ClusterView } from "../../model/cluster-view.ts";
import { emptyStack } from "../../model/desired.ts";
import type { BalancingSettings } from "../../model/flags.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { isPublishedOn } from "../../model/published.ts";
import type { StackId } from "../../model/stack-id.ts";
import type { Translation, TranslationInput } from "../../model/translation.ts";
import { ingressTable } from "../annotations/ingress.ts";
import { isBlank } from "../annotations/table.ts";
import { attempt } from "../attempt.ts";
import { contextOf, type TranslationContext } from "../context.ts";
import type { IngressObject } from "../objects.ts";
import { holdAmbiguousAttributes } from "../shared/ambiguous-attributes.ts";
import { emptyGuardsOf } from "../shared/guards.ts";
import { buildStack, type Settled } from "./build-stack.ts";
import { type GroupMember, IngressGroup, InvalidMembersError } from "./group.ts";
import type { GroupSettings } from "./group-settings.ts";
import { keptKey, LastAppliedGroup } from "./last-applied.ts";
import { groupSettingsOf } from "./member-settings.ts";
import {
  type ClassifiedIngress,
  classifyIngress,
  forbiddenClassAnnotation,
  hasStackFinalizer,
  specifiedStacks,
} from "./membership.ts";
import { recordsOf } from "./records.ts";
import { restrictionsOf } from "./restrictions.ts";
import { validateIngress } from "./routes.ts";
import { describeKept, restrictionsLeftBehind } from "./shared-access.ts";
import { sideEffectsOf } from "./side-effects.ts";

interface MemberList {
  readonly members: IngressObject[];
  /** The members not yet found invalid, by key. */
  readonly valid: Map<string, GroupMember>;
  /** Former members whose rules keep serving for a while. */
  readonly formerMembers: IngressObject[];
  /** Whether an Ingress that is no member was refused here. */
  hasRefusal: boolean;
}

/** Without one of these, clients would lose the address that they use, or meet another member's rule. */
const routingSettings = ["group.order", "enable-frontend-nlb", "ip-address-type"] as const;

function groupMemberOf(
  classified: ClassifiedIngress,
  history: LastAppliedGroup,
  context: TranslationContext,
): GroupMember {
  const { ingress, params, annotations } = classified;
  const key = keyOf(ingress);
  if (params) context.collector.consulted.add(params);
  validateIngress(classified, context);
  const claims = groupSettingsOf(classified, context);
  const former = history.claimsOf(key);
  const isNewUse =
    claims.has("by-class-annotation") && former?.has("by-class-annotation") === false && !former.has("inferred");
  if (isNewUse && context.settings.flag("disable-ingress-class-annotation")) throw forbiddenClassAnnotation();
  const emptied = routingSettings.find((name) => former?.has(name) && isBlank(annotations.raw(name) ?? "-"));
  if (emptied) {
    const remedy = "Give it a value, or remove it if that is what you want.";
    throw annotations.problem(emptied, "it has become empty, so this Ingress's changes are held", remedy, "ChangeHeld");
  }
  return { key, ingress, classified, claims };
}

function memberListOf(
  candidates: readonly IngressObject[],
  history: LastAppliedGroup,
  context: TranslationContext,
): MemberList {
  const { stack, view, settings, collector } = context;
  const memberList: MemberList = { members: [], valid: new Map(), formerMembers: [], hasRefusal: false };
  for (const ingress of sortedBy(candidates, keyOf)) {
    const classified = classifyIngress(ingress, view, settings);
    if (!classified || !specifiedStacks(ingress, classified).some(({ name }) => name === stack.name)) continue;
    if (classified instanceof ProblemError && !hasStackFinalizer(ingress, stack)) memberList.hasRefusal = true;
    else memberList.members.push(ingress);
    const groupMember =
      classified instanceof ProblemError ? classified : attempt(() => groupMemberOf(classified, history, context));
    if (groupMember instanceof ProblemError) collector.warn(ingress, groupMember);
    else memberList.valid.set(groupMember.key, groupMember);
  }
  return memberList;
}

function groupMembersOf(
  { members, valid, formerMembers }: MemberList,
  history: LastAppliedGroup,
  context: TranslationContext,
): GroupMember[] {
  const knownClaims = (ingress: IngressObject): GroupSettings | undefined =>
    valid.get(keyOf(ingress))?.claims ?? history.claimsOf(keyOf(ingress));
  const known = members.map(knownClaims).filter(isDefined);
  const standIn = (ingress: IngressObject): GroupMember => {
    const claims = history.standIn(ingress, known);
    const isLeaving = formerMembers.includes(ingress);
    // The ranges of a member that is leaving are not meant for its neighbours.
    const sharesClients = !isLeaving || members.length + formerMembers.length === 1;
    const restrictions = restrictionsOf(ingress, claims, sharesClients, context);
    return { key: keyOf(ingress), ingress, claims: isLeaving ? claims.yieldingTo(known) : claims, restrictions };
  };
  return [...members.map((ingress) => valid.get(keyOf(ingress)) ?? standIn(ingress)), ...formerMembers.map(standIn)];
}

type Outcome = Settled | ProblemError | undefined;

function tryGroup(
  groupMembers: readonly GroupMember[],
  history: LastAppliedGroup,
  context: TranslationContext,
): Outcome | InvalidMembersError {
  const kept = restrictionsLeftBehind(history, groupMembers, context.settings);
  const group = new IngressGroup(groupMembers, kept);
  const faults = group.conflicts((groupMember, statement) => history.conflictPrecedence(groupMember, statement));
  if (faults.size > 0) return new InvalidMembersError(faults);
  try {
    const assembly = attempt(() => buildStack(group, history.rules, context));
    return assembly instanceof ProblemError ? assembly : assembly && { ...assembly, groupMembers, kept };
  } catch (error) {
    if (error instanceof InvalidMembersError) return error;
    throw error;
  }
}

/** Tries the group until no further member turns out to be invalid. Each round but the last finds at least one. */
function settle(
  memberList: MemberList,
  history: LastAppliedGroup,
  isShrinking: boolean,
  context: TranslationContext,
): Outcome {
  // An invalid member's certificates are still renewed, and a held one's requested.
  const { live, collector } = context;
  const hasWork = isShrinking || collector.awaitedCertificates.size > 0 || Boolean(live.certificates?.length);
  for (;;) {
    const groupMembers = groupMembersOf(memberList, history, context);
    if (!hasWork && groupMembers.every(({ classified, restrictions }) => !classified && !restrictions))
      return undefined;
    const outcome = tryGroup(groupMembers, history, context);
    if (!(outcome instanceof InvalidMembersError)) return outcome;
    for (const ingress of memberList.members) {
      const fault = outcome.faults.get(keyOf(ingress));
      if (!fault) continue;
      context.collector.warn(ingress, fault);
      memberList.valid.delete(keyOf(ingress));
    }
  }
}

/** @param candidates every Ingress that specifies the stack or holds its finalizer; others are passed over */
export function translateIngresses(
  stack: StackId,
  candidates: readonly IngressObject[],
  view: ClusterView,
  settings: BalancingSettings,
  input: TranslationInput,
): Translation {
  const context = contextOf(stack, view, settings, input, candidates);
  const { collector } = context;
  const history = new LastAppliedGroup(input, candidates, context);
  const memberList = memberListOf(candidates, history, context);
  const { members } = memberList;
  const result = (parts: Pick<Translation, "desired" | "lastGood"> & Partial<Translation>): Translation => ({
    sideEffects: [],
    ...parts,
    members,
    valid: new Set(parts.desired ? memberList.valid.keys() : []),
    consulted: [...collector.consulted],
    problems: collector.problems,
  });
  const unchanged = { desired: undefined, lastGood: input.lastGood };
  memberList.formerMembers.push(
    ...candidates.filter((each) => input.formerMembers?.has(keyOf(each)) && !members.includes(each)),
  );
  if (members.length + memberList.formerMembers.length === 0) {
    return result(memberList.hasRefusal ? unchanged : { desired: emptyStack(stack), lastGood: {} });
  }

  for (const key of input.rejected) memberList.valid.delete(key);
  const present = new Set([...members, ...memberList.formerMembers].map(keyOf));
  const former = [
    ...Object.keys(input.lastGood),
    ...candidates.filter((each) => hasStackFinalizer(each, stack)).map(keyOf),
  ];
  const outcome = settle(
    memberList,
    history,
    former.some((key) => key !== keptKey && !present.has(key)),
    context,
  );
  if (outcome instanceof ProblemError) for (const member of members) collector.warn(member, outcome);
  if (!outcome || outcome instanceof ProblemError) return result(unchanged);

  const { kept } = outcome;
  const records = recordsOf(outcome, input, history, context);
  for (const { key, classified, ingress } of outcome.groupMembers) {
    if (!classified || !isPublishedOn(context.live, ingress) || context.records[key]?.guards) continue;
    for (const problem of emptyGuardsOf(ingressTable, ingress)) collector.warn(ingress, problem);
  }
  if (!kept.isEmpty) {
    const { evidence, remedy } = describeKept(kept);
    for (const member of members) collector.warn(member, new ProblemError("ChangeHeld", evidence, remedy));
  }
  return result({
    desired: holdAmbiguousAttributes(outcome.desired, members, context),
    lastGood: Object.fromEntries(records),
    sideEffects: sideEffectsOf(outcome, input, history, context),
  });
}
