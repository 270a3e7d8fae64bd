import { type Binding, describeGroup } from "../../../api/binding.ts";
import { desiredTargetsOf, noDesiredTargets } from "../decide/desired-targets.ts";
import { sourcesOf } from "../decide/required-rules.ts";
import type { LeaderDeps } from "./deps.ts";
import type { TrackedTargets } from "./tracked.ts";

/**
 * For a deleted binding whose targets are gone. Its finalizer is removed after its node rules, so that whoever waits
 * for the binding to vanish can then delete the security groups that they named.
 */
export async function finishDeletion(deps: LeaderDeps, tracked: TrackedTargets, binding: Binding): Promise<void> {
  const { caches, rules, bindings, leader } = deps;
  // After a restart, and with the Service gone too, only the nodes tell which security groups hold its rules.
  const nodes = caches.nodes().flatMap((node) => (node.instanceId ? [{ id: node.instanceId, port: 0, node }] : []));
  const targets = sourcesOf(binding).length > 0 ? [...nodes, ...desiredTargetsOf(binding, caches, true).targets] : [];
  const { isPending, problems } = rules.update({ ...noDesiredTargets(binding), targets }, "leaving");
  if (isPending || leader.dryRun) return;
  if (problems.length > 0) return bindings.publish(binding, { problems, isApplied: false });
  if (binding.spec.multiClusterTargetGroup) await tracked.remove(binding);
  await bindings.dropFinalizer(binding);
}

export async function releaseKeepingTargets({ rules, bindings, log }: LeaderDeps, binding: Binding): Promise<void> {
  await rules.retain(binding);
  await bindings.dropFinalizer(binding);
  log.warn(
    `The TargetGroupBinding CRD is being deleted. The targets and rules of ${describeGroup(binding)} stay as they are.`,
  );
}
