import { describeProblem, type Problem, type Remedy } from "../../../changes/problem.ts";
import type { ProblemCode } from "../../../changes/reasons/index.ts";
import type { Fault } from "../../model/gateway-report.ts";
import { ProblemError } from "../../model/problem-error.ts";

/** The reasons that the specification has for conditions, each with the reason of the Event that goes with it. */
const codes = {
  UnsupportedProtocol: "InvalidListener",
  ProtocolConflict: "InvalidListener",
  HostnameConflict: "InvalidListener",
  InvalidRouteKinds: "InvalidListener",
  ListenersNotValid: "InvalidListener",
  PortUnavailable: "QuotaExceeded",
  InvalidCertificateRef: "CertificateNotFound",
  NotAllowed: "NotAttached",
  NoMatchingParent: "NotAttached",
  NotAllowedByListeners: "NotAttached",
  NoMatchingListenerHostname: "NotAttached",
  RefNotPermitted: "RefNotPermitted",
  BackendNotFound: "BackendNotFound",
  InvalidKind: "BackendNotFound",
  UnsupportedValue: "InvalidRule",
  IncompatibleFilters: "InvalidRule",
  UnsupportedAddress: "UnsupportedFeature",
  Invalid: "UnsupportedFeature",
} as const satisfies Record<string, ProblemCode>;

/** A problem for which the specification names the condition's reason. */
export class ConditionError extends ProblemError {
  readonly reason: keyof typeof codes;

  constructor(reason: keyof typeof codes, evidence: string, remedy: Remedy, extra?: Pick<Problem, "severity">) {
    super(codes[reason], evidence, remedy, extra);
    this.reason = reason;
  }
}

/** @param usualReason for a problem that states none */
export function faultOf(error: ProblemError | undefined, usualReason: string): Fault | undefined {
  return (
    error && { reason: error instanceof ConditionError ? error.reason : usualReason, message: describeProblem(error) }
  );
}

/** A value that no listener rule can express. `place` is the field's path in the route. */
export const unsupported = (place: string, fault: string, remedy: string): ConditionError =>
  new ConditionError("UnsupportedValue", `${place} ${fault}.`, remedy);

/** Gets what is served otherwise than it is written. It may throw, to refuse the object instead. */
export type OnIgnored = (evidence: string, remedy: string) => void;
