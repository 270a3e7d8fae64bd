import { keyOf } from "../../../api/ref.ts";
import { isDefined, sortedBy } from "../../../common/collections.ts";
import type { ClusterView } from "../../model/cluster-view.ts";
import type { BalancingSettings } from "../../model/flags.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { isPublishedOn } from "../../model/published.ts";
import type { StackId } from "../../model/stack-id.ts";
import type { Translation, TranslationInput } from "../../model/translation.ts";
import { emptyStack } from "../../model/wanted.ts";
import { ingressTable } from "../annotations/ingress.ts";
import { isBlank } from "../annotations/table.ts";
import { type Context, contextOf } from "../context.ts";
import type { IngressObject } from "../objects.ts";
import { emptyGuardsOf } from "../shared/guards.ts";
import { holdMisreadAttributes } from "../shared/held-attributes.ts";
import { attempt } from "../trouble.ts";
import { assemble, type Settled } from "./assemble.ts";
import type { Claims } from "./claims.ts";
import { Blame, Group, type Party } from "./group.ts";
import { History, keptKey } from "./history.ts";
import { claimsOf } from "./member-claims.ts";
import { type Applicant, applicantOf, forbiddenClassAnnotation, holds, stacksAskedFor } from "./membership.ts";
import { recordsOf } from "./records.ts";
import { restrictionsOf } from "./restrictions.ts";
import { surveyIngress } from "./routes.ts";
import { describeKept, restrictionsLeftBehind } from "./shared-access.ts";
import { sideEffectsOf } from "./side-effects.ts";

interface Roster {
  readonly members: IngressObject[];
  /** The members not yet found broken, by key. */
  readonly sound: Map<string, Party>;
  /** Former members whose rules serve on for a while. */
  readonly lingering: IngressObject[];
  /** Whether an Ingress that is no member was refused here. */
  hasRefusal: boolean;
}

/** Without one of these, clients would lose the address that they use, or meet another member's rule. */
const routingSettings = ["group.order", "enable-frontend-nlb", "ip-address-type"] as const;

function partyOf(applicant: Applicant, history: History, context: Context): Party {
  const { ingress, params, annotations } = applicant;
  const key = keyOf(ingress);
  if (params) context.findings.consulted.add(params);
  surveyIngress(applicant, context);
  const claims = claimsOf(applicant, context);
  const former = history.claimsOf(key);
  const isNewUse =
    claims.has("by-class-annotation") && former?.has("by-class-annotation") === false && !former.has("inferred");
  if (isNewUse && context.settings.flag("disable-ingress-class-annotation")) throw forbiddenClassAnnotation();
  const emptied = routingSettings.find((name) => former?.has(name) && isBlank(annotations.raw(name) ?? "-"));
  if (emptied) {
    const remedy = "Give it a value, or remove it if that is what you want.";
    throw annotations.trouble(emptied, "it has become empty, so this Ingress's changes are held", remedy, "ChangeHeld");
  }
  return { key, ingress, applicant, claims };
}

function rosterOf(candidates: readonly IngressObject[], history: History, context: Context): Roster {
  const { stack, view, settings, findings } = context;
  const roster: Roster = { members: [], sound: new Map(), lingering: [], hasRefusal: false };
  for (const ingress of sortedBy(candidates, keyOf)) {
    const applicant = applicantOf(ingress, view, settings);
    if (!applicant || !stacksAskedFor(ingress, applicant).some(({ name }) => name === stack.name)) continue;
    if (applicant instanceof ProblemError && !holds(ingress, stack)) roster.hasRefusal = true;
    else roster.members.push(ingress);
    const party = applicant instanceof ProblemError ? applicant : attempt(() => partyOf(applicant, history, context));
    if (party instanceof ProblemError) findings.warn(ingress, party);
    else roster.sound.set(party.key, party);
  }
  return roster;
}

function partiesOf({ members, sound, lingering }: Roster, history: History, context: Context): Party[] {
  const knownClaims = (ingress: IngressObject): Claims | undefined =>
    sound.get(keyOf(ingress))?.claims ?? history.claimsOf(keyOf(ingress));
  const known = members.map(knownClaims).filter(isDefined);
  const standIn = (ingress: IngressObject): Party => {
    const claims = history.standIn(ingress, known);
    const isLeaving = lingering.includes(ingress);
    // The ranges of a member that is leaving are not meant for its neighbours.
    const sharesClients = !isLeaving || members.length + lingering.length === 1;
    const restrictions = restrictionsOf(ingress, claims, sharesClients, context);
    return { key: keyOf(ingress), ingress, claims: isLeaving ? claims.yieldingTo(known) : claims, restrictions };
  };
  return [...members.map((ingress) => sound.get(keyOf(ingress)) ?? standIn(ingress)), ...lingering.map(standIn)];
}

type Outcome = Settled | ProblemError | undefined;

function tryGroup(parties: readonly Party[], history: History, context: Context): Outcome | Blame {
  const kept = restrictionsLeftBehind(history, parties, context.settings);
  const group = new Group(parties, kept);
  const faults = group.conflicts((party, statement) => history.seniority(party, statement));
  if (faults.size > 0) return new Blame(faults);
  try {
    const assembly = attempt(() => assemble(group, history.rules, context));
    return assembly instanceof ProblemError ? assembly : assembly && { ...assembly, parties, kept };
  } catch (error) {
    if (error instanceof Blame) return error;
    throw error;
  }
}

/** Tries the group until no further member turns out to be broken. Each round but the last finds at least one. */
function settle(roster: Roster, history: History, isShrinking: boolean, context: Context): Outcome {
  for (;;) {
    const parties = partiesOf(roster, history, context);
    if (!isShrinking && parties.every(({ applicant, restrictions }) => !applicant && !restrictions)) return undefined;
    const outcome = tryGroup(parties, history, context);
    if (!(outcome instanceof Blame)) return outcome;
    for (const ingress of roster.members) {
      const fault = outcome.faults.get(keyOf(ingress));
      if (!fault) continue;
      context.findings.warn(ingress, fault);
      roster.sound.delete(keyOf(ingress));
    }
  }
}

/** @param candidates every Ingress that asks for the stack or holds its finalizer; others are passed over */
export function translateIngresses(
  stack: StackId,
  candidates: readonly IngressObject[],
  view: ClusterView,
  settings: BalancingSettings,
  input: TranslationInput,
): Translation {
  const context = contextOf(stack, view, settings, input, candidates);
  const { findings } = context;
  const history = new History(input, candidates, context);
  const roster = rosterOf(candidates, history, context);
  const { members } = roster;
  const result = (parts: Pick<Translation, "wanted" | "lastGood"> & Partial<Translation>): Translation => ({
    sideEffects: [],
    ...parts,
    members,
    sound: new Set(parts.wanted ? roster.sound.keys() : []),
    consulted: [...findings.consulted],
    problems: findings.problems,
  });
  const unchanged = { wanted: undefined, lastGood: input.lastGood };
  roster.lingering.push(...candidates.filter((each) => input.lingering?.has(keyOf(each)) && !members.includes(each)));
  if (members.length + roster.lingering.length === 0) {
    return result(roster.hasRefusal ? unchanged : { wanted: emptyStack(stack), lastGood: {} });
  }

  for (const key of input.refused) roster.sound.delete(key);
  const present = new Set([...members, ...roster.lingering].map(keyOf));
  const former = [...Object.keys(input.lastGood), ...candidates.filter((each) => holds(each, stack)).map(keyOf)];
  const outcome = settle(
    roster,
    history,
    former.some((key) => key !== keptKey && !present.has(key)),
    context,
  );
  if (outcome instanceof ProblemError) for (const member of members) findings.warn(member, outcome);
  if (!outcome || outcome instanceof ProblemError) return result(unchanged);

  const { kept } = outcome;
  const records = recordsOf(outcome, input, history, context);
  for (const { key, applicant, ingress } of outcome.parties) {
    if (!applicant || !isPublishedOn(context.live, ingress) || context.records[key]?.guards) continue;
    for (const trouble of emptyGuardsOf(ingressTable, ingress)) findings.warn(ingress, trouble);
  }
  if (!kept.isEmpty) {
    const { evidence, remedy } = describeKept(kept);
    for (const member of members) findings.warn(member, new ProblemError("ChangeHeld", evidence, remedy));
  }
  return result({
    wanted: holdMisreadAttributes(outcome.wanted, members, context),
    lastGood: Object.fromEntries(records),
    sideEffects: sideEffectsOf(outcome, input, history, context),
  });
}
