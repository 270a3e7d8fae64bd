import { readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { messageOf, UserError } from "../../src/common/errors.ts";
import { cpusBySize, families, type Inputs, type PricedType, type TraceEvent, type TraceName } from "./inputs.ts";

const figure = z.string().min(1).transform(Number).pipe(z.number().nonnegative());
const requests = { day: figure, cpu_milli: figure, memory_mib: figure };
const remedy = "docs/contribute/cost.md lists the files and their columns.";

/** No value in these files is quoted. */
function readRows<Row>(folder: string, file: string, schema: z.ZodType<Row>): Row[] {
  const path = join(folder, file);
  let text: string;
  try {
    text = new TextDecoder().decode(readFileSync(path));
  } catch (error) {
    throw new UserError(`Cannot read ${path}: ${messageOf(error)}. ${remedy}`);
  }
  const [names = [], ...lines] = text.split("\n").map((line) => line.split(",").map((cell) => cell.trim()));
  return lines.flatMap((cells, index) => {
    if (cells.every((cell) => cell === "")) return [];
    const { data, error } = schema.safeParse(Object.fromEntries(names.map((name, at) => [name, cells[at]])));
    if (!error) return [data];
    const [issue] = error.issues;
    throw new UserError(`${path}, line ${index + 2}, column ${issue?.path.join()}: ${issue?.message}. ${remedy}`);
  });
}

function readTypes(folder: string): PricedType[] {
  const file = "instance-prices-us-east-1.csv";
  const sizes = { vcpus: figure, memory_mib: figure, allocatable_cpu_milli: figure, allocatable_memory_mib: figure };
  const rows = readRows(
    folder,
    file,
    z.object({ type: z.string(), ...sizes, pods: figure, on_demand_usd_hour: figure }),
  );
  const names = families.flatMap((family) => Object.keys(cpusBySize).map((size) => `${family}.${size}`));
  return names.map((name) => {
    const row = rows.find(({ type }) => type === name);
    if (!row?.on_demand_usd_hour) throw new UserError(`${join(folder, file)} has no price for ${name}. Add its row.`);
    const allocatable = { cpuMilli: row.allocatable_cpu_milli, memoryMiB: row.allocatable_memory_mib, pods: row.pods };
    return { name, cpus: row.vcpus, memoryMiB: row.memory_mib, allocatable, hourly: row.on_demand_usd_hour };
  });
}

function readServices(folder: string, day: number): TraceEvent[] {
  const named = { deployment: z.string(), day: figure };
  const kind = z.enum(["lone", "fixed", "scaled"]);
  const workloads = readRows(folder, "services-deployments.csv", z.object({ ...requests, ...named, kind }))
    .filter((row) => row.day === day)
    .map((row) => ({
      name: row.deployment,
      kind: "Deployment" as const,
      cpuMilli: row.cpu_milli,
      memoryMiB: row.memory_mib,
      isLone: row.kind === "lone",
    }));
  const event = z.discriminatedUnion("action", [
    z.object({ ...named, second: figure, action: z.literal("scale"), replicas: figure }),
    z.object({ ...named, second: figure, action: z.literal("rollout") }),
  ]);
  return readRows(folder, "services-events.csv", event)
    .filter((row) => row.day === day)
    .map((row) => {
      const workload = workloads.find(({ name }) => name === row.deployment);
      if (!workload)
        throw new UserError(`services-deployments.csv lacks ${row.deployment} on day ${day}. Add its row.`);
      return { second: row.second, workload, replicas: row.action === "scale" ? row.replicas : row.action };
    });
}

function readBatch(folder: string, day: number): TraceEvent[] {
  const schema = z.object({ ...requests, pod: z.string(), start_second: figure, end_second: figure });
  return readRows(folder, "batch-pods.csv", schema)
    .filter((row) => row.day === day)
    .flatMap(({ pod: name, cpu_milli: cpuMilli, memory_mib: memoryMiB, start_second, end_second }) => {
      const workload = { name, kind: "Job" as const, cpuMilli, memoryMiB, isLone: false };
      return [
        { second: start_second, workload, replicas: 1 },
        { second: end_second, workload, replicas: 0 },
      ];
    });
}

export function readInputs(folder: string, trace: TraceName, day: number): Inputs {
  const events = trace === "services" ? readServices(folder, day) : readBatch(folder, day);
  if (events.length === 0)
    throw new UserError(`The ${trace} trace in ${folder} has no day ${day}. Choose another --day.`);
  return { types: readTypes(folder), events: events.sort((a, b) => a.second - b.second) };
}
