import { type Binding, isFinalized, networkProblemCode } from "../../../api/binding.ts";
import { keyOf } from "../../../api/ref.ts";
import type { Problem } from "../../../changes/problem.ts";
import { minutes } from "../../../common/clock.ts";
import { unique } from "../../../common/collections.ts";
import { canonicalJson, sameValue } from "../../../common/digest.ts";
import { listInWords } from "../../../common/text.ts";
import { WorkQueue } from "../../../kube/queue.ts";
import type { LeaderContext } from "../../../runtime/controller.ts";
import { describePermission } from "../../diff/describe.ts";
import type { Baselines } from "../baselines.ts";
import type { DesiredTargets } from "../decide/desired-targets.ts";
import { pausedProblem } from "../decide/objects.ts";
import { causeOf } from "../decide/plan.ts";
import {
  type NodeRule,
  type RequiredRules,
  sourcesOf,
  targetsWithRules,
  unresolvedRules,
} from "../decide/required-rules.ts";
import {
  type Attribution,
  attributionFromRequired,
  covers,
  type RulePlan,
  ruleChange,
  ruleKey,
  spareRules,
} from "../decide/rules.ts";
import { isPaused } from "../decide/validity.ts";
import { failureProblem, stateLocationOf, type TargetsDeps } from "../deps.ts";
import { NetworkReader } from "./network-reader.ts";
import { RetainedSources } from "./retained.ts";
import { grantOperation, type RuleFailure, RuleWriter, revokeOperation } from "./writer.ts";

/**
 * - `settled`: the wish is all that the binding needs.
 * - `changing`: targets that are on their way out may need more.
 * - `leaving`: it needs nothing any more. The wish only tells where its rules may be.
 */
export type RulePhase = "settled" | "changing" | "leaving";

export interface RulesOutcome {
  readonly isPending: boolean;
  readonly problems: readonly Problem[];
}

interface Entry {
  readonly wish: DesiredTargets;
  readonly stance: RulePhase;
  need: RequiredRules;
  /** What the binding would need if it were not paused. */
  asked: readonly NodeRule[];
  isUnresolved: boolean;
  isPending: boolean;
  /** The outcome that the binding's group last heard. */
  told?: string;
}

const onlyKey = "rules";
/** Nothing waits for a range to be narrowed, so a burst of changes can share one pass. */
const tidyingDelayMs = 500;
const noProblems = canonicalJson({ isPending: false, problems: [] });

/** Keeps the rules that let load balancers reach targets. They are shared, so they are decided for all bindings at once. */
export class NodeRuleReconciler {
  readonly #scope: TargetsDeps;
  readonly #term: LeaderContext;
  readonly #onOutcome: (binding: Binding) => void;
  readonly #survey: NetworkReader;
  readonly #baselines: Baselines;
  readonly #writer: RuleWriter;
  readonly #queue: WorkQueue;
  readonly #entries = new Map<string, Entry>();
  readonly #retained: RetainedSources;
  readonly #lastChangeBySource = new Map<string, Attribution>();
  #failures: readonly RuleFailure[] = [];
  #readFailure: unknown;
  #prunedAt: number;

  constructor(scope: TargetsDeps, term: LeaderContext, baselines: Baselines, onOutcome: (binding: Binding) => void) {
    const { clock, log, metrics } = scope;
    this.#scope = scope;
    this.#term = term;
    this.#onOutcome = onOutcome;
    this.#prunedAt = clock.now();
    this.#retained = new RetainedSources(stateLocationOf(scope, term.kube), clock);
    this.#survey = new NetworkReader(scope, baselines);
    this.#baselines = baselines;
    this.#writer = new RuleWriter(term, this.#survey.groups, (rule) => this.#attribute(rule));
    const backoff = { baseMs: 250, maxMs: scope.settings.flag("targetgroupbinding-max-exponential-backoff-delay") };
    const handle = (): Promise<void> => this.#pass();
    this.#queue = new WorkQueue({ name: "node-rules", workers: 1, clock, log, metrics, backoff, handle });
  }

  run(): Promise<void> {
    this.review();
    return this.#queue.run(this.#term.signal);
  }

  review(): void {
    this.#queue.add(onlyKey);
  }

  /** Answers from what is known, and works in the background if that is not enough. A changed outcome is announced. */
  update(wish: DesiredTargets, stance: RulePhase): RulesOutcome {
    const key = keyOf(wish.binding);
    const before = this.#entries.get(key);
    const need = before?.need ?? unresolvedRules(wish.binding);
    const entry: Entry = { wish, stance, need, asked: [], isUnresolved: true, isPending: true };
    this.#resolve(entry);
    this.#entries.set(key, entry);
    const isNews = !sameValue([need.rules, need.guards], [entry.need.rules, entry.need.guards]);
    const outcome = this.#outcomeOf(entry);
    if (outcome.isPending) this.review();
    else if (isNews) this.#queue.addAfter(onlyKey, tidyingDelayMs);
    entry.told = canonicalJson(outcome);
    return outcome;
  }

  retain(binding: Binding): Promise<void> {
    return this.#retained.add(binding);
  }

  forget(binding: Binding): void {
    this.#entries.delete(keyOf(binding));
    this.review();
  }

  /** Reads everything again, yielding to other calls, and repairs what differs. */
  async audit(): Promise<void> {
    const { ec2 } = this.#scope.aws.backgroundReads;
    await this.#survey.groups.refresh(ec2);
    await this.#survey.interfaces.refresh(ec2, this.#allTargets());
    for (const entry of this.#entries.values()) entry.isUnresolved = true;
    this.review();
  }

  #allTargets(): DesiredTargets["targets"] {
    return [...this.#entries.values()].flatMap(({ wish }) => targetsWithRules(wish));
  }

  #resolve(entry: Entry): void {
    const { wish, stance, need: before } = entry;
    const { binding } = wish;
    const { isPending, ...need } = this.#survey.needOf(wish);
    entry.isPending = isPending;
    entry.isUnresolved = isPending || need.problems.length > 0;
    entry.asked = stance === "leaving" ? [] : need.rules;
    if (stance === "leaving") {
      entry.need = { binding, rules: [], guards: [], problems: [], isLeaving: true };
    } else if (isPaused(binding) || stance === "changing" || need.guards.length > 0) {
      // An edit may have replaced a source whose rule must outlast the wait for its successor.
      const guards = [unresolvedRules(binding).guards, before.guards === "all" ? [] : before.guards];
      const sources = unique([...guards.flat(), ...before.rules.map(({ source }) => source)]);
      const rules = isPaused(binding) ? [] : need.rules;
      entry.need = { ...need, rules, guards: guards.includes("all") ? "all" : sources };
    } else {
      entry.need = need;
    }
    if (sameValue(before.rules, entry.need.rules) && stance !== "leaving") return;
    const attribution = { subject: binding, cause: causeOf(stance === "leaving" ? { ...wish, targets: [] } : wish) };
    for (const source of [...sourcesOf(binding), ...before.rules.map((rule) => rule.source)]) {
      this.#lastChangeBySource.set(source, attribution);
    }
  }

  #needs(): RequiredRules[] {
    const { bindings, foreignBindings } = this.#scope.caches;
    const own = bindings.values().flatMap((binding) => {
      const need = this.#entries.get(keyOf(binding))?.need;
      if (isFinalized(binding)) return [];
      if (!need) return [unresolvedRules(binding)];
      return need.binding.generation === binding.generation ? [need] : [need, unresolvedRules(binding)];
    });
    // Only the shard that serves a binding knows its ports. Those that are deleted count too, until they are gone.
    const foreign = foreignBindings?.values().map(unresolvedRules) ?? [];
    return [...own, ...foreign];
  }

  #plan(): RulePlan {
    return this.#survey.plan(this.#needs(), this.#retained.sources);
  }

  /** Left as someone else made it, under `--drift-repair=report`. */
  #isTolerated(rule: NodeRule): boolean {
    return this.#scope.settings.flag("drift-repair") === "report" && this.#survey.groups.isDrift(rule);
  }

  #attribute(rule: NodeRule): Attribution {
    const isDrift = this.#survey.groups.isDrift(rule);
    const last = isDrift ? undefined : this.#lastChangeBySource.get(rule.source);
    const { subject, cause } = last ?? attributionFromRequired(rule, this.#needs());
    return { subject, cause: isDrift ? { kind: "drift", detail: "someone else changed the security group" } : cause };
  }

  async #pass(): Promise<void> {
    const stateFailure = await this.#retained.refresh(this.#scope.caches.bindings).catch((error: unknown) => error);
    try {
      await this.#observe();
    } catch (error) {
      this.#readFailure = error;
    }
    const unresolved = new Set([...this.#entries.values()].filter(({ isUnresolved }) => isUnresolved));
    for (const entry of unresolved) this.#resolve(entry);
    if (this.#term.dryRun) this.#preview();
    else if (this.#survey.groups.isRead && !this.#scope.isPaused) await this.#apply();
    for (const entry of this.#entries.values()) {
      if (entry.told === noProblems && !unresolved.has(entry) && this.#failures.length === 0) continue;
      if (entry.told !== canonicalJson(this.#outcomeOf(entry))) this.#onOutcome(entry.wish.binding);
    }
    this.#forgetSources();
    const failure = this.#readFailure ?? this.#failures[0]?.error ?? stateFailure;
    if (failure) throw failure;
  }

  /** Security groups come and go with their load balancers. */
  #forgetSources(): void {
    const asked = [...this.#entries.values()].flatMap(({ wish }) => sourcesOf(wish.binding));
    const inUse = new Set([...asked, ...this.#survey.groups.rules().map(({ source }) => source)]);
    for (const source of this.#lastChangeBySource.keys())
      if (!inUse.has(source)) this.#lastChangeBySource.delete(source);
  }

  async #observe(): Promise<void> {
    const { clock, aws } = this.#scope;
    if (clock.now() - this.#prunedAt > minutes(10)) {
      this.#prunedAt = clock.now();
      this.#survey.interfaces.keepOnly(this.#allTargets());
    }
    const wishes = [...this.#entries.values()].filter(({ isUnresolved }) => isUnresolved).map(({ wish }) => wish);
    const retryAt = await this.#survey.complete(aws.reads.ec2, wishes);
    this.#readFailure = undefined;
    if (retryAt !== undefined) this.#queue.addAfter(onlyKey, retryAt - clock.now());
  }

  #preview(): void {
    const { grant, revoke, revokeLater } = this.#plan();
    const changes = [
      ...grant.map((rule) => ruleChange(grantOperation, [rule], this.#attribute(rule))),
      ...[...revoke, ...revokeLater].map((rule) => ruleChange(revokeOperation, [rule], this.#attribute(rule))),
    ];
    this.#term.executor.preview("node rules", changes);
  }

  async #apply(): Promise<void> {
    let failures = await this.#drain(grantOperation, ({ grant }) => grant);
    const full = new Set(failures.filter(({ error }) => error.kind === "quota").map(({ rule }) => rule.group));
    if (full.size > 0 && this.#survey.seesAllBindings) {
      const before = this.#survey.groups.rules().length;
      await this.#drain(revokeOperation, (plan) =>
        [...plan.revoke, ...spareRules(this.#needs(), this.#survey.groups.rules(), plan)].filter(({ group }) =>
          full.has(group),
        ),
      );
      if (this.#survey.groups.rules().length < before)
        failures = await this.#drain(grantOperation, ({ grant }) => grant);
    }
    this.#failures = [...failures, ...(await this.#drain(revokeOperation, ({ revoke }) => revoke))];
    const { grant, revoke, revokeLater } = this.#plan();
    const { groups } = this.#survey;
    groups.keepDriftOf([...grant, ...revoke, ...revokeLater], this.#undecidedSources());
    this.#reportTolerated([...grant, ...revoke], new Set(grant));
    for (const group of groups.managed) await this.#baselines.save(group, () => groups.untampered(group));
  }

  /** After a start, what a binding needs is unknown at first, and so is whether tolerated drift still matters. */
  #undecidedSources(): Set<string> {
    if (this.#scope.settings.flag("drift-repair") !== "report") return new Set();
    const isUndecided = (binding: Binding): boolean => {
      const entry = this.#entries.get(keyOf(binding));
      return !entry || entry.isPending || entry.stance === "changing";
    };
    return new Set(this.#scope.caches.bindings.values().filter(isUndecided).flatMap(sourcesOf));
  }

  /** Plans afresh before every call, because needs change while one is under way. */
  async #drain(
    operation: typeof grantOperation | typeof revokeOperation,
    pick: (plan: RulePlan) => readonly NodeRule[],
  ): Promise<RuleFailure[]> {
    const failures: RuleFailure[] = [];
    const tried = new Set<string>();
    for (;;) {
      const due = pick(this.#plan()).filter((rule) => !tried.has(ruleKey(rule)) && !this.#isTolerated(rule));
      const [batch] = this.#writer.batches(due);
      if (!batch) return failures;
      for (const rule of batch) tried.add(ruleKey(rule));
      failures.push(...(await this.#writer.write(operation, batch)));
    }
  }

  #reportTolerated(rules: readonly NodeRule[], missing: ReadonlySet<NodeRule>): void {
    const problems = rules
      .filter((rule) => this.#isTolerated(rule))
      .map((rule) => ({
        code: "DriftDetected" as const,
        subject: this.#attribute(rule).subject,
        evidence: `Someone else ${missing.has(rule) ? "removed" : "added"} the rule ${describePermission(rule)} of security group ${rule.group}.`,
        remedy: "Undo that, or run Ballast with --drift-repair=repair.",
      }));
    this.#term.reporter.report("node rules", problems);
  }

  #outcomeOf(entry: Entry): RulesOutcome {
    const { binding } = entry.wish;
    const { groups } = this.#survey;
    const problems = [...entry.need.problems];
    const isUnread = entry.isPending || (!groups.wasEverRead && sourcesOf(binding).length > 0);
    if (isUnread && !this.#readFailure) return { isPending: true, problems };
    if (isUnread) problems.push(failureProblem(networkProblemCode, binding, this.#readFailure));
    const outstanding = this.#outstanding(entry);
    if (outstanding.length === 0 || this.#term.dryRun) return { isPending: false, problems };
    if (this.#scope.isPaused || isPaused(binding)) {
      const held = listInWords(unique(outstanding.map((rule) => `${describePermission(rule)} on ${rule.group}`)));
      return {
        isPending: false,
        problems: [...problems, pausedProblem(binding, `The rule ${held} is not granted`, this.#scope.isPaused)],
      };
    }
    const failureOf = (part: NodeRule): RuleFailure | undefined =>
      this.#failures.find(({ rule }) => covers(rule, part));
    const errors = unique(outstanding.flatMap((rule) => failureOf(rule)?.error ?? []));
    problems.push(...errors.slice(0, 3).map((error) => failureProblem(networkProblemCode, binding, error)));
    return { isPending: outstanding.some((rule) => !failureOf(rule)), problems };
  }

  /** The grants that a binding waits for, or for one that is leaving, the revocations. */
  #outstanding({ wish, stance, asked }: Entry): NodeRule[] {
    const { groups } = this.#survey;
    if (stance === "leaving") {
      const sources = sourcesOf(wish.binding);
      const revoking = this.#plan().revoke;
      return revoking.filter((rule) => sources.includes(rule.source) && !this.#isTolerated(rule));
    }
    const isOpen = (part: NodeRule): boolean =>
      groups.rulesIn(part.group).some((rule) => covers(rule, part) && !this.#writer.inFlight.includes(rule));
    const missing = asked.filter((part) => !isOpen(part));
    if (!missing.some((part) => this.#isTolerated(part))) return missing;
    const tolerated = this.#plan().grant.filter((rule) => this.#isTolerated(rule));
    return missing.filter((part) => !tolerated.some((rule) => covers(rule, part)));
  }
}
