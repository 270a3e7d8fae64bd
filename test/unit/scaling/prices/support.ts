import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

/** The path of a new file, which goes when the test ends. */
export function priceFile(content: string | Buffer, name = "prices.yaml"): string {
  const folder = mkdtempSync(join(tmpdir(), "ballast-prices-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

export const sized = (name: string, cpus = 2, gib = 8) => ({ name, cpus, memoryMiB: gib * 1024, devices: {} });

export const pricesOf = (world) => world.process.autoscaler.prices.prices;

/** What the running autoscaler takes a type to cost, unless it has only the estimate. */
export function hourlyOf(world, type: string, market = "on-demand", zone = "us-west-2a") {
  const prices = pricesOf(world);
  return prices.isEstimate ? undefined : prices.hourly({ type: sized(type), market, zone });
}
