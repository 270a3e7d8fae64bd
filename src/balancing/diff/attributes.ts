import type { ObjectRef } from "../../api/ref.ts";
import { filterRecord, groupBy } from "../../common/collections.ts";
import type { Attributes } from "../model/wanted.ts";
import {
  defaultBalancerAttributes,
  defaultListenerAttribute,
  defaultTargetGroupAttributes,
} from "./attribute-defaults.ts";
import { differencesOf, nameListener } from "./describe.ts";
import { editBalancer, editListener, editTargetGroup } from "./edits.ts";
import { holders, ownedAttributeKeys } from "./owned.ts";
import { nameBalancer, pairBalancers, pairListeners, pairTargetGroups, protectionAttribute } from "./pairing.ts";
import type { Scene } from "./scene.ts";
import { type Observed, type Step, step } from "./step.ts";
import { nameTargetGroup } from "./target-groups.ts";

interface Holder {
  readonly holder: string;
  readonly resource: string;
  readonly owner?: ObjectRef;
  readonly operation: `Modify${"LoadBalancer" | "Listener" | "TargetGroup"}Attributes`;
  readonly wanted: Attributes;
  readonly live: { readonly arn: string; readonly attributes?: Attributes };
  readonly fallback: (key: string) => string | undefined;
  readonly edit: (
    live: Observed,
    arn: string,
    edit: (before: Holder["live"]) => { attributes: Attributes },
  ) => Observed;
}

/** AWS checks the attributes of one feature together, such as a log's switch and its bucket. */
const familyOf = (key: string): string =>
  /^(\w+_logs|stickiness|target_group_health|target_failover|load_balancing\.algorithm)\./.exec(key)?.[1] ?? key;

function setAttributes(scene: Scene, { holder, wanted, live, fallback, operation, edit, ...named }: Holder): Step[] {
  const current = live.attributes;
  if (!current) return [];
  const undone = ownedAttributeKeys(scene.owned, holder).flatMap((key) => {
    // Protection is lifted only by an explicit `false`.
    const value = key === protectionAttribute ? undefined : fallback(key);
    return value === undefined ? [] : [[key, value]];
  });
  const target: Attributes = { ...Object.fromEntries(undone), ...wanted };
  const attributes = filterRecord(target, (key, value) => value !== (current[key] ?? fallback(key) ?? ""));
  if (Object.keys(attributes).length === 0) return [];
  const set = (some: Attributes): Step =>
    step({
      ...named,
      action: "update",
      differences: differencesOf(current, some),
      role: "side",
      write: { operation, input: { arn: live.arn, attributes: some } },
      after: (stack) => edit(stack, live.arn, (before) => ({ attributes: { ...before.attributes, ...some } })),
    });
  const families = [...groupBy(Object.entries(attributes), ([key]) => familyOf(key)).values()];
  const steps = families.map((family) => set(Object.fromEntries(family)));
  return [{ ...set(attributes), ifRefused: { invalid: steps.length > 1 ? steps : undefined } }];
}

export function setBalancerAttributes(scene: Scene): Step[] {
  return pairBalancers(scene).flatMap(({ wanted, live }) =>
    live
      ? setAttributes(scene, {
          holder: holders.balancer(wanted.resourceId),
          resource: nameBalancer(live),
          operation: "ModifyLoadBalancerAttributes",
          wanted: wanted.attributes,
          live,
          fallback: (key) => defaultBalancerAttributes(live)[key],
          edit: editBalancer,
        })
      : [],
  );
}

export function setTargetGroupAttributes(scene: Scene): Step[] {
  return pairTargetGroups(scene).flatMap(({ wanted, live, held }) =>
    live && !held
      ? setAttributes(scene, {
          holder: holders.targetGroup(wanted.resourceId),
          resource: nameTargetGroup(live),
          owner: wanted.owner,
          operation: "ModifyTargetGroupAttributes",
          wanted: wanted.attributes,
          live,
          fallback: (key) => defaultTargetGroupAttributes(live)[key],
          edit: editTargetGroup,
        })
      : [],
  );
}

export function setListenerAttributes(scene: Scene): Step[] {
  return pairListeners(scene).flatMap(({ balancer, wanted, live }) =>
    setAttributes(scene, {
      holder: holders.listener(balancer.resourceId, wanted),
      resource: nameListener(live),
      operation: "ModifyListenerAttributes",
      wanted: wanted.attributes,
      live,
      fallback: defaultListenerAttribute,
      edit: editListener,
    }),
  );
}
