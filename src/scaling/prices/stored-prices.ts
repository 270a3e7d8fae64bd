import { z } from "zod";
import type { StateFormat } from "../../kube/state.ts";
import type { Reading } from "./background-reading.ts";
import type { PriceText } from "./price-file.ts";

export interface StoredPrices {
  readonly region: string;
  readonly currency: string;
  readonly onDemand?: Reading<number> | undefined;
  readonly spot?: Reading<Record<string, number>> | undefined;
}

const price = z.number().positive();
const at = z.number().min(0).max(8e15);

/** The last good reading of AWS's prices. Losing it brings back the estimate, until AWS answers. */
export const pricesFormat: StateFormat<StoredPrices> = {
  name: "prices",
  version: 1,
  schema: z.object({
    region: z.string(),
    currency: z.string(),
    onDemand: z.object({ at, values: z.record(z.string(), price) }).optional(),
    spot: z.object({ at, values: z.record(z.string(), z.record(z.string(), price)) }).optional(),
  }),
};

/** The last good text of the price file, so that a bad edit does not stop a pod that restarts. */
export const priceFileFormat: StateFormat<PriceText> = {
  name: "price-file",
  version: 1,
  schema: z.object({ name: z.string(), text: z.string(), at: at.optional() }),
  maxBytes: 768 * 1024,
};
