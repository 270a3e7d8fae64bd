import {
  type DeregistrationRequest,
  deregistrationRequestsAnnotation,
  formatDeregistrationRequests,
} from "../../api/deregistration-requests.ts";
import { nodes } from "../../api/resources.ts";
import type * as wire from "../../api/wire.ts";
import type { KubeClient } from "../../kube/client.ts";
import { retryOnConflict, unlessNotFound } from "../../kube/errors.ts";
import type { Node, Taint } from "../fit/index.ts";
import { candidateTaint, deletionTaint, stamped } from "../fit/taints.ts";
import {
  formatRecord,
  recordOf,
  removalAnnotation,
  scaleDownAnnotation,
  scaleDownByAnnotation,
} from "./decide/annotations.ts";

type NodeId = Pick<Node, "name" | "uid">;

interface Edit {
  readonly annotations?: Record<string, string | null | undefined>;
  readonly spec?: { readonly taints?: readonly Taint[]; readonly unschedulable?: boolean | null };
}

/** Undefined when the node is gone, or another has taken its name. */
export async function readNode(kube: KubeClient, { name, uid }: NodeId): Promise<wire.Node | undefined> {
  const node = await kube.get(nodes, { name });
  return node?.metadata.uid === uid ? node : undefined;
}

/** Taints can only be written as a whole list, so the write is made conditional on the node as it was read. */
export function edit(
  kube: KubeClient,
  id: NodeId,
  editOf: (node: wire.Node) => Edit | undefined,
): Promise<wire.Node | undefined> {
  return retryOnConflict(async () => {
    const node = await readNode(kube, id);
    const wanted = node && editOf(node);
    if (node === undefined || wanted === undefined) return undefined;
    const metadata = { resourceVersion: node.metadata.resourceVersion, annotations: wanted.annotations };
    return unlessNotFound(kube.patch(nodes, id, { metadata, spec: wanted.spec }));
  });
}

const taintsOf = (node: wire.Node): Taint[] => node.spec?.taints ?? [];
const isTainted = (node: wire.Node, { key }: Taint): boolean => taintsOf(node).some((taint) => taint.key === key);
const without = (node: wire.Node, { key }: Taint): Taint[] => taintsOf(node).filter((taint) => taint.key !== key);

/** Taint, cordon and record go on in one write, so that no crash can part them. Nothing when the node is gone. */
export function taintAndCordon(
  kube: KubeClient,
  id: NodeId,
  cordons: boolean,
  now: number,
): Promise<wire.Node | undefined> {
  return edit(kube, id, (node) => {
    const isOpen = node.spec?.unschedulable !== true;
    const cordoned = isOpen ? cordons : recordOf(node.metadata.annotations)?.cordoned === true;
    return {
      annotations: { [removalAnnotation]: formatRecord({ cordoned }), [scaleDownAnnotation]: "being removed" },
      spec: {
        taints: isTainted(node, deletionTaint) ? undefined : [...taintsOf(node), stamped(deletionTaint, now)],
        unschedulable: cordoned || undefined,
      },
    };
  });
}

/** A write that comes after the node was reopened is dropped. */
export async function writeDeregistrations(
  kube: KubeClient,
  id: NodeId,
  pods: readonly DeregistrationRequest[],
): Promise<void> {
  const text = formatDeregistrationRequests(pods);
  await edit(kube, id, (node) => {
    const isDue =
      isTainted(node, deletionTaint) && node.metadata.annotations?.[deregistrationRequestsAnnotation] !== text;
    return isDue ? { annotations: { [deregistrationRequestsAnnotation]: text } } : undefined;
  });
}

/** Cluster Autoscaler keeps no record of its cordons, but the API server knows who set the field. */
function ownsCordon({ metadata }: wire.Node): boolean {
  const record = recordOf(metadata.annotations);
  if (record) return record.cordoned;
  const setters = metadata.managedFields?.filter(({ fieldsV1 }) =>
    JSON.stringify(fieldsV1 ?? {}).includes('"f:unschedulable"'),
  );
  return setters?.length === 1 && setters[0]?.manager === "cluster-autoscaler";
}

/** Undoes `taintAndCordon`, but never someone else's cordon. Gives the node as written, if it was tainted. */
export function untaintAndUncordon(kube: KubeClient, id: NodeId): Promise<wire.Node | undefined> {
  return edit(kube, id, (node) => {
    const isRecorded = recordOf(node.metadata.annotations) !== undefined;
    if (!isRecorded && !isTainted(node, deletionTaint)) return undefined;
    return {
      annotations: isRecorded
        ? { [removalAnnotation]: null, [deregistrationRequestsAnnotation]: null, [scaleDownAnnotation]: null }
        : undefined,
      spec: { taints: without(node, deletionTaint), unschedulable: ownsCordon(node) ? null : undefined },
    };
  });
}

/** What a node that is not being removed should show. An absent field is left as it is. */
export interface Marks {
  /** Null takes the annotation off. */
  readonly status?: string | null;
  /** Null takes the annotation off. */
  readonly writer?: string | null;
  /** Since when it is unneeded. Null takes the soft taint off. */
  readonly candidateSince?: number | null;
  /** Cordons it ahead of its removal, and records that, so that `untaintAndUncordon` undoes it. */
  readonly cordon?: boolean;
}

export async function mark(kube: KubeClient, id: NodeId, marks: Marks): Promise<void> {
  const { status, writer, candidateSince } = marks;
  await edit(kube, id, (node) => {
    if (isTainted(node, deletionTaint)) return undefined;
    const added = typeof candidateSince === "number" ? [stamped(candidateTaint, candidateSince)] : [];
    const taints = candidateSince === undefined ? undefined : [...without(node, candidateTaint), ...added];
    const unschedulable = (marks.cordon && !node.spec?.unschedulable) || undefined;
    const record = unschedulable && formatRecord({ cordoned: true });
    return {
      annotations: { [scaleDownAnnotation]: status, [scaleDownByAnnotation]: writer, [removalAnnotation]: record },
      spec: (taints ?? unschedulable) && { taints, unschedulable },
    };
  });
}
