// The devices that a group's next node will publish through dynamic resource allocation, going by its real nodes.
import { groupBy, unique } from "../../../common/collections.ts";
import { canonicalJson } from "../../../common/digest.ts";
import type { DeviceAttribute, DevicePool } from "../../fit/objects.ts";
import type { SampleNode } from "./sample-node.ts";

const uuid = "[\\da-f]{8}(?:-[\\da-f]{4}){3}-[\\da-f]{12}";

/** The extended resources that an instance type is estimated to offer, and the drivers that replace their plugins. */
const driversOfResources = new Map([
  ["nvidia.com/gpu", "gpu.nvidia.com"],
  ["amd.com/gpu", "gpu.amd.com"],
  ["aws.amazon.com/neuron", "neuron.aws.com"],
]);

/** Whether a node with these pools has the resource as devices, so that no device plugin need come. */
export const isPublishedAsDevices = (resource: string, pools: readonly DevicePool[] = []): boolean =>
  pools.some(({ driver }) => driver === driversOfResources.get(resource));

/**
 * No other node has this one's UUIDs or name, so a selector for one must match no template. Equal ones stay equal,
 * for `matchAttribute`. Taints tell of one device's health, and are left out too.
 */
function generalised(pools: readonly DevicePool[], { node, instance }: SampleNode): DevicePool[] {
  const uuids: string[] = [];
  const standIn = (real: string): string => {
    if (!uuids.includes(real)) uuids.push(real);
    return `00000000-0000-0000-0000-${`${uuids.indexOf(real)}`.padStart(12, "0")}`;
  };
  const general = (value: DeviceAttribute): DeviceAttribute =>
    typeof value === "string"
      ? value
          .replace(new RegExp(uuid, "gi"), standIn)
          .replaceAll(node.name, "$node")
          .replaceAll(instance.id, "$instance")
      : value;
  return pools.map(({ driver, devices }) => ({
    driver,
    devices: devices.map(({ attributes, capacity, unsupported }) => ({
      driver,
      attributes: Object.fromEntries(Object.entries(attributes).map(([name, value]) => [name, general(value)])),
      capacity,
      ...(unsupported && { unsupported }),
    })),
  }));
}

/** For each driver, what the node with the most devices has: one node's broken device says nothing of the next. */
export function observeDevices(samples: readonly SampleNode[], earlier: readonly DevicePool[] = []): DevicePool[] {
  const best = new Map<string, { sample: SampleNode; pools: DevicePool[]; count: number }>();
  for (const sample of samples.filter(({ devicePools }) => devicePools?.length)) {
    for (const [driver, pools] of groupBy(sample.devicePools ?? [], (pool) => pool.driver)) {
      const count = pools.reduce((sum, { devices }) => sum + devices.length, 0);
      if (count > (best.get(driver)?.count ?? 0)) best.set(driver, { sample, pools, count });
    }
  }
  // Slices also go when a driver restarts or a node shuts down, which must not keep the group from growing again.
  const kept = earlier.filter(({ driver }) => !samples.some((sample) => sample.mature && sample.neverRan(driver)));
  const isSettled = samples.some(({ mature }) => mature);
  return unique([...best.keys(), ...kept.map(({ driver }) => driver)])
    .sort()
    .flatMap((driver) => {
      const [seen, known] = [best.get(driver), kept.filter((pool) => pool.driver === driver)];
      return seen && (isSettled || seen.pools.length >= known.length) ? generalised(seen.pools, seen.sample) : known;
    });
}

/** The pools that each of several instance types has. */
export function commonPools([first = [], ...others]: readonly (readonly DevicePool[] | undefined)[]): DevicePool[] {
  const texts = others.map((pools = []) => new Set(pools.map((pool) => canonicalJson(pool))));
  return first.filter((pool) => texts.every((known) => known.has(canonicalJson(pool))));
}
