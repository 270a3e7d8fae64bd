// How long the read-only commands take, from start to exit, beside a controller that serves 500 Ingresses.
import { waitFor } from "../sandbox/host/wait.ts";
import type { Sandbox } from "../sandbox/index.ts";
import { chunked } from "../src/common/collections.ts";
import { ballast } from "../test/support/command.ts";
import { Space } from "../test/support/space.ts";
import type { BenchContext, Benchmark, Measurement } from "./support/benchmark.ts";
import { withSandbox } from "./support/programs.ts";
import { areQueuesIdle } from "./support/queues.ts";
import { percentile } from "./support/statistics.ts";

/** Only the controller that builds the fixture is freed from the default rate limits. */
const unthrottled = ["Elastic Load Balancing v2", "EC2"].map((service) => `${service}:.*=10000:10000`).join(",");

async function fill(sandbox: Sandbox, count: number, { signal }: BenchContext): Promise<void> {
  const space = new Space(sandbox.kube, "default");
  const names = Array.from({ length: count }, (_, index) => `app-${index}`);
  await space.deployment("app-0");
  for (const batch of chunked(names, 20)) {
    await Promise.all(
      batch.flatMap((name) => [space.service(name), space.ingress(name, { host: `${name}.example.com` })]),
    );
  }
  const controller = await sandbox.newController({
    flags: ["--controllers=load-balancers", `--aws-api-throttle=${unthrottled}`],
  });
  await controller.start();
  const isBuilt = async (): Promise<boolean> =>
    controller.changes.filter(({ operation }) => operation === "CreateRule").length >= count &&
    areQueuesIdle(await controller.metrics());
  await waitFor("the load balancers", isBuilt, { intervalMs: 500, timeoutMs: 900_000, signal });
}

export const run: Benchmark = async (context) => {
  const { quick, signal, progress } = context;
  const count = quick ? 5 : 500;
  const aws = { quotas: { applicationLoadBalancers: count }, timings: { loadBalancerProvisionMs: 0 } };
  return withSandbox({ signal, webhook: false, aws }, async (sandbox) => {
    const time = async (args: string[], runs: number, atMost?: number): Promise<Measurement> => {
      const measure = `ballast ${args.join(" ")}`;
      progress(measure);
      const samples: number[] = [];
      while (samples.length < (quick ? 1 : runs)) {
        const startedAt = performance.now();
        const { code, stderr } = await ballast(sandbox, args);
        if (code !== 0 && code !== 2) throw new Error(`${measure} failed: ${stderr}`);
        samples.push(performance.now() - startedAt);
      }
      return {
        measure,
        value: percentile(samples, 50),
        unit: "ms",
        target: atMost === undefined ? undefined : { atMost },
      };
    };
    const help = [await time(["plan", "--help"], 5, 300), await time(["explain", "--help"], 5, 300)];
    progress(`Making ${count} load balancers`);
    await fill(sandbox, count, context);
    return [
      ...help,
      await time(["explain", "ingress/app-0"], 5, 2000),
      await time(["explain", "http://app-0.example.com/"], 5, 2000),
      await time(["plan"], 1),
      await time(["doctor"], 1),
    ];
  });
};
