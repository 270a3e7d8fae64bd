import { bufferFlags, conditionsOf, podTemplate, quotaFlag, requestFlag } from "../../../support/capacity.ts";
import { rig } from "../up/rig.ts";

export const allFlags = [...bufferFlags, requestFlag, quotaFlag];

const kinds = ["CapacityBuffer", "ProvisioningRequest", "CapacityQuota"];

export const named = (world, name: string) =>
  kinds.flatMap((kind) => world.cluster.all(kind)).find(({ metadata }) => metadata.name === name);

export const conditions = (world, name: string) => conditionsOf(named(world, name));

/** The writes to buffers, requests, quotas and PodTemplates. */
export const statusWrites = (world) =>
  world.cluster.writes.filter((write) => /^(Capacity|Provisioning|PodTemplate)/.test(write));

/** All three kinds switched on, and the PodTemplate `chunk`, whose pod has an m5.large to itself. */
export async function capacityRig(...flags: string[]) {
  const world = await rig(...allFlags, ...flags);
  world.cluster.put(podTemplate("chunk"));
  return world;
}
