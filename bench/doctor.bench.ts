// Doctor on 500 Ingresses. Its rate limits are lifted, and the wait that they would add is worked out from its calls.
import { GuardedProcess } from "../sandbox/host/process.ts";
import { waitFor } from "../sandbox/host/wait.ts";
import type { Sandbox } from "../sandbox/index.ts";
import { addStandIn } from "../sandbox/stand-in.ts";
import { ingresses } from "../src/api/resources.ts";
import { packagePath } from "../src/common/package-path.ts";
import type { Benchmark } from "./support/benchmark.ts";
import { crowd } from "./support/crowded-cluster.ts";
import { withSandbox } from "./support/programs.ts";
import { areQueuesIdle } from "./support/queues.ts";
import { noRateLimits } from "./support/upstream-lbc.ts";

/** Ballast's default for ELB's reads, which are nearly all of the calls. */
const elbReads = { perSecond: 50, burst: 200 };

async function secondsOf({ env }: Sandbox, args: readonly string[]): Promise<number> {
  const startedAt = performance.now();
  const command = new GuardedProcess(process.execPath, [packagePath("dist", "ballast.js"), "doctor", ...args], { env });
  const { code } = await command.exited;
  if (code !== 0 && code !== 2) throw new Error(`doctor could not run every check:\n${command.lastOutput}`);
  return (performance.now() - startedAt) / 1000;
}

export const run: Benchmark = async ({ quick, signal, progress }) => {
  const size = quick ? { groups: 2, foreignTargetGroups: 20 } : { groups: 50, foreignTargetGroups: 3000 };
  const quotas = { applicationLoadBalancers: 200, targetGroups: 10_000 };
  const aws = { quotas, timings: { loadBalancerProvisionMs: 0, targetInitialMs: 0 } };
  return withSandbox({ nodes: 0, scheduler: false, controllerManager: false, aws, signal }, async (sandbox) => {
    progress("making the objects");
    await crowd(sandbox, { ...size, largeGroup: 0, balancedServices: 0, secrets: 0, sparePods: 0 }, signal);
    await addStandIn(sandbox, "ballast", []);
    progress("making the load balancers");
    const controller = await sandbox.newController({ flags: ["--controllers=load-balancers", noRateLimits] });
    await controller.start();
    const hasConverged = async (): Promise<boolean> =>
      (await sandbox.kube.list(ingresses)).every(({ status }) => status?.loadBalancer?.ingress?.length) &&
      areQueuesIdle(await controller.metrics());
    await waitFor("the load balancers", hasConverged, { signal, intervalMs: 1000, timeoutMs: 900_000 });
    await controller.stop();

    let reads = 0;
    sandbox.aws.onCall(({ service }) => {
      if (service === "elasticloadbalancing") reads++;
    });
    const seconds = await secondsOf(sandbox, [noRateLimits]);
    const waitSeconds = Math.max(0, reads - elbReads.burst) / elbReads.perSecond;
    return [
      { measure: "doctor --help", value: await secondsOf(sandbox, ["--help"]), unit: "s", target: { atMost: 0.3 } },
      { measure: "doctor, with no rate limit", value: seconds, unit: "s", target: { atMost: 10 } },
      { measure: "doctor's reads of ELB", value: reads, unit: "calls" },
      { measure: "the wait that the default rate limit adds, calculated", value: waitSeconds, unit: "s" },
    ];
  });
};
