import { firstHealthChecksMs } from "../../api/targets.ts";
import type { LiveListener, LiveRule } from "../model/live.ts";
import { mayOverlap, overlappingRules } from "../model/overlap.ts";
import { ruleKey } from "../model/routing.ts";
import { actionDifferences, afterSending, nextActions, resolverFor, servingGroups, stillServing } from "./actions.ts";
import {
  describeActions,
  describeConditions,
  describeTransforms,
  differencesOf,
  nameInArn,
  nameListener,
} from "./describe.ts";
import { editListener, editRule, without } from "./edits.ts";
import { allowsDowntime, type DiffInput, isHealthy, tagsFor } from "./input.ts";
import { pairListeners } from "./pairing.ts";
import { byPriority, pairRules, type RulePair } from "./rule-pairing.ts";
import { type Step, type StepOrWait, step, type Wait, waitForAws } from "./step.ts";

const lastPriority = 50_000;
/** How long a new rule, or a new address, is held back for a new backend that is not healthy. */
const longestWarmUpMs = firstHealthChecksMs.application;

export const nameRule = (listener: LiveListener, { conditions }: Pick<LiveRule, "conditions">): string =>
  `rule for ${describeConditions(conditions)} on ${listener.protocol}:${listener.port}`;

function create(
  diffInput: DiffInput,
  listener: LiveListener,
  { desired, priority, route }: RulePair,
  place: number,
): Step {
  const { conditions, actions, transforms, owner } = desired;
  const tags = diffInput.settings.gate("ListenerRulesTagging")
    ? tagsFor(diffInput, `${listener.port}:${priority}`, desired.tags)
    : {};
  const rule = { conditions, actions, transforms, priority: place, tags };
  const rewrites = transforms.length > 0 ? describeTransforms(transforms) : undefined;
  return step({
    action: "create",
    resource: nameRule(listener, desired),
    differences: differencesOf({}, { actions: describeActions(actions), transforms: rewrites }),
    owner,
    write: { operation: "CreateRule", input: { ...rule, listenerArn: listener.arn } },
    after: (live, { id }) =>
      editListener(afterSending(live, route, actions), listener.arn, ({ rules }) => ({
        rules: byPriority([...rules, { ...rule, arn: id }]),
      })),
  });
}

function modify(
  diffInput: DiffInput,
  listener: LiveListener,
  { desired, route }: RulePair,
  rule: LiveRule,
): StepOrWait[] {
  const { actions, wait } = nextActions(diffInput, rule.actions, desired.actions, desired.owner);
  // Rewrites suit one backend, so they change when it does.
  const transforms = wait ? rule.transforms : desired.transforms;
  const rewrites = differencesOf(
    { transforms: describeTransforms(rule.transforms) },
    { transforms: describeTransforms(transforms) },
  );
  const differences = [...actionDifferences(diffInput, route, rule.actions, actions), ...rewrites];
  const waits = wait ? [wait] : [];
  if (differences.length === 0) return waits;
  const input = { arn: rule.arn, actions, transforms: rewrites.length > 0 ? transforms : undefined };
  const update = step({
    action: "update",
    resource: nameRule(listener, desired),
    differences,
    owner: desired.owner,
    role: wait && "warm-up",
    write: { operation: "ModifyRule", input },
    after: (live) =>
      editRule(afterSending(live, route, actions), listener.arn, rule.arn, () => ({ actions, transforms })),
  });
  return [update, ...waits];
}

/** Last first, so that requests never fall from one leaving rule to a broader one that is leaving too. */
export function deleteAll(listener: LiveListener, doomed: readonly LiveRule[]): Step[] {
  return doomed.toReversed().map((rule) =>
    step({
      action: "delete",
      resource: nameRule(listener, rule),
      differences: [{ field: "actions", from: describeActions(rule.actions) }],
      write: { operation: "DeleteRule", input: { arn: rule.arn } },
      after: (live) => editListener(live, listener.arn, ({ rules }) => ({ rules: without(rules, rule.arn) })),
    }),
  );
}

function number(listener: LiveListener, order: readonly LiveRule[]): Step[] {
  const moves = order.map((rule, index) => ({ rule, to: index + 1 })).filter(({ rule, to }) => rule.priority !== to);
  if (moves.length === 0) return [];
  const places = new Map(moves.map(({ rule, to }) => [rule.arn, to]));
  const shown = moves.slice(0, 3).map(({ rule, to }) => ({
    field: describeConditions(rule.conditions),
    from: String(rule.priority),
    to: String(to),
  }));
  const rest =
    moves.length > shown.length ? [{ field: "more rules moved", to: String(moves.length - shown.length) }] : [];
  const priorities = [...places].map(([arn, priority]) => ({ arn, priority }));
  return [
    step({
      action: "update",
      resource: `order of the rules of ${nameListener(listener)}`,
      differences: [...shown, ...rest],
      write: { operation: "SetRulePriorities", input: { priorities } },
      after: (live) =>
        editListener(live, listener.arn, ({ rules }) => ({
          rules: byPriority(rules.map((rule) => ({ ...rule, priority: places.get(rule.arn) ?? rule.priority }))),
        })),
    }),
  ];
}

/** Makes and changes rules, but moves and removes none unless it must. */
export function addRules(diffInput: DiffInput): StepOrWait[] {
  const resolve = resolverFor(diffInput);
  const listeners = pairListeners(diffInput).map((pair) => ({
    listener: pair.live,
    ...pairRules(diffInput, pair, resolve),
  }));
  const coming = listeners.flatMap(({ pairs }) => pairs).filter(({ live }) => !live).length;
  const leaving = listeners.flatMap(({ listener, doomed }) => deleteAll(listener, doomed));
  const room = diffInput.atQuota && coming <= leaving.length ? leaving : [];
  const decisions = listeners.flatMap(({ listener, pairs, doomed }) => {
    const missing = pairs.filter(({ live }) => !live);
    const staying = room.length > 0 ? listener.rules.filter((rule) => !doomed.includes(rule)) : listener.rules;
    const last = staying.at(-1)?.priority ?? 0;
    const isCrowded = missing.length > 0 && last + missing.length > lastPriority;
    return [
      ...pairs.flatMap((pair) => (pair.live ? modify(diffInput, listener, pair, pair.live) : [])),
      ...(isCrowded ? number(listener, staying) : []),
      ...missing.map((pair, index) =>
        create(diffInput, listener, pair, (isCrowded ? staying.length : last) + index + 1),
      ),
    ];
  });
  return [...room, ...decisions];
}

/**
 * Rules that would take requests from a healthy backend, and give them to one that is not healthy yet.
 * All are looked at, so that their timers run side by side.
 */
function coldRules(diffInput: DiffInput, order: readonly LiveRule[], pairs: readonly RulePair[]): Map<LiveRule, Wait> {
  const cold = new Map<LiveRule, Wait>();
  for (const [index, { desired, live: rule }] of pairs.entries()) {
    if (!rule || allowsDowntime(diffInput, desired.owner)) continue;
    const overtaken = order
      .slice(index + 1)
      .filter((other) => other.priority < rule.priority && mayOverlap(other.conditions, rule.conditions));
    const served = overtaken.flatMap(({ actions }) => stillServing(diffInput, actions));
    if (!served.some(({ group }) => isHealthy(diffInput, group))) continue;
    const backend = servingGroups(desired.actions).find(({ group }) => !isHealthy(diffInput, group))?.group;
    if (!backend) continue;
    if (diffInput.elapsedMs(`warm-up ${rule.arn}`) >= longestWarmUpMs) continue;
    const text = {
      code: "BackendNotHealthy",
      resource: `target group ${nameInArn(backend)}`,
      owner: desired.owner,
      evidence: `The rule for ${describeConditions(rule.conditions)} waits for a healthy target before it takes requests from other rules.`,
      remedy: "It takes them within two minutes in any case.",
    } as const;
    cold.set(rule, waitForAws(text, Number.POSITIVE_INFINITY));
  }
  return cold;
}

/** Rules that share no requests with those that are `held` need not wait for them. */
function switchOthers(
  listener: LiveListener,
  order: readonly LiveRule[],
  doomed: readonly LiveRule[],
  held: ReadonlySet<LiveRule>,
): Step[] {
  const free = order.filter((rule) => !held.has(rule));
  const isInOrder = byPriority(free).every((rule, index) => rule === free[index]);
  return [
    ...(isInOrder ? [] : number(listener, [...free, ...byPriority([...held])])),
    ...deleteAll(
      listener,
      doomed.filter((rule) => !held.has(rule)),
    ),
  ];
}

/** Only a rule that must overtake another for its requests depends on the new order. The rest holds up nothing. */
function reorder(listener: LiveListener, staying: readonly LiveRule[], doomed: readonly LiveRule[]): Step[] {
  const overtakes = staying.some((rule, index) =>
    staying
      .slice(index + 1)
      .some((other) => other.priority < rule.priority && mayOverlap(other.conditions, rule.conditions)),
  );
  if (overtakes) return [...number(listener, [...staying, ...doomed]), ...deleteAll(listener, doomed)];
  return [...deleteAll(listener, doomed), ...number(listener, staying).map((one): Step => ({ ...one, role: "side" }))];
}

/** Puts the rules in their order, and removes those that are no longer desired. */
export function switchRules(diffInput: DiffInput): StepOrWait[] {
  const resolve = resolverFor(diffInput);
  return pairListeners(diffInput).flatMap((pair): StepOrWait[] => {
    const { pairs, doomed } = pairRules(diffInput, pair, resolve);
    const staying = pairs.flatMap(({ live }) => live ?? []);
    const order = [...staying, ...doomed];
    const isInPlace = staying.every(({ priority }, index) => priority === index + 1);
    if (isInPlace) return deleteAll(pair.live, doomed);
    const cold = coldRules(diffInput, order, pairs);
    if (cold.size === 0) return reorder(pair.live, staying, doomed);
    const held = overlappingRules([...cold.keys()], order);
    const oldRules = doomed.filter((rule) => held.has(rule)).map((rule) => ruleKey(pair.live.port, rule));
    const waits = [...cold.values()].map((wait) => ({ ...wait, oldRules }));
    return [...waits, ...switchOthers(pair.live, order, doomed, held)];
  });
}
