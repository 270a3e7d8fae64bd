import { messageOf } from "../common/errors.ts";
import { clauseOf } from "../common/text.ts";
import { isCertificateAction } from "./permissions.ts";

/** What a failure means for the caller, whichever service it came from. */
export type FailureKind = "not-found" | "denied" | "throttled" | "quota" | "invalid" | "unavailable";

/** Any failed call to AWS, after the SDK's retries. */
export class AwsError extends Error {
  override readonly name = "AwsError";
  /** The IAM prefix of the service, as in `elasticloadbalancing`. */
  readonly service: string;
  readonly operation: string;
  /** AWS's own code, as in `TargetGroupNotFound`, without the suffix that the JavaScript SDK adds. */
  readonly code: string;
  readonly status: number | undefined;
  readonly kind: FailureKind;
  /** AWS's own message. */
  readonly detail: string;

  constructor(service: string, operation: string, cause: unknown) {
    const code = codeOf(cause);
    // EC2 appends a long token, different on every call, to its denials.
    const detail = messageOf(cause)
      .replace(/Encoded authorization failure message:.*/s, "")
      .trimEnd();
    super(`${operation} failed with ${code}: ${detail}`, { cause });
    this.service = service;
    this.operation = operation;
    this.code = code;
    this.status = statusOf(cause);
    this.kind = kindOf(code, this.status);
    this.detail = detail;
  }
}

function field(value: unknown, name: string): unknown {
  return typeof value === "object" && value !== null ? Reflect.get(value, name) : undefined;
}

export function statusOf(outcome: unknown): number | undefined {
  const status = field(field(outcome, "$metadata"), "httpStatusCode");
  return typeof status === "number" ? status : undefined;
}

export function codeOf(error: unknown): string {
  const code = field(error, "code") ?? field(error, "name");
  return typeof code === "string" ? code.replace(/(Exception|Fault)$/, "") : "Error";
}

const credentialFault =
  /^(ExpiredToken|InvalidClientTokenId|AuthFailure|UnrecognizedClient|SignatureDoesNot|InvalidSignature|Request(Expired|Time))/;

function kindOf(code: string, status: number | undefined): FailureKind {
  if (status === 429 || /^(Throttl|RequestLimitExceeded|RequestThrottled|TooManyRequests|KmsThrottled)/.test(code))
    return "throttled";
  if (/^(AccessDenied|UnauthorizedOperation|NotAuthorized|KmsAccessDenied)/.test(code)) return "denied";
  if (status === undefined || status >= 500 || credentialFault.test(code)) return "unavailable";
  // The SDK makes these up for a bare 403 or 404, which comes from a proxy or a wrong endpoint.
  if (/^(NotFound|Unknown|UnknownError|Error|SyntaxError)$/.test(code)) return "unavailable";
  // WAF answers so for minutes after a web ACL or a load balancer is made, and the others while a change is under way.
  if (/^(WAFUnavailableEntity|ScalingActivityInProgress|OptimisticLock|Conflict)$/.test(code)) return "unavailable";
  if (/(NotFound|NonexistentItem|NoSuchEntity|DoesNotExist)$/.test(code)) return "not-found";
  if (/^TooMany|^OverLimit$|Limits?Exceeded$|AssociationLimit$/.test(code)) return "quota";
  return "invalid";
}

export function isAwsError(error: unknown, ...codes: readonly string[]): error is AwsError {
  return error instanceof AwsError && (codes.length === 0 || codes.includes(error.code));
}

/** AWS answered, and does not accept the keys or their signature. */
export function isCredentialFault(error: unknown): error is AwsError {
  return isAwsError(error) && credentialFault.test(error.code) && !/^RequestTimeout/.test(error.code);
}

/** Undefined when AWS answers with one of `codes`. Every other failure is thrown. */
export async function ignoreErrorCodes<T>(codes: readonly string[], call: Promise<T>): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    if (codes.length > 0 && isAwsError(error, ...codes)) return undefined;
    throw error;
  }
}

/** For the codes that the remedy of their kind would mislead about. */
const particularRemedies: readonly (readonly [codes: RegExp, remedy: string])[] = [
  [
    /InProgress$|^(WAFUnavailableEntity|OptimisticLock|PriorRequestNotComplete|CapacityReservationPending|TrustStoreNotReady)$/,
    "AWS is still busy with an earlier change. Ballast keeps trying.",
  ],
  [/^TooMany(UniqueTargetGroupsPerLoadBalancer|Tags|Actions)$/, "Use fewer, since AWS does not raise this quota."],
  [/^KmsAccessDenied$/, "Allow Ballast's role kms:Decrypt on the queue's key."],
];

/** The evidence and remedy for a Problem. */
export function explainFailure(error: AwsError): { evidence: string; remedy: string } {
  // A call may need other actions than its own, as a create that tags does.
  const action = /not authorized to perform:? ([a-z0-9-]+:\w+)/.exec(error.detail)?.[1];
  const denied = action ?? `${error.service}:${error.operation}`;
  const policy = isCertificateAction(denied) ? " The chart's iam/certificates.json does." : "";
  const remedies: Record<FailureKind, string> = {
    denied: `Allow ${denied} in the IAM policy of Ballast's role.${policy}`,
    throttled: "Ballast keeps trying. If it lasts, lower --aws-api-throttle here or in the account's other clusters.",
    quota: `Use less of it, or raise the quota behind ${error.code} in Service Quotas.`,
    "not-found": "Correct the reference, or create what it names.",
    invalid: "Correct the value that AWS names.",
    unavailable: "Ballast keeps trying. If it lasts, check its credentials and its route to AWS.",
  };
  const remedy = particularRemedies.find(([codes]) => codes.test(error.code))?.[1] ?? remedies[error.kind];
  return { evidence: `${clauseOf(error.message)}.`, remedy };
}
