/** The small forms in which the autoscaler keeps the objects of dynamic resource allocation. */
import type { Device, DevicePool, NodeTerm, Toleration } from "./objects.ts";

export interface ResourceSlice {
  readonly name: string;
  readonly driver: string;
  /** `driver/name`. */
  readonly pool: string;
  readonly generation: number;
  readonly slicesInPool: number;
  readonly nodeName: string | undefined;
  readonly devices: readonly Device[];
}

/** Equal expressions are one object. */
export interface DeviceSelector {
  readonly expression: string;
}

/** Whether a device matches, or why that cannot be said, as a clause. */
export type SelectorProgram = (device: Device) => boolean | string;

export interface DeviceClass {
  readonly name: string;
  readonly selectors: readonly DeviceSelector[];
  readonly extendedResource: string | undefined;
  readonly createdAt: number;
}

/** A request, or one of those under its `firstAvailable`. */
export interface DeviceRequest {
  /** Those by which a constraint can name it. */
  readonly names: readonly string[];
  readonly className: string;
  readonly selectors: readonly DeviceSelector[];
  readonly count: number | "all";
  readonly adminAccess: boolean;
  readonly tolerations: readonly Toleration[];
  /** The least that each device must have. */
  readonly capacity: Readonly<Record<string, string>>;
}

export interface DeviceConstraint {
  /** Empty for all of the claim's. */
  readonly requests: readonly string[];
  readonly attribute: string;
  readonly isDistinct: boolean;
}

export interface ClaimSpec {
  /** Each is a list of alternatives, of which the first that can be met is taken. */
  readonly requests: readonly (readonly DeviceRequest[])[];
  readonly constraints: readonly DeviceConstraint[];
  /** It has a kind of request or constraint that Ballast does not know. */
  readonly isUnknown: boolean;
}

export interface DeviceAllocation {
  /** Those that no other claim can have meanwhile: a real device's ID, or an expected device itself. */
  readonly devices: readonly (string | Device)[];
  /** A node can use it if it matches each of these. */
  readonly nodes: readonly (readonly NodeTerm[])[];
  /** It outlasts the pods that use it: the scheduler did not make it, or something else has reserved it. */
  readonly lasting: boolean;
}

export interface ResourceClaimTemplate {
  readonly namespace: string;
  readonly name: string;
  readonly spec: ClaimSpec;
}

export interface ResourceClaim extends ResourceClaimTemplate {
  readonly deleting: boolean;
  readonly allocation: DeviceAllocation | undefined;
}

export const onlyNode = (name: string): NodeTerm[] => [
  { labels: [], fields: [{ key: "metadata.name", operator: "In", values: [name] }] },
];

/** The pools of `expected` that a node's drivers have yet to publish. */
export function unpublished(expected: readonly DevicePool[], published: readonly DevicePool[]): DevicePool[] {
  const drivers = published.map(({ driver }) => driver);
  return expected.filter(({ driver }) => {
    const index = drivers.indexOf(driver);
    if (index >= 0) drivers.splice(index, 1);
    return index < 0;
  });
}
