// Holds each change of access that no edit requested.

import { refOf } from "../../../api/ref.ts";
import type { Problem } from "../../../changes/problem.ts";
import { unique } from "../../../common/collections.ts";
import { sameValue } from "../../../common/digest.ts";
import { clauseOf } from "../../../common/text.ts";
import { accessChanges, compareAccess } from "../../diff/access.ts";
import { desiredExposures, type ExposedRule, type Exposure, liveExposures } from "../../diff/exposure.ts";
import type { DiffInput } from "../../diff/input.ts";
import { isAttachedTo } from "../../diff/managed-group.ts";
import { pairBalancers } from "../../diff/pairing.ts";
import { type AccessChange, type AccessKind, concernsRouteOf } from "../../model/access.ts";
import type { LiveStack } from "../../model/live.ts";
import { type Member, memberKey } from "../../model/objects.ts";
import { isPublishedOn } from "../../model/published.ts";
import { groupsForwardedTo, ruleKey } from "../../model/routing.ts";
import { runSuspendable } from "../../model/suspend.ts";
import type { LastAppliedByMember, SideEffect, Translation } from "../../model/translation.ts";
import { sourceOf } from "../../sources/index.ts";
import type { Move, StackSnapshot } from "./snapshot.ts";

interface AccessReview {
  readonly changes: readonly AccessChange[];
  /** The members, by `namespace/name`, that must stay as they were last applied. */
  readonly held: readonly string[];
  readonly problems: readonly Problem[];
  /** The moving members and replaced load balancers whose old routes admit too much, and cannot be narrowed. */
  readonly endedOverlaps: readonly string[];
}

function only(listeners: readonly Exposure[], isOwn: (rule: ExposedRule, port: number) => boolean): Exposure[] {
  return listeners.map((listener) => ({
    ...listener,
    rules: listener.rules.filter((one) => isOwn(one, listener.port)),
  }));
}

function changesOfMove(diffInput: DiffInput, { member, live, records }: Move): AccessChange[] {
  const rules = records[memberKey(member)]?.rules;
  const groups = live.targetGroups.flatMap(({ arn, resourceId }) =>
    sourceOf(member).ownsTargetGroup(member, resourceId) ? arn : [],
  );
  const wasOwn = (rule: ExposedRule, port: number): boolean =>
    rules && rule.conditions.length > 0
      ? rules.includes(ruleKey(port, rule))
      : groupsForwardedTo(rule.actions).some((arn) => groups.includes(arn));
  const before = only(liveExposures(live, live.balancers, diffInput.backendGroupId), wasOwn);
  const after = only(desiredExposures(diffInput), (rule) => concernsRouteOf(member, rule));
  return compareAccess(before, after).map((change) => ({ ...change, owner: refOf(member), isMove: true }));
}

/** The new group's settings do not cut the old route's clients off. What the member itself narrows does. */
function narrowsByMoving(changes: readonly AccessChange[], { lastGood }: Translation, member: Member): boolean {
  const sets = (setting: RegExp): boolean =>
    Object.keys(lastGood[memberKey(member)]?.claims ?? {}).some((name) => setting.test(name));
  const keepsScheme = !changes.some(({ kind }) => kind === "scheme");
  const isOwn: Partial<Record<AccessKind, boolean>> = {
    sources: sets(/^(inbound-cidrs|security-group)/) && keepsScheme,
    "web-acl": sets(/^wafv2-acl/),
    "tls-policy": false,
  };
  return changes.some(({ widens, kind }) => !widens && (isOwn[kind] ?? true));
}

/**
 * Whether the old load balancer is as narrow already. Only its own settings can tell: the member's rules there may have
 * just been narrowed by the same edit.
 */
function hadAllAlong(changes: readonly AccessChange[], { kind }: AccessChange): boolean {
  return (kind === "web-acl" || kind === "sources") && changes.every(({ widens }) => widens);
}

/** Only rules in a group that Ballast manages can be narrowed on a load balancer that is being replaced. */
function unnarrowable(diffInput: DiffInput, changes: readonly AccessChange[]): string[] {
  if (!changes.some(({ widens, kind }) => !widens && kind === "sources")) return [];
  const isManaged = (old: LiveStack["balancers"][number]): boolean =>
    diffInput.desired.securityGroup !== undefined &&
    diffInput.live.securityGroups.some((group) => isAttachedTo([old], group));
  return pairBalancers(diffInput).flatMap(({ live, predecessors }) =>
    predecessors.flatMap((old) => (live && !isManaged(old) ? old.arn : [])),
  );
}

/**
 * The access that an edit gives a new scheme is not meant for the load balancer that stays while its replacement is
 * held: a public one must not be opened, and an internal one must keep its clients.
 */
function effectsOfHeldReplacements(
  diffInput: DiffInput,
  translation: Translation,
  before: LastAppliedByMember,
): SideEffect[] {
  const valid = translation.members.filter((member) => translation.valid.has(memberKey(member)));
  const edited = valid.filter(
    (member) => valid.length === 1 || !sameValue(before[memberKey(member)], translation.lastGood[memberKey(member)]),
  );
  return pairBalancers(diffInput).flatMap(({ desired, live, held }) => {
    if (!held || !live) return [];
    const causes = ({ kind, widens }: AccessChange): boolean =>
      live.scheme === "internet-facing"
        ? widens && kind !== "route"
        : !widens && kind === "sources" && desired.schemeIsStated;
    const reason = `its replacement is held. ${clauseOf(held.evidence)}`;
    return edited.map(
      (member): SideEffect => ({ member, code: "ReplacementHeld", causes, reason, remedy: held.remedy }),
    );
  });
}

function problemsOf({ member, code, reason, remedy }: SideEffect, caused: readonly AccessChange[]): Problem[] {
  const problemOf = (subject: AccessChange["owner"], change: AccessChange | undefined, lead: string): Problem[] =>
    subject && change
      ? [
          {
            code,
            subject: refOf(subject),
            remedy,
            evidence: `${lead} the route for ${change.route} ${change.text}, because ${reason}.`,
          },
        ]
      : [];
  if (code !== "AccessNarrowed") {
    const worst = caused.find(({ widens, kind }) => widens && kind !== "port") ?? caused[0];
    return problemOf(member, worst, `This ${member.kind}'s changes are held. With them,`);
  }
  const byOwner = new Map(caused.map((change) => [change.owner && memberKey(change.owner), change]));
  return [...byOwner.values()].flatMap((change) => problemOf(change.owner, change, "From now on"));
}

function reviewAccess(
  { translation, moves, record: { lastGood }, isProvisioning }: StackSnapshot,
  diffInput: DiffInput,
): AccessReview {
  const here = accessChanges(diffInput);
  const moving = moves
    .filter(({ member }) => translation.valid.has(memberKey(member)))
    .map((move) => ({ member: move.member, changes: changesOfMove(diffInput, move) }));
  // Until a member is served here, its routes are new here only in name.
  const arriving = moving.filter(
    ({ member }) => !lastGood[memberKey(member)]?.rules.length && !isPublishedOn(diffInput.live, member),
  );
  const changes = [
    ...here.filter((change) => !arriving.some(({ member }) => concernsRouteOf(member, change))),
    ...arriving.flatMap((move) => move.changes),
  ];
  const effects = [...translation.sideEffects, ...effectsOfHeldReplacements(diffInput, translation, lastGood)]
    .map((effect) => ({ effect, caused: changes.filter(effect.causes) }))
    .filter(({ caused }) => caused.length > 0);
  const holds = effects.filter(({ effect }) => effect.code !== "AccessNarrowed");
  const reported = holds.length > 0 || effects.length === 0 || isProvisioning() ? holds : effects;
  const narrowed = moving.filter(
    (move) =>
      narrowsByMoving(move.changes, translation, move.member) ||
      here.some(
        (change) => !change.widens && concernsRouteOf(move.member, change) && !hadAllAlong(move.changes, change),
      ),
  );
  return {
    changes,
    held: unique(holds.map(({ effect }) => memberKey(effect.member))),
    problems: reported.flatMap(({ effect, caused }) => problemsOf(effect, caused)),
    endedOverlaps: [...narrowed.map(({ member }) => memberKey(member)), ...unnarrowable(diffInput, here)],
  };
}

export interface CheckedSnapshot extends StackSnapshot {
  /** Of the desired state. */
  readonly access: AccessReview | undefined;
  readonly accessProblems: readonly Problem[];
}

/** Holds members as they were last applied, until what is left changes access only on request. */
export async function checkAccess(snapshot: StackSnapshot, earlier: readonly Problem[] = []): Promise<CheckedSnapshot> {
  const diffInput = snapshot.desiredState?.diffInput;
  const access = diffInput && (await runSuspendable(() => reviewAccess(snapshot, diffInput)));
  const accessProblems = [...earlier, ...(access?.problems ?? [])];
  if (!access?.held.length) return { ...snapshot, access, accessProblems };
  return checkAccess(await snapshot.holding(access.held), accessProblems);
}
