import { z } from "zod";
import { InternPool, internString } from "../../../api/intern.ts";
import { parseTime } from "../../../api/time.ts";
import type * as wire from "../../../api/wire.ts";
import type { Labels, Node, Resources, Taint } from "../objects.ts";
import type { Namespace } from "../storage-objects.ts";
import { trimResources } from "./requests.ts";

const resourcePool = new InternPool<Resources>();
const taintPool = new InternPool<readonly Taint[]>();
const annotationPool = new InternPool<Labels>();
const keptAnnotation = /cluster-autoscaler|^ballast\/|^karpenter\.sh\/do-not-disrupt$/;

const labelFields = z.object({ "f:metadata": z.object({ "f:labels": z.record(z.string(), z.unknown()) }) });

function kubectlLabelsOf({ managedFields = [] }: wire.ObjectMeta): Node["kubectlLabels"] {
  const edits = managedFields.flatMap(({ manager, time, fieldsV1 }) => {
    const fields = manager?.startsWith("kubectl") ? labelFields.safeParse(fieldsV1).data : undefined;
    return Object.keys(fields?.["f:metadata"]["f:labels"] ?? {}).map((field) => ({
      key: field.slice("f:".length),
      at: parseTime(time) ?? 0,
    }));
  });
  return edits.length > 0 ? edits : undefined;
}

export function trimNode({ metadata, spec, status }: wire.Node): Node {
  const condition = (type: string): wire.NodeCondition | undefined =>
    status?.conditions?.find((each) => each.type === type);
  const holds = (type: string): boolean => condition(type)?.status === "True";
  const createdAt = parseTime(metadata.creationTimestamp) ?? 0;
  const annotations = Object.entries(metadata.annotations ?? {}).filter(([key]) => keptAnnotation.test(key));
  return {
    name: internString(metadata.name),
    uid: metadata.uid ?? "",
    providerId: spec?.providerID,
    labels: Object.fromEntries(Object.entries(metadata.labels ?? {}).map(([key, value]) => [key, internString(value)])),
    kubectlLabels: kubectlLabelsOf(metadata),
    annotations: annotationPool.intern(Object.fromEntries(annotations)),
    taints: taintPool.intern((spec?.taints ?? []).map(({ key, value, effect }) => ({ key, value, effect }))),
    capacity: resourcePool.intern(trimResources(status?.capacity)),
    allocatable: resourcePool.intern(trimResources(status?.allocatable)),
    unschedulable: spec?.unschedulable === true,
    createdAt,
    deletedAt: parseTime(metadata.deletionTimestamp),
    ready: holds("Ready") && !holds("DiskPressure") && !holds("NetworkUnavailable"),
    readyChangedAt: parseTime(condition("Ready")?.lastTransitionTime) ?? createdAt,
  };
}

export function trimNamespace({ metadata }: wire.Namespace): Namespace {
  return { name: metadata.name, labels: metadata.labels ?? {} };
}
