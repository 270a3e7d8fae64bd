// Reads one stack: its objects, its resources in AWS and its stored record. It translates the objects, and writes
// nothing.

import { describeRef, type ObjectRef } from "../../api/ref.ts";
import type { AwsClients } from "../../aws/clients.ts";
import { minutes } from "../../common/clock.ts";
import { unique } from "../../common/collections.ts";
import type { Timers } from "../../common/timers.ts";
import { statusReadsOf } from "../cloud/status-reads.ts";
import { nextSequence } from "../cloud/suspending-cache.ts";
import { desiredSecretDigests } from "../diff/actions.ts";
import { type DiffInput, isActive, type Overrides, type StatusReads } from "../diff/input.ts";
import { managedKeysOf, mergeManagedKeys } from "../diff/managed-keys.ts";
import type { LiveBinding, Wait } from "../diff/step.ts";
import type { ClusterView } from "../model/cluster-view.ts";
import { type DesiredStack, isDeletion, makesCertificates, usesBackendGroup } from "../model/desired.ts";
import type { LiveStack } from "../model/live.ts";
import {
  allowDowntimeAnnotation,
  confirmDeletionAnnotation,
  keepForeignListenersAnnotation,
  type Member,
  memberKey,
  type SourceObject,
} from "../model/objects.ts";
import { isPublishedOn } from "../model/published.ts";
import { describeStack, finalizerOf, type StackId, stackKey, stacksInFinalizers } from "../model/stack-id.ts";
import { runSuspendable } from "../model/suspend.ts";
import { type Departure, ownersIn, type TranslationInput } from "../model/translation.ts";
import { deletionProtectionOf, isSet } from "../sources/index.ts";
import { backendGroupName } from "./backend-group.ts";
import { withCertificates } from "./certificates.ts";
import { causeOf, inputsOf, modelDigest } from "./decide/cause.ts";
import { type Place, whileDeparting } from "./decide/departures.ts";
import { plannedSecurityGroupId } from "./decide/forecast.ts";
import { whileMoving, whileUnclaimed } from "./decide/former-members.ts";
import { unprovenDeletion } from "./decide/holds.ts";
import { emptyStackRecord } from "./decide/record.ts";
import {
  type DesiredState,
  isEmpty,
  type Move,
  type StackSnapshot,
  type Subjects,
  type Translated,
} from "./decide/snapshot.ts";
import type { Losses } from "./definitions.ts";
import { type BalancingDeps, leaseRef } from "./deps.ts";
import type { StackObjects } from "./objects.ts";
import { ownershipConflicts } from "./ownership.ts";
import type { StackReader } from "./reader.ts";

export interface ObserveOptions {
  readonly stack: StackId;
  readonly aws: AwsClients;
  readonly timers: Timers;
  /** Members whose configuration AWS has rejected. */
  readonly rejected?: ReadonlySet<string>;
  /** For plans: as things will be once the objects that move to another stack have left. */
  readonly afterMoves?: boolean;
}

/** Members that arrive this soon after a group's first count as applied together with it. */
const oneApplyMs = minutes(5);

export function subjectsOf(deps: BalancingDeps, [first = leaseRef(deps), ...rest]: readonly ObjectRef[]): Subjects {
  return [first, ...rest];
}

/** Deleting a namespace is a request to delete all that is in it. */
function confirmsDeletion({ caches }: StackObjects, candidates: readonly Member[]): boolean {
  const goesWithNamespace = ({ namespace }: Member): boolean => caches.terminatingNamespaces.get(namespace) === true;
  if (candidates.length > 0 && candidates.every(goesWithNamespace)) return true;
  return candidates.some((object) => isSet(object, confirmDeletionAnnotation));
}

function overridesOf(
  view: ClusterView,
  members: readonly Member[],
  candidates: readonly Member[],
  contributors: readonly SourceObject[] = [],
): Overrides {
  const impatient = contributors.filter((object) => isSet(object, allowDowntimeAnnotation)).map(memberKey);
  const deciding = members.length > 0 ? members : candidates;
  const explicit = deciding.map((object) => deletionProtectionOf(object, view));
  return {
    downtime: deciding.some((object) => isSet(object, allowDowntimeAnnotation)),
    downtimeOf: impatient.length > 0 ? impatient.sort() : undefined,
    keepForeignListeners: deciding.some((object) => isSet(object, keepForeignListenersAnnotation)),
    liftProtection: explicit.includes(false) && !explicit.includes(true),
  };
}

/** The stacks that still serve objects which specify this one. */
async function movesTo(reader: StackReader, { stack, aws }: ObserveOptions): Promise<Move[]> {
  const { objects } = reader.deps;
  const isHere = (other: StackId | undefined): boolean => other !== undefined && stackKey(other) === stackKey(stack);
  const origins = objects.candidates(stack).flatMap((member) => {
    const others = stacksInFinalizers(member).filter((other) => !isHere(other));
    const arrives = others.length > 0 && !member.isDeleting && isHere(objects.destinationOf(member));
    return arrives ? others.map((origin) => ({ member, origin })) : [];
  });
  const lives = new Map<string, LiveStack>();
  const moves: Move[] = [];
  for (const { member, origin } of origins) {
    const key = stackKey(origin);
    const live = lives.get(key) ?? (await reader.peek(origin, aws));
    lives.set(key, live);
    moves.push({ member, live, records: reader.records.get(key)?.lastGood ?? {} });
  }
  // Where a member has moved twice, its clients are where its address leads.
  const isPublished = ({ member, live }: Move): boolean => isPublishedOn(live, member);
  return [...moves.filter((move) => !isPublished(move)), ...moves.filter(isPublished)];
}

async function desiredStateOf(
  reader: StackReader,
  options: ObserveOptions,
  desired: DesiredStack,
  snapshot: Pick<StackSnapshot, "candidates" | "record" | "translation" | "moves" | "live">,
  statusReads: StatusReads,
): Promise<DesiredState> {
  const { candidates, record, translation, moves } = snapshot;
  const { settings, vpcId } = reader.deps;
  const memberKeys = new Set(translation.members.map(memberKey));
  const members = candidates.filter((object) => memberKeys.has(memberKey(object)));
  const owned = mergeManagedKeys(record.owned, managedKeysOf(desired));
  const isFirst = !snapshot.live.certificatesUnread && makesCertificates(desired);
  const { certificatesUnread } = isFirst
    ? await withCertificates(reader, desired.id, options.aws, true)
    : snapshot.live;
  const details = await reader.details(desired, owned, options.aws, moves.length > 0);
  const [live, unread] = [{ ...details.live, certificatesUnread }, details.failures.concat(certificatesUnread ?? [])];
  const backend = usesBackendGroup(desired) ? await reader.backendGroup.inspect(options.aws) : undefined;
  // A secret that was sent before anything was recorded cannot be known, and counts as the present one.
  const secretDigests = Object.entries(desiredSecretDigests(desired)).flatMap(([route, digest]) => {
    const sent = record.secretDigests[route] ?? digest;
    return sent ? [[route, sent]] : [];
  });
  const overrides = overridesOf(
    reader.deps.objects.viewFor(options.stack),
    members,
    candidates,
    translation.contributors,
  );
  const diffInput: DiffInput = {
    desired,
    live: { ...live, bindings: reader.bindings(options.stack), secretDigests: Object.fromEntries(secretDigests) },
    members: translation.members,
    settings,
    vpcId,
    backendGroupId: backend && (backend.id ?? plannedSecurityGroupId(backendGroupName(settings.cluster))),
    owned,
    overrides,
    retained: new Set(),
    formerGroups: unique(moves.flatMap((move) => move.live.targetGroups)),
    endedOverlaps: record.endedOverlaps,
    barredGroups: translation.barredGroups,
    atQuota: false,
    skipWarmUp: false,
    statusReads,
    elapsedMs: options.timers.elapsedMs,
  };
  const [model, inputs] = [
    modelDigest(desired, overrides),
    inputsOf([...translation.members, ...translation.consulted]),
  ];
  const cause = causeOf(desired, { inputs, settledModel: model }, record, isEmpty(live));
  return { diffInput, model, inputs, unread, cause, backendGroupStep: backend?.step };
}

/** Why the stack keeps serving an object that is no member any more, if it does. */
function whyStillServed(
  { deps, records }: StackReader,
  options: ObserveOptions,
  live: LiveStack,
  object: Member,
): Wait | undefined {
  const { stack, timers, afterMoves } = options;
  if (object.isDeleting || live.balancers.length === 0) return undefined;
  const destination = deps.objects.destinationOf(object);
  if (!destination) return whileUnclaimed(object, deps.objects.view, records.get(stackKey(stack))?.inputs);
  if (stackKey(destination) === stackKey(stack) || afterMoves) return undefined;
  const { endedOverlaps } = records.get(stackKey(destination)) ?? {};
  return whileMoving(object, { stack, live, timers, settings: deps.settings }, { stack: destination, endedOverlaps });
}

/** Why the stack keeps serving contributors that have left it. */
async function whyStillContributing(
  reader: StackReader,
  { stack, aws, timers, afterMoves }: ObserveOptions,
  departures: readonly Departure[],
  statusReads: StatusReads,
): Promise<Wait[]> {
  const { objects, settings } = reader.deps;
  const placeOf = async (id: StackId): Promise<Place> => ({
    live: await reader.peek(id, aws),
    bindings: reader.bindings(id),
    records: reader.records.get(stackKey(id))?.lastGood ?? {},
    members: objects.candidates(id),
  });
  const waits: Wait[] = [];
  for (const departure of afterMoves ? [] : departures) {
    const places = { from: await placeOf(stack), to: departure.destination && (await placeOf(departure.destination)) };
    const wait = await runSuspendable(() =>
      whileDeparting(departure, places, { stack, timers, settings, statusReads }),
    );
    if (wait) waits.push(wait);
  }
  return waits;
}

function ofBindings(bindings: readonly LiveBinding[]): Pick<TranslationInput, "backends" | "customBindings"> {
  const custom = bindings.filter(({ spec }) => spec.nodeSelector || spec.multiClusterTargetGroup);
  return {
    backends: new Map(
      bindings.map(({ namespace, spec }) => [spec.targetGroupARN ?? "", { ...spec.serviceRef, namespace }]),
    ),
    customBindings: new Set(custom.flatMap(({ spec }) => spec.targetGroupARN ?? [])),
  };
}

export async function observe(reader: StackReader, options: ObserveOptions): Promise<StackSnapshot> {
  const { stack, aws, timers, rejected = new Set<string>() } = options;
  const { objects, context, settings } = reader.deps;
  const isCached = reader.isCached(stack);
  const live = await withCertificates(reader, stack, aws);
  const servingFacts = await reader.facts.serving(live);
  const stored = reader.records.get(stackKey(stack));
  const record = stored ?? emptyStackRecord;
  const [moves, statusReads] = [await movesTo(reader, options), statusReadsOf(aws)];
  const nowMs = context.clock.now();
  const isNew = nowMs - (record.createdAt ?? Number.NEGATIVE_INFINITY) < oneApplyMs;
  const isProvisioning = (): boolean =>
    isNew && !live.balancers.some((balancer) => isActive({ statusReads }, balancer));
  const origins = new Map(moves.map(({ member, records }) => [memberKey(member), records]));
  const startedAt = nextSequence();
  const known = { [describeStack(stack)]: undefined, ...record.definitions };
  const losses = (): Losses =>
    live.balancers.length === 0 || confirmsDeletion(objects, objects.candidates(stack))
      ? { all: new Set(), unproven: new Map() }
      : reader.definitions.lostAmong(known, startedAt);
  const lost = (): Set<string> => losses().all;
  const input = {
    live,
    lastGood: record.lastGood,
    rejected,
    origins,
    isNew,
    isProvisioning,
    lost,
    unproven: () => losses().unproven,
    ...ofBindings(reader.bindings(stack)),
    ownedTags: record.owned.tags,
  };
  const first = await reader.translate(stack, input);
  const candidates = objects.candidates(stack);
  const isMember = (object: Member): boolean => first.members.some((member) => memberKey(member) === memberKey(object));
  const gone = candidates.filter((object) => object.finalizers.includes(finalizerOf(stack)) && !isMember(object));
  const overlaps = [
    ...gone.flatMap((object) => whyStillServed(reader, options, live, object) ?? []),
    ...(await whyStillContributing(reader, options, first.departures ?? [], statusReads)),
  ];
  const formerMembers = new Set(overlaps.flatMap(({ owner }) => (owner ? memberKey(owner) : [])));
  const withFormerMembers = formerMembers.size > 0 ? await reader.translate(stack, { ...input, formerMembers }) : first;
  const conflicts = await ownershipConflicts(reader, stack, aws, live);
  const base = {
    ...{ stack, settings, nowMs, timers, candidates, record, live, isCached, moves, isProvisioning },
    servingFacts,
    isPaused: context.options("paused"),
    isRecorded: stored !== undefined,
    isDeletionConfirmed: confirmsDeletion(objects, candidates),
    unclaimed: candidates.filter((object) => !isMember(object) && !objects.destinationOf(object)),
    leaving: gone.filter((object) => !formerMembers.has(memberKey(object))),
    bindings: reader.bindings(stack),
    waits: [...overlaps, ...conflicts],
  };

  async function snapshotOf(translation: Translated, held: ReadonlySet<string>): Promise<StackSnapshot> {
    const { desired, members } = translation;
    const wouldStrand = desired && isDeletion(desired) && members.length + formerMembers.size > 0;
    const shaping = [...ownersIn(translation), ...translation.consulted];
    const { all, unproven, definitions } = await runSuspendable(() => ({
      ...losses(),
      definitions: reader.definitions.recordOf(shaping, lost(), record.definitions, startedAt),
    }));
    const isAbandoned = all.has(describeStack(stack)) && !unproven.has(describeStack(stack));
    // A configuration that is deleted while it is in use stays in force.
    for (const object of unproven.size > 0 ? shaping : []) unproven.delete(describeRef(object));
    const mayAct = desired && !wouldStrand && !all.has(describeStack(stack)) && conflicts.length === 0;
    return {
      ...base,
      ...{ translation, isAbandoned, definitions },
      waits: [...base.waits, ...(unproven.size > 0 ? [unprovenDeletion(unproven, candidates[0])] : [])],
      subjects: subjectsOf(reader.deps, members.length > 0 ? members : candidates),
      desiredState: mayAct
        ? await desiredStateOf(reader, options, desired, { ...base, translation }, statusReads)
        : undefined,
      async holding(more) {
        const all = new Set([...held, ...more]);
        return snapshotOf(await reader.translate(stack, { ...input, formerMembers, rejected: all }), all);
      },
    };
  }
  return snapshotOf(withFormerMembers, rejected);
}
