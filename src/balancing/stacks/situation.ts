// One look at a stack: what is wanted, what is live, who is leaving, and why anything would change.

import { keyOf } from "../../api/ref.ts";
import type { AwsClients } from "../../aws/clients.ts";
import type { AwsError } from "../../aws/errors.ts";
import type { Cause } from "../../changes/change.ts";
import type { Problem } from "../../changes/problem.ts";
import { minutes } from "../../common/clock.ts";
import { unique } from "../../common/collections.ts";
import type { Timers } from "../../common/timers.ts";
import { resolving } from "../cloud/lookups.ts";
import { probesOf } from "../cloud/probes.ts";
import { wantedSecretDigests } from "../diff/actions.ts";
import { ownedBy, ownedByEither } from "../diff/owned.ts";
import { type Consent, isActive, type Scene } from "../diff/scene.ts";
import type { Wait } from "../diff/step.ts";
import type { LiveStack } from "../model/live.ts";
import {
  allowDowntimeAnnotation,
  confirmDeletionAnnotation,
  keepForeignListenersAnnotation,
} from "../model/objects.ts";
import { finalizerOf, type StackId, stackKey, stacksHolding } from "../model/stack-id.ts";
import type { TranslationInput } from "../model/translation.ts";
import type { WantedStack } from "../model/wanted.ts";
import { isPublishedHere, isSet, statedProtection } from "../sources/index.ts";
import { backendGroupName, usesBackendGroup } from "./backend-group.ts";
import { plannedSecurityGroupId } from "./converge.ts";
import { type AccessReview, type Move, reviewAccess } from "./decide/access.ts";
import { causeOf, type Inputs, inputsOf, modelDigest } from "./decide/cause.ts";
import { lingeringOf } from "./lingering.ts";
import { blankMemory, type StackMemory } from "./memory.ts";
import type { Served, StackObjects } from "./objects.ts";
import type { Observer, Translated } from "./observer.ts";
import { doubtsOfOwnership } from "./ownership.ts";

export interface Look {
  readonly stack: StackId;
  readonly aws: AwsClients;
  readonly timers: Timers;
  /** Members whose wish AWS has refused. */
  readonly refused: ReadonlySet<string>;
  /** For plans: as things will be once the objects that move to another stack have left. */
  readonly afterMoves?: boolean;
}

/** What is to be done for a stack whose wishes are known. */
export interface Intent {
  readonly scene: Scene;
  readonly cause: Cause;
  readonly model: string;
  readonly inputs: Inputs;
  readonly unread: readonly AwsError[];
}

export interface Situation {
  readonly stack: StackId;
  readonly candidates: readonly Served[];
  readonly memory: StackMemory;
  readonly live: LiveStack;
  readonly translation: Translated;
  /** Holders of the stack's finalizer that it is to serve no longer. */
  readonly leaving: readonly Served[];
  readonly isDeletionConfirmed: boolean;
  /** What is waited for before any diff. */
  readonly waits: readonly Wait[];
  /** Undefined leaves AWS as it is. */
  readonly intent: Intent | undefined;
  /** Of the intent. */
  readonly access: AccessReview | undefined;
}

export const isEmpty = ({ securityGroups, balancers, targetGroups }: LiveStack): boolean =>
  securityGroups.length + balancers.length + targetGroups.length === 0;

/** Deleting a namespace is a request to delete all that is in it. */
function confirmsDeletion({ caches }: StackObjects, candidates: readonly Served[]): boolean {
  const goesWithNamespace = ({ namespace }: Served): boolean => caches.terminatingNamespaces.get(namespace) === true;
  if (candidates.length > 0 && candidates.every(goesWithNamespace)) return true;
  return candidates.some((object) => isSet(object, confirmDeletionAnnotation));
}

function consentOf({ around }: Observer, members: readonly Served[], candidates: readonly Served[]): Consent {
  const speakers = members.length > 0 ? members : candidates;
  const stated = speakers.map((object) => statedProtection(object, around.objects.view));
  return {
    downtime: speakers.some((object) => isSet(object, allowDowntimeAnnotation)),
    keepForeignListeners: speakers.some((object) => isSet(object, keepForeignListenersAnnotation)),
    liftProtection: stated.includes(false) && !stated.includes(true),
  };
}

/** The stacks that still serve objects which ask for this one. */
async function movesTo(observer: Observer, { stack, aws }: Look): Promise<Move[]> {
  const { objects } = observer.around;
  const isHere = (other: StackId | undefined): boolean => other !== undefined && stackKey(other) === stackKey(stack);
  const origins = objects.candidates(stack).flatMap((member) => {
    const others = stacksHolding(stack.source, member).filter((other) => !isHere(other));
    const arrives = others.length > 0 && !member.isDeleting && isHere(objects.destinationOf(member));
    return arrives ? others.map((origin) => ({ member, origin })) : [];
  });
  const lives = new Map<string, LiveStack>();
  const moves: Move[] = [];
  for (const { member, origin } of origins) {
    const key = stackKey(origin);
    const live = lives.get(key) ?? (await observer.peek(origin, aws));
    lives.set(key, live);
    moves.push({ member, live, records: observer.memories.get(key)?.lastGood ?? {} });
  }
  // Where a member has moved twice, its clients are where its address leads.
  const isPublished = ({ member, live }: Move): boolean => isPublishedHere(member, { live });
  return [...moves.filter((move) => !isPublished(move)), ...moves.filter(isPublished)];
}

type Known = Omit<Situation, "intent" | "access">;

async function intentOf(
  observer: Observer,
  look: Look,
  wanted: WantedStack,
  known: Known,
  { moves, probes }: Pick<Scene, "probes"> & { readonly moves: readonly Move[] },
): Promise<Intent> {
  const { settings, vpcId } = observer.around;
  const { candidates, memory, translation } = known;
  const memberKeys = new Set(translation.members.map(keyOf));
  const members = candidates.filter((object) => memberKeys.has(keyOf(object)));
  const owned = ownedByEither(memory.owned, ownedBy(wanted));
  const { live, failures: unread } = await observer.details(wanted, owned, look.aws, moves.length > 0);
  const backend = usesBackendGroup(wanted) ? await observer.backendGroup.inspect(look.aws) : undefined;
  // A secret that was sent before anything was remembered cannot be known, and counts as the present one.
  const secretDigests = Object.entries(wantedSecretDigests(wanted)).flatMap(([route, digest]) => {
    const sent = memory.secretDigests[route] ?? digest;
    return sent ? [[route, sent]] : [];
  });
  const consent = consentOf(observer, members, candidates);
  const scene: Scene = {
    wanted,
    live: { ...live, bindings: observer.bindings(look.stack), secretDigests: Object.fromEntries(secretDigests) },
    members: translation.members,
    settings,
    vpcId,
    backendGroupId: backend && (backend.id ?? plannedSecurityGroupId(backendGroupName(settings.cluster))),
    owned,
    consent,
    retained: new Set(),
    formerGroups: unique(moves.flatMap((move) => move.live.targetGroups)),
    endedOverlaps: memory.endedOverlaps,
    atQuota: false,
    skipWarmUp: false,
    probes,
    elapsedMs: look.timers.elapsedMs,
  };
  const [model, inputs] = [modelDigest(wanted, consent), inputsOf([...translation.members, ...translation.consulted])];
  return {
    scene,
    model,
    inputs,
    unread,
    cause: causeOf(wanted, { inputs, settledModel: model }, memory, isEmpty(live)),
  };
}

/** Members that arrive this soon after a group's first count as applied together with it. */
const oneApplyMs = minutes(5);

export async function lookAt(observer: Observer, look: Look): Promise<Situation> {
  const { stack, aws } = look;
  const { objects, context } = observer.around;
  const live = await observer.live(stack, aws);
  const memory = observer.memories.get(stackKey(stack)) ?? blankMemory;
  const [moves, probes] = [await movesTo(observer, look), probesOf(aws)];
  const isNew = context.clock.now() - (memory.createdAt ?? Number.NEGATIVE_INFINITY) < oneApplyMs;
  const isProvisioning = (): boolean => isNew && !live.balancers.some((balancer) => isActive({ probes }, balancer));
  const origins = new Map(moves.map(({ member, records }) => [keyOf(member), records]));
  let input: Omit<TranslationInput, "facts"> = {
    live,
    lastGood: memory.lastGood,
    refused: look.refused,
    origins,
    isNew,
    isProvisioning,
  };
  let translation = await observer.translate(stack, input);
  const candidates = objects.candidates(stack);
  const isMember = (object: Served): boolean => translation.members.some((member) => keyOf(member) === keyOf(object));
  const gone = candidates.filter((object) => object.finalizers.includes(finalizerOf(stack)) && !isMember(object));
  const overlaps = gone.flatMap((object) => lingeringOf(observer, look, live, object) ?? []);
  const lingering = new Set(overlaps.flatMap(({ owner }) => (owner ? keyOf(owner) : [])));
  input = { ...input, lingering };
  if (lingering.size > 0) translation = await observer.translate(stack, input);
  const leaving = gone.filter((object) => !lingering.has(keyOf(object)));
  const doubts = await doubtsOfOwnership(observer, look, live);
  const isDeletionConfirmed = confirmsDeletion(objects, candidates);
  const base = { stack, candidates, memory, live, leaving, isDeletionConfirmed, waits: [...overlaps, ...doubts] };

  // Each round but the last holds at least one more member.
  for (const problems: Problem[] = []; ; translation = await observer.translate(stack, input)) {
    const { wanted, members } = translation;
    const wouldStrand = wanted?.balancers.length === 0 && members.length + lingering.size > 0;
    const mayAct = wanted && !wouldStrand && doubts.length === 0;
    const intent = mayAct
      ? await intentOf(observer, look, wanted, { ...base, translation }, { moves, probes })
      : undefined;
    const access =
      intent &&
      (await resolving(() =>
        reviewAccess(intent.scene, translation, { moves, lastGood: memory.lastGood, isProvisioning }),
      ));
    problems.push(...(access?.problems ?? []));
    if (!access?.held.length) {
      return {
        ...base,
        translation: { ...translation, problems: [...translation.problems, ...problems] },
        intent,
        access,
      };
    }
    input = { ...input, refused: new Set([...input.refused, ...access.held]) };
  }
}
