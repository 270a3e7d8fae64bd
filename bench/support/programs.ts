// Ballast and the programs that it replaces, behind one face.
import { Teardown } from "../../sandbox/host/teardown.ts";
import { waitFor } from "../../sandbox/host/wait.ts";
import { type Sandbox, type SandboxOptions, startSandbox } from "../../sandbox/index.ts";
import { areQueuesIdle } from "./queues.ts";
import { type Usage, usageOf } from "./usage.ts";

export interface Program {
  readonly process: { readonly pid: number | undefined };
  /** Its Prometheus metrics, as text. */
  metrics(): Promise<string>;
  /** The lines that a peer has logged as errors. */
  readonly errors?: readonly string[];
  stop(): Promise<unknown>;
}

/** A peer that fails in the sandbox would be measured unfairly, so its errors are shown. */
export async function retire(program: Program): Promise<void> {
  const { errors = [] } = program;
  if (errors.length > 0)
    console.error(`Upstream logged ${errors.length} errors, such as: ${errors.at(-1)?.slice(0, 400)}`);
  await program.stop();
}

export function usageOfProgram({ process: { pid } }: Program): Usage {
  if (pid === undefined) throw new Error("The controller is not running.");
  return usageOf(pid);
}

export async function startBallast(sandbox: Sandbox, flags: readonly string[]): Promise<Program> {
  const controller = await sandbox.newController({ flags });
  await controller.start();
  return controller;
}

export async function withSandbox<T>(options: SandboxOptions, use: (sandbox: Sandbox) => Promise<T>): Promise<T> {
  const sandbox = await startSandbox(options);
  return use(sandbox).finally(() => sandbox.stop());
}

/** Starts them all at once, and stops them after `use`. */
export async function withPrograms<T>(
  starts: readonly (() => Promise<Program>)[],
  use: (...programs: Program[]) => Promise<T>,
): Promise<T> {
  const teardown = new Teardown();
  const starting = starts.map(async (start) => {
    const program = await start();
    teardown.add(() => retire(program));
    return program;
  });
  try {
    return await use(...(await Promise.all(starting)));
  } finally {
    await Promise.allSettled(starting);
    await teardown.run();
  }
}

/** Its queues are empty, and nothing has called AWS for a second. */
export async function untilStable({ aws }: Sandbox, program: Program, signal: AbortSignal): Promise<void> {
  const since = Date.now();
  const isSilent = (): boolean => Date.now() - Math.max(since, aws.calls.at(-1)?.time ?? 0) > 1000;
  const isStable = async (): Promise<boolean> => isSilent() && areQueuesIdle(await program.metrics());
  await waitFor("the controller to come to rest", isStable, { signal, timeoutMs: 600_000 });
}

/** Waits until the listeners of every load balancer have been read, from now on. */
export async function allRead({ aws }: Sandbox, signal: AbortSignal): Promise<void> {
  const unread = new Set<unknown>(aws.elb.loadBalancers.keys());
  const unsubscribe = aws.onCall(({ operation, input }) => {
    if (operation === "DescribeListeners") unread.delete(input.LoadBalancerArn);
  });
  await waitFor("every load balancer to be read", () => unread.size === 0, { signal, timeoutMs: 600_000 }).finally(
    unsubscribe,
  );
}

export function get(address: string): Promise<Response> {
  return fetch(`http://${address}`, { headers: { connection: "close" }, signal: AbortSignal.timeout(60_000) });
}
