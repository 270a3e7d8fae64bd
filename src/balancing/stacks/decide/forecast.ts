import type { DiffInput, StatusReads } from "../../diff/input.ts";
import type { CreateResult, Step, Wait } from "../../diff/step.ts";
import { converge, startProgress } from "./converge.ts";
import type { DesiredState } from "./snapshot.ts";

export interface Forecast {
  /** What a reconcile would write now. */
  readonly now: readonly Step[];
  /** What it would wait for, or hold. */
  readonly waits: readonly Wait[];
  /** What it would write once those waits are over. */
  readonly later: readonly Step[];
}

const plannedMark = "planned";
export const plannedSecurityGroupId = (name: string): string => `sg-${plannedMark}-${name}`;
export const isPlanned = (id: string): boolean =>
  id.startsWith(`arn:${plannedMark}:`) || id.startsWith(`sg-${plannedMark}-`);
const mostRounds = 5;

const afterWaiting: Omit<StatusReads, "certificates"> = {
  targets: () => ({ healthy: 1, draining: 0 }),
  state: () => "active",
  dependents: () => ({ interfaces: [], groups: [] }),
};

/** What converging would do, with nothing written. */
export async function forecast(diffInput: DiffInput): Promise<Forecast> {
  let serial = 0;
  const pretend = async ({ write: { operation, input } }: Step): Promise<CreateResult> => {
    const name = "name" in input ? input.name : "";
    if (operation === "CreateSecurityGroup") return { id: plannedSecurityGroupId(name) };
    const kind = operation.replace(/^(Create|Import|Request)/, "").toLowerCase();
    return { id: `arn:${plannedMark}:${kind}/${name}/${++serial}`, dnsName: `${name}.${plannedMark}` };
  };
  const statusReads: StatusReads = {
    targets: (arn) => (isPlanned(arn) ? { healthy: 0, draining: 0 } : diffInput.statusReads.targets(arn)),
    state: (balancer) => (isPlanned(balancer.arn) ? "provisioning" : diffInput.statusReads.state(balancer)),
    dependents: (id) => diffInput.statusReads.dependents(id),
    certificates: diffInput.statusReads.certificates,
  };
  const first = startProgress(diffInput.live);
  // What only a pretended write has brought about has not begun.
  const elapsedMs = (timer: string): number => diffInput.elapsedMs(timer, first.done.length === 0);
  await converge({ ...diffInput, statusReads, elapsedMs }, { perform: pretend }, first);
  const later: Step[] = [];
  const certificates = { ...statusReads.certificates, users: () => [] };
  const future = {
    ...diffInput,
    members: [],
    statusReads: { ...afterWaiting, certificates },
    elapsedMs: () => Number.POSITIVE_INFINITY,
  };
  for (let round = 0, last = first; round < mostRounds && last.waits.some(({ until }) => until !== "edit"); round++) {
    const bindings = last.live.bindings.flatMap((one) => (one.isDeleting ? [] : [{ ...one, awaitsRules: false }]));
    const issued = last.live.certificates?.map((one) =>
      one.status === "PENDING_VALIDATION" ? { ...one, status: "ISSUED", awaitsValidation: false } : one,
    );
    last = startProgress({ ...last.live, bindings, certificates: issued });
    await converge(future, { perform: pretend }, last);
    later.push(...last.done);
  }
  return { now: first.done, waits: first.waits, later };
}

const forecasts = new WeakMap<DesiredState, Promise<Forecast>>();

/** With the shared security group's step first. It is made once for each snapshot. */
export function forecastOf(desiredState: DesiredState): Promise<Forecast> {
  const { diffInput, backendGroupStep: shared } = desiredState;
  const known =
    forecasts.get(desiredState) ??
    forecast(diffInput).then((own) => (shared ? { ...own, now: [shared, ...own.now] } : own));
  forecasts.set(desiredState, known);
  return known;
}
