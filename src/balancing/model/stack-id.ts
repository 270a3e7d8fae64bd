export type Tags = Readonly<Record<string, string>>;

/** How the resources and objects of one source's stacks are marked. These are upstream's names. */
interface Ownership {
  /** Of the object that a stack is named after. */
  readonly kind: string;
  /** The prefix of its tags and its bindings' labels. */
  readonly domain: string;
  readonly finalizer: string;
  /** For a source whose objects can share a stack by naming it. */
  readonly groupFinalizerPrefix?: string;
}

/** By the source's name, which is the prefix of its stack keys. */
const ownership = {
  ingress: {
    kind: "Ingress",
    domain: "ingress.k8s.aws",
    finalizer: "ingress.k8s.aws/resources",
    groupFinalizerPrefix: "group.ingress.k8s.aws/",
  },
  service: { kind: "Service", domain: "service.k8s.aws", finalizer: "service.k8s.aws/resources" },
  "alb-gateway": { kind: "Gateway", domain: "gateway.k8s.aws.alb", finalizer: "gateway.k8s.aws/alb" },
  "nlb-gateway": { kind: "Gateway", domain: "gateway.k8s.aws.nlb", finalizer: "gateway.k8s.aws/nlb" },
} satisfies Record<string, Ownership>;

export type SourceName = keyof typeof ownership;

const isSourceName = (name: string): name is SourceName => Object.hasOwn(ownership, name);
export const sourceNames = Object.keys(ownership).filter(isSourceName);
const ownershipOf = (source: SourceName): Ownership => ownership[source];

/** Everything made for one Ingress group, Service or Gateway. */
export interface StackId {
  readonly source: SourceName;
  /** An explicit group's name, or `namespace/name`. */
  readonly name: string;
}

export const clusterTag = "elbv2.k8s.aws/cluster";
export const legacyClusterTag = "ingress.k8s.aws/cluster";

/** The resource IDs that are the same in every stack. */
export const resourceIds = {
  balancer: "LoadBalancer",
  frontendBalancer: "FrontendNlb",
  managedSecurityGroup: "ManagedLBSecurityGroup",
  /** Shared by all stacks, and part of none. */
  backendSecurityGroup: "backend-sg",
} as const;

export const stackTag = (source: SourceName): string => `${ownership[source].domain}/stack`;
export const resourceTag = (source: SourceName): string => `${ownership[source].domain}/resource`;

export function stackKey(stack: StackId): string {
  return `${stack.source}:${stack.name}`;
}

/** False for the key of a source that only a later release has. */
export const isStackKey = (key: string): boolean => sourceNames.some((source) => key.startsWith(`${source}:`));

export function parseStackKey(key: string): StackId {
  const source = key.slice(0, key.indexOf(":"));
  if (!isSourceName(source)) throw new Error(`${key} is not the key of a stack.`);
  return { source, name: key.slice(source.length + 1) };
}

/** The one object that the stack is named after. An explicit group has none. */
export function stackOwnerName(stack: StackId): { namespace: string; name: string } | undefined {
  const [namespace, name] = stack.name.split("/");
  return namespace !== undefined && name !== undefined ? { namespace, name } : undefined;
}

export function describeStack(stack: StackId): string {
  const { kind, groupFinalizerPrefix } = ownershipOf(stack.source);
  return groupFinalizerPrefix && !stackOwnerName(stack) ? `${kind} group ${stack.name}` : `${kind} ${stack.name}`;
}

export function isOwnershipTag(key: string): boolean {
  const domains = ["elbv2.k8s.aws", ...sourceNames.map((source) => ownership[source].domain)];
  return domains.some((domain) => ["cluster", "stack", "resource"].some((name) => key === `${domain}/${name}`));
}

export function ownershipTags(cluster: string, stack: StackId, resourceId: string): Tags {
  return { [clusterTag]: cluster, [stackTag(stack.source)]: stack.name, [resourceTag(stack.source)]: resourceId };
}

/** The stack of this cluster that a resource belongs to. Identity comes from tags, never from names. */
export function stackOfTags(cluster: string, tags: Tags): StackId | undefined {
  if ((tags[clusterTag] ?? tags[legacyClusterTag]) !== cluster) return undefined;
  for (const source of sourceNames) {
    const name = tags[stackTag(source)];
    if (name !== undefined) return { source, name };
  }
  return undefined;
}

export function finalizerOf(stack: StackId): string {
  const { finalizer, groupFinalizerPrefix } = ownershipOf(stack.source);
  return groupFinalizerPrefix && !stackOwnerName(stack) ? `${groupFinalizerPrefix}${stack.name}` : finalizer;
}

/** The stacks whose finalizers an object holds. */
export function stacksInFinalizers(object: {
  readonly kind: string;
  readonly namespace: string;
  readonly name: string;
  readonly finalizers: readonly string[];
}): StackId[] {
  return object.finalizers.flatMap((held) =>
    sourceNames.flatMap((source) => {
      const { kind, finalizer, groupFinalizerPrefix } = ownershipOf(source);
      if (kind !== object.kind) return [];
      if (held === finalizer) return [{ source, name: `${object.namespace}/${object.name}` }];
      const isGroup = groupFinalizerPrefix !== undefined && held.startsWith(groupFinalizerPrefix);
      return isGroup ? [{ source, name: held.slice(groupFinalizerPrefix.length) }] : [];
    }),
  );
}

/** The labels by which a stack finds the bindings that it generated. */
export function bindingLabels(stack: StackId): Tags {
  const label = stackTag(stack.source);
  const namesake = stackOwnerName(stack);
  if (!namesake) return { [label]: stack.name };
  return { [`${label}-namespace`]: namesake.namespace, [`${label}-name`]: namesake.name };
}

export const isStackLabel = (key: string): boolean =>
  sourceNames.some((source) => ["", "-namespace", "-name"].some((suffix) => key === `${stackTag(source)}${suffix}`));

export function stackOfLabels(labels: Tags): StackId | undefined {
  for (const source of sourceNames) {
    const label = stackTag(source);
    const [group, namespace, name] = [labels[label], labels[`${label}-namespace`], labels[`${label}-name`]];
    if (group !== undefined) return { source, name: group };
    if (namespace !== undefined && name !== undefined) return { source, name: `${namespace}/${name}` };
  }
  return undefined;
}
