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
 * - `settled`: the desired targets are all that the binding needs.
 * - `changing`: targets that are being deregistered may need more.
 * - `leaving`: it needs nothing any more. The desired targets only tell where its rules may be.
 */
type RulePhase = "settled" | "changing" | "leaving";

interface RulesOutcome {
  readonly isPending: boolean;
  readonly problems: readonly Problem[];
}

interface Entry {
  readonly desired: DesiredTargets;
  readonly phase: RulePhase;
  required: RequiredRules;
  /** What the binding would need if it were not paused. */
  asked: readonly NodeRule[];
  isUnresolved: boolean;
  isPending: boolean;
  /** The outcome that the binding's group last heard. */
  lastOutcome?: string;
}

const onlyKey = "rules";
/** Nothing waits for a range to be narrowed, so a burst of changes can share one reconcile. */
const tidyingDelayMs = 500;
const noProblems = canonicalJson({ isPending: false, problems: [] });

/** Keeps the rules that let load balancers reach targets. They are shared, so they are decided for all bindings at once. */
export class NodeRuleReconciler {
  readonly #deps: TargetsDeps;
  readonly #leader: LeaderContext;
  readonly #onOutcome: (binding: Binding) => void;
  readonly #network: NetworkReader;
  readonly #baselines: Baselines;
  readonly #writer: RuleWriter;
  readonly #queue: WorkQueue;
  readonly #entries = new Map<string, Entry>();
  readonly #retained: RetainedSources;
  readonly #lastChangeBySource = new Map<string, Attribution>();
  #failures: readonly RuleFailure[] = [];
  #readFailure: unknown;
  #prunedAt: number;

  constructor(deps: TargetsDeps, leader: LeaderContext, baselines: Baselines, onOutcome: (binding: Binding) => void) {
    const { clock, log, metrics } = deps;
    this.#deps = deps;
    this.#leader = leader;
    this.#onOutcome = onOutcome;
    this.#prunedAt = clock.now();
    this.#retained = new RetainedSources(stateLocationOf(deps, leader.kube), clock);
    this.#network = new NetworkReader(deps, baselines);
    this.#baselines = baselines;
    this.#writer = new RuleWriter(leader, this.#network.groups, (rule) => this.#attribute(rule));
    const backoff = { baseMs: 250, maxMs: deps.settings.flag("targetgroupbinding-max-exponential-backoff-delay") };
    const handle = (): Promise<void> => this.#reconcile();
    this.#queue = new WorkQueue({ name: "node-rules", workers: 1, clock, log, metrics, backoff, handle });
  }

  run(): Promise<void> {
    this.review();
    return this.#queue.run(this.#leader.signal);
  }

  review(): void {
    this.#queue.add(onlyKey);
  }

  /** Answers from what is known, and works in the background if that is not enough. A changed outcome is announced. */
  update(desired: DesiredTargets, phase: RulePhase): RulesOutcome {
    const key = keyOf(desired.binding);
    const before = this.#entries.get(key);
    const required = before?.required ?? unresolvedRules(desired.binding);
    const entry: Entry = { desired, phase, required, asked: [], isUnresolved: true, isPending: true };
    this.#resolve(entry);
    this.#entries.set(key, entry);
    const isNews = !sameValue([required.rules, required.guards], [entry.required.rules, entry.required.guards]);
    const outcome = this.#outcomeOf(entry);
    if (outcome.isPending) this.review();
    else if (isNews) this.#queue.addAfter(onlyKey, tidyingDelayMs);
    entry.lastOutcome = canonicalJson(outcome);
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
    const { ec2 } = this.#deps.aws.backgroundReads;
    await this.#network.groups.refresh(ec2);
    await this.#network.interfaces.refresh(ec2, this.#allTargets());
    for (const entry of this.#entries.values()) entry.isUnresolved = true;
    this.review();
  }

  #allTargets(): DesiredTargets["targets"] {
    return [...this.#entries.values()].flatMap(({ desired }) => targetsWithRules(desired));
  }

  #resolve(entry: Entry): void {
    const { desired, phase, required: before } = entry;
    const { binding } = desired;
    const { isPending, ...required } = this.#network.requiredRulesOf(desired);
    entry.isPending = isPending;
    entry.isUnresolved = isPending || required.problems.length > 0;
    entry.asked = phase === "leaving" ? [] : required.rules;
    if (phase === "leaving") {
      entry.required = { binding, rules: [], guards: [], problems: [], isLeaving: true };
    } else if (isPaused(binding) || phase === "changing" || required.guards.length > 0) {
      // An edit may have replaced a source whose rule must outlast the wait for its successor.
      const guards = [unresolvedRules(binding).guards, before.guards === "all" ? [] : before.guards];
      const sources = unique([...guards.flat(), ...before.rules.map(({ source }) => source)]);
      const rules = isPaused(binding) ? [] : required.rules;
      entry.required = { ...required, rules, guards: guards.includes("all") ? "all" : sources };
    } else {
      entry.required = required;
    }
    if (sameValue(before.rules, entry.required.rules) && phase !== "leaving") return;
    const attribution = {
      subject: binding,
      cause: causeOf(phase === "leaving" ? { ...desired, targets: [] } : desired),
    };
    for (const source of [...sourcesOf(binding), ...before.rules.map((rule) => rule.source)]) {
      this.#lastChangeBySource.set(source, attribution);
    }
  }

  #allRequired(): RequiredRules[] {
    const { bindings, foreignBindings } = this.#deps.caches;
    const own = bindings.values().flatMap((binding) => {
      const required = this.#entries.get(keyOf(binding))?.required;
      if (isFinalized(binding)) return [];
      if (!required) return [unresolvedRules(binding)];
      return required.binding.generation === binding.generation ? [required] : [required, unresolvedRules(binding)];
    });
    // Only the shard that serves a binding knows its ports. Those that are deleted count too, until they are gone.
    const foreign = foreignBindings?.values().map(unresolvedRules) ?? [];
    return [...own, ...foreign];
  }

  #plan(): RulePlan {
    return this.#network.plan(this.#allRequired(), this.#retained.sources);
  }

  /** Left as someone else made it, under `--drift-repair=report`. */
  #isTolerated(rule: NodeRule): boolean {
    return this.#deps.settings.flag("drift-repair") === "report" && this.#network.groups.isDrift(rule);
  }

  #attribute(rule: NodeRule): Attribution {
    const isDrift = this.#network.groups.isDrift(rule);
    const last = isDrift ? undefined : this.#lastChangeBySource.get(rule.source);
    const { subject, cause } = last ?? attributionFromRequired(rule, this.#allRequired());
    return { subject, cause: isDrift ? { kind: "drift", detail: "someone else changed the security group" } : cause };
  }

  async #reconcile(): Promise<void> {
    const stateFailure = await this.#retained.refresh(this.#deps.caches.bindings).catch((error: unknown) => error);
    try {
      await this.#observe();
    } catch (error) {
      this.#readFailure = error;
    }
    const unresolved = new Set([...this.#entries.values()].filter(({ isUnresolved }) => isUnresolved));
    for (const entry of unresolved) this.#resolve(entry);
    if (this.#leader.dryRun) this.#preview();
    else if (this.#network.groups.isRead && !this.#deps.isPaused) await this.#apply();
    for (const entry of this.#entries.values()) {
      if (entry.lastOutcome === noProblems && !unresolved.has(entry) && this.#failures.length === 0) continue;
      if (entry.lastOutcome !== canonicalJson(this.#outcomeOf(entry))) this.#onOutcome(entry.desired.binding);
    }
    this.#forgetSources();
    const failure = this.#readFailure ?? this.#failures[0]?.error ?? stateFailure;
    if (failure) throw failure;
  }

  /** Security groups come and go with their load balancers. */
  #forgetSources(): void {
    const asked = [...this.#entries.values()].flatMap(({ desired }) => sourcesOf(desired.binding));
    const inUse = new Set([...asked, ...this.#network.groups.rules().map(({ source }) => source)]);
    for (const source of this.#lastChangeBySource.keys())
      if (!inUse.has(source)) this.#lastChangeBySource.delete(source);
  }

  async #observe(): Promise<void> {
    const { clock, aws } = this.#deps;
    if (clock.now() - this.#prunedAt > minutes(10)) {
      this.#prunedAt = clock.now();
      this.#network.interfaces.keepOnly(this.#allTargets());
    }
    const allDesired = [...this.#entries.values()]
      .filter(({ isUnresolved }) => isUnresolved)
      .map(({ desired }) => desired);
    const retryAt = await this.#network.complete(aws.reads.ec2, allDesired);
    this.#readFailure = undefined;
    if (retryAt !== undefined) this.#queue.addAfter(onlyKey, retryAt - clock.now());
  }

  #preview(): void {
    const { grant, revoke, revokeLater } = this.#plan();
    const changes = [
      ...grant.map((rule) => ruleChange(grantOperation, [rule], this.#attribute(rule))),
      ...[...revoke, ...revokeLater].map((rule) => ruleChange(revokeOperation, [rule], this.#attribute(rule))),
    ];
    this.#leader.executor.preview("node rules", changes);
  }

  async #apply(): Promise<void> {
    let failures = await this.#drain(grantOperation, ({ grant }) => grant);
    const full = new Set(failures.filter(({ error }) => error.kind === "quota").map(({ rule }) => rule.group));
    if (full.size > 0 && this.#network.seesAllBindings) {
      const before = this.#network.groups.rules().length;
      await this.#drain(revokeOperation, (plan) =>
        [...plan.revoke, ...spareRules(this.#allRequired(), this.#network.groups.rules(), plan)].filter(({ group }) =>
          full.has(group),
        ),
      );
      if (this.#network.groups.rules().length < before)
        failures = await this.#drain(grantOperation, ({ grant }) => grant);
    }
    this.#failures = [...failures, ...(await this.#drain(revokeOperation, ({ revoke }) => revoke))];
    const { grant, revoke, revokeLater } = this.#plan();
    const { groups } = this.#network;
    groups.keepDriftOf([...grant, ...revoke, ...revokeLater], this.#undecidedSources());
    this.#reportTolerated([...grant, ...revoke], new Set(grant));
    for (const group of groups.managed) await this.#baselines.save(group, () => groups.untampered(group));
  }

  /** After a start, what a binding needs is unknown at first, and so is whether tolerated drift still matters. */
  #undecidedSources(): Set<string> {
    if (this.#deps.settings.flag("drift-repair") !== "report") return new Set();
    const isUndecided = (binding: Binding): boolean => {
      const entry = this.#entries.get(keyOf(binding));
      return !entry || entry.isPending || entry.phase === "changing";
    };
    return new Set(this.#deps.caches.bindings.values().filter(isUndecided).flatMap(sourcesOf));
  }

  /** Plans afresh before every call, because the required rules change while one is under way. */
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
    this.#leader.reporter.report("node rules", problems);
  }

  #outcomeOf(entry: Entry): RulesOutcome {
    const { binding } = entry.desired;
    const { groups } = this.#network;
    const problems = [...entry.required.problems];
    const isUnread = entry.isPending || (!groups.wasEverRead && sourcesOf(binding).length > 0);
    if (isUnread && !this.#readFailure) return { isPending: true, problems };
    if (isUnread) problems.push(failureProblem(networkProblemCode, binding, this.#readFailure));
    const outstanding = this.#outstanding(entry);
    if (outstanding.length === 0 || this.#leader.dryRun) return { isPending: false, problems };
    if (this.#deps.isPaused || isPaused(binding)) {
      const held = listInWords(unique(outstanding.map((rule) => `${describePermission(rule)} on ${rule.group}`)));
      return {
        isPending: false,
        problems: [...problems, pausedProblem(binding, `The rule ${held} is not granted`, this.#deps.isPaused)],
      };
    }
    const failureOf = (part: NodeRule): RuleFailure | undefined =>
      this.#failures.find(({ rule }) => covers(rule, part));
    const errors = unique(outstanding.flatMap((rule) => failureOf(rule)?.error ?? []));
    problems.push(...errors.slice(0, 3).map((error) => failureProblem(networkProblemCode, binding, error)));
    return { isPending: outstanding.some((rule) => !failureOf(rule)), problems };
  }

  /** The grants that a binding waits for, or for one that is leaving, the revocations. */
  #outstanding({ desired, phase, asked }: Entry): NodeRule[] {
    const { groups } = this.#network;
    if (phase === "leaving") {
      const sources = sourcesOf(desired.binding);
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
