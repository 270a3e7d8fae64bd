import { ProblemError } from "../model/problem-error.ts";

/** The result of `work`, or what stopped it. Any other error passes, as `Facts` demands. */
export function attempt<T>(work: () => T): T | ProblemError {
  try {
    return work();
  } catch (error) {
    if (error instanceof ProblemError) return error;
    throw error;
  }
}

/** The result of `work`, for a caller that can do without it and leaves the reporting to another. */
export function tryOrUndefined<T>(work: () => T): T | undefined {
  const result = attempt(work);
  return result instanceof ProblemError ? undefined : result;
}
