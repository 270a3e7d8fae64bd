import { explainFailure, isAwsError } from "../aws/errors.ts";
import { messageOf } from "../common/errors.ts";
import { clauseOf } from "../common/text.ts";
import { isForbidden, KubeError } from "../kube/errors.ts";

/**
 * The evidence and remedy for a failed call to AWS or Kubernetes, which is tried again.
 * @param whenForbidden what to do when Kubernetes refused it
 */
export function explainError(
  error: unknown,
  whenForbidden = "Allow this in Ballast's RBAC rules, or in the admission policy that refused it.",
): { evidence: string; remedy: string } {
  if (isAwsError(error)) return explainFailure(error);
  const advice = error instanceof KubeError ? " If it lasts, check the API server and its admission webhooks." : "";
  const remedy = isForbidden(error) ? whenForbidden : `Ballast keeps trying.${advice}`;
  return { evidence: `${clauseOf(messageOf(error))}.`, remedy };
}
