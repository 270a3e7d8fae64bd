import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { readInputs } from "../../../bench/cost/data-files.ts";
import { seededInputs } from "../../../bench/cost/seeded-inputs.ts";

const { types } = seededInputs("batch", 1, 0);
const prices = [
  "type,vcpus,memory_mib,allocatable_cpu_milli,allocatable_memory_mib,pods,on_demand_usd_hour",
  ...types.map(({ name, cpus, memoryMiB, allocatable, hourly }) =>
    [name, cpus, memoryMiB, allocatable.cpuMilli, allocatable.memoryMiB, allocatable.pods, hourly].join(),
  ),
];
const heading = "day,pod,cpu_milli,memory_mib,start_second,end_second";

function folderWith(batch, priceLines = prices) {
  const folder = mkdtempSync(join(tmpdir(), "ballast-cost-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "instance-prices-us-east-1.csv"), priceLines.join("\n"));
  writeFileSync(join(folder, "batch-pods.csv"), batch);
  return folder;
}

test("it reads one day in order of time, also from a file that a spreadsheet saved", () => {
  const lines = [heading, "1,late,500,64,20,30", "2,other,500,64,0,5", "1,long,4000,128,0,90", ""];
  const inputs = readInputs(folderWith(`\ufeff${lines.join("\r\n")}`), "batch", 1);
  expect(inputs.types).toEqual(types);
  expect(inputs.events.map(({ second, workload, replicas }) => `${second} ${workload.name} ${replicas}`)).toEqual([
    "0 long 1",
    "20 late 1",
    "30 late 0",
    "90 long 0",
  ]);
});

test.each([
  ["an empty cell", `${heading}\n1,a,,64,0,5`, prices, /batch-pods.csv, line 2, column cpu_milli/],
  ["another day", `${heading}\n2,a,1,64,0,5`, prices, /has no day 1/],
  ["a type without a price", `${heading}\n1,a,1,64,0,5`, prices.slice(0, -1), /no price for r6a.16xlarge/],
])("it refuses %s", (_, batch, priceLines, message) => {
  expect(() => readInputs(folderWith(batch, priceLines), "batch", 1)).toThrow(message);
});
