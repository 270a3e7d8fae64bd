import { mapLimited } from "../../../common/concurrency.ts";
import { type BindingHealth, closedGateCause, failingAtGates, type OutageFacts, outageOf } from "../decide/outage.ts";
import { symptomOf } from "../decide/symptoms.ts";
import type { TargetsDeps } from "../deps.ts";
import { VpcRanges } from "../groups/vpc-ranges.ts";
import type { BindingReport } from "../inspect.ts";
import { OutageReader } from "./facts.ts";

async function healthOf(
  { caches, clock }: TargetsDeps,
  reader: OutageReader,
  report: BindingReport,
): Promise<BindingHealth> {
  if (!report.live) return {};
  const state = { ...report, live: report.live };
  const { binding } = state.desired;
  const symptom = symptomOf(state, caches);
  const closed = state.gates.filter(({ pod, condition }) => pod.containersReady && !condition.open);
  const atGates = failingAtGates(state, closed);
  if (["none", "unknown", "unused"].includes(symptom.kind) && atGates.length === 0) return {};
  const failing = symptom.kind === "failing" ? symptom.failing : atGates;
  const facts: OutageFacts = { ...(await reader.inCluster(binding)), ...(await reader.inAws(binding, failing)) };
  const outage = outageOf(symptom, state, facts, caches, clock.now());
  // One look cannot tell how long a start has taken, and the controller can.
  const counts = outage && (outage.extraPatienceMs === 0 || binding.outage);
  return {
    unread: facts.unread,
    outage: counts ? outage.problem : undefined,
    closedGates: atGates.length > 0 ? closedGateCause(state, closed, facts, caches) : undefined,
  };
}

/** What the controller would say of these bindings if their present state lasted. For the one-shot commands. */
export function inspectHealth(
  deps: TargetsDeps,
  reports: readonly BindingReport[],
): Promise<(BindingReport & BindingHealth)[]> {
  const reader = new OutageReader(deps, deps.aws.reads, new VpcRanges(deps));
  return mapLimited(reports, async (report) => ({ ...report, ...(await healthOf(deps, reader, report)) }), 8);
}
