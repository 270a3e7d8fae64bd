import { z } from "zod";
import type { StateFormat } from "../../kube/state.ts";
import type { ObservedTemplate } from "./decide/observed-template.ts";

const amounts = z.record(z.string(), z.number());
const taints = z.array(z.object({ key: z.string(), value: z.string().optional(), effect: z.string() }));
const names = z.array(z.string());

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
});

/** The observed templates, by group. Losing them brings back the estimates. */
export const observedTemplatesFormat: StateFormat<[group: string, ObservedTemplate][]> = {
  name: "node-templates",
  version: 1,
  schema: z.array(z.tuple([z.string(), observedTemplate])),
};
