import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";

/** The API server's refusal of a request. */
export class KubeError extends Error {
  override readonly name = "KubeError";
  /** The HTTP status. */
  readonly status: number;
  /** As in `NotFound`, `AlreadyExists` or `Conflict`. Empty when the answer was no Status object. */
  readonly reason: string;
  /** The types of the causes that the server listed, as in `DisruptionBudget`. */
  readonly causes: readonly string[];

  constructor(status: number, reason: string, message: string, causes: readonly string[] = []) {
    super(message);
    this.status = status;
    this.reason = reason;
    this.causes = causes;
  }
}

/** A write that was never sent, because the client is read-only or its guard said no. */
export class WriteRefusedError extends Error {
  override readonly name = "WriteRefusedError";
}

const statusSchema = z.object({
  code: z.number(),
  reason: z.string().default(""),
  message: z.string(),
  details: z.object({ causes: z.array(z.object({ reason: z.string().default("") })).optional() }).optional(),
});

/** Reads a Status object, or whatever a proxy sent in its place. */
export function errorFromStatus(body: unknown, httpStatus: number): KubeError {
  const status = statusSchema.safeParse(body).data;
  if (status) {
    const causes = status.details?.causes?.map((cause) => cause.reason);
    return new KubeError(status.code, status.reason, status.message, causes);
  }
  const text = (typeof body === "string" ? body : JSON.stringify(body ?? "")).replace(/\s+/g, " ").trim();
  return new KubeError(httpStatus, "", `HTTP ${httpStatus}${text ? `: ${text.slice(0, 200)}` : ""}`);
}

export function hasStatus(error: unknown, status: number): boolean {
  return error instanceof KubeError && error.status === status;
}

export function isNotFound(error: unknown): boolean {
  return hasStatus(error, 404);
}

/** True both for a stale resourceVersion and for a name that is taken. */
export function isConflict(error: unknown): boolean {
  return hasStatus(error, 409);
}

export function isForbidden(error: unknown): boolean {
  return hasStatus(error, 403);
}

/** The server no longer has, or does not yet have, the version that a watch or a page asked for. */
export function isExpired(error: unknown): boolean {
  return hasStatus(error, 410) || (error instanceof KubeError && error.causes.includes("ResourceVersionTooLarge"));
}

/** The answer to `request`, or undefined when its object does not exist. */
export async function unlessNotFound<T>(request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (isNotFound(error)) return undefined;
    throw error;
  }
}

/** Repeats a read-then-write that lost a race, a bounded number of times. */
export async function retryOnConflict<T>(readAndWrite: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await readAndWrite();
    } catch (error) {
      if (!isConflict(error) || attempt === 10) throw error;
      await sleep(Math.random() * 10 * attempt);
    }
  }
}

export async function unlessForbidden<T>(request: Promise<T>): Promise<T | "forbidden"> {
  try {
    return await request;
  } catch (error) {
    if (isForbidden(error)) return "forbidden";
    throw error;
  }
}
