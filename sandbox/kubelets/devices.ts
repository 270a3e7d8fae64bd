import { createHash } from "node:crypto";
import { resourceSlices } from "../../src/api/devices.ts";
import type { ResourceSlice } from "../../src/api/wire.ts";
import type { Instance } from "../aws/index.ts";

const uuidOf = (text: string): string =>
  createHash("sha256")
    .update(text)
    .digest("hex")
    .replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, "$1-$2-$3-$4-$5");

/** The ResourceSlice that the driver on an instance publishes, if it has one. Each device has a UUID of its own. */
export function sliceOf({ id, privateDnsName: nodeName, node }: Instance): ResourceSlice | undefined {
  if (!node?.devices) return undefined;
  const { driver, count, attributes = {}, capacity = {} } = node.devices;
  const devices = Array.from({ length: count }, (_, index) => ({
    name: `device-${index}`,
    attributes: {
      uuid: { string: uuidOf(`${id}/${index}`) },
      ...Object.fromEntries(Object.entries(attributes).map(([name, string]) => [name, { string }])),
    },
    capacity: Object.fromEntries(Object.entries(capacity).map(([name, value]) => [name, { value }])),
  }));
  return {
    apiVersion: resourceSlices.apiVersion,
    kind: resourceSlices.kind,
    metadata: { name: `${nodeName}-${driver}` },
    spec: { driver, nodeName, pool: { name: nodeName, generation: 1, resourceSliceCount: 1 }, devices },
  };
}
