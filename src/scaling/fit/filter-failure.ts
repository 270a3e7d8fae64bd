import { type DeviceFailure, describeDeviceFailure } from "./device-failure.ts";
import { describeRequirement, describeTaint } from "./matching.ts";
import type { AffinityTerm, HostPort, InlineDisk, Requirement, SpreadConstraint, Taint } from "./objects.ts";

export type ClaimFault = "missing" | "deleting" | "lost" | "foreign" | "unbound" | "volumeMissing" | "inUse";

/** Why a pod does not fit a node. */
export type FilterFailure =
  | DeviceFailure
  | { readonly reason: "claim"; readonly claim: string; readonly fault: ClaimFault }
  | { readonly reason: "cordoned" }
  | { readonly reason: "taint"; readonly taint: Taint }
  | { readonly reason: "nodeAffinity"; readonly unmet: Requirement }
  | { readonly reason: "hostPort"; readonly port: HostPort }
  | { readonly reason: "resource"; readonly resource: string; readonly wanted: number; readonly free: number }
  | { readonly reason: "diskConflict"; readonly disk: InlineDisk }
  | { readonly reason: "attachLimit"; readonly driver: string; readonly limit: number }
  | { readonly reason: "volumeAffinity"; readonly claim: string; readonly volume: string; readonly unmet: Requirement }
  | { readonly reason: "volumeZone"; readonly claim: string; readonly volume: string; readonly unmet: Requirement }
  | { readonly reason: "claimPinned"; readonly claim: string; readonly node: string }
  | { readonly reason: "noVolume"; readonly claim: string }
  | { readonly reason: "volumeTopology"; readonly claim: string; readonly unmet: Requirement }
  | { readonly reason: "storageCapacity"; readonly claim: string }
  | { readonly reason: "topologyLabel"; readonly topologyKey: string }
  | { readonly reason: "spread"; readonly constraint: SpreadConstraint; readonly domain: string }
  | { readonly reason: "podAffinity"; readonly term: AffinityTerm }
  | { readonly reason: "podAntiAffinity"; readonly term: AffinityTerm }
  | { readonly reason: "repelled"; readonly term: AffinityTerm };

/** Placing other pods can lift these failures. Every other one holds until something is taken away. */
export const yieldsToPlacements = (failure: FilterFailure): boolean =>
  failure.reason === "spread" || failure.reason === "podAffinity";

const claimFaults: Record<ClaimFault, string> = {
  missing: "does not exist",
  deleting: "is being deleted",
  lost: "has lost its volume",
  foreign: "was not made for this pod",
  unbound: "is not bound yet, and does not wait for a pod",
  volumeMissing: "is bound to a volume that does not exist",
  inUse: "is ReadWriteOncePod and another pod uses it",
};

const binaryUnits = ["Ki", "Mi", "Gi", "Ti"];

export function describeAmount(resource: string, amount: number): string {
  if (resource === "cpu") return amount % 1000 === 0 ? `${amount / 1000}` : `${amount}m`;
  if (!/^(memory|ephemeral-storage|hugepages-.*)$/.test(resource) || amount < 1024) return `${amount}`;
  const power = Math.min(binaryUnits.length, Math.floor(Math.log2(amount) / 10));
  return `${Number((amount / 1024 ** power).toFixed(2))}${binaryUnits[power - 1]}`;
}

function describePods({ pods }: AffinityTerm): string {
  if (pods.selector === undefined) return "pods chosen by no selector";
  return pods.selector.length === 0 ? "any pod" : `pods with ${pods.selector.map(describeRequirement).join(", ")}`;
}

/** A clause that completes "the pod does not fit this node: ...". */
export function describeFilterFailure(failure: FilterFailure): string {
  switch (failure.reason) {
    case "unsupported":
    case "deviceClaim":
    case "deviceReach":
    case "deviceCombination":
    case "devices":
      return describeDeviceFailure(failure);
    case "claim":
      return `claim ${failure.claim} ${claimFaults[failure.fault]}`;
    case "cordoned":
      return "the node is cordoned";
    case "taint":
      return `it does not tolerate taint ${describeTaint(failure.taint)}`;
    case "nodeAffinity":
      return `it needs a node with ${describeRequirement(failure.unmet)}`;
    case "hostPort":
      return `host port ${failure.port.port}/${failure.port.protocol} is taken`;
    case "resource": {
      const { resource, wanted, free } = failure;
      if (resource === "pods") return "the node is at its limit of pods";
      return `it needs ${describeAmount(resource, wanted)} of ${resource} and ${describeAmount(resource, free)} is free`;
    }
    case "diskConflict":
      return `another pod on the node uses disk ${failure.disk.handle}`;
    case "attachLimit":
      return `the node can attach only ${failure.limit} volumes of ${failure.driver}`;
    case "volumeAffinity":
    case "volumeZone":
      return `volume ${failure.volume} of claim ${failure.claim} needs a node with ${describeRequirement(failure.unmet)}`;
    case "claimPinned":
      return `claim ${failure.claim} is being provisioned for node ${failure.node}`;
    case "noVolume":
      return `no free volume suits claim ${failure.claim}, and its storage class makes none`;
    case "volumeTopology":
      return `the storage class of claim ${failure.claim} needs a node with ${describeRequirement(failure.unmet)}`;
    case "storageCapacity":
      return `the storage within the node's reach has no room for claim ${failure.claim}`;
    case "topologyLabel":
      return `it needs a node with the topology label ${failure.topologyKey}`;
    case "spread": {
      const { topologyKey, maxSkew } = failure.constraint;
      return `another pod in ${topologyKey}=${failure.domain} would exceed its maximum skew of ${maxSkew}`;
    }
    case "podAffinity":
      return `it must share a ${failure.term.topologyKey} with ${describePods(failure.term)}`;
    case "podAntiAffinity":
      return `it must not share a ${failure.term.topologyKey} with ${describePods(failure.term)}`;
    case "repelled":
      return `a pod in the same ${failure.term.topologyKey} keeps away ${describePods(failure.term)}`;
  }
}
