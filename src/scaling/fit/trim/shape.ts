import { InternPool } from "../../../api/intern.ts";
import { labelValue } from "../../../api/selector.ts";
import type * as wire from "../../../api/wire.ts";
import type {
  AffinityTerm,
  ClaimUse,
  HostPort,
  InlineDisk,
  NodeConstraints,
  PodShape,
  Resources,
  SpreadConstraint,
} from "../objects.ts";
import { inTreeEbs } from "../storage-objects.ts";
import { deviceClaimsOf } from "./devices.ts";
import { isSidecar, podRequests } from "./requests.ts";
import { equalities, orShared, trimNodeTerms, trimSelector } from "./selectors.ts";

const shapes = new InternPool<PodShape>();
const requestPool = new InternPool<Resources>();
const rulePool = new InternPool<NodeConstraints>();
const termPool = new InternPool<AffinityTerm>();
const spreadPool = new InternPool<readonly SpreadConstraint[]>();

function nodeRulesOf(spec: wire.PodSpec, pinned: boolean): NodeConstraints {
  const required = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  return {
    nodeSelector: equalities(spec.nodeSelector),
    nodeAffinity: pinned ? undefined : trimNodeTerms(required),
    tolerations: orShared(
      (spec.tolerations ?? []).map(({ key, operator, value, effect }) => ({ key, operator, value, effect })),
    ),
  };
}

function hostPortsOf(spec: wire.PodSpec): HostPort[] {
  const lasting = [...spec.containers, ...(spec.initContainers ?? []).filter(isSidecar)];
  return lasting
    .flatMap((container) => container.ports ?? [])
    .map(({ hostIP, protocol, hostPort, containerPort }) => ({
      address: hostIP || "0.0.0.0",
      protocol: protocol || "TCP",
      port: hostPort || (spec.hostNetwork ? containerPort : 0),
    }))
    .filter(({ port }) => port > 0);
}

function spreadOf(constraint: wire.TopologySpreadConstraint, labels: wire.Labels): SpreadConstraint {
  const selector = trimSelector(constraint.labelSelector);
  const own = (constraint.matchLabelKeys ?? []).flatMap((key) => {
    const value = labelValue(labels, key);
    return value === undefined ? [] : equalities({ [key]: value });
  });
  return {
    selector: selector && [...selector, ...own],
    topologyKey: constraint.topologyKey,
    maxSkew: constraint.maxSkew,
    minDomains: constraint.minDomains ?? 1,
    honorsNodeAffinity: constraint.nodeAffinityPolicy !== "Ignore",
    honorsTaints: constraint.nodeTaintsPolicy === "Honor",
  };
}

function termsOf(terms: readonly wire.PodAffinityTerm[] | undefined, namespace: string): readonly AffinityTerm[] {
  const trimmed = (terms ?? []).map((term) => {
    const ownNamespace = !term.namespaces?.length && !term.namespaceSelector;
    const pods = {
      selector: trimSelector(term.labelSelector),
      namespaces: ownNamespace ? [namespace] : (term.namespaces ?? []),
      namespaceSelector: trimSelector(term.namespaceSelector),
    };
    return { pods, topologyKey: term.topologyKey };
  });
  return orShared(trimmed);
}

function claimOf(volume: wire.Volume, { namespace, name, uid }: wire.ObjectMeta): ClaimUse[] {
  if (volume.persistentVolumeClaim) return [{ key: `${namespace}/${volume.persistentVolumeClaim.claimName}` }];
  return volume.ephemeral ? [{ key: `${namespace}/${name}-${volume.name}`, ephemeralOwner: uid ?? "" }] : [];
}

function disksOf({ awsElasticBlockStore, gcePersistentDisk, iscsi, rbd }: wire.Volume): InlineDisk[] {
  if (awsElasticBlockStore) return [{ driver: inTreeEbs, handle: awsElasticBlockStore.volumeID, shareable: false }];
  if (gcePersistentDisk) {
    return [{ driver: "gce-pd", handle: gcePersistentDisk.pdName, shareable: gcePersistentDisk.readOnly === true }];
  }
  if (iscsi) return [{ driver: "iscsi", handle: iscsi.iqn, shareable: iscsi.readOnly === true }];
  return (rbd?.monitors ?? []).map((monitor) => ({
    driver: "rbd",
    handle: `${monitor}/${rbd?.pool}/${rbd?.image}`,
    shareable: rbd?.readOnly === true,
  }));
}

/**
 * `pinned` drops the node affinity of a pod that will never move. A DaemonSet gives each pod its own,
 * which would make as many shapes as there are nodes.
 */
export function trimShape(raw: wire.Pod, spec: wire.PodSpec, pinned: boolean): PodShape {
  const { namespace = "default", labels = {} } = raw.metadata;
  const volumes = spec.volumes ?? [];
  const hard = (spec.topologySpreadConstraints ?? []).filter((each) => each.whenUnsatisfiable === "DoNotSchedule");
  const shape = {
    namespace,
    labels,
    terminating: raw.metadata.deletionTimestamp !== undefined,
    requests: podRequests(spec, raw.status),
    nodeRules: nodeRulesOf(spec, pinned),
    hostPorts: orShared(hostPortsOf(spec)),
    spread: orShared(hard.map((constraint) => spreadOf(constraint, labels))),
    affinity: termsOf(spec.affinity?.podAffinity?.requiredDuringSchedulingIgnoredDuringExecution, namespace),
    antiAffinity: termsOf(spec.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution, namespace),
    claims: orShared(volumes.flatMap((volume) => claimOf(volume, { ...raw.metadata, namespace }))),
    disks: orShared(volumes.flatMap(disksOf)),
    deviceClaims: orShared(deviceClaimsOf(spec, raw.status, namespace)),
  };
  const known = shapes.intern(shape);
  if (known !== shape) return known;
  // Each pod of a StatefulSet has a shape of its own, but they can still share most of its parts.
  shape.requests = requestPool.intern(shape.requests);
  shape.nodeRules = rulePool.intern(shape.nodeRules);
  shape.spread = spreadPool.intern(shape.spread);
  shape.affinity = orShared(shape.affinity.map((term) => termPool.intern(term)));
  shape.antiAffinity = orShared(shape.antiAffinity.map((term) => termPool.intern(term)));
  return shape;
}
