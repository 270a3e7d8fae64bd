// The injection points of a stage, found from a run of it without faults.
import fc from "fast-check";
import type { Stage } from "./stage.ts";

const refusals = ["throttle", "deny", "internal-error"] as const;
export const eventFaults = ["late-events", "merged-events", "repeated-events", "dropped-events"] as const;
export const clusterFaults = ["silent-watch", "compaction"] as const;

export type Fault =
  | (typeof refusals | typeof eventFaults | typeof clusterFaults)[number]
  | "crash"
  | "lost-reply"
  | "empty-page"
  | "lag"
  | "api-restart"
  | "lost-state"
  | "deleted-state"
  | "recreated"
  | "handover"
  | "frozen-leader";

export interface InjectionPoint {
  readonly stage: string;
  /** Of AWS, as in `CreateRule`, or of Kubernetes, as in `patch:ingresses.status` and `watch:pods`. */
  readonly operation: string;
  /** Which call of that operation within the stage, from 1. */
  readonly nth: number;
  readonly fault: Fault;
}

/** What the controller did and heard in one stage. */
export interface Traffic {
  readonly awsCalls: readonly { operation: string; write: boolean }[];
  readonly kubeWrites: readonly string[];
  readonly watched: readonly string[];
}

/** Later reads, and later refusals of a write, take the same paths. Every write gets a crash and a lost reply. */
const mostRepeats = 2;

export const isKubernetes = (operation: string) => operation.includes(":");

export const describePoint = ({ stage, operation, nth, fault }: InjectionPoint) =>
  `${stage}/${operation}#${nth}/${fault}`;

export function parsePoint(text: string): InjectionPoint | undefined {
  const [, stage, operation, nth, fault] = /^([\w-]+)\/([\w:.]+)#(\d+)\/([\w-]+)$/.exec(text) ?? [];
  return fault ? { stage, operation, nth: Number(nth), fault: fault as Fault } : undefined;
}

function numbered<T extends { operation: string }>(calls: readonly T[]) {
  const counts = new Map<string, number>();
  return calls.map((call) => {
    counts.set(call.operation, (counts.get(call.operation) ?? 0) + 1);
    return { ...call, nth: counts.get(call.operation) ?? 0 };
  });
}

export function faultsOfRead(operation: string): Fault[] {
  const isPaged = /^(Describe|List|Get).*s$/.test(operation) && !/Tags|Attributes|Zones/.test(operation);
  // Receiving hides a message, which cannot be done to the past.
  const lags = operation !== "ReceiveMessage";
  return ["lost-reply", ...refusals, ...(lags ? ["lag" as const] : []), ...(isPaged ? ["empty-page" as const] : [])];
}

export function pointsOf(stage: Stage, { awsCalls, kubeWrites, watched }: Traffic): InjectionPoint[] {
  const at = (calls: readonly { operation: string; nth: number }[], faults: readonly Fault[]): InjectionPoint[] =>
    calls.flatMap(({ operation, nth }) => faults.map((fault) => ({ stage: stage.name, operation, nth, fault })));
  const calls = numbered(awsCalls);
  const writes = calls.filter(({ write }) => write);
  const inKubernetes = numbered(kubeWrites.map((operation) => ({ operation })));
  const isEarly = ({ nth }: { nth: number }) => nth <= mostRepeats;
  const reads = calls.filter(({ write }) => !write).filter(isEarly);
  const ofCalls = [
    ...at([...writes, ...inKubernetes], ["crash", "lost-reply"]),
    ...at(writes.filter(isEarly), refusals),
    ...reads.flatMap((read) => at([read], faultsOfRead(read.operation))),
    ...at(inKubernetes.filter(isEarly), ["internal-error"]),
  ];
  if (stage.restarts) return ofCalls;

  const firsts = writes.filter(({ nth }) => nth === 1);
  // A Lease takes long to expire, and an API server to start.
  const few = firsts.filter((_, index) => index === 0 || index === Math.floor(firsts.length / 2));
  const watches = (resources: readonly string[]) => resources.map((one) => ({ operation: `watch:${one}`, nth: 1 }));
  return [
    ...ofCalls,
    ...at(firsts, ["handover", "lost-state", ...(stage.recreate ? ["recreated" as const] : [])]),
    ...at(few, ["frozen-leader", "api-restart", "deleted-state"]),
    ...at(watches([...new Set(watched)]), eventFaults),
    ...at(watches(["all"]), clusterFaults),
  ];
}

/** The order depends on the seed, and not on that in which calls happened to arrive. */
export function shuffled(points: readonly InjectionPoint[], seed: number): InjectionPoint[] {
  const sorted = points.toSorted((a, b) => describePoint(a).localeCompare(describePoint(b)));
  const whole = { minLength: sorted.length, maxLength: sorted.length };
  return fc.sample(fc.shuffledSubarray(sorted, whole), { seed, numRuns: 1 })[0] ?? [];
}
