import type { Call } from "../../sandbox/aws/index.ts";
import { type Sandbox, type SandboxOptions, startSandbox } from "../../sandbox/index.ts";
import { shortened } from "../../src/common/text.ts";
import { ballast, type ControllerStarter, runUntilStable } from "./controllers.ts";
import type { Recording } from "./fixtures.ts";
import { type Finding, Outcome, shared } from "./outcome.ts";
import { applyObjects, listObjects, restore, type State } from "./state.ts";

export function startBlankSandbox(options: SandboxOptions = {}): Promise<Sandbox> {
  const timings = {
    loadBalancerProvisionMs: 0,
    targetInitialMs: 0,
    targetDrainMs: 0,
    capacityReservationMs: 0,
    interfaceLingerMs: 0,
  };
  const quotas = { applicationLoadBalancers: 200, networkLoadBalancers: 100, pageSize: 50 };
  return startSandbox({
    nodes: 0,
    ipv6: true,
    scheduler: false,
    controllerManager: false,
    webhook: false,
    gatewayApi: true,
    aws: { timings, quotas },
    ...options,
  });
}

async function outcomeNow({ aws, kube }: Sandbox): Promise<Outcome> {
  return new Outcome(aws, await listObjects(kube));
}

function outcomeOf({ aws }: Sandbox, state: State): Outcome {
  aws.restore(state.aws);
  return new Outcome(aws, state.objects);
}

function describeWrite(before: Outcome, { operation, input }: Call, after = before): Finding {
  const scenario = before.scenarioOf(input) ?? after.scenarioOf(input) ?? shared;
  return { scenario, text: `${operation} ${shortened(before.labelled(input), 1200)}` };
}

/** Lets a controller converge on a batch's objects, and then on its edits. */
export async function fromScratch(
  sandbox: Sandbox,
  startController: ControllerStarter,
  batch: Omit<Recording, "upstream">,
) {
  await restore(sandbox, batch.start);
  const edit = batch.edits.length > 0 ? () => applyObjects(sandbox.kube, batch.edits) : undefined;
  return runUntilStable(sandbox, startController, batch.flags, edit);
}

/** Ballast starts on what another left. Any write is a finding, and so is any change to bindings or statuses. */
export async function checkStartOn(sandbox: Sandbox, state: State, flags: readonly string[]): Promise<Finding[]> {
  await restore(sandbox, state);
  const before = new Outcome(sandbox.aws, state.objects);
  const { writes, unfinished, warnings } = await runUntilStable(sandbox, ballast, flags);
  const changes = before.differencesFrom(await outcomeNow(sandbox), ["before", "after"]);
  return [...unfinished, ...warnings, ...writes.map((call) => describeWrite(before, call)), ...changes];
}

export function checkTakeover(sandbox: Sandbox, { upstream, flags }: Recording): Promise<Finding[]> {
  return checkStartOn(sandbox, upstream, flags);
}

/** Ballast starts where upstream did, and must end where it did. The sandbox is left as Ballast made it. */
export async function checkFromScratch(sandbox: Sandbox, recording: Recording): Promise<Finding[]> {
  const theirs = outcomeOf(sandbox, recording.upstream);
  const { unfinished, warnings } = await fromScratch(sandbox, ballast, recording);
  return [...unfinished, ...warnings, ...theirs.differencesFrom(await outcomeNow(sandbox), ["upstream", "Ballast "])];
}

/** At any start, upstream opens the ports of the bindings that it has seen so far, and closes them once it has seen all. */
function isPassingNodeRule({ operation, input }: Call): boolean {
  return (
    /^(Authorize|Revoke)SecurityGroupIngress$/.test(operation) &&
    JSON.stringify(input).includes("targetGroupBinding=shared")
  );
}

/** Upstream starts on what is in the sandbox. Passing node rules are let off, since the end state is compared too. */
export async function checkUpstreamStart(sandbox: Sandbox, upstream: ControllerStarter, flags: readonly string[]) {
  const before = await outcomeNow(sandbox);
  const { writes, unfinished } = await runUntilStable(sandbox, upstream, flags);
  const after = await outcomeNow(sandbox);
  const changes = before.differencesFrom(after, ["before", "after"]);
  const lasting = writes.filter((call) => !isPassingNodeRule(call));
  return {
    findings: [...unfinished, ...lasting.map((call) => describeWrite(before, call, after)), ...changes],
    passingWrites: writes.length - lasting.length,
  };
}

/** Upstream passes over a binding that has its checkpoint. */
export function withoutCheckpoints({ aws, objects }: State): State {
  const copies = structuredClone(objects);
  for (const { metadata } of copies) delete metadata.annotations?.["elbv2.k8s.aws/checkpoint"];
  return { aws, objects: copies };
}

/** The control: the same state, with every bound group's health check changed behind the controllers' backs. */
export function tampered({ aws }: Sandbox, state: State): State {
  aws.restore(state.aws);
  for (const { healthCheck } of aws.elb.targetGroups.values()) healthCheck.unhealthyThreshold = 9;
  return { ...state, aws: aws.snapshot({ timeless: true }) };
}
