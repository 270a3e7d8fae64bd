import { z } from "zod";
import type { StateFormat } from "../../kube/state.ts";
import type { ObservedTemplate } from "./decide/observed-template.ts";

const amounts = z.record(z.string(), z.number());
const taints = z.array(z.object({ key: z.string(), value: z.string().optional(), effect: z.string() }));
const names = z.array(z.string());
const device = z.object({
  driver: z.string(),
  attributes: z.record(z.string(), z.union([z.string(), z.number(), z.boolean(), z.object({ version: z.string() })])),
  capacity: z.record(z.string(), z.string()),
  unsupported: z.enum(["partitionable devices", "consumable capacity", "list attributes"]).optional(),
});

const observedTemplate: z.ZodType<ObservedTemplate> = z.object({
  revision: z.string(),
  labels: z.record(z.string(), z.string()),
  laterLabels: z.record(z.string(), z.string()).optional(),
  overhead: amounts,
  types: z.record(
    z.string(),
    z.object({
      source: z.string(),
      revision: z.string(),
      capacity: amounts,
      allocatable: amounts,
      volumeLimits: amounts,
      devicePools: z.array(z.object({ driver: z.string(), devices: z.array(device) })).optional(),
    }),
  ),
  surprises: z.object({
    extraTaints: taints,
    missingTaints: taints,
    missingLabels: names,
    missingResources: names,
    confirmed: names.optional(),
  }),
  emptySince: z.number().optional(),
  isDated: z.boolean().optional(),
});

type Observed = [group: string, ObservedTemplate][];

/** Half of what a record may take. */
const mostDeviceBytes = 256 * 1024;

/** Leaves out the longest lists of devices, where they would keep the whole record from being stored. */
export function withinSizeLimit(observed: Observed): Observed {
  const sizes = observed
    .flatMap(([, { types }]) => Object.values(types))
    .map((type) => ({ type, bytes: Buffer.byteLength(JSON.stringify(type.devicePools ?? [])) }))
    .sort((a, b) => a.bytes - b.bytes);
  let total = 0;
  const left = new Set<object>();
  for (const { type, bytes } of sizes) {
    total += bytes;
    if (total > mostDeviceBytes) left.add(type);
  }
  return observed.map(([group, template]) => {
    const types = Object.entries(template.types).map(([name, type]) => {
      const { devicePools: _, ...rest } = type;
      return [name, left.has(type) ? rest : type];
    });
    return [group, { ...template, types: Object.fromEntries(types) }];
  });
}

/** The observed templates, by group. Losing them brings back the estimates. */
export const observedTemplatesFormat: StateFormat<Observed> = {
  name: "node-templates",
  version: 1,
  schema: z.array(z.tuple([z.string(), observedTemplate])),
};
