import { InternPool, internString } from "../../../api/intern.ts";
import { parseTime } from "../../../api/time.ts";
import type * as wire from "../../../api/wire.ts";
import {
  type ClaimSpec,
  type DeviceAllocation,
  type DeviceClass,
  type DeviceRequest,
  type DeviceSelector,
  onlyNode,
  type ResourceClaim,
  type ResourceClaimTemplate,
  type ResourceSlice,
} from "../device-objects.ts";
import type { Device, DeviceAttribute, DeviceClaimUse } from "../objects.ts";
import { orShared, trimNodeTerms } from "./selectors.ts";

const selectorPool = new InternPool<DeviceSelector>();
const specPool = new InternPool<ClaimSpec>();

/** The scheduler adds it to what it allocates, and only such a claim is deallocated when its last pod ends. */
const schedulersFinalizer = "resource.kubernetes.io/delete-protection";

/** A name without a domain is in its driver's. */
export const qualified = (name: string, driver: string): string => (name.includes("/") ? name : `${driver}/${name}`);

/** The client's model calls `int` by another name than the API does. */
function attributeOf(attribute: wire.DeviceAttribute & { int?: number }): DeviceAttribute | undefined {
  const { int, bool, string, version } = attribute;
  return version === undefined ? (int ?? bool ?? (string && internString(string))) : { version };
}

function trimDevice(device: wire.Device, { driver, pool, nodeSelector }: wire.ResourceSlice["spec"]): Device {
  const attributes: Record<string, DeviceAttribute> = {};
  let unsupported: Device["unsupported"];
  for (const [name, attribute] of Object.entries(device.attributes ?? {})) {
    const value = attributeOf(attribute);
    if (value === undefined) unsupported = "list attributes";
    else attributes[qualified(name, driver)] = value;
  }
  if (device.allowMultipleAllocations) unsupported = "consumable capacity";
  if (device.consumesCounters?.length) unsupported = "partitionable devices";
  const capacity = Object.entries(device.capacity ?? {}).map(([name, { value }]) => [qualified(name, driver), value]);
  const taints = device.taints?.filter(({ effect }) => effect === "NoSchedule" || effect === "NoExecute");
  return {
    id: `${driver}/${pool.name}/${device.name}`,
    driver,
    attributes,
    capacity: Object.fromEntries(capacity),
    taints: taints?.map(({ key, value, effect }) => ({ key, value, effect })),
    nodes: device.nodeName ? onlyNode(device.nodeName) : trimNodeTerms(device.nodeSelector ?? nodeSelector),
    bindsToNode: device.bindsToNode,
    unsupported,
  };
}

export function trimResourceSlice({ metadata, spec }: wire.ResourceSlice): ResourceSlice {
  return {
    name: metadata.name,
    driver: spec.driver,
    pool: `${spec.driver}/${spec.pool.name}`,
    generation: spec.pool.generation,
    slicesInPool: spec.pool.resourceSliceCount,
    nodeName: spec.nodeName || undefined,
    devices: (spec.devices ?? []).map((device) => trimDevice(device, spec)),
  };
}

/** A selector of a kind other than CEL gets an expression that cannot be evaluated. */
const selectorsOf = (selectors: readonly wire.DeviceSelector[] = []): readonly DeviceSelector[] =>
  orShared(selectors.map(({ cel }) => selectorPool.intern({ expression: cel?.expression ?? "" })));

export function trimDeviceClass({ metadata, spec }: wire.DeviceClass): DeviceClass {
  return {
    name: metadata.name,
    selectors: selectorsOf(spec.selectors),
    extendedResource: spec.extendedResourceName,
    createdAt: parseTime(metadata.creationTimestamp) ?? 0,
  };
}

function requestOf(request: wire.ExactDeviceRequest, names: string[]): DeviceRequest {
  return {
    names,
    className: request.deviceClassName,
    selectors: selectorsOf(request.selectors),
    count: request.allocationMode === "All" ? "all" : (request.count ?? 1),
    adminAccess: request.adminAccess === true,
    tolerations: orShared(request.tolerations ?? []),
    capacity: request.capacity?.requests ?? {},
  };
}

function specOf({ devices: { requests = [], constraints = [] } = {} }: wire.ResourceClaim["spec"]): ClaimSpec {
  const modes = requests.flatMap(({ exactly, firstAvailable }) =>
    (exactly ? [exactly] : (firstAvailable ?? [])).map(({ allocationMode = "ExactCount" }) => allocationMode),
  );
  const alternatives = requests.map(({ name, exactly, firstAvailable = [] }) =>
    exactly ? [requestOf(exactly, [name])] : firstAvailable.map((sub) => requestOf(sub, [name, `${name}/${sub.name}`])),
  );
  const trimmed = constraints.map(({ requests: names = [], matchAttribute, distinctAttribute }) => ({
    requests: names,
    attribute: matchAttribute ?? distinctAttribute ?? "",
    isDistinct: matchAttribute === undefined,
  }));
  const isUnknown =
    modes.some((mode) => mode !== "All" && mode !== "ExactCount") ||
    alternatives.some(({ length }) => length === 0) ||
    trimmed.some(({ attribute }) => attribute === "");
  return specPool.intern({ requests: alternatives, constraints: trimmed, isUnknown });
}

function allocationOf({ metadata, status }: wire.ResourceClaim): DeviceAllocation | undefined {
  if (!status?.allocation) return undefined;
  const exclusive = (status.allocation.devices?.results ?? []).filter(({ adminAccess }) => !adminAccess);
  const nodes = trimNodeTerms(status.allocation.nodeSelector);
  const isForOthers = (status.reservedFor ?? []).some(({ apiGroup, resource }) => apiGroup || resource !== "pods");
  return {
    devices: exclusive.map(({ driver, pool, device }) => `${driver}/${pool}/${device}`),
    nodes: nodes ? [nodes] : [],
    lasting: isForOthers || !metadata.finalizers?.includes(schedulersFinalizer),
  };
}

export function trimResourceClaim(raw: wire.ResourceClaim): ResourceClaim {
  const { namespace = "default", name, deletionTimestamp } = raw.metadata;
  const deleting = deletionTimestamp !== undefined;
  return { namespace, name, spec: specOf(raw.spec), deleting, allocation: allocationOf(raw) };
}

export function trimResourceClaimTemplate({ metadata, spec }: wire.ResourceClaimTemplate): ResourceClaimTemplate {
  return { namespace: metadata.namespace ?? "default", name: metadata.name, spec: specOf(spec.spec) };
}

export function deviceClaimsOf(spec: wire.PodSpec, status: wire.Pod["status"], namespace: string): DeviceClaimUse[] {
  const keyed = (name: string | undefined): string | undefined => name && `${namespace}/${name}`;
  const uses = (spec.resourceClaims ?? []).flatMap((entry): DeviceClaimUse[] => {
    if (entry.resourceClaimName) return [{ claim: keyed(entry.resourceClaimName) }];
    const made = status?.resourceClaimStatuses?.find(({ name }) => name === entry.name);
    // A status that names no claim says that none is needed.
    if (made && !made.resourceClaimName) return [];
    return [{ claim: keyed(made?.resourceClaimName), template: keyed(entry.resourceClaimTemplateName), isOwn: true }];
  });
  const extended = spec.nodeName && keyed(status?.extendedResourceClaimStatus?.resourceClaimName);
  if (extended) uses.push({ claim: extended, isOwn: true });
  return uses.filter(({ claim }, index) => !claim || uses.findIndex((use) => use.claim === claim) === index);
}
