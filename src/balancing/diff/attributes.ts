import type { ObjectRef } from "../../api/ref.ts";
import { filterRecord, groupBy } from "../../common/collections.ts";
import type { Attributes } from "../model/desired.ts";
import {
  defaultBalancerAttributes,
  defaultListenerAttribute,
  defaultTargetGroupAttributes,
} from "./attribute-defaults.ts";
import { differencesOf, nameListener } from "./describe.ts";
import { editBalancer, editListener, editTargetGroup } from "./edits.ts";
import type { DiffInput } from "./input.ts";
import { holders, managedAttributeKeys } from "./managed-keys.ts";
import { nameBalancer, pairBalancers, pairListeners, pairTargetGroups, protectionAttribute } from "./pairing.ts";
import { type ObservedStack, type Step, step } from "./step.ts";
import { nameTargetGroup } from "./target-groups.ts";

interface Holder {
  readonly holder: string;
  readonly resource: string;
  readonly owner?: ObjectRef;
  readonly operation: `Modify${"LoadBalancer" | "Listener" | "TargetGroup"}Attributes`;
  readonly desired: Attributes;
  readonly live: { readonly arn: string; readonly attributes?: Attributes };
  readonly fallback: (key: string) => string | undefined;
  readonly edit: (
    live: ObservedStack,
    arn: string,
    edit: (before: Holder["live"]) => { attributes: Attributes },
  ) => ObservedStack;
}

/** AWS checks the attributes of one feature together, such as a log's switch and its bucket. */
const familyOf = (key: string): string =>
  /^(\w+_logs|stickiness|target_group_health|target_failover|load_balancing\.algorithm)\./.exec(key)?.[1] ?? key;

function setAttributes(
  diffInput: DiffInput,
  { holder, desired, live, fallback, operation, edit, ...named }: Holder,
): Step[] {
  const current = live.attributes;
  if (!current) return [];
  const undone = managedAttributeKeys(diffInput.owned, holder).flatMap((key) => {
    // Protection is lifted only by an explicit `false`.
    const value = key === protectionAttribute ? undefined : fallback(key);
    return value === undefined ? [] : [[key, value]];
  });
  const target: Attributes = { ...Object.fromEntries(undone), ...desired };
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

export function setBalancerAttributes(diffInput: DiffInput): Step[] {
  return pairBalancers(diffInput).flatMap(({ desired, live }) =>
    live
      ? setAttributes(diffInput, {
          holder: holders.balancer(desired.resourceId),
          resource: nameBalancer(live),
          operation: "ModifyLoadBalancerAttributes",
          desired: desired.attributes,
          live,
          fallback: (key) => defaultBalancerAttributes(live)[key],
          edit: editBalancer,
        })
      : [],
  );
}

export function setTargetGroupAttributes(diffInput: DiffInput): Step[] {
  return pairTargetGroups(diffInput).flatMap(({ desired, live, held }) =>
    live && !held
      ? setAttributes(diffInput, {
          holder: holders.targetGroup(desired.resourceId),
          resource: nameTargetGroup(live),
          owner: desired.owner,
          operation: "ModifyTargetGroupAttributes",
          desired: desired.attributes,
          live,
          fallback: (key) => defaultTargetGroupAttributes(live)[key],
          edit: editTargetGroup,
        })
      : [],
  );
}

export function setListenerAttributes(diffInput: DiffInput): Step[] {
  return pairListeners(diffInput).flatMap(({ balancer, desired, live }) =>
    setAttributes(diffInput, {
      holder: holders.listener(balancer.resourceId, desired),
      resource: nameListener(live),
      operation: "ModifyListenerAttributes",
      desired: desired.attributes,
      live,
      fallback: defaultListenerAttribute,
      edit: editListener,
    }),
  );
}
