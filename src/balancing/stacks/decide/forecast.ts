import type { Probes, Scene } from "../../diff/scene.ts";
import type { Made, Step, Wait } from "../../diff/step.ts";
import { converge, startRun } from "./converge.ts";
import type { Intent } from "./snapshot.ts";

export interface Forecast {
  /** What a pass would write now. */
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

const afterWaiting: Probes = {
  targets: () => ({ healthy: 1, draining: 0 }),
  state: () => "active",
  dependents: () => ({ interfaces: [], groups: [] }),
};

/** What converging would do, with nothing written. */
export async function forecast(scene: Scene): Promise<Forecast> {
  let serial = 0;
  const pretend = async ({ write: { operation, input } }: Step): Promise<Made> => {
    const name = "name" in input ? input.name : "";
    if (operation === "CreateSecurityGroup") return { id: plannedSecurityGroupId(name) };
    const kind = operation.replace("Create", "").toLowerCase();
    return { id: `arn:${plannedMark}:${kind}/${name}/${++serial}`, dnsName: `${name}.${plannedMark}` };
  };
  const probes: Probes = {
    targets: (arn) => (isPlanned(arn) ? { healthy: 0, draining: 0 } : scene.probes.targets(arn)),
    state: (balancer) => (isPlanned(balancer.arn) ? "provisioning" : scene.probes.state(balancer)),
    dependents: (id) => scene.probes.dependents(id),
  };
  const first = startRun(scene.live);
  await converge({ ...scene, probes }, { perform: pretend }, first);
  const later: Step[] = [];
  const future = { ...scene, members: [], probes: afterWaiting, elapsedMs: () => Number.POSITIVE_INFINITY };
  for (let round = 0, last = first; round < mostRounds && last.waits.some(({ until }) => until !== "edit"); round++) {
    const bindings = last.live.bindings.flatMap((one) => (one.isDeleting ? [] : [{ ...one, awaitsRules: false }]));
    last = startRun({ ...last.live, bindings });
    await converge(future, { perform: pretend }, last);
    later.push(...last.done);
  }
  return { now: first.done, waits: first.waits, later };
}

const forecasts = new WeakMap<Intent, Promise<Forecast>>();

/** With the shared security group's step first. It is made once for each snapshot. */
export function forecastOf(intent: Intent): Promise<Forecast> {
  const { scene, backendGroupStep: shared } = intent;
  const known =
    forecasts.get(intent) ?? forecast(scene).then((own) => (shared ? { ...own, now: [shared, ...own.now] } : own));
  forecasts.set(intent, known);
  return known;
}
