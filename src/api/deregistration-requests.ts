// How the autoscaler asks for a pod to be deregistered ahead of its eviction. Both controllers read this file.
import { z } from "zod";
import { parseJson } from "../common/json.ts";
import { labelValue } from "./selector.ts";
import type { Labels } from "./wire.ts";

/** On a Node that is being removed. It counts only while the node is tainted as such. */
export const deregistrationRequestsAnnotation = "ballast/withdrawn-pods";

const requestSchema = z.object({
  namespace: z.string(),
  name: z.string(),
  uid: z.string(),
  at: z.number(),
  // With these, a new leader can wait for the targets of a pod that is gone.
  addresses: z.array(z.string()),
  services: z.array(z.string()),
});
const record = z.object({ version: z.literal(1), pods: z.array(requestSchema) });

export type DeregistrationRequest = z.infer<typeof requestSchema>;

export const formatDeregistrationRequests = (pods: readonly DeregistrationRequest[]): string =>
  JSON.stringify({ version: 1, pods });

export function deregistrationRequestsOf(annotations: Labels | undefined): DeregistrationRequest[] {
  const text = labelValue(annotations, deregistrationRequestsAnnotation);
  return text === undefined ? [] : (record.safeParse(parseJson(text)).data?.pods ?? []);
}
