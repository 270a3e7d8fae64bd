// How the autoscaler asks for a pod to be deregistered ahead of its eviction. Both halves read this file.
import { z } from "zod";
import { parseJson } from "../common/json.ts";
import { labelValue } from "./selector.ts";
import type { Labels } from "./wire.ts";

/** On a Node that is being removed. It counts only while the node is tainted as such. */
export const withdrawalsAnnotation = "ballast/withdrawn-pods";

const withdrawal = z.object({
  namespace: z.string(),
  name: z.string(),
  uid: z.string(),
  at: z.number(),
  // With these, a new leader can wait for the targets of a pod that is gone.
  addresses: z.array(z.string()),
  services: z.array(z.string()),
});
const record = z.object({ version: z.literal(1), pods: z.array(withdrawal) });

export type Withdrawal = z.infer<typeof withdrawal>;

export const formatWithdrawals = (pods: readonly Withdrawal[]): string => JSON.stringify({ version: 1, pods });

export function withdrawalsOf(annotations: Labels | undefined): Withdrawal[] {
  const text = labelValue(annotations, withdrawalsAnnotation);
  return text === undefined ? [] : (record.safeParse(parseJson(text)).data?.pods ?? []);
}
