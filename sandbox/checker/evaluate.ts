// Whether what a request met is among the things that were declared for it.
import type { Backend, Outcome } from "./declared.ts";
import type { Fault, ReachedTarget, Trace } from "./tracer.ts";

/** Whether a request that lands there is answered by that backend. */
export type Fits = (target: ReachedTarget, backend: Backend) => boolean;

/** Declared outcomes that a request may still meet, oldest first. Undefined promises nothing. */
export type Allowed = readonly (Outcome | undefined)[];

function covers({ backends }: Outcome, target: ReachedTarget, fits: Fits): boolean {
  return backends.some((backend) => fits(target, backend));
}

/** The request is served, exactly as this outcome says. */
export function fulfils(trace: Trace, outcome: Outcome, fits: Fits): boolean {
  const { reached } = trace;
  return (
    !trace.fault &&
    trace.authentication === outcome.authentication &&
    trace.status === outcome.status &&
    reached.every((target) => covers(outcome, target, fits)) &&
    outcome.backends.every((backend) => reached.some((target) => fits(target, backend)))
  );
}

const describe = ({ id, port, pod }: ReachedTarget): string => `${pod ? `pod ${pod.metadata.name}` : id}, port ${port}`;

export function faultIn(trace: Trace, allowed: Allowed, fits: Fits): Fault | undefined {
  const outcomes = allowed.filter((outcome) => outcome !== undefined);
  const reasonsFor = (target: ReachedTarget): Outcome[] => outcomes.filter((outcome) => covers(outcome, target, fits));
  const isGuarded = (reasons: Outcome[]): boolean =>
    reasons.length > 0 && reasons.every(({ authentication }) => authentication);
  const exposed = trace.authentication ? undefined : trace.reached.find((target) => isGuarded(reasonsFor(target)));
  if (exposed)
    return { kind: "skipped authentication", detail: `it reaches ${describe(exposed)} with no authentication` };
  if (outcomes.length < allowed.length) return undefined;
  if (trace.fault) return trace.fault;
  if (trace.status !== undefined && !outcomes.some(({ status }) => status === trace.status)) {
    return { kind: "wrong backend", detail: `the load balancer answers ${trace.status}` };
  }
  if (trace.authentication && !outcomes.some(({ authentication }) => authentication)) {
    return { kind: "wrong backend", detail: "it meets authentication that was not asked for" };
  }
  const stray = trace.reached.find((target) => reasonsFor(target).length === 0);
  return stray && { kind: "wrong backend", detail: `it reaches ${describe(stray)}` };
}

/**
 * How many of the oldest outcomes the controller has left behind for good.
 * Of equal outcomes the earliest counts, since the controller may yet pass through those between.
 */
export function superseded(trace: Trace, allowed: Allowed, fits: Fits): number {
  const met = allowed.findIndex((outcome) => outcome && fulfils(trace, outcome, fits));
  if (met >= 0) return met;
  const withdrawn = allowed.indexOf(undefined);
  return withdrawn > 0 && faultIn(trace, allowed.slice(0, withdrawn), fits) ? withdrawn : 0;
}
