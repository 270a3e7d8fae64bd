import { createWriteStream, writeFileSync } from "node:fs";
import { join } from "node:path";
import { loopback, reservePort } from "../../sandbox/host/ports.ts";
import { GuardedProcess } from "../../sandbox/host/process.ts";
import { startOrUndo } from "../../sandbox/host/teardown.ts";
import { waitUntilServing } from "../../sandbox/host/wait.ts";
import type { Sandbox } from "../../sandbox/index.ts";
import { UserError } from "../../src/common/errors.ts";
import { isLoopbackOnly, whyLoopbackOnly } from "./loopback-only.ts";
import { get, type Program } from "./programs.ts";
import { peerClock } from "./upstream-clock.ts";

/** The Cluster Autoscaler ignores AWS_ENDPOINT_URL, and without this file would call the real AWS. */
export function writeCloudConfig({ aws, cluster }: Pick<Sandbox, "aws" | "cluster">): string {
  const sections = ["ec2", "autoscaling", "eks"].map(
    (service, index) => `[ServiceOverride "${index}"]
Service = ${service}
Region = ${aws.region}
URL = ${aws.endpoint}
SigningRegion = ${aws.region}
`,
  );
  const path = join(cluster.dir, "cloud-config");
  writeFileSync(path, sections.join(""));
  return path;
}

/** Runs the user's Cluster Autoscaler against a sandbox, and waits until it serves its metrics. */
export function startUpstreamCa(
  sandbox: Sandbox,
  binary: string,
  flags: readonly string[],
  signal?: AbortSignal,
): Promise<Program & { readonly process: GuardedProcess }> {
  return startOrUndo(async (teardown) => {
    if (!isLoopbackOnly()) throw new UserError(`${whyLoopbackOnly} This process can see others.`);
    const address = `${loopback}:${await reservePort(teardown)}`;
    const args = [
      "--cloud-provider=aws",
      `--cloud-config=${writeCloudConfig(sandbox)}`,
      `--kubeconfig=${sandbox.cluster.kubeconfig}`,
      `--address=${address}`,
      "--leader-elect=false",
      ...flags,
    ];
    const log = createWriteStream(join(sandbox.cluster.dir, "logs", "upstream-ca.log"), { flags: "a" });
    teardown.add(() => log.end());
    log.on("error", () => {});
    const errors: string[] = [];
    const clock = peerClock(sandbox, binary);
    const onLine = (line: string): void => {
      log.write(`${line}\n`);
      clock.read(line);
      if (/^E\d{4} /.test(line)) errors.push(line);
    };
    const child = new GuardedProcess(binary, args, { env: { ...sandbox.env, ...clock.env }, onLine });
    teardown.add(() => child.kill());
    const isServing = async (): Promise<boolean> => (await get(`${address}/metrics`)).ok;
    await waitUntilServing("The Cluster Autoscaler", child, isServing, signal);
    clock.check();
    const metrics = async (): Promise<string> => (await get(`${address}/metrics`)).text();
    return { process: child, errors, metrics, stop: () => teardown.run() };
  });
}
