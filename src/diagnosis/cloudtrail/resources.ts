// The AWS resources that a record names, and what it says of their owners.
import { clusterTag, describeStack, legacyClusterTag, stackOfTags, type Tags } from "../../balancing/model/stack-id.ts";
import { isJsonObject, isRedacted, type JsonObject, type TrailRecord } from "./records.ts";

export interface ResourceRef {
  readonly kind:
    | "load balancer"
    | "target group"
    | "security group"
    | "interface"
    | "attachment"
    | "instance"
    | "node group";
  /** An ID or a name. For ELB, the end of the ARN, as in `app/web/0123456789abcdef`. */
  readonly id: string;
}

/** A Kubernetes object or node group that a call concerns. */
export interface Owner {
  /** As in `Ingress shop/web`. */
  readonly object: string;
  readonly cluster?: string;
  /** Completes "by ...". */
  readonly by: string;
  /** A controller reconciles the resource with this object, and so may undo a change to it. */
  readonly isReconciled?: boolean;
}

const balancer = "((?:app|net|gwy)/[\\w-]{1,32}/[0-9a-f]{16})";
const patterns: readonly (readonly [ResourceRef["kind"], RegExp])[] = [
  ["load balancer", new RegExp(`^(?:ELB |arn:[^/]*:(?:loadbalancer|listener|listener-rule)/)${balancer}`)],
  ["target group", /^arn:[^/]*:targetgroup\/([\w-]{1,32}\/[0-9a-f]{16})$/],
  ["security group", /^(sg-[0-9a-f]{8,17})$/],
  ["interface", /^(eni-[0-9a-f]{8,17})$/],
  ["attachment", /^((?:eni|ela)-attach-[0-9a-f]{8,17})$/],
  ["instance", /^(i-[0-9a-f]{8,17})$/],
];

/** Without recursion, since a record may be nested deeper than the stack allows. */
function* entriesIn({ payload }: TrailRecord): Generator<readonly [key: string, value: unknown]> {
  const queue = payload.map((value): readonly [string, unknown] => ["", value]);
  for (const entry of queue) {
    yield entry;
    const [, value] = entry;
    if (typeof value === "object" && value !== null) for (const inner of Object.entries(value)) queue.push(inner);
  }
}

function tagOf({ key, Key, value, Value }: JsonObject): [string, string][] {
  const [name, text] = [key ?? Key, value ?? Value];
  return typeof name === "string" && typeof text === "string" && !isRedacted(text) ? [[name, text]] : [];
}

function tagsIn(record: TrailRecord): Tags {
  return Object.fromEntries([...entriesIn(record)].flatMap(([, value]) => (isJsonObject(value) ? tagOf(value) : [])));
}

export function resourcesIn(record: TrailRecord): ResourceRef[] {
  const tagged = tagsIn(record)["aws:autoscaling:groupName"];
  const named = [...entriesIn(record)].flatMap(([key, value]): ResourceRef[] => {
    if (typeof value !== "string") return [];
    if (/^autoScalingGroupName$/i.test(key)) return isRedacted(value) ? [] : [{ kind: "node group", id: value }];
    return patterns.flatMap(([kind, pattern]) => {
      const id = pattern.exec(value)?.[1];
      return id ? [{ kind, id }] : [];
    });
  });
  return tagged ? [...named, { kind: "node group", id: tagged }] : named;
}

export function ownersByTags(tags: Tags, by: string): Owner[] {
  const cluster = tags[clusterTag] ?? tags[legacyClusterTag];
  const stack = stackOfTags(cluster ?? "", { ...tags, [clusterTag]: cluster ?? "" });
  return stack ? [{ object: describeStack(stack), cluster, by, isReconciled: true }] : [];
}

/** Those that the record shows by itself. */
export function ownersIn(record: TrailRecord): Owner[] {
  const groups = resourcesIn(record).filter(({ kind }) => kind === "node group");
  return [
    ...ownersByTags(tagsIn(record), "the tags in the record"),
    ...groups.map(({ id }) => ({ object: `Auto Scaling group ${id}`, by: "its name in the record" })),
  ];
}
