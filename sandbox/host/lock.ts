import { readlink, rm, symlink } from "node:fs/promises";
import { minutes } from "../../src/common/clock.ts";
import { waitFor } from "./wait.ts";

/** Runs `work` while no other process does. */
export async function withLock<T>(path: string, work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  await waitFor(`the process that holds ${path}`, () => tryLock(path), { signal, timeoutMs: minutes(30) });
  try {
    return await work();
  } finally {
    await rm(path, { force: true });
  }
}

/** The lock is a link to its holder's process ID, so a dead one's is lifted. Removing the link releases it. */
export async function tryLock(path: string): Promise<boolean> {
  try {
    await symlink(String(process.pid), path);
    return true;
  } catch (error) {
    if (!hasCode(error, "EEXIST")) throw error;
  }
  const holder = await readlink(path).catch(() => undefined);
  if (holder === undefined || isAlive(Number(holder))) return false;
  await rm(path, { force: true });
  return tryLock(path);
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return hasCode(error, "EPERM");
  }
}

function hasCode(error: unknown, code: string): boolean {
  return error instanceof Error && "code" in error && error.code === code;
}
