// npm run check:churn -- [--minutes=30]
// Makes and deletes workloads, load balancers and nodes under ever new names, and compares the heap before and after.
import { parseArgs } from "node:util";
import { expect } from "vitest";
import { deployments, ingresses, services } from "../../src/api/resources.ts";
import { annotate, serving } from "../support/balancers.ts";
import { Scaling, scalingFlags } from "../support/scaling.ts";
import { eventually, startWorld } from "../support/world.ts";

const { values } = parseArgs({ options: { minutes: { type: "string", default: "30" } } });
const durationMs = Number(values.minutes) * 60_000;
const allowedGrowth = 0.1;
const reportOnSignal = `
  import { getHeapCodeStatistics } from "node:v8";
  process.on("SIGUSR2", () => {
    gc();
    gc();
    const { heapUsed, rss } = process.memoryUsage();
    const { code_and_metadata_size, bytecode_and_metadata_size } = getHeapCodeStatistics();
    const code = code_and_metadata_size + bytecode_and_metadata_size;
    console.error(JSON.stringify({ level: "info", msg: "collected", data: heapUsed - code, code, rss }));
  });`;
const nodeOptions = `--expose-gc --import=data:text/javascript,${encodeURIComponent(reportOnSignal)}`;
const flags = scalingFlags(
  "--controllers=load-balancers,autoscaler",
  "--max-deletion-burst=0",
  "--drift-interval=10s",
  "--scale-down-unneeded-time=1s",
);

const world = await startWorld({ nodes: 1, controller: { flags, env: { NODE_OPTIONS: nodeOptions } } });
const scaling = new Scaling(world);
const space = await world.namespace({ gates: true });
await scaling.group("churn");

async function round(name: string): Promise<void> {
  await space.service(name);
  await space.ingress(name);
  await space.deployment(name, {
    replicas: 4,
    requests: { cpu: "100m" },
    podSpec: { nodeSelector: { group: "churn" }, terminationGracePeriodSeconds: 1 },
  });
  await serving(world, space, name);
  await space.readyPods(name, 4);
  await annotate(space, name, { scheme: "broken" });
  await space.event(ingresses, name, /Warning/);
  for (const resource of [ingresses, deployments, services]) await space.delete(resource, name);
  await space.gone(ingresses, name);
  await scaling.nodes("churn", 0);
}

async function memory() {
  const mark = world.mark();
  world.controller.process.signal("SIGUSR2");
  const report = () => mark.logs().find(({ msg }) => msg === "collected");
  await eventually(() => expect(report()).toBeDefined());
  const mib = (part: string) => Number(report()?.[part]) / 2 ** 20;
  return { data: mib("data"), code: mib("code"), resident: mib("rss") };
}

let rounds = 0;
async function churn(forMs: number) {
  for (const end = Date.now() + forMs; Date.now() < end; ) await round(`app-${++rounds}`);
  const now = await memory();
  console.log(
    `After ${rounds} rounds: ${Object.entries(now)
      .map(([part, mib]) => `${part} ${mib.toFixed(1)} MiB`)
      .join(", ")}`,
  );
  return now;
}

try {
  // Compiled code and the bounded journals fill up first.
  const readings = [await churn(durationMs / 6)];
  for (let part = 0; part < 6; part++) readings.push(await churn(durationMs / 6));
  for (const part of ["data", "resident"] as const) {
    const growth = (readings.at(-1)?.[part] ?? Number.NaN) / (readings[0]?.[part] ?? Number.NaN) - 1;
    console.log(`In ${values.minutes} minutes, ${part} changed by ${(growth * 100).toFixed(1)}%.`);
    if (!(growth <= allowedGrowth)) process.exitCode = 1;
  }
} finally {
  await world.stop();
}
