import type { ObjectRef } from "../../api/ref.ts";
import { filterRecord } from "../../common/collections.ts";
import { resourceIds, resourceTag, type Tags } from "../model/stack-id.ts";
import { resolverFor } from "./actions.ts";
import { differencesOf, nameListener } from "./describe.ts";
import { type Edit, editBalancer, editListener, editRule, editSecurityGroup, editTargetGroup } from "./edits.ts";
import { type DiffInput, tagsFor } from "./input.ts";
import { managedGroup } from "./managed-group.ts";
import { nameBalancer, pairBalancers, pairListeners, pairTargetGroups } from "./pairing.ts";
import { pairRules } from "./rule-pairing.ts";
import { nameRule } from "./rules.ts";
import { nameSecurityGroup } from "./security-groups.ts";
import { type ObservedStack, type Step, type StepOrWait, step, type Write, waitForTimer } from "./step.ts";
import { nameTargetGroup } from "./target-groups.ts";

interface Tagged {
  readonly resource: string;
  readonly owner?: ObjectRef;
  readonly desired: { readonly resourceId: string; readonly tags: Tags };
  readonly live: { readonly tags: Tags } & ({ readonly arn: string } | { readonly id: string });
  readonly edit: (live: ObservedStack, id: string, edit: Edit<{ tags: Tags }>) => ObservedStack;
}

function retag(diffInput: DiffInput, owned: ReadonlySet<string>, { desired, live, edit, ...named }: Tagged): Step[] {
  const external = diffInput.settings.flag("external-managed-tags");
  const all = tagsFor(diffInput, desired.resourceId, desired.tags);
  const tags = filterRecord(all, (key, value) => live.tags[key] !== value && !external.includes(key));
  const keys = Object.keys(
    filterRecord(
      live.tags,
      (key, value) => !Object.hasOwn(all, key) && owned.has(`${key}=${value}`) && !external.includes(key),
    ),
  );
  const id = "arn" in live ? live.arn : live.id;
  const [add, remove]: [Write, Write] =
    "arn" in live
      ? [
          { operation: "AddTags", input: { arn: id, tags } },
          { operation: "RemoveTags", input: { arn: id, keys } },
        ]
      : [
          { operation: "CreateTags", input: { id, tags } },
          { operation: "DeleteTags", input: { id, keys } },
        ];
  const update = (write: Write, differences: Step["differences"], result: (before: Tags) => Tags): Step[] => {
    if (differences.length === 0) return [];
    const after: Step["after"] = (stack) => edit(stack, id, (before) => ({ tags: result(before.tags) }));
    return [step({ ...named, action: "update", role: "side", differences, write, after })];
  };
  return [
    ...update(add, differencesOf(live.tags, tags, "tag "), (before) => ({ ...before, ...tags })),
    ...update(
      remove,
      keys.map((key) => ({ field: `tag ${key}`, from: live.tags[key] })),
      (before) => filterRecord(before, (key) => !keys.includes(key)),
    ),
  ];
}

function listenersAndRules(diffInput: DiffInput): Tagged[] {
  if (!diffInput.settings.gate("ListenerRulesTagging")) return [];
  const resolve = resolverFor(diffInput);
  return pairListeners(diffInput).flatMap((pair): Tagged[] => [
    { resource: nameListener(pair.live), desired: pair.desired, live: pair.live, edit: editListener },
    ...pairRules(diffInput, pair, resolve).pairs.flatMap(({ desired, priority, live }): Tagged[] => {
      if (live?.priority !== priority) return [];
      // One new rule can renumber a hundred others. Nothing reads the priority in their tags, so it stays as it was.
      const tagged = live.tags[resourceTag(diffInput.desired.id.source)] ?? "";
      const resourceId = new RegExp(`^${pair.live.port}:\\d+$`).test(tagged) ? tagged : `${pair.live.port}:${priority}`;
      const edit: Tagged["edit"] = (stack, arn, change) => editRule(stack, pair.live.arn, arn, change);
      const resource = nameRule(pair.live, live);
      return [{ resource, owner: desired.owner, desired: { resourceId, tags: desired.tags }, live, edit }];
    }),
  ]);
}

/** Tags share ELB's bucket for changes (20, and 3 a second), and one new tag can go on a hundred rules. */
const batch = { writes: 15, pauseMs: 5000 };

/** Tags that others put on a resource stay. */
export function setTags(diffInput: DiffInput): StepOrWait[] {
  const tagged: Tagged[] = [];
  const group = managedGroup(diffInput);
  if (group && diffInput.desired.securityGroup) {
    const desired = { resourceId: resourceIds.managedSecurityGroup, tags: diffInput.desired.securityGroup.tags };
    tagged.push({ resource: nameSecurityGroup(group), desired, live: group, edit: editSecurityGroup });
  }
  for (const { desired, live } of pairBalancers(diffInput)) {
    if (live) tagged.push({ resource: nameBalancer(live), desired, live, edit: editBalancer });
  }
  for (const { desired, live } of pairTargetGroups(diffInput)) {
    if (live)
      tagged.push({ resource: nameTargetGroup(live), owner: desired.owner, desired, live, edit: editTargetGroup });
  }
  const owned = new Set(diffInput.owned.tags);
  const steps = [...tagged, ...listenersAndRules(diffInput)].flatMap((one) => retag(diffInput, owned, one));
  // If the last batch made no progress, it must not hold up the rest, or be retried without a back-off.
  if (steps.length <= batch.writes || diffInput.elapsedMs(`tags ${steps.length}`) > 0) return steps;
  const text = {
    code: "Tagging",
    resource: "tags",
    evidence: "More tags are to be written than AWS takes at once.",
    remedy: "The rest follow in batches.",
  } as const;
  return [...steps.slice(0, batch.writes), waitForTimer(text, batch.pauseMs)];
}
