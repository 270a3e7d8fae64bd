import { keyOf } from "../../../api/ref.ts";
import { labelValue } from "../../../api/selector.ts";
import { zoneLabel } from "../../../api/well-known.ts";
import type { ClaimFault, FilterFailure } from "../filter-failure.ts";
import { selects, unmetInTerms } from "../matching.ts";
import type { ClaimUse, NodeShape, PodShape, Requirement } from "../objects.ts";
import type { Assumption, Storage } from "../storage.ts";
import type { Claim, Volume } from "../storage-objects.ts";

const zoneLabels: readonly { key: string; successor?: string }[] = [
  { key: "failure-domain.beta.kubernetes.io/zone", successor: zoneLabel },
  { key: "failure-domain.beta.kubernetes.io/region", successor: "topology.kubernetes.io/region" },
  { key: zoneLabel },
  { key: "topology.kubernetes.io/region" },
];

interface BoundClaim {
  readonly claim: string;
  readonly volume: Volume;
  readonly zones: readonly { readonly needed: Requirement; readonly successor: string | undefined }[];
}

interface WaitingClaim {
  readonly key: string;
  readonly claim: Claim;
  readonly isRenewed: boolean;
  /** Volumes that suit the claim wherever they are, smallest first. */
  readonly candidates: readonly Volume[];
}

function zonesOf(volume: Volume): BoundClaim["zones"] {
  return zoneLabels.flatMap(({ key, successor }) => {
    const values = (labelValue(volume.labels, key) ?? "").split("__").map((zone) => zone.trim());
    return values.includes("") ? [] : [{ needed: { key, operator: "In", values }, successor }];
  });
}

/** A class that binds at once may put a new volume anywhere, so there the old one's place is the best guess. */
function claimOf({ key, isRenewed }: ClaimUse, storage: Storage): Claim | undefined {
  const claim = storage.claims.get(key);
  if (!claim || !isRenewed || !storage.classes.get(claim.className)?.waitsForConsumer) return claim;
  const unbound = { volumeName: undefined, selectedNode: undefined, bound: false, lost: false, deleting: false };
  return { ...claim, ...unbound, uid: "" };
}

function faultOf(use: ClaimUse, claim: Claim, storage: Storage): ClaimFault | undefined {
  if (claim.lost) return "lost";
  if (claim.deleting) return "deleting";
  if (use.ephemeralOwner !== undefined && use.ephemeralOwner !== claim.ownerUid) return "foreign";
  if (claim.volumeName === undefined) {
    return storage.classes.get(claim.className)?.waitsForConsumer ? undefined : "unbound";
  }
  if (!claim.bound) return "unbound";
  return storage.volumes.get(claim.volumeName) ? undefined : "volumeMissing";
}

function candidatesFor(claim: Claim, storage: Storage): Volume[] {
  const candidates: Volume[] = [];
  for (const volume of storage.volumes.group(claim.className)) {
    const reserved = volume.claim;
    if (reserved && (reserved.key !== keyOf(claim) || (reserved.uid ?? claim.uid) !== claim.uid)) continue;
    if (volume.bytes < claim.bytes || volume.volumeMode !== claim.volumeMode) continue;
    if (volume.attributesClass !== claim.attributesClass) continue;
    // A volume reserved for the claim is the only one that it may take.
    if (reserved) return [volume];
    const accessible = claim.accessModes.every((mode) => volume.accessModes.includes(mode));
    if (volume.available && accessible && selects(claim.selector, volume.labels)) candidates.push(volume);
  }
  return candidates.sort((a, b) => a.bytes - b.bytes);
}

/** The scheduler's VolumeBinding and VolumeZone, and the ReadWriteOncePod rule, for one shape. */
export class VolumeCheck {
  readonly #storage: Storage;
  readonly #bound: BoundClaim[] = [];
  readonly #waiting: WaitingClaim[] = [];
  readonly #exclusive: string[] = [];
  #fault: FilterFailure | undefined;

  constructor(shape: PodShape, storage: Storage) {
    this.#storage = storage;
    for (const use of shape.claims) {
      const claim = claimOf(use, storage);
      const fault = claim === undefined ? "missing" : faultOf(use, claim, storage);
      if (fault !== undefined) this.#fault ??= { reason: "claim", claim: use.key, fault };
      else if (claim !== undefined) this.#add(use, claim);
    }
    this.#waiting.sort((a, b) => a.claim.bytes - b.claim.bytes);
  }

  #add({ key, ephemeralOwner, isRenewed = false }: ClaimUse, claim: Claim): void {
    // The scheduler applies neither the exclusive mode nor zone labels to ephemeral volumes.
    const named = ephemeralOwner === undefined;
    if (named && claim.accessModes.includes("ReadWriteOncePod")) this.#exclusive.push(key);
    const volume = claim.volumeName === undefined ? undefined : this.#storage.volumes.get(claim.volumeName);
    if (volume) this.#bound.push({ claim: key, volume, zones: named ? zonesOf(volume) : [] });
    else this.#waiting.push({ key, claim, isRenewed, candidates: candidatesFor(claim, this.#storage) });
  }

  /** What is wrong with the claims themselves, on any node. */
  obstacle(): FilterFailure | undefined {
    if (this.#fault) return this.#fault;
    const claim = this.#exclusive.find((key) => this.#storage.users.get(key) > 0);
    return claim === undefined ? undefined : { reason: "claim", claim, fault: "inUse" };
  }

  check(node: NodeShape): FilterFailure | undefined {
    for (const bound of this.#bound) {
      const failure = this.#checkAffinity(bound.claim, bound.volume, node) ?? checkZones(bound, node);
      if (failure) return failure;
    }
    return this.#waiting.length === 0 ? undefined : this.#bind(node, []);
  }

  /** What becomes of the waiting claims if the pod is placed on `node`. */
  assumptions(node: NodeShape): Assumption[] {
    const made: Assumption[] = [];
    this.#bind(node, made);
    return made;
  }

  #checkAffinity(claim: string, volume: Volume, node: NodeShape): FilterFailure | undefined {
    const migrated = volume.migratedAffinity !== undefined && this.#storage.csiNodes.get(node.name)?.migratesEbs;
    const unmet = unmetInTerms(migrated ? volume.migratedAffinity : volume.nodeAffinity, node);
    return unmet && { reason: "volumeAffinity", claim, volume: volume.name, unmet };
  }

  #bind(node: NodeShape, made: Assumption[]): FilterFailure | undefined {
    for (const waiting of this.#waiting) {
      const earlier = waiting.isRenewed ? undefined : this.#storage.assumed.get(waiting.key);
      const failure = earlier?.volume
        ? this.#checkAffinity(waiting.key, earlier.volume, node)
        : this.#bindOne(waiting, earlier, node, made);
      if (failure) return failure;
    }
    return undefined;
  }

  #bindOne(
    waiting: WaitingClaim,
    earlier: Assumption | undefined,
    node: NodeShape,
    made: Assumption[],
  ): FilterFailure | undefined {
    const { key, claim, candidates } = waiting;
    const pinned = claim.selectedNode ?? earlier?.nodeName;
    if (pinned !== undefined) {
      return pinned === node.name
        ? this.#checkProvisioning(waiting, node)
        : { reason: "claimPinned", claim: key, node: pinned };
    }
    const volume = candidates.find(
      (candidate) =>
        !this.#storage.takenVolumes.has(candidate) &&
        !made.some((assumption) => assumption.volume === candidate) &&
        !unmetInTerms(candidate.nodeAffinity, node),
    );
    made.push({ claim: key, volume, nodeName: node.name });
    return volume ? undefined : this.#checkProvisioning(waiting, node);
  }

  #checkProvisioning({ key, claim }: WaitingClaim, node: NodeShape): FilterFailure | undefined {
    const storageClass = this.#storage.classes.get(claim.className);
    if (!storageClass || storageClass.provisioner === "kubernetes.io/no-provisioner") {
      return { reason: "noVolume", claim: key };
    }
    const unmet = unmetInTerms(storageClass.allowedTopologies, node);
    if (unmet) return { reason: "volumeTopology", claim: key, unmet };
    if (!this.#storage.drivers.get(storageClass.provisioner)?.reportsCapacity) return undefined;
    for (const capacity of this.#storage.capacities.group(claim.className)) {
      if (capacity.largestVolumeBytes >= claim.bytes && selects(capacity.nodes, node.labels)) return undefined;
    }
    return { reason: "storageCapacity", claim: key };
  }
}

function checkZones({ claim, volume, zones }: BoundClaim, { labels }: NodeShape): FilterFailure | undefined {
  // A node with no zone label at all is taken to be in a cluster without zones.
  if (zones.length === 0 || zoneLabels.every(({ key }) => labels[key] === undefined)) return undefined;
  for (const { needed, successor } of zones) {
    const value = labels[needed.key] ?? (successor === undefined ? undefined : labels[successor]);
    if (value === undefined || !needed.values.includes(value)) {
      return { reason: "volumeZone", claim, volume: volume.name, unmet: needed };
    }
  }
  return undefined;
}
