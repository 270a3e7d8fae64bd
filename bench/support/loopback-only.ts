import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { findBinary } from "../../sandbox/binaries/index.ts";
import { UserError } from "../../src/common/errors.ts";

/** Where their modules are loaded, the kernel puts these in every namespace, down and with no address. */
const idleTunnel = /^(erspan|gre|gretap|ip6_vti|ip6gre|ip6tnl|ip_vti|sit|tunl)0$/;
const inNewNamespace = ["--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"];
const rerunMarker = "BALLAST_RERUN_ON_LOOPBACK";

export const whyLoopbackOnly =
  "The Load Balancer Controller and Karpenter listen on every interface and the Cluster Autoscaler ignores AWS_ENDPOINT_URL, so they are run only where loopback is the only interface.";

/** Whether this process's network namespace has no interface but loopback. */
export function isLoopbackOnly(): boolean {
  if (process.platform !== "linux") return false;
  const names = readFileSync("/proc/self/net/dev", "utf8").match(/^\s*[^\s:]+(?=:)/gm) ?? [];
  return names.filter((name) => !idleTunnel.test(name.trim())).every((name) => name.trim() === "lo");
}

/** Runs this command again, in a network namespace of its own, and gives its exit code. */
export async function rerunOnLoopbackOnly(): Promise<number> {
  const trial = spawnSync("unshare", [...inNewNamespace, "true"], { encoding: "utf8" });
  if (trial.status !== 0 || process.env[rerunMarker]) {
    const cause = trial.error?.message ?? (trial.stderr.trim() || "it has other interfaces");
    throw new UserError(
      `${whyLoopbackOnly} No such network namespace could be made here: ${cause}. Use Linux with unshare, ip and unprivileged user namespaces, or a container with no network.`,
    );
  }
  // Nothing can be downloaded from in there.
  for (const program of ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"] as const) {
    await findBinary(program, { onProgress: console.error });
  }
  const command = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  const child = spawn("unshare", [...inNewNamespace, ...command], {
    env: { ...process.env, [rerunMarker]: "true" },
    stdio: "inherit",
    // Outside the terminal's process group it hears of Ctrl-C once, from us.
    detached: true,
  });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) process.on(signal, () => child.kill("SIGTERM"));
  await once(child, "exit");
  return child.exitCode ?? 1;
}
