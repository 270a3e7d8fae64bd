import { type ChildProcess, spawn } from "node:child_process";
import { createInterface } from "node:readline";

export type Environment = Readonly<Record<string, string | undefined>>;

export interface Exit {
  readonly code: number | null;
  readonly signal: NodeJS.Signals | null;
}

interface ProcessOptions {
  /** The whole environment: nothing is inherited. */
  readonly env: Environment;
  readonly input?: string;
  readonly onLine?: (line: string, stream: "stdout" | "stderr") => void;
}

// The program replaces the shell, so signals reach it directly. Beside it, in the same process group, a watchdog
// blocks on a pipe that only we hold. The kernel closes that pipe however we end, even by SIGKILL.
const underWatchdog = '(read _ <&3; kill -s KILL -- "-$$") </dev/null >/dev/null 2>&1 & exec "$@" 3<&-';
const linesKept = 15;

/** A child process that cannot outlive this one, and whose own children cannot outlive it. */
export class GuardedProcess {
  /** Settles when the process has ended and its output has been read. It never rejects. */
  readonly exited: Promise<Exit>;
  readonly #child: ChildProcess;
  readonly #lastLines: string[] = [];
  #running = true;

  constructor(command: string, args: readonly string[], { env, input, onLine }: ProcessOptions) {
    const child = spawn("/bin/sh", ["-c", underWatchdog, "ballast-watchdog", command, ...args], {
      env,
      detached: true,
      stdio: ["pipe", "pipe", "pipe", "pipe"],
    });
    this.#child = child;
    const lifeline = child.stdio[3];
    // A program may end without reading its input, and the watchdog ends by a kill.
    for (const pipe of [child.stdin, lifeline]) pipe?.on("error", () => {});
    child.stdin.end(input);
    for (const stream of ["stdout", "stderr"] as const) {
      createInterface({ input: child[stream] }).on("line", (line) => {
        this.#remember(line);
        onLine?.(line, stream);
      });
    }
    child.once("exit", () => {
      this.#running = false;
      lifeline?.destroy();
    });
    child.on("error", (error) => this.#remember(error.message));
    this.exited = new Promise((resolve) => {
      child.once("close", (code, signal) => {
        this.#running = false;
        resolve({ code, signal });
      });
    });
  }

  get pid(): number | undefined {
    return this.#child.pid;
  }

  get running(): boolean {
    return this.#running;
  }

  /** The end of what it printed, for error messages. */
  get lastOutput(): string {
    return this.#lastLines.join("\n");
  }

  signal(signal: NodeJS.Signals): void {
    this.#child.kill(signal);
  }

  kill(): Promise<Exit> {
    this.signal("SIGKILL");
    return this.exited;
  }

  /** Asks it to end, and kills it when it has not done so within `graceMs`. */
  async stop(graceMs: number): Promise<Exit> {
    this.signal("SIGTERM");
    const timer = setTimeout(() => this.signal("SIGKILL"), graceMs);
    return this.exited.finally(() => clearTimeout(timer));
  }

  #remember(line: string): void {
    if (this.#lastLines.push(line) > linesKept) this.#lastLines.shift();
  }
}

export function describeExit({ code, signal }: Exit): string {
  return signal ? `was ended by ${signal}` : `exited with code ${code}`;
}

/** Runs a program to its end and gives its standard output. A failure rejects with what the program printed. */
export async function runProgram(
  command: string,
  args: readonly string[],
  options: Omit<ProcessOptions, "onLine"> & { readonly signal?: AbortSignal },
): Promise<string> {
  options.signal?.throwIfAborted();
  const output: string[] = [];
  const child = new GuardedProcess(command, args, {
    ...options,
    onLine: (line, stream) => stream === "stdout" && output.push(line),
  });
  const kill = (): void => child.signal("SIGKILL");
  options.signal?.addEventListener("abort", kill);
  const exit = await child.exited;
  options.signal?.removeEventListener("abort", kill);
  options.signal?.throwIfAborted();
  if (exit.code !== 0) throw new Error(`${command} ${describeExit(exit)}:\n${child.lastOutput}`);
  return output.join("\n");
}
