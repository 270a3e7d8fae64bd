import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { packagePath } from "../../src/common/package-path.ts";
import type { World } from "./world.ts";

/** The simulated AWS records it with each call, which tells a command's calls from the controller's. */
export const commandAccessKeyId = "command";

export interface CommandOptions {
  readonly input?: string | Buffer;
  readonly env?: NodeJS.ProcessEnv;
}

/** Runs the built program to its end, with nothing in its environment but the way to the sandbox. */
export async function ballast(world: Pick<World, "env">, args: readonly string[], { input, env }: CommandOptions = {}) {
  const child = spawn(process.execPath, [packagePath("dist", "ballast.js"), ...args], {
    env: { PATH: process.env.PATH, ...world.env, AWS_ACCESS_KEY_ID: commandAccessKeyId, ...env },
  });
  // It may refuse its input before it has read all of it.
  child.stdin.on("error", () => {}).end(input);
  const [stdout, stderr] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  return { code: child.exitCode, stdout, stderr };
}
