import { execFileSync, spawn } from "node:child_process";
import { copyFileSync, cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { packagePath } from "../../../src/common/package-path.ts";

/** The files that the Dockerfile copies, in a folder that is read-only until the test ends. */
export function imageForTest(kubeconfig: string) {
  const folder = mkdtempSync(join(tmpdir(), "ballast-image-"));
  cpSync(packagePath("dist"), join(folder, "dist"), {
    recursive: true,
    filter: (path) => !path.endsWith("dist/sandbox"),
  });
  copyFileSync(packagePath("package.json"), join(folder, "package.json"));
  copyFileSync(kubeconfig, join(folder, "kubeconfig"));
  // Node itself may be somewhere that another user cannot reach.
  copyFileSync(process.execPath, join(folder, "node"));
  execFileSync("chmod", ["-R", "a=rX", folder]);
  onTestFinished(() => {
    execFileSync("chmod", ["-R", "u+w", folder]);
    rmSync(folder, { recursive: true });
  });
  const user = process.getuid?.() === 0 ? { uid: 65532, gid: 65532 } : {};
  return (args: readonly string[], env: object = {}) => {
    const child = spawn(join(folder, "node"), ["dist/ballast.js", ...args], {
      ...user,
      cwd: folder,
      // Some builds of Node keep their libraries beside them.
      env: {
        ...env,
        LD_LIBRARY_PATH: join(process.execPath, "..", "..", "lib"),
        HOME: folder,
        TMPDIR: folder,
        KUBECONFIG: join(folder, "kubeconfig"),
      },
    });
    onTestFinished(() => void child.kill("SIGKILL"));
    return child;
  };
}
