import type { ObjectRef } from "../../api/ref.ts";
import { filterRecord } from "../../common/collections.ts";
import { resourceIds, type Tags } from "../model/stack-id.ts";
import { resolverFor } from "./actions.ts";
import { differencesOf, nameListener } from "./describe.ts";
import { type Edit, editBalancer, editListener, editRule, editSecurityGroup, editTargetGroup } from "./edits.ts";
import { managedGroup } from "./managed-group.ts";
import { nameBalancer, pairBalancers, pairListeners, pairTargetGroups } from "./pairing.ts";
import { pairRules } from "./rule-pairing.ts";
import { nameRule } from "./rules.ts";
import { type Scene, tagsFor } from "./scene.ts";
import { nameSecurityGroup } from "./security-groups.ts";
import { type Decision, type Observed, type Step, step, type Write, waitOut } from "./step.ts";
import { nameTargetGroup } from "./target-groups.ts";

interface Tagged {
  readonly resource: string;
  readonly owner?: ObjectRef;
  readonly wanted: { readonly resourceId: string; readonly tags: Tags };
  readonly live: { readonly tags: Tags } & ({ readonly arn: string } | { readonly id: string });
  readonly edit: (live: Observed, id: string, edit: Edit<{ tags: Tags }>) => Observed;
}

function retag(scene: Scene, owned: ReadonlySet<string>, { wanted, live, edit, ...named }: Tagged): Step[] {
  const external = scene.settings.flag("external-managed-tags");
  const all = tagsFor(scene, wanted.resourceId, wanted.tags);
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

function listenersAndRules(scene: Scene): Tagged[] {
  if (!scene.settings.gate("ListenerRulesTagging")) return [];
  const resolve = resolverFor(scene);
  return pairListeners(scene).flatMap((pair): Tagged[] => [
    { resource: nameListener(pair.live), wanted: pair.wanted, live: pair.live, edit: editListener },
    ...pairRules(scene, pair, resolve).pairs.flatMap(({ wanted, priority, live }): Tagged[] => {
      if (live?.priority !== priority) return [];
      const resourceId = `${pair.live.port}:${priority}`;
      const edit: Tagged["edit"] = (stack, arn, change) => editRule(stack, pair.live.arn, arn, change);
      const resource = nameRule(pair.live, live);
      return [{ resource, owner: wanted.owner, wanted: { resourceId, tags: wanted.tags }, live, edit }];
    }),
  ]);
}

/** Tags share ELB's bucket for changes (20, and 3 a second), and one new rule can renumber a hundred others. */
const batch = { writes: 15, pauseMs: 5000 };

/** Tags that others put on a resource stay. */
export function setTags(scene: Scene): Decision[] {
  const tagged: Tagged[] = [];
  const group = managedGroup(scene);
  if (group && scene.wanted.securityGroup) {
    const wanted = { resourceId: resourceIds.managedSecurityGroup, tags: scene.wanted.securityGroup.tags };
    tagged.push({ resource: nameSecurityGroup(group), wanted, live: group, edit: editSecurityGroup });
  }
  for (const { wanted, live } of pairBalancers(scene)) {
    if (live) tagged.push({ resource: nameBalancer(live), wanted, live, edit: editBalancer });
  }
  for (const { wanted, live } of pairTargetGroups(scene)) {
    if (live)
      tagged.push({ resource: nameTargetGroup(live), owner: wanted.owner, wanted, live, edit: editTargetGroup });
  }
  const owned = new Set(scene.owned.tags);
  const steps = [...tagged, ...listenersAndRules(scene)].flatMap((one) => retag(scene, owned, one));
  // If the last batch made no progress, it must not hold up the rest, or be retried without a back-off.
  if (steps.length <= batch.writes || scene.elapsedMs(`tags ${steps.length}`) > 0) return steps;
  const text = {
    code: "Tagging",
    resource: "tags",
    evidence: "More tags are to be written than AWS takes at once.",
    remedy: "The rest follow in batches.",
  } as const;
  return [...steps.slice(0, batch.writes), waitOut(text, batch.pauseMs)];
}
