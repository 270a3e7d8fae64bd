import { describeRef, type ObjectRef } from "../../api/ref.ts";
import type { AwsClients } from "../../aws/clients.ts";
import { isAwsError } from "../../aws/errors.ts";
import { describeChange } from "../../changes/change.ts";
import { unique } from "../../common/collections.ts";
import { listInWords } from "../../common/text.ts";
import type { LeaderContext } from "../../runtime/controller.ts";
import { NotVisibleYet } from "../cloud/read-stack.ts";
import { WriteLagging } from "../cloud/write-lag.ts";
import { ownedBy } from "../diff/owned.ts";
import { addressesFor } from "../diff/retirement.ts";
import type { Scene } from "../diff/scene.ts";
import { awaitsCleanUp, type Step, type Wait } from "../diff/step.ts";
import { type Member, memberKey } from "../model/objects.ts";
import { ProblemError } from "../model/problem-error.ts";
import { type StackId, stackKey, stacksHolding } from "../model/stack-id.ts";
import { resolving } from "../model/suspend.ts";
import { isDeletion, usesBackendGroup } from "../model/wanted.ts";
import type { CheckedSnapshot } from "./decide/access.ts";
import { culpritsOf, mayOwn, recordsMidway } from "./decide/blame.ts";
import { converge, type Failure, type Run, type StepRunner, startRun } from "./decide/converge.ts";
import { emptyOutcome, type MemberAddresses, type Outcome, type ReportedFailure } from "./decide/outcome.ts";
import { type Refusal, Refusals } from "./decide/refusals.ts";
import { type Intent, isEmpty } from "./decide/snapshot.ts";
import { claim, forEachMember, release, withdraw } from "./members.ts";
import type { StackMemory } from "./memory.ts";
import type { Observer } from "./observer.ts";
import type { Performer } from "./performer.ts";

/** What the leader writes a stack with. */
export interface ApplyDeps {
  readonly observer: Observer;
  readonly performer: Performer;
  readonly term: LeaderContext;
}

/** How one reconcile reads while it writes. */
export interface ApplyReads {
  readonly aws: AwsClients;
  /** The stack as it is now, with these members as they were last applied. */
  retranslate(refused: ReadonlySet<string>): Promise<CheckedSnapshot>;
}

type Actionable = CheckedSnapshot & { readonly intent: Intent };

interface Attempt {
  readonly situation: Actionable;
  /** As the run left it. */
  readonly scene: Scene;
  readonly run: Run;
}

/** How long a deleted object waits for the shared group, which the sweep deletes in any case. */
const longestBackendWaitMs = 120_000;

/** AWS's answer shows that what was read of the stack is out of date, or may be. */
function outdatesRead(error: unknown): boolean {
  if (!isAwsError(error)) return !(error instanceof ProblemError || error instanceof WriteLagging);
  const contradicts =
    /^(PriorityInUse|ResourceInUse|DependencyViolation|OperationNotPermitted|InvalidPermission\.|InvalidSecurityGroup)|Duplicate/;
  // What is gone has no tags, so a policy that asks for them denies the call.
  return ["unavailable", "not-found", "denied"].includes(error.kind) || contradicts.test(error.code);
}

/** The edit that moves an object away has yet to take effect here while that object is still served. */
function settledInputs({ intent, memory, waits }: Actionable): Intent["inputs"] {
  const moving = new Set(waits.flatMap(({ owner }) => (owner ? describeRef(owner) : [])));
  return {
    ...intent.inputs,
    ...Object.fromEntries(Object.entries(memory.inputs).filter(([name]) => moving.has(name))),
  };
}

/** A narrowing shows only until it is applied, so it is remembered for as long as its overlap lasts. */
function endedOverlapsOf({ stack, memory, access, live, candidates }: Actionable): string[] | undefined {
  const moving = candidates.filter((object) => stacksHolding(stack.source, object).length > 1).map(memberKey);
  const lasting = new Set([...moving, ...(live.balancers.length > 1 ? live.balancers.map(({ arn }) => arn) : [])]);
  const ended = unique([
    ...(memory.endedOverlaps ?? []).filter((one) => lasting.has(one)),
    ...(access?.endedOverlaps ?? []),
  ]);
  return ended.length > 0 ? ended : undefined;
}

const isAtQuota = (error: unknown): boolean => isAwsError(error) && error.kind === "quota";

const isMissing = (error: unknown): boolean => isAwsError(error) && error.kind === "not-found";

const isRefusal = (error: unknown): boolean =>
  error instanceof ProblemError || (isAwsError(error) && ["invalid", "quota", "not-found"].includes(error.kind));

/** One run of the diff's phases for one stack. It tries again without the members that AWS rejects. */
export class Pass {
  readonly #deps: ApplyDeps;
  readonly #reads: ApplyReads;
  readonly #first: Actionable;
  readonly #stack: StackId;
  readonly #refusals = new Refusals();
  readonly #retained = new Set<string>();
  readonly #done: Step[] = [];
  #outcome = emptyOutcome;
  #hindsight = { atQuota: false, skipWarmUp: false };
  #hasReread = false;
  #wroteInVain = false;
  /** An attempt wrote before it was rejected, and a later one wrote too, as it must to undo that. */
  #hasBacktracked = false;
  #refusedForQuota = false;

  constructor(deps: ApplyDeps, reads: ApplyReads, first: Actionable) {
    this.#deps = deps;
    this.#reads = reads;
    this.#first = first;
    this.#stack = first.stack;
  }

  /** @param backedOff rejections that stand without another try */
  async run(backedOff: readonly Refusal[]): Promise<Outcome> {
    try {
      await this.#run(backedOff);
      const backtracked = this.#hasBacktracked ? this.#refusals.proven.filter(({ step }) => step) : [];
      return { ...this.#outcome, backtracked };
    } catch (error) {
      return { ...this.#outcome, abortedBy: { error } };
    }
  }

  async #run(backedOff: readonly Refusal[]): Promise<void> {
    const { observer, term } = this.#deps;
    const first = this.#first;
    const members = first.candidates.filter((object) =>
      first.translation.members.some((one) => memberKey(one) === memberKey(object)),
    );
    for (const member of members) {
      try {
        if (!(await claim(term, this.#stack, member))) return this.#note({ againInMs: 0 });
      } catch (error) {
        this.#refusals.add([member], { error }, true);
      }
    }
    this.#refusals.carryOver(backedOff);
    for (const { member } of backedOff) this.#retainGroupsOf(member, first.intent);
    if (isDeletion(first.intent.scene.wanted) && first.memory.settledModel) {
      await observer.memories.update(stackKey(this.#stack), { settledModel: undefined });
    }
    const last = await this.#attemptUntilDone();
    this.#fail(this.#refusals.proven.map(({ error, step, member }) => ({ error, step, owners: [member] })));
    if (last) await this.#finish(last.situation, last.scene, last.run);
  }

  /** The last attempt that ran to its end, unless a later one failed with no member to blame. */
  async #attemptUntilDone(): Promise<Attempt | undefined> {
    const first = this.#first;
    const refused = this.#refusals.members;
    const lookAgain = (): Promise<CheckedSnapshot> => this.#reads.retranslate(refused);
    for (let situation = refused.size > 0 ? await lookAgain() : first; ; situation = await lookAgain()) {
      const { intent } = situation;
      const attempt = intent && (await this.#attempt({ ...situation, intent }));
      if (attempt?.run.stoppedBy) {
        if (!this.#learnFrom(attempt.run.stoppedBy, attempt.situation)) return undefined;
      } else {
        const oldRulesServe = attempt?.run.waits.some(({ oldRules }) => oldRules) ?? true;
        if (!oldRulesServe) await this.#remember({ lastGood: situation.translation.lastGood });
        if (!this.#refusals.tryNext()) return attempt;
      }
    }
  }

  #runner({ cause }: Intent): StepRunner {
    const runner = this.#deps.performer.runner({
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

  async #attempt(situation: Actionable): Promise<Attempt> {
    const { intent, translation, memory } = situation;
    const [{ observer }, { aws }] = [this.#deps, this.#reads];
    const { wanted, owned, live } = intent.scene;
    const runner = this.#runner(this.#first.intent);
    // Stored first, so that a crash half way forgets nothing that was set.
    if (intent.model !== memory.settledModel) {
      const lastGood = recordsMidway(translation, memory.lastGood);
      const appliedModel = memory.appliedModel === intent.model ? intent.model : undefined;
      const createdAt = isEmpty(live) ? observer.around.context.clock.now() : memory.createdAt;
      await this.#remember({
        ...memory,
        owned,
        lastGood,
        createdAt,
        secretDigests: live.secretDigests,
        settledModel: undefined,
        appliedModel,
      });
    }
    const endedOverlaps = endedOverlapsOf(situation);
    await this.#remember({ endedOverlaps });
    const backendGroupId = usesBackendGroup(wanted)
      ? await observer.backendGroup.ensure(aws, runner.perform)
      : undefined;
    const scene = { ...intent.scene, ...this.#hindsight, backendGroupId, endedOverlaps, retained: this.#retained };
    const run = startRun(live);
    try {
      await converge(scene, runner, run);
    } finally {
      const isOutdated = [...run.failures, run.stoppedBy].some((failure) => failure && outdatesRead(failure.error));
      observer.setLive(this.#stack, isOutdated ? undefined : run.live);
      this.#hasBacktracked ||= run.done.length > 0 && this.#wroteInVain;
      this.#wroteInVain ||= run.done.length > 0 && run.stoppedBy !== undefined;
      this.#done.push(...run.done);
      await this.#remember({ secretDigests: run.live.secretDigests });
    }
    return { situation, scene: { ...scene, live: run.live }, run };
  }

  /** True when the same wishes are worth another attempt, from a fresh read or in another order. */
  #findAnotherWay({ step, error }: Failure): boolean {
    const { observer } = this.#deps;
    // The repeat of a deletion whose reply was lost is denied.
    const mayBeDone = step.action === "delete" && isAwsError(error) && error.kind === "denied";
    if ((isRefusal(error) || mayBeDone) && outdatesRead(error) && !this.#hasReread) {
      this.#hasReread = true;
      observer.backendGroup.forget();
      observer.facts.clear();
      return true;
    }
    if (!isRefusal(error)) return false;
    const before = this.#hindsight;
    const [atQuota, skipWarmUp] = [
      before.atQuota || isAtQuota(error),
      before.skipWarmUp || (step.role === "warm-up" && !isMissing(error)),
    ];
    this.#hindsight = { atQuota, skipWarmUp };
    return atQuota !== before.atQuota || skipWarmUp !== before.skipWarmUp;
  }

  /** True when another attempt can get further. */
  #learnFrom({ step, error }: Failure, { translation, leaving, memory, intent }: Actionable): boolean {
    if (error instanceof NotVisibleYet) throw error;
    if (this.#findAnotherWay({ step, error })) return true;
    const isQuota = isAtQuota(error);
    const hasNeighbours = translation.members.length + leaving.length > 1 && intent.scene.live.balancers.length > 0;
    const mayIsolate = isRefusal(error) && (hasNeighbours || (step.owner && translation.members.length > 1));
    const culprits = mayIsolate ? culpritsOf(step, translation, memory.lastGood) : [];
    if (culprits.length === 0) this.#fail([{ error, step }]);
    this.#refusals.add(culprits, { step, error }, step.owner !== undefined && !isQuota);
    for (const culprit of culprits) this.#retainGroupsOf(culprit, intent);
    this.#refusedForQuota ||= isQuota;
    return culprits.length > 0;
  }

  /** A refused member's new target groups stay, or each retry would make and delete them. */
  #retainGroupsOf(member: ObjectRef, { scene }: Intent): void {
    for (const { owner, resourceId } of scene.wanted.targetGroups) {
      if (memberKey(owner) === memberKey(member)) this.#retained.add(resourceId);
    }
  }

  async #finish(situation: Actionable, scene: Scene, run: Run): Promise<void> {
    const { intent, translation } = situation;
    const waits = [...run.waits, ...(await this.#findAddresses(situation, scene))];
    this.#note({ waits });
    this.#fail([...run.failures, ...intent.unread.map((error) => ({ error }))]);
    if (this.#refusedForQuota && this.#done.some(({ action }) => action === "delete")) this.#note({ againInMs: 0 });
    this.#announceRepairs(intent);

    const isComplete = this.#outcome.failures.length === 0;
    const isSettled = isComplete && waits.every(({ until }) => until === "edit");
    const isApplied = isComplete && waits.every((wait) => wait.until === "edit" || awaitsCleanUp(wait));
    if (isApplied) await this.#remember({ appliedModel: isSettled ? undefined : intent.model });
    if (isSettled) {
      // A broken member's wishes are unknown, so what it may have set is not forgotten.
      const owned = translation.sound.size === translation.members.length ? ownedBy(scene.wanted) : scene.owned;
      const inputs = settledInputs(situation);
      await this.#remember({ owned, settledModel: intent.model, inputs, isDeletionHeld: undefined });
    }
    const oldRules = waits.flatMap((wait) => wait.oldRules ?? []);
    const leaving = situation.leaving.filter(
      (object) => !mayOwn(situation.memory.lastGood[memberKey(object)], oldRules),
    );
    await this.#letGo({ ...situation, leaving }, scene);
  }

  /** A member may go once its rules have. The last one waits until nothing of the stack is left. */
  async #letGo(situation: Actionable, scene: Scene): Promise<void> {
    const { term } = this.#deps;
    const { intent, leaving } = situation;
    const isLast = isDeletion(scene.wanted);
    if (isLast && scene.live.balancers.length > 0) return;
    const hostnames = situation.live.balancers.map(({ dnsName }) => dnsName);
    const withdrawn = await this.#forEach(leaving, (object) => withdraw(term, object, hostnames));
    if (isLast && !(isEmpty(scene.live) && scene.live.bindings.length === 0)) return;
    const mayGo = usesBackendGroup(scene.wanted) || (await this.#releaseBackendGroup(intent));
    if (isLast && !mayGo) return;
    const released = await this.#forEach(withdrawn, (object) => release(term, this.#stack, object));
    if (isLast && released.length === leaving.length)
      await this.#deps.observer.memories.set(stackKey(this.#stack), undefined);
  }

  /** Gives the waits of the members whose address is not ready to be published. */
  async #findAddresses({ translation, candidates }: Actionable, scene: Scene): Promise<Wait[]> {
    const [waits, addresses]: [Wait[], MemberAddresses[]] = [[], []];
    const sound = candidates.filter((object) => translation.sound.has(memberKey(object)));
    await this.#forEach(sound, async (member) => {
      const found = await resolving(() => addressesFor(scene, member));
      if ("kind" in found) waits.push(found);
      else addresses.push({ member, addresses: found });
    });
    this.#note({ addresses });
    return waits;
  }

  #announceRepairs({ cause }: Intent): void {
    if (cause.kind !== "drift" || this.#done.length === 0) return;
    const { term } = this.#deps;
    const message = `Someone else had changed this object's resources. Repaired: ${listInWords(this.#done.map(describeChange), "and", 4)}.`;
    const owners = this.#done.flatMap(({ owner }) => owner ?? this.#first.subjects[0]);
    for (const owner of new Map(owners.map((one) => [memberKey(one), one])).values()) {
      term.reporter.warn(owner, "DriftRepaired", message);
    }
  }

  /** False while it is worth waiting for. */
  async #releaseBackendGroup(intent: Intent): Promise<boolean> {
    const [{ observer }, { timers }] = [this.#deps, this.#first];
    if (observer.around.context.options("paused")) return true;
    const isNeeded = (): boolean => observer.isBackendGroupNeeded(stackKey(this.#stack));
    const wait = await observer.backendGroup.release(this.#reads.aws, isNeeded, this.#runner(intent).perform);
    if (!wait || wait.patienceMs === 0 || timers.elapsedMs("backend group") >= longestBackendWaitMs) return true;
    this.#note({ awaitsBackendGroup: true });
    return false;
  }

  async #remember(change: Partial<StackMemory>): Promise<void> {
    if (!isDeletion(this.#first.intent.scene.wanted))
      await this.#deps.observer.memories.update(stackKey(this.#stack), change);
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

  #note(change: Partial<Outcome>): void {
    this.#outcome = { ...this.#outcome, ...change };
  }
}
