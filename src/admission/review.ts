import { z } from "zod";

const requestSchema = z.object({
  uid: z.string(),
  operation: z.string(),
  namespace: z.string().optional(),
  object: z.unknown().optional(),
  oldObject: z.unknown().optional(),
});

const reviewSchema = z.object({ apiVersion: z.string(), kind: z.literal("AdmissionReview"), request: requestSchema });

export type AdmissionRequest = z.infer<typeof requestSchema>;
type Review = z.infer<typeof reviewSchema>;

/** What a route makes of a request. An empty one admits the object as it is. */
export interface AdmissionResult {
  /** JSON Patch. */
  readonly patch?: readonly {
    readonly op: "add" | "replace" | "remove";
    readonly path: string;
    readonly value?: unknown;
  }[];
  readonly warnings?: readonly string[];
}

/** Undefined when `body` is no AdmissionReview with a request. */
export function parseReview(body: string): Review | undefined {
  try {
    return reviewSchema.safeParse(JSON.parse(body)).data;
  } catch {
    return undefined;
  }
}

export function admissionResponse({ apiVersion, kind, request }: Review, { patch, warnings }: AdmissionResult): string {
  const mutation = patch && { patchType: "JSONPatch", patch: Buffer.from(JSON.stringify(patch)).toString("base64") };
  return JSON.stringify({ apiVersion, kind, response: { uid: request.uid, allowed: true, warnings, ...mutation } });
}
