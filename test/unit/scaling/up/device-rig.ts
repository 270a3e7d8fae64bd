import { claimTemplate, deviceClass, driver, fromTemplate } from "../../../support/devices.ts";

export const gpuNodes = (devices = {}) => ({
  capacity: { "nvidia.com/gpu": "0" },
  devices: { driver, count: 2, attributes: { model: "A10G" }, ...devices },
});

/** Adds the class and the template `gpu`, and the group `gpu`, with one node of two devices and no device plugin. */
export function withGpus(world, devices = {}, group = {}) {
  world.group("gpu", { type: "g5.xlarge", zones: "a", counts: [1], node: gpuNodes(devices), ...group });
  world.cluster.put(deviceClass(), claimTemplate());
  return world;
}

/** Small pods that each claim a device. */
export const deployJob = (world, replicas = 1) => world.deploy("job", replicas, { cpu: "100m", spec: fromTemplate() });
