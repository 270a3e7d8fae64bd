import type { AwsCredentialIdentity } from "@smithy/types";
import { AwsError, explainFailure } from "../aws/errors.ts";
import { describeProblem } from "../changes/problem.ts";
import { type Clock, childAbortController, minutes, monotonicClock, sleep } from "../common/clock.ts";
import { UserError } from "../common/errors.ts";
import { createLogger, type Logger } from "../common/log.ts";
import { quote } from "../common/text.ts";
import { version } from "../common/version.ts";
import { KubeError } from "../kube/errors.ts";
import { openContext } from "./context.ts";
import type { Controller, ControllerContext, ControllerDefinition } from "./controller.ts";
import { serveEndpoint } from "./http.ts";
import { logLevelOf, readInvocation } from "./invocation.ts";
import { runWithLeaderElection } from "./leader-election.ts";
import { measureProcess } from "./process-metrics.ts";

interface ManagerOptions {
  /** What follows `ballast run`. */
  readonly args: readonly string[];
  readonly controllers: readonly ControllerDefinition[];
  readonly signal: AbortSignal;
  /** For everything but Leases and watches, which keep real time. */
  readonly clock?: Clock;
  readonly log?: Logger;
  readonly credentials?: AwsCredentialIdentity;
}

/**
 * Runs until `signal` aborts, and resolves once the Leases are released and the connections closed.
 * @throws UserError for whatever stops start-up and is the user's to fix
 */
export async function runManager({ args, controllers, signal, ...given }: ManagerOptions): Promise<void> {
  const invocation = readInvocation(args, controllers);
  const [stray] = invocation.positionals;
  if (stray !== undefined) {
    throw new UserError(`Unexpected argument ${quote(stray)}. ballast run takes only flags, as in --name=value.`);
  }
  for (const controller of invocation.controllers) controller.check?.(invocation);
  const log = given.log ?? createLogger(logLevelOf(invocation.options));
  const dryRun = invocation.options("dry-run");
  const life = childAbortController(signal);
  try {
    const context = await openContext(invocation, { ...given, log, signal: life.signal, readOnly: dryRun });
    try {
      log.info({ version, kubernetes: context.kube.server, region: context.aws.region, dryRun }, "starting");
      await runControllers(invocation.controllers, context, life);
    } finally {
      context.close();
    }
  } catch (error) {
    // Shutting down cuts start-up's requests short.
    if (!signal.aborted) throw forUser(error);
    log.debug({ err: error }, "interrupted");
  } finally {
    life.abort();
  }
}

async function runControllers(
  definitions: readonly ControllerDefinition[],
  shared: ControllerContext,
  life: AbortController,
): Promise<void> {
  const { signal } = shared;
  measureProcess(shared.metrics, shared.options("lag-sample-interval"), signal);
  const running: { controller: Controller; context: ControllerContext }[] = [];
  for (const definition of definitions) {
    // Each controller waits for its own caches alone, so that a kind which one cannot read does not stop the other.
    const context = { ...shared, watches: shared.watches.part(), log: shared.log.child({ half: definition.name }) };
    const controller = await definition.create(context);
    if (!controller) continue;
    running.push({ controller, context });
    for (const endpoint of controller.endpoints) await serveEndpoint(endpoint, signal);
  }
  shared.watches.start(signal);
  const work = running.map(({ controller, context }) => runWithLeaderElection(controller, context));
  try {
    await Promise.all([...work, stayUp(signal)]);
  } finally {
    life.abort();
    await Promise.allSettled(work);
  }
}

/** With no controller running, nothing else keeps the process alive, and a pod that exits is restarted for ever. */
async function stayUp(signal: AbortSignal): Promise<void> {
  while (!signal.aborted) await sleep(monotonicClock, minutes(60), signal);
}

function forUser(error: unknown): unknown {
  if (error instanceof AwsError) {
    const { evidence, remedy } = explainFailure(error);
    const advice = error.kind === "unavailable" ? "Check Ballast's credentials and its route to AWS." : remedy;
    return new UserError(describeProblem({ evidence, remedy: advice }));
  }
  return error instanceof KubeError ? new UserError(`Kubernetes refused a request: ${error.message}`) : error;
}
