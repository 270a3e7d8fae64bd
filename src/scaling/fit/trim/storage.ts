import { InternPool } from "../../../api/intern.ts";
import { wholeValue } from "../../../api/quantity.ts";
import { zoneLabel } from "../../../api/well-known.ts";
import type * as wire from "../../../api/wire.ts";
import { ebsVolumeId } from "../filters/attach.ts";
import type { Labels, NodeTerm, Requirement } from "../objects.ts";
import {
  type Attachment,
  type Claim,
  type CsiDriver,
  type CsiNode,
  ebsDriver,
  inTreeEbs,
  type StorageCapacity,
  type StorageClass,
  type Volume,
} from "../storage-objects.ts";
import { orShared, trimNodeTerms, trimSelector } from "./selectors.ts";

const affinityPool = new InternPool<readonly NodeTerm[]>();
const modePool = new InternPool<readonly string[]>();
const legacyClassAnnotation = "volume.beta.kubernetes.io/storage-class";

export function trimClaim({ metadata, spec, status }: wire.PersistentVolumeClaim): Claim {
  const { annotations = {} } = metadata;
  return {
    namespace: metadata.namespace ?? "default",
    name: metadata.name,
    uid: metadata.uid ?? "",
    ownerUid: metadata.ownerReferences?.find((reference) => reference.controller)?.uid,
    className: annotations[legacyClassAnnotation] ?? spec?.storageClassName ?? "",
    volumeName: spec?.volumeName || undefined,
    bound: annotations["pv.kubernetes.io/bind-completed"] !== undefined,
    lost: status?.phase === "Lost",
    deleting: metadata.deletionTimestamp !== undefined,
    selectedNode: annotations["volume.kubernetes.io/selected-node"],
    bytes: wholeValue(spec?.resources?.requests?.storage) ?? 0,
    accessModes: modePool.intern(spec?.accessModes ?? []),
    volumeMode: spec?.volumeMode ?? "Filesystem",
    attributesClass: spec?.volumeAttributesClassName ?? "",
    selector: orShared(trimSelector(spec?.selector) ?? []),
  };
}

const ebsZone = "topology.ebs.csi.aws.com/zone";
const current = { zone: zoneLabel, region: "topology.kubernetes.io/region" };
const legacy = { zone: "failure-domain.beta.kubernetes.io/zone", region: "failure-domain.beta.kubernetes.io/region" };

/** Restates an in-tree EBS volume's zone in the CSI driver's label, as migration does. */
function migrateAffinity(terms: readonly NodeTerm[] | undefined, labels: Labels): readonly NodeTerm[] | undefined {
  const mentioned = [current, legacy].find(({ zone }) =>
    terms?.some((term) => term.labels.some(({ key }) => key === zone)),
  );
  const keys =
    mentioned ?? (labels[current.zone] === undefined && labels[legacy.zone] !== undefined ? legacy : current);
  const rename = (requirement: Requirement): Requirement => {
    if (requirement.key === keys.zone) return { ...requirement, key: ebsZone };
    return requirement.key === keys.region ? { ...requirement, key: current.region } : requirement;
  };
  const labelled = mentioned ? undefined : labels[keys.zone];
  const added = labelled ? [{ key: ebsZone, operator: "In", values: labelled.split("__") }] : [];
  const base = terms ?? (labelled ? [{ labels: [], fields: [] }] : undefined);
  return base?.map((term) => ({ ...term, labels: [...term.labels.map(rename), ...added] }));
}

function attachmentOf({ spec }: wire.PersistentVolume): Volume["attachment"] {
  if (spec?.csi) return { driver: spec.csi.driver, handle: spec.csi.volumeHandle, inTree: false };
  const disk = spec?.awsElasticBlockStore;
  return disk && { driver: ebsDriver, handle: ebsVolumeId(disk.volumeID), inTree: true };
}

export function trimVolume(raw: wire.PersistentVolume): Volume {
  const { metadata, spec, status } = raw;
  const { labels = {} } = metadata;
  // The scheduler holds a volume's affinity against a node's labels only, so a term about names always matches.
  const terms = trimNodeTerms(spec?.nodeAffinity?.required)?.map(({ labels, fields }) => ({
    labels,
    fields: fields.map(({ key }) => ({ key, operator: "Exists", values: [] })),
  }));
  const reserved = spec?.claimRef;
  return {
    name: metadata.name,
    labels,
    className: metadata.annotations?.[legacyClassAnnotation] ?? spec?.storageClassName ?? "",
    nodeAffinity: terms && affinityPool.intern(terms),
    migratedAffinity: spec?.awsElasticBlockStore && migrateAffinity(terms, labels),
    attachment: attachmentOf(raw),
    claim: reserved && { key: `${reserved.namespace}/${reserved.name}`, uid: reserved.uid || undefined },
    available: status?.phase === "Available",
    deleting: metadata.deletionTimestamp !== undefined,
    bytes: wholeValue(spec?.capacity?.storage) ?? 0,
    accessModes: modePool.intern(spec?.accessModes ?? []),
    volumeMode: spec?.volumeMode ?? "Filesystem",
    attributesClass: spec?.volumeAttributesClassName ?? "",
  };
}

export function trimStorageClass(raw: wire.StorageClass): StorageClass {
  const terms = (raw.allowedTopologies ?? []).map((term) => ({
    labels: (term.matchLabelExpressions ?? []).map(({ key, values }) => ({ key, operator: "In", values })),
    fields: [],
  }));
  return {
    name: raw.metadata.name,
    provisioner: raw.provisioner,
    waitsForConsumer: raw.volumeBindingMode === "WaitForFirstConsumer",
    allowedTopologies: terms.length > 0 ? terms : undefined,
  };
}

const limitPool = new InternPool<CsiNode["limits"]>();

export function trimCsiNode({ metadata, spec }: wire.CSINode): CsiNode {
  const limits: Record<string, number> = {};
  for (const { name, allocatable } of spec?.drivers ?? []) {
    if (allocatable?.count !== undefined) limits[name] = allocatable.count;
  }
  const migrated = metadata.annotations?.["storage.alpha.kubernetes.io/migrated-plugins"] ?? "";
  return {
    name: metadata.name,
    limits: limitPool.intern(limits),
    migratesEbs: migrated.split(",").includes(inTreeEbs),
  };
}

export function trimCsiDriver({ metadata, spec }: wire.CSIDriver): CsiDriver {
  return { name: metadata.name, reportsCapacity: spec.storageCapacity === true };
}

export function trimStorageCapacity(raw: wire.CSIStorageCapacity): StorageCapacity {
  return {
    namespace: raw.metadata.namespace ?? "default",
    name: raw.metadata.name,
    className: raw.storageClassName,
    nodes: trimSelector(raw.nodeTopology),
    largestVolumeBytes: wholeValue(raw.maximumVolumeSize ?? raw.capacity) ?? -1,
  };
}

export function trimAttachment({ metadata, spec }: wire.VolumeAttachment): Attachment {
  const volumeName = spec.source.persistentVolumeName;
  return { name: metadata.name, nodeName: spec.nodeName, driver: spec.attacher, volumeName };
}
