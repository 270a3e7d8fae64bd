import { describeRef, type ObjectRef } from "../../api/ref.ts";
import type { AwsClients } from "../../aws/clients.ts";
import { isAwsError } from "../../aws/errors.ts";
import { describeChange } from "../../changes/change.ts";
import { unique } from "../../common/collections.ts";
import { listInWords } from "../../common/text.ts";
import type { LeaderContext } from "../../runtime/controller.ts";
import { NotVisibleYet } from "../cloud/read-stack.ts";
import { WriteLagging } from "../cloud/write-lag.ts";
import type { DiffInput } from "../diff/input.ts";
import { managedKeysOf } from "../diff/managed-keys.ts";
import { addressesFor } from "../diff/retirement.ts";
import { awaitsCleanUp, type Step, type Wait } from "../diff/step.ts";
import { isDeletion, makesCertificates, usesBackendGroup } from "../model/desired.ts";
import type { ListenerRefusal } from "../model/listener-refusals.ts";
import { type Member, memberKey } from "../model/objects.ts";
import { ProblemError } from "../model/problem-error.ts";
import { type StackId, stackKey, stacksInFinalizers } from "../model/stack-id.ts";
import type { MemberAddresses } from "../model/status.ts";
import { runSuspendable } from "../model/suspend.ts";
import { isAllValid, ownersIn } from "../model/translation.ts";
import { sourceOf } from "../sources/index.ts";
import type { CheckedSnapshot } from "./decide/access.ts";
import { interimRecords, mayOwn, membersResponsible } from "./decide/attribution.ts";
import { type ApplyProgress, converge, type StepFailure, type StepRunner, startProgress } from "./decide/converge.ts";
import { type RefusedListeners, refusedListeners } from "./decide/listener-refusals.ts";
import { type ApplyOutcome, emptyOutcome, type ReportedFailure } from "./decide/outcome.ts";
import type { StackRecord } from "./decide/record.ts";
import { type RejectedMember, RejectedMembers } from "./decide/rejected-members.ts";
import { type DesiredState, isEmpty } from "./decide/snapshot.ts";
import { addStackFinalizer, clearAddresses, forEachMember, removeStackFinalizer } from "./members.ts";
import { writeObjects } from "./object-writes.ts";
import type { StackReader } from "./reader.ts";
import type { StepExecutor } from "./step-executor.ts";

/** What the leader writes a stack with. */
export interface ApplyDeps {
  readonly reader: StackReader;
  readonly stepExecutor: StepExecutor;
  readonly leader: LeaderContext;
}

/** How one reconcile reads while it writes. */
export interface ApplyReads {
  readonly aws: AwsClients;
  /** The stack as it is now, with these members as they were last applied. */
  retranslate(rejected: ReadonlySet<string>): Promise<CheckedSnapshot>;
}

type Actionable = CheckedSnapshot & { readonly desiredState: DesiredState };

interface Attempt {
  readonly snapshot: Actionable;
  /** As the run left it. */
  readonly diffInput: DiffInput;
  readonly run: ApplyProgress;
}

/** How long a deleted object waits for the shared group, which the periodic resync deletes in any case. */
const longestBackendWaitMs = 120_000;

/** AWS's answer shows that what was read of the stack is out of date, or may be. */
function outdatesRead(error: unknown): boolean {
  if (!isAwsError(error)) return !(error instanceof ProblemError || error instanceof WriteLagging);
  const contradicts =
    /^(PriorityInUse|ResourceInUse|DependencyViolation|OperationNotPermitted|InvalidPermission\.|InvalidSecurityGroup)|Duplicate/;
  // What is gone has no tags, so a policy that requires them denies the call.
  return ["unavailable", "not-found", "denied"].includes(error.kind) || contradicts.test(error.code);
}

/** The edit that moves an object away has yet to take effect here while that object is still served. */
function settledInputs({ desiredState, record, waits }: Actionable): DesiredState["inputs"] {
  const moving = new Set(waits.flatMap(({ owner }) => (owner ? describeRef(owner) : [])));
  return {
    ...desiredState.inputs,
    ...Object.fromEntries(Object.entries(record.inputs).filter(([name]) => moving.has(name))),
  };
}

/** A narrowing shows only until it is applied, so it is recorded for as long as its overlap lasts. */
function endedOverlapsOf({ record, access, live, candidates }: Actionable): string[] | undefined {
  const moving = candidates.filter((object) => stacksInFinalizers(object).length > 1).map(memberKey);
  const lasting = new Set([...moving, ...(live.balancers.length > 1 ? live.balancers.map(({ arn }) => arn) : [])]);
  const ended = unique([
    ...(record.endedOverlaps ?? []).filter((one) => lasting.has(one)),
    ...(access?.endedOverlaps ?? []),
  ]);
  return ended.length > 0 ? ended : undefined;
}

/** While they are unread none is made or deleted, so the record stands. */
function certificateRecord({ desired, live }: Pick<DiffInput, "desired" | "live">): Partial<StackRecord> {
  return live.certificates
    ? { hasCertificates: makesCertificates(desired) || live.certificates.length > 0 || undefined }
    : {};
}

const isAtQuota = (error: unknown): boolean => isAwsError(error) && error.kind === "quota";

const isMissing = (error: unknown): boolean => isAwsError(error) && error.kind === "not-found";

const isRejection = (error: unknown): boolean =>
  error instanceof ProblemError || (isAwsError(error) && ["invalid", "quota", "not-found"].includes(error.kind));

/** One run of the diff's phases for one stack. It tries again without the members that AWS rejects. */
export class StackApplier {
  readonly #applyDeps: ApplyDeps;
  readonly #reads: ApplyReads;
  readonly #first: Actionable;
  readonly #stack: StackId;
  readonly #rejections = new RejectedMembers();
  readonly #refusedListeners: RefusedListeners[] = [];
  readonly #retained = new Set<string>();
  readonly #done: Step[] = [];
  #outcome = emptyOutcome;
  #adjustments = { atQuota: false, skipWarmUp: false };
  #hasReread = false;
  #wroteInVain = false;
  /** An attempt wrote before it was rejected, and a later one wrote too, as it must to undo that. */
  #hasBacktracked = false;
  #rejectedForQuota = false;

  constructor(applyDeps: ApplyDeps, reads: ApplyReads, first: Actionable) {
    this.#applyDeps = applyDeps;
    this.#reads = reads;
    this.#first = first;
    this.#stack = first.stack;
  }

  /** @param backedOff rejections that stand without another try */
  async run(backedOff: readonly RejectedMember[]): Promise<ApplyOutcome> {
    try {
      await this.#run(backedOff);
      const backtracked = this.#hasBacktracked ? this.#rejections.proven.filter(({ step }) => step) : [];
      return { ...this.#outcome, backtracked };
    } catch (error) {
      return { ...this.#outcome, abortedBy: { error } };
    }
  }

  async #run(backedOff: readonly RejectedMember[]): Promise<void> {
    const { reader, leader } = this.#applyDeps;
    const first = this.#first;
    const members = first.candidates.filter((object) =>
      first.translation.members.some((one) => memberKey(one) === memberKey(object)),
    );
    for (const member of members) {
      try {
        if (!(await addStackFinalizer(leader, this.#stack, member))) return this.#note({ againInMs: 0 });
      } catch (error) {
        this.#rejections.add([member], { error }, true);
      }
    }
    const { desired } = first.desiredState.diffInput;
    const records = members.flatMap((member) => sourceOf(member).beforeApply?.(member, desired) ?? []);
    // A web ACL does not wait for them.
    this.#fail(await writeObjects(leader, records));
    this.#rejections.carryOver(backedOff);
    for (const { member } of backedOff) this.#retainGroupsOf(member, first.desiredState);
    if (isDeletion(first.desiredState.diffInput.desired) && first.record.settledModel) {
      await reader.records.update(stackKey(this.#stack), { settledModel: undefined });
    }
    const last = await this.#attemptUntilDone();
    this.#fail(this.#rejections.proven.map(({ error, step, member }) => ({ error, step, owners: [member] })));
    for (const { error, step, listeners } of this.#refusedListeners)
      this.#fail([{ error, step, owners: unique(listeners.map(({ parent }) => parent)) }]);
    this.#note({ refusedListeners: this.#refusedListeners });
    if (last) await this.#finish(last.snapshot, last.diffInput, last.run);
  }

  /** The last attempt that ran to its end, unless a later one failed with no member at fault. */
  async #attemptUntilDone(): Promise<Attempt | undefined> {
    const first = this.#first;
    const rejected = this.#rejections.members;
    const observeAgain = (): Promise<CheckedSnapshot> => this.#reads.retranslate(rejected);
    for (let snapshot = rejected.size > 0 ? await observeAgain() : first; ; snapshot = await observeAgain()) {
      const { desiredState } = snapshot;
      const attempt = desiredState && (await this.#attempt({ ...snapshot, desiredState }));
      if (attempt?.run.stoppedBy) {
        if (!this.#recoverFrom(attempt.run.stoppedBy, attempt)) return undefined;
      } else {
        const oldRulesServe = attempt?.run.waits.some(({ oldRules }) => oldRules) ?? true;
        if (!oldRulesServe) await this.#store({ lastGood: snapshot.translation.lastGood });
        if (!this.#rejections.tryNext()) return attempt;
      }
    }
  }

  get #listenerRefusals(): ListenerRefusal[] {
    return this.#refusedListeners.map(({ refusal }) => refusal);
  }

  #runner({ cause }: DesiredState): StepRunner {
    const runner = this.#applyDeps.stepExecutor.runner({
      stack: stackKey(this.#stack),
      cause,
      subject: this.#first.subjects[0],
    });
    return {
      ...runner,
      perform: (step) => {
        this.#note({ hasWritten: true });
        return runner.perform(step);
      },
    };
  }

  async #attempt(snapshot: Actionable): Promise<Attempt> {
    const { desiredState, translation, record } = snapshot;
    const [{ reader }, { aws }] = [this.#applyDeps, this.#reads];
    const { desired, owned, live } = desiredState.diffInput;
    const runner = this.#runner(this.#first.desiredState);
    // Stored first, so that a crash half way forgets nothing that was set.
    if (desiredState.model !== record.settledModel) {
      const lastGood = interimRecords(translation, record.lastGood);
      const appliedModel = record.appliedModel === desiredState.model ? desiredState.model : undefined;
      const createdAt = isEmpty(live) ? reader.deps.context.clock.now() : record.createdAt;
      await this.#store({
        ...record,
        owned,
        lastGood,
        createdAt,
        secretDigests: live.secretDigests,
        settledModel: undefined,
        appliedModel,
      });
    }
    const endedOverlaps = endedOverlapsOf(snapshot);
    const { definitions } = snapshot;
    await this.#store({ endedOverlaps, definitions, ...certificateRecord(desiredState.diffInput) });
    const backendGroupId = usesBackendGroup(desired)
      ? await reader.backendGroup.ensure(aws, runner.perform)
      : undefined;
    const diffInput = {
      ...desiredState.diffInput,
      ...this.#adjustments,
      backendGroupId,
      endedOverlaps,
      retained: this.#retained,
      listenerRefusals: this.#listenerRefusals,
    };
    const run = startProgress(live);
    try {
      await converge(diffInput, runner, run);
    } finally {
      const isOutdated = [...run.failures, run.stoppedBy].some((failure) => failure && outdatesRead(failure.error));
      reader.setLive(this.#stack, isOutdated ? undefined : run.live);
      this.#hasBacktracked ||= run.done.length > 0 && this.#wroteInVain;
      this.#wroteInVain ||= run.done.length > 0 && run.stoppedBy !== undefined;
      this.#done.push(...run.done);
      this.#note({ last: { translation, live: run.live } });
      await this.#store({ secretDigests: run.live.secretDigests, ...certificateRecord({ desired, live: run.live }) });
    }
    return { snapshot, diffInput: { ...diffInput, live: run.live }, run };
  }

  /** True when the same desired state is worth another attempt, from a fresh read or in another order. */
  #findAnotherWay({ step, error }: StepFailure): boolean {
    const { reader } = this.#applyDeps;
    // The repeat of a deletion whose reply was lost is denied.
    const mayBeDone = step.action === "delete" && isAwsError(error) && error.kind === "denied";
    if ((isRejection(error) || mayBeDone) && outdatesRead(error) && !this.#hasReread) {
      this.#hasReread = true;
      reader.backendGroup.forget();
      reader.facts.clear();
      return true;
    }
    if (!isRejection(error)) return false;
    const before = this.#adjustments;
    const [atQuota, skipWarmUp] = [
      before.atQuota || isAtQuota(error),
      before.skipWarmUp || (step.role === "warm-up" && !isMissing(error)),
    ];
    this.#adjustments = { atQuota, skipWarmUp };
    return atQuota !== before.atQuota || skipWarmUp !== before.skipWarmUp;
  }

  /** True when another attempt can get further. */
  #recoverFrom({ step, error }: StepFailure, { snapshot, run }: Attempt): boolean {
    const { translation, leaving, record, desiredState } = snapshot;
    if (error instanceof NotVisibleYet) throw error;
    if (this.#findAnotherWay({ step, error })) return true;
    const isQuota = isAtQuota(error);
    const refused =
      isAwsError(error) &&
      isRejection(error) &&
      refusedListeners(step, error, translation.report, run.live, this.#listenerRefusals);
    if (refused) {
      this.#refusedListeners.push(refused);
      this.#rejectedForQuota ||= isQuota;
      return true;
    }
    const hasNeighbours =
      ownersIn(translation).length + leaving.length > 1 && desiredState.diffInput.live.balancers.length > 0;
    const mayIsolate = isRejection(error) && (hasNeighbours || (step.owner && ownersIn(translation).length > 1));
    const responsible = mayIsolate ? membersResponsible(step, translation, record.lastGood) : [];
    if (responsible.length === 0) this.#fail([{ error, step }]);
    this.#rejections.add(responsible, { step, error }, step.owner !== undefined && !isQuota);
    for (const member of responsible) this.#retainGroupsOf(member, desiredState);
    this.#rejectedForQuota ||= isQuota;
    return responsible.length > 0;
  }

  /** A rejected member's new target groups stay, or each retry would make and delete them. */
  #retainGroupsOf(member: ObjectRef, { diffInput }: DesiredState): void {
    for (const { owner, resourceId } of diffInput.desired.targetGroups) {
      if (memberKey(owner) === memberKey(member)) this.#retained.add(resourceId);
    }
  }

  async #finish(snapshot: Actionable, diffInput: DiffInput, run: ApplyProgress): Promise<void> {
    const { desiredState, translation } = snapshot;
    const waits = [...run.waits, ...(await this.#findAddresses(snapshot, diffInput))];
    this.#note({ waits });
    this.#note({ ranToEnd: true });
    this.#fail([...run.failures, ...desiredState.unread.map((error) => ({ error }))]);
    if (this.#rejectedForQuota && this.#done.some(({ action }) => action === "delete")) this.#note({ againInMs: 0 });
    this.#announceRepairs(desiredState);

    const isComplete = this.#outcome.failures.length === 0;
    const isSettled = isComplete && waits.every(({ until }) => until === "edit");
    const isApplied = isComplete && waits.every((wait) => wait.until === "edit" || awaitsCleanUp(wait));
    if (isApplied) await this.#store({ appliedModel: isSettled ? undefined : desiredState.model });
    if (isSettled) {
      // An invalid member's desired state is unknown, so what it may have set is not forgotten.
      const owned = isAllValid(translation) ? managedKeysOf(diffInput.desired) : diffInput.owned;
      const inputs = settledInputs(snapshot);
      await this.#store({ owned, settledModel: desiredState.model, inputs, isDeletionHeld: undefined });
    }
    const oldRules = waits.flatMap((wait) => wait.oldRules ?? []);
    const leaving = snapshot.leaving.filter((object) => !mayOwn(snapshot.record.lastGood[memberKey(object)], oldRules));
    await this.#releaseLeaving({ ...snapshot, leaving }, diffInput);
  }

  /** A member is released once its rules are deleted. The last one waits until nothing of the stack is left. */
  async #releaseLeaving(snapshot: Actionable, diffInput: DiffInput): Promise<void> {
    const { leader, reader } = this.#applyDeps;
    const { desiredState, leaving } = snapshot;
    const isLast = isDeletion(diffInput.desired);
    if (isLast && diffInput.live.balancers.length > 0) return;
    const hostnames = snapshot.live.balancers.map(({ dnsName }) => dnsName);
    const cleared = await this.#forEach(leaving, (object) =>
      clearAddresses(leader, reader.deps.objects, object, hostnames),
    );
    if (isLast && !(isEmpty(diffInput.live) && diffInput.live.bindings.length === 0)) return;
    const mayRelease = usesBackendGroup(diffInput.desired) || (await this.#releaseBackendGroup(desiredState));
    if (isLast && !mayRelease) return;
    const released = await this.#forEach(cleared, (object) => removeStackFinalizer(leader, this.#stack, object));
    if (isLast && released.length === leaving.length) await reader.records.set(stackKey(this.#stack), undefined);
  }

  /** Gives the waits of the members whose address is not ready to be published. */
  async #findAddresses({ translation, candidates }: Actionable, diffInput: DiffInput): Promise<Wait[]> {
    const [waits, addresses]: [Wait[], MemberAddresses[]] = [[], []];
    const valid = candidates.filter((object) => translation.valid.has(memberKey(object)));
    await this.#forEach(valid, async (member) => {
      const found = await runSuspendable(() => addressesFor(diffInput, member));
      if ("kind" in found) waits.push(found);
      else addresses.push({ member, addresses: found });
    });
    this.#note({ addresses });
    return waits;
  }

  #announceRepairs({ cause }: DesiredState): void {
    if (cause.kind !== "drift" || this.#done.length === 0) return;
    const { leader } = this.#applyDeps;
    const message = `Someone else had changed this object's resources. Repaired: ${listInWords(this.#done.map(describeChange), "and", 4)}. To keep such a change, make it on this object.`;
    const owners = this.#done.flatMap(({ owner }) => owner ?? this.#first.subjects[0]);
    for (const owner of new Map(owners.map((one) => [memberKey(one), one])).values()) {
      leader.reporter.warn(owner, "DriftRepaired", message);
    }
  }

  /** False while it is worth waiting for. */
  async #releaseBackendGroup(desiredState: DesiredState): Promise<boolean> {
    const [{ reader }, { timers }] = [this.#applyDeps, this.#first];
    if (reader.deps.context.options("paused")) return true;
    const isNeeded = (): boolean => reader.isBackendGroupNeeded(stackKey(this.#stack));
    const wait = await reader.backendGroup.release(this.#reads.aws, isNeeded, this.#runner(desiredState).perform);
    if (!wait || wait.patienceMs === 0 || timers.elapsedMs("backend group") >= longestBackendWaitMs) return true;
    this.#note({ awaitsBackendGroup: true });
    return false;
  }

  async #store(change: Partial<StackRecord>): Promise<void> {
    if (!isDeletion(this.#first.desiredState.diffInput.desired))
      await this.#applyDeps.reader.records.update(stackKey(this.#stack), change);
  }

  /** Gives the objects for which `work` succeeded. */
  async #forEach(objects: readonly Member[], work: (object: Member) => Promise<void>): Promise<Member[]> {
    const { done, failures } = await forEachMember(objects, work);
    this.#fail(failures);
    return done;
  }

  #fail(failures: readonly ReportedFailure[]): void {
    this.#note({ failures: [...this.#outcome.failures, ...failures] });
  }

  #note(change: Partial<ApplyOutcome>): void {
    this.#outcome = { ...this.#outcome, ...change };
  }
}
