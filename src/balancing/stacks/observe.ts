// Reads one stack: its objects, its resources in AWS and its stored record. It translates the objects, and writes nothing.

import type { ObjectRef } from "../../api/ref.ts";
import type { AwsClients } from "../../aws/clients.ts";
import { minutes } from "../../common/clock.ts";
import { unique } from "../../common/collections.ts";
import type { Timers } from "../../common/timers.ts";
import { probesOf } from "../cloud/probes.ts";
import { wantedSecretDigests } from "../diff/actions.ts";
import { ownedBy, ownedByEither } from "../diff/owned.ts";
import { type Consent, isActive, type Probes, type Scene } from "../diff/scene.ts";
import type { Wait } from "../diff/step.ts";
import type { LiveStack } from "../model/live.ts";
import {
  allowDowntimeAnnotation,
  confirmDeletionAnnotation,
  keepForeignListenersAnnotation,
  type Member,
  memberKey,
} from "../model/objects.ts";
import { isPublishedOn } from "../model/published.ts";
import { finalizerOf, type StackId, stackKey, stacksHolding } from "../model/stack-id.ts";
import { isDeletion, usesBackendGroup, type WantedStack } from "../model/wanted.ts";
import { isSet, statedProtection } from "../sources/index.ts";
import { backendGroupName } from "./backend-group.ts";
import { causeOf, inputsOf, modelDigest } from "./decide/cause.ts";
import { plannedSecurityGroupId } from "./decide/forecast.ts";
import { whileMoving, whileUnclaimed } from "./decide/lingering.ts";
import { type Intent, isEmpty, type Move, type Situation, type Subjects, type Translated } from "./decide/snapshot.ts";
import { leaseRef, type Surroundings } from "./deps.ts";
import { blankMemory } from "./memory.ts";
import type { StackObjects } from "./objects.ts";
import type { Observer } from "./observer.ts";
import { doubtsOfOwnership } from "./ownership.ts";

export interface Look {
  readonly stack: StackId;
  readonly aws: AwsClients;
  readonly timers: Timers;
  /** Members whose configuration AWS has rejected. */
  readonly refused?: ReadonlySet<string>;
  /** For plans: as things will be once the objects that move to another stack have left. */
  readonly afterMoves?: boolean;
}

/** Members that arrive this soon after a group's first count as applied together with it. */
const oneApplyMs = minutes(5);

export function subjectsOf(around: Surroundings, [first = leaseRef(around), ...rest]: readonly ObjectRef[]): Subjects {
  return [first, ...rest];
}

/** Deleting a namespace is a request to delete all that is in it. */
function confirmsDeletion({ caches }: StackObjects, candidates: readonly Member[]): boolean {
  const goesWithNamespace = ({ namespace }: Member): boolean => caches.terminatingNamespaces.get(namespace) === true;
  if (candidates.length > 0 && candidates.every(goesWithNamespace)) return true;
  return candidates.some((object) => isSet(object, confirmDeletionAnnotation));
}

function consentOf({ around }: Observer, members: readonly Member[], candidates: readonly Member[]): Consent {
  const speakers = members.length > 0 ? members : candidates;
  const stated = speakers.map((object) => statedProtection(object, around.objects.view));
  return {
    downtime: speakers.some((object) => isSet(object, allowDowntimeAnnotation)),
    keepForeignListeners: speakers.some((object) => isSet(object, keepForeignListenersAnnotation)),
    liftProtection: stated.includes(false) && !stated.includes(true),
  };
}

/** The stacks that still serve objects which specify this one. */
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
  const isPublished = ({ member, live }: Move): boolean => isPublishedOn(live, member);
  return [...moves.filter((move) => !isPublished(move)), ...moves.filter(isPublished)];
}

async function intentOf(
  observer: Observer,
  look: Look,
  wanted: WantedStack,
  { candidates, memory, translation, moves }: Pick<Situation, "candidates" | "memory" | "translation" | "moves">,
  probes: Probes,
): Promise<Intent> {
  const { settings, vpcId } = observer.around;
  const memberKeys = new Set(translation.members.map(memberKey));
  const members = candidates.filter((object) => memberKeys.has(memberKey(object)));
  const owned = ownedByEither(memory.owned, ownedBy(wanted));
  const { live, failures: unread } = await observer.details(wanted, owned, look.aws, moves.length > 0);
  const backend = usesBackendGroup(wanted) ? await observer.backendGroup.inspect(look.aws) : undefined;
  // A secret that was sent before anything was recorded cannot be known, and counts as the present one.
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
  const cause = causeOf(wanted, { inputs, settledModel: model }, memory, isEmpty(live));
  return { scene, model, inputs, unread, cause, backendGroupStep: backend?.step };
}

/** Why the stack keeps serving an object that is no member any more, if it does. */
function lingeringOf({ around, memories }: Observer, look: Look, live: LiveStack, object: Member): Wait | undefined {
  const { stack, timers, afterMoves } = look;
  if (object.isDeleting || live.balancers.length === 0) return undefined;
  const destination = around.objects.destinationOf(object);
  if (!destination) return whileUnclaimed(object, around.objects.view, memories.get(stackKey(stack))?.inputs);
  if (stackKey(destination) === stackKey(stack) || afterMoves) return undefined;
  const { endedOverlaps } = memories.get(stackKey(destination)) ?? {};
  return whileMoving(object, { stack, live, timers, settings: around.settings }, { stack: destination, endedOverlaps });
}

export async function observe(observer: Observer, look: Look): Promise<Situation> {
  const { stack, aws, timers, refused = new Set<string>() } = look;
  const { objects, context, settings } = observer.around;
  const isCached = observer.isCached(stack);
  const live = await observer.live(stack, aws);
  const stored = observer.memories.get(stackKey(stack));
  const memory = stored ?? blankMemory;
  const [moves, probes] = [await movesTo(observer, look), probesOf(aws)];
  const nowMs = context.clock.now();
  const isNew = nowMs - (memory.createdAt ?? Number.NEGATIVE_INFINITY) < oneApplyMs;
  const isProvisioning = (): boolean => isNew && !live.balancers.some((balancer) => isActive({ probes }, balancer));
  const origins = new Map(moves.map(({ member, records }) => [memberKey(member), records]));
  const input = { live, lastGood: memory.lastGood, refused, origins, isNew, isProvisioning };
  const first = await observer.translate(stack, input);
  const candidates = objects.candidates(stack);
  const isMember = (object: Member): boolean => first.members.some((member) => memberKey(member) === memberKey(object));
  const gone = candidates.filter((object) => object.finalizers.includes(finalizerOf(stack)) && !isMember(object));
  const overlaps = gone.flatMap((object) => lingeringOf(observer, look, live, object) ?? []);
  const lingering = new Set(overlaps.flatMap(({ owner }) => (owner ? memberKey(owner) : [])));
  const withLingering = lingering.size > 0 ? await observer.translate(stack, { ...input, lingering }) : first;
  const doubts = await doubtsOfOwnership(observer, stack, aws, live);
  const base = {
    ...{ stack, settings, nowMs, timers, candidates, memory, live, isCached, moves, isProvisioning },
    isPaused: context.options("paused"),
    isRecorded: stored !== undefined,
    isDeletionConfirmed: confirmsDeletion(objects, candidates),
    unclaimed: candidates.filter((object) => !isMember(object) && !objects.destinationOf(object)),
    leaving: gone.filter((object) => !lingering.has(memberKey(object))),
    bindings: observer.bindings(stack),
    waits: [...overlaps, ...doubts],
  };

  async function snapshotOf(translation: Translated, held: ReadonlySet<string>): Promise<Situation> {
    const { wanted, members } = translation;
    const wouldStrand = wanted && isDeletion(wanted) && members.length + lingering.size > 0;
    const mayAct = wanted && !wouldStrand && doubts.length === 0;
    return {
      ...base,
      translation,
      subjects: subjectsOf(observer.around, members.length > 0 ? members : candidates),
      intent: mayAct ? await intentOf(observer, look, wanted, { ...base, translation }, probes) : undefined,
      async holding(more) {
        const all = new Set([...held, ...more]);
        return snapshotOf(await observer.translate(stack, { ...input, lingering, refused: all }), all);
      },
    };
  }
  return snapshotOf(withLingering, refused);
}
