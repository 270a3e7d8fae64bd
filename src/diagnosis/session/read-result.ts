import { AwsError, explainFailure } from "../../aws/errors.ts";
import { messageOf, UserError } from "../../common/errors.ts";
import { clauseOf } from "../../common/text.ts";
import { KubeError } from "../../kube/errors.ts";

/** `absent` says that there is nothing to read, and `unread` that there may well be. Reasons are sentences. */
export type ReadResult<T> =
  { readonly state: "read"; readonly value: T } | { readonly state: "absent" | "unread"; readonly reason: string };

const sentence = (text: string): string => `${clauseOf(text)}.`;

/** A failed read, for the person whose credentials it used. */
export function reasonOf(error: unknown): string {
  if (error instanceof KubeError) return sentence(`Kubernetes refused a request: ${error.message}`);
  if (!(error instanceof AwsError)) return sentence(messageOf(error));
  const { evidence } = explainFailure(error);
  if (error.kind === "denied") return `${evidence} Use credentials that allow ${error.service}:${error.operation}.`;
  return error.kind === "unavailable" ? `${evidence} Check your AWS credentials and your route to AWS.` : evidence;
}

/** A refusal by AWS or Kubernetes, or a UserError, becomes `unread`. A fault in the program is thrown. */
export async function attempt<T>(read: () => Promise<T>): Promise<ReadResult<T>> {
  try {
    return { state: "read", value: await read() };
  } catch (error) {
    if (!(error instanceof AwsError || error instanceof KubeError || error instanceof UserError)) throw error;
    return { state: "unread", reason: reasonOf(error) };
  }
}

/** @throws UserError with the reason why there is no value */
export function valueOrThrow<T>(outcome: ReadResult<T>): T {
  if (outcome.state !== "read") throw new UserError(outcome.reason);
  return outcome.value;
}
