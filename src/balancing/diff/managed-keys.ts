import { unique } from "../../common/collections.ts";
import type { DesiredListener, DesiredStack } from "../model/desired.ts";

/** The tags, attributes, labels and annotations that Ballast has set. Only these are undone when they are no longer desired. */
export interface ManagedKeys {
  /** As `key=value`. */
  readonly tags: readonly string[];
  /** As `<holder> <key>`. */
  readonly attributes: readonly string[];
}

export const holders = {
  balancer: (resourceId: string): string => `lb:${resourceId}`,
  listener: (balancerId: string, { port }: Pick<DesiredListener, "port">): string => `ls:${balancerId}:${port}`,
  targetGroup: (resourceId: string): string => `tg:${resourceId}`,
  bindings: (part: "labels" | "annotations"): string => `tgb:${part}`,
};

export function managedKeysOf({ securityGroup, balancers, targetGroups }: DesiredStack): ManagedKeys {
  const listeners = balancers.flatMap((balancer) => balancer.listeners);
  const tagged = [
    securityGroup,
    ...balancers,
    ...listeners,
    ...listeners.flatMap(({ rules }) => rules),
    ...targetGroups,
  ];
  const keysOf = (holder: string, attributes: object): string[] =>
    Object.keys(attributes).map((key) => `${holder} ${key}`);
  return {
    tags: unique(tagged.flatMap((one) => Object.entries(one?.tags ?? {}).map((pair) => pair.join("=")))).sort(),
    attributes: [
      ...balancers.flatMap(({ resourceId, attributes, listeners: own }) => [
        ...keysOf(holders.balancer(resourceId), attributes),
        ...own.flatMap((listener) => keysOf(holders.listener(resourceId, listener), listener.attributes)),
      ]),
      ...targetGroups.flatMap(({ resourceId, attributes }) => keysOf(holders.targetGroup(resourceId), attributes)),
      ...(["labels", "annotations"] as const).flatMap((part) =>
        unique(targetGroups.flatMap(({ binding }) => keysOf(holders.bindings(part), binding?.[part] ?? {}))),
      ),
    ].sort(),
  };
}

export function mergeManagedKeys(a: ManagedKeys, b: ManagedKeys): ManagedKeys {
  return {
    tags: unique([...a.tags, ...b.tags]).sort(),
    attributes: unique([...a.attributes, ...b.attributes]).sort(),
  };
}

export function managedAttributeKeys({ attributes }: ManagedKeys, holder: string): string[] {
  return attributes.filter((entry) => entry.startsWith(`${holder} `)).map((entry) => entry.slice(holder.length + 1));
}
