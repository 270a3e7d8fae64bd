import { createWriteStream } from "node:fs";
import { mkdtemp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { loopback, reservePort } from "../../sandbox/host/ports.ts";
import { GuardedProcess } from "../../sandbox/host/process.ts";
import { startOrUndo } from "../../sandbox/host/teardown.ts";
import { waitFor, waitUntilServing } from "../../sandbox/host/wait.ts";
import type { Sandbox } from "../../sandbox/index.ts";
import { createServingCertificate } from "../../src/admission/issue.ts";
import { targetGroupBindings } from "../../src/api/binding.ts";
import { UserError } from "../../src/common/errors.ts";
import { isLoopbackOnly, whyLoopbackOnly } from "./loopback-only.ts";
import { get, withPrograms } from "./programs.ts";
import { peerClock } from "./upstream-clock.ts";

/** What its calls carry in the simulated AWS's log. */
export const upstreamAccessKeyId = "upstream";

export interface UpstreamOptions {
  /** They come after the sandbox's own, and so win. Leader election is off unless they turn it on. */
  readonly flags?: readonly string[];
  readonly signal?: AbortSignal;
}

export interface UpstreamLbc {
  readonly process: GuardedProcess;
  readonly logFile: string;
  /** The lines that it has logged as errors. */
  readonly errors: readonly string[];
  /** Its Prometheus metrics, as text. */
  metrics(): Promise<string>;
  stop(): Promise<void>;
}

const shutdownGraceMs = 5000;

/**
 * Runs the user's AWS Load Balancer Controller against a sandbox, behind the sandbox's webhook Service if there is
 * one, and waits until it is ready. The whole command must be on loopback alone: see `rerunOnLoopbackOnly`.
 */
export function startUpstreamLbc(
  sandbox: Sandbox,
  binary: string,
  options: UpstreamOptions = {},
): Promise<UpstreamLbc> {
  return startOrUndo(async (teardown) => {
    if (!isLoopbackOnly()) throw new UserError(`${whyLoopbackOnly} This process can see others.`);
    const metricsAddress = `${loopback}:${await reservePort(teardown)}`;
    const healthAddress = `${loopback}:${await reservePort(teardown)}`;
    const webhookPort = await reservePort(teardown);
    sandbox.webhook?.ports.add(webhookPort);
    teardown.add(() => sandbox.webhook?.ports.delete(webhookPort));
    const args = [
      `--kubeconfig=${sandbox.cluster.kubeconfig}`,
      `--cluster-name=${sandbox.clusterName}`,
      `--aws-region=${sandbox.aws.region}`,
      `--aws-vpc-id=${sandbox.network.vpc.id}`,
      `--metrics-bind-addr=${metricsAddress}`,
      `--health-probe-bind-addr=${healthAddress}`,
      `--webhook-bind-port=${webhookPort}`,
      `--webhook-cert-dir=${sandbox.webhook?.certDir ?? (await unusedCertificate(sandbox))}`,
      "--enable-leader-election=false",
      "--leader-election-namespace=kube-system",
      ...(options.flags ?? []),
    ];

    const logFile = join(sandbox.cluster.dir, "logs", "upstream-lbc.log");
    const log = createWriteStream(logFile, { flags: "a" }).on("error", () => {});
    teardown.add(() => log.end());
    const errors: string[] = [];
    const clock = peerClock(sandbox, binary);
    const child = new GuardedProcess(binary, args, {
      env: { ...sandbox.env, ...clock.env, AWS_ACCESS_KEY_ID: upstreamAccessKeyId },
      onLine(line) {
        log.write(`${line}\n`);
        clock.read(line);
        if (line.startsWith('{"level":"error"')) errors.push(line);
      },
    });
    teardown.add(() => child.stop(shutdownGraceMs));
    const isReady = async (): Promise<boolean> => (await get(`${healthAddress}/readyz`)).ok;
    await waitUntilServing("The upstream controller", child, isReady, options.signal);
    clock.check();
    return {
      process: child,
      logFile,
      errors,
      metrics: async () => (await get(`${metricsAddress}/metrics`)).text(),
      stop: () => teardown.run(),
    };
  });
}

/** Upstream skips a binding that has its checkpoint. It would have left those behind, had it made the scene. */
export function leaveCheckpoints(sandbox: Sandbox, binary: string, signal: AbortSignal): Promise<unknown> {
  const flags = [noRateLimits, "--ingress-max-concurrent-reconciles=1", "--service-max-concurrent-reconciles=1"];
  const haveCheckpoints = async (): Promise<boolean> =>
    (await sandbox.kube.list(targetGroupBindings, { metadataOnly: true })).every(
      ({ metadata }) => metadata.annotations?.["elbv2.k8s.aws/checkpoint"],
    );
  return withPrograms([() => startUpstreamLbc(sandbox, binary, { flags, signal })], () =>
    waitFor("upstream's checkpoints", haveCheckpoints, { signal, intervalMs: 2000, timeoutMs: 600_000 }),
  );
}

/** It does not start without one. */
async function unusedCertificate({ cluster }: Sandbox): Promise<string> {
  const folder = await mkdtemp(join(cluster.dir, "upstream-webhook-"));
  const { certificate, key } = await createServingCertificate([loopback]);
  await writeFile(join(folder, "tls.crt"), certificate);
  await writeFile(join(folder, "tls.key"), key, { mode: 0o600 });
  return folder;
}

/** A flag that both controllers take. */
export const noRateLimits = `--aws-api-throttle=${["Elastic Load Balancing v2", "EC2", "ACM", "WAFV2"].map((service) => `${service}:.*=10000:10000`)}`;
