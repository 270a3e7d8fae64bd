import { countOf, quote } from "../../common/text.ts";
import type { DeviceRequest } from "./device-objects.ts";
import type { UnreadKind } from "./devices.ts";
import { describeRequirement } from "./matching.ts";
import type { DeviceFeature, Requirement } from "./objects.ts";

/** Why Ballast cannot say whether a pod's devices can be allocated. */
export type Unsupported =
  | { readonly kind: "unread"; readonly unread: UnreadKind }
  | { readonly kind: "feature"; readonly claim: string; readonly feature: DeviceFeature }
  | { readonly kind: "selector"; readonly expression: string; readonly error: string }
  | { readonly kind: "unknown"; readonly claim: string }
  | { readonly kind: "search" };

/** Why a pod cannot have its devices on a node. `claim` and `object` start with their kind. */
export type DeviceFailure =
  | { readonly reason: "unsupported"; readonly cause: Unsupported }
  | { readonly reason: "deviceClaim"; readonly object: string; readonly fault: "missing" | "deleting" | "full" }
  | { readonly reason: "deviceReach"; readonly claim: string; readonly unmet: Requirement }
  | { readonly reason: "deviceCombination" }
  | {
      readonly reason: "devices";
      readonly claim: string;
      readonly request: DeviceRequest;
      /** How many devices that the node can reach match the request, and how many of those it could have. */
      readonly matching: number;
      readonly available: number;
    };

const faults = {
  missing: "does not exist",
  deleting: "is being deleted",
  full: "is already shared by as many pods as a claim can have",
};

function describeUnsupported(cause: Unsupported): string {
  switch (cause.kind) {
    case "unread":
      return `${cause.unread.name} cannot be read from Kubernetes`;
    case "feature":
      return `${cause.claim} selects a device with the feature of ${cause.feature}`;
    case "selector":
      return `the selector ${quote(cause.expression)} cannot be evaluated (${cause.error})`;
    case "unknown":
      return `${cause.claim} has a kind of request or constraint that is newer than Ballast`;
    case "search":
      return "there are too many ways to combine the devices that it requests";
  }
}

/** A clause that completes "the pod does not fit this node: ...". */
export function describeDeviceFailure(failure: DeviceFailure): string {
  switch (failure.reason) {
    case "unsupported":
      return `its devices cannot be simulated, since ${describeUnsupported(failure.cause)}`;
    case "deviceClaim":
      return `${failure.object} ${faults[failure.fault]}`;
    case "deviceReach":
      return `${failure.claim} stays allocated to devices that need a node with ${describeRequirement(failure.unmet)}`;
    case "deviceCombination":
      return "the free devices cannot meet all its requests and constraints together";
    case "devices": {
      const { claim, request, matching, available } = failure;
      const wanted = request.count === "all" ? "all devices" : countOf(request.count, "device");
      const found = matching === 0 ? "none matches" : `it can have ${available} of the ${matching} matching`;
      return `${claim} needs ${wanted} of class ${request.className}, and ${found}`;
    }
  }
}
